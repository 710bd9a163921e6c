"""The expression tree that both PMML and FEEL can write. Functions have PMML's names.

The functions that PMML lacks are `toNumber`, `toDate`, `reject` (the text is invalid),
`missingOr(field, test)` and `presentAnd(field, test)`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from id3gen.emit.predicates import Predicate, build_predicate
from id3gen.rules.columns import Column, from_day_number
from id3gen.rules.plan import BranchTest
from id3gen.rules.value_sets import Value, ValueSet

COMPARISONS = {"<": "lessThan", "<=": "lessOrEqual", ">": "greaterThan", ">=": "greaterOrEqual"}
_MAX_CHAIN_LENGTH = 40

type Constant = str | bool | int | float | date | None
type Expression = Field | Pattern | Call | Constant
type ValueType = Literal["number", "text", "boolean", "date"]
type NameAllocator = Callable[[str], str]


@dataclass(frozen=True)
class Field:
    name: str


@dataclass(frozen=True)
class Pattern:
    """A regular expression. A `$` that ends it, or an alternative, is the end of the text."""

    text: str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]


class Definition(NamedTuple):
    name: str
    data_type: ValueType
    expression: Expression


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def join_operands(function: str, operands: Sequence[Expression]) -> Expression:
    """Apply `and`, `or`, `sum`, `max` or `concat` to any number of `operands`."""
    if len(operands) > 1:
        return call(function, *operands)
    identities: dict[str, Constant] = {"and": True, "or": False, "sum": 0, "concat": ""}
    return operands[0] if operands else identities[function]


def choose_first(cases: Iterable[tuple[Expression, Expression]], default: Expression) -> Expression:
    """Return the result of the first (condition, result) pair whose condition holds."""
    cases = list(cases)
    if len(cases) > _MAX_CHAIN_LENGTH:  # Bisection keeps the depth logarithmic.
        head, tail = cases[: len(cases) // 2], cases[len(cases) // 2 :]
        is_in_head = call("or", *(condition for condition, _ in head))
        return call("if", is_in_head, choose_first(head, None), choose_first(tail, default))
    for condition, result in reversed(cases):
        if condition is True:
            default = result
        elif condition is not False:
            default = call("if", condition, result, default)
    return default


def to_constant(column: Column, value: Value | None) -> Constant:
    is_date = column.data_type == "date" and value is not None
    return from_day_number(float(value or 0)) if is_date else value


def decompose_values(column: Column, values: ValueSet) -> Predicate:
    """Decompose `values` for a test that any value can reach."""
    return build_predicate(column, BranchTest(column.name, values, values | ~values))


def build_membership(field: Expression, constants: Sequence[Constant], negated: bool) -> Call:
    if len(constants) == 1:
        return call("notEqual" if negated else "equal", field, constants[0])
    return call("isNotIn" if negated else "isIn", field, *constants)


def build_present_test(column: Column, field: Expression, predicate: Predicate) -> Expression:
    """Return the test of `predicate` on a value that is not missing."""

    def list_membership(values: Sequence[Value], negated: bool) -> list[Expression]:
        constants = [to_constant(column, value) for value in values]
        return [build_membership(field, constants, negated)] if values else []

    disjuncts = list_membership(predicate.included_values, False)
    for bounds, excluded_values in predicate.spans:
        conjuncts: list[Expression] = [
            call(COMPARISONS[operator], field, to_constant(column, bound))
            for operator, bound in bounds
        ]
        disjuncts.append(join_operands("and", conjuncts + list_membership(excluded_values, True)))
    return join_operands("or", disjuncts)


def build_test(column: Column, field: Field, values: ValueSet) -> Expression:
    """Return a test that is true or false, also for a missing value."""
    test = build_present_test(column, field, decompose_values(column, values))
    if not isinstance(test, bool):
        return call("missingOr" if values.missing else "presentAnd", field, test)
    if test == values.missing:
        return test
    return call("isNotMissing" if test else "isMissing", field)
