"""Parse formatted numbers such as 1.234,5, ($30), 12% and 30K."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.rules.number_notation import GROUP_SEPARATORS, MINUS_SIGNS, SCALE_EXPONENTS, SPACES
from id3gen.tables.arrow_arrays import (
    ArrowArray,
    BoolArray,
    from_numpy,
    get_chunks,
    get_text_bytes,
    match_regex,
    to_numpy,
)

DECIMAL_MARKS = {"point": ".", "comma": ","}


# Both Arrow (RE2) and Python's `re` compile these patterns, so they use only the common syntax.
_SPACE_PATTERN = f"[{SPACES}]"
_CURRENCY_SYMBOL_PATTERN = r"[A-Z]{0,2}\$|[€£¥₹₩₫₽₺₪₱₦฿]"
_CURRENCY_PATTERN = (
    rf"{_CURRENCY_SYMBOL_PATTERN}|[đ円元]|kr\.?|zł|Kč|Ft|Rs\.?"
    "|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|VND"
    "|AED|SAR|ZAR|NGN|EGP|ILS|PKR|SGD|HKD|NZD|MYR|IDR|THB|KRW|TWD|HUF|UAH|RUB"
)
_SIGN_PATTERN = f"(?:[+]|{'|'.join(MINUS_SIGNS)})?"
_EXPONENT_PATTERN = "(?:[eE][-+]?[0-9]{1,3})?"

AMBIGUOUS_NUMBER_PATTERN = "^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"
"""Matches texts such as 1,234 and 1.234, whose value depends on the decimal mark."""
MASKED_CODE_PATTERN = "^[0-9]+[x*#]{2,}$|^[0-9]{4,}[x*#]$"
"""Matches lower-case codes whose last digits are hidden, such as the postal code 117xx."""
_DIGITS_PATTERN = f"[0-9][0-9.,{GROUP_SEPARATORS}]*"
_PREFIXED_AMOUNT_PATTERN = (
    "^-?(?P<prefix>R|RM|Rp|S?Fr[.]?|KSh|S/|TRY|RON|KES|PHP|ARS|CLP|COP|PEN)"
    f"(?:[{SPACES}]-?{_DIGITS_PATTERN}|{_DIGITS_PATTERN}[.,][0-9]{{2,3}})$"
)
"""Matches amounts whose currency could also start a code, so `R 1200` and not `R1200`."""
_AREA_OR_VOLUME_PATTERN = "(?:[A-Za-z]+/)?(?:[ckm]?m|ft)[23]"


def build_unit_pattern(digits_pattern: str) -> str:
    """Return the pattern of a number with a unit, such as `12 kg`, `$950/mo` or `R 1200`."""
    return (
        f"^{_SIGN_PATTERN}(?:(?:{_CURRENCY_SYMBOL_PATTERN}){_SPACE_PATTERN}?)?"
        f"{digits_pattern}{_SPACE_PATTERN}?"
        f"(?P<suffix>[^-+0-9.,{SPACES}][^0-9]{{0,11}}|{_AREA_OR_VOLUME_PATTERN})$"
        f"|{_PREFIXED_AMOUNT_PATTERN}"
    )


def to_portable_pattern(pattern: str) -> str:
    """Return `pattern` for lower-case text, in the syntax that SQL engines share."""
    return re.sub(r"\(\?(P<\w+>|i:)", "(?:", pattern).lower()


_NUMBER_WITH_UNIT_PATTERN = build_unit_pattern(f"[0-9](?:[0-9.,]|[{GROUP_SEPARATORS}][0-9]{{3}})*")


def match_numbers_with_unit(texts: ArrowArray) -> BoolArray:
    return match_regex(texts, _NUMBER_WITH_UNIT_PATTERN)


def extract_unit(text: str) -> str | None:
    """Return the unit of a text such as `12 kg` or `R 1200`, or None if it has another form."""
    match = re.match(_NUMBER_WITH_UNIT_PATTERN, text)
    return match and (match["prefix"] or match["suffix"])


def escape_pattern(text: str) -> str:
    """Like `re.escape`, but without the escaped spaces that some engines reject."""
    return re.sub(r"([!-/:-@[-`{-~])", r"\\\1", text)


def _build_digits_pattern(decimal_mark: str) -> str:
    separator = f"(?:[{'.' if decimal_mark == ',' else ','}]|[{GROUP_SEPARATORS}])"
    mark = re.escape(decimal_mark)
    thousands_groups = f"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{3}})+"
    lakh_groups = f"[1-9][0-9]?(?:{separator}[0-9]{{2}})+{separator}[0-9]{{3}}"
    integer_part = f"(?:[0-9]+|{thousands_groups}|{lakh_groups})"
    return f"(?:{integer_part}(?:{mark}[0-9]*)?|{mark}[0-9]+){_EXPONENT_PATTERN}"


def _build_number_pattern(decimal_mark: str, declared_units: Sequence[str]) -> str:
    unit = "|".join([*map(escape_pattern, declared_units), _CURRENCY_PATTERN])
    return (
        rf"^(?P<opening>\(?)(?P<sign>{_SIGN_PATTERN})"
        rf"(?:(?P<prefix_unit>{unit}|%){_SPACE_PATTERN}*(?P<inner_sign>[-−(]?))?"
        rf"(?P<digits>{_build_digits_pattern(decimal_mark)}|(?i:inf|infinity))"
        rf"(?:{_SPACE_PATTERN}*(?P<suffix_unit>{unit}|%)"
        rf"|{_SPACE_PATTERN}?(?P<scale>[kKM]){_SPACE_PATTERN}*(?P<scaled_unit>{unit})?)?"
        r"(?P<closing>[-)]?)$"
    )


def compile_number_pattern(decimal_mark: str, declared_units: Sequence[str]) -> re.Pattern[str]:
    return re.compile(_build_number_pattern(decimal_mark, declared_units))


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY_PATTERN, unit))


def build_portable_number_pattern(declared_units: Sequence[str]) -> str:
    """Return a pattern for the lower-case texts of `match_numbers` that SQL engines can run."""
    patterns = (_build_number_pattern(mark, declared_units) for mark in DECIMAL_MARKS.values())
    return to_portable_pattern("|".join(patterns))


def match_numbers(texts: ArrowArray, declared_units: Sequence[str] = ()) -> dict[str, BoolArray]:
    """Return which `texts` are numbers, for each key of `DECIMAL_MARKS`."""
    return {
        mark_name: match_regex(texts, _build_number_pattern(decimal_mark, declared_units))
        for mark_name, decimal_mark in DECIMAL_MARKS.items()
    }


def parse_plain_numbers(texts: ArrowArray) -> NDArray[np.float64] | None:
    """Cast `texts` to floats. Return None if that fails, or if "." may separate thousands."""
    try:
        # Try a short slice first, because Arrow does not stop at the first invalid value.
        pc.cast(texts[:100], pa.float64())
        numbers = to_numpy(pc.cast(texts, pa.float64()), np.float64, np.nan)
    except pa.ArrowInvalid:
        return None
    if np.count_nonzero(np.isnan(numbers)) > texts.null_count:
        return None  # The text "NaN" must be recorded as a spelling of a missing value.
    for chunk in get_chunks(texts):
        if b"." in get_text_bytes(chunk):
            texts_with_point = chunk.filter(pc.match_substring(chunk, "."))[:200]
            is_ambiguous = match_regex(texts_with_point, AMBIGUOUS_NUMBER_PATTERN)
            return numbers if is_ambiguous.sum() < 0.9 * len(is_ambiguous) else None
    return numbers


class ParsedNumbers(NamedTuple):
    values: NDArray[np.float64]
    """One value per text, or NaN if the text is not a number."""
    indexes_by_unit: dict[str, list[int]]
    """The indexes of the texts that have each undeclared currency or percent sign."""


def parse_numbers(
    texts: ArrowArray,
    is_number: BoolArray,
    decimal_mark: str,
    declared_units: Sequence[str],
    *,
    percent_as_fraction: bool,
) -> ParsedNumbers:
    """Parse the `texts` in `is_number`, which is the `match_numbers` mask for `decimal_mark`."""
    values = np.full(len(texts), np.nan)
    plain_pattern = f"^-?[0-9]+(?:[{decimal_mark}][0-9]+)?{_EXPONENT_PATTERN}$"
    is_plain = is_number & match_regex(texts, plain_pattern)
    plain_texts = pc.replace_substring(texts.filter(from_numpy(is_plain)), ",", ".")
    values[is_plain] = to_numpy(pc.cast(plain_texts, pa.float64()), np.float64)
    indexes_by_unit: dict[str, list[int]] = {}
    is_formatted = is_number & ~is_plain
    if not is_formatted.any():
        return ParsedNumbers(values, indexes_by_unit)
    pattern = compile_number_pattern(decimal_mark, declared_units)
    translation = str.maketrans({**dict.fromkeys(".," + GROUP_SEPARATORS), decimal_mark: "."})
    formatted_texts = texts.filter(from_numpy(is_formatted)).to_pylist()
    for index, text in zip(np.flatnonzero(is_formatted).tolist(), formatted_texts, strict=True):
        match = pattern.match(text)
        assert match
        groups = match.groupdict("")
        sign = groups["opening"] + groups["sign"] + groups["inner_sign"] + groups["closing"]
        if sign in ("", "+", "()", *MINUS_SIGNS):
            units = groups["prefix_unit"], groups["suffix_unit"], groups["scaled_unit"]
            exponent = SCALE_EXPONENTS[groups["scale"]]
            if "".join(units) == "%" and percent_as_fraction:
                exponent -= 2
            digits = groups["digits"].translate(translation)
            number = float(Decimal(digits).scaleb(exponent) if exponent else digits)
            values[index] = number if sign in ("", "+") else -number
            if unit := "".join([unit for unit in units if unit not in declared_units]):
                indexes_by_unit.setdefault(unit, []).append(index)
    return ParsedNumbers(values, indexes_by_unit)
