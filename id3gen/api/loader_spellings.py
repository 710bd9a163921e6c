"""Record the texts that another copy of the training table may have for the same values.

R writes a null as `NA`, and `read_csv` turns `01651` into 1651. Without a record of that, the same
rows would get other predictions in another format.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import KnownTexts, list_known_texts
from id3gen.rules.text_matching import NULL_SPELLINGS
from id3gen.rules.value_sets import Value
from id3gen.tables.column_names import is_zip_code_name

_UNPADDED_PATTERN = re.compile("0|-?[1-9][0-9]*")
_MIN_CODE_WIDTH = 4
"""Shorter texts that vary in length are usually just counted from 1."""
_ZIP_WIDTH = 5


class LoadedColumn(NamedTuple):
    """What a text input held after loading."""

    categories: Collection[str]
    expects_missing_values: bool
    """Whether texts such as `NA` are missing values, unless they are among `categories`."""
    code_width: int = 0
    """The length to which a file may pad the categories with zeros, or 0."""


def record_loader_spellings(ruleset: RuleSet, loaded: Mapping[str, LoadedColumn]) -> RuleSet:
    """Add the spellings to each tested text input in `loaded`."""

    def add_spellings(column: Column) -> Column:
        name = column.name
        if name not in loaded or column.data_type != "text" or name not in ruleset.tests:
            return column
        categories, expects_missing_values, code_width = loaded[name]
        if not expects_missing_values and not code_width:
            return column
        known_texts = list_known_texts(ruleset, column)
        spellings: dict[str, Value | None] = dict(_pad_codes(known_texts, code_width))
        if expects_missing_values:
            spellings |= dict.fromkeys(set(NULL_SPELLINGS).difference(categories, known_texts))
        return replace(
            column, spellings=tuple(sorted((spellings | dict(column.spellings)).items()))
        )

    return replace(ruleset, columns=tuple(map(add_spellings, ruleset.columns)))


def record_model_spellings(ruleset: RuleSet) -> RuleSet:
    """Add the spellings of an imported model. Most are fitted on frames from `pandas.read_csv`."""
    loaded = {
        column.name: LoadedColumn(
            column.categories,
            _separates_missing(ruleset, column),
            infer_code_width(column.name, column.categories, are_integers=True),
        )
        for column in ruleset.inputs
        if column.data_type == "text"
    }
    return record_loader_spellings(ruleset, loaded)


def infer_code_width(name: str, categories: Collection[str], are_integers: bool) -> int:
    """Return `LoadedColumn.code_width`. `are_integers` says that `categories` were stored so."""
    if not all(map(_UNPADDED_PATTERN.fullmatch, categories)):
        return 0
    lengths = [len(category) for category in categories if category.isdigit()]
    width = max(lengths, default=0)
    if width == _ZIP_WIDTH - 1 and is_zip_code_name(name):
        return _ZIP_WIDTH  # In New England, every ZIP code has a leading zero.
    is_typical = width >= _MIN_CODE_WIDTH and 2 * lengths.count(width) > len(lengths)
    return width if is_typical or are_integers else 0


def _pad_codes(known_texts: KnownTexts, width: int) -> dict[str, str]:
    return {
        text.zfill(width): text
        for text, category in known_texts.items()
        if text == category and text.isdigit() and text.zfill(width) not in known_texts
    }


def _separates_missing(ruleset: RuleSet, column: Column) -> bool:
    """Return whether the rules treat a missing value and an unseen `NA` differently."""
    if column.abstains:
        return column.abstains_on_missing != column.abstains_on_unseen
    return any(
        (values.missing if column.missing_as is None else column.missing_as in values)
        != ((column.unseen_as or "NA") in values)
        for values in ruleset.tests[column.name]
    )
