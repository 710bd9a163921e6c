"""Tell a file's text for a null, such as R's `NA`, from a category with the same spelling."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow.compute as pc

from id3gen.rules.text_matching import NULL_LABELS
from id3gen.tables.arrow_arrays import from_texts, is_text, match_regex
from id3gen.tables.expected_columns import ExpectedColumns
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.table import Table
from id3gen.tables.text_normalization import fold_text

_DATABASE_MARKER = "\\N"
_TYPED_VALUE_PATTERN = "^[^A-Za-z0-9]*[0-9][^A-DF-SU-Ya-df-z]*$|^(TRUE|FALSE|[Tt]rue|[Ff]alse)$"
"""Matches a number, an ISO date or timestamp, or a boolean."""
_EXPORT_MARKERS = ("NULL", "null", "NaN", "nan", "<NA>", "#N/A")
"""The markers that are seldom a category. `NA` is also Namibia, and `N/A` an answer on a form."""


@dataclass(frozen=True, eq=False)
class NullMarkerDetector:
    table: Table
    declared_types: ExpectedColumns

    def select_markers(self, raw_column: RawColumn) -> list[str]:
        """Return the texts of the text column `raw_column` that stand for a null in `table`."""
        texts = raw_column.normalized_texts
        if not (markers := NULL_LABELS.intersection(texts)):
            return []
        for name, data_type in self.declared_types.items():
            if data_type and fold_text(name) == fold_text(raw_column.name):
                levels = re.split(r"\s*[:,]\s*", str(data_type))
                markers = frozenset() if data_type == "text" else markers.difference(levels)
        categories = [text for text in texts if text not in NULL_LABELS]
        has_empty_cells = "" in texts or raw_column.values.null_count > 0
        return [
            marker
            for marker in markers
            if marker == _DATABASE_MARKER
            or self._is_written_without_quotes(marker, categories)
            or (
                marker in _EXPORT_MARKERS
                and not has_empty_cells
                and marker in self._typed_column_markers
            )
        ]

    def _is_written_without_quotes(self, marker: str, categories: Sequence[str]) -> bool:
        """Return whether the file quotes its text but never `marker`, as R's `write.csv` does."""
        # A writer that quotes only where necessary quotes none of these, or only those with spaces.
        words = (text for text in categories if re.fullmatch(r"[\w .-]+", text))
        word = min(words, key=lambda text: " " in text, default=None)
        has_quoted_text = self.table.has_quoted_text
        return word is not None and has_quoted_text(word) and not has_quoted_text(marker)

    @cached_property
    def _typed_column_markers(self) -> frozenset[str]:
        """The markers that the first batch has among numbers, dates or booleans."""
        return frozenset(self._iter_typed_column_markers())

    def _iter_typed_column_markers(self) -> Iterator[str]:
        all_markers = from_texts(_EXPORT_MARKERS)
        for values in next(self.table.read_batches(range(len(self.table.names)))).columns:
            if is_text(values) and pc.any(pc.is_in(values, all_markers)).as_py():
                texts = pc.unique(values).drop_null()
                is_marker = pc.is_in(texts, all_markers)
                is_typed = match_regex(texts.filter(pc.invert(is_marker)), _TYPED_VALUE_PATTERN)
                if is_typed.any() and is_typed.all():
                    yield from texts.filter(is_marker).to_pylist()
