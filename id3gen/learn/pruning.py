"""Prune a grown tree to the subtree with the lowest cost."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.objective import COLUMN_SELECTION_FACTOR, Objective, shrink_auc_gain
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.tree import TreeNode

_CONDITION_PENALTY_RATE = 0.03
_CHANCE_GAIN_RATE = 3.5
_AUC_REWARD_RATE = 600.0
_RULE_OVERHEAD = 0.01
"""Added to each rule's size, so that fewer rules win between trees with equal condition counts."""
_MIN_SIGNIFICANCE_ROW_COUNT = 50


class PruningPenalties(NamedTuple):
    """All three decrease with the tree's remaining loss, so an exact fit is barely pruned."""

    per_condition: float
    per_chance_gain: float
    """The cost of a split, as a multiple of its chance gain."""
    auc_reward: float = 0.0
    """The cost that a unit of AUC offsets. It favors large leaves, which have few conditions."""

    @staticmethod
    def from_loss(
        remaining_loss: float, objective: Objective, simplicity: float
    ) -> PruningPenalties:
        return PruningPenalties(
            simplicity
            * objective.compute_condition_penalty(_CONDITION_PENALTY_RATE, remaining_loss),
            simplicity * _CHANCE_GAIN_RATE * objective.estimate_noise(remaining_loss),
            objective.compute_auc_reward(_AUC_REWARD_RATE, remaining_loss),
        )

    def compute_leaf_cost(self, node: TreeNode) -> float:
        return node.loss + self.per_condition * (node.rule_size + _RULE_OVERHEAD)

    def compute_split_cost(self, node: TreeNode, branches: list[TreeNode]) -> float:
        assert node.chance_gains is not None
        chance_gain = float(node.chance_gains[branches[0].column_index])
        chance_gain += COLUMN_SELECTION_FACTOR * math.log(len(node.chance_gains))
        log_loss_gain, auc_gain = node.log_loss, 0.0
        for branch in branches:
            log_loss_gain, auc_gain = log_loss_gain - branch.log_loss, auc_gain + branch.auc_gain
        reward = self.auc_reward * shrink_auc_gain(auc_gain, log_loss_gain, chance_gain)
        return self.per_chance_gain * chance_gain - reward

    def compute_growth_cost(self, node: TreeNode, branches: list[TreeNode]) -> float:
        """Return the part of the split cost that may stop the first growth of a tree.

        Against a majority class, a split often reduces errors only together with the next one.
        """
        has_majority_class = 2 * node.counts.max() >= node.row_count
        return 0.0 if has_majority_class else self.compute_split_cost(node, branches)


def prune_tree(root: TreeNode, penalties: PruningPenalties) -> float:
    """Prune `root` to its subtree with the lowest cost, and return that cost."""
    costs: dict[TreeNode, float] = {}
    for node in _list_bottom_up(root):
        costs[node] = penalties.compute_leaf_cost(node)
        if node.branches:
            subtree_cost = sum(costs[branch] for branch in node.branches)
            subtree_cost += penalties.compute_split_cost(node, node.branches)
            node.is_pruned = subtree_cost >= costs[node]
            costs[node] = min(subtree_cost, costs[node])
    return costs[root]


def converge_penalties(
    root: TreeNode, objective: Objective, simplicity: float, penalties: PruningPenalties
) -> PruningPenalties:
    """Prune `root` and lower `penalties` until they match its remaining loss, and return them."""
    while True:
        prune_tree(root, penalties)
        next_penalties = PruningPenalties.from_loss(root.sum_leaf_losses(), objective, simplicity)
        if next_penalties.per_condition >= 0.99 * penalties.per_condition:
            return penalties
        penalties = next_penalties


def is_significant(root: TreeNode, column_count: int) -> bool:
    """Return whether some subtree reduces log loss more than a search on shuffled labels would."""
    costs: dict[TreeNode, float] = {}
    log_column_count = math.log(column_count + 1)
    for node in _list_bottom_up(root):
        costs[node] = node.log_loss
        if node.branches and node.chance_gains is not None:
            chance_gain = node.chance_gains[node.branches[0].column_index]
            # This is a tail bound on the maximum chance gain over all columns.
            bound = chance_gain + math.sqrt(2 * chance_gain * log_column_count) + log_column_count
            costs[node] = min(costs[node], bound + sum(costs[branch] for branch in node.branches))
    return root.row_count < _MIN_SIGNIFICANCE_ROW_COUNT or costs[root] < root.log_loss


def prune_to_leaf_limit(root: TreeNode, penalties: PruningPenalties, max_leaf_count: int) -> None:
    """Prune `root` to its subtree with the lowest cost and at most `max_leaf_count` leaves."""
    # min_costs[node][k] is the lowest cost with k leaves. If the branches up to i have k leaves in
    # total, allocations[node][i][k] of them belong to branch i.
    min_costs: dict[TreeNode, Float64Array] = {}
    allocations: dict[TreeNode, list[NDArray[np.intp]]] = {}
    for node in _list_bottom_up(root):
        costs, allocations[node] = np.zeros(1), []
        for branch in node.branches:
            branch_costs = min_costs[branch]
            cost_table = np.full((len(branch_costs), len(costs) + len(branch_costs) - 1), np.inf)
            for leaf_count, cost in enumerate(branch_costs):
                cost_table[leaf_count, leaf_count : leaf_count + len(costs)] = cost + costs
            costs = cost_table.min(0)[: max_leaf_count + 1]
            allocations[node].append(cost_table.argmin(0))
        if node.branches:
            costs += penalties.compute_split_cost(node, node.branches)
        min_costs[node] = np.r_[np.inf, penalties.compute_leaf_cost(node), costs[2:]]
    stack = [(root, int(min_costs[root].argmin()))]
    while stack:
        node, leaf_count = stack.pop()
        reason = "a split here would exceed --max-rules" if node.children else ""
        node.set_pruned(leaf_count == 1, reason)
        for child, allocation in reversed(
            list(zip(node.children, allocations[node], strict=False))
        ):
            stack.append((child, int(allocation[leaf_count])))
            leaf_count -= int(allocation[leaf_count])


def _list_bottom_up(root: TreeNode) -> list[TreeNode]:
    """Return all nodes, including pruned ones, with children before their parent."""
    return list(root.iter_nodes(include_pruned=True))[::-1]
