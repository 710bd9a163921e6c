"""--boost and --scorecard in an engine, from aggregates."""

from functools import cache

import numpy as np
import pytest
from engines import SqlEngine
from loans import (
    build_frame,
    generate_loans,
    load_loans,
    parametrize_counting_engines,
    parametrize_fast_engines,
)

import id3gen
from id3gen.database.sql_source import SqlSource
from id3gen.learn import search_sample


@pytest.fixture(autouse=True)
def forbid_samples(monkeypatch):
    monkeypatch.delattr(SqlSource, "sample_rows")


@cache
def train_in_duckdb(**options):
    return id3gen.train(**load_loans(SqlEngine("duckdb")), target="risk", **options)


@parametrize_counting_engines
def test_engines_give_the_same_points_with_weights(engine):
    options = {
        "boost": True,
        "weight": "share",
        "max_rules": 4,
        "max_conditions": 2,
        "ignore": ("salary", "opened"),
    }
    actual = id3gen.train(**load_loans(engine), target="risk", **options)
    assert actual.ruleset.points == train_in_duckdb(**options).ruleset.points


@pytest.mark.parametrize("mode", ["boost", "scorecard"])
def test_quality_is_that_of_training_in_memory_and_counts_are_exact(mode):
    options = {mode: True, "max_rules": 7}
    actual, expected = train_in_duckdb(**options), id3gen.train(build_frame(), "risk", **options)
    test_table = build_frame(generate_loans(seed=1))
    assert actual.evaluate(test_table).log_loss < 1.1 * expected.evaluate(test_table).log_loss
    assert actual.recount(build_frame()).ruleset.points.rules == actual.ruleset.points.rules


@parametrize_fast_engines
def test_a_large_table_is_searched_on_a_sample_inside_the_engine(engine, monkeypatch):
    monkeypatch.setattr(search_sample, "_MIN_SAMPLE_SIZES", {"scorecard": 500})
    monkeypatch.setattr(search_sample, "_MIN_MINORITY_ROW_COUNT", 100)
    ignore = ["salary", "opened", "score"]
    rules = id3gen.train(**load_loans(engine), target="owner", scorecard=True, ignore=ignore)
    assert any(line.startswith("Searched 500 rows") for line in rules.summary)
    model, recounted = rules.ruleset.points, rules.recount(build_frame())
    assert recounted.ruleset.points.rules == model.rules
    assert np.sum(model.counts) == sum(row["owner"] is not None for row in generate_loans())
    assert "risk" in rules.ruleset.tests
