"""Match the values that a typed table stores to the categories and thresholds of a rule set.

A loader stores the text `yes` as a boolean, `02` as an integer and `0.1` as a 32-bit float.
"""

import re
import struct
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import NamedTuple

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_matching import TextMatcher
from id3gen.rules.value_sets import Categories, ValueSet

_BOOLEAN_BY_WORD = {
    **dict.fromkeys(("true", "t", "yes", "y", "on"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off"), False),
}
_NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?|\d*\.\d+)([eE][-+]?\d\d?)?", re.ASCII)
_MAX_FLOAT32 = 3e38

type KnownTexts = Mapping[str, str | None]
"""The category that each category and spelling of a text input is read as, or None if missing."""
type CategoryMatches = dict[str, tuple[str, ...]]
"""By the text of a stored value, the categories or spellings that it denotes. Two are ambiguous."""


class StoredValueMatches(NamedTuple):
    """What the booleans and numbers that are stored for a text input denote."""

    booleans: CategoryMatches
    """The keys are `true` and `false`."""
    numbers: CategoryMatches
    """The keys are decimals without padding or an exponent, such as `2`, `-7` and `1.5`."""


def list_known_texts(ruleset: RuleSet, column: Column) -> dict[str, str | None]:
    """Map each category and spelling of the text input `column` to its category, or to None."""
    return collect_known_texts(column, ruleset.tests.get(column.name, ()))


def collect_known_texts(column: Column, tests: Iterable[ValueSet]) -> dict[str, str | None]:
    """Return `list_known_texts` for the rule set whose conditions on `column` are `tests`."""
    member_sets = (values.members for values in tests if isinstance(values, Categories))
    categories = sorted(map(str, frozenset(column.categories).union(*member_sets)))
    return {category: category for category in categories} | {
        spelling: None if value is None else str(value) for spelling, value in column.spellings
    }


def match_stored_values(known_texts: KnownTexts) -> StoredValueMatches:
    """Return `match_all_stored_values` without the values that are read as their own text."""
    booleans, numbers = (
        {key: texts for key, texts in matches.items() if texts != (key,)}
        for matches in match_all_stored_values(known_texts)
    )
    return StoredValueMatches(booleans, numbers)


def match_all_stored_values(known_texts: KnownTexts) -> StoredValueMatches:
    """Return the `known_texts` that each stored boolean and number denotes.

    A number denotes the texts that equal it numerically. A boolean denotes its words, in any letter
    case, and the texts that equal 1 or 0. Engines without a boolean type store 1 and 0, so these
    numbers denote the words if the input is a flag that has no numeric category.
    """
    texts_by_number: dict[str, list[str]] = {}
    words_by_boolean: dict[bool, list[str]] = {True: [], False: []}
    for text in known_texts:
        trimmed_text = text.strip()
        if _NUMBER_PATTERN.fullmatch(trimmed_text):
            texts_by_number.setdefault(_format_decimal(Decimal(trimmed_text)), []).append(text)
        elif (boolean := _BOOLEAN_BY_WORD.get(trimmed_text.lower())) is not None:
            words_by_boolean[boolean].append(text)
    true_words, false_words = words_by_boolean.values()
    texts_by_boolean = {
        "true": true_words + texts_by_number.get("1", []),
        "false": false_words + texts_by_number.get("0", []),
    }
    category_count = len(set(known_texts.values()) - {None})
    # Beside other categories, a lone F is a sex or a grade.
    is_flag = category_count == 1 or [word.lower() for word in true_words + false_words] != ["f"]
    if is_flag and not texts_by_number:
        texts_by_number = {"1": true_words, "0": false_words}
    for boolean, category in TextMatcher(known_texts).categories_by_boolean.items():
        for texts_by_key, key in (
            (texts_by_boolean, str(boolean).lower()),
            (texts_by_number, f"{boolean:d}"),
        ):
            texts_by_key[key] = texts_by_key.get(key) or [category]
    return StoredValueMatches(
        _select_matches(texts_by_boolean, known_texts),
        _select_matches(texts_by_number, known_texts),
    )


def round_threshold_to_float32(threshold: float) -> float:
    """Return the 32-bit float that prints as `threshold`, or `threshold` if there is none."""
    if abs(threshold) > _MAX_FLOAT32:
        return threshold
    rounded = _round_to_float32(threshold)
    decimals = (float(f"{rounded:.{digit_count}g}") for digit_count in range(1, 10))
    shortest = next(
        decimal
        for decimal in decimals
        if abs(decimal) <= _MAX_FLOAT32 and _round_to_float32(decimal) == rounded
    )
    return rounded if shortest == threshold else threshold


def _round_to_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _format_decimal(number: Decimal) -> str:
    text = f"{number:f}" if number else "0"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _select_matches(
    texts_by_key: Mapping[str, Iterable[str]], known_texts: KnownTexts
) -> CategoryMatches:
    """Keep one text per category, preferring the key itself, and omit the keys without a text."""
    matches = {}
    for key, texts in texts_by_key.items():
        text_by_category: dict[str | None, str] = {}
        for text in sorted(texts, key=key.__ne__):
            text_by_category.setdefault(known_texts[text], text)
        if text_by_category:
            matches[key] = tuple(text_by_category.values())
    return matches
