"""Percentages give the same predictions as text and as workbook cells, or an error."""

import runpy

import duckdb
import openpyxl
import pandas as pd
import pytest
import xlwt
from format_writers import build_zip, list_rule_lines
from table_forms import join_lines, save_file

import id3gen

SCALES = [(1, 30), (0.01, 0.3), (101, 130)]
"""The least and the greatest percentage: ordinary, below 1%, and above 100%."""


def list_rows(start, stop):
    step = (stop - start) / 29
    return [(round(start + step * index, 2), "bad" if index > 6 else "good") for index in range(30)]


def write_csv(directory, rows):
    lines = (f"{rate}%,{label}" for rate, label in rows)
    return save_file(directory, "t.csv", join_lines("rate,y", *lines))


def write_xlsx(directory, rows, number_format="0.0%"):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Loans")
    for row in ([], [None, "rate", "y"], *([None, rate / 100, label] for rate, label in rows)):
        sheet.append(row)
    for cell in sheet["B"]:
        cell.number_format = number_format
    workbook.save(directory / "t.xlsx")
    return directory / "t.xlsx"


def write_xls(directory, rows):
    workbook, style = xlwt.Workbook(), xlwt.easyxf(num_format_str="0%")
    sheet = workbook.add_sheet("Loans")
    for index, (rate, label) in enumerate([("rate", "y"), *rows]):
        sheet.write(index, 0, rate / 100 if index else rate, style)
        sheet.write(index, 1, label)
    workbook.save(directory / "t.xls")
    return directory / "t.xls"


def write_ods(directory, rows, attributes='office:value-type="percentage" office:value="{}"'):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = f"<table:table-cell {attributes}/>"
    xml_rows = [
        text.format("rate") + text.format("y"),
        *(number.format(rate / 100) + text.format(label) for rate, label in rows),
    ]
    indent = '<table:table-cell table:number-columns-repeated="2"/>'
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
        '<table:table table:name="Loans">'
        + "".join(f"<table:table-row>{indent}{row}</table:table-row>" for row in xml_rows)
        + "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    members = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest/>",
        "content.xml": content,
    }
    return save_file(directory, "t.ods", build_zip(members))


@pytest.mark.parametrize("percent", ["auto", "number", "fraction"])
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("write_workbook", [write_xlsx, write_xls, write_ods])
def test_rules_from_either_file_score_both(tmp_path, write_workbook, scale, percent):
    rows = list_rows(*scale)
    paths = [write_csv(tmp_path, rows), write_workbook(tmp_path, rows)]
    trained = [id3gen.train(path, "y", classic=True, percent=percent) for path in paths]
    for rules in trained:
        for path in paths:
            assert list(id3gen.loads(str(rules)).predict(path)) == [label for _, label in rows]
    if percent != "auto":
        assert list_rule_lines(trained[0]) == list_rule_lines(trained[1])


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
def test_generated_code_reads_stored_fractions_and_percent_text(tmp_path, count_in):
    rules = id3gen.train(write_xlsx(tmp_path, list_rows(101, 130)), "y", count_in=count_in)
    rules.save(tmp_path / "r.py")
    predict = runpy.run_path(str(tmp_path / "r.py"))["predict"]
    rules.save(tmp_path / "r.sql", dialect="duckdb", table="t")
    for rate, expected_label in [(1.02, "good"), ("102%", "good"), (1.2, "bad"), ("120%", "bad")]:
        assert predict({"rate": rate}) == expected_label
        with duckdb.connect() as connection:
            connection.execute("CREATE TABLE t AS SELECT ? AS rate", [rate])
            scored = connection.sql((tmp_path / "r.sql").read_text("utf-8")).df()
        assert list(scored["prediction"]) == [expected_label]


def load_threshold_rules(threshold):
    return id3gen.loads(f"IF rate <= {threshold} THEN y = good\nELSE y = bad")


@pytest.mark.parametrize(
    ("scale", "threshold", "write_file", "percent"),
    [
        ((1, 30), 7, write_xlsx, "number"),
        ((0.01, 0.3), 0.07, write_xlsx, "number"),
        ((1, 30), 0.07, write_csv, "fraction"),
        ((101, 130), 1.07, write_csv, "fraction"),
    ],
)
def test_rules_with_no_recorded_scale_need_the_option(
    tmp_path, scale, threshold, write_file, percent
):
    rules, path = load_threshold_rules(threshold), write_file(tmp_path, list_rows(*scale))
    with pytest.raises(id3gen.Id3genError, match=r"column 'rate': .*--percent fraction or"):
        rules.predict(path)
    assert rules.evaluate(path, percent=percent).accuracy == 1


@pytest.mark.parametrize(("scale", "threshold"), [((1, 30), 0.075), ((101, 130), 1.075)])
def test_thresholds_among_the_stored_values_need_no_option(tmp_path, scale, threshold):
    path = write_xlsx(tmp_path, list_rows(*scale))
    assert load_threshold_rules(threshold).evaluate(path).accuracy == 1


def test_quoted_percent_sign_does_not_scale_a_cell(tmp_path):
    rows = list_rows(1, 30)
    rules = id3gen.train(write_csv(tmp_path, rows), "y")
    path = write_xlsx(tmp_path, [(100 * rate, label) for rate, label in rows], '0"%"')
    assert rules.evaluate(path).accuracy == 1


def test_fractions_that_lost_their_format_are_rejected(cli, tmp_path):
    rows = list_rows(1, 30)
    rules = id3gen.train(write_csv(tmp_path, rows), "y")
    rules.save(tmp_path / "r.rules")
    assert cli("predict", "r.rules", write_xlsx(tmp_path, rows), "-o", "o.xlsx").exit_code == 0
    assert rules.evaluate(tmp_path / "o.xlsx").accuracy == 1
    with pytest.raises(id3gen.Id3genError, match="column 'rate': the values look like fractions"):
        rules.predict(pd.read_excel("o.xlsx", engine="openpyxl"))
    assert rules.evaluate(pd.DataFrame(rows, columns=["rate", "y"])).accuracy == 1


def test_ods_formula_needs_a_stored_value(tmp_path):
    path = write_ods(tmp_path, list_rows(1, 30), 'table:formula="of:={}"')
    with pytest.raises(id3gen.Id3genError, match=r"row 2, column 'rate': .*no stored values"):
        id3gen.train(path, "y")
