"""Round the weights of an additive model to points, and arrange it as rules or as a scorecard."""

import math
from collections.abc import Sequence
from itertools import compress, count

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinMask, ColumnBins, NodePath
from id3gen.learn.column_profile import Counts
from id3gen.learn.point_model import LearnedGroup, LearnedRule
from id3gen.learn.point_rules import RulePath, RuleSpace
from id3gen.learn.thresholds import Float64Array
from id3gen.rules.score_scale import ScoreScale

type _Points = NDArray[np.int64]


def arrange_rules(
    paths: Sequence[RulePath],
    weights: Float64Array,
    rule_counts: Counts,
    scale: ScoreScale,
) -> list[LearnedGroup]:
    """Return the intercept, which is `paths[0]`, and then the rules by descending effect."""
    class_totals, exact_points = rule_counts[0], _convert_to_points(weights, scale)
    fractions = rule_counts.sum(axis=1) / class_totals.sum()
    points = _round_points(exact_points)
    effects = np.abs(points).max(axis=1) * np.sqrt(fractions * (1 - fractions))
    rules = [
        _build_rule(dict(sorted(paths[index].items())), points[index], rule_counts[index])
        for index in np.argsort(-effects.round(6), kind="stable").tolist()
        if index and points[index].any()
    ]
    intercept = fractions @ exact_points - fractions[1:] @ points[1:]
    return _prepend_intercept(
        [LearnedGroup(None, (rule,)) for rule in rules], intercept, class_totals
    )


def arrange_scorecard(
    space: RuleSpace,
    paths: Sequence[RulePath],
    weights: Float64Array,
    scale: ScoreScale,
) -> list[LearnedGroup]:
    """Return the intercept, and then one group per column by descending effect.

    A group's points average about 0 over the training rows.
    """
    layout, class_totals = space.layout, space.objective.class_totals
    exact_points = _convert_to_points(weights, scale)
    rule_points = _round_points(exact_points)
    scored_paths = list(compress(paths, rule_points.any(axis=1)))
    row_counts = [space.count_rows(*test) for path in paths for test in path.items()]
    intercept = exact_points[0] + row_counts @ exact_points[1:] / class_totals.sum()
    groups = []
    for column_index in sorted({column_index for path in scored_paths for column_index in path}):
        bins = layout.columns[column_index]
        masks = space.partition_column(scored_paths, column_index)
        is_match = [[bool(path.get(column_index, 0) & mask) for path in paths] for mask in masks]
        counts = np.array([space.count_classes(column_index, mask) for mask in masks])
        fractions = counts.sum(axis=1) / class_totals.sum()
        points = _center_points(np.array(is_match) @ rule_points, fractions)
        intercept -= fractions @ points
        rules = _build_bins(column_index, bins, masks, points, counts, space.max_conditions)
        effect = round(float(fractions @ np.abs(points).max(axis=1) ** 2), 6)
        groups.append((effect, LearnedGroup(bins.profile.name, rules)))
    groups.sort(key=lambda item: -item[0])
    return _prepend_intercept([group for _, group in groups], intercept, class_totals)


def _build_bins(
    column_index: int,
    bins: ColumnBins,
    masks: Sequence[BinMask],
    points: _Points,
    counts: Counts,
    max_conditions: int,
) -> tuple[LearnedRule, ...]:
    """Return one rule per mask, in reading order. The last one is the ELSE."""
    if bins.range_count:
        order = sorted(range(len(masks)), key=lambda index: masks[index] & bins.range_mask)
    else:
        order = sorted(range(len(masks)), key=lambda index: points[index].tolist())
        # The ELSE also takes unseen categories.
        pooled_mask = bins.has_pooled_bin << bins.category_bin_count
        last = max(
            order,
            key=lambda index: (
                masks[index] & pooled_mask,
                masks[index].bit_count(),
                counts[index].sum(),
            ),
        )
        order.sort(key=lambda index: index == last)
    rules = []
    for index in order:
        mask = masks[index]
        if bins.count_conditions(mask) > max_conditions:
            mask |= (mask & -mask) - 1  # The earlier rules take the rows below the lower bound.
        path = {} if index == order[-1] else {column_index: mask}
        rules.append(_build_rule(path, points[index], counts[index]))
    return tuple(rules)


def _convert_to_points(weights: Float64Array, scale: ScoreScale) -> Float64Array:
    """Return unrounded points, in which the intercept excludes the odds at the base score."""
    points = weights / scale.slope
    if weights.shape[1] == 1:
        points[0] -= math.log(scale.odds) / scale.slope
    return points


def _round_points(exact_points: Float64Array) -> _Points:
    """Round each row. With several scores, only differences matter, so its median becomes 0."""
    if (score_count := exact_points.shape[1]) > 1:
        exact_points = exact_points - np.sort(exact_points)[:, [(score_count - 1) // 2]]
    return np.rint(exact_points).astype(np.int64)


def _center_points(points: _Points, fractions: Float64Array) -> _Points:
    """Shift `points` to a weighted mean near 0, at which no bin has 0 points."""
    points = points - np.rint(fractions @ points).astype(np.int64)
    shifts = (sign * distance for distance in count() for sign in (1, -1))
    return next(points + shift for shift in shifts if (points + shift).any(axis=1).all())


def _prepend_intercept(
    groups: list[LearnedGroup], exact_points: Float64Array, class_totals: Counts
) -> list[LearnedGroup]:
    [points] = _round_points(exact_points[None])
    intercept = LearnedGroup(None, (_build_rule({}, points, class_totals),))
    return [intercept, *groups] if points.any() or not groups else groups


def _build_rule(path: NodePath, points: _Points, counts: Counts) -> LearnedRule:
    return LearnedRule(path, tuple(points.tolist()), tuple(counts.tolist()))
