"""Rewrite delimited text that Arrow cannot parse: aligned columns, and literal backslashes."""

import re
from typing import IO

import numpy as np

from id3gen.tables.arrow_arrays import BoolArray
from id3gen.tables.csv_dialect import CsvDialect
from id3gen.tables.fixed_width import quote_cells
from id3gen.tables.limits import MAX_ROW_BYTES

CHUNK_BYTES = 2**18


def rewrite_for_arrow(input_file: IO[bytes], output_file: IO[bytes], dialect: CsvDialect) -> None:
    """Copy the same rows, with single separators and with each literal backslash escaped."""
    escape_pattern = re.compile(dialect.escape_pattern.encode())
    remainder, is_last = b"", False
    while not is_last:
        new_bytes = input_file.read(CHUNK_BYTES)
        chunk, is_last = remainder + new_bytes, not new_bytes
        content = np.frombuffer(chunk, np.uint8)
        is_syntax = ~_match_literal_bytes(chunk, dialect)
        is_line_end = ((content == ord("\n")) | (content == ord("\r"))) & is_syntax
        length = len(chunk)
        if not is_last and length <= 2 * MAX_ROW_BYTES:  # Arrow rejects a longer row.
            length = int(np.flatnonzero(is_line_end).max(initial=-1)) + 1
        rows, remainder = chunk[:length], chunk[length:]
        if dialect.cell_offsets:
            rows = _quote_lines(rows, dialect.cell_offsets)
        elif rows and dialect.merges_spaces:
            rows = _merge_spaces(content[:length], is_syntax[:length], is_line_end[:length])
        output_file.write(escape_pattern.sub(rb"\1\2\2", rows) if dialect.has_escapes else rows)


def _match_literal_bytes(chunk: bytes, dialect: CsvDialect) -> BoolArray:
    """Return which bytes are quoted or escaped. Only the merging of spaces depends on that."""
    if dialect.cell_offsets or not dialect.merges_spaces:
        return np.zeros(len(chunk), bool)
    quote = dialect.quote
    inner = rf"[^{quote}\\]++|\\.?" if dialect.has_escapes else f"[^{quote}]++"
    # A quote opens only at the start of a cell.
    pattern = rf"{quote}(?<![^ \t\r\n]{quote})(?:{inner}|{quote}{quote})*+{quote}?"
    if dialect.has_escapes:
        pattern += rf"|\\[\\\r\n\"' ]{quote}?"
    lengths = np.fromiter(map(len, re.split(f"(?s)({pattern})".encode(), chunk)), np.intp)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def _merge_spaces(content: np.ndarray, is_syntax: BoolArray, is_line_end: BoolArray) -> bytes:
    """Replace each run of spaces and tabs with one space, or at either end of a row with none."""
    is_space = ((content == ord(" ")) | (content == ord("\t"))) & is_syntax
    indexes = np.flatnonzero(~(is_space & np.r_[(is_space | is_line_end)[1:], True]))
    content, is_space = content[indexes], is_space[indexes]
    content[is_space] = ord(" ")
    starts_row = np.r_[True, is_line_end[indexes]][:-1]
    return bytes(content[~(is_space & starts_row)])


def _quote_lines(rows: bytes, cell_offsets: tuple[int, ...]) -> bytes:
    lines = (line.decode(errors="replace") for line in rows.splitlines(keepends=True))
    return "".join(quote_cells(line, cell_offsets) for line in lines).encode()
