"""`--bag`: averaged trees as integer points."""

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import id3gen
from id3gen import Id3genError
from id3gen.learn import bagging

TABLE, TEST_TABLE = generate_noisy_loans(600, 0), generate_noisy_loans(4000, 1)


def count_tree_rules(rules):
    return [len(group.rules) for group in rules.ruleset.points.groups if group.name]


@pytest.fixture(scope="module")
def bag():
    return id3gen.train(TABLE, "y", bag=12)


def test_each_tree_is_a_group_that_counts_every_row_once(bag):
    intercept, *trees = bag.ruleset.points.groups
    class_totals = TABLE.y.value_counts().sort_index().tolist()
    assert [group.name for group in trees] == [f"Tree {number}" for number in range(1, 13)]
    assert intercept.rules[0].conditions == ()
    for group in trees:
        assert np.sum([rule.counts for rule in group.rules], axis=0).tolist() == class_totals
    assert bag.recount(TABLE).ruleset.points == bag.ruleset.points


def test_ranks_as_well_as_a_random_forest(bag):
    inputs = pd.get_dummies(pd.concat([TABLE, TEST_TABLE]).drop(columns="y")).to_numpy(float)
    forest = RandomForestClassifier(12, random_state=0).fit(inputs[: len(TABLE)], TABLE.y)
    forest_auc = roc_auc_score(TEST_TABLE.y, forest.predict_proba(inputs[len(TABLE) :])[:, 1])
    assert bag.evaluate(TEST_TABLE).auc > forest_auc - 0.005


def test_out_of_bag_metrics_estimate_those_of_new_rows(bag):
    new_rows, training_rows = bag.evaluate(TEST_TABLE), bag.evaluate(TABLE)
    assert bag.evaluation.basis == bag.ruleset.training.metrics_basis == "out-of-bag rows"
    assert new_rows.auc - 0.07 < bag.evaluation.auc < new_rows.auc + 0.03 < training_rows.auc
    assert bag.predict_proba(TEST_TABLE).bad.mean() == pytest.approx(
        (TABLE.y == "bad").mean(), abs=0.03
    )
    assert any("out-of-bag rows" in line for line in bag.summary)


def test_row_order_does_not_change_the_file():
    table = TABLE.assign(weight=np.random.default_rng(0).random(len(TABLE)))
    files = {
        repr(id3gen.train(rows, "y", bag=2, max_depth=5, weight="weight"))
        for rows in (table, table.sample(frac=1, random_state=0))
    }
    assert len(files) == 1


def test_frequency_weights_count_as_repeated_rows():
    table = TABLE[["job", "owner", "y"]].fillna("none").sample(4000, replace=True, random_state=0)
    totals = pd.concat([table.value_counts().reset_index(), table[:1].assign(count=1)])
    weighted = id3gen.train(totals, "y", bag=10, weight="count").evaluation
    repeated = id3gen.train(table, "y", bag=10).evaluation
    assert weighted.auc == pytest.approx(repeated.auc, abs=0.02)


def test_rounding_many_small_shares_matches_a_finer_scale():
    coarse, fine = (
        id3gen.train(TABLE, "y", bag=120, max_depth=1, points_to_double=points)
        for points in (20, 2000)
    )
    differences = coarse.predict_proba(TEST_TABLE).bad - fine.predict_proba(TEST_TABLE).bad
    assert differences.abs().mean() < 0.015


@pytest.mark.parametrize("class_count", [2, 3])
def test_monotonic_constraints_hold_for_the_whole_model(class_count):
    table = TABLE.assign(y=TABLE.y.mask((TABLE.age % 5 == 0) & (class_count == 3), "other"))
    grid = (
        TEST_TABLE[:40]
        .drop(columns="debt")
        .merge(pd.DataFrame({"debt": np.arange(101) / 100}), "cross")
    )

    def find_largest_drop(**options):
        rules = id3gen.train(table, "y", bag=4, max_rules=161, positive="bad", **options)
        return -np.diff(rules.predict_proba(grid).bad.to_numpy().reshape(40, -1)).min()

    assert find_largest_drop(monotone={"debt": "increasing"}) < 1e-12 < find_largest_drop()


def test_size_limits_apply():
    rules = id3gen.train(TABLE, "y", bag=5, max_rules=41, max_conditions=3, min_rows=25)
    assert len(count_tree_rules(rules)) == 5
    assert len(rules) <= 41
    assert id3gen.loads(repr(rules)) == rules
    for rule in rules.ruleset.points.rules:
        assert len(rule.conditions) <= 3
        assert sum(rule.counts) >= 25


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bag": 5, "max_rules": 10}, "needs 11 rules"), ({"bag": 30_000}, "Lower --bag")],
)
def test_too_many_trees_for_the_rule_limit_are_an_error(options, message):
    with pytest.raises(Id3genError, match=message):
        id3gen.train(TABLE, "y", **options)


@pytest.mark.parametrize("class_count", [2, 12])
def test_long_rules_stay_within_the_size_limit_of_a_file(monkeypatch, class_count):
    monkeypatch.setattr(bagging, "_MAX_BYTE_COUNT", 40_000)
    rng = np.random.default_rng(0)
    codes = rng.integers(60, size=1500)
    table = pd.DataFrame({"town": [f"A long town name {code}" for code in codes]})
    table["x"] = rng.random(len(table))
    table["y"] = [
        f"class {number}" for number in (codes + (table.x > 2 * rng.random(1500))) % class_count
    ]
    rules = id3gen.train(table, "y", bag=2)
    assert 25_000 < max(len(rules.render_bytes(target)) for target in ("rules", "json")) < 45_000


def test_shuffled_labels_give_only_the_intercept():
    rules = id3gen.train(TABLE.assign(y=TEST_TABLE.y), "y", bag=4)
    assert len(rules) == 1
    assert "no better than chance" in " ".join(rules.summary)


def test_noise_columns_are_excluded_but_an_interaction_is_kept():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 12)).round(2)).add_prefix("noise")
    frame[["a", "b"]] = rng.integers(0, 2, (1500, 2))
    frame["y"] = frame.a != frame.b
    rules = id3gen.train(frame[:500], "y", bag=5)
    assert {"a", "b"} <= rules.ruleset.tests.keys()
    assert len(rules.ruleset.tests) <= 6
    assert "Left out as no better than chance: noise" in " ".join(rules.summary)
    assert rules.evaluate(frame[500:]).accuracy > 0.98


def test_costs_move_only_the_class_cutoff():
    plain, costly = (
        id3gen.train(TABLE, "y", bag=2, max_depth=3, **options).ruleset.points
        for options in ({}, {"costs": {"bad": 4}})
    )
    assert costly.groups == plain.groups
    assert costly.class_cutoff == plain.class_cutoff + 40


def test_sampled_trees_are_counted_in_the_whole_table():
    rules = id3gen.train(TEST_TABLE, "y", bag=3, sample=400)
    assert rules.recount(TEST_TABLE).ruleset.points == rules.ruleset.points
    assert rules.evaluation.rows <= 400


def test_special_codes_are_in_no_range():
    is_code = (TABLE.age % 7 == 0) & (TABLE.y == "bad")
    rules = id3gen.train(
        TABLE.assign(age=TABLE.age.mask(is_code, -1)), "y", bag=4, max_depth=4, codes={"age": -1}
    )
    probabilities = rules.predict_proba(TABLE[:1].iloc[[0, 0]].assign(age=[-1, -2])).bad
    assert probabilities.iloc[0] > probabilities.iloc[1]
