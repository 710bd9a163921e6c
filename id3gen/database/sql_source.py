"""A relation as a `TrainingSource`, with sampling and splits into training and test rows."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.database.binned_blocks import cache_blocks_on_disk, cache_blocks_on_spark
from id3gen.database.binned_table import create_binned_table
from id3gen.database.histograms import (
    BinningSpec,
    SlotMapping,
    SqlHistogramBuilder,
    build_slot_mapping,
)
from id3gen.database.relation import Relation
from id3gen.database.row_filter import build_first_match_sql
from id3gen.database.sql_column import SqlColumn, build_typed_column, count_column_values
from id3gen.database.sql_splitter import SqlSplitter
from id3gen.database.stratified_sample import build_sample_query, format_used_columns
from id3gen.database.value_counts import ValueCounts
from id3gen.emit.sql.literals import format_float
from id3gen.learn.binning import BinLayout
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.training_source import RowSplit
from id3gen.learn.weights import WEIGHT_RESOLUTION, compute_unit_weight
from id3gen.rules.ruleset import Condition, Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.tables.typed_columns import TrainingTable

_BLOCK_CACHES = {"spark": cache_blocks_on_spark, "sqlite": cache_blocks_on_disk}


@dataclass(eq=False)
class SqlSource:
    relation: Relation
    """Only the labeled rows whose weight is positive."""
    columns: Sequence[SqlColumn]
    target: str
    classes: tuple[Label, ...]
    class_index_sql: str
    """SQL for a row's index into `classes`."""
    weight_sql: str | None
    row_count: int
    count_outcomes: Callable[[Relation, RuleSet], ContingencyTable]
    """Scores a subset of `relation`, with the options that the training rows were read with."""
    cleanup_stack: ExitStack
    """Drops the temporary objects that are stored in the engine."""
    value_counts: Sequence[ValueCounts] = ()
    """One for each of `columns`, or empty until they are counted."""
    group_column: SqlColumn | None = None
    time_column: SqlColumn | None = None
    default_lookahead: int = 0
    _histogram_builder: SqlHistogramBuilder | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._binned_rows_stack = self.cleanup_stack.enter_context(ExitStack())

    def profile_columns(self) -> Sequence[ColumnProfile]:
        if not self.value_counts:
            self.value_counts = count_column_values(self.relation, self.columns)
        return list(map(SqlColumn.build_profile, self.columns, self.value_counts, strict=True))

    def create_histogram_builder(self, layout: BinLayout) -> SqlHistogramBuilder:
        builder = self._histogram_builder
        if builder and builder.layout is not layout:
            builder = builder.remap_slots(layout, self._build_slot_mappings(layout))
        if builder is None:
            self._binned_rows_stack.close()
            builder = self._bin_rows(layout, self.relation.from_sql, self.row_count)
        self._histogram_builder = builder
        return builder

    def create_private_counter(
        self, layout: BinLayout, row_count: int
    ) -> SqlHistogramBuilder | None:
        if not self.relation.is_private:
            return None
        if self.row_count <= row_count:
            return self.create_histogram_builder(layout)
        query = self._build_sample_query(format_used_columns(self.relation), row_count)
        return self._bin_rows(layout, f"({query})", row_count)

    def _bin_rows(self, layout: BinLayout, from_sql: str, row_count: int) -> SqlHistogramBuilder:
        columns = self._select_columns(layout)
        expressions = [column.unchecked_sql or column.sql for column in columns]
        expressions.append(self.class_index_sql)
        if self.weight_sql:
            expressions.append(self._scaled_weight_sql)
        spec = BinningSpec(
            from_sql,
            expressions,
            self._build_slot_mappings(layout),
            len(self.classes),
            row_count,
        )
        bin_rows = create_binned_table if self.relation.is_private else cache_blocks_on_disk
        bin_rows = _BLOCK_CACHES.get(self.relation.dialect.name, bin_rows)
        binned_rows = self._binned_rows_stack.enter_context(bin_rows(self.relation.session, spec))
        return SqlHistogramBuilder(layout, spec, binned_rows)

    def sample_rows(self, layout: BinLayout, row_count: int, *, is_requested: bool) -> MemorySource:
        if self.relation.is_private and not is_requested:
            raise Id3genError(
                "--compact and --bag search a sample of rows, and no row leaves the database "
                f"unless you allow it. Add --sample {max(row_count, 2)}."
            )
        columns = self._select_columns(layout)
        select_list = ", ".join(
            [
                self.class_index_sql,
                self.weight_sql or "1",
                *(column.sample_sql for column in columns),
            ]
        )
        class_indexes, weights, *value_arrays = self.relation.session.fetch_columns(
            self._build_sample_query(select_list, row_count)
        )
        table = TrainingTable(
            tuple(map(build_typed_column, columns, value_arrays, strict=True)),
            self.target,
            self.classes,
            class_indexes.astype(np.int32),
            weights.astype(np.float64) if self.weight_sql else None,
        )
        return MemorySource(table)

    def _build_sample_query(self, select_list: str, row_count: int) -> str:
        hashed_expressions = [
            self.weight_sql or "1",
            *(column.sql for column in self.columns if not column.identifier_kind),
        ]
        return build_sample_query(
            self.relation,
            select_list,
            self.class_index_sql,
            hashed_expressions,
            row_count,
            self.row_count,
        )

    def create_splitter(self, column_names: Collection[str]) -> SqlSplitter:
        return SqlSplitter(
            self.relation,
            [column for column in self.columns if column.name in column_names],
            self.class_index_sql,
            self.weight_sql,
            self.group_column,
            self.time_column,
            self.row_count,
            self._build_split,
            self.cleanup_stack,
        )

    def count_matches(self, conjunctions: Sequence[Sequence[Condition]]) -> Counts:
        match_sql = build_first_match_sql(self.relation.dialect, self.columns, conjunctions)
        weight_sql = self._scaled_weight_sql if self.weight_sql else WEIGHT_RESOLUTION
        match_indexes, class_indexes, totals = self.relation.session.fetch_columns(
            f"SELECT m, y, SUM(w) AS n FROM (SELECT {match_sql} AS m, {self.class_index_sql} AS y, "
            f"{weight_sql} AS w FROM {self.relation.from_sql} t) s GROUP BY m, y"
        )
        counts = np.zeros((len(conjunctions) + 1, len(self.classes)))
        counts[match_indexes.astype(np.intp), class_indexes.astype(np.intp)] = totals
        return counts / WEIGHT_RESOLUTION

    def select_matches(
        self, conjunctions: Sequence[Sequence[Condition]], match_index: int
    ) -> SqlSource:
        match_sql = build_first_match_sql(self.relation.dialect, self.columns, conjunctions)
        query = f"SELECT * FROM {self.relation.from_sql} t WHERE {match_sql} = {match_index}"
        [row_count] = self.relation.session.fetch_row(f"SELECT COUNT(*) FROM ({query}) t")
        subset = self._create_subset(replace(self.relation, from_sql=f"({query})"), row_count)
        if self.weight_sql:
            subset._unit_weight_sql = self._unit_weight_sql
        return subset

    def score_rows(self, ruleset: RuleSet) -> ContingencyTable:
        return self.count_outcomes(self.relation, ruleset)

    def _build_split(self, training_query: str, test_query: str) -> RowSplit | None:
        training_relation = replace(self.relation, from_sql=f"({training_query})")
        test_relation = replace(self.relation, from_sql=f"({test_query})")
        training_row_count, test_row_count = (
            self.relation.session.fetch_row(f"SELECT COUNT(*) FROM {relation.from_sql} t")[0]
            for relation in (training_relation, test_relation)
        )
        if not training_row_count or not test_row_count:
            return None
        training_source = self._create_subset(training_relation, training_row_count)
        count_test_outcomes = partial(self.count_outcomes, test_relation)
        return RowSplit(training_source, test_row_count, count_test_outcomes)

    def _create_subset(self, relation: Relation, row_count: int) -> SqlSource:
        self._histogram_builder = None
        self._binned_rows_stack.close()
        return replace(
            self,
            relation=relation,
            row_count=row_count,
            cleanup_stack=self._binned_rows_stack,
            value_counts=(),
        )

    @property
    def _scaled_weight_sql(self) -> str:
        """SQL for a row's weight, as a positive multiple of 1/WEIGHT_RESOLUTION."""
        scaled_sql = (
            f"FLOOR({self.weight_sql} / {self._unit_weight_sql} * {WEIGHT_RESOLUTION} + 0.5e0)"
        )
        return f"CASE WHEN {scaled_sql} < 1 THEN 1 ELSE {scaled_sql} END"

    @cached_property
    def _unit_weight_sql(self) -> str:
        total_weight, min_weight, max_fractional_part = self.relation.session.fetch_row(
            "SELECT SUM(w), MIN(w), MAX(w - FLOOR(w)) "
            f"FROM (SELECT {self.weight_sql} AS w FROM {self.relation.from_sql} t) s"
        )
        are_integers = not max_fractional_part
        unit_weight = compute_unit_weight(total_weight, self.row_count, min_weight, are_integers)
        return format_float(self.relation.dialect, unit_weight)

    def _build_slot_mappings(self, layout: BinLayout) -> list[SlotMapping]:
        columns = self._select_columns(layout)
        return list(map(build_slot_mapping, columns, layout.columns, strict=True))

    def _select_columns(self, layout: BinLayout) -> list[SqlColumn]:
        column_by_name = {column.name: column for column in self.columns}
        return [column_by_name[bins.profile.name] for bins in layout.columns]
