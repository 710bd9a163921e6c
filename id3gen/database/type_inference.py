"""Infer a relation's data types as the file reader would, from storage types and distinct texts."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from id3gen.database.column_inspection import ColumnInspector
from id3gen.database.engines import Engine
from id3gen.database.number_lookup import build_number_lookup, build_unchecked_number
from id3gen.database.session import decode_texts
from id3gen.database.sql_column import SqlColumn
from id3gen.database.stratified_sample import build_hash_sql
from id3gen.database.value_counts import (
    ValueCounts,
    count_categories,
    count_frequent_values,
    count_numbers,
    merge_equal_numbers,
)
from id3gen.emit.sql import operands
from id3gen.emit.sql.conversion_syntax import DATE_PATTERN, NUMBER_PATTERN
from id3gen.emit.sql.expressions import build_membership_test
from id3gen.rules.columns import Column
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.labels import check_weights, reject_identifier_weights
from id3gen.tables.raw_column import LARGE_INTEGER_PATTERN, LEADING_ZERO_PATTERN
from id3gen.tables.table import Batch
from id3gen.tables.text_normalization import quote_for_message
from id3gen.tables.type_inference import (
    convert_column,
    describe_precision_loss,
    format_type_flag,
)
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, NumericColumn
from id3gen.tables.utc_offsets import UTC_OFFSET_PATTERN

_DIGIT_CODE_PATTERN = f"{LEADING_ZERO_PATTERN}|{LARGE_INTEGER_PATTERN}"
"""Digits that make a column of numbers text."""
_LARGE_EXPONENT_PATTERN = "^[^eE]*[eE][-+]?0*[1-9][0-9][0-9]"
"""Matches the numbers that may overflow or underflow a 64-bit float."""
_RARE_VALUE_PLACEHOLDER = "(rare value)"
_FORMAT_SAMPLE_SIZE = 5_000
_INFINITY_PATTERN = re.compile(" *[-+]?inf(inity)? *", re.IGNORECASE | re.ASCII)
_PLAIN_TEXT_PATTERN = re.compile(f"{NUMBER_PATTERN}|{DATE_PATTERN}")


@dataclass(frozen=True)
class SqlTypeInferrer(ColumnInspector):
    """Infers the data types of a relation's columns. Each step scans many columns per query."""

    _text_counts: dict[tuple[int, str, str], ValueCounts] = field(default_factory=dict)

    def infer_columns(
        self,
        from_sql: str,
        requested_types: Mapping[int, str | None],
        requested_names: Collection[str] = (),
    ) -> tuple[dict[int, SqlColumn], dict[int, ValueCounts]]:
        """Return the columns and their value counts in `from_sql`, both by column index.

        `requested_types` has a key for each column to read, and the user's data type or None.
        An identifier's values stay in the engine, unless its name is in `requested_names`.
        """
        session, names = self.relation.session, self.relation.table.names
        forced_types = self._parse_types(requested_types)
        columns, imprecise_indexes, evidence = self._inspect_columns(from_sql, forced_types)
        counts: dict[int, ValueCounts] = {}
        kinds = self._find_identifiers(from_sql, forced_types, evidence, requested_names)
        for index, kind in kinds.items():
            columns[index] = SqlColumn(names[index], "text", "''", (), {"": None}, kind)
            row_counts = np.array([evidence[index].summary.row_count])
            counts[index] = ValueCounts(np.array([""], object), row_counts)
        for index in sorted(imprecise_indexes - counts.keys()):
            raw_column = self.build_raw_column(index)
            self.messages.append(describe_precision_loss(raw_column, forced_types[index]))
            forced_types[index] = "text"

        # The data type of any other column depends on its distinct texts.
        texts = {
            index: self.build_text_sql(index) for index in forced_types if index not in columns
        }
        category_texts = {
            index: text_sql
            for index, text_sql in texts.items()
            if index not in self.ordinal_indexes
            and (
                forced_types[index] == "text"
                or (
                    not forced_types[index]
                    and index in evidence
                    and not evidence[index].is_quantity
                )
            )
        }
        other_texts = {index: texts[index] for index in texts if index not in category_texts}
        counts |= count_categories(session, from_sql, category_texts, self._missing_texts)
        counts |= count_frequent_values(session, from_sql, other_texts)
        for index in other_texts:
            counts[index] = self._add_sampled_values(index, from_sql, counts[index])
        inferrer = self._with_format_evidence({index: counts[index] for index in other_texts})
        for index in sorted(texts):
            forced_type = forced_types[index]
            if self.storage_types[index] == "category" and index in category_texts:
                forced_type = "text"
            if index not in category_texts:
                counts[index] = inferrer._add_irregular_values(
                    index, from_sql, counts[index], forced_type
                )
            elif counts[index].unlisted_value_count and not forced_type:
                # The listed values alone might all be numbers.
                forced_type = "text"
                self.messages.extend(evidence[index].describe_mixed_values())
            columns[index], counts[index] = inferrer._infer_from_texts(
                index, from_sql, counts[index], forced_type
            )
        numbers = {
            index: column.sql
            for index, column in columns.items()
            if column.is_ordered and (index not in counts or counts[index].unlisted_value_count)
        }
        counts |= count_numbers(session, from_sql, numbers)
        return {index: columns[index] for index in requested_types}, counts

    def read_weights(self, from_sql: str, index: int) -> tuple[str, int]:
        """Check the weights at `index`, and return their SQL and the count of positive weights."""
        raw_column = self.build_raw_column(index)
        reject_identifier_weights(
            raw_column, self.collect_column_evidence(from_sql, index, "number")
        )
        inferrer = replace(self, messages=[])
        columns, counts_by_index = inferrer.infer_columns(
            from_sql, {index: "number"}, [raw_column.name]
        )
        counts = counts_by_index[index]
        weights = np.r_[np.nan, counts.values] if counts.missing_count else counts.values
        check_weights(raw_column, weights)
        return columns[index].sql, int(counts.row_counts[counts.values > 0].sum())

    @property
    def _missing_texts(self) -> set[str]:
        return {"", *map(normalize_text, self.format_detector.options.missing)}

    def _with_format_evidence(self, counts_by_index: Mapping[int, ValueCounts]) -> SqlTypeInferrer:
        """Return a copy that resolves an ambiguous format from the other columns, as in a file."""
        arrays = {
            index: self.build_raw_column(index, counts).values
            for index, counts in counts_by_index.items()
        }

        def read_batches(indexes: Sequence[int]) -> Iterator[Batch]:
            yield Batch([arrays.get(index, pa.nulls(0)) for index in indexes], range(0))

        table = replace(self.relation.table, read_batches=read_batches)
        return replace(self, format_detector=replace(self.format_detector, table=table))

    def _infer_from_texts(
        self, index: int, from_sql: str, counts: ValueCounts, forced_type: str | None
    ) -> tuple[SqlColumn, ValueCounts]:
        """Return the column, and `counts`: as numbers if it is ordered and they list every text."""
        raw_column, texts = self.build_raw_column(index, counts), decode_texts(counts.values)
        column, messages = convert_column(raw_column, self.format_detector, forced_type)
        self.messages.extend(messages)
        if isinstance(column, CategoricalColumn):
            category_by_text = {
                text: None if code == MISSING_CODE else column.categories[code]
                for text, code in zip(texts, column.codes, strict=True)
            }
            text_sql = self.build_text_sql(index)
            masked_sql = (
                self._build_masked_sql(text_sql, texts) if counts.unlisted_value_count else ""
            )
            return SqlColumn(
                column.name,
                column.data_type,
                text_sql,
                column.spellings,
                category_by_text,
                masked_sql=masked_sql,
            ), counts
        number_by_text = {
            text: number
            for text, number in zip(texts, column.values.tolist(), strict=True)
            if not math.isnan(number)
        }
        if column.written_as:
            unreadable_texts = self._fetch_unreadable_texts(index, from_sql, column)
        else:
            spellings, engine = dict(column.spellings), self.relation.session.engine
            unreadable_texts = [
                text
                for text, number in number_by_text.items()
                if text not in spellings
                and not _is_parsed_equally_in_sql(engine, column, text, number)
            ]
        if unreadable_texts:
            remedy = "Store it as one" if self.relation.is_private else "Use --count-in memory"
            example = quote_for_message(min(unreadable_texts))
            raise raw_column.build_error(
                f"SQL cannot read {example} as a {column.data_type}. {remedy}, "
                f"or read the column as text with {format_type_flag(raw_column, 'text')}."
            )
        result = self._build_ordered_column(
            index, column.data_type, column.spellings, column.written_as
        )
        if column.written_as:
            result = self._add_fast_parser(index, result, number_by_text)
        if not counts.unlisted_value_count:
            counts = merge_equal_numbers(column.values, counts.row_counts)
        return result, counts

    def _add_fast_parser(
        self, index: int, column: SqlColumn, number_by_text: Mapping[str, float]
    ) -> SqlColumn:
        """Return the formatted `column`, whose texts are all readable, with faster SQL."""
        session, text_sql = self.relation.session, self.build_text_sql(index)
        if (
            not session.engine.create_temporary  # so that every scan parses the text again
            and self.relation.has_character_type(index)
            and (unchecked_sql := build_unchecked_number(self.relation.dialect, column, text_sql))
        ):
            return replace(column, unchecked_sql=unchecked_sql)
        if lookup_sql := build_number_lookup(
            session, f"id3gen_number_{index}", text_sql, number_by_text
        ):
            return replace(column, sql=f"COALESCE({lookup_sql}, {column.sql})")
        return column

    def _fetch_unreadable_texts(
        self, index: int, from_sql: str, column: NumericColumn
    ) -> list[str]:
        """Return the texts at `index` that the notations of `column` do not fit in SQL."""
        # Testing distinct texts is faster than testing rows, but it also rejects typed values.
        condition = self._build_unreadable_test(column)
        if not len(self._count_texts(index, from_sql, condition).values):
            return []
        test = self._build_unreadable_test(column, self.relation.format_column(index))
        texts = {0: f"CASE WHEN {test} THEN {self.build_text_sql(index)} END"}
        return decode_texts(count_frequent_values(self.relation.session, from_sql, texts)[0].values)

    def _build_unreadable_test(self, column: NumericColumn, source_sql: str = "") -> str:
        """Return a test that the notations of `column` do not fit `source_sql`, or the text `v`."""
        source_sql = source_sql or self.relation.session.engine.decoded_text.format(x="v")
        declaration = Column(
            column.name, column.data_type, spellings=column.spellings, written_as=column.written_as
        )
        return str(
            operands.build_invalid_value_test(self.relation.dialect, declaration, source_sql)
        )

    def _count_texts(self, index: int, from_sql: str, condition: str) -> ValueCounts:
        """Count the texts `v` at `index` that satisfy `condition`."""
        if (key := (index, from_sql, condition)) not in self._text_counts:
            session, texts = self.relation.session, {0: self.build_text_sql(index)}
            self._text_counts[key] = count_frequent_values(session, from_sql, texts, condition)[0]
        return self._text_counts[key]

    def _build_masked_sql(self, text_sql: str, listed_texts: Sequence[str]) -> str:
        dialect, placeholder = self.relation.dialect, _RARE_VALUE_PLACEHOLDER
        while placeholder in map(normalize_text, listed_texts):
            placeholder += "*"
        is_listed = build_membership_test(dialect, Column("", "text"), text_sql, listed_texts)
        return f"CASE WHEN {is_listed} THEN {text_sql} ELSE '{placeholder}' END"

    def _add_sampled_values(self, index: int, from_sql: str, counts: ValueCounts) -> ValueCounts:
        """Return `counts` with a sample of the unlisted texts, if the column has formatted text.

        Equally frequent texts are listed alphabetically, so all listed dates may have the same day.
        """
        first_texts = decode_texts(counts.values[:100])
        plain_count = sum(bool(_PLAIN_TEXT_PATTERN.match(text)) for text in first_texts)
        if not counts.unlisted_value_count or 2 * plain_count > len(first_texts):
            return counts
        step = math.ceil(counts.unlisted_value_count / _FORMAT_SAMPLE_SIZE)
        condition = f"{build_hash_sql(self.relation, ['v'])} % {step} = 0"
        return _merge_text_counts(counts, self._count_texts(index, from_sql, condition))

    def _add_irregular_values(
        self, index: int, from_sql: str, counts: ValueCounts, forced_type: str | None
    ) -> ValueCounts:
        """Return `counts` with the unlisted texts that affect how the column is read.

        These are missing values, and texts that would change the data type or the notations.
        """
        session, text_sql = self.relation.session, self.build_text_sql(index)
        applied_conditions = set()
        while counts.unlisted_value_count:
            raw_column = self.build_raw_column(index, counts)
            column, _ = convert_column(raw_column, self.format_detector, forced_type)
            if isinstance(column, CategoricalColumn):
                return count_categories(session, from_sql, {0: text_sql}, self._missing_texts)[0]
            if column.written_as:
                condition = self._build_unreadable_test(column)
            else:
                pattern = NUMBER_PATTERN if column.data_type == "number" else DATE_PATTERN
                condition = f"NOT {session.engine.build_match_sql('v', pattern)}"
                if column.data_type == "number" and _rejects_out_of_range(session.engine):
                    condition += (
                        f" OR {session.engine.build_match_sql('v', _LARGE_EXPONENT_PATTERN)}"
                    )
            if column.data_type == "number" and not (forced_type or column.written_as):
                condition += f" OR {session.engine.build_match_sql('v', _DIGIT_CODE_PATTERN)}"
            irregular_counts = self._count_texts(index, from_sql, condition)
            if condition in applied_conditions or not len(irregular_counts.values):
                break
            applied_conditions.add(condition)
            counts = _merge_text_counts(counts, irregular_counts)
        return counts


def _merge_text_counts(counts: ValueCounts, additional_counts: ValueCounts) -> ValueCounts:
    """Return `counts` with those texts of `additional_counts` that it does not list."""
    listed_texts = set(decode_texts(counts.values))
    additional_texts = decode_texts(additional_counts.values)
    is_new = np.array([text not in listed_texts for text in additional_texts], bool)
    new_row_counts = additional_counts.row_counts[is_new]
    return ValueCounts(
        np.r_[counts.values, additional_counts.values[is_new]],
        np.r_[counts.row_counts, new_row_counts],
        unlisted_value_count=counts.unlisted_value_count - int(is_new.sum()),
        unlisted_row_count=counts.unlisted_row_count - int(new_row_counts.sum()),
    )


def _rejects_out_of_range(engine: Engine) -> bool:
    """Return whether text such as 1e999 fails a query, with an error that names no column."""
    return engine.dialect.conversions.is_invalid_number is None


def _is_parsed_equally_in_sql(
    engine: Engine, column: NumericColumn, text: str, value: float
) -> bool:
    """Return whether SQL parses `text` as `value`, which is the file reader's result."""
    if column.data_type == "number":
        is_infinity = engine.parses_infinity and _INFINITY_PATTERN.fullmatch(text)
        is_out_of_range = not is_infinity and (
            math.isinf(value) or (value == 0 and re.match("[^eE]*[1-9]", text))
        )
        if is_out_of_range and _rejects_out_of_range(engine):
            return False
        return bool(is_infinity or re.match(NUMBER_PATTERN, text)) and float(text) == value
    if not re.match(DATE_PATTERN, text):
        return False
    has_utc_offset = re.match(rf".{{11}}\d\d:[\d:.]+ ?{UTC_OFFSET_PATTERN}", text)
    return bool(has_utc_offset) or Column("", "date").to_json_value(value) == text[:10]
