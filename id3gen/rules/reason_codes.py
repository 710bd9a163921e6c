"""The tables from which every output ranks reason codes. docs/strategy.md has the method."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.base.gc_control import pause_gc
from id3gen.rules.formatting import format_condition, format_label
from id3gen.rules.joint_reasons import GroupLosses, JointReason, add_joint_reasons
from id3gen.rules.output_columns import MAX_REASON_COUNT
from id3gen.rules.plan import Uncovered, build_group_plan, build_unguarded_plan
from id3gen.rules.risk_attribution import Effect, attribute_risks
from id3gen.rules.ruleset import AnyRule, Condition, PointGroup, PointRule, RuleSet
from id3gen.rules.value_sets import simplify_within, unite_value_sets

_LOSS_UNITS_PER_POINT = 100
_SIGNIFICANT_DIGITS = 12
"""Changes of risk are rounded, so that rounding errors neither give nor rank a reason."""
_MIN_JOINT_LOG_ODDS = math.log(2)
"""A smaller loss gives no `JointReason`, which would hide the more specific ones."""


class Loss(NamedTuple):
    text_index: int
    points: int
    """In hundredths of a point. It is negative where the row gains."""


@dataclass(frozen=True)
class ReasonCodes:
    """A row's reasons are those of its policy rule, its class rule, and then its losses.

    Losses are summed per text. Those above 0 rank by descending sum, then by ascending index.
    """

    texts: tuple[str, ...]
    policy: tuple[int, ...]
    rules: tuple[tuple[int, ...], ...]
    groups: tuple[tuple[tuple[Loss, ...], ...], ...]
    """Per point group: the losses of each rule, and lastly those of a row that matches none."""


@lru_cache(maxsize=4)
@pause_gc()
def build_reason_codes(ruleset: RuleSet) -> ReasonCodes:
    if ruleset.positive is None and (ruleset.rules or ruleset.points):
        raise Id3genError(
            f"{ruleset.source}: --reasons needs to know which class is adverse. Add a line such "
            f"as: POSITIVE {format_label(ruleset.classes[0])}"
        )
    text_indexes: dict[str, int] = {}

    def get_text_index(text: str) -> int:
        return text_indexes.setdefault(text, len(text_indexes))

    wording = _Wording(ruleset)
    policy = tuple(get_text_index(wording.describe_match(rule)) for rule in ruleset.policy)
    rules = tuple(
        tuple(map(get_text_index, list(dict.fromkeys(texts))[:MAX_REASON_COUNT]))
        for texts in _iter_rule_reasons(ruleset, wording)
    )
    losses = _compute_losses(ruleset, wording)
    adverse_texts = {
        text for group in losses for row in group for text, loss in row.items() if loss > 0
    }
    group_losses = tuple(
        tuple(
            tuple(
                Loss(get_text_index(text), loss)
                for text, loss in row.items()
                if loss and text in adverse_texts
            )
            for row in group
        )
        for group in losses
    )
    return ReasonCodes(tuple(text_indexes), policy, rules, group_losses)


class _Wording:
    def __init__(self, ruleset: RuleSet) -> None:
        self._columns, self._texts = ruleset.column, dict(ruleset.reason_texts)

    def describe_column(self, name: str) -> str:
        return self._texts.get(name, name)

    def describe_condition(self, condition: Condition) -> str:
        name, values = condition
        return self._texts.get(name) or format_condition(self._columns[name], values)

    def describe_match(self, rule: AnyRule) -> str:
        texts = dict.fromkeys(map(self.describe_condition, rule.conditions))
        return rule.reason or " AND ".join(texts) or rule.id

    def describe_failure(self, conditions: Sequence[Condition]) -> str:
        """Describe a row that fails at least one of `conditions`."""
        texts = []
        for name, values in conditions:
            domain = self._columns[name].domain
            complement = simplify_within(domain - values, domain)
            texts.append(self.describe_condition(Condition(name, complement)))
        return " OR ".join(dict.fromkeys(texts))

    def describe_effect(self, effect: Effect, rule: AnyRule) -> str:
        if len(effect.conditions) > 1:
            return self.describe_failure(effect.conditions)
        [(name, values)] = effect.conditions
        return self.describe_condition(Condition(name, dict(rule.conditions).get(name, values)))


def _iter_rule_reasons(ruleset: RuleSet, wording: _Wording) -> Iterator[list[str]]:
    """Yield the ranked texts of each class rule."""
    if ruleset.points or not ruleset.rules:
        for rule in ruleset.rules:
            yield [wording.describe_match(rule)] if rule.label == ruleset.positive else []
        return
    risks = [float(rule.label == ruleset.positive) for rule in ruleset.rules]
    weights = [1.0] * len(risks)
    if ruleset.probabilities:
        risks = [probabilities[ruleset.positive_index] for probabilities in ruleset.probabilities]
        weights = [sum(rule.counts or ()) + 1 for rule in ruleset.rules]
    mean_risk = sum(risk * weight for risk, weight in zip(risks, weights, strict=True)) / sum(
        weights
    )
    all_effects = attribute_risks(partial(build_unguarded_plan, ruleset), risks, weights)
    for rule, risk, effects in zip(ruleset.rules, risks, all_effects, strict=True):
        rounded = (Effect(round(change, _SIGNIFICANT_DIGITS), tests) for change, tests in effects)
        ranked = sorted(
            (item for item in rounded if item.change > 0), key=lambda item: -item.change
        )
        is_adverse = risk > mean_risk or rule.label == ruleset.positive
        own_texts = [rule.reason] if rule.reason and is_adverse else []
        yield own_texts + [
            wording.describe_effect(item, rule) for item in ranked[:MAX_REASON_COUNT]
        ]


def _compute_losses(ruleset: RuleSet, wording: _Wording) -> list[GroupLosses]:
    if (model := ruleset.points) is None:
        return []
    group_counts = Counter(name for group in model.groups for name in _collect_column_names(group))
    shared_names = {name for name, count in group_counts.items() if count > 1}
    losses: list[GroupLosses] = []
    joint_reasons = []
    for index, group in enumerate(model.groups):
        rows = list(map(Counter, _iter_group_losses(ruleset, group, wording, shared_names)))
        losses.append(rows)
        names = _collect_column_names(group)
        if len(group.rules) == 1 and len(names) > 1 and names & shared_names:
            [(text, loss)] = rows[-1].items()
            rows[-1].clear()
            column_texts = frozenset(map(wording.describe_column, names))
            if len(column_texts) == 1:
                rows[-1][text] = loss
            elif loss * model.scale.slope >= _LOSS_UNITS_PER_POINT * _MIN_JOINT_LOG_ODDS:
                joint_reasons.append(JointReason(index, text, column_texts, loss))
    add_joint_reasons(losses, joint_reasons)
    return losses


def _iter_group_losses(
    ruleset: RuleSet, group: PointGroup, wording: _Wording, shared_names: set[str]
) -> Iterator[dict[str, int]]:
    """Yield the losses by text for each rule of `group`, and then for no match.

    Several groups test each of `shared_names`. Their losses add up per column, in one reason.
    """
    assert ruleset.points is not None
    names = _collect_column_names(group)
    if not names:
        yield from ({} for _ in range(len(group.rules) + 1))
        return
    no_match = PointRule("", (), (0,) * ruleset.points.score_count)
    rules = (*group.rules, no_match)
    risks = [_compute_risk(ruleset, rule) for rule in rules]
    weights = _count_group_rows(ruleset, group)
    if len(names) > 1 and len(group.rules) > 1:
        build_plan = partial(build_group_plan, ruleset, replace(group, rules=rules))
        tree_weights = [weight + 1 for weight in weights or [0.0] * len(rules)]
        tree_effects = attribute_risks(build_plan, risks, tree_weights)
        yield from (_sum_by_column(effects, wording) for effects in tree_effects)
        return
    if weights:
        reference = sum(risk * weight for risk, weight in zip(risks, weights, strict=True))
        reference /= sum(weights)
    else:
        can_miss = build_group_plan(ruleset, group, 1).branches[-1].child == Uncovered()
        reference = min(risks if can_miss else risks[:-1])
    other_conditions = tuple(_unite_conditions(group))
    other_text = wording.describe_failure(other_conditions)
    for rule, risk in zip(rules, risks, strict=True):
        loss = risk - reference
        is_ambiguous = not rule.conditions and len(names) > 1
        if rule.reason or is_ambiguous or shared_names.isdisjoint(names):
            text = wording.describe_match(rule) if rule.conditions else rule.reason or other_text
            yield {text: round(_LOSS_UNITS_PER_POINT * loss)}
        else:
            yield _sum_by_column([Effect(loss, rule.conditions or other_conditions)], wording)


def _collect_column_names(group: PointGroup) -> set[str]:
    return {name for rule in group.rules for name, _ in rule.conditions}


def _compute_risk(ruleset: RuleSet, rule: PointRule) -> float:
    """Return the points that `rule` gives the positive class, relative to the others' mean."""
    if len(rule.points) == 1:
        return -rule.points[0]
    positive_points = rule.points[ruleset.positive_index]
    return positive_points - (sum(rule.points) - positive_points) / (len(rule.points) - 1)


def _count_group_rows(ruleset: RuleSet, group: PointGroup) -> list[float] | None:
    """Return the rows of each rule and then those with no match, or None without counts."""
    assert ruleset.points is not None
    total = sum(ruleset.points.counts or ())
    if not total or any(rule.counts is None for rule in group.rules):
        return None
    row_counts = [sum(rule.counts or ()) for rule in group.rules]
    return [*row_counts, max(total - sum(row_counts), 0.0)]


def _unite_conditions(group: PointGroup) -> Sequence[Condition]:
    """Return conditions that hold for any match of a single rule, or of a group on one column."""
    if len(group.rules) == 1:
        return group.rules[0].conditions
    conditions = [condition for rule in group.rules for condition in rule.conditions]
    return [Condition(conditions[0].column, unite_value_sets([values for _, values in conditions]))]


def _sum_by_column(effects: Sequence[Effect], wording: _Wording) -> dict[str, int]:
    """Name only the columns, so that the losses from many groups add up."""
    losses = Counter[str]()
    for change, conditions in effects:
        for name, _ in conditions:
            loss = round(_LOSS_UNITS_PER_POINT * change / len(conditions))
            losses[wording.describe_column(name)] += loss
    return losses
