"""SQL that parses formatted text with regular expressions."""

from dataclasses import dataclass

from id3gen.emit.code_layout import SOFT_BREAK
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.field_assembly import (
    build_iso_text,
    build_plain_number_text,
    build_seconds,
    build_serial_date,
    build_utc_minutes,
    concatenate_texts,
)
from id3gen.emit.sql.literals import format_string
from id3gen.emit.sql.parsing_syntax import ParsingSyntax
from id3gen.rules.clock_notation import FIELD_SECONDS, ClockNotation
from id3gen.rules.date_notation import DateNotation
from id3gen.rules.input_format import ClockFormat, DateFormat, InputFormat, NumberFormat
from id3gen.rules.notation_patterns import NotationElement
from id3gen.rules.number_notation import NumberNotation


@dataclass(frozen=True)
class RegexParser:
    dialect: Dialect
    syntax: ParsingSyntax
    text_sql: str
    """Trimmed text, in lower case if it may have a name or AM in it."""

    def list_clauses(self, input_format: InputFormat) -> list[tuple[str, str]]:
        """Return for each notation a test that the text fits it, and SQL for the value."""
        match input_format:
            case NumberFormat(notations):
                clauses = [(item.pattern, self._build_number(item)) for item in notations]
            case DateFormat(notations):
                clauses = [(item.build_pattern(), self._build_date(item)) for item in notations]
            case ClockFormat(notations):
                clauses = [(item.build_pattern(), self._build_seconds(item)) for item in notations]
        return [(self.build_match_test(pattern), value) for pattern, value in clauses]

    def build_match_test(self, pattern: str) -> str:
        """Return a test that `pattern`, which has no `|` outside groups, matches the whole text."""
        literal = format_string(self.dialect, f"^{pattern}$")
        template = self.syntax.matches.replace(" {pattern}", f"{SOFT_BREAK}{{pattern}}")
        return template.format(x=self.text_sql, pattern=literal)

    def _build_number(self, notation: NumberNotation) -> str:
        return self._cast_to_float(build_plain_number_text(self.dialect, notation, self.text_sql))

    def _cast_to_float(self, text_sql: str) -> str:
        return self.syntax.as_float.format(x=text_sql)

    def _extract_fields(self, elements: tuple[NotationElement, ...]) -> dict[str, str]:
        fields, prefix = {}, "^"
        for element in elements:
            field = "[a-z][a-z][a-z]" if element.field == "month_name" else element.skip_pattern
            patterns = {"pattern": f"{prefix}({field})", "prefix": prefix, "field": field}
            literals = {name: format_string(self.dialect, text) for name, text in patterns.items()}
            fields[element.field] = self.syntax.extract_group.format(x=self.text_sql, **literals)
            prefix += element.skip_pattern
        return fields

    def _build_date(self, notation: DateNotation) -> str:
        fields = self._extract_fields(notation.text_elements)
        if "serial" in fields:
            return build_serial_date(self.dialect, self._cast_to_float(fields["serial"]))
        for name in fields.keys() & {"day", "month"}:
            fields[name] = self.syntax.pad_to_two_digits.format(x=fields[name])
        iso_sql = build_iso_text(self.dialect, fields, notation.century_start)
        date_sql = self.syntax.as_date.format(x=iso_sql)
        if not notation.has_offset:
            return date_sql
        fields["offset_minute"] = concatenate_texts(self.dialect, ["'0'", fields["offset_minute"]])
        numbers = {name: self._cast_to_float(text_sql) for name, text_sql in fields.items()}
        has_meridiem = self.build_match_test(".*[ap]m ?[-+][0-9:]+")
        tests = {
            "is_pm": f"{fields['half']} = 'p'",
            "is_twelve": f"{fields['hour']} = '12' AND {has_meridiem}",
            "is_negative": f"{fields['offset_sign']} = '-'",
        }
        days_sql = f"FLOOR({build_utc_minutes(numbers, tests)} / 1440)"
        return self.syntax.add_days.format(x=date_sql, days=days_sql)

    def _build_seconds(self, notation: ClockNotation) -> str:
        fields = self._extract_fields(notation.elements)
        numbers = {
            name: self._cast_to_float(fields[name]) for name in fields if name in FIELD_SECONDS
        }
        tests = {}
        if "sign" in fields:
            tests["is_negative"] = f"{self.syntax.substring_function}({self.text_sql}, 1, 1) = '-'"
        if "meridiem" in fields:
            tests["is_pm"] = f"{fields['meridiem']} = 'pm'"
            tests["is_twelve"] = f"{fields['hours']} = '12'"
        return build_seconds(numbers, tests)
