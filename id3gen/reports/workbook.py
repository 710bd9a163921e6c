"""The `.xlsx` rule file. workbook_reader.py reads the sheets Rules, Columns and Declarations."""

import re
from collections.abc import Sequence
from datetime import datetime
from io import BytesIO

from xlsxwriter import Workbook

from id3gen.analysis.check_result import format_example
from id3gen.base.text_format import format_number
from id3gen.reports.context import ReportContext
from id3gen.reports.decision_table import build_decision_table
from id3gen.reports.formatting import format_display_text
from id3gen.reports.sheet_writer import MAX_CELL_LENGTH, PERCENT_FORMAT, SheetColumn, add_sheet
from id3gen.reports.workbook_syntax import (
    ANY_VALUE,
    COLUMNS_SHEET,
    DECLARATIONS_SHEET,
    RULES_SHEET,
    format_text_cell,
)
from id3gen.rules.text_writer import format_column, iter_statement_lines

# The file format requires a creation time. A constant keeps the output reproducible.
_CREATION_TIME = datetime(1980, 1, 1)
_VALUE_WIDTH = 100
# A longer value would exceed the maximum row height, so it continues in the next row.
_VALUE_PART_PATTERN = re.compile(r".{1,1800}\Z|.{1,1800},(?= )|.{1,1800}", re.DOTALL)
_RULE_SEMANTICS = ("The first row that matches decides.", f"{ANY_VALUE} is any value.")
_POINT_SEMANTICS = (
    "The score is the base score plus the points of every row that matches.",
    "Within a group, only the first match adds points.",
)
_EDITING_NOTE = (
    f"id3gen reads the sheets {RULES_SHEET}, {DECLARATIONS_SHEET} and {COLUMNS_SHEET}, with your "
    "edits. The order of the rows matters, so do not sort them.",
    "This sheet, the checks and all figures describe the rules before any edit.",
)

type _Row = Sequence[str | float | None]


def render_workbook(context: ReportContext) -> bytes:
    buffer = BytesIO()
    with Workbook(buffer, {"in_memory": True}) as workbook:
        workbook.set_properties({"title": context.title, "created": _CREATION_TIME})
        add_sheet(workbook, RULES_SHEET, list(build_decision_table(context)))
        add_sheet(workbook, DECLARATIONS_SHEET, _build_declarations_sheet(context))
        add_sheet(workbook, COLUMNS_SHEET, _build_columns_sheet(context))
        add_sheet(workbook, "Summary", _build_summary_sheet(context))
        add_sheet(workbook, "Checks", _build_checks_sheet(context))
    return buffer.getvalue()


def _fill_columns(columns: list[SheetColumn], rows: Sequence[_Row]) -> list[SheetColumn]:
    """Return `columns` with the cells of `rows`. A long second cell continues in further rows."""
    split_rows: list[_Row] = []
    for key, value, *figures in rows:
        first_part, *other_parts = _VALUE_PART_PATTERN.findall(str(value)) or [None]
        split_rows.append([key, first_part, *figures])
        split_rows += [[None, part, *[None] * len(figures)] for part in other_parts]
    return [
        column._replace(cells=[row[index] for row in split_rows])
        for index, column in enumerate(columns)
    ]


def _build_declarations_sheet(context: ReportContext) -> list[SheetColumn]:
    lines = [f"# {comment}" for comment in context.ruleset.comments]
    lines += iter_statement_lines(context.ruleset, context.formatter)
    rows = [line.partition(" ")[::2] for line in lines]
    columns = [
        SheetColumn("Keyword", (), role="input"),
        SheetColumn("Value", (), role="input", max_width=_VALUE_WIDTH),
    ]
    return _fill_columns(columns, [row for row in rows if row[0] not in ("FORMAT", "COLUMN")])


def _build_summary_sheet(context: ReportContext) -> list[SheetColumn]:
    rows = [
        ("Target", format_display_text(context.ruleset.target), ""),
        ("Size", context.size, context.audit.status.label),
        ("Fingerprint", context.fingerprint, ""),
        ("Semantics", *(_POINT_SEMANTICS if context.ruleset.points else _RULE_SEMANTICS)),
        ("Editing", *_EDITING_NOTE),
        ("Checks", context.checked.summary(), ""),
    ]
    if evaluation := context.figures:
        rows.append(
            (
                "Measured on",
                f"{format_number(evaluation.rows)} {evaluation.basis}",
                format_display_text(context.table_name or ""),
            )
        )
    notes = [
        *context.audit.notices,
        context.abstention,
        context.caveat,
        *(evaluation.notes if evaluation else ()),
    ]
    rows += [*context.headlines, *(("Note", _truncate_cell(note), "") for note in notes if note)]
    titles, columns = ("Item", "Value", "Remark"), zip(*rows, strict=True)
    return [SheetColumn(title, cells) for title, cells in zip(titles, columns, strict=True)]


def _build_columns_sheet(context: ReportContext) -> list[SheetColumn]:
    figures_by_name = {
        importance.column.name: (importance.rules, importance.rows, importance.gain)
        for importance in context.influences
    }
    rows = [
        (
            format_text_cell(column.name),
            format_column(column),
            *figures_by_name.get(column.name, (0, None, None)),
        )
        for column in context.ruleset.columns
    ]
    columns = [
        SheetColumn("Column", (), role="input"),
        SheetColumn("Read as", (), role="input", max_width=_VALUE_WIDTH),
        SheetColumn("Rules", ()),
        SheetColumn("Rows tested", (), PERCENT_FORMAT),
        SheetColumn("Contribution" if context.points else "Fraction of gain", (), PERCENT_FORMAT),
    ]
    return _fill_columns(columns, rows)


def _build_checks_sheet(context: ReportContext) -> list[SheetColumn]:
    findings = context.checked.findings
    return [
        SheetColumn("Severity", [finding.severity for finding in findings]),
        SheetColumn("Rule", [finding.rule for finding in findings]),
        SheetColumn("Finding", [_truncate_cell(finding.message) for finding in findings]),
        SheetColumn(
            "Example",
            [_truncate_cell(format_example(finding.example or {})) for finding in findings],
        ),
    ]


def _truncate_cell(text: str) -> str:
    return text if len(text) <= MAX_CELL_LENGTH else text[: MAX_CELL_LENGTH - 1] + "…"
