"""Parse dates in common formats to day numbers: days since 1970-01-01, without the time of day."""

import re
from datetime import date
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.rules.columns import to_day_number
from id3gen.rules.date_notation import DEFAULT_CENTURY_START, MONTH_NAMES, expand_year
from id3gen.rules.input_format import DateFormat
from id3gen.tables.arrow_arrays import ArrowArray, from_numpy, match_regex, to_numpy
from id3gen.tables.utc_offsets import compute_utc_day_shifts

DATE_ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(MONTH_NAMES, 1) for length in (3, 4, 9)
}
TIME_SUFFIX_PATTERN = (
    r"(?i)(?:[T:]|,? +)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?"
    r" ?(?:[ap]m)? ?(?:Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?$"
)
_DATE_PREFILTER_PATTERN = (
    r"(?i)^(?:[a-z]{3,9},? )?(?:[0-9]{1,4}(?:[-/.年] ?[0-9]{1,2}[-/.月] ?[0-9]"
    r"|(?:st|nd|rd|th)?[-/. ]*[a-z]{3,9}[-/., ]*[0-9])"
    r"|[a-z]{3,9}[-/. ]+[0-9]{1,2}[a-z,]*[-/ ][0-9])"
)
_NUMERIC_DATE_PATTERN = re.compile(
    r"(\d{1,4})([-/.年]) ?(\d\d?)(?:\2|月) ?(\d{1,4})[.日]?", re.ASCII
)
_TOKEN_PATTERN = re.compile(r"(\d{1,4})(?:st|nd|rd|th)?|([a-z]+)", re.ASCII)
_WEEKDAY_PREFIX_PATTERN = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")

_EPOCH_SERIAL_NUMBER = 25_569
"""The spreadsheet serial number of 1970-01-01."""
_MIN_SERIAL_NUMBER = 3_000
"""A day in 1908. A smaller number is more likely a year."""
_MAX_SERIAL_NUMBER = 80_000
"""A day in 2119; exclusive."""


def parse_dates(
    texts: ArrowArray, century_start: int = DEFAULT_CENTURY_START
) -> dict[str, NDArray[np.float64]]:
    """Return the day numbers of `texts` for each of `DATE_ORDERS`, with NaN for invalid dates."""
    days_by_order = {order: np.full(len(texts), np.nan) for order in DATE_ORDERS}
    is_candidate = match_regex(texts, _DATE_PREFILTER_PATTERN)
    if is_candidate.any():
        candidates = texts.filter(from_numpy(is_candidate))
        date_texts = pc.replace_substring_regex(candidates, TIME_SUFFIX_PATTERN, "")
        encoded = pc.dictionary_encode(date_texts)
        codes = to_numpy(encoded.indices, np.int32)
        distinct_days = np.array(
            [_parse_date(text, century_start) for text in encoded.dictionary.to_pylist()]
        )
        shifts = compute_utc_day_shifts(candidates)
        for order_index, order in enumerate(DATE_ORDERS):
            days_by_order[order][is_candidate] = distinct_days[codes, order_index] + shifts
    return days_by_order


def parse_formatted_dates(texts: ArrowArray, date_format: DateFormat) -> NDArray[np.float64]:
    """Return the day numbers of `texts`, with NaN for those that do not fit `date_format`."""
    encoded = pc.dictionary_encode(pc.replace_substring_regex(texts, TIME_SUFFIX_PATTERN, ""))
    dates = map(date_format.parse_text, encoded.dictionary.to_pylist())
    days = np.array([to_day_number(day) if day else np.nan for day in dates], np.float64)
    return days.take(to_numpy(encoded.indices, np.int32)) + compute_utc_day_shifts(texts)


def list_short_years(days: NDArray[np.float64], later_days: NDArray[np.float64]) -> set[int]:
    """Return the two-digit years of the dates that `later_days` reads in a later century."""
    short_days = np.unique(days[days < later_days]).astype("datetime64[D]")
    return set(((short_days.astype("datetime64[Y]").astype(np.int64) + 1970) % 100).tolist())


@lru_cache(maxsize=2**16)
def _parse_date(text: str, century_start: int) -> tuple[float, ...]:
    """Return the day number of `text` for each of `DATE_ORDERS`; all equal if it is unambiguous."""
    compute_day = partial(_compute_day_number, century_start=century_start)
    if match := _NUMERIC_DATE_PATTERN.fullmatch(text):
        first, separator, second, third = match.groups()
        if len(first) == 4:
            return (compute_day(first, second, third),) * 3
        if separator == ".":  # No locale puts the month first in a dot-separated date.
            is_version_number = len(third) < 4 and len(first + second) < 4
            dmy_day = np.nan if is_version_number else compute_day(third, second, first)
            ymd_day = dmy_day if len(third) == 4 else compute_day(first, second, third)
            return dmy_day, dmy_day, ymd_day
        return (
            compute_day(third, second, first),
            compute_day(third, first, second),
            compute_day(first, second, third),
        )
    tokens = _TOKEN_PATTERN.findall(_WEEKDAY_PREFIX_PATTERN.sub("", text.lower()))
    numbers = [number for number, _ in tokens if number]
    words = [word for _, word in tokens if word]
    if len(numbers) != 2 or len(words) != 1 or words[0] not in _MONTH_NUMBERS:
        return (np.nan,) * 3
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return (compute_day(year, _MONTH_NUMBERS[words[0]], day),) * 3


def _compute_day_number(
    year: str, month: str | int, day: str, century_start: int = DEFAULT_CENTURY_START
) -> float:
    """Return the day number, or NaN if the arguments are not a valid date."""
    if len(year) not in (2, 4) or len(day) > 2:
        return np.nan
    full_year = expand_year(int(year), century_start) if len(year) == 2 else int(year)
    try:
        return to_day_number(date(full_year, int(month), int(day)))
    except ValueError:
        return np.nan


def convert_numbers_to_days(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """Convert spreadsheet serial numbers and YYYYMMDD integers; any other number gives NaN."""
    is_serial_number = (numbers >= _MIN_SERIAL_NUMBER) & (numbers < _MAX_SERIAL_NUMBER)
    days = np.where(is_serial_number, np.floor(numbers) - _EPOCH_SERIAL_NUMBER, np.nan)
    for index in np.flatnonzero((numbers >= 1e7) & (numbers < 1e8)):
        digits = str(int(numbers[index]))
        days[index] = _compute_day_number(digits[:4], digits[4:6], digits[6:])
    return days


def has_date_type(values: ArrowArray) -> bool:
    return bool(pa.types.is_date(values.type) or pa.types.is_timestamp(values.type))


def convert_timestamps_to_days(values: ArrowArray) -> NDArray[np.float64]:
    """Convert Arrow dates or timestamps, taking the date in UTC if there is a time zone."""
    if getattr(values.type, "tz", None):
        values = pc.cast(values, pa.timestamp(values.type.unit))
    days = pc.cast(pc.cast(values, pa.date32(), safe=False), pa.int32())
    return to_numpy(days, np.float64, np.nan)
