"""The tables from which generated Python's `predict_batch` evaluates the rules on arrays."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from id3gen.emit.code_layout import LINE_WIDTH, wrap_expression
from id3gen.emit.model_layout import ModelLayout
from id3gen.emit.python_syntax import SourceLines, format_list, format_literal, format_tuple
from id3gen.rules.columns import Column, from_day_number, normalize_number
from id3gen.rules.ruleset import AnyRule, Condition
from id3gen.rules.value_sets import Ranges, ValueSet, to_inclusive_bound

_MAX_COMPARED_TOGGLES = 16


@dataclass(frozen=True)
class PythonBatch:
    """The `batch` variable of rules.py.j2. Each field that is `SourceLines` has a list's items."""

    tests: SourceLines
    """The distinct conditions, with imputation inlined. The others hold indexes into these."""
    guards: SourceLines
    rules: SourceLines
    groups: SourceLines
    max_compared_toggles: int | None
    """A number or date test with more toggles is looked up by bin. None if there is none."""


def build_batch_context(layout: ModelLayout) -> PythonBatch:
    ruleset = layout.inlined_ruleset
    indexes: dict[Condition, int] = {}

    def format_indexes(conditions: Iterable[Condition]) -> str:
        return format_list(str(indexes.setdefault(item, len(indexes))) for item in conditions)

    def format_rules(rules: Iterable[AnyRule]) -> str:
        return format_list(format_indexes(rule.conditions) for rule in rules)

    guards = format_list(format_indexes([guard]) for guard in ruleset.guards)
    rules = format_rules(ruleset.rules)
    point_groups = ruleset.points.groups if ruleset.points else ()
    groups = format_list(format_rules(group.rules) for group in point_groups)
    tests = format_list(_format_test(ruleset.column[name], values) for name, values in indexes)
    has_many_cuts = any(
        isinstance(values, Ranges) and len(values.cuts) > _MAX_COMPARED_TOGGLES
        for _, values in indexes
    )
    lines = [wrap_expression(text[1:-1], LINE_WIDTH - 4) for text in (tests, guards, rules, groups)]
    return PythonBatch(
        lines[0], lines[1], lines[2], lines[3], _MAX_COMPARED_TOGGLES if has_many_cuts else None
    )


def _format_test(column: Column, values: ValueSet) -> str:
    """Return (name, default, toggles): each toggle that a value meets inverts the default."""
    toggles: list[str | bool | float | None]
    if isinstance(values, Ranges):
        default = values.unbounded_below
        if column.data_type == "date":
            cuts = values.clamp_to_calendar().cuts
            days = ((str(from_day_number(day)), is_above) for day, is_above in cuts)
            toggles = [int(text.replace("-", "")) + is_above for text, is_above in days]
        else:
            bounds = map(to_inclusive_bound, values.cuts)
            toggles = [bound if bound == math.inf else normalize_number(bound) for bound in bounds]
    else:
        default, toggles = values.negated, [*sorted(values.members)]
    if values.missing != default:
        toggles.append("" if column.data_type == "text" else None)
    literals = ("math.inf" if item == math.inf else format_literal(item) for item in toggles)
    return format_tuple([format_literal(column.name), str(default), format_list(literals)])
