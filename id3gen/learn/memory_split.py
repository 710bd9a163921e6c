"""The `RowSplitter` of a table in memory."""

from collections.abc import Callable, Collection
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.training_source import (
    TIME_BUCKET_COUNT,
    Fold,
    GroupCounts,
    Holdout,
    Period,
    RowSplit,
    TieCounts,
    TimeBuckets,
    TrainingSource,
)
from id3gen.scoring.outcome_counting import count_table_outcomes
from id3gen.tables.typed_columns import MISSING_CODE, NumericColumn, TrainingTable, TypedColumn

type _Hashes = NDArray[np.uint64]


class MemorySplitter:
    def __init__(
        self,
        table: TrainingTable,
        column_names: Collection[str],
        create_source: Callable[[TrainingTable], TrainingSource],
    ) -> None:
        self._table, self._create_source = table, create_source
        self._columns = [column for column in table.columns if column.name in column_names]
        self._unit_numbers: dict[int, NDArray[np.intp]] = {}

    def count_ties(self) -> TieCounts:
        tie_indexes, class_count = self._tie_indexes, len(self._table.classes)
        cells = np.unique_values(tie_indexes * class_count + self._table.labels)
        is_pure = np.bincount(cells // class_count) == 1
        sizes, size_indexes = np.unique(np.bincount(tie_indexes), return_inverse=True)
        totals = sizes, np.bincount(size_indexes), np.bincount(size_indexes, is_pure)
        return TieCounts(*(array.astype(np.float64) for array in totals))

    def count_groups(self) -> GroupCounts | None:
        if (groups := self._table.groups) is None:
            return None
        codes = groups.codes[groups.codes != MISSING_CODE]
        return GroupCounts(groups.name, len(np.unique(codes)), len(groups.codes) - len(codes))

    def count_times(self) -> TimeBuckets | None:
        if (times := self._table.times) is None:
            return None
        values, row_counts = np.unique(times.values[~np.isnan(times.values)], return_counts=True)
        earlier_counts = row_counts.cumsum() - row_counts
        buckets = earlier_counts * TIME_BUCKET_COUNT // max(1, row_counts.sum())
        _, starts, lengths = np.unique(buckets, return_index=True, return_counts=True)
        minimums, maximums = values[starts], values[starts + lengths - 1]
        bucket_sizes = np.add.reduceat(row_counts, starts)
        return TimeBuckets(
            times.name, times.data_type, minimums, maximums, bucket_sizes, times.written_as
        )

    def split_stratified(self, test_rows: Holdout | Fold, max_copy_count: int) -> RowSplit | None:
        if max_copy_count not in self._unit_numbers:
            unit_keys = self._compute_unit_keys(max_copy_count)
            self._unit_numbers[max_copy_count] = _number_units(unit_keys, self._table.labels)
        numbers = self._unit_numbers[max_copy_count]
        match test_rows:
            case Holdout(fraction):
                is_test = np.floor((numbers + 1) * fraction + 0.5) > np.floor(
                    numbers * fraction + 0.5
                )
            case Fold(fold_index, fold_count):
                is_test = numbers % fold_count == fold_index
        return self._build_split(~is_test, is_test)

    def split_by_time(self, period: Period) -> RowSplit | None:
        assert self._table.times is not None
        times = self._table.times.values
        is_training = ~(times >= period.first)
        is_test = ~is_training & (times <= period.last)
        if (groups := self._table.groups) is not None:
            training_groups = groups.codes[is_training & (groups.codes != MISSING_CODE)]
            is_test &= ~np.isin(groups.codes, training_groups)
        return self._build_split(is_training, is_test)

    def _build_split(
        self, is_training: NDArray[np.bool_], is_test: NDArray[np.bool_]
    ) -> RowSplit | None:
        if not is_training.any() or not is_test.any():
            return None
        training_source = self._create_source(self._table.take_rows(np.flatnonzero(is_training)))
        test_table = self._table.take_rows(np.flatnonzero(is_test))
        count_outcomes = partial(count_table_outcomes, table=test_table)
        return RowSplit(training_source, len(test_table), count_outcomes)

    @cached_property
    def _input_hashes(self) -> _Hashes:
        hashes = np.zeros(len(self._table), np.uint64)
        for column in self._columns:
            hashes = _combine_hashes(hashes, _encode_values(column))
        return hashes

    @cached_property
    def _tie_indexes(self) -> NDArray[np.intp]:
        return np.unique(self._input_hashes, return_inverse=True)[1]

    def _compute_unit_keys(self, max_copy_count: int) -> _Hashes:
        """Return a pseudorandom key for each row, which is equal for the rows of one unit."""
        table, hashes = self._table, self._input_hashes
        is_copy = np.bincount(self._tie_indexes)[self._tie_indexes] <= max_copy_count
        keys = np.where(is_copy, hashes, _combine_hashes(hashes, self._number_tied_rows()))
        if table.groups is not None:
            is_grouped = table.groups.codes != MISSING_CODE
            codes, is_grouped_copy = table.groups.codes[is_grouped], is_grouped & is_copy
            # A group's key is its least copy hash (a MinHash), which its own copies share.
            group_indexes = np.arange(codes.max(initial=0) + 1)
            group_keys = _combine_hashes(np.ones(len(group_indexes), np.uint64), group_indexes)
            copy_codes = table.groups.codes[is_grouped_copy]
            group_keys[copy_codes] = np.iinfo(np.uint64).max
            np.minimum.at(group_keys, copy_codes, hashes[is_grouped_copy])
            keys[is_grouped] = group_keys[codes]
        return keys

    def _number_tied_rows(self) -> NDArray[np.intp]:
        """Return each row's index in its tie. Only interchangeable rows are in table order."""
        table, sizes = self._table, np.bincount(self._tie_indexes)
        sort_keys: list[NDArray[Any]] = [table.labels]
        sort_keys += [] if table.weights is None else [table.weights]
        sort_keys += [] if table.groups is None else [table.groups.codes]
        numbers = np.empty(len(table), np.intp)
        numbers[np.lexsort([*sort_keys, self._tie_indexes])] = np.arange(len(table))
        return numbers - (sizes.cumsum() - sizes)[self._tie_indexes]


def _number_units(unit_keys: _Hashes, labels: NDArray[np.int32]) -> NDArray[np.intp]:
    """Return each row's unit number, from 0, in the order that `split_stratified` specifies."""
    _, unit_indexes, sizes = np.unique(unit_keys, return_inverse=True, return_counts=True)
    min_labels, max_labels = np.full(len(sizes), labels.max()), np.full(len(sizes), labels.min())
    np.minimum.at(min_labels, unit_indexes, labels)
    np.maximum.at(max_labels, unit_indexes, labels)
    # The sort is stable, so the key is the last criterion.
    label_sums = np.bincount(unit_indexes, labels)
    order = np.lexsort(np.vstack([label_sums, -sizes, max_labels, min_labels]))
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(order))
    return numbers[unit_indexes]


def _encode_values(column: TypedColumn) -> NDArray[np.integer]:
    """Return an integer for each row that depends only on its value, and not on the row order."""
    if isinstance(column, NumericColumn):
        # Zero and NaN each have several bit patterns.
        return np.where(np.isnan(column.values), np.nan, column.values + 0.0).view(np.uint64)
    categories = column.categories
    ranks = np.argsort(sorted(range(len(categories)), key=lambda code: str(categories[code])))
    return np.append(ranks + 1, 0)[column.codes]


def _combine_hashes(hashes: _Hashes, values: NDArray[np.integer]) -> _Hashes:
    """Mix `values` into `hashes` with SplitMix64, in which every input bit affects every bit."""
    mixed = hashes + values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed
