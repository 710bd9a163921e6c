"""The workbook as a rule file: unedited, re-saved by openpyxl, and edited."""

import datetime
import math
import random
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import openpyxl
import pytest
from recorded_rules import generate_recorded_ruleset
from rendering import render_report
from reviewed_rules import build_injection_rules, load_counted_policy

import id3gen
from id3gen.base.errors import Id3genError
from id3gen.reports.points_table import build_points_table
from id3gen.reports.workbook_reader import parse_workbook
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.rules.validation import check_runnable

RULE_LIST = """\
TARGET Class: bad, good
POSITIVE bad
COLUMN Age: number
COLUMN Job: text (clerk, cook, "01", True), anything else counts as cook
COLUMN Opened: date, written as "MMM-YYYY"
R1: IF Age < 25 AND Job = clerk THEN Class = bad
R2: IF Opened >= Jan-2020 AND 25 <= Age < 60 THEN Class = good
R3: ELSE Class = bad
"""
SCORECARD = """\
TARGET Class: bad, good
POSITIVE bad
COLUMN Age: number
COLUMN Income: number
P1: IF Age < 18 THEN ACTION decline
S1: ALWAYS -12 POINTS
GROUP Income
S2: IF Income < 100 THEN -20 POINTS
S3: ELSE 5 POINTS
END GROUP
ACTION decline IF SCORE < 580
ACTION accept OTHERWISE
"""


def load_workbook(ruleset):
    return openpyxl.load_workbook(BytesIO(render_report(ruleset, "xlsx")))


def parse_saved_workbook(workbook):
    buffer = BytesIO()
    workbook.save(buffer)
    return parse_workbook(buffer.getvalue(), "r.xlsx")


def edit_cells(text, cells):
    """Return the rules after `cells` are assigned. A key may start with `SHEET!`."""
    workbook = load_workbook(parse_rules(text))
    for key, value in cells.items():
        sheet_name, _, address = key.rpartition("!")
        workbook[sheet_name or "Rules"][address] = value
    return parse_saved_workbook(workbook)


def build_counted_scorecard():
    ruleset = parse_rules(SCORECARD.replace("ELSE", "IF Income >= 200 THEN"))
    counts = {"S1": (40.0, 60.0), "S2": (20.0, 10.0), "S3": (0.0, 30.0)}
    groups = tuple(
        replace(group, rules=tuple(replace(rule, counts=counts[rule.id]) for rule in group.rules))
        for group in ruleset.points.groups
    )
    return replace(ruleset, points=replace(ruleset.points, groups=groups, counts=counts["S1"]))


@pytest.mark.parametrize("special_characters", [False, True])
def test_unedited_workbook_gives_the_same_rule_text(special_characters):
    for seed in range(20):
        ruleset = generate_recorded_ruleset(random.Random(seed), special_characters)
        loaded = parse_workbook(render_report(ruleset, "xlsx"), "r.xlsx")
        assert format_rules(loaded) == format_rules(ruleset), seed


@pytest.mark.parametrize(
    "ruleset",
    [
        load_counted_policy(),
        build_injection_rules(),
        build_counted_scorecard(),
        parse_rules("IF Rule = a AND Lift < 2 AND Points = b THEN Action = 1\nELSE 0"),
        parse_rules(
            '# top\n#\nTARGET y\n#\nIF y = "-" THEN y = "-" BECAUSE ""\n# a\n#  b\nELSE "1"'
        ),
        parse_rules("IF class = a THEN ACTION decline"),
        parse_rules(f"COLUMN x: text ({', '.join(f'v{n}' for n in range(6000))})\nALWAYS a"),
    ],
    ids=["counts", "markup", "scorecard", "titles", "comments", "policy", "long declaration"],
)
def test_resaved_workbook_gives_the_same_rule_text(ruleset):
    loaded = parse_saved_workbook(load_workbook(ruleset))
    assert format_rules(loaded) == format_rules(ruleset)
    assert compute_fingerprint(loaded) == compute_fingerprint(ruleset)


@pytest.mark.parametrize(
    ("cells", "old", "new"),
    [
        ({"B2": "< 30"}, "Age < 25", "Age < 30"),
        ({"B2": ">= 18 and\n< 30"}, "Age < 25", "18 <= Age < 30"),
        ({"B2": "(< 18 or > 70 or missing)"}, "Age < 25", "(Age < 18 OR Age > 70 OR MISSING)"),
        ({"B2": "between 1 and 2K"}, "Age < 25", "1 <= Age <= 2000"),
        ({"B2": "missing"}, "Age < 25", "Age IS MISSING"),
        ({"B2": 21}, "Age < 25", "Age = 21"),
        ({"B2": None}, "Age < 25 AND", ""),
        ({"C2": " = cook"}, "= clerk", "= cook"),
        ({"C2": "not in (cook, True)"}, "= clerk", "NOT IN (cook, True)"),
        ({"C2": 1}, "= clerk", '= "01"'),
        ({"C2": True}, "= clerk", "= True"),
        ({"D3": datetime.datetime(2021, 3, 1)}, ">= Jan-2020", "= Mar-2021"),
        ({"E4": "very bad"}, "ELSE Class = bad", "ELSE Class = very bad"),
        ({"E4": 2}, "ELSE Class = bad", "ELSE Class = 2"),
        ({"G1": "Debt", "G2": "> 5"}, "= clerk", "= clerk AND Debt > 5"),
        ({"G1": "action", "G4": "refer"}, "ELSE Class = bad", "ELSE Class = bad, ACTION refer"),
        ({"G1": "Action", "B6": "< 18", "G6": "no"}, "R1:", "IF Age < 18 THEN ACTION no\nR1:"),
        ({"Columns!B2": "number, missing counts as 3"}, "number", "number, missing counts as 3"),
        ({"Declarations!B4": "good"}, "POSITIVE bad", "POSITIVE good"),
    ],
)
def test_edited_cells_equal_edited_text(cells, old, new):
    assert edit_cells(RULE_LIST, cells) == parse_rules(RULE_LIST.replace(old, new))


@pytest.mark.parametrize(
    ("cells", "old", "new"),
    [
        ({"D4": -25}, "-20", "-25"),
        ({"D4": "+7 points"}, "-20", "7"),
        ({"C4": "Income < 90 or missing"}, "Income < 100", "(Income < 90 OR MISSING)"),
        ({"E2": "refer"}, "ACTION decline\n", "ACTION refer\n"),
        ({"C6": "Job = cook", "D6": 3}, "END GROUP", "END GROUP\nIF Job = cook THEN 3 POINTS"),
        ({"Declarations!B7": "decline IF SCORE < 570"}, "580", "570"),
    ],
)
def test_edited_points_equal_edited_text(cells, old, new):
    assert edit_cells(SCORECARD, cells) == parse_rules(SCORECARD.replace(old, new))


def test_rows_are_read_in_sheet_order():
    workbook = load_workbook(load_counted_policy())
    sheet = workbook["Rules"]
    sheet.insert_rows(2, 2)
    sheet.move_range("A6:Z6", rows=-4)
    sheet["C3"], sheet["F3"] = "< 5", "poor risk"
    sheet.delete_rows(5)
    edited = parse_saved_workbook(workbook)
    assert [(rule.id, rule.line) for rule in edited.rules][:4] == [
        ("R3", 2),
        ("R2", 3),
        ("R1", 4),
        ("R4", 6),
    ]
    assert (edited.stale_counts, edited.probabilities) == (True, None)


def test_text_that_resembles_an_xml_escape_is_kept():
    ruleset = parse_rules("IF Job_x0020_Title = _x0041_ THEN a")
    assert parse_workbook(render_report(ruleset, "xlsx"), "r.xlsx") == ruleset


def test_merged_cell_applies_to_each_of_its_rows():
    workbook = load_workbook(parse_rules(RULE_LIST))
    workbook["Rules"].merge_cells("C2:C3")
    assert dict(parse_saved_workbook(workbook).rules[1].conditions)["Job"].members == {"clerk"}


@pytest.mark.parametrize(
    ("text", "cells", "message"),
    [
        (RULE_LIST, {"B2": "< ten"}, "Rules, cell B2: expected a number"),
        (RULE_LIST, {"B3": "(< 5"}, "Rules, cell B3: expected .*the end of the cell"),
        (RULE_LIST, {"B2": "< 20,000"}, "Rules, cell B2: expected"),
        (RULE_LIST, {"B2": "< 5 THEN good #"}, "Rules, cell B2: .*no comment"),
        (RULE_LIST, {"B2": "Job = cook"}, "Rules, cell B2: expected a condition on 'Age'"),
        (RULE_LIST, {"B2": "=20+5"}, "Rules, cell B2: this cell has a formula"),
        (RULE_LIST, {"C3": "#N/A"}, "Rules, cell C3: .*error value"),
        (RULE_LIST, {"C2": "clrek"}, "Rules, cell C2: R1: .*Did you mean 'clerk'"),
        (RULE_LIST, {"C2": datetime.date(2027, 1, 5)}, "Rules, cell C2: .*converted"),
        (RULE_LIST, {"E3": None}, "Rules, cell E3: .*no class, action or points"),
        (RULE_LIST, {"A3": "R1"}, "Rules, cell A3: R1: an earlier rule has this id"),
        (RULE_LIST, {"A3": "R 1"}, "Rules, cell A3: a rule id"),
        (RULE_LIST, {"G1": "Agee", "G3": "< 5"}, "Rules, cell G3: .*Did you mean 'Age'"),
        (RULE_LIST, {"G1": "Notes", "G3": "agreed"}, "Rules, cell G3: .*Comments"),
        (RULE_LIST, {"G1": "Lift", "G3": "> 5"}, "Rules, cell G3: .*under no input"),
        (RULE_LIST, {"B1": None}, "Rules, cell B2: .*under no input"),
        (RULE_LIST, {"E1": "Outcome"}, "Rules, cell A1: .*the target 'Class'"),
        (RULE_LIST, {"Columns!B2": "numbr"}, "Columns, cell B2: expected number"),
        (RULE_LIST, {"Declarations!A4": "IF"}, "Declarations, cell A4: expected a keyword"),
        (RULE_LIST, {"Declarations!B4": "baad"}, "Declarations, cell B4: .*Did you mean 'bad'"),
        (SCORECARD, {"D4": 2.5}, "Rules, cell D4: points must be an integer"),
        (SCORECARD, {"D4": "many"}, "Rules, cell D4: expected points"),
        (SCORECARD, {"B6": "Income", "C6": "Age < 1", "D6": 1}, "Rules, cell A6: .*above S3"),
        (SCORECARD, {"Declarations!B7": "no IF SCORE > 5"}, "Declarations, cell B7: expected <"),
    ],
)
def test_error_names_the_sheet_and_cell(text, cells, message):
    with pytest.raises(Id3genError, match=rf"^r\.xlsx, sheet {message}"):
        check_runnable(edit_cells(text, cells))


def test_other_files_are_refused():
    with pytest.raises(Id3genError, match="not a rule workbook"):
        parse_saved_workbook(openpyxl.Workbook())
    with pytest.raises(Id3genError, match="not a readable"):
        parse_workbook(render_report(parse_rules(RULE_LIST), "xlsx")[:999], "r.xlsx")


def test_points_table_has_weight_of_evidence_and_information_value():
    intercept, income = build_points_table(build_counted_scorecard())
    assert (intercept.rows[0].positive_rate, intercept.information_value) == (0.4, None)
    # As fractions of (good, bad). A count of 0 is 0.5, and the last bin matches no line.
    bins = [(10 / 60, 20 / 40), (30 / 60, 0.5 / 40), (20 / 60, 20 / 40)]
    weights = [math.log(good / bad) for good, bad in bins]
    expected_value = sum((good - bad) * math.log(good / bad) for good, bad in bins)
    assert [row.weight_of_evidence for row in income.rows] == pytest.approx(weights[:2])
    header, *rows = load_workbook(build_counted_scorecard())["Rules"].values
    cells = dict(zip(header, rows[2], strict=True))
    assert (cells["Condition"], cells["Points"], cells["Rows"]) == ("Income < 100", -20, 30)
    assert (cells["Rate of bad"], cells["Group information value"]) == pytest.approx(
        (2 / 3, expected_value)
    )


def test_wide_sheet_prints_across_pages_that_repeat_the_rule_ids():
    conditions = " AND ".join(f"a_long_column_name_{number} < 1" for number in range(20))
    sheet = load_workbook(parse_rules(f"IF {conditions} THEN a\nELSE b"))["Rules"]
    assert sheet.page_setup.fitToWidth == 3
    assert sheet.print_title_cols == "$A:$A"


def test_wrapped_row_has_the_height_of_its_lines():
    categories = ", ".join(f"category{number}" for number in range(20))
    sheet = load_workbook(parse_rules(f"IF x IN ({categories}) THEN a\nELSE b"))["Rules"]
    line_count = math.ceil(len(sheet["B2"].value) / sheet.column_dimensions["B"].width)
    assert sheet.row_dimensions[2].height >= 15 * line_count > 60


def test_commands_read_a_workbook_and_never_overwrite_its_edits(cli, cases):
    train_arguments = ["train", cases / "tennis.csv", "--target", "Play", "-o", "r.xlsx"]
    assert cli(*train_arguments, "-o", "r.rules").exit_code == 0
    assert cli("compile", "r.xlsx").stdout == Path("r.rules").read_text()
    assert cli("diff", "r.rules", "r.xlsx").exit_code == 0
    assert "is an input" in cli("compile", "r.xlsx", "-o", "r.xlsx", "--force").stderr
    assert cli(*train_arguments).exit_code == 0
    id3gen.loads(RULE_LIST).save("r.xlsx")
    assert "not as trained" in cli(*train_arguments).stderr
    assert id3gen.load("r.xlsx").ruleset == parse_rules(RULE_LIST)


def test_check_names_the_cell_of_a_condition_or_of_the_rule(tmp_path):
    text = "COLUMN job: text (cook, clerk)\nIF age < 5 THEN y = a\nIF age < 3 THEN y = b\n"
    id3gen.loads(f"{text}IF job = cok THEN y = b\nELSE y = a").save(tmp_path / "r.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "r.xlsx")["Rules"]
    report = "\n".join(id3gen.load(tmp_path / "r.xlsx").check().report_lines())
    for value, finding in [("R2", "R2: fault: can never fire"), ("cok", "R3: fault: 'job' has")]:
        [cell] = (cell for row in sheet.iter_rows() for cell in row if cell.value == value)
        assert f"r.xlsx, sheet Rules, cell {cell.coordinate}: {finding}" in report
