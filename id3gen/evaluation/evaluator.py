"""Compute metrics from a contingency table alone, so that a database can do the counting."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count, format_list
from id3gen.evaluation.action_metrics import (
    count_actions,
    iter_action_metrics,
    iter_waterfall_steps,
)
from id3gen.evaluation.calibration import compute_calibration_bands, iter_scored_bins
from id3gen.evaluation.group_metrics import find_accept_action
from id3gen.evaluation.metrics import compute_ranking, divide_or_none
from id3gen.evaluation.result import ClassMetrics, Evaluation
from id3gen.evaluation.rule_counts import count_rule_rows, equals_stored_counts
from id3gen.evaluation.rule_metrics import RuleEvaluator
from id3gen.evaluation.strategy_table import ActionNames, build_strategy_table, can_rank_rows
from id3gen.rules.formatting import format_label
from id3gen.rules.outcomes import Outcome, OutcomeResolver
from id3gen.rules.ruleset import Label, RuleSet, resolve_class
from id3gen.scoring.contingency_table import ContingencyTable, OutcomeKey, ProbabilityBin

MAX_UNKNOWN_CLASS_COUNT = 1000


class _OutcomeGroup(NamedTuple):
    """Labeled rows that have the same actual class and outcome."""

    actual: Label
    predicted: Label | None
    row_count: float


def evaluate_ruleset(
    ruleset: RuleSet, outcomes: ContingencyTable, basis: str, positive: Label | None = None
) -> Evaluation:
    """Return the overall, per-rule and per-action metrics of `ruleset`.

    `basis` names the rows that `outcomes` counts, such as "held-out rows".
    """
    overall = pool_folds([(ruleset, outcomes)], basis, positive)
    positive = overall.positive
    base_rates = {metrics.label: metrics.rows / overall.rows for metrics in overall.classes}
    evaluator = RuleEvaluator(ruleset, count_rule_rows(ruleset, outcomes), positive, base_rates)
    return replace(
        overall,
        rules=tuple(evaluator.iter_rule_metrics()),
        point_rules=tuple(evaluator.iter_point_rule_metrics()),
        psi=evaluator.compute_psi(),
        actions=tuple(iter_action_metrics(count_actions(ruleset, outcomes), positive)),
        waterfall=tuple(iter_waterfall_steps(ruleset, outcomes, positive)),
    )


def pool_folds(
    folds: Sequence[tuple[RuleSet, ContingencyTable]], basis: str, positive: Label | None = None
) -> Evaluation:
    """Return one evaluation of rows that different rule sets scored, as in cross-validation."""
    groups = [group for ruleset, outcomes in folds for group in _iter_groups(ruleset, outcomes)]
    first_ruleset = folds[0][0]
    if not groups:
        raise Id3genError(
            f"no row has a value for {first_ruleset.target!r}, so there is nothing to evaluate."
        )
    known_classes = dict.fromkeys(label for ruleset, _ in folds for label in ruleset.classes)
    actual_counts = _sum_by_key((group.actual, group.row_count) for group in groups)
    predicted_counts = _sum_by_key((group.predicted, group.row_count) for group in groups)
    confusion = _sum_by_key(((group.actual, group.predicted), group.row_count) for group in groups)
    unknown_classes = find_unknown_classes(
        first_ruleset, (label for label in actual_counts if label not in known_classes)
    )
    labels = [*known_classes, *unknown_classes]
    correct_counts = {label: confusion.get((label, label), 0.0) for label in labels}
    class_metrics = tuple(
        ClassMetrics(
            label=label,
            rows=actual_counts.get(label, 0.0),
            uncovered=confusion.get((label, None), 0.0),
            precision=divide_or_none(correct_counts[label], predicted_counts.get(label, 0.0)),
            recall=divide_or_none(correct_counts[label], actual_counts.get(label, 0.0)),
        )
        for label in labels
    )
    labeled_count = sum(actual_counts.values())
    unlabeled_count = sum(
        count
        for _, outcomes in folds
        for key, count in outcomes.counts.items()
        if key.actual is None
    )
    majority = max(class_metrics, key=lambda metrics: metrics.rows)
    recalls = [metrics.recall for metrics in class_metrics if metrics.recall is not None]
    positive = _choose_positive_class(first_ruleset, class_metrics, positive)
    scored_bins = [
        scored_bin
        for ruleset, outcomes in folds
        for scored_bin in iter_scored_bins(ruleset, outcomes, positive)
    ]
    bins = [probability_bin for _, probability_bin in scored_bins]
    ranking = None
    if positive is not None:
        ranking = compute_ranking(
            (each.probability, each.is_event, each.row_count) for each in bins
        )
    evaluation = Evaluation(
        basis=basis,
        rows=labeled_count,
        unlabelled=unlabeled_count,
        uncovered=predicted_counts.get(None, 0.0),
        accuracy=sum(correct_counts[label] for label in actual_counts) / labeled_count,
        baseline=majority.rows / labeled_count,
        majority=majority.label,
        balanced_accuracy=sum(recalls) / len(recalls),
        log_loss=_compute_log_loss(bins),
        positive=positive,
        ranking=ranking,
        classes=class_metrics,
        confusion=tuple(
            tuple(confusion.get((actual, predicted), 0.0) for predicted in labels)
            for actual in labels
        ),
        notes=(),
        has_model=bool(first_ruleset.rules or first_ruleset.points),
        calibration=compute_calibration_bands(scored_bins) if first_ruleset.points else (),
        has_single_score=bool(first_ruleset.points and first_ruleset.points.score_count == 1),
    )
    if positive is not None and all(can_rank_rows(ruleset, positive) for ruleset, _ in folds):
        actions = ActionNames(accept=find_accept_action(first_ruleset) or "accept")
        evaluation = replace(evaluation, strategy=build_strategy_table(folds, positive, actions))
    has_counts = all(ruleset.has_probabilities for ruleset, _ in folds)
    abstains = any(ruleset.guards for ruleset, _ in folds)
    return replace(
        evaluation, notes=_build_warnings(evaluation, unknown_classes, has_counts, abstains)
    )


def evaluate_stored_counts(ruleset: RuleSet) -> Evaluation | None:
    """Return the metrics of the class counts stored in `ruleset`, or None if it has none."""
    if not ruleset.probabilities:
        return None
    counts = {
        OutcomeKey((Outcome(index),), label): count
        for index, rule in enumerate(ruleset.rules)
        for label, count in zip(ruleset.classes, rule.counts or (), strict=True)
    }
    evaluation = evaluate_ruleset(ruleset, ContingencyTable(counts), "training rows")
    # The stored counts do not say which rows meet several rules, and omit the policy's rows.
    if ruleset.policy:
        evaluation = replace(evaluation, actions=(), strategy=())
    return replace(evaluation, waterfall=())


def describe_basis(ruleset: RuleSet, outcomes: ContingencyTable) -> str:
    """Return "training rows" if `outcomes` equals the counts stored in `ruleset`, else "rows"."""
    # A policy rule that was added after counting leaves its rows in the model's counts.
    is_training = any(
        equals_stored_counts(ruleset, count_rule_rows(ruleset, outcomes, ignores_policy=flag))
        for flag in {False, bool(ruleset.policy)}
    )
    return "training rows" if is_training else "rows"


def find_unknown_classes(ruleset: RuleSet, labels: Iterable[Label | None]) -> list[Label]:
    """Return the distinct `labels` that are not in `ruleset.classes`, sorted as strings."""
    unknown_classes = sorted(
        {label for label in labels if label is not None} - set(ruleset.classes), key=str
    )
    if len(unknown_classes) > MAX_UNKNOWN_CLASS_COUNT:
        raise Id3genError(
            f"{ruleset.target!r} has {len(unknown_classes):,} values that are not classes of "
            f"{ruleset.source}; the limit is {MAX_UNKNOWN_CLASS_COUNT:,}. "
            "Check that it is the target column."
        )
    return unknown_classes


def describe_unclassified_rows(row_count: float, abstains: bool) -> str:
    """Return a clause on the rows with no class. `abstains` is whether the rules have guards."""
    subject = "The rules abstain on, or do not cover," if abstains else "No rule covers"
    return f"{subject} {format_count(row_count, 'row')}"


def _iter_groups(ruleset: RuleSet, outcomes: ContingencyTable) -> Iterable[_OutcomeGroup]:
    resolver = OutcomeResolver(ruleset)
    for ((outcome,), actual, _), row_count in outcomes.counts.items():
        if actual is not None and row_count:
            yield _OutcomeGroup(actual, resolver.resolve_class(outcome), float(row_count))


def _sum_by_key[Key](counts: Iterable[tuple[Key, float]]) -> dict[Key, float]:
    totals: dict[Key, float] = {}
    for key, count in counts:
        totals[key] = totals.get(key, 0.0) + count
    return totals


def _compute_log_loss(bins: Sequence[ProbabilityBin]) -> float | None:
    """Return the log loss of the rows in `bins`, if it is finite."""
    log_likelihood = sum(each.log_likelihood for each in bins)
    if not bins or math.isinf(log_likelihood):
        return None
    return 0.0 - log_likelihood / sum(each.row_count for each in bins)


def _choose_positive_class(
    ruleset: RuleSet, class_metrics: Sequence[ClassMetrics], requested: Label | None
) -> Label | None:
    """Return `requested`, else `ruleset.positive`, else the minority class of two-class rows."""
    if requested is not None:
        return resolve_class(requested, [metrics.label for metrics in class_metrics], "--positive")
    observed_classes = [metrics for metrics in class_metrics if metrics.rows]
    if ruleset.positive is not None or ruleset.points or len(observed_classes) != 2:
        return ruleset.positive
    return min(reversed(observed_classes), key=lambda metrics: metrics.rows).label


def _build_warnings(
    evaluation: Evaluation, unknown_classes: Sequence[Label], has_counts: bool, abstains: bool
) -> tuple[str, ...]:
    warnings = []
    if evaluation.unlabelled:
        warnings.append(f"Excluded {format_count(evaluation.unlabelled, 'unlabeled row')}.")
    if not evaluation.has_model:
        return tuple(warnings)
    if evaluation.uncovered:
        warnings.append(
            f"{describe_unclassified_rows(evaluation.uncovered, abstains)}. "
            "Such rows count as misclassified"
            + (", and are excluded from the log loss and the ranking." if has_counts else ".")
        )
    if unknown_classes:
        row_count = sum(metrics.rows for metrics in evaluation.classes[-len(unknown_classes) :])
        warnings.append(
            "The rules' classes do not include "
            f"{format_list(list(map(format_label, unknown_classes)))}, the actual class of "
            f"{format_count(row_count, 'row')}. Such rows count as misclassified."
        )
    if not has_counts:
        warnings.append(
            "The rules have no counts, so there is no log loss, ranking or shift. "
            "`id3gen compile --data` computes the counts."
        )
    elif evaluation.uncovered < evaluation.rows:
        if evaluation.log_loss is None:
            warnings.append(
                "The log loss is infinite: the actual class of some rows has probability 0."
            )
        if evaluation.positive is not None and not evaluation.ranking:
            warnings.append(
                "The ranking is undefined: it requires rows of the class "
                f"{format_label(evaluation.positive)} and rows of another class."
            )
    return tuple(warnings)
