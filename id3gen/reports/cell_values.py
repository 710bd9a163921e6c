"""Convert a cell to text, undoing a spreadsheet's conversion to a number, date or boolean."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from unicodedata import normalize

from id3gen.reports.sheet_reader import Cell, CellValue
from id3gen.reports.workbook_syntax import ANY_VALUE
from id3gen.rules.columns import Column, to_day_number
from id3gen.rules.formatting import format_label, format_number, format_value


def read_raw_text(cell: Cell) -> str:
    return normalize("NFC", _format_value(cell.read_value()))


def read_text(cell: Cell | None) -> str:
    """Return the text of `cell` on one line. A missing cell, or `-`, gives the empty string."""
    text = re.sub(r"[\r\n]+", " ", read_raw_text(cell)).strip() if cell else ""
    return "" if text == ANY_VALUE else text


def read_condition_text(cell: Cell, column: Column | None) -> str:
    """Return the text of a cell under the input `column`, which is None if it is undeclared."""
    value = cell.read_value()
    if isinstance(value, str) or column is None:
        return read_text(cell)
    if column.data_type == "text":
        return format_label(_find_category(cell, column, value))
    if isinstance(value, date) and column.data_type == "date":
        return format_value(column, to_day_number(value))
    if isinstance(value, time | timedelta):
        return format_number(_convert_to_seconds(value))
    return read_text(cell)


def _find_category(cell: Cell, column: Column, value: CellValue) -> str:
    """Return the category that was typed as `value`: `01` becomes 1, and `true` becomes TRUE."""
    text = _format_value(value)
    matches = [name for name in column.categories if _is_converted_to(name, value)]
    if len(matches) == 1:
        return matches[0]
    if matches or isinstance(value, date | time | timedelta):
        raise cell.create_error(
            f"the spreadsheet converted this cell to {text}, which does not identify a category of "
            f'{column.name!r}. Type the category in quotes, as in "01".'
        )
    return text


def _is_converted_to(category: str, value: CellValue) -> bool:
    if isinstance(value, int | float) and not isinstance(value, bool):
        with suppress(ValueError):
            return float(category) == value
    return category.casefold() == _format_value(value)


def _format_value(value: CellValue) -> str:
    match value:
        case str():
            return value
        case bool():
            return format_label(value)
        case int() | float():
            return format_number(value)
        case datetime() if value.time() == time():
            return value.date().isoformat()
    return str(value)


def _convert_to_seconds(value: time | timedelta) -> float:
    if isinstance(value, time):
        value = datetime.combine(date.min, value) - datetime.combine(date.min, time())
    return value.total_seconds()
