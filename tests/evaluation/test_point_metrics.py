"""Metrics of point models and policies, against scikit-learn, pandas and the oracle."""

import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import oracle
import pandas as pd
import pytest
from random_rules import generate_any_ruleset, generate_rows
from sklearn import metrics
from strategy_cases import (
    HEADER,
    POLICY,
    THREE_CLASS_TEXT,
    generate_applicants,
    load_point_model,
    load_rule_list,
)

import id3gen
from id3gen.rules.ruleset import PointGroup, PointRule
from id3gen.rules.validation import find_unsatisfiable_conditions
from id3gen.scoring.outcome_counting import count_file_outcomes
from id3gen.tables.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
FRAME = generate_applicants()


def test_two_class_metrics_match_scikit_learn():
    rules = load_point_model()
    scored, result = rules.score(FRAME), rules.evaluate(FRAME, weight="w")
    is_bad, weights = FRAME.y == "bad", {"sample_weight": FRAME.w}
    assert [result.accuracy, result.auc, result.log_loss] == pytest.approx(
        [
            metrics.accuracy_score(FRAME.y, scored.prediction, **weights),
            metrics.roc_auc_score(is_bad, scored.p_bad, **weights),
            metrics.log_loss(is_bad, scored.p_bad, **weights),
        ]
    )
    assert sum(band.rows for band in result.calibration) == pytest.approx(FRAME.w.sum())
    assert len(result.calibration) >= 7
    for band in result.calibration:
        rows = scored.score.between(band.low, band.high)
        expected = [
            np.average(values[rows], weights=FRAME.w[rows]) for values in (scored.p_bad, is_bad)
        ]
        assert [band.expected_rate, band.actual_rate] == pytest.approx(expected)


@pytest.mark.parametrize("positive", [None, "c"])
def test_three_class_metrics_match_scikit_learn(positive):
    rules = id3gen.loads(THREE_CLASS_TEXT)
    probabilities, predicted = rules.predict_proba(FRAME), rules.predict(FRAME)
    result = rules.evaluate(FRAME, positive=positive)
    assert np.array_equal(result.confusion, metrics.confusion_matrix(FRAME.grade, predicted))
    assert result.log_loss == pytest.approx(metrics.log_loss(FRAME.grade, probabilities))
    expected = probabilities.iloc[:, 2] if positive else probabilities.max(axis=1)
    expected_count = sum(band.rows * band.expected_rate for band in result.calibration)
    event_count = sum(band.rows * band.actual_rate for band in result.calibration)
    assert expected_count == pytest.approx(expected.sum())
    assert event_count == pytest.approx((FRAME.grade == (positive or predicted)).sum())
    if positive:
        expected_auc = metrics.roc_auc_score(FRAME.grade == "c", expected)
        assert result.auc == pytest.approx(expected_auc, abs=1e-3)
    assert "S4" in "\n".join(result.report_lines())


def test_counts_of_many_classes_do_not_grow_with_distinct_scores():
    rng, names = np.random.default_rng(0), [f"x{index}" for index in range(16)]
    ruleset = id3gen.loads(
        THREE_CLASS_TEXT.partition("S1")[0]
        + "".join(f"IF {name} < 0 THEN +1 POINTS FOR a\n" for name in names)
        + "PREDICT the highest score"
    ).ruleset
    groups = tuple(
        PointGroup(None, (PointRule(rule.id, rule.conditions, tuple(points)),))
        for rule, points in zip(
            ruleset.points.rules, rng.integers(-9, 9, (16, 3)).tolist(), strict=True
        )
    )
    ruleset = replace(ruleset, points=replace(ruleset.points, groups=groups))
    frame = pd.DataFrame(rng.normal(size=(30_000, 16)), columns=names).assign(grade="a")
    table = count_file_outcomes([ruleset], frame, ReadOptions())
    assert len(table.counts) == 3
    assert len(table.probability_bins) < 2_000


@pytest.mark.parametrize("seed", range(40))
def test_counts_match_the_oracle(seed):
    rng = random.Random(seed)
    ruleset = generate_any_ruleset(rng, imported_features=True)
    while any(find_unsatisfiable_conditions(ruleset)):
        ruleset = generate_any_ruleset(rng)
    rules, rows = id3gen.Rules(ruleset), generate_rows(rng, ruleset, 60)
    rows = [row | {ruleset.target: rng.choice(ruleset.classes)} for row in rows]
    predictions = [oracle.predict_row(ruleset, row) for row in rows]
    result = rules.evaluate(pd.DataFrame(rows))
    json.dumps(result.to_json(), allow_nan=False)
    assert result.report_lines()
    correct = [
        each.label == row[ruleset.target] for each, row in zip(predictions, rows, strict=True)
    ]
    assert result.accuracy == pytest.approx(np.mean(correct))
    if ruleset.actions:
        actions = {each.action: each.rows for each in result.actions if each.rows}
        assert actions == Counter(each.action for each in predictions)
    first_matches = Counter(each.rule for each in predictions)
    assert {rule.id: rule.rows for rule in result.rules} == {
        rule.id: first_matches[rule.id] for rule in ruleset.rules
    }
    policy_values = [oracle.read_policy_values(ruleset, row) for row in rows]
    for rule, step in zip(ruleset.policy, result.waterfall, strict=False):
        assert step.in_order.rows == first_matches[rule.id]
        assert step.alone.rows == sum(
            bool(oracle.find_first_match([rule], values)) for values in policy_values
        )
    assert len(result.waterfall) >= len(ruleset.policy)


def test_point_rules_count_the_rows_that_the_policy_leaves():
    remaining = FRAME[(FRAME.age >= 21) & (FRAME.debt < 90)]
    by_id = {rule.id: rule for rule in load_point_model().evaluate(FRAME).point_rules}
    for rule_id, rows in [
        ("S1", remaining[remaining.debt >= 50]),
        ("S5", remaining[remaining.income.between(20, 39)]),
        ("S6", remaining[remaining.income.isna()]),
    ]:
        rule = by_id[rule_id]
        expected = [len(rows), len(rows) / len(remaining), (rows.y == "bad").mean()]
        assert [rule.rows, rule.share, rule.rate] == pytest.approx(expected)


@pytest.mark.parametrize("load_rules", [load_point_model, load_rule_list])
def test_waterfall_matches_pandas(load_rules):
    rules = load_rules(POLICY + "Fraud: IF income < 10 THEN y = bad\n")
    steps, is_remaining = rules.evaluate(FRAME).waterfall, pd.Series(True, FRAME.index)
    assert [step.id for step in steps] == ["P1", "P2", "Fraud"]
    masks = [FRAME.age < 21, FRAME.debt >= 90, FRAME.income < 10]
    for step, is_match in zip(steps, masks, strict=True):
        expected_masks = [is_match, is_match & is_remaining, ~is_match & is_remaining]
        is_remaining = expected_masks[-1]
        for part, mask in zip(
            (step.alone, step.in_order, step.remaining), expected_masks, strict=True
        ):
            expected = [mask.sum(), mask.mean(), (FRAME.y[mask] == "bad").mean()]
            assert [part.rows, part.share, part.positive_rate] == pytest.approx(expected)


def test_a_policy_changes_neither_accuracy_nor_ranking():
    with_policy, without = (load_point_model(top).evaluate(FRAME) for top in (POLICY, ""))
    assert (with_policy.accuracy, with_policy.auc) == pytest.approx((without.accuracy, without.auc))
    assert [rule.id for rule in with_policy.rules] == []


def test_policy_rules_alone_report_actions_and_no_accuracy():
    text = "\n".join(id3gen.loads(HEADER + POLICY).evaluate(FRAME, by="region").report_lines())
    assert "no action" in text
    assert "Accuracy" not in text
    assert "misclassified" not in text


def test_waterfall_has_the_class_rules_of_a_training_policy(tmp_path):
    (path := tmp_path / "policy.rules").write_text("IF income < 10 THEN y = bad")
    rules = id3gen.train(FRAME[["income", "debt", "y"]], "y", policy=path, max_rules=4)
    [step] = id3gen.loads(repr(rules)).evaluate(FRAME).waterfall
    assert step.in_order.rows == (FRAME.income < 10).sum()
