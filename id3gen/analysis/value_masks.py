"""The two representations of a value mask, which is a set of equivalence classes of one input.

An input with few classes uses ints. With many, an int per rule would take quadratic memory, so
masks are `RunLengthMask` objects, which support the same operators and are typed as ints.
"""

import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched
from typing import cast

from id3gen.analysis.bit_masks import build_mask, iter_set_bits
from id3gen.base.sorted_cuts import BooleanOperator, combine_cuts

MAX_INT_MASK_WIDTH = 1024


@dataclass(frozen=True, slots=True)
class RunLengthMask:
    """A mask whose bits toggle at each of `cuts`. The empty mask is always the int 0."""

    cuts: tuple[int, ...]
    is_inverted: bool = False

    @lru_cache(maxsize=256)  # noqa: B019  Rules that share a long list repeat its operations.
    def _combine(self, other: RunLengthMask | int, operation: BooleanOperator) -> int:
        if isinstance(other, int):
            assert other in (0, ~0)
            other = RunLengthMask((), bool(other))
        cuts, is_inverted = combine_cuts(
            self.cuts, self.is_inverted, other.cuts, other.is_inverted, operation
        )
        return cast(int, RunLengthMask(cuts, is_inverted)) if cuts else -is_inverted

    def __and__(self, other: int) -> int:
        return self._combine(other, operator.and_)

    def __or__(self, other: int) -> int:
        return self._combine(other, operator.or_)

    def __xor__(self, other: int) -> int:
        return self._combine(other, operator.xor)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> RunLengthMask:
        return RunLengthMask(self.cuts, not self.is_inverted)

    def bit_length(self) -> int:
        return self.cuts[-1]


def build_value_mask(width: int, cuts: Iterable[int]) -> int:
    """Return the mask of `width` classes that toggles at each of `cuts`. Equal cuts cancel."""
    if width <= MAX_INT_MASK_WIDTH:
        mask = 0
        for cut in cuts:
            mask ^= -1 << cut
        return mask
    odd_cuts: set[int] = set()
    for cut in cuts:
        odd_cuts ^= {cut}
    return cast(int, RunLengthMask(tuple(sorted(odd_cuts)))) if odd_cuts else 0


def build_class_mask(width: int, class_indexes: Sequence[int]) -> int:
    """Return the mask of `width` classes that contains the distinct `class_indexes`."""
    if width <= MAX_INT_MASK_WIDTH:
        return build_mask(class_indexes)
    return build_value_mask(width, [*class_indexes, *(index + 1 for index in class_indexes)])


def list_cuts(value_mask: int | RunLengthMask) -> Sequence[int]:
    """Return the start and the stop index of each run of set bits, in ascending order."""
    if isinstance(value_mask, RunLengthMask):
        return value_mask.cuts
    return list(iter_set_bits(value_mask ^ (value_mask << 1)))


def iter_class_indexes(value_mask: int) -> Iterator[int]:
    for start, stop in batched(list_cuts(value_mask), 2, strict=True):
        yield from range(start, stop)


def count_long_runs(value_mask: int | RunLengthMask) -> int:
    """Return the number of runs in a `RunLengthMask`, or 0 for an int, whose size is bounded."""
    return len(value_mask.cuts) // 2 if isinstance(value_mask, RunLengthMask) else 0
