"""The distinct values of a column, with their row counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.columns import DataType
from id3gen.rules.value_sets import Category, Value

type Counts = NDArray[np.float64]
"""Weighted row counts, with the class on the last axis."""


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """A column's distinct values and the unweighted row count of each."""

    name: str
    data_type: DataType
    row_counts: NDArray[np.integer]
    missing_count: int
    numbers: NDArray[np.float64]
    """The distinct values of a number or date column, ascending. Empty for other data types."""
    categories: tuple[Category, ...] = ()
    spellings: tuple[tuple[str, Value | None], ...] = ()
    unlisted_value_count: int = 0
    """The distinct values that `row_counts` omits, if a database returned only a summary."""
    unlisted_row_count: int = 0
    """The rows that have those values."""
    levels: tuple[str, ...] = ()
    """All categories of an ordinal column, ascending, even those with no rows. Otherwise empty."""
    identifier_kind: str | None = None
    """Why the reader withheld the column's values, which then all count as missing."""
    written_as: tuple[str, ...] = ()
    """The notations of a number or date column's text, if that is not plain."""
    has_single_rows: bool = False
    """True if all `row_counts` are known to be 1, which saves passes over many `numbers`."""

    @property
    def type_name(self) -> str:
        """The data type as `--type` and a COLUMN line name it."""
        return "ordered" if self.levels else self.data_type

    @property
    def distinct_count(self) -> int:
        return len(self.row_counts) + self.unlisted_value_count
