"""Enforce monotonic constraints on the probability of the positive class."""

from collections.abc import Sequence

from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.objective import Objective
from id3gen.learn.tree import TreeNode

PRUNING_REASON = "a split here would violate a monotonic constraint"

type ScoredPath = tuple[NodePath, float]
"""A rule's path, and its probability of the positive class."""


def violates_monotonicity(layout: BinLayout, earlier: ScoredPath, later: ScoredPath) -> bool:
    """Return whether a row violates a constraint by moving between two rules along one column.

    The result is exact for disjoint rules. In an ordered list, it may report a violation that a
    third rule shadows, but it misses none.
    """
    (earlier_path, earlier_probability), (later_path, later_probability) = earlier, later
    disjoint_columns = [
        index
        for index in earlier_path
        if index in later_path and not earlier_path[index] & later_path[index]
    ]
    if earlier_probability == later_probability or len(disjoint_columns) > 1:
        return False
    for column_index in disjoint_columns or earlier_path:
        bins = layout.columns[column_index]
        if bins.monotonic_direction is None:
            continue
        earlier_mask = earlier_path[column_index] & bins.range_mask
        later_mask = layout.get_allowed_mask(later_path, column_index) & bins.range_mask
        later_mask &= ~earlier_mask
        is_increasing = bins.monotonic_direction == "increasing"
        if (earlier_probability > later_probability) == is_increasing:
            upper_mask, lower_mask = earlier_mask, later_mask
        else:
            upper_mask, lower_mask = later_mask, earlier_mask
        # The constraint requires every bin of `upper_mask` to be above every bin of `lower_mask`.
        if upper_mask and (upper_mask & -upper_mask).bit_length() < lower_mask.bit_length():
            return True
    return False


def find_first_violation(layout: BinLayout, rules: Sequence[ScoredPath]) -> tuple[int, int] | None:
    """Return the indexes (earlier, later) of the first two `rules` that violate a constraint."""
    for later_index, later in enumerate(rules):
        for earlier_index in range(later_index):
            if violates_monotonicity(layout, rules[earlier_index], later):
                return earlier_index, later_index
    return None


def score_path(node: TreeNode, objective: Objective, positive_index: int) -> ScoredPath:
    return node.path, float(objective.compute_probabilities(node.counts)[positive_index])


def prune_to_monotonic(root: TreeNode, objective: Objective, positive_index: int) -> bool:
    """Prune the splits that cost least per violation until none remains. Return whether any was."""
    scored_paths = {node: score_path(node, objective, positive_index) for node in root.iter_nodes()}
    conflicts: dict[TreeNode, set[TreeNode]] = {}

    def add_leaf(leaf: TreeNode) -> None:
        conflicts[leaf] = {
            other
            for other in conflicts
            if violates_monotonicity(objective.layout, scored_paths[leaf], scored_paths[other])
        }
        for other in conflicts[leaf]:
            conflicts[other].add(leaf)

    def compute_loss_per_violation(node: TreeNode) -> float:
        violation_count = sum(len(conflicts[leaf]) for leaf in node.list_leaves())
        return (node.loss - node.sum_leaf_losses()) / violation_count

    for leaf in root.list_leaves():
        add_leaf(leaf)
    is_changed = False
    while offending_nodes := [leaf.parent for leaf in conflicts if conflicts[leaf] and leaf.parent]:
        node = min(dict.fromkeys(offending_nodes), key=compute_loss_per_violation)
        for leaf in node.list_leaves():
            for other in conflicts.pop(leaf):
                conflicts[other].remove(leaf)
        node.set_pruned(True, PRUNING_REASON)
        add_leaf(node)
        is_changed = True
    return is_changed
