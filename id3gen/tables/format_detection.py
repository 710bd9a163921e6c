"""Detect a column's decimal mark and date order, or raise an error if they are ambiguous."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.rules.date_notation import DEFAULT_CENTURY_START, MONTH_NAMES
from id3gen.tables.arrow_arrays import BoolArray, is_text, match_regex
from id3gen.tables.century_detection import choose_century_start
from id3gen.tables.date_parser import DATE_ORDERS, parse_dates
from id3gen.tables.number_parser import AMBIGUOUS_NUMBER_PATTERN, match_numbers
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.table import Table
from id3gen.tables.text_normalization import quote_for_message

type FormatSetting = Literal["decimal", "date_order"]

_POINT_CURRENCY_PATTERN = "^[-(]?[$£¥₹]"
"""Matches amounts that have a decimal point by convention."""
_SAMPLE_ROW_COUNT = 1_000
_MIN_MARGIN_FRACTION = 0.05
"""The best format's margin, as a fraction of the ambiguous rows, so that a typo cannot decide."""
_MIN_OVERRIDE_FRACTION = 0.25
"""The same for a format that contradicts the one of the training data."""


class FormatEvidence(NamedTuple):
    """Masks over a column's distinct values. A format is a decimal mark or a date order."""

    is_parsable_by_format: dict[str, BoolArray]
    is_ambiguous: BoolArray
    """Whether two formats parse the value with different results."""

    @property
    def is_parsable(self) -> BoolArray:
        """Whether any format parses the value."""
        return np.any(list(self.is_parsable_by_format.values()), axis=0)

    def find_other_formats(self, format_name: str) -> BoolArray:
        """Return which values are parsable only in a format other than `format_name`."""
        return self.is_parsable & ~self.is_parsable_by_format[format_name]

    def choose_format(
        self, raw_column: RawColumn, recorded_format: str | None = None
    ) -> str | None:
        """Return the format that parses the most rows, or None if its margin is too small."""
        row_counts = {
            format_name: raw_column.row_counts[is_parsable].sum()
            for format_name, is_parsable in self.is_parsable_by_format.items()
        }
        best, second_best = sorted(row_counts, key=row_counts.__getitem__, reverse=True)[:2]
        margin = row_counts[best] - row_counts[second_best]
        ambiguous_count = raw_column.row_counts[self.is_ambiguous].sum()
        if recorded_format not in (None, best) and ambiguous_count:
            return (
                best if margin > 1 and margin >= _MIN_OVERRIDE_FRACTION * ambiguous_count else None
            )
        return best if margin > 0 and margin >= _MIN_MARGIN_FRACTION * ambiguous_count else None


@dataclass(frozen=True, eq=False)
class FormatDetector:
    """Detects formats and caches them, so that every batch of a column uses the same format."""

    options: ReadOptions
    table: Table | None = None
    detected_formats: dict[tuple[FormatSetting, str], str] = field(default_factory=dict)
    """The format for each setting and column name."""
    recorded_formats: Mapping[tuple[FormatSetting, str], str] = field(default_factory=dict)
    """The formats of the training data, in which ambiguous values are read."""
    clock_notations: dict[str, tuple[str, ...]] = field(default_factory=dict)
    century_starts: dict[str, int] = field(default_factory=dict)

    @property
    def _has_semicolons(self) -> bool:
        return self.table is not None and self.table.separator == ";"

    def collect_number_evidence(self, raw_column: RawColumn) -> FormatEvidence:
        texts = raw_column.trimmed_values
        matches = match_numbers(texts, self.options.unit)
        matches_both = matches["point"] & matches["comma"]
        return FormatEvidence(matches, matches_both & match_regex(texts, AMBIGUOUS_NUMBER_PATTERN))

    def collect_date_evidence(self, raw_column: RawColumn) -> FormatEvidence:
        days = parse_dates(raw_column.trimmed_values)
        orders = DATE_ORDERS if self.options.date_order == "ymd" else ("dmy", "mdy")
        matches = {order: ~np.isnan(days[order]) for order in orders}
        matches_both = matches["dmy"] & matches["mdy"]
        return FormatEvidence(matches, matches_both & (days["dmy"] != days["mdy"]))

    def allows_decimal_point(self, column_name: str) -> bool:
        key: tuple[FormatSetting, str] = ("decimal", column_name)
        detected_mark = self.detected_formats.get(key) or self.recorded_formats.get(key)
        return "comma" not in (self.options.decimal, detected_mark)

    def detect_decimal_mark(self, raw_column: RawColumn, evidence: FormatEvidence) -> str:
        if self.options.decimal != "auto":
            return self.options.decimal
        default_mark = (
            self._guess_decimal_mark(raw_column, evidence) if evidence.is_ambiguous.any() else None
        )
        if mark_name := self._detect_format(
            "decimal", raw_column, evidence, self.collect_number_evidence, default_mark
        ):
            return mark_name
        raise _build_ambiguity_error(
            raw_column,
            evidence,
            "has either a decimal mark or a thousands separator. "
            "Specify the file's decimal mark with --decimal point or --decimal comma.",
        ).with_remedy(decimal="comma" if self._has_semicolons else "point")

    def guess_table_mark(self, raw_column: RawColumn) -> str:
        """Return the likely decimal mark of a column whose values have none, such as 30 €."""
        if self.options.decimal != "auto":
            return self.options.decimal
        if mark_name := self.detected_formats.get(("decimal", raw_column.name)):
            return mark_name
        marks = set(self._choose_sample_formats("decimal", self.collect_number_evidence).values())
        return marks.pop() if len(marks) == 1 else "point"

    def detect_century_start(self, raw_column: RawColumn, short_years: set[int]) -> int:
        """Return the earliest year that the two-digit `short_years` of a training column mean."""
        if not short_years:
            return self.century_starts.get(raw_column.name, DEFAULT_CENTURY_START)
        if (century_start := choose_century_start(raw_column.name, short_years)) is None:
            raise raw_column.build_error(
                "its two-digit years may be in either century. Specify the earliest year that "
                "they can stand for, as in --century-start 1930."
            ).with_remedy(century_start=1930)
        return self.century_starts.setdefault(raw_column.name, century_start)

    def detect_date_order(self, raw_column: RawColumn, evidence: FormatEvidence) -> str:
        if self.options.date_order != "auto":
            return self.options.date_order
        if order := self._detect_format(
            "date_order", raw_column, evidence, self.collect_date_evidence, None
        ):
            return order
        raise _build_date_order_error(raw_column, evidence)

    def _detect_format(
        self,
        setting: FormatSetting,
        raw_column: RawColumn,
        evidence: FormatEvidence,
        collect_evidence: Callable[[RawColumn], FormatEvidence],
        default_format: str | None,
    ) -> str | None:
        """Try the cache, `evidence`, the rules, other columns, `default_format`, all batches."""
        cache_key = (setting, raw_column.name)
        recorded_format = self.recorded_formats.get(cache_key)
        format_name = self.detected_formats.get(cache_key) or evidence.choose_format(
            raw_column, recorded_format
        )
        if not format_name and not evidence.is_ambiguous.any():
            return recorded_format or next(iter(evidence.is_parsable_by_format))
        if not format_name and recorded_format:
            format_name = self._confirm_recorded_format(setting, recorded_format, collect_evidence)
            if format_name == "comma" and self._may_hold_typed_numbers(raw_column, evidence):
                format_name = None
            # A recorded point may be only the default, which a file with semicolons contradicts.
            if format_name == "point" and not default_format and self._has_semicolons:
                sample_formats = self._choose_sample_formats(setting, collect_evidence)
                format_name = "point" if "point" in sample_formats.values() else None
        elif not format_name:
            table_formats = set(self._choose_sample_formats(setting, collect_evidence).values())
            format_name = table_formats.pop() if len(table_formats) == 1 else default_format
        if not format_name:
            batch_formats = (
                collect_evidence(batch).choose_format(batch)
                for batch in self._iter_column_batches(raw_column.name)
            )
            format_name = next(filter(None, batch_formats), None)
        if format_name:
            self.detected_formats[cache_key] = format_name
        return format_name

    def _confirm_recorded_format(
        self,
        setting: FormatSetting,
        recorded_format: str,
        collect_evidence: Callable[[RawColumn], FormatEvidence],
    ) -> str | None:
        """Return `recorded_format`, unless other columns show that the table is in another one."""
        sample_formats = self._choose_sample_formats(setting, collect_evidence)
        # A column that the training data wrote in the same way says nothing about a change.
        changed_formats = {
            name: format_name
            for name, format_name in sample_formats.items()
            if format_name != self.recorded_formats.get((setting, name))
        }
        if recorded_format in sample_formats.values() or not changed_formats:
            return recorded_format
        return next(
            (
                changed_formats[name]
                for name in changed_formats
                if (setting, name) in self.recorded_formats
            ),
            None,
        )

    def _may_hold_typed_numbers(self, raw_column: RawColumn, evidence: FormatEvidence) -> bool:
        """Return whether 26.691 may be a number cell that became text beside a cell such as NA."""
        return (
            (self.table is None or self.table.separator is None)
            and not evidence.is_parsable.all()
            and not match_regex(
                raw_column.trimmed_values, "[0-9],|[.][0-9]*0$|[0-9][.].*[^0-9]"
            ).any()
        )

    def _choose_sample_formats(
        self, setting: FormatSetting, collect_evidence: Callable[[RawColumn], FormatEvidence]
    ) -> dict[str, str]:
        """Return the format of each column whose first rows show one, by column name."""
        return {
            sample.name: format_name
            for sample in self._column_samples
            if (evidence := collect_evidence(sample)).is_parsable.mean() > 0.8
            and (
                format_name := evidence.choose_format(
                    sample, self.recorded_formats.get((setting, sample.name))
                )
            )
        }

    def _guess_decimal_mark(self, raw_column: RawColumn, evidence: FormatEvidence) -> str | None:
        """Return the mark that convention implies for 1,234 or 1.234, or None if there is none."""
        texts, is_ambiguous = raw_column.trimmed_values, evidence.is_ambiguous
        if match_regex(texts, _POINT_CURRENCY_PATTERN)[is_ambiguous].all():
            return "point" if match_regex(texts, ",")[is_ambiguous].all() else None
        separator = self.table.separator if self.table else None
        if separator == ";":
            return None
        # Decimals have either a fixed length or no trailing zeros, so a column with 950 and 1.200
        # uses a thousands separator.
        has_small_integer = match_regex(texts, "^[^0-9]*[1-9][0-9]{0,2}[^0-9]*$").any()
        has_trailing_zero = match_regex(texts, "0[^0-9]*$")[is_ambiguous]
        has_thousands_separator = has_trailing_zero.any() and (
            has_small_integer or (has_trailing_zero.all() and is_ambiguous.sum() > 2)
        )
        if not match_regex(texts, ",")[is_ambiguous].any():
            return None if has_thousands_separator else "point"
        return "point" if has_thousands_separator and separator == "," else None

    @cached_property
    def _column_samples(self) -> list[RawColumn]:
        """The first rows of each non-empty column that is stored as text."""
        if self.table is None:
            return []
        columns = next(self.table.read_batches(range(len(self.table.names)))).columns
        samples = [
            RawColumn(name, values[:_SAMPLE_ROW_COUNT])
            for name, values in zip(self.table.names, columns, strict=True)
            if is_text(values)
        ]
        return [sample for sample in samples if len(sample.distinct_values)]

    def _iter_column_batches(self, column_name: str) -> Iterator[RawColumn]:
        if self.table is not None:
            for batch in self.table.read_batches([self.table.names.index(column_name)]):
                yield RawColumn(column_name, batch.columns[0])


def _build_date_order_error(raw_column: RawColumn, evidence: FormatEvidence) -> Id3genError:
    """Offer both readings. The remedy reads 1/1/85, 2/1/85, 3/1/85 as monthly dates."""
    days_by_order = parse_dates(raw_column.trimmed_values)
    code = raw_column.find_first_code(evidence.is_ambiguous)
    readings = []
    for order in ("dmy", "mdy"):
        example = days_by_order[order][code].astype("datetime64[D]").item()
        month_name = MONTH_NAMES[example.month - 1].title()
        readings.append(f"--date-order {order} reads it as {example.day} {month_name}")
    mdy_dates = days_by_order["mdy"][evidence.is_ambiguous].astype("datetime64[D]")
    has_constant_day = not np.ptp((mdy_dates - mdy_dates.astype("datetime64[M]")).astype(int))
    is_monthly = has_constant_day and len(np.unique(mdy_dates)) > 1
    message = f"has either the day or the month first. {', and '.join(readings)}."
    error = _build_ambiguity_error(raw_column, evidence, message)
    return error.with_remedy(date_order="mdy" if is_monthly else "dmy")


def _build_ambiguity_error(
    raw_column: RawColumn, evidence: FormatEvidence, message: str
) -> Id3genError:
    code = raw_column.find_first_code(evidence.is_ambiguous)
    return raw_column.build_error(f"{quote_for_message(raw_column.get_text(code))} {message}", code)
