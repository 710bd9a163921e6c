"""Find the tree with the fewest leaves that exactly fits a table labeled by a small policy.

Greedy growth fits such a table, but it duplicates subtrees and adds splits to correct thresholds
that are slightly off. The greedy tests and their neighbors nearly always include the policy's
tests, so this module searches all trees built from those tests, with row sets stored as bitsets.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from id3gen.learn.binning import BinMask, ColumnBins, pack_mask, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower
from id3gen.learn.memory_source import MemoryHistogramBuilder, hash_rows
from id3gen.learn.split_ranking import build_branch_masks
from id3gen.learn.split_search import LEFT, RIGHT
from id3gen.learn.tree import Split, TreeNode

_MAX_ERROR_RATE = 0.005
_MAX_GREEDY_LEAVES = 60
_MAX_LEAVES = 12
_NEIGHBOR_RADIUS = 4
"""The number of bin edges tried on each side of a greedy threshold."""
_MAX_BINS_FOR_ALL_SUBSETS = 5
_MAX_WORK = 200_000
_ROWS_PER_WORK_UNIT = 5000
"""Evaluating a test costs one work unit, plus one for each multiple of this row count."""

type _RowBitset = int
"""A set of deduplicated rows: bit i is row i."""


class _BinTest(NamedTuple):
    column_index: int
    mask: BinMask


class _TestSide(NamedTuple):
    """The rows that pass `test` if `is_passing`, or else the rows that fail it."""

    rows: _RowBitset
    test: _BinTest
    is_passing: bool
    rank: int
    """Breaks ties between equally good tests. The lowest rank, which is the roundest, wins."""


class _ExactTree(NamedTuple):
    leaf_count: int
    total_leaf_depth: int
    test: _BinTest | None = None
    subtrees: tuple[_ExactTree, ...] = ()
    """For the rows that pass `test`, then for the rows that fail it."""


class _WorkLimitError(Exception):
    pass


def find_optimal_tree(root: TreeNode, grower: Grower) -> TreeNode:
    """Return a tree with no errors and no more leaves than `root`, or `root` if none is found."""
    builder, leaf_count = grower.histogram_builder, len(root.list_leaves())
    error_rate = root.compute_error_rate()
    internal_nodes = [node for node in root.iter_nodes() if node.children]
    if (
        not isinstance(builder, MemoryHistogramBuilder)
        or error_rate > _MAX_ERROR_RATE
        or not 2 < leaf_count <= _MAX_GREEDY_LEAVES
        or any(builder.layout.columns[node.split.column_index].codes for node in internal_nodes)
    ):
        return root
    masks_by_column: dict[int, set[BinMask]] = {}
    for node in internal_nodes:
        column_index = node.split.column_index
        histogram = builder.build_histograms([node])[0][builder.layout.get_slice(column_index)]
        masks = _iter_candidate_masks(builder.layout.columns[column_index], node.split, histogram)
        masks_by_column.setdefault(column_index, set()).update(masks)
    search, tree = _create_search(builder, masks_by_column), None
    if search is None:
        return root
    with suppress(_WorkLimitError):
        tree = search.find_smallest_tree(
            min(leaf_count, _MAX_LEAVES, grower.options.max_rules or _MAX_LEAVES)
        )
    new_root = grower.create_root({}, root.counts)
    if tree is None or not _apply_tree(new_root, tree, grower):
        return root
    if _collect_leaf_paths(new_root) == _collect_leaf_paths(root):
        return root
    return new_root if error_rate or _measure_tree(new_root) <= _measure_tree(root) else root


def _collect_leaf_paths(root: TreeNode) -> set[frozenset[tuple[int, BinMask]]]:
    return {frozenset(leaf.path.items()) for leaf in root.list_leaves()}


def _measure_tree(root: TreeNode) -> tuple[int, float]:
    """Return the leaf count and the total rule size."""
    leaves = root.list_leaves()
    return len(leaves), sum(leaf.rule_size for leaf in leaves)


def _iter_candidate_masks(bins: ColumnBins, split: Split, histogram: Counts) -> Iterator[BinMask]:
    """Yield the masks of `split` and of similar tests on the same column."""
    missing_mask = 1 << bins.bin_count - 1
    if not bins.range_count:
        yield from split.masks
        yield split.masks[0] & pack_mask(histogram.sum(axis=1) > 0)
        yield bins.full_mask & missing_mask
        if bins.full_mask.bit_count() <= _MAX_BINS_FOR_ALL_SUBSETS:
            yield from range(1, bins.full_mask // 2 + 1)
        return
    cut = (split.masks[0] & missing_mask - 1).bit_length()
    nonempty = np.flatnonzero(histogram[:-1].any(axis=1))
    # All cuts between two nonempty bins are equivalent in this node. Other rows may need the
    # lowest or the highest of them.
    base_cuts = [
        *(nonempty[nonempty < cut][-1:] + 1).tolist(),
        cut,
        *nonempty[nonempty >= cut][:1].tolist(),
    ]
    offsets = range(-_NEIGHBOR_RADIUS, _NEIGHBOR_RADIUS + 1)
    nearby_cuts = {base_cut + offset for base_cut in base_cuts for offset in offsets}
    for nearby_cut in nearby_cuts & set(range(bins.range_count + 1)):
        below_cut = (1 << nearby_cut) - 1
        yield from (below_cut, below_cut | missing_mask & bins.full_mask)


def _create_search(
    builder: MemoryHistogramBuilder, masks_by_column: dict[int, set[BinMask]]
) -> _ExactTreeSearch | None:
    """Return a search that keeps one row per combination of test outcomes.

    Return None if such a combination has several classes, because no tree is then exact.
    """
    cell_filters_by_column, outcome_ids = {}, []
    for column_index in sorted(masks_by_column):
        bins = builder.layout.columns[column_index]
        masks = sorted(
            masks_by_column[column_index], key=lambda mask: (-_get_roundness(bins, mask), mask)
        )
        cell_filters = cell_filters_by_column[column_index] = {
            mask: unpack_mask(mask, bins.bin_count).repeat(builder.class_count) for mask in masks
        }
        id_by_cell = hash_rows(
            [is_matching.view(np.uint8) for is_matching in cell_filters.values()]
        )
        outcome_ids.append(id_by_cell[builder.cells[column_index]])
    _, distinct_rows, distinct_indexes = np.unique(
        hash_rows(outcome_ids), return_index=True, return_inverse=True
    )
    labels = builder.labels[distinct_rows]
    if (labels[distinct_indexes] != builder.labels).any():
        return None
    all_rows, seen, chains = (1 << len(distinct_rows)) - 1, set[_RowBitset](), []
    for column_index, cell_filters in cell_filters_by_column.items():
        cells, sides = builder.cells[column_index][distinct_rows], []
        for mask, is_matching_cell in cell_filters.items():
            if (rows := pack_mask(is_matching_cell[cells])) not in seen:
                test, rank = _BinTest(column_index, mask), len(seen)
                sides.append(_TestSide(rows, test, True, rank))
                sides.append(_TestSide(all_rows ^ rows, test, False, rank))
                seen |= {rows, all_rows ^ rows}
        chains += _build_chains(sides)
    return _ExactTreeSearch(chains, [pack_mask(labels == label) for label in np.unique(labels)])


def _build_chains(sides: list[_TestSide]) -> list[list[_TestSide]]:
    """Group `sides` into chains of increasing row sets, such as those of ascending thresholds."""
    chains: list[list[_TestSide]] = []
    for side in sorted(sides, key=lambda side: side.rows.bit_count()):
        extensible = [chain for chain in chains if chain[-1].rows & side.rows == chain[-1].rows]
        if extensible:
            max(extensible, key=lambda chain: chain[-1].rows.bit_count()).append(side)
        else:
            chains.append([side])
    return chains


def _get_roundness(bins: ColumnBins, mask: BinMask) -> float:
    cut = (mask & bins.range_mask).bit_length()
    return float(bins.roundness[cut - 1]) if 0 < cut < bins.range_count else 0.0


@dataclass
class _ExactTreeSearch:
    """Memoized iterative deepening on the leaf count.

    A superset of rows never needs fewer leaves, so one failure eliminates the rest of a chain.
    """

    chains: list[list[_TestSide]]
    rows_by_class: list[_RowBitset]
    solutions: dict[_RowBitset, _ExactTree] = field(default_factory=dict)
    lower_bounds: dict[_RowBitset, int] = field(default_factory=dict)
    """Per row set, the lowest leaf count that has not been ruled out."""
    work: int = 0

    def find_smallest_tree(self, max_leaf_count: int) -> _ExactTree | None:
        return self._solve_rows(sum(self.rows_by_class), max_leaf_count)

    def _solve_rows(self, rows: _RowBitset, max_leaf_count: int) -> _ExactTree | None:
        """Return the smallest exact tree for `rows`, or None if it exceeds `max_leaf_count`."""
        if rows not in self.lower_bounds:
            self.lower_bounds[rows] = sum(
                bool(rows & class_rows) for class_rows in self.rows_by_class
            )
            if self.lower_bounds[rows] == 1:
                self.solutions[rows] = _ExactTree(1, 0)
        while rows not in self.solutions and self.lower_bounds[rows] <= max_leaf_count:
            if tree := self._find_tree(rows, self.lower_bounds[rows]):
                self.solutions[rows] = tree
            else:
                self.lower_bounds[rows] += 1
        return self.solutions[rows] if self.lower_bounds[rows] <= max_leaf_count else None

    def _find_tree(self, rows: _RowBitset, leaf_count: int) -> _ExactTree | None:
        """Return the exact tree with `leaf_count` leaves and the lowest total depth, if any."""
        candidates = []
        for chain in self.chains:
            failed_leaf_count = 0
            # One subtree has at most half of the leaves, and is much faster to rule out.
            for side, subset, smaller in self._solve_chain(rows, chain, leaf_count // 2)[::-1]:
                if smaller.leaf_count == failed_leaf_count:
                    continue  # The complement has more rows than before and the same leaf limit.
                if not (larger := self._solve_rows(rows ^ subset, leaf_count - smaller.leaf_count)):
                    failed_leaf_count = smaller.leaf_count
                    continue
                total_depth = smaller.total_leaf_depth + larger.total_leaf_depth + leaf_count
                subtrees = (smaller, larger) if side.is_passing else (larger, smaller)
                tree = _ExactTree(leaf_count, total_depth, side.test, subtrees)
                candidates.append((total_depth, side.rank, tree))
        return min(candidates)[-1] if candidates else None

    def _solve_chain(
        self, rows: _RowBitset, chain: list[_TestSide], max_leaf_count: int
    ) -> list[tuple[_TestSide, _RowBitset, _ExactTree]]:
        """Return (side, its subset of `rows`, tree) for each side within `max_leaf_count`."""
        solved_sides, previous_subset, tree = [], 0, None
        for side in chain:
            self.work += 1 + rows.bit_length() // _ROWS_PER_WORK_UNIT
            if (subset := rows & side.rows) != previous_subset:
                if subset == rows or not (tree := self._solve_rows(subset, max_leaf_count)):
                    break
                previous_subset = subset
            if tree:
                solved_sides.append((side, subset, tree))
        if self.work > _MAX_WORK:
            raise _WorkLimitError
        return solved_sides


def _apply_tree(node: TreeNode, tree: _ExactTree, grower: Grower) -> bool:
    """Split `node` as in `tree`. Return False if that violates --min-rows or --max-conditions."""
    if tree.test is None:
        return node.row_count >= grower.options.min_row_count
    layout, (column_index, test_mask) = grower.objective.layout, tree.test
    histograms = grower.histogram_builder.build_histograms([node])
    greedy_split = next(grower.rank_splits([node], list(histograms))[0], None)
    bins, histogram = layout.columns[column_index], histograms[0, layout.get_slice(column_index)]
    is_nonempty, is_left = histogram.sum(axis=1) > 0, unpack_mask(test_mask, bins.bin_count)
    if bins.range_count and not (is_nonempty & is_left)[:-1].any():
        is_left = ~is_left
    sides = (np.where(is_left, LEFT, RIGHT) * is_nonempty).astype(np.uint8)
    allowed_mask = layout.get_allowed_mask(node.path, column_index)
    split = Split(column_index, build_branch_masks(bins, allowed_mask, sides, histogram))
    if not grower.is_split_allowed(node, split):
        return False
    [node.branches] = grower.create_branches([(node, split, histograms[0])])
    node.is_lookahead_split = split != greedy_split
    passing_mask = test_mask & pack_mask(is_nonempty)
    return all(
        _apply_tree(branch, tree.subtrees[0 if mask & passing_mask else 1], grower)
        for branch, mask in zip(node.branches, split.masks, strict=True)
    )
