"""SQL that builds a number, an ISO date or seconds from the parts of a formatted text."""

from collections.abc import Mapping, Sequence

from id3gen.emit.code_layout import CLAUSE_BREAK, SOFT_BREAK, join_with_commas
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_string
from id3gen.emit.sql.parsing_syntax import PARSING_SYNTAX
from id3gen.rules.clock_notation import FIELD_SECONDS
from id3gen.rules.columns import EPOCH
from id3gen.rules.date_notation import MONTH_ABBREVIATIONS, SERIAL_NUMBER_EPOCH
from id3gen.rules.number_notation import NumberNotation


def join_clauses(when_clauses: Sequence[tuple[str, str]], else_result: str = "") -> str:
    """Return a CASE over pairs of a condition and a result, with each on a line of its own."""
    lines = [f"WHEN {test}{CLAUSE_BREAK}THEN {result}" for test, result in when_clauses]
    return CLAUSE_BREAK.join(
        ["CASE", *lines, *([f"ELSE {else_result}"] if else_result else []), "END"]
    )


def concatenate_texts(dialect: Dialect, terms: Sequence[str]) -> str:
    if dialect.concatenation.isalpha():
        return f"{dialect.concatenation}({join_with_commas(terms)})"
    return f"{SOFT_BREAK}{dialect.concatenation} ".join(terms)


def replace_texts(dialect: Dialect, text_sql: str, replacements: Mapping[str, str]) -> str:
    for old, new in replacements.items():
        text_sql = f"REPLACE({text_sql}, {format_string(dialect, old)}, '{new}')"
    return text_sql


def build_plain_number_text(dialect: Dialect, notation: NumberNotation, text_sql: str) -> str:
    """Return SQL for `text_sql`, which fits `notation`, as the text of a plain number."""
    terms = [replace_texts(dialect, text_sql, notation.replacements)]
    if notation.is_negative:
        terms.insert(0, "'-'")
    if notation.exponent:
        terms.append(f"'e{notation.exponent}'")
    return concatenate_texts(dialect, terms) if len(terms) > 1 else terms[0]


def build_iso_text(dialect: Dialect, fields: Mapping[str, str], century_start: int) -> str:
    """Return SQL for ISO text. In `fields`, days and months have two digits and names 3 letters."""
    if short_year := fields.get("short_year"):
        century, first_year = divmod(century_start, 100)
        century_sql = (
            f"CASE WHEN {short_year} < '{first_year:02}'{SOFT_BREAK}"
            f"THEN '{century + 1}' ELSE '{century}' END"
        )
        year_terms = [century_sql, short_year]
    else:
        year_terms = [fields["year"]]
    if "month_name" in fields:
        month = _map_to_months(fields["month_name"], MONTH_ABBREVIATIONS)
    else:
        month = fields.get("month") or _map_to_months(fields["quarter"], "1234")
    day_terms = ["'-'", fields["day"]] if "day" in fields else ["'-01'"]
    return concatenate_texts(dialect, [*year_terms, "'-'", month, *day_terms])


def _map_to_months(text_sql: str, names: Sequence[str]) -> str:
    months = range(1, 13, 12 // len(names))
    clauses = [
        f"WHEN '{name}' THEN '{month:02}'" for name, month in zip(names, months, strict=True)
    ]
    return SOFT_BREAK.join([f"CASE {text_sql}", *clauses, "END"])


def build_serial_date(dialect: Dialect, number_sql: str) -> str:
    """Return the date operand for a spreadsheet's day number."""
    epoch_sql = dialect.date_literal.replace("{x}", EPOCH.isoformat())
    days_sql = f"({number_sql} - {(EPOCH - SERIAL_NUMBER_EPOCH).days})"
    return PARSING_SYNTAX[dialect.name].add_days.format(x=epoch_sql, days=days_sql)


def build_utc_minutes(numbers: Mapping[str, str], tests: Mapping[str, str]) -> str:
    """Return the minutes from the start of the day as written to a time with an offset, in UTC.

    `tests` has `is_pm`, `is_twelve`, which holds for 12 AM and 12 PM, and `is_negative`.
    """
    return SOFT_BREAK.join(
        [
            f"({numbers['hour']} * 60",
            f"+ {numbers['minute']}",
            f"+ CASE WHEN {tests['is_pm']} THEN 720 ELSE 0 END",
            f"- CASE WHEN {tests['is_twelve']} THEN 720 ELSE 0 END",
            f"+ CASE WHEN {tests['is_negative']} THEN 1 ELSE -1 END",
            f"* ({numbers['offset_hour']} * 60",
            f"+ {numbers['offset_minute']}))",
        ]
    )


def build_seconds(numbers: Mapping[str, str], tests: Mapping[str, str]) -> str:
    """Add up the `numbers` of a clock time as `ClockNotation.parse_text` does.

    `tests` may have a test for `is_negative`, or tests for `is_pm` and `is_twelve`.
    """
    terms = [
        f"{numbers[field]} * {unit_seconds}" if unit_seconds > 1 else numbers[field]
        for field, unit_seconds in FIELD_SECONDS.items()
        if field in numbers
    ]
    if "is_pm" in tests:
        terms.append(
            f"(CASE WHEN {tests['is_pm']} THEN 43200 ELSE 0 END{SOFT_BREAK}"
            f"- CASE WHEN {tests['is_twelve']} THEN 43200 ELSE 0 END)"
        )
    seconds = f"{SOFT_BREAK}+ ".join(terms)
    if "is_negative" in tests:
        return f"CASE WHEN {tests['is_negative']} THEN -1 ELSE 1 END{SOFT_BREAK}* ({seconds})"
    return seconds
