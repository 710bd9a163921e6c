"""Recompute the class counts of edited rules, and the probabilities that depend on them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count, format_list, format_number
from id3gen.evaluation.baseline_update import update_action_baseline, update_score_baseline
from id3gen.evaluation.evaluator import describe_unclassified_rows, find_unknown_classes
from id3gen.evaluation.rule_counts import (
    ClassCounts,
    RuleCounts,
    count_rule_rows,
    equals_stored_counts,
    round_count,
)
from id3gen.rules.formatting import format_label
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
lazy from id3gen.evaluation.recalibration import (
    add_intercept,
    calibrate_points,
    describe_cutoff_changes,
    refit_points,
)
lazy from id3gen.scoring.outcome_counting import rescore_patterns


class Recount(NamedTuple):
    ruleset: RuleSet
    messages: list[str]
    outcomes: ContingencyTable
    """The counted rows, as the new `ruleset` scores them."""


def requires_patterns(ruleset: RuleSet, refit: bool) -> bool:
    """Return whether `recount_rules` needs `ContingencyTable.patterns`."""
    if refit and ruleset.points is None:
        raise Id3genError(f"--refit fits points, and no rule of {ruleset.source} has POINTS.")
    return ruleset.points is not None and (refit or ruleset.points.score_count > 1)


def recount_rules(ruleset: RuleSet, outcomes: ContingencyTable, refit: bool = False) -> Recount:
    """Store the counts of `outcomes`, and recalibrate or `refit` a point model.

    No predicted class changes, except with `refit`.
    """
    counts = count_rule_rows(ruleset, outcomes)
    unknown_classes = find_unknown_classes(
        ruleset, (key.actual for key, count in outcomes.counts.items() if count)
    )
    # A point model has no score for another class.
    classes = ruleset.classes if ruleset.points else (*ruleset.classes, *unknown_classes)
    has_model = bool(ruleset.points or ruleset.rules)
    counted_parts = [counts.covered] if has_model else counts.by_position
    if not any(part[label] for part in counted_parts for label in classes):
        raise Id3genError(
            f"there is nothing to count: no row that has a value for {ruleset.target!r} "
            f"is covered by a rule of {ruleset.source}."
        )
    fit_messages: list[str] = []
    if ruleset.points and (refit or not equals_stored_counts(ruleset, counts)):
        ruleset, fit_messages, outcomes = _fit_model(ruleset, outcomes, refit)
        counts = count_rule_rows(ruleset, outcomes)
    recounted = _store_counts(replace(ruleset, classes=classes), counts)
    recounted = update_action_baseline(update_score_baseline(recounted, outcomes), outcomes)
    messages = [
        *_describe_counts(recounted, outcomes, counts, unknown_classes),
        *_describe_minority_predictions(recounted),
        *fit_messages,
    ]
    return Recount(recounted, messages, outcomes)


def _fit_model(ruleset: RuleSet, outcomes: ContingencyTable, refit: bool) -> Recount:
    record = ruleset.training
    labeled_count = sum(count for key, count in outcomes.counts.items() if key.actual is not None)
    has_training_size = record is not None and (
        record.row_count == labeled_count or record.has_size_before_holdout(labeled_count)
    )
    if refit:
        assert outcomes.patterns is not None
        extended, patterns = add_intercept(ruleset, outcomes.patterns)
        fitted, messages = refit_points(extended, patterns)
        outcomes = replace(outcomes, patterns=patterns)
        if extended is not ruleset and fitted.points:
            messages.append(f"Added {fitted.points.rules[0].id}, whose points every row gets.")
    elif outcomes.patterns is None and requires_patterns(ruleset, refit):
        return Recount(ruleset, [], outcomes)
    elif record and record.mode == "bag" and has_training_size:
        message = (
            "Kept the out-of-bag calibration, because this table has as many labeled rows as the "
            "training data, on which a bag is overconfident. Recalibrate on other rows."
        )
        return Recount(ruleset, [message], outcomes)
    else:
        # The record has no total weight, so with weights any table may be the training table.
        is_weighted = record is not None and "weight" in dict(record.options)
        fitted, messages = calibrate_points(ruleset, outcomes, has_training_size or is_weighted)
    if outcomes.patterns is not None:
        outcomes = rescore_patterns(fitted, outcomes)
    return Recount(fitted, [*messages, *describe_cutoff_changes(ruleset, fitted)], outcomes)


def _store_counts(ruleset: RuleSet, counts: RuleCounts) -> RuleSet:
    def list_counts(class_counts: ClassCounts) -> tuple[float, ...]:
        return tuple(round_count(class_counts[label]) for label in ruleset.classes)

    rule_counts = map(list_counts, counts.by_position)
    policy = tuple(replace(rule, counts=next(rule_counts)) for rule in ruleset.policy)
    rules = tuple(replace(rule, counts=next(rule_counts)) for rule in ruleset.rules)
    if points := ruleset.points:
        groups = tuple(
            replace(
                group, rules=tuple(replace(rule, counts=next(rule_counts)) for rule in group.rules)
            )
            for group in points.groups
        )
        points = replace(points, groups=groups, counts=list_counts(counts.covered))
    return replace(
        ruleset, policy=policy, rules=rules, points=points, as_trained=False, stale_counts=False
    )


def _describe_counts(
    ruleset: RuleSet, outcomes: ContingencyTable, counts: RuleCounts, unknown_classes: list[Label]
) -> Iterator[str]:
    rules = ruleset.all_rules
    counted_parts = [counts.covered, *counts.by_position[: len(ruleset.policy)]]
    row_count = sum(part[label] for part in counted_parts for label in ruleset.classes)
    yield f"Recounted {format_count(len(rules), 'rule')} on {format_count(row_count, 'row')}."
    if unlabeled_count := sum(n for key, n in outcomes.counts.items() if key.actual is None):
        yield f"Excluded {format_count(unlabeled_count, 'unlabeled row')}."
    if (uncovered_count := counts.uncovered.labeled_total) and (ruleset.rules or ruleset.points):
        yield (
            f"{describe_unclassified_rows(uncovered_count, bool(ruleset.guards))}; "
            "`id3gen check` lists the uncovered regions."
        )
    if unknown_classes:
        labels = format_list(list(map(format_label, unknown_classes)))
        yield (
            f"Excluded the rows of {labels}, for which the points give no score."
            if ruleset.points
            else f"Added to the classes: {labels}."
        )
    if empty_rule_ids := [rule.id for rule in rules if not any(rule.counts or ())]:
        yield f"No row reaches {format_list(empty_rule_ids)}."


def _describe_minority_predictions(ruleset: RuleSet) -> Iterator[str]:
    """Yield a warning for each rule whose class is not the most frequent among its rows."""
    for rule in ruleset.rules:
        class_counts = dict(zip(ruleset.classes, rule.counts or (), strict=True))
        majority = max(class_counts, key=class_counts.__getitem__)
        if class_counts[majority] > class_counts[rule.label]:
            yield (
                f"{ruleset.where(rule)}: predicts {format_label(rule.label)}, but of its "
                f"{format_count(sum(class_counts.values()), 'row')}, {format_label(majority)} has "
                f"{format_number(class_counts[majority])} and {format_label(rule.label)} has "
                f"{format_number(class_counts[rule.label])}. The rule's class is unchanged."
            )
