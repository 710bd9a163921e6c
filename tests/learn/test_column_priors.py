"""With --compact, a condition on a column costs less if the tree shows it to be informative."""

import numpy as np
import pandas as pd

import id3gen
from id3gen.learn import rule_list_search

SIGNAL_COLUMNS = ["x0", "x1", "x2", "x3"]


def generate_table(row_count, seed):
    """Return a table whose class depends on `SIGNAL_COLUMNS`, with 23 noise columns."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, 24)).round(2)).add_prefix("x")
    for cardinality in (3, 12, 40):
        table[f"c{cardinality}"] = [
            f"v{code}" for code in rng.integers(cardinality, size=row_count)
        ]
    log_odds = table[SIGNAL_COLUMNS] @ np.array([1.2, 1.0, -0.8, 0.7])
    return table.assign(y=(rng.logistic(size=row_count) < log_odds).astype(int))


def test_column_priors_reduce_the_accuracy_lost_to_noise_columns(monkeypatch):
    test_table = generate_table(10_000, 99)
    tables = [generate_table(600, seed) for seed in range(8)]

    def compute_mean_accuracy():
        models = (id3gen.train(table, "y", compact=True) for table in tables)
        return np.mean([rules.evaluate(test_table).accuracy for rules in models])

    accuracy = compute_mean_accuracy()
    monkeypatch.setattr(
        rule_list_search, "estimate_column_weights", lambda _, column_count: np.ones(column_count)
    )
    assert accuracy > compute_mean_accuracy() + 0.003


def test_column_that_matters_only_in_one_segment_is_tested():
    rng = np.random.default_rng(0)
    table = generate_table(3000, 0)
    probabilities = np.where(table.x0 < 1, 0.1, np.where(table.x9 < 0, 0.2, 0.9))
    table["y"] = rng.random(len(table)) < probabilities
    rules = id3gen.train(table, "y", compact=True)
    assert {column.name for column in rules.ruleset.inputs} >= {"x0", "x9"}
    assert rules.evaluate(table).accuracy > 0.87
