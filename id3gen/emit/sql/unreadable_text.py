"""Find the text that `TextMatcher` may match, but that SQL cannot normalize. It gets no class."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import combinations, groupby

from id3gen.rules.text_matching import QUOTED_TEXT_PREFIX, TextMatcher, normalize_text

MAX_LISTED_TEXT_COUNT = 64
"""Some forms repeat the operand in every condition, so its optional lists are bounded."""
_MAX_COMPOSITION_COUNT = 12
_BOOLEAN_MARKERS = (".00", "\u017f", "\u0130", "и", "И", "ж", "Ж")
"""Parts of the boolean words that are not listed, or that engines fold to different lower case."""
_ASCII_EQUIVALENTS = "\u037e\u1fef\u212a"
"""The characters that NFC replaces with ASCII, such as the Kelvin sign."""


class UnreadableTexts:
    def __init__(self, matcher: TextMatcher) -> None:
        self._matcher = matcher

    @cached_property
    def normalized_texts(self) -> list[str]:
        """The normalized texts that denote a category or a spelling."""
        texts = [text for text in self._matcher.known_texts if text == normalize_text(text)]
        return [*texts, *self._matcher.categories_by_normalized_text]

    @cached_property
    def compositions(self) -> dict[str, str]:
        """The accented letters by their decomposition, if a few replacements can compose them."""
        characters = sorted(set("".join(self.normalized_texts)))
        compositions = {
            parts: character
            for character in characters
            if (parts := unicodedata.normalize("NFD", character)) != character
        }
        # Several marks on one letter can come in any order.
        is_simple = all(len(parts) == 2 for parts in compositions) and not any(
            map(unicodedata.combining, characters)
        )
        return compositions if is_simple and len(compositions) <= _MAX_COMPOSITION_COUNT else {}

    @cached_property
    def variants(self) -> dict[str, str]:
        """By trimmed text, the category or spelling that it denotes but does not equal."""
        decomposed_texts = {
            decomposed_text: self._matcher.match_text(text)
            for text in self.normalized_texts
            if (decomposed_text := unicodedata.normalize("NFD", text)) != text
        }
        is_listed = len(decomposed_texts) <= MAX_LISTED_TEXT_COUNT and not self.compositions
        return self._matcher.categories_by_normalized_text | (decomposed_texts if is_listed else {})

    @cached_property
    def markers(self) -> list[str]:
        """Substrings of which any other spelling of a known text contains at least one."""
        markers = set(_iter_replaced_characters(self.normalized_texts))
        if not self.compositions:
            markers.update(_iter_decomposition_markers(self.normalized_texts))
        return sorted(
            markers.union(_BOOLEAN_MARKERS if self._matcher.categories_by_boolean else ())
        )

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join([f"^{QUOTED_TEXT_PREFIX}", "\0", *map(re.escape, self.markers)]))

    @cached_property
    def are_read_as_unseen(self) -> bool:
        """Whether only quoted cells and NUL are unreadable, and no known text has a quote or NUL.

        Such a text then differs from every known text, with or without its whitespace.
        """
        return not self.markers and {'"', "\0"}.isdisjoint("".join(self._matcher.known_texts))

    def is_marked(self, text: str) -> bool:
        """Return whether `text` has a marker or NUL, or starts as a quoted cell does."""
        return bool(self._pattern.search(text))

    @cached_property
    def resolved_texts(self) -> list[str]:
        """The trimmed texts that SQL can read although they have a marker."""
        return [
            text
            for text in (*self.normalized_texts, *self.variants)
            if self.is_marked(text) and text[0] != '"' and "\0" not in text
        ]

    def is_readable(self, text: str) -> bool:
        """Return True only if the SQL of every dialect reads `text` as `TextMatcher` does."""
        is_listed = text in self._matcher.known_texts or not self.is_marked(text)
        return is_listed or text.strip(" ") in self.resolved_texts


def _iter_replaced_characters(texts: Sequence[str]) -> Iterator[str]:
    """Yield the characters that NFC always replaces, if the result can be a part of `texts`."""
    all_text = "".join(texts)
    parts = set(unicodedata.normalize("NFD", all_text))
    for character in _ASCII_EQUIVALENTS if all_text.isascii() else _list_replaced_characters():
        if parts.issuperset(unicodedata.normalize("NFD", character)):
            yield character


def _iter_decomposition_markers(texts: Sequence[str]) -> Iterator[str]:
    """Yield substrings of which each decomposed or reordered form of `texts` contains one."""
    texts = [text for text in texts if not text.isascii()]
    for character in set("".join(texts)):
        parts = unicodedata.normalize("NFD", character)
        for index, part in enumerate(parts[1:], 1):
            # An Indic vowel sign also occurs by itself in normalized text.
            is_standalone = unicodedata.category(part) == "Mc"
            yield unicodedata.normalize("NFC", parts[:index]) * is_standalone + part
    for text in texts:  # NFC also sorts adjacent marks.
        for is_mark, run in groupby(text, lambda character: unicodedata.combining(character) > 0):
            for first, second in combinations(run if is_mark else (), 2):
                if unicodedata.combining(first) != unicodedata.combining(second):
                    yield second + first


@cache
def _list_replaced_characters() -> list[str]:
    """Return the characters that never occur in NFC. All are in the first three planes."""
    characters = map(chr, range(3 * 2**16))
    return [text for text in characters if not unicodedata.is_normalized("NFC", text)]
