"""Convert the rows of the workbook's Rules sheet to lines of rule text."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from xlsxwriter.utility import xl_col_to_name

from id3gen.base.errors import Id3genError
from id3gen.reports.cell_values import read_condition_text, read_raw_text, read_text
from id3gen.reports.sheet_reader import Cell, Sheet
from id3gen.reports.workbook_syntax import (
    BARE_LABEL_PATTERN,
    FIGURE_TITLE_PATTERN,
    RULE_TITLE_PATTERN,
    expand_condition_cell,
    is_bare_value,
    parse_name_list,
    parse_text_cell,
)
from id3gen.rules.formatting import format_name, quote_text
from id3gen.rules.grammar import parse_statements
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import RULE_ID_PATTERN

_POINTS_PATTERN = re.compile(r"([-+−]?) ?([\d.e+]+)(?: POINTS?)?", re.IGNORECASE)
_OUTPUT_TITLES = ("target", "action")


class Span(NamedTuple):
    """A part of a line of rule text, and the cell that an error in it is reported at."""

    text: str
    cell: Cell


type Line = list[Span]


def split_comment(text: str, cell: Cell) -> list[Line]:
    return [[Span(f"# {line}", cell)] for line in re.split(r"\r\n?|\n", text)]


@dataclass
class DecisionTableReader:
    sheet: Sheet
    header: RuleSet
    """Has the target and the declared columns."""
    _indexes_by_title: dict[str, int] = field(default_factory=dict)
    """The columns that are parts of a rule, by title in lower case. The target's is `target`."""
    _points_suffixes: dict[int, str] = field(default_factory=dict)
    """By column index, the text after POINTS."""
    _input_names: dict[int, str] = field(default_factory=dict)
    _unread_indexes: list[int] = field(default_factory=list)
    """The columns of figures, and those with no title."""
    _first_output_index: int = 0
    _tested_cells: dict[int, list[Cell]] = field(default_factory=dict)
    """By row index, the cells with a condition."""
    _valid_conditions: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        for cell in self._list_cells(0):
            self._add_title(cell)
        self._find_target_column()
        output_indexes = [*map(self._indexes_by_title.get, _OUTPUT_TITLES), *self._points_suffixes]
        if all(index is None for index in output_indexes):
            raise Cell(self.sheet, 0, 0).create_error(
                f"expected titles with the target {self.header.target!r}, Action or Points."
            )
        self._first_output_index = min(index for index in output_indexes if index is not None)

    def _find_target_column(self) -> None:
        """An input may have the target's name. The target's column is then the last of them."""
        header = self.header
        for index, name in reversed(self._input_names.items()):
            is_input = name in header.column and (name != header.target or not header.classes)
            if name.casefold() == header.target.casefold() and not is_input:
                self._indexes_by_title["target"] = index
                del self._input_names[index]
                return

    def _list_cells(self, row_index: int) -> list[Cell]:
        return [Cell(self.sheet, row_index, index) for index in range(len(self.sheet.rows[0]))]

    def _add_title(self, cell: Cell) -> None:
        title, index = read_text(cell), cell.column_index
        if not title or FIGURE_TITLE_PATTERN.fullmatch(title):
            self._unread_indexes.append(index)
        elif not (match := RULE_TITLE_PATTERN.fullmatch(title)):
            self._input_names[index] = parse_text_cell(title)
        elif title.lower() in self._indexes_by_title and not match["label"]:
            raise cell.create_error(
                f"an earlier column has the title {title!r}. Quote the name of an input: "
                f"{quote_text(title)}"
            )
        else:
            self._indexes_by_title[title.lower()] = index
            if title.lower().startswith("points"):
                label = match["label"]
                self._points_suffixes[index] = f" FOR {_format_class(label)}" if label else ""

    def iter_lines(self) -> Iterator[Line]:
        """Yield the rules. A group has all rows with its name, at the position of the first."""
        lines_by_group: dict[str | int, list[Line]] = {}
        for row_index in range(1, len(self.sheet.rows)):
            if not (row_lines := self._convert_row(row_index)):
                continue
            group_cell = self._get_cell(row_index, "group")
            if group_cell and (text := read_text(group_cell)):
                name = parse_text_cell(text)
                group_line = [Span(f"GROUP {quote_text(name)}", group_cell)]
                lines_by_group.setdefault(name, [group_line]).extend(row_lines)
            else:
                lines_by_group[row_index] = row_lines
        for key, lines in lines_by_group.items():
            yield from lines
            if isinstance(key, str):
                yield [Span("END GROUP", lines[0][0].cell)]

    def _get_cell(self, row_index: int, title: str) -> Cell | None:
        column_index = self._indexes_by_title.get(title)
        return None if column_index is None else Cell(self.sheet, row_index, column_index)

    def _iter_texts(self, row_index: int, title: str) -> Iterator[tuple[str, Cell]]:
        """Yield the text and the cell under `title`, if there is such a cell with any text."""
        if (cell := self._get_cell(row_index, title)) and (text := read_text(cell)):
            yield text, cell

    def _convert_row(self, row_index: int) -> list[Line]:
        """Return the row's comment lines and its rule, if it has them."""
        self._check_unread_cells(row_index)
        lines = []
        if (cell := self._get_cell(row_index, "comments")) and (comment := read_raw_text(cell)):
            lines = split_comment("" if comment == "#" else comment, cell)
        conditions, outcome = self._read_conditions(row_index), self._read_outcome(row_index)
        if not outcome:
            if conditions:
                raise Cell(self.sheet, row_index, self._first_output_index).create_error(
                    "this row has a condition, but no class, action or points. Add one, or delete "
                    "the row."
                )
            return lines
        first_cell = self._get_cell(row_index, "rule") or Cell(self.sheet, row_index, 0)
        line = [Span("", first_cell)]
        for rule_id, cell in self._iter_texts(row_index, "rule"):
            if not RULE_ID_PATTERN.fullmatch(rule_id):
                raise cell.create_error("a rule id may contain only letters, digits, _, . and -.")
            line.append(Span(f"{rule_id}: ", cell))
        line += [*self._build_antecedent(row_index, conditions, first_cell), *outcome]
        for text, cell in self._iter_texts(row_index, "reason"):
            line.append(Span(f" BECAUSE {quote_text(parse_text_cell(text))}", cell))
        line += [Span(f" [{text}]", cell) for text, cell in self._iter_texts(row_index, "counts")]
        return [*lines, line]

    def _check_unread_cells(self, row_index: int) -> None:
        """Raise an error for a condition that would be ignored, because it is under no input."""
        for index in self._unread_indexes:
            value = self.sheet.rows[row_index][index]
            if isinstance(value, str) and value.strip():
                is_untitled_input = (
                    not self.sheet.rows[0][index] and index < self._first_output_index
                )
                if is_untitled_input or not is_bare_value(value):
                    raise Cell(self.sheet, row_index, index).create_error(
                        "this condition is under no input. Put the input's name in row 1, in "
                        'quotes if it is the title of a figure, as in "Lift".'
                    )

    def _read_conditions(self, row_index: int) -> list[Span]:
        spans = []
        for index, name in self._input_names.items():
            cell = Cell(self.sheet, row_index, index)
            if not (text := read_condition_text(cell, self.header.column.get(name))):
                continue
            is_appended = index > self._first_output_index and name not in self.header.column
            if is_appended and is_bare_value(text):
                raise cell.create_error(
                    f"{name!r} is not a known title. Move the column to the other inputs, or "
                    "put notes under the title Comments."
                )
            spans.append(Span(expand_condition_cell(name, text), cell))
        for text, _ in self._iter_texts(row_index, "test order"):
            ranks = {name: rank for rank, name in enumerate(parse_name_list(text))}
            spans.sort(key=lambda span: ranks.get(self._get_input_name(span.cell), len(ranks)))
        self._tested_cells[row_index] = [span.cell for span in spans]
        for text, cell in self._iter_texts(row_index, "condition"):
            if text.upper() not in ("ELSE", "ALWAYS"):
                spans.insert(0, Span(re.sub(r"(?i)^IF\s+(?![<>=!≤≥≠])", "", text), cell))
        for span in spans:
            self._check_condition_syntax(span)
        return spans

    def _get_input_name(self, cell: Cell) -> str:
        return self._input_names[cell.column_index]

    def _check_condition_syntax(self, span: Span) -> None:
        """Parse the cell alone, so that an unclosed quote or parenthesis is reported at it."""
        if span.text in self._valid_conditions:
            return
        try:
            _, comments = parse_statements(f"IF {span.text} THEN x\n", "")
        except Id3genError as error:
            message = str(error).partition("\n")[0].partition(" ")[2]
            message = message.replace("found 'THEN'", "found the end of the cell")
            message = re.sub(r", THEN\b| or THEN\b", "", message)
            raise span.cell.create_error(
                f"{message}. The condition is: {span.text[:200]}"
            ) from None
        if comments:
            raise span.cell.create_error("a condition has no comment. Use the column Comments.")
        self._valid_conditions.add(span.text)

    def _build_antecedent(self, row_index: int, conditions: list[Span], first_cell: Cell) -> Line:
        if not conditions:
            cell = self._get_cell(row_index, "condition")
            return [
                Span(
                    "ELSE " if read_text(cell).upper() == "ELSE" else "ALWAYS ", cell or first_cell
                )
            ]
        spans = [
            Span(f"{'AND' if index else 'IF'} ({text}) ", cell)
            for index, (text, cell) in enumerate(conditions)
        ]
        return [*spans, Span("THEN ", spans[-1].cell)]

    def _read_outcome(self, row_index: int) -> Line:
        spans = [
            Span(f"{format_name(self.header.target)} = {_format_class(text)}", cell)
            for text, cell in self._iter_texts(row_index, "target")
        ]
        for index, suffix in self._points_suffixes.items():
            if text := read_text(cell := Cell(self.sheet, row_index, index)):
                if not (match := _POINTS_PATTERN.fullmatch(text)):
                    raise cell.create_error(f"expected points such as -48, but found {text[:80]!r}")
                spans.append(Span(f"{match[1]}{match[2]} POINTS{suffix}", cell))
        for text, cell in self._iter_texts(row_index, "action"):
            spans.append(Span(f"ACTION {quote_text(parse_text_cell(text))}", cell))
        return [*spans[:1], *(Span(f", {text}", cell) for text, cell in spans[1:])]

    def check_tested_columns(self, row_index: int, tested_names: Collection[str]) -> None:
        """Raise an error if a cell of the row tests another column than the one in its title."""
        folded_names = {name.casefold() for name in tested_names}
        for cell in self._tested_cells[row_index]:
            if (name := self._get_input_name(cell)).casefold() not in folded_names:
                raise cell.create_error(f"expected a condition on {name!r}, this column's title.")

    def map_input_letters(self, names: Iterable[str]) -> dict[str, str]:
        """Return the letters of the sheet column that has the conditions on each of `names`."""
        indexes = {name: index for index, name in self._input_names.items()}
        default_index = self._indexes_by_title.get("condition", 0)
        return {name: xl_col_to_name(indexes.get(name, default_index)) for name in names}


def _format_class(cell_text: str) -> str:
    """Return a class in the rule language. A quoted class still matches a declared number."""
    is_bare = BARE_LABEL_PATTERN.fullmatch(cell_text)
    return cell_text if is_bare else quote_text(parse_text_cell(cell_text))
