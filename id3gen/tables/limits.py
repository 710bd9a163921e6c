"""The size limits of an input table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import IO

from id3gen.base.errors import Id3genError

MAX_COLUMNS = 10_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 10_000_000
MAX_CELL_CHARACTERS = 100_000
MAX_ROW_BYTES = 2**20
MAX_WORKBOOK_BYTES = 2**30
MAX_SHEET_CELLS = 25_000_000
MAX_EXPANSION_RATIO = 300
MAX_UNCHECKED_EXPANDED_BYTES = 2**28
"""`MAX_EXPANSION_RATIO` applies only above this decompressed size."""
BYTES_PER_CELL = 8
"""The decompressed size of a cell, for the formats that compress or omit single values."""


def check_limit(subject: str, count: int, unit: str, limit: int, remedy: str = "") -> None:
    if count > limit:
        message = f"{subject} has {count:,} {unit}; the limit is {limit:,}. {remedy}"
        raise Id3genError(message.rstrip())


@dataclass(frozen=True)
class ExpansionLimit:
    """Bounds what a file expands to. Nested compression is measured against the outermost file."""

    source: str
    file_size: int

    def check_size(self, byte_count: int) -> None:
        if byte_count > max(MAX_UNCHECKED_EXPANDED_BYTES, MAX_EXPANSION_RATIO * self.file_size):
            raise Id3genError(
                f"{self.source} expands to over {MAX_EXPANSION_RATIO} times its size, "
                "which is the limit. If it is a table, decompress it or save it as CSV."
            )


def iter_bounded_lines(file: IO[str], source: str) -> Iterator[tuple[int, str]]:
    """Yield each line of `file` after its number. Raise an error if one exceeds `MAX_ROW_BYTES`."""
    for line_number, line in enumerate(iter(partial(file.readline, MAX_ROW_BYTES + 1), ""), 1):
        if len(line) > MAX_ROW_BYTES:
            raise Id3genError(
                f"{source}, row {line_number}: the row is too long; "
                f"the limit is {MAX_ROW_BYTES >> 20} MB."
            )
        yield line_number, line
