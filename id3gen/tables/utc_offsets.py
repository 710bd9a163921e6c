"""Find how a timestamp's UTC offset moves its date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.tables.arrow_arrays import ArrowArray, from_numpy, match_regex, to_bool_array, to_numpy

UTC_OFFSET_PATTERN = r"[-+][0-9]{2}(:?[0-9]{2})?$"
_TIME_PATTERN = (
    r"(?i)[T:, ](?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::[0-9]{2}(?:[.,][0-9]+)?)? ?"
    r"(?P<period>[ap]?)m? ?(?P<sign>[-+])(?P<offset_hour>[0-9]{2}):?(?P<offset_minute>[0-9]{0,2})$"
)


def compute_utc_day_shifts(texts: ArrowArray) -> NDArray[np.float64]:
    """Return the days to add to the date in each of `texts` for its date in UTC."""
    return np.nan_to_num(compute_utc_minutes(texts) // (24 * 60))


def compute_utc_minutes(texts: ArrowArray) -> NDArray[np.float64]:
    """Return the minutes since midnight UTC of each text's date, or NaN if it has no offset."""
    minutes = np.full(len(texts), np.nan)
    has_offset = match_regex(texts, f":.*{UTC_OFFSET_PATTERN}")
    if not has_offset.any():
        return minutes
    fields = pc.extract_regex(texts.filter(from_numpy(has_offset)), _TIME_PATTERN)

    def read_number(name: str) -> NDArray[np.float64]:
        digits = pc.utf8_lpad(pc.struct_field(fields, name), 1, "0")
        return to_numpy(pc.cast(digits, pa.float64()), np.float64)

    def has_text(name: str, text: str) -> NDArray[np.bool_]:
        return to_bool_array(
            pc.match_substring(pc.struct_field(fields, name), text, ignore_case=True)
        )

    hours, is_pm = read_number("hour"), has_text("period", "p")
    hours = np.where(is_pm | has_text("period", "a"), hours % 12 + 12 * is_pm, hours)
    offset_minutes = 60 * read_number("offset_hour") + read_number("offset_minute")
    offset_minutes = np.where(has_text("sign", "-"), -offset_minutes, offset_minutes)
    minutes[has_offset] = 60 * hours + read_number("minute") - offset_minutes
    return minutes
