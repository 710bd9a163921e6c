"""A CASE that is too large for one JVM method is split, and keeps its results."""

import datetime

import pytest
from engines import parametrize_engines
from generated import assert_sql_agrees, render_sql

from id3gen.rules.text_parser import parse_rules


def build_rule_list(rule_count):
    return parse_rules(
        "".join(
            f"IF a < {index} AND b > {index % 7} THEN y = {index % 3}\n"
            for index in range(rule_count)
        )
    )


def test_only_a_large_case_on_trino_is_split():
    assert "TRY(CASE" not in render_sql(build_rule_list(30), "trino")
    assert "TRY(CASE" not in render_sql(build_rule_list(500), "duckdb")
    assert "ELSE TRY(CASE" in render_sql(build_rule_list(500), "trino")


@parametrize_engines("trino")
@pytest.mark.parametrize("form", ["flat", "expression"])
def test_long_rule_list_runs(engine, form):
    rows = [{"a": float(a), "b": float(a % 9)} for a in range(0, 520, 13)]
    assert_sql_agrees(engine, build_rule_list(500), rows, form=form)


@parametrize_engines("trino")
def test_many_imputed_inputs_run(engine):
    names = [f"day{index}" for index in range(30)]
    lines = [f"COLUMN {name}: date, missing counts as 2024-01-01" for name in names]
    lines += [f"IF {name} > 2024-06-01 THEN y = {name}" for name in names]
    rows = [dict.fromkeys(names) | {name: datetime.date(2025, 1, 1)} for name in names]
    assert_sql_agrees(engine, parse_rules("\n".join(lines)), rows)


@parametrize_engines("duckdb", "sqlite")
@pytest.mark.parametrize("form", ["flat", "expression"])
def test_long_value_lists_run(engine, form):
    numbers = ", ".join(str(1.5 * index) for index in range(1200))
    texts = ", ".join(f"s{index}" for index in range(1200))
    ruleset = parse_rules(
        f"IF a IN ({numbers}) AND b NOT IN ({texts}) THEN y = p\n"
        f"IF a NOT IN ({numbers}) AND (b IN ({texts}) OR MISSING) THEN y = q\n"
        "ELSE y = r"
    )
    rows = [{"a": a, "b": b} for a in (None, 1.5, 2.0) for b in (None, "s7", "S7", "s1200")]
    assert_sql_agrees(engine, ruleset, rows, form=form)
