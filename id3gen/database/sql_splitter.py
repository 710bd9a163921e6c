"""The `RowSplitter` of a relation. Its queries return only counts and the bounds of periods."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from id3gen.database.relation import Relation
from id3gen.database.sql_column import SqlColumn
from id3gen.database.stratified_sample import (
    ROWS_PER_SHARD,
    build_fraction_filter,
    build_hash_sql,
    format_used_columns,
)
from id3gen.emit.sql.literals import format_exact_number
from id3gen.learn.training_source import (
    TIME_BUCKET_COUNT,
    Fold,
    GroupCounts,
    Holdout,
    Period,
    RowSplit,
    TieCounts,
    TimeBuckets,
)

_MISSING_NUMBER_SQL = "-1.2345e300"
"""Replaces NULL in a hash, because Spark's hash skips a NULL and so ignores its position."""


@dataclass(eq=False)
class SqlSplitter:
    relation: Relation
    columns: Sequence[SqlColumn]
    """The inputs that decide whether two rows are identical."""
    class_index_sql: str
    weight_sql: str | None
    group_column: SqlColumn | None
    """Its `sql` is text, or NULL for a missing value."""
    time_column: SqlColumn | None
    row_count: int
    build_split: Callable[[str, str], RowSplit | None]
    """Takes a query for the training rows and a query for the test rows."""
    cleanup_stack: ExitStack
    _numbered_from_sql: dict[int, str] = field(default_factory=dict, init=False)

    def count_ties(self) -> TieCounts:
        return self._tie_counts

    @cached_property
    def _tie_counts(self) -> TieCounts:
        result = self.relation.session.fetch_columns(
            "SELECT tie_size, COUNT(*) AS tie_count, SUM(is_pure) AS pure_count FROM "
            "(SELECT COUNT(*) AS tie_size, CASE WHEN MIN(y) = MAX(y) THEN 1 ELSE 0 END AS is_pure "
            f"FROM (SELECT {self._input_hash_sql} AS h, {self.class_index_sql} AS y "
            f"FROM {self.relation.from_sql} t) r GROUP BY h) s "
            "GROUP BY tie_size ORDER BY tie_size"
        )
        return TieCounts(*(array.astype(np.float64) for array in result))

    def count_groups(self) -> GroupCounts | None:
        if self.group_column is None:
            return None
        group_count, ungrouped_count = self.relation.session.fetch_row(
            "SELECT COUNT(DISTINCT g) AS group_count, COUNT(*) - COUNT(g) AS ungrouped_count "
            f"FROM (SELECT {self.group_column.sql} AS g FROM {self.relation.from_sql} t) s"
        )
        return GroupCounts(self.group_column.name, int(group_count), int(ungrouped_count))

    def count_times(self) -> TimeBuckets | None:
        if (column := self.time_column) is None:
            return None
        minimums, maximums, row_counts = self.relation.session.fetch_columns(
            "SELECT MIN(v) AS low, MAX(v) AS high, SUM(n) AS total "
            f"FROM (SELECT v, n, FLOOR((SUM(n) OVER (ORDER BY v) - n) * {TIME_BUCKET_COUNT}e0 "
            "/ SUM(n) OVER ()) AS bucket_index FROM (SELECT v, COUNT(*) AS n "
            f"FROM (SELECT {column.sql} AS v FROM {self.relation.from_sql} t) r "
            "WHERE v IS NOT NULL GROUP BY v) c) b GROUP BY bucket_index ORDER BY bucket_index"
        )
        bounds = minimums.astype(np.float64), maximums.astype(np.float64)
        buckets = TimeBuckets(column.name, column.data_type, *bounds, row_counts.astype(np.int64))
        return buckets._replace(written_as=column.written_as)

    def split_stratified(self, test_rows: Holdout | Fold, max_copy_count: int) -> RowSplit | None:
        if max_copy_count not in self._numbered_from_sql:
            query = self._build_numbered_query(max_copy_count)
            self._numbered_from_sql[max_copy_count] = self.cleanup_stack.enter_context(
                self.relation.session.materialize_query(query)
            )
        match test_rows:
            case Holdout(fraction):
                test_filter = build_fraction_filter(self.relation, "id3gen_number", fraction)
            case Fold(fold_index, fold_count):
                test_filter = f"(id3gen_number - 1) % {fold_count} = {fold_index}"
        select_sql = f"SELECT * FROM {self._numbered_from_sql[max_copy_count]} t WHERE"
        return self.build_split(f"{select_sql} NOT ({test_filter})", f"{select_sql} {test_filter}")

    def split_by_time(self, period: Period) -> RowSplit | None:
        assert self.time_column is not None
        relation, time_sql = self.relation, self.time_column.sql
        first, last = (format_exact_number(relation.dialect, time) for time in period)
        training_flag = f"CASE WHEN {time_sql} >= {first} THEN 0 ELSE 1 END"
        training_query = f"SELECT * FROM {relation.from_sql} t WHERE {training_flag} = 1"
        if self.group_column is not None:
            group_sql = self.group_column.sql
            training_flag = (
                f"CASE WHEN {group_sql} IS NULL THEN {training_flag} "
                f"ELSE MAX({training_flag}) OVER (PARTITION BY {group_sql}) END"
            )
        test_query = (
            f"SELECT * FROM (SELECT {format_used_columns(relation)}, {time_sql} AS id3gen_time, "
            f"{training_flag} AS id3gen_is_trained FROM {relation.from_sql} t) t "
            f"WHERE id3gen_is_trained = 0 AND id3gen_time <= {last}"
        )
        return self.build_split(training_query, test_query)

    @cached_property
    def _input_hash_sql(self) -> str:
        expressions = [
            f"COALESCE({column.sql}, {_MISSING_NUMBER_SQL})" if column.is_ordered else column.sql
            for column in self.columns
        ]
        return build_hash_sql(self.relation, expressions or ["0"])

    def _build_numbered_query(self, max_copy_count: int) -> str:
        """Return a query for the rows, with their unit's 1-based number as `id3gen_number`."""
        units_query = self._build_units_query(max_copy_count)
        if self.group_column is None and max_copy_count <= 1:
            # Every unit is a row. A large table is numbered in shards, which sort in parallel.
            shard_count = self.row_count // ROWS_PER_SHARD
            partition = f"PARTITION BY id3gen_unit % {shard_count} " if shard_count > 1 else ""
            return (
                f"SELECT t.*, ROW_NUMBER() OVER ({partition}ORDER BY id3gen_class, id3gen_unit) "
                f"AS id3gen_number FROM ({units_query}) t"
            )
        fence = self.relation.session.engine.optimization_fence
        return (
            f"SELECT t.*, u.id3gen_number FROM ({units_query}{fence}) t "
            "JOIN (SELECT id3gen_unit, ROW_NUMBER() OVER (ORDER BY MIN(id3gen_class), "
            "MAX(id3gen_class), COUNT(*) DESC, SUM(id3gen_class), id3gen_unit) AS id3gen_number "
            f"FROM ({units_query}) r GROUP BY id3gen_unit) u "
            f"ON t.id3gen_unit = u.id3gen_unit{fence}"
        )

    def _build_units_query(self, max_copy_count: int) -> str:
        """Return a query for the rows, with a pseudorandom key of their unit as `id3gen_unit`."""
        relation, unit_sql = self.relation, "id3gen_inputs"
        select_items = [
            format_used_columns(relation),
            f"{self._input_hash_sql} AS id3gen_inputs",
            f"{self.class_index_sql} AS id3gen_class",
            f"{self.weight_sql or 1} AS id3gen_weight",
            f"{self.group_column.sql if self.group_column else 0} AS id3gen_group",
        ]
        query = f"SELECT {', '.join(select_items)} FROM {relation.from_sql} t"
        is_copy_sql = "1 = 1" if max_copy_count else "1 = 0"
        if self._tie_counts.sizes.max() > max(1, max_copy_count):
            # Rows that this order does not distinguish are interchangeable.
            query = (
                "SELECT t.*, COUNT(*) OVER (PARTITION BY id3gen_inputs) AS id3gen_tie_size, "
                "ROW_NUMBER() OVER (PARTITION BY id3gen_inputs ORDER BY id3gen_group, "
                f"id3gen_weight, id3gen_class) AS id3gen_tie_number FROM ({query}) t"
            )
            is_copy_sql = f"id3gen_tie_size <= {max_copy_count}"
            row_key_sql = build_hash_sql(relation, ["id3gen_inputs", "id3gen_tie_number"])
            unit_sql = f"CASE WHEN {is_copy_sql} THEN id3gen_inputs ELSE {row_key_sql} END"
        if self.group_column is not None:
            group_key_sql = build_hash_sql(relation, ["id3gen_group"])
            if max_copy_count:
                # A group's key is its least copy hash (a MinHash), which its own copies share.
                group_key_sql = (
                    f"COALESCE(MIN(CASE WHEN {is_copy_sql} THEN id3gen_inputs END) "
                    f"OVER (PARTITION BY id3gen_group), {group_key_sql})"
                )
            unit_sql = f"CASE WHEN id3gen_group IS NULL THEN {unit_sql} ELSE {group_key_sql} END"
        return f"SELECT t.*, {unit_sql} AS id3gen_unit FROM ({query}) t"
