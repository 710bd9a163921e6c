"""The exact sets of 64-bit floats that pass a library's comparison."""

import math
import struct
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from id3gen.base.sorted_cuts import reduce_balanced
from id3gen.rules.formatting import format_number
from id3gen.rules.value_sets import Cut, Ranges

ALL_NUMBERS = Ranges(unbounded_below=True)
_MAX_FLOAT_RANK = 0x7FEF_FFFF_FFFF_FFFF
_MAX_FLOAT32 = float(np.finfo(np.float32).max)


@lru_cache(maxsize=2**14)
def select_at_most(threshold: float) -> Ranges:
    """Return x <= `threshold`, or x < the next float if that number is shorter."""
    successor = math.nextafter(threshold, math.inf)
    if successor == math.inf:
        return ALL_NUMBERS
    if threshold > -math.inf and len(format_number(threshold)) <= len(format_number(successor)):
        return Ranges.from_comparison("<=", threshold)
    return Ranges.from_comparison("<", successor)


def select_below(threshold: float) -> Ranges:
    return select_at_most(math.nextafter(threshold, -math.inf))


@lru_cache(maxsize=2**14)
def select_float32_at_most(threshold: float) -> Ranges:
    """Return the x whose nearest 32-bit float is at most `threshold`."""
    if abs(threshold) >= _MAX_FLOAT32:
        return ALL_NUMBERS if threshold > 0 else select_at_most(threshold)
    lower = np.float32(threshold)
    if float(lower) > threshold:
        lower = np.nextafter(lower, np.float32(-np.inf))
    midpoint = (float(lower) + float(np.nextafter(lower, np.float32(np.inf)))) / 2
    # The midpoint rounds to the neighbor whose significand is even.
    return select_at_most(midpoint) if np.float32(midpoint) == lower else select_below(midpoint)


def select_float32_below(threshold: float) -> Ranges:
    """Return the x whose nearest 32-bit float is below `threshold`."""
    return select_float32_at_most(math.nextafter(threshold, -math.inf))


def select_preimage(function: Callable[[float], float], values: Ranges) -> Ranges:
    """Return the x for which the non-decreasing `function(x)` is in `values`."""
    preimage = Ranges(unbounded_below=values.unbounded_below != (len(values.cuts) % 2 == 1))
    for cut in values.cuts:
        lower = _select_below_cut(function, cut)
        preimage = (preimage - lower) | (lower - preimage)
    return preimage


def _select_below_cut(function: Callable[[float], float], cut: Cut) -> Ranges:
    """Bisect the finite floats, because solving for x would round otherwise than `function`."""
    low, high = -_MAX_FLOAT_RANK - 1, _MAX_FLOAT_RANK + 1
    while high - low > 1:
        middle = (low + high) // 2
        is_below = (function(_convert_float_rank(middle)), False) < cut
        low, high = (middle, high) if is_below else (low, middle)
    return Ranges() if low < -_MAX_FLOAT_RANK else select_at_most(_convert_float_rank(low))


def _convert_float_rank(rank: int) -> float:
    """Return the float that is `rank` floats above 0."""
    return math.copysign(struct.unpack("<d", abs(rank).to_bytes(8, "little"))[0], rank)


def select_codes(codes: Iterable[int], select_lower: Callable[[float], Ranges]) -> Ranges:
    """Return the x that round down to one of `codes`. `select_lower(t)` is the set x < t."""
    intervals = [select_lower(code + 1.0) - select_lower(float(code)) for code in codes]
    return reduce_balanced(Ranges.__or__, intervals or [Ranges()])


def list_set_bits(words: Iterable[int]) -> list[int]:
    """Return the indexes of the set bits in a bitset of 32-bit `words`."""
    return [
        32 * index + bit for index, word in enumerate(words) for bit in range(32) if word >> bit & 1
    ]
