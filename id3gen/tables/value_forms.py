"""Classify a value by its form, such as an integer, an e-mail address or a person's name.

The patterns match trimmed, lower-case text. Python, Arrow and every SQL engine run them, so they
use only the syntax that all of these share.
"""

import re
from collections.abc import Sequence
from enum import IntEnum, auto
from functools import cache
lazy from statistics import median_low

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.rules.number_notation import GROUP_SEPARATORS
from id3gen.rules.text_matching import MISSING_MARKERS, NO_BREAK_SPACES, normalize_text
from id3gen.tables.arrow_arrays import MAX_PYTHON_MATCH_COUNT, ArrowArray, from_numpy, match_regex
from id3gen.tables.clock_detection import CLOCK_PATTERN
from id3gen.tables.date_parser import TIME_SUFFIX_PATTERN
from id3gen.tables.number_parser import (
    MASKED_CODE_PATTERN,
    build_portable_number_pattern,
    build_unit_pattern,
    escape_pattern,
    to_portable_pattern,
)
from id3gen.tables.options import ReadOptions
from id3gen.tables.period_detection import PERIOD_PATTERN


class ValueForm(IntEnum):
    OTHER = 0
    PLACEHOLDER = auto()
    """A missing value, or a stand-in for one such as N/A, 0 or noreply@example.com."""
    INTEGER = auto()
    """A positive integer of up to 16 digits."""
    ZERO_PADDED = auto()
    NUMBER = auto()
    """Any other number, in any format."""
    NUMBER_WITH_UNIT = auto()
    DATE = auto()
    """A date, a month, a quarter, a time of day or a duration."""
    TIMESTAMP = auto()
    """A date with a time of day, in a notation that the date parser does not read."""
    EMAIL_ADDRESS = auto()
    NETWORK_ADDRESS = auto()
    STREET_ADDRESS = auto()
    COORDINATES = auto()
    IBAN = auto()
    HASH = auto()
    LONG_DIGITS = auto()
    """Nine or more digits that are not a quantity: a phone, card or national number."""
    PERSON_NAME = auto()
    LONG_CODE = auto()
    """A code with six or more consecutive digits, a number plate, a tax number or a token."""
    CODE = auto()
    """A single word that contains a digit."""
    PHRASE = auto()
    """Four or more words."""


UNMISTAKABLE_FORMS = (
    ValueForm.EMAIL_ADDRESS,
    ValueForm.NETWORK_ADDRESS,
    ValueForm.STREET_ADDRESS,
    ValueForm.COORDINATES,
    ValueForm.IBAN,
    ValueForm.HASH,
)
"""The forms that an ordinary category hardly ever has."""
ALPHANUMERIC_FORMS = (ValueForm.CODE, ValueForm.NUMBER_WITH_UNIT)
"""The forms of V58 and 12A, which show that numbers under a name such as `ward` are codes."""
IDENTIFYING_FORMS = (*UNMISTAKABLE_FORMS, ValueForm.LONG_DIGITS, ValueForm.PERSON_NAME)

type FormPatterns = Sequence[tuple[ValueForm, str]]
"""A value has the form of the first pattern that it contains a match of, or else `OTHER`."""

PLACEHOLDER_NUMBERS = (0, -1, -9, -99, -999, -9999, *(10**digits - 1 for digits in range(6, 16)))
MAX_MATCHED_LENGTH = 200
"""Only this prefix of a text is matched, which bounds the time of backtracking engines."""
_MIN_PREFILTERED_TEXT_COUNT = 5000
_SAMPLE_SIZE = 20

_PLACEHOLDER_PATTERN = (
    "[-?._*/#x0 ()]*|0[.]0+|(not|no) (available|provided|given|known|specified|applicable|set|"
    "e-?mail|phone|name|address)|unknown|unk|missing|undefined|unspecified|nil|blank|empty|tbd|"
    "anonymous|guest|redacted|withheld|deleted|"
    "(no|no[-_.]?reply|do[-_.]?not[-_.]?reply|no[-_.]?e?mail|none|na|null|unknown)@[^ ]*"
)
_DAY = "[0-3]?[0-9]"
_MONTH_NAME = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY_PREFIX = "^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DATE_PREFIX = (
    f"{_WEEKDAY_PREFIX}("
    f"[0-9]{{4}}[-/.年] ?[01]?[0-9][-/.月] ?{_DAY}[.日]?"
    f"|{_DAY}[-/.] ?{_DAY}[-/.] ?[0-9]{{2}}([0-9]{{2}})?[.]?"
    f"|[0-9]{{1,4}}(st|nd|rd|th)?[-/. ]*{_MONTH_NAME}[-/., ]*[0-9]{{1,4}}"
    f"|{_MONTH_NAME}[-/. ]+{_DAY}[a-z,]*[-/ ][0-9]{{2,4}})"
)
_DATE_PATTERN = f"{_DATE_PREFIX}($|{TIME_SUFFIX_PATTERN.removeprefix('(?i)').lower()})"
_CTIME_PATTERN = f"{_WEEKDAY_PREFIX}{_MONTH_NAME} +{_DAY} [0-9]{{2}}:"
"""Its hour would match `_DATE_PATTERN` as a two-digit year."""
_TIMESTAMP_PATTERN = (
    f"{_DATE_PREFIX}[-t:, ]+[0-9]{{1,2}}[:.][0-9]{{2}}|^[12][0-9]{{7}}t[0-9]{{6}}([^0-9]|$)"
)
_OCTET = "(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])"
_NETWORK_ADDRESS_PATTERN = (
    f"^{_OCTET}([.]{_OCTET}){{3}}([/:][0-9]+)?$"
    "|^[0-9a-f]{1,4}(:[0-9a-f]{1,4}){5,7}$|^[0-9a-f]{4}[0-9a-f:]*::[0-9a-f:]*$"
    "|^[0-9a-f]{2}(-[0-9a-f]{2}){5}$"
)
_PHONE_PATTERN = "^('|tel: ?)?[+(]{0,2}([0-9*x][-./ ()]{0,3}){9,}(ext[.]? ?[0-9]+)?$"
_IBAN_PATTERN = "^[a-z]{2}[0-9]{2} ?[a-z0-9]{4}( ?[0-9]){5}( ?[a-z0-9]){2,21}$"
_STREET_ADDRESS_PATTERN = (
    "(^|, )[0-9]+[a-z]?,? [^,]+ (st|street|ave|avenue|rd|road|blvd|boulevard|ln|lane|dr|drive|way|"
    "ct|court|pl|place|terrace|close|crescent|square|hwy|highway|pkwy|parkway|circle)([ .,]|$)"
    "|(stra(ss|ß)e|str[.]|weg|gasse|platz|allee|straat|laan|gatan|vägen|vej|katu) ?[0-9]"
    "|^[0-9]+,? (rue|avenue|boulevard|chemin|allée|impasse) "
    "|^(calle|avenida|rua|via|viale|piazza|ul[.]) [^0-9]+[0-9]|^p[.]?o[.]? box [0-9]"
)
_NUMBER_PLATE_PATTERN = (
    "[a-z]{2}[0-9]{2} ?[a-z]{3}|[a-z]{2}[- ]?[0-9]{3}[- ]?[a-z]{2}|[a-z]{1,3}-[a-z]{1,2} [0-9]{2,4}"
)
"""British, French and Italian, and German. Other countries' plates look like product codes."""
_TAX_NUMBER_PATTERN = "[a-z]{2}( ?[0-9]{2}){3} ?[a-z]|[a-z]{5}[0-9]{4}[a-z]"
"""British and Indian. Most other national numbers have long runs of digits."""
_TOKEN_PATTERN = "^([a-z]+_)*({})=*$".format(
    "|".join(
        f"[a-z0-9+/]{{{count},}}[a-z][0-9]{{1,2}}[a-z][a-z0-9+/]{{{9 - count},}}"
        for count in (0, 3, 6, 9)
    )
)
"""About 14 or more characters, with digits among the letters. Not every engine has lookahead."""
_COORDINATES_PATTERN = "^(point ?)?[(]?-?[0-9]{1,3}[.][0-9]{4,}[, ] ?-?[0-9]{1,3}[.][0-9]{4,}[)]?$"
_ACCOUNT_PATTERN = (
    r"^@[a-z0-9_.]+$|^[a-z0-9-]+\\[a-z][a-z0-9._-]+$|^(cn|uid)=[^,]+,"
    "|linkedin[.]com/in/|/(user|profile|member|customer)s?/[0-9]{3}"
)
_GIVEN_NAMES = """
    aaron adam ahmed aisha alan albert alejandro alex alexander ali alice amanda amit amy ana andrea
    andreas andrew angela ann anna anne anthony antonio arthur ashley barbara ben benjamin betty bob
    brandon brenda brian bruce carl carlos carmen carol caroline catherine charles chen chloe chris
    christine christopher claire claudia cynthia daniel dave david deborah dennis diana diego dmitri
    donald donna dorothy douglas edward elena elizabeth emily emma eric eva eve fatima francesco
    francisco frank gary george giovanni giulia giuseppe gregory hannah hans harry hassan heather
    helen henry hiroshi ian ibrahim isabel isabella ivan jack jacob james jan jane janet jason
    javier jean jeffrey jennifer jeremy jessica joao joe john jonathan jorge jose joseph joshua josé
    juan julia julie justin karen karl katherine kathleen kelly kenneth kevin kimberly klaus larry
    lars laura lauren liam linda lisa luca lucas lucy luis manuel marco margaret maria marie mark
    marta martin mary maría matthew mehmet melissa mia michael michelle miguel mike mohamed mohammed
    muhammad nancy natalia nicholas nicole noah olga oliver olivia omar pablo pamela patricia
    patrick paul pedro peter pierre piotr priya rachel rahul raj rebecca richard robert ronald ruth
    ryan samantha samuel sandra sara sarah scott sergei sharon sofia sophia sophie stefan stephanie
    stephen steven susan thomas timothy tom tyler wei william wolfgang yuki
"""
_SURNAME_PATTERN = (
    "^([^0-9]* )?(nguyen|nguyễn|tran|trần|pham|phạm|kumar|singh|sharma|patel|devi|khan|wang|zhang|"
    "liu|yang|huang|kim|choi)([ ,][^0-9]*)?$"
    "|^[王李张張刘劉陈陳杨楊黄黃赵吴吳周徐孙林][一-龥]{1,2}$|^[김이박최정][가-힣]{2}$"
)
"""In these countries given names vary widely, but a few surnames cover many people."""
_PERSON_NAME_PATTERN = (
    f"^([^0-9,]+, ?)?((mr|mrs|ms|miss|dr)[.]? [^0-9]+|({'|'.join(_GIVEN_NAMES.split())})"
    f"([ ._-][^0-9]*)?)$|{_ACCOUNT_PATTERN}|{_SURNAME_PATTERN}"
    "|^[a-z-]{2,}, [a-z]([.] ?[a-z])?[.]?$"
)
_NUMBER_WITH_UNIT_PATTERN = to_portable_pattern(
    build_unit_pattern(f"[0-9]{{1,6}}([.,][0-9]+|[{GROUP_SEPARATORS}][0-9]{{3}})*")
)
"""More digits before a letter are usually a national id, such as 12345678Z."""


def _allow_no_break_spaces(pattern: str) -> str:
    """Return `pattern` with each space, in a character class or not, matching no-break ones too."""
    bracketed = re.sub(r"(\[[^\]]+\])| ", lambda match: match[1] or "[ ]", pattern)
    return bracketed.replace(" ", f" {NO_BREAK_SPACES}")


def build_form_patterns(options: ReadOptions) -> FormPatterns:
    """Return the patterns for a table that is read with the --missing and --unit of `options`."""
    return _build_form_patterns(tuple(options.missing), tuple(options.unit))


@cache
def _build_form_patterns(missing_words: tuple[str, ...], units: tuple[str, ...]) -> FormPatterns:
    markers = {*MISSING_MARKERS, *(normalize_text(word).lower() for word in missing_words)} - {""}
    numbers = "|".join(map(str, PLACEHOLDER_NUMBERS))
    placeholders = [_PLACEHOLDER_PATTERN, f"({numbers})([.]0+)?", *map(escape_pattern, markers)]
    return (
        (ValueForm.PLACEHOLDER, f"^({'|'.join(sorted(placeholders))})$"),
        (ValueForm.INTEGER, "^[1-9][0-9]{0,15}([.]0{1,2})?$"),
        (ValueForm.ZERO_PADDED, "^0[0-9]{1,7}$"),
        (ValueForm.EMAIL_ADDRESS, "[^ @]@[^ @]+[.][a-z][a-z]"),
        (ValueForm.TIMESTAMP, _CTIME_PATTERN),
        (ValueForm.DATE, f"{_DATE_PATTERN}|{PERIOD_PATTERN}|{CLOCK_PATTERN}"),
        (ValueForm.TIMESTAMP, _TIMESTAMP_PATTERN),
        (ValueForm.NETWORK_ADDRESS, _NETWORK_ADDRESS_PATTERN),
        (ValueForm.LONG_DIGITS, "^[+]?[0-9]{9,}$|^[0-9]{3}( [0-9]{3}){2,}$|^[*x•]{4} ?[0-9]{4}$"),
        # In lower case, the codes FT123456 and CAD000123 would match an amount with its currency.
        (ValueForm.LONG_CODE, "^(kr|ft|rs)[0-9]{6,}$|^[a-z]{2,3}0[0-9]{5,}$"),
        (ValueForm.NUMBER, build_portable_number_pattern(units)),
        (ValueForm.COORDINATES, _COORDINATES_PATTERN),
        # A ZIP+4 code and a range such as 100000-199999 would match the next pattern.
        (ValueForm.CODE, "^[0-9]{5}-[0-9]{4}$|^[1-9][0-9.]* ?- ?[0-9.]+(000|999)$"),
        (ValueForm.LONG_DIGITS, _allow_no_break_spaces(_PHONE_PATTERN)),
        (ValueForm.IBAN, _allow_no_break_spaces(_IBAN_PATTERN)),
        (ValueForm.HASH, "^(0x)?[0-9a-f]{16,}$|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
        (ValueForm.STREET_ADDRESS, _allow_no_break_spaces(_STREET_ADDRESS_PATTERN)),
        (ValueForm.CODE, MASKED_CODE_PATTERN),
        (ValueForm.NUMBER_WITH_UNIT, _NUMBER_WITH_UNIT_PATTERN),
        (ValueForm.PERSON_NAME, _allow_no_break_spaces(_PERSON_NAME_PATTERN)),
        (ValueForm.LONG_CODE, f"^([a-z]+ )?[^ ]*[0-9]{{6}}[^ ]*$|^({_NUMBER_PLATE_PATTERN})$"),
        (ValueForm.LONG_CODE, f"{_TOKEN_PATTERN}|^({_TAX_NUMBER_PATTERN})$"),
        (ValueForm.CODE, "^[^ 0-9]*[0-9][^ ]*$|^[a-z]+ #?[0-9]+$"),
        (ValueForm.PHRASE, "^([^ ]+ +){3}[^ ]"),
    )


_compile_pattern = cache(re.compile)
"""Several times as fast as the lookup in `re`'s own cache."""


def _find_pattern_index(text: str, patterns: FormPatterns) -> int:
    """Return the index of the first of `patterns` that matches, or their count if none does."""
    text = text[:MAX_MATCHED_LENGTH].lower()
    for index, (_, pattern) in enumerate(patterns):
        if _compile_pattern(pattern).search(text):
            return index
    return len(patterns)


def classify_text(text: str, patterns: FormPatterns) -> ValueForm:
    index = _find_pattern_index(text, patterns)
    return patterns[index][0] if index < len(patterns) else ValueForm.OTHER


def is_identifying_text(text: str, options: ReadOptions) -> bool:
    """Return whether the trimmed `text` has a form that no message may quote."""
    return classify_text(text, build_form_patterns(options)) in IDENTIFYING_FORMS


def classify_texts(texts: ArrowArray, patterns: FormPatterns) -> NDArray[np.int8]:
    """Return the `ValueForm` of each of the trimmed `texts`."""
    if len(texts) <= MAX_PYTHON_MATCH_COUNT:
        return np.array([classify_text(text, patterns) for text in texts.to_pylist()], np.int8)
    texts = pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, MAX_MATCHED_LENGTH))
    if len(texts) < _MIN_PREFILTERED_TEXT_COUNT:
        return _match_in_order(texts, patterns)
    # One pass over the union of the patterns before the typical one rules them out for most texts.
    sample = (texts[index].as_py() for index in range(0, len(texts), len(texts) // _SAMPLE_SIZE))
    typical_index = max(1, median_low(_find_pattern_index(text, patterns) for text in sample))
    earlier, later = patterns[:typical_index], patterns[typical_index:]
    is_earlier = match_regex(texts, "|".join(pattern for _, pattern in earlier))
    forms = np.empty(len(texts), np.int8)
    for is_member, member_patterns in ((is_earlier, earlier), (~is_earlier, later)):
        forms[is_member] = _match_in_order(texts.filter(from_numpy(is_member)), member_patterns)
    return forms


def _match_in_order(texts: ArrowArray, patterns: FormPatterns) -> NDArray[np.int8]:
    """Return the form of the first of `patterns` that each of the lower-case `texts` matches."""
    forms, indexes = np.zeros(len(texts), np.int8), np.arange(len(texts))
    for form, pattern in patterns:
        if len(indexes) and (is_match := match_regex(texts, pattern)).any():
            forms[indexes[is_match]] = form
            texts, indexes = texts.filter(from_numpy(~is_match)), indexes[~is_match]
    return forms
