"""Choose the hundred years in which a column's two-digit years lie."""

import re
from collections.abc import Collection
from itertools import pairwise

from id3gen.rules.date_notation import DEFAULT_CENTURY_START

_BIRTH_NAME_PATTERN = re.compile(
    r"(?i)birth|geburt|geboor|naissance|nacimiento|nascita|nascimento|sinh|出生|生年"
    r"|(?<![a-z])(?:born|d\.?o\.?b|bday)(?![a-z])"
)
_BIRTH_CENTURY_START = 1930
"""Not derived from today's date, so that the same table always gives the same rules."""
_MAX_ADJACENT_GAP = 15
"""Years that are this close belong to the same century."""


def is_birth_date_name(column_name: str) -> bool:
    return bool(_BIRTH_NAME_PATTERN.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", column_name)))


def choose_century_start(column_name: str, short_years: Collection[int]) -> int | None:
    """Return the earliest year that `short_years` may stand for, or None if that is ambiguous."""
    is_birth_date = is_birth_date_name(column_name)
    start = _BIRTH_CENTURY_START if is_birth_date else DEFAULT_CENTURY_START
    offsets = sorted({(year - start) % 100 for year in short_years})
    boundary_gap = offsets[0] + 100 - offsets[-1]
    inner_gap, later_offset = max(
        ((high - low, high) for low, high in pairwise(offsets)), default=(0, 0)
    )
    if boundary_gap > min(inner_gap - 1, _MAX_ADJACENT_GAP):
        return start
    # The years run across the boundary, as 48, 49, 50 and 51 do. Dates of birth are in the past.
    earlier_start = start - 100 + later_offset - inner_gap // 2
    return max(earlier_start, 1900) if is_birth_date and later_offset >= 70 else None
