"""Read the --group and --time columns, which decide how rows are split and are not inputs."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.rules.text_matching import MISSING_MARKERS, normalize_text
from id3gen.tables.arrow_arrays import from_texts, is_text, to_bool_array, to_numpy
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.type_inference import MAX_CATEGORY_COUNT, convert_column, format_type_flag
from id3gen.tables.typed_columns import MISSING_CODE, GroupColumn, NumericColumn
from id3gen.tables.utc_offsets import compute_utc_minutes

SECONDS_PER_DAY = 86_400

_FIELD_SECONDS = np.array([3600.0, 60.0, 1.0])
_TIME_OF_DAY_PATTERN = (
    r"(?i)[T: ](?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2}))?"
    r"(?:[.,][0-9]+)? ?(?P<half>[ap]m)?"
)


def list_missing_group_texts(options: ReadOptions, distinct_count: int) -> list[str]:
    """Return the texts that are missing values in a group column with `distinct_count` values."""
    texts = {"", *map(normalize_text, options.missing)}
    # Among many ids, NA is a placeholder. Among a few regions, it may be North America.
    if distinct_count > MAX_CATEGORY_COUNT:
        for marker in MISSING_MARKERS:
            texts |= {marker, marker.upper(), marker.title()}
    return sorted(texts)


def read_groups(raw_column: RawColumn, options: ReadOptions) -> GroupColumn:
    texts = raw_column.trimmed_values
    missing_texts = from_texts(list_missing_group_texts(options, len(texts)))
    ranks = to_numpy(pc.rank(texts, tiebreaker="dense"), np.int32)
    codes = np.where(to_bool_array(pc.is_in(texts, missing_texts)), MISSING_CODE, ranks)
    return GroupColumn(raw_column.name, np.append(codes, MISSING_CODE).take(raw_column.codes))


def read_times(
    raw_column: RawColumn, format_detector: FormatDetector, data_type: str | None
) -> tuple[NumericColumn, list[str]]:
    """Return the column, with dates as seconds since 1970-01-01, and its summary lines."""
    column, messages = convert_column(raw_column, format_detector, data_type)
    if not isinstance(column, NumericColumn):
        raise build_time_type_error(raw_column, column.data_type)
    if column.data_type == "date":
        column = replace(column, values=convert_to_seconds(raw_column, column.values))
    return column, messages


def build_time_type_error(raw_column: RawColumn, data_type: str) -> Id3genError:
    return raw_column.build_error(
        f"--time takes a date, timestamp or number column, but this one was read as {data_type}. "
        f"If it has dates, {format_type_flag(raw_column, 'date')} reports the invalid value."
    )


def convert_to_seconds(raw_column: RawColumn, days: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the `days` of a date column as seconds, including each cell's time of day."""
    return days * SECONDS_PER_DAY + _read_time_of_day(raw_column)


def _read_time_of_day(raw_column: RawColumn) -> NDArray[np.float64]:
    """Return each cell's seconds since midnight, in UTC if it has a zone. A date has 0."""
    values = raw_column.decoded_values
    if pa.types.is_timestamp(values.type):
        values = pc.cast(values, pa.timestamp(values.type.unit))
        fields = [
            to_numpy(extract(values), np.int64) for extract in (pc.hour, pc.minute, pc.second)
        ]
        return np.asarray(_FIELD_SECONDS @ fields)
    if not is_text(values):
        return np.zeros(len(values))
    matches = pc.extract_regex(raw_column.trimmed_values, _TIME_OF_DAY_PATTERN)
    hour, minute, second = (
        to_numpy(
            pc.cast(pc.utf8_lpad(pc.struct_field(matches, name), 1, "0"), pa.int32()), np.int32
        )
        for name in ("hour", "minute", "second")
    )
    is_am, is_pm = (
        to_bool_array(pc.starts_with(pc.struct_field(matches, "half"), half, ignore_case=True))
        for half in ("am", "pm")
    )
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    utc_minutes = compute_utc_minutes(raw_column.trimmed_values) % (24 * 60)
    minutes = np.where(np.isnan(utc_minutes), 60 * hour + minute, utc_minutes)
    return np.append(60 * minutes + second, 0).take(raw_column.codes)
