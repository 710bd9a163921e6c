"""SQL that reads a column whose text is in the notations of `written as`.

Typed values and ISO text are read as in any other column, by SQL that the caller builds.
"""

import re
import unicodedata
from collections.abc import Callable

from id3gen.emit.code_layout import SOFT_BREAK
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.field_assembly import join_clauses
from id3gen.emit.sql.literals import join_terms
from id3gen.emit.sql.parsing_syntax import PARSING_SYNTAX
from id3gen.emit.sql.regex_parsing import RegexParser
from id3gen.emit.sql.sqlite_parsing import build_sqlite_value
from id3gen.emit.sql.storage_syntax import build_text_type_test
from id3gen.rules.columns import Column
from id3gen.rules.input_format import ClockFormat, DateFormat, NumberFormat
from id3gen.rules.notation_patterns import DIGIT

_ISO_DAY_PATTERN = f"{DIGIT * 4}-{DIGIT * 2}-{DIGIT * 2}"


def build_parsed_value(dialect: Dialect, column: Column, source_sql: str) -> str:
    """Return SQL for the value of text in a notation of `column`, and NULL for other text."""
    return _build_case(dialect, column, source_sql, [])


def build_formatted_operand(
    dialect: Dialect,
    column: Column,
    source_sql: str,
    build_plain_operand: Callable[[str], str],
    is_stored_as_text: bool = False,
) -> str:
    """Return SQL for the value of `column`, before spellings. It is NULL if text does not fit.

    `build_plain_operand` returns the operand of a column without notations, given its SQL.
    """
    plain_sql = build_plain_operand(_get_plain_source(dialect, column, source_sql))
    plain_test = _build_plain_test(dialect, column, source_sql, is_stored_as_text)
    return _build_case(dialect, column, source_sql, [(plain_test, plain_sql)] if plain_test else [])


def build_unreadable_test(
    dialect: Dialect,
    column: Column,
    source_sql: str,
    build_plain_test: Callable[[str], str | None],
    is_stored_as_text: bool = False,
) -> str:
    """Return a test that holds where the value cannot be read. It may hold for a missing value.

    `build_plain_test` returns that test, if any, for a column without notations, given its SQL.
    """
    if dialect.name == "sqlite" or column.data_type == "date":
        unfit_test = f"{build_parsed_value(dialect, column, source_sql)} IS NULL"
    else:
        tests = [test for test, _ in _list_regex_clauses(dialect, column, source_sql)]
        unfit_test = f"NOT ({join_terms(tests, 'OR')})"
    if not (plain_test := _build_plain_test(dialect, column, source_sql, is_stored_as_text)):
        return unfit_test
    plain_source = _get_plain_source(dialect, column, source_sql)
    formatted_test = f"{_negate_test(plain_test)}{SOFT_BREAK}AND {unfit_test}"
    if column.data_type == "date" and (invalid_test := build_plain_test(plain_source)):
        return f"({formatted_test}{SOFT_BREAK}OR ({plain_test}){SOFT_BREAK}AND {invalid_test})"
    return formatted_test


def _negate_test(test: str) -> str:
    is_single_negation = test.startswith("NOT (") and not re.search(rf"{SOFT_BREAK}(AND|OR) ", test)
    return test.removeprefix("NOT (")[:-1] if is_single_negation else f"NOT ({test})"


def _build_case(
    dialect: Dialect, column: Column, source_sql: str, first_clauses: list[tuple[str, str]]
) -> str:
    if dialect.name != "sqlite":
        return join_clauses([*first_clauses, *_list_regex_clauses(dialect, column, source_sql)])
    assert column.input_format
    value_sql = build_sqlite_value(column.input_format, _build_text(dialect, column, source_sql))
    return join_clauses(first_clauses, value_sql) if first_clauses else value_sql


def _list_regex_clauses(dialect: Dialect, column: Column, source_sql: str) -> list[tuple[str, str]]:
    assert column.input_format
    text_sql = _build_text(dialect, column, source_sql)
    return RegexParser(dialect, PARSING_SYNTAX[dialect.name], text_sql).list_clauses(
        column.input_format
    )


def _build_text(dialect: Dialect, column: Column, source_sql: str) -> str:
    text_sql = PARSING_SYNTAX[dialect.name].as_trimmed_text.format(x=source_sql)
    match column.input_format:
        case NumberFormat():
            return text_sql
        case ClockFormat(notations) if not any("meridiem" in item.fields for item in notations):
            return text_sql
    return f"LOWER({text_sql})"


def _has_typed_notation(dialect: Dialect, column: Column) -> bool:
    """Return whether a table may store a notation of `column` as a time, money or a number."""
    match column.input_format:
        case DateFormat(notations):
            return any(notation.is_all_digits for notation in notations)
        case NumberFormat(units=units) if dialect.name == "postgres":
            return any(unicodedata.category(character) == "Sc" for character in "".join(units))
    return isinstance(column.input_format, ClockFormat)


def _get_plain_source(dialect: Dialect, column: Column, source_sql: str) -> str:
    """Return the column, or its text if an engine may reject a cast from the column's type."""
    if _has_typed_notation(dialect, column) and dialect.name != "sqlite":
        return PARSING_SYNTAX[dialect.name].as_trimmed_text.format(x=source_sql)
    return source_sql


def _build_plain_test(
    dialect: Dialect, column: Column, source_sql: str, is_stored_as_text: bool
) -> str | None:
    """Return a test that the value is typed or ISO text, or None if it never is."""
    syntax = PARSING_SYNTAX[dialect.name]
    parser = RegexParser(dialect, syntax, syntax.as_trimmed_text.format(x=source_sql))
    typed_test = f"NOT ({build_text_type_test(dialect, source_sql)})"
    if column.data_type == "date":
        if dialect.name == "sqlite":
            iso_test = f"{source_sql} || ' ' GLOB '{_ISO_DAY_PATTERN}[ T]*'"
        else:
            iso_test = parser.build_match_test(f"{_ISO_DAY_PATTERN}([ T].*)?")
        if is_stored_as_text or _has_typed_notation(dialect, column):
            return iso_test
        return f"{typed_test}{SOFT_BREAK}OR {iso_test}"
    if is_stored_as_text:
        return None
    if not _has_typed_notation(dialect, column) or dialect.name == "sqlite":
        return typed_test
    number_test = parser.build_match_test("([-+.0-9eE]+|-?[Ii]nf(inity)?|[Nn]a[Nn])")
    return f"{typed_test}{SOFT_BREAK}AND {number_test}"
