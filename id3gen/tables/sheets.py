"""Select one of several grids of cells, and read it as a table. HTML tables are sheets too."""

import datetime
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.text_format import format_list
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.arrow_arrays import (
    MAX_EXACT_INTEGER,
    ArrowArray,
    format_cell,
    from_values,
    is_text,
)
from id3gen.tables.header_detection import HEAD_ROW_COUNT, HeaderLayout, find_header_index
from id3gen.tables.limits import MAX_COLUMNS, check_limit
from id3gen.tables.options import ReadOptions
from id3gen.tables.table import Batch, Table
from id3gen.tables.text_normalization import fold_text

type SheetRows = list[list[Any]]
"""Rows of equal length, in which an empty cell is the empty string."""


class SheetTable(NamedTuple):
    table: Table
    sheet_name: str
    rows: SheetRows
    column_indexes: Sequence[int]
    """The index in `rows` of each column of `table`."""


@dataclass(frozen=True)
class SheetCollection:
    source: str
    options: ReadOptions
    names: Sequence[str]
    visible_names: Sequence[str]
    read_rows: Callable[[str], SheetRows]

    def open_sheet(self, expected_names: Collection[str]) -> SheetTable:
        """Open the sheet in `options.sheet`, or else the one that has `expected_names`."""
        if self.options.sheet is not None:
            name = self._resolve_sheet_name(str(self.options.sheet))
            return self._build_table(name, self.read_rows(name))
        sheet = self._build_table(*self._select_default_sheet(expected_names))
        if other_names := [repr(name) for name in self.names if name != sheet.sheet_name]:
            sheet.table.messages["sheet"] = (
                f"Read the sheet {sheet.sheet_name!r}. "
                f"--sheet selects {format_list(other_names, conjunction='or')}."
            )
        return sheet

    def _resolve_sheet_name(self, name_or_number: str) -> str:
        names_by_key = {str(number): name for number, name in enumerate(self.names, 1)}
        names_by_key |= {fold_text(name): name for name in self.names}
        if (name := names_by_key.get(fold_text(name_or_number))) is None:
            hint = suggest_names(name_or_number, self.names)
            raise Id3genError(f"{self.source} has no sheet {name_or_number!r}. {hint}")
        return name

    def _select_default_sheet(self, expected_names: Collection[str]) -> tuple[str, SheetRows]:
        """Return the first visible table, unless it lacks a column that another sheet has."""
        first_table = None
        matches: dict[str, SheetRows] = {}
        for name in self.visible_names:
            rows = self.read_rows(name)
            has_columns = self._has_columns(name, rows, expected_names)
            if first_table is None and _holds_table(rows):
                if has_columns or not expected_names:
                    return name, rows
                first_table = name, rows
            elif has_columns:
                matches[name] = rows
        if len(matches) > 1:
            raise Id3genError(
                f"{self.source} has {format_list(list(map(repr, expected_names)))} in each of the "
                f"sheets {format_list(list(map(repr, matches)))}. Select one with --sheet."
            )
        if selected := next(iter(matches.items()), first_table):
            return selected
        name = self._resolve_sheet_name((self.visible_names or ["1"])[0])
        return name, self.read_rows(name)

    def _has_columns(self, name: str, rows: SheetRows, expected_names: Collection[str]) -> bool:
        if expected_names:
            with suppress(Id3genError):
                table = self._build_table(name, rows[: self._head_row_count]).table
                return all(table.find_columns(column_name, "") for column_name in expected_names)
        return False

    @property
    def _head_row_count(self) -> int:
        return HEAD_ROW_COUNT + max(0, self.options.header_row or 0)

    def _build_table(self, sheet_name: str, rows: SheetRows) -> SheetTable:
        options = self.options
        source = f"{self.source}, sheet {sheet_name!r}" if len(self.names) > 1 else self.source
        head_rows = [list(map(format_cell, row)) for row in rows[: self._head_row_count]]
        header_index = find_header_index(source, head_rows, options)
        layout = HeaderLayout(source, head_rows, header_index, options)
        body_rows = rows[layout.header_index + 1 :]
        cells_by_column = list(zip(*body_rows, strict=True)) or [()] * len(layout.header)
        column_indexes = [
            index
            for index, cells in enumerate(cells_by_column)
            if normalize_text(layout.header[index])
            or any(normalize_text(format_cell(cell)) for cell in cells)
        ]
        check_limit(source, len(column_indexes), "columns", MAX_COLUMNS)
        row_numbers = range(layout.header_index + 2, len(rows) + 1)
        columns = [_convert_cells(cells_by_column[index]) for index in column_indexes]

        def read_body() -> Iterator[Batch]:
            yield Batch(columns, row_numbers)

        table = layout.build_table(column_indexes, read_body)

        def read_batches(indexes: Sequence[int]) -> Iterator[Batch]:
            """Convert the cells again without skipped rows: a note makes numbers into text."""
            for batch in table.read_batches(indexes):
                if len(batch.row_numbers) == len(row_numbers):
                    yield batch
                    continue
                data_rows = [rows[number - 1] for number in batch.row_numbers]
                data_columns = [
                    _convert_cells([row[column_indexes[index]] for row in data_rows])
                    if is_text(values)
                    else values
                    for index, values in zip(indexes, batch.columns, strict=True)
                ]
                yield Batch(data_columns, batch.row_numbers)

        other_names = tuple(name for name in self.visible_names if name != sheet_name)
        sheet_table = replace(table, read_batches=read_batches, other_sheet_names=other_names)
        return SheetTable(sheet_table, sheet_name, rows, column_indexes)


def _holds_table(rows: SheetRows) -> bool:
    """Return whether at least two of the first `rows` have two non-empty cells."""
    return sum(len(row) - row.count("") > 1 for row in rows[:HEAD_ROW_COUNT]) > 1


def _convert_cells(cells: Sequence[Any]) -> ArrowArray:
    """Convert a column to Arrow. Calamine may give two Python types for numbers, and for dates."""
    values = [None if cell == "" else cell for cell in cells]
    python_types = set(map(type, values))
    if float in python_types:
        values = [
            int(value)
            if type(value) is float and value.is_integer() and abs(value) < MAX_EXACT_INTEGER
            else value
            for value in values
        ]
    if datetime.datetime in python_types:
        midnight = datetime.time()
        values = [
            datetime.datetime.combine(value, midnight) if type(value) is datetime.date else value
            for value in values
        ]
    return from_values(values)
