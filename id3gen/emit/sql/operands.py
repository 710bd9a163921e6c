"""SQL that converts a table column to an operand: the typed value that conditions compare.

In every function, `source_sql` is the SQL that refers to the table column, which may have any
storage type unless `is_stored_as_text`. `known_texts` are a text input's categories and spellings.
"""

from collections.abc import Sequence
from functools import partial

from id3gen.emit.code_layout import SOFT_BREAK
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import TEXT_COLUMN, build_membership_test, format_case
from id3gen.emit.sql.formatted_text import build_formatted_operand, build_unreadable_test
from id3gen.emit.sql.literals import (
    format_exact_number,
    format_float,
    format_sql_value,
    join_terms,
    may_parse_inexactly,
)
from id3gen.emit.sql.storage_syntax import fill_template, get_storage_syntax
from id3gen.emit.sql.text_operands import (
    build_scalar_test,
    build_text_operand,
    build_unreadable_text_test,
)
from id3gen.rules.columns import Column
from id3gen.rules.stored_values import KnownTexts
from id3gen.rules.value_sets import Value

_BOOLEAN_SPELLINGS = {
    True: ("true", "1", "1.0", "t", "yes", "y"),
    False: ("false", "0", "0.0", "f", "no", "n"),
}
_NO_TEXTS: KnownTexts = frozendict()


def build_operand(
    dialect: Dialect,
    column: Column,
    source_sql: str,
    compared_values: Sequence[Value] = (),
    known_texts: KnownTexts = _NO_TEXTS,
    is_stored_as_text: bool = False,
) -> str:
    """Return SQL for the value of `column` after spellings and imputation.

    A missing value is NULL or, in a text column, the empty string. `compared_values` are the
    thresholds that the operand will be compared with.
    """
    operand = _build_unimputed_operand(
        dialect, column, source_sql, compared_values, known_texts, is_stored_as_text
    )
    missing_as = format_sql_value(dialect, column, column.missing_as)
    if column.data_type != "text":
        if column.missing_as is None:
            return operand
        return f"COALESCE({operand},{SOFT_BREAK}{missing_as})"
    when_clauses = []
    if column.missing_as != column.unseen_as:
        when_clauses.append((_build_missing_test(dialect, column, operand), missing_as))
    if column.unseen_as is None:
        return format_case(when_clauses, operand)
    category_test = build_membership_test(dialect, column, operand, column.categories)
    when_clauses.append((category_test, operand))
    return format_case(when_clauses, format_sql_value(dialect, column, column.unseen_as))


def build_presence_test(dialect: Dialect, column: Column, source_sql: str) -> str:
    """Return a test that the value is not missing, if one is shorter than testing the operand."""
    if column.written_as:
        missing_texts = [text for text, value in column.spellings if value is None]
        nan_texts = ["NaN", "nan"] if column.data_type == "number" else []
        members = list(dict.fromkeys(["", *nan_texts, *missing_texts]))
        text_sql = dialect.conversions.as_text.format(x=source_sql)
        return build_membership_test(dialect, TEXT_COLUMN, text_sql, members, negated=True)
    if column.data_type == "number" and not column.spellings:
        return dialect.conversions.is_number_present.format(x=source_sql)
    return ""


def build_invalid_value_test(
    dialect: Dialect,
    column: Column,
    source_sql: str,
    known_texts: KnownTexts = _NO_TEXTS,
    is_stored_as_text: bool = False,
) -> str | None:
    """Return a test that holds where the value is neither missing nor of the column's data type.

    Return None if there is no such value, or if the engine raises its own error for it.
    """
    if column.data_type == "text":
        return build_unreadable_text_test(dialect, source_sql, known_texts)
    text_sql = dialect.conversions.as_text.format(x=source_sql)
    spellings = ["", *dict(column.spellings)]
    not_spelling_test = build_membership_test(
        dialect, TEXT_COLUMN, text_sql, spellings, negated=True
    )
    if column.data_type == "boolean":
        not_boolean_test = build_membership_test(
            dialect,
            TEXT_COLUMN,
            _build_lower_case_text(dialect, source_sql),
            [*_BOOLEAN_SPELLINGS[True], *_BOOLEAN_SPELLINGS[False]],
            negated=True,
        )
        scalar_tests = _build_scalar_boolean_tests(dialect, source_sql)
        not_scalar_tests = [f"NOT ({test})" for test in scalar_tests.values()]
        return join_terms([not_boolean_test, not_spelling_test, *not_scalar_tests], "AND")
    if column.written_as:
        build_plain_test = partial(build_invalid_value_test, dialect, Column("", column.data_type))
        unreadable_test = build_unreadable_test(
            dialect, column, source_sql, build_plain_test, is_stored_as_text
        )
        return join_terms([unreadable_test, not_spelling_test], "AND")
    templates = {
        "number": dialect.conversions.is_invalid_number,
        "date": dialect.conversions.is_invalid_date,
    }
    template = templates.get(column.data_type)
    if template is None:
        return None
    invalid_test, guards = template.format(x=source_sql), []
    if column.data_type == "number":
        guards = _build_text_type_guards(dialect, column, source_sql, is_stored_as_text)
    else:
        has_time_zone, utc_date = _build_utc_date_clause(dialect, source_sql)
        invalid_test = (
            f"({invalid_test}{SOFT_BREAK}OR {has_time_zone}{SOFT_BREAK}AND {utc_date} IS NULL)"
        )
    return join_terms([*guards, invalid_test, not_spelling_test], "AND")


def _build_lower_case_text(dialect: Dialect, source_sql: str) -> str:
    return dialect.conversions.as_lower_case.format(
        x=dialect.conversions.as_text.format(x=source_sql)
    )


def _build_scalar_boolean_tests(dialect: Dialect, source_sql: str) -> dict[bool, str]:
    """Return a test for each boolean that also recognizes a BIT, or a decimal such as 1.00."""
    if get_storage_syntax(dialect).has_dynamic_types:
        return {}
    return {
        value: build_scalar_test(dialect, source_sql, texts[:2])
        for value, texts in _BOOLEAN_SPELLINGS.items()
    }


def _build_utc_date_clause(dialect: Dialect, source_sql: str) -> tuple[str, str]:
    syntax = get_storage_syntax(dialect)
    return (
        fill_template(dialect, syntax.has_time_zone, source_sql),
        fill_template(dialect, syntax.utc_date, source_sql),
    )


def _build_missing_test(dialect: Dialect, column: Column, operand: str) -> str:
    if column.data_type != "text" or dialect.empty_string_is_null:
        return f"{operand} IS NULL"
    return f"{operand} IS NULL{SOFT_BREAK}OR {operand} = ''"


def _build_unimputed_operand(
    dialect: Dialect,
    column: Column,
    source_sql: str,
    compared_values: Sequence[Value],
    known_texts: KnownTexts,
    is_stored_as_text: bool,
) -> str:
    """Return SQL for the value of `column` after spellings and before imputation."""
    if column.data_type == "text":
        text_sql = build_text_operand(dialect, source_sql, known_texts)
    else:
        text_sql = dialect.conversions.as_text.format(x=source_sql)
    spellings_by_value: dict[Value | None, list[str]] = {}
    for spelling, value in column.spellings:
        spellings_by_value.setdefault(value, []).append(spelling)
    if column.is_ordered and (spellings_by_value or get_storage_syntax(dialect).rejects_empty_text):
        spellings_by_value.setdefault(None, []).append("")
    guards = (
        _build_text_type_guards(dialect, column, source_sql, is_stored_as_text)
        if column.is_ordered
        else []
    )
    when_clauses = [
        (
            join_terms(
                [*guards, build_membership_test(dialect, TEXT_COLUMN, text_sql, spellings)], "AND"
            ),
            format_sql_value(dialect, column, value),
        )
        for value, spellings in spellings_by_value.items()
    ]
    if column.data_type == "text":
        return format_case(when_clauses, text_sql)
    if column.data_type == "boolean":
        lower_case_sql = _build_lower_case_text(dialect, source_sql)
        when_clauses += [
            (
                build_membership_test(dialect, TEXT_COLUMN, lower_case_sql, spellings),
                dialect.boolean_literals[value],
            )
            for value, spellings in _BOOLEAN_SPELLINGS.items()
        ]
        when_clauses += [
            (test, dialect.boolean_literals[value])
            for value, test in _build_scalar_boolean_tests(dialect, source_sql).items()
        ]
        return format_case(when_clauses, "NULL")
    template = (
        dialect.conversions.as_date if column.data_type == "date" else dialect.conversions.as_number
    )
    value_sql = template.format(x=source_sql)
    if column.written_as:
        build_plain_operand = partial(build_operand, dialect, Column("", column.data_type))
        value_sql = build_formatted_operand(
            dialect, column, source_sql, build_plain_operand, is_stored_as_text
        )
    if column.data_type == "date":
        if not column.written_as:
            when_clauses.append(_build_utc_date_clause(dialect, source_sql))
        return format_case(when_clauses, value_sql)
    # The decimal text of a threshold must equal it, even if the engine parses that text inexactly.
    when_clauses += [
        (
            join_terms([*guards, f"{value_sql} = {format_float(dialect, threshold)}"], "AND"),
            format_exact_number(dialect, threshold),
        )
        for threshold in map(float, compared_values)
        if dialect.has_inexact_float_parser and may_parse_inexactly(threshold)
    ]
    return format_case(when_clauses, value_sql)


def _build_text_type_guards(
    dialect: Dialect, column: Column, source_sql: str, is_stored_as_text: bool
) -> list[str]:
    """Return the dialect's test that the column stores text, as a list of zero or one terms."""
    syntax = get_storage_syntax(dialect)
    template = syntax.has_text_type if syntax.fast_text_test is None else syntax.fast_text_test
    if column.data_type == "number" and not column.written_as:
        template = syntax.has_numeric_text or template
    return [template.format(x=source_sql)] if template and not is_stored_as_text else []
