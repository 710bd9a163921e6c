"""The SQL for the engines that the tests cannot run follows their documented restrictions."""

import pytest
import sqlglot
from generated import render_sql
from sqlglot import exp

from id3gen.base.errors import Id3genError
from id3gen.rules.text_parser import parse_rules

RULESET = parse_rules('IF x < 1 THEN y = a\nELSE y = b BECAUSE "high"')
DATE_RULESET = parse_rules("IF x < 2024-01-31 THEN y = a\nELSE y = b")


def test_bigquery_lookup_declares_the_type_of_a_null_reason():
    assert "CAST(NULL AS STRING) AS out_reason" in render_sql(RULESET, "bigquery")


def test_bigquery_casts_only_text_to_a_float():
    statement = sqlglot.parse_one(render_sql(RULESET, "bigquery"), "bigquery")
    float_casts = [cast for cast in statement.find_all(exp.Cast) if cast.is_type("double")]
    assert float_casts
    assert not any(isinstance(cast.this, exp.Column) for cast in float_casts)


@pytest.mark.parametrize("table", ["`my-bank.risk.loans`", "`my-bank`.risk.loans"])
def test_bigquery_table_path_can_be_quoted_as_a_whole(table):
    sql = render_sql(RULESET, "bigquery", table=table, form="view")
    assert "VIEW `my-bank`.`risk`.`loans_scored`" in sql
    assert "FROM `my-bank`.`risk`.`loans`" in sql


def test_bigquery_view_has_a_lower_size_limit_than_a_query():
    ruleset = parse_rules(f'IF x < 1 THEN y = a BECAUSE "{"z" * 300_000}"')
    assert len(render_sql(ruleset, "bigquery")) > 300_000
    with pytest.raises(Id3genError, match="256,000"):
        render_sql(ruleset, "bigquery", form="view")


def test_sql_server_view_name_has_no_database():
    sql = render_sql(RULESET, "sqlserver", table="bank.risk.loans", form="view")
    assert "VIEW [risk].[loans_scored]" in sql
    assert "FROM [bank].[risk].[loans]" in sql
    with pytest.raises(Id3genError, match=r"Write --view risk\.scored"):
        render_sql(RULESET, "sqlserver", view="bank.risk.scored", form="view")


def test_sql_server_writes_whole_floats_with_all_digits():
    sql = render_sql(parse_rules('IF x = "1234567" THEN y = a'), "sqlserver")
    assert "CAST(TRY_CAST(t.[x] AS BIGINT) AS NVARCHAR(MAX))" in sql


@pytest.mark.parametrize(
    ("dialect", "date_format"),
    [("sqlserver", "126), N''), 23)"), ("snowflake", "'YYYY-MM-DD'"), ("oracle", "'FXYYYY-MM-DD'")],
)
def test_date_text_is_parsed_with_an_explicit_format(dialect, date_format):
    assert date_format in render_sql(DATE_RULESET, dialect)


@pytest.mark.parametrize("ruleset", [RULESET, DATE_RULESET])
def test_oracle_gives_invalid_text_no_class(ruleset):
    sql = render_sql(ruleset, "oracle", form="expression")
    assert "DEFAULT NULL ON CONVERSION ERROR" in sql
    assert "THEN NULL  -- a value of the wrong type" in sql


def test_athena_uses_the_trino_dialect():
    assert render_sql(RULESET, "athena") == render_sql(RULESET, "trino")
