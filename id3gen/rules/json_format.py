"""The JSON rule file format: its schema, serializer and parser."""

import math
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.sorted_cuts import reduce_balanced
from id3gen.rules.columns import (
    Column,
    normalize_number,
    to_day_number,
)
from id3gen.rules.fingerprint import compute_fingerprint, drop_stale_metadata
from id3gen.rules.format_versions import (
    check_format_version,
    compute_format_version,
    find_format_2_feature,
)
from id3gen.rules.imputation_overrides import resolve_imputation_overrides
from id3gen.rules.input_format import parse_input_format
from id3gen.rules.json_directives import (
    decode_baseline,
    decode_counts,
    decode_cutoff,
    decode_point_model,
    decode_training_record,
    encode_baseline,
    encode_counts,
    encode_cutoff,
    encode_score,
    encode_training_record,
)
from id3gen.rules.json_entries import (
    ColumnEntry,
    ConditionEntry,
    GroupEntry,
    JsonScalar,
    PointRuleEntry,
    PolicyRuleEntry,
    RangeEntry,
    RuleEntry,
    RuleFile,
)
from id3gen.rules.ruleset import (
    AnyRule,
    Condition,
    PointGroup,
    PointRule,
    PolicyRule,
    Rule,
    RuleSet,
)
from id3gen.rules.validation import (
    RULE_ID_PATTERN,
    check_rule_count,
    check_well_formed,
    find_column_error,
)
from id3gen.rules.value_sets import (
    Categories,
    Interval,
    Ranges,
    Value,
    ValueSet,
    intersect_value_sets,
)

type _AnyRuleEntry = RuleEntry | PolicyRuleEntry | PointRuleEntry


class _FormatHeader(Struct):
    format: int


def build_json_schema() -> dict[str, Any]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | msgspec.json.schema(RuleFile)


def to_json_object(ruleset: RuleSet) -> dict[str, Any]:
    """Return the JSON rule file for `ruleset` as built-in dicts and lists."""

    @cache
    def encode_condition(condition: Condition) -> ConditionEntry:
        return _encode_condition(ruleset.column[condition.column], condition.values)

    def encode_shared_fields(rule: AnyRule) -> dict[str, Any]:
        return {
            "id": rule.id,
            "conditions": list(map(encode_condition, rule.conditions)),
            "reason": rule.reason,
            "counts": encode_counts(rule.counts),
            "comments": list(rule.comments),
        }

    def encode_group(group: PointGroup) -> GroupEntry:
        rules = [
            PointRuleEntry(points=list(rule.points), **encode_shared_fields(rule))
            for rule in group.rules
        ]
        return GroupEntry(name=group.name, rules=rules)

    probabilities, points = ruleset.probabilities, ruleset.points
    rule_file = RuleFile(
        format=compute_format_version(ruleset),
        fingerprint=compute_fingerprint(ruleset),
        as_trained=ruleset.as_trained,
        comments=list(ruleset.comments),
        target=ruleset.target,
        classes=list(ruleset.classes),
        positive=ruleset.positive,
        ordered=ruleset.ordered,
        unsmoothed=not ruleset.is_smoothed,
        columns=[_encode_column(column) for column in ruleset.columns],
        rules=[
            RuleEntry(
                then=rule.label,
                action=rule.action,
                probabilities=list(probabilities[index]) if probabilities else None,
                **encode_shared_fields(rule),
            )
            for index, rule in enumerate(ruleset.rules)
        ],
        policy=[
            PolicyRuleEntry(action=rule.action, **encode_shared_fields(rule))
            for rule in ruleset.policy
        ],
        score=encode_score(points) if points else None,
        groups=list(map(encode_group, points.groups)) if points else [],
        cutoffs=list(map(encode_cutoff, ruleset.cutoffs)),
        reasons=dict(ruleset.reason_texts),
        trained=encode_training_record(ruleset.training) if ruleset.training else None,
        baseline=encode_baseline(ruleset.baseline) if ruleset.baseline else None,
    )
    json_object: dict[str, Any] = msgspec.to_builtins(rule_file)
    return json_object


def parse_json(text: str, source: str = "<rules>") -> RuleSet:
    try:
        check_format_version(msgspec.json.decode(text, type=_FormatHeader).format, source)
        rule_file = msgspec.json.decode(text, type=RuleFile)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise Id3genError(f"{source} is not an id3gen rule file: {error}") from None
    group_sizes = (len(group.rules) for group in rule_file.groups)
    check_rule_count(len(rule_file.policy) + len(rule_file.rules) + sum(group_sizes), source)
    try:
        ruleset = replace(_decode_ruleset(rule_file), source=source)
    except (ValueError, OverflowError) as error:
        raise Id3genError(f"{source}: {error}") from None
    if rule_file.format == 1 and (feature := find_format_2_feature(ruleset)):
        remedy = 'Change "format" to 2.'
        raise Id3genError(f"{source}: {feature}, which format 1 cannot declare. {remedy}")
    check_well_formed(ruleset)
    is_consistent = _has_consistent_counts(rule_file, ruleset)
    return drop_stale_metadata(
        resolve_imputation_overrides(ruleset), rule_file.fingerprint if is_consistent else None
    )


def _has_consistent_counts(rule_file: RuleFile, ruleset: RuleSet) -> bool:
    """Return whether each `counts` has one entry per class, and gives the stored probabilities.

    The fingerprint does not cover probabilities, so it cannot detect an edit to them.
    """
    class_count = len(ruleset.classes)
    all_counts = [part.counts for part in (*ruleset.all_rules, ruleset.points) if part]
    if any(counts is not None and len(counts) != class_count for counts in all_counts):
        return False
    expected_probabilities = ruleset.probabilities or [None] * len(rule_file.rules)
    return all(
        entry.probabilities is None or tuple(entry.probabilities) == expected
        for entry, expected in zip(rule_file.rules, expected_probabilities, strict=True)
    )


def _encode_column(column: Column) -> ColumnEntry:
    return ColumnEntry(
        name=column.name,
        type=column.data_type,
        categories=list(column.categories),
        ordered=column.is_ordinal,
        written_as=list(column.written_as),
        spellings=[(text, _encode_value(column, value)) for text, value in column.spellings],
        missing_as=_encode_value(column, column.missing_as),
        unseen_as=column.unseen_as,
        abstains_on_missing=column.abstains_on_missing,
        abstains_on_unseen=column.abstains_on_unseen,
        codes=list(map(normalize_number, column.codes)),
        monotone=column.monotone,
    )


def _encode_value(column: Column, value: Value | None) -> Any:
    return None if value is None else column.to_json_value(value)


def _encode_condition(column: Column, values: ValueSet) -> ConditionEntry:
    entry = ConditionEntry(column=column.name, missing=values.missing)
    match values:
        case Ranges():
            values = values.clamp_to_calendar() if column.data_type == "date" else values
            entry.ranges = [_encode_range(column, interval) for interval in values.iter_intervals()]
        case Categories(negated=True):
            entry.not_in = column.sort_categories(values.members)
        case Categories():
            entry.in_ = column.sort_categories(values.members)
    return entry


def _encode_range(column: Column, interval: Interval) -> RangeEntry:
    bounds = {
        "greater_equal" if interval.low_included else "greater": interval.low,
        "less_equal" if interval.high_included else "less": interval.high,
    }
    return RangeEntry(**{name: _encode_value(column, bound) for name, bound in bounds.items()})


def _decode_ruleset(rule_file: RuleFile) -> RuleSet:
    columns = {entry.name: _decode_column(entry) for entry in rule_file.columns}
    if len(columns) < len(rule_file.columns):
        raise ValueError("a column is declared twice.")
    declared = set(rule_file.classes)
    undeclared = (entry.then for entry in rule_file.rules if entry.then not in declared)
    classes = [*rule_file.classes, *dict.fromkeys(undeclared)]
    classes_by_value = {label: label for label in reversed(classes)}
    groups = tuple(_decode_group(entry, columns) for entry in rule_file.groups if entry.rules)
    return RuleSet(
        target=rule_file.target,
        classes=tuple(classes),
        columns=tuple(columns.values()),
        rules=tuple(
            Rule(
                label=classes_by_value[entry.then],
                action=entry.action,
                **_decode_shared_fields(entry, columns),
            )
            for entry in rule_file.rules
        ),
        ordered=rule_file.ordered,
        is_smoothed=not rule_file.unsmoothed,
        positive=rule_file.positive,
        comments=tuple(rule_file.comments),
        as_trained=rule_file.as_trained,
        points=decode_point_model(rule_file.score, groups),
        policy=tuple(
            PolicyRule(action=entry.action, **_decode_shared_fields(entry, columns))
            for entry in rule_file.policy
        ),
        cutoffs=tuple(map(decode_cutoff, rule_file.cutoffs)),
        reason_texts=tuple(rule_file.reasons.items()),
        training=decode_training_record(rule_file.trained) if rule_file.trained else None,
        baseline=decode_baseline(rule_file.baseline) if rule_file.baseline else None,
    )


def _decode_group(entry: GroupEntry, columns: dict[str, Column]) -> PointGroup:
    rules = (
        PointRule(points=tuple(rule.points), **_decode_shared_fields(rule, columns))
        for rule in entry.rules
    )
    return PointGroup(entry.name, tuple(rules))


def _decode_column(entry: ColumnEntry) -> Column:
    categories = entry.categories if entry.ordered else dict.fromkeys(entry.categories)
    column = Column(entry.name, entry.type, tuple(categories), is_ordinal=entry.ordered)
    column = replace(
        column,
        missing_as=_decode_optional_value(column, entry.missing_as),
        unseen_as=entry.unseen_as,
        abstains_on_missing=entry.abstains_on_missing,
        abstains_on_unseen=entry.abstains_on_unseen,
        spellings=tuple(
            (text, _decode_optional_value(column, value)) for text, value in entry.spellings
        ),
        codes=tuple(sorted(set(map(float, entry.codes)))),
        monotone=entry.monotone,
        written_as=tuple(entry.written_as),
    )
    if column.written_as:
        try:
            parse_input_format(column.data_type, column.written_as)
        except ValueError as error:
            raise ValueError(f"column {column.name!r}: {error}.") from None
    if message := find_column_error(column):
        raise ValueError(message)
    return column


def _decode_optional_value(column: Column, value: JsonScalar | None) -> Value | None:
    return None if value is None else _decode_value(column, value)


def _decode_value(column: Column, value: JsonScalar) -> Any:
    match column.data_type, value:
        case "date", str(text):
            return to_day_number(date.fromisoformat(text))
        case "number", (int() | float()) as number if not isinstance(number, bool):
            if float(number) != number or not math.isfinite(number):
                raise ValueError(f"{number} has more digits than a 64-bit float holds. Round it.")
            return float(number) + 0.0  # Normalize -0.0.
        case ("text", str()) | ("boolean", bool()) if value != "":
            return value
    raise ValueError(
        f"{value!r} is not a valid value for the {column.data_type} column {column.name!r}."
    )


def _decode_shared_fields(entry: _AnyRuleEntry, columns: dict[str, Column]) -> dict[str, Any]:
    """Return the constructor arguments that all rule types have."""
    if not RULE_ID_PATTERN.fullmatch(entry.id):
        raise ValueError(f"the rule id {entry.id!r} may contain only letters, digits, _, . and -.")
    value_sets: dict[str, list[ValueSet]] = {}
    for condition in entry.conditions:
        name = condition.column
        if name not in columns:
            hint = suggest_names(name, columns)
            raise ValueError(f'{entry.id}: "columns" declares no column {name!r}. {hint}')
        value_sets.setdefault(name, []).append(_decode_value_set(condition, columns[name]))
    conditions = tuple(
        Condition(name, intersect_value_sets(operands)) for name, operands in value_sets.items()
    )
    return {
        "id": entry.id,
        "conditions": conditions,
        "counts": decode_counts(entry.counts),
        "reason": entry.reason,
        "comments": tuple(entry.comments),
    }


def _decode_value_set(entry: ConditionEntry, column: Column) -> ValueSet:
    key_count = sum(test is not None for test in (entry.in_, entry.not_in, entry.ranges))
    if key_count != 1 or column.is_ordered != (entry.ranges is not None):
        expected_keys = '"ranges"' if column.is_ordered else '"in" or "not_in"'
        raise ValueError(
            f"a condition on the {column.data_type} column {column.name!r} "
            f"requires {expected_keys}."
        )
    if entry.ranges is None:
        categories = entry.in_ or entry.not_in or []
        members = frozenset(_decode_value(column, category) for category in categories)
        return Categories(members, entry.not_in is not None, entry.missing)
    ranges = [_decode_range(range_entry, column) for range_entry in entry.ranges]
    union = reduce_balanced(Ranges.__or__, ranges or [Ranges()])
    if column.data_type == "date":
        union = union.align_to_days()
    return union.with_missing(entry.missing)


def _decode_range(entry: RangeEntry, column: Column) -> Ranges:
    values = Ranges(unbounded_below=True)
    bounds = {
        ">=": entry.greater_equal,
        ">": entry.greater,
        "<": entry.less,
        "<=": entry.less_equal,
    }
    for symbol, bound in bounds.items():
        if bound is not None:
            values &= Ranges.from_comparison(symbol, _decode_value(column, bound))
    return values
