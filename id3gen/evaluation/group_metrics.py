"""Metrics and acceptance rates per group of rows, with the adverse impact ratio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.evaluation.calibration import iter_scored_bins
from id3gen.evaluation.metrics import (
    compute_ranking,
    compute_ratio_interval,
    compute_wilson_interval,
    divide_or_none,
)
from id3gen.evaluation.rule_counts import ClassCounts
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import MISSING_GROUP, POOLED_GROUP, ContingencyTable

_MIN_REFERENCE_ROWS = 30
_MIN_REFERENCE_FRACTION = 0.02
"""A smaller group has the highest acceptance rate too often by chance."""


@dataclass(frozen=True)
class GroupMetrics:
    group: str
    rows: float
    """Including unlabeled rows, which count only toward the acceptance rate."""
    labeled: float
    accuracy: float | None
    auc: float | None
    positive_rate: float | None
    positive_interval: tuple[float, float] | None
    expected_rate: float | None
    """The mean probability of the positive class."""
    accepted: float | None
    accept_rate: float | None
    accept_interval: tuple[float, float] | None
    impact_ratio: float | None = None
    """`accept_rate`, divided by that of the reference group."""
    impact_interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class GroupComparison:
    column: str
    accept_action: str | None
    """None if a row counts as accepted only by having no action and not the positive class."""
    reference: str | None
    """The group with the highest acceptance rate, among those that are not small."""
    groups: tuple[GroupMetrics, ...]


def find_accept_action(ruleset: RuleSet, requested: str | None = None) -> str | None:
    """Return `requested`, else `accept`, else the action of OTHERWISE, if `ruleset` has it."""
    if requested is not None and requested not in ruleset.actions:
        hint = suggest_names(requested, ruleset.actions) if ruleset.actions else ""
        raise Id3genError(
            f"--accept-action: the rules have no action {requested!r}. {hint}".strip()
        )
    default_actions = [cutoff.action for cutoff in ruleset.cutoffs if cutoff.measure is None]
    candidates = (requested, "accept", *default_actions)
    return next((action for action in candidates if action in ruleset.actions), None)


def compare_groups(
    ruleset: RuleSet,
    outcomes: ContingencyTable,
    column: str,
    positive: Label | None,
    accept_action: str | None,
) -> GroupComparison:
    resolver = OutcomeResolver(ruleset)
    groups = [
        measure_group(resolver, name, table, positive, accept_action)
        for name, table in outcomes.split_by_group().items()
        if any(table.counts.values())
    ]
    if reference := _choose_reference(groups):
        groups = [_add_impact_ratio(group, reference) for group in groups]
    reference_name = reference.group if reference else None
    return GroupComparison(column, accept_action, reference_name, tuple(groups))


def measure_group(
    resolver: OutcomeResolver,
    name: str,
    outcomes: ContingencyTable,
    positive: Label | None,
    accept_action: str | None,
) -> GroupMetrics:
    ruleset, counts, correct_count, accepted_count = resolver.ruleset, ClassCounts(), 0.0, 0.0
    has_model = bool(ruleset.rules or ruleset.points)
    for ((outcome,), actual, _), count in outcomes.counts.items():
        predicted, action = resolver.resolve_class(outcome), resolver.resolve_action(outcome)
        counts[actual] += count
        correct_count += count if actual is not None and predicted == actual else 0
        if action is not None:
            accepted_count += count if action == accept_action else 0
        elif not has_model or predicted not in (None, positive):
            accepted_count += count
    scored_bins = () if positive is None else iter_scored_bins(ruleset, outcomes, positive)
    bins = [probability_bin for _, probability_bin in scored_bins]
    ranking = compute_ranking((each.probability, each.is_event, each.row_count) for each in bins)
    has_acceptance = positive is not None or accept_action is not None
    return GroupMetrics(
        group=name,
        rows=counts.total,
        labeled=counts.labeled_total,
        accuracy=divide_or_none(correct_count, counts.labeled_total) if has_model else None,
        auc=ranking.auc if ranking else None,
        positive_rate=counts.compute_rate(positive),
        positive_interval=counts.compute_interval(positive),
        expected_rate=divide_or_none(
            sum(each.probability_sum for each in bins), sum(each.row_count for each in bins)
        ),
        accepted=accepted_count if has_acceptance else None,
        accept_rate=accepted_count / counts.total if has_acceptance else None,
        accept_interval=compute_wilson_interval(accepted_count, counts.total * has_acceptance),
    )


def _choose_reference(groups: Sequence[GroupMetrics]) -> GroupMetrics | None:
    total = sum(group.rows for group in groups)
    min_rows = max(_MIN_REFERENCE_ROWS, _MIN_REFERENCE_FRACTION * total)
    return max(
        (group for group in groups if group.accepted),
        key=lambda group: (
            group.rows >= _MIN_REFERENCE_ROWS,
            group.group not in (MISSING_GROUP, POOLED_GROUP),
            group.rows >= min_rows,
            group.accept_rate,
        ),
        default=None,
    )


def _add_impact_ratio(group: GroupMetrics, reference: GroupMetrics) -> GroupMetrics:
    counts, reference_counts = ((each.accepted or 0.0, each.rows) for each in (group, reference))
    return replace(
        group,
        impact_ratio=divide_or_none(group.accept_rate or 0.0, reference.accept_rate or 0.0),
        impact_interval=(
            None if group is reference else compute_ratio_interval(*counts, *reference_counts)
        ),
    )
