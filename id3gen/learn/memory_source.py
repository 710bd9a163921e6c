"""The training source and histogram builder for a table in memory."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.base.thread_pool import map_parallel, map_ranges
from id3gen.learn import kernels
from id3gen.learn.binning import BinLayout, ColumnBins, NodePath
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.kernels import CellIndexes, RowIndexes, to_kernel_array
from id3gen.learn.memory_profiles import profile_column
from id3gen.learn.pair_counts import BinGrouping, count_cell_pairs
from id3gen.learn.row_router import RowRouter
from id3gen.learn.training_source import MatchPatterns
from id3gen.learn.tree import TreeNode
from id3gen.learn.weights import compute_unit_weight, scale_weights
from id3gen.rules.ruleset import Condition, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.tables.typed_columns import MISSING_CODE, NumericColumn, TrainingTable, TypedColumn
lazy from id3gen.learn.memory_filter import find_first_matches
lazy from id3gen.learn.memory_split import MemorySplitter
lazy from id3gen.learn.path_matcher import PathMatcher
lazy from id3gen.scoring.outcome_counting import count_table_outcomes

_BATCH_BYTES = 2**24


class MemorySource:
    default_lookahead = 3

    def __init__(self, table: TrainingTable, unit_weight: float | None = None) -> None:
        if table.weights is not None and not table.weights.all():
            table = table.take_rows(np.flatnonzero(table.weights))
        if not len(table):
            raise Id3genError("there are no rows to learn from: all weights are zero.")
        self.table, self.target, self.classes = table, table.target, table.classes
        self.row_count, self._unit_weight = len(table), unit_weight
        self._histogram_builder: MemoryHistogramBuilder | None = None

    def profile_columns(self) -> Sequence[ColumnProfile]:
        columns = self.table.columns
        return map_parallel(profile_column, columns, self.row_count * len(columns))

    def create_histogram_builder(self, layout: BinLayout) -> MemoryHistogramBuilder:
        builder = self._histogram_builder
        if builder is None or builder.layout is not layout:
            builder = MemoryHistogramBuilder(self.table, layout, self._unit_weight, builder)
        self._histogram_builder = builder
        return builder

    def create_private_counter(self, layout: BinLayout, row_count: int) -> None:
        return None

    def sample_rows(self, layout: BinLayout, row_count: int, *, is_requested: bool) -> MemorySource:
        """Return a systematic sample in row hash order, which is independent of the row order."""
        builder = self.create_histogram_builder(layout)
        weights = [] if builder.weights is None else [builder.weights.view(np.uint64)]
        hashes = hash_rows([builder.labels.view(np.uint32), *weights, *builder.cells])
        ranks = ((np.arange(row_count) + 0.5) * self.row_count / row_count).astype(np.intp)
        return MemorySource(self.table.take_rows(np.argsort(hashes)[ranks]))

    def create_splitter(self, column_names: Collection[str]) -> MemorySplitter:
        return MemorySplitter(self.table, column_names, MemorySource)

    def count_matches(self, conjunctions: Sequence[Sequence[Condition]]) -> Counts:
        class_count = len(self.classes)
        cells = find_first_matches(self.table, conjunctions) * class_count + self.table.labels
        weights = _normalize_weights(self.table.weights, self._unit_weight)
        counts = np.bincount(cells, weights, (len(conjunctions) + 1) * class_count)
        return counts.astype(np.float64).reshape(-1, class_count)

    def select_matches(
        self, conjunctions: Sequence[Sequence[Condition]], match_index: int
    ) -> MemorySource:
        rows = np.flatnonzero(find_first_matches(self.table, conjunctions) == match_index)
        weights = self.table.weights
        unit_weight = None if weights is None else self._unit_weight or _find_unit_weight(weights)
        return MemorySource(self.table.take_rows(rows), unit_weight)

    def score_rows(self, ruleset: RuleSet) -> ContingencyTable:
        return count_table_outcomes(ruleset, self.table)


class MemoryHistogramBuilder:
    def __init__(
        self,
        table: TrainingTable,
        layout: BinLayout,
        unit_weight: float | None = None,
        previous: MemoryHistogramBuilder | None = None,
    ) -> None:
        """`previous` is a builder for the same `table`, whose unchanged columns are copied."""
        self.layout, self.class_count = layout, len(table.classes)
        self.labels = to_kernel_array(table.labels, np.int32)
        self.weights = _normalize_weights(table.weights, unit_weight)
        self.all_rows: RowIndexes = np.arange(len(table), dtype=np.uint32)
        max_bin_count = max((bins.bin_count for bins in layout.columns), default=1)
        dtype = np.uint16 if max_bin_count * self.class_count <= 2**16 else np.uint32
        self.cells: CellIndexes = np.empty((len(layout.columns), len(table)), dtype)
        self.router = RowRouter(layout, self.cells, self.class_count, self.all_rows)
        column_by_name = {column.name: column for column in table.columns}
        previous_cells = (
            dict(zip(previous.layout.columns, previous.cells, strict=True)) if previous else {}
        )

        def fill_cells(column_index: int) -> None:
            bins, cells = layout.columns[column_index], self.cells[column_index]
            if bins in previous_cells:
                cells[:] = previous_cells[bins]
            else:
                self._bin_column(column_by_name[bins.profile.name], bins, cells)

        map_parallel(fill_cells, range(len(layout.columns)), self.cells.size)

    @property
    def max_batch_cells(self) -> int:
        return _BATCH_BYTES // (4 if self.weights is None else 8)

    def _bin_column(self, column: TypedColumn, bins: ColumnBins, cells: CellIndexes) -> None:
        labels, class_count, missing_bin = self.labels, self.class_count, bins.bin_count - 1
        if isinstance(column, NumericColumn) and bins.is_nominal:
            intervals = np.searchsorted(bins.search_edges, column.values).astype(np.int32)
            intervals[np.isnan(column.values)] = MISSING_CODE
            kernels.bin_categories(intervals, bins.bin_by_interval, labels, class_count, cells)
            return
        if isinstance(column, NumericColumn):
            edge_index = kernels.build_edge_index(bins.edges, len(labels))
            values = to_kernel_array(column.values, np.float64)
            buffer = np.empty(kernels.BLOCK_SIZE, np.uint64)
            kernels.bin_numbers(values, edge_index, missing_bin, labels, class_count, cells, buffer)
            for bin_index, code in enumerate(bins.codes, bins.range_count):
                cells[values == code] = bin_index * class_count + labels[values == code]
            return
        pooled_bin = bins.regular_bin_count
        category_bins = map(bins.bin_by_category.get, column.categories, repeat(pooled_bin))
        # The code of a missing value is -1, which selects the last element.
        bin_by_code = np.fromiter(chain(category_bins, [missing_bin]), np.int64)
        codes = to_kernel_array(column.codes, np.int32)
        kernels.bin_categories(codes, bin_by_code, labels, class_count, cells)

    def build_histograms(
        self, nodes: Sequence[TreeNode], layout: BinLayout | None = None
    ) -> Counts:
        return self._count_groups(self.router.route_rows(nodes), layout)

    def build_path_histograms(
        self, paths: Sequence[NodePath], layout: BinLayout | None = None
    ) -> Counts:
        groups = map_parallel(self.router.select_rows, paths, len(self.all_rows) * (len(paths) - 1))
        return self._count_groups(groups, layout).astype(np.float64, copy=False)

    def _count_groups(self, groups: Sequence[RowIndexes], layout: BinLayout | None) -> Counts:
        if len(groups) == 1 and groups[0] is self.all_rows:
            return self.layout.select_bins(self._root_histograms, layout).copy()
        return self.build_group_histograms(groups, self.weights, layout)

    @cached_property
    def _root_histograms(self) -> Counts:
        return self.build_group_histograms([self.all_rows], self.weights)

    def build_group_histograms(
        self,
        groups: Sequence[RowIndexes],
        weights: NDArray[np.float64] | None,
        layout: BinLayout | None = None,
    ) -> Counts:
        """Return the [group, bin, class] sums of `weights`, or int32 row counts if it is None."""
        rows, group_bounds = kernels.concatenate_groups(groups)
        layout = layout or self.layout
        cell_offsets = layout.offsets * self.class_count
        dtype = np.int32 if weights is None else np.float64
        histograms: Counts = np.empty((len(groups), cell_offsets[-1]), dtype)
        column_count = len(layout.subset or layout.columns)

        def accumulate_columns(start: int, stop: int) -> None:
            kernels.accumulate_histograms(
                self.cells, start, stop, cell_offsets, rows, group_bounds, weights, histograms
            )

        def accumulate_pairs(start_pair: int, stop_pair: int) -> None:
            accumulate_columns(2 * start_pair, min(2 * stop_pair, column_count))

        # With many classes, the first write to each page of `histograms` takes most of the time.
        work = len(rows) * column_count + histograms.size
        if layout.subset:
            map_parallel(lambda index: accumulate_columns(index, index + 1), layout.subset, work)
        else:
            map_ranges(accumulate_pairs, (column_count + 1) // 2, work, chunks_per_thread=5)
        return histograms.reshape(len(groups), -1, self.class_count)

    def count_pairs(self, groupings: Sequence[BinGrouping]) -> list[Counts]:
        count_rows = partial(count_cell_pairs, self.cells, self.weights, self.class_count)
        return [
            count_rows(self.router.select_rows(grouping.path), grouping) for grouping in groupings
        ]

    def count_first_matches(self, paths: Sequence[NodePath]) -> Counts:
        if list(paths) == [{}]:
            return self.count_classes(self.all_rows)[None]
        counts, remaining = np.zeros((len(paths), self.class_count)), self.all_rows.copy()
        for path_index, path in enumerate(paths):
            matched = remaining
            for column_index, mask in path.items():
                matched, _ = self.router.partition_in_place(matched, column_index, mask)
            counts[path_index] = self.count_classes(matched)
            remaining = remaining[len(matched) :]
        return counts

    def count_match_patterns(self, paths: Sequence[NodePath]) -> MatchPatterns:
        matcher = PathMatcher(self.layout, self.cells, self.class_count)
        counts = (self.labels == np.arange(self.class_count)[:, None]).astype(np.float64)
        if self.weights is not None:
            counts *= self.weights
        return MatchPatterns(matcher.match_paths(paths), counts.T)

    def count_classes(self, rows: RowIndexes) -> Counts:
        if rows is self.all_rows and self.layout.columns:
            return np.asarray(self._root_histograms[0, self.layout.get_slice(0)].sum(0), np.float64)
        selection = slice(None) if rows is self.all_rows else rows
        weights = None if self.weights is None else self.weights[selection]
        return np.bincount(self.labels[selection], weights, self.class_count).astype(np.float64)

    def set_root_rows(self, root: TreeNode, rows: RowIndexes) -> None:
        """Assign `rows` to `root`, regardless of its path."""
        self.router.rows_by_node[root] = rows


def hash_rows(columns: Sequence[NDArray[np.unsignedinteger]]) -> NDArray[np.uint64]:
    hashes = np.ones(len(columns[0]), np.uint64)
    for column in columns:
        hashes += column
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _normalize_weights(
    weights: NDArray[np.float64] | None, unit_weight: float | None
) -> NDArray[np.float64] | None:
    if weights is None:
        return None
    return scale_weights(weights, unit_weight or _find_unit_weight(weights))


def _find_unit_weight(weights: NDArray[np.float64]) -> float:
    are_integers = bool((weights == np.floor(weights)).all())
    return compute_unit_weight(weights.sum(), len(weights), weights.min(), are_integers)
