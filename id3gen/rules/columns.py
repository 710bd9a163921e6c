"""An input column of a rule set: its data type, categories and imputed values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from operator import itemgetter
from typing import Literal
lazy import calendar

from id3gen.rules.input_format import ClockFormat, DateFormat, InputFormat, parse_input_format
from id3gen.rules.text_matching import NULL_SPELLINGS
from id3gen.rules.value_sets import Categories, Category, Ranges, Value, ValueSet

DataType = Literal["number", "text", "boolean", "date"]
MonotonicDirection = Literal["increasing", "decreasing"]

EPOCH = date(1970, 1, 1)


def to_day_number(day: date) -> float:
    return float(day.toordinal() - EPOCH.toordinal())


def from_day_number(day_number: float) -> date:
    return EPOCH + timedelta(days=day_number)


def normalize_number(number: float) -> int | float:
    """Return `number` as an int if it is an integer within ±2**53, and otherwise as a float."""
    return int(number) if number == int(number) and abs(number) <= 2**53 else float(number)


@dataclass(frozen=True)
class Column:
    """A column declaration. Each cell is preprocessed in this order before a rule tests it:

    1. None, NULL, NaN and the empty string are missing values.
    2. Text listed in `spellings` is replaced by its mapped value, which may be missing (None).
       Other text in a number or date column is read in the notations of `written_as`.
    3. A missing value is imputed with `missing_as`, and text outside `categories` with
       `unseen_as`, if those are set. If the column abstains on the value, the row gets no class.
       Both imputation and abstention list the column in the row's `assumed`.
    """

    name: str
    data_type: DataType
    categories: tuple[str, ...] = ()
    missing_as: Value | None = None
    unseen_as: str | None = None
    spellings: tuple[tuple[str, Value | None], ...] = ()
    codes: tuple[float, ...] = ()
    """Sentinel values. Conditions include or exclude them as points, so scoring ignores this."""
    monotone: MonotonicDirection | None = None
    is_ordinal: bool = False
    """Whether this is a text column whose `categories` are in ascending order."""
    abstains_on_missing: bool = False
    """Whether a row with a missing value gets no class. It excludes `missing_as`."""
    abstains_on_unseen: bool = False
    """Whether a row with text outside `categories` gets no class. It excludes `unseen_as`."""
    written_as: tuple[str, ...] = ()
    """The notations of a number or date column's text, such as `1.234,5`. Empty for plain text."""

    def __hash__(self) -> int:
        """Hash `name` only: caches hash a column once per condition, and `categories` is long."""
        return hash(self.name)

    @property
    def is_ordered(self) -> bool:
        return self.data_type in ("number", "date")

    @property
    def input_format(self) -> InputFormat | None:
        return parse_input_format(self.data_type, self.written_as) if self.written_as else None

    @property
    def abstains(self) -> bool:
        return self.abstains_on_missing or self.abstains_on_unseen

    @property
    def intercepts_missing(self) -> bool:
        """Whether imputation or abstention keeps missing values from reaching the rules."""
        return self.missing_as is not None or self.abstains_on_missing

    @property
    def intercepts_unseen(self) -> bool:
        """Whether imputation or abstention keeps unseen categories from reaching the rules."""
        return self.unseen_as is not None or self.abstains_on_unseen

    @cached_property
    def unintercepted(self) -> Column:
        """This column as policy rules read it: with spellings, but no imputation or abstention."""
        return replace(
            self,
            missing_as=None,
            unseen_as=None,
            abstains_on_missing=False,
            abstains_on_unseen=False,
        )

    @cached_property
    def domain(self) -> ValueSet:
        """All values that can reach the rules after imputation and abstention."""
        allows_missing = not self.intercepts_missing
        if self.is_ordered:
            return Ranges(unbounded_below=True, missing=allows_missing)
        if self.data_type == "boolean":
            return Categories(frozenset({False, True}), missing=allows_missing)
        if not self.intercepts_unseen:
            return Categories(negated=True, missing=allows_missing)
        return Categories(frozenset(self.categories), missing=allows_missing)

    @cached_property
    def abstained_values(self) -> ValueSet:
        """The values, after spellings, for which a row gets no class."""
        present_values = ~self.domain if self.abstains_on_unseen else self.domain - self.domain
        return present_values.with_missing(self.abstains_on_missing)

    @cached_property
    def level_indexes(self) -> dict[Category, int]:
        """The position of each level of an ordinal column. Empty for any other column."""
        return {level: index for index, level in enumerate(self.categories) if self.is_ordinal}

    def add_null_markers(self) -> Column:
        """Apply `null markers mean missing`, which skips the categories and other spellings."""
        markers = set(NULL_SPELLINGS).difference(self.categories, dict(self.spellings))
        spellings = (*self.spellings, *dict.fromkeys(markers).items())
        return replace(self, spellings=tuple(sorted(spellings, key=itemgetter(0))))

    def sort_categories[T: Category](self, categories: Iterable[T]) -> list[T]:
        """Return the levels among `categories` in their declared order, then the rest sorted."""
        indexes = self.level_indexes
        return sorted(categories, key=lambda name: (indexes.get(name, len(indexes)), name))

    def find_level_bounds(self, values: Categories) -> tuple[str | None, str | None] | None:
        """Return the inclusive bounds of `values` if it is a run of two or more adjacent levels.

        A bound at the end of the scale is None, except that the whole scale has a lower bound.
        """
        if values.negated or len(values.members) < 2 or values.members - self.level_indexes.keys():
            return None
        indexes = sorted(map(self.level_indexes.__getitem__, values.members))
        if indexes[-1] - indexes[0] >= len(indexes):
            return None
        low, high = self.categories[indexes[0]], self.categories[indexes[-1]]
        if high == self.categories[-1]:
            return low, None
        return (low if indexes[0] else None), high

    def to_json_value(self, value: Value) -> str | bool | int | float:
        """Return `value` as a JSON scalar: a date as an ISO string, an integral float as an int."""
        if isinstance(value, str | bool):
            return value
        if self.data_type == "date":
            return from_day_number(value).isoformat()
        return normalize_number(value)

    def format_in_notation(self, value: Value) -> str | None:
        """Return `value` as the table writes it, if it is a month, a quarter or a clock time."""
        match self.input_format:
            case ClockFormat() as clock_format:
                return clock_format.format_seconds(float(value))
            case DateFormat() as date_format:
                return date_format.format_period(from_day_number(float(value)))
        return None

    def parse_in_notation(self, text: str) -> tuple[float, float] | None:
        """Invert `format_in_notation`: return the first and the last value that `text` spans."""
        match self.input_format:
            case ClockFormat() as clock_format:
                seconds = clock_format.parse_text(text)
                return None if seconds is None else (seconds, seconds)
            case DateFormat(period_months=1 | 3) as date_format:
                if first_day := date_format.parse_text(text):
                    year, month = first_day.year, first_day.month + date_format.period_months - 1
                    last_day = date(year, month, calendar.monthrange(year, month)[1])
                    return to_day_number(first_day), to_day_number(last_day)
        return None

    def find_codes(self, values: Ranges) -> list[float]:
        return [code for code in self.codes if code in values]

    def exclude_codes(self, values: Ranges) -> Ranges:
        """Return `values` as rule text states it: without the cuts that only isolate `codes`."""
        if not self.codes:
            return values
        return values.simplify_within(~Ranges.from_points(self.codes))
