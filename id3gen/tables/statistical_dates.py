"""Convert the numbers that SAS, SPSS and Stata display as dates, timestamps and times."""

import re
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.tables.arrow_arrays import ArrowArray, from_numpy, from_texts
from id3gen.tables.file_formats import StatisticalFormat

type _TemporalType = Literal["date", "timestamp", "time", "period"]

_SECONDS_PER_DAY = 86_400
_SAS_EPOCH_DAY, _SPSS_EPOCH_DAY = np.array(["1960", "1582-10-14"], "datetime64[D]").astype(np.int64)


class TemporalFormat(NamedTuple):
    pattern: str
    """Matches the display formats of this type."""
    temporal_type: _TemporalType
    units_per_cycle: int
    """The number of stored units in a day or, for a period, in a year."""
    epoch_day: int = _SAS_EPOCH_DAY
    """The day that is stored as 0, counted from 1970."""


_WIDTH = r"\d*\.?\d*$"
_SAS_FORMATS = (
    TemporalFormat(
        "(?:DATETIME|DATEAMPM|MDYAMPM|[BE]8601(?:D[NTXZ]|LX)|IS8601D[NTZ]|EURDFDT|NLDATM[A-Z]*"
        f"|DT(?:DATE|MONYY|WKDATX|YEAR|YYQC)){_WIDTH}",
        "timestamp",
        _SECONDS_PER_DAY,
    ),
    TemporalFormat(
        f"(?:TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(?:[BE]|IS)8601(?:T[MXZ]|LZ)|NLTIM(?:E|AP)){_WIDTH}",
        "time",
        _SECONDS_PER_DAY,
    ),
    TemporalFormat(
        "(?:DATE|(?:DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|(?:[BE]|IS)8601DA|MONYY|YYMON"
        "|WEEK(?:DAT[EX]|DAY|[UVW])|WORDDAT[EX]|JUL(?:IAN|DAY)|DAY|DOWNAME|MONNAME|MONTH|QTRR?|YEAR"
        f"|NLDATE[A-Z]*|EURDF(?:D[DEN]|DWN|M[NY]|W[DK]X)){_WIDTH}",
        "date",
        1,
    ),
)
_SPSS_FORMATS = (
    TemporalFormat(f"(?:DATETIME|YMDHMS){_WIDTH}", "timestamp", _SECONDS_PER_DAY, _SPSS_EPOCH_DAY),
    TemporalFormat(f"[DM]?TIME{_WIDTH}", "time", _SECONDS_PER_DAY),
    TemporalFormat(
        f"(?:[AEJS]?DATE|MOYR|QYR|WKYR){_WIDTH}", "date", _SECONDS_PER_DAY, _SPSS_EPOCH_DAY
    ),
)
_STATA_FORMATS = (
    TemporalFormat("%-?tc[hms:._ap]+$", "time", 1000 * _SECONDS_PER_DAY),
    TemporalFormat("%-?tc", "timestamp", 1000 * _SECONDS_PER_DAY),
    TemporalFormat("%-?t?d", "date", 1),
    TemporalFormat("%-?tw", "period", 52),
    TemporalFormat("%-?tm", "period", 12),
    TemporalFormat("%-?tq", "period", 4),
    TemporalFormat("%-?th", "period", 2),
)
_TEMPORAL_FORMATS: dict[StatisticalFormat, tuple[TemporalFormat, ...]] = {
    "sas7bdat": _SAS_FORMATS,
    "xport": _SAS_FORMATS,
    "sav": _SPSS_FORMATS,
    "por": _SPSS_FORMATS,
    "dta": _STATA_FORMATS,
}


def find_temporal_format(
    file_format: StatisticalFormat, display_format: str | None
) -> TemporalFormat | None:
    formats = _TEMPORAL_FORMATS[file_format]
    return next(
        (item for item in formats if re.match(item.pattern, display_format or "", re.I)), None
    )


def convert_temporal_numbers(
    numbers: NDArray[np.float64], temporal_format: TemporalFormat
) -> ArrowArray:
    """Return `numbers` as dates, timestamps, or text such as 13:05:00. A period is its start."""
    _, temporal_type, units_per_cycle, epoch_day = temporal_format
    is_missing = ~np.isfinite(numbers)
    # The bound prevents integer overflow. A value that reaches it is far beyond the year 9999.
    max_number = 10**5 * units_per_cycle * (1 if temporal_type == "period" else 365)
    numbers = np.where(is_missing, 0, numbers).clip(-max_number, max_number)
    if temporal_type == "period":
        years, periods = np.divmod(np.floor(numbers).astype(np.int64), units_per_cycle)
        is_weekly = units_per_cycle == 52
        months = 12 * (years - 10) + periods * (0 if is_weekly else 12 // units_per_cycle)
        days = months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
        days += 7 * periods * is_weekly
        return from_numpy(days.astype(np.int32), is_missing).view(pa.date32())
    if temporal_type == "date":
        days = np.floor(numbers / units_per_cycle) + epoch_day
        return from_numpy(days.astype(np.int32), is_missing).view(pa.date32())
    milliseconds = np.rint(numbers * (1000 * _SECONDS_PER_DAY / units_per_cycle)).astype(np.int64)
    if temporal_type == "timestamp":
        milliseconds += epoch_day * 1000 * _SECONDS_PER_DAY
        return from_numpy(milliseconds, is_missing).view(pa.timestamp("ms"))
    encoded = pc.dictionary_encode(from_numpy(milliseconds, is_missing))
    return from_texts(map(_format_time, encoded.dictionary.to_pylist())).take(encoded.indices)


def _format_time(milliseconds: int) -> str:
    minutes, remainder = divmod(abs(milliseconds), 60_000)
    text = f"{minutes // 60:02}:{minutes % 60:02}:{remainder / 1000:06.3f}".removesuffix(".000")
    return f"-{text}" if milliseconds < 0 else text
