"""Normalize text, and define the words for a missing value, true and false."""

import unicodedata
from collections.abc import Collection

from id3gen.rules.text_matching import (
    BOOLEAN_WORDS,
    MISSING_MARKERS,
    TRUE_FALSE_PAIRS,
    normalize_text,
)

MISSING_WORDS = frozenset(
    {"unknown", "unk", "missing", "undefined", "unspecified", "tbd", ".."}
    | {"0000-00-00 00:00:00", "00.00.0000", "00/00/0000"}
    | {f"not {word}" for word in ("known", "available", "applicable", "provided", "specified")}
)
"""Further texts that training records as missing. They do not decide a column's data type."""


def fold_text(text: str) -> str:
    return normalize_text(text).casefold()


def are_boolean_texts(texts: Collection[str]) -> bool:
    """Return whether the normalized `texts` are booleans. A lone pair like yes/no is text."""
    spellings = {text for text in texts if text.casefold() not in MISSING_MARKERS}
    words = {text.casefold() for text in spellings}
    if not words <= BOOLEAN_WORDS.keys() or (words & {"t", "f"} and words & {"y", "n"}):
        return False
    if any(word in pair for word in words for pair in TRUE_FALSE_PAIRS):
        return True
    truth_values = {BOOLEAN_WORDS[word] for word in words if word.isalpha()}
    return len(spellings) > 2 and len(truth_values) == 2


def to_confusable_key(text: str) -> str:
    """Return a key that ignores letter case, character width and a trailing period."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def quote_for_message(text: str) -> str:
    """Truncate and quote `text`. Escape decomposed accents, which look like composed ones."""
    truncated = text if len(text) <= 40 else text[:37] + "..."
    return repr(truncated) if unicodedata.is_normalized("NFC", truncated) else ascii(truncated)
