"""Literals, comments and conditions as Python source."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any

from id3gen.emit.code_layout import (
    CLAUSE_BREAK,
    LINE_WIDTH,
    SOFT_BREAK,
    CodeBranch,
    build_code_branches,
    join_with_commas,
)
from id3gen.emit.predicates import Predicate, ValueSpan, build_predicate
from id3gen.rules.columns import Column
from id3gen.rules.formatting import abbreviate_condition
from id3gen.rules.plan import BranchTest, Decision, TerminalNode
from id3gen.rules.ruleset import AnyRule, RuleSet
from id3gen.rules.value_sets import Value, ValueSet

_REFLECTED_OPERATORS = {">": "<", ">=": "<="}
_STRING_CHUNK_LENGTH = 72
_AND = f"{SOFT_BREAK}and "
_OR = f"{SOFT_BREAK}or "

type SourceLines = tuple[str, ...]
"""One expression, wrapped into lines without indentation."""

type StepBuilder = Callable[
    [Decision, Callable[[TerminalNode], tuple[str, str]]], tuple[CodeBranch, ...]
]
"""Converts a plan to source code, given the result and the comment of each terminal node."""


def format_literal(value: str | bool | int | float | None) -> str:
    """Return `repr(value)`, with double quotes around a string that contains none."""
    literal = repr(value)
    return f'"{literal[1:-1]}"' if isinstance(value, str) and '"' not in value else literal


def format_value(column: Column, value: Value | None) -> str:
    return format_literal(None if value is None else column.to_json_value(value))


def _format_bound(column: Column, bound: float) -> str:
    """Format a number as a float even if whole: CPython compares two floats much faster."""
    return repr(float(bound)) if column.data_type == "number" else format_value(column, bound)


def format_tuple(items: Iterable[str]) -> str:
    items = list(items)
    return f"({items[0]},)" if len(items) == 1 else f"({join_with_commas(items)})"


def format_dict(mapping: Mapping[Any, Any]) -> str:
    entries = (f"{format_literal(key)}: {format_literal(mapping[key])}" for key in mapping)
    return f"{{{join_with_commas(entries)}}}"


def format_list(items: Iterable[str]) -> str:
    return f"[{join_with_commas(items)}]"


def escape_comment(text: str) -> str:
    """Type checkers and linters read "type:" or "noqa" after any # as a directive."""
    return text.replace("#", r"\u0023")


def format_condition_list(ruleset: RuleSet, rule: AnyRule) -> str:
    """Return a list literal of the conditions of `rule`, in the syntax of the rule file."""
    columns = ruleset.column
    return format_list(
        [_quote_condition(columns[name], values) for name, values in rule.conditions]
    )


@lru_cache(maxsize=2**14)
def _quote_condition(column: Column, values: ValueSet) -> str:
    """Format a condition as adjacent string literals, so that a long one can wrap."""
    text = abbreviate_condition(column, values)
    literals = SOFT_BREAK.join(
        format_literal(text[start : start + _STRING_CHUNK_LENGTH])
        for start in range(0, len(text), _STRING_CHUNK_LENGTH)
    )
    return f"({literals})" if SOFT_BREAK in literals else literals


def create_step_builder(ruleset: RuleSet, variables: Mapping[str, str]) -> StepBuilder:
    format_tests = cache(partial(_format_condition, ruleset, variables))
    return lambda plan, format_leaf: build_code_branches(
        plan, format_tests, format_leaf, LINE_WIDTH - 8, indent_width=4
    )


def _format_condition(
    ruleset: RuleSet, variables: Mapping[str, str], tests: Sequence[BranchTest]
) -> str:
    """Return the conjunction of `tests`. `variables` has the identifier of each input."""
    return f"{CLAUSE_BREAK}and ".join(
        _join_disjuncts(
            _format_disjuncts(ruleset.column[test.column], variables[test.column], test),
            parenthesize=len(tests) > 1,
        )
        for test in tests
    )


def _join_disjuncts(disjuncts: list[str], parenthesize: bool) -> str:
    if len(disjuncts) == 1:
        return disjuncts[0]
    expression = _OR.join(
        f"({disjunct})" if _AND in disjunct else disjunct for disjunct in disjuncts
    )
    return f"({expression})" if parenthesize else expression


def _format_disjuncts(column: Column, variable: str, test: BranchTest) -> list[str]:
    """Return the expressions whose disjunction is `test`.

    In `variable`, a missing value is NaN for numbers, the empty string for text, or else None.
    """
    predicate = build_predicate(column, test, missing_as_empty=True)
    if column.data_type == "boolean":
        return [_format_boolean_test(variable, predicate)]
    missing_tests = {"number": f"math.isnan({variable})", "date": f"{variable} is None"}
    missing_test = missing_tests.get(column.data_type)
    disjuncts = []
    if predicate.included_values:
        disjuncts.append(_format_membership_test(column, variable, predicate.included_values))
    must_reject_missing = predicate.matches_missing is False
    for span in predicate.spans:
        conjuncts = _format_span(column, variable, span)
        if must_reject_missing and column.data_type == "date":
            conjuncts.insert(0, f"{variable} is not None")
        elif must_reject_missing and column.data_type == "number" and not span.bounds:
            conjuncts.insert(0, f"not {missing_test}")
        disjuncts.append(_AND.join(conjuncts))
    if missing_test and predicate.matches_missing:
        # A date's comparison with None would raise. For a number, the slow call goes last.
        disjuncts.insert(0 if column.data_type == "date" else len(disjuncts), missing_test)
    return disjuncts


def _format_boolean_test(variable: str, predicate: Predicate) -> str:
    matching_values = [*predicate.included_values, *([None] if predicate.matches_missing else [])]
    if len(matching_values) == 1:
        return f"{variable} is {matching_values[0]}"
    [excluded_value] = {True, False, None}.difference(matching_values)
    return f"{variable} is not {excluded_value}"


def _format_span(column: Column, variable: str, span: ValueSpan) -> list[str]:
    """Return the expressions whose conjunction is `span`. Two bounds form a chained comparison."""
    conjuncts = [
        f"{variable} {operator} {_format_bound(column, bound)}"
        for operator, bound in span.bounds[-1:]
    ]
    if len(span.bounds) == 2:
        operator, lower_bound = span.bounds[0]
        conjuncts = [
            f"{_format_bound(column, lower_bound)} {_REFLECTED_OPERATORS[operator]} {conjuncts[0]}"
        ]
    if span.excluded_values:
        conjuncts.append(
            _format_membership_test(column, variable, span.excluded_values, negated=True)
        )
    return conjuncts


def _format_membership_test(
    column: Column, variable: str, values: Sequence[Value], negated: bool = False
) -> str:
    if len(values) == 1:
        return f"{variable} {'!=' if negated else '=='} {format_value(column, values[0])}"
    literals = join_with_commas(format_value(column, value) for value in values)
    return f"{variable} {'not in' if negated else 'in'} {{{literals}}}"
