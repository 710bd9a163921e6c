"""Fit the slope and intercepts that convert a bag's mean log-odds to probabilities."""

from typing import NamedTuple

import numpy as np

from id3gen.learn.column_profile import Counts
from id3gen.learn.thresholds import Float64Array

_SLOPE_PRIOR_WEIGHT = 1.0
_NEWTON_STEP_COUNT = 50


class BagCalibration(NamedTuple):
    slope: float
    intercepts: Float64Array
    log_loss_reduction: float
    """Relative to a slope of 0."""


def fit_calibration(log_odds: Float64Array, counts: Counts) -> BagCalibration:
    """Fit softmax(slope * `log_odds` + intercepts) to `counts`, both [row, class].

    Weak priors keep the slope finite for separable rows, and the intercept of an absent class.
    """
    row_totals, class_totals = counts.sum(1), counts.sum(0) + 0.5
    null_intercepts = np.log(class_totals / class_totals.sum())
    prior_means = np.r_[1.0, null_intercepts]
    prior_weights = np.r_[_SLOPE_PRIOR_WEIGHT, np.full(len(class_totals), 0.01)]

    def compute_log_probabilities(parameters: Float64Array) -> Float64Array:
        logits = parameters[0] * log_odds + parameters[1:]
        logits -= logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    def compute_loss(parameters: Float64Array) -> float:
        penalty = prior_weights @ (parameters - prior_means) ** 2 / 2
        return float(penalty - (counts * compute_log_probabilities(parameters)).sum())

    parameters, loss = prior_means, compute_loss(prior_means)
    for _ in range(_NEWTON_STEP_COUNT):
        probabilities = np.exp(compute_log_probabilities(parameters))
        expected = probabilities * row_totals[:, None]
        centered = log_odds - (probabilities * log_odds).sum(1, keepdims=True)
        gradient = np.r_[((expected - counts) * log_odds).sum(), (expected - counts).sum(0)]
        hessian = np.diag(prior_weights + np.r_[(expected * centered**2).sum(), expected.sum(0)])
        hessian[0, 1:] = hessian[1:, 0] = (expected * centered).sum(0)
        hessian[1:, 1:] -= expected.T @ probabilities
        step = np.linalg.solve(hessian, gradient + prior_weights * (parameters - prior_means))
        while (next_loss := compute_loss(parameters - step)) > loss and abs(step).max() > 1e-9:
            step /= 2
        parameters, loss = parameters - step, next_loss
        if abs(step).max() < 1e-7:
            break
    log_likelihood = (counts * (compute_log_probabilities(parameters) - null_intercepts)).sum()
    return BagCalibration(float(parameters[0]), parameters[1:], float(log_likelihood))
