"""Infer the notations in which a training column writes its numbers or dates."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3gen.rules.date_notation import (
    DEFAULT_CENTURY_START,
    OFFSET_SUFFIX,
    SERIAL_NUMBER_NOTATION,
    WEEKDAY_ABBREVIATIONS,
    parse_date_notation,
)
from id3gen.rules.number_notation import (
    FRACTION_SUFFIX,
    GROUP_SEPARATORS,
    format_example_digits,
    parse_number_notation,
)
from id3gen.rules.text_matching import WHITESPACE
from id3gen.tables.arrow_arrays import (
    TEXT_TYPE,
    ArrowArray,
    from_numpy,
    get_chunks,
    get_text_bytes,
    to_numpy,
)
from id3gen.tables.date_parser import TIME_SUFFIX_PATTERN
from id3gen.tables.number_parser import compile_number_pattern
from id3gen.tables.options import ReadOptions
from id3gen.tables.utc_offsets import UTC_OFFSET_PATTERN

_DIGITS_TO_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.I)
ISO_DATE_PATTERN = "^[0-9]{4}-[0-9]{2}-[0-9]{2}($|[ T])"
_RUN_PATTERN = re.compile("[0-9]+|[A-Za-z]+|.", re.DOTALL)


def list_shape_examples(texts: ArrowArray) -> list[str]:
    """Return one of `texts`, which has no nulls, for each group that differs only in digits."""
    examples = []
    for chunk in filter(len, get_chunks(texts)):
        offsets = np.r_[0, np.cumsum(to_numpy(pc.binary_length(chunk), np.int64))]
        buffers = [offsets, get_text_bytes(chunk).translate(_DIGITS_TO_NINES)]
        shapes = pa.Array.from_buffers(TEXT_TYPE, len(chunk), [None, *map(pa.py_buffer, buffers)])
        examples += chunk.take(pc.index_in(pc.unique(shapes), shapes)).to_pylist()
    return examples


def select_shape_examples(texts: ArrowArray, values: np.ndarray) -> list[str]:
    """Return `list_shape_examples` of the `texts` whose entry in `values` is finite."""
    return list_shape_examples(texts.filter(from_numpy(np.isfinite(values))))


def are_plain_numbers(examples: Sequence[str], decimal_mark: str) -> bool:
    """Return whether every programming language reads `examples` as the table reader does."""
    return all(
        _PLAIN_NUMBER_PATTERN.fullmatch(text) and (decimal_mark == "." or "." not in text)
        for text in examples
    )


def infer_number_notations(
    examples: Sequence[str], decimal_mark: str, options: ReadOptions
) -> tuple[str, ...]:
    pattern = compile_number_pattern(decimal_mark, options.unit)
    matches = [match for text in examples if (match := pattern.match(text))]
    groupings = [_find_grouping(match["digits"], decimal_mark) for match in matches]
    # Larger values than the training rows have will be grouped, except for percentages.
    default_separator = "" if "%" in "".join(examples) else ",."[decimal_mark == ","]
    default_grouping = min(filter(None, groupings), default=(default_separator, False))
    notations = set()
    for match, grouping in zip(matches, groupings, strict=True):
        separator, has_lakh_groups = grouping or default_grouping
        digits = format_example_digits(separator, decimal_mark, has_lakh_groups)
        notations.add(_format_number_notation(match, digits, options.percent == "fraction"))
    parsed = {text: notation for text in notations if (notation := parse_number_notation(text))}
    # A unit is optional, so it covers digits alone. Beside percentages, those record --percent.
    covered = {
        format_example_digits(notation.group_separator, decimal_mark, notation.has_lakh_groups)
        for notation in parsed.values()
        if notation.units and not notation.requires_affixes
        if notation.units != ("%",) or options.percent == "auto"
    }
    return tuple(sorted(parsed.keys() - covered, key=lambda text: (len(text), text)))


def _find_grouping(digits: str, decimal_mark: str) -> tuple[str, bool] | None:
    """Return the thousands separator of `digits`, and whether it has lakh groups."""
    integer_part = digits.partition(decimal_mark)[0]
    if not (match := re.search(f"([.,{GROUP_SEPARATORS}])([0-9]+)", integer_part)):
        return None
    return match[1], len(match[2]) == 2


def _format_number_notation(match: re.Match[str], digits: str, is_fraction: bool) -> str:
    """Return the text of `match` with `digits` in place of its own, and without a plain sign."""
    unit_groups = [name for name in ("prefix_unit", "suffix_unit", "scaled_unit") if match[name]]
    units = tuple(match[name] for name in unit_groups)
    replacements = {"digits": digits} | {
        name: "" for name in ("sign", "inner_sign") if match[name] in ("+", "-")
    }
    suffix = FRACTION_SUFFIX if is_fraction and units == ("%",) else ""
    text = _replace_groups(match, replacements) + suffix
    if (notation := parse_number_notation(text)) and notation.units == units:
        return text
    # Brackets tell the unit K from the scale K.
    replacements |= {name: f"[{match[name]}]" for name in unit_groups}
    return _replace_groups(match, replacements) + suffix


def _replace_groups(match: re.Match[str], replacements: dict[str, str]) -> str:
    text = match.string
    for name in sorted(replacements, key=match.start, reverse=True):
        text = text[: match.start(name)] + replacements[name] + text[match.end(name) :]
    return text


def infer_date_notations(
    examples: Sequence[str], order: str, century_start: int
) -> tuple[str, ...]:
    """Return the notations of the untrimmed `examples`, other than ISO text."""
    layouts = set()
    for example in examples:
        if not re.match(ISO_DATE_PATTERN, example):
            text = example.strip(WHITESPACE + '"')
            layouts.add(layout := _infer_date_layout(re.sub(TIME_SUFFIX_PATTERN, "", text), order))
            if re.search(f":.*{UTC_OFFSET_PATTERN}", text):
                layouts.add(layout + OFFSET_SUFFIX)
    return complete_date_notations(layouts, century_start)


def complete_date_notations(layouts: set[str], century_start: int) -> tuple[str, ...]:
    """Return the valid `layouts`, with `century_start` added to those with a two-digit year."""
    # MMM and MMMM match the same text, and May is both.
    layouts = layouts - {re.sub("M{4}", "MMM", text) for text in layouts if "MMMM" in text}
    suffix = "" if century_start == DEFAULT_CENTURY_START else f" from {century_start}"
    return tuple(
        text + suffix if "short_year" in notation.fields else text
        for text in sorted(layouts)
        if (notation := parse_date_notation(text))
    )


def _infer_date_layout(text: str, order: str) -> str:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return "YYYYMMDD" if float(text) >= 1e7 else SERIAL_NUMBER_NOTATION
    numbers = re.findall("[0-9]+", text)
    if len(numbers[0]) == 4:
        order = "ymd"
    elif len(numbers) == 2 or ("." in text and (order != "ymd" or len(numbers[-1]) == 4)):
        order = "dmy"
    return format_layout(text, order.replace("m", "") if len(numbers) == 2 else order)


def format_layout(text: str, number_roles: str) -> str:
    """Return `text` with a field's token in place of each name and number.

    `number_roles` has a letter for each number: y, m, d or, for a quarter, q.
    """
    roles, tokens = iter(number_roles), []
    for run in _RUN_PATTERN.findall(text):
        if run.isascii() and run.isdigit():
            year_token = "Y" * len(run)
            tokens.append(
                {"y": year_token, "m": "MM", "d": "DD", "q": "q"}.get(next(roles, ""), run)
            )
        elif run.isascii() and run.isalpha():
            tokens.append(_format_word(run.lower()))
        else:
            tokens.append(run)
    return "".join(tokens)


def _format_word(word: str) -> str:
    if len(word) > 2:
        is_weekday = word[:3] in WEEKDAY_ABBREVIATIONS
        return "DDD" if is_weekday else "MMM" if len(word) == 3 or word == "sept" else "MMMM"
    if word in ("st", "nd", "rd", "th"):
        return "th"
    return "Q" if word == "q" else f"[{word.upper()}]"
