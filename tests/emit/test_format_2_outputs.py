"""Ordered and abstaining columns in generated code, reports and commands."""

import csv
import io
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import product

import pandas as pd
import pytest
from engines import parametrize_all_engines
from generated import assert_python_agrees, assert_sql_agrees, load_rows, run_scoring_query

import id3gen
from id3gen.reports.context import ReportContext
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules

RULES_TEXT = """TARGET y: bad, good
COLUMN pay: number, missing gets no class
COLUMN job: text (clerk, cook), "Cook" means cook, "?" means missing, "x" means nurse, {}
COLUMN rating: ordered (poor, fair, good)
ORDERED
IF rating >= fair THEN good
IF pay < 100 AND job = cook THEN bad
ELSE good
"""
JOB_CLAUSES = [
    "missing gets no class",
    "anything else gets no class",
    "missing or anything else gets no class",
    "missing counts as cook, anything else gets no class",
    "anything else counts as cook, missing gets no class",
]
ABSTAINING_TEXT = RULES_TEXT.format(JOB_CLAUSES[2])
ROWS = [
    {"pay": pay, "job": job, "rating": rating}
    for pay, job, rating in product(
        [1.0, 100.0, None], ["clerk", "cook", "Cook", "COOK", "?", "x", "", None], ["poor", "good"]
    )
]
TABLE_TEXT = "pay,job,rating,y\n1,cook,poor,bad\n,cook,good,good\n,nurse,good,good\n1,,poor,bad\n"
EXPECTED_OUTPUTS = [("bad", "R2", ""), ("", "", "pay"), ("", "", "pay, job"), ("", "", "job")]


@pytest.mark.parametrize("clause", JOB_CLAUSES)
def test_python_applies_spellings_before_guards(clause):
    assert_python_agrees(parse_rules(RULES_TEXT.format(clause)), ROWS)


@parametrize_all_engines
def test_sql_applies_spellings_before_guards(engine):
    rulesets = [parse_rules(RULES_TEXT.format(clause)) for clause in JOB_CLAUSES]
    table = load_rows(engine, rulesets[0], ROWS)
    for ruleset, form in product(rulesets, ["select", "flat", "expression"]):
        assert_sql_agrees(engine, ruleset, ROWS, table, form=form)


@parametrize_all_engines
def test_sql_reads_numeric_levels_from_an_integer_column(engine):
    ruleset = parse_rules(
        "COLUMN x: ordered (10, 2, 1), anything else gets no class\nIF x >= 2 THEN a\nELSE b"
    )
    table = load_rows(engine, ruleset, [{"x": x} for x in (10, 2, 1, 3)], x="integer")
    results = run_scoring_query(engine, ruleset, table)
    assert [row["prediction"] for row in results] == ["b", "a", "a", None]


@pytest.mark.parametrize("extension", ["py", "sql"])
def test_each_guard_has_a_comment(extension):
    source = id3gen.loads(ABSTAINING_TEXT).render(extension)
    assert " no class: pay is missing\n" in source
    assert " no class: job is missing or unseen\n" in source


def test_predict_names_the_inputs_that_abstain(cli, tmp_path):
    (tmp_path / "a.rules").write_text(ABSTAINING_TEXT)
    (tmp_path / "rows.csv").write_text(TABLE_TEXT)
    result = cli("predict", "a.rules", "rows.csv")
    rows = csv.DictReader(result.stdout.splitlines())
    assert [(row["prediction"], row["rule"], row["assumed"]) for row in rows] == EXPECTED_OUTPUTS
    assert result.stderr.splitlines()[1:] == [
        "'pay': 2 missing values, given no class.",
        "'job': 1 missing value, given no class.",
        "'job': 1 unseen value ('nurse'), given no class.",
        "The rules abstain on 3 rows, so there is no class.",
    ]


def test_database_commands_abstain(cli, tmp_path):
    (tmp_path / "a.rules").write_text(ABSTAINING_TEXT)
    arguments = ["a.rules", "--db", "sqlite:///rows.db", "--table", "loans"]
    with closing(sqlite3.connect(tmp_path / "rows.db")) as connection:
        pd.read_csv(io.StringIO(TABLE_TEXT)).to_sql("loans", connection, index=False)
        assert cli("predict", *arguments, "--into", "scored").exit_code == 0
        rows = connection.execute("SELECT prediction, rule, assumed FROM scored").fetchall()
    assert [tuple(value or "" for value in row) for row in rows] == EXPECTED_OUTPUTS
    result = cli("evaluate", *arguments)
    assert "abstain on, or do not cover, 3 rows" in result.stdout + result.stderr


def test_reports_state_abstention_outside_the_tree():
    context = ReportContext(parse_rules(ABSTAINING_TEXT))
    assert [node.rule.id for node in context.tree.nodes[1:]] == ["R1", "R2", "R3"]
    assert context.fields[-1].choices == ["poor", "fair", "good"]
    for extension in ("html", "md"):
        assert (
            "A row gets no class if pay is missing, or job is missing or unseen."
            in id3gen.loads(ABSTAINING_TEXT).render(extension)
        )


def test_reports_mark_a_rule_with_zero_counts(tmp_path):
    ruleset = parse_rules("IF x < 1 THEN a\nELSE b")
    first, second = ruleset.rules
    counted_rules = (replace(first, counts=(0.0, 0.0)), replace(second, counts=(1.0, 3.0)))
    rules = id3gen.loads(format_rules(replace(ruleset, rules=counted_rules)))
    for extension in ("html", "md"):
        assert rules.render(extension).count("no counted rows") == 1
    rules.save(tmp_path / "rules.xlsx")
    warnings = pd.read_excel(tmp_path / "rules.xlsx", engine="calamine")["Warning"]
    assert warnings.fillna("").tolist() == ["no counted rows", ""]
