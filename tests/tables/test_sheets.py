"""Sheets of workbooks and HTML files: selection, spanning cells and uncomputed formulas."""

import zipfile

import openpyxl
import pytest
import xlsxwriter
from format_writers import build_zip, read_cells
from table_forms import save_file

import id3gen
from id3gen.tables import html_reader

LOANS = [["age", "y"], *([age, "bad" if age < 32 else "good"] for age in range(20, 50))]
DICTIONARY = [["variable", "meaning"], ["age", "Years"], ["y", "Outcome"]]
RULES_TEXT = "IF age < 32 THEN y = bad\nELSE y = good"


@pytest.fixture
def write_workbook(tmp_path):
    def write_sheets(**rows_by_sheet):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in rows_by_sheet.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write_sheets


def test_every_command_reads_the_sheet_that_has_its_columns(cli, tmp_path, write_workbook):
    path = write_workbook(Notes=DICTIONARY, Empty=[], Loans=[["Export"], [], *LOANS])
    save_file(tmp_path, "old.rules", RULES_TEXT.replace("32", "30"))
    for arguments, expected_text in [
        (["train", path, "--target", "Y", "-o", "r.rules", "-o", "v.py"], "Read the sheet 'Loans'"),
        (["train", path, "--target", "y", "--count-in", "duckdb"], "age < 32"),
        (["predict", "r.rules", path], "Scored 30 rows"),
        (["evaluate", "r.rules", path], "100.0%"),
        (["diff", "old.rules", "r.rules", "--data", path, "-o", "moved.csv"], "Wrote moved.csv"),
        (["compile", "old.rules", "--data", path, "-o", "r.py"], "Wrote r.py"),
        (["verify", "r.rules", "v.py", "--data", path], "Same class"),
    ]:
        result = cli(*arguments)
        assert result.exit_code == (arguments[0] == "diff"), result.stderr
        assert expected_text in result.stdout + result.stderr
    assert len(id3gen.loads(RULES_TEXT).predict(path)) == 30


def test_first_table_is_preferred_and_two_later_ones_are_ambiguous(write_workbook):
    rules = id3gen.loads(RULES_TEXT)
    assert len(rules.predict(write_workbook(A=LOANS[:5], B=LOANS))) == 4
    path = write_workbook(Notes=DICTIONARY, A=LOANS[:5], B=LOANS)
    with pytest.raises(id3gen.Id3genError, match=r"sheets 'A' and 'B'\. Select one with --sheet"):
        id3gen.train(path, "y")
    assert len(rules.predict(path, sheet="B")) == 30
    with pytest.raises(id3gen.Id3genError, match="sheet 'Notes' has no column 'z'"):
        id3gen.train(path, "z")


def test_formulas_without_stored_values_are_an_error_only_if_used(write_workbook):
    path = write_workbook(A=[[*LOANS[0], "double"], *([*row, "=2*A2"] for row in LOANS[1:])])
    with pytest.raises(id3gen.Id3genError, match=r"row 2, column 'double': .*no stored values"):
        id3gen.train(path, "y")
    assert len(id3gen.train(path, "y", ignore=["double"]).predict(path)) == 30
    with pytest.raises(id3gen.Id3genError, match="no stored values"):
        id3gen.loads(RULES_TEXT.replace("age", "double")).predict(path)


def test_uncomputed_formula_in_a_skipped_row_is_ignored(write_workbook):
    path = write_workbook(A=[*LOANS, ["=SUM(A2:A31)", "Total"]])
    assert len(id3gen.train(path, "y", skip_row=[32])) == 2


@pytest.mark.parametrize("has_values", [True, False])
def test_placeholder_zeros_are_not_stored_values(tmp_path, has_values):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        for index in range(1, 9):
            sheet.write_formula(index, 0, "=ROW()-2", None, index - 1 if has_values else 0)
            sheet.write(index, 1, "good" if index < 5 else "bad")
    if has_values:
        assert id3gen.train(path, "y", classic=True).evaluate(path).accuracy == 1
    else:
        with pytest.raises(id3gen.Id3genError, match="no stored values"):
            id3gen.train(path, "y")


def test_html_cells_span_rows_and_columns(tmp_path):
    content = """<table><tr><td colspan=3>Loans<tr><td><tr><th>a<th>b<th>c
        <tr><td rowspan=2>x<br>y<td><b>1</b>0<td rowspan="2">007<tr><td>2<!-- 3 -->
        <tr><td colspan=2>z<td><script>4</script></table>"""
    assert read_cells(save_file(tmp_path, "t.xls", content)) == {
        "a": ["x y", "x y", "z"],
        "b": ["10", "2", None],
        "c": ["007", "007", None],
    }


def test_html_tables_are_selected_like_sheets(tmp_path):
    tables = [
        "<table>" + "".join(f"<tr><td>{left}<td>{right}" for left, right in rows) + "</table>"
        for rows in (DICTIONARY, LOANS)
    ]
    path = save_file(tmp_path, "t.html", f"<table><tr><td>{'<td>'.join(tables)}</table>")
    assert len(id3gen.train(path, "y")) == 2
    assert list(read_cells(path, sheet=1)) == ["variable", "meaning"]


@pytest.mark.parametrize(
    ("content", "error_pattern"),
    [
        ("<html><p>Please sign in</p></html>", "HTML page, and it contains no table"),
        ("<table><tr><td colspan=50 rowspan=50>x", "the limit is 1,000"),
        ("<table><tr>" + "<td>x" * 50 + "<tr><td>1" * 50, "the limit is 1,000"),
    ],
    ids=["no table", "spans", "padding"],
)
def test_invalid_html_is_rejected(tmp_path, monkeypatch, content, error_pattern):
    monkeypatch.setattr(html_reader, "MAX_SHEET_CELLS", 1000)
    with pytest.raises(id3gen.Id3genError, match=error_pattern):
        read_cells(save_file(tmp_path, "t.xls", content))


def test_workbook_with_unreadable_formats_is_still_read(write_workbook):
    with zipfile.ZipFile(path := write_workbook(A=LOANS)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members["xl/styles.xml"] += b"<extra/>"
    path.write_bytes(build_zip(members))
    rules = id3gen.train(path, "y")
    assert len(rules) == 2
    assert "cell formats" in str(rules.summary)
