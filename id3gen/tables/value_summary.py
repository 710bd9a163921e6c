"""A summary of a column that contains none of its values. Memory and SQL compute the same one."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.tables.arrow_arrays import MAX_EXACT_INTEGER, ArrowArray, from_numpy, to_numpy
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.value_forms import PLACEHOLDER_NUMBERS, FormPatterns, ValueForm, classify_texts

MAGNITUDES_PER_DIGIT = 10
MAX_SPAN_PER_ROW = 3
NON_UNIT_CHARACTERS = "0123456789.,+ \xa0\u2009\u202f'’s−–-"
"""Without these, lower-case numbers with one unit are equal, as `1 month` and `12 months` are."""


class FormCounts(NamedTuple):
    distinct_count: int = 0
    row_count: int = 0
    max_row_count: int = 0
    """The row count of the most frequent value."""


class IntegerRange(NamedTuple):
    """The extent of the values of the form `INTEGER`, too coarse to disclose one.

    The magnitude of x is floor(MAGNITUDES_PER_DIGIT * log10(x + 0.5)).
    """

    min_magnitude: int = 0
    max_magnitude: int = 0
    span: int = 0
    """The maximum minus the minimum, capped at `MAX_SPAN_PER_ROW` times the row count."""


@dataclass(frozen=True)
class ValueSummary:
    counts_by_form: Mapping[ValueForm, FormCounts]
    """The counts of the forms that occur, except `PLACEHOLDER`."""
    placeholder_count: int
    """The rows that have a missing value or a placeholder."""
    integer_range: IntegerRange = IntegerRange()
    has_mixed_units: bool = False
    """Whether the values of the form `NUMBER_WITH_UNIT` differ in their unit, as codes do."""

    @property
    def row_count(self) -> int:
        return self.count_forms().row_count + self.placeholder_count

    def count_forms(self, forms: Iterable[ValueForm] = ValueForm) -> FormCounts:
        """Return the combined counts of `forms`."""
        counts = [self.counts_by_form.get(form, FormCounts()) for form in forms]
        distinct_counts, row_counts, max_row_counts = zip(FormCounts(), *counts, strict=True)
        return FormCounts(sum(distinct_counts), sum(row_counts), max(max_row_counts))


def summarize_as_distinct(
    integer_count: int, row_count: int, integer_range: IntegerRange
) -> ValueSummary:
    """Return the summary that `integer_count` integers would have if none were repeated."""
    counts = {ValueForm.INTEGER: FormCounts(integer_count, integer_count, 1)}
    return ValueSummary(counts, row_count - integer_count, integer_range)


def summarize_texts(raw_column: RawColumn, patterns: FormPatterns) -> ValueSummary:
    texts, row_counts = raw_column.trimmed_values, raw_column.row_counts
    forms = classify_texts(texts, patterns)
    integers = np.empty(0)
    if (is_integer := forms == ValueForm.INTEGER).any():
        integers = to_numpy(pc.cast(texts.filter(from_numpy(is_integer)), pa.float64()), np.float64)
    summary = _build_summary(forms, row_counts, integers, len(raw_column.values))
    if (has_unit := forms == ValueForm.NUMBER_WITH_UNIT).any():
        return replace(summary, has_mixed_units=count_units(texts.filter(from_numpy(has_unit))) > 1)
    return summary


def count_units(texts: ArrowArray) -> int:
    """Return the number of distinct units in `texts`, regardless of letter case and plurals."""
    units = pc.replace_substring_regex(pc.utf8_lower(texts), f"[{NON_UNIT_CHARACTERS}]", "")
    return len(pc.unique(units))


def summarize_numbers(numbers: NDArray[np.float64]) -> ValueSummary:
    values, row_counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_integer = (values >= 1) & (values <= MAX_EXACT_INTEGER) & (values == np.floor(values))
    forms = np.where(is_integer, ValueForm.INTEGER, ValueForm.NUMBER).astype(np.int8)
    forms[np.isin(values, PLACEHOLDER_NUMBERS)] = ValueForm.PLACEHOLDER
    return _build_summary(forms, row_counts, values[forms == ValueForm.INTEGER], len(numbers))


def estimate_number_summary(numbers: NDArray[np.float64]) -> ValueSummary:
    """Return `summarize_as_distinct` for the positive `numbers`, without sorting them."""
    is_counted = numbers >= 1
    if (maximum := np.fmax.reduce(numbers, initial=0)) in PLACEHOLDER_NUMBERS[1:]:
        is_counted &= ~np.isin(numbers, PLACEHOLDER_NUMBERS)
        maximum = numbers.max(where=is_counted, initial=0)
    count = int(np.count_nonzero(is_counted))
    # A masked minimum is slow, and most columns have either no number below 1, or 1 itself.
    if (minimum := np.fmin.reduce(numbers, initial=np.inf)) < 1:
        minimum = 1 if (numbers == 1).any() else numbers.min(where=is_counted, initial=np.inf)
    extremes = np.array([minimum, maximum] if count else [])
    return summarize_as_distinct(count, len(numbers), _compute_range(extremes, count))


def _build_summary(
    forms: NDArray[np.int8],
    row_counts: NDArray[np.float64] | NDArray[np.intp],
    integers: NDArray[np.float64],
    total_row_count: int,
) -> ValueSummary:
    """Summarize distinct values, given their `forms`, their `row_counts` and the `integers`."""
    counts_by_form: dict[ValueForm, FormCounts] = {}
    for form in map(ValueForm, np.flatnonzero(np.bincount(forms)).tolist()):
        if form != ValueForm.PLACEHOLDER:
            counts = row_counts[forms == form]
            counts_by_form[form] = FormCounts(len(counts), int(counts.sum()), int(counts.max()))
    placeholder_count = total_row_count - sum(counts[1] for counts in counts_by_form.values())
    integer_row_count = counts_by_form.get(ValueForm.INTEGER, FormCounts()).row_count
    return ValueSummary(
        counts_by_form, placeholder_count, _compute_range(integers, integer_row_count)
    )


def _compute_range(integers: NDArray[np.float64], row_count: int) -> IntegerRange:
    if not len(integers):
        return IntegerRange()
    extremes = np.minimum([integers.min(), integers.max()], 2.0 * MAX_EXACT_INTEGER)
    low, high = np.floor(MAGNITUDES_PER_DIGIT * np.log10(extremes + 0.5)).astype(int).tolist()
    return IntegerRange(low, high, int(min(np.ptp(extremes), MAX_SPAN_PER_ROW * row_count)))
