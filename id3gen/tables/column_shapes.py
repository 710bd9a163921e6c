"""Summarize the first cells of each column, to tell data rows from headers and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import repeat

from id3gen.rules.text_matching import MISSING_MARKERS, WHITESPACE, normalize_text
from id3gen.tables.text_normalization import fold_text

_NUMERIC_TEXT_PATTERN = re.compile(r"\W*\d")
_MIN_NUMERIC_FRACTION = 0.9


def is_numeric_text(text: str) -> bool:
    """Return whether `text` starts like a number or a date."""
    return _NUMERIC_TEXT_PATTERN.match(text) is not None


def is_underline_row(row: Sequence[str]) -> bool:
    """Return whether `row` is a drawn line, as SQL clients and Markdown put below a header."""
    return bool(re.fullmatch(r"[-=+: ]*+", text := "".join(row)) and re.search("---|===", text))


class CellFit(Enum):
    """How a cell compares with the other cells of its column."""

    NUMBER = auto()
    """A number among numbers."""
    KNOWN_TEXT = auto()
    MISSING = auto()
    FREE_TEXT = auto()
    """A new value in a column whose values rarely repeat."""
    NEW_CATEGORY = auto()
    """A new value in a column whose values repeat."""
    TEXT_AMONG_NUMBERS = auto()


@dataclass(frozen=True, eq=False)
class ColumnShape:
    cells: Sequence[str]

    @cached_property
    def value_counts(self) -> Counter[str]:
        """The number of cells with each normalized value, without missing values."""
        counts = Counter[str]()
        for cell, count in Counter(self.cells).items():
            if (text := normalize_text(cell)).casefold() not in MISSING_MARKERS:
                counts[text] += count
        return counts

    @cached_property
    def is_numeric(self) -> bool:
        counts = self.value_counts
        numeric_count = sum(count for text, count in counts.items() if is_numeric_text(text))
        return numeric_count >= _MIN_NUMERIC_FRACTION * counts.total() > 0

    @property
    def has_repeats(self) -> bool:
        """Whether a value has at least two rows on average."""
        return 0 < 2 * len(self.value_counts) <= self.value_counts.total()

    def classify_cell(self, cell: str) -> CellFit:
        if fold_text(cell) in MISSING_MARKERS:
            return CellFit.MISSING
        if self.is_numeric and is_numeric_text(cell):
            return CellFit.NUMBER
        counts = self.value_counts
        if normalize_text(cell) in counts:
            return CellFit.KNOWN_TEXT
        if self.is_numeric:
            return CellFit.TEXT_AMONG_NUMBERS
        return CellFit.NEW_CATEGORY if self.has_repeats else CellFit.FREE_TEXT


def classify_cells(row: Sequence[str], other_rows: Sequence[Sequence[str]]) -> list[CellFit]:
    """Compare each cell of `row` with the same column of `other_rows`."""
    return [
        build_column_shape(other_rows, index).classify_cell(cell) for index, cell in enumerate(row)
    ]


def build_column_shape(rows: Sequence[Sequence[str]], column_index: int) -> ColumnShape:
    return ColumnShape([row[column_index] for row in rows if column_index < len(row)])


def count_nonempty_cells(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row, repeat(WHITESPACE))).count("")
