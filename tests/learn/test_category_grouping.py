"""Hundreds of categories are grouped by risk, unless that would lose or invent signal."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from engines import parametrize_engines
from loans import get_db_argument
from sklearn.metrics import roc_auc_score

import id3gen
from id3gen.database.sql_source import SqlSource
from id3gen.learn import boosting

pytestmark = pytest.mark.filterwarnings("ignore:.*unseen value")


def generate_payments(row_count, merchant_count, effect_deviation, seed):
    """Return a table, and each row's true log-odds. The merchants' effects ignore `seed`."""
    rng = np.random.default_rng(seed)
    effects = np.random.default_rng(0).normal(0, effect_deviation, merchant_count)
    merchants, amounts = (
        rng.integers(merchant_count, size=row_count),
        rng.integers(100, size=row_count),
    )
    log_odds = effects[merchants] + amounts / 30 - 2.5
    labels = np.where(rng.logistic(size=row_count) < log_odds, "bad", "good")
    names = [f"m{merchant}" for merchant in merchants]
    return pd.DataFrame({"merchant": names, "amount": amounts, "y": labels}), log_odds


@pytest.mark.parametrize("mode", ["tree", "compact", "scorecard", "boost"])
def test_a_thousand_merchants_rank_nearly_as_well_as_their_true_effects(mode):
    table, _ = generate_payments(50_000, 1000, 1.2, seed=1)
    test_table, log_odds = generate_payments(10_000, 1000, 1.2, seed=2)
    rules = id3gen.train(table, "y", **({} if mode == "tree" else {mode: True}))
    assert rules.evaluate(test_table).auc > roc_auc_score(test_table.y == "bad", log_odds) - 0.025
    # Each list is a union of at most 12 groups, so merchants differ in at most that many ways.
    probes = pd.DataFrame({"merchant": table.merchant.unique()}).merge(
        pd.DataFrame({"amount": range(0, 100, 5)}), how="cross"
    )
    probabilities = np.asarray(rules.predict_proba(probes))[:, 0].reshape(1000, -1)
    assert len(np.unique(probabilities, axis=0)) <= 12


def test_two_kinds_of_store_are_not_divided_by_their_noise():
    rng = np.random.default_rng(0)
    stores = rng.integers(300, size=15_000)
    labels = np.where(rng.random(15_000) < np.where(stores % 2, 0.8, 0.15), "bad", "good")
    table = pd.DataFrame({"store": [f"s{store}" for store in stores], "y": labels})
    assert len(id3gen.train(table, "y")) == 2


def test_three_classes_are_grouped_along_both_axes():
    rng = np.random.default_rng(0)
    cities = rng.integers(900, size=30_000)
    class_indexes = np.where(rng.random(30_000) < 0.5, cities % 3, rng.integers(3, size=30_000))
    table = pd.DataFrame({"city": [f"c{city}" for city in cities], "y": class_indexes})
    predicted = id3gen.train(table, "y", boost=True).predict(table)
    assert (predicted == cities % 3).mean() > 0.99


def test_categories_that_interact_with_another_column_stay_apart():
    rng = np.random.default_rng(0)
    products, is_online = rng.integers(60, size=12_000), rng.random(12_000) < 0.5
    # Products 1 and 2 (modulo 4) have the same classes overall, but in opposite channels.
    is_bad = (products >> is_online.astype(int)) % 2 == 1
    labels = np.where(is_bad ^ (rng.random(12_000) < 0.15), "bad", "good")
    names = [f"p{product}" for product in products]
    table = pd.DataFrame({"product": names, "online": is_online, "y": labels})
    assert ((id3gen.train(table, "y").predict(table) == "bad") == is_bad).all()


@pytest.mark.parametrize("mode", [{}, {"boost": True}], ids=["tree", "boost"])
def test_weak_effects_of_small_categories_cost_no_ranking(mode):
    table, _ = generate_payments(20_000, 2000, 0.4, seed=1)
    test_table, _ = generate_payments(10_000, 2000, 0.4, seed=2)
    auc, baseline_auc = (
        id3gen.train(table, "y", ignore=ignored, **mode).evaluate(test_table).auc
        for ignored in ([], ["merchant"])
    )
    assert auc > baseline_auc - 0.005


@parametrize_engines("sqlite", "duckdb", "postgres")
@pytest.mark.parametrize("data_type", ["text", "number"])
def test_engine_groups_as_memory_does(engine, data_type):
    table, _ = generate_payments(4000, 80, 1.5, seed=1)
    if data_type == "number":
        table["merchant"] = table.merchant.str.removeprefix("m").astype(int)
    data_types = {"merchant": data_type, "amount": "number", "y": "text"}
    name = engine.load_table(data_types, table.to_dict("records"))
    with patch.object(
        SqlSource, "_bin_rows", autospec=True, side_effect=SqlSource._bin_rows
    ) as spy:
        rules = id3gen.train(db=get_db_argument(engine), table=name, target="y")
    # The groups reuse the rows that were binned for the separate categories.
    assert sum(len(call.args[1].columns) == 2 for call in spy.call_args_list) == 1
    assert rules.ruleset == id3gen.train(table, "y").ruleset
    assert "LIST merchant_1" in str(rules)


def test_boost_says_that_it_stopped_at_the_default_limit(monkeypatch):
    table, _ = generate_payments(2000, 10, 1.5, seed=1)
    monkeypatch.setattr(boosting, "_MAX_FIT_WORK", 2000 * 4**2)
    rules = id3gen.train(table, "y", boost=True)
    assert "Stopped at 4 rules. --max-rules allows more." in rules.summary
    assert len(rules) == 4 < len(id3gen.train(table, "y", boost=True, max_rules=20))
