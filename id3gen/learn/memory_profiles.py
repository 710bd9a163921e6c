"""Count the distinct values of a column in memory."""

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from id3gen.learn import kernels
from id3gen.learn.column_profile import ColumnProfile
from id3gen.tables.typed_columns import NumericColumn, TypedColumn

MIN_KERNEL_ROW_COUNT = 100_000
"""A shorter column does not justify compiling the kernel that counts integers."""

_PREFIX_LENGTH = 100
_MIN_COUNTED_INTEGER = -1000.0
"""Leaves room for negative special codes, such as -999."""


def profile_column(column: TypedColumn) -> ColumnProfile:
    name, data_type, spellings = column.name, column.data_type, column.spellings
    if isinstance(column, NumericColumn):
        numbers, row_counts, missing_count = _count_numbers(column.values)
        return ColumnProfile(
            name,
            data_type,
            row_counts,
            missing_count,
            numbers,
            (),
            spellings,
            written_as=column.written_as,
            has_single_rows=len(numbers) + missing_count == len(column.values),
        )
    category_counts = column.cell_counts
    is_present = category_counts > 0
    return ColumnProfile(
        name,
        data_type,
        category_counts[is_present],
        len(column.codes) - int(category_counts.sum()),
        np.empty(0),
        tuple(compress(column.categories, is_present.tolist())),
        spellings,
        levels=column.levels,
        identifier_kind=column.identifier_kind,
    )


def _count_numbers(
    values: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.int32], int]:
    """Return the distinct `values` in ascending order, their row counts, and the NaN count."""
    prefix = values[:_PREFIX_LENGTH]
    if len(values) >= MIN_KERNEL_ROW_COUNT and not (np.floor(prefix) < prefix).any():
        # Counting small integers is several times as fast as sorting them.
        counts, values = (
            np.zeros(len(values), np.int32),
            kernels.to_kernel_array(values, np.float64),
        )
        if kernels.count_integers(values, _MIN_COUNTED_INTEGER, counts):
            indexes = np.flatnonzero(counts > 0)
            row_counts = counts[indexes]
            numbers = indexes.astype(np.float64) + _MIN_COUNTED_INTEGER
            return numbers, row_counts, len(values) - int(row_counts.sum())
    sorted_values = np.sort(values)
    nonmissing = sorted_values[: np.searchsorted(sorted_values, np.nan)]
    missing_count = len(values) - len(nonmissing)
    if (nonmissing[:-1] < nonmissing[1:]).all():
        numbers, row_counts = nonmissing, np.broadcast_to(np.int32(1), len(nonmissing))
    else:
        row_counts = np.empty(len(nonmissing), np.int32)
        distinct_count = kernels.encode_runs(nonmissing, row_counts)
        numbers, row_counts = nonmissing[:distinct_count], row_counts[:distinct_count]
    if 2 * len(numbers) < len(values):
        numbers, row_counts = numbers.copy(), row_counts.copy()  # Frees the full-size arrays.
    return numbers, row_counts, missing_count
