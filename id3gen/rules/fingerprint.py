"""A hash of a rule set's content, which traces a prediction to its rules and detects edits."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from operator import attrgetter, itemgetter

from id3gen.rules.columns import Column, normalize_number
from id3gen.rules.ruleset import (
    AnyRule,
    Condition,
    PointModel,
    PointRule,
    PolicyRule,
    Rule,
    RuleSet,
)
from id3gen.rules.training_record import Baseline
from id3gen.rules.value_sets import Ranges

MAX_FORMAT_1_VALUE_COUNT = 2**24
"""Format 1 has no LIST, and a value with its comma takes at least 2 of a file's 2**25 bytes."""

type _RuleSerializer = Callable[[AnyRule, object], list[object]]


def compute_fingerprint(ruleset: RuleSet) -> str:
    """Return two hashes joined by a hyphen. Whitespace and comments affect neither.

    The first covers everything that determines classes, scores and the model's counts. The second
    covers the strategy, rule ids, reasons and the other declarations. Saved files depend on this
    exact algorithm, so what format 1 lacks is appended by name, and only if present.
    """
    # Format 1 hashes a list once per rule, which takes quadratic time for rules that share it.
    exceeds_format_1 = _count_listed_values(ruleset) > MAX_FORMAT_1_VALUE_COUNT
    serialize_condition = cache(_hash_condition if exceeds_format_1 else _encode_condition)

    def serialize_rule(rule: AnyRule, outcome: object) -> list[object]:
        conditions = list(map(serialize_condition, sorted(rule.conditions, key=itemgetter(0))))
        return [conditions, outcome, _serialize_numbers(rule.counts)]

    points = ruleset.points
    model_inputs = _list_inputs(ruleset, ruleset.all_rules[len(ruleset.policy) :])
    prediction_fields = [
        ruleset.classes,
        [_serialize_column(column) for column in model_inputs],
        [serialize_rule(rule, rule.label) for rule in ruleset.rules],
    ]
    metadata_fields = [
        [ruleset.target, ruleset.positive, ruleset.ordered],
        sorted([column.name, column.monotone] for column in ruleset.columns),
        [[rule.id, rule.reason] for rule in ruleset.all_rules],
    ]
    prediction_extensions = _serialize_input_extensions(model_inputs) | {
        "points": points and [ruleset.positive, *_serialize_point_model(points, serialize_rule)]
    }
    policy_inputs = _list_inputs(ruleset, ruleset.policy)
    metadata_extensions = {
        # Conditions hold sets of levels, so the order of the levels determines no prediction.
        "levels": {
            column.name: column.categories for column in ruleset.columns if column.is_ordinal
        },
        "group_names": points and [group.name for group in points.groups],
        "policy": [serialize_rule(rule, rule.action) for rule in ruleset.policy],
        "policy_inputs": [
            [_serialize_column(column), _serialize_input_extensions([column])]
            for column in policy_inputs
        ],
        "rule_actions": {rule.id: rule.action for rule in ruleset.rules if rule.action},
        "cutoffs": [
            [action, measure, measure and normalize_number(threshold)]
            for action, measure, threshold in ruleset.cutoffs
        ],
        "reason_texts": dict(ruleset.reason_texts),
        "unsmoothed": not ruleset.is_smoothed,
    }
    prediction_hash = _hash_fields(prediction_fields, prediction_extensions)
    return f"{prediction_hash[:10]}-{_hash_fields(metadata_fields, metadata_extensions)[:6]}"


def drop_stale_metadata(ruleset: RuleSet, stored_fingerprint: str | None) -> RuleSet:
    """Return a newly loaded `ruleset` without the metadata that an edit has invalidated.

    A comment clears `as_trained`. Any mismatch with `stored_fingerprint` also drops the policy
    counts and the baseline of actions. A mismatch in the first hash also drops the model's counts
    and the baseline of scores.
    """
    fingerprint = compute_fingerprint(ruleset)
    is_edited = stored_fingerprint != fingerprint
    is_model_edited = (stored_fingerprint or "").partition("-")[0] != fingerprint.partition("-")[0]
    if is_edited or ruleset.comments or any(rule.comments for rule in ruleset.all_rules):
        ruleset = replace(ruleset, as_trained=False)
    if is_edited:
        ruleset = replace(ruleset, policy=_drop_counts(ruleset.policy))
    if is_model_edited:
        ruleset = _drop_model_counts(ruleset)
    if ruleset.baseline is None:
        return ruleset
    baseline = Baseline(
        tuple(
            (name, distribution)
            for name, distribution in ruleset.baseline.columns
            if (column := ruleset.column.get(name))
            and not (distribution.categories if column.is_ordered else distribution.cuts)
        ),
        None if is_model_edited else ruleset.baseline.score,
        None if is_edited else ruleset.baseline.actions,
    )
    return replace(ruleset, baseline=None if baseline == Baseline() else baseline)


def _drop_counts[T: (Rule, PolicyRule, PointRule)](rules: Iterable[T]) -> tuple[T, ...]:
    return tuple(rule if rule.counts is None else replace(rule, counts=None) for rule in rules)


def _drop_model_counts(ruleset: RuleSet) -> RuleSet:
    if points := ruleset.points:
        groups = tuple(replace(group, rules=_drop_counts(group.rules)) for group in points.groups)
        points = replace(points, groups=groups, counts=None)
    uncounted = replace(ruleset, rules=_drop_counts(ruleset.rules), points=points)
    return ruleset if uncounted == ruleset else replace(uncounted, stale_counts=True)


def _list_inputs(ruleset: RuleSet, rules: Iterable[AnyRule]) -> list[Column]:
    names = {name for rule in rules for name, _ in rule.conditions}
    return sorted(map(ruleset.column.__getitem__, names), key=attrgetter("name"))


def _serialize_numbers(numbers: Sequence[float] | None) -> list[float] | None:
    return None if numbers is None else list(map(normalize_number, numbers))


def _serialize_point_model(model: PointModel, serialize_rule: _RuleSerializer) -> list[object]:
    scale, calibration = model.scale, model.scale.calibration
    return [
        [[serialize_rule(rule, rule.points) for rule in group.rules] for group in model.groups],
        scale.total or _serialize_numbers([scale.base, scale.odds, scale.points_to_double]),
        calibration and _serialize_numbers([*calibration.odds, calibration.points_to_double]),
        model.class_cutoff,
        model.class_offsets,
        _serialize_numbers(model.counts),
    ]


def _serialize_input_extensions(inputs: Sequence[Column]) -> dict[str, object]:
    return {
        "abstains_on_missing": [column.name for column in inputs if column.abstains_on_missing],
        "abstains_on_unseen": {
            column.name: sorted(column.categories) for column in inputs if column.abstains_on_unseen
        },
        "written_as": {column.name: column.written_as for column in inputs if column.written_as},
    }


def _serialize_column(column: Column) -> list[object]:
    return [
        column.name,
        column.data_type,
        sorted(column.categories) if column.unseen_as is not None else [],
        None if column.missing_as is None else column.to_json_value(column.missing_as),
        column.unseen_as,
        {
            spelling: None if value is None else column.to_json_value(value)
            for spelling, value in column.spellings
        },
    ]


def _count_listed_values(ruleset: RuleSet) -> int:
    """Return a lower bound on the number of values in the rules' text, with each LIST expanded."""
    # A range has a hole at each of its column's codes, which the text does not list.
    return sum(
        len(values.cuts) // 2 - len(ruleset.column[name].codes)
        if isinstance(values, Ranges)
        else len(values.members)
        for rule in ruleset.all_rules
        for name, values in rule.conditions
    )


def _hash_condition(condition: Condition) -> bytes:
    return hashlib.sha256(_encode_condition(condition)).digest()


def _encode_condition(condition: Condition) -> bytes:
    return json.dumps(_serialize_condition(condition)).encode()


def _serialize_condition(condition: Condition) -> list[object]:
    name, values = condition
    if isinstance(values, Ranges):
        cuts = [[normalize_number(number), is_above] for number, is_above in values.cuts]
        return [name, cuts, values.unbounded_below, values.missing]
    return [name, sorted(values.members), values.negated, values.missing]


def _hash_fields(fields: Sequence[object], extensions: Mapping[str, object]) -> str:
    present_extensions = {name: value for name, value in extensions.items() if value}
    content = [*fields, present_extensions] if present_extensions else fields
    # A condition is already encoded, and is hashed in place: many rules can share a long list.
    placeholder, conditions = secrets.token_hex(16), list[bytes]()

    def defer_condition(condition: bytes) -> str:
        conditions.append(condition)
        return placeholder

    parts = json.dumps(content, sort_keys=True, default=defer_condition).split(f'"{placeholder}"')
    digest = hashlib.sha256()
    for part, condition in zip(parts, [*conditions, b""], strict=True):
        digest.update(part.encode())
        digest.update(condition)
    return digest.hexdigest()
