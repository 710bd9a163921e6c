"""Fit the points or the calibration of a point model to class counts per pattern of matches."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from id3gen.learn.logistic_fit import (
    Design,
    OrderConstraint,
    Targets,
    compute_probabilities,
    fit_weights,
)
from id3gen.learn.thresholds import Float64Array
from id3gen.rules.score_scale import Calibration, ScoreScale

_FIT_TOLERANCE = 1e-4
_CALIBRATION_RIDGE = 0.5
"""Pulls a calibration toward the nominal scale, which matters only for few or separable rows."""
_MIN_SLOPE_RATIO = 0.01
"""Scores that rank the classes in reverse get this fraction of the nominal slope."""
_MAX_CALIBRATION_STEPS = 100
_MAX_LOG_ODDS = 100.0


def limit_blas_threads() -> threadpool_limits:
    """Return a context with single-threaded BLAS, whose threads stall on many small products."""
    return threadpool_limits(1, "blas")


def list_score_classes(class_count: int, positive_index: int) -> list[int]:
    """Return, per score, the index of the class for which that score is high."""
    return [1 - positive_index] if class_count == 2 else list(range(class_count))


def fit_points(
    matches: Design,
    counts: Float64Array,
    scale: ScoreScale,
    positive_index: int,
    constraints: Sequence[OrderConstraint] = (),
) -> NDArray[np.int64]:
    """Return the [rule, score] points that fit `counts` best on `scale`.

    `matches` is a boolean [rule, pattern] array, and `counts` is [pattern, class]. The indexes of
    `constraints` are flat indexes into the result. `positive_index` matters only for two classes.
    """
    score_classes = list_score_classes(counts.shape[1], positive_index)
    targets = Targets.from_class_counts(counts, score_classes)._replace(offset=math.log(scale.odds))
    initial_weights = np.zeros((len(matches), len(score_classes)))
    with limit_blas_threads():
        weights = fit_weights(
            matches, targets, initial_weights, constraints, _FIT_TOLERANCE
        ).weights
    return np.rint(weights * scale.points_to_double / math.log(2)).astype(np.int64)


def fit_calibration(
    scores: NDArray[np.integer],
    counts: Float64Array,
    scale: ScoreScale,
    positive_index: int,
    max_slope_ratio: float = math.inf,
) -> Calibration:
    """Return the odds and the slope that fit [pattern, class] `counts` at [pattern, score].

    The slope is at most `max_slope_ratio` times the nominal one.
    """
    score_classes = list_score_classes(counts.shape[1], positive_index)
    targets = Targets.from_class_counts(counts, score_classes)
    logits = (scores.T - float(scale.base)) * math.log(2) / scale.points_to_double
    logits += math.log(scale.odds)

    def evaluate_changes(changes: Float64Array) -> tuple[float, Float64Array]:
        """`changes` has an addend to each output's logit, then one to the slope's ratio."""
        new_logits = logits * (1 + changes[-1]) + changes[:-1, None]
        probabilities, log_normalizers = compute_probabilities(new_logits)
        loss = targets.totals @ log_normalizers - np.vdot(targets.counts, new_logits)
        return loss + _CALIBRATION_RIDGE / 2 * changes @ changes, probabilities

    changes = np.zeros(len(score_classes) + 1)
    loss, probabilities = evaluate_changes(changes)
    for _ in range(_MAX_CALIBRATION_STEPS):
        gradient, hessian = _compute_calibration_derivatives(logits, targets, probabilities)
        gradient += _CALIBRATION_RIDGE * changes
        hessian += _CALIBRATION_RIDGE * np.eye(len(changes))
        step = np.linalg.solve(hessian, gradient)
        min_step, max_step = changes[-1] + 1 - max_slope_ratio, changes[-1] + 1 - _MIN_SLOPE_RATIO
        if not min_step <= step[-1] <= max_step:
            step[-1] = np.clip(step[-1], min_step, max_step)
            remainder = gradient[:-1] - hessian[:-1, -1] * step[-1]
            step[:-1] = np.linalg.solve(hessian[:-1, :-1], remainder)
        while abs(step).max() > 1e-9 and evaluate_changes(changes - step)[0] > loss:
            step /= 2
        changes -= step
        loss, probabilities = evaluate_changes(changes)
        if abs(step).max() <= 1e-9:
            break
    slope_ratio = 1 + float(changes[-1])
    log_odds = changes[:-1] + slope_ratio * math.log(scale.odds)
    odds = np.exp(log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))
    return Calibration(tuple(odds.tolist()), scale.points_to_double / slope_ratio)


def _compute_calibration_derivatives(
    logits: Float64Array, targets: Targets, probabilities: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return the gradient and the Hessian in each output's addend, then in the slope's ratio."""
    expected_counts = probabilities * targets.totals
    residuals = expected_counts - targets.counts
    covariances = expected_counts * (logits - (probabilities * logits).sum(axis=0))
    hessian = np.empty((len(logits) + 1, len(logits) + 1))
    hessian[:-1, :-1] = np.diag(expected_counts.sum(axis=1)) - expected_counts @ probabilities.T
    hessian[-1, :-1] = hessian[:-1, -1] = covariances.sum(axis=1)
    hessian[-1, -1] = np.vdot(covariances, logits)
    return np.append(residuals.sum(axis=1), np.vdot(residuals, logits)), hessian
