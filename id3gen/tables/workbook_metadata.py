"""Read what Calamine omits from a workbook: percent formats, and formulas with no stored value."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from xml.etree import ElementTree

lazy import xlrd

_BUILTIN_PERCENT_FORMAT_IDS = {"9", "10"}
_FORMAT_LITERAL_PATTERN = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].')
"""Matches the parts of a number format in which `%` does not multiply by 100."""
_FORMULA_END = rb"(?:[/:]f>|[<:]f [^>]*/>)\s*"
_NO_VALUE_PATTERN = re.compile(_FORMULA_END + rb"(?:<[\w:]*v ?/>|<[\w:]*v></|</)")
_ZERO_VALUE_PATTERN = re.compile(_FORMULA_END + rb"<[\w:]*v>0</")
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass(frozen=True)
class SheetMetadata:
    """Both fields map a column index to row indexes."""

    percent_rows: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    uncomputed_rows: dict[int, set[int]] = field(default_factory=lambda: defaultdict(set))


def read_sheet_metadata(path: Path, sheet_name: str, row_count: int) -> SheetMetadata:
    """Return the metadata of a sheet. Percent formats are read for the first `row_count` rows."""
    if not zipfile.is_zipfile(path):
        return _read_xls_metadata(path, sheet_name, row_count)
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" in archive.namelist():
            return _read_xlsx_metadata(archive, sheet_name, row_count)
        if "content.xml" in archive.namelist():
            return _read_ods_metadata(archive, sheet_name, row_count)
    return SheetMetadata()


def iter_member_chunks(archive: zipfile.ZipFile, member_name: str) -> Iterator[bytes]:
    """Yield chunks of an XML file that overlap, so that each tag is whole in one of them."""
    overlap = b""
    with archive.open(member_name) as member_file:
        while chunk := member_file.read(2**22):
            yield overlap + chunk
            overlap = chunk[-200:]


def parse_column_letters(letters: bytes) -> int:
    """Return the column number of `letters`: 1 for A, 27 for AA."""
    return reduce(lambda number, letter: 26 * number + letter - ord("@"), letters, 0)


def _is_percent_format(number_format: str) -> bool:
    return "%" in _FORMAT_LITERAL_PATTERN.sub("", number_format)


def _read_xlsx_metadata(archive: zipfile.ZipFile, sheet_name: str, row_count: int) -> SheetMetadata:
    workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    member_name = find_sheet_member(archive, workbook, sheet_name)
    percent_styles = _list_percent_styles(archive)
    # A writer that cannot calculate may store 0, and ask the application to calculate on loading.
    has_placeholders = any(
        element.get("fullCalcOnLoad") in ("1", "true") for element in workbook.iterfind("{*}calcPr")
    )
    may_have_uncomputed_cells = any(
        _NO_VALUE_PATTERN.search(chunk) or (has_placeholders and _ZERO_VALUE_PATTERN.search(chunk))
        for chunk in iter_member_chunks(archive, member_name)
        if b"f>" in chunk or b"f " in chunk
    )
    metadata, zero_rows, computed_columns = SheetMetadata(), defaultdict(set), set()
    for row_index, column_index, cell in iter_xlsx_cells(archive, member_name):
        if not may_have_uncomputed_cells and (row_index >= row_count or not percent_styles):
            break
        if row_index < row_count and cell.get("s", "0") in percent_styles:
            metadata.percent_rows[column_index].add(row_index)
        if len(cell) and cell[0].tag.rpartition("}")[2] == "f":
            value = cell.findtext("{*}v")
            if not value and cell.get("t") not in ("str", "inlineStr"):
                metadata.uncomputed_rows[column_index].add(row_index)
            elif value == "0" and has_placeholders:
                zero_rows[column_index].add(row_index)
            else:
                computed_columns.add(column_index)
    for column_index in zero_rows.keys() - computed_columns if may_have_uncomputed_cells else ():
        metadata.uncomputed_rows[column_index] |= zero_rows[column_index]
    return metadata


def find_sheet_member(archive: zipfile.ZipFile, workbook: ElementTree.Element, name: str) -> str:
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    targets_by_sheet = {
        sheet.get("name"): targets[value]
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for key, value in sheet.items()
        if key.endswith("}id")
    }
    member_name = "xl/" + targets_by_sheet[name].removeprefix("/").removeprefix("xl/")
    return {member.lower(): member for member in archive.namelist()}[member_name.lower()]


def _list_percent_styles(archive: zipfile.ZipFile) -> set[str]:
    """Return the values of a cell's attribute `s` that denote a percent format."""
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    format_ids = _BUILTIN_PERCENT_FORMAT_IDS | {
        element.get("numFmtId")
        for element in styles.iterfind("{*}numFmts/{*}numFmt")
        if _is_percent_format(element.get("formatCode", ""))
    }
    return {
        str(index)
        for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if style.get("numFmtId") in format_ids
    }


def iter_xlsx_cells(
    archive: zipfile.ZipFile, member_name: str
) -> Iterator[tuple[int, int, ElementTree.Element]]:
    """Yield each cell after its row and column index. Without `r`, it follows the previous one."""
    row_number = 0
    with archive.open(member_name) as member_file:
        for _, row in ElementTree.iterparse(member_file):
            if row.tag.rpartition("}")[2] != "row":
                continue
            row_number, column_number = int(row.get("r", row_number + 1)), 0
            for cell in row:
                letters = cell.get("r", "").rstrip("0123456789").upper().encode()
                column_number = parse_column_letters(letters) or column_number + 1
                yield row_number - 1, column_number - 1, cell
            row.clear()


def _read_ods_metadata(archive: zipfile.ZipFile, sheet_name: str, row_count: int) -> SheetMetadata:
    metadata, row_index, current_name = SheetMetadata(), 0, None
    with archive.open("content.xml") as member_file:
        for event, element in ElementTree.iterparse(member_file, ("start", "end")):
            if (event, element.tag) == ("start", f"{_ODS_TABLE}table"):
                current_name = element.get(f"{_ODS_TABLE}name")
            elif (event, element.tag) == ("end", f"{_ODS_TABLE}table-row"):
                if current_name == sheet_name:
                    next_index = row_index + int(
                        element.get(f"{_ODS_TABLE}number-rows-repeated", 1)
                    )
                    _scan_ods_row(element, row_index, min(next_index, row_count), metadata)
                    row_index = next_index
                element.clear()
    return metadata


def _scan_ods_row(
    row: ElementTree.Element, row_index: int, percent_stop_index: int, metadata: SheetMetadata
) -> None:
    start = 0
    for cell in row:
        stop = start + min(int(cell.get(f"{_ODS_TABLE}number-columns-repeated", 1)), 2**14)
        if (value_type := cell.get(_ODS_VALUE_TYPE)) == "percentage":
            for column_index in range(start, stop):
                metadata.percent_rows[column_index].update(range(row_index, percent_stop_index))
        # A formula whose result is the empty string has a paragraph, and no value type.
        elif not value_type and not len(cell) and cell.get(f"{_ODS_TABLE}formula"):
            metadata.uncomputed_rows[start].add(row_index)
        start = stop


def _read_xls_metadata(path: Path, sheet_name: str, row_count: int) -> SheetMetadata:
    metadata = SheetMetadata()
    with xlrd.open_workbook(
        path, io.StringIO(), formatting_info=True, on_demand=True, ignore_workbook_corruption=True
    ) as workbook:
        percent_styles = {
            index
            for index, style in enumerate(workbook.xf_list)
            if not style.is_style
            and _is_percent_format(workbook.format_map[style.format_key].format_str or "")
        }
        if percent_styles:
            sheet = workbook.sheet_by_name(sheet_name)
            for row_index in range(min(row_count, sheet.nrows)):
                for column_index, cell in enumerate(sheet.row(row_index)):
                    if cell.xf_index in percent_styles:
                        metadata.percent_rows[column_index].add(row_index)
    return metadata
