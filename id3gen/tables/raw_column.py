"""A column before type conversion, with its distinct values and its row numbers for messages."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.rules.text_matching import WHITESPACE, normalize_text
from id3gen.tables.arrow_arrays import (
    MAX_EXACT_INTEGER,
    ArrowArray,
    BoolArray,
    format_cell,
    from_numpy,
    from_texts,
    get_chunks,
    is_numeric,
    is_text,
    match_regex,
    to_bool_array,
    to_numpy,
    to_python_values,
)
from id3gen.tables.limits import MAX_CATEGORIES, MAX_CELL_CHARACTERS, check_limit
from id3gen.tables.number_parser import parse_plain_numbers
from id3gen.tables.typed_columns import MISSING_CODE

type RowNumbers = range | NDArray[np.int64]

LEADING_ZERO_PATTERN = "^0[0-9]+$"
LARGE_INTEGER_PATTERN = "^[-+]?0*[1-9][0-9]{15,250}$"


@dataclass(frozen=True, eq=False)
class RawColumn:
    """An untyped column. A `cell_index` indexes `values`, and a `code` indexes `distinct_values`.

    To infer a data type from distinct values alone, pass them as `values`, with `multiplicities`.
    """

    name: str
    values: ArrowArray
    source: str = "the table"
    row_numbers: RowNumbers | None = None
    multiplicities: NDArray[np.float64] | None = None
    """The number of rows that each of `values` represents. None means one row each."""
    parent_column: RawColumn | None = None
    """The column that `to_distinct_column` derived this one from."""
    is_percent_formatted: bool = False
    """Whether the source displays the value 0.12 as 12%."""

    def filter_rows(self, mask: BoolArray) -> RawColumn:
        return replace(
            self,
            values=self.values.filter(from_numpy(mask)),
            row_numbers=None if self.row_numbers is None else np.asarray(self.row_numbers)[mask],
            multiplicities=None if self.multiplicities is None else self.multiplicities[mask],
        )

    @property
    def is_categorical(self) -> bool:
        return bool(pa.types.is_dictionary(self.values.type))

    @cached_property
    def decoded_values(self) -> ArrowArray:
        """`values` without dictionary encoding."""
        if self.is_categorical:
            return pc.cast(self.values, self.values.type.value_type)
        return self.values

    @cached_property
    def plain_numbers(self) -> NDArray[np.float64] | None:
        """The value of each cell if Arrow can cast the column to numbers, otherwise None."""
        values = self.decoded_values
        if pa.types.is_decimal(values.type):  # Arrow's direct cast does not round to nearest.
            values = pc.cast(pc.cast(values, pa.string()), pa.float64())
        if is_numeric(values):
            return to_numpy(values, np.float64, np.nan)
        return parse_plain_numbers(values) if is_text(values) else None

    @cached_property
    def has_leading_zeros(self) -> bool:
        """Whether the column is text with `plain_numbers`, of which one is like 007."""
        if not is_text(self.values) or (numbers := self.plain_numbers) is None:
            return False
        # The regex is slow, so exclude values such as 0 and 0.5 first.
        is_candidate = to_bool_array(pc.starts_with(self.values, "0"))
        if is_candidate.any():
            is_candidate &= (numbers >= 1) | to_bool_array(pc.starts_with(self.values, "00"))
        return bool(
            is_candidate.any()
            and match_regex(self.filter_rows(is_candidate).values, LEADING_ZERO_PATTERN).any()
        )

    @cached_property
    def large_integer_code(self) -> int | None:
        """The code of an integer whose magnitude exceeds `MAX_EXACT_INTEGER`, if there is one."""
        if pa.types.is_floating(self.decoded_values.type):
            return None
        if (numbers := self.plain_numbers) is not None:
            magnitude = max(np.fmax.reduce(numbers, initial=0), -np.fmin.reduce(numbers, initial=0))
            if magnitude < MAX_EXACT_INTEGER:
                return None
        texts = self.trimmed_values
        for code in np.flatnonzero(match_regex(texts, LARGE_INTEGER_PATTERN)).tolist():
            if int(texts[code].as_py().lstrip("+-0")) > MAX_EXACT_INTEGER:
                return int(code)
        return None

    @cached_property
    def _dictionary_encoding(self) -> tuple[NDArray[np.int32], ArrowArray]:
        if pa.types.is_nested(self.values.type):
            raise self.build_error("its cells contain lists or records. Exclude it with --ignore.")
        values = pa.chunked_array(get_chunks(self.values), self.values.type)
        values = values.unify_dictionaries() if self.is_categorical else values
        chunks = get_chunks(pc.dictionary_encode(values))
        if not chunks:
            return np.empty(0, np.int32), from_texts([])
        indexes = pa.chunked_array([chunk.indices for chunk in chunks])
        codes = to_numpy(indexes, np.int32, MISSING_CODE)
        dictionary = chunks[-1].dictionary
        if self.is_categorical:  # An existing dictionary may have values that no row uses.
            is_used = np.bincount(codes + 1, minlength=len(dictionary) + 1)[1:] > 0
            codes = np.append(np.cumsum(is_used) - 1, MISSING_CODE).astype(np.int32).take(codes)
            dictionary = dictionary.filter(from_numpy(is_used))
        if not is_text(dictionary) or dictionary.null_count:
            cells = to_python_values(dictionary, self.source, self.name)
            dictionary = from_texts(map(format_cell, cells))
        return codes, dictionary

    @property
    def codes(self) -> NDArray[np.int32]:
        """Each cell's index into `distinct_values`, or `MISSING_CODE` for a null."""
        return self._dictionary_encoding[0]

    @property
    def distinct_values(self) -> ArrowArray:
        """The distinct values, as text."""
        return self._dictionary_encoding[1]

    @cached_property
    def trimmed_values(self) -> ArrowArray:
        """`distinct_values` without surrounding whitespace and quotes."""
        return pc.utf8_trim(self.distinct_values, WHITESPACE + '"')

    @cached_property
    def row_counts(self) -> NDArray[np.float64]:
        """The number of rows that have each distinct value."""
        counts = np.bincount(self.codes + 1, self.multiplicities, len(self.distinct_values) + 1)
        return counts[1:].astype(np.float64)

    @cached_property
    def raw_texts(self) -> list[str]:
        """`distinct_values` as Python strings."""
        distinct_count = len(self.distinct_values)
        check_limit(self.where(), distinct_count, "distinct values", MAX_CATEGORIES)
        lengths = to_numpy(pc.utf8_length(self.distinct_values), np.int64)
        for code in np.flatnonzero(lengths > MAX_CELL_CHARACTERS).tolist():
            location = self.where(self.find_cell_index(code))
            check_limit(location, lengths[code], "characters", MAX_CELL_CHARACTERS)
        return list(self.distinct_values.to_pylist())

    @cached_property
    def normalized_texts(self) -> list[str]:
        """`raw_texts` after `normalize_text`."""
        texts = list(self.raw_texts)
        is_normalized = pc.and_(
            pc.equal(self.trimmed_values, self.distinct_values),
            pc.string_is_ascii(self.distinct_values),
        )
        for code in np.flatnonzero(~to_bool_array(is_normalized)).tolist():
            texts[code] = normalize_text(texts[code])
        return texts

    def get_text(self, code: int) -> str:
        """Return the normalized text of one distinct value."""
        return normalize_text(self.distinct_values[int(code)].as_py())

    def find_first_code(self, is_candidate: BoolArray) -> int:
        """Return the code of the first cell whose distinct value is in `is_candidate`."""
        return int(self.codes[np.append(is_candidate, False).take(self.codes).argmax()])

    def to_distinct_column(self) -> RawColumn:
        """Return a column of the distinct values, each with the row number of its first cell."""
        return RawColumn(
            self.name,
            self.distinct_values,
            self.source,
            multiplicities=self.row_counts,
            parent_column=self,
        )

    def get_row_number(self, cell_index: int) -> int | None:
        if self.parent_column is not None:
            return self.parent_column.get_row_number(self.parent_column.find_cell_index(cell_index))
        return None if self.row_numbers is None else int(self.row_numbers[cell_index])

    def find_cell_index(self, code: int) -> int:
        """Return the index of the first cell that has `code`."""
        return int((self.codes == code).argmax())

    def where(self, cell_index: int | None = None) -> str:
        row_number = None if cell_index is None else self.get_row_number(cell_index)
        row_text = "" if row_number is None else f", row {row_number}"
        return f"{self.source}{row_text}, column {self.name!r}"

    def build_error(self, message: str, code: int | None = None) -> Id3genError:
        """Return an error located at this column, or at its first cell that has `code`."""
        return self.build_cell_error(message, None if code is None else self.find_cell_index(code))

    def build_cell_error(self, message: str, cell_index: int | None) -> Id3genError:
        return Id3genError(f"{self.where(cell_index)}: {message}")
