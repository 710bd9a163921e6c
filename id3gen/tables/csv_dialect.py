"""Detect the separator, quote character and escapes of delimited text.

The `csv` module parses the first rows in each candidate dialect, and the most regular result wins.
`csv.Sniffer` is not used, because it detects no escape character and title rows mislead it.
"""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.tables.column_shapes import is_numeric_text
from id3gen.tables.fixed_width import detect_cell_offsets, quote_cells
from id3gen.tables.options import ReadOptions

_CANDIDATE_SEPARATORS = "\t;,|"
_SEPARATORS_BY_NAME = {"tab": "\t", "\\t": "\t", "space": " "}
_QUOTES_BY_NAME = {"double": '"', "single": "'"}
_MIN_SPACE_SEPARATED_FRACTION = 0.8


@dataclass(frozen=True)
class CsvDialect:
    separator: str = ","
    quote: str = '"'
    has_escapes: bool = False
    """Whether a backslash escapes a quote, a separator, a line break or another backslash."""
    merges_spaces: bool = False
    """Whether each run of spaces and tabs is one separator."""
    cell_offsets: tuple[int, ...] = ()
    """The position of each cell in a line, if spaces alone do not separate the cells."""

    @property
    def escape_pattern(self) -> str:
        """Captures an escape sequence in group 1, or a literal backslash in group 2."""
        return rf"(\\[\\\r\n\"'{re.escape(self.separator)}])|(\\)"

    def iter_rows(
        self, lines: Iterable[str], *, strict: bool = False, skips_spaces: bool = False
    ) -> Iterator[tuple[list[str] | None, int]]:
        """Yield each row, or None if it cannot be parsed, and the number of its last line."""
        last_line = ""
        escape_pattern = re.compile(self.escape_pattern)
        tab_pattern = re.compile(rf"({self.quote}[^{self.quote}]*{self.quote})|\t")

        def prepare_line(line: str) -> str:
            nonlocal last_line
            if self.cell_offsets:
                line = quote_cells(line, self.cell_offsets)
            if self.has_escapes and "\\" in line:
                # The `csv` module would drop the backslash in C:\data or \N.
                line = escape_pattern.sub(r"\1\2\2", line)
            if self.merges_spaces and "\t" in line:
                line = tab_pattern.sub(lambda match: match[1] or " ", line)
            last_line = line
            return line

        reader = csv.reader(
            map(prepare_line, lines),
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar="\\" if self.has_escapes else None,
            skipinitialspace=self.merges_spaces or (skips_spaces and self.separator != " "),
            strict=strict,
        )
        while True:
            try:
                for row in reader:
                    if (
                        self.merges_spaces
                        and row[-1:] == [""]
                        and last_line.rstrip("\r\n")[-1:] == " "
                    ):
                        row.pop()
                    yield row, reader.line_num
                return
            except csv.Error:
                yield None, reader.line_num

    def describe_detection(self, options: ReadOptions) -> list[str]:
        """Return a summary line for each detected feature that standard CSV lacks."""
        messages = []
        if self.separator == " " and options.separator is None:
            messages.append("Read spaces as the separator; --separator overrides this.")
        if self.quote == "'" and options.quote == "auto":
            messages.append("Read ' as the quote character; --quote double keeps it in the cells.")
        if self.has_escapes and options.escape == "auto":
            messages.append("Read \\ as an escape character; --escape none keeps it in the cells.")
        return messages


class _Regularity(NamedTuple):
    row_count: int
    """The number of rows that have `cell_count` cells."""
    cell_count: int

    @property
    def score(self) -> tuple[bool, int]:
        """Any dialect that finds several columns is better than one that finds none."""
        return self.cell_count > 1, self.row_count


def detect_dialect(
    lines: Sequence[str],
    max_row_count: int,
    options: ReadOptions,
    declared_separator: str | None,
    find_escaped_lines: Callable[[str], list[str]],
) -> CsvDialect:
    """Return the dialect of a file that starts with `lines`.

    `find_escaped_lines` returns lines of the whole file that have a backslash before a quote.
    """
    separator = _parse_separator_option(options) or declared_separator
    sample = lines[: 2 * max_row_count]

    def detect_with_quote(quote: str) -> CsvDialect:
        dialect = CsvDialect(quote=quote, has_escapes=options.escape == "backslash")
        if separator is None:
            dialect = _detect_separator(dialect, lines, max_row_count)
        else:
            dialect = replace(
                dialect, separator=separator, merges_spaces=options.separator == "space"
            )
        if dialect.separator == quote or (dialect.separator == "\\" and dialect.has_escapes):
            raise Id3genError(f"--separator {separator!r} is also the quote or escape character.")
        if options.escape != "auto" or dialect.separator == "\\":
            return dialect
        escaped_lines = find_escaped_lines(quote)
        if not escaped_lines and not any(f"\\{dialect.separator}" in line for line in sample):
            return dialect
        escaped = replace(dialect, has_escapes=True)
        if separator is None:
            escaped = _detect_separator(CsvDialect(",", quote, True), lines, max_row_count)

        def score_dialect(candidate: CsvDialect) -> tuple[bool, int]:
            row_count, cell_count = _measure_regularity(candidate, sample)
            for line in escaped_lines:
                row, _ = next(candidate.iter_rows([line], strict=True, skips_spaces=True))
                row_count += len(row or ()) == cell_count
            return _Regularity(row_count, cell_count).score

        return max(dialect, escaped, key=score_dialect)

    dialect = detect_with_quote(_QUOTES_BY_NAME.get(options.quote, '"'))
    if options.quote == "auto" and separator != "'" and any(line.count("'") > 1 for line in sample):
        single_quoted = detect_with_quote("'")
        if _has_single_quotes(single_quoted, dialect, sample):
            return single_quoted
    if dialect == CsvDialect(" ", merges_spaces=True):
        return replace(dialect, cell_offsets=detect_cell_offsets(lines))
    return dialect


def _parse_separator_option(options: ReadOptions) -> str | None:
    if options.separator is None:
        return None
    separator = _SEPARATORS_BY_NAME.get(options.separator, options.separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise Id3genError(f"--separator takes one character, 'tab' or 'space', not {separator!r}.")
    return separator


def _parse_nonempty_rows(
    dialect: CsvDialect, lines: Iterable[str], max_row_count: int
) -> list[list[str]]:
    return [row for row, _ in islice(dialect.iter_rows(lines), max_row_count) if row and any(row)]


def _count_regular_rows(rows: Iterable[Sequence[str]]) -> _Regularity:
    """Return the most common cell count above 1, or zeros if most rows have one cell."""
    row_counts = Counter(map(len, rows))
    splits = [_Regularity(count, width) for width, count in row_counts.items() if width > 1]
    split_row_count = sum(split.row_count for split in splits)
    return max(splits) if 2 * split_row_count > row_counts[1] else _Regularity(0, 1)


def _measure_regularity(dialect: CsvDialect, lines: Sequence[str]) -> _Regularity:
    """Like `_count_regular_rows`, but a row with a misplaced quote does not count."""
    rows = [row for row, _ in dialect.iter_rows(lines, strict=True, skips_spaces=True) if row]
    regularity = _count_regular_rows(rows)
    return regularity if regularity.row_count else _Regularity(len(rows), 1)


def _detect_separator(dialect: CsvDialect, lines: Sequence[str], max_row_count: int) -> CsvDialect:
    """Return `dialect` with the separator that splits the most rows into as many cells."""

    def score_dialect(candidate: CsvDialect) -> _Regularity:
        return _count_regular_rows(_parse_nonempty_rows(candidate, lines, max_row_count))

    candidates = (replace(dialect, separator=separator) for separator in _CANDIDATE_SEPARATORS)
    scores = {candidate: score_dialect(candidate) for candidate in candidates}
    best = max(scores, key=scores.__getitem__)
    best = best if scores[best].row_count else dialect
    head_lines = [line for line in lines[:max_row_count] if line.strip()]
    # Aligned columns can have a tab before the last one.
    is_aligned = best.separator == "\t" and _is_majority("  " in line for line in head_lines)
    quoted_pattern = re.compile(f"{dialect.quote}[^{dialect.quote}]*{dialect.quote}")
    has_separator = [best.separator in quoted_pattern.sub("", line) for line in head_lines]
    is_split = bool(scores[best].row_count) and _is_majority(has_separator)
    if is_split and has_separator[0] and not is_aligned:
        return best
    spaced = _choose_space_dialect(dialect, lines, max_row_count)
    rows = _parse_nonempty_rows(spaced, lines, max_row_count)
    if is_split:
        # Only spaces that split every row override a separator, which may be a decimal comma.
        row_count, cell_count = _count_regular_rows(rows)
        if row_count < len(rows) or (is_aligned and cell_count <= scores[best].cell_count):
            return best
    has_quotes = any(f" {dialect.quote}" in line for line in head_lines)
    return spaced if _has_space_separated_columns(rows, has_quotes) else best


def _choose_space_dialect(
    dialect: CsvDialect, lines: Sequence[str], max_row_count: int
) -> CsvDialect:
    """Return a dialect in which consecutive spaces are either padding or empty cells."""
    literal = replace(dialect, separator=" ")
    merging = replace(literal, merges_spaces=True)
    literal_rows = _parse_nonempty_rows(literal, lines, max_row_count)
    merged_rows = _parse_nonempty_rows(merging, lines, max_row_count)
    has_empty_cells = (
        _count_regular_rows(literal_rows).row_count > _count_regular_rows(merged_rows).row_count
    )
    return literal if has_empty_cells or literal_rows == merged_rows else merging


def _is_majority(conditions: Iterable[bool]) -> bool:
    counts = Counter(conditions)
    return counts[True] > counts[False]


def _has_space_separated_columns(rows: Sequence[Sequence[str]], has_quotes: bool) -> bool:
    """Return whether `rows`, split at spaces, are a table rather than the words of one column."""
    rows = [row for row in rows if not row[0].startswith("#")]
    row_count, cell_count = _count_regular_rows(rows)
    if not row_count or len(rows) < 2:
        return False
    first_index = next(index for index, row in enumerate(rows) if len(row) == cell_count)
    body_rows = [row for row in rows[first_index + 1 :] if len(row) == cell_count]
    columns = list(zip(*body_rows, strict=True))
    if cell_count == 2 and not has_quotes and len({row[1] for row in body_rows}) < 2:
        return False  # Numbers with a unit.
    has_numbers = any(_is_majority(map(is_numeric_text, filter(None, cells))) for cells in columns)
    if first_index:
        # The first full row follows a title or a header without row names, or it is a value such
        # as `31 Jan 2024` under a shorter name.
        first_row = rows[first_index]
        is_header = has_numbers and not any(map(is_numeric_text, first_row))
        if not (has_quotes or is_header or first_row[0] == "1"):
            return False
    if has_quotes or has_numbers:
        return 2 * row_count >= len(rows)
    return cell_count > 2 and row_count >= _MIN_SPACE_SEPARATED_FRACTION * len(rows)


def _has_single_quotes(
    single_quoted: CsvDialect, double_quoted: CsvDialect, lines: Sequence[str]
) -> bool:
    """Return whether apostrophes are quotes, rather than part of the cells."""
    single_score = _measure_regularity(single_quoted, lines).score
    double_score = _measure_regularity(double_quoted, lines).score
    if single_score != double_score:
        return single_score > double_score
    # Some writers put the header in double quotes, and the values in single quotes.
    if any(f'{double_quoted.separator}"' in line or line[0] == '"' for line in lines[1:]):
        return False
    rows = _parse_nonempty_rows(double_quoted, lines, len(lines))
    cell_count = _count_regular_rows(rows).cell_count
    rows = [[cell.strip() for cell in row] for row in rows if len(row) == cell_count]
    # A writer quotes either all text, or the text that has a space or a special character.
    return any(
        all(re.fullmatch("'.*'", cell) for cell in cells)
        for cells in (*rows[:1], *zip(*rows[1:], strict=True))
    ) or any(
        re.fullmatch(r"'.*'", cell) and not cell[1:-1].isalnum() for row in rows for cell in row
    )
