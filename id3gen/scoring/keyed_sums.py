"""Sum values by integer keys over many batches, in memory proportional to the distinct keys."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.scoring.outcome_encoding import encode_keys

_MIN_MERGED_KEY_COUNT = 2**16


class KeyedColumns(NamedTuple):
    keys: list[NDArray[Any]]
    sums: list[NDArray[np.float64]]


class KeyedSums:
    def __init__(self) -> None:
        self._parts: list[KeyedColumns] = []

    def add_rows(self, keys: Sequence[NDArray[Any]], values: Sequence[NDArray[np.float64]]) -> None:
        self._parts.append(_sum_by_keys(keys, values))
        merged_count, *other_counts = (len(part.keys[0]) for part in self._parts)
        # Merging only when the size has doubled keeps the total time linear.
        if sum(other_counts) > max(merged_count, _MIN_MERGED_KEY_COUNT):
            self.merge_parts()

    def add_sums(self, other: KeyedSums) -> None:
        self._parts += other._parts

    def merge_parts(self) -> KeyedColumns | None:
        """Return the distinct keys in ascending order and their sums, or None before any batch."""
        if len(self._parts) > 1:
            keys, values = (
                list(map(np.concatenate, zip(*columns, strict=True)))
                for columns in zip(*self._parts, strict=True)
            )
            self._parts.clear()
            self._parts.append(_sum_by_keys(keys, values))
        return self._parts[0] if self._parts else None

    def list_rows(self) -> list[tuple[Any, ...]]:
        """Return each distinct combination of keys, followed by its sums."""
        keys, sums = self.merge_parts() or ([], [])
        return list(zip(*(column.tolist() for column in (*keys, *sums)), strict=True))


def _sum_by_keys(
    keys: Sequence[NDArray[Any]], values: Sequence[NDArray[np.float64]]
) -> KeyedColumns:
    rows, codes = encode_keys(keys)
    return KeyedColumns(
        [key.take(rows) for key in keys],
        [np.bincount(codes, column, len(rows)).astype(np.float64) for column in values],
    )
