"""The outputs that are the same expressions in PMML and DMN."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from id3gen.emit.model_layout import ModelLayout
from id3gen.emit.standards.expressions import (
    Expression,
    Field,
    build_test,
    call,
    choose_first,
    join_operands,
)
from id3gen.rules.ruleset import Condition, RuleSet
from id3gen.rules.stored_values import list_known_texts
from id3gen.rules.value_sets import Categories, Ranges, ValueSet


class Total(NamedTuple):
    """A score, or the loss of a reason: `initial`, plus the addend of each matching point rule."""

    name: str
    initial: int
    addends: Mapping[int, int]
    """By index in `PointModel.rules`. Zeros are omitted."""


def list_score_totals(ruleset: RuleSet) -> list[Total]:
    if (model := ruleset.points) is None:
        return []
    names = [f"points {label}" for label in ruleset.classes]
    return [
        Total(
            name,
            model.scale.base,
            {index: rule.points[k] for index, rule in enumerate(model.rules) if rule.points[k]},
        )
        for k, name in enumerate(names if model.score_count > 1 else ["points"])
    ]


def list_loss_totals(layout: ModelLayout) -> dict[str, Total]:
    """Return the total of each reason text that a point rule can give, in the order of ties."""
    if (reasons := layout.reasons) is None:
        return {}
    addends: list[dict[int, int]] = [{} for _ in reasons.codes.texts]
    for rule_index, changes in enumerate(reasons.loss_changes):
        for text_index, points in changes:
            addends[text_index][rule_index] = points
    return {
        text: Total(f"loss {index + 1}", initial, addends[index])
        for index, (text, initial) in enumerate(
            zip(reasons.codes.texts, reasons.initial_losses, strict=True)
        )
        if initial or addends[index]
    }


def build_conjunction(
    ruleset: RuleSet, fields: Mapping[str, Field], conditions: Sequence[Condition]
) -> Expression:
    tests = [build_test(ruleset.column[name], fields[name], values) for name, values in conditions]
    return join_operands("and", tests)


def list_abstention_tests(layout: ModelLayout, fields: Mapping[str, Field]) -> list[Expression]:
    guards = layout.inlined_ruleset.guards
    return [build_conjunction(layout.ruleset, fields, [guard]) for guard in guards]


def iter_assumed_tests(
    ruleset: RuleSet, fields: Mapping[str, Field]
) -> Iterator[tuple[str, Expression]]:
    """Yield each input that imputes or abstains, and the test of whether it does so for a row."""
    for column in ruleset.inputs:
        values: ValueSet = Ranges() if column.is_ordered else Categories()
        if column.data_type == "text":
            is_assumed = {
                text: column.intercepts_missing
                if category is None
                else column.intercepts_unseen and category not in column.categories
                for text, category in list_known_texts(ruleset, column).items()
            }
            members = (text for text in is_assumed if is_assumed[text] != column.intercepts_unseen)
            values = Categories(frozenset(members), column.intercepts_unseen)
        if values := values.with_missing(column.intercepts_missing):
            yield column.name, build_test(column, fields[column.name], values)


def build_score_class(
    ruleset: RuleSet, scores: Sequence[Expression], classes: Sequence[Expression]
) -> Expression:
    """Return the item of `classes` at the index that `RuleSet.choose_class_index` chooses."""
    model = ruleset.points
    assert model is not None
    if model.class_cutoff is not None:
        is_positive = call("lessThan", scores[0], model.class_cutoff)
        return call(
            "if", is_positive, classes[ruleset.positive_index], classes[1 - ruleset.positive_index]
        )
    totals = [
        call("+", score, offset) if offset else score
        for score, offset in zip(scores, model.class_offsets, strict=True)
    ]
    cases = (
        (call("greaterOrEqual", totals[index], join_operands("max", totals[index + 1 :])), label)
        for index, label in enumerate(classes[:-1])
    )
    return choose_first(cases, classes[-1])


def list_class_weights(ruleset: RuleSet, scores: Sequence[Expression]) -> list[Expression]:
    """Return `ScoreScale.compute_weights`, in the order of the classes."""
    assert ruleset.points is not None
    scale = ruleset.points.scale
    weights: list[Expression]
    if (total := scale.linear_total) is None:
        logarithms: list[Expression] = [
            call("+", math.log(odds), call("*", call("-", score, scale.base), scale.slope))
            for score, odds in zip(scores, scale.get_base_odds(len(scores)), strict=True)
        ]
        logarithms += [0] * (len(scores) == 1)
        weights = [call("exp", call("-", item, call("max", *logarithms))) for item in logarithms]
    elif len(scores) == 1:
        weight = call("min", call("max", scores[0], 0), total)
        weights = [weight, call("-", total, weight)]
    else:
        has_weight = call("greaterThan", call("max", *scores), 0)
        weights = [call("if", has_weight, call("max", score, 0), 1) for score in scores]
    return weights[::-1] if len(scores) == 1 and ruleset.positive_index == 0 else weights
