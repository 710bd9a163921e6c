"""Make the table reader follow the formats that a rule set records, where a table is ambiguous."""

import copy
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from id3gen.rules.columns import Column
from id3gen.rules.input_format import (
    ClockFormat,
    DateFormat,
    InputFormat,
    NumberFormat,
    parse_input_format,
)
from id3gen.tables.clock_detection import UNAMBIGUOUS_CLOCK_NOTATIONS
from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.format_detection import FormatDetector, FormatSetting
from id3gen.tables.number_parser import is_currency


def record_formats(format_detector: FormatDetector, inputs: Mapping[str, Column]) -> FormatDetector:
    """Return a detector that knows the formats of `inputs`, which are by the table's names."""
    recorded_formats: dict[tuple[FormatSetting, str], str] = {}
    for name, column in inputs.items():
        match column.input_format:
            case NumberFormat(decimal_mark=decimal_mark):
                recorded_formats["decimal", name] = "comma" if decimal_mark == "," else "point"
            case DateFormat(date_order="dmy" | "mdy" as order):
                recorded_formats["date_order", name] = order
    return replace(format_detector, detected_formats={}, recorded_formats=recorded_formats)


def apply_recorded_options(format_detector: FormatDetector, column: Column) -> FormatDetector:
    """Return a detector with the options that `column` was trained with, unless they are set."""
    options = format_detector.options
    match column.input_format:
        case NumberFormat(notations=notations, units=units):
            # A single currency stays undeclared, so that a second one is still an error.
            signs = [unit for unit in units if unit == "%" or is_currency(unit)]
            is_single_sign = len(signs) == 1
            units = [unit for unit in units if unit not in signs or not is_single_sign]
            options = copy.replace(options, unit=(*options.unit, *units))
            if "%" in signs and options.percent == "auto":
                if any(notation.is_fraction for notation in notations):
                    options = copy.replace(options, percent="fraction")
                elif not all(notation.units for notation in notations):
                    options = copy.replace(options, percent="number")
        case DateFormat(date_order="ymd") if options.date_order == "auto":
            options = copy.replace(options, date_order="ymd")
        case _:
            return format_detector
    return replace(format_detector, options=options)


def build_reading_format(column: Column) -> InputFormat | None:
    """Return the format of `column`, with every clock notation that has only one meaning."""
    if isinstance(column.input_format, ClockFormat):
        return parse_input_format("number", (*column.written_as, *UNAMBIGUOUS_CLOCK_NOTATIONS))
    return column.input_format


def describe_format_change(converter: ColumnConverter) -> Iterator[str]:
    """Yield a summary line if the converted column showed another format than the recorded one."""
    format_detector, name = converter.format_detector, converter.raw_column.name
    for key, recorded_format in format_detector.recorded_formats.items():
        detected_format = format_detector.detected_formats.get(key, recorded_format)
        if key[1] == name and detected_format != recorded_format:
            yield (
                f"{name!r} is not written as in the training data ({key[0].replace('_', ' ')} "
                f"{detected_format}, not {recorded_format}), so generated code would misread it."
            )


def check_thousands_separator(
    converter: ColumnConverter, values: NDArray[np.float64], thresholds: Collection[float]
) -> None:
    """Raise an error if a loader seems to have stored the text 47.840 as the fraction 47.84."""
    raw_column, format_detector = converter.raw_column, converter.format_detector
    key: tuple[FormatSetting, str] = ("decimal", raw_column.name)
    if (
        format_detector.recorded_formats.get(key) != "comma"
        or format_detector.options.decimal == "point"
        or not (
            pa.types.is_floating(raw_column.decoded_values.type)
            or format_detector.detected_formats.get(key) == "point"
        )
        or 2 * sum(abs(threshold) >= 1000 for threshold in thresholds) <= len(thresholds)
        or (np.abs(values) >= 1000).any()
    ):
        return
    # The tolerance allows for 32-bit floats.
    has_third_decimal = np.abs(values - values.round(2)) > 1e-4
    if has_third_decimal.any():
        raise raw_column.build_cell_error(
            "the values are all below 1,000, unlike the thresholds in the rules, and the training "
            "data wrote 1,000 as 1.000. A loader seems to have read that point as a decimal mark. "
            "Load the column as text, or confirm the values with --decimal point.",
            int(has_third_decimal.argmax()),
        )
