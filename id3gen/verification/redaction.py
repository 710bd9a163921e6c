"""Keep rare and identifying values of a real table out of mismatch examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

import numpy as np

from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_matching import normalize_text
from id3gen.scoring.input_messages import collect_known_categories
from id3gen.tables.arrow_arrays import format_cell
from id3gen.tables.error_redaction import REDACTED_TEXT
from id3gen.tables.options import ReadOptions
from id3gen.tables.rare_values import find_rare_values
from id3gen.tables.value_forms import is_identifying_text
from id3gen.verification.comparison import Mismatch

_MAX_COUNTED_VALUES = 10_000
"""Per input. A value that is not counted is treated as rare."""


class Placeholder(Enum):
    REDACTED = REDACTED_TEXT

    def __str__(self) -> str:
        return self.value


class ExampleRedactor:
    def __init__(self, ruleset: RuleSet, options: ReadOptions) -> None:
        self._options = options
        self._known_categories = {
            column.name: collect_known_categories(column, ruleset.tests[column.name])
            for column in ruleset.inputs
            if column.data_type == "text"
        }
        self._row_counts = {name: Counter[Any]() for name in self._known_categories}

    def count_values(self, name: str, values: Sequence[Any]) -> None:
        """Count a batch of the stored values of the input `name`."""
        if (row_counts := self._row_counts.get(name)) is not None:
            for value, row_count in Counter(values).items():
                if len(row_counts) < _MAX_COUNTED_VALUES or value in row_counts:
                    row_counts[value] += row_count

    def redact_mismatch(self, mismatch: Mismatch) -> Mismatch:
        """Return `mismatch` without its private values. All rows must have been counted."""
        private_names = [
            name for name, value in mismatch.row.items() if self._is_private(name, value)
        ]
        actual = mismatch.actual
        if private_names and "error" in actual:  # Its message may quote the value.
            actual = {"error": actual["error"].partition(":")[0]}
        row = {**mismatch.row, **dict.fromkeys(private_names, Placeholder.REDACTED)}
        return replace(mismatch, row=row, actual=actual)

    def _is_private(self, name: str, value: Any) -> bool:
        text = normalize_text(format_cell(value))
        is_text_input = name in self._row_counts
        is_text = is_text_input or isinstance(value, str | bytes)
        if is_text and is_identifying_text(text, self._options):
            return True
        if not is_text_input or not text or text in self._known_categories[name]:
            return False
        row_counts = self._row_counts[name]
        distinct_count = len(self._known_categories[name].union(row_counts) - {None})
        return bool(find_rare_values(np.array(row_counts[value]), distinct_count))
