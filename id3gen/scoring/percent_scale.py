"""Reject percentages whose scale, 12 or 0.12, may differ from that of the rules' thresholds."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.percent_cells import get_recorded_percent

_REMEDY = "Specify whether 12% is 0.12 or 12 with --percent fraction or --percent number."
_MIN_SCALE_GAP = 10
"""The factor between all values and all thresholds from which their scales may differ."""


def check_percent_scale(
    converter: ColumnConverter, values: NDArray[np.float64], thresholds: Collection[float]
) -> None:
    """Raise an error unless `--percent`, the rules or the range of `values` settles the scale."""
    raw_column, has_sign = converter.raw_column, "%" in converter.units
    recorded_percent = get_recorded_percent(converter.input_format)
    is_percentage = has_sign or raw_column.is_percent_formatted
    # Percentages need no check if the rules record a scale, nor do other numbers if they do not.
    if converter.format_detector.options.percent != "auto" or is_percentage == (
        recorded_percent != "auto"
    ):
        return
    magnitudes = np.abs(values[np.isfinite(values)])
    if not thresholds or not len(magnitudes):
        return
    min_value, max_value = magnitudes.min(), magnitudes.max()
    max_threshold = max(map(abs, thresholds))
    has_range = min_value < max_value
    min_threshold = min(filter(None, map(abs, thresholds)), default=0)
    are_too_small = has_range and _MIN_SCALE_GAP * max_value < min_threshold <= 100 * max_value
    are_too_large = has_range and _MIN_SCALE_GAP * max_threshold < min_value <= 100 * max_threshold
    if has_sign and max_threshold <= 1:
        message = f"the values are percentages, but no threshold in the rules exceeds 1. {_REMEDY}"
    elif has_sign and are_too_large:
        message = f"the values are percentages, but far above every threshold. {_REMEDY}"
    elif not has_sign and is_percentage and (are_too_small or max_threshold > max(1, max_value)):
        message = (
            "the cells are formatted as percentages, which the file stores as fractions, but a "
            f"threshold in the rules exceeds all of them. {_REMEDY}"
        )
    elif not is_percentage and are_too_small and max_value <= 1:
        message = (
            "the values look like fractions, but the rules read 12% as 12. "
            "Multiply them by 100, or confirm that they are percentages with --percent number."
        )
    else:
        return
    raise raw_column.build_cell_error(message, int(np.nanargmax(values)))
