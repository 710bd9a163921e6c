"""The notations of `written as` as constructor calls in generated Python."""

import re
from collections.abc import Callable, Iterator

from id3gen.rules.clock_notation import ClockNotation
from id3gen.rules.columns import Column
from id3gen.rules.date_notation import DateNotation
from id3gen.rules.input_format import ClockFormat, parse_input_format
from id3gen.rules.number_notation import NumberNotation

type Notation = NumberNotation | DateNotation | ClockNotation

NOTATION_KINDS = {NumberNotation: "number", DateNotation: "date", ClockNotation: "clock"}
_MAX_PATTERN_LENGTH = 80


def list_notations(column: Column) -> tuple[Notation, ...]:
    """Return the notations that generated Python tries for `column`."""
    input_format = column.input_format
    if isinstance(input_format, ClockFormat) and not any(
        "days" in notation.fields for notation in input_format.notations
    ):
        # That is how a timedelta prints.
        input_format = parse_input_format("number", (*column.written_as, "D days H:MM:SS"))
    return input_format.notations if input_format else ()


def iter_notation_lines(notation: Notation, format_literal: Callable[[str], str]) -> Iterator[str]:
    """Yield the lines of the call that constructs `notation`."""
    arguments = []
    if isinstance(notation, NumberNotation):
        pattern = notation.pattern
        pairs = (map(format_literal, pair) for pair in notation.replacements.items())
        arguments.append(f"replacements={{{', '.join(map(': '.join, pairs))}}}")
        if notation.requires_affixes:
            exponent = f"e{notation.exponent}" if notation.exponent else ""
            arguments.append(f'template="{"-" * notation.is_negative}{{}}{exponent}"')
    else:
        pattern = notation.build_pattern(names_groups=True)
        if isinstance(notation, DateNotation) and "short_year" in notation.fields:
            arguments.append(f"century_start={notation.century_start}")
    *first_literals, last_literal = map(format_literal, _split_pattern(pattern))
    yield f"_{NOTATION_KINDS[type(notation)].title()}Notation("
    yield from (f"    {literal}" for literal in first_literals)
    yield from (f"    {argument}," for argument in [last_literal, *arguments])
    yield "),"


def _split_pattern(pattern: str) -> list[str]:
    """Shorten repeated digits to a count, and split `pattern` into lines before its groups."""
    pattern = re.sub(
        r"(?:\[0-9\]){2,}(?![?*+])", lambda run: f"[0-9]{{{len(run[0]) // 5}}}", pattern
    )
    lines = [""]
    for part in re.split(r"(?<![(\[])(?=\()", pattern):
        if lines[-1] and len(lines[-1] + part) > _MAX_PATTERN_LENGTH:
            lines.append("")
        lines[-1] += part
    return lines
