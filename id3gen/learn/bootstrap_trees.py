"""Grow one tree of --bag on a bootstrap sample, and route rows to its leaves."""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import NodePath, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower
from id3gen.learn.kernels import RowIndexes
from id3gen.learn.memory_source import MemoryHistogramBuilder
from id3gen.learn.tree import Split, TreeNode

_PENALTY = 0.05
"""The penalty per condition at --simplicity 1. It stops the growth of nearly pure nodes."""
_COLUMN_FACTOR = 1.0
"""A split is chosen among this factor x the square root of the number of columns."""


@dataclass(frozen=True)
class RandomizedGrower(Grower):
    """Chooses each split among a random subset of the columns, which decorrelates the trees."""

    generator: np.random.Generator

    def rank_splits(
        self, nodes: Sequence[TreeNode], histograms: Sequence[Counts]
    ) -> list[Iterator[Split]]:
        """Fall back to all columns for a node that none of its subset can split."""
        layout = self.objective.layout
        subset_size = math.ceil(_COLUMN_FACTOR * math.sqrt(len(layout.columns)))
        column_ranks = self.generator.random((len(nodes), len(layout.columns))).argsort(axis=1)
        is_selected_bin = (column_ranks < subset_size).repeat(np.diff(layout.offsets), axis=1)
        # A column whose histogram is empty has no split.
        masked_histograms = list(np.array(histograms) * is_selected_bin[..., None])
        best_splits = [list(islice(s, 1)) for s in super().rank_splits(nodes, masked_histograms)]
        ranked_splits: list[Iterator[Split]] = list(map(iter, best_splits))
        if indexes := [index for index, splits in enumerate(best_splits) if not splits]:
            fallback_splits = super().rank_splits(
                [nodes[index] for index in indexes], [histograms[index] for index in indexes]
            )
            for index, splits in zip(indexes, fallback_splits, strict=True):
                ranked_splits[index] = splits
        return ranked_splits


class TreeLimits(NamedTuple):
    max_leaf_count: int
    min_row_count: int
    """Per leaf, in the table's rows without repeats."""
    max_byte_count: float
    estimate_rule_bytes: Callable[[NodePath], int]


def grow_bootstrap_tree(grower: RandomizedGrower, rows: RowIndexes, limits: TreeLimits) -> TreeNode:
    """Return a tree for `rows`, which may repeat."""
    builder = grower.histogram_builder
    assert isinstance(builder, MemoryHistogramBuilder)
    root = grower.create_root({}, builder.count_classes(rows))
    builder.set_root_rows(root, rows)
    grower.grow_subtrees([root], _PENALTY * grower.options.simplicity * grower.objective.max_noise)
    for node in root.iter_nodes():
        builder.set_root_rows(node, builder.all_rows[:0])  # Frees the node's rows.
    root.histogram = None
    if limits.min_row_count:
        _prune_small_branches(root, builder, limits.min_row_count)
    _prune_best_first(root, limits)
    return root


def _prune_small_branches(
    root: TreeNode, builder: MemoryHistogramBuilder, min_row_count: int
) -> None:
    leaf_totals = np.bincount(find_leaf_indexes(root, builder), builder.weights).tolist()
    totals = dict(zip(root.list_leaves(), leaf_totals, strict=True))
    for node in reversed(list(root.iter_nodes())):
        if branch_totals := [totals[branch] for branch in node.branches]:
            totals[node] = sum(branch_totals)
            if min(branch_totals) < min_row_count:
                node.branches = []


def _prune_best_first(root: TreeNode, limits: TreeLimits) -> None:
    """Keep the splits with the highest gains that fit in the leaves and bytes of `limits`."""
    heap: list[tuple[float, int, TreeNode]] = []
    sequence_numbers, leaf_count = count(), 1
    byte_count = limits.estimate_rule_bytes(root.path)

    def push_node(node: TreeNode) -> None:
        if node.branches:
            gain = node.log_loss - sum(branch.log_loss for branch in node.branches)
            heapq.heappush(heap, (-gain, next(sequence_numbers), node))

    push_node(root)
    while heap:
        *_, node = heapq.heappop(heap)
        next_leaf_count = leaf_count + len(node.branches) - 1
        next_byte_count = byte_count - limits.estimate_rule_bytes(node.path)
        next_byte_count += sum(limits.estimate_rule_bytes(branch.path) for branch in node.branches)
        if next_leaf_count > limits.max_leaf_count or next_byte_count > limits.max_byte_count:
            node.branches = []
            continue
        leaf_count, byte_count = next_leaf_count, next_byte_count
        for branch in node.branches:
            push_node(branch)


def find_leaf_indexes(root: TreeNode, builder: MemoryHistogramBuilder) -> NDArray[np.intp]:
    """Return each row's index in `root.list_leaves()`."""
    leaf_indexes, leaf_numbers = np.empty(len(builder.all_rows), np.intp), count()
    rows_by_node = {root: builder.all_rows}
    for node in root.iter_nodes():
        rows = rows_by_node.pop(node)
        if not node.children:
            leaf_indexes[rows] = next(leaf_numbers)
            continue
        column_index, masks = node.split
        bin_count = builder.layout.columns[column_index].bin_count
        bin_indexes = builder.cells[column_index][rows] // builder.class_count
        for child, mask in zip(node.children, masks, strict=True):
            rows_by_node[child] = rows[unpack_mask(mask, bin_count)[bin_indexes]]
    return leaf_indexes
