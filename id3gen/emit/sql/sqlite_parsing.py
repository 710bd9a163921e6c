"""SQL that parses formatted text in SQLite, which has GLOB but no regular expressions.

A subquery names the text `s`. GLOB has no optional parts, so each layout gets its own pattern.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from id3gen.emit.code_layout import CLAUSE_BREAK, SOFT_BREAK, join_with_commas
from id3gen.emit.sql.dialects import SQLITE
from id3gen.emit.sql.field_assembly import (
    build_iso_text,
    build_plain_number_text,
    build_seconds,
    build_serial_date,
    build_utc_minutes,
    join_clauses,
    replace_texts,
)
from id3gen.emit.sql.literals import format_string, join_terms
from id3gen.rules.clock_notation import ClockNotation
from id3gen.rules.date_notation import WEEKDAY_ABBREVIATIONS, DateNotation
from id3gen.rules.input_format import ClockFormat, DateFormat, InputFormat, NumberFormat
from id3gen.rules.notation_patterns import DIGIT, NotationElement
from id3gen.rules.number_notation import NumberNotation

_DIGITS = "'0123456789'"
_LETTERS = "'abcdefghijklmnopqrstuvwxyz'"
_SEXAGESIMAL = f":[0-5]{DIGIT}"
_WITHOUT_TIME_OF_DAY = join_clauses(
    [
        (
            "s GLOB '*:*'"
            f"{SOFT_BREAK}AND ltrim(ltrim(substr(s, instr(s, ':')), '0123456789:.,'), ' apm')"
            f"{SOFT_BREAK}NOT IN ('', 'z', 'utc', 'gmt', '+00', '+0000', '+00:00', '-0000')",
            "NULL",
        ),
        (
            f"s GLOB '*[t ]{DIGIT}:{DIGIT * 2}*' OR s GLOB '*[t ]{DIGIT * 2}:{DIGIT * 2}*'",
            f"rtrim(rtrim(substr(s, 1, instr(s, ':') - 1), {_DIGITS}), 't, ')",
        ),
        (f"s GLOB '*:{DIGIT}*:{DIGIT * 2}*'", "substr(s, 1, instr(s, ':') - 1)"),
    ],
    "s",
)


def build_sqlite_value(input_format: InputFormat, text_sql: str) -> str:
    """Return SQL for the value of `text_sql`, which is NULL if no notation fits."""
    source = f"(SELECT {text_sql} AS s)"
    match input_format:
        case NumberFormat():
            values = [_build_number(notation, source) for notation in input_format.notations]
        case DateFormat():
            values = [_build_date(notation, source) for notation in input_format.notations]
        case ClockFormat():
            values = [_build_seconds(notation, source) for notation in input_format.notations]
    return values[0] if len(values) == 1 else f"COALESCE({f',{CLAUSE_BREAK}'.join(values)})"


def _select_value(value: str, source: str, tests: Sequence[str] = ()) -> str:
    where = [f"WHERE {join_terms(tests, 'AND')}"] if tests else []
    return f"({CLAUSE_BREAK.join([f'SELECT {value}', f'FROM {source}', *where])})"


def _select_columns(columns: str, source: str, tests: Sequence[str] = ()) -> str:
    """Return a FROM item. If SQLite flattened it, each use of a column would compute it again."""
    return f"{_select_value(columns, source, tests)[:-1]}{SOFT_BREAK}{SQLITE.subquery_fence})"


def _format_glob(text_sql: str, pattern: str, operator: str = "GLOB") -> str:
    return f"{text_sql} {operator} {format_string(SQLITE, pattern)}"


def _build_number(notation: NumberNotation, source: str) -> str:
    digits = replace_texts(SQLITE, "s", dict.fromkeys(notation.affixes, ""))
    plain_text = build_plain_number_text(SQLITE, notation, "s")
    columns = f"s, ltrim({digits}, '+-') AS digits,{SOFT_BREAK}{plain_text} AS plain"
    separator, exponent_characters = notation.group_separator, "eE+-" * notation.allows_exponent
    rejected_patterns = [f"*[^0-9{notation.decimal_mark}{separator}{exponent_characters}]*"]
    if separator:
        short_group = f"??[^0-9{separator if notation.has_lakh_groups else ''}]"
        rejected_patterns += [f"*[^0-9{separator}]*{separator}*", f"[^1-9]*{separator}*"]
        rejected_patterns += [f"{separator}*", f"{DIGIT * 4}*{separator}*"]
        group_tests = [
            _format_glob("digits || 'x'", f"*{separator}{group}*", "NOT GLOB")
            for group in ("[^0-9]", "?[^0-9]", short_group, DIGIT * 4)
        ]
    tests = [
        f"s IN ({join_with_commas(_iter_affixed_digits(notation))})",
        # The comparison converts text only if it is a well-formed number.
        "plain = CAST(plain AS NUMERIC)",
        *(_format_glob("digits", pattern, "NOT GLOB") for pattern in rejected_patterns),
        *(group_tests if separator else []),
    ]
    return _select_value("CAST(plain AS REAL)", _select_columns(columns, source), tests)


def _iter_affixed_digits(notation: NumberNotation) -> Iterator[str]:
    prefixes, suffixes = [notation.prefix], [notation.suffix]
    if not notation.requires_affixes:
        prefixes, suffixes = ["", *prefixes], ["", *suffixes]
    if not notation.is_negative:
        prefixes = [sign + prefix for sign in ("", "-", "+") for prefix in prefixes]
        prefixes.append(f"{notation.prefix}-")
    for prefix, suffix in dict.fromkeys(product(prefixes, suffixes)):
        terms = [prefix and format_string(SQLITE, prefix), "digits"]
        yield " || ".join(filter(None, [*terms, suffix and format_string(SQLITE, suffix)]))


def _build_date(notation: DateNotation, source: str) -> str:
    if notation.has_offset:
        return _build_utc_date(notation, source)
    elements, tests = notation.elements, []
    if notation.is_all_digits:
        fraction = f"rtrim(s, {_DIGITS if 'serial' in notation.fields else "'0'"})"
        integer = (
            f"CASE WHEN s GLOB '*.?*' AND {fraction} GLOB '*.'{SOFT_BREAK}"
            "THEN substr(s, 1, instr(s, '.') - 1) ELSE s END"
        )
        source = _select_columns(f"{integer} AS s", source)
    elif not notation.period_months:
        source = _select_columns(f"{_WITHOUT_TIME_OF_DAY} AS s", source)
    if "serial" in notation.fields:
        tests = [f"(s GLOB '[3-9]{DIGIT * 3}' OR s GLOB '[1-7]{DIGIT * 4}')"]
        return _select_value(build_serial_date(SQLITE, "s"), source, tests)
    if elements[0].field == "weekday":
        weekdays = ", ".join(f"'{name}'" for name in WEEKDAY_ABBREVIATIONS)
        source = _select_columns(
            f"ltrim(s, {_LETTERS}) AS s", source, [f"substr(s, 1, 3) IN ({weekdays})"]
        )
        elements = elements[1:]
    layouts = product(*map(_list_glob_alternatives, elements))
    clauses = [_build_layout_clause(elements, layout, notation.century_start) for layout in layouts]
    iso_rows = _select_columns(f"{join_clauses(clauses)} AS iso", source)
    return _select_value("iso", iso_rows, ["iso = date(iso, '+0 days')"])


def _build_utc_date(notation: DateNotation, source: str) -> str:
    zone_sql = "ltrim(substr(s, instr(s, ':')), '0123456789:., apm')"
    without_zone = _select_columns(f"substr(s, 1, length(s) - length({zone_sql})) AS s", source)
    date_sql = _build_date(replace(notation, has_offset=False), without_zone)
    # In 31jan2024:23:30, the first colon precedes the hour.
    time_sql = (
        f"CASE WHEN s GLOB '*[t ]{DIGIT}:*' OR s GLOB '*[t ]{DIGIT * 2}:*'{SOFT_BREAK}"
        f"THEN ltrim(substr(s, instr(s, ':') - 2), 't ') ELSE substr(s, instr(s, ':') + 1) END"
    )
    texts = {
        "hour": "time",
        "minute": "substr(time, instr(time, ':') + 1, 2)",
        "offset_hour": "substr(zone, 2, 2)",
        "offset_minute": "ltrim(substr(zone, 4), ':')",
    }
    minutes = build_utc_minutes(
        {name: f"CAST({text_sql} AS INTEGER)" for name, text_sql in texts.items()},
        {
            "is_pm": "time GLOB '*pm*'",
            "is_twelve": "time GLOB '12:*[ap]m*'",
            "is_negative": "zone GLOB '-*'",
        },
    )
    modifier = _select_value(
        f"{minutes} || ' minutes'",
        _select_columns(f"{time_sql} AS time,{SOFT_BREAK}{zone_sql} AS zone", source),
        [f"zone GLOB '[-+]{DIGIT * 2}*'", "length(zone) < 7", "zone NOT GLOB '?*[^0-9:]*'"],
    )
    return f"date({date_sql},{CLAUSE_BREAK}{modifier})"


def _list_glob_alternatives(element: NotationElement) -> list[tuple[str, int]]:
    """Return the patterns of `element`, each with the length, or minimum length, of its text."""
    match element.field:
        case "":
            literal = element.token.lower()
            return [(re.sub(r"[*?]", r"[\g<0>]", literal), len(literal))]
        case "month_name":
            return [("[a-z][a-z][a-z]*", 3)]
        case "ordinal":
            return [("[snrt][tdh]", 2)]
        case "day" | "month" if element.skip_pattern.endswith("+"):
            return [(DIGIT * 2, 2), (DIGIT, 1)]
    return [(element.skip_pattern, element.skip_pattern.count(DIGIT))]


def _build_layout_clause(
    elements: Sequence[NotationElement], layout: Sequence[tuple[str, int]], century_start: int
) -> tuple[str, str]:
    """Return the test for one `layout` of `elements`, and the ISO text of what passes it."""
    tests = [_format_glob("s", "".join(pattern for pattern, _ in layout))]
    min_length, position = sum(length for _, length in layout), 1
    fields = {}
    for element, (_, length) in zip(elements, layout, strict=True):
        text_sql = f"substr(s, {position}, {length})"
        is_short = length == 1 and element.field in ("day", "month")
        fields[element.field] = f"'0' || {text_sql}" if is_short else text_sql
        if element.field == "month_name":
            tests.append(f"substr(s, {position}, length(s) - {min_length - 3}) NOT GLOB '*[^a-z]*'")
            # A name has any length, so the fields after it are counted from the end.
            position -= min_length + 1
        position += length
    return join_terms(tests, "AND"), build_iso_text(SQLITE, fields, century_start)


def _build_seconds(notation: ClockNotation, source: str) -> str:
    fields, tests, flags = notation.fields, [], {}
    time_sql, numbers = "s", {}
    if "days" in fields:
        after_days = f"ltrim(s, '-' || {_DIGITS})"
        time_sql = f"ltrim({after_days}, ' days,+')"
        tests += [
            f"CAST(s AS INTEGER) || {after_days} = s",
            f"{after_days} GLOB ' day*[ +]' || time",
        ]
        numbers["days"] = "CAST(s AS REAL)"
    elif "meridiem" in fields:
        time_sql = "rtrim(substr(s, 1, length(s) - 2))"
        tests += ["s GLOB '*[ap]m'", "CAST(time AS INTEGER) BETWEEN 1 AND 12"]
        flags = {"is_pm": "s GLOB '*pm'", "is_twelve": "s GLOB '12*'"}
    else:
        time_sql, flags = "substr(s, 1 + (s GLOB '-*'))", {"is_negative": "s GLOB '-*'"}
    first_field, *later_fields = [
        name for name in fields if name in ("hours", "minutes", "seconds")
    ]
    tail, tail_pattern = f"ltrim(time, {_DIGITS})", _SEXAGESIMAL * len(later_fields)
    tail_test = f"{tail} GLOB '{tail_pattern}'"
    if "seconds" in fields:
        tail_test = (
            f"({tail_test}{SOFT_BREAK}OR {tail} GLOB '{tail_pattern}.?*'"
            f"{SOFT_BREAK}AND time NOT GLOB '*.*[^0-9]*')"
        )
    # A cast reads the number at the start of the text.
    numbers[first_field] = "CAST(time AS REAL)"
    for index, name in enumerate(later_fields):
        numbers[name] = f"CAST(substr({tail}, {2 + 3 * index}) AS REAL)"
    return _select_value(
        build_seconds(numbers, flags),
        _select_columns(f"s, {time_sql} AS time", source),
        [*tests, f"time GLOB '{DIGIT}*'", tail_test],
    )
