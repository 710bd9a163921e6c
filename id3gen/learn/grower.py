"""Grow trees level by level, from histograms."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.base.thread_pool import map_parallel
from id3gen.learn.binning import NodePath, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.objective import ERROR_COST, Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.split_ranking import (
    build_branch_masks,
    build_multiway_masks,
    estimate_chance_gain,
    rank_columns,
    score_splits,
)
from id3gen.learn.split_search import SplitConstraints, find_best_splits
from id3gen.learn.training_source import HistogramBuilder
from id3gen.learn.tree import Split, TreeNode
from id3gen.rules.ruleset import MAX_RULES

MAX_DEPTH = 24
_WEAK_SPLIT_FRACTION = 0.55
"""A split is weak if its loss reduction is below this fraction of its condition penalty."""
_MAX_WEAK_SPLITS = 2
"""The consecutive weak splits allowed on a small table, since a strong split may follow them."""
_MAX_SMALL_TABLE_CELLS = 1_000_000
_CATEGORY_PENALTY = 1.0
"""The log loss reduction that each additional category listed in a condition must achieve."""
_MISSING_BRANCH_PENALTY = 4.0
"""The log loss reduction that a third branch for missing values must achieve: about p < 0.005."""
_MIN_RULE_LIMIT_FOR_THIRD_BRANCH = 8
"""Under a lower --max-rules, splits are binary, so that the tree can use every rule."""
_PRIOR_ROW_COUNT = 8.0
"""Shrinks the gain of a cut with a small branch, which is the most likely to be chance."""

type ProgressCallback = Callable[[str, float], None]
"""Receives the name of a stage and its completed fraction."""
type SplitCostFunction = Callable[[TreeNode, list[TreeNode]], float]
"""Returns what pruning charges for splitting a node into branches, beyond their conditions."""


def ignore_progress(_stage: str, _fraction: float) -> None:
    """Discard a progress report."""


class _HistogramRequest(NamedTuple):
    """Nodes that need histograms.

    With `parent_histogram`, `nodes` are all siblings, and the first uses sibling subtraction.
    """

    nodes: list[TreeNode]
    parent_histogram: Counts | None


@dataclass(frozen=True)
class Grower:
    histogram_builder: HistogramBuilder
    objective: Objective
    options: LearnOptions
    table_cell_count: int
    """Rows x columns, from which the search limits its work."""
    positive_index: int
    report_progress: ProgressCallback

    @property
    def is_small_table(self) -> bool:
        return self.table_cell_count <= _MAX_SMALL_TABLE_CELLS

    def create_root(self, path: NodePath, class_counts: Counts) -> TreeNode:
        return self._create_nodes([path], class_counts[None])[0]

    def select_columns(self, column_indexes: Iterable[int]) -> Grower:
        """Return a faster grower that counts and splits only these columns."""
        layout = self.objective.layout.select_columns(column_indexes)
        return replace(self, objective=replace(self.objective, layout=layout))

    def build_histograms(self, nodes: Sequence[TreeNode]) -> Counts:
        return self.histogram_builder.build_histograms(nodes, self.objective.layout)

    def grow_subtrees(
        self,
        roots: Sequence[TreeNode],
        penalty: float,
        max_depth: float = MAX_DEPTH,
        compute_split_cost: SplitCostFunction | None = None,
    ) -> None:
        """Split `roots` recursively while that may reduce the cost at `penalty` per condition.

        On a large table, `compute_split_cost` also stops growth, which saves most of the nodes.
        """
        cells_per_node = self.objective.layout.offsets[-1] * len(self.objective.class_totals)
        batch_size = max(1, self.histogram_builder.max_batch_cells // max(1, cells_per_node) // 2)
        pending = [
            _HistogramRequest([root], None) for root in roots if self._is_splittable(root, penalty)
        ]
        added_leaf_count = 0
        while pending and cells_per_node:
            batch, pending = pending[-batch_size:], pending[:-batch_size]
            nodes, histograms = self._resolve_requests(batch, penalty)
            self.report_progress("Growing the tree", 1 - 0.8 ** nodes[0].depth)
            best_splits = [next(splits, None) for splits in self.rank_splits(nodes, histograms)]
            node_splits = [
                (node, split, histogram)
                for node, split, histogram in zip(nodes, best_splits, histograms, strict=True)
                if split
            ]
            branch_lists = self.create_branches(node_splits)
            for (node, _, histogram), branches in zip(node_splits, branch_lists, strict=True):
                if not self._accept_split(node, branches, penalty, compute_split_cost):
                    continue
                node.branches = branches
                added_leaf_count += len(branches) - 1
                splittable = [branch for branch in branches if self._is_splittable(branch, penalty)]
                if node.depth + 1 < max_depth and splittable:
                    pending += _create_histogram_requests(branches, splittable, histogram)
            if added_leaf_count >= MAX_RULES and self.options.classic:
                raise Id3genError(
                    f"--classic would exceed the limit of {MAX_RULES:,} rules on this table. "
                    "Omit --classic to prune the tree."
                )

    def rank_splits(
        self, nodes: Sequence[TreeNode], histograms: Sequence[Counts]
    ) -> list[Iterator[Split]]:
        """Return, per node, each column's best split by descending score.

        Also store the gains and chance gains in `nodes`, and the histogram in a root.
        """
        layout, options = self.objective.layout, self.options
        class_counts = np.array([node.counts for node in nodes])
        has_small_limit = (options.max_rules or math.inf) < _MIN_RULE_LIMIT_FOR_THIRD_BRANCH
        allows_third_branch = not options.classic and not has_small_limit
        prior_row_count = _PRIOR_ROW_COUNT * self.objective.max_noise
        constraints = SplitConstraints(
            is_multiway=bool(options.classic),
            category_penalty=0.0 if options.classic else _CATEGORY_PENALTY,
            min_rows=float(options.min_row_count),
            positive_index=self.positive_index,
            missing_branch_penalty=_MISSING_BRANCH_PENALTY if allows_third_branch else math.inf,
            prior_row_count=0.0 if options.classic else prior_row_count,
        )
        candidates = find_best_splits(histograms, class_counts, layout, constraints)
        total_row_count = self.objective.class_totals.sum()
        chance_gains = estimate_chance_gain(candidates, layout, class_counts, total_row_count)
        penalties = 0.0 if options.classic else candidates.penalties + chance_gains
        row_counts = np.array([node.row_count for node in nodes])
        if options.classic:
            # ID3 tests a categorical column at most once on a path.
            for node_gains, node in zip(candidates.gains, nodes, strict=True):
                tested = [index for index in node.path if not layout.columns[index].range_count]
                node_gains[tested] = np.nan
        gains, scores = score_splits(candidates, penalties, row_counts, options.gain_ratio)
        column_ranking = rank_columns(scores)

        def iter_splits(node_index: int) -> Iterator[Split]:
            node = nodes[node_index]
            for column_index in column_ranking[node_index].tolist():
                if math.isnan(gains[node_index, column_index]):
                    return
                bins, bin_slice = layout.columns[column_index], layout.get_slice(column_index)
                allowed_mask = layout.get_allowed_mask(node.path, column_index)
                if options.classic and not bins.range_count:
                    masks = build_multiway_masks(bins, allowed_mask)
                else:
                    sides = candidates.sides[node_index, bin_slice]
                    histogram = histograms[node_index][bin_slice]
                    masks = build_branch_masks(bins, allowed_mask, sides, histogram)
                if self.is_split_allowed(node, split := Split(column_index, masks)):
                    yield split

        for node_index, node in enumerate(nodes):
            if layout.subset and node.gains is not None and node.chance_gains is not None:
                node.gains = np.fmax(node.gains, gains[node_index])  # Keeps the other columns'.
                node.chance_gains = np.maximum(node.chance_gains, chance_gains[node_index])
            else:
                node.gains, node.chance_gains = gains[node_index], chance_gains[node_index]
                node.histogram = None if node.parent else histograms[node_index].astype(np.float64)
        return [iter_splits(node_index) for node_index in range(len(nodes))]

    def is_split_allowed(self, node: TreeNode, split: Split) -> bool:
        """Return whether `split` has several branches, within --max-depth and --max-conditions."""
        if len(split.masks) < 2 or self._is_at_max_depth(node):
            return False
        max_conditions, layout = self.options.max_conditions, self.objective.layout
        return max_conditions is None or all(
            layout.count_conditions({**node.path, split.column_index: mask}) <= max_conditions
            for mask in split.masks
        )

    def _is_at_max_depth(self, node: TreeNode) -> bool:
        return node.depth == self.options.max_depth

    def create_branches(
        self, node_splits: Sequence[tuple[TreeNode, Split, Counts]]
    ) -> list[list[TreeNode]]:
        """Return the branches of each (node, split, histogram), without setting `node.branches`."""
        if not node_splits:
            return []
        layout, paths, class_counts, parent_counts = self.objective.layout, [], [], []
        for node, (column_index, masks), node_histogram in node_splits:
            # Only a product of floats uses BLAS.
            histogram = np.asarray(node_histogram[layout.get_slice(column_index)], np.float64)
            paths += [{**node.path, column_index: mask} for mask in masks]
            first_counts = [unpack_mask(mask, len(histogram)).dot(histogram) for mask in masks[:-1]]
            class_counts += [*first_counts, reduce(np.subtract, first_counts, node.counts)]
            parent_counts += [node.counts] * len(masks)
        branch_counts = np.array(class_counts, np.float64)
        nodes = self._create_nodes(paths, branch_counts)
        auc_gains = self.objective.compute_auc_gains(branch_counts, np.array(parent_counts))
        for branch, auc_gain in zip(nodes, auc_gains.tolist(), strict=True):
            branch.auc_gain = auc_gain
        new_nodes = iter(nodes)
        branch_lists = [[next(new_nodes) for _ in split.masks] for _, split, _ in node_splits]
        for (node, split, _), branches in zip(node_splits, branch_lists, strict=True):
            for branch in branches:
                branch.parent, branch.siblings = node, branches
                branch.column_index, branch.depth = split.column_index, node.depth + 1
        return branch_lists

    def _create_nodes(self, paths: Sequence[NodePath], class_counts: Counts) -> list[TreeNode]:
        objective = self.objective
        log_losses = objective.compute_log_loss(class_counts)
        losses = log_losses + ERROR_COST * objective.count_errors(class_counts)
        statistics = np.column_stack([class_counts.sum(1), log_losses, losses]).tolist()
        return [
            TreeNode(path, counts, row_count, log_loss, loss, objective.compute_rule_size(path))
            for path, counts, (row_count, log_loss, loss) in zip(
                paths, class_counts, statistics, strict=True
            )
        ]

    def _is_splittable(self, node: TreeNode, penalty: float) -> bool:
        """Return whether a perfect split would reduce the cost. Any split duplicates the path."""
        return (
            node.loss > penalty * (node.rule_size + 1)
            and int(np.count_nonzero(node.counts)) > 1
            and not self._is_at_max_depth(node)
        )

    def _accept_split(
        self,
        node: TreeNode,
        branches: list[TreeNode],
        penalty: float,
        compute_split_cost: SplitCostFunction | None,
    ) -> bool:
        """Set the `weak_split_count` of `branches`, and return whether to make the split."""
        loss_reduction = node.loss - sum(branch.loss for branch in branches)
        split_penalty = penalty * (sum(branch.rule_size for branch in branches) - node.rule_size)
        if compute_split_cost and not self.is_small_table:
            split_penalty += max(0.0, compute_split_cost(node, branches))
        is_weak = loss_reduction < _WEAK_SPLIT_FRACTION * split_penalty
        weak_split_count = node.weak_split_count + 1 if is_weak else 0
        for branch in branches:
            branch.weak_split_count = weak_split_count
        max_weak_splits = _MAX_WEAK_SPLITS if self.is_small_table else 0
        return self.options.classic or weak_split_count <= max_weak_splits or node.depth < 2

    def _resolve_requests(
        self, requests: Sequence[_HistogramRequest], penalty: float
    ) -> tuple[list[TreeNode], list[Counts]]:
        """Return the splittable nodes of `requests`, and their histograms."""
        scanned_nodes = [
            node
            for nodes, parent_histogram in requests
            for node in (nodes if parent_histogram is None else nodes[1:])
        ]
        scanned_histograms = iter(self.build_histograms(scanned_nodes) if scanned_nodes else ())
        splittable_nodes: list[TreeNode] = []
        splittable_histograms: list[Counts] = []
        subtractions: list[list[Counts]] = []
        for nodes, parent_histogram in requests:
            histograms: list[Counts] = list(islice(scanned_histograms, max(1, len(nodes) - 1)))
            if parent_histogram is not None:
                histograms.insert(0, parent_histogram)
                subtractions.append(histograms)
            for node, histogram in zip(nodes, histograms, strict=True):
                if self._is_splittable(node, penalty):
                    splittable_nodes.append(node)
                    splittable_histograms.append(histogram)
        # The threads' overhead exceeds the work of small histograms, however many there are.
        if subtractions:
            map_parallel(_subtract_from_first, subtractions, 16 * subtractions[0][0].size)
        return splittable_nodes, splittable_histograms


def _subtract_from_first(histograms: list[Counts]) -> None:
    for histogram in histograms[1:]:
        np.subtract(histograms[0], histogram, out=histograms[0])


def _create_histogram_requests(
    branches: list[TreeNode], splittable: list[TreeNode], parent_histogram: Counts
) -> list[_HistogramRequest]:
    """Use sibling subtraction for the largest of up to 3 branches, or else one request per node."""
    by_size = sorted(branches, key=lambda node: -node.row_count)
    if len(branches) <= 3 and by_size[0] in splittable:
        return [_HistogramRequest(by_size, parent_histogram)]
    return [_HistogramRequest([node], None) for node in splittable]
