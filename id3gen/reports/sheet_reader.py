"""Read the sheets of a rule workbook as cells that know their address."""

import zipfile
import zlib
from collections.abc import Collection
from datetime import date, time, timedelta
from io import BytesIO
from typing import Any, NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineError, CalamineWorkbook
from xlsxwriter.utility import xl_rowcol_to_cell

from id3gen.base.errors import Id3genError
from id3gen.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_limit
from id3gen.tables.workbook_metadata import find_sheet_member, iter_xlsx_cells

type CellValue = str | bool | int | float | date | time | timedelta

_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError)
_CONTENT_ERRORS = (CalamineError, ElementTree.ParseError, KeyError, ValueError)


class Cell(NamedTuple):
    sheet: Sheet
    row_index: int
    column_index: int

    @property
    def location(self) -> str:
        address = xl_rowcol_to_cell(self.row_index, self.column_index)
        return f"sheet {self.sheet.name}, cell {address}"

    def create_error(self, message: str) -> Id3genError:
        return Id3genError(f"{self.sheet.source}, {self.location}: {message}")

    def read_value(self) -> CellValue:
        """Return the value, or "" if there is none. Raise an error for a formula."""
        if (self.row_index, self.column_index) in self.sheet.formula_positions:
            raise self.create_error(
                "this cell has a formula or an error value, but a rule must be constant. "
                "Type the value with no leading =, or paste it as a value."
            )
        return self.sheet.rows[self.row_index][self.column_index]


class Sheet(NamedTuple):
    source: str
    name: str
    rows: list[list[CellValue]]
    """Rectangular, from cell A1. Each cell of a merged range has the range's value."""
    formula_positions: set[tuple[int, int]]
    """The row and column indexes of the cells with a formula or an error value."""


def read_sheets(content: bytes, source: str, names: Collection[str]) -> dict[str, Sheet]:
    """Return the sheets among `names` that the `.xlsx` file `content` has, ignoring case."""
    names_by_folded_name = {name.casefold(): name for name in names}
    try:
        with zipfile.ZipFile(BytesIO(content)) as archive:
            byte_count = sum(member.file_size for member in archive.infolist())
            check_limit(source, byte_count, "bytes when decompressed", MAX_WORKBOOK_BYTES)
            with CalamineWorkbook.from_filelike(BytesIO(content)) as workbook:
                return {
                    name: _read_sheet(archive, workbook, source, actual_name)
                    for actual_name in workbook.sheet_names
                    if (name := names_by_folded_name.get(actual_name.casefold()))
                }
    except Id3genError:
        raise
    except (*_ARCHIVE_ERRORS, *_CONTENT_ERRORS) as error:
        raise Id3genError(f"{source} is not a readable .xlsx workbook: {error}.") from None


def _read_sheet(archive: zipfile.ZipFile, workbook: Any, source: str, name: str) -> Sheet:
    # Calamine returns neither formulas nor error values, and loads a sheet as a dense grid.
    workbook_element = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    member_name = find_sheet_member(archive, workbook_element, name)
    formula_positions, row_count, column_count = set(), 0, 0
    for row_index, column_index, element in iter_xlsx_cells(archive, member_name):
        if len(element):
            row_count = max(row_count, row_index + 1)
            column_count = max(column_count, column_index + 1)
            if element.get("t") == "e" or element[0].tag.rpartition("}")[2] == "f":
                formula_positions.add((row_index, column_index))
    check_limit(source, row_count * column_count, f"cells in sheet {name}", MAX_SHEET_CELLS)
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    rows += [[] for _ in range(row_count - len(rows))]
    for row in rows:
        row.extend([""] * (column_count - len(row)))
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top : bottom + 1] if left < column_count else ():
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])
    return Sheet(source, name, rows, formula_positions)
