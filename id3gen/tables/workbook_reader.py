"""Read one sheet of a workbook."""

import re
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from id3gen.base.errors import Id3genError
from id3gen.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, check_limit
from id3gen.tables.options import ReadOptions
from id3gen.tables.sheets import SheetCollection, SheetRows, SheetTable
from id3gen.tables.table import Table
from id3gen.tables.workbook_metadata import (
    SheetMetadata,
    iter_member_chunks,
    parse_column_letters,
    read_sheet_metadata,
)

_NONEMPTY_CELL_PATTERN = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
"""Matches the XML start tag of a cell, and captures its column letters and row number."""
_FORMAT_SAMPLE_SIZE = 25
"""The number of leading non-zero numbers whose formats decide if a column holds percentages."""


def open_workbook(
    path: Path, source: str, options: ReadOptions, expected_names: Collection[str]
) -> Table:
    try:
        _check_workbook_size(path, source)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            visible_names = [
                sheet.name
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible
                and sheet.typ != SheetTypeEnum.ChartSheet
            ]
            read_rows = partial(_read_sheet_rows, workbook)
            sheets = SheetCollection(
                source, options, workbook.sheet_names, visible_names, read_rows
            )
            sheet = sheets.open_sheet(expected_names)
    except (
        CalamineError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        RuntimeError,
    ) as error:
        raise Id3genError(f"{source} is not a readable workbook: {error}.") from None
    return _apply_metadata(path, sheet)


def _check_workbook_size(path: Path, source: str) -> None:
    """Check the limits first: a sheet loads as a dense grid, so one far cell can exhaust memory."""
    if not zipfile.is_zipfile(path):
        return
    remedy = "Save the table as CSV or Parquet."
    with zipfile.ZipFile(path) as archive:
        byte_count = sum(member.file_size for member in archive.infolist())
        check_limit(source, byte_count, "bytes when decompressed", MAX_WORKBOOK_BYTES, remedy)
        for member_name in archive.namelist():
            if "worksheets/" not in member_name or not member_name.endswith(".xml"):
                continue
            row_count = column_count = 0
            for chunk in iter_member_chunks(archive, member_name):
                if references := _NONEMPTY_CELL_PATTERN.findall(chunk):
                    row_count = max(row_count, int(references[-1][1]))
                    column_names = {letters for letters, _ in references}
                    column_count = max(column_count, *map(parse_column_letters, column_names))
            cell_count = row_count * column_count
            check_limit(source, cell_count, "cells in one sheet", MAX_SHEET_CELLS, remedy)


def _read_sheet_rows(workbook: Any, sheet_name: str) -> SheetRows:
    try:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges or ()
    except MergedCellsNotSupported:
        sheet, merged_ranges = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False), ()
    rows: SheetRows = sheet.to_python(skip_empty_area=False)
    # A vertically merged cell applies to each of its rows. A horizontally merged cell is a title.
    for (top, left), (bottom, right) in merged_ranges:
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _apply_metadata(path: Path, sheet: SheetTable) -> Table:
    """Return the table of `sheet` with its percent columns and its uncomputed formulas marked."""
    samples = [_sample_number_rows(sheet.rows, index) for index in sheet.column_indexes]
    row_count = 1 + max((max(sample, default=0) for sample in samples), default=0)
    try:
        metadata = read_sheet_metadata(path, sheet.sheet_name, row_count)
    except Exception:  # Calamine accepts files that stricter parsers reject, in many ways.
        sheet.table.messages["formats"] = (
            f"The cell formats of {sheet.table.source} are not readable, so a percentage is read "
            "as a plain fraction, and a formula with no stored value as a missing value."
        )
        return sheet.table
    percent_indexes = frozenset(
        index
        for index, (sheet_index, sample) in enumerate(
            zip(sheet.column_indexes, samples, strict=True)
        )
        if 2 * len(sample & metadata.percent_rows[sheet_index]) > len(sample)
    )
    column_errors = _describe_uncomputed_columns(sheet, metadata)
    return replace(sheet.table, percent_indexes=percent_indexes, column_errors=column_errors)


def _sample_number_rows(rows: SheetRows, column_index: int) -> set[int]:
    row_indexes = (
        row_index
        for row_index, row in enumerate(rows)
        if type(cell := row[column_index]) in (float, int) and cell
    )
    return set(islice(row_indexes, _FORMAT_SAMPLE_SIZE))


def _describe_uncomputed_columns(sheet: SheetTable, metadata: SheetMetadata) -> dict[int, str]:
    """Return the error for each column that has a formula with no stored value in a data row."""
    if not metadata.uncomputed_rows:
        return {}
    table, errors = sheet.table, {}
    data_rows = {
        int(number) - 1 for batch in table.read_batches([0]) for number in batch.row_numbers
    }
    for index, sheet_index in enumerate(sheet.column_indexes):
        row_indexes = metadata.uncomputed_rows[sheet_index]
        # If all cells are such formulas, every row was dropped as blank.
        if row_indexes := row_indexes & (data_rows or row_indexes):
            errors[index] = (
                f"{table.source}, row {min(row_indexes) + 1}, column {table.names[index]!r}: the "
                "formulas have no stored values. Recalculate and save the workbook in a "
                "spreadsheet application, or exclude the column with --ignore."
            )
    return errors
