"""Dictionary-encode test rows, so that each distinct value of an input is converted only once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count, repeat
from typing import Any, NamedTuple, override

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.columns import Column
from id3gen.verification.boundary_values import InputValue, Row


class StoredValue(NamedTuple):
    value: InputValue
    """What `predict` reads from the stored value."""
    literal: str
    """The stored value as SQL."""


type RowTuple = tuple[InputValue | StoredValue, ...]
"""A value per input. If one row has a `StoredValue` for an input, then all rows have."""


class EncodedColumn(NamedTuple):
    values: Sequence[Any]
    indexes: NDArray[np.intp]
    """For each row, an index into `values`."""
    literals: Sequence[str] = ()
    """The SQL of each of `values`, if the column has a stored type."""

    def decode(self) -> list[Any]:
        return list(np.array(self.values, object).take(self.indexes).tolist())


class EncodedRows(Sequence[Row]):
    """Rows that are stored by column. A row's dict is built only when it is read."""

    def __init__(self, inputs: Sequence[Column], rows: Collection[RowTuple]) -> None:
        self._row_count = len(rows)
        # One pass over the rows has far fewer cache misses than one per column.
        values = list(chain.from_iterable(rows))
        self.columns = {
            column.name: _split_literals(encode_values(values[index :: len(inputs)]))
            for index, column in enumerate(inputs)
        }

    @override
    def __len__(self) -> int:
        return self._row_count

    @override
    def __getitem__(self, index: Any) -> Any:
        return {name: item.values[item.indexes[index]] for name, item in self.columns.items()}

    @override
    def __iter__(self) -> Iterator[Row]:
        rows = transpose([column.decode() for column in self.columns.values()], len(self))
        return map(dict, map(zip, repeat(list(self.columns)), rows))


def transpose(columns: Collection[Sequence[Any]], row_count: int) -> Iterable[tuple[Any, ...]]:
    return zip(*columns, strict=True) if columns else [()] * row_count


def encode_values(values: Iterable[Any]) -> EncodedColumn:
    indexes_by_value = defaultdict[Any, int](count().__next__)
    indexes = np.fromiter(map(indexes_by_value.__getitem__, values), np.intp)
    return EncodedColumn(list(indexes_by_value), indexes)


def _split_literals(column: EncodedColumn) -> EncodedColumn:
    if not (column.values and isinstance(column.values[0], StoredValue)):
        return column
    values, literals = zip(*column.values, strict=True)
    return EncodedColumn(values, column.indexes, literals)


def encode_columns(inputs: Sequence[Column], rows: Sequence[Row]) -> list[EncodedColumn]:
    """Return the values of each of `inputs` in `rows`."""
    if isinstance(rows, EncodedRows):
        return [rows.columns[column.name] for column in inputs]
    return [encode_values([row[column.name] for row in rows]) for column in inputs]
