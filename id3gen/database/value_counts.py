"""Count each column's distinct values: exactly, or as a summary past `MAX_DISTINCT_VALUES`.

In these functions, `from_sql` is the FROM item, and `expressions` maps column indexes to SQL over
its alias `t`. Results have the same keys as `expressions`.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.database.session import Session
from id3gen.database.value_groups import fetch_per_column
from id3gen.emit.sql.literals import format_float, format_string
from id3gen.rules.text_matching import NULL_SPELLINGS
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT

MAX_DISTINCT_VALUES = 50_000

_BUCKETS_PER_LOG_UNIT = 10_000
"""Buckets per unit of the natural logarithm. A bucket's relative width is the reciprocal."""
_MAX_BUCKETS_PER_COLUMN = 300_000
_MAX_BUCKET_FRACTION = 1 / 1_000
"""A bucket with more than this fraction of the rows is too coarse for choosing bin edges."""
_LINEAR_BUCKET_COUNT = 20_000
"""The number of equal-width buckets that subdivide the range of the coarse buckets."""


@dataclass(frozen=True, eq=False)
class ValueCounts:
    values: NDArray[Any]
    row_counts: NDArray[np.int64]
    missing_count: int = 0
    unlisted_value_count: int = 0
    """The number of distinct values that a summary omits from `values`."""
    unlisted_row_count: int = 0
    """The number of rows that a summary omits from `row_counts`."""


@dataclass(frozen=True, eq=False)
class _NumberBuckets:
    """Disjoint ranges of one column's numbers, in ascending order."""

    minimums: NDArray[np.float64]
    maximums: NDArray[np.float64]
    row_counts: NDArray[np.int64]
    missing_count: int

    def count_endpoints(self) -> ValueCounts:
        """Split each bucket's rows between its minimum and maximum, which are actual values."""
        maximum_counts = self.row_counts // 2
        endpoints = np.r_[self.minimums, self.maximums]
        row_counts = np.r_[self.row_counts - maximum_counts, maximum_counts]
        return merge_equal_numbers(endpoints, row_counts, self.missing_count)


def count_frequent_values(
    session: Session,
    from_sql: str,
    expressions: Mapping[int, str],
    condition: str = "v IS NOT NULL",
    *,
    is_text: bool = True,
) -> dict[int, ValueCounts]:
    """Count the values `v` that satisfy `condition`, and list the most frequent first."""

    def build_query(value_query: str, _column_count: int) -> str:
        return (
            "SELECT j, v, n, distinct_count, total_count FROM (SELECT j, v, n, "
            "ROW_NUMBER() OVER (PARTITION BY j ORDER BY n DESC, v) AS frequency_rank, "
            "COUNT(*) OVER (PARTITION BY j) AS distinct_count, "
            "SUM(n) OVER (PARTITION BY j) AS total_count "
            f"FROM ({value_query}{session.engine.optimization_fence}) g WHERE {condition}) p "
            f"WHERE frequency_rank <= {MAX_DISTINCT_VALUES}"
        )

    counts = {}
    for index, result in fetch_per_column(
        session, from_sql, expressions, build_query, is_text=is_text
    ):
        distinct_count, total_count = (int(array[0]) if len(array) else 0 for array in result[2:])
        counts[index] = _sort_by_frequency(
            result[0], result[1], distinct_count - len(result[0]), total_count
        )
    return counts


def count_categories(
    session: Session,
    from_sql: str,
    expressions: Mapping[int, str],
    missing_texts: Collection[str],
    max_unpooled_count: int = MAX_UNPOOLED_VALUE_COUNT,
) -> dict[int, ValueCounts]:
    """Count text `expressions`, and leave the values that `find_rare_values` defines in the engine.

    Texts that differ only in surrounding spaces count as one value. `missing_texts` and
    `NULL_SPELLINGS`, which identify nobody, are always listed. So is every value of a column that
    has at most `max_unpooled_count`.
    """
    literals, marker_literals = (
        ", ".join(format_string(session.engine.dialect, text) for text in sorted(texts))
        for texts in (missing_texts, NULL_SPELLINGS)
    )
    is_listed = (
        f"frequency_rank <= {MAX_DISTINCT_VALUES} AND (is_value = 0 OR k IN ({marker_literals}) "
        f"OR category_rows >= {MIN_LISTED_ROW_COUNT} OR category_count <= {max_unpooled_count})"
    )

    def build_query(value_query: str, _column_count: int) -> str:
        return (
            "SELECT j, v, SUM(n) AS n, SUM(is_first) AS category_count "
            f"FROM (SELECT j, CASE WHEN {is_listed} THEN v END AS v, n, is_first "
            "FROM (SELECT c.*, SUM(is_first * is_value) OVER (PARTITION BY j) AS category_count, "
            "ROW_NUMBER() OVER (PARTITION BY j ORDER BY is_value, category_rows DESC, k, v) "
            "AS frequency_rank "
            f"FROM (SELECT j, v, k, n, CASE WHEN k IN ({literals}) THEN 0 ELSE 1 END AS is_value, "
            "SUM(n) OVER (PARTITION BY j, k) AS category_rows, "
            "CASE ROW_NUMBER() OVER (PARTITION BY j, k ORDER BY v) WHEN 1 THEN 1 ELSE 0 END "
            "AS is_first FROM (SELECT j, v, TRIM(v) AS k, n "
            f"FROM ({value_query}) s) g) c) r) p GROUP BY j, v"
        )

    counts = {}
    for index, result in fetch_per_column(
        session, from_sql, expressions, build_query, is_text=True
    ):
        values, row_counts, category_counts = result
        is_value = np.array([value is not None for value in values.tolist()], bool)
        counts[index] = _sort_by_frequency(
            values[is_value],
            row_counts[is_value],
            int(category_counts[~is_value].sum()),
            int(row_counts.sum()),
        )
    return counts


def _sort_by_frequency(
    values: NDArray[Any], row_counts: NDArray[Any], unlisted_value_count: int, total_row_count: int
) -> ValueCounts:
    row_counts = row_counts.astype(np.int64)
    order = np.argsort(-row_counts, kind="stable")
    return ValueCounts(
        values[order],
        row_counts[order],
        unlisted_value_count=unlisted_value_count,
        unlisted_row_count=total_row_count - int(row_counts.sum()),
    )


def count_numbers(
    session: Session, from_sql: str, expressions: Mapping[int, str]
) -> dict[int, ValueCounts]:
    """Count the values of numeric `expressions`, and list them in ascending order.

    Buckets are fetched first, because that is cheap for any number of distinct values.
    """
    buckets_by_index = _fetch_buckets(session, from_sql, expressions, _BUCKETS_PER_LOG_UNIT)
    counts = {index: buckets.count_endpoints() for index, buckets in buckets_by_index.items()}
    expressions_to_recount = {
        index: expressions[index]
        for index, buckets in buckets_by_index.items()
        if (buckets.minimums < buckets.maximums).any()
        and len(counts[index].values) <= MAX_DISTINCT_VALUES
    }
    distinct_counts = _count_distinct_numbers(session, from_sql, expressions_to_recount)
    expressions_to_list = {
        index: sql
        for index, sql in expressions_to_recount.items()
        if distinct_counts.get(index, 0) <= MAX_DISTINCT_VALUES
    }
    listed_counts = count_frequent_values(session, from_sql, expressions_to_list, is_text=False)
    for index, frequent in listed_counts.items():
        distinct_counts[index] = len(frequent.values) + frequent.unlisted_value_count
    for index, distinct_count in distinct_counts.items():
        buckets = buckets_by_index[index]
        if distinct_count <= MAX_DISTINCT_VALUES:
            frequent = listed_counts[index]
            counts[index] = merge_equal_numbers(
                frequent.values, frequent.row_counts, buckets.missing_count
            )
            continue
        summary = _refine_buckets(session, from_sql, expressions[index], buckets).count_endpoints()
        counts[index] = replace(summary, unlisted_value_count=distinct_count - len(summary.values))
    return counts


def _count_distinct_numbers(
    session: Session, from_sql: str, expressions: Mapping[int, str]
) -> dict[int, int]:
    """Return the number of values of each of `expressions`, or nothing if that needs a scan."""
    if not session.engine.groups_by_sorting:
        return {}

    def build_query(value_query: str, _column_count: int) -> str:
        return f"SELECT j, COUNT(v) AS distinct_count FROM ({value_query}) s GROUP BY j"

    results = fetch_per_column(session, from_sql, expressions, build_query, is_text=False)
    return {index: int(distinct_counts.sum()) for index, [distinct_counts] in results}


def merge_equal_numbers(
    numbers: NDArray[Any], row_counts: NDArray[np.int64], missing_count: int = 0
) -> ValueCounts:
    """Return the counts of the distinct `numbers`. The rows of NaN add to `missing_count`."""
    numbers = numbers.astype(np.float64) + 0.0  # Adding 0.0 normalizes -0.0.
    is_present = ~np.isnan(numbers)
    distinct_numbers, inverse = np.unique(numbers[is_present], return_inverse=True)
    merged_counts = np.bincount(inverse, row_counts[is_present], len(distinct_numbers))
    missing_count += int(row_counts[~is_present].sum())
    return ValueCounts(distinct_numbers, merged_counts.astype(np.int64), missing_count)


def _refine_buckets(
    session: Session, from_sql: str, expression: str, buckets: _NumberBuckets
) -> _NumberBuckets:
    """Subdivide the coarse `buckets` linearly.

    Numbers far from zero, such as Unix timestamps, fall into only a few logarithmic buckets.
    """
    max_row_count = _MAX_BUCKET_FRACTION * buckets.row_counts.sum()
    is_coarse = (buckets.minimums < buckets.maximums) & (buckets.row_counts > max_row_count)
    if not is_coarse.any():
        return buckets
    low, high = float(buckets.minimums[is_coarse][0]), float(buckets.maximums[is_coarse][-1])
    start, stop, step = (
        format_float(session.engine.dialect, number)
        for number in (low, high, (high - low) / _LINEAR_BUCKET_COUNT)
    )
    linear_key = f"CASE WHEN v >= {start} AND v <= {stop} THEN FLOOR((v - ({start})) / {step}) END"
    return _fetch_buckets(session, from_sql, {0: expression}, _BUCKETS_PER_LOG_UNIT, linear_key)[0]


def _fetch_buckets(
    session: Session,
    from_sql: str,
    expressions: Mapping[int, str],
    buckets_per_log_unit: float,
    extra_key: str = "",
) -> dict[int, _NumberBuckets]:
    """Group each column's numbers `v` into logarithmic buckets, and also by `extra_key` if set."""
    # The offset 746 keeps the key positive for the smallest float.
    magnitude = f"FLOOR({buckets_per_log_unit} * (LN(ABS(v)) + 746)) + 1"
    group_keys = (
        "CASE WHEN ABS(v) > 1e308 THEN v WHEN v = 0 THEN 0 "
        f"WHEN v > 0 THEN {magnitude} WHEN v < 0 THEN -({magnitude}) END"
    )
    if extra_key:
        group_keys += f", {extra_key}"

    def build_query(value_query: str, column_count: int) -> str:
        return (
            # DuckDB's sum of integers is a 128-bit decimal in Arrow, which is slow to convert.
            f"SELECT j, MIN(v) AS low, MAX(v) AS high, SUM(n) + 0e0 AS total "
            f"FROM ({value_query}) s "
            f"GROUP BY j, {group_keys} LIMIT {_MAX_BUCKETS_PER_COLUMN * column_count}"
        )

    buckets_by_index = {}
    results = fetch_per_column(
        session, from_sql, expressions, build_query, is_text=False, is_distinct=False
    )
    for index, result in results:
        minimums, maximums = result[0].astype(float), result[1].astype(float)
        row_counts = result[2].astype(np.int64)
        order = np.argsort(minimums)[: np.count_nonzero(~np.isnan(minimums))]
        missing_count = int(row_counts.sum() - row_counts[order].sum())
        buckets_by_index[index] = _NumberBuckets(
            minimums[order], maximums[order], row_counts[order], missing_count
        )
    # If LIMIT truncated a result, some column spans many orders of magnitude: use wider buckets.
    bucket_counts = (len(buckets.row_counts) for buckets in buckets_by_index.values())
    if any(bucket_count + 1 >= _MAX_BUCKETS_PER_COLUMN for bucket_count in bucket_counts):
        return _fetch_buckets(session, from_sql, expressions, buckets_per_log_unit / 10, extra_key)
    return buckets_by_index
