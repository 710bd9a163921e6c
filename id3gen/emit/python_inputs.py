"""The code that reads a row's inputs in generated Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from id3gen.emit.code_layout import (
    LINE_WIDTH,
    join_with_commas,
    wrap_expression,
)
from id3gen.emit.python_notations import iter_notation_lines, list_notations
from id3gen.emit.python_syntax import SourceLines, format_dict, format_literal, format_value
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import list_known_texts, match_stored_values
from id3gen.rules.text_matching import TextMatcher, get_binary_spellings
from id3gen.rules.value_sets import Ranges

_PLAIN_TYPES = {"number": ("float", "int"), "text": ("str",), "boolean": ("bool",), "date": ()}
_FLOAT32_DIGITS = 6


@dataclass(frozen=True)
class PythonInput:
    """A column that some rule tests."""

    name: str
    """The column name, as a string literal."""
    variable: str
    """The local variable by which the conditions in `PythonModule.steps` refer to the value."""
    kind: str
    """The data type: number, text, boolean or date."""
    plain_types: tuple[str, ...]
    """The names of the Python types whose values can be tested without conversion."""
    conversion_test: str
    """A condition that holds where `variable` must be converted. Empty if it always must."""
    conversion: str
    """The expression that converts `variable`."""
    category_constant: tuple[str, str] | None
    """The name and value of a constant that `conversion_test` needs, defined after `_INPUTS`."""
    arguments: list[SourceLines]
    """Keyword arguments of `_Input`: those of `categories`, `spellings`, `missing_as`,
    `unseen_as`, `abstains_on_missing`, `abstains_on_unseen`, `stored_values`, `tested_texts`,
    `variants`, `booleans` and `thresholds` that the column has."""
    notations: list[str]
    """The lines of the list that is the `written_as` argument. Empty if the text is plain."""


def build_input(ruleset: RuleSet, column: Column, variable: str) -> PythonInput:
    arguments = []
    if column.categories:
        categories = map(format_literal, column.categories)
        arguments.append(f"categories={{{join_with_commas(categories)}}}")
    thresholds = _list_thresholds(ruleset, column)
    words = get_binary_spellings(set(thresholds)) if column.data_type == "number" else {}
    if spellings := {**words, **dict(column.spellings)}:
        entries = (
            f"{format_literal(spelling)}: {format_value(column, value)}"
            for spelling, value in spellings.items()
        )
        arguments.append(f"spellings={{{join_with_commas(entries)}}}")
    if column.missing_as is not None:
        arguments.append(f"missing_as={format_value(column, column.missing_as)}")
    if column.unseen_as is not None:
        arguments.append(f"unseen_as={format_value(column, column.unseen_as)}")
    if column.abstains_on_missing:
        arguments.append("abstains_on_missing=True")
    if column.abstains_on_unseen:
        arguments.append("abstains_on_unseen=True")
    arguments += _iter_storage_arguments(ruleset, column)
    # From 2**53, an int and its float compare differently.
    needs_float = any(abs(threshold) >= 2**53 for threshold in thresholds)
    plain_types = ("float",) if needs_float else _PLAIN_TYPES[column.data_type]
    test, conversion, constant = _format_conversion(ruleset, column, variable, plain_types)
    return PythonInput(
        name=format_literal(column.name),
        variable=variable,
        kind=column.data_type,
        plain_types=plain_types,
        conversion_test=test,
        conversion=conversion,
        category_constant=constant,
        arguments=[wrap_expression(argument, LINE_WIDTH - 14) for argument in arguments],
        notations=[
            line
            for notation in list_notations(column)
            for line in iter_notation_lines(notation, format_literal)
        ],
    )


def _iter_storage_arguments(ruleset: RuleSet, column: Column) -> Iterator[str]:
    """Yield the arguments of `_Input` for the values that a typed table stores differently."""
    thresholds = _list_thresholds(ruleset, column)
    if any(float(f"{number:.{_FLOAT32_DIGITS}g}") != number for number in thresholds):
        yield f"thresholds={{{join_with_commas(map(repr, thresholds))}}}"
    if column.data_type != "text":
        return
    known_texts = list_known_texts(ruleset, column)
    booleans, numbers = match_stored_values(known_texts)
    if matches := booleans | numbers:
        entries = (
            f"{format_literal(key)}: [{', '.join(map(format_literal, texts))}]"
            for key, texts in matches.items()
        )
        yield f"stored_values={{{join_with_commas(entries)}}}"
    matcher = TextMatcher(known_texts)
    if unlisted_categories := sorted(matcher.categories.difference(column.categories)):
        literals = map(format_literal, unlisted_categories)
        yield f"tested_texts={{{join_with_commas(literals)}}}"
    if matcher.categories_by_normalized_text:
        yield f"variants={format_dict(matcher.categories_by_normalized_text)}"
    if matcher.categories_by_boolean:
        yield f"booleans={format_dict(matcher.categories_by_boolean)}"


def _list_thresholds(ruleset: RuleSet, column: Column) -> list[float]:
    """Return the thresholds of a number column, and none for any other column."""
    tests = ruleset.tests[column.name] if column.data_type == "number" else []
    return sorted(
        {number for values in tests if isinstance(values, Ranges) for number, _ in values.cuts}
    )


def _format_conversion(
    ruleset: RuleSet, column: Column, variable: str, plain_types: Sequence[str]
) -> tuple[str, str, tuple[str, str] | None]:
    """Return the `conversion_test`, `conversion` and `category_constant` of an input."""
    name = format_literal(column.name)
    conversion = f"_read({name}, {variable})"
    if ruleset.points and "int" in plain_types:
        # Many rules test each input, and CPython compares an int with a float slowly.
        conversion = f"float({variable}) if {variable}.__class__ is int else {conversion}"
        return f"{variable}.__class__ is not float", conversion, None
    if column.data_type != "text":
        tests = (f"{variable}.__class__ is not {type_name}" for type_name in plain_types)
        return " and ".join(tests), conversion, None
    # Only a value that is not a category is normalized.
    tested_texts = sorted(TextMatcher(list_known_texts(ruleset, column)).categories)
    categories = column.categories or tested_texts
    category_test = f"{variable} not in {{{', '.join(map(format_literal, categories))}}}"
    if len(categories) > 1 and len(category_test) <= LINE_WIDTH - 8:
        return category_test, conversion, None
    constant = f"_categories_of_{variable}"
    value = f"_INPUTS[{name}].{'categories' if column.categories else 'tested_texts'}"
    return f"{variable} not in {constant}", conversion, (constant, value)
