"""Find the header rows of a text file or a sheet, and name the columns."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, zip_longest

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.column_shapes import (
    CellFit,
    ColumnShape,
    build_column_shape,
    classify_cells,
    count_nonempty_cells,
    is_numeric_text,
    is_underline_row,
)
from id3gen.tables.footer_detection import is_note_text
from id3gen.tables.options import ReadOptions
from id3gen.tables.row_filter import RowFilter, format_row_numbers, parse_skipped_rows
from id3gen.tables.table import Batch, Table
from id3gen.tables.text_normalization import MISSING_WORDS, fold_text
from id3gen.tables.value_forms import is_identifying_text

type TextRows = Sequence[Sequence[str]]

HEAD_ROW_COUNT = 200
"""The number of leading rows that header and separator detection examine."""

_MAX_HEADER_ROW_COUNT = 3
_MAX_COMPARED_COLUMN_COUNT = 100
_MIN_CATEGORY_SAMPLE_SIZE = 8
_UNCERTAIN_LIKENESS = 0.5
_MAX_HEADER_LIKENESS = 0.6
_YEAR_PATTERN = re.compile(r"(1[89]|20)\d\d")
_PLAIN_NUMBER_PATTERN = re.compile(r"[-+]?[\d.,' ]+(e[-+]?\d+)?", re.I)
_ORANGE_TYPE_PATTERN = re.compile("[cdst]|continuous|discrete|string|text|time")
_ORANGE_FLAGS_PATTERN = re.compile(r"(([cmiw]|class|meta|ignore|weight|[\w-]+=.*+)( |$))*")


def find_header_index(source: str, head_rows: TextRows, options: ReadOptions) -> int:
    """Return the index of the last row before the data, or -1 if the data starts in row 1."""
    rows = _clear_skipped_rows(head_rows, options)
    if not any(map(count_nonempty_cells, rows)):
        raise Id3genError(f"{source} is empty.")
    if (row_number := options.header_row) is not None:
        if options.no_header:
            raise Id3genError("--header-row and --no-header cannot be used together.")
        if not 0 < row_number <= len(rows) or not count_nonempty_cells(rows[row_number - 1]):
            raise Id3genError(
                f"{source} has no column names in row {row_number}. Row numbers start at 1."
            )
        return row_number - 1
    if not options.has_header:
        return _find_first_data_index(rows, options) - 1
    first_index = index = _find_first_header_index(rows)
    if _has_orange_declarations(rows, index):
        return index + 2
    while index + 1 < first_index + _MAX_HEADER_ROW_COUNT and _is_followed_by_header(rows, index):
        index += 1
    return index


def _clear_skipped_rows(head_rows: TextRows, options: ReadOptions) -> TextRows:
    skipped_rows = parse_skipped_rows(options)
    return [() if number in skipped_rows else row for number, row in enumerate(head_rows, 1)]


def _find_first_header_index(rows: TextRows) -> int:
    """Return the index of the first row with about as many non-empty cells as the data rows."""
    nonempty_counts = list(map(count_nonempty_cells, rows))
    # Use the second largest count, because the widest row may be ragged.
    width = sorted(filter(None, nonempty_counts))[-2:][0]

    def is_header(row_index: int) -> bool:
        row, nonempty_count = rows[row_index], nonempty_counts[row_index]
        if nonempty_count >= width:
            return not row[0].startswith("# ") or not _is_followed_by_header(rows, row_index)
        if nonempty_count and nonempty_count == width - 1 == len(row) - 1 and not row[0]:
            return True  # The first column is the unnamed index of a data frame.
        # A partly filled row is a title if a blank row comes before the next full row.
        next_count = next(
            (count for count in nonempty_counts[row_index:] if count == 0 or count >= width), width
        )
        return nonempty_count > width / 2 and next_count > 0 and not row[0].startswith("#")

    return next(filter(is_header, range(len(rows))))


def _find_first_data_index(rows: TextRows, options: ReadOptions) -> int:
    """Return the index of the first row of a file with no header that is not a title."""
    width = max(map(count_nonempty_cells, rows))
    has_numeric_start = build_column_shape(rows, 0).is_numeric
    names = list(map(fold_text, options.column_names))
    for index, row in enumerate(rows):
        texts = list(filter(None, map(normalize_text, row)))
        if names and list(map(fold_text, texts)) == names:
            return index + 1
        if not texts:
            continue
        is_title = len(texts) == 1 < width and not is_numeric_text(texts[0])
        is_title &= is_note_text(texts[0]) or (has_numeric_start and " " in row[0].strip())
        is_title |= index == 0 and 2 * len(row) < width and not options.pad_rows
        if not is_title and not row[0].startswith("# "):
            return index
    return 0


def _has_orange_declarations(rows: TextRows, index: int) -> bool:
    """Return whether `rows[index]` is followed by the data types and roles of an Orange file."""
    if index + 3 >= len(rows) or not rows[index + 2]:
        return False
    types, flags = (list(map(normalize_text, row)) for row in rows[index + 1 : index + 3])
    type_indexes = [i for i, cell in enumerate(types) if _ORANGE_TYPE_PATTERN.fullmatch(cell)]
    return (
        bool(type_indexes)
        and all(map(_ORANGE_FLAGS_PATTERN.fullmatch, flags))
        # A categorical column can list its values instead of a type.
        and all(not cell or " " in cell or i in type_indexes for i, cell in enumerate(types))
        and 2
        * sum(
            types[i] in build_column_shape(rows[index + 3 :], i).value_counts for i in type_indexes
        )
        < len(type_indexes)
        and (count_nonempty_cells(flags) < len(rows[index]) or "class" in flags)
    )


def _is_followed_by_header(rows: TextRows, index: int) -> bool:
    """Return whether the row after `rows[index]` holds names or units, rather than data."""
    if index + 2 >= len(rows):
        return False
    upper, lower = rows[index], rows[index + 1][:_MAX_COMPARED_COLUMN_COUNT]
    if is_underline_row(lower):
        return True
    if any(map(is_numeric_text, lower)) or len(upper) < 2:
        return False
    # A row of units recurs only below the names, as on each page of a report.
    if not _lacks_names(upper, lower) and any(
        row == rows[index + 1] and previous != upper
        for previous, row in pairwise(rows[index + 1 :])
    ):
        return False
    data_rows = [row for row in rows[index + 2 :] if any(row) and row != rows[index + 1]]
    # A third header row would make numeric columns look like text.
    fits = classify_cells(lower, data_rows[1:] if len(data_rows) > 3 else data_rows)
    known_count = max(
        fits.count(CellFit.KNOWN_TEXT),
        classify_cells(lower, data_rows[:1]).count(CellFit.KNOWN_TEXT),
    )
    # In a wide table, a name such as `y` can also be a value.
    if len(data_rows) < 2 or known_count > len(fits) // 8:
        return False
    labels = {
        fold_text(cell)
        for cell, fit in zip(lower, fits, strict=True)
        if fit is CellFit.TEXT_AMONG_NUMBERS
    }
    if known_count and not _lacks_names(upper, lower):
        return False
    new_category_count = fits.count(CellFit.NEW_CATEGORY)
    if _lacks_names(upper, lower) and labels:
        return True
    if _lacks_names(upper[1:], lower[1:]) and new_category_count > 1:
        return len(data_rows) >= _MIN_CATEGORY_SAMPLE_SIZE
    # A single word, such as `unknown`, can be an invalid value in a data row.
    is_unit_row = CellFit.FREE_TEXT not in fits and bool(labels - MISSING_WORDS)
    return len(labels) > 1 + (CellFit.FREE_TEXT in fits) or is_unit_row


def _lacks_names(upper: Sequence[str], lower: Sequence[str]) -> bool:
    """Return whether `upper` repeats a name, or has none above a non-empty cell of `lower`."""
    pairs = [tuple(map(normalize_text, pair)) for pair in zip_longest(upper, lower, fillvalue="")]
    names = [name for name, _ in pairs if name]
    return len(set(names)) < len(names) or any(cell and not name for name, cell in pairs)


def _merge_header_rows(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """Return the names in `lower`. A group name in `upper` completes an empty or repeated one."""
    name_counts = Counter(map(normalize_text, lower))
    names, group = [], ""
    for upper_cell, cell in zip_longest(map(normalize_text, upper), lower, fillvalue=""):
        group, name = upper_cell or group, normalize_text(cell)
        if not name:
            names.append(upper_cell)
        else:
            names.append(f"{group} {name}".strip() if name_counts[name] > 1 else cell)
    return names


@dataclass(frozen=True, eq=False)
class HeaderLayout:
    source: str
    head_rows: TextRows
    """The first rows of the file, as text."""
    header_index: int
    """The result of `find_header_index`."""
    options: ReadOptions
    messages: dict[str, str] = field(default_factory=dict)

    @cached_property
    def _rows(self) -> TextRows:
        return _clear_skipped_rows(self.head_rows, self.options)

    @cached_property
    def body_rows(self) -> TextRows:
        """The non-empty rows of `head_rows` after the header."""
        return [row for row in self._rows[self.header_index + 1 :] if any(row)]

    @cached_property
    def _header_indexes(self) -> range:
        if not self.options.has_header:
            return range(0)
        if self.options.header_row is not None:
            return range(self.header_index, self.header_index + 1)
        first_index = _find_first_header_index(self._rows)
        if first_index:
            # A row of group names can be too sparse to be found as a header.
            upper, lower = self._rows[first_index - 1 : first_index + 1]
            is_group_row = len(upper) == len(lower) and count_nonempty_cells(upper) > 1
            if is_group_row and _lacks_names(lower, upper):
                first_index -= 1
        return range(first_index, self.header_index + 1)

    @cached_property
    def _names_and_indexes(self) -> tuple[Sequence[str], list[int]]:
        """The names in the header rows, and the indexes of the rows that they come from."""
        first_index, *other_indexes = self._header_indexes
        names, name_indexes = self._rows[first_index], [first_index]
        if _has_orange_declarations(self._rows, first_index):
            return names, name_indexes
        for index in other_indexes:
            if _lacks_names(names, lower := self._rows[index]) and not is_underline_row(lower):
                names = _merge_header_rows(names, lower)
                name_indexes = [index] if names == list(lower) else [*name_indexes, index]
        return names, name_indexes

    @cached_property
    def header(self) -> Sequence[str]:
        """The name of each cell of a row. It is empty for a cell that has none."""
        names = self.options.column_names
        if not names and self.options.has_header:
            return self._names_and_indexes[0]
        rows = self.body_rows or self._rows[self.header_index :]
        cell_count = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(names)
        if not names:
            return [f"column_{number}" for number in range(1, cell_count + 1)]
        used_indexes = [
            index
            for index, cells in enumerate(
                zip(*(r for r in rows if len(r) == cell_count), strict=True)
            )
            if count_nonempty_cells(cells)
        ]
        if len(names) == cell_count:
            return names
        if used_indexes and len(names) == used_indexes[-1] - used_indexes[0] + 1:
            header = [*[""] * used_indexes[0], *names]
            return header + [""] * (cell_count - len(header))
        raise Id3genError(
            f"--names has {format_count(len(names), 'name')}, but {self.source} has "
            f"{format_count(cell_count, 'column')}."
        )

    def _estimate_data_likeness(self) -> float:
        """Return the fraction of the header cells that resemble those below them."""
        if self.options.header_row is not None or len(self._header_indexes) != 1:
            return 0
        row, rows = self._rows[self.header_index], self.body_rows
        if len(row) < 2:
            return 0
        # A repeated header is no evidence of data, unless it occurs twice in succession.
        if not any(first == second == row for first, second in pairwise([row, *rows])):
            rows = [other_row for other_row in rows if other_row != row]
        cells = row[:_MAX_COMPARED_COLUMN_COUNT]
        fits, name_count = [], 0
        for index, cell in enumerate(cells):
            shape = build_column_shape(rows, index)
            fits.append(shape.classify_cell(cell))
            if fits[-1] is CellFit.TEXT_AMONG_NUMBERS:
                return 0
            name_count += fits[-1] is CellFit.NUMBER and _is_name_above_numbers(cell, shape)
        if 2 * name_count > max(2, fits.count(CellFit.NUMBER)):
            return 0
        numbers = [cell for cell, fit in zip(cells, fits, strict=True) if fit is CellFit.NUMBER]
        identifier_count = sum(
            fit is CellFit.FREE_TEXT and "@" in cell for cell, fit in zip(cells, fits, strict=True)
        )
        similar_count = fits.count(CellFit.KNOWN_TEXT) + identifier_count
        if not similar_count:
            if _are_numeric_names(numbers):
                return _UNCERTAIN_LIKENESS if len(numbers) == len(cells) else 0
            if not numbers or CellFit.NEW_CATEGORY in fits:
                return _UNCERTAIN_LIKENESS if numbers else 0
        similar_count += len(numbers)
        # One similar cell is weak evidence: a column named y can hold y and n.
        return similar_count / (similar_count + max(fits.count(CellFit.NEW_CATEGORY), 1))

    def build_table(
        self,
        column_indexes: Sequence[int],
        read_body: Callable[[], Iterator[Batch]],
        separator: str | None = None,
        row_name_column: str | None = None,
    ) -> Table:
        """Build the table. `read_body` yields the cells at `column_indexes` after the header.

        `row_name_column` names a cell that precedes those of the header in each row.
        """
        prefix = [row_name_column] if row_name_column else []

        def select_cells(row: Sequence[str]) -> tuple[str, ...]:
            cells = [*prefix, *row]
            return tuple(cells[index] if index < len(cells) else "" for index in column_indexes)

        header = select_cells(self.header)
        names = tuple(
            normalize_text(name) or f"column {number}" for number, name in enumerate(header, 1)
        )
        data_likeness = 0 if prefix else self._estimate_data_likeness()
        if data_likeness > _MAX_HEADER_LIKENESS and len(self.body_rows) > 2:
            row_number = self.header_index + 1
            raise Id3genError(
                f"{self.source}, row {row_number} looks like data, not column names. If the file "
                "has no header, use --no-header, or name the columns with --names. "
                f"Otherwise confirm the header with --header-row {row_number}."
            ).with_remedy(no_header=True)
        self._describe_header(names)
        header_rows = {
            index + 1: tuple(map(normalize_text, select_cells(self._rows[index])))
            for index in self._header_indexes
        }
        row_filter = RowFilter(
            self.source,
            names,
            column_indexes,
            list(header_rows.values()),
            data_likeness >= _UNCERTAIN_LIKENESS,
            separator,
            self.options,
            self.messages,
        )

        def read_batches(requested_indexes: Sequence[int]) -> Iterator[Batch]:
            for batch in row_filter.filter_batches(read_body()):
                columns = [batch.columns[index] for index in requested_indexes]
                yield Batch(columns, batch.row_numbers)

        return Table(
            self.source,
            header,
            names,
            read_batches,
            separator,
            self.messages,
            self._index_header_candidates(),
            other_headers={
                number: row
                for number, row in list(header_rows.items())[1:]
                if all(row) and len(set(row)) == len(row)
            },
            has_generated_names=not self.options.has_header and not self.options.column_names,
            may_lack_header=data_likeness > 0,
            is_identifying_name=lambda name: is_identifying_text(name, self.options),
        )

    def _index_header_candidates(self) -> dict[str, int]:
        """Return the row number of each text in the first rows, except values that repeat."""
        row_numbers: dict[str, list[int]] = {}
        for row_number, row in enumerate(self.head_rows[:20], 1):
            for text in set(map(fold_text, row)):
                row_numbers.setdefault(text, []).append(row_number)
        return {
            text: first_number
            for text, (first_number, *other_numbers) in row_numbers.items()
            if not other_numbers or first_number <= max(1, self.header_index + 1)
        }

    def _describe_header(self, names: Sequence[str]) -> None:
        name_indexes = self._names_and_indexes[1] if self.options.has_header else []
        skipped_numbers = [
            index + 1
            for index, row in enumerate(self.head_rows[: self.header_index + 1])
            if index not in name_indexes and count_nonempty_cells(row)
        ]
        sentences = []
        if not self.options.column_names:
            if not name_indexes:
                sentences.append(f"Named the columns {names[0]} to {names[-1]}.")
            elif skipped_numbers or len(name_indexes) > 1:
                rows_text = format_row_numbers(index + 1 for index in name_indexes)
                sentences.append(f"Read the column names from {rows_text}.")
        if skipped_numbers:
            sentences.append(f"Skipped {format_row_numbers(skipped_numbers)} before the data.")
        if sentences:
            self.messages["header"] = " ".join(sentences)


def _is_name_above_numbers(cell: str, shape: ColumnShape) -> bool:
    """Return whether `cell` is a year, or a label such as `10-19` or `1st`, unlike its column."""
    text, values = normalize_text(cell), shape.value_counts
    if _YEAR_PATTERN.fullmatch(text):
        return 4 * sum(bool(_YEAR_PATTERN.fullmatch(value)) for value in values) < len(values)
    return not _PLAIN_NUMBER_PATTERN.fullmatch(text) and all(
        map(_PLAIN_NUMBER_PATTERN.fullmatch, values)
    )


def _are_numeric_names(texts: Sequence[str]) -> bool:
    """Return whether `texts` are ordered like years, wavelengths or column indexes."""
    try:
        numbers = list(map(float, texts))
    except ValueError:
        # Dates or ranges.
        return len(set(texts)) == len(texts) > 1 and len(set(map(len, texts))) == 1
    steps = [second - first for first, second in pairwise(numbers)]
    if len(steps) < 3:
        return bool(steps) and set(steps) in ({1}, {-1})
    return min(steps) > 0 or set(steps) == {-1}
