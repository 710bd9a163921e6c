"""Soft labels, on which --compact chooses its risk bands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import id3gen
from id3gen.learn import rule_list_search


def generate_inputs(row_count, rng):
    return pd.DataFrame(rng.normal(size=(row_count, 10)).round(1)).add_prefix("x")


def generate_additive_table(row_count, seed):
    rng = np.random.default_rng(seed)
    table = generate_inputs(row_count, rng)
    log_odds = table.iloc[:, :6] @ np.array([0.8, 0.6, -0.5, 0.4, 0.4, -0.3]) - 1.5
    return table.assign(y=(rng.logistic(size=row_count) < log_odds).astype(int))


def test_soft_labels_improve_held_out_auc_on_weak_additive_effects(monkeypatch):
    test_table = generate_additive_table(10_000, 99)

    def compute_mean_auc():
        tables = (generate_additive_table(1500, seed) for seed in range(5))
        models = (id3gen.train(table, "y", compact=True) for table in tables)
        scores = (rules.predict_proba(test_table)[1] for rules in models)
        return np.mean([roc_auc_score(test_table.y, score) for score in scores])

    auc = compute_mean_auc()
    monkeypatch.setattr(rule_list_search, "create_soft_label_builder", lambda *_: None)
    assert auc > compute_mean_auc() + 0.005


def test_noisy_conjunctions_get_no_rules_for_the_errors_of_an_additive_model():
    rng = np.random.default_rng(0)
    table = generate_inputs(6000, rng)
    is_risky = (table.x0 > 0) & (table.x1 > 0) | (table.x2 > 0.5) & (table.x3 < 0)
    table["y"] = rng.random(len(table)) < np.where(is_risky, 0.8, 0.1)
    assert len(id3gen.train(table, "y", compact=True)) == 3


def test_row_order_does_not_change_the_rules_of_a_weighted_table():
    table = generate_additive_table(1500, 0)
    table["share"] = np.random.default_rng(1).uniform(0.2, 3, len(table))
    first, second = (
        id3gen.train(rows, "y", compact=True, weight="share") for rows in (table, table[::-1])
    )
    assert first.ruleset.rules == second.ruleset.rules


@pytest.mark.parametrize("gain_ratio", [False, True])
def test_rules_have_observed_counts_and_satisfy_min_rows(gain_ratio):
    table = generate_additive_table(1500, 0)
    rules = id3gen.train(table, "y", compact=True, min_rows=100, gain_ratio=gain_ratio)
    counts = np.array([rule.counts for rule in rules.ruleset.rules])
    assert (counts % 1 == 0).all()
    assert counts.sum(axis=0).tolist() == np.bincount(table.y).tolist()
    assert counts.sum(axis=1).min() >= 100
