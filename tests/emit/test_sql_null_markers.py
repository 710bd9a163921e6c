"""SQL reads null markers once per input, and not in each condition."""

import random
from dataclasses import replace

import pytest
from engines import parametrize_engines
from generated import FORM_OPTIONS, assert_sql_agrees, load_rows, render_sql
from random_rules import generate_rows, generate_ruleset
from typed_tables import fetch_schema

from id3gen.emit.sql.dialects import DIALECTS
from id3gen.rules.text_parser import parse_rules

RULES = """COLUMN job: text, null markers mean missing{}
IF job IN (cook, "{}") AND age < 30 THEN y = a
IF (job = nurse OR MISSING) AND age < 40 THEN y = b
IF job NOT IN (cook, clerk) AND age < 50 THEN y = c
ELSE y = d
"""
JOBS = ["cook", " cook", "nurse", "clerk", "other", "7", "yes", "NA", " NA ", "na", "\\N", "", None]

parametrize_servers = parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "trino")


@parametrize_servers
def test_random_rules_match_oracle(engine):
    for seed in range(16):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng, special_characters=seed % 3 == 0)
        columns = [
            column.add_null_markers() if column.data_type == "text" else column
            for column in ruleset.columns
        ]
        ruleset = replace(ruleset, columns=tuple(columns))
        table = load_rows(engine, ruleset, rows := generate_rows(rng, ruleset, 80))
        options = {"schema": fetch_schema(engine, table)} if seed >= 8 else {}
        print("seed", seed)
        assert_sql_agrees(engine, ruleset, rows, table, **options, **FORM_OPTIONS[seed % 4])


@parametrize_servers
@pytest.mark.parametrize(
    ("clause", "category"), [("", "pilot"), ("", "7"), (", missing counts as cook", "yes")]
)
def test_markers_are_missing_in_every_form(engine, clause, category):
    rule_text = RULES.format(clause, category)
    ruleset = parse_rules(rule_text.replace(" OR MISSING", "") if clause else rule_text)
    rows = [{"job": job, "age": age} for job in JOBS for age in (20, 35, 45)]
    table = load_rows(engine, ruleset, rows)
    for options in (*FORM_OPTIONS, {"schema": fetch_schema(engine, table)}):
        assert_sql_agrees(engine, ruleset, rows, table, **options)


# MySQL and Oracle repeat the whole conversion of an input in each of these conditions.
@pytest.mark.parametrize("dialect", sorted(DIALECTS.keys() - {"mysql", "oracle"}))
def test_markers_are_listed_once(dialect):
    sql = render_sql(parse_rules(RULES.format("", "pilot")), dialect, select=["prediction"])
    assert sql.count("'<NA>'") == 1
