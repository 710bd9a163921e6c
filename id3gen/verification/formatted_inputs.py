"""Test inputs in the notations of a column's `written as` clause."""

from collections.abc import Iterable, Iterator

from id3gen.analysis.domain_partition import MAX_DAY_NUMBER, MIN_DAY_NUMBER
from id3gen.rules.columns import Column, from_day_number, to_day_number
from id3gen.rules.input_format import ClockFormat, DateFormat, NumberFormat

# With a decimal comma or the month first, a plain parser misreads these.
_REVEALING_NUMBERS = (1_234.0, 1_234_567.5, -0.25)
_REVEALING_DAY_OFFSETS = (-365, -31, 31, 365)
_MAX_DIGITS = 12
"""With more, an engine's parser may be wrong in the last bit."""


def list_formatted_inputs(column: Column, thresholds: Iterable[float]) -> list[str]:
    """Return texts on and beside `thresholds` in each notation, or none for a plain column."""
    if (input_format := column.input_format) is None:
        return []
    offsets = (-1, 0, 1, *(_REVEALING_DAY_OFFSETS if column.data_type == "date" else ()))
    values = [threshold + offset for threshold in thresholds for offset in offsets]
    texts = dict.fromkeys(_iter_texts(column, [*values, *_REVEALING_NUMBERS]))
    return [text for text in texts if input_format.parse_text(text) is not None]


def parse_formatted_input(column: Column, text: str) -> float | None:
    """Return the value of one of `list_formatted_inputs`."""
    value = column.input_format.parse_text(text) if column.input_format else None
    return value if value is None or isinstance(value, float) else to_day_number(value)


def _iter_texts(column: Column, values: Iterable[float]) -> Iterator[str]:
    for value in values:
        rounded_value = float(f"{value:.{_MAX_DIGITS}g}")
        match column.input_format:
            case NumberFormat(notations) if abs(value) < 10**_MAX_DIGITS:
                yield from (notation.format_number(rounded_value) for notation in notations)
            case ClockFormat(notations) if abs(value) < 10**_MAX_DIGITS:
                yield from (notation.format_seconds(rounded_value) for notation in notations)
            case DateFormat(notations) if MIN_DAY_NUMBER <= value <= MAX_DAY_NUMBER:
                yield from (notation.format_date(from_day_number(value)) for notation in notations)
