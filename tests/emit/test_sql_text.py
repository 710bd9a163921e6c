"""Tests of the generated SQL's text that need no engine, for all ten dialects."""

import random
import re
from dataclasses import replace

import jinja2
import pytest
import sqlglot
from generated import render_sql
from random_rules import SPECIAL_CHARACTER_VALUES, generate_ruleset
from rendering import mask_checksum
from sqlglot import exp

from id3gen.base.errors import Id3genError
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.emit.sql.literals import format_string
from id3gen.rules.text_parser import parse_rules

PARSE_ONLY_DIALECTS = ["sqlserver", "bigquery", "snowflake", "oracle"]
RULESET = parse_rules("IF x < 1 AND z = a THEN y = a\nELSE y = b")


def parse_generated_sql(ruleset, dialect, **options):
    return sqlglot.parse_one(
        render_sql(ruleset, dialect, **options), DIALECTS[dialect].sqlglot_name
    )


@pytest.mark.parametrize("dialect", PARSE_ONLY_DIALECTS)
def test_every_form_parses(dialect):
    node_types = {"select": exp.Select, "flat": exp.Select, "view": exp.Create}
    node_types |= {"expression": exp.Condition}
    for seed in range(40):
        ruleset = generate_ruleset(random.Random(seed), special_characters=True)
        form = list(node_types)[seed % 4]
        rename = {name: f"c{index}" for index, name in enumerate(ruleset.column)}
        statement = parse_generated_sql(
            ruleset, dialect, form=form, rename=rename, keep=["id"] * (seed % 3)
        )
        assert isinstance(statement, node_types[form])
        referenced_columns = {column.name.lower() for column in statement.find_all(exp.Column)}
        assert (
            len(ruleset.rules) == 1
            or referenced_columns & set(rename.values())
            or not ruleset.inputs
        )


def test_sql_server_nesting_depth_is_at_most_ten():
    columns = "".join(f'COLUMN c{index}: boolean, "?" means missing\n' for index in range(20))
    paths = [
        [f"c{index} = true" for index in range(depth)] + [f"c{depth} = false"]
        for depth in range(20)
    ]
    ruleset = parse_rules(
        columns + "".join(f"IF {' AND '.join(path)} THEN y = a\n" for path in paths)
    )

    def compute_nesting_depth(node):
        adds_level = isinstance(node, exp.Case | exp.If) and node.arg_key != "ifs"
        return adds_level + max(map(compute_nesting_depth, node.iter_expressions()), default=0)

    assert (
        6
        < compute_nesting_depth(parse_generated_sql(ruleset, "sqlserver", form="expression"))
        <= 10
    )


def test_oracle_in_lists_are_split_and_omit_the_empty_string():
    values = ", ".join(f"v{index}" for index in range(2500))
    statement = parse_generated_sql(
        parse_rules(f"IF x NOT IN ({values}) THEN y = a"), "oracle", form="expression"
    )
    list_lengths = [len(node.expressions) for node in statement.find_all(exp.In, bfs=False)]
    assert list_lengths == [1000, 1000, 500]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_string_literals_contain_no_metacharacters(dialect):
    for value in SPECIAL_CHARACTER_VALUES:
        assert not re.search(r"[%{}\n\r\u2028]|\W:\w", format_string(DIALECTS[dialect], value))


def test_rendered_dbt_model_equals_the_select_query():
    ruleset = parse_rules('IF "{{n}} {% {{{#" = "{{x}}" THEN y = "{# {%"')
    for table, relation in ("loans", '"loans"'), ("raw.loans", '"raw"."loans"'):
        model = jinja2.Template(render_sql(ruleset, "duckdb", form="dbt", table=table))
        sql = model.render(ref='"{}"'.format, source='"{}"."{}"'.format)
        assert relation in sql
        assert mask_checksum(sql + "\n") == mask_checksum(
            render_sql(ruleset, "duckdb", table=table)
        )


def test_flat_form_keeps_rule_order_and_all_conditions(cases):
    ruleset = parse_rules((cases / "credit_policy.rules").read_text())
    sql = render_sql(ruleset, "postgres", form="flat")
    when_clauses = re.findall(r"WHEN (.*) THEN \d+  -- (R\d)", sql)
    assert [rule_id for _, rule_id in when_clauses] == [rule.id for rule in ruleset.rules]
    assert when_clauses[1][0] == "in_married = 'yes' AND in_salary >= 20000 AND in_salary < 50000"


def test_snowflake_folds_regular_identifiers_to_upper_case():
    sql = render_sql(RULESET, "snowflake", table='risk."a.b"', rename={"z": '"z"'})
    assert all(part in sql for part in ('t."X"', 't."z"', '"RISK"."a.b"'))


def test_invalid_probability_column_name_falls_back_to_class_position():
    ruleset = parse_rules(f"IF x < 1 THEN y = a\nELSE y = {'b' * 70}")
    counted_ruleset = replace(
        ruleset, rules=tuple(replace(rule, counts=(1, 1)) for rule in ruleset.rules)
    )
    assert parse_generated_sql(counted_ruleset, "postgres").named_selects[3:5] == ["p_a", "p_2"]


@pytest.mark.parametrize(
    ("rule_text", "dialect", "options", "message"),
    [
        (None, "postgress", {}, "Did you mean 'postgres'"),
        (None, "sqlite", {"view": "v"}, "--form view"),
        (None, "sqlite", {"table": "a..b"}, "not a valid table name"),
        (None, "sqlite", {"rename": {"X": "a"}}, "Did you mean 'x'"),
        (None, "sqlite", {"select": ["rules"]}, "Did you mean 'rule'"),
        (None, "sqlite", {"select": ["probabilities"]}, "no counts"),
        (None, "sqlite", {"form": "expression", "select": ["rule,prediction"]}, "one value"),
        (None, "sqlite", {"form": "dbt", "table": "a') }}"}, "MODEL or SOURCE.TABLE"),
        (None, "clickhouse", {"max_query_bytes": 300}, "max_query_size"),
        ('IF "${x}" = a THEN y = a', "spark", {}, "--rename"),
        (f"IF {'x' * 64} = a THEN y = a", "postgres", {}, "63 bytes"),
        ('IF x = "a\\u0000" THEN y = a', "postgres", {}, "cannot represent"),
        (
            "COLUMN a: text\nCOLUMN A: text\nIF a = 1 AND A = 2 THEN y = a",
            "duckdb",
            {},
            "the same column",
        ),
    ],
)
def test_invalid_option_name_or_value_raises_specific_error(rule_text, dialect, options, message):
    with pytest.raises(Id3genError, match=message):
        render_sql(parse_rules(rule_text) if rule_text else RULESET, dialect, **options)
