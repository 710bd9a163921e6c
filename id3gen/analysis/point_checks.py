"""Checks of a point model's lines, and of cut-offs, that need no search."""

import math
from collections.abc import Callable, Iterator
from itertools import starmap

from id3gen.analysis.check_result import Finding
from id3gen.base.text_format import format_list
from id3gen.rules.formatting import format_label
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import Condition, PointModel, PointRule, RuleSet


def find_point_issues(ruleset: RuleSet) -> Iterator[Finding]:
    if ruleset.points is None:
        return
    first_rules: dict[frozenset[Condition], PointRule] = {}
    for group in ruleset.points.groups:
        if group.name is not None:
            continue
        [rule] = group.rules
        conditions = frozenset(
            Condition(name, values & ruleset.column[name].domain)
            for name, values in rule.conditions
        )
        if (first_rule := first_rules.setdefault(conditions, rule)) is not rule:
            message = (
                f"has the same conditions as {first_rule.id}, so a row gets the points of both. "
                "Merge them into one line."
            )
            yield Finding(
                "duplicate", "fault" if conditions else "note", message, rule.id, rule.line
            )
        elif rule.conditions and not any(rule.points):
            yield Finding("redundant-rule", "note", "adds no points.", rule.id, rule.line)
        elif rule.counts is not None and not any(rule.counts):
            message = "no counted row matches this rule, so the data does not support its points."
            yield Finding("zero-counts", "note", message, rule.id, rule.line)


def find_cutoff_issues(ruleset: RuleSet) -> Iterator[Finding]:
    if not ruleset.cutoffs:
        return
    if ruleset.points:
        yield from _check_score_bands(ruleset, ruleset.points)
    elif not OutcomeResolver(ruleset).lacks_probabilities:
        yield from _check_rule_cutoffs(ruleset)
    else:
        message = (
            "the cut-offs need probabilities, and the rules have no valid counts. "
            "`id3gen compile --data` counts them."
        )
        yield Finding("cutoff", "fault", message)


def _bound_cutoff_scores(ruleset: RuleSet, points: PointModel) -> tuple[int, int]:
    """Return bounds that are not exact, because each group may also match no rule."""

    def bound_sum(get_points: Callable[[PointRule], int]) -> tuple[int, int]:
        choices = [[0, *map(get_points, group.rules)] for group in points.groups]
        return sum(map(min, choices)), sum(map(max, choices))

    def bound_difference(other: int, positive: int) -> tuple[int, int]:
        return bound_sum(lambda rule: rule.points[other] - rule.points[positive])

    if ruleset.margin_pairs:
        lows, highs = zip(*starmap(bound_difference, ruleset.margin_pairs), strict=True)
        return max(lows), max(highs)
    low, high = bound_sum(lambda rule: rule.points[0])
    return points.scale.base + low, points.scale.base + high


def _check_score_bands(ruleset: RuleSet, points: PointModel) -> Iterator[Finding]:
    lowest: float
    lowest, highest = _bound_cutoff_scores(ruleset, points)
    for action, cutoff in OutcomeResolver(ruleset).score_bands:
        stop = math.inf if cutoff is None else cutoff
        if stop <= lowest or lowest > highest:
            yield _create_unused_finding(action, "no score that reaches it meets it")
        lowest = max(lowest, stop)
    if lowest <= highest:
        yield _create_gap_finding(f"Scores from {lowest}")


def _check_rule_cutoffs(ruleset: RuleSet) -> Iterator[Finding]:
    lowest = math.inf
    for action, measure, threshold in ruleset.cutoffs:
        if (start := threshold if measure else -math.inf) >= lowest:
            yield _create_unused_finding(action, "an earlier cut-off takes all of its rows")
        lowest = min(lowest, start)
    pairs = zip(ruleset.rules, OutcomeResolver(ruleset).rule_actions, strict=True)
    if rule_ids := [rule.id for rule, action in pairs if action is None]:
        yield _create_gap_finding(f"The rows of {format_list(rule_ids)}")


def _create_unused_finding(action: str, cause: str) -> Finding:
    message = f"the cut-off for ACTION {format_label(action)} can never fire: {cause}."
    return Finding("unreachable", "fault", message)


def _create_gap_finding(subject: str) -> Finding:
    message = (
        f"not every row gets an action. {subject} meet no cut-off. Add: ACTION accept OTHERWISE"
    )
    return Finding("cutoff", "fault", message)
