"""Recognize a column of times of day or durations, such as 17:30, 5:30 PM or 31:30:00."""

import pyarrow as pa
import pyarrow.compute as pc

from id3gen.tables.arrow_arrays import ArrowArray, BoolArray, match_regex

_SEXAGESIMAL = ":[0-5][0-9]"
_SECONDS = f"{_SEXAGESIMAL}([.][0-9]+)?"
_TWO_FIELDS = f"-?[0-9]{{1,4}}{_SECONDS}"
_THREE_FIELDS = f"-?[0-9]{{1,6}}{_SEXAGESIMAL}{_SECONDS}"
_PATTERN_BY_NOTATION = {
    "H:MM AM": f"(0?[1-9]|1[0-2]){_SEXAGESIMAL} ?[ap]m",
    "H:MM:SS AM": f"(0?[1-9]|1[0-2]){_SEXAGESIMAL}{_SECONDS} ?[ap]m",
    "H:MM:SS": _THREE_FIELDS,
    "D days H:MM:SS": f"-?[0-9]{{1,6}} days?,? [+]?[0-9]{{1,2}}{_SEXAGESIMAL}{_SECONDS}",
}
CLOCK_PATTERN = f"^({'|'.join([_TWO_FIELDS, *_PATTERN_BY_NOTATION.values()])})$"
"""Matches the lower-case text of a time of day or a duration, in Python, Arrow and SQL."""
UNAMBIGUOUS_CLOCK_NOTATIONS = tuple(_PATTERN_BY_NOTATION)


def has_clock_type(values: ArrowArray) -> bool:
    return bool(pa.types.is_time(values.type) or pa.types.is_duration(values.type))


def match_clock_times(texts: ArrowArray) -> BoolArray:
    return match_regex(texts, f"(?i){CLOCK_PATTERN}")


def infer_clock_notations(texts: ArrowArray) -> tuple[str, ...]:
    """Return the notations of `texts`, or none if 12:30 may be either H:MM or M:SS."""
    texts = pc.utf8_lower(texts)

    def has_match(pattern: str) -> bool:
        return bool(match_regex(texts, f"^({pattern})$").any())

    notations = [name for name, pattern in _PATTERN_BY_NOTATION.items() if has_match(pattern)]
    if has_match(_TWO_FIELDS):
        if has_match(f"-?[0-9]+{_SEXAGESIMAL}[.][0-9]+"):
            notations.insert(0, "M:SS")
        elif "H:MM:SS" not in notations or has_match(f"-?0+{_SEXAGESIMAL}{_SECONDS}"):
            notations.insert(0, "H:MM")
        elif has_match(f"(2[5-9]|[3-5][0-9]){_SEXAGESIMAL}") and not has_match(
            f"(2[5-9]|[3-9][0-9]|[0-9]{{3,}}){_SEXAGESIMAL}{_SECONDS}|([6-9][0-9]|[0-9]{{3,}}){_SEXAGESIMAL}"
        ):
            # 59:30 beside 1:02:03: only durations of an hour or more have hours.
            notations.insert(0, "M:SS")
        elif has_match(f"[0-9]{{2}}{_SEXAGESIMAL}{_SECONDS}"):
            notations.insert(0, "H:MM")
        else:
            return ()
    if has_match("(.* [+]?)?0[0-9]:.*"):
        return tuple(
            name.replace("H:", "HH:").replace("M:SS", "MM:SS", name == "M:SS") for name in notations
        )
    return tuple(notations)
