"""The fields of a program's input, and the tables that encode their text as integers.

In an encoded row, a number is a double, a date is the double YYYYMMDD, and NaN is missing. Text
and booleans are codes.
"""

import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from id3gen.emit.code_layout import summarize_column
from id3gen.emit.languages.language import Language
from id3gen.emit.languages.source_text import allocate_name, to_pascal_case, to_snake_case
from id3gen.emit.languages.writer import ProgramWriter
from id3gen.rules.columns import Column
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import KnownTexts, list_known_texts
from id3gen.rules.text_matching import BOOLEAN_WORDS, NUMERAL_PATTERN, TextMatcher
from id3gen.rules.value_sets import Value

MISSING_CODE = 0
UNSEEN_CODE = -1
PENDING_CODE = -2
"""A deferred field's code, until a rule tests the field."""
BOOLEAN_CODES: dict[Value, int] = {False: 1, True: 2}

_LAST_DECOMPOSABLE_CODE_POINT = 0x2FA1D


@dataclass(frozen=True)
class InputField:
    column: Column
    stem: str
    """A unique snake_case name."""
    name: str
    """The identifier of the field."""
    literal: str
    """The column name as a string literal."""
    comment: str
    codes: dict[Value, int]
    """The code of each category. The listed categories have the lowest."""
    is_deferred: bool
    """Whether `get_STEM_code`, which the template supplies, encodes the text on first use."""

    @property
    def pascal_name(self) -> str:
        return to_pascal_case(self.stem)

    @property
    def has_parser(self) -> bool:
        """Whether the rules record how the column's typed values are written as text."""
        column = self.column
        return column.data_type != "text" and bool(column.written_as or column.spellings)


def list_input_fields(ruleset: RuleSet, language: Language) -> list[InputField]:
    used_keys, fields = set[str](), []
    for number, column in enumerate(ruleset.inputs, 1):
        stem = to_snake_case(column.name) or str(number)
        stem = f"column_{stem}" if stem[0].isdigit() else stem
        is_reserved = stem in language.reserved_words
        stem = allocate_name(f"{stem}_value" if is_reserved else stem, used_keys)
        comment = f"Column {format_name(column.name)}: {summarize_column(column)}"
        fields.append(
            InputField(
                column,
                stem,
                language.name_field(stem),
                language.format_text(column.name),
                language.format_comment(comment),
                _assign_codes(ruleset, column),
                _can_defer_lookup(ruleset, column, language),
            )
        )
    return fields


def _can_defer_lookup(ruleset: RuleSet, column: Column, language: Language) -> bool:
    """A point model tests nearly all inputs of a row, and a lookup that can fail must not wait."""
    if not language.defers_text_lookups or column.data_type != "text" or ruleset.points:
        return False
    known_texts = list_known_texts(ruleset, column)
    return language.normalizes_unicode or not list_unreadable_characters(known_texts)


def _assign_codes(ruleset: RuleSet, column: Column) -> dict[Value, int]:
    if column.data_type != "text":
        return BOOLEAN_CODES if column.data_type == "boolean" else {}
    known_texts = list_known_texts(ruleset, column)
    tested_texts = (text for values in ruleset.tests[column.name] for text in values.members)  # type: ignore[union-attr]
    texts = [*column.categories, *sorted(tested_texts), *filter(None, known_texts.values())]
    return {text: code for code, text in enumerate(dict.fromkeys(texts), 1)}


def add_text_tables(code: ProgramWriter, ruleset: RuleSet, field: InputField) -> str:
    """Add the tables that implement `TextMatcher.match_text`, and return them as arguments."""
    matcher = TextMatcher(list_known_texts(ruleset, field.column))
    categories = {**matcher.known_texts, **matcher.categories_by_normalized_text, "": None}
    words = _map_boolean_words(matcher)
    numerals = {
        text: text for text in sorted(matcher.categories) if NUMERAL_PATTERN.fullmatch(text)
    }
    exact_codes = {
        text: MISSING_CODE if category is None else field.codes[category]
        for text, category in categories.items()
    }
    word_codes = {text: field.codes[category] for text, category in (words | numerals).items()}
    tables = [
        code.add_lookup(f"texts_of_{field.stem}", exact_codes, f"The codes of {field.name}."),
        code.add_lookup(
            f"words_of_{field.stem}", word_codes, "The same for lower case without a zero fraction."
        ),
    ]
    if not code.language.normalizes_unicode:
        characters = list_unreadable_characters(matcher.known_texts)
        comment = "With one of these, only Unicode normalization could identify other text."
        tables.append(code.add_texts(f"unreadable_in_{field.stem}", characters, comment))
    return ", ".join(tables)


def _map_boolean_words(matcher: TextMatcher) -> dict[str, str]:
    return {
        word: matcher.categories_by_boolean[boolean]
        for word, boolean in BOOLEAN_WORDS.items()
        if boolean in matcher.categories_by_boolean
    }


def list_unreadable_characters(known_texts: KnownTexts) -> list[str]:
    """Return the characters by which NFC or case folding could make other text a known one."""
    matcher = TextMatcher(known_texts)
    words = _map_boolean_words(matcher)
    texts = [*known_texts, *matcher.categories_by_normalized_text, *words]
    return sorted(set(_iter_unreadable_characters(texts, words)))


def _iter_unreadable_characters(texts: Collection[str], words: Collection[str]) -> Iterator[str]:
    decompositions = [unicodedata.normalize("NFD", character) for character in set("".join(texts))]
    alphabet, word_alphabet = set("".join(decompositions)), set("".join(words))
    marks = {mark for decomposition in decompositions for mark in decomposition[1:]}
    marks.update(filter(unicodedata.combining, alphabet))
    yield from marks
    for character, decomposition, is_stable, folded in _list_unicode_mappings():
        is_composable = not is_stable or decomposition[0] in marks
        if is_composable and alphabet.issuperset(decomposition):
            yield character
        if folded != character and word_alphabet.issuperset(folded):
            yield character


@cache
def _list_unicode_mappings() -> list[tuple[str, str, bool, str]]:
    """Return each non-ASCII character with a mapping: its NFD, if it is NFC, and its folding."""
    return [
        (
            character,
            unicodedata.normalize("NFD", character),
            unicodedata.is_normalized("NFC", character),
            character.casefold(),
        )
        for character in map(chr, range(0x80, _LAST_DECOMPOSABLE_CODE_POINT + 1))
        if unicodedata.decomposition(character)[:1] not in ("", "<")
        or character.casefold() != character
    ]
