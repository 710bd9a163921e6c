"""SQL for point models, policy rules, cut-offs and reason codes."""

import random
from dataclasses import replace

import pytest
import sqlglot
from engines import parametrize_all_engines, parametrize_engines
from generated import (
    FORM_OPTIONS,
    assert_sql_agrees,
    load_rows,
    predict_outputs,
    render_sql,
    run_scoring_query,
)
from random_rules import generate_any_ruleset, generate_rows
from typed_tables import list_schemas

import id3gen
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.rules.text_parser import parse_rules

SEED_COUNTS = {"sqlite": 16, "duckdb": 8, "spark": 2}
HEADER = "FORMAT 2\nTARGET y: bad, good\nPOSITIVE bad\n"
SCALE = "SCORE base 600 at odds 20, 20 points to double the odds\n"
STRATEGY = parse_rules(
    f"""{HEADER}COLUMN x: number, missing gets no class
{SCALE}P1: IF x IS MISSING THEN ACTION refer BECAUSE "No x"
S1: IF x < 5 THEN -100 POINTS
S2: IF x < 2 THEN -30 POINTS
PREDICT bad IF SCORE < 514
ACTION decline IF SCORE < 480
ACTION refer IF SCORE < 540
ACTION accept OTHERWISE"""
)
STRATEGY_ROWS = [{"x": x} for x in (None, 1.0, 3.0, 9.0)]

parametrize_fast_engines = parametrize_engines("sqlite", "duckdb", "postgres", "mysql")


def generate_case(seed):
    rng = random.Random(seed)
    ruleset = generate_any_ruleset(rng, special_characters=seed % 3 == 1, imported_features=True)
    if ruleset.positive is None:
        ruleset = replace(ruleset, positive=ruleset.classes[-1])
    options = FORM_OPTIONS[seed % 4]
    reason_count = 0 if options.get("form") == "expression" else (3, 1, 0)[seed % 3]
    return ruleset, generate_rows(rng, ruleset, 30), options | {"reasons": reason_count}


@parametrize_all_engines
def test_random_models_match_oracle_in_every_form(engine):
    for seed in range(SEED_COUNTS.get(engine.name, 4)):
        ruleset, rows, options = generate_case(seed)
        table = load_rows(engine, ruleset, rows)
        for schema in list_schemas(engine, table):
            print("seed", seed, "schema", bool(schema))
            assert_sql_agrees(engine, ruleset, rows, table, schema=schema, **options)


@pytest.mark.parametrize("dialect", ["sqlserver", "bigquery", "snowflake", "oracle"])
def test_dialects_that_do_not_run_parse(dialect):
    for seed in range(8):
        ruleset, _, options = generate_case(seed)
        rename = {name: f"c{index}" for index, name in enumerate(ruleset.column)}
        sql = render_sql(ruleset, dialect, rename=rename, **options)
        statement = sqlglot.parse_one(sql, DIALECTS[dialect].sqlglot_name)
        assert isinstance(statement, sqlglot.exp.Select) == (options.get("form") != "expression")


@parametrize_fast_engines
def test_star_returns_only_the_table_and_the_outputs(engine):
    table = load_rows(engine, STRATEGY, STRATEGY_ROWS)
    for schema in list_schemas(engine, table):
        results = assert_sql_agrees(
            engine, STRATEGY, STRATEGY_ROWS, table, schema=schema, reasons=2
        )
        assert " ".join(results[0]) == (
            "id x prediction action score rule p_bad p_good assumed reason reason_1 reason_2"
        )
        assert [row["action"] for row in results] == ["refer", "decline", "refer", "accept"]


@parametrize_fast_engines
@pytest.mark.parametrize("output", ["action", "score", "rule", "reason"])
def test_expression_returns_the_selected_output(engine, output):
    table = load_rows(engine, STRATEGY, STRATEGY_ROWS)
    results = run_scoring_query(engine, STRATEGY, table, form="expression", select=[output])
    expected = [predict_outputs(STRATEGY, row) for row in STRATEGY_ROWS]
    assert [row["expression_value"] for row in results] == [
        next(iter(outputs["scores"]), None) if output == "score" else outputs[output]
        for outputs in expected
    ]


@parametrize_engines("sqlite", "mysql")
def test_filter_on_a_view_uses_the_index(engine):
    table = engine.create_table("id INT PRIMARY KEY, x REAL")
    engine.fetch_rows(f"INSERT INTO {table} VALUES (0, 1), (1, 9)")
    schema = list_schemas(engine, table)[-1]
    engine.fetch_rows(render_sql(STRATEGY, engine.name, table=table, form="view", schema=schema))
    query = f"SELECT score FROM {table}_scored WHERE id = 1"
    assert engine.fetch_rows(query) == [{"score": 600}]
    explain = "EXPLAIN QUERY PLAN" if engine.name == "sqlite" else "EXPLAIN FORMAT=TRADITIONAL"
    plan = str(engine.fetch_rows(f"{explain} {query}"))
    assert ("SEARCH t USING INDEX" if engine.name == "sqlite" else "'key': 'PRIMARY'") in plan


@parametrize_fast_engines
def test_extreme_scores_do_not_overflow(engine):
    ruleset = parse_rules(
        f"{HEADER}{SCALE}IF x < 1 THEN -900000 POINTS\nIF x > 1 THEN +900000 POINTS\n"
        "PREDICT bad IF SCORE < 514"
    )
    table = load_rows(engine, ruleset, [{"x": 0.0}, {"x": 2.0}])
    results = run_scoring_query(engine, ruleset, table, reasons=1)
    assert [row["p_bad"] for row in results] == pytest.approx([1, 0], abs=1e-200)
    assert [row["reason_1"] for row in results] == ["x", None]


@parametrize_engines("sqlite", "duckdb", "trino")
def test_many_groups_and_a_large_tree(engine):
    rng = random.Random(0)
    single_rules = "".join(f"IF a >= {n / 10} THEN -{n % 7 + 1} POINTS\n" for n in range(120))
    leaves = "".join(
        f"IF {a} <= a < {a + 1} AND {b} <= b < {b + 1} THEN {rng.randint(-99, 99):+} POINTS\n"
        for a in range(13)
        for b in range(13)
    )
    ruleset = parse_rules(
        f"{HEADER}{SCALE}{single_rules}GROUP tree\n{leaves}PREDICT bad IF SCORE < 514"
    )
    rows = [{"a": rng.uniform(-1, 14), "b": rng.uniform(-1, 14)} for _ in range(60)]
    assert_sql_agrees(engine, ruleset, rows, reasons=3)


@parametrize_fast_engines
def test_policy_alone_gives_actions_and_no_class(engine):
    ruleset = parse_rules('IF x < 2 THEN ACTION decline BECAUSE "Too low"')
    results = assert_sql_agrees(engine, ruleset, STRATEGY_ROWS, reasons=2)
    assert [row["reason_1"] for row in results] == [None, "Too low", None, None]


@parametrize_engines("sqlite", "duckdb", "mysql")
def test_invalid_value_gives_no_score_action_or_reason(engine):
    table = load_rows(engine, STRATEGY, [{"x": "30K"}], x="text")
    [result] = run_scoring_query(engine, STRATEGY, table, reasons=1)
    names = "prediction", "action", "score", "p_bad", "reason_1"
    assert [result[name] for name in names] == [None] * 5


def test_template_that_knows_only_class_rules_fails(tmp_path):
    (tmp_path / "rules.sql.j2").write_text("{% for item in sql.selected %}{{ item }}{% endfor %}")
    assert render_sql(parse_rules("IF x < 1 THEN y = a"), "sqlite", templates=tmp_path)
    with pytest.raises(id3gen.Id3genError, match="no attribute 'selected'"):
        render_sql(STRATEGY, "sqlite", templates=tmp_path)


@pytest.mark.parametrize(
    ("ruleset", "options", "message"),
    [
        (parse_rules("IF x < 1 THEN y = a"), {"select": ["score"]}, "have no points"),
        (parse_rules("IF x < 1 THEN y = a"), {"select": ["action"]}, "have no actions"),
        (replace(STRATEGY, policy=()), {"select": ["rule"]}, "has only points"),
        (STRATEGY, {"form": "expression", "reasons": 1}, "an expression returns one value"),
    ],
)
def test_unavailable_output_is_an_error(ruleset, options, message):
    with pytest.raises(id3gen.Id3genError, match=message):
        render_sql(ruleset, "sqlite", **options)
