"""Pack the boundary tests of many point groups into few rows.

Each row passes through every group, so a row per test would take quadratic time. A test constrains
only a few inputs, and a row can hold all tests whose constraints intersect. This is first-fit bin
packing. A region is one integer: the value masks of all inputs, each followed by a guard bit.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, chain, islice

from id3gen.analysis.input_space import Hyperrectangle
from id3gen.verification.boundary_values import InputValue
from id3gen.verification.input_domain import InputDomain, InputTuple

_MAX_CANDIDATE_COUNT = 500
"""The most rows to try for one test, which keeps the time linear."""


class RowPacker:
    def __init__(self, domain: InputDomain) -> None:
        self._domain = domain
        self._full_masks = [partition.full_mask for partition in domain.space.partitions]
        widths = (mask.bit_length() + 1 for mask in self._full_masks)
        self._offsets = list(accumulate(widths, initial=0))
        self._guards = sum(1 << offset - 1 for offset in self._offsets[1:])
        self._all_values = (1 << self._offsets[-1]) - 1 - self._guards
        self._regions: list[int] = []
        self._fixed_values: list[dict[int, InputValue]] = []
        self._rows_by_value = defaultdict[tuple[int, InputValue], list[int]](list)
        self._open_rows: list[dict[int, None]] = [{} for _ in self._full_masks]
        """By input, the rows that have no fixed value for it, as an ordered set."""

    def add_region(self, region: Hyperrectangle) -> int:
        """Return the index of a row that is in `region`."""
        return self._insert_region(region, reversed(range(len(self._regions))))

    def add_value(self, region: Hyperrectangle, column_index: int, value: InputValue) -> int:
        """Return the index of a row that has `value`, and is in `region` on the other inputs."""
        region = region | {column_index: self._domain.get_value_mask(column_index, value)}
        equal_rows = self._rows_by_value[column_index, value]
        open_rows = self._open_rows[column_index]
        row_index = self._insert_region(region, chain(reversed(equal_rows), reversed(open_rows)))
        if row_index in open_rows:
            del open_rows[row_index]
            equal_rows.append(row_index)
            self._fixed_values[row_index][column_index] = value
        return row_index

    def build_rows(self) -> list[InputTuple]:
        fields = list(enumerate(zip(self._offsets, self._full_masks, strict=False)))
        return [
            tuple(
                values[index]
                if index in values
                else self._domain.representative_getters[index](region >> offset & full_mask)
                for index, (offset, full_mask) in fields
            )
            for region, values in zip(self._regions, self._fixed_values, strict=True)
        ]

    def _insert_region(self, region: Hyperrectangle, candidates: Iterable[int]) -> int:
        regions, guards, all_values = self._regions, self._guards, self._all_values
        bits = all_values
        for index, mask in region.items():
            bits ^= (self._full_masks[index] & ~mask) << self._offsets[index]
        for row_index in islice(candidates, _MAX_CANDIDATE_COUNT):
            # The addition carries into the guard bit of each mask that is not empty.
            if ((regions[row_index] & bits) + all_values) & guards == guards:
                regions[row_index] &= bits
                return row_index
        for open_rows in self._open_rows:
            open_rows[len(regions)] = None
        regions.append(bits)
        self._fixed_values.append({})
        return len(regions) - 1
