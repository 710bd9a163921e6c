"""Decompose a test on a value set into the comparisons that every language has."""

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from id3gen.rules.columns import Column
from id3gen.rules.plan import BranchTest
from id3gen.rules.value_sets import Categories, Interval, Ranges, Value

_MAX_COMPARED_CUTS = 16


class ValueSpan(NamedTuple):
    """The values that satisfy all `bounds`, if there are any, and are not in `excluded_values`."""

    bounds: tuple[tuple[str, float], ...]
    """Pairs of an operator and a bound, read as `value <operator> bound`. Lower bound first."""
    excluded_values: tuple[Value, ...]


class Predicate(NamedTuple):
    """A value matches if it is in `included_values` or in one of `spans`."""

    included_values: tuple[Value, ...]
    spans: tuple[ValueSpan, ...]
    matches_missing: bool | None
    """Whether a missing value matches, or None if no missing value can reach the test."""


def build_predicate(column: Column, test: BranchTest, missing_as_empty: bool = False) -> Predicate:
    """Decompose `test`.

    With `missing_as_empty`, the empty string matches in a text column if a missing value does.
    """
    values = test.values
    matches_missing = values.missing if test.reachable.missing else None
    if isinstance(values, Ranges):
        if len(values.cuts) > _MAX_COMPARED_CUTS:
            assert isinstance(test.reachable, Ranges)
            values = _prefer_points(values, test.reachable)
        values = values.clamp_to_calendar() if column.data_type == "date" else values
        return _build_range_predicate(values, matches_missing)
    if column.data_type == "boolean":
        included_values = tuple(value for value in (True, False) if value in values)
        return Predicate(included_values, (), matches_missing)
    return _build_category_predicate(values, matches_missing, missing_as_empty)


def _build_category_predicate(
    values: Categories, matches_missing: bool | None, missing_as_empty: bool
) -> Predicate:
    members = tuple(sorted(values.members))
    if missing_as_empty and matches_missing is not None and matches_missing != values.negated:
        members += ("",)
    if values.negated:
        return Predicate((), (ValueSpan((), members),), matches_missing)
    return Predicate(members, (), matches_missing)


def _prefer_points(values: Ranges, reachable: Ranges) -> Ranges:
    """Return `values` as a list of numbers, if only isolated ones among them are `reachable`.

    A list is searched in a hash table or an index, but ranges are compared one by one.
    """
    included = values & reachable
    return included if all(item.is_point for item in included.iter_intervals()) else values


def _build_range_predicate(values: Ranges, matches_missing: bool | None) -> Predicate:
    if len(values.cuts) == 1:  # One comparison, as in most splits of a tree.
        [interval] = values.iter_intervals()
        return Predicate((), (ValueSpan(_list_bounds(interval), ()),), matches_missing)
    included_points = _find_isolated_points(values)
    excluded_points = _find_isolated_points(~values)
    ranges = (values | Ranges.from_points(excluded_points)) - Ranges.from_points(included_points)
    spans = tuple(
        ValueSpan(
            _list_bounds(interval),
            _select_interior_points(excluded_points, interval),
        )
        for interval in ranges.iter_intervals()
    )
    return Predicate(included_points, spans, matches_missing)


def _find_isolated_points(values: Ranges) -> tuple[float, ...]:
    return tuple(
        interval.low
        for interval in values.iter_intervals()
        if interval.low is not None and interval.is_point
    )


def _select_interior_points(points: tuple[float, ...], interval: Interval) -> tuple[float, ...]:
    """Return those of the sorted `points` that are strictly inside `interval`."""
    start = None if interval.low is None else bisect_right(points, interval.low)
    stop = None if interval.high is None else bisect_left(points, interval.high)
    return points[start:stop]


def _list_bounds(interval: Interval) -> tuple[tuple[str, float], ...]:
    bounds = (
        (">=" if interval.low_included else ">", interval.low),
        ("<=" if interval.high_included else "<", interval.high),
    )
    return tuple((operator, bound) for operator, bound in bounds if bound is not None)
