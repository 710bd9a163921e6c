"""The operands of inputs whose storage types are known.

The column is compared as it is stored, and the literals take its type.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.emit.sql.conditions import Operand
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import format_membership
from id3gen.emit.sql.literals import format_exact_number, format_float
from id3gen.emit.sql.normalized_text import TextNormalizer, build_text_domain, replaces_null_text
from id3gen.emit.sql.storage_syntax import get_storage_syntax
from id3gen.emit.sql.table_schema import StoredColumn, TableSchema
from id3gen.rules.columns import Column
from id3gen.rules.stored_values import (
    CategoryMatches,
    KnownTexts,
    match_all_stored_values,
    round_threshold_to_float32,
)
from id3gen.rules.value_sets import Categories, Ranges, Value

_DATE_KINDS = ("date", "timestamp", "instant")
_EXACT_DIGITS = 15
"""Decimals with this many digits have the same order as their nearest 64-bit floats."""


@dataclass(frozen=True)
class TypedOperandBuilder:
    dialect: Dialect
    schema: TableSchema
    stored: StoredColumn
    column: Column
    """The input, with its imputation inlined in the conditions."""
    source_sql: str
    thresholds: Sequence[Value]
    known_texts: KnownTexts

    def build_operand(self) -> Operand | None:
        """Return the operand, or None if the column must be converted as if of unknown type."""
        kind, data_type = self.stored.kind, self.column.data_type
        # Any SQLite column can hold text, which may be a spelling or in a notation.
        parses_text = self.column.spellings or self.column.written_as or data_type == "date"
        if kind == "other" or (kind == "numeric" and parses_text):
            return None
        if kind in ("text", "char", "enum"):
            return self._build_text_operand() if data_type == "text" else None
        if kind in _DATE_KINDS and data_type in ("date", "text"):
            return self._build_date_operand() if data_type == "date" else None
        if data_type == "date" and self.column.written_as:  # A loader stores 20240131 as a number.
            return None
        if kind in _DATE_KINDS or data_type == "date":
            return self._reject_incompatible_type()
        if kind == "boolean":
            return self._build_stored_boolean_operand()
        if data_type == "text":
            return self._build_code_operand()
        return self._build_number_operand() if data_type == "number" else self._build_flag_operand()

    def _build_text_operand(self) -> Operand:
        stored, template = self.stored, get_storage_syntax(self.dialect).text_column
        is_plain_text = stored.kind == "text" and not stored.collation
        text_sql = template.format(x=self.source_sql) if is_plain_text else ""
        normalizer = TextNormalizer(self.dialect, self.source_sql, self.known_texts, text_sql)
        return Operand(
            self.column,
            normalizer.build_operand(),
            invalid_test=normalizer.build_unreadable_test(),
            is_converted=True,
            is_nullable=stored.is_nullable and not replaces_null_text(self.dialect),
            possible_values=build_text_domain(self.known_texts),
        )

    def _build_date_operand(self) -> Operand | None:
        syntax = get_storage_syntax(self.dialect)
        if syntax.is_zero_date and self.column.spellings:
            return None
        operand = self._create_operand(self.source_sql)
        operand = replace(operand, invalid_test=syntax.is_zero_date.format(x=self.source_sql))
        if self.stored.kind != "instant":
            return operand
        return replace(
            operand,
            format_literals=lambda day: [
                syntax.utc_midnight_literal.format(x=self.column.to_json_value(day))
            ],
        )

    def _build_number_operand(self) -> Operand | None:
        if self.stored.kind in ("integer", "decimal"):
            match = re.search(r", ?(\d+)\)", self.stored.type_name)
            if self.stored.kind == "decimal" and not match:
                return None
            max_magnitude = 10.0 ** (_EXACT_DIGITS - (int(match[1]) if match else 0))
            if any(abs(float(threshold)) >= max_magnitude for threshold in self.thresholds):
                return None
        operand = self._create_numeric_operand(lambda value: [self._format_number(float(value))])
        if self.stored.kind != "numeric":
            return operand
        # Text sorts after every number, as NaN does in other engines.
        return replace(
            operand,
            sql=f"NULLIF({self.source_sql}, '')",
            is_nullable=True,
            invalid_test=f"+{self.source_sql} > ''",  # With the + sign, '' is not converted.
        )

    def _build_flag_operand(self) -> Operand:
        """Return the operand of a boolean input that is stored as numbers."""
        literals: dict[Value, list[str]] = {True: ["1"], False: ["0"]}
        operand = self._create_numeric_operand(literals.__getitem__)
        if self.stored.kind == "numeric":
            literals[True].append("'true'")
            literals[False].append("'false'")
            operand = replace(
                operand,
                sql=f"NULLIF({self.source_sql}, '') COLLATE NOCASE",
                unguarded_sql=f"{self.source_sql} COLLATE NOCASE",
                is_nullable=True,
            )
        valid_literals = [*literals[False], *literals[True]]
        invalid_test = format_membership(self.dialect, operand.sql, valid_literals, negated=True)
        return replace(operand, invalid_test=invalid_test)

    def _build_stored_boolean_operand(self) -> Operand | None:
        values: tuple[Value, Value] = (False, True)
        possible_values: Categories | Ranges = self.column.domain
        if self.column.data_type == "number":
            if not all(0 <= float(threshold) <= 1 for threshold in self.thresholds):
                return self._reject_incompatible_type()
            values, possible_values = (0.0, 1.0), Ranges.from_points([0, 1])
        elif self.column.data_type == "text":
            matches = match_all_stored_values(self.known_texts).booleans
            if not self._check_matches(matches):
                return self._reject_incompatible_type()
            false_text, true_text = (matches.get(key, [key])[0] for key in ("false", "true"))
            values = false_text, true_text
            possible_values = Categories(frozenset([false_text, true_text]))
        literals = dict(zip(values, self.dialect.boolean_literals, strict=True))
        return replace(
            self._create_operand(self.source_sql),
            possible_values=possible_values.with_missing(True),
            format_literals=lambda value: [literals[value]],
        )

    def _build_code_operand(self) -> Operand | None:
        """Return the operand of a text input that is stored as numbers."""
        kind, matches = self.stored.kind, match_all_stored_values(self.known_texts).numbers
        if kind == "numeric":  # The column can also hold text, which must be normalized.
            self._check_matches(
                {key: texts for key, texts in matches.items() if _is_number(texts[0])}
            )
            return None
        if kind in ("integer", "bit"):
            matches = {key: texts for key, texts in matches.items() if "." not in key}
        if not self._check_matches(matches):
            return self._reject_incompatible_type()
        literals: dict[Value, list[str]] = {
            text: [self._format_number(float(key)) if kind.startswith("float") else key]
            for key, [text] in matches.items()
        }
        unmatched_texts = frozenset(text for text in self.known_texts if text not in literals)
        return replace(
            self._create_numeric_operand(partial(_get_literals, literals)),
            possible_values=Categories(unmatched_texts, negated=True, missing=True),
        )

    def _create_operand(self, sql: str) -> Operand:
        """Return the operand for a column that cannot hold the empty string."""
        return Operand(self.column, sql, is_nullable=self.stored.is_nullable, has_empty_text=False)

    def _create_numeric_operand(self, format_literals: Callable[[Value], list[str]]) -> Operand:
        syntax, kind = get_storage_syntax(self.dialect), self.stored.kind
        sql = syntax.bit_column.format(x=self.source_sql) if kind == "bit" else self.source_sql
        operand = replace(
            self._create_operand(sql), unguarded_sql=sql, format_literals=format_literals
        )
        if kind in syntax.kinds_with_nan:
            return replace(
                operand,
                sql=syntax.without_nan.format(x=sql),
                nan_test=syntax.is_nan.format(x=sql),
                is_nullable=True,
            )
        return operand

    def _format_number(self, number: float) -> str:
        """Return a literal that compares with the column as `number` does with its values."""
        dialect, kind = self.dialect, self.stored.kind
        if kind == "float32" and not (number.is_integer() and abs(number) <= 2**24):
            literal = format_float(dialect, number)
            if round_threshold_to_float32(number) != number:
                return f"CAST({literal} AS {get_storage_syntax(dialect).float32_type})"
            return dialect.double_literal.replace("{x}", literal)
        # An engine converts a short decimal to the nearest float, with one exact division.
        is_short = sum(map(str.isdigit, repr(number))) <= _EXACT_DIGITS
        if kind in ("integer", "decimal") or (kind == "float64" and is_short):
            dialect = replace(dialect, float_suffix="")
        return format_exact_number(dialect, number)

    def _check_matches(self, matches: CategoryMatches) -> bool:
        """Raise if a stored value is ambiguous, and return whether the type suits the input."""
        for key, texts in matches.items():
            if len(texts) > 1:
                self._raise_type_error(
                    f"in which {key} could be {format_list(list(map(repr, texts)), 3, 'or')}. "
                    "Store the column as text."
                )
        return bool(matches) or not any(self.known_texts.values())

    def _reject_incompatible_type(self) -> Operand | None:
        if not self.schema.rejects_incompatible_types:
            return None
        data_type, name = self.column.data_type, self.column.name
        values = "categories" if data_type == "text" else f"{data_type} values"
        self._raise_type_error(
            f"which cannot hold the {values} of the input {name!r}. "
            "Change its type, or name another column with --rename INPUT=COLUMN."
        )

    def _raise_type_error(self, problem: str) -> NoReturn:
        raise Id3genError(
            f"{self.schema.source}: column {self.stored.name!r} has the type "
            f"{self.stored.type_name}, {problem}"
        )


def _get_literals(literals: Mapping[Value, list[str]], value: Value) -> list[str]:
    return literals.get(value, [])


def _is_number(matched_text: str) -> bool:
    return not matched_text.strip().isalpha()
