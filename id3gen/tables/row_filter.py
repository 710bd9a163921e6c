"""Remove the rows after the header that are not data, and reject those that are ambiguous."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from id3gen.base.errors import Id3genError, combine_errors
from id3gen.base.text_format import format_count, format_list
from id3gen.rules.text_matching import WHITESPACE, normalize_text
from id3gen.tables.arrow_arrays import (
    ArrowArray,
    BoolArray,
    from_numpy,
    from_texts,
    get_chunks,
    get_text_bytes,
    is_text,
    to_bool_array,
)
from id3gen.tables.column_shapes import is_underline_row
from id3gen.tables.footer_detection import (
    MAX_FOOTER_ROW_COUNT,
    find_note_rows,
    find_totals,
    is_phrase_row,
    may_end_in_footer,
    read_last_rows,
)
from id3gen.tables.options import ReadOptions
from id3gen.tables.remedies import MAX_SUGGESTED_ROW_COUNT
from id3gen.tables.table import Batch, concatenate_batches
from id3gen.tables.text_normalization import quote_for_message
from id3gen.tables.value_forms import is_identifying_text


def parse_skipped_rows(options: ReadOptions) -> set[int]:
    """Return the row numbers in `options.skip_row`."""
    values = [options.skip_row] if isinstance(options.skip_row, int) else options.skip_row
    texts = [str(value) for value in values]
    for text in texts:
        if not text.isdecimal():
            raise Id3genError(f"--skip-row takes a row number, but was given {text!r}.")
    return set(map(int, texts))


def format_row_numbers(row_numbers: Iterable[int]) -> str:
    """Return text such as `row 3` or `rows 3, 5 and 8`."""
    texts = list(map(str, row_numbers))
    return f"row{'s' if len(texts) > 1 else ''} {format_list(texts)}"


@dataclass(frozen=True, eq=False)
class RowFilter:
    source: str
    names: Sequence[str]
    column_indexes: Sequence[int]
    """The index of each of `names` among the cells of a ragged row."""
    header_rows: Sequence[Sequence[str]]
    """The rows that are dropped where they recur."""
    is_header_uncertain: bool
    """Whether the header may be data, so that a row that equals it is an error."""
    separator: str | None
    options: ReadOptions
    messages: dict[str, str]

    def filter_batches(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Drop blank rows, repeated headers, the footer and the rows in `options.skip_row`.

        One batch is buffered, so that the footer is found before its rows are yielded.
        """
        skipped_rows = sorted(parse_skipped_rows(self.options))
        buffered_batch = None
        blank_count, repeated_rows, requested_rows = 0, list[int](), list[int]()
        for batch in batches:
            row_numbers = np.asarray(batch.row_numbers)
            is_blank, is_repeat = self._match_blank_and_header_rows(batch)
            is_requested = np.isin(row_numbers, skipped_rows)
            blank_count += int(is_blank.sum())
            requested_rows += row_numbers[is_requested].tolist()
            repeated_rows += row_numbers[is_repeat & ~is_requested].tolist()
            if repeated_rows and self.is_header_uncertain:
                raise Id3genError(
                    f"{self.source}, row {repeated_rows[0]} equals the header, which looks like "
                    "data. If the file has no header, use --no-header. Otherwise confirm the "
                    "header with --header-row."
                ).with_remedy(no_header=True)
            data_batch = batch.filter_rows(~(is_blank | is_repeat | is_requested))
            if buffered_batch is None:
                buffered_batch = data_batch
            elif not len(data_batch.row_numbers) or not len(buffered_batch.row_numbers):
                buffered_batch = data_batch if len(data_batch.row_numbers) else buffered_batch
            elif len(data_batch.row_numbers) <= 2 * MAX_FOOTER_ROW_COUNT:
                buffered_batch = concatenate_batches([buffered_batch, data_batch])
            else:
                if errors := self._build_ragged_row_errors(buffered_batch):
                    raise combine_errors(errors)
                yield buffered_batch
                buffered_batch = data_batch
        assert buffered_batch is not None
        if blank_count:
            self.messages["blank"] = f"Skipped {format_count(blank_count, 'blank row')}."
        self._report_skipped_rows(repeated_rows, "as a repeated header")
        self._report_skipped_rows(requested_rows, "for --skip-row")
        if any(map(is_underline_row, self.header_rows)):
            repeated_rows = []  # A repeated underline separates a footer, as a blank row does.
        yield self._remove_footer(buffered_batch, {*repeated_rows, *requested_rows})

    def _report_skipped_rows(self, row_numbers: Sequence[int], reason: str) -> None:
        if row_numbers:
            self.messages[reason] = f"Skipped {format_row_numbers(row_numbers)} {reason}."

    def _match_blank_and_header_rows(self, batch: Batch) -> tuple[BoolArray, BoolArray]:
        is_blank, is_repeat = np.zeros((2, len(batch.row_numbers)), bool)
        first_cells = [row[0] for row in self.header_rows]
        if len(self.names) > 1 and match_cells(batch.columns[0], "", *first_cells).any():
            is_blank = _match_rows(batch, [""] * len(self.names))
            if batch.ragged_rows:  # Their text may be outside the columns.
                is_blank &= ~np.isin(batch.row_numbers, list(batch.ragged_rows))
            for row in self.header_rows:
                is_repeat |= _match_rows(batch, row)
        return is_blank, is_repeat

    def _remove_footer(self, batch: Batch, dropped_rows: set[int]) -> Batch:
        """Return the last batch without its notes. Raise an error for ragged rows and totals."""
        errors = []
        if not self.options.keep_last_row and may_end_in_footer(batch):
            tail_rows = read_last_rows(batch, 2 * MAX_FOOTER_ROW_COUNT)
            if note_rows := find_note_rows(tail_rows, batch.ragged_rows, dropped_rows):
                self._report_skipped_rows(note_rows, "as a footer; --keep-last-row overrides this")
                batch = batch.filter_rows(~np.isin(batch.row_numbers, note_rows))
            data_rows = [row for row in tail_rows.items() if row[0] not in note_rows]
            errors = self._build_totals_errors(batch, data_rows)
        if errors := [*self._build_ragged_row_errors(batch), *errors]:
            raise combine_errors(errors)
        return batch

    def _build_totals_errors(
        self, batch: Batch, tail_rows: Sequence[tuple[int, list[str]]]
    ) -> list[Id3genError]:
        """Return an error if `batch` ends in totals."""
        if (totals := find_totals(batch, tail_rows)) is None:
            return []
        row_numbers = totals.row_numbers
        message = (
            f"{self.source}, row {totals.label_row_number}, "
            f"column {self.names[totals.label_index]!r}: "
            f"{quote_for_message(totals.label)} looks like a totals row. "
            f"Skip it with {_format_skip_flags(row_numbers)}, or keep it with --keep-last-row."
        )
        return [Id3genError(message).with_remedy(skip_row=row_numbers)]

    def _build_ragged_row_errors(self, batch: Batch) -> list[Id3genError]:
        """Return one error for the rows with too many cells, and one for those with too few."""
        long_rows, short_rows = dict[int, int](), list[int]()
        column_indexes = set(self.column_indexes)
        for row_number, cells in sorted(batch.ragged_rows.items()):
            extra_indexes = (
                index
                for index, cell in enumerate(cells)
                if index not in column_indexes and normalize_text(cell)
            )
            if (extra_index := next(extra_indexes, None)) is not None:
                long_rows[row_number] = extra_index
            elif not self.options.pad_rows:
                short_rows.append(row_number)
        errors = []
        if short_rows:
            errors.append(self._build_short_row_error(short_rows, batch.ragged_rows))
        if long_rows:
            row_number, index = next(iter(long_rows.items()))
            cell = batch.ragged_rows[row_number][index]
            errors.append(self._build_long_row_error(list(long_rows), index, cell))
        return errors

    def _build_short_row_error(
        self, row_numbers: Sequence[int], cells_by_row: Mapping[int, Sequence[str]]
    ) -> Id3genError:
        cell_count = len(cells_by_row[row_numbers[0]])
        name = next(
            name
            for name, index in zip(self.names, self.column_indexes, strict=True)
            if index >= cell_count
        )
        error = Id3genError(
            f"{self.source}, row {row_numbers[0]}, column {name!r}: the row ends after "
            f"{cell_count} of {self.column_indexes[-1] + 1} cells"
            f"{_describe_other_rows(row_numbers, 'few')}. "
            "Fill such rows with missing values with --pad-rows, or skip the row with "
            f"--skip-row {row_numbers[0]}."
        )
        note_rows = [number for number in row_numbers if is_phrase_row(cells_by_row[number])]
        if 0 < len(note_rows) <= MAX_SUGGESTED_ROW_COUNT:
            error.with_remedy(skip_row=note_rows)
            if note_rows == row_numbers:
                return error
        return error.with_remedy(pad_rows=True)

    def _build_long_row_error(
        self, row_numbers: Sequence[int], cell_index: int, cell: str
    ) -> Id3genError:
        is_identifying = is_identifying_text(normalize_text(cell), self.options)
        subject = "a value that may identify someone" if is_identifying else quote_for_message(cell)
        message = (
            f"{self.source}, row {row_numbers[0]}, column {cell_index + 1}: {subject} has no name "
            f"in the header{_describe_other_rows(row_numbers, 'many')}. "
            f"If a cell contains {self.separator!r}, put it in quotes, or see --quote and --escape."
        )
        if len(row_numbers) > MAX_SUGGESTED_ROW_COUNT:
            return Id3genError(message)
        message += f" Or skip the row with --skip-row {row_numbers[0]}."
        return Id3genError(message).with_remedy(skip_row=row_numbers)


def _describe_other_rows(row_numbers: Sequence[int], quantifier: str) -> str:
    if len(row_numbers) == 1:
        return ""
    verb = "has" if len(row_numbers) == 2 else "have"
    return f", and {format_row_numbers(row_numbers[1:])} also {verb} too {quantifier} cells"


def _format_skip_flags(row_numbers: Iterable[int]) -> str:
    return " ".join(f"--skip-row {row_number}" for row_number in row_numbers)


def _match_rows(batch: Batch, texts: Sequence[str]) -> BoolArray:
    """Return which rows equal `texts`. The first column usually eliminates most rows."""
    is_match = np.ones(len(batch.row_numbers), bool)
    for column, text in zip(batch.columns, texts, strict=True):
        if not is_match.any():
            break
        candidates = column if is_match.all() else column.filter(from_numpy(is_match))
        is_match[is_match] = match_cells(candidates, text)
    return is_match


def match_cells(column: ArrowArray, *texts: str) -> BoolArray:
    """Return which cells of `column`, once trimmed, are in `texts`. A null matches ""."""
    is_null_match = to_bool_array(column.is_null()) & ("" in texts)
    if not is_text(column):
        return is_null_match
    value_set = pc.cast(from_texts(texts), column.type)
    return is_null_match | to_bool_array(pc.is_in(_trim_cells(column), value_set))


def _trim_cells(column: ArrowArray) -> ArrowArray:
    # Trimming is slow, and most columns have only printable ASCII without spaces.
    for chunk in get_chunks(column):
        content = np.frombuffer(get_text_bytes(chunk), np.int8)
        if content.min(initial=127) <= ord(" "):
            return pc.utf8_trim(column, WHITESPACE)
    return column
