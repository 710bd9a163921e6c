"""A monotonic constraint that the true risk satisfies costs little."""

import numpy as np
import pytest
from pattern_tables import add_noisy_labels, generate_uniform_columns

import id3gen

DIRECTIONS = {"x0": "increasing", "x1": "decreasing", "x2": "increasing"}


def generate_additive_table(row_count, seed):
    rng = np.random.default_rng(seed)
    table = generate_uniform_columns(rng, row_count, 4)
    table["region"] = rng.choice(list("abcd"), row_count)
    table["tenant"] = rng.random(row_count) < 0.4
    log_odds = 3 * table.x0 - 2 * table.x1 + table.x2 + 2 * (table.x3 < 0.3) + 1.5 * table.tenant
    log_odds += table.region.map({"a": -3, "b": -2.5, "c": -2, "d": -1})
    return add_noisy_labels(rng, table, rng.logistic(size=row_count) < log_odds, 0)


@pytest.mark.parametrize("column_count", [1, 3])
def test_true_constraints_keep_the_auc_of_a_tree(column_count):
    table, test_table = generate_additive_table(10_000, 0), generate_additive_table(20_000, 1)
    monotone = dict(list(DIRECTIONS.items())[:column_count])
    unconstrained = id3gen.train(table, "y", positive="bad")
    rules = id3gen.train(table, "y", positive="bad", monotone=monotone)
    assert rules.check().passed
    expected_auc = unconstrained.evaluate(test_table).ranking.auc
    assert rules.evaluate(test_table).ranking.auc > expected_auc - 0.015
    assert len(rules) >= len(unconstrained) / 2


@pytest.mark.parametrize(
    "options",
    [{"max_rules": 8}, {"sample": 1500}, {"min_rows": 200}, {"max_depth": 3}, {"simplicity": 0.3}],
    ids="-".join,
)
def test_constraints_hold_with_missing_values_and_size_options(options):
    table = generate_additive_table(5000, 2)
    table["x0"] = table.x0.mask((table.y == "bad") & (table.index % 4 == 0) | (table.index < 100))
    rules = id3gen.train(table, "y", positive="bad", monotone=DIRECTIONS, **options)
    assert rules.check().passed
    assert 5 <= len(rules) <= options.get("max_rules", 1000)
    assert min(sum(rule.counts) for rule in rules.ruleset.rules) >= options.get("min_rows", 1)


def test_a_tree_that_satisfies_the_constraint_is_unchanged():
    rng = np.random.default_rng(0)
    table = generate_uniform_columns(rng, 3000, 3)
    table = add_noisy_labels(rng, table, (table.x0 >= 0.5) & (table.x1 >= 0.4), 0)
    rules = id3gen.train(table, "y", positive="bad", monotone={"x0": "increasing"})
    assert rules.ruleset.rules == id3gen.train(table, "y").ruleset.rules
