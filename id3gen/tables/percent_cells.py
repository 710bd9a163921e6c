"""Convert the cells of a workbook that store 0.12 and display 12%."""

from dataclasses import replace

import numpy as np

from id3gen.rules.input_format import InputFormat, NumberFormat
from id3gen.rules.number_notation import FRACTION_SUFFIX
from id3gen.tables.arrow_arrays import is_text, match_regex
from id3gen.tables.options import PercentOption
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.typed_columns import NumericColumn

_PERCENT_NOTATION = "1234.5%"


def get_recorded_percent(input_format: InputFormat | None) -> PercentOption:
    """Return how training read 12%, or "auto" if `input_format` has no percentages."""
    if not isinstance(input_format, NumberFormat) or "%" not in input_format.units:
        return "auto"
    return "fraction" if any(item.is_fraction for item in input_format.notations) else "number"


def convert_percent_cells(
    column: NumericColumn, raw_column: RawColumn, percent: PercentOption
) -> NumericColumn:
    """Return the stored values in `column` on the scale `percent`, with its notation recorded."""
    if percent != "number":
        return replace(column, written_as=(_PERCENT_NOTATION + FRACTION_SUFFIX,))
    fractions, inverse = np.unique(column.values, return_inverse=True)
    # A spreadsheet displays 15 digits, and 100 * 0.07 is 7.000000000000001.
    values = np.array([float(f"{100 * value:.15g}") for value in fractions.tolist()])[inverse]
    if is_text(raw_column.values):  # A text cell such as 12% is already on this scale.
        values = np.where(match_regex(raw_column.values, "%"), column.values, values)
    return replace(column, values=values, written_as=(_PERCENT_NOTATION,))
