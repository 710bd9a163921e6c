"""Derive the constraints on points that make every group monotonic in each constrained column."""

import math
from collections.abc import Iterator
from itertools import permutations

from id3gen.learn.logistic_fit import ZERO_INDEX, OrderConstraint
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import PointGroup, RuleSet
from id3gen.rules.value_sets import Ranges, ValueSet

type _Region = dict[str, ValueSet]
type _Bound = tuple[float, bool]


def list_order_constraints(ruleset: RuleSet) -> list[OrderConstraint]:
    """Return constraints on the flat indexes of a [point rule, score] array."""
    assert ruleset.points is not None
    score_count, pairs, first_index = ruleset.points.score_count, set(), 0
    for group in ruleset.points.groups if ruleset.positive is not None else ():
        pairs |= set(_iter_rising_pairs(ruleset, group, first_index))
        first_index += len(group.rules)
    constraints = []
    for pair in sorted(pairs):
        for score_index in range(score_count):
            indexes = [
                index if index == ZERO_INDEX else index * score_count + score_index
                for index in pair
            ]
            is_positive_score = score_count > 1 and score_index == ruleset.positive_index
            constraints.append(OrderConstraint(*(indexes if is_positive_score else indexes[::-1])))
    return constraints


def _iter_rising_pairs(
    ruleset: RuleSet, group: PointGroup, first_index: int
) -> Iterator[tuple[int, int]]:
    """Yield the rule indexes from and to which the positive class's odds must not fall."""
    names = dict.fromkeys(name for rule in group.rules for name, _ in rule.conditions)
    if not (columns := [ruleset.column[name] for name in names if ruleset.column[name].monotone]):
        return
    domain = {name: ruleset.column[name].domain for name in names}
    regions = list(_iter_disjoint_regions(group, domain, first_index))
    for column in columns:
        bounded_regions = [
            (index, region, bounds)
            for index, region in regions
            if (bounds := _find_bounds(column, region[column.name]))
        ]
        other_names = [name for name in names if name != column.name]
        for first, second in permutations(bounded_regions, 2):
            (low_index, low_region, (start, _)), (high_index, high_region, (_, end)) = first, second
            if (
                low_index != high_index
                and start < end
                and all(low_region[name].intersects(high_region[name]) for name in other_names)
            ):
                is_increasing = column.monotone == "increasing"
                yield (low_index, high_index) if is_increasing else (high_index, low_index)


def _iter_disjoint_regions(
    group: PointGroup, domain: _Region, first_index: int
) -> Iterator[tuple[int, _Region]]:
    """Partition `domain` by the first matching rule. `ZERO_INDEX` stands for no match."""
    unmatched_regions = [domain]
    for index, rule in enumerate(group.rules, first_index):
        regions, unmatched_regions = unmatched_regions, []
        for region in regions:
            if not all(region[name].intersects(values) for name, values in rule.conditions):
                unmatched_regions.append(region)
                continue
            matched_region = dict(region)
            for name, values in rule.conditions:
                if other_values := matched_region[name] - values:
                    unmatched_regions.append(matched_region | {name: other_values})
                matched_region[name] &= values
            yield index, matched_region
    yield from ((ZERO_INDEX, region) for region in unmatched_regions)


def _find_bounds(column: Column, values: ValueSet) -> tuple[_Bound, _Bound] | None:
    """Return the cuts around `values` without special codes, or None if nothing else remains."""
    if not isinstance(values, Ranges):
        indexes = [index for level, index in column.level_indexes.items() if level in values]
        return ((min(indexes), False), (max(indexes), True)) if indexes else None
    numbers = values - Ranges.from_points(column.codes)
    cuts = [(-math.inf, False)] * numbers.unbounded_below + list(numbers.cuts)
    cuts += [(math.inf, True)] * (len(cuts) % 2)
    return (cuts[0], cuts[-1]) if cuts else None
