"""Build SQL for the stored columns of a relation, and inspect them without fetching a value."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

from id3gen.database.engines import StorageType
from id3gen.database.relation import Relation
from id3gen.database.session import decode_texts
from id3gen.database.sql_column import SqlColumn
from id3gen.database.value_counts import ValueCounts
from id3gen.database.value_summaries import (
    estimate_number_summaries,
    fetch_number_summaries,
    fetch_text_summaries,
)
from id3gen.emit.sql import operands
from id3gen.rules.columns import Column, DataType
from id3gen.tables.arrow_arrays import MAX_EXACT_INTEGER, from_numpy, from_texts
from id3gen.tables.column_converter import Spellings
from id3gen.tables.column_names import is_key_name
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.identifier_aliases import MAX_OWNER_COUNT, OwnershipCounts
from id3gen.tables.identifiers import DETECTED_TYPES, ColumnEvidence, IdentifierKind
from id3gen.tables.personal_attributes import DependencyCounts, find_linked_columns
from id3gen.tables.rare_values import MIN_LISTED_ROW_COUNT
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.type_inference import parse_data_type
from id3gen.tables.value_forms import build_form_patterns
from id3gen.tables.value_summary import MAGNITUDES_PER_DIGIT, ValueSummary

_ORDERED_DATA_TYPES: dict[StorageType, DataType] = {
    "float": "number",
    "exact": "number",
    "date": "date",
}
_MAX_EXACT_MAGNITUDE = math.floor(MAGNITUDES_PER_DIGIT * math.log10(MAX_EXACT_INTEGER))


@dataclass(frozen=True)
class ColumnInspector:
    relation: Relation
    storage_types: Mapping[int, StorageType]
    format_detector: FormatDetector
    messages: list[str]
    """Summary lines, to which inference appends."""
    ordinal_indexes: Collection[int] = ()
    """The columns that have declared levels. Each level is counted, however rare it is."""
    ignored_indexes: Sequence[int] = ()
    """The columns that are inspected only to find the owner of an alias."""
    group_index: int | None = None

    def build_text_sql(self, index: int) -> str:
        """Return SQL for the column at `index` as text, in which a missing value is ''."""
        dialect, storage_type = self.relation.dialect, self.storage_types[index]
        value_sql = self.relation.format_column(index)
        if storage_type == "other":
            raise self.build_raw_column(index).build_error(
                "its values are lists, records, bytes or durations. Exclude it with --ignore."
            )
        if storage_type == "flag":
            value_sql = f"CASE {value_sql} WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
        elif storage_type in ("float", "exact") or dialect.name == "sqlite":
            value_sql = dialect.conversions.as_digits.format(x=value_sql)
        text_sql = dialect.conversions.as_text.format(x=value_sql)
        if storage_type == "float" and dialect.non_finite_literals:
            text_sql = f"NULLIF(NULLIF({text_sql}, 'NaN'), 'nan')"
        return f"COALESCE({text_sql}, '')"

    def build_raw_column(self, index: int, counts: ValueCounts | None = None) -> RawColumn:
        """Return the distinct texts of `counts` as the column at `index`; empty if it is None."""
        texts = [] if counts is None else decode_texts(counts.values)
        is_missing = np.array([not text for text in texts], bool)
        values = from_texts(texts).take(from_numpy(np.arange(len(texts)), is_missing))
        if self.storage_types[index] in ("boolean", "flag"):
            values = values.cast(pa.bool_())
        table = self.relation.table
        row_counts = None if counts is None else counts.row_counts.astype(np.float64)
        return RawColumn(table.names[index], values, table.source, multiplicities=row_counts)

    def list_expressions(
        self, requested_types: Mapping[int, str | None]
    ) -> tuple[list[str], list[str]]:
        """Return SQL for the numbers, and for the texts, that `infer_columns` starts from."""
        numbers = self._build_stored_numbers(self._parse_types(requested_types))
        texts = [self.build_text_sql(index) for index in requested_types if index not in numbers]
        return [column.sql for column in numbers.values()], texts

    def collect_column_evidence(
        self, from_sql: str, index: int, requested_type: str | None
    ) -> ColumnEvidence | None:
        """Return the evidence on the column at `index`, or None if it cannot be an identifier."""
        _, _, evidence = self._inspect_columns(from_sql, {index: requested_type})
        return evidence.get(index)

    def _find_identifiers(
        self,
        from_sql: str,
        input_indexes: Collection[int],
        evidence: Mapping[int, ColumnEvidence],
        requested_names: Collection[str],
    ) -> dict[int, IdentifierKind]:
        """Return the kind of each identifier and alias, except those in `requested_names`."""

        requested = {key: item for key, item in evidence.items() if item.name in requested_names}
        evidence = {key: item for key, item in evidence.items() if key not in requested}
        storage_types = dict(self.storage_types)
        inspector = replace(self, storage_types=storage_types)

        def collect_other_evidence() -> dict[int, ColumnEvidence]:
            storage_types.update(self.relation.detect_storage_types(self.ignored_indexes))
            types: dict[int, str | None] = {
                index: None for index in self.ignored_indexes if storage_types[index] != "other"
            }
            if self.group_index is not None:
                types[self.group_index] = "text"
            _, _, other_evidence = inspector._inspect_columns(from_sql, types)
            return requested | {
                index: replace(item, is_only_column=False) for index, item in other_evidence.items()
            }

        kinds = {index: kind for index, item in evidence.items() if (kind := item.exclusion_kind)}
        names = {
            index: self.relation.table.names[index]
            for index in (*input_indexes, *self.ignored_indexes)
        }

        def count_dependency(index: int, attribute_index: int) -> DependencyCounts:
            if storage_types[attribute_index] == "other":
                return DependencyCounts(0, 0)
            return inspector._count_dependency(from_sql, index, attribute_index)

        count_ownership = partial(inspector._count_ownership, from_sql)
        return kinds | find_linked_columns(
            evidence,
            collect_other_evidence,
            self.group_index,
            names,
            count_ownership,
            count_dependency,
        )

    def _count_dependency(
        self, from_sql: str, index: int, attribute_index: int
    ) -> DependencyCounts:
        # The attribute is NULL for a value that occurs with several.
        value_query = (
            "SELECT CASE WHEN MIN(o) = MAX(o) THEN MIN(o) END AS attribute_text FROM (SELECT "
            f"{self.build_text_sql(index)} AS v, {self.build_text_sql(attribute_index)} AS o "
            f"FROM {from_sql} t) p WHERE v <> '' AND o <> '' "
            f"GROUP BY v HAVING COUNT(*) >= {MIN_LISTED_ROW_COUNT}"
        )
        counts = self.relation.session.fetch_row(
            "SELECT SUM(n - k) AS a, SUM(k) - MAX(k) AS b FROM (SELECT COUNT(*) AS n, "
            f"COUNT(attribute_text) AS k FROM ({value_query}) g GROUP BY attribute_text) h"
        )
        return DependencyCounts(*(int(count or 0) for count in counts))

    def _count_ownership(self, from_sql: str, index: int, owner_index: int) -> OwnershipCounts:
        value_count, owned_count = self.relation.session.fetch_row(
            f"SELECT COUNT(*) AS a, COUNT(CASE WHEN k <= {MAX_OWNER_COUNT} THEN 1 END) AS b "
            f"FROM (SELECT COUNT(DISTINCT o) AS k FROM (SELECT {self.build_text_sql(index)} "
            f"AS v, {self.build_text_sql(owner_index)} AS o FROM {from_sql} t) p "
            f"GROUP BY v HAVING COUNT(*) >= {MIN_LISTED_ROW_COUNT}) g"
        )
        return OwnershipCounts(value_count, owned_count)

    def _parse_types(self, requested_types: Mapping[int, str | None]) -> dict[int, str | None]:
        return {
            index: type_name and parse_data_type(self.relation.table.names[index], type_name)
            for index, type_name in requested_types.items()
        }

    def _build_stored_numbers(self, forced_types: Mapping[int, str | None]) -> dict[int, SqlColumn]:
        """Return the columns that are stored as numbers or dates, and are to be read as such."""
        return {
            index: self._build_ordered_column(
                index,
                data_type,
                self.relation.spellings.get(index, ()),
                self.relation.written_as.get(index, ()),
            )
            for index, forced_type in forced_types.items()
            if (data_type := _ORDERED_DATA_TYPES.get(self.storage_types[index]))
            and forced_type in (None, data_type)
        }

    def _inspect_columns(
        self, from_sql: str, forced_types: Mapping[int, str | None]
    ) -> tuple[dict[int, SqlColumn], set[int], dict[int, ColumnEvidence]]:
        """Return the stored numbers and dates, apart those too large for a float, and evidence."""
        columns = self._build_stored_numbers(forced_types)
        numbers = {index: item.sql for index, item in columns.items() if item.data_type == "number"}
        estimates = estimate_number_summaries(self.relation.session, from_sql, numbers)
        # A number that is too large has the form NUMBER, or the magnitude of 2^53.
        imprecise_indexes = self._find_imprecise_columns(
            from_sql,
            {
                index: sql
                for index, sql in numbers.items()
                if self.storage_types[index] == "exact"
                and (
                    index not in estimates
                    or estimates[index].integer_range.max_magnitude >= _MAX_EXACT_MAGNITUDE
                )
            },
        )
        columns = {index: columns[index] for index in columns if index not in imprecise_indexes}
        evidence = self._collect_evidence(from_sql, forced_types, columns, estimates)
        return columns, imprecise_indexes, evidence

    def _find_imprecise_columns(self, from_sql: str, numbers: Mapping[int, str]) -> set[int]:
        # 2^53 + 1 is rounded to 2^53, so only the digits tell them apart.
        tests = {
            index: f"MAX(CASE WHEN ABS({sql}) >= {MAX_EXACT_INTEGER} "
            f"AND {self.build_text_sql(index)} "
            f"NOT IN ('{MAX_EXACT_INTEGER}', '-{MAX_EXACT_INTEGER}') THEN 1 ELSE 0 END) AS a{index}"
            for index, sql in numbers.items()
        }
        if not tests:
            return set()
        query = f"SELECT {', '.join(tests.values())} FROM {from_sql} t"
        return set(compress(tests, self.relation.session.fetch_row(query)))

    def _collect_evidence(
        self,
        from_sql: str,
        forced_types: Mapping[int, str | None],
        stored_numbers: Mapping[int, SqlColumn],
        estimates: Mapping[int, ValueSummary],
    ) -> dict[int, ColumnEvidence]:
        """Return the evidence on the columns that may be identifiers."""
        session, names = self.relation.session, self.relation.table.names

        def build_evidence(index: int, summary: ValueSummary) -> ColumnEvidence:
            is_categorical = self.storage_types[index] == "category"
            return ColumnEvidence(
                names[index], summary, forced_types[index], len(forced_types) == 1, is_categorical
            )

        indexes = [
            index
            for index, forced_type in forced_types.items()
            if forced_type in DETECTED_TYPES
            and self.storage_types[index] not in ("boolean", "flag", "date")
            and index not in self.ordinal_indexes
        ]
        numbers = {index: stored_numbers[index].sql for index in indexes if index in stored_numbers}
        texts = {index: self.build_text_sql(index) for index in indexes if index not in numbers}
        candidates = {
            index: sql
            for index, sql in numbers.items()
            if is_key_name(names[index])
            or (index in estimates and build_evidence(index, estimates[index]).identifier_kind)
        }
        patterns = build_form_patterns(self.format_detector.options)
        summaries = fetch_number_summaries(session, from_sql, candidates)
        summaries |= fetch_text_summaries(session, from_sql, texts, patterns)
        return {index: build_evidence(index, summary) for index, summary in summaries.items()}

    def _build_ordered_column(
        self, index: int, data_type: DataType, spellings: Spellings, written_as: tuple[str, ...]
    ) -> SqlColumn:
        """Return a number or date column that is read as the generated SQL will read it."""
        engine, name = self.relation.session.engine, self.relation.table.names[index]
        stored_sql = self.relation.format_column(index)
        is_text = self.storage_types[index] in ("text", "category")
        column = Column(name, data_type)
        if is_text:
            column = Column(name, data_type, spellings=spellings, written_as=written_as)
            # A column with notations may be a TIME, which cannot be compared with text.
            stored_sql = stored_sql if written_as else f"NULLIF({stored_sql}, '')"
        is_stored_as_text = self.relation.has_character_type(index)
        operand_sql = operands.build_operand(
            engine.dialect, column, stored_sql, is_stored_as_text=is_stored_as_text
        )
        value_sql = f"({operand_sql})"
        if data_type == "date":
            value_sql = f"({engine.days_since_epoch.format(x=value_sql)})"
        return SqlColumn(name, data_type, value_sql, spellings, written_as=written_as)
