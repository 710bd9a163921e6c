"""Parse a literal in rule text as a number, date, boolean, category or class label."""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from lark import Token

from id3gen.base.errors import Id3genError
from id3gen.rules.columns import Column, DataType, to_day_number
from id3gen.rules.grammar import create_parse_error
from id3gen.rules.input_format import NumberFormat
from id3gen.rules.ruleset import Label
from id3gen.rules.value_sets import Value

_NUMBER_PATTERN = re.compile(
    r"([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,4})?) ?([km]?)", re.IGNORECASE | re.ASCII
)
_LEADING_ZERO_PATTERN = re.compile(r"0\d")
_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
_SURROGATE_PATTERN = re.compile(r"[\ud800-\udfff]")
_MAX_EXACT_DIGITS = 15
_SUFFIX_MULTIPLIERS = {"": 1, "k": 1000, "m": 1_000_000}
_BOOLEANS = {"true": True, "false": False}
_EXPECTED_SYNTAX = {
    "number": "a number such as 20000, 0.35 or 20K",
    "date": "a date such as 2024-01-31",
    "boolean": "true or false",
}


@dataclass(frozen=True)
class SourceLiteral:
    """A sequence of bare words or a quoted string, with its location in the file."""

    text: str
    is_quoted: bool
    source: str
    first_token: Token

    @staticmethod
    def from_tokens(tokens: list[Token], source: str) -> SourceLiteral:
        first_token = tokens[0]
        if any(map(_SURROGATE_PATTERN.search, tokens)):
            raise create_parse_error(source, first_token, "this text has a lone surrogate.")
        if first_token.type != "STRING":
            return SourceLiteral(" ".join(tokens), False, source, first_token)
        if first_token[0] != '"':
            return SourceLiteral(first_token[1:-1].replace("''", "'"), True, source, first_token)
        try:
            text = json.loads(first_token, strict=False)
            text.encode()  # Reject lone surrogates.
        except ValueError:
            message = r"this string has an invalid escape sequence. Write \\ for a backslash."
            raise create_parse_error(source, first_token, message) from None
        return SourceLiteral(text, True, source, first_token)

    def create_error(self, message: str) -> Id3genError:
        return create_parse_error(self.source, self.first_token, message)

    def parse_number(self) -> float | None:
        """Return None if `text` is not a number. Raise an error if a float would lose digits."""
        if self.text.isascii() and self.text.isdigit() and len(self.text) <= _MAX_EXACT_DIGITS:
            return float(self.text)  # Most numbers in a file are row counts.
        match = _NUMBER_PATTERN.fullmatch(self.text)
        if not match:
            return None
        exact_value = Decimal(match[1]) * _SUFFIX_MULTIPLIERS[match[2].lower()]
        if not _is_exact_float(exact_value):
            raise self.create_error(
                f"{self.text[:40]} has more digits than a 64-bit float holds, so not every "
                "output format could compare it exactly. Round it, or quote it if it is a code."
            )
        return float(exact_value) + 0.0  # Normalize -0.0.

    def parse_day_number(self) -> float | None:
        with suppress(ValueError):
            if _DATE_PATTERN.fullmatch(self.text):
                return to_day_number(date.fromisoformat(self.text))
        return None

    def infer_data_type(self, is_bound: bool = False) -> DataType:
        """Infer the data type from the syntax. `01` and `"1"` are text unless `is_bound`."""
        if self.is_quoted and not is_bound:
            return "text"
        if self.first_token.type == "GROUPED_NUMBER":
            return "number"
        if _NUMBER_PATTERN.fullmatch(self.text) and (
            is_bound or not _LEADING_ZERO_PATTERN.match(self.text)
        ):
            return "number"
        if _DATE_PATTERN.fullmatch(self.text):
            return "date"
        return "boolean" if self.text.lower() in _BOOLEANS else "text"

    def parse_value(self, column: Column) -> Value:
        """Return `text` as a value of the data type of `column`, or raise an error."""
        value: Value | None
        if span := column.parse_in_notation(self.text):
            return span[0]
        match column.data_type:
            case "text":
                if not self.text:
                    message = "the empty string is a missing value. Write IS MISSING."
                    raise self.create_error(message)
                return self.text
            case "boolean":
                value = _BOOLEANS.get(self.text.lower())
            case "number":
                value = self.parse_number()
                # With a decimal comma, 1.234 would mean one number here and another in the table.
                number_format = column.input_format
                if (
                    value is None
                    and isinstance(number_format, NumberFormat)
                    and number_format.decimal_mark == "."
                ):
                    value = number_format.parse_text(self.text)
                    value = value if value is None or math.isfinite(value) else None
            case "date":
                value = self.parse_day_number()
        if value is None:
            expected = _EXPECTED_SYNTAX[column.data_type]
            if column.format_in_notation(0.0):
                expected = f"a value written as {column.written_as[0]}"
            raise self.create_error(
                f"expected {expected} for the {column.data_type} "
                f"column {column.name!r}, but found {self.text[:80]!r}"
            )
        return value

    def parse_label(self) -> Label:
        """Return `text` as a class label: `true` is a bool, `1` an int and `1.0` a float."""
        data_type = self.infer_data_type()
        if data_type == "boolean":
            return _BOOLEANS[self.text.lower()]
        if data_type == "number" and not self.text[-1].isalpha():
            if re.fullmatch(r"[-+]?\d{1,30}", self.text):
                return int(self.text)
            if re.fullmatch(r"[-+]?\d{1,4000}", self.text) and not _is_exact_float(
                Decimal(self.text)
            ):
                return int(self.text)
            if (number := self.parse_number()) is not None:
                return number
        return self.text


def parse_literal(node: Any, source: str) -> SourceLiteral:
    """Return the literal of a token, or of a tree of tokens."""
    return SourceLiteral.from_tokens([node] if isinstance(node, Token) else node.children, source)


def parse_literal_list(node: Any, source: str) -> list[SourceLiteral]:
    return [parse_literal(child, source) for child in node.children] if node else []


def _is_exact_float(value: Decimal) -> bool:
    """Return whether a float equals `value`, or prints as it."""
    number = float(value)
    return math.isfinite(number) and value in (number, Decimal(repr(number)))
