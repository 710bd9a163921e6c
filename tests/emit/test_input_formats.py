"""Training records each column's notations, and `predict`, Python and SQL all read them."""

import datetime
import math
import random
import subprocess
import sys
from decimal import Decimal
from functools import cache

import oracle
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot
from engines import parametrize_all_engines, parametrize_engines
from formatted_texts import FORMATTED_COLUMNS
from generated import (
    assert_python_agrees,
    assert_sql_agrees,
    load_python_module,
    load_rows,
    render_sql,
    run_scoring_query,
)
from random_rules import add_input_formats, format_rows, generate_rows, generate_ruleset
from rendering import render_ruleset

import id3gen
from id3gen.database.connection import DatabaseError
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.rules.columns import Column, to_day_number
from id3gen.rules.ruleset import Condition, Rule, RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.rules.validation import find_unsatisfiable_conditions
from id3gen.rules.value_sets import Ranges

parametrize_columns = pytest.mark.parametrize("name", FORMATTED_COLUMNS)


@cache
def build_ruleset(name):
    """Return rules whose class is the exact value of x."""
    data_type, written_as, values, *_ = FORMATTED_COLUMNS[name]
    points = {
        str(value): to_day_number(value) if data_type == "date" else float(value)
        for value in values.values()
    }
    value_sets = {label: Ranges.from_points([point]) for label, point in points.items()}
    if data_type == "date":
        value_sets = {label: values.align_to_days() for label, values in value_sets.items()}
    value_sets["missing"] = Ranges(missing=True)
    rules = [
        Rule(f"R{index}", (Condition("x", values),), label)
        for index, (label, values) in enumerate(value_sets.items())
    ]
    column = Column("x", data_type, spellings=(("NA", None),), written_as=written_as)
    return RuleSet("y", (*value_sets, "other"), (column,), (*rules, Rule("last", (), "other")))


def map_texts_to_labels(name):
    labels = {text: str(value) for text, value in FORMATTED_COLUMNS[name].values.items()}
    return labels | dict.fromkeys(["", "NA", None], "missing")


def predict_in_sql(engine, ruleset, cells, storage_type="text", **options):
    table = load_rows(engine, ruleset, [{"x": cell} for cell in cells], x=storage_type)
    return [row["prediction"] for row in run_scoring_query(engine, ruleset, table, **options)]


@parametrize_columns
def test_training_records_notations(name):
    data_type, written_as, values, _, read_options = FORMATTED_COLUMNS[name]
    table = {"x": list(values) * 3, "y": [f"v{value}" for value in values.values()] * 3}
    types = {"x": "date"} if name == "digits" else {}
    rules = id3gen.train(table, target="y", classic=True, types=types, **read_options)
    [column] = rules.ruleset.inputs
    assert (column.data_type, column.written_as) == (data_type, written_as)
    assert list(rules.predict(table)) == table["y"]


@parametrize_columns
def test_predict_and_python_read_text(name, tmp_path):
    ruleset, expected = build_ruleset(name), map_texts_to_labels(name)
    (tmp_path / "x.rules").write_text(format_rules(ruleset), encoding="utf-8")
    rules, predict = id3gen.load(tmp_path / "x.rules"), load_python_module(ruleset)["predict"]
    for text, label in expected.items():
        assert predict({"x": text}) == label
        assert list(rules.predict({"x": pa.array([text], pa.string())})) == [label]
    for text in FORMATTED_COLUMNS[name].invalid_texts:
        with pytest.raises(ValueError, match="'x' is a"):
            predict({"x": text})


def assert_sql_reads_text(engine, name):
    expected = map_texts_to_labels(name) | dict.fromkeys(FORMATTED_COLUMNS[name].invalid_texts)
    if engine.name == "postgres" and name in ("dotted", "named"):
        # It has no safe cast, so a day that the month lacks fails the query.
        for text in {"29.02.2023", "31.04.2024", "June 31st, 2023"} & expected.keys():
            del expected[text]
            with pytest.raises(DatabaseError, match="out of range"):
                predict_in_sql(engine, build_ruleset(name), [text])
    labels = predict_in_sql(engine, build_ruleset(name), expected, keep=["id"])
    assert dict(zip(expected, labels, strict=True)) == expected, name


@parametrize_all_engines
def test_sql_reads_text(engine):
    names = ["thousands"] if engine.name == "spark" else FORMATTED_COLUMNS
    for name in names:
        assert_sql_reads_text(engine, name)


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "clickhouse")
def test_sql_reads_typed_values(engine):
    for name in ("thousands", "dotted", "digits", "months", "durations"):
        ruleset, values = build_ruleset(name), list(FORMATTED_COLUMNS[name].values.values())
        values = [value for value in values if "9999" not in str(value)]
        labels = predict_in_sql(engine, ruleset, [*values, None], ruleset.inputs[0].data_type)
        assert labels == [*map(str, values), "missing"], name
    assert predict_in_sql(engine, build_ruleset("thousands"), [26.691], "number") == ["other"]
    labels = predict_in_sql(engine, build_ruleset("digits"), [20230701, 45322, 7], "integer")
    assert labels == ["2023-07-01", "2024-01-31", None]


@parametrize_engines("duckdb", "postgres", "mysql")
def test_sql_reads_time_type(engine):
    table = engine.create_table("id INT, x TIME")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (0, '09:30:00'), (1, '17:30:00'), (2, NULL)")
    rows = run_scoring_query(engine, build_ruleset("times"), table)
    assert [row["prediction"] for row in rows] == ["34200", "63000", "missing"]


@pytest.mark.parametrize(
    ("name", "value", "expected_label"),
    [
        ("thousands", 26691, "26691"),
        ("thousands", Decimal("26.691"), "other"),
        ("thousands", math.nan, "missing"),
        ("dotted", pd.Timestamp("2023-07-01 23:00"), "2023-07-01"),
        ("digits", 20230701, "2023-07-01"),
        ("months", datetime.date(2015, 12, 1), "2015-12-01"),
        ("times", datetime.time(17, 30), "63000"),
        ("times", 63000, "63000"),
        ("laps", pd.Timedelta(seconds=83.25), "83.25"),
        ("durations", datetime.timedelta(hours=-1), "-3600"),
    ],
)
def test_predict_and_python_read_typed_values(name, value, expected_label):
    ruleset = build_ruleset(name)
    assert load_python_module(ruleset)["predict"]({"x": value}) == expected_label
    assert list(id3gen.Rules(ruleset).predict(pd.DataFrame({"x": [value]}))) == [expected_label]


@pytest.mark.parametrize("dialect", ["sqlserver", "bigquery", "snowflake", "oracle"])
def test_sql_parses_in_dialects_that_do_not_run(dialect):
    for name in ("euros", "century", "digits", "times"):
        sql = render_sql(build_ruleset(name), dialect, keep=["x"], select=["prediction"])
        assert sqlglot.parse_one(sql, DIALECTS[dialect].sqlglot_name)


def generate_formatted_case(seed):
    rng = random.Random(seed)
    ruleset = add_input_formats(rng, generate_ruleset(rng))
    return ruleset, format_rows(ruleset, generate_rows(rng, ruleset, 40))


def test_random_rules_match_oracle_in_predict_and_python():
    for seed in range(20):
        ruleset, rows = generate_formatted_case(seed)
        assert_python_agrees(ruleset, rows)
        if not list(find_unsatisfiable_conditions(ruleset)):
            expected = [oracle.predict_row(ruleset, row).label for row in rows]
            assert list(id3gen.Rules(ruleset).predict(rows)) == expected, seed


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "clickhouse")
def test_random_rules_match_oracle_in_sql(engine):
    for seed in range(12 if engine.name == "sqlite" else 4):
        ruleset, rows = generate_formatted_case(seed)
        text_types = {column.name: "text" for column in ruleset.columns if column.written_as}
        table = load_rows(engine, ruleset, rows, **text_types)
        options = [{}, {"keep": ["id"]}, {"form": "expression"}, {"form": "flat"}][seed % 4]
        assert_sql_agrees(engine, ruleset, rows, table, **options)


def test_plain_columns_get_no_parsing():
    ruleset = parse_rules("IF x < 1 AND day < 2024-01-01 THEN a")
    assert "Notation" not in render_ruleset(ruleset, "py")
    assert "regexp_extract" not in render_sql(ruleset, "duckdb")


def test_generated_python_passes_ruff_and_strict_mypy(tmp_path):
    for name in FORMATTED_COLUMNS:
        source = render_ruleset(build_ruleset(name), "py")
        (tmp_path / f"rules_{name}.py").write_text(source, encoding="utf-8")
    for arguments in (
        ["ruff", "check", "--isolated", "--select", "E,F,B,UP,SIM,RET"],
        ["mypy", "--strict"],
    ):
        command = [sys.executable, "-m", *arguments, "."]
        if "ruff" in arguments:
            command += ["--line-length", "110"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stdout[:3000]


@parametrize_engines("postgres")
@pytest.mark.parametrize("sql_type", ["money", "numeric", "real", "double precision"])
def test_currency_notation_reads_a_typed_column(engine, sql_type):
    ruleset = parse_rules(
        'COLUMN fee: number, written as "$1,234.5"\n'
        "IF fee IS MISSING THEN y = none\n"
        "IF -2.5 <= fee <= 1500.25 THEN y = inside\nELSE y = outside"
    )
    table = engine.create_table(f"id integer, fee {sql_type}")
    engine.fetch_rows(
        f"INSERT INTO {table} VALUES (0, -2.51), (1, -2.5), (2, 1500.25), (3, 1500.26), (4, NULL)"
    )
    predictions = [row["prediction"] for row in run_scoring_query(engine, ruleset, table)]
    assert predictions == ["outside", "inside", "inside", "outside", "none"]
