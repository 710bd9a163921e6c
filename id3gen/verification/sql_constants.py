"""Format test rows as SQL constants."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from itertools import batched
from typing import Any, NamedTuple

from id3gen.emit.sql import literals
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.table_schema import StorageKind, StoredColumn
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import RuleSet
from id3gen.verification.boundary_values import InputValue, Row
from id3gen.verification.row_encoding import EncodedColumn, encode_columns, transpose

type _LiteralRow = tuple[str, ...]

_MAX_BATCH_ROWS = 4_000
_MAX_BATCH_VALUES = 2_000_000
"""Bounds the engine's memory where neither `_MAX_BATCH_ROWS` nor a size limit applies."""
_MAX_CACHED_LITERAL_COUNT = 2**15
_SAMPLE_VALUES: dict[str, InputValue] = {
    "number": 0.5,
    "text": "a",
    "boolean": True,
    "date": date(2000, 1, 1),
}
# MySQL's CAST has its own names for types.
_MYSQL_CAST_TYPES: dict[StorageKind, str] = {
    "bit": "UNSIGNED",
    "integer": "SIGNED",
    "float32": "FLOAT",
    "float64": "DOUBLE",
    "timestamp": "DATETIME",
}


class ConstantTable(NamedTuple):
    row_indexes: Sequence[int]
    sql: str
    """A query for those rows. It has one more, with the index -1, that determines the types."""


def iter_constant_tables(
    ruleset: RuleSet,
    dialect: Dialect,
    rows: Sequence[Row],
    identifiers: Sequence[str],
    max_bytes: int | None,
) -> Iterator[ConstantTable]:
    """Yield the `rows` that the engine can represent, as queries of at most `max_bytes`, if set.

    The last `identifiers` name the inputs. Each earlier one is a column of row indexes.
    """
    key_count = len(identifiers) - len(ruleset.inputs)
    columns = encode_columns(ruleset.inputs, rows)
    literal_columns = [format_literals(dialect, column).decode() for column in columns]
    literal_rows = list(transpose(literal_columns, len(rows)))
    for row_indexes in _group_rows_by_types(ruleset, columns, len(rows)):
        type_row = tuple(
            _format_type_literal(dialect, column, encoded, row_indexes[0])
            for column, encoded in zip(ruleset.inputs, columns, strict=True)
        )
        valid_indexes = [index for index in row_indexes if "" not in literal_rows[index]]
        batches = (
            batched(valid_indexes, _MAX_BATCH_VALUES // len(identifiers), strict=False)
            if max_bytes is None
            else _iter_sized_batches(valid_indexes, literal_rows, key_count, max_bytes)
        )
        for batch in batches:
            keys = ["-1", *map(str, batch)]
            batch_rows = [type_row, *map(literal_rows.__getitem__, batch)]
            if dialect.name == "duckdb":
                yield ConstantTable(batch, _format_encoded_table(identifiers, keys, batch_rows))
            else:
                yield ConstantTable(batch, _format_table(dialect, identifiers, keys, batch_rows))


def format_literals(dialect: Dialect, column: EncodedColumn) -> EncodedColumn:
    """Return `column` as literals. A value that the engine cannot represent has an empty one."""
    literals = column.literals or list(map(_get_literal_formatter(dialect), column.values))
    return EncodedColumn(literals, column.indexes)


@lru_cache(maxsize=1)
def _get_literal_formatter(dialect: Dialect) -> Callable[[InputValue], str]:
    """Return `_format_literal` with a cache, because every batch has the same thresholds."""
    return lru_cache(_MAX_CACHED_LITERAL_COUNT, typed=True)(partial(_format_literal, dialect))


def _group_rows_by_types(
    ruleset: RuleSet, columns: Sequence[EncodedColumn], row_count: int
) -> Iterable[list[int]]:
    """Group the row indexes by which non-text inputs hold text, which needs a text column."""
    text_flags = [
        EncodedColumn(flags, encoded.indexes).decode()
        for column, encoded in zip(ruleset.inputs, columns, strict=True)
        if column.data_type != "text"
        and any(flags := [isinstance(value, str) for value in encoded.values])
    ]
    groups: dict[tuple[bool, ...], list[int]] = {}
    for index, key in enumerate(transpose(text_flags, row_count)):
        groups.setdefault(key, []).append(index)
    return groups.values()


def _format_type_literal(
    dialect: Dialect, column: Column, encoded: EncodedColumn, row_index: int
) -> str:
    """Return a literal that has the type of the value in one row, and is not a bare NULL."""
    index = int(encoded.indexes[row_index])
    if encoded.literals:
        return encoded.literals[index]
    value = encoded.values[index]
    is_spelling = column.data_type != "text" and isinstance(value, str)
    return _format_literal(dialect, value if is_spelling else _SAMPLE_VALUES[column.data_type])


def _iter_sized_batches(
    row_indexes: list[int], literal_rows: Sequence[_LiteralRow], key_count: int, max_bytes: int
) -> Iterator[list[int]]:
    batch: list[int] = []
    batch_size = 0
    for index in row_indexes:
        row_size = len(", ".join(literal_rows[index])) + 8 * key_count + 30
        if len(batch) == _MAX_BATCH_ROWS or (batch and batch_size + 2 * row_size > max_bytes):
            yield batch
            batch, batch_size = [], 0
        batch.append(index)
        batch_size += row_size
    yield batch


def _format_table(
    dialect: Dialect, identifiers: Sequence[str], keys: Sequence[str], rows: Sequence[_LiteralRow]
) -> str:
    key_count = len(identifiers) - len(rows[0])
    keyed_rows = [(key,) * key_count + row for key, row in zip(keys, rows, strict=True)]
    opening, lines, closing = literals.format_constant_rows(dialect, identifiers, keyed_rows)
    return dialect.constant_input_table.format(x="\n".join([opening, *lines, closing]))


def _format_encoded_table(
    identifiers: Sequence[str], keys: Sequence[str], rows: Sequence[_LiteralRow]
) -> str:
    """Return dictionary-encoded columns for DuckDB, which takes long to parse each literal."""

    def format_integers(integers: Iterable[str]) -> str:
        return f"CAST(unnest(string_split('{','.join(integers)}', ',')) AS INTEGER)"

    columns = [format_integers(keys)] * (len(identifiers) - len(rows[0]))
    for column in zip(*rows, strict=True):
        codes = {literal: str(code) for code, literal in enumerate(dict.fromkeys(column), 1)}
        columns.append(f"[{', '.join(codes)}][{format_integers(map(codes.__getitem__, column))}]")
    items = (f"{sql} AS {name}" for sql, name in zip(columns, identifiers, strict=True))
    return f"(SELECT {', '.join(items)})"


def _format_literal(dialect: Dialect, value: InputValue) -> str:
    """Return `value` as a SQL literal, or "" if the engine cannot represent it."""
    match value:
        case None:
            return "NULL"
        case bool():
            return dialect.boolean_literals[value]
        case date():
            return dialect.date_literal.replace("{x}", value.isoformat())
        case str():
            # The file's literals are not escaped, so a wrong connection encoding is a mismatch.
            return literals.format_string(dialect, value, ascii_only=True)
    if math.isfinite(value):
        format_number = (
            literals.format_exact_number
            if dialect.has_inexact_float_parser
            else literals.format_float
        )
        return dialect.double_literal.replace("{x}", format_number(dialect, value))
    infinity, negative_infinity, nan = dialect.non_finite_literals or ("", "", "")
    if math.isnan(value):
        return nan
    return negative_infinity if value < 0 else infinity


def format_stored_value(dialect: Dialect, stored: StoredColumn, value: Any) -> str:
    """Return SQL for `value` that has the type of `stored`."""
    match value:
        case bool() if stored.kind == "bit":
            literal = f"'{value:d}'"
        case bool():
            literal = _format_literal(dialect, value)
        case int() | Decimal():
            literal = f"{Decimal(value):f}"
        case datetime():
            literal = f"'{value}'"
        case _:
            literal = _format_literal(dialect, value)
    if dialect.name == "sqlite":  # Types belong to values.
        return literal
    # A header is text that anyone can edit, but a type of a known kind has matched a pattern.
    collation = stored.collation if re.fullmatch(r"\w+", stored.collation) else ""
    type_name = "TEXT" if stored.kind == "enum" else stored.type_name
    if dialect.name == "mysql":
        if stored.kind in ("text", "char", "enum"):
            collation = collation or "utf8mb4_bin"
            return f"CONVERT({literal} USING {collation.partition('_')[0]}) COLLATE {collation}"
        type_name = _MYSQL_CAST_TYPES.get(stored.kind, type_name.removesuffix(" unsigned"))
    # DuckDB does not name a column's collation, and PostgreSQL's may be in any schema.
    collation = collation and {"duckdb": "NOCASE.NOACCENT", "spark": collation}.get(
        dialect.name, ""
    )
    return f"CAST({literal} AS {type_name}){collation and f' COLLATE {collation}'}"
