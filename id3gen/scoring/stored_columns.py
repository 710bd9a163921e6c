"""Restore the values of an input that a typed table stores as booleans, numbers or bits."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3gen.base.text_format import format_list
from id3gen.rules.columns import Column
from id3gen.rules.stored_values import (
    KnownTexts,
    StoredValueMatches,
    collect_known_texts,
    match_stored_values,
    round_threshold_to_float32,
)
from id3gen.rules.value_sets import ValueSet
from id3gen.tables.arrow_arrays import ArrowArray, from_numpy, from_texts, is_numeric, to_numpy
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.typed_columns import MISSING_CODE

_BIT_TEXTS = {"\x00", "\x01"}


class StoredColumnReader:
    def __init__(
        self, column: Column, tests: Iterable[ValueSet], thresholds: Collection[float]
    ) -> None:
        self._column, self._tests, self._thresholds = column, tests, thresholds

    def restore_values(self, raw_column: RawColumn) -> RawColumn:
        """Return `raw_column` with the categories or thresholds that its stored values denote."""
        stored_type = raw_column.values.type
        stored_type = stored_type.value_type if raw_column.is_categorical else stored_type
        if self._has_bits(raw_column, stored_type):
            texts = raw_column.raw_texts
            flags = from_numpy(
                np.array([text == "\x01" for text in texts]), np.array([not text for text in texts])
            )
            return self.restore_values(_replace_distinct_values(raw_column, flags))
        if self._column.data_type == "text":
            return self._restore_categories(raw_column)
        if self._column.data_type == "number" and pa.types.is_boolean(stored_type):
            return replace(raw_column, values=raw_column.decoded_values.cast(pa.int8()))
        if self._column.data_type == "number" and pa.types.is_float32(stored_type):
            return self._restore_thresholds(raw_column)
        return raw_column

    def _has_bits(self, raw_column: RawColumn, stored_type: pa.DataType) -> bool:
        """Return whether the values are the bytes 0 and 1, which a reader may decode to text."""
        if self._column.is_ordered and not _is_binary(stored_type):
            return False
        if len(raw_column.distinct_values) > len(_BIT_TEXTS) + 1:
            return False
        texts = set(raw_column.raw_texts) - {""}
        return bool(texts) and texts <= _BIT_TEXTS - self._known_texts.keys()

    @cached_property
    def _known_texts(self) -> KnownTexts:
        return collect_known_texts(self._column, self._tests)

    @cached_property
    def _matches(self) -> StoredValueMatches:
        return match_stored_values(self._known_texts)

    def _restore_categories(self, raw_column: RawColumn) -> RawColumn:
        values = raw_column.values
        if raw_column.is_categorical:
            values = pa.nulls(0, values.type.value_type)
        if pa.types.is_float32(values.type):  # Its digits are those of the shortest decimal.
            decimals = pc.cast(pc.cast(raw_column.decoded_values, pa.string()), pa.float64())
            raw_column = replace(raw_column, values=decimals)
        if not pa.types.is_boolean(values.type) and not is_numeric(values):
            return raw_column
        matches = self._matches.numbers if is_numeric(values) else self._matches.booleans
        texts = []
        for code, key in enumerate(raw_column.raw_texts if matches else ()):
            text, *other_texts = candidates = matches.get(key, (key,))
            if other_texts:
                raise raw_column.build_error(
                    f"the stored value {key} could be "
                    f"{format_list(list(map(repr, candidates)), 3, 'or')}. "
                    "Store the column as text.",
                    code,
                )
            texts.append(text)
        return _replace_distinct_values(raw_column, from_texts(texts)) if texts else raw_column

    @cached_property
    def _thresholds_by_float32(self) -> dict[float, float]:
        pairs = ((round_threshold_to_float32(number), number) for number in self._thresholds)
        return dict(sorted(pair for pair in pairs if pair[0] != pair[1]))

    def _restore_thresholds(self, raw_column: RawColumn) -> RawColumn:
        if not self._thresholds_by_float32:
            return raw_column
        rounded, thresholds = np.array(list(self._thresholds_by_float32.items())).T
        numbers = to_numpy(raw_column.decoded_values, np.float64, np.nan)
        indexes = np.searchsorted(rounded, numbers).clip(max=len(rounded) - 1)
        numbers = np.where(rounded[indexes] == numbers, thresholds[indexes], numbers)
        return replace(raw_column, values=from_numpy(numbers))


def _is_binary(arrow_type: pa.DataType) -> bool:
    return arrow_type in (pa.binary(), pa.large_binary(), pa.binary(1))


def _replace_distinct_values(raw_column: RawColumn, distinct_values: ArrowArray) -> RawColumn:
    indexes = from_numpy(raw_column.codes, raw_column.codes == MISSING_CODE)
    return replace(raw_column, values=distinct_values.take(indexes))
