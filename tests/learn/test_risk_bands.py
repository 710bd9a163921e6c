"""The AUC reward: it keeps risk bands where the risk varies, and adds none where it does not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import id3gen
from id3gen.learn import pruning, rule_list_search

pytestmark = pytest.mark.parametrize("compact", [False, True], ids=["tree", "compact"])


def generate_inputs(row_count, rng):
    return pd.DataFrame(rng.normal(size=(row_count, 12)).round(1)).add_prefix("x")


def generate_rare_class_table(row_count, seed):
    """Return a table whose class 1 has about 7% of the rows and depends weakly on four columns."""
    rng = np.random.default_rng(seed)
    table = generate_inputs(row_count, rng)
    log_odds = 0.7 * table.x0 + 0.5 * table.x1 - 0.4 * table.x2 + 0.3 * table.x3 - 3
    return table.assign(y=(rng.logistic(size=row_count) < log_odds).astype(int))


def test_auc_reward_improves_held_out_auc_with_a_rare_class(compact, monkeypatch):
    test_table = generate_rare_class_table(20_000, 9)

    def compute_mean_auc():
        tables = (generate_rare_class_table(5000, seed) for seed in range(4))
        models = (id3gen.train(table, "y", compact=compact) for table in tables)
        scores = (rules.predict_proba(test_table)[1] for rules in models)
        return np.mean([roc_auc_score(test_table.y, score) for score in scores])

    auc = compute_mean_auc()
    for module in (pruning, rule_list_search):
        monkeypatch.setattr(module, "_AUC_REWARD_RATE", 0.0)
    assert auc > compute_mean_auc() + 0.015


def test_label_noise_rarely_adds_rules_to_a_single_threshold(compact):
    rule_counts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        table = generate_inputs(2000, rng)
        table["y"] = rng.random(2000) < np.where(table.x0 < -1, 0.3, 0.04)
        rule_counts.append(len(id3gen.train(table, "y", compact=compact)))
    assert min(rule_counts) == 2
    assert np.mean(rule_counts) <= 2.5
