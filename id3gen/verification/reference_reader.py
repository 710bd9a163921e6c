"""Read the values that a driver returns with `predict`'s readers, which use no generated code."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from enum import Enum, auto
from typing import Any

import pyarrow as pa

from id3gen.base.errors import Id3genError
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, PolicyRule, RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.tables.arrow_arrays import ArrowArray, from_texts, from_values
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.frame_reader import build_memory_table, normalize_arrow_type
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.verification.boundary_values import InputValue
from id3gen.verification.comparison import list_input_values

_MAX_REJECTED_VALUE_COUNT = 1_000
"""Isolating a rejected value takes several conversions, so a column may have only this many."""


class ReadFailure(Enum):
    REJECTED = auto()
    """`predict` raises an error for the value."""


type ReferenceValue = InputValue | ReadFailure


class ReferenceReader:
    """Converts the stored values of one input to the values that the rules test."""

    def __init__(
        self, ruleset: RuleSet, column: Column, format_detector: FormatDetector, is_float32: bool
    ) -> None:
        assert format_detector.table
        self._table, self._name, self._is_float32 = format_detector.table, column.name, is_float32
        # The conversion depends on the input's thresholds and categories, and on no other input.
        # Policy rules can hold any condition, also one that imputation makes unsatisfiable.
        rules = tuple(
            PolicyRule(f"P{number}", (Condition(column.name, values),), "none")
            for number, values in enumerate(ruleset.tests[column.name], 1)
        )
        input_ruleset = RuleSet(ruleset.target, (), ruleset.columns, (), policy=rules)
        self._scorer = BatchScorer(input_ruleset, self._table, format_detector)
        self._rejected_values: set[Any] = set()

    @property
    def has_rejected_values(self) -> bool:
        return bool(self._rejected_values)

    def read_values(self, values: Sequence[Any]) -> list[ReferenceValue]:
        try:
            distinct_values = dict.fromkeys(values)
        except TypeError:
            raise self._build_raw_column(from_texts([])).build_error(
                "its cells contain lists or records, which no rule can test."
            ) from None
        results: dict[Any, ReferenceValue] = {None: None}
        results |= dict.fromkeys(self._rejected_values, ReadFailure.REJECTED)
        # A SQLite column can mix types, and the number 26.691 is not the text "26.691".
        values_by_type: dict[type, list[Any]] = {}
        for value in distinct_values:
            if value not in results:
                values_by_type.setdefault(type(value), []).append(value)
        for typed_values in values_by_type.values():
            results.update(zip(typed_values, self._iter_results(typed_values), strict=True))
        return list(map(results.__getitem__, values))

    def _iter_results(self, values: Sequence[Any]) -> Iterator[ReferenceValue]:
        """Convert `values` at once or, if that fails, bisect them to find the rejected ones."""
        [column_index] = self._scorer.column_indexes
        raw_column = self._build_raw_column(self._build_array(values))
        try:
            [column], _ = self._scorer.convert_batch({column_index: raw_column})
        except Id3genError:
            if len(self._rejected_values) >= _MAX_REJECTED_VALUE_COUNT:
                raise
        else:
            yield from list_input_values(column)
            return
        if len(values) == 1:
            self._rejected_values.add(values[0])
            yield ReadFailure.REJECTED
        else:
            yield from self._iter_results(values[: len(values) // 2])
            yield from self._iter_results(values[len(values) // 2 :])

    def _build_raw_column(self, values: ArrowArray) -> RawColumn:
        return RawColumn(self._name, values, self._table.source)

    def _build_array(self, values: Sequence[Any]) -> ArrowArray:
        if isinstance(values[0], Decimal) and not all(value.is_finite() for value in values):
            values = list(map(float, values))
        try:
            return normalize_arrow_type(
                pa.array(values, pa.float32() if self._is_float32 else None)
            )
        except pa.ArrowException, OverflowError, UnicodeError:
            return from_values(values)


def create_format_detector(
    source: str, samples: Mapping[str, Sequence[Any]], options: ReadOptions
) -> FormatDetector:
    """Return a detector for formats that the rules do not record. `samples` are by input name."""
    texts = [
        from_texts(value for value in values if isinstance(value, str))
        for values in samples.values()
    ]
    return FormatDetector(options, build_memory_table(source, list(samples), texts.__getitem__, 0))
