import pickle

import pytest
from sample_tables import generate_noisy_loans

import id3gen

LOANS = generate_noisy_loans(600, 0)


def test_cross_validation_reveals_overfitting():
    rules = id3gen.train(LOANS, "y", classic=True, cv=4)
    assert rules == id3gen.train(LOANS, "y", classic=True)
    assert rules.evaluation.rows == 600
    assert rules.evaluation.accuracy < 0.8
    assert any("600 training rows: 100.0%" in line for line in rules.summary)
    assert any("600 held-out rows (4-fold" in line for line in rules.summary)


def test_held_out_rows_are_excluded_from_training():
    rules = id3gen.train(LOANS, "y", holdout=0.25)
    assert sum(sum(rule.counts) for rule in rules.ruleset.rules) == 450
    assert rules.evaluation.rows == 150
    bad_metrics = next(metrics for metrics in rules.evaluation.classes if metrics.label == "bad")
    assert bad_metrics.rows == pytest.approx((LOANS.y == "bad").sum() / 4, abs=1)


def test_basis_distinguishes_test_rows_from_training_rows():
    test_table = generate_noisy_loans(300, 1)
    rules = id3gen.train(LOANS, "y", test=test_table)
    assert (rules.evaluation.basis, rules.evaluation.accuracy) == (
        "test rows",
        (rules.predict(test_table) == test_table.y).mean(),
    )
    assert id3gen.train(LOANS, "y", test=LOANS).evaluation.basis == "training rows"


def test_report_is_cross_validated_by_default():
    rules = id3gen.train(LOANS, "y")
    rules.render("sql")
    assert rules.evaluation is None
    assert "5-fold cross-validation" in rules.render("md")
    assert rules.evaluation.rows == 600
    assert set(rules.evaluation.format_summary()) < set(rules.summary)


@pytest.mark.parametrize(("output", "is_cross_validated"), [("r.html", True), ("r.sql", False)])
def test_train_prints_the_metrics_that_a_report_computed(cli, cases, output, is_cross_validated):
    result = cli("train", cases / "credit_risk.csv", "-t", "Class", "--max-depth", 1, "-o", output)
    assert result.exit_code == 0
    assert ("2,000 held-out rows (5-fold" in result.stderr) == is_cross_validated


def test_pickle_contains_the_rules_and_no_training_rows():
    rules = id3gen.train(LOANS.assign(note="a secret"), "y")
    assert pickle.loads(pickle.dumps(rules)) == rules
    assert b"a secret" not in pickle.dumps(rules)


def test_progress_callback_can_cancel_training():
    def cancel_training(stage, _fraction):
        if stage.startswith("Growing"):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        id3gen.train(LOANS, "y", progress=cancel_training)


def build_table_with_row_ids():
    """Return the loans sorted by class, so that the row id `n` predicts the class."""
    table = LOANS.sort_values("y", ignore_index=True)
    return table.assign(n=table.index)


@pytest.mark.parametrize("options", [{"cv": 2}, {"cv": 5}, {"holdout": 0.25}, {"holdout": 0.7}])
def test_row_id_columns_are_excluded_from_every_split(options):
    table = build_table_with_row_ids()
    rules = id3gen.train(table, "y", **options)
    expected = id3gen.train(table.drop(columns="n"), "y", **options)
    assert rules == expected
    assert rules.evaluation.accuracy == expected.evaluation.accuracy


def test_row_number_is_detected_as_an_id_after_filtering():
    table = build_table_with_row_ids().query("n % 3 != 0")
    assert id3gen.train(table, "y") == id3gen.train(table.drop(columns="n"), "y")
