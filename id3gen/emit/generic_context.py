"""The template context of a user-defined output format. Names and values are JSON literals."""

from collections.abc import Sequence
from typing import Any

from id3gen.emit.code_layout import allocate_identifiers, format_leaf_comment, iter_summary_lines
from id3gen.emit.json_file import format_json
from id3gen.emit.model_layout import ModelLayout
from id3gen.emit.predicates import build_predicate
from id3gen.rules.clock_notation import ClockNotation
from id3gen.rules.columns import Column
from id3gen.rules.date_notation import DateNotation
from id3gen.rules.formatting import format_conditions
from id3gen.rules.number_notation import NumberNotation
from id3gen.rules.plan import Abstention, Branch, BranchTest, Decision, Leaf
from id3gen.rules.ruleset import AnyRule, PointModel, RuleSet
from id3gen.rules.value_sets import Value

type _Fields = dict[str, Any]


def build_generic_context(layout: ModelLayout) -> _Fields:
    """Return the template variables that docs/templates.md describes."""
    ruleset, reasons = layout.ruleset, layout.reasons
    variables = allocate_identifiers((column.name for column in ruleset.inputs), (), "in_")
    inputs = {
        column.name: _convert_input(column, variables[column.name])
        for column in layout.inlined_ruleset.inputs
    }
    rules = [
        _convert_rule(ruleset, rule)
        | {
            "label": format_json(rule.label),
            "action": format_json(layout.rule_actions[index]),
            "probabilities": ruleset.probabilities[index] if ruleset.probabilities else (),
            "reason_codes": reasons.codes.rules[index] if reasons else (),
        }
        for index, rule in enumerate(ruleset.rules)
    ]
    return {
        "summary": list(map(_escape_comment, iter_summary_lines(ruleset))),
        "target": format_json(ruleset.target),
        "classes": list(map(format_json, ruleset.classes)),
        "inputs": list(inputs.values()),
        "rules": rules,
        "branches": _convert_branches(layout, inputs, layout.rules.plan.branches, rules),
        "points": ruleset.points and _convert_points(layout, ruleset.points, inputs),
        "strategy": _convert_strategy(layout, inputs) if ruleset.actions else None,
        "reasons": reasons
        and {
            "count": reasons.reason_count,
            "texts": list(map(format_json, reasons.codes.texts)),
            "initial_losses": reasons.initial_losses,
        },
    }


def _convert_points(layout: ModelLayout, model: PointModel, inputs: _Fields) -> _Fields:
    ruleset = layout.ruleset
    rules = [
        _convert_rule(ruleset, rule)
        | {
            "points": rule.points,
            "losses": layout.reasons.loss_changes[index] if layout.reasons else (),
        }
        for index, rule in enumerate(model.rules)
    ]
    return {
        "base": model.scale.base,
        "score_count": model.score_count,
        "guards": _convert_branches(layout, inputs, layout.guards, []),
        "rules": rules,
        "groups": [
            {
                "name": format_json(group.name),
                "branches": _convert_branches(
                    layout, inputs, group.matcher.plan.branches, rules, group.first_index
                ),
            }
            for group in layout.groups
        ],
        "class_cutoff": model.class_cutoff,
        "positive_index": None if model.class_cutoff is None else ruleset.positive_index,
        "class_offsets": model.class_offsets,
        "odds": model.scale.get_base_odds(model.score_count),
        "slope": model.scale.slope,
        "linear_total": model.scale.linear_total,
        "fits_32_bits": model.fits_32_bits,
    }


def _convert_strategy(layout: ModelLayout, inputs: _Fields) -> _Fields:
    ruleset = layout.ruleset
    policy = [
        _convert_rule(ruleset, rule)
        | {
            "action": format_json(rule.action),
            "reason_codes": (layout.reasons.codes.policy[index],) if layout.reasons else (),
        }
        for index, rule in enumerate(ruleset.policy)
    ]
    return {
        "actions": list(map(format_json, ruleset.actions)),
        "rules": policy,
        "branches": _convert_branches(layout, inputs, layout.policy.plan.branches, policy),
        "cutoffs": [(format_json(action), cutoff) for action, cutoff in layout.score_bands],
        "margin_pairs": ruleset.margin_pairs,
    }


def _convert_rule(ruleset: RuleSet, rule: AnyRule) -> _Fields:
    return {
        "id": rule.id,
        "reason": format_json(rule.reason),
        "conditions": list(map(format_json, format_conditions(ruleset, rule.conditions))),
    }


def _convert_branches(
    layout: ModelLayout,
    inputs: _Fields,
    branches: Sequence[Branch],
    rules: Sequence[_Fields],
    first_index: int = 0,
) -> list[_Fields]:
    """`Leaf(0)` stands for `rules[first_index]`."""

    def convert_branch(branch: Branch) -> _Fields:
        tests = [
            {"input": inputs[test.column]}
            | _convert_test(layout.inlined_ruleset.column[test.column], test)
            for test in branch.tests
        ]
        converted: _Fields = {"tests": tests, "branches": [], "rule": None, "guard": None}
        match branch.child:
            case Decision(children):
                converted["branches"] = list(map(convert_branch, children))
            case Leaf(rule_index):
                converted["rule"] = rules[first_index + rule_index]
            case Abstention() as node:
                converted["guard"] = _escape_comment(format_leaf_comment(layout.ruleset, node))
        return converted

    return list(map(convert_branch, branches))


def _escape_comment(line: str) -> str:
    """In C-like languages, `*/` ends a block comment and a final backslash continues a line."""
    return line.replace("*/", "* /").rstrip("\\")


def _format_value(column: Column, value: Value | None) -> str:
    return format_json(None if value is None else column.to_json_value(value))


def _convert_input(column: Column, variable: str) -> _Fields:
    return {
        "name": format_json(column.name),
        "variable": variable,
        "kind": column.data_type,
        "written_as": list(map(format_json, column.written_as)),
        "notations": list(map(_convert_notation, getattr(column.input_format, "notations", ()))),
        "spellings": [
            (format_json(spelling), _format_value(column, value))
            for spelling, value in column.spellings
        ],
    }


def _convert_notation(notation: NumberNotation | DateNotation | ClockNotation) -> _Fields:
    if isinstance(notation, NumberNotation):
        return {
            "kind": "number",
            "pattern": format_json(f"^{notation.pattern}$"),
            "replacements": [
                tuple(map(format_json, pair)) for pair in notation.replacements.items()
            ],
            "is_negative": notation.is_negative,
            "exponent": notation.exponent,
        }
    # Unlike Python, most languages name a group as in (?<year>...).
    pattern = notation.build_pattern(names_groups=True).replace("(?P<", "(?<")
    converted = {"pattern": format_json(f"^{pattern}$"), "fields": notation.fields}
    if isinstance(notation, ClockNotation):
        return converted | {"kind": "clock"}
    return converted | {"kind": "date", "century_start": notation.century_start}


def _convert_test(column: Column, test: BranchTest) -> _Fields:
    predicate = build_predicate(column, test)
    return {
        "gap": bool(predicate.matches_missing),
        "listed": [_format_value(column, value) for value in predicate.included_values],
        "spans": [
            {
                "bounds": [(operator, _format_value(column, bound)) for operator, bound in bounds],
                "apart_from": [_format_value(column, value) for value in excluded_values],
            }
            for bounds, excluded_values in predicate.spans
        ],
    }
