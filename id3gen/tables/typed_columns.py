"""Typed columns: the output of the readers, and the input of the learner and the scorer."""

from dataclasses import InitVar, dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.columns import DataType
from id3gen.rules.ruleset import Label
from id3gen.rules.value_sets import Category, Value

MISSING_CODE = -1


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """A number or date column. A missing value is NaN; a date is days since 1970-01-01."""

    name: str
    data_type: DataType
    values: NDArray[np.float64]
    spellings: tuple[tuple[str, Value | None], ...] = ()
    written_as: tuple[str, ...] = ()
    """The notations of the column's text, if that is not plain numbers or ISO dates."""

    def convert_to_text(self) -> CategoricalColumn:
        """Return the column, which must hold integers, with a category for each one."""
        numbers = np.unique(self.values[~np.isnan(self.values)])
        codes = np.where(np.isnan(self.values), MISSING_CODE, np.searchsorted(numbers, self.values))
        categories = tuple(f"{number + 0:.0f}" for number in numbers.tolist())
        return CategoricalColumn(
            self.name, "text", codes.astype(np.int32), categories, self.spellings
        )


@dataclass(frozen=True, eq=False)
class CategoricalColumn:
    """A text or boolean column."""

    name: str
    data_type: DataType
    codes: NDArray[np.int32]
    """Each row's index into `categories`, or `MISSING_CODE`."""
    categories: tuple[Category, ...]
    """The distinct values, in any order."""
    spellings: tuple[tuple[str, Value | None], ...] = ()
    levels: tuple[str, ...] = ()
    """All values of an ordinal column, ascending. Empty for any other column."""
    identifier_kind: str | None = None
    """Why the reader withheld the column's values, which are then all missing."""
    known_counts: InitVar[NDArray[np.intp] | None] = None
    """`cell_counts`, if the caller has them. `replace` does not copy them."""

    def __post_init__(self, known_counts: NDArray[np.intp] | None) -> None:
        if known_counts is not None:
            object.__setattr__(self, "cell_counts", known_counts)

    @cached_property
    def cell_counts(self) -> NDArray[np.intp]:
        """The number of cells that have each of `categories`."""
        return np.bincount(self.codes + 1, minlength=len(self.categories) + 1)[1:]


type TypedColumn = NumericColumn | CategoricalColumn


@dataclass(frozen=True, eq=False)
class GroupColumn:
    """The --group column, without its values."""

    name: str
    codes: NDArray[np.integer]
    """The rank of each row's value among the distinct values, or `MISSING_CODE`."""


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """The labeled rows of a table. Columns keep the table's order, which breaks ties."""

    columns: tuple[TypedColumn, ...]
    target: str
    classes: tuple[Label, ...]
    """The distinct labels, sorted."""
    labels: NDArray[np.int32]
    """Each row's index into `classes`."""
    weights: NDArray[np.float64] | None = None
    """Each row's weight, finite and non-negative."""
    messages: tuple[str, ...] = ()
    """Summary lines that describe how the table was read."""
    groups: GroupColumn | None = None
    times: NumericColumn | None = None
    """The --time column. Unlike in an input column, a date is seconds since 1970-01-01."""

    def __len__(self) -> int:
        return len(self.labels)

    def take_rows(self, row_indexes: NDArray[np.intp] | slice) -> TrainingTable:
        columns = tuple(
            replace(column, values=column.values[row_indexes])
            if isinstance(column, NumericColumn)
            else replace(column, codes=column.codes[row_indexes])
            for column in self.columns
        )
        weights = None if self.weights is None else self.weights[row_indexes]
        return replace(
            self,
            columns=columns,
            labels=self.labels[row_indexes],
            weights=weights,
            groups=self.groups and replace(self.groups, codes=self.groups.codes[row_indexes]),
            times=self.times and replace(self.times, values=self.times.values[row_indexes]),
        )
