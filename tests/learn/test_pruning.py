"""Pruning, compared with precomputed costs and with exhaustive enumeration of subtrees."""

import math
import random
from collections.abc import Sequence
from itertools import chain, product
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import id3gen
from id3gen.learn import grower
from id3gen.learn.binning import BinLayout
from id3gen.learn.objective import Objective
from id3gen.learn.pruning import (
    PruningPenalties,
    converge_penalties,
    is_significant,
    prune_to_leaf_limit,
    prune_tree,
)
from id3gen.learn.tree import TreeNode

NO_PENALTIES = PruningPenalties(0.0, 0.0)


def build_node(
    loss: float,
    children: Sequence[TreeNode] = (),
    *,
    condition_count: float = 0,
    chance_gains: Sequence[float] = (0.0,),
    split_column: int = 0,
    row_count: float = 100,
    log_loss: float = 0,
) -> TreeNode:
    node = TreeNode({}, np.zeros(2), row_count, log_loss, loss, condition_count)
    node.branches, node.chance_gains = list(children), np.array(chance_gains)
    for child in children:
        child.column_index = split_column
    return node


def build_xor_tree() -> TreeNode:
    """Return a tree whose first split reduces no loss and whose second splits remove all of it."""
    children = [
        build_node(
            50,
            [build_node(0, condition_count=2), build_node(0, condition_count=2)],
            condition_count=1,
            log_loss=20,
        )
        for _ in range(2)
    ]
    return build_node(100, children, log_loss=40)


def generate_tree(rng: random.Random, loss: float = 100, depth: int = 0) -> TreeNode:
    child_count = rng.choice([[2, 3], [0, 2, 2, 3], [0, 2], [0]][depth])
    children = [
        generate_tree(rng, loss * rng.uniform(0.3, 1.1) / child_count, depth + 1)
        for _ in range(child_count)
    ]
    return build_node(
        loss,
        children,
        condition_count=depth * rng.uniform(0.8, 1.2),
        chance_gains=[rng.uniform(0.5, 3) for _ in range(3)],
        split_column=rng.randrange(3),
    )


def build_objective(row_count: int) -> Objective:
    return Objective(BinLayout(()), np.array([row_count / 2, row_count / 2]))


def enumerate_subtrees(
    node: TreeNode, penalties: PruningPenalties
) -> list[tuple[float, list[TreeNode]]]:
    """Return the cost and the leaves of every subtree that has `node` as its root."""
    subtrees = [(node.loss + penalties.per_condition * (node.rule_size + 0.01), [node])]
    if node.branches:
        chance_gain = node.chance_gains[node.branches[0].column_index] + 1.2 * math.log(
            len(node.chance_gains)
        )
        for selection in product(
            *(enumerate_subtrees(branch, penalties) for branch in node.branches)
        ):
            costs, leaves = zip(*selection, strict=True)
            subtrees.append(
                (penalties.per_chance_gain * chance_gain + sum(costs), list(chain(*leaves)))
            )
    return subtrees


def test_leaf_cost_is_loss_plus_condition_and_rule_penalties():
    assert PruningPenalties(2.0, 7.0).compute_leaf_cost(
        build_node(10, condition_count=3)
    ) == pytest.approx(16.02)


def test_split_cost_depends_on_its_chance_gain_and_the_column_count():
    root = build_node(10, [build_node(0), build_node(0)], chance_gains=[9, 3], split_column=1)
    assert PruningPenalties(7.0, 2.0).compute_split_cost(root, root.branches) == pytest.approx(
        7.66355, abs=1e-5
    )


@pytest.mark.parametrize("simplicity", [0, 1, 2.5])
def test_penalties_are_proportional_to_simplicity(simplicity):
    # The root's loss is 400 ln 2 + 2 * 200 = 677.259, and the remaining loss is 16.
    penalties = PruningPenalties.from_loss(16.0, build_objective(400), simplicity)
    assert penalties.per_condition == pytest.approx(simplicity * 0.03 * math.log(401) * 2)
    assert penalties.per_chance_gain == pytest.approx(simplicity * 3.5 * math.sqrt(16 / 677.259))


@pytest.mark.parametrize(("remaining_loss", "expected"), [(0, 0), (30, 0), (338.63, 4495.8)])
@pytest.mark.parametrize("simplicity", [1, 2.5])
def test_auc_is_rewarded_only_on_a_noisy_table(simplicity, remaining_loss, expected):
    # At half of the root's loss, the reward is 600 * (0.5 - 0.05) * sqrt(400 ln 2).
    penalties = PruningPenalties.from_loss(remaining_loss, build_objective(400), simplicity)
    assert penalties.auc_reward == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(("gain", "expected_reward"), [(1, 0), (3, 0), (4, 2.5), (30, 9)])
def test_auc_reward_is_shrunk_by_the_chance_gain(gain, expected_reward):
    root = build_node(0, [build_node(0), build_node(0)], chance_gains=[3], log_loss=gain)
    for branch in root.branches:
        branch.auc_gain = 0.05
    cost = PruningPenalties(0.0, 2.0, 100.0).compute_split_cost(root, root.branches)
    assert cost == pytest.approx(6 - expected_reward)


def test_auc_gains_of_two_branches_sum_to_the_increase_in_auc():
    other_leaf, branches = [50, 0], np.array([[30.0, 10], [5, 20]])
    objective = Objective(BinLayout(()), branches.sum(0) + other_leaf)

    def compute_auc(leaves):
        scores = np.repeat([bad / (good + bad) for good, bad in leaves], np.sum(leaves, 1, int))
        labels = [label for leaf in leaves for label in np.repeat([0, 1], np.array(leaf, int))]
        return roc_auc_score(labels, scores)

    expected = compute_auc([other_leaf, *branches]) - compute_auc([other_leaf, branches.sum(0)])
    assert objective.compute_auc_gains(branches, branches.sum(0)).sum() == pytest.approx(expected)


@pytest.mark.parametrize(("child_loss", "expected_leaf_count"), [(4.5, 2), (5, 1), (5.5, 1)])
def test_split_is_kept_only_if_it_strictly_reduces_cost(child_loss, expected_leaf_count):
    root = build_node(10, [build_node(child_loss), build_node(child_loss)])
    assert prune_tree(root, NO_PENALTIES) == min(10, 2 * child_loss)
    assert len(root.list_leaves()) == expected_leaf_count


def test_split_without_gain_is_kept_for_its_descendants():
    root = build_xor_tree()
    assert prune_tree(root, PruningPenalties(1.0, 0.0)) == pytest.approx(4 * 2.01)
    assert len(root.list_leaves()) == 4


def test_pruning_matches_exhaustive_search_regardless_of_earlier_pruning():
    leaf_counts = set()
    for seed in range(60):
        rng = random.Random(seed)
        root = generate_tree(rng)
        for scale in (30, 0.1, 3, 1):
            penalties = PruningPenalties(scale * rng.random(), scale * rng.random())
            subtrees = enumerate_subtrees(root, penalties)
            expected_cost, expected_leaves = min(subtrees, key=lambda subtree: subtree[0])
            assert prune_tree(root, penalties) == pytest.approx(expected_cost), seed
            assert root.list_leaves() == expected_leaves, seed
            leaf_counts.add(len(expected_leaves))
    assert leaf_counts >= set(range(1, 10))


@pytest.mark.parametrize("max_leaf_count", [1, 2, 3, 5, 8, 100])
def test_pruning_with_a_leaf_limit_matches_exhaustive_search(max_leaf_count):
    for seed in range(60):
        rng = random.Random(seed)
        root, penalties = generate_tree(rng), PruningPenalties(rng.random(), rng.random())
        subtrees = enumerate_subtrees(root, penalties)
        feasible = [(cost, leaves) for cost, leaves in subtrees if len(leaves) <= max_leaf_count]
        _, expected_leaves = min(feasible, key=lambda subtree: subtree[0])
        prune_tree(root, penalties)
        prune_to_leaf_limit(root, penalties, max_leaf_count)
        assert root.list_leaves() == expected_leaves, seed


def test_leaf_limit_is_the_recorded_reason_only_for_splits_that_it_removes():
    limited = build_node(40, [build_node(0), build_node(0)])
    already_pruned = build_node(10, [build_node(6), build_node(6)])
    root = build_node(100, [limited, already_pruned])
    prune_tree(root, NO_PENALTIES)
    prune_to_leaf_limit(root, NO_PENALTIES, 2)
    assert root.list_leaves() == [limited, already_pruned]
    assert "--max-rules" in limited.pruning_reason
    assert already_pruned.pruning_reason == ""


def test_penalties_decrease_until_they_match_the_remaining_loss():
    # The condition penalty is 0.1798 * loss ** 0.25: 0.569 at 100, 0.227 at 2.56, 0.180 at 1.
    # The second split adds 4.01 conditions and reduces loss by 1.56, so it needs less than 0.389.
    leaves = [build_node(0.5, condition_count=2.5), build_node(0.5, condition_count=2.5)]
    children = [build_node(0, condition_count=1), build_node(2.56, leaves, condition_count=1)]
    root, objective = build_node(100, children), build_objective(400)
    penalties = converge_penalties(
        root, objective, 1.0, PruningPenalties.from_loss(100, objective, 1.0)
    )
    assert penalties == PruningPenalties.from_loss(1, objective, 1.0)
    assert root.list_leaves() == [children[0], *leaves]


def test_penalties_never_increase():
    root, initial_penalties = build_node(100), PruningPenalties(0.001, 0.001)
    assert (
        converge_penalties(root, build_objective(400), 1.0, initial_penalties) == initial_penalties
    )


@pytest.mark.parametrize(
    ("log_loss_reduction", "column_count", "expected"),
    [(4.35, 1, False), (4.37, 1, True), (7.33, 9, False), (7.34, 9, True)],
)
def test_split_is_significant_above_the_tail_bound(log_loss_reduction, column_count, expected):
    # The bound is 2 + sqrt(4 t) + t for t = ln(column_count + 1): 4.358 for 1, and 7.337 for 9.
    children = [build_node(0, log_loss=10), build_node(0, log_loss=20)]
    root = build_node(
        0, children, log_loss=30 + log_loss_reduction, chance_gains=[9, 2], split_column=1
    )
    assert is_significant(root, column_count) == expected


def test_significance_includes_the_gain_of_deeper_splits():
    assert is_significant(build_xor_tree(), 2)


def test_insignificant_deeper_split_does_not_cancel_a_significant_one():
    child = build_node(0, [build_node(0, log_loss=5), build_node(0, log_loss=5)], log_loss=10)
    child.chance_gains = np.array([50.0])
    assert is_significant(build_node(0, [child, build_node(0)], log_loss=20), 1)


@pytest.mark.parametrize(("row_count", "expected"), [(49, True), (50, False)])
def test_significance_is_assumed_below_50_rows(row_count, expected):
    children = [build_node(0, log_loss=10), build_node(0, log_loss=10)]
    assert is_significant(build_node(0, children, log_loss=20, row_count=row_count), 1) == expected


@pytest.mark.parametrize("class_count", [2, 30])
def test_growth_cost_saves_nodes_without_changing_the_rules(class_count, monkeypatch):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(20_000, 4)).round(1), columns=list("abcd"))
    scores = table.a + table.b + rng.normal(0, 0.3, len(table))
    table["y"] = pd.qcut(scores, class_count, labels=False).map("class {}".format)
    monkeypatch.setattr(grower, "_MAX_SMALL_TABLE_CELLS", 0)

    def train_and_count_nodes():
        with patch.object(grower, "find_best_splits", wraps=grower.find_best_splits) as search:
            rules = id3gen.train(table, "y").ruleset.rules
        return rules, sum(len(call.args[0]) for call in search.call_args_list)

    rules, node_count = train_and_count_nodes()
    monkeypatch.setattr(PruningPenalties, "compute_growth_cost", lambda *_: 0.0)
    expected_rules, full_node_count = train_and_count_nodes()
    assert rules == expected_rules
    assert node_count == full_node_count if class_count == 2 else node_count < 0.8 * full_node_count
