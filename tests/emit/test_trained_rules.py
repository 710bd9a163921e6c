"""Train on tables that model exporters often mishandle, then run the generated Python and SQL."""

import math
from functools import cache

import oracle
import pandas as pd
import pytest
from engines import parametrize_all_engines
from generated import assert_python_agrees, assert_sql_agrees, load_rows, render_sql
from rendering import render_ruleset

import id3gen
from id3gen.verification.boundary_rows import generate_boundary_rows

SPECIAL_VALUES = ["a,a", "O'Brien", "a\\b", 'x"y', "50%", "{{x}}", "${x}", "line\nbreak"]
SPECIAL_COLUMN_NAMES = ["Loan Amount", "order", "class", "a.b", "prediction", "rule"]

# By scenario: the class of each value of x. Each entry becomes 20 training rows.
LABELS_BY_SCENARIO = {
    "no missing values in training": {1.0: "good", 9.0: "bad"},
    "informative missing value": {1.0: "good", 9.0: "bad", None: "bad"},
    "split on missing value only": {"a": "good", None: "bad"},
    "value on the threshold": {0.94: "good", 0.96: "bad"},
    "large integers": {16777216: "good", 16777217: "bad"},
    "whole numbers": {1: "good", 2: "bad"},
    "special characters": dict.fromkeys(SPECIAL_VALUES, "bad") | {"a": "good"},
    "numeric-looking categories": {"01": "bad", "1": "good"},
    "missing-looking categories": {"NA": "bad", "None": "good"},
    "numeric labels": {"a": 0, "b": 1},
    "repeated bounds": {1: "A", 7: "B", 20: "C", 40: "D"},
    "one class": {1: "good", 2: "good"},
    "many intervals": {x: ["good", "bad"][x % 2] for x in range(1, 301)},
    "special codes": {-999: "bad", -998: "good", 1: "bad", 9: "good"},
}
OPTIONS_BY_SCENARIO = {
    "many intervals": {"classic": True},
    "special codes": {"codes": {"x": "-999,-998"}},
}
SCENARIOS = [*LABELS_BY_SCENARIO, "special column names", "monotonic constraint"]


def build_training_rows(scenario):
    if scenario == "special column names":
        return [
            {column: int(column == name) for column in SPECIAL_COLUMN_NAMES} | {"y": name}
            for name in [*SPECIAL_COLUMN_NAMES, "none"]
        ] * 20
    if scenario == "monotonic constraint":
        bad_counts = {1: 2, 2: 10, 3: 6, 4: 18}
        return [
            {"x": x, "y": "bad" if index < bad_counts[x] else "good"}
            for x in bad_counts
            for index in range(20)
        ]
    return [{"x": x, "y": label} for x, label in LABELS_BY_SCENARIO[scenario].items()] * 20


@cache
def train_scenario(scenario):
    """Return the trained rule set and its test rows: distinct training rows, then boundary rows."""
    rows = build_training_rows(scenario)
    monotonic_options = {"monotone": {"x": "increasing"}, "positive": "bad"}
    options = (
        monotonic_options
        if scenario == "monotonic constraint"
        else OPTIONS_BY_SCENARIO.get(scenario, {})
    )
    ruleset = id3gen.train(pd.DataFrame(rows), target="y", **options).ruleset
    distinct_rows = list({tuple(row.items()): row for row in rows}.values())
    if scenario != "monotonic constraint":
        predictions = [oracle.predict_row(ruleset, row).label for row in distinct_rows]
        assert predictions == [row["y"] for row in distinct_rows]
    empty_row = dict.fromkeys(ruleset.column)
    boundary_rows = generate_boundary_rows(ruleset, random_row_count=0)
    return ruleset, [empty_row | row for row in [*distinct_rows, *boundary_rows]]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_python_matches_oracle(scenario):
    assert_python_agrees(*train_scenario(scenario))


@parametrize_all_engines
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_sql_matches_oracle(engine, scenario):
    ruleset, rows = train_scenario(scenario)
    if engine.dialect.non_finite_literals is None:
        rows = [
            row
            for row in rows
            if all(math.isfinite(value) for value in row.values() if isinstance(value, float))
        ]
    assert_sql_agrees(engine, ruleset, rows, load_rows(engine, ruleset, rows))


def test_split_on_missing_value_generates_no_infinity():
    ruleset, _ = train_scenario("split on missing value only")
    for source in (
        render_sql(ruleset, "postgres"),
        render_ruleset(ruleset, "json"),
        render_ruleset(ruleset, "py"),
    ):
        assert "inf" not in source.lower().replace("isfinite", "")
