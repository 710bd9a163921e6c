"""Read a workbook as a rule file, by converting its cells to rule text for the text parser."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from id3gen.base.errors import Id3genError
from id3gen.reports.cell_values import read_raw_text, read_text
from id3gen.reports.decision_table_reader import DecisionTableReader, Line, Span, split_comment
from id3gen.reports.sheet_reader import Cell, Sheet, read_sheets
from id3gen.reports.workbook_syntax import (
    COLUMNS_SHEET,
    DECLARATIONS_SHEET,
    RULES_SHEET,
    parse_text_cell,
)
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import PointRule, PolicyRule, Rule, RuleSet
from id3gen.rules.text_parser import parse_rules

_SHEET_NAMES = (RULES_SHEET, COLUMNS_SHEET, DECLARATIONS_SHEET)
_TEXT_SOURCE = "<workbook>"
_ERROR_PATTERN = re.compile(rf"{_TEXT_SOURCE}:(?P<line>\d+)(?::(?P<column>\d+))?: (?P<message>.*)")
_KEYWORD_PATTERN = re.compile(
    r"(?:FORMAT|FINGERPRINT|TRAINED|TARGET|POSITIVE|COLUMN|ORDERED|REASON|SCORE|PREDICT|ACTION"
    r"|BASELINE|PROBABILITIES|LIST)(?!\S)",
    re.IGNORECASE,
)


def parse_workbook(content: bytes, source: str) -> RuleSet:
    """Parse an `.xlsx` file. An error names the sheet and cell, and `line` is a rule's row."""
    sheets = read_sheets(content, source, _SHEET_NAMES)
    for name in _SHEET_NAMES:
        if name not in sheets or not sheets[name].rows:
            raise Id3genError(
                f"{source} is not a rule workbook: it has no sheet {name}, or that sheet is empty. "
                "To write one, run: id3gen compile FILE.rules -o FILE.xlsx"
            )
    header_lines = [
        *_iter_declaration_lines(sheets[DECLARATIONS_SHEET]),
        *_iter_column_lines(sheets[COLUMNS_SHEET]),
    ]
    reader = DecisionTableReader(sheets[RULES_SHEET], _parse_header(header_lines, source))
    # The sheet has no FORMAT row, so that every feature can be added to any workbook.
    format_line = [Span("FORMAT 2", Cell(sheets[DECLARATIONS_SHEET], 0, 0))]
    # It ends the header, so that no comment above it belongs to the first rule.
    lines = [*header_lines, format_line, *reader.iter_lines()]
    ruleset = _parse_lines(lines, source)

    def relocate_rule[T: (Rule, PolicyRule, PointRule)](rule: T) -> T:
        row_index = lines[(rule.line or 0) - 1][0].cell.row_index
        reader.check_tested_columns(row_index, [name for name, _ in rule.conditions])
        return replace(rule, line=row_index + 1)

    if points := ruleset.points:
        groups = (
            replace(group, rules=tuple(map(relocate_rule, group.rules))) for group in points.groups
        )
        points = replace(points, groups=tuple(groups))
    return replace(
        ruleset,
        source=source,
        policy=tuple(map(relocate_rule, ruleset.policy)),
        rules=tuple(map(relocate_rule, ruleset.rules)),
        points=points,
        cell_columns=reader.map_input_letters(ruleset.tests),
    )


def _iter_entries(sheet: Sheet, value_index: int) -> Iterator[tuple[Cell, list[Span]]]:
    """Yield each key cell and its value's spans. A row with no key continues the value above."""
    entries: list[tuple[Cell, list[Span]]] = []
    for row_index in range(1, len(sheet.rows)):
        key_cell, value_cell = Cell(sheet, row_index, 0), Cell(sheet, row_index, value_index)
        value = read_raw_text(value_cell)
        if read_text(key_cell):
            entries.append((key_cell, []))
        elif not value.strip():
            continue
        elif not entries:
            raise key_cell.create_error("this cell is empty, but its row has a value.")
        entries[-1][1].append(Span(value, value_cell))
    return iter(entries)


def _find_value_index(sheet: Sheet, title: str) -> int:
    for column_index in range(1, len(sheet.rows[0])):
        if read_text(Cell(sheet, 0, column_index)).casefold() == title.casefold():
            return column_index
    raise Cell(sheet, 0, 1).create_error(f"expected the title {title!r}.")


def _remove_line_breaks(spans: list[Span]) -> list[Span]:
    return [Span(re.sub(r"[\r\n]", " ", text), cell) for text, cell in spans]


def _iter_declaration_lines(sheet: Sheet) -> Iterator[Line]:
    for key_cell, spans in _iter_entries(sheet, _find_value_index(sheet, "Value")):
        keyword = read_text(key_cell)
        if keyword == "#":
            yield from split_comment("".join(span.text for span in spans), key_cell)
        elif _KEYWORD_PATTERN.match(keyword):
            yield [Span(f"{keyword} ", key_cell), *_remove_line_breaks(spans)]
        else:
            raise key_cell.create_error(
                f"expected a keyword such as POSITIVE or ACTION, or # for a comment, but found "
                f"{keyword[:80]!r}. Rules belong in the sheet {RULES_SHEET}."
            )


def _iter_column_lines(sheet: Sheet) -> Iterator[Line]:
    for key_cell, spans in _iter_entries(sheet, _find_value_index(sheet, "Read as")):
        name = format_name(parse_text_cell(read_text(key_cell)))
        yield [Span(f"COLUMN {name}: ", key_cell), *_remove_line_breaks(spans)]


def _parse_header(header_lines: list[Line], source: str) -> RuleSet:
    """Return the target and the declared columns, which determine how the cells are read."""
    lines = [line for line in header_lines if line[0].text.upper().startswith(("TARGET", "COLUMN"))]
    return _parse_lines(lines, source, "ALWAYS ACTION none\nFORMAT 2")


def _parse_lines(lines: Sequence[Line], source: str, suffix: str = "") -> RuleSet:
    """Parse `lines` and then `suffix`, and convert the position in an error to a cell."""
    texts = ["".join(span.text for span in line) for line in lines]
    try:
        return parse_rules("\n".join([*texts, suffix]), _TEXT_SOURCE)
    except Id3genError as error:
        match = _ERROR_PATTERN.match(str(error))
        if match is None or int(match["line"]) > len(lines):
            raise Id3genError(str(error).replace(_TEXT_SOURCE, source)) from None
        cell = _find_cell(lines[int(match["line"]) - 1], int(match["column"] or 0))
        message = re.sub(
            r"^line (\d+)",
            lambda other: lines[int(other[1]) - 1][0].cell.location,
            match["message"],
        )
        raise cell.create_error(message) from None


def _find_cell(line: Line, column_number: int) -> Cell:
    """Return the cell of the character at `column_number`, or with 0, that of the whole line."""
    if not column_number:
        return line[0 if line[0].cell.sheet.name.casefold() == RULES_SHEET.casefold() else -1].cell
    for text, cell in line:
        column_number -= len(text)
        if column_number <= 0:
            return cell
    return line[-1].cell
