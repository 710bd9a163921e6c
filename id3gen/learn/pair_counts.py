"""Count classes for every pair of columns, with each column's bins merged into a few groups."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import map_parallel
from id3gen.learn.binning import BinLayout, BinMask, NodePath, pack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.kernels import CellIndexes, RowIndexes, accumulate_histograms

MAX_GROUPS = 8
"""A column with at most this many nonempty bins has one group per bin."""
_QUANTILE_GROUPS = 4
_MAX_PARTS = 256
"""The most parts into which one scan partitions the rows."""
_MIN_CHUNK_CELLS = 2**15
"""Summing this many cells takes less time than the fixed cost of another scan."""


@dataclass(frozen=True, eq=False)
class BinGrouping:
    """The groups of some columns' bins, for the rows that satisfy `path`."""

    layout: BinLayout
    path: NodePath
    group_by_bin: dict[int, NDArray[np.intp]]
    """Per column index, the group of each bin, from 0."""

    @cached_property
    def group_counts(self) -> list[int]:
        return [int(groups.max()) + 1 for groups in self.group_by_bin.values()]

    @cached_property
    def offsets(self) -> list[int]:
        """The index of each column's first group, followed by the total group count."""
        return list(np.cumsum([0, *self.group_counts]).tolist())

    def build_group_masks(self, column_index: int) -> list[BinMask]:
        groups = self.group_by_bin[column_index]
        return [pack_mask(groups == group) for group in range(groups.max() + 1)]

    def iter_column_chunks(self, max_part_count: int) -> Iterator[range]:
        """Yield ranges of the columns, each with at most `max_part_count` group combinations."""
        start, counts, limit = 0, self.group_counts, min(max_part_count, _MAX_PARTS)
        for stop in range(1, len(counts) + 1):
            if stop == len(counts) or math.prod(counts[start : stop + 1]) > limit:
                yield range(start, stop)
                start = stop

    def fill_blocks(self, chunk: range, part_counts: Counts, pair_counts: Counts) -> None:
        """Write the rows of `pair_counts` for the columns in `chunk`.

        `part_counts` is [part, group, class], with one part per combination of their groups.
        """
        shape = (*self.group_counts[chunk.start : chunk.stop], *part_counts.shape[1:])
        for axis, index in enumerate(chunk):
            other_axes = tuple(other for other in range(len(chunk)) if other != axis)
            start, stop = self.offsets[index : index + 2]
            pair_counts[start:stop, :stop] = part_counts.reshape(shape).sum(other_axes)[:, :stop]


def group_bins(bin_totals: Counts, range_count: int) -> NDArray[np.intp]:
    """Return the group of each bin of a column. Groups are consecutive, and similar in size."""
    keys = np.arange(len(bin_totals))
    if np.count_nonzero(bin_totals) > MAX_GROUPS:
        totals = bin_totals[: range_count or None]
        group_count = _QUANTILE_GROUPS if range_count else MAX_GROUPS
        keys[:] = group_count  # Special codes and missing values are outside the order.
        keys[: len(totals)] = (totals.cumsum() - totals / 2) * group_count // max(totals.sum(), 1)
    # An empty bin joins an adjacent group.
    is_used = np.bincount(keys, bin_totals) > 0
    return np.maximum(is_used.cumsum() - 1, 0)[keys]


def count_cell_pairs(
    table_cells: CellIndexes,
    table_weights: NDArray[np.float64] | None,
    class_count: int,
    rows: RowIndexes,
    grouping: BinGrouping,
) -> Counts:
    """Return one result of `HistogramBuilder.count_pairs`, for `rows` of a table in memory."""
    offsets, weights = grouping.offsets, None if table_weights is None else table_weights[rows]
    cells = np.empty_like(table_cells, shape=(len(grouping.group_by_bin), len(rows)))
    cell_offsets = np.array(offsets, np.int64) * class_count
    counts = np.zeros((offsets[-1], offsets[-1], class_count))
    columns = list(grouping.group_by_bin.items())

    def fill_cells(index: int) -> None:
        column_index, groups = columns[index]
        group_cells = (groups[:, None] * class_count + np.arange(class_count)).astype(cells.dtype)
        cells[index] = group_cells.take(table_cells[column_index].take(rows))

    def count_chunk(chunk: range) -> None:
        shape = grouping.group_counts[chunk.start : chunk.stop]
        groups = tuple(cells[chunk.start : chunk.stop] // class_count)
        parts = np.ravel_multi_index(groups, shape).astype(np.uint8)
        sorted_rows = np.argsort(parts, kind="stable").astype(np.uint32)
        bounds = np.r_[0, np.bincount(parts, minlength=math.prod(shape)).cumsum()]
        part_counts = np.empty((len(bounds) - 1, cell_offsets[chunk.stop]))
        accumulate_histograms(
            cells, 0, chunk.stop, cell_offsets, sorted_rows, bounds, weights, part_counts
        )
        grouping.fill_blocks(chunk, part_counts.reshape(len(part_counts), -1, class_count), counts)

    map_parallel(fill_cells, range(len(columns)), 4 * cells.size)
    # One scan serves several columns, as long as a part has more rows than cells per column.
    part_count = len(rows) // (8 * MAX_GROUPS * class_count)
    part_count = max(part_count, _MIN_CHUNK_CELLS // int(cell_offsets[-1]))
    chunks = list(grouping.iter_column_chunks(part_count))
    map_parallel(count_chunk, chunks[::-1], cells.size * len(chunks) // 2)
    return counts
