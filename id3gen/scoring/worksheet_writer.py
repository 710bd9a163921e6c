"""Write rows as an .xlsx worksheet. Text is written as a string, never as a formula or a link."""

import datetime
import math
import pickle
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import rustpy_xlsxwriter
from numpy.typing import NDArray

from id3gen.tables.arrow_arrays import ArrowArray, combine_chunks, format_cell, is_text, to_numpy
from id3gen.tables.limits import check_limit

type _Cell = bool | float | str | None

_MAX_ROW_COUNT = 1_048_575
_MAX_CELL_CHARACTERS = 32_767
_MAX_NUMBER_LENGTH = 15
_LIMIT_ADVICE = "Write CSV instead."
_NUMBER_PATTERN = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]*[1-9])?")
"""Numeric text becomes a number only if the spreadsheet would display the same digits."""
_SERIAL_DATE_EPOCH = datetime.datetime(1899, 12, 30)


class _HeaderKey(str):
    """A key that is hashed by identity, so that a record can have two columns of one name."""

    __slots__ = ()
    __hash__ = object.__hash__


@dataclass
class WorksheetWriter:
    """Collects batches in `spool_file`, because the library reads all rows in one call."""

    spool_file: IO[bytes]
    header: Sequence[str]
    untyped_column_count: int
    """The number of leading columns that come from a delimited file, and so hold only text."""
    percent_indexes: frozenset[int]
    _date_formats: dict[int, str] = field(default_factory=dict)
    _row_count: int = 0
    _batch_count: int = 0

    def append_batch(self, columns: Sequence[ArrowArray]) -> None:
        row_count = self._row_count + len(columns[0])
        check_limit("the sheet", row_count, "rows or more", _MAX_ROW_COUNT, _LIMIT_ADVICE)
        encoded_columns = [self._encode_column(*item) for item in enumerate(columns)]
        pickle.dump(encoded_columns, self.spool_file)
        self._row_count, self._batch_count = row_count, self._batch_count + 1

    def write_workbook(self, file: Any) -> None:
        for column_index, name in enumerate(self.header):
            _check_cell_length(name, 0, column_index)
        number_formats = dict.fromkeys(self.percent_indexes, "0.00%") | self._date_formats
        column_formats: Any = [
            rustpy_xlsxwriter.Format().set_num_format(number_formats[index])
            if index in number_formats
            else None
            for index in range(len(self.header))
        ]
        rustpy_xlsxwriter.write_worksheet(
            self._iter_records(), file, freeze_row=1, column_formats=column_formats
        )

    def _encode_column(
        self, column_index: int, values: ArrowArray
    ) -> tuple[list[_Cell], NDArray[np.int32]]:
        """Return the cells of the distinct `values`, and each row's index into them."""
        if pa.types.is_date(values.type):
            self._date_formats[column_index] = "yyyy-mm-dd"
        elif pa.types.is_timestamp(values.type):
            self._date_formats[column_index] = "yyyy-mm-dd hh:mm:ss"
        codes = np.arange(len(values), dtype=np.int32)
        if is_text(values) or pa.types.is_integer(values.type) or values.type == pa.float64():
            encoded = pc.dictionary_encode(combine_chunks(values), null_encoding="encode")
            values, codes = encoded.dictionary, to_numpy(encoded.indices, np.int32)
        is_untyped = column_index < self.untyped_column_count
        cells = [_convert_to_cell(value, is_untyped) for value in values.to_pylist()]
        for code, cell in enumerate(cells):
            if isinstance(cell, str) and len(cell) > _MAX_CELL_CHARACTERS:
                row_index = self._row_count + 1 + int(np.argmax(codes == code))
                _check_cell_length(cell, row_index, column_index)
        return cells, codes

    def _iter_records(self) -> Iterator[dict[str, _Cell]]:
        keys: list[str] = list(map(_HeaderKey, self.header))
        if not self._row_count:
            yield dict.fromkeys(keys)  # The library takes the header from the first record.
        self.spool_file.seek(0)
        for _ in range(self._batch_count):
            encoded_columns = pickle.load(self.spool_file)
            columns = [np.array(cells, object)[codes].tolist() for cells, codes in encoded_columns]
            for row in zip(*columns, strict=True):
                yield dict(zip(keys, row, strict=True))


def _check_cell_length(text: str, row_index: int, column_index: int) -> None:
    location = f"row {row_index + 1}, column {column_index + 1} of the sheet"
    check_limit(location, len(text), "characters", _MAX_CELL_CHARACTERS, _LIMIT_ADVICE)


def _convert_to_cell(value: Any, is_untyped: bool) -> _Cell:
    """Return a date as its serial number, and a value that a worksheet cannot hold as text."""
    match value:
        case str() if (
            is_untyped and len(value) <= _MAX_NUMBER_LENGTH and _NUMBER_PATTERN.fullmatch(value)
        ):
            return float(value)
        case str():
            return value or None
        case bool():
            return value
        case float() if math.isfinite(value):
            return value
        case int() | Decimal() if len(format_cell(value)) <= _MAX_NUMBER_LENGTH:
            return float(value)
        case datetime.datetime() if value.year > 1900 and not value.tzinfo:
            moment = datetime.datetime.combine(value.date(), value.time())
            return (moment - _SERIAL_DATE_EPOCH) / datetime.timedelta(days=1)
        case datetime.date() if value.year > 1900 and not isinstance(value, datetime.datetime):
            return float(value.toordinal() - _SERIAL_DATE_EPOCH.toordinal())
        case _:
            return format_cell(value) or None
