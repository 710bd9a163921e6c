"""Fitting points and calibrations to aggregates, against scikit-learn and SciPy."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from id3gen.learn.logistic_fit import RIDGE, ZERO_INDEX, OrderConstraint, Targets, fit_weights
from id3gen.learn.point_fit import fit_calibration, fit_points
from id3gen.rules.score_scale import ScoreScale


def generate_patterns(class_count, seed=0):
    rng = np.random.default_rng(seed)
    matches = np.vstack([np.ones(60, bool), rng.random((5, 60)) < 0.4])
    probabilities = np.exp(log_softmax(matches.T @ rng.normal(size=(6, class_count)), axis=1))
    return matches, rng.multinomial(40, probabilities).astype(float)


@pytest.mark.parametrize("class_count", [2, 4])
def test_points_equal_those_of_scikit_learn(class_count):
    matches, counts = generate_patterns(class_count)
    patterns, labels = np.nonzero(counts)
    regression = LogisticRegression(alpha=RIDGE, fit_intercept=False, tol=1e-10, max_iter=1000)
    regression.fit(matches.T[patterns].astype(float), labels, counts[patterns, labels])
    points = fit_points(matches, counts, ScoreScale(600, 1, 20), positive_index=0)
    assert points == pytest.approx(regression.coef_.T * 20 / math.log(2), abs=0.6)


def test_constrained_weights_have_the_constrained_optimum():
    matches, counts = generate_patterns(2)
    targets, zeros = Targets.from_class_counts(counts, [1]), np.zeros((6, 1))
    weights = fit_weights(matches, targets, zeros).weights[:, 0]
    lowest, *_, second_highest, highest = np.argsort(weights[1:]) + 1
    assert weights[lowest] < 0
    constraints = [OrderConstraint(ZERO_INDEX, lowest), OrderConstraint(highest, second_highest)]

    def compute_loss(weights):
        logits = weights @ matches
        log_loss = counts.sum(axis=1) @ np.logaddexp(0, logits) - counts[:, 1] @ logits
        return log_loss + RIDGE / 2 * weights @ weights

    bounds = {"type": "ineq", "fun": lambda w: [w[lowest], w[second_highest] - w[highest]]}
    expected = minimize(compute_loss, np.zeros(6), constraints=bounds)
    actual = fit_weights(matches, targets, zeros, constraints).weights[:, 0]
    assert (actual[lowest], actual[highest]) == (0, actual[second_highest])
    assert actual == pytest.approx(expected.x, abs=0.01)


@pytest.mark.parametrize("odds", [(5.0,), (1.0, 4.0, 0.5)])
def test_calibration_recovers_the_scale_of_the_counts(odds):
    scores = np.random.default_rng(0).integers(500, 700, (200, len(odds)))
    weights = np.array(odds) * 2 ** ((scores - 600) / 35)
    if len(odds) == 1:
        weights = np.column_stack([np.ones(200), weights])
    counts = 1e4 * weights / weights.sum(axis=1, keepdims=True)
    calibration = fit_calibration(scores, counts, ScoreScale(), positive_index=0)
    assert calibration.points_to_double == pytest.approx(35, rel=1e-3)
    fitted_odds = np.array(calibration.odds) / (calibration.odds[0] if len(odds) > 1 else 1)
    assert fitted_odds == pytest.approx(odds, rel=1e-3)


@pytest.mark.parametrize("counts", [[[900, 0], [0, 900]], [[0, 900], [900, 0]], [[0, 9], [0, 9]]])
def test_calibration_is_finite_and_increasing_on_degenerate_counts(counts):
    scores = np.array([[500], [700]])
    calibration = fit_calibration(scores, np.array(counts, float), ScoreScale(), positive_index=0)
    assert 0 < calibration.points_to_double < math.inf
    assert 0 < calibration.odds[0] < math.inf
