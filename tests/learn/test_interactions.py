"""Pairs of columns that have no marginal gain."""

import numpy as np
import pandas as pd
import pytest
from pattern_tables import add_noisy_labels, generate_uniform_columns, generate_xor_table

import id3gen
from id3gen.learn import interactions

parametrize_modes = pytest.mark.parametrize("compact", [False, True], ids=["tree", "compact"])


def get_input_names(rules):
    return {column.name for column in rules.ruleset.inputs}


def compute_agreement(rules, table, is_bad):
    return ((rules.predict(table) == "bad") == is_bad).mean()


@parametrize_modes
@pytest.mark.parametrize(
    ("row_count", "column_count", "noise_rate"),
    [(2000, 20, 0.05), (500, 100, 0.05), (3000, 50, 0.25), (1000, 20, 0), (150_000, 8, 0.05)],
)
def test_xor_is_found(compact, row_count, column_count, noise_rate):
    table = generate_xor_table(row_count, column_count, noise_rate)
    rules = id3gen.train(table, "y", compact=compact)
    assert rules.evaluate(generate_xor_table(3000, column_count, 0, seed=1)).accuracy > 0.97
    assert len(rules) <= 6


@parametrize_modes
@pytest.mark.parametrize("category_count", [2, 4, 12])
def test_xor_of_category_groups_is_found(compact, category_count):
    rng = np.random.default_rng(category_count)
    categories = [f"v{index}" for index in range(category_count)]
    table = pd.DataFrame(rng.choice(categories, (2000, 15)), columns=list("abcdefghijklmno"))
    is_bad = table.c.isin(categories[::2]) ^ table.k.isin(categories[::2])
    rules = id3gen.train(add_noisy_labels(rng, table, is_bad, 0.05), "y", compact=compact)
    assert compute_agreement(rules, table, is_bad) == 1
    assert len(rules) == 4 - compact


def test_xor_is_found_in_a_large_boolean_table_with_a_main_effect():
    rng = np.random.default_rng(0)
    table = generate_uniform_columns(rng, 100_000, 20) < 0.5
    is_bad = table.x0 & (table.x7 ^ table.x15)
    rules = id3gen.train(add_noisy_labels(rng, table, is_bad, 0.05), "y")
    assert compute_agreement(rules, table, is_bad) == 1
    assert len(rules) == 5


def test_column_with_gain_only_beneath_a_pair_is_used_in_a_wide_table():
    rng = np.random.default_rng(0)
    table = generate_uniform_columns(rng, 12_000, 100)
    is_xor = (table.x7 < 0.5) ^ (table.x15 < 0.5)
    is_bad = is_xor ^ (table.x60 < 0.2)
    rules = id3gen.train(add_noisy_labels(rng, table, is_bad, 0.05), "y", lookahead=0)
    assert get_input_names(rules) == {"x7", "x15", "x60"}
    assert compute_agreement(rules, table, is_bad) > 0.99


def test_exact_policy_with_a_pair_has_the_fewest_rules_in_a_wide_table():
    table = generate_uniform_columns(np.random.default_rng(0), 11_000, 100).round(1)
    is_bad = (table.x0 < 0.25) | ((table.x1 < 0.45) ^ (table.x4 < 0.45))
    rules = id3gen.train(table.assign(y=np.where(is_bad, "bad", "good")), "y")
    assert compute_agreement(rules, table, is_bad) == 1
    assert len(rules) == 5


PATTERNS = {
    "interval": (lambda t: (abs(t.x1 - 0.5) < 0.25) ^ (t.x4 < 0.5), 6),
    "small segment": (lambda t: (t.x0 < 0.12) & ((t.x1 < 0.5) ^ (t.x4 < 0.5)), 5),
    "beside a main effect": (lambda t: (t.x0 < 0.3) | ((t.x1 < 0.5) ^ (t.x4 < 0.5)), 5),
    "one pair per segment": (
        lambda t: np.where(t.x0 < 0.5, (t.x1 < 0.5) ^ (t.x4 < 0.5), (t.x2 < 0.5) ^ (t.x9 < 0.5)),
        8,
    ),
}


@parametrize_modes
@pytest.mark.parametrize("name", PATTERNS)
def test_interactions_are_found_within_larger_patterns(compact, name):
    compute_is_bad, leaf_count = PATTERNS[name]
    rng = np.random.default_rng(0)
    table, test_table = (generate_uniform_columns(rng, 3000, 20) for _ in range(2))
    table = add_noisy_labels(rng, table, compute_is_bad(table), 0.05)
    rules = id3gen.train(table, "y", compact=compact)
    assert compute_agreement(rules, test_table, compute_is_bad(test_table)) > 0.98
    assert len(rules) <= leaf_count + 2


def test_thresholds_away_from_the_median_are_found():
    rng = np.random.default_rng(0)
    table = generate_uniform_columns(rng, 4000, 20)
    # Each factor has mean 0, so neither column has any marginal effect.
    probabilities = 0.35 + ((table.x1 < 0.2) - 0.2) * ((table.x4 >= 0.75) - 0.25)
    is_bad = rng.random(len(table)) < probabilities
    rules = id3gen.train(add_noisy_labels(rng, table, is_bad, 0), "y")
    assert compute_agreement(rules, table, probabilities > 0.5) > 0.98
    assert rules.predict_proba(table)["bad"].corr(probabilities) > 0.9


@pytest.mark.parametrize("seed", range(12))
def test_no_pair_is_significant_on_random_labels(monkeypatch, seed):
    monkeypatch.setattr(interactions, "_fit_tests", lambda *_: pytest.fail("a pair was accepted"))
    rng = np.random.default_rng(seed)
    row_count = (200, 1000, 5000)[seed % 3]
    table = generate_uniform_columns(rng, row_count, 30)
    table = table.assign(
        **{
            f"text{count}": rng.choice(list("abcdefghij")[:count], row_count)
            for count in (2, 5, 10)
        },
        y=rng.choice(list("pqr"), row_count, p=[(0.5, 0.5, 0), (0.85, 0.1, 0.05)][seed % 2]),
    )
    assert len(id3gen.train(table, "y")) == 1


def test_result_is_independent_of_row_order_and_of_rows_stored_as_weights():
    table = generate_xor_table(600, 10).assign(repeats=np.arange(600) % 3 + 1)
    repeated = table.loc[table.index.repeat(table.repeats)].drop(columns="repeats")
    weighted_rules = id3gen.train(table, "y", weight="repeats", simplicity=3)
    rules = id3gen.train(repeated, "y", simplicity=3)
    assert rules == id3gen.train(repeated[::-1], "y", simplicity=3)
    assert get_input_names(weighted_rules) == get_input_names(rules) == {"x1", "x4"}


def test_size_limits_apply_to_interactions():
    table = generate_xor_table(2000)
    assert len(id3gen.train(table, "y", max_depth=2)) == 4
    assert len(id3gen.train(table, "y", max_depth=1)) == 1
    assert len(id3gen.train(table, "y", min_rows=1200)) == 1


@pytest.mark.parametrize("name", PATTERNS)
def test_interactions_are_found_by_the_shorter_search_of_large_tables(monkeypatch, name):
    monkeypatch.setattr(interactions, "_MAX_EXHAUSTIVE_ROW_COUNT", 1000)
    compute_is_bad, leaf_count = PATTERNS[name]
    rng = np.random.default_rng(0)
    table, test_table = (generate_uniform_columns(rng, 20_000, 20) for _ in range(2))
    rules = id3gen.train(add_noisy_labels(rng, table, compute_is_bad(table), 0.05), "y")
    assert compute_agreement(rules, test_table, compute_is_bad(test_table)) > 0.98
    assert len(rules) <= 2 * leaf_count
