"""The values with which to test one input: those on and beside each boundary of its conditions."""

import math
import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date
from itertools import chain, filterfalse, islice

from id3gen.analysis.domain_partition import MAX_DAY_NUMBER, MIN_DAY_NUMBER
from id3gen.emit.sql.unreadable_text import UnreadableTexts
from id3gen.rules.columns import Column, from_day_number, to_day_number
from id3gen.rules.stored_values import collect_known_texts
from id3gen.rules.text_matching import TextMatcher
from id3gen.rules.value_sets import Categories, Category, Cut, Ranges, Value, ValueSet
from id3gen.verification.formatted_inputs import list_formatted_inputs, parse_formatted_input

type InputValue = str | bool | float | date | None
"""A value as generated code receives it, before spellings and imputation apply."""

type Row = dict[str, InputValue]

_MAX_UNRELATED_CATEGORIES = 4
"""Per condition: the categories to test that the condition neither accepts nor names."""
_MAX_CATEGORIES_WITH_VARIANTS = 30
_MAX_UNNAMED_CATEGORIES = 200_000
"""Per input: the categories to test that its conditions accept without naming them."""
_MAX_UNNORMALIZED_CATEGORIES = 2


def normalize_input(column: Column, value: InputValue) -> Value | None:
    """Return `value` after the spellings and notations of `column` apply, and before imputation."""
    match value:
        case float():
            return None if math.isnan(value) else value
        case str():
            meanings = (meaning for spelling, meaning in column.spellings if spelling == value)
            text_value = (
                parse_formatted_input(column, value) if column.written_as else value or None
            )
            return next(meanings, text_value)
        case date():
            return to_day_number(value)
    return value


class ColumnBoundaries:
    """The thresholds and categories that the rules use on one input, and their test values."""

    def __init__(self, column: Column, value_sets: Sequence[ValueSet]) -> None:
        self.column = column
        cuts: set[Cut] = set()
        categories: set[Category] = set(column.categories)
        for values in value_sets:
            match values:
                case Ranges():
                    cuts.update(values.cuts)
                case Categories():
                    categories.update(values.members)
        self.cuts = sorted(cuts)
        self.categories = frozenset(categories)
        self.listed_categories = frozenset(column.categories)
        # One object, because a cache compares equal copies category by category.
        self.unseen_values = Categories(self.categories, negated=True)
        self.sorted_categories = sorted(categories)
        self.max_unnamed_count = _MAX_UNNAMED_CATEGORIES // len(value_sets)
        self.text_matcher = TextMatcher(collect_known_texts(column, value_sets))
        self.unreadable_texts = UnreadableTexts(self.text_matcher)
        self.unseen_category = "unseen category"
        while self.unseen_category in {*categories, *dict(column.spellings)}:
            self.unseen_category += "_"

    def find_equivalent_values(self, input_value: InputValue) -> ValueSet:
        """Return the values that no rule distinguishes from `input_value`, after imputation."""
        column = self.column
        if column.data_type == "text" and isinstance(input_value, str):
            input_value = self.text_matcher.match_text(input_value)
        value = normalize_input(column, input_value)
        value = column.missing_as if value is None else value
        if value is None:
            return (column.domain - column.domain).with_missing(True)
        if isinstance(value, float):
            index = bisect_right(self.cuts, (value, False))
            enclosing_cuts = tuple(self.cuts[max(index - 1, 0) : index + 1])
            return Ranges(enclosing_cuts, unbounded_below=index == 0)
        # Only a policy rule can name a category that the column intercepts as unseen.
        categories = self.listed_categories if column.intercepts_unseen else self.categories
        if column.data_type == "boolean" or value in categories:
            return Categories(frozenset([value]))
        if column.unseen_as is None:
            return self.unseen_values
        return Categories(frozenset([column.unseen_as]))

    def is_plain(self, value: InputValue) -> bool:
        """Return whether `value` is finite, and needs no parsing or normalization."""
        if isinstance(value, str):
            is_text = self.column.data_type == "text"
            return is_text and self.text_matcher.match_text(value) == value
        return not isinstance(value, float) or math.isfinite(value)

    def list_boundary_values(self, values: ValueSet) -> list[InputValue]:
        """Return inputs on both sides of each boundary of `values`, and a missing value."""
        if isinstance(values, Ranges):
            thresholds = sorted({number for number, _ in values.cuts} or {0.0})
            return [*chain.from_iterable(map(self._list_adjacent_values, thresholds)), None]
        if self.column.data_type == "boolean":
            return [False, True, None]
        unnamed = filterfalse(values.members.__contains__, self.sorted_categories)
        if values.negated:
            related, unrelated = (
                sorted([*values.members, *islice(unnamed, self.max_unnamed_count)]),
                [],
            )
        else:
            related, unrelated = (
                sorted(values.members),
                [*islice(unnamed, _MAX_UNRELATED_CATEGORIES)],
            )
        spellings = [spelling for spelling, _ in self.column.spellings]
        return [*related, *unrelated, *spellings, self.unseen_category, "", None]

    def list_abstained_values(self) -> list[InputValue]:
        """Return a missing value and an unseen category, each only if the input abstains on it."""
        values: list[InputValue] = [None] if self.column.abstains_on_missing else []
        return [*values, self.unseen_category] if self.column.abstains_on_unseen else values

    def list_special_values(self, values: ValueSet) -> list[InputValue]:
        """Return inputs that test how the column is read, rather than a particular boundary."""
        if self.column.data_type != "text":
            is_number = self.column.data_type == "number"
            non_finite_values = [math.inf, -math.inf, math.nan] if is_number else []
            thresholds = sorted(dict(values.cuts)) if isinstance(values, Ranges) else []
            formatted_inputs = list_formatted_inputs(self.column, thresholds)
            return [*non_finite_values, *dict(self.column.spellings), *formatted_inputs]
        assert isinstance(values, Categories)
        categories = sorted(map(str, values.members))[:_MAX_CATEGORIES_WITH_VARIANTS]
        variants = [
            *chain.from_iterable(map(_list_collation_variants, categories)),
            *chain.from_iterable(
                map(_list_unnormalized_variants, categories[:_MAX_UNNORMALIZED_CATEGORIES])
            ),
            *(("YES", "No", "TRUE", "0") if self.text_matcher.categories_by_boolean else ()),
        ]
        return [
            variant
            for variant in variants
            if variant not in categories and self.unreadable_texts.is_readable(variant)
        ]

    def _list_adjacent_values(self, threshold: float) -> list[InputValue]:
        """Return `threshold` with the nearest float or day on each side."""
        if self.column.data_type == "date":
            return [
                from_day_number(day_number)
                for day_number in (threshold - 1, threshold, threshold + 1)
                if MIN_DAY_NUMBER <= day_number <= MAX_DAY_NUMBER
            ]
        below, above = math.nextafter(threshold, -math.inf), math.nextafter(threshold, math.inf)
        return [below, threshold, above]


def _list_collation_variants(text: str) -> list[str]:
    """Return strings that equal `text` in a collation that ignores case or accents."""
    decomposed = unicodedata.normalize("NFD", text)
    unaccented = "".join(
        character for character in decomposed if not unicodedata.combining(character)
    )
    accented = unicodedata.normalize("NFC", text[0] + "\u0301") + text[1:]
    return [text.swapcase(), text.strip(), decomposed, unaccented, accented]


def _list_unnormalized_variants(text: str) -> list[str]:
    """Return strings that `predict` may read as `text`."""
    variants = [f" {text}", f"{text} ", f"\xa0{text}\t", text.replace(" ", "\xa0")]
    return [*variants, f"{text}.0"] if text[-1].isdigit() else variants
