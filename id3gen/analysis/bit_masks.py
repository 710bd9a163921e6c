"""Sets of indexes as bit masks: bit `i` of an int is set if the set contains the index `i`."""

from array import array
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

_MAX_SHIFT_COUNT = 8
"""The most bits to set or read one by one. Each shift takes time for the whole mask."""
_MAX_STORED_MASK_COUNT = 1024


def build_mask(indexes: Collection[int]) -> int:
    """Return the mask of the indexes that occur an odd number of times in `indexes`."""
    if len(indexes) <= _MAX_SHIFT_COUNT:
        mask = 0
        for index in indexes:
            mask ^= 1 << index
        return mask
    offset = min(indexes) >> 3
    buffer = bytearray((max(indexes) >> 3) - offset + 1)
    for index in indexes:
        buffer[(index >> 3) - offset] ^= 1 << (index & 7)
    return int.from_bytes(buffer, "little") << (offset << 3)


def pack_indexes(indexes: Iterable[int]) -> Sequence[int]:
    """Collect `indexes` that are computed from wide masks.

    CPython reuses the memory of a freed mask for a small int, so a list could retain a mask each.
    """
    return array("q", indexes)


def iter_set_bits(mask: int) -> Iterator[int]:
    """Yield the indexes of the set bits of `mask`, in ascending order."""
    for _ in range(_MAX_SHIFT_COUNT):
        if not mask:
            return
        index = find_lowest_bit(mask)
        yield index
        mask ^= 1 << index
    digits, index = f"{mask:b}"[::-1], -1
    while (index := digits.find("1", index + 1)) >= 0:
        yield index


def find_lowest_bit(mask: int) -> int:
    """Return the index of the lowest set bit of `mask`, or -1 if `mask` is 0."""
    return (mask ^ (mask - 1)).bit_length() - 1 if mask else -1


class EqualityMasks:
    """For each index of `keys`, the mask of all indexes that have an equal key."""

    def __init__(self, keys: Sequence[Hashable]) -> None:
        groups: dict[Hashable, list[int]] = {}
        self._groups = [groups.setdefault(key, []) for key in keys]
        for index, group in enumerate(self._groups):
            group.append(index)
        # A stored mask per key would take quadratic memory, so small groups are built on access.
        self._masks_by_first_index = {
            group[0]: build_mask(group)
            for group in groups.values()
            if len(group) * _MAX_STORED_MASK_COUNT >= len(keys)
        }

    def __getitem__(self, index: int) -> int:
        group = self._groups[index]
        return self._masks_by_first_index.get(group[0]) or build_mask(group)


class MaskUnionTree:
    """A segment tree that gives the union of any slice of `masks` in logarithmic time."""

    def __init__(self, masks: Sequence[int]) -> None:
        self._leaf_count = len(masks)
        self._nodes = nodes = [0] * len(masks) + list(masks)
        for index in reversed(range(1, len(masks))):
            nodes[index] = nodes[2 * index] | nodes[2 * index + 1]

    def unite_except(self, indexes: Iterable[int]) -> int:
        """Return the union of the masks at all other indexes."""
        union = 0
        for previous, following in pairwise([-1, *sorted(indexes), self._leaf_count]):
            union |= self.unite_slice(previous + 1, following)
        return union

    def unite_slice(self, start: int, stop: int) -> int:
        start, stop, union = start + self._leaf_count, stop + self._leaf_count, 0
        while start < stop:
            if start & 1:
                union |= self._nodes[start]
            if stop & 1:
                union |= self._nodes[stop - 1]
            start, stop = (start + 1) >> 1, stop >> 1
        return union
