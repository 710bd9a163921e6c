"""Recounting a point model recalibrates it, and on request refits its points."""

import math
import random
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from random_rules import generate_point_ruleset, generate_rows
from sklearn.linear_model import LogisticRegression
from strategy_cases import (
    HEADER,
    SCALE,
    THREE_CLASS_TEXT,
    generate_applicants,
    load_point_model,
    load_rule_list,
)

import id3gen
from id3gen.analysis.point_monotonicity import find_point_violations
from id3gen.evaluation import recalibration
from id3gen.rules.validation import find_unsatisfiable_conditions

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
FRAME = generate_applicants(4000)
REMAINING = FRAME[(FRAME.age >= 21) & (FRAME.debt < 90)]
TWO_RULES = (
    "IF debt >= 50 THEN +9 POINTS\nIF income < 20 THEN +9 POINTS\nPREDICT bad IF SCORE < 514"
)


def get_points(rules):
    return {rule.id: rule.points[0] for rule in rules.ruleset.points.rules}


def test_calibration_matches_logistic_regression_and_changes_no_class():
    rules = load_point_model()
    recounted = id3gen.loads(repr(rules.recount(FRAME)))
    before, after = rules.score(REMAINING), recounted.score(REMAINING)
    pd.testing.assert_frame_equal(before[["prediction", "score"]], after[["prediction", "score"]])
    scores = (before[["score"]].astype(float) - 560) / 20
    expected = LogisticRegression(alpha=0).fit(scores, REMAINING.y).predict_proba(scores)[:, 0]
    assert after.p_bad.tolist() == pytest.approx(expected, abs=2e-3)
    assert recounted.ruleset.points.counts == tuple(REMAINING.y.value_counts()[["bad", "good"]])
    assert recounted.evaluate(FRAME).basis == "training rows"
    assert repr(recounted.recount(FRAME)) == repr(recounted)


def test_summary_gives_the_cutoff_that_keeps_its_probability():
    recounted = load_point_model().recount(FRAME.assign(w=1 + 3 * (FRAME.y == "bad")), weight="w")
    [message] = [line for line in recounted.summary if line.startswith("PREDICT bad")]
    cutoff = int(re.search(r"change it to (\d+)", message)[1])
    below, at_cutoff = (recounted.ruleset.convert_scores([cutoff + step])[0] for step in (-1, 0))
    assert cutoff > 540
    assert below >= 0.5 > at_cutoff - 0.002


@pytest.mark.parametrize("max_design_cells", [2**28, 15])
def test_refit_adds_an_intercept_and_matches_logistic_regression(monkeypatch, max_design_cells):
    monkeypatch.setattr(recalibration, "_MAX_DESIGN_CELLS", max_design_cells)
    refitted = id3gen.loads(HEADER + SCALE + TWO_RULES).recount(FRAME, refit=True)
    is_sampled = any("a sample" in line for line in refitted.summary)
    assert is_sampled == (max_design_cells == 15)
    assert refitted.ruleset.points.rules[0].counts == refitted.ruleset.points.counts
    assert refitted.evaluation.log_loss == pytest.approx(refitted.evaluate(FRAME).log_loss)
    if not is_sampled:
        design = np.c_[FRAME.debt >= 50, FRAME.income < 20]
        model = LogisticRegression(alpha=0).fit(design, FRAME.y)
        log_odds = np.r_[model.intercept_ - math.log(20), model.coef_[0]]
        expected = log_odds * 20 / math.log(2)
        assert list(get_points(refitted).values()) == pytest.approx(expected, abs=1)


def test_refit_keeps_constraints_that_the_rows_contradict():
    columns = "COLUMN debt: number, decreasing\nCOLUMN income: number, increasing\n"
    free = get_points(load_point_model().recount(FRAME, refit=True))
    points = get_points(load_point_model(columns=columns).recount(FRAME, refit=True))
    assert free["S1"] < 0 == points["S1"]
    assert free["S4"] < free["S7"]
    assert points["S4"] >= points["S5"] >= points["S7"]
    assert points["S2"] < 0


@pytest.mark.parametrize("seed", range(30))
def test_refitted_random_models_pass_the_monotonicity_check(seed):
    rng = random.Random(seed)
    ruleset = generate_point_ruleset(rng)
    while any(find_unsatisfiable_conditions(ruleset)) or ruleset.guards:
        ruleset = generate_point_ruleset(rng)
    columns = tuple(
        replace(column, monotone=rng.choice(["increasing", "decreasing"]))
        if column.is_ordered or column.is_ordinal
        else column
        for column in ruleset.columns
    )
    ruleset = replace(ruleset, columns=columns, positive=rng.choice(ruleset.classes))
    frame = pd.DataFrame(generate_rows(rng, ruleset, 80))
    frame[ruleset.target] = [rng.choice(ruleset.classes) for _ in range(80)]
    refitted = id3gen.Rules(ruleset).recount(frame, refit=True).ruleset
    assert list(find_point_violations(refitted, 100_000)) == []


def test_refit_keeps_the_points_of_a_rule_that_no_row_matches():
    refitted = load_point_model().recount(FRAME[FRAME.job != "temp"], refit=True)
    assert get_points(refitted)["S2"] == -17
    assert "No row reaches S2." in refitted.summary


def test_three_classes_fit_better_after_recalibration_and_refit():
    rules = id3gen.loads(THREE_CLASS_TEXT)
    recounted, refitted = (rules.recount(FRAME, refit=refit) for refit in (False, True))
    losses = [each.evaluate(FRAME).log_loss for each in (rules, recounted, refitted)]
    assert losses[0] > losses[1] > losses[2]
    assert [recounted.evaluation.log_loss, refitted.evaluation.log_loss] == pytest.approx(
        losses[1:]
    )
    assert recounted.predict(FRAME).equals(rules.predict(FRAME))
    assert any("PREDICT the highest score, plus" in line for line in recounted.summary)


def test_stale_point_model_is_told_to_recalibrate():
    edited = id3gen.loads(repr(load_point_model().recount(FRAME)).replace("-31", "-35"))
    with pytest.warns(id3gen.StaleCountsWarning, match="To recalibrate them"):
        edited.score(FRAME)
    baseline = edited.recount(FRAME).ruleset.baseline
    bins = np.digitize(edited.score(FRAME).score.astype(int), baseline.score.cuts)
    assert baseline.score.rows == tuple(np.bincount(bins))


def test_refit_needs_points_and_rows(cli):
    with pytest.raises(id3gen.Id3genError, match="has POINTS"):
        load_rule_list().recount(FRAME, refit=True)
    load_point_model().save("model.rules")
    assert "--refit needs --data" in cli("compile", "model.rules", "--refit").stderr


def test_refit_keeps_the_mean_points_of_a_complete_group():
    rules = load_point_model("S0: ALWAYS +0 POINTS\n")
    refitted = rules.recount(FRAME, refit=True)
    row_counts = [sum(rule.counts) for rule in refitted.ruleset.points.rules[-4:]]
    old_mean, new_mean = (
        np.average(list(get_points(each).values())[-4:], weights=row_counts)
        for each in (rules, refitted)
    )
    assert new_mean == pytest.approx(old_mean, abs=0.5)
    assert refitted.score(FRAME).p_bad.mean() == pytest.approx((FRAME.y == "bad").mean(), abs=0.01)
    assert "overfitted" not in str(refitted.summary)
    assert "overfitted" in str(rules.recount(FRAME[:50], refit=True).summary)


def test_an_edited_bag_is_recalibrated_only_on_other_rows():
    frame = generate_applicants(900)[["age", "income", "debt", "y"]]
    trained = id3gen.train(frame[:500], "y", bag=3)
    edited = id3gen.loads(repr(trained).replace("PREDICT", "IF age < 30 THEN -2 POINTS\nPREDICT"))
    assert edited.recount(frame[:500]).ruleset.points.scale == trained.ruleset.points.scale
    assert edited.recount(frame[500:]).ruleset.points.scale != trained.ruleset.points.scale


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({"scorecard": True}, {}),
        ({"boost": True}, {}),
        ({"boost": True, "holdout": 0.1}, {}),
        ({"boost": True}, {"weight": "w"}),
    ],
    ids=str,
)
def test_training_table_flattens_the_scale_but_does_not_steepen_it(options, weights):
    frame = generate_applicants(400)[["age", "income", "debt", "y"]]
    frame = frame.assign(w=0.25) if weights else frame
    trained = id3gen.train(frame, "y", **options, **weights)

    def find_points_to_double(rule):
        edited = id3gen.loads(repr(trained).replace("PREDICT", f"{rule}\nPREDICT"))
        return edited.recount(frame, **weights).ruleset.points.scale.calibration.points_to_double

    assert find_points_to_double("IF age < 30 THEN -1 POINTS") == 20
    assert find_points_to_double("IF debt >= 50 THEN -300 POINTS") > 25
