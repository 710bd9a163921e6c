"""Names, literals, expressions and unary tests in FEEL, the expression language of DMN."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal

from id3gen.emit.standards.expressions import (
    COMPARISONS,
    Call,
    Constant,
    Expression,
    Field,
    Pattern,
    to_constant,
)
from id3gen.rules.columns import Column
from id3gen.rules.value_sets import Interval, Ranges, Value, ValueSet

TYPE_NAMES = {"number": "number", "text": "string", "boolean": "boolean", "date": "date"}
RESERVED_NAMES = frozenset(
    """and between else every external false for function if in instance item not null of or partial
    return satisfies some then true Any boolean case concatenate count date duration exp list lower
    matches max min number replace sort string sublist sum time""".split()  # noqa: SIM905
)

_NON_NAME_PATTERN = re.compile(r"[\W\x80-\xbf\U00010000-\U0010ffff\u2190-\u2bff]+")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_INFIX_OPERATORS = {
    **{function: operator for operator, function in COMPARISONS.items()},
    **{"equal": "=", "notEqual": "!=", "concat": "+"},
    **{operator: operator for operator in ("and", "or", "+", "-", "*", "/")},
}
_TEMPLATES = {
    "isMissing": "{0} = null",
    "isNotMissing": "{0} != null",
    "missingOr": "{0} = null or {1}",
    "presentAnd": "{0} != null and {1}",
    "lowercase": "lower case({0})",
    "toNumber": 'number({0}, null, ".")',
    # FEEL has no errors, so invalid text stays a string, on which the rules abstain.
    "toDate": "if date({0}) = null then {0} else date({0})",
    "reject": "{0}",
}
_ATOMIC_FUNCTIONS = {"lowercase", "toNumber", "matches", "replace", "exp", "max", "min", "sum"}


def sanitize_name(text: str) -> str:
    """Return a name that every FEEL engine parses: letters, digits and underscores."""
    name = _NON_NAME_PATTERN.sub("_", text).strip("_")
    return name if name[:1].isalpha() else f"_{name}"


def format_literal(value: Constant) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case date():
            return f'date("{value}")'
        case str():
            return f'"{"".join(map(_escape_character, value))}"'
    # DMN 1.3 has no exponent notation.
    return f"{Decimal(repr(value)).normalize():f}"


def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    is_literal = character.isprintable() or character > "\uffff"
    return character if is_literal else f"\\u{ord(character):04X}"


def format_list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def format_context(entries: Mapping[str, str]) -> str:
    lines = (f"{key}: {text}".replace("\n", "\n    ") for key, text in entries.items())
    return "{\n  " + ",\n  ".join(lines) + "\n}"


def format_expression(expression: Expression) -> str:
    match expression:
        case Field(name):
            return name
        case Pattern(text):
            return format_literal(text)
        case Call("if", (condition, result, default)):
            branch = f"if {format_expression(condition)} then {_format_operand(result)}"
            return f"{branch}\nelse {format_expression(default)}"
        case Call("isIn" | "isNotIn" as function, (field, *members)):
            items = format_list(map(format_expression, members))
            test = f"list contains({items}, {format_expression(field)})"
            return test if function == "isIn" else f"not({test})"
        case Call(function, arguments) if function in _INFIX_OPERATORS:
            return f" {_INFIX_OPERATORS[function]} ".join(map(_format_operand, arguments))
        case Call(function, arguments) if function in _TEMPLATES:
            return _TEMPLATES[function].format(*map(_format_operand, arguments))
        case Call(function, arguments):
            return f"{function}({', '.join(map(format_expression, arguments))})"
    return format_literal(expression)


def _format_operand(expression: Expression) -> str:
    text = format_expression(expression)
    is_compound = isinstance(expression, Call) and expression.function not in _ATOMIC_FUNCTIONS
    return f"({text})" if is_compound else text


def format_unary_tests(column: Column, values: ValueSet) -> str | None:
    """Return the input entry of a decision table, or None if no value is in `values`."""
    is_negated = False
    if isinstance(values, Ranges):
        values = values.clamp_to_calendar() if column.data_type == "date" else values
        is_negated = values.unbounded_below and not values.cuts
        tests = [] if is_negated else list(_iter_interval_tests(column, values))
    elif column.data_type == "boolean":
        tests = [format_literal(value) for value in (True, False) if value in values]
    else:
        is_negated = values.negated
        tests = list(map(format_literal, column.sort_categories(values.members)))
    # `not("a")` also matches null.
    text = ", ".join(tests + ["null"] * (values.missing != is_negated))
    if is_negated:
        return f"not({text})" if text else "-"
    return text or None


def _iter_interval_tests(column: Column, values: Ranges) -> Iterator[str]:
    def format_bound(bound: Value | None) -> str:
        return format_literal(to_constant(column, bound))

    for interval in values.iter_intervals():
        low, high = format_bound(interval.low), format_bound(interval.high)
        match interval:
            case Interval(is_point=True):
                yield low
            case Interval(low=None):
                yield f"{'<=' if interval.high_included else '<'} {high}"
            case Interval(high=None):
                yield f"{'>=' if interval.low_included else '>'} {low}"
            case _:
                opening = "[" if interval.low_included else "("
                yield f"{opening}{low}..{high}{']' if interval.high_included else ')'}"
