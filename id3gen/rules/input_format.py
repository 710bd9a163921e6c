"""The `written as` clause of a column: the notations in which its text is read."""

import math
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache

from id3gen.rules.clock_notation import ClockNotation, parse_clock_notation
from id3gen.rules.date_notation import DateNotation, parse_date_notation
from id3gen.rules.number_notation import NumberNotation, parse_number_notation

FULL_CLOCK_NOTATION = "H:MM:SS"
"""Every clock format includes it, because engines and libraries print typed times that way."""


@dataclass(frozen=True)
class NumberFormat:
    notations: tuple[NumberNotation, ...]
    """In the order in which to try them. One of them matches digits without a unit."""

    @property
    def decimal_mark(self) -> str:
        return self.notations[0].decimal_mark

    @property
    def units(self) -> list[str]:
        return sorted({unit for notation in self.notations for unit in notation.units})

    def parse_text(self, text: str) -> float | None:
        values = (notation.parse_text(text) for notation in self.notations)
        return next((value for value in values if value is not None), None)


@dataclass(frozen=True)
class DateFormat:
    notations: tuple[DateNotation, ...]

    @property
    def period_months(self) -> int:
        """The number of months that one value spans, or 0 if it is a day."""
        return self.notations[0].period_months

    @property
    def date_order(self) -> str | None:
        return next(filter(None, (notation.date_order for notation in self.notations)), None)

    @property
    def century_start(self) -> int | None:
        """The earliest year that a two-digit year stands for, or None if no notation has one."""
        starts = (item.century_start for item in self.notations if "short_year" in item.fields)
        return next(starts, None)

    def with_century_start(self, century_start: int) -> DateFormat:
        return DateFormat(
            tuple(replace(item, century_start=century_start) for item in self.notations)
        )

    def parse_text(self, text: str) -> date | None:
        return next(filter(None, (notation.parse_text(text) for notation in self.notations)), None)

    def format_period(self, day: date) -> str | None:
        """Return the text of the month or quarter that starts on `day`, or None if none does."""
        texts = (item.format_date(day) for item in self.notations if item.period_months)
        return next((text for text in texts if self.parse_text(text) == day), None)


@dataclass(frozen=True)
class ClockFormat:
    notations: tuple[ClockNotation, ...]

    def parse_text(self, text: str) -> float | None:
        values = (notation.parse_text(text) for notation in self.notations)
        seconds = next((value for value in values if value is not None), math.inf)
        return seconds + 0.0 if math.isfinite(seconds) else None

    def format_seconds(self, seconds: float) -> str | None:
        """Return a text that is exactly `seconds`, or None if there is none."""
        texts = (notation.format_seconds(seconds) for notation in self.notations)
        return next((text for text in texts if self.parse_text(text) == seconds), None)


type InputFormat = NumberFormat | DateFormat | ClockFormat


@lru_cache(maxsize=2**10)
def parse_input_format(data_type: str, written_as: tuple[str, ...]) -> InputFormat:
    """Parse the notations in `written_as`. The message of a ValueError is for the user."""
    if data_type == "date":
        return _parse_date_format(written_as)
    if data_type != "number":
        raise ValueError("only a number or date column can be `written as` a notation")
    if any(map(parse_clock_notation, written_as)):
        return _parse_clock_format(written_as)
    return _parse_number_format(written_as)


def _require_notation[T](notation: T | None, text: str, examples: str) -> T:
    if notation is None:
        raise ValueError(f"expected a notation such as {examples}, but found {text[:80]!r}")
    return notation


def _parse_number_format(written_as: tuple[str, ...]) -> NumberFormat:
    examples = '"1.234,5", "$1,234.5", "1234.5%" or "H:MM:SS"'
    notations = [
        _require_notation(parse_number_notation(text), text, examples) for text in written_as
    ]
    if len({notation.decimal_mark for notation in notations}) > 1:
        raise ValueError("the notations have different decimal marks")
    if len({notation.is_fraction for notation in notations if notation.units == ("%",)}) > 1:
        raise ValueError("only some of the percentages are read as a fraction")
    if all(notation.requires_affixes for notation in notations):
        first = notations[0]
        notations.append(
            NumberNotation("", "", first.group_separator, first.decimal_mark, first.has_lakh_groups)
        )
    return NumberFormat(tuple(notations))


def _parse_date_format(written_as: tuple[str, ...]) -> DateFormat:
    examples = '"DD.MM.YYYY", "MM/DD/YY from 1930", "MMM-YYYY" or "YYYY-Qq"'
    notations = [
        _require_notation(parse_date_notation(text), text, examples) for text in written_as
    ]
    if len({notation.period_months for notation in notations}) > 1:
        raise ValueError("the notations mix days, months or quarters")
    if len({notation.date_order for notation in notations} - {None}) > 1:
        raise ValueError("the notations have the day and the month in different orders")
    if len({item.century_start for item in notations if "short_year" in item.fields}) > 1:
        raise ValueError("the notations have different centuries for two-digit years")
    return DateFormat(tuple(notations))


def _parse_clock_format(written_as: tuple[str, ...]) -> ClockFormat:
    if not {FULL_CLOCK_NOTATION, f"H{FULL_CLOCK_NOTATION}"} & set(written_as):
        written_as = (*written_as, FULL_CLOCK_NOTATION)
    examples = '"H:MM:SS", "M:SS", "H:MM AM" or "D days H:MM:SS"'
    notations = [
        _require_notation(parse_clock_notation(text), text, examples) for text in written_as
    ]
    fields = [notation.fields for notation in notations]
    if ["sign", "hours", "minutes"] in fields and ["sign", "minutes", "seconds"] in fields:
        raise ValueError("the notations H:MM and M:SS match the same text")
    return ClockFormat(tuple(notations))
