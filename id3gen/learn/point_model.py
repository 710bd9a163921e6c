"""The result of a learner of points, and its conversion to a `PointModel`."""

import math
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.thresholds import Float64Array
from id3gen.rules.ruleset import PointGroup, PointModel, PointRule
from id3gen.rules.score_scale import ScoreScale

_MIN_RELATIVE_COST = 1e-12
"""Keeps the offset of a class whose errors cost nothing finite."""


class LearnedRule(NamedTuple):
    path: NodePath
    points: tuple[int, ...]
    """One per score."""
    counts: tuple[float, ...]
    """The rows whose first match in its group is this rule, per class."""


class LearnedGroup(NamedTuple):
    name: str | None
    """None for a single rule. The intercept is such a rule, with an empty path."""
    rules: tuple[LearnedRule, ...]


@dataclass(frozen=True)
class LearnedPoints:
    groups: tuple[LearnedGroup, ...]
    class_totals: tuple[float, ...]
    messages: tuple[str, ...] = ()

    @property
    def column_indexes(self) -> list[int]:
        """The tested columns, in the order of the layout."""
        paths = (rule.path for group in self.groups for rule in group.rules)
        return sorted({column_index for path in paths for column_index in path})


def build_point_model(
    learned: LearnedPoints,
    layout: BinLayout,
    options: LearnOptions,
    cost_matrix: Float64Array,
    positive_index: int,
) -> PointModel:
    """Return the model, with the class cut-off or offsets that minimize the expected cost.

    The intercept, if it comes first, is S0. `positive_index` matters only for two classes.
    """
    has_intercept = any(
        group.name is None and not group.rules[0].path for group in learned.groups[:1]
    )
    numbers = count(0 if has_intercept else 1)
    groups = tuple(
        PointGroup(
            name,
            tuple(
                PointRule(f"S{next(numbers)}", layout.build_conditions(path), points, counts)
                for path, points, counts in rules
            ),
        )
        for name, rules in learned.groups
    )
    scale, class_totals = options.score_scale, np.array(learned.class_totals)
    class_weights = Objective(layout, class_totals, options.balanced).class_weights
    # One offset per class cannot express a cost per pair of classes, so those are averaged.
    error_costs = class_weights * cost_matrix.sum(axis=1)
    error_costs = error_costs / error_costs.max() if error_costs.any() else error_costs + 1
    if len(class_totals) == 2:
        cutoff = scale.find_score_cutoff(error_costs[1 - positive_index] / error_costs.sum())
        return PointModel(groups, scale, class_cutoff=cutoff, counts=learned.class_totals)
    offsets = _compute_class_offsets(error_costs, scale)
    return PointModel(groups, scale, class_offsets=offsets, counts=learned.class_totals)


def _compute_class_offsets(error_costs: Float64Array, scale: ScoreScale) -> tuple[int, ...]:
    """Return the points that multiply each class's odds by its cost. The lowest offset is 0."""
    costs = np.maximum(error_costs, _MIN_RELATIVE_COST)
    return tuple(round(math.log(cost / costs.min()) / scale.slope) for cost in costs)
