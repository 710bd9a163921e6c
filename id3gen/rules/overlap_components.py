"""Group value sets of one column that overlap, directly or transitively, in n log n time."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import batched

from id3gen.rules.value_sets import Categories, Category, Cut, Ranges, ValueSet

_LOWEST_CUT, _HIGHEST_CUT = (-math.inf, False), (math.inf, True)


class OverlapComponents:
    """A union-find structure over the added sets, which are numbered from 0.

    Each value that some set contains has an owner: any set of the component that contains it.
    """

    def __init__(self) -> None:
        self.component_count = 0
        self._parents: list[int] = []
        self._missing_owner: int | None = None
        # Disjoint intervals in ascending order.
        self._starts: list[Cut] = []
        self._stops: list[Cut] = []
        self._interval_owners: list[int] = []
        # `_negated_owner` owns every category outside `_excluded`.
        self._category_owners: dict[Category, int] = {}
        self._negated_owner: int | None = None
        self._excluded: frozenset[Category] = frozenset()

    def add(self, values: ValueSet) -> None:
        index = len(self._parents)
        self._parents.append(index)
        self.component_count += 1
        if isinstance(values, Ranges):
            owners = set(self._claim_ranges(values, index))
        else:
            owners = set(self._claim_categories(values, index))
        if values.missing:
            if self._missing_owner is not None:
                owners.add(self._missing_owner)
            self._missing_owner = index
        for owner in owners:
            if (root := self.find_root(owner)) != index:
                self._parents[root] = index
                self.component_count -= 1

    def find_root(self, index: int) -> int:
        """Return a number that is equal for all sets in the component of the set `index`."""
        parents = self._parents
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    def _claim_ranges(self, values: Ranges, index: int) -> Iterator[int]:
        """Make `index` the owner of `values`, and yield the previous owners."""
        cuts = [_LOWEST_CUT, *values.cuts] if values.unbounded_below else [*values.cuts]
        cuts += [_HIGHEST_CUT] * (len(cuts) % 2)
        for start, stop in batched(cuts, 2, strict=True):
            low, high = bisect_right(self._stops, start), bisect_left(self._starts, stop)
            yield from self._interval_owners[low:high]
            self._starts[low:high] = [min([start, *self._starts[low:high]])]
            self._stops[low:high] = [max([stop, *self._stops[low:high]])]
            self._interval_owners[low:high] = [index]

    def _claim_categories(self, values: Categories, index: int) -> Iterator[int]:
        """Make `index` the owner of `values`, and yield the previous owners."""
        owners = self._category_owners
        if values.negated:
            yield from map(owners.pop, owners.keys() - values.members)
            self._category_owners = dict(owners)  # A dict keeps its capacity after `pop`.
            if self._negated_owner is None:
                self._excluded = values.members
            else:
                yield self._negated_owner
                self._excluded &= values.members
            self._negated_owner = index
            return
        for category in values.members:
            if self._negated_owner is not None and category not in self._excluded:
                yield self._negated_owner
            else:
                yield owners.setdefault(category, index)
