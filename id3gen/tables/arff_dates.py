"""Parse the values of an ARFF date attribute, whose format is that of Java's SimpleDateFormat."""

import re

import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from id3gen.tables.arrow_arrays import TEXT_TYPE, ArrowArray

_DIRECTIVES = {
    **{"yy": "%y", "y": "%Y", "YY": "%y", "Y": "%Y", "M": "%m", "MMM": "%b", "MMMM": "%B"},
    **{"d": "%d", "D": "%j", "E": "%a", "EEEE": "%A", "a": "%p", "H": "%H", "h": "%I"},
    **{"m": "%M", "s": "%S", "S": "%f"},
}
_FIELD_PATTERN = re.compile(r"'([^']*)'|( ?[zZX]+)|([a-zA-Z])\3*|%")
_TIME_ZONE_PATTERN = r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:Z|[A-Z]{3,5})?(?:[-+]\d\d(?::?\d\d)?)?"


def parse_arff_dates(texts: ArrowArray, java_format: str | None) -> ArrowArray:
    """Return `texts` as timestamps in their own time zones, with a null for an invalid date.

    Times of day and dates with two-digit years are returned as text, to be read as in CSV.
    """
    has_time_zone = java_format is None or any(
        field[1] for field in _FIELD_PATTERN.findall(java_format)
    )
    if has_time_zone:
        texts = pc.replace_substring_regex(texts, _TIME_ZONE_PATTERN + r"( |$)", r"\1\2")
    directives = _FIELD_PATTERN.sub(_translate_field, java_format) if java_format else "ISO8601"
    try:
        series = pd.to_datetime(texts.to_pandas(), format=directives, errors="coerce")
        timestamps = pa.array(series).cast(pa.timestamp("ms"), safe=False)
    except ValueError, re.PatternError:  # The format repeats a field, or has an unsupported one.
        timestamps = pa.nulls(len(texts), pa.timestamp("ms"))
    has_clock = not java_format or "%H" in directives or "%I" in directives
    if "%y" in directives:
        return pc.strftime(timestamps, "%d %b %y").cast(TEXT_TYPE)
    if java_format and has_clock and "%Y" not in directives:
        return pc.strftime(timestamps.cast(pa.timestamp("s"), safe=False), "%T").cast(TEXT_TYPE)
    return timestamps if has_clock else timestamps.cast(pa.date32())


def _translate_field(match: re.Match[str]) -> str:
    if match[1] is not None:
        return match[1].replace("%", "%%") or "'"
    if match[2]:
        return ""
    if letter := match[3]:
        return _DIRECTIVES.get(match[0][:4]) or _DIRECTIVES.get(letter, "%!")
    return "%%"
