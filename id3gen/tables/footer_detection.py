"""Recognize the notes and totals that follow the data rows of a table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from id3gen.rules.text_matching import MISSING_MARKERS, normalize_text
from id3gen.tables.arrow_arrays import format_cell
from id3gen.tables.column_shapes import ColumnShape, count_nonempty_cells, is_numeric_text
from id3gen.tables.table import Batch

MAX_FOOTER_ROW_COUNT = 50
_TOTAL_LABEL_PATTERN = re.compile(
    r"(grand |sub-?)?(totals?|sum)|summe|gesamt\w*|total g[ée]n[ée]ral|total[ei]|totaal|suma|razem"
    r"|итого|всего|tổng( cộng)?|合計|合计|总计|합계"
)
_STATISTIC_LABEL_PATTERN = re.compile(r"average|avg|mean|median|(min|max)(imum)?|count")
_ROW_COUNT_PATTERN = re.compile(r"\(?\d[\d,.]* (rows?|records?|row\(s\))\b[\w .]*\)?", re.I)
_NOTE_PATTERN = re.compile(
    r"[#*©†]+ ?[^\W\d_]+ |[#*©†]+( |$)|[^\W\d_][\w .]*:( |$)|[-=_`]{3}|\x1a"
    r"|(sources?|(foot)?notes?|copyright|(generated|exported|printed) (on|by|at)|end of)\b",
    re.I,
)


class Totals(NamedTuple):
    row_numbers: list[int]
    """The rows of totals, and those of other statistics next to them."""
    label_row_number: int
    label_index: int
    label: str


def is_note_text(text: str) -> bool:
    """Return whether `text` starts like a comment, a source line or a row count."""
    return bool(_NOTE_PATTERN.match(text) or _ROW_COUNT_PATTERN.fullmatch(text))


def is_phrase_row(cells: Sequence[str]) -> bool:
    """Return whether the only text in `cells` is a note or several words."""
    texts = list(filter(None, map(normalize_text, cells)))
    return len(texts) == 1 and (
        is_note_text(texts[0]) or (" " in texts[0] and not is_numeric_text(texts[0]))
    )


def read_last_rows(batch: Batch, row_count: int) -> dict[int, list[str]]:
    """Return the normalized cells of the last `row_count` rows, by row number."""
    start = max(0, len(batch.row_numbers) - row_count)
    columns = (column[start:].to_pylist() for column in batch.columns)
    return {
        int(number): [normalize_text(format_cell(cell)) for cell in cells]
        for number, *cells in zip(batch.row_numbers[start:], *columns, strict=True)
    }


def may_end_in_footer(batch: Batch) -> bool:
    """Return whether the last row can be a note or totals, without reading other rows."""
    for row_number, cells in read_last_rows(batch, 1).items():
        labels = list(map(_to_label, cells))
        return (
            row_number in batch.ragged_rows
            or 2 * count_nonempty_cells(cells) <= len(cells)
            or is_note_text(cells[0])
            or is_note_text(" ".join(cells))
            or any(map(_TOTAL_LABEL_PATTERN.fullmatch, labels))
            or any(map(_STATISTIC_LABEL_PATTERN.fullmatch, labels))
        )
    return False


def _to_label(cell: str) -> str:
    return cell.casefold().rstrip(": 0123456789")


def find_note_rows(
    rows: Mapping[int, Sequence[str]],
    ragged_rows: Mapping[int, Sequence[str]],
    dropped_rows: set[int],
) -> list[int]:
    """Return the numbers of the notes at the end of `rows`, which are the last rows of a table.

    Each note has a shape that data rows lack, and the first one also has a sign of being a note.
    """
    row_numbers, first_cells = list(rows), [cells[0] for cells in rows.values()]
    follows_blank = [
        index > 0 and number - 1 not in rows and number - 1 not in dropped_rows
        for index, number in enumerate(row_numbers)
    ]
    start = len(rows)
    for index in range(len(rows) - 1, max(0, len(rows) - 1 - MAX_FOOTER_ROW_COUNT), -1):
        number = row_numbers[index]
        is_ragged, column_count = number in ragged_rows, len(rows[number])
        cells = ragged_rows.get(number, rows[number])
        texts = list(filter(None, map(normalize_text, cells)))
        if not texts or (is_ragged and any("\n" in cell or "\r" in cell for cell in cells)):
            break  # An unclosed quote makes one ragged row of all later rows.
        first_column = ColumnShape(first_cells[:index])
        text = " ".join(texts) if _ROW_COUNT_PATTERN.fullmatch(" ".join(texts)) else texts[0]
        is_first_cell_set = bool(rows[number][0])
        is_note = is_note_text(text) and column_count > 1
        if text in first_column.value_counts or (is_numeric_text(text) and not is_note):
            break
        # A note can have as many separators as a data row.
        is_sparse = len(cells) < column_count or 2 * len(texts) <= column_count
        is_out_of_place = is_first_cell_set and first_column.is_numeric
        if not is_sparse and not (is_note and is_out_of_place and not _has_numbers(texts[1:])):
            break
        is_marked = is_note and not any(map(is_note_text, first_cells[: (index + 1) // 2]))
        # Two or three words in a column of text can be a name.
        min_word_count = 2 if is_ragged or is_out_of_place else 4
        is_phrase = len(texts) == 1 and len(text.split()) >= min_word_count
        is_separated = follows_blank[index] and not any(follows_blank[max(0, index - 5) : index])
        is_prose = (is_ragged or first_column.has_repeats) and len(text.split()) > 2 + max(
            len(cell.split()) for cell in first_cells[:index]
        )
        sign_count = is_phrase + (is_out_of_place or is_prose) + is_separated
        if is_first_cell_set and (is_marked or sign_count > 1):
            start = index
    return row_numbers[start:]


def _has_numbers(texts: Iterable[str]) -> bool:
    return any(map(is_numeric_text, texts))


def find_totals(batch: Batch, tail_rows: Sequence[tuple[int, list[str]]]) -> Totals | None:
    """Find the last rows of `batch` whose only word is a label such as Total."""
    row_numbers: list[int] = []
    totals = None
    for row_number, cells in reversed(tail_rows):
        word_indexes = [
            index
            for index, cell in enumerate(cells)
            if cell.casefold() not in MISSING_MARKERS and not is_numeric_text(cell)
        ]
        if len(word_indexes) != 1 or row_number in batch.ragged_rows:
            break
        [index] = word_indexes
        label, column = _to_label(cells[index]), batch.columns[index]
        is_total = _TOTAL_LABEL_PATTERN.fullmatch(label)
        if not is_total and not _STATISTIC_LABEL_PATTERN.fullmatch(label):
            break
        if pc.sum(pc.equal(column, column[-1 - len(row_numbers)])).as_py() != 1:
            break  # A repeated label is a category.
        row_numbers.insert(0, row_number)
        if is_total:
            totals = Totals(row_numbers, row_number, index, cells[index])
    return totals
