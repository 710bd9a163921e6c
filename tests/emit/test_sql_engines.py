"""Run the generated SQL on every available engine, with one parametrized suite."""

import datetime
import math
import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache

import pytest
import sqlalchemy
from engines import parametrize_all_engines, parametrize_engines
from generated import FORM_OPTIONS, assert_sql_agrees, load_rows, render_sql, run_scoring_query
from random_rules import (
    SPECIAL_CHARACTER_NAMES,
    SPECIAL_CHARACTER_VALUES,
    generate_rows,
    generate_ruleset,
)

from id3gen.api.rule_files import read_ruleset
from id3gen.database.connection import DatabaseError
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, Rule, RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.value_sets import Categories, Ranges

SEED_COUNTS = {
    "sqlite": 200,
    "duckdb": 60,
    "postgres": 60,
    "mysql": 60,
    "clickhouse": 40,
    "spark": 8,
    "trino": 12,
}


@pytest.fixture(autouse=True)
def disable_whole_stage_codegen(request):
    """Have Spark compile each expression separately, unless the test is marked `spark_defaults`.

    By default it first tries one Java method for the whole query, which a large query exceeds.
    """
    engine = request.getfixturevalue("engine") if "engine" in request.fixturenames else None
    if not engine or engine.name != "spark" or request.node.get_closest_marker("spark_defaults"):
        yield
        return
    engine.fetch_rows("SET spark.sql.codegen.wholeStage = false")
    yield
    engine.fetch_rows("RESET spark.sql.codegen.wholeStage")


def predict_sql_values(engine, rule_text, column_type, *values):
    """Return the predictions for a column x of `column_type`. `values` are SQL literals."""
    needs_nullable = engine.name == "clickhouse" and "LowCardinality" not in column_type
    table = engine.create_table(
        f"id INT, x {f'Nullable({column_type})' if needs_nullable else column_type}"
    )
    row_literals = ", ".join(f"({index}, {value})" for index, value in enumerate(values))
    engine.fetch_rows(f"INSERT INTO {table} VALUES {row_literals}")
    return [row["prediction"] for row in run_scoring_query(engine, parse_rules(rule_text), table)]


def get_text_type(engine):
    return {"clickhouse": "String", "spark": "STRING"}.get(engine.name, "VARCHAR(40)")


@parametrize_all_engines
@pytest.mark.spark_defaults
def test_random_rules_match_oracle_in_every_form(engine):
    for seed in range(SEED_COUNTS[engine.name]):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng, special_characters=seed % 5 > 0)
        print("seed", seed)
        assert_sql_agrees(
            engine, ruleset, generate_rows(rng, ruleset, 80), **FORM_OPTIONS[seed % 4]
        )


@parametrize_all_engines
def test_credit_policy_classifies_applicants(engine, cases):
    ruleset = read_ruleset(cases / "credit_policy.rules")
    applicants = [(19, "yes", 30e3, 6e3), (28, "no", 60e3, 7e3), (35, "yes", 10e3, 10e3)]
    applicants += [(24, "no", 20e3, 8e3), (40, "no", 20e3, 3e3)]
    rows = [
        dict(zip(["Age", "Married", "Salary", "Acct Balance"], applicant, strict=True))
        for applicant in applicants
    ]
    results = run_scoring_query(engine, ruleset, load_rows(engine, ruleset, rows))
    assert [row["prediction"][:4] for row in results] == ["fair", "good", "poor", "fair", "poor"]
    input_names = map(engine.get_stored_name, ruleset.column)
    assert list(results[0]) == ["id", *input_names, "prediction", "rule", "assumed"]


def build_special_value_ruleset():
    """Return one rule per special value, with that value as its category, class and reason."""
    rules = [
        Rule(f"R{index}", (Condition("x", Categories(frozenset([value]))),), value, reason=value)
        for index, value in enumerate(SPECIAL_CHARACTER_VALUES)
    ]
    return RuleSet("y", tuple(SPECIAL_CHARACTER_VALUES), (Column("x", "text"),), tuple(rules))


@parametrize_all_engines
def test_text_is_compared_and_returned_exactly(engine):
    rows = [{"x": value} for value in [*SPECIAL_CHARACTER_VALUES, "e", "É", "", None]]
    ruleset = build_special_value_ruleset()
    assert_sql_agrees(engine, ruleset, rows)
    table = load_rows(engine, ruleset, [{"x": "a  "}, {"x": " "}])
    assert [row["prediction"] for row in run_scoring_query(engine, ruleset, table)] == ["a", None]


@parametrize_all_engines
def test_columns_with_special_characters_are_read_and_returned(engine):
    columns = tuple(Column(name, "number", missing_as=0.0) for name in SPECIAL_CHARACTER_NAMES)
    rules = [
        Rule(f"R{index}", (Condition(name, Ranges.from_comparison(">", 0)),), "y", (1.0,))
        for index, name in enumerate(SPECIAL_CHARACTER_NAMES)
    ]
    ruleset = RuleSet("y", ("y",), columns, tuple(rules))
    rows = [
        dict.fromkeys(SPECIAL_CHARACTER_NAMES) | {name: 1.0} for name in SPECIAL_CHARACTER_NAMES
    ]
    for row, result in zip(rows, assert_sql_agrees(engine, ruleset, rows), strict=True):
        assert {name: result[engine.get_stored_name(name)] for name in row} == row


@parametrize_engines("sqlite", "postgres", "mysql")
def test_literals_are_unaffected_by_driver_parameter_substitution(engine):
    ruleset = build_special_value_ruleset()
    table = load_rows(engine, ruleset, [{"x": value} for value in SPECIAL_CHARACTER_VALUES])
    sql = render_sql(ruleset, engine.name, table=table)
    sqlalchemy_engine = sqlalchemy.create_engine(engine.url, poolclass=sqlalchemy.NullPool)
    with sqlalchemy_engine.connect() as connection:
        parameterized_sql = f"{sql} WHERE t.id >= {'?' if engine.name == 'sqlite' else '%s'}"
        for result in (
            connection.execute(sqlalchemy.text(sql)),
            connection.exec_driver_sql(parameterized_sql, (0,)),
        ):
            assert [row.prediction for row in sorted(result)] == SPECIAL_CHARACTER_VALUES


@parametrize_engines("postgres", "mysql")
def test_literals_are_unaffected_by_server_backslash_setting(engine):
    setting, setting_value = {
        "postgres": ("standard_conforming_strings", "off"),
        "mysql": ("sql_mode", "'NO_BACKSLASH_ESCAPES,ANSI_QUOTES'"),
    }[engine.name]
    engine.fetch_rows(f"SET {setting} = {setting_value}")
    try:
        assert_sql_agrees(
            engine,
            build_special_value_ruleset(),
            [{"x": value} for value in SPECIAL_CHARACTER_VALUES],
        )
    finally:
        engine.fetch_rows(f"SET {setting} = DEFAULT")


@parametrize_all_engines
def test_char_and_enum_columns_are_read_as_text(engine):
    rule_text = (
        'IF x = e THEN y = short\nIF x = "2" THEN y = digit\nIF x = zz THEN y = no\nELSE y = other'
    )
    if engine.name == "postgres":
        engine.fetch_rows("CREATE TYPE letters AS ENUM ('e', 'E2')")
    column_types = {
        "postgres": ["CHAR(4)", "letters"],
        "clickhouse": ["FixedString(4)", "Enum('e' = 1, 'E2' = 2)", "LowCardinality(String)"],
        "duckdb": ["CHAR(4)", "ENUM('e', 'E2')"],
        "mysql": ["CHAR(4) CHARACTER SET latin1", "ENUM('e', 'E2')"],
    }
    for column_type in column_types.get(engine.name, ["CHAR(4)"]):
        predictions = predict_sql_values(engine, rule_text, column_type, "'e'", "'E2'")
        assert predictions == ["short", "other"], column_type


@parametrize_all_engines
def test_whole_number_in_text_input_compares_as_its_digits(engine):
    rule_text = 'IF x = "01" THEN y = padded\nIF x IN ("1", "10", a) THEN y = plain\nELSE y = other'
    for column_type in (
        "INT",
        engine.sql_types["number"].removeprefix("Nullable(").rstrip(")"),
        "DECIMAL(9, 2)",
    ):
        predictions = predict_sql_values(engine, rule_text, column_type, 1, 10, 100)
        assert predictions == [None, "plain", "other"]  # The stored 1 could be "01" or "1".
    predictions = predict_sql_values(
        engine, rule_text, get_text_type(engine), "'01'", "'1.0'", "'001'"
    )
    assert predictions == ["padded", "plain", "other"]


THRESHOLD_RULE_TEXT = (
    "IF x < 0.005754 THEN y = low\nIF x >= 0.005754 THEN y = high\nIF x IS MISSING THEN y = absent"
)


@parametrize_engines("sqlite", "duckdb", "postgres", "clickhouse", "spark", "trino")
def test_nan_is_missing_and_infinities_are_numbers(engine):
    rows = [{"x": x} for x in (math.inf, -math.inf, math.nan)]
    results = assert_sql_agrees(engine, parse_rules(THRESHOLD_RULE_TEXT), rows)
    assert [row["prediction"] for row in results] == ["high", "low", "absent"]


@parametrize_all_engines
def test_thresholds_are_exact_floats(engine):
    rng = random.Random(1)
    thresholds = {0.005754, 1e-30, 1.5e300, -1e22, 0.1 + 0.2, 2.0**53 + 2, 123456789.123456789}
    thresholds |= {
        round(rng.random() * 10 ** rng.randint(0, 4), rng.randint(1, 17)) for _ in range(40)
    }
    ruleset = parse_rules(
        "".join(f"IF x = {threshold!r} THEN y = on\n" for threshold in sorted(thresholds))
    )
    boundary_values = [
        math.nextafter(threshold, direction)
        for threshold in thresholds
        for direction in (-math.inf, threshold, math.inf)
    ]
    assert_sql_agrees(engine, ruleset, [{"x": x} for x in boundary_values])


@parametrize_all_engines
def test_decimal_float32_and_bigint_columns_compare_as_float64(engine):
    for column_type in "DECIMAL(9, 6)", "DECIMAL(38, 22)":
        values = "0.005753", "0.005755", "NULL"
        predictions = predict_sql_values(engine, THRESHOLD_RULE_TEXT, column_type, *values)
        assert predictions == ["low", "high", "absent"]
    if engine.name != "sqlite":  # SQLite has no decimal type.
        predictions = predict_sql_values(engine, THRESHOLD_RULE_TEXT, "DECIMAL(38, 22)", "0.005754")
        assert predictions == ["high"]
    float32_type = "REAL" if engine.name in ("postgres", "trino") else "FLOAT"
    rule_text = "IF x < 0.15 THEN y = low\nELSE y = high"
    assert predict_sql_values(engine, rule_text, float32_type, 0.1, 0.2) == ["low", "high"]
    rule_text = "IF x <= 16777216 THEN y = a\nIF x <= 9007199254740992 THEN y = b\nELSE y = c"
    values = 2**24, 2**24 + 1, 2**53 + 1, 2**53 + 2
    assert predict_sql_values(engine, rule_text, "BIGINT", *values) == ["a", "b", "b", "c"]


@parametrize_all_engines
def test_numeric_text_is_parsed_and_invalid_text_has_no_class(engine):
    rule_text = 'COLUMN x: number, "NA" means missing, "tiny" means 0\n' + THRESHOLD_RULE_TEXT
    values = "'10'", "'1e-9'", "'0.005754'", "'NA'", "'tiny'", "''", "NULL"
    expected = ["high", "low", "high", "absent", "low", "absent", "absent"]
    assert predict_sql_values(engine, rule_text, get_text_type(engine), *values) == expected
    if engine.name == "postgres":
        with pytest.raises(DatabaseError, match="30K"):
            predict_sql_values(engine, THRESHOLD_RULE_TEXT, "TEXT", "'30K'")
    else:
        values = "'30K'", "'30D'", "'1,5'", "'1_5'", "'NA'", "''", "'0'"
        predictions = predict_sql_values(
            engine, THRESHOLD_RULE_TEXT, get_text_type(engine), *values
        )
        assert predictions == [None] * 5 + ["absent", "low"]


@parametrize_engines("sqlite")
def test_invalid_text_in_real_column_has_no_class(engine):
    predictions = predict_sql_values(engine, THRESHOLD_RULE_TEXT, "REAL", "'NA'", "''", "'7'", 0)
    assert predictions == [None, "absent", "high", "low"]


@pytest.mark.parametrize("interval_count", [4, 12, 24, 60])
@pytest.mark.parametrize("where_clause", ["", "WHERE prediction = 'odd'"])
def test_sqlite_evaluates_case_once_per_row_for_any_outputs(interval_count, where_clause):
    ruleset = parse_rules(
        "\n".join(
            f"IF {low} <= x < {low + 1} THEN y = {'odd' if low % 2 else 'even'}"
            for low in range(interval_count)
        )
    )
    recorded_values = []
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("record_read", 1, lambda x: recorded_values.append(x) or x)
        database.execute("CREATE TABLE stored (x REAL)")
        database.executemany(
            "INSERT INTO stored VALUES (?)", [(index % interval_count,) for index in range(600)]
        )
        database.execute("CREATE VIEW input_rows AS SELECT record_read(x) AS x FROM stored")

        def count_reads(*outputs):
            recorded_values.clear()
            sql = render_sql(ruleset, "sqlite", select=outputs)
            database.execute(f"SELECT MAX({outputs[-1]}) FROM ({sql}) {where_clause}").fetchall()
            return len(recorded_values)

        assert 0 < count_reads("prediction", "rule") <= count_reads("prediction")


def test_sqlite_converts_each_input_once_for_thousands_of_rules():
    ruleset, _ = build_grid_ruleset(5000)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE input_rows (a, b)")
        program = database.execute(f"EXPLAIN {render_sql(ruleset, 'sqlite')}").fetchall()
    assert 0 < sum(opcode == "Cast" for _, opcode, *_ in program) < 20


def test_sqlite_normalizes_an_input_only_where_it_is_tested():
    ruleset = parse_rules("IF a = x AND b = x THEN y = 1\nIF a = x THEN y = 2\nELSE y = 3")
    recorded_values = []
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("trim", 2, lambda text, _: recorded_values.append(text) or text)
        database.execute("CREATE TABLE stored AS VALUES ('x', 'tested'), ('z', 'skipped')")
        database.execute("CREATE VIEW input_rows(a, b) AS SELECT * FROM stored")
        database.execute(f"SELECT MAX(rule) FROM ({render_sql(ruleset, 'sqlite')})").fetchall()
    assert set(recorded_values) == {"tested", "z"}


@parametrize_engines("postgres")
@pytest.mark.parametrize("outputs", [["prediction"], ["prediction", "rule"]])
def test_postgres_plan_cost_stays_below_jit_threshold(engine, outputs):
    ruleset = parse_rules(
        "\n".join(f"IF {low} <= x < {low + 1} THEN y = {low % 2}" for low in range(500))
    )
    table = engine.create_table("x DOUBLE PRECISION")
    engine.fetch_rows(f"INSERT INTO {table} SELECT generate_series(1, 100000)")
    engine.fetch_rows(f"ANALYZE {table}")
    sql = render_sql(ruleset, "postgres", table=table, select=outputs)
    [[[explain_output]]] = (
        row.values() for row in engine.fetch_rows(f"EXPLAIN (FORMAT JSON) {sql}")
    )
    [jit_setting] = engine.fetch_rows("SHOW jit_above_cost")
    assert explain_output["Plan"]["Total Cost"] < float(jit_setting["jit_above_cost"])


@parametrize_all_engines
def test_booleans_are_read_from_integer_and_text_columns(engine):
    rule_text = (
        'COLUMN x: boolean, "J" means true\nIF x = true THEN y = on\nIF x = false THEN y = off\n'
    )
    rule_text += "ELSE y = absent"
    predictions = predict_sql_values(engine, rule_text, "INT", 1, 0, "NULL", 2)
    assert predictions == ["on", "off", "absent", None]
    values = "'TRUE'", "'False'", "'J'", "''", "'j'", "'Yes'", "'f'", "'N'"
    predictions = predict_sql_values(engine, rule_text, get_text_type(engine), *values)
    assert predictions == ["on", "off", "on", "absent", None, "on", "off", "off"]


@parametrize_all_engines
def test_timestamp_compares_as_its_date(engine):
    rule_text = (
        "IF x <= 2024-01-05 THEN y = early\nIF x > 2024-01-05 THEN y = late\nELSE y = absent"
    )
    timestamp_type = {"mysql": "DATETIME", "clickhouse": "DateTime"}.get(engine.name, "TIMESTAMP")
    timestamps = ["'2024-01-05 23:59:59'", "'2024-01-06 00:00:00'"]
    typed_literals = (
        [f"TIMESTAMP {timestamp}" for timestamp in timestamps]
        if engine.name in ("spark", "trino")
        else timestamps
    )
    predictions = predict_sql_values(engine, rule_text, timestamp_type, *typed_literals, "NULL")
    assert predictions == ["early", "late", "absent"]
    values = "'2024-01-05T23:30:00'", "'2024-01-05T23:30:00-05:00'", "'2024-01-06'"
    predictions = predict_sql_values(engine, rule_text, get_text_type(engine), *values)
    assert predictions == ["early", "late", "late"]
    if engine.name != "postgres":
        values = "'soon'", "'1-2-24'", "'2024'", "'2024-02-30'", "''"
        predictions = predict_sql_values(engine, rule_text, get_text_type(engine), *values)
        assert predictions == [None] * 4 + ["absent"]


@parametrize_all_engines
@pytest.mark.parametrize("form", ["select", "expression"])
def test_absent_table_column_raises(engine, form):
    table = engine.load_table({"id": "integer"}, [{"id": 1}])
    with pytest.raises(DatabaseError, match="salary"):
        run_scoring_query(
            engine, parse_rules("IF salary = a THEN y = b\nELSE y = c"), table, form=form
        )


@parametrize_all_engines
def test_view_in_schema_with_renamed_inputs_and_selected_outputs(engine):
    ruleset = parse_rules('IF Salary < 5 THEN y = 1 BECAUSE "low"\nELSE y = 0')
    schema = "main" if engine.name == "sqlite" else "risk"
    if engine.name != "sqlite":
        engine.fetch_rows(f"CREATE {'DATABASE' if engine.name == 'clickhouse' else 'SCHEMA'} risk")
    rows = [{"id": 1, "net pay": 4.0}, {"id": 2, "net pay": 5.0}]
    table = engine.load_table({"id": "integer", "net pay": "number"}, rows, f"{schema}.loans")
    options = {"rename": {"Salary": "net pay"}, "keep": ["id"], "select": ["reason,prediction"]}
    sql = render_sql(
        ruleset, engine.name, table=table, form="view", fingerprint_column=True, **options
    )
    for statement in sql.split(";\n"):
        engine.fetch_rows(statement)
    first_row, second_row = engine.fetch_rows(f"SELECT * FROM {schema}.loans_scored ORDER BY id")
    assert f"-- Fingerprint: {first_row.pop('fingerprint')}\n" in sql
    assert list(first_row.items()) == [("id", 1), ("reason", "low"), ("prediction", 1)]
    assert (second_row["reason"], second_row["prediction"]) == (None, 0)


@parametrize_all_engines
def test_classes_keep_their_type(engine):
    ruleset = parse_rules("IF x < 1 THEN y = a\nELSE y = b")
    table = load_rows(engine, ruleset, [{"x": 0.0}, {"x": 1.0}])
    for classes, expected in ((0.5, 2), [0.5, 2.0]), ((1, "a"), ["1", "a"]), ((0, 1), [0, 1]):
        rules = tuple(
            replace(rule, label=label) for rule, label in zip(ruleset.rules, classes, strict=True)
        )
        results = run_scoring_query(engine, replace(ruleset, classes=classes, rules=rules), table)
        assert [repr(row["prediction"]) for row in results] == list(map(repr, expected))


def build_degenerate_tree(depth):
    """Return a tree `depth` deep, nested on the side that cannot be an ELSE, and its test rows."""
    data_types = ["number", "text", "boolean", "date"]
    columns = [
        Column(f"c{index}", data_types[index % 4], spellings=(("?", None),))
        for index in range(depth)
    ]
    nested_values = {
        "number": Ranges.from_comparison("<", 0.005754),
        "text": Categories(frozenset(["1", "5%"])),
        "boolean": Categories(frozenset([True])),
        "date": Ranges.from_comparison("<", 0),
    }
    path = [Condition(column.name, nested_values[column.data_type]) for column in columns]
    leaf_paths = [
        (*path[:level], Condition(name, ~values)) for level, (name, values) in enumerate(path)
    ]
    rules = [
        Rule(f"R{index}", conditions, index % 2, (1.0, index))
        for index, conditions in enumerate([*leaf_paths, tuple(path)])
    ]
    matching_values = {
        "number": 0.0,
        "text": "5%",
        "boolean": True,
        "date": datetime.date(1969, 1, 1),
    }
    deepest_row = {column.name: matching_values[column.data_type] for column in columns}
    rows = [deepest_row, *(deepest_row | {name: None} for name in deepest_row)]
    return RuleSet("y", (0, 1), tuple(columns), tuple(rules)), rows


@parametrize_all_engines
@pytest.mark.spark_defaults
def test_deep_tree_stays_within_nesting_limit(engine):
    ruleset, rows = build_degenerate_tree(44)
    table = load_rows(engine, ruleset, rows)
    for options in FORM_OPTIONS[: 3 if engine.name == "sqlite" else 1]:
        assert_sql_agrees(engine, ruleset, rows, table, **options)


@parametrize_engines("sqlite")
def test_long_disjunction_stays_within_expression_depth_limit(engine):
    alternating_intervals = Ranges(tuple((float(index), False) for index in range(2400)))
    rule = Rule("R1", (Condition("x", alternating_intervals),), "in")
    ruleset = RuleSet("y", ("in",), (Column("x", "number"),), (rule,))
    assert_sql_agrees(engine, ruleset, [{"x": x} for x in (-1.0, 0.5, 1.5, 2398.5)])


@parametrize_engines("sqlite")
def test_minified_query_returns_the_same_predictions(engine):
    ruleset = parse_rules(""" IF "a  -- b" = "it's  -- c" THEN y = "d  -- e"\nELSE y = f""")
    rows = [{"a  -- b": "it's  -- c"}, {"a  -- b": "it's"}]
    table = load_rows(engine, ruleset, rows)
    max_bytes = len(render_sql(ruleset, "sqlite", table=table)) - 1
    assert "-- R1" not in render_sql(ruleset, "sqlite", table=table, max_query_bytes=max_bytes)
    assert_sql_agrees(engine, ruleset, rows, table, max_query_bytes=max_bytes)


@cache
def build_grid_ruleset(rule_count):
    """Return rules for the cells of a grid, and a row for every 50th rule."""

    def build_interval_condition(name, low):
        return Condition(name, Ranges(((low, False), (low + 1.0, False))))

    grid_points = [(float(a), float(b)) for a in range(70) for b in range(72)][:rule_count]
    rules = [
        Rule(
            f"R{index}",
            (build_interval_condition("a", a), build_interval_condition("b", b)),
            index % 3,
            (1.0, 2.0, index),
        )
        for index, (a, b) in enumerate(grid_points)
    ]
    ruleset = RuleSet("y", (0, 1, 2), (Column("a", "number"), Column("b", "number")), tuple(rules))
    return ruleset, [{"a": a, "b": b} for a, b in grid_points[::50]]


@parametrize_engines("spark")
@pytest.mark.spark_defaults
def test_query_that_exceeds_the_java_method_size_runs_with_default_settings(engine):
    assert_sql_agrees(engine, *build_grid_ruleset(500))


@parametrize_all_engines
def test_five_thousand_rules(engine):
    ruleset, rows = build_grid_ruleset(5000)
    table = load_rows(engine, ruleset, rows)
    # With every output the query is too long for ClickHouse, and the others plan it slowly.
    options = {"select": ["prediction"]} if engine.name in ("clickhouse", "spark", "trino") else {}
    results = run_scoring_query(engine, ruleset, table, **options)
    assert [row["prediction"] for row in results] == [index % 3 for index in range(0, 5000, 50)]
