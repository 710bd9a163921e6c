"""The strategy table: what each possible cut-off accepts, after the policy."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from id3gen.evaluation.metrics import divide_or_none
from id3gen.evaluation.rule_counts import ClassCounts
from id3gen.rules.outcomes import Outcome
from id3gen.rules.ruleset import Label, Rule, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.scoring.match_probes import list_leading_rules


class ActionNames(NamedTuple):
    accept: str = "accept"
    refer: str = "refer"
    decline: str = "decline"


class Payoffs(NamedTuple):
    """The cost or profit per row, or per unit of amount, by actual class."""

    accepted: Mapping[Label, float]
    declined: Mapping[Label, float]
    is_profit: bool


@dataclass(frozen=True)
class StrategyRow:
    cutoff: float | None
    """Rows are accepted from this score up, or below this probability. None accepts them all."""
    accepted: float
    """Including unlabeled rows, and the rows that a rule's own action accepts."""
    accept_rate: float
    labeled: float
    """The accepted rows that have a class."""
    positives: float
    positive_rate: float | None
    interval: tuple[float, float] | None
    caught: float | None
    """The fraction of all positive rows that are not accepted."""
    amount: float | None = None
    """The sum of the amount column over the accepted rows."""
    positive_amount_rate: float | None = None
    cost: float | None = None
    profit: float | None = None


@dataclass
class _Segment:
    rows: ClassCounts = field(default_factory=ClassCounts)
    amounts: ClassCounts = field(default_factory=ClassCounts)

    def add_segment(self, other: _Segment) -> None:
        self.rows.add_counts(other.rows)
        self.amounts.add_counts(other.amounts)


class _Risk(NamedTuple):
    """The probability of the positive class, or the negated score."""

    value: float


def can_rank_rows(ruleset: RuleSet, positive: Label | None) -> bool:
    """Return whether cut-offs on the score or on the probability of `positive` are possible."""
    if ruleset.points:
        return positive is not None and positive == ruleset.positive
    return ruleset.probabilities is not None and positive in ruleset.classes


def list_forced_rules(ruleset: RuleSet, positive: Label) -> list[Rule]:
    """Return the rules without an action that give the class `positive` regardless of the counts.

    These override the model or, with two classes, rank as safer than a rule of the other class.
    """
    leading_ids = {rule.id for rule in list_leading_rules(ruleset)}
    risks = dict(
        zip((rule.id for rule in ruleset.rules), _list_risks(ruleset, positive), strict=False)
    )
    negative_risks = [
        risks[rule.id]
        for rule in ruleset.rules
        if risks and len(ruleset.classes) == 2
        if rule.label != positive and not (rule.action or rule.id in leading_ids)
    ]
    max_negative_risk = max(negative_risks, default=-1.0)
    return [
        rule
        for rule in ruleset.rules
        if rule.label == positive and rule.action is None
        if rule.id in leading_ids or risks.get(rule.id, 1.0) < max_negative_risk
    ]


def build_strategy_table(
    folds: Sequence[tuple[RuleSet, ContingencyTable]],
    positive: Label,
    actions: ActionNames,
    payoffs: Payoffs | None = None,
) -> tuple[StrategyRow, ...]:
    """Return a row per cut-off, from the strictest. `can_rank_rows` must hold for each rule set.

    The rule sets' own cut-offs are ignored. Rows of the `list_forced_rules` are never accepted.
    """
    segments: dict[_Risk | str | None, _Segment] = defaultdict(_Segment)
    for ruleset, outcomes in folds:
        router = RowRouter(ruleset, positive, actions)
        for risk in router.rule_risks.values():
            segments.setdefault(_Risk(risk), _Segment())
        for key, count in outcomes.counts.items():
            segment = segments[router.route_outcome(key.outcomes[0])]
            segment.rows[key.actual] += count
            segment.amounts[key.actual] += outcomes.amounts[key] if outcomes.amounts else count
    total, accepted = _Segment(), segments.pop(actions.accept, _Segment())
    for segment in (accepted, *segments.values()):
        total.add_segment(segment)
    risks = sorted(key for key in segments if isinstance(key, _Risk))
    has_amounts = folds[0][1].amounts is not None
    rows = []
    for index, cutoff in enumerate(_iter_cutoffs(risks, folds[0][0].points is not None)):
        if index:
            accepted.add_segment(segments[risks[index - 1]])
        payoff = _compute_payoff(payoffs, accepted.amounts, total.amounts) if payoffs else None
        rows.append(
            StrategyRow(
                cutoff=cutoff,
                accepted=accepted.rows.total,
                accept_rate=min(1.0, accepted.rows.total / total.rows.total),
                labeled=accepted.rows.labeled_total,
                positives=accepted.rows[positive],
                positive_rate=accepted.rows.compute_rate(positive),
                interval=accepted.rows.compute_interval(positive),
                caught=divide_or_none(
                    max(0.0, total.rows[positive] - accepted.rows[positive]), total.rows[positive]
                ),
                amount=accepted.amounts.total if has_amounts else None,
                positive_amount_rate=accepted.amounts.compute_rate(positive)
                if has_amounts
                else None,
                cost=payoff if payoffs and not payoffs.is_profit else None,
                profit=payoff if payoffs and payoffs.is_profit else None,
            )
        )
    return tuple(rows)


class RowRouter:
    """Tells the rows that a cut-off decides from those whose action is already fixed."""

    def __init__(self, ruleset: RuleSet, positive: Label, actions: ActionNames) -> None:
        self._ruleset = ruleset
        forced_ids = {rule.id for rule in list_forced_rules(ruleset, positive)}
        self.rule_actions = [
            actions.decline if rule.id in forced_ids else rule.action for rule in ruleset.rules
        ]
        self.rule_risks = {
            index: risk
            for index, risk in enumerate(_list_risks(ruleset, positive))
            if self.rule_actions[index] is None
        }

    def route_outcome(self, outcome: Outcome) -> _Risk | str | None:
        """Return the fixed action, or else the risk, or None for a row that has no class."""
        if outcome.policy_index is not None:
            return self._ruleset.policy[outcome.policy_index].action
        if outcome.rule_index is not None and (action := self.rule_actions[outcome.rule_index]):
            return action
        if outcome.scores:
            return _Risk(-self._ruleset.compute_cutoff_score(outcome.scores))
        return None if outcome.rule_index is None else _Risk(self.rule_risks[outcome.rule_index])


def _list_risks(ruleset: RuleSet, positive: Label) -> list[float]:
    """Return each class rule's probability of `positive`. A point model has none."""
    class_index = ruleset.classes.index(positive)
    return [probabilities[class_index] for probabilities in ruleset.probabilities or ()]


def _iter_cutoffs(risks: Sequence[_Risk], has_scores: bool) -> Iterator[float | None]:
    """Yield the cut-off that accepts none of the ascending `risks`, then the first, and so on."""
    values = [risk.value for risk in risks]
    if has_scores:
        yield from (-value + 1 for value in values[:1])
        yield from (-value for value in values[:-1])
    else:
        yield from map(_find_short_decimal, [0.0, *values], values, strict=False)
    yield None


def _find_short_decimal(low: float, high: float) -> float:
    """Return the number with the fewest decimals between `low` and `high`, or else `high`."""
    candidates = (round((low + high) / 2, digit_count) for digit_count in range(1, 17))
    return next((number for number in candidates if low < number < high), high)


def _compute_payoff(payoffs: Payoffs, accepted: ClassCounts, total: ClassCounts) -> float:
    return sum(
        accepted[label] * payoffs.accepted.get(label, 0.0)
        + max(0.0, total[label] - accepted[label]) * payoffs.declined.get(label, 0.0)
        for label in total
        if label is not None
    )
