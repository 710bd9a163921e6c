"""Write columns of cells as a worksheet that prints legibly."""

import math
from collections.abc import Sequence
from functools import cache
from textwrap import wrap
from typing import Any, Literal, NamedTuple

from wcwidth import width

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_number, format_percent

PERCENT_FORMAT = "0.0%"
MAX_CELL_LENGTH = 32_767

_MIN_COLUMN_WIDTH, _COLUMN_PADDING = 9, 4
_LINE_HEIGHT, _MAX_ROW_HEIGHT = 15, 409
# In characters. A landscape page holds this many at about 60% scale, which is still legible.
_MAX_PAGE_WIDTH = 200
_HEADER_COLORS_BY_ROLE = {"input": "#dce8f6", "output": "#fdf0d0", "": "#eceef2"}


class SheetColumn(NamedTuple):
    """One column of a sheet."""

    title: str
    cells: Sequence[str | float | None]
    number_format: str = "General"
    role: Literal["input", "output", ""] = ""
    max_width: int = 48

    def format_cell(self, row_index: int) -> str:
        """Return the cell at `row_index`, formatted approximately as a spreadsheet displays it."""
        cell = self.cells[row_index]
        if cell is None or isinstance(cell, str):
            return cell or ""
        is_percent = self.number_format == PERCENT_FORMAT
        return format_percent(cell) if is_percent else format_number(cell)


def add_sheet(workbook: Any, name: str, columns: list[SheetColumn]) -> None:
    """Add a sheet with no autofilter, because sorting would change which rule matches first."""
    sheet = workbook.add_worksheet(name)
    line_counts = [1] * (len(columns[0].cells) + 1)
    count_lines = cache(_count_wrapped_lines)
    column_widths = list(map(_compute_column_width, columns))
    for column_index, column in enumerate(columns):
        style = {"text_wrap": True, "valign": "top"}
        border = {"border": 1, "border_color": "#d0d5dd"}
        header_style = {"bold": True, "bg_color": _HEADER_COLORS_BY_ROLE[column.role]}
        # The text format keeps typed text such as "=x" or "1-5" from becoming a formula or date.
        is_text = all(cell is None or isinstance(cell, str) for cell in column.cells)
        empty_style = style | {"num_format": "@" if is_text else column.number_format}
        header_format = workbook.add_format(style | border | header_style | {"num_format": "@"})
        # An indent separates text from the right-aligned numbers before it.
        indent = int(column_index > 0 and not column.role)
        text_format = workbook.add_format(style | border | {"num_format": "@", "indent": indent})
        number_format = workbook.add_format(empty_style | border)
        column_width = column_widths[column_index]
        sheet.set_column(column_index, column_index, column_width, workbook.add_format(empty_style))
        for row_index, cell in enumerate([column.title, *column.cells]):
            if not isinstance(cell, str):
                sheet.write(row_index, column_index, cell, number_format)
                continue
            cell_format = text_format if row_index else header_format
            if sheet.write_string(row_index, column_index, cell, cell_format):
                raise Id3genError(
                    f"column {column.title!r} exceeds a spreadsheet limit: 32,767 characters in a "
                    "cell, or 16,384 columns. Write .html or .md instead."
                )
            line_counts[row_index] = max(line_counts[row_index], count_lines(cell, column_width))
    # Not every application fits a row to its wrapped text before printing.
    for row_index, line_count in enumerate(line_counts):
        if line_count > 1:
            sheet.set_row(row_index, min(line_count * _LINE_HEIGHT, _MAX_ROW_HEIGHT))
    sheet.freeze_panes(1, 1)
    sheet.set_landscape()
    sheet.fit_to_pages(math.ceil(sum(column_widths) / _MAX_PAGE_WIDTH), 0)
    sheet.repeat_columns(0)
    sheet.repeat_rows(0)


def _compute_column_width(column: SheetColumn) -> int:
    """Return a width in characters. A title wraps rather than widen a column of numbers."""
    texts = {cell for cell in column.cells if isinstance(cell, str)}
    texts.update([column.title] if texts else column.title.split())
    text_width = max(map(width, texts), default=0)
    padded_width = text_width + max(_COLUMN_PADDING, text_width // 8)
    return min(max(padded_width, _MIN_COLUMN_WIDTH), column.max_width)


def _count_wrapped_lines(text: str, column_width: int) -> int:
    """Estimate generously: upper-case letters are wider than the digit that defines a width."""
    line_width = column_width - max(2, column_width // 10)
    return sum(
        len(wrap(line, max(1, line_width * len(line) // max(1, width(line))))) or 1
        for line in text.split("\n")
    )
