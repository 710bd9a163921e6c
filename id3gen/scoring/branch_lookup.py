"""Replace a long else-if chain on one column by a lookup, so a row takes logarithmic time."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.plan import Branch
from id3gen.rules.value_sets import Categories, Category, Cut, Ranges, to_inclusive_bound

NO_BRANCH = -1
MIN_LOOKUP_SIZE = 32
"""The fewest branches, or cuts of one test, for which a lookup beats a pass over the rows each."""


def to_inclusive_bounds(cuts: Sequence[Cut]) -> NDArray[np.float64]:
    """Return the lowest float above each of `cuts`."""
    return np.array(list(map(to_inclusive_bound, cuts)), np.float64)


class BranchLookup:
    """Consecutive `branches` that each have one test, on the same column, and are not negated."""

    def __init__(self, branches: Sequence[Branch]) -> None:
        self.branches = branches
        self.column = branches[0].tests[0].column
        self._missing_index = NO_BRANCH
        self._indexes_by_category: dict[Category | None, int] = {}
        # The sets are disjoint, so a value's branch index is a sum of the steps below the value.
        steps: list[tuple[Cut, int]] = []
        lowest_index = NO_BRANCH
        for index, branch in enumerate(branches):
            [test] = branch.tests
            values = test.values & test.reachable
            if values.missing:
                self._missing_index = self._indexes_by_category[None] = index
            if isinstance(values, Ranges):
                step = index - NO_BRANCH
                if values.unbounded_below:
                    lowest_index, step = index, -step
                steps += ((cut, step * (-1) ** order) for order, cut in enumerate(values.cuts))
            else:
                self._indexes_by_category |= dict.fromkeys(values.members, index)
        steps.sort()
        self._bounds = to_inclusive_bounds([cut for cut, _ in steps])
        self._segment_indexes = np.cumsum([lowest_index, *(step for _, step in steps)])

    def look_up_numbers(self, values: NDArray[np.float64]) -> NDArray[np.intp]:
        """Return the index of the branch that takes each of `values`, or NO_BRANCH."""
        indexes = self._segment_indexes.take(np.searchsorted(self._bounds, values, "right"))
        return np.where(np.isnan(values), self._missing_index, indexes)

    def look_up_categories(
        self, codes: NDArray[np.int32], categories: Sequence[Category | None]
    ) -> NDArray[np.intp]:
        """Return the same for `codes`, which are indexes into `categories`."""
        distinct_codes, positions = np.unique(codes, return_inverse=True)
        indexes = [
            self._indexes_by_category.get(categories[code], NO_BRANCH)
            for code in distinct_codes.tolist()
        ]
        return np.array(indexes, np.intp).take(positions)


def group_branches(branches: Sequence[Branch]) -> Iterator[Branch | BranchLookup]:
    """Yield `branches` in order, with each long run on one column as a lookup."""
    for column, group in groupby(branches, _find_lookup_column):
        run = list(group)
        if column is not None and len(run) >= MIN_LOOKUP_SIZE:
            yield BranchLookup(run)
        else:
            yield from run


def _find_lookup_column(branch: Branch) -> str | None:
    if len(branch.tests) != 1:
        return None
    [test] = branch.tests
    values = test.values & test.reachable
    return None if isinstance(values, Categories) and values.negated else test.column
