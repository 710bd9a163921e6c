"""Workbooks in the studio: several sheets, and formulas with no stored values."""

from io import BytesIO

import openpyxl
import pytest

from id3gen.base.errors import Id3genError
from id3gen.studio.workspace import Workspace

LOANS = [[20 + index % 10, "bad" if index % 10 < 5 else "good"] for index in range(40)]


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    yield workspace
    workspace.reset_state(discard=True)


def load_sheets(workspace, **rows_by_sheet):
    workbook, content = openpyxl.Workbook(write_only=True), BytesIO()
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    workspace.load_table("book.xlsx", BytesIO(content.getvalue()), {})


def test_uncomputed_column_is_deselected_and_explained(workspace):
    load_sheets(workspace, Loans=[["age", "y", "double"], *([*row, "=A2*2"] for row in LOANS)])
    [message] = workspace.dataset.summarize_column(2, None).messages
    assert message.startswith("book.xlsx, row 2, column 'double': the formulas have no stored")
    job = workspace.start_training()
    job.join(120)
    assert job.error is None
    assert "IF age < 25 " in workspace.draft.text


def test_workbook_of_only_uncomputed_columns_is_rejected(workspace):
    with pytest.raises(Id3genError, match="no stored values"):
        load_sheets(workspace, Loans=[["a", "b"], ["=1+1", "=1+2"]])


def test_other_sheets_are_listed_and_can_be_read(workspace):
    load_sheets(workspace, Codes=[["code", "label"], [1, "own"]], Loans=[["age", "y"], *LOANS])
    assert workspace.dataset.other_sheet_names == ("Loans",)
    workspace.reload_table({"sheet": "Loans"})
    assert workspace.dataset.column_names == ("age", "y")
    assert workspace.dataset.other_sheet_names == ("Codes",)
