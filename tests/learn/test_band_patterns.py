"""Columns whose class changes more often than they have bins."""

import numpy as np
import pandas as pd
import pytest
from pattern_tables import add_noisy_labels, generate_alternating_table, generate_uniform_columns

import id3gen
from id3gen.learn import tree_search

parametrize_modes = pytest.mark.parametrize("compact", [False, True], ids=["tree", "compact"])


@parametrize_modes
@pytest.mark.parametrize(
    ("row_count", "band_count", "noise_rate"),
    [(20_000, 400, 0), (2000, 100, 0), (18_000, 3000, 0), (20_000, 500, 0.05)],
)
def test_alternating_integers_are_learned_exactly(compact, row_count, band_count, noise_rate):
    table = generate_alternating_table(row_count, band_count, noise_rate, other_column_count=3)
    rules = id3gen.train(table, "y", compact=compact)
    assert ((rules.predict(table) == "bad") == table.code % 2).all()
    assert len(rules) == 2


@parametrize_modes
@pytest.mark.parametrize("data_type", ["real", "date"])
def test_uneven_bands_of_three_classes_are_learned(compact, data_type):
    rng = np.random.default_rng(0)
    edges = rng.integers(1, 6, 300).cumsum()
    values = rng.random(65_000) * edges[-1]
    labels = np.array(list("abc"))[np.searchsorted(edges, values, "right") % 3]
    if data_type == "date":
        values = np.datetime64("2001-01-01") + values.astype(int)
    table = pd.DataFrame({"x": values, "y": labels})
    # The training rows exceed the sample that --compact searches.
    rules = id3gen.train(table[:60_000], "y", compact=compact)
    assert rules.evaluate(table[:60_000]).accuracy == 1
    assert rules.evaluate(table[60_000:]).accuracy > 0.999


@parametrize_modes
def test_bands_combine_with_another_column_a_code_and_missing_values(compact):
    table = generate_alternating_table(20_000, 400, other_column_count=3).astype({"code": float})
    table.loc[:499, ["code", "y"]] = [np.nan, "bad"]
    table.loc[500:999, ["code", "y"]] = [-999, "good"]
    table.loc[table.x0 < 0.3, "y"] = "bad"
    rules = id3gen.train(table, "y", compact=compact, codes={"code": [-999]})
    assert rules.evaluate(table).accuracy == 1
    assert len(rules) <= 6
    assert id3gen.loads(rules.render("rules")) == rules
    assert rules.check().passed


@parametrize_modes
def test_size_limits_apply_to_bands(compact):
    table = generate_alternating_table(4000, 400)
    rules = id3gen.train(table, "y", compact=compact, max_conditions=4)
    assert rules.condition_count <= 4 * len(rules)
    assert len(id3gen.train(table, "y", compact=compact, max_rules=1)) == 1


@pytest.mark.parametrize("repeat_count", [1, 8])
@pytest.mark.parametrize("row_count", [300, 3000])
def test_noise_columns_are_not_taken_for_bands(monkeypatch, row_count, repeat_count):
    patterns = []
    monkeypatch.setattr(tree_search, "_grow_band_tree", lambda pattern, _: patterns.append(pattern))
    rng = np.random.default_rng(row_count)
    table = generate_uniform_columns(rng, row_count, 1).assign(
        real=rng.random(row_count),
        few=rng.integers(0, 50, row_count),
        many=rng.integers(0, 10**5, row_count),
    )
    table = add_noisy_labels(rng, table, np.zeros(row_count, bool), 0.5)
    id3gen.train(table.loc[table.index.repeat(repeat_count)], "y", lookahead=0)
    assert not patterns


def test_trend_across_many_classes_is_not_taken_for_bands(monkeypatch):
    patterns = []
    monkeypatch.setattr(tree_search, "_grow_band_tree", lambda pattern, _: patterns.append(pattern))
    scores = np.random.default_rng(0).random(20_000)
    table = pd.DataFrame({"score": scores, "y": [f"grade {int(24 * score)}" for score in scores]})
    assert id3gen.train(table, "y", lookahead=0).evaluate(table).accuracy == 1
    assert patterns == []
