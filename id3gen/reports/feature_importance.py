"""The importance of each input column, computed from the counts stored in a rule set."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import sub
from typing import NamedTuple

from id3gen.evaluation.metrics import divide_or_none
from id3gen.learn.trace import compute_entropy
from id3gen.reports.rule_nesting import NestedBranch, nest_class_rules, nest_disjoint_rules
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import PointGroup, PointModel, Rule, RuleSet

type _Sums = Sequence[float]
"""Statistics of some rows that add up over disjoint rows, such as their class counts."""


class FeatureImportance(NamedTuple):
    column: Column
    rules: int
    """The number of rules that test the column."""
    rows: float | None
    """The fraction of rows whose rule tests the column. None for a point model."""
    gain: float | None
    """The column's value in `compute_column_contributions`."""


def compute_feature_importances(ruleset: RuleSet) -> list[FeatureImportance]:
    """Return the importance of each input of `ruleset`, in descending order."""
    rule_counts = Counter(name for rule in ruleset.all_rules for name, _ in rule.conditions)
    supports: dict[str, float] = defaultdict(float)
    for rule in ruleset.rules:
        for name, _ in rule.conditions:
            supports[name] += sum(rule.counts or ())
    row_count = (
        sum(sum(rule.counts or ()) for rule in ruleset.rules) if ruleset.probabilities else 0
    )
    contributions = compute_column_contributions(ruleset)
    importances = [
        FeatureImportance(
            column,
            rule_counts[column.name],
            divide_or_none(supports[column.name], row_count),
            contributions.get(column.name, 0.0) if contributions else None,
        )
        for column in ruleset.inputs
    ]
    return sorted(importances, key=lambda importance: (-(importance.gain or 0), -importance.rules))


def compute_column_contributions(ruleset: RuleSet) -> dict[str, float]:
    """Return each column's fraction of the information gain, or of the variation in points.

    A column that contributes nothing may be absent. Without counts, the result is empty.
    """
    totals = Counter[str]()
    if model := ruleset.points:
        for group in model.groups:
            totals.update(_divide_group_deviation(ruleset, model, group))
    elif ruleset.probabilities:
        totals = _compute_column_gains(nest_class_rules(ruleset), _compute_weighted_entropy)
    return _scale_to_total(totals, 1.0)


def _divide_group_deviation(
    ruleset: RuleSet, model: PointModel, group: PointGroup
) -> dict[str, float]:
    """Divide among columns the absolute deviation of the rows' points from the group's mean.

    A single rule's columns get equal parts. A tree's get their parts of the explained variance.
    """
    row_count = sum(model.counts or ())
    names = dict.fromkeys((name for rule in group.rules for name, _ in rule.conditions), 1.0)
    if not row_count or not names:
        return {}
    bins = [(sum(rule.counts or ()), _center_points(rule.points)) for rule in group.rules]
    unmatched_count = max(0.0, round(row_count - sum(count for count, _ in bins), 6))
    bins.append((unmatched_count, [0.0] * model.score_count))
    deviation = 0.0
    for index in range(model.score_count):
        mean = sum(count * points[index] for count, points in bins) / row_count
        deviation += sum(count * abs(points[index] - mean) for count, points in bins)
    if len(names) == 1 or len(group.rules) == 1:
        return _scale_to_total(names, deviation)
    conditions = [rule.conditions for rule in group.rules] + [()] * bool(unmatched_count)
    leaves = tuple(
        Rule("", tests, "", (count, *(count * value for value in points)))
        for tests, (count, points) in zip(conditions, bins, strict=False)
    )
    root = nest_disjoint_rules(replace(ruleset, rules=leaves, points=None, policy=()))
    return _scale_to_total(_compute_column_gains(root, _compute_variance_term), deviation)


def _center_points(points: Sequence[int]) -> list[float]:
    """Remove the points that all classes get, which change no probability."""
    mean = sum(points) / len(points) if len(points) > 1 else 0.0
    return [value - mean for value in points]


def _scale_to_total(weights: Mapping[str, float], total: float) -> dict[str, float]:
    weight_sum = sum(weights.values())
    return {name: total * weight / weight_sum for name, weight in weights.items() if weight_sum}


def _compute_column_gains(
    root: NestedBranch, compute_impurity: Callable[[_Sums], float]
) -> Counter[str]:
    """Return each column's reduction of the impurity of the leaves' `counts`.

    Each branch is a binary split of the rows that earlier branches did not match. Its gain is
    divided equally among the columns that it tests.
    """
    gains = Counter[str]()

    def visit_branch(branch: NestedBranch) -> _Sums:
        if branch.rule:
            return branch.rule.counts or ()
        children = [(child, sums) for child in branch.children if (sums := visit_branch(child))]
        total = remaining = tuple(map(sum, zip(*(sums for _, sums in children), strict=True)))
        for child, sums in children[:-1]:
            unmatched = tuple(map(sub, remaining, sums, strict=True))
            gain = (
                compute_impurity(remaining) - compute_impurity(sums) - compute_impurity(unmatched)
            )
            gains.update(
                {name: max(0.0, gain) / len(child.conditions) for name, _ in child.conditions}
            )
            remaining = unmatched
        return total

    visit_branch(root)
    return gains


def _compute_weighted_entropy(counts: _Sums) -> float:
    """Return the entropy of the class `counts` in bits, multiplied by the row count."""
    return sum(counts) * compute_entropy(counts)


def _compute_variance_term(sums: _Sums) -> float:
    """Return the part of the squared error that a split changes, from (rows, *summed points)."""
    row_count, *point_sums = sums
    return -sum(value**2 for value in point_sums) / row_count if row_count > 1e-9 else 0.0
