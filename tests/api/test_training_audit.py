"""The training record and the baseline that `train` writes."""

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans

import id3gen

TABLE = generate_noisy_loans(600, 0)


def train_record(table=TABLE, **options):
    return id3gen.train(table, "y", **options).ruleset.training


def test_record_has_the_learning_options_and_no_path(tmp_path):
    TABLE.to_csv(path := tmp_path / "loans.csv", index=False, sep=";")
    (policy_path := tmp_path / "policy.rules").write_text("IF age < 20 THEN ACTION decline")
    options = {"max_rules": 5, "costs": {("bad", "good"): 3}, "codes": {"age": "18"}}
    rules = id3gen.train(
        path, "y", compact=True, separator=";", policy=policy_path, test=path, **options
    )
    record = rules.ruleset.training
    assert (record.mode, record.row_count, record.fingerprint) == (
        "compact",
        600,
        rules.fingerprint,
    )
    assert dict(record.options) == {
        "max_rules": 5,
        "costs": {"bad:good": 3},
        "codes": {"age": [18]},
        "policy": ["P1"],
    }
    assert record.metrics == ()  # The test rows are the training rows.
    assert tmp_path.name not in repr(rules)
    assert id3gen.loads(repr(rules)).ruleset.training == record


def test_data_hash_ignores_file_format_notation_row_order_and_options(tmp_path):
    formatted = TABLE.assign(income=[f"${income:,.0f}" for income in TABLE.income])
    formatted.sample(frac=1, random_state=0).to_csv(tmp_path / "loans.csv", index=False)
    records = [
        train_record(),
        train_record(tmp_path / "loans.csv"),
        train_record(classic=True),
        train_record(holdout=0.3),
        train_record(policy="IF age < 30 THEN ACTION refer"),
    ]
    assert len({record.data_hash for record in records}) == 1


def test_data_hash_changes_with_a_value_a_label_or_a_row():
    is_first = TABLE.index == 0
    tables = [
        TABLE,
        TABLE[1:],
        TABLE.assign(income=TABLE.income + is_first),
        TABLE.assign(job=TABLE.job.mask(is_first, "z")),
        TABLE.assign(y=np.roll(TABLE.y, 1)),
    ]
    assert len({train_record(table, max_rules=1).data_hash for table in tables}) == len(tables)


def test_data_hash_covers_every_one_of_many_distinct_numbers():
    table = pd.DataFrame({"x": np.arange(60_000.0), "y": np.arange(60_000) < 30_000})
    tables = [table, table[::-1], table.assign(x=table.x.mask(table.x == 1234, 1234.5))]
    original, reversed_rows, edited = (train_record(each).data_hash for each in tables)
    assert original == reversed_rows != edited
    transferred = table.assign(x=table.x + 0.25 * (table.x == 1234) - 0.25 * (table.x == 1240))
    assert train_record(transferred).data_hash != original


def test_baseline_counts_each_tested_column_in_a_few_bins():
    rules = id3gen.train(TABLE, "y", classic=True)
    baselines = dict(rules.ruleset.baseline.columns)
    assert baselines.keys() == rules.ruleset.tests.keys() >= {"debt", "job"}
    debt, job = baselines["debt"], baselines["job"]
    assert list(debt.rows) == np.histogram(TABLE.debt, [-np.inf, *debt.cuts, np.inf])[0].tolist()
    assert (len(debt.rows), debt.missing) == (10, TABLE.debt.isna().sum())
    assert dict(zip(job.categories, job.rows, strict=False)) == TABLE.job.value_counts().to_dict()


def test_baseline_lists_no_rare_value():
    table = pd.DataFrame({"city": ["Oslo"] * 50 + ["Rome"] * 50 + ["Tiny"] * 4})
    table["y"] = table.city == "Oslo"
    [(_, city)] = id3gen.train(table, "y").ruleset.baseline.columns
    assert (city.categories, city.rows) == (("Oslo", "Rome"), (50, 50, 4))


def test_baseline_has_the_scores_and_actions_of_all_training_rows():
    rules = id3gen.train(TABLE, "y", scorecard=True, policy="IF age < 30 THEN ACTION refer")
    baseline, scored = rules.ruleset.baseline, rules.score(TABLE)
    expected_rows, _ = np.histogram(
        scored.score.astype(int), [-np.inf, *baseline.score.cuts, np.inf]
    )
    assert list(baseline.score.rows) == pytest.approx(expected_rows)
    assert baseline.actions.rows == ((TABLE.age < 30).sum(), (TABLE.age >= 30).sum())
    assert id3gen.loads(repr(rules)).ruleset.baseline == baseline
