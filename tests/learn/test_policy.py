"""`--policy`: typed rules on top of a model that is learned from the rows that they leave."""

import datetime
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans

import id3gen
from id3gen import Id3genError

TABLE = generate_noisy_loans(600, 0)
POLICY = """\
# Regulation
Minor: IF age < 21 THEN ACTION decline BECAUSE "Under age"
IF debt IS MISSING THEN ACTION refer
R2: IF job = a AND debt >= 0.8 THEN y = bad, ACTION decline
"""
IS_LEFT = (TABLE.age >= 21) & TABLE.debt.notna() & ~((TABLE.job == "a") & (TABLE.debt >= 0.8))
MODES = [{}, {"compact": True}, {"boost": True}, {"scorecard": True}, {"bag": 2, "max_rules": 21}]


def list_counts(rules):
    return [rule.counts for rule in rules.ruleset.all_rules]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_typed_rules_stay_on_top_of_the_model_of_the_remaining_rows(mode):
    rules = id3gen.train(TABLE, "y", policy=POLICY, **mode)
    minor, missing_debt, indebted, *learned_rules = rules.ruleset.all_rules
    assert (minor.id, minor.reason, minor.comments) == ("Minor", "Under age", ("Regulation",))
    assert (missing_debt.action, indebted.id, indebted.label) == ("refer", "R2", "bad")
    assert sum(minor.counts) == (TABLE.age < 21).sum()
    assert "R2" not in [rule.id for rule in learned_rules]
    expected = id3gen.train(TABLE[IS_LEFT], "y", positive=rules.ruleset.positive, **mode)
    assert list(rules.predict(TABLE[IS_LEFT])) == list(expected.predict(TABLE[IS_LEFT]))
    assert list(rules.score(TABLE).action.isna()) == list(IS_LEFT)
    assert list_counts(rules.recount(TABLE)) == list_counts(rules)
    assert id3gen.loads(repr(rules)).ruleset == replace(rules.ruleset, as_trained=False)
    assert len(rules.check().findings) == len(expected.check().findings) <= 1


@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"scorecard": True}], ids=str)
@pytest.mark.parametrize(
    ("antecedent", "matching_row", "other_row"),
    [
        ("debt IS MISSING", {"debt": None}, {}),
        ("income IS MISSING AND age < 30", {"income": None, "age": 20}, {"income": None}),
        ("job = d", {"job": "d"}, {"job": "new"}),
        ("job = new AND age < 30", {"job": "new", "age": 20}, {"job": "new"}),
        ("job NOT IN (a, b, c, d, e) AND age < 30", {"job": "new", "age": 20}, {"job": "new"}),
        ("income > 20000 AND age < 30", {"income": 30000, "age": 20}, {"income": None, "age": 20}),
    ],
)
@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
def test_imputation_does_not_change_what_a_typed_class_rule_matches(
    mode, antecedent, matching_row, other_row
):
    rules = id3gen.train(TABLE[:300], "y", policy=f"T: IF {antecedent} THEN y = bad", **mode)
    row = {"income": 9000.0, "debt": 0.5, "age": 50, "job": "b", "owner": False}
    scored = rules.score(pd.DataFrame([row | matching_row, row | other_row, row]))
    assert [rule_id == "T" for rule_id in scored.rule.fillna("")] == [True, False, False]
    assert scored.prediction.notna().all()
    assert rules.check().passed
    if not mode:
        assert {finding.rule for finding in rules.check().findings} <= {"T"}


@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
def test_abstention_spares_only_the_values_that_a_typed_class_rule_takes():
    policy = "IF job = a THEN y = bad\nIF job = d THEN ACTION refer"
    rules = id3gen.train(TABLE, "y", policy=policy, on_unknown="abstain", split_first="job")
    scored = rules.score(TABLE[:4].assign(job=["a", "b", "d", "new"], debt=0.5))
    assert list(scored.prediction.notna()) == [True, True, False, False]
    assert list(scored.action.notna()) == [False, False, True, False]


def test_policy_uses_the_types_of_the_table():
    rng = np.random.default_rng(0)
    table = TABLE.assign(
        income=[f"${income:,.0f}" for income in TABLE.income],
        opened=[
            f"{datetime.date(2020, 1, 1) + datetime.timedelta(day):%d/%m/%Y}"
            for day in rng.integers(300, size=600).tolist()
        ],
        grade=rng.choice(["low", "mid", "high"], 600),
        branch=rng.choice(["7", "8", "x"], 600),
    )
    policy = """
        IF income < 10K THEN ACTION a
        IF opened >= 2020-10-01 THEN ACTION b
        IF GRADE < mid THEN ACTION c
        IF branch = 7 THEN ACTION d
    """
    rules = id3gen.train(table, "y", policy=policy, types={"grade": "ordered:low,mid,high"})
    is_late = pd.to_datetime(table.opened, dayfirst=True) >= "2020-10-01"
    conditions = [TABLE.income < 10_000, is_late, table.grade == "low", table.branch == "7"]
    expected = np.select(conditions, list("abcd"), "")
    assert list(rules.score(table).action.fillna("")) == list(expected)
    assert [sum(rule.counts) for rule in rules.ruleset.policy] == [
        (expected == action).sum() for action in "abcd"
    ]


def test_an_ignored_column_or_an_identifier_is_tested_only_by_the_policy():
    table = TABLE.assign(email=[f"user{index}@example.com" for index in range(len(TABLE))])
    policy = 'IF email = "user7@example.com" THEN ACTION refer\nIF debt > 0.95 THEN ACTION decline'
    rules = id3gen.train(table, "y", policy=policy, ignore="DEBT")
    assert sum(rules.ruleset.policy[0].counts) == 1
    assert not {name for rule in rules.ruleset.rules for name, _ in rule.conditions} & {
        "debt",
        "email",
    }
    assert repr(rules).count("@example.com") == 1
    assert "debt" in dict(rules.ruleset.baseline.columns)


def test_path_text_and_rules_give_the_same_file(tmp_path):
    (tmp_path / "policy.rules").write_text(POLICY)
    (tmp_path / "train.toml").write_text("policy = 'policy.rules'\ntarget = 'y'")
    policies = [POLICY, tmp_path / "policy.rules", id3gen.loads(POLICY)]
    files = {repr(id3gen.train(TABLE, "y", policy=policy)) for policy in policies}
    assert files == {repr(id3gen.train(TABLE, config=tmp_path / "train.toml"))}


@pytest.mark.parametrize(
    ("mode", "cutoff"), [({}, "PROBABILITY >= 0.5"), ({"scorecard": True}, "SCORE < 514")]
)
def test_cutoffs_and_reason_texts_are_kept(mode, cutoff):
    policy = f"""
        REASON debt: "Too much debt"
        IF age < 0 THEN ACTION refer
        ACTION decline IF {cutoff}
        ACTION accept OTHERWISE
    """
    rules = id3gen.train(TABLE, "y", policy=policy, **mode)
    scored = rules.score(TABLE)
    assert list(scored.action == "decline") == list(scored.prediction == "bad")
    assert rules.ruleset.reason_texts == (("debt", "Too much debt"),)


def test_weighted_counts_have_one_scale():
    table = TABLE.assign(weight=np.where(TABLE.age < 21, 9.5, 0.5))
    rules = id3gen.train(table, "y", policy=POLICY, weight="weight")
    counts = np.sum(list_counts(rules), axis=1)
    assert counts[0] / counts.sum() == pytest.approx(
        table.weight[TABLE.age < 21].sum() / table.weight.sum(), abs=1e-3
    )


@pytest.mark.parametrize("validation", [{"cv": 2}, {"holdout": 0.5}])
def test_held_out_metrics_include_the_policy(validation):
    table = pd.DataFrame({"x": np.arange(200) % 10, "y": ["a", "b"] * 100})
    evaluation = id3gen.train(table, "y", policy="IF x < 4 THEN y = a", **validation).evaluation
    assert evaluation.accuracy == pytest.approx(0.8, abs=0.07)


def test_summary_shows_what_each_rule_removes():
    summary = id3gen.train(TABLE, "y", policy=POLICY + "IF job = aa THEN ACTION refer").summary
    assert f"The policy leaves {IS_LEFT.sum()} of 600 rows to learn from." in summary
    assert "<policy> tests job for aa, which no row has. Did you mean a?" in summary
    assert any(
        line.startswith("Minor") and f" {(TABLE.age < 21).sum()} (" in line for line in summary
    )


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("IF agee < 21 THEN ACTION decline", "no input column 'agee'"),
        ("IF age < 21 THEN y = worse", "no class 'worse'"),
        ("IF age < 21 THEN z = bad", "expected the target 'y'"),
        ("IF age < 200 THEN ACTION refer", "take every row"),
        ("IF age < 21 THEN -5 POINTS", "not points|POSITIVE"),
        ("COLUMN age: text\nIF age = x THEN ACTION refer", "is text here, but number"),
        ("IF age < 21 THEN ACTION refer\nACTION accept IF SCORE < 500", "SCORE|points"),
        (io.StringIO(), "a path, rule text or a Rules object"),
    ],
)
def test_invalid_policy_is_an_error(policy, message):
    with pytest.raises(Id3genError, match=message):
        id3gen.train(TABLE, "y", policy=policy)


def test_retraining_replaces_its_own_output_but_never_the_policy(cli, tmp_path):
    TABLE.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "policy.rules").write_text(POLICY)
    arguments = ("train", "loans.csv", "-t", "y", "--policy", "policy.rules", "-o")
    assert cli(*arguments, "policy.rules", "--force").exit_code == 2
    assert (tmp_path / "policy.rules").read_text() == POLICY
    assert [cli(*arguments, "model.rules").exit_code for _ in range(2)] == [0, 0]
    with (tmp_path / "model.rules").open("a") as file:
        file.write("# Reviewed\n")
    assert cli(*arguments, "model.rules").exit_code == 2
