"""Recognize a column of months or quarters, such as Dec-2015, 2015-12 or 2015-Q4."""

import re

import numpy as np
import pyarrow.compute as pc

from id3gen.rules.date_notation import MONTH_NAMES
from id3gen.tables.arrow_arrays import ArrowArray, BoolArray, from_numpy, match_regex
from id3gen.tables.notation_inference import (
    complete_date_notations,
    format_layout,
    list_shape_examples,
)

_YEAR = "(19|20|21)[0-9]{2}"
_MONTH = "(0?[1-9]|1[0-2])"
_NAME = f"({'|'.join(sorted({name[:end] for name in MONTH_NAMES for end in (3, 9)}))}|sept)"
_QUARTER_PATTERN = (
    f"{_YEAR}[-/. ]?q[1-4]|(q[1-4][-/. ']{{1,2}}|[1-4]q ?)({_YEAR}|[0-9]{{2}})|q[1-4]{_YEAR}"
)
_SHORT_MONTH_PATTERN = f"{_NAME}[- ']{{1,2}}[0-9]{{2}}"
_MONTH_PATTERN = (
    f"{_YEAR}[-/m]{_MONTH}|{_YEAR}年{_MONTH}月|{_MONTH}[-/]{_YEAR}"
    f"|{_NAME}[-/., ]{{0,2}}{_YEAR}|{_YEAR}[-/. ]?{_NAME}|{_SHORT_MONTH_PATTERN}"
)
PERIOD_PATTERN = f"^({_MONTH_PATTERN}|{_QUARTER_PATTERN})$"
"""Matches the lower-case text of a month or a quarter, in Python, Arrow and SQL."""


def match_periods(texts: ArrowArray) -> BoolArray:
    """Return which `texts` are months or, if those are more, which are quarters."""
    masks = [
        match_regex(texts, f"(?i)^({pattern})$") for pattern in (_MONTH_PATTERN, _QUARTER_PATTERN)
    ]
    return max(masks, key=np.count_nonzero)


def are_unambiguous_periods(texts: ArrowArray) -> bool:
    """Return False if the periods in `texts` may be seasons (2011-12) or days (Dec-15)."""
    periods = pc.utf8_lower(texts).to_pylist()
    seasons = {
        f"{year}{separator}{(year + 1) % 100:02}"
        for year in range(2000, 2012)
        for separator in "-/"
    }
    if seasons.issuperset(periods):
        return False
    short_periods = [text for text in periods if re.fullmatch(_SHORT_MONTH_PATTERN, text)]
    numbers = {int(text[-2:]) for text in short_periods}
    if not numbers or min(numbers) == 0 or max(numbers) > 31:
        return True
    # Days of the month reach its end, or else stay within few months.
    has_month_cycle = max(numbers) < 28 and len({text[:3] for text in short_periods}) > 6
    return all("'" in text or ("-" in text and has_month_cycle) for text in short_periods)


def infer_period_notations(texts: ArrowArray, century_start: int) -> tuple[str, ...]:
    layouts = set()
    for text in list_shape_examples(texts.filter(from_numpy(match_periods(texts)))):
        numbers = re.findall("[0-9]+", text)
        role = "q" if "q" in text.lower() else "m"
        if len(numbers) == 1 and len(numbers[0]) == 5:
            layouts.add("QqYYYY")
        else:
            year_first = len(numbers) == 1 or len(numbers[0]) == 4
            layouts.add(format_layout(text, f"y{role}" if year_first else f"{role}y"))
    return complete_date_notations(layouts, century_start)
