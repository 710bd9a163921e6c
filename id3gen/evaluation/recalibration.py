"""Fit the calibration or the points of an existing point model to newly counted rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, count, pairwise

import numpy as np
from numpy.typing import NDArray

from id3gen.base.text_format import format_count, format_list, format_percent
from id3gen.evaluation.order_constraints import list_order_constraints
from id3gen.learn.logistic_fit import ZERO_INDEX, OrderConstraint
from id3gen.learn.point_fit import fit_calibration, fit_points
from id3gen.rules.directives import format_prediction
from id3gen.rules.formatting import format_label
from id3gen.rules.ruleset import PointGroup, PointModel, PointRule, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.scoring.match_patterns import MatchPatterns
from id3gen.scoring.plan_executor import UNCOVERED

_MIN_ROWS_PER_RULE = 10
_MAX_DESIGN_CELLS = 2**28
"""Past this many rules times patterns, the points are fitted to a sample of the patterns."""


def calibrate_points(
    ruleset: RuleSet, outcomes: ContingencyTable, is_training_table: bool
) -> tuple[RuleSet, list[str]]:
    """Return `ruleset` with the odds and slope that fit `outcomes`, and summary messages.

    On the training table, a steeper slope would undo the shrinkage that prevents overfitting.
    """
    model = _get_model(ruleset)
    if outcomes.patterns is None:
        keys = [
            (outcome.scores, ruleset.classes.index(actual), row_count)
            for ((outcome,), actual, _), row_count in outcomes.counts.items()
            if outcome.scores and outcome.policy_index is None and actual in ruleset.classes
        ]
        scores, label_codes, row_counts = map(np.array, zip(*keys, strict=True))
    else:
        patterns = _select_fitted_patterns(ruleset, outcomes.patterns)
        scores = patterns.compute_scores(model).T
        label_codes, row_counts = patterns.label_codes, patterns.row_counts
    counts = _build_class_counts(ruleset, label_codes, row_counts)
    max_slope_ratio = 1.0 if is_training_table else math.inf
    calibration = fit_calibration(
        scores, counts, model.scale, _get_positive_index(ruleset), max_slope_ratio
    )
    # Short numbers keep the SCORE line readable, and hide differences in the order of summation.
    calibration = replace(
        calibration,
        odds=tuple(float(f"{odds:.4g}") for odds in calibration.odds),
        points_to_double=float(f"{calibration.points_to_double:.4g}"),
    )
    scale = replace(model.scale, calibration=calibration)
    previous, is_linear = model.scale.calibration or model.scale, bool(model.scale.linear_total)
    message = (
        f"Recalibrated the probabilities: {calibration.points_to_double:g} points double the odds "
        f"(before: {'a linear scale' if is_linear else f'{previous.points_to_double:g}'})"
    )
    if model.score_count == 1 and not is_linear:
        message += (
            f", and the odds at score {scale.base} are {calibration.odds[0]:g} "
            f"(before: {model.scale.get_base_odds(1)[0]:g})"
        )
    message += ". No points and no predicted class changed; --refit fits the points."
    return replace(ruleset, points=replace(model, scale=scale)), [message]


def add_intercept(ruleset: RuleSet, patterns: MatchPatterns) -> tuple[RuleSet, MatchPatterns]:
    """Add a rule of 0 points that every row matches, unless some group already covers every row."""
    model, is_scored = _get_model(ruleset), ~patterns.is_abstained
    if any((indexes[is_scored] != UNCOVERED).all() for indexes in patterns.group_matches):
        return ruleset, patterns
    used_ids = {rule.id for rule in ruleset.all_rules}
    rule_id = next(f"S{number}" for number in count() if f"S{number}" not in used_ids)
    group = PointGroup(None, (PointRule(rule_id, (), (0,) * model.score_count),))
    group_matches = [np.zeros(len(is_scored), np.int8), *patterns.group_matches]
    return (
        replace(ruleset, points=replace(model, groups=(group, *model.groups))),
        replace(patterns, group_matches=group_matches),
    )


def refit_points(ruleset: RuleSet, patterns: MatchPatterns) -> tuple[RuleSet, list[str]]:
    """Return `ruleset` with the points that fit `patterns` at the nominal scale, and messages."""
    model, patterns, messages = _get_model(ruleset), _select_fitted_patterns(ruleset, patterns), []
    if len(patterns.row_counts) > (max_count := _MAX_DESIGN_CELLS // len(model.rules)):
        patterns = _sample_patterns(patterns, max_count)
        messages.append(f"To limit memory, the fit uses a sample of {max_count:,} rows.")
    design = np.concatenate(
        [
            indexes == np.arange(len(group.rules))[:, None]
            for group, indexes in zip(model.groups, patterns.group_matches, strict=True)
        ]
    )
    # The fit is logistic, so a linear scale is replaced by its tangent.
    scale = replace(model.scale, calibration=None, total=None)
    constraints = list_order_constraints(ruleset)
    counts = _build_class_counts(ruleset, patterns.label_codes, patterns.row_counts)
    fitted_points = fit_points(design, counts, scale, _get_positive_index(ruleset), constraints)
    # The rows say nothing about a rule that none of them matches.
    is_fitted = design.any(axis=1)
    is_fitted[
        [index // model.score_count for pair in constraints for index in pair if index >= 0]
    ] = 1
    _restore_levels(model, fitted_points, patterns, constraints)
    if (row_count := patterns.row_counts.sum()) < _MIN_ROWS_PER_RULE * len(model.rules):
        messages.append(
            f"There are only {format_count(row_count, 'row')} for {len(model.rules):,} rules, "
            "so the points are probably overfitted. Evaluate them on other rows."
        )
    new_rules = iter(
        replace(rule, points=tuple(points)) if is_rule_fitted else rule
        for rule, points, is_rule_fitted in zip(
            model.rules, fitted_points.tolist(), is_fitted, strict=True
        )
    )
    groups = tuple(
        replace(group, rules=tuple(next(new_rules) for _ in group.rules)) for group in model.groups
    )
    new_model = replace(model, groups=groups, scale=scale)
    return replace(ruleset, points=new_model), [_describe_new_points(model, new_model), *messages]


def describe_cutoff_changes(old: RuleSet, new: RuleSet) -> Iterator[str]:
    """Yield a message for each score cut-off that stands for another probability in `new`."""
    old_model, new_model = _get_model(old), _get_model(new)
    if old_model.class_cutoff is None:
        yield from _describe_offset_changes(new, old_model, new_model)
        return
    assert new.positive is not None
    label = format_label(new.positive)
    cutoffs = [(f"PREDICT {label}", old_model.class_cutoff)]
    cutoffs += [
        (f"ACTION {format_label(action)}", math.ceil(threshold))
        for action, measure, threshold in new.cutoffs
        if measure == "score"
    ]
    for statement, cutoff in cutoffs:
        # The boundary lies between two integer scores.
        old_probability, new_probability = (
            sum(each.convert_scores([score])[new.positive_index] for score in (cutoff - 1, cutoff))
            / 2
            for each in (old, new)
        )
        if (new_cutoff := new_model.scale.find_score_cutoff(old_probability)) != cutoff:
            yield (
                f"{statement} IF SCORE < {cutoff} stood for a probability of {label} of "
                f"{format_percent(old_probability)}, and now stands for "
                f"{format_percent(new_probability)}. "
                f"To keep its meaning, change it to {new_cutoff}."
            )


def _restore_levels(
    model: PointModel,
    points: NDArray[np.int64],
    patterns: MatchPatterns,
    constraints: Sequence[OrderConstraint],
) -> None:
    """Shift the fitted [rule, score] `points` in place toward those of `model`.

    No probability changes: a group that matches every row trades a constant with the intercept,
    and a rule with a score per class adds the same constant to each.
    """
    old_points = np.array([rule.points for rule in model.rules])
    starts = list(accumulate((len(group.rules) for group in model.groups), initial=0))
    intercepts = [
        start
        for start, group in zip(starts, model.groups, strict=False)
        if len(group.rules) == 1 and not group.rules[0].conditions
    ]
    signed_rules = {max(pair) // model.score_count for pair in constraints if ZERO_INDEX in pair}
    for (start, stop), indexes in zip(pairwise(starts), patterns.group_matches, strict=True):
        is_complete = (indexes != UNCOVERED).all() and signed_rules.isdisjoint(range(start, stop))
        if intercepts and is_complete:
            row_counts = np.bincount(indexes, patterns.row_counts, stop - start)
            changes = old_points[start:stop] - points[start:stop]
            shift = np.rint(np.average(changes, axis=0, weights=row_counts)).astype(np.int64)
            points[start:stop] += shift
            points[intercepts[0]] -= shift
    if model.score_count > 1:
        points += np.rint((old_points - points).mean(axis=1, keepdims=True)).astype(np.int64)


def _describe_offset_changes(ruleset: RuleSet, old: PointModel, new: PointModel) -> Iterator[str]:
    old_odds, new_odds = (np.log(each.scale.get_base_odds(each.score_count)) for each in (old, new))
    offsets = np.array(old.class_offsets)
    new_offsets = (offsets * old.scale.slope - old_odds + new_odds) / new.scale.slope
    new_offsets = np.rint(new_offsets - new_offsets.min()).astype(int)
    if (new_offsets != offsets - offsets.min()).any():
        suggested = replace(ruleset, points=replace(new, class_offsets=tuple(new_offsets.tolist())))
        yield (
            "The PREDICT line no longer weighs the probabilities of the classes as it did. "
            f"To keep its meaning, change it to: PREDICT {format_prediction(suggested)}"
        )


def _describe_new_points(old: PointModel, new: PointModel) -> str:
    def format_points(rule: PointRule) -> str:
        return "/".join(f"{points:+}" for points in rule.points)

    def measure_change(rules: tuple[PointRule, PointRule]) -> int:
        return max(abs(a - b) for a, b in zip(rules[0].points, rules[1].points, strict=True))

    pairs = sorted(zip(old.rules, new.rules, strict=True), key=measure_change, reverse=True)
    changes = [
        f"{before.id} ({format_points(before)} to {format_points(after)})"
        for before, after in pairs
        if before.points != after.points
    ]
    if not changes:
        return "Refitted the points, and none changed."
    rule_count = format_count(len(changes), "rule")
    return f"Refitted the points. {rule_count} changed: {format_list(changes)}."


def _get_model(ruleset: RuleSet) -> PointModel:
    assert ruleset.points is not None
    return ruleset.points


def _get_positive_index(ruleset: RuleSet) -> int:
    return 0 if ruleset.positive is None else ruleset.positive_index


def _select_fitted_patterns(ruleset: RuleSet, patterns: MatchPatterns) -> MatchPatterns:
    """Return the scored rows that have one of the rule set's classes and match no policy rule."""
    is_fitted = (patterns.label_codes >= 0) & (patterns.label_codes < len(ruleset.classes))
    is_fitted &= (patterns.policy_indexes == UNCOVERED) & ~patterns.is_abstained
    return patterns.take_patterns(np.flatnonzero(is_fitted & (patterns.row_counts > 0)))


def _sample_patterns(patterns: MatchPatterns, sample_size: int) -> MatchPatterns:
    """Return a systematic sample, in which each element stands for the same number of rows."""
    cumulative_counts = np.cumsum(patterns.row_counts)
    step = cumulative_counts[-1] / sample_size
    indexes = np.searchsorted(cumulative_counts, (np.arange(sample_size) + 0.5) * step)
    return replace(patterns.take_patterns(indexes), row_counts=np.full(sample_size, step))


def _build_class_counts(
    ruleset: RuleSet, label_codes: NDArray[np.int32], row_counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    counts = np.zeros((len(row_counts), len(ruleset.classes)))
    counts[np.arange(len(row_counts)), label_codes] = row_counts
    return counts
