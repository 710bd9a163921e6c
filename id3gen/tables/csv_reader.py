"""Read delimited text files: the `csv` module parses the first rows, and Arrow parses the body."""

import mmap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3gen.base.errors import Id3genError
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.arrow_arrays import from_numpy, from_texts, to_bool_array
from id3gen.tables.csv_blocks import CsvBlockParser, RaggedRows
from id3gen.tables.csv_dialect import CsvDialect, detect_dialect
from id3gen.tables.csv_rewriting import rewrite_for_arrow
from id3gen.tables.header_detection import HEAD_ROW_COUNT, HeaderLayout, find_header_index
from id3gen.tables.limits import MAX_CELL_CHARACTERS, MAX_COLUMNS, MAX_ROW_BYTES, check_limit
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RowNumbers
from id3gen.tables.row_filter import match_cells, parse_skipped_rows
from id3gen.tables.row_names import detect_row_name_column
from id3gen.tables.table import Batch, Table, concatenate_batches

BLOCKS_PER_BATCH = 4
"""The number of Arrow blocks, of `MAX_ROW_BYTES` each, in one batch."""

_BOM = "\ufeff"
_MAX_FOUND_LINE_COUNT = 20
_MAX_LINES_PER_HEAD_ROW = 10


def open_csv(
    path: Path, source: str, options: ReadOptions, create_temporary_path: Callable[[], Path]
) -> Table:
    """Open the delimited file at `path`, which must be UTF-8."""
    max_row_count = HEAD_ROW_COUNT + max(0, options.header_row or 0)
    lines = _read_head_lines(path, source, _MAX_LINES_PER_HEAD_ROW * max_row_count)
    body_offset = 0
    if lines and lines[0].startswith(_BOM):
        lines[0], body_offset = lines[0].removeprefix(_BOM) or "\n", len(_BOM.encode())
    declared_separator = None
    first_line = lines[0].strip('"\r\n') if lines else ""
    if first_line.lower().startswith("sep=") and first_line[4:5] not in ("", '"', "\0"):
        declared_separator = first_line[4] if first_line[4].isascii() else None
        # A blank line replaces the `sep=` line, so that the row numbers do not change.
        body_offset += len(lines[0].encode()) - 1
        lines[0] = "\n"
    find_lines = partial(_find_escaped_lines, path)
    dialect = detect_dialect(lines, max_row_count, options, declared_separator, find_lines)
    head_rows, line_offsets = _parse_head_rows(source, lines, dialect, max_row_count)
    header_index = find_header_index(source, head_rows, options)
    layout = HeaderLayout(source, head_rows, header_index, options)
    check_limit(source, len(layout.header), "columns", MAX_COLUMNS)
    layout.messages.update({message: message for message in dialect.describe_detection(options)})
    body_line_index = line_offsets[header_index + 1]
    body_offset += len("".join(lines[:body_line_index]).encode())
    first_lines = [lines[offset] for offset in line_offsets[:-1][header_index : header_index + 2]]
    is_quoted = all(line.startswith(dialect.quote) for line in first_lines)
    if row_name_column := detect_row_name_column(layout, is_quoted):
        layout.messages["row names"] = f"Read the row names as the column {row_name_column!r}."
    header = [row_name_column, *layout.header] if row_name_column else layout.header
    if dialect.merges_spaces or dialect.has_escapes:
        body_path = create_temporary_path()
        with path.open("rb") as input_file, body_path.open("wb") as output_file:
            input_file.seek(body_offset)
            rewrite_for_arrow(input_file, output_file, dialect)
        path, body_offset, dialect = body_path, 0, replace(dialect, cell_offsets=())
    reader = _CsvBodyReader.from_layout(layout, header, path, body_offset, dialect)
    table = layout.build_table(
        reader.column_indexes, reader.iter_batches, dialect.separator, row_name_column
    )
    if not "".join(first_lines).startswith(dialect.quote):
        return table
    return replace(table, has_quoted_text=cache(partial(_has_quoted_text, path, dialect.quote)))


def _read_head_lines(path: Path, source: str, max_line_count: int) -> list[str]:
    lines: list[str] = []
    remaining_length = 2 * MAX_ROW_BYTES
    with path.open(encoding="utf-8", newline="") as file:
        while len(lines) < max_line_count and (line := file.readline(remaining_length + 1)):
            remaining_length -= len(line)
            if remaining_length < 0:  # The line may be truncated.
                if not lines:
                    raise _build_long_row_error(source, 1)
                break
            lines.append(line)
    return lines


def _find_escaped_lines(path: Path, quote: str) -> list[str]:
    """Return the first lines of the file in which a backslash precedes `quote`."""
    if not _has_backslash(path):
        return []
    sequence = f"\\{quote}".encode()
    with path.open("rb") as file:
        while block := file.read(2**16) + file.readline(MAX_ROW_BYTES):
            if sequence in block:
                lines = (line for line in block.splitlines() if sequence in line)
                first_lines = islice(lines, _MAX_FOUND_LINE_COUNT)
                return [line.decode(errors="replace") for line in first_lines]
    return []


def _has_backslash(path: Path) -> bool:
    """Scan the file without copies, because every delimited file pays for this search."""
    buffer = bytearray(2**18)
    with path.open("rb", buffering=0) as file:
        while size := file.readinto(buffer):
            if buffer.find(b"\\", 0, size) >= 0:
                return True
    return False


def _has_quoted_text(path: Path, quote: str, text: str) -> bool:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(f"{quote}{text}{quote}".encode()) >= 0


def _parse_head_rows(
    source: str, lines: Sequence[str], dialect: CsvDialect, max_row_count: int
) -> tuple[list[list[str]], list[int]]:
    """Return the first rows, and the index of the first line of each and of the next row."""
    rows: list[list[str]] = []
    line_offsets = [0]
    for row, line_number in islice(dialect.iter_rows(lines), max_row_count):
        if row is None:
            raise _build_long_row_error(source, len(rows) + 1)
        rows.append(row)
        line_offsets.append(line_number)
    if rows and dialect.quote == "'" and lines[0].startswith('"'):
        # Some writers put the header in double quotes, and the values in single quotes.
        rows[0] = [cell.strip('"') for cell in rows[0]]
    return rows, line_offsets


def _build_long_row_error(source: str, row_number: int) -> Id3genError:
    return Id3genError(
        f"{source}, at or after row {row_number}: a quote is never closed, or a row is too long. "
        f"The limits are {MAX_CELL_CHARACTERS:,} characters per cell and "
        f"{MAX_ROW_BYTES >> 20} MB per row."
    )


@dataclass(frozen=True)
class _CsvBodyReader:
    """Reads the rows after the header."""

    layout: HeaderLayout
    path: Path
    body_offset: int
    """The byte offset of the first row after the header."""
    dialect: CsvDialect
    column_indexes: tuple[int, ...]
    """The indexes of the cells that are columns. Leading or trailing separators add the others."""
    cell_count: int
    """The expected number of cells in a row."""

    @staticmethod
    def from_layout(
        layout: HeaderLayout,
        header: Sequence[str],
        path: Path,
        body_offset: int,
        dialect: CsvDialect,
    ) -> _CsvBodyReader:
        body_rows = layout.body_rows
        named_indexes = [index for index, name in enumerate(header) if normalize_text(name)]
        if not named_indexes:
            raise Id3genError(f"--names has no name for any column of {layout.source}.")
        column_indexes = tuple(
            index
            for index, name in enumerate(header)
            if normalize_text(name)
            or named_indexes[0] < index < named_indexes[-1]
            or any(normalize_text(row[index]) for row in body_rows if len(row) == len(header))
        )
        width_counts = Counter(
            len(row) for row in body_rows if column_indexes[-1] < len(row) <= 2 * MAX_COLUMNS
        )
        cell_count = width_counts.most_common(1)[0][0] if width_counts else len(header)
        return _CsvBodyReader(layout, path, body_offset, dialect, column_indexes, cell_count)

    def iter_batches(self) -> Iterator[Batch]:
        blocks: list[Batch] = []
        last_nonempty_block = None
        for block in self._iter_blocks():
            if len(blocks) >= BLOCKS_PER_BATCH:
                yield concatenate_batches(blocks)
                blocks = []
            blocks.append(self._select_columns(block))
            if len(block.row_numbers):
                last_nonempty_block = block
        if last_nonempty_block is not None:
            self._reject_unclosed_quote(last_nonempty_block)
        yield concatenate_batches(blocks)

    def _iter_blocks(self) -> Iterator[Batch]:
        pending_rows: RaggedRows = {}
        header_row_number = self.layout.header_index + 1
        parser = CsvBlockParser(
            self.path, self.dialect, self.cell_count, MAX_ROW_BYTES, len(self.column_indexes) > 1
        )
        next_row_number = header_row_number + 1
        try:
            for block in parser.iter_blocks(self.body_offset, header_row_number, pending_rows):
                row_numbers, ragged_rows = self._assign_row_numbers(
                    next_row_number, block.num_rows, pending_rows
                )
                next_row_number += len(row_numbers) + len(ragged_rows)
                yield self._merge_ragged_rows(Batch(block.columns, row_numbers), ragged_rows)
        except pa.ArrowInvalid:
            raise _build_long_row_error(self.layout.source, next_row_number) from None
        yield self._merge_ragged_rows(self._build_block({}), pending_rows)

    @staticmethod
    def _assign_row_numbers(
        first_row_number: int, row_count: int, pending_rows: RaggedRows
    ) -> tuple[RowNumbers, RaggedRows]:
        """Return the numbers of `row_count` regular rows, and the ragged rows between them.

        The returned ragged rows are removed from `pending_rows`.
        """
        ragged_rows: RaggedRows = {}
        for row_number in sorted(pending_rows):
            if row_number >= first_row_number + row_count + len(ragged_rows):
                break
            ragged_rows[row_number] = pending_rows.pop(row_number)
        row_numbers = np.arange(first_row_number, first_row_number + row_count + len(ragged_rows))
        if ragged_rows:
            return row_numbers[~np.isin(row_numbers, list(ragged_rows))], ragged_rows
        return row_numbers, ragged_rows

    def _merge_ragged_rows(self, block: Batch, ragged_rows: RaggedRows) -> Batch:
        """Parse `ragged_rows` and insert them into `block` in row order."""
        if not ragged_rows:
            return block
        skipped_rows = parse_skipped_rows(self.layout.options)
        rows = {}
        for row_number, text in ragged_rows.items():
            # Arrow does not recognize a quote after a space.
            cells, _ = next(self.dialect.iter_rows([text], skips_spaces=True), ([], 0))
            if cells is None and row_number not in skipped_rows:
                raise _build_long_row_error(self.layout.source, row_number)
            if self.dialect.separator == " " and cells and len(cells) > self.cell_count:
                # The first rows had single spaces, but this one may be padded.
                merged_cells, _ = next(replace(self.dialect, merges_spaces=True).iter_rows([text]))
                cells = merged_cells if len(merged_cells or ()) == self.cell_count else cells
            rows[row_number] = cells or []
        merged = concatenate_batches([block, self._build_block(rows)])
        sort_order = np.argsort(merged.row_numbers)
        indexes = from_numpy(sort_order)
        return Batch(
            [column.take(indexes) for column in merged.columns],
            np.asarray(merged.row_numbers)[sort_order],
            merged.ragged_rows,
        )

    def _build_block(self, rows: Mapping[int, list[str]]) -> Batch:
        """Pad or truncate `rows` to `cell_count`. Trailing separators do not make a row ragged."""
        fitted_rows, ragged_rows = [], {}
        for row_number, cells in rows.items():
            if len(cells) == self.cell_count:
                fitted_rows.append(cells)
                continue
            is_too_short = len(cells) <= self.column_indexes[-1] and any(map(normalize_text, cells))
            if is_too_short or any(map(normalize_text, cells[self.cell_count :])):
                ragged_rows[row_number] = cells
            fitted_rows.append((cells + [""] * self.cell_count)[: self.cell_count])
        cells_by_column = list(zip(*fitted_rows, strict=True)) or [()] * self.cell_count
        columns = [pc.cast(from_texts(cells), pa.string()) for cells in cells_by_column]
        if len(self.column_indexes) > 1 and rows:
            null = pa.nulls(1, pa.string())[0]
            columns = [
                pc.if_else(pc.cast(pc.binary_length(column), pa.bool_()), column, null)
                for column in columns
            ]
        return Batch(columns, np.fromiter(rows, np.int64), ragged_rows)

    def _select_columns(self, block: Batch) -> Batch:
        """Return the cells at `column_indexes`. A row with text in another cell is ragged."""
        ragged_rows = dict(block.ragged_rows)
        for extra_index in sorted(set(range(self.cell_count)).difference(self.column_indexes)):
            has_text = ~match_cells(block.columns[extra_index], "")
            extra_rows = block.filter_rows(has_text)
            cells_by_column = (column.to_pylist() for column in extra_rows.columns)
            for row_number, *cells in zip(extra_rows.row_numbers, *cells_by_column, strict=True):
                ragged_rows.setdefault(int(row_number), [cell or "" for cell in cells])
        columns = [block.columns[index] for index in self.column_indexes]
        batch = Batch(columns, block.row_numbers, ragged_rows)
        if len(columns) > 1:
            return batch
        # With one column, only quotes distinguish a missing value from a blank line.
        is_ragged = np.isin(batch.row_numbers, list(ragged_rows))
        return batch.filter_rows(to_bool_array(columns[0].is_valid()) | is_ragged)

    def _reject_unclosed_quote(self, last_block: Batch) -> None:
        """Raise an error if an unclosed quote made the rest of the file part of the last cell."""
        last_cell = last_block.columns[-1][-1].as_py() or ""
        with self.path.open("rb") as file:
            file.seek(max(0, self.path.stat().st_size - 64))
            is_closed = file.read().rstrip().endswith(self.dialect.quote.encode())
        if not is_closed and ("\n" in last_cell or "\r" in last_cell):
            raise Id3genError(
                f"{self.layout.source}, row {last_block.row_numbers[-1]}: a quote opens the last "
                "cell and is never closed. Close it, or remove it."
            )
