"""SQL for a table whose column types are known."""

import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from engines import parametrize_engines
from generated import FORM_OPTIONS, assert_sql_agrees, load_rows, render_sql
from random_rules import SPECIAL_CHARACTER_NAMES, generate_rows, generate_ruleset
from typed_tables import fetch_predictions, fetch_schema

import id3gen
from id3gen.emit.sql.dialects import SQLITE
from id3gen.emit.sql.table_schema import (
    build_stored_column,
    iter_header_lines,
    parse_schema_header,
)
from id3gen.rules.text_parser import parse_rules

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")

parametrize_schema_engines = parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
POLICY_COLUMNS = 'age INT, married BOOLEAN, salary DECIMAL(9, 2), "acct balance" INT'


def remove_comments(sql):
    return re.sub(r" *--.*", "", sql).strip()


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "trino")
def test_random_rules_match_oracle_in_every_form(engine):
    for seed in range(4 if engine.name == "trino" else 16):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng, special_characters=seed % 3 > 0)
        rows = generate_rows(rng, ruleset, 60)
        table = load_rows(engine, ruleset, rows)
        options = {"schema": fetch_schema(engine, table), **FORM_OPTIONS[seed % 4]}
        print("seed", seed)
        assert_sql_agrees(engine, ruleset, rows, table, **options)


def test_sql_is_a_plain_case_on_the_tables_names(cli):
    with duckdb.connect("loans.duckdb") as connection:
        connection.execute(f"CREATE TABLE loans ({POLICY_COLUMNS}, rule TEXT)")
    Path("a.rules").write_text(
        "IF Married = no AND Age < 25 THEN y = a\nIF Married = unknown THEN y = b\n"
        "IF Salary >= 0.5 THEN y = c\nELSE y = d"
    )
    options = "--schema", "duckdb:///loans.duckdb", "--table", "loans", "--select", "rule"
    assert cli("compile", "a.rules", *options, "-o", "a.sql").exit_code == 0
    sql = Path("a.sql").read_text()
    assert " ".join(remove_comments(sql).split()) == (
        """SELECT t.*, CASE WHEN NOT t."married" AND t."age" < 25 THEN 'R1' """
        """WHEN t."salary" >= 0.5 THEN 'R3' ELSE 'R4' END AS "rule_2" FROM "loans" AS t"""
    )
    assert '-- Column types:\n--     "married" BOOLEAN\n--     "age" INTEGER\n' in sql
    assert '"rule" VARCHAR' in sql
    assert "loans.duckdb" not in sql


@parametrize_engines("duckdb", "postgres", "mysql")
def test_float32_value_equals_the_threshold_that_it_prints_as(engine):
    table = engine.create_table(f"id INT, x {'REAL' if engine.name == 'postgres' else 'FLOAT'}")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (0, 0.1), (1, 0.7), (2, 0.3), (3, 16777216)")
    ruleset = parse_rules(
        "IF x <= 0.1 THEN y = a\nIF x IN (0.3, 16777217) THEN y = b\n"
        "IF 0.7 <= x < 16777217 THEN y = c\nELSE y = d"
    )
    predictions = fetch_predictions(engine, ruleset, table, schema=fetch_schema(engine, table))
    assert predictions == ["a", "c", "b", "c"]


@parametrize_engines("duckdb", "postgres")
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("x >= 1", [0, 1, 1, 0, 0]),
        ("x != 0", [0, 1, 1, 0, 0]),
        ("x IS MISSING", [0, 0, 0, 1, 1]),
        ("x IS NOT MISSING", [1, 1, 1, 0, 0]),
    ],
)
def test_nan_in_a_float_column_is_missing(engine, condition, expected):
    table = engine.create_table("id INT, x DOUBLE PRECISION")
    values = (f"CAST({value} AS DOUBLE PRECISION)" for value in (0, 1, "'inf'", "'NaN'", "NULL"))
    rows = ", ".join(f"({index}, {value})" for index, value in enumerate(values))
    engine.fetch_rows(f"INSERT INTO {table} VALUES {rows}")
    ruleset = parse_rules(f"IF {condition} THEN y = 1\nELSE y = 0")
    assert fetch_predictions(engine, ruleset, table, schema=fetch_schema(engine, table)) == expected


@parametrize_schema_engines
def test_required_integer_column_needs_no_guard(engine):
    table = engine.create_table("id INT, x INT NOT NULL")
    if engine.name == "sqlite":
        table = "strict_rows"
        engine.fetch_rows(f"CREATE TABLE {table} (id INT, x INT NOT NULL) STRICT")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (0, 1), (1, 7)")
    ruleset = parse_rules("COLUMN x: number, missing counts as 9\nIF x >= 5 THEN y = a\nELSE y = b")
    schema = fetch_schema(engine, table)
    sql = remove_comments(render_sql(ruleset, engine.name, table=table, schema=schema))
    assert not re.search("CAST|IS NULL|IS NOT NULL|NULLIF|RECURSIVE|LATERAL", sql)
    assert fetch_predictions(engine, ruleset, table, schema=schema) == ["b", "a"]


@parametrize_schema_engines
def test_outer_join_makes_a_required_column_nullable_in_a_view(engine):
    table = engine.create_table("x INT NOT NULL")
    engine.fetch_rows(
        f"CREATE VIEW {table}_view AS SELECT id, x FROM (SELECT 0 AS id) a "
        f"LEFT JOIN {table} ON TRUE"
    )
    ruleset = parse_rules("IF x IS MISSING THEN y = absent\nIF x < 1 THEN y = a\nELSE y = b")
    schema = fetch_schema(engine, f"{table}_view")
    assert fetch_predictions(engine, ruleset, f"{table}_view", schema=schema) == ["absent"]


@parametrize_engines("sqlite")
@pytest.mark.parametrize("rule_count", [2, 17, 40, 41])
@pytest.mark.parametrize("has_schema", [False, True])
@pytest.mark.parametrize("where_clause", ["", "WHERE prediction = 1"])
def test_sqlite_evaluates_one_case_per_row(engine, rule_count, has_schema, where_clause):
    ruleset = parse_rules("\n".join(f"IF x = {x} THEN y = {x % 2}" for x in range(rule_count)))
    table = engine.create_table("x REAL")
    schema = fetch_schema(engine, table) if has_schema else None
    sql = render_sql(ruleset, "sqlite", table=table, schema=schema)
    plan = engine.fetch_rows(f"EXPLAIN QUERY PLAN SELECT * FROM ({sql}) {where_clause}")
    assert "RECURSIVE" not in sql
    assert "MATERIALIZED" not in sql
    assert len(re.findall(r'x"? = 1 THEN', sql)) == 1
    assert not [row for row in plan if re.match(r"SCAN o\b", row["detail"])]


@pytest.mark.parametrize(
    ("condition", "options", "message"),
    [
        ("salry < 1", {}, "loans has no column 'salry'.*Did you mean 'salary'"),
        ("age < 1", {"keep": "id"}, "no column 'id' to keep"),
        ("age < 2024-01-01", {}, "column 'age' has the type INTEGER, which cannot hold the date"),
        ("age IN (young, old)", {}, "column 'age' has the type INTEGER, which cannot hold"),
        ("married = single", {}, "column 'married' has the type BOOLEAN, which cannot hold"),
        ('age IN ("01", "1")', {}, "column 'age' .* 1 could be '1' or '01'"),
        ("married < 18", {}, "column 'married' has the type BOOLEAN, which cannot hold the number"),
        ("age < 1", {"dialect": "postgres"}, "--schema is a duckdb database"),
        ("age < 1", {"table": None}, "--schema needs --table"),
        ("age < 1", {"table": "absent"}, "absent"),
    ],
)
def test_unsuitable_table_is_an_error(condition, options, message):
    rules = id3gen.loads(f"IF {condition} THEN y = a\nELSE y = b")
    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE loans ({POLICY_COLUMNS})")
        with pytest.raises(id3gen.Id3genError, match=message):
            rules.render("sql", **{"schema": connection, "table": "loans", **options})


def test_schema_is_read_without_evaluating_a_row():
    with duckdb.connect() as connection:
        connection.execute(
            "CREATE VIEW loans AS SELECT CAST(error('a row was read') AS TEXT) AS x FROM range(9)"
        )
        sql = id3gen.loads("IF x = a THEN y = a").render("sql", schema=connection, table="loans")
    assert '"x" VARCHAR\n' in sql


def test_header_round_trips_any_name_as_one_comment_line():
    names = [*SPECIAL_CHARACTER_NAMES, "a\nDROP TABLE t;", "<U+0041>", "${x} :y", "😀\u2028"]
    columns = [build_stored_column(SQLITE, name, f"INT {name}") for name in names]
    columns += [
        build_stored_column(SQLITE, "untyped", "", is_nullable=False),
        build_stored_column(SQLITE, "collated", "TEXT", is_nullable=False, collation="a b"),
    ]
    header = "".join(f"-- {line}\n" for line in iter_header_lines(columns))
    assert len(header.splitlines()) == len(columns) + 1
    assert not re.search(r"[%{};?\\]", header)
    assert parse_schema_header(header + "SELECT 1", SQLITE) == tuple(columns)


def test_training_in_a_database_uses_the_schema_of_only_that_table(cases, tmp_path):
    with closing(sqlite3.connect(tmp_path / "loans.db")) as connection:
        pd.read_csv(cases / "credit_risk.csv").to_sql("loans", connection, index=False)
    url = f"sqlite:///{tmp_path}/loans.db"
    rules = id3gen.train(db=url, table="loans", target="Class")
    loaded = id3gen.loads(rules.render("rules"))
    assert "Column types" in rules.render("sql")
    assert rules.render("sql") == loaded.render("sql", schema=url, table="loans")
    for options in {"table": "other"}, {"dialect": "duckdb"}, {"rename": {"Age": "years"}}:
        assert "Column types" not in rules.render("sql", **options)


@parametrize_engines("postgres", "mysql")
@pytest.mark.parametrize("is_query", [False, True])
def test_scoring_in_a_database_uses_the_schema(engine, is_query):
    float32_type = "REAL" if engine.name == "postgres" else "FLOAT"
    table = engine.create_table(f"x {float32_type}, z {engine.sql_types['text']}, w {float32_type}")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (0.1, 'a', NULL), (0.1, 'A', NULL)")
    rules = id3gen.loads("IF w = b THEN y = 2\nIF x <= 0.1 AND z = a THEN y = 1\nELSE y = 0")
    source = {"query": f"SELECT * FROM {table}"} if is_query else {"table": table}
    rules.score_into(f"{table}_out", engine.url, **source)
    rows = engine.fetch_rows(f"SELECT z, prediction FROM {table}_out")
    assert {row["z"]: row["prediction"] for row in rows} == {"a": 1, "A": 0}


@parametrize_engines("duckdb", "postgres", "mysql")
def test_enum_is_compared_by_label_and_the_header_omits_its_labels(engine):
    enum_type = "ENUM('low', '2', 'private')"
    if engine.name == "postgres":
        engine.fetch_rows(f"CREATE TYPE schema_levels AS {enum_type}")
        enum_type = "schema_levels"
    table = engine.create_table(f"id INT, x {enum_type}")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (0, 'low'), (1, '2'), (2, 'private')")
    ruleset = parse_rules('IF x IN (low, absent) THEN y = a\nIF x = "2" THEN y = b\nELSE y = c')
    schema = fetch_schema(engine, table)
    assert fetch_predictions(engine, ruleset, table, schema=schema) == ["a", "b", "c"]
    assert "private" not in render_sql(ruleset, engine.name, schema=schema)


@parametrize_engines("sqlite", "postgres", "mysql")
def test_training_in_a_database_reads_utc_offsets_as_a_file_does(engine):
    texts = ["2024-01-05T12:00:00-05:00", "2024-01-05T23:30:00-05:00"] * 30
    frame = pd.DataFrame({"x": texts, "y": ["early", "late"] * 30})
    table = engine.load_table({"x": "text", "y": "text"}, frame.to_dict("records"))
    rules = id3gen.train(db=engine.url, table=table, target="y")
    assert "x < 2024-01-06" in repr(rules)
    assert rules == id3gen.train(frame, "y")


@parametrize_engines("duckdb", "postgres")
def test_a_threshold_between_0_and_1_divides_a_boolean_column(engine):
    table = engine.create_table("id INT, x BOOLEAN")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (1, FALSE), (2, TRUE), (3, NULL)")
    ruleset = parse_rules("IF x <= 0.5 THEN y = a\nIF x > 0.5 THEN y = b\nELSE y = c")
    sql = render_sql(ruleset, engine.dialect.name, table=table, schema=fetch_schema(engine, table))
    rows = sorted(engine.fetch_rows(sql), key=lambda row: row["id"])
    assert [row["prediction"] for row in rows] == ["a", "b", "c"]
