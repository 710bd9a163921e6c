"""The fields of the review page's form, and the data from which its script scores a case."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from id3gen.reports.display_tree import resolve_rule_actions
from id3gen.reports.formatting import format_display_text, get_class_color
from id3gen.rules.columns import Column, DataType
from id3gen.rules.formatting import has_many_values
from id3gen.rules.input_format import ClockFormat, NumberFormat
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.number_notation import MINUS_SIGNS, SCALE_EXPONENTS
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import AnyRule, Condition, PointModel, RuleSet
from id3gen.rules.text_matching import MISSING_MARKERS
from id3gen.rules.value_sets import Categories, Category
from id3gen.tables.number_parser import compile_number_pattern


class CaseFormColumn(NamedTuple):
    name: str
    kind: DataType
    """The data type, which every template context calls `kind`."""
    has_clock_format: bool = False
    example: str = "1,250.5"
    """A number with the column's decimal mark."""


class CaseFormField(NamedTuple):
    """One input of the form."""

    column: CaseFormColumn
    column_index: int
    """The index in the rule file's columns."""
    choices: list[Category]
    unseen_category: str | None
    """A text that the rules do not mention, which represents every unseen category."""


def build_form_fields(ruleset: RuleSet) -> list[CaseFormField]:
    return [
        _build_form_field(ruleset, column, column_index)
        for column_index, column in enumerate(ruleset.columns)
        if column.name in ruleset.tests
    ]


def share_long_conditions(ruleset: RuleSet, rule_file: dict[str, Any]) -> dict[str, Any]:
    """Return `rule_file` with each long condition once, in `shared`, and its index in the rules."""
    indexes: dict[Condition, int] = {}
    shared: list[object] = []

    def share_entry(condition: Condition, entry: object) -> object:
        if has_many_values(condition.values) and condition not in indexes:
            indexes[condition] = len(shared)
            shared.append(entry)
        return indexes.get(condition, entry)

    rules_by_key: dict[str, Sequence[AnyRule]] = {"policy": ruleset.policy, "rules": ruleset.rules}
    sections = {
        key: [
            entry | {"if": list(map(share_entry, rule.conditions, entry["if"], strict=True))}
            for rule, entry in zip(rules, rule_file.get(key, ()), strict=True)
        ]
        for key, rules in rules_by_key.items()
    }
    return rule_file | sections | {"shared": shared} if shared else rule_file


def build_form_model(
    ruleset: RuleSet, rule_file: dict[str, Any], formatter: ConditionFormatter
) -> dict[str, Any]:
    """Return what the script needs besides `rule_file`, with every cut-off already resolved."""
    resolver, patterns = OutcomeResolver(ruleset), dict[str, int]()
    columns = {}
    for column in ruleset.inputs:
        entry: dict[str, Any] = {"intercepts": column != column.unintercepted}
        if column.data_type == "number":
            number_format = _get_number_format(column)
            mark = number_format.decimal_mark if number_format else "."
            pattern = _build_script_pattern(mark, number_format.units if number_format else [])
            entry |= {
                "decimalMark": mark,
                "patternIndex": patterns.setdefault(pattern, len(patterns)),
                "isFraction": bool(
                    number_format and any(item.is_fraction for item in number_format.notations)
                ),
            }
        columns[column.name] = entry
    return {
        "columns": list(columns.items()),
        "numberPatterns": list(patterns),
        "minusSigns": MINUS_SIGNS,
        "scaleExponents": SCALE_EXPONENTS,
        "missingMarkers": sorted(MISSING_MARKERS),
        "classes": [
            {"text": format_display_text(label), "color": get_class_color(label, ruleset.classes)}
            for label in ruleset.classes
        ],
        "ruleActions": list(resolve_rule_actions(ruleset).items()),
        "lacksProbabilities": resolver.lacks_probabilities,
        "scoreBands": resolver.score_bands,
        "marginPairs": ruleset.margin_pairs,
        "actionTexts": [(action, format_display_text(action)) for action in ruleset.actions],
        "points": ruleset.points
        and _encode_points(ruleset, ruleset.points, rule_file["groups"], formatter),
    }


def _encode_points(
    ruleset: RuleSet,
    model: PointModel,
    group_entries: list[dict[str, Any]],
    formatter: ConditionFormatter,
) -> dict[str, Any]:
    """Encode each line as [id, condition indexes, points], because a bag repeats its conditions."""
    indexes: dict[Condition, int] = {}
    conditions = []

    def get_index(condition: Condition, entry: dict[str, Any]) -> int:
        if condition not in indexes:
            indexes[condition] = len(indexes)
            conditions.append(entry | {"text": formatter.format_branch(condition)})
        return indexes[condition]

    groups = [
        [
            (rule.id, list(map(get_index, rule.conditions, entry["if"], strict=True)), rule.points)
            for rule, entry in zip(group.rules, group_entry["rules"], strict=True)
        ]
        for group, group_entry in zip(model.groups, group_entries, strict=True)
    ]
    scale = model.scale
    return {
        "conditions": conditions,
        "groups": groups,
        "base": scale.base,
        "baseOdds": scale.get_base_odds(model.score_count),
        "linearTotal": scale.linear_total,
        "slope": scale.slope,
        "classCutoff": model.class_cutoff,
        "classOffsets": model.class_offsets,
        "positiveIndex": None if ruleset.positive is None else ruleset.positive_index,
    }


def _get_number_format(column: Column) -> NumberFormat | None:
    return column.input_format if isinstance(column.input_format, NumberFormat) else None


def _build_script_pattern(decimal_mark: str, units: list[str]) -> str:
    """Return the pattern with which `predict` reads a number, in JavaScript's syntax."""
    pattern = compile_number_pattern(decimal_mark, units).pattern.replace("(?P<", "(?<")
    return re.sub(
        r"\(\?i:([a-z|]+)\)",
        lambda group: re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", group[1]),
        pattern,
    )


def _build_form_field(ruleset: RuleSet, column: Column, column_index: int) -> CaseFormField:
    number_format = _get_number_format(column)
    form_column = CaseFormColumn(
        column.name, column.data_type, isinstance(column.input_format, ClockFormat)
    )
    if number_format and number_format.decimal_mark == ",":
        form_column = form_column._replace(example="1.250,5")
    if column.data_type != "text":
        choices: list[Category] = [True, False] if column.data_type == "boolean" else []
        return CaseFormField(form_column, column_index, choices, None)
    known_values: set[Category | float | None] = {column.missing_as, *column.categories}
    known_values.update(value for spelling in column.spellings for value in spelling)
    known_values.update(
        *(test.members for test in ruleset.tests[column.name] if isinstance(test, Categories))
    )
    unseen_category = "other"
    while unseen_category in known_values:
        unseen_category += "_"
    choices = [*column.sort_categories(value for value in known_values if isinstance(value, str))]
    return CaseFormField(form_column, column_index, choices, unseen_category)
