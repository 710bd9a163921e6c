"""Read the tables of an HTML file, which is what many systems export as `.xls`."""

from collections.abc import Collection
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

from id3gen.base.errors import Id3genError
from id3gen.base.gc_control import pause_gc
from id3gen.tables.limits import MAX_COLUMNS, MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_limit
from id3gen.tables.options import ReadOptions
from id3gen.tables.sheets import SheetCollection, SheetRows
from id3gen.tables.table import Table

type _Attributes = list[tuple[str, str | None]]

_CHUNK_CHARACTERS = 2**20
_LIMIT_REMEDY = "Save the table as CSV or Parquet."


def open_html(
    path: Path, source: str, options: ReadOptions, expected_names: Collection[str]
) -> Table:
    """Open the UTF-8 file at `path`. Its tables are sheets, which are named by number."""
    check_limit(source, path.stat().st_size, "bytes", MAX_WORKBOOK_BYTES, _LIMIT_REMEDY)
    parser = _HtmlTableParser(source)
    with path.open(encoding="utf-8-sig") as file, pause_gc():
        while chunk := file.read(_CHUNK_CHARACTERS):
            parser.feed(chunk)
            parser.check_cell_count(parser.cell_count)
        parser.close()
        grids = {str(number): grid for number, grid in enumerate(parser.list_grids(), 1)}
        if not grids:
            raise Id3genError(f"{source} is an HTML page, and it contains no table.")
        names = list(grids)
        sheets = SheetCollection(source, options, names, names, grids.__getitem__)
        return sheets.open_sheet(expected_names).table


@dataclass(slots=True)
class _HtmlTable:
    rows: SheetRows = field(default_factory=list)
    row_spans: dict[int, int] = field(default_factory=dict)
    """By column index, the number of the last row that a cell with `rowspan` covers."""
    cell_index: int | None = None
    """The index of the open cell in the last row."""

    def copy_spanning_cells(self) -> None:
        """Append the cells that continue from the previous row at the end of the last row."""
        row = self.rows[-1]
        while self.row_spans.get(len(row), 0) >= len(self.rows):
            previous_row = self.rows[-2]
            row.append(previous_row[len(row)] if len(row) < len(previous_row) else "")


class _HtmlTableParser(HTMLParser):
    """Collects the text of each cell. The end tags of cells and rows are optional in HTML."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source
        self._tables: list[_HtmlTable] = []
        self._open_tables = [_HtmlTable()]  # The first one takes the cells outside any table.
        self._text_parts: list[str] = []
        self.cell_count = 0
        """The number of cells so far, in which each row and table counts as one more."""

    def handle_starttag(self, tag: str, attrs: _Attributes) -> None:
        table = self._open_tables[-1]
        if tag in ("td", "th"):
            if table.cell_index is not None:
                self._close_cell(table)
            self._open_cell(table, attrs)
        elif tag == "tr":
            self._close_row(table)
            table.rows.append([])
            self.cell_count += 1
        elif tag == "table":
            self._close_cell(table)
            self._tables.append(_HtmlTable())
            self._open_tables.append(self._tables[-1])
            self.cell_count += 1
        elif tag in ("br", "p", "div"):
            self._text_parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in ("td", "th"):
            self._close_cell(self._open_tables[-1])
        elif tag == "table" and len(self._open_tables) > 1:
            self._close_row(self._open_tables.pop())

    def handle_data(self, data: str) -> None:
        if self.cdata_elem not in ("script", "style"):
            self._text_parts.append(data)

    def _open_cell(self, table: _HtmlTable, attributes: _Attributes) -> None:
        if not table.rows:
            table.rows.append([])
        if table.row_spans:
            table.copy_spanning_cells()
        row = table.rows[-1]
        table.cell_index = len(row)
        row.append("")
        self.cell_count += 1
        self._text_parts.clear()
        if attributes:
            width, height = _parse_span(attributes, "colspan"), _parse_span(attributes, "rowspan")
            self.cell_count += width * height - 1
            self.check_cell_count(self.cell_count)
            row += [""] * (width - 1)
            if height > 1:
                column_indexes = range(table.cell_index, len(row))
                table.row_spans |= dict.fromkeys(column_indexes, len(table.rows) + height - 1)

    def _close_cell(self, table: _HtmlTable) -> None:
        if table.cell_index is not None:
            table.rows[-1][table.cell_index] = " ".join("".join(self._text_parts).split())
            table.cell_index = None

    def _close_row(self, table: _HtmlTable) -> None:
        self._close_cell(table)
        if table.row_spans:
            table.copy_spanning_cells()

    def check_cell_count(self, cell_count: int) -> None:
        check_limit(self._source, cell_count, "cells or more", MAX_SHEET_CELLS, _LIMIT_REMEDY)

    def list_grids(self) -> list[SheetRows]:
        """Return the rows of each table that has text, padded to one length."""
        self._close_row(self._open_tables[-1])
        grids = [table.rows for table in self._tables if any(map(any, table.rows))]
        cell_count = 0
        for rows in grids:
            width = max(map(len, rows))
            cell_count += width * len(rows)
            self.check_cell_count(cell_count)
            for row in rows:
                if len(row) < width:
                    row.extend([""] * (width - len(row)))
        return grids


def _parse_span(attributes: _Attributes, name: str) -> int:
    text = (dict(attributes).get(name) or "").strip()
    return min(max(1, int(text[:9])), MAX_COLUMNS) if text.isdecimal() else 1
