"""Match text that a rule set does not list, such as ` cook` or `YES`, to one of its categories.

`predict` runs this code, and each back end generates its equivalent.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import cached_property

WHITESPACE = " \t\r\n\v\f\0\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000\ufeff"
NO_BREAK_SPACES = "\xa0\u202f"
QUOTED_TEXT_PREFIX = ' "'
"""A CSV parser does not unquote a cell that has a space before its opening quote."""
NUMERAL_PATTERN = re.compile(r"[-+.0-9]*[0-9]")
ZERO_FRACTION_PATTERN = re.compile(rf"^({NUMERAL_PATTERN.pattern})\.0+$")
NULL_SPELLINGS = (
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "?"),
)
"""The texts that pandas, R, Weka or a database's CSV loader read as missing values by default."""
NULL_LABELS = frozenset(NULL_SPELLINGS) - {"None"}
"""Those that usually mark a missing class or category. `None` is more often a value."""
MISSING_MARKERS = frozenset(
    {"", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "none", "\\n", "?", "."}
    | {"-", "--", "–", "—", "#n/a", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?"}
    | {"#null!", "0000-00-00"}
)
"""The case-folded texts that are missing values in a number, date or boolean column."""

# Spreadsheets write boolean cells in the user's language.
TRUE_FALSE_PAIRS = [
    ("true", "false"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
    ("verdadero", "falso"),
    ("verdadeiro", "falso"),
    ("vero", "falso"),
    ("истина", "ложь"),
]
_BOOLEAN_WORD_PAIRS = (*TRUE_FALSE_PAIRS, ("yes", "no"), ("y", "n"), ("t", "f"), ("1", "0"))
BOOLEAN_WORDS = {word: word == pair[0] for pair in _BOOLEAN_WORD_PAIRS for word in pair}
_BINARY_SPELLINGS = {
    convert_case(word): float(BOOLEAN_WORDS[word])
    for word in ("true", "false", "yes", "no")
    for convert_case in (str.lower, str.upper, str.title)
} | {"t": 1.0, "f": 0.0}  # as PostgreSQL exports booleans


def normalize_text(text: str) -> str:
    """Strip whitespace from `text`, apply NFC, and replace no-break spaces with plain ones."""
    stripped = text.strip(WHITESPACE)
    if text[:2] == QUOTED_TEXT_PREFIX and len(stripped) > 1 and stripped[-1] == '"':
        stripped = stripped[1:-1].replace('""', '"').strip(WHITESPACE)
    if stripped.isascii():
        return stripped
    return unicodedata.normalize("NFC", stripped).replace("\xa0", " ").replace("\u202f", " ")


def get_binary_spellings(thresholds: set[float]) -> Mapping[str, float]:
    """Return the boolean words that a number input accepts if its `thresholds` are 0 and 1."""
    return _BINARY_SPELLINGS if thresholds <= {0, 1} else {}


class TextMatcher:
    def __init__(self, known_texts: Mapping[str, str | None]) -> None:
        """`known_texts` maps each category and spelling to its category, or to None."""
        self.known_texts = known_texts

    @cached_property
    def categories(self) -> frozenset[str]:
        return frozenset(text for text, category in self.known_texts.items() if text == category)

    @cached_property
    def categories_by_normalized_text(self) -> dict[str, str]:
        """The categories whose normalized text is neither a category nor a spelling."""
        return {
            text: category
            for category in sorted(self.categories)
            if (text := normalize_text(category)) and text not in self.known_texts
        }

    @cached_property
    def categories_by_boolean(self) -> dict[bool, str]:
        """The category for True and for False, if the categories are a pair such as yes and no."""
        words = {category.casefold(): category for category in sorted(self.categories)}
        is_pair = any(words.keys() <= {*pair} for pair in _BOOLEAN_WORD_PAIRS)
        is_single_letter = len("".join(words)) == 1
        if not is_pair or is_single_letter or len(words) < len(self.categories):
            return {}
        return {BOOLEAN_WORDS[word]: category for word, category in words.items()}

    def match_text(self, raw_text: str) -> str:
        """Return the category or spelling that `raw_text` denotes, or else its normalized text."""
        if raw_text in self.known_texts:
            return raw_text
        text = normalize_text(raw_text)
        if text in self.known_texts:
            return text
        if text in self.categories_by_normalized_text:
            return self.categories_by_normalized_text[text]
        integer_text = ZERO_FRACTION_PATTERN.sub(r"\1", text)
        if integer_text in self.categories:
            return integer_text
        boolean = BOOLEAN_WORDS.get(integer_text.casefold())
        return text if boolean is None else self.categories_by_boolean.get(boolean, text)
