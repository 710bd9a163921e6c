"""Read a column's distinct texts as dates, and find the notations that they are written in."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.rules.date_notation import DEFAULT_CENTURY_START
from id3gen.rules.input_format import DateFormat, parse_input_format
from id3gen.tables.arrow_arrays import from_numpy, match_regex, to_numpy
from id3gen.tables.date_parser import (
    convert_numbers_to_days,
    list_short_years,
    parse_dates,
    parse_formatted_dates,
)
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.notation_inference import (
    ISO_DATE_PATTERN,
    infer_date_notations,
    select_shape_examples,
)
from id3gen.tables.period_detection import infer_period_notations
from id3gen.tables.raw_column import RawColumn

type DaysAndNotations = tuple[NDArray[np.float64], tuple[str, ...]]
"""A day number, or NaN, for each distinct text, and the notations of a training column."""


@dataclass(frozen=True, eq=False)
class DateReader:
    raw_column: RawColumn
    format_detector: FormatDetector
    recorded_format: DateFormat | None
    infers_format: bool
    messages: list[str] = field(default_factory=list)

    def read_days(self, order: str) -> DaysAndNotations:
        raw_column, texts = self.raw_column, self.raw_column.trimmed_values
        if match_regex(raw_column.distinct_values, ISO_DATE_PATTERN).all():
            return parse_dates(texts)[order], ()
        century_start = self._resolve_century_start(lambda start: parse_dates(texts, start)[order])
        days_by_order = parse_dates(texts, century_start)
        days = days_by_order[order]
        is_recorded = self.recorded_format and self.recorded_format.date_order == order
        if not is_recorded and not all(
            np.array_equal(days, other, equal_nan=True) for other in days_by_order.values()
        ):
            self.messages.append(f"Read the dates in {raw_column.name!r} in the order {order}.")
        is_number = np.isnan(days) & match_regex(texts, r"^[0-9]+(\.[0-9]+)?$")
        numbers = pc.cast(texts.filter(from_numpy(is_number)), pa.float64())
        days[is_number] = convert_numbers_to_days(to_numpy(numbers, np.float64))
        if self.recorded_format and self.recorded_format.date_order in (None, order):
            date_format = self.recorded_format.with_century_start(century_start)
            formatted_days = parse_formatted_dates(texts, date_format)
            days = np.where(np.isnan(formatted_days), days, formatted_days)
        if not self.infers_format:
            return days, ()
        examples = select_shape_examples(raw_column.distinct_values, days)
        return days, infer_date_notations(examples, order, century_start)

    def read_periods(self) -> DaysAndNotations:
        """Read a training column of months or quarters."""
        texts = self.raw_column.trimmed_values

        def parse_periods(century_start: int) -> NDArray[np.float64]:
            date_format = parse_input_format("date", infer_period_notations(texts, century_start))
            assert isinstance(date_format, DateFormat)
            return parse_formatted_dates(texts, date_format)

        century_start = self._resolve_century_start(parse_periods)
        return parse_periods(century_start), infer_period_notations(texts, century_start)

    def _resolve_century_start(self, parse_days: Callable[[int], NDArray[np.float64]]) -> int:
        """Return the earliest year that a two-digit year stands for, which `parse_days` takes."""
        raw_column, options = self.raw_column, self.format_detector.options
        if options.century_start is not None:
            return options.century_start
        if self.recorded_format and self.recorded_format.century_start:
            return self.recorded_format.century_start
        # Rules that record no format keep the century in which they were trained.
        is_unrecorded = not (self.infers_format or self.recorded_format)
        if is_unrecorded or match_regex(raw_column.trimmed_values, "^[^:]*[0-9]{4}").all():
            return DEFAULT_CENTURY_START
        short_years = list_short_years(parse_days(2000), parse_days(2400))
        century_start = self.format_detector.detect_century_start(raw_column, short_years)
        if short_years:
            self.messages.append(
                f"Read the two-digit years in {raw_column.name!r} as {century_start} to "
                f"{century_start + 99}."
            )
        return century_start
