"""Codes that a loader stored as numbers are learned as well as the same codes in text."""

import numpy as np
import pandas as pd
import pytest
from pattern_tables import generate_store_table
from training_sources import TableStorage, parametrize_fast_storages

import id3gen

TRAINING_TABLE, TEST_TABLE = generate_store_table(4000, 150), generate_store_table(4000, 150, 1)


@pytest.fixture
def storage(request, tmp_path):
    return TableStorage(request.param, tmp_path)


def convert_to_text(table):
    return table.assign(store=table.store.map("s{:.0f}".format, na_action="ignore"))


def is_grouped_by_value(rules):
    return any(line.startswith("Grouped by value") for line in rules.summary)


@pytest.mark.parametrize(
    "mode", [{}, {"compact": True}, {"scorecard": True}, {"boost": True}, {"bag": 3}], ids=str
)
def test_integer_codes_are_as_accurate_as_text(mode):
    rules = id3gen.train(TRAINING_TABLE, "y", **mode)
    text_rules = id3gen.train(convert_to_text(TRAINING_TABLE), "y", **mode)
    accuracy = rules.evaluate(TEST_TABLE).accuracy
    assert accuracy > max(0.78, text_rules.evaluate(convert_to_text(TEST_TABLE)).accuracy - 0.005)
    assert rules.ruleset.column["store"].data_type == "number"
    assert id3gen.loads(repr(rules)).predict(TEST_TABLE).equals(rules.predict(TEST_TABLE))


def test_a_list_of_numbers_is_one_condition():
    rules = id3gen.loads("IF store IN (3, 9, 12) AND (x < 1 OR x IN (5, 7)) THEN y = bad")
    assert rules.condition_count == 3


def test_an_unseen_code_follows_the_rules_as_printed():
    rules = id3gen.train(TRAINING_TABLE.dropna()[["store", "y"]], "y", max_rules=2)
    [negated_rule] = [rule for rule in rules.ruleset.rules if 5.0 in rule.conditions[0].values]
    assert rules.predict(pd.DataFrame({"store": [5]})).tolist() == [negated_rule.label]
    assert len({rule.label for rule in rules.ruleset.rules}) == 2


@parametrize_fast_storages
@pytest.mark.parametrize("store_count", [6, 30])
@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
def test_an_unseen_code_gets_no_class_under_abstention(storage, store_count):
    rows = [
        {"store": 100 + 2 * (index % store_count), "years_at_company": index % 7}
        | {"y": "bad" if index % 3 == 0 or index % 7 == 6 else "good"}
        for index in range(420)
    ]
    rows += [{"store": None, "years_at_company": 0, "y": "bad"}] * 10
    rules = id3gen.train(**storage.store_rows(rows), target="y", on_unknown="abstain", cv=2)
    new_rows = pd.DataFrame(
        {"store": [100, 102, 102, None, 101], "years_at_company": [0, 0, 40, 0, 0]}
    )
    assert rules.predict(new_rows).fillna("").tolist() == ["bad", "good", "bad", "bad", ""]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_stray_infinity_is_pooled():
    table = TRAINING_TABLE.copy()
    table.loc[:1, "store"] = [np.inf, -np.inf]
    rules = id3gen.train(table, "y")
    assert is_grouped_by_value(rules)
    assert id3gen.loads(repr(rules)).evaluate(TEST_TABLE).accuracy > 0.78


def test_rare_codes_are_not_listed():
    rare_rows = pd.DataFrame({"store": np.repeat([777_001, 777_002], 4), "income": 50, "y": "bad"})
    rules = id3gen.train(pd.concat([TRAINING_TABLE, rare_rows]), "y")
    assert is_grouped_by_value(rules)
    assert "77700" not in repr(rules)


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_training_table_shows_no_drift(weight):
    table = generate_store_table(2500, 300).assign(w=np.arange(2500) % 3 + 1)
    rules = id3gen.train(table, "y", weight=weight, ignore=[] if weight else ["w"])
    assert is_grouped_by_value(rules)
    distribution = dict(rules.ruleset.baseline.columns)["store"]
    known_rows = table.dropna()
    bin_indexes = np.searchsorted(distribution.cuts, known_rows.store, side="right")
    expected = np.bincount(bin_indexes, known_rows.w if weight else None)
    assert distribution.rows == pytest.approx(expected, rel=0.03 if weight else 0)


@pytest.mark.parametrize("name", ["zip", "StoreID", "reason_code", "widget_id"])
def test_names_of_codes_are_recognized(name):
    assert is_grouped_by_value(id3gen.train(TRAINING_TABLE.rename(columns={"store": name}), "y"))


@pytest.mark.parametrize("name", ["salary", "x7", "booking_code"])
def test_other_numbers_keep_their_order(name):
    rules = id3gen.train(TRAINING_TABLE.rename(columns={"store": name}), "y")
    assert f"{name} IN" not in repr(rules)


@pytest.mark.parametrize(
    "options",
    [{"types": {"store": "number"}}, {"codes": {"store": [1000]}}, {"monotone": {"store": "up"}}],
    ids=str,
)
def test_an_option_on_the_column_keeps_its_order(options):
    assert not is_grouped_by_value(id3gen.train(TRAINING_TABLE, "y", positive="bad", **options))


@pytest.mark.parametrize("row_count", [1500, 30_000])
@pytest.mark.parametrize("pattern", ["step", "trend", "noise"])
def test_codes_whose_order_matters_get_thresholds(pattern, row_count):
    rng = np.random.default_rng(row_count)
    stores = rng.zipf(1.2, row_count) % 90
    risks = {"step": 0.1 + 0.7 * (stores > 20), "trend": 0.05 + stores / 100, "noise": 0.3}[pattern]
    labels = np.where(rng.random(row_count) < risks, "bad", "good")
    assert not is_grouped_by_value(id3gen.train(pd.DataFrame({"store": stores, "y": labels}), "y"))
