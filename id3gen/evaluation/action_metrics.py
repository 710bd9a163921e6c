"""The rows that each action gets, and that each policy rule removes."""

from collections.abc import Iterator
from dataclasses import dataclass

from id3gen.evaluation.rule_counts import ClassCounts, count_rule_rows, sum_class_counts
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import Label, PolicyRule, Rule, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.scoring.match_probes import list_leading_rules


@dataclass(frozen=True)
class RowShare:
    rows: float
    """Including unlabeled rows."""
    share: float
    """The fraction of all rows."""
    positives: float | None
    positive_rate: float | None
    """The positive class's fraction of the labeled ones."""
    interval: tuple[float, float] | None


@dataclass(frozen=True)
class ActionMetrics(RowShare):
    action: str | None
    """None for the rows that get no action."""


@dataclass(frozen=True)
class WaterfallStep:
    id: str
    action: str | None
    label: Label | None
    """The class of a class rule that overrides the model. None for a policy rule."""
    alone: RowShare
    """The rows that meet the rule's conditions."""
    in_order: RowShare
    """Those that no earlier rule takes."""
    remaining: RowShare
    """The rows that neither this rule nor an earlier one takes."""


def count_actions(ruleset: RuleSet, outcomes: ContingencyTable) -> dict[str | None, ClassCounts]:
    """Return the rows of each of the rule set's actions, and last those with no action."""
    resolve_action = OutcomeResolver(ruleset).resolve_action
    counts = sum_class_counts(
        (resolve_action(key.outcomes[0]), key.actual, count)
        for key, count in outcomes.counts.items()
    )
    return {action: counts[action] for action in (*ruleset.actions, None)}


def iter_action_metrics(
    counts_by_action: dict[str | None, ClassCounts], positive: Label | None
) -> Iterator[ActionMetrics]:
    total = sum(counts.total for counts in counts_by_action.values())
    for action, counts in counts_by_action.items():
        if action is not None or (counts.total and len(counts_by_action) > 1):
            yield ActionMetrics(**vars(_measure_rows(counts, total, positive)), action=action)


def iter_waterfall_steps(
    ruleset: RuleSet, outcomes: ContingencyTable, positive: Label | None
) -> Iterator[WaterfallStep]:
    """Yield a step for each policy rule, and each class rule that overrides the model."""
    rules: list[PolicyRule | Rule] = [*ruleset.policy, *list_leading_rules(ruleset)]
    if not rules:
        return
    in_order, covered, uncovered = count_rule_rows(ruleset, outcomes)
    alone = sum_class_counts(
        (key.position, key.actual, count) for key, count in outcomes.match_counts.items()
    )
    remaining = ClassCounts()
    for counts in (covered, uncovered, *in_order[: len(ruleset.policy)]):
        remaining.add_counts(counts)
    total = remaining.total
    for position, rule in enumerate(rules):
        for label, count in in_order[position].items():
            # Subtracting sums of weights leaves a rounding error.
            difference = remaining[label] - count
            remaining[label] = difference if difference > 1e-12 * total else 0.0
        yield WaterfallStep(
            rule.id,
            rule.action,
            rule.label if isinstance(rule, Rule) else None,
            alone=_measure_rows(alone[position], total, positive),
            in_order=_measure_rows(in_order[position], total, positive),
            remaining=_measure_rows(remaining, total, positive),
        )


def _measure_rows(counts: ClassCounts, total: float, positive: Label | None) -> RowShare:
    return RowShare(
        rows=counts.total,
        share=counts.total / total,
        positives=None if positive is None else counts[positive],
        positive_rate=counts.compute_rate(positive),
        interval=counts.compute_interval(positive),
    )
