"""Value sets and their set operations. A condition is a value set on one column.

An operation on a small and a large set takes time for the small set and the result only.
"""

import math
import operator
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self, cast

from id3gen.base.sorted_cuts import BooleanOperator, combine_cuts, reduce_balanced

_LAST_DAY_NUMBER = 2_932_896.0

Category = str | bool
type Value = str | bool | float
"""A non-missing value. A date is represented as the number of days since 1970-01-01."""

type Cut = tuple[float, bool]
"""A boundary (number, is_above): just above `number` if `is_above`, otherwise just below it."""


def to_inclusive_bound(cut: Cut) -> float:
    """Return the lowest float above `cut`."""
    number, is_above = cut
    return math.nextafter(number, math.inf) if is_above else number


class _SetOperators:
    """The operators `&`, `|`, `-` and `<=`, implemented with `_apply_operator`."""

    def _apply_operator(self, other: ValueSet, operation: BooleanOperator) -> Self:
        raise NotImplementedError

    def intersects(self, other: ValueSet) -> bool:
        raise NotImplementedError

    def __and__(self, other: ValueSet) -> Self:
        return cast(Self, _apply_operator_cached(self, other, operator.and_))

    def __or__(self, other: ValueSet) -> Self:
        return cast(Self, _apply_operator_cached(self, other, operator.or_))

    def __sub__(self, other: ValueSet) -> Self:
        return cast(Self, _apply_operator_cached(self, other, operator.gt))

    def __le__(self, other: ValueSet) -> bool:
        return not self.intersects(~other)


@lru_cache(maxsize=2**14)
def _apply_operator_cached(
    first: _SetOperators, second: ValueSet, operation: BooleanOperator
) -> _SetOperators:
    """Memoize `_apply_operator`: a tree's rules repeat the conditions near its root many times."""
    return first._apply_operator(second, operation)


@dataclass(frozen=True)
class Categories(_SetOperators):
    """The categories in `members` or, if `negated`, all others, including unseen categories."""

    members: frozenset[Category] = frozenset()
    negated: bool = False
    missing: bool = False

    def __contains__(self, value: Value | None) -> bool:
        return self.missing if value is None else (value in self.members) != self.negated

    def __bool__(self) -> bool:
        return self.missing or self.negated or bool(self.members)

    def __invert__(self) -> Categories:
        return Categories(self.members, not self.negated, not self.missing)

    def with_missing(self, missing: bool) -> Categories:
        return Categories(self.members, self.negated, missing)

    def intersects(self, other: ValueSet) -> bool:
        assert isinstance(other, Categories)
        if (self.missing and other.missing) or (self.negated and other.negated):
            return True
        if self.negated:
            return not other.members <= self.members
        if other.negated:
            return not self.members <= other.members
        return not self.members.isdisjoint(other.members)

    def _apply_operator(self, other: ValueSet, operation: BooleanOperator) -> Categories:
        assert isinstance(other, Categories)
        negated = operation(self.negated, other.negated)
        members: frozenset[Category] = frozenset()
        if operation(not self.negated, not other.negated) != negated:
            members |= self.members & other.members
        if operation(not self.negated, other.negated) != negated:
            members |= self.members - other.members
        if operation(self.negated, not other.negated) != negated:
            members |= other.members - self.members
        return Categories(members, negated, operation(self.missing, other.missing))


class Interval(NamedTuple):
    """A contiguous range. A bound of None makes that side unbounded, including its infinity."""

    low: float | None = None
    high: float | None = None
    low_included: bool = True
    high_included: bool = False

    @property
    def is_point(self) -> bool:
        return self.low is not None and self.low == self.high


@dataclass(frozen=True)
class Ranges(_SetOperators):
    """A set of numbers or dates.

    Membership is `unbounded_below` at negative infinity, and toggles at each of the sorted `cuts`.
    """

    cuts: tuple[Cut, ...] = ()
    unbounded_below: bool = False
    missing: bool = False

    @staticmethod
    def from_comparison(symbol: str, number: float) -> Ranges:
        """Return the set of x where `x <symbol> number`. `symbol` is one of < <= > >= = !=."""
        number = float(number) + 0.0  # Normalize -0.0, which equals 0.0 but prints differently.
        if symbol in ("=", "!="):
            return Ranges(((number, False), (number, True)), symbol == "!=")
        return Ranges(((number, symbol in ("<=", ">")),), symbol in ("<", "<="))

    @staticmethod
    def from_points(numbers: Iterable[float]) -> Ranges:
        points = sorted({float(number) + 0.0 for number in numbers})
        return Ranges(tuple((point, is_above) for point in points for is_above in (False, True)))

    def __contains__(self, value: Value | None) -> bool:
        if value is None:
            return self.missing
        assert not isinstance(value, str)
        return self._is_member_above((value, False))

    def __bool__(self) -> bool:
        return self.missing or self.unbounded_below or bool(self.cuts)

    def __invert__(self) -> Ranges:
        return Ranges(self.cuts, not self.unbounded_below, not self.missing)

    def with_missing(self, missing: bool) -> Ranges:
        return Ranges(self.cuts, self.unbounded_below, missing)

    def iter_intervals(self) -> Iterator[Interval]:
        """Yield the maximal intervals in ascending order."""
        endpoints: list[Cut | None] = [None, *self.cuts] if self.unbounded_below else [*self.cuts]
        endpoints += [None] * (len(endpoints) % 2)
        for start, stop in zip(endpoints[::2], endpoints[1::2], strict=True):
            yield Interval(
                start[0] if start else None,
                stop[0] if stop else None,
                not start or not start[1],
                bool(stop and stop[1]),
            )

    def align_to_days(self) -> Ranges:
        """Return the same days in the canonical form for dates: every cut is just below a day."""
        cuts: set[Cut] = set()
        for day, is_above in self.cuts:
            cuts ^= {(day + is_above, False)}
        return replace(self, cuts=tuple(sorted(cuts)))

    def clamp_to_calendar(self) -> Ranges:
        """Return the same days with no cut on the day after 9999-12-31, which is not a date."""
        if self.cuts[-1:] != ((_LAST_DAY_NUMBER + 1, False),):
            return self
        return replace(self, cuts=(*self.cuts[:-1], (_LAST_DAY_NUMBER, True)))

    def _is_member_above(self, cut: Cut) -> bool:
        """Return whether the values immediately above `cut` are in this set."""
        return self.unbounded_below != (bisect_right(self.cuts, cut) % 2 == 1)

    def _apply_operator(self, other: ValueSet, operation: BooleanOperator) -> Ranges:
        assert isinstance(other, Ranges)
        cuts, unbounded_below = combine_cuts(
            self.cuts, self.unbounded_below, other.cuts, other.unbounded_below, operation
        )
        return Ranges(cuts, unbounded_below, operation(self.missing, other.missing))

    def intersect_uncached(self, other: Ranges) -> Ranges:
        return self._apply_operator(other, operator.and_)

    def intersects(self, other: ValueSet) -> bool:
        assert isinstance(other, Ranges)
        if self.missing and other.missing:
            return True
        small, large = (self, other) if len(self.cuts) <= len(other.cuts) else (other, self)
        return any(is_member for _, is_member in small._iter_segments_within(large))

    def _iter_segments_within(self, domain: Ranges) -> Iterator[tuple[int, bool]]:
        """Yield (index, membership) of each segment between `cuts` that intersects `domain`."""
        start = 0
        for index in range(len(self.cuts) + 1):
            if index:
                start = bisect_right(domain.cuts, self.cuts[index - 1], start)
            if domain.unbounded_below != (start % 2 == 1) or (
                start < len(domain.cuts)
                and (index == len(self.cuts) or domain.cuts[start] < self.cuts[index])
            ):
                yield index, self.unbounded_below != (index % 2 == 1)

    def simplify_within(self, domain: Ranges) -> Ranges:
        """Return a set with the fewest cuts that equals this set on the values in `domain`."""
        segments = list(self._iter_segments_within(domain))
        # Any cut between two segments is correct. One from `self` matches the rule text.
        cuts = tuple(
            self.cuts[index]
            for (index, was_member), (_, is_member) in pairwise(segments)
            if is_member != was_member
        )
        return Ranges(cuts, bool(segments) and segments[0][1], self.missing and domain.missing)


type ValueSet = Categories | Ranges


def unite_value_sets(value_sets: Sequence[ValueSet]) -> ValueSet:
    """Return the union of one or more `value_sets`, in n log n time."""
    return reduce_balanced(operator.or_, value_sets)


def intersect_value_sets(value_sets: Sequence[ValueSet]) -> ValueSet:
    """Return the intersection of one or more `value_sets`, in n log n time."""
    return reduce_balanced(operator.and_, value_sets)


def simplify_within(values: ValueSet, domain: ValueSet) -> ValueSet:
    """Return the set with the fewest cuts or members that equals `values` within `domain`."""
    if isinstance(values, Ranges):
        assert isinstance(domain, Ranges)
        return values.simplify_within(domain)
    assert isinstance(domain, Categories)
    listed = Categories(values.members) & domain
    # The other form lists the rest of `domain`, so it is built only if it is the result.
    if is_complement_shorter(values, len(listed.members), len(domain.members), domain.negated):
        listed = ~(domain - listed)
    return (~listed if values.negated else listed).with_missing(values.missing and domain.missing)


def is_complement_shorter(
    values: Categories, listed_count: int, domain_member_count: int, is_domain_negated: bool
) -> bool:
    """Return whether to list the rest of a domain, not the `listed_count` members of `values`.

    In a tie, the form that matches fewer values outside the domain wins.
    """
    other_count = domain_member_count + (listed_count if is_domain_negated else -listed_count)
    return other_count < listed_count or (other_count == listed_count and values.negated)
