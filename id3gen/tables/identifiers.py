"""Decide from a column's name and value-free summary whether it identifies people or records."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pyarrow as pa

from id3gen.tables.arrow_arrays import is_numeric, is_text
from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.column_names import (
    NameHint,
    classify_column_name,
    is_key_name,
    is_row_id_name,
    may_name_codes,
    may_name_count,
)
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.type_inference import (
    MAX_CATEGORY_COUNT,
    are_invalid_values_errors,
    describe_mixed_values,
    is_zero_padding_rare,
)
from id3gen.tables.value_forms import (
    ALPHANUMERIC_FORMS,
    UNMISTAKABLE_FORMS,
    ValueForm,
    build_form_patterns,
)
from id3gen.tables.value_summary import (
    MAGNITUDES_PER_DIGIT,
    FormCounts,
    ValueSummary,
    estimate_number_summary,
    summarize_numbers,
    summarize_texts,
)


class IdentifierKind(StrEnum):
    """Why a column is an identifier, in the words of the summary."""

    ROW_ID = "row ids"
    EMAIL_ADDRESS = "e-mail addresses"
    NETWORK_ADDRESS = "network addresses"
    STREET_ADDRESS = "street addresses"
    COORDINATES = "exact coordinates"
    IBAN = "bank account numbers"
    HASH = "UUIDs or hashes"
    LONG_DIGITS = "phone, card or similar numbers"
    PERSON_NAME = "people's names"
    RARE_CODE = "codes that few rows share"
    LONG_CODE = "serial numbers"
    NAMED = "ids, by its name"
    ALIAS = "one value per id in another column"
    PERSONAL = "one sex, age or similar attribute per value, as a person has"
    FREE_TEXT = "free text"
    TIMESTAMP = "timestamps in an unsupported notation"


DETECTED_TYPES = (None, "text", "number")
"""The values of --type with which a column can be an identifier."""

_MIN_DISTINCT_COUNT = 5
"""Fewer values than this are identifiers only if their form or the column's name proves it."""
_UNIQUE_FRACTION = 0.95
_MIN_FILTERED_COUNTER_ROWS = 100
_MAX_ROWS_PER_KEY = 20
"""A key of unknown things, such as `widget_id`, is a feature if more rows share each value."""
_CODE_FORMS = (
    ValueForm.INTEGER,
    ValueForm.ZERO_PADDED,
    ValueForm.LONG_DIGITS,
    ValueForm.LONG_CODE,
    ValueForm.CODE,
)
_TIMESTAMP_MAGNITUDES = (range(90, 93), range(120, 123), range(150, 153), (113,), (133,))
"""Unix time in seconds, milliseconds and microseconds, and yyyymmddhhmm with optional seconds."""
_PREFIX_LENGTH = 1_000


@dataclass(frozen=True)
class ColumnEvidence:
    """What is known about a column without its values."""

    name: str
    summary: ValueSummary
    requested_type: str | None = None
    is_only_column: bool = False
    is_categorical: bool = False
    """Whether the table stores the column as categories of text."""

    @cached_property
    def identifier_kind(self) -> IdentifierKind | None:
        if not self.totals.distinct_count:
            return None
        if kind := self._match_form():
            return kind
        return self._match_numbers() if self.is_quantity else self._match_text()

    @cached_property
    def exclusion_kind(self) -> IdentifierKind | None:
        """Why training leaves the column out: it identifies, or rules could list an address."""
        addresses = self.summary.count_forms([ValueForm.EMAIL_ADDRESS])
        is_listed = not self._has_many_values or addresses.max_row_count >= MIN_LISTED_ROW_COUNT
        if addresses.row_count and is_listed and not self.is_quantity:
            return self.identifier_kind or IdentifierKind.EMAIL_ADDRESS
        return self.identifier_kind

    @cached_property
    def is_quantity(self) -> bool:
        """Whether type inference will read the values as numbers or dates, or raise an error."""
        if self.requested_type == "text" or (self.is_categorical and self._has_real_categories()):
            return False
        count_forms, totals = self.summary.count_forms, self.totals
        numbers = count_forms([ValueForm.INTEGER, ValueForm.ZERO_PADDED, ValueForm.NUMBER])
        padded_count = count_forms([ValueForm.ZERO_PADDED]).row_count
        if padded_count and self.requested_type is None:
            min_digits, max_digits = self._digit_counts
            if min_digits == max_digits or not is_zero_padding_rare(
                padded_count, numbers.row_count, numbers.distinct_count
            ):
                return False
        candidates = [count_forms([ValueForm.DATE])]
        if self.requested_type or not (
            may_name_codes(self.name) and self._count_values(*ALPHANUMERIC_FORMS)
        ):
            candidates.append(numbers)
        with_unit = count_forms([ValueForm.NUMBER_WITH_UNIT])
        if with_unit.distinct_count > MAX_CATEGORY_COUNT and not self.summary.has_mixed_units:
            candidates.append(with_unit)
        return any(
            are_invalid_values_errors(
                valid.row_count,
                valid.distinct_count,
                totals.row_count - valid.row_count,
                totals.distinct_count - valid.distinct_count,
            )
            for valid in candidates
        )

    def _has_real_categories(self) -> bool:
        """A frame whose text was all made categorical also has amounts and dates as categories."""
        distinct_count, row_count, _ = self.totals
        return self.requested_type is None and (
            not self._has_many_values
            or (
                row_count >= MIN_LISTED_ROW_COUNT * distinct_count
                and 2 * self._count_values(ValueForm.DATE) <= distinct_count
            )
            or 2 * self._count_values(*_CODE_FORMS) > distinct_count
        )

    def describe_mixed_values(self) -> list[str]:
        """Return the summary lines of type inference for a column that is not a quantity."""
        if self._count_values(ValueForm.ZERO_PADDED):
            return []
        parsable_count = self._count_values(ValueForm.INTEGER, ValueForm.NUMBER, ValueForm.DATE)
        return describe_mixed_values(self.name, parsable_count, self.totals.distinct_count)

    @cached_property
    def totals(self) -> FormCounts:
        return self.summary.count_forms()

    @cached_property
    def _hint(self) -> NameHint:
        return classify_column_name(self.name)

    @property
    def _has_many_values(self) -> bool:
        return self.totals.distinct_count > MAX_UNPOOLED_VALUE_COUNT

    @property
    def _digit_counts(self) -> tuple[int, int]:
        """The number of digits of the smallest and of the largest integer."""
        low, high, _ = self.summary.integer_range
        return low // MAGNITUDES_PER_DIGIT + 1, high // MAGNITUDES_PER_DIGIT + 1

    def _count_values(self, *forms: ValueForm) -> int:
        return self.summary.count_forms(forms).distinct_count

    def _match_form(self) -> IdentifierKind | None:
        """Compare distinct values, so that neither repeats nor unknown placeholders matter."""
        distinct_count, is_shared = self.totals.distinct_count, self._hint is NameHint.SHARED
        forms = (ValueForm.EMAIL_ADDRESS,) if is_shared else UNMISTAKABLE_FORMS
        match_count = self._count_values(*forms)
        if match_count * (3 if match_count > 1 else 2) >= distinct_count:
            return IdentifierKind[max(forms, key=self._count_values).name]
        is_continuous = self._has_many_values or _are_unique(self.totals)
        if is_continuous and 2 * self._count_values(ValueForm.TIMESTAMP) > distinct_count:
            return IdentifierKind.TIMESTAMP
        if is_shared or self._hint is NameHint.MEASUREMENT:
            return None
        # The list of given names is short, so a column of names matches only in part.
        name_count = self._count_values(ValueForm.PERSON_NAME)
        if name_count * (8 if name_count >= 4 else 4) >= max(distinct_count, 8):
            return IdentifierKind.PERSON_NAME
        long_count = self._count_values(ValueForm.LONG_DIGITS)
        if self._has_long_integers():
            long_count += self._count_values(ValueForm.INTEGER)
        if long_count >= _MIN_DISTINCT_COUNT and 3 * long_count >= 2 * distinct_count:
            return IdentifierKind.LONG_DIGITS
        return None

    def _has_long_integers(self) -> bool:
        """Return whether the integers all have about the same length, of nine digits or more."""
        (min_digits, max_digits), (low, high, _) = self._digit_counts, self.summary.integer_range
        max_difference = 2 if min_digits > 9 else 0  # Country codes differ in length.
        is_time = any(low in window and high in window for window in _TIMESTAMP_MAGNITUDES)
        return min_digits >= 9 and max_digits - min_digits <= max_difference and not is_time

    def _match_numbers(self) -> IdentifierKind | None:
        integers, hint = self.summary.count_forms([ValueForm.INTEGER]), self._hint
        if (
            hint is NameHint.MEASUREMENT
            or self._count_values(ValueForm.NUMBER)
            or 2 * integers.distinct_count <= self.totals.distinct_count
        ):
            # A key may be a signed hash.
            return self._match_name(are_codes=True) if hint is NameHint.KEY else None
        # Counts vary in length, unlike most serial numbers.
        is_count = may_name_count(self.name) and len(set(self._digit_counts)) > 1
        has_id_name = is_row_id_name(self.name) and not is_count
        if _are_unique(integers) and (
            has_id_name or (not self.is_only_column and self._is_counter(integers))
        ):
            return IdentifierKind.ROW_ID
        # Under these names, shorter integers are counts or amounts, such as years at an `address`.
        min_digit_count = {
            NameHint.PERSON: 3,
            NameHint.PERSON_NAME: 3,
            NameHint.SERIAL_NUMBER: 4 if has_id_name else 7,
            NameHint.RECORD: 7 if len(set(self._digit_counts)) == 1 else math.inf,
        }.get(hint, 1)
        is_long_enough = self._digit_counts[1] >= min_digit_count
        return self._match_name(are_codes=True) if is_long_enough else None

    def _is_counter(self, integers: FormCounts) -> bool:
        low, _, span = self.summary.integer_range
        if span + 1 < 0.8 * integers.distinct_count:  # Refutes `summarize_as_distinct`.
            return False
        if integers.row_count + 1 >= _MIN_FILTERED_COUNTER_ROWS:
            # Filtering leaves gaps in a counter. A measurement this dense would have duplicates.
            return span < 2 * (integers.distinct_count - 1)
        placeholder_count = self.summary.placeholder_count
        starts_at_one = low < MAGNITUDES_PER_DIGIT * np.log10(2 + bool(placeholder_count)) - 1
        return bool(
            starts_at_one
            and integers.row_count - integers.distinct_count <= 1
            and placeholder_count <= 1 + integers.row_count // 8
            and span < integers.row_count + placeholder_count
        )

    def _match_text(self) -> IdentifierKind | None:
        distinct_count, row_count, max_row_count = totals = self.totals
        are_codes = 2 * self._count_values(*_CODE_FORMS) > distinct_count
        if distinct_count > 10 and 2 * max_row_count < row_count:
            # The most frequent value may be a placeholder that the patterns do not know.
            totals = FormCounts(distinct_count - 1, row_count - max_row_count)
        if _are_unique(totals) and (not self.is_only_column or self._has_many_values or are_codes):
            is_free_text = 3 * self._count_values(ValueForm.PHRASE) >= distinct_count
            return IdentifierKind.FREE_TEXT if is_free_text else IdentifierKind.ROW_ID
        if kind := self._match_name(are_codes):
            return kind
        if self._hint in (NameHint.SHARED, NameHint.MEASUREMENT) or not self._has_many_values:
            return None
        if 2 * self._count_values(ValueForm.LONG_CODE) > distinct_count:
            return IdentifierKind.LONG_CODE
        return IdentifierKind.RARE_CODE if are_codes and row_count < 2 * distinct_count else None

    def _match_name(self, are_codes: bool) -> IdentifierKind | None:
        distinct_count, row_count, _ = self.totals
        has_many_values = self._has_many_values
        match self._hint:
            case NameHint.KEY | NameHint.SERIAL_NUMBER:
                is_match = has_many_values or (are_codes and distinct_count > 2)
            case NameHint.PERSON_NAME:
                is_match = distinct_count > 2
            case NameHint.PERSON:
                is_match = has_many_values or (are_codes and distinct_count >= _MIN_DISTINCT_COUNT)
            case NameHint.ROLE:
                is_match = has_many_values and not self.is_quantity
            case NameHint.RECORD:
                is_match = has_many_values and are_codes
            case NameHint.OTHER_KEY:
                is_match = has_many_values and row_count < _MAX_ROWS_PER_KEY * distinct_count
            case _:
                is_match = False
        return IdentifierKind.NAMED if is_match else None


def _are_unique(counts: FormCounts) -> bool:
    """Return whether nearly all values differ. From 10 rows, one duplicate is tolerated."""
    distinct_count, row_count, _ = counts
    max_duplicate_count = max((1 - _UNIQUE_FRACTION) * row_count, row_count >= 10)
    return row_count >= _MIN_DISTINCT_COUNT and row_count - distinct_count <= max_duplicate_count


def collect_evidence(
    raw_column: RawColumn,
    format_detector: FormatDetector,
    requested_type: str | None,
    is_only_column: bool,
) -> ColumnEvidence | None:
    """Return the evidence on a column in memory, or None if it cannot be an identifier."""
    values, name = raw_column.values, raw_column.name
    is_categorical = raw_column.is_categorical
    if (
        is_categorical
        and requested_type is None
        and not is_text(pa.nulls(0, values.type.value_type))
    ):
        requested_type = "text"
    is_binary = pa.types.is_binary(values.type) or pa.types.is_large_binary(values.type)
    if requested_type not in DETECTED_TYPES or not (
        is_text(values) or is_numeric(values) or is_binary or is_categorical
    ):
        return None

    def build_evidence(summary: ValueSummary) -> ColumnEvidence:
        return ColumnEvidence(name, summary, requested_type, is_only_column, is_categorical)

    converter = ColumnConverter(raw_column, format_detector)
    is_read_as_text = requested_type == "text" or (is_categorical and requested_type is None)
    numbers = None if is_read_as_text else converter.plain_numbers
    if numbers is not None and not is_key_name(name):
        prefix = numbers[:_PREFIX_LENGTH]
        if (np.floor(prefix) < prefix).any():
            return None
    if numbers is None or raw_column.has_leading_zeros or raw_column.large_integer_code is not None:
        patterns = build_form_patterns(format_detector.options)
        return build_evidence(summarize_texts(raw_column, patterns))
    if is_key_name(name) or build_evidence(estimate_number_summary(numbers)).identifier_kind:
        return build_evidence(summarize_numbers(numbers))
    return None
