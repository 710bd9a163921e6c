"""The learner with default options, through `id3gen.train`."""

import datetime
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans, generate_policy_table, repeat_rows

import id3gen
from id3gen.base import thread_pool
from id3gen.learn import optimal_tree
from id3gen.rules.formatting import format_conditions

MODES = [{}, {"compact": True}]


def format_premises(rules):
    ruleset = rules.ruleset
    return [" AND ".join(format_conditions(ruleset, rule.conditions)) for rule in ruleset.rules]


def test_credit_risk_policy_is_recovered(cases):
    rules = id3gen.train(cases / "credit_risk.csv", "Class")
    policy = id3gen.load(cases / "credit_policy.rules")
    actual, expected = (
        dict(zip(format_premises(model), (rule.label for rule in model.ruleset.rules), strict=True))
        for model in (rules, policy)
    )
    assert actual == expected
    assert any("row id: Customer." in line for line in rules.summary)
    root = rules.working.steps[0]
    assert root.chosen == "Married"
    assert root.note.startswith("Salary is higher, but lookahead")


@pytest.mark.parametrize(
    ("row_count", "seed"), [*((2000, seed) for seed in range(20)), (200_000, 3)]
)
def test_random_policies_are_recovered(row_count, seed):
    table = generate_policy_table(row_count, seed)
    rules = id3gen.train(table, "y")
    assert len(rules) <= 6
    assert (rules.predict(table) == table.y).all()


def test_most_policies_of_ten_rules_are_recovered():
    """Some policies of this size exceed the work limit of the optimal tree search."""
    recovered_count = 0
    for seed in range(10):
        table = generate_policy_table(5000, seed, rule_count=10)
        rules = id3gen.train(table, "y")
        recovered_count += len(rules) <= 10 and (rules.predict(table) == table.y).all()
    assert recovered_count >= 9


def test_optimal_tree_search_is_skipped_if_identical_rows_differ_in_class(monkeypatch):
    table = generate_policy_table(2000, 0)
    conflicting_row = table[:1].assign(y=table.y[table.y != table.y[0]].iloc[0])
    monkeypatch.delattr(optimal_tree._ExactTreeSearch, "find_smallest_tree")
    with pytest.raises(AttributeError, match="find_smallest_tree"):
        id3gen.train(table, "y")
    rules = id3gen.train(pd.concat([table, conflicting_row]), "y")
    assert (rules.predict(table) == table.y).mean() > 0.995


@pytest.mark.parametrize("mode", MODES)
def test_shuffled_labels_give_one_rule(mode):
    for seed in range(12):
        table = generate_noisy_loans(500 * (1 + seed % 4), seed)
        table["y"] = np.random.default_rng(seed).permutation(table.y)
        assert len(id3gen.train(table, "y", **mode)) == 1, seed


@pytest.mark.parametrize("mode", MODES)
def test_probabilities_rank_rows_when_every_rule_predicts_the_majority_class(mode):
    rng = np.random.default_rng(0)
    score = rng.integers(0, 100, 8000)
    is_bad = rng.random(8000) < np.where(score < 20, 0.2, 0.01)
    table = pd.DataFrame({"score": score, "y": np.where(is_bad, "bad", "good")})
    rules = id3gen.train(table, "y", **mode)
    assert set(rules.predict(table)) == {"good"}
    assert rules.evaluate(table).ranking.auc > 0.8
    assert any("No rule predicts bad" in line and "--balanced" in line for line in rules.summary)


@pytest.mark.parametrize("mode", [*MODES, {"classic": True}, {"sample": 700}])
def test_rules_cover_every_input_and_store_correct_counts(mode):
    table = generate_noisy_loans(1500, 1)
    rules = id3gen.train(table, "y", **mode)
    assert len(rules) > 3
    assert rules.recount(table).ruleset.rules == rules.ruleset.rules
    assert rules.check().passed
    assert id3gen.loads(rules.render("rules")) == rules == id3gen.loads(rules.render("json"))
    unseen_rows = pd.DataFrame(
        {
            "income": [None, -1e9],
            "debt": [None, 9],
            "age": [None, 0],
            "job": [None, "new"],
            "owner": [None, True],
        }
    )
    assert rules.predict(unseen_rows).notna().all()


def test_compact_is_shorter_and_as_accurate():
    table, test_table = generate_noisy_loans(6000, 2), generate_noisy_loans(6000, 3)
    tree, compact = (id3gen.train(table, "y", **mode) for mode in MODES)
    assert compact.ruleset.ordered
    assert compact.condition_count < 0.7 * tree.condition_count
    assert compact.evaluate(test_table).accuracy > tree.evaluate(test_table).accuracy - 0.01


@pytest.mark.parametrize("mode", [*MODES, {"sample": 900}, {"weight": "w"}])
def test_result_is_independent_of_row_order_and_thread_count(mode, monkeypatch):
    table = generate_noisy_loans(2000, 4).assign(w=np.random.default_rng(0).uniform(0.5, 2, 2000))
    expected = id3gen.train(table, "y", **mode)
    monkeypatch.setattr(thread_pool, "THREAD_COUNT", 3)
    monkeypatch.setattr(thread_pool, "MIN_PARALLEL_WORK", 20_000)
    assert id3gen.train(table.sample(frac=1, random_state=1), "y", **mode) == expected


def test_result_is_independent_of_the_hash_seed(tmp_path):
    generate_noisy_loans(1000, 5).to_csv(tmp_path / "t.csv", index=False)
    script = (
        "import id3gen\n"
        "for compact in (False, True):\n"
        "    print(id3gen.train('t.csv', 'y', compact=compact).render('py'))"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def parse_date(text):
    return datetime.date.fromisoformat(text)


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([(1, "good"), (2, "bad")], ["x < 2", "x >= 2"]),
        ([(19987, "good"), (20011, "bad")], ["x < 20000", "x >= 20000"]),
        ([(0.94, "good"), (0.96, "bad")], ["x < 0.945", "x >= 0.945"]),
        ([(16777216, "good"), (16777217, "bad")], ["x < 16777216.5", "x >= 16777216.5"]),
        (
            [(1700001400.123456789, "a"), (1700001550.987654321, "b")],
            ["x < 1700001500", "x >= 1700001500"],
        ),
        ([(-np.inf, "good"), (3, "bad"), (np.inf, "good")], ["x < 0", "0 <= x < 10", "x >= 10"]),
        ([(1, "good"), (9, "bad"), (None, "bad")], ["x < 5", "(x >= 5 OR MISSING)"]),
        ([(1, "good"), (9, "good"), (None, "bad")], ["x IS NOT MISSING", "x IS MISSING"]),
        ([("a", "good"), (None, "bad")], ["x = a", "x IS MISSING"]),
        (
            [(1, "A"), (7, "B"), (20, "C"), (40, "D")],
            ["x < 5", "5 <= x < 10", "10 <= x < 30", "x >= 30"],
        ),
        ([("a", 0), ("b", 1), ("c", 0), ("d", 1)], ["x IN (a, c)", "x IN (b, d)"]),
        ([(True, "good"), (False, "bad")], ["x = false", "x = true"]),
        (
            [(parse_date("2023-11-20"), "a"), (parse_date("2024-02-10"), "b")],
            ["x < 2024-01-01", "x >= 2024-01-01"],
        ),
        ([(1, "good"), (2, "good")], [""]),
        ([(1, "good"), (1, "bad")], [""]),
    ],
)
def test_conditions_have_round_thresholds_and_minimal_form(pairs, expected):
    assert format_premises(id3gen.train(repeat_rows("x", *pairs), "y")) == expected


def test_thresholds_split_float32_and_float64_values_identically():
    for seed in range(40):
        rng = np.random.default_rng(seed)
        digit_count, scale = rng.integers(2, 7), rng.integers(-3, 7)
        texts = [f"{rng.integers(10**digit_count)}e{-scale}" for _ in range(12)]
        table = repeat_rows(
            "x", *((float(text), index % 2) for index, text in enumerate(texts)), repeat_count=2
        )
        rules = id3gen.train(table, "y", classic=True)
        cuts = {cut for rule in rules.ruleset.rules for cut, _ in rule.conditions[0].values.cuts}
        grid = np.array(
            [
                float(f"{round(cut * 10.0**scale) + step}e{-scale}")
                for cut in cuts
                for step in (-1, 0, 1)
            ]
        )
        grid = np.r_[table.x, grid if scale > 0 else []]
        as_float32 = pd.DataFrame({"x": grid.astype(np.float32).astype(float)})
        assert list(rules.score(as_float32).rule) == list(
            rules.score(pd.DataFrame({"x": grid})).rule
        ), seed


def test_row_ids_and_constants_are_excluded_by_default():
    table = repeat_rows("x", (1, "good"), (9, "bad"), repeat_count=1000)
    table = table.assign(serial=range(2000), name=[f"n{index}" for index in range(2000)], same="k")
    table = table[["serial", "name", "same", "x", "y"]]
    rules = id3gen.train(table, "y")
    assert format_premises(rules) == ["x < 5", "x >= 5"]
    assert "Left out as a row id: serial and name. --include brings a column back." in rules.summary
    assert "Left out as constant: same." in rules.summary
    assert (
        format_premises(id3gen.train(table, "y", include="serial", ignore="x"))[0]
        == "serial < 1000"
    )


def test_rare_categories_of_a_high_cardinality_column_are_pooled():
    values = ["common"] * 3000 + [f"rare{index // 2}" for index in range(3000)]
    table = pd.DataFrame({"c": values, "y": [0] * 3000 + [1] * 3000})
    assert format_premises(id3gen.train(table, "y")) == ["c = common", "c != common"]


def test_target_leak_is_reported():
    table = generate_noisy_loans(1000, 6)
    assert not any("leak" in line for line in id3gen.train(table, "y").summary)
    table["written_off"] = (table.y == "bad") * table.income
    assert any("leak: written_off" in line for line in id3gen.train(table, "y").summary)


def test_sql_outputs_do_not_shadow_training_columns():
    table = repeat_rows("x", (1, "good"), (9, "bad")).rename(columns={"y": "prediction"})
    table = table.assign(Rule="same", rule_2=0, p_bad=range(40), assumed="ignored")
    rules = id3gen.loads(id3gen.train(table, "prediction", ignore="assumed").render("rules"))
    with closing(sqlite3.connect(":memory:")) as connection:
        table.to_sql("loans", connection, index=False)
        scored = pd.read_sql(rules.render("sql", table="loans"), connection)
    assert list(scored) == [*table, *rules.score(table)]
    assert list(scored)[6:] == ["prediction_2", "rule_3", "p_bad_2", "p_good", "assumed_2"]
