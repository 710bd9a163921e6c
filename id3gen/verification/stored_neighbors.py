"""Find the values nearest to a boundary value that a column of a given type can store."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.table_schema import StoredColumn
from id3gen.rules.columns import Column
from id3gen.rules.input_format import ClockFormat, DateFormat, NumberFormat
from id3gen.rules.stored_values import match_stored_values
from id3gen.verification.boundary_values import InputValue

TEXT_KINDS = ("text", "char", "enum")

_INTEGER_BITS = {"tiny": 8, "small": 16, "medium": 24, "big": 64, "huge": 64}
_MAX_FLOAT32 = float(np.finfo(np.float32).max)
_MAX_DECIMAL_DIGITS = 38
_ARBITRARY_NUMBER = 97.0
"""Replaces a value that is no number. It is unlikely to be a category."""
_ARBITRARY_DATE = date(2000, 1, 1)


def list_stored_neighbors(
    dialect: Dialect, column: Column, stored: StoredColumn, value: InputValue
) -> list[Any]:
    """Return the stored values to test instead of `value`, the nearest first."""
    if isinstance(value, float) and math.isnan(value) and not stored.kind.startswith("float"):
        value = None
    is_missing = value is None or (value == "" and stored.kind not in (*TEXT_KINDS, "numeric"))
    if is_missing and stored.is_nullable:
        return [None]
    match stored.kind:
        case "text" | "char" | "enum":
            return [_fit_text(dialect, stored, _format_text(column, value))]
        case "date" | "timestamp" | "instant":
            return _list_times(stored, value)
        case "numeric":  # SQLite converts only the text that looks like a number.
            if isinstance(value, float | bool):
                return [value]
            text = _format_text(column, value)
            return [text if (parsed := _parse_number(text)) is None else parsed]
    number = _convert_to_number(column, value)
    match stored.kind:
        case "boolean" | "bit":
            return [bool(number)] if number in (0, 1) else [False, True]
        case "float32" | "float64":
            return _list_floats(dialect, stored, number)
        case _:
            return _list_exact_numbers(dialect, stored, number)


def _format_text(column: Column, value: InputValue) -> str:
    """Return `value` as text that the input's format reads."""
    match value, column.input_format:
        case str(), _:
            return str(value)
        case bool(), _:
            return str(value).lower()
        case date() as day, DateFormat(notations):
            return notations[0].format_date(day)
        case date() as day, _:
            return day.isoformat()
        case float() as number, ClockFormat() as clock_format if math.isfinite(number):
            return clock_format.format_seconds(float(round(number))) or ""
        case float() as number, input_format if math.isfinite(number):
            mark = input_format.decimal_mark if isinstance(input_format, NumberFormat) else "."
            return repr(number).removesuffix(".0").replace(".", mark)
    return ""


def _fit_text(dialect: Dialect, stored: StoredColumn, text: str) -> str:
    if dialect.name == "sqlite":  # It ignores a declared length.
        return text
    if dialect.name == "mysql" and not stored.collation.startswith("utf8mb4"):
        text = text.encode("ascii", "ignore").decode()
    length = re.search(r"\((\d+)\)", stored.type_name)
    if length and len(text) > int(length[1]):
        text = text[: int(length[1])].rstrip(" ")
    return text if stored.kind == "text" else text.rstrip(" ")


def _list_times(stored: StoredColumn, value: InputValue) -> list[Any]:
    day = value if isinstance(value, date) else _ARBITRARY_DATE
    if isinstance(value, str):
        with suppress(ValueError):
            day = date.fromisoformat(value)
    if stored.kind == "date":
        return [day]
    zone = UTC if stored.kind == "instant" else None
    return [datetime.combine(day, clock, zone) for clock in (time.min, time(23, 59, 59))]


def _parse_number(text: str) -> float | None:
    is_number = re.fullmatch(r" *[-+]?(\d+\.?|\d*\.\d+)([eE][-+]?\d\d?)? *", text, re.ASCII)
    return float(text) if is_number else None


def _convert_to_number(column: Column, value: InputValue) -> float:
    if isinstance(value, float | bool):
        return float(value)
    text = _format_text(column, value)
    if (number := _parse_number(text)) is not None:
        return number
    booleans = match_stored_values({text: text}).booleans
    return next((float(key == "true") for key in booleans), _ARBITRARY_NUMBER)


def _list_floats(dialect: Dialect, stored: StoredColumn, number: float) -> list[float]:
    if not math.isfinite(number):
        # SQLite stores NaN as NULL.
        can_store = dialect.non_finite_literals and (dialect.name != "sqlite" or math.isinf(number))
        return [number if can_store else _ARBITRARY_NUMBER]
    if stored.kind == "float64":
        return [number]
    nearest = np.float32(min(max(number, -_MAX_FLOAT32), _MAX_FLOAT32))
    if float(nearest) == number:
        return [number]
    limits = np.array([-_MAX_FLOAT32, _MAX_FLOAT32], np.float32)
    return [float(nearest), *np.nextafter(nearest, limits).tolist()]


def _list_exact_numbers(dialect: Dialect, stored: StoredColumn, number: float) -> list[Any]:
    """Return the integers or decimals on both sides of `number`, within the range of the type."""
    type_name, scale = stored.type_name.lower(), 0
    if stored.kind == "integer":
        sizes = (bits for size, bits in _INTEGER_BITS.items() if size in type_name)
        high = 2 ** (next(sizes, 64 if dialect.name == "sqlite" else 32) - 1) - 1
    else:
        digits = re.search(r"(\d+), ?(\d+)", type_name)
        precision, scale = map(int, digits.groups()) if digits else (_MAX_DECIMAL_DIGITS, 6)
        high = 10**precision - 1
    low = 0 if type_name.startswith("u") or "unsigned" in type_name else -high
    scaled = (
        Fraction(repr(number)) * 10**scale
        if math.isfinite(number)
        else (high if number > 0 else low)
    )
    neighbors = (round(scaled), math.floor(scaled), math.ceil(scaled))
    integers = dict.fromkeys(min(max(integer, low), high) for integer in neighbors)
    if stored.kind == "integer":
        return list(integers)
    return [Decimal(f"{integer}e-{scale}") for integer in integers]
