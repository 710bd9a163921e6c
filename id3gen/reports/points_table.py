"""The figures of each line of a point model, computed from its stored counts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from id3gen.evaluation.metrics import divide_or_none
from id3gen.rules.ruleset import PointGroup, PointModel, PointRule, RuleSet

_EMPTY_CLASS_COUNT = 0.5
"""Replaces a class count of 0, for which the weight of evidence would be infinite."""


class PointsRow(NamedTuple):
    """A figure is None if the rules have no counts, or if it does not apply."""

    rule: PointRule
    row_count: float | None = None
    fraction: float | None = None
    positive_rate: float | None = None
    weight_of_evidence: float | None = None
    """ln(fraction of all negative rows / fraction of all positive rows), so high is low risk."""
    information_value: float | None = None
    """This line's term of its group's information value."""


class PointsSection(NamedTuple):
    group: PointGroup
    rows: list[PointsRow]
    information_value: float | None
    """Only for a characteristic: a named group that tests one column, with two classes.

    The rows that match no line form one more bin.
    """


def build_points_table(ruleset: RuleSet) -> list[PointsSection]:
    """Return one section per group, or none if `ruleset` has no points."""
    model = ruleset.points
    return [_build_section(ruleset, model, group) for group in model.groups] if model else []


def _build_section(ruleset: RuleSet, model: PointModel, group: PointGroup) -> PointsSection:
    totals = model.counts
    bin_counts = [rule.counts for rule in group.rules if rule.counts is not None]
    if totals is None or len(bin_counts) < len(group.rules):
        return PointsSection(group, [PointsRow(rule) for rule in group.rules], None)
    positive_index = None if ruleset.positive is None else ruleset.positive_index
    rows = [
        PointsRow(
            rule,
            sum(counts),
            divide_or_none(sum(counts), sum(totals)),
            None if positive_index is None else divide_or_none(counts[positive_index], sum(counts)),
        )
        for rule, counts in zip(group.rules, bin_counts, strict=True)
    ]
    column_names = {name for rule in group.rules for name, _ in rule.conditions}
    if group.name is None or len(column_names) != 1 or model.score_count > 1 or not all(totals):
        return PointsSection(group, rows, None)
    # Rounding removes the error of summing weighted counts.
    unmatched_counts = [
        max(0.0, round(total - sum(counts), 6))
        for total, *counts in zip(totals, *bin_counts, strict=True)
    ]
    evidence = [
        _compute_evidence(counts, totals, ruleset.positive_index)
        for counts in [*bin_counts, unmatched_counts]
    ]
    rows = [
        row._replace(weight_of_evidence=weight, information_value=value)
        for row, (weight, value) in zip(rows, evidence, strict=False)
    ]
    return PointsSection(group, rows, sum(value or 0.0 for _, value in evidence))


def _compute_evidence(
    counts: Sequence[float], totals: Sequence[float], positive_index: int
) -> tuple[float, float] | tuple[None, None]:
    """Return a bin's weight of evidence, and its term of the information value."""
    if not any(counts):
        return None, None
    positive, negative = (
        (counts[index] or _EMPTY_CLASS_COUNT) / totals[index]
        for index in (positive_index, 1 - positive_index)
    )
    weight = math.log(negative / positive)
    return weight, (negative - positive) * weight
