"""The values of one column that the branches of a decision have not yet matched.

These sets are mutable, because a copy per branch would take quadratic time and memory.
"""

from bisect import bisect_left, bisect_right
from typing import cast

from id3gen.rules.value_sets import (
    Categories,
    Category,
    Cut,
    Ranges,
    ValueSet,
    is_complement_shorter,
    simplify_within,
)


class RemainingRanges:
    negated = False

    def __init__(self, initial: Ranges) -> None:
        self.initial = initial
        self.missing = initial.missing
        self._cuts = list(initial.cuts)
        self._unbounded_below = initial.unbounded_below

    @property
    def size(self) -> int:
        """The number of cuts in the result of `to_value_set`."""
        return len(self._cuts)

    def to_value_set(self) -> ValueSet:
        return Ranges(tuple(self._cuts), self._unbounded_below, self.missing)

    def intersects(self, values: ValueSet) -> bool:
        return self._get_view().intersects(values)

    def simplify(self, values: ValueSet) -> ValueSet:
        return simplify_within(values, self._get_view())

    def remove(self, values: ValueSet) -> ValueSet:
        """Remove `values`, and return those of them that remained."""
        assert isinstance(values, Ranges)
        removed = self._get_view().intersect_uncached(values)
        cuts = self._cuts
        # Removing a subset is a symmetric difference, in which equal cuts cancel.
        for cut in removed.cuts:
            start = bisect_left(cuts, cut)
            stop = bisect_right(cuts, cut, start, min(start + 1, len(cuts)))
            cuts[start:stop] = () if stop > start else (cut,)
        self._unbounded_below ^= removed.unbounded_below
        self.missing ^= removed.missing
        return removed

    def _get_view(self) -> Ranges:
        """Return the set without copying its cuts. It is unhashable, and valid until `remove`."""
        return Ranges(cast(tuple[Cut, ...], self._cuts), self._unbounded_below, self.missing)


class RemainingCategories:
    def __init__(self, initial: Categories) -> None:
        self.initial = self._base = initial
        self.missing = initial.missing
        self._removed: set[Category] = set()
        """The categories of `_base` that no longer remain."""

    @property
    def negated(self) -> bool:
        return self._base.negated

    @property
    def size(self) -> int:
        """The number of members in the result of `to_value_set`."""
        return len(self._base.members) + len(self._removed) * (1 if self.negated else -1)

    def to_value_set(self) -> Categories:
        members = self._base.members
        members = members | self._removed if self.negated else members - self._removed
        return Categories(members, self.negated, self.missing)

    def intersects(self, values: ValueSet) -> bool:
        assert isinstance(values, Categories)
        if self.missing and values.missing:
            return True
        if values.negated:
            return self.negated or len(self._select_members(values)) < self.size
        return bool(self._select_members(values))

    def simplify(self, values: ValueSet) -> ValueSet:
        assert isinstance(values, Categories)
        members = self._select_members(values)
        if is_complement_shorter(values, len(members), self.size, self.negated):
            return simplify_within(values, self.to_value_set())
        return Categories(members, values.negated, values.missing and self.missing)

    def remove(self, values: ValueSet) -> ValueSet:
        """Remove `values`, and return those of them that remained."""
        assert isinstance(values, Categories)
        members = self._select_members(values)
        if values.negated:
            removed = self.to_value_set() & values
            self._base, self._removed = Categories(members), set()
        else:
            removed = Categories(members, missing=values.missing and self.missing)
            self._removed |= members
            if len(self._removed) > self.size:
                # Keeps the cost of `to_value_set` proportional to `size`.
                self._base, self._removed = self.to_value_set(), set()
        self.missing ^= removed.missing
        return removed

    def _select_members(self, values: Categories) -> frozenset[Category]:
        """Return those of `values.members` that remain."""
        base = self._base.members
        return (values.members - base if self.negated else values.members & base) - self._removed


type RemainingValues = RemainingRanges | RemainingCategories


def track_remaining_values(initial: ValueSet) -> RemainingValues:
    return RemainingRanges(initial) if isinstance(initial, Ranges) else RemainingCategories(initial)
