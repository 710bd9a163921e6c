"""Define the functions that read dates, and text in the notations of `written as`.

A template supplies two primitives. `match_fields(pattern, text, fields)` matches lower-case text,
and converts each group to a number, by `FIELD_WORDS` if that has its first three characters.
`read_decimal(pattern, text, replacements, exponent)` returns NaN if the text does not match.
"""

import math
import re
from typing import NamedTuple

from id3gen.emit.languages.conditions import format_ordered_value
from id3gen.emit.languages.inputs import InputField
from id3gen.emit.languages.writer import ProgramWriter
from id3gen.rules.clock_notation import FIELD_SECONDS, ClockNotation
from id3gen.rules.columns import Column
from id3gen.rules.date_notation import MONTH_ABBREVIATIONS, SERIAL_NUMBER_EPOCH, DateNotation
from id3gen.rules.input_format import parse_input_format
from id3gen.rules.number_notation import NumberNotation
from id3gen.rules.text_matching import BOOLEAN_WORDS, NULL_SPELLINGS
from id3gen.rules.value_sets import Value

FIELD_WORDS = {
    **{name: number for number, name in enumerate(MONTH_ABBREVIATIONS, 1)},
    **{"": 0, "+": 0, "-": 1, "a": 1, "am": 1, "p": 2, "pm": 2},
}
MAX_NOTATION_LENGTH = 400
"""A matcher that backtracks by recursion rejects longer text."""
_IGNORED_FIELDS = ("weekday", "ordinal")
_PLAIN_NOTATIONS = {"number": "1234.5", "date": "YYYY-MM-DD"}
_GROUP_START = re.compile(r"\\.|\[[^\]]*\]|(\((?:\?P<(\w+)>)?)")
_MINUTES_PER_DAY = 1_440

type _Notation = NumberNotation | DateNotation | ClockNotation


class Parser(NamedTuple):
    field: InputField
    arguments: str
    """The spellings, their values, and the function that reads any other text."""


def list_notations(column: Column) -> list[_Notation]:
    """Return the notations of `column`, and the plain one if it applies."""
    if column.data_type not in _PLAIN_NOTATIONS:
        return []
    notations: list[_Notation] = [*column.input_format.notations] if column.input_format else []
    if not notations or column.data_type == "date":
        plain_notation = _PLAIN_NOTATIONS[column.data_type]
        notations += parse_input_format(column.data_type, (plain_notation,)).notations
    return notations


def define_parser(code: ProgramWriter, field: InputField) -> Parser:
    column, language = field.column, code.language
    calls = []
    for number, notation in enumerate(list_notations(column), 1):
        calls.append(_define_notation(code, f"{field.stem}_notation_{number}", notation))
    name = f"read_text_of_{field.stem}"
    comment = "Returns the value in the first notation that matches, or NaN."
    with code.define(name, {"text": "text"}, "double", comment):
        if len(calls) > 1:
            code.declare("double", "value", calls[0], is_mutable=True)
            for call in calls[1:]:
                code.write_if(language.is_nan.format("value"), f"value = {call}")
        code.write(f"return {'value' if len(calls) > 1 else calls[0] if calls else language.nan}")
    spellings = _list_spellings(column)
    indexes = {text: index for index, text in enumerate(spellings)}
    values = (
        math.nan if value is None else float(format_ordered_value(column, value))
        for value in spellings.values()
    )
    table = code.add_numbers(f"values_of_{field.stem}", "double", values, "NaN is missing.")
    arguments = [
        code.add_lookup(f"spellings_of_{field.stem}", indexes, "Indexes into the last table."),
        language.array_argument.format(table),
        language.function_reference.format(language.name_variable(name)),
    ]
    return Parser(field, ", ".join(arguments))


def _list_spellings(column: Column) -> dict[str, Value | None]:
    words = BOOLEAN_WORDS.items() if column.data_type == "boolean" else ()
    cases = (str.lower, str.upper, str.title)
    spellings = {convert_case(word): value for word, value in words for convert_case in cases}
    return {**dict.fromkeys(("", *NULL_SPELLINGS)), **spellings, **dict(column.spellings)}


def _define_notation(code: ProgramWriter, stem: str, notation: _Notation) -> str:
    """Define a function that reads text in `notation`, and return its call."""
    language, is_number = code.language, isinstance(notation, NumberNotation)
    source = notation.pattern if is_number else notation.build_pattern(names_groups=True)  # type: ignore[union-attr]
    pattern = language.format_text(f"^{_GROUP_START.sub(_convert_group_start, source)}$")
    pattern = code.add_table(f"pattern_of_{stem}", "pattern", [pattern], "")
    with code.define(f"read_{stem}", {"text": "text"}, "double", "Returns NaN for other text."):
        if isinstance(notation, NumberNotation):
            texts = [text for pair in notation.replacements.items() for text in pair]
            table = code.add_texts(f"replacements_of_{stem}", texts, "Pairs of old and new text.")
            exponent = language.format_text(f"e{notation.exponent}" if notation.exponent else "")
            call = code.format_call("read_decimal", pattern, "text", table, exponent)
            code.write(f"return {'-' * notation.is_negative}{call}")
        else:
            names = [name for name in notation.fields if name not in _IGNORED_FIELDS]
            array = code.declare_array("double", "fields", len(names))
            call = code.format_call("match_fields", pattern, "text", array)
            code.write_if(f"!{call}", f"return {language.nan}")
            fields = {name: f"fields[{index}]" for index, name in enumerate(names)}
            if isinstance(notation, DateNotation):
                _write_date(code, notation, fields)
            else:
                _write_seconds(code, fields)
    return code.format_call(f"read_{stem}", "text")


def _convert_group_start(match: re.Match[str]) -> str:
    """Make the fields the only capturing groups."""
    if not match[1]:
        return match[0]
    return "(" if match[2] and match[2] not in _IGNORED_FIELDS else "(?:"


def _write_seconds(code: ProgramWriter, fields: dict[str, str]) -> None:
    code.declare("double", "seconds", "0.0", is_mutable=True)
    for name, unit_seconds in FIELD_SECONDS.items():
        if name in fields:
            code.write(f"seconds += {fields[name]} * {unit_seconds}")
    equals = code.language.equals
    if "meridiem" in fields:
        is_pm = f"{fields['meridiem']} {equals} {FIELD_WORDS['pm']}"
        code.write_if(f"{is_pm} && {fields['hours']} < 12", "seconds += 43200")
        is_am = f"{fields['meridiem']} {equals} {FIELD_WORDS['am']}"
        code.write_if(f"{is_am} && {fields['hours']} {equals} 12", "seconds -= 43200")
    if "sign" in fields:
        code.write_if(f"{fields['sign']} {equals} {FIELD_WORDS['-']}", "return -seconds")
    code.write("return seconds")


def _write_date(code: ProgramWriter, notation: DateNotation, fields: dict[str, str]) -> None:
    integers = {name: code.language.to_int.format(value) for name, value in fields.items()}
    if "serial" in fields:
        epoch = SERIAL_NUMBER_EPOCH.timetuple()[:3]
        code.write(f"return {code.format_call('build_date', *epoch, integers['serial'])}")
        return
    if "short_year" in fields:
        start = notation.century_start
        code.declare("int", "year", f"{start // 100 * 100} + {integers['short_year']}", True)
        code.write_if(f"year < {start}", "year += 100")
    if "quarter" in fields:
        code.declare("int", "month", f"{integers['quarter']} * 3", is_mutable=True)
        code.write("month -= 2")
    year = integers.get("year", "year")
    month = integers.get("month") or integers.get("month_name", "month")
    shift = _write_utc_shift(code, fields) if notation.has_offset else 0
    call = code.format_call("build_date", year, month, integers.get("day", 1), shift)
    code.write(f"return {call}")


def _write_utc_shift(code: ProgramWriter, fields: dict[str, str]) -> str:
    """Return the expression of the days from the date as written to the date in UTC."""
    language, equals = code.language, code.language.equals
    code.declare("double", "hour", fields["hour"], is_mutable=True)
    with code.open_while(f"{fields['half']} > 0 && hour >= 12"):
        code.write("hour -= 12")
    code.write_if(f"{fields['half']} {equals} {FIELD_WORDS['p']}", "hour += 12")
    code.declare("double", "offset", f"{fields['offset_hour']} * 60", is_mutable=True)
    code.write(f"offset += {fields['offset_minute']}")
    code.write_if(f"{fields['offset_sign']} {equals} {FIELD_WORDS['-']}", "offset = -offset")
    code.declare("double", "minutes", "hour * 60", is_mutable=True)
    code.write(f"minutes += {fields['minute']} - offset")
    code.declare("double", "shift", language.floor.format(f"minutes / {_MINUTES_PER_DAY}"))
    return language.to_int.format("shift")


def define_date_builder(code: ProgramWriter) -> None:
    language, equals = code.language, code.language.equals
    lengths = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
    table = code.add_numbers("month_lengths", "int", [0, *lengths], "By month, from 1.")
    comment = "Returns the length of a month in the Gregorian calendar."
    with code.define("count_days", {"year": "int", "month": "int"}, "int", comment):
        code.declare("int", "leap", "year % 4", is_mutable=True)
        code.declare("int", "century", "year % 100")
        code.write_if(f"century {equals} 0", "leap = year % 400")
        code.write_if(f"month {equals} 2 && leap {equals} 0", "return 29")
        code.write(f"return {table}[month]")
    length = code.format_call("count_days", "year", "month")
    comment = "Returns the date plus shift days as YYYYMMDD, or NaN if there is no such date."
    with code.define(
        "build_date",
        {"year": "int", "month": "int", "day": "int", "shift": "int"},
        "double",
        comment,
    ):
        condition = f"month < 1 || month > 12 || day < 1 || day > {length}"
        code.write_if(condition, f"return {language.nan}")
        code.write("day += shift")
        with code.open_while("day < 1"):
            code.write("month--")
            with code.open_if("month < 1"):
                code.write("month = 12")
                code.write("year--")
            code.write(f"day += {length}")
        with code.open_while(f"day > {length}"):
            code.write(f"day -= {length}")
            code.write("month++")
            with code.open_if("month > 12"):
                code.write("month = 1")
                code.write("year++")
        code.write_if("year < 1 || year > 9999", f"return {language.nan}")
        code.write("day += month * 100")
        code.write("day += year * 10000")
        code.write("return " + language.to_double.format("day"))
