"""Parse the body of a delimited file into Arrow blocks, in parallel where that is possible."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from id3gen.base.thread_pool import THREAD_COUNT
from id3gen.tables.csv_dialect import CsvDialect
from id3gen.tables.prefetching import map_prefetched

type RaggedRows = dict[int, str]
"""The text of each row that does not have the expected cell count, by row number."""

_MAX_THREAD_COUNT = 4


class _ParsedSegment(NamedTuple):
    block: Any
    ragged_rows: RaggedRows
    """Numbered from 1 within the segment."""
    byte_count: int


@dataclass(frozen=True)
class CsvBlockParser:
    path: Path
    dialect: CsvDialect
    cell_count: int
    block_size: int
    is_quoted_empty_null: bool

    def iter_blocks(
        self, byte_offset: int, row_offset: int, ragged_rows: RaggedRows
    ) -> Iterator[Any]:
        """Yield the regular rows from `byte_offset`, and add the others to `ragged_rows`.

        `row_offset` is the number of rows before `byte_offset`. Arrow's own parallel reader does
        not number ragged rows, so segments of whole lines are parsed in parallel instead. From the
        first one that ends inside a row, the rest of the file is parsed sequentially.
        """
        file_size, thread_count = self.path.stat().st_size, min(THREAD_COUNT, _MAX_THREAD_COUNT)
        if thread_count > 1 and file_size - byte_offset > self.block_size:
            contents = self._iter_segments(byte_offset)
            segments = map_prefetched(self._parse_segment, contents, thread_count)
            with closing(contents), closing(segments):
                for segment in segments:
                    if segment is None:
                        break
                    for row_number, text in segment.ragged_rows.items():
                        ragged_rows[row_offset + row_number] = text
                    byte_offset += segment.byte_count
                    row_offset += segment.block.num_rows + len(segment.ragged_rows)
                    yield from segment.block.to_batches()
        if byte_offset < file_size:
            with pa.input_stream(str(self.path), compression=None) as file:
                file.seek(byte_offset)
                options = self._build_options(self.block_size, row_offset, ragged_rows)
                yield from pyarrow.csv.open_csv(file, *options)

    @property
    def _sentinel_row(self) -> str:
        """A row with one cell too many. It is parsed as a row only outside a quoted cell."""
        return self.dialect.separator * self.cell_count

    def _iter_segments(self, byte_offset: int) -> Generator[bytearray]:
        """Yield about `block_size` bytes of whole lines at a time, each before `_sentinel_row`."""
        with self.path.open("rb") as file:
            file.seek(byte_offset)
            while True:
                content = bytearray(self.block_size)
                byte_count = content.rfind(b"\n", 0, file.readinto(content)) + 1
                if not byte_count:
                    return
                content[byte_count:] = self._sentinel_row.encode()
                yield content
                file.seek(byte_offset := byte_offset + byte_count)

    def _parse_segment(self, content: bytearray) -> _ParsedSegment | None:
        """Return None if the last line break in `content` is quoted or escaped."""
        ragged_rows: RaggedRows = {}
        options = self._build_options(len(content) + 1, 0, ragged_rows)
        try:
            block = pyarrow.csv.read_csv(pa.BufferReader(content), *options)
        except pa.ArrowInvalid:
            return None
        if ragged_rows.pop(block.num_rows + len(ragged_rows), None) != self._sentinel_row:
            return None
        return _ParsedSegment(block, ragged_rows, len(content) - len(self._sentinel_row))

    def _build_options(
        self, block_size: int, row_offset: int, ragged_rows: RaggedRows
    ) -> tuple[Any, Any, Any]:
        def defer_ragged_row(row: Any) -> str:
            ragged_rows[row_offset + row.number] = row.text
            return "skip"

        names = [str(index) for index in range(self.cell_count)]
        return (
            pyarrow.csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.separator,
                quote_char=self.dialect.quote,
                escape_char="\\" if self.dialect.has_escapes else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=defer_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=self.is_quoted_empty_null,
            ),
        )
