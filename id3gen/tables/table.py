"""An open table of any format: its column names, and its rows in batches."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.progress import show_progress
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.arrow_arrays import ArrowArray, BoolArray, from_numpy, get_chunks
from id3gen.tables.raw_column import RawColumn, RowNumbers
from id3gen.tables.text_normalization import fold_text

type _ColumnNameLookup = tuple[Callable[[str], str], dict[str, list[int]]]
"""A function from a column name to a key, and the column indexes for each key."""

_GENERATED_NAME_PATTERN = re.compile("column_[0-9]+")


class Batch(NamedTuple):
    columns: Sequence[ArrowArray]
    row_numbers: RowNumbers
    """The 1-based number of each row in the source, for messages."""
    ragged_rows: Mapping[int, Sequence[str]] = frozendict()
    """By row number, all cells of each row that was padded or truncated to fit `columns`."""

    def filter_rows(self, mask: BoolArray) -> Batch:
        if mask.all():
            return self
        arrow_mask = from_numpy(mask)
        columns = [column.filter(arrow_mask) for column in self.columns]
        row_numbers = np.asarray(self.row_numbers)
        dropped_numbers = set(row_numbers[~mask].tolist() if self.ragged_rows else ())
        ragged_rows = {
            number: cells
            for number, cells in self.ragged_rows.items()
            if number not in dropped_numbers
        }
        return Batch(columns, row_numbers[mask], ragged_rows)


def concatenate_batches(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    columns = [
        pa.chunked_array([chunk for array in arrays for chunk in get_chunks(array)], arrays[0].type)
        for arrays in zip(*(batch.columns for batch in batches), strict=True)
    ]
    row_numbers = _concatenate_row_numbers([batch.row_numbers for batch in batches])
    ragged_rows = {number: row for batch in batches for number, row in batch.ragged_rows.items()}
    return Batch(columns, row_numbers, ragged_rows)


def _concatenate_row_numbers(parts: Sequence[RowNumbers]) -> RowNumbers:
    """Return a range for adjacent ranges, because converting a range to an array is slow."""
    ranges = [part for part in parts if isinstance(part, range)]
    if len(ranges) == len(parts) and all(a.stop == b.start for a, b in pairwise(ranges)):
        return range(ranges[0].start, ranges[-1].stop)
    return np.concatenate([np.asarray(part, np.int64) for part in parts])


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    """The table's name in messages."""
    header: tuple[str, ...]
    """The column names before normalization."""
    names: tuple[str, ...]
    read_batches: Callable[[Sequence[int]], Iterator[Batch]]
    """Reads the columns at the given indexes from row 1. Yields at least one batch, maybe empty."""
    separator: str | None = None
    messages: dict[str, str] = field(default_factory=dict)
    """Summary lines, keyed by topic so that a second read adds no duplicates."""
    header_candidates: Mapping[str, int] = field(default_factory=dict)
    """The row number of each case-folded text in the first rows, to suggest `--header-row`."""
    has_types: bool = False
    """Whether the format distinguishes the text "1" from the number 1."""
    declared_levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """By column index, the ascending levels of each column that the schema declares ordered."""
    weight_index: int | None = None
    """The index of the column of row weights, if the format stores them."""
    percent_indexes: frozenset[int] = frozenset()
    """The indexes of the columns that store 0.12 and display it as 12%."""
    column_errors: Mapping[int, str] = field(default_factory=dict)
    """By column index, the error for using a column whose values cannot be read."""
    other_sheet_names: tuple[str, ...] = ()
    """The other visible sheets of the workbook."""
    other_headers: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """By row number, the header rows that were skipped although they name every column."""
    has_generated_names: bool = False
    """Whether the file has no header, so that `names` are column_1, column_2 and so on."""
    may_lack_header: bool = False
    """Whether `header` resembles a data row."""
    is_identifying_name: Callable[[str], bool] = lambda _name: False
    """Returns whether a name has a form that no message may quote."""
    has_quoted_text: Callable[[str], bool] = lambda _text: False
    """Returns whether a delimited file with a quoted header has the given cell in quotes."""
    select_null_markers: Callable[[RawColumn], Collection[str]] = lambda _column: ()
    """Returns the texts of a text column, such as `NA`, that training reads as missing values."""

    @cached_property
    def _name_lookups(self) -> list[_ColumnNameLookup]:
        """The lookups by exact, normalized and case-folded name, in that order."""
        lookups: list[_ColumnNameLookup] = [
            (compute_key, {}) for compute_key in (str, normalize_text, fold_text)
        ]
        for compute_key, indexes_by_key in lookups:
            for index, name in enumerate(self.names):
                indexes_by_key.setdefault(compute_key(name), []).append(index)
        return lookups

    def has_column(self, name: str) -> bool:
        try:
            return bool(self.find_columns(name, ""))
        except Id3genError:
            return False

    def find_columns(self, name: object, purpose: str) -> list[int]:
        """Return the indexes of the columns named `name`, ignoring case if none matches exactly."""
        requested_name = str(name)
        for compute_key, indexes_by_key in self._name_lookups:
            if (key := compute_key(requested_name)) in indexes_by_key:
                return indexes_by_key[key]
        raise self.build_missing_column_error(requested_name, purpose)

    def select_header(self, expected_names: Collection[str]) -> Table:
        """Return the table under the first of its header rows that has all `expected_names`."""
        expected_keys = set(map(fold_text, expected_names))
        if not self.other_headers or expected_keys <= set(map(fold_text, self.names)):
            return self
        for row_number, names in self.other_headers.items():
            if expected_keys <= set(map(fold_text, names)):
                self.messages["header"] = (
                    f"Read the column names from row {row_number}. "
                    f"Skipped the other rows before row {max(self.other_headers) + 1}."
                )
                return replace(self, header=names, names=names)
        return self

    def build_missing_column_error(self, name: str, purpose: str) -> Id3genError:
        message = f"{self.source} has no column {name!r} {purpose}."
        if self.has_generated_names:
            return Id3genError(
                f"{message} With --no-header, the columns are {self.names[0]} to "
                f"{self.names[-1]}. Use one of these names, or name the columns with --names."
            )
        if self.header_candidates and _GENERATED_NAME_PATTERN.fullmatch(name):
            message += " If the file has no header, use --no-header."
            return Id3genError(message).with_remedy(no_header=True)
        if row_number := self.header_candidates.get(fold_text(name)):
            error = Id3genError(
                f"{message} Row {row_number} contains that text. "
                f"If it is the header, use --header-row {row_number}."
            )
            return error.with_remedy(header_row=row_number)
        if "," in name and set(map(fold_text, name.split(","))) <= set(map(fold_text, self.names)):
            return Id3genError(f"{message} Give each name separately: repeat the option.")
        sentences = [
            message,
            suggest_names(name, filterfalse(self.is_identifying_name, self.names)),
        ]
        if self.may_lack_header:
            sentences.append("If the file has no header, use --no-header or --names.")
        if self.separator and len(self.names) == 1 and name in self.names[0].split():
            sentences.append("If spaces separate the columns, use --separator space.")
        return Id3genError(" ".join(filter(None, sentences)))

    def find_column(self, name: object, purpose: str) -> int:
        index, *duplicate_indexes = self.find_columns(name, purpose)
        if duplicate_indexes:
            raise Id3genError(
                f"{self.source}: in the header row, columns {index + 1} and "
                f"{duplicate_indexes[0] + 1} are both named {str(name)!r}. "
                "Rename one, or number them with --rename-duplicates."
            ).with_remedy(rename_duplicates=True)
        if index in self.column_errors:
            raise Id3genError(self.column_errors[index])
        return index

    def find_weight_column(self, name: object | None) -> int | None:
        """Return the index of the column `name`, or of the format's own weights if it is None."""
        return self.weight_index if name is None else self.find_column(name, "to use as weights")

    def iter_batches(
        self, column_indexes: Iterable[int], progress_label: str
    ) -> Iterator[dict[int, RawColumn]]:
        indexes = _normalize_column_indexes(column_indexes)
        with show_progress(progress_label) as advance_progress:
            for batch in self.read_batches(indexes):
                yield self._build_raw_columns(indexes, batch)
                advance_progress(len(batch.row_numbers))

    def read_columns(self, column_indexes: Iterable[int]) -> dict[int, RawColumn]:
        indexes = _normalize_column_indexes(column_indexes)
        batches = []
        with show_progress("Reading") as advance_progress:
            for batch in self.read_batches(indexes):
                batches.append(batch)
                advance_progress(len(batch.row_numbers))
        return self._build_raw_columns(indexes, concatenate_batches(batches))

    def _build_raw_columns(
        self, column_indexes: Sequence[int], batch: Batch
    ) -> dict[int, RawColumn]:
        return {
            index: RawColumn(
                self.names[index],
                values,
                self.source,
                batch.row_numbers,
                is_percent_formatted=index in self.percent_indexes,
            )
            for index, values in zip(column_indexes, batch.columns, strict=True)
        }


def _normalize_column_indexes(column_indexes: Iterable[int]) -> list[int]:
    """Sort and deduplicate `column_indexes`. Default to [0], because a row count needs a column."""
    return sorted(set(column_indexes)) or [0]


def deduplicate_names(names: Sequence[str]) -> tuple[str, ...]:
    """Return `names` with a numeric suffix that makes each repeated name unique."""
    used_names = set(names)
    suffixes = Counter[str]()
    unique_names = []
    for name in names:
        suffixes[name] += 1
        unique_name = name
        while suffixes[name] > 1 and unique_name in used_names:
            unique_name = f"{name}_{suffixes[name]}"
            if unique_name in used_names:
                suffixes[name] += 1
        used_names.add(unique_name)
        unique_names.append(unique_name)
    return tuple(unique_names)
