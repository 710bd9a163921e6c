"""Mine candidate rules for an ordered list from the nodes of small trees."""

from collections.abc import Iterable, Iterator
from copy import replace
from typing import NamedTuple

import numpy as np

from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.grower import Grower, ignore_progress
from id3gen.learn.kernels import RowIndexes
from id3gen.learn.rule_list import CoverageIndex, RuleList, select_rows
from id3gen.learn.tree import TreeNode

MAX_MINING_DEPTH = 7
_HIGH_LOSS_RULE_COUNT = 6
_MINING_PENALTY = 0.5
"""Low, because a path that is not worth its penalty in a tree may be worth it after refinement."""


class MiningRegion(NamedTuple):
    path: NodePath
    rows: RowIndexes
    max_depth: int
    """The depth limit of the tree that is grown on `rows`."""


def iter_initial_regions(root: TreeNode, coverage_index: CoverageIndex) -> Iterator[MiningRegion]:
    """Yield all rows, and each branch of a split of `root` that a greedy tree would not make."""
    yield MiningRegion({}, coverage_index.histogram_builder.all_rows, MAX_MINING_DEPTH)
    for node in root.iter_nodes():
        if node.parent and node.parent.is_lookahead_split:
            last_test = {node.column_index: node.path[node.column_index]}
            for path in (node.path, last_test):
                yield MiningRegion(path, coverage_index.find_covered_rows(path), 3)


def convert_to_rule_list(node: TreeNode) -> dict[TreeNode, NodePath]:
    """Return each leaf's rule in an equivalent ordered list. Last branches need no test."""
    if not node.children:
        return {node: {}}
    *first_branches, last_branch = sorted(
        node.children, key=lambda child: (len(child.list_leaves()), child.row_count)
    )
    return {
        leaf: {branch.column_index: branch.path[branch.column_index], **path}
        for branch in first_branches
        for leaf, path in convert_to_rule_list(branch).items()
    } | convert_to_rule_list(last_branch)


def iter_high_loss_regions(rules: RuleList) -> Iterator[MiningRegion]:
    """Yield, for each high-loss rule, the rows that it matches and the rows that reach it."""
    for rule_index in np.argsort(-rules.losses, kind="stable")[:_HIGH_LOSS_RULE_COUNT].tolist():
        matched_rows = select_rows(rules.first_matches == rule_index)
        yield MiningRegion(rules.paths[rule_index], matched_rows, 2)
        yield MiningRegion({}, select_rows(rules.first_matches >= rule_index), 3)


def mine_candidates(
    regions: Iterable[MiningRegion], coverage_index: CoverageIndex, grower: Grower
) -> Iterator[NodePath]:
    """Grow a tree on each of `regions`, and yield the candidate rules of every node."""
    unconstrained_options = replace(grower.options, max_conditions=None, monotone={})
    grower = replace(grower, options=unconstrained_options, report_progress=ignore_progress)
    builder, roots = coverage_index.histogram_builder, []
    for path, rows, max_depth in regions:
        root = grower.create_root(path, builder.count_classes(rows))
        root.depth = MAX_MINING_DEPTH - max_depth
        builder.set_root_rows(root, rows)
        roots.append(root)
    grower.grow_subtrees(roots, _MINING_PENALTY, MAX_MINING_DEPTH)
    for root in roots:
        for node in root.iter_nodes():
            yield from _iter_node_candidates(node, coverage_index.objective.layout)


def _iter_node_candidates(node: TreeNode, layout: BinLayout) -> Iterator[NodePath]:
    """Yield the path of `node`, its last test, and its last two tests."""
    if parent := node.parent:
        mask = node.path[node.column_index]
        yield from (node.path, {node.column_index: mask})
        if parent.parent:
            parent_test = {parent.column_index: parent.path[parent.column_index]}
            yield layout.narrow_path(parent_test, node.column_index, mask)
