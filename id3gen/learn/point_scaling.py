"""Convert log-odds to points on the score scale."""

import math
from dataclasses import dataclass

import numpy as np

from id3gen.learn.column_profile import Counts
from id3gen.learn.options import LearnOptions
from id3gen.learn.point_model import LearnedGroup, LearnedPoints, LearnedRule
from id3gen.learn.thresholds import Float64Array


@dataclass(frozen=True)
class PointConverter:
    """Converts log-odds against the positive class, on the last axis, to points per score."""

    options: LearnOptions
    positive_index: int

    def convert_log_odds(self, log_odds: Float64Array) -> Float64Array:
        points = log_odds / self.options.score_scale.slope
        if points.shape[-1] == 2:
            return np.delete(points, self.positive_index, axis=-1)
        # Rounding keeps a constraint only if the positive class has 0 points.
        return points if self.options.monotone else points - points.mean(-1, keepdims=True)

    def build_intercept(self, intercepts: Float64Array, class_totals: Counts) -> LearnedGroup:
        """Return the rule that gives every row the log-weights `intercepts`."""
        base_log_odds = math.log(self.options.base_odds) if len(intercepts) == 2 else 0.0
        points = self.convert_log_odds(intercepts - intercepts[self.positive_index] - base_log_odds)
        rule = LearnedRule({}, tuple(map(round, points.tolist())), tuple(class_totals.tolist()))
        return LearnedGroup(None, (rule,))


def estimate_intercepts(class_totals: Counts) -> Float64Array:
    """Return the classes' log-weights. Half a row keeps that of an absent class finite."""
    return np.log(class_totals + 0.5)


def fit_intercept(
    class_totals: Counts, options: LearnOptions, positive_index: int
) -> LearnedPoints:
    """Return the model that has no rule but the intercept."""
    converter = PointConverter(options, positive_index)
    intercept = converter.build_intercept(estimate_intercepts(class_totals), class_totals)
    return LearnedPoints((intercept,), tuple(class_totals.tolist()))
