"""Divide rows into groups by a column's values, or by the months of a date column."""

import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from id3gen.scoring.contingency_table import MISSING_GROUP, POOLED_GROUP
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.identifiers import collect_evidence
from id3gen.tables.options import ReadOptions
from id3gen.tables.rare_values import find_rare_values
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.type_inference import infer_and_convert
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, TypedColumn
from id3gen.tables.value_forms import is_identifying_text

MAX_GROUP_COUNT = 1_000


class GroupEncoder:
    """Gives each value of the --by column the same code in every batch."""

    def __init__(self, format_detector: FormatDetector) -> None:
        self._format_detector = format_detector
        self._data_type: str | None = None
        self._code_by_value: dict[str, int] = {}
        self._row_counts = np.zeros(MAX_GROUP_COUNT)

    def encode_batch(self, raw_column: RawColumn) -> NDArray[np.int32]:
        """Return each row's index into the result of `list_names`, or `MISSING_CODE`."""
        column = self._convert_column(raw_column)
        if isinstance(column, CategoricalColumn):
            values, codes = list(map(str, column.categories)), column.codes
        else:
            values, codes = encode_months(column.values)
        value_codes = [
            self._code_by_value.setdefault(value, len(self._code_by_value)) for value in values
        ]
        check_group_count(raw_column, len(self._code_by_value))
        codes = np.array([*value_codes, MISSING_CODE], np.int32).take(codes)
        self._row_counts += np.bincount(codes + 1, minlength=MAX_GROUP_COUNT + 1)[1:]
        return codes

    def list_names(self) -> list[str]:
        values = list(self._code_by_value)
        row_counts = self._row_counts[: len(values)]
        return name_groups(values, row_counts, len(values), self._format_detector.options)

    def _convert_column(self, raw_column: RawColumn) -> TypedColumn:
        """Return the column as dates or text. The first batch that has a value decides which."""
        detector = self._format_detector
        if self._data_type is None and any(raw_column.row_counts):
            evidence = collect_evidence(raw_column, detector, None, is_only_column=False)
            reject_identifier_groups(raw_column, evidence.identifier_kind if evidence else None)
            if (column := infer_and_convert(raw_column, detector, None)[0]).data_type == "date":
                self._data_type = "date"
                return column
            self._data_type = "text" if any(raw_column.normalized_texts) else None
        return infer_and_convert(raw_column, detector, self._data_type or "text")[0]


def encode_months(days: NDArray[np.float64]) -> tuple[list[str], NDArray[np.int32]]:
    """Return the distinct months of `days` as YYYY-MM, and each day's index or `MISSING_CODE`."""
    is_present, codes = np.isfinite(days), np.full(len(days), MISSING_CODE, np.int32)
    if not is_present.any():
        return [], codes
    day_numbers = np.floor(days[is_present]).astype(np.int64)
    first_day = day_numbers.min()
    # A calendar conversion per distinct day is much faster than one per row.
    is_used = np.bincount(day_numbers - first_day) > 0
    used_days = (np.flatnonzero(is_used) + first_day).astype("datetime64[D]")
    months, day_codes = np.unique(used_days.astype("datetime64[M]"), return_inverse=True)
    codes[is_present] = day_codes.take(np.cumsum(is_used) - 1).take(day_numbers - first_day)
    return list(map(str, months)), codes


def name_groups(
    values: Sequence[str],
    row_counts: NDArray[np.float64],
    distinct_count: int,
    options: ReadOptions,
) -> list[str]:
    """Return `values`, with `POOLED_GROUP` in place of those that are rare or identifying."""
    is_rare = find_rare_values(row_counts, distinct_count).tolist()
    return [
        POOLED_GROUP if is_value_rare or is_identifying_text(value, options) else value
        for value, is_value_rare in zip(values, is_rare, strict=True)
    ]


def sort_group_names(names: set[str]) -> tuple[str, ...]:
    """Sort `names`, with numbers by their value, and the pooled and missing groups last."""

    def compute_sort_key(name: str) -> tuple[object, ...]:
        parts = re.split(r"([0-9]{1,18})", name.casefold())
        natural_key = [int(part) if index % 2 else part for index, part in enumerate(parts)]
        number = float(name) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", name) else math.inf
        return name == MISSING_GROUP, name == POOLED_GROUP, number, natural_key, name

    return tuple(sorted(names, key=compute_sort_key))


def reject_identifier_groups(raw_column: RawColumn, identifier_kind: str | None) -> None:
    if identifier_kind:
        raise raw_column.build_error(
            f"--by would list its values, which are {identifier_kind}. "
            "Choose a column whose values many rows share."
        )


def check_group_count(raw_column: RawColumn, group_count: int) -> None:
    if group_count > MAX_GROUP_COUNT:
        raise raw_column.build_error(
            f"--by takes at most {MAX_GROUP_COUNT:,} distinct values or months, and this column "
            "has more. Add a column that divides it into bands."
        )
