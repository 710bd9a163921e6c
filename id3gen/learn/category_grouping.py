"""Merge the categories of a high-cardinality column into a few groups with similar classes.

A node or a sample has too few rows to sort hundreds of categories, and each listed category would
have to pay its own penalty. Groups are estimated once, from all rows, and count as one category.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, ColumnBins
from id3gen.learn.category_screening import MIN_Z_SCORE, compute_z_score, estimate_design_effect
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower, ignore_progress
from id3gen.learn.input_binning import BinnedInputs
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.pruning import PruningPenalties, converge_penalties
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import TrainingSource
from id3gen.learn.tree import TreeNode
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT

_MAX_GROUP_COUNT = 12
_MIN_GROUP_WIDTH = 0.5
"""In standard deviations of the categories' effects."""
_MIN_RELIABILITY = 0.7
"""The fraction of the differences between groups that must be expected to hold on new rows."""
_MAX_ROWS_PER_CATEGORY = 2000
"""With more rows on average, each category pays for itself."""
_EM_ITERATION_COUNT = 60
_CENTER_PRIOR = 0.01
_TRIAL_DEPTH = 6


def group_categories(source: TrainingSource, inputs: BinnedInputs) -> BinnedInputs:
    """Return `inputs` with a bin per group, unless a small tree fits as well without groups.

    It does if categories with similar classes overall differ in combination with another column.
    """
    columns = tuple(
        _group_column(bins, inputs.histogram[inputs.layout.get_slice(index)])
        for index, bins in enumerate(inputs.layout.columns)
    )
    if columns == inputs.layout.columns:
        return inputs
    layout = BinLayout(columns)
    ungrouped_tree = _grow_trial_tree(source, inputs.layout, inputs.class_totals)
    if ungrouped_tree.is_nearly_exact() or (
        ungrouped_tree.sum_leaf_losses()
        <= _grow_trial_tree(source, layout, inputs.class_totals).sum_leaf_losses()
    ):
        return inputs
    [histogram] = source.create_histogram_builder(layout).build_path_histograms([{}])
    return replace(inputs, layout=layout, histogram=histogram)


def _grow_trial_tree(source: TrainingSource, layout: BinLayout, class_totals: Counts) -> TreeNode:
    builder, objective = source.create_histogram_builder(layout), Objective(layout, class_totals)
    grower = Grower(builder, objective, LearnOptions(), objective.cell_count, 0, ignore_progress)
    root = grower.create_root({}, class_totals)
    penalties = PruningPenalties.from_loss(root.loss, objective, 1.0)
    grower.grow_subtrees([root], penalties.per_condition, _TRIAL_DEPTH)
    converge_penalties(root, objective, 1.0, penalties)
    return root


def _group_column(bins: ColumnBins, histogram: Counts) -> ColumnBins:
    category_count = len(bins.categories)
    if category_count <= MAX_UNPOOLED_VALUE_COUNT:
        return bins
    counts = histogram[:category_count] / estimate_design_effect(bins, histogram)
    has_large_categories = counts.sum() > _MAX_ROWS_PER_CATEGORY * category_count
    if has_large_categories or compute_z_score(counts) < MIN_Z_SCORE:
        return bins
    groups = _find_groups(counts)
    return bins if groups is None else replace(bins, groups=groups)


def _find_groups(counts: Counts) -> NDArray[np.intp] | None:
    """Return the group of each category, or None if groups would mostly fit noise."""
    counts = counts[:, counts.any(axis=0)]
    totals, class_fractions = counts.sum(axis=1, keepdims=True), counts.sum(axis=0) / counts.sum()
    deviations = (counts / totals - class_fractions) / np.sqrt(class_fractions)
    _, strengths, axes = np.linalg.svd(np.sqrt(totals) * deviations, full_matrices=False)
    # Pure noise gives the strongest axis about this sum of squares (Marchenko-Pastur).
    noise = (math.sqrt(len(counts) - 1) + math.sqrt(len(class_fractions) - 2)) ** 2
    axes, excesses = axes[strengths**2 > noise], strengths[strengths**2 > noise] ** 2 - noise
    signal_ratios = totals * excesses / (totals.sum() - (totals**2).sum() / totals.sum())
    observed = deviations @ axes.T
    effects = observed * signal_ratios / (signal_ratios + 1)
    if (totals * effects**2).sum() <= _MIN_RELIABILITY * (totals * effects * observed).sum():
        return None
    # That shrinkage assumes normal effects. If they are clustered, it would divide each cluster.
    fractions = _estimate_class_fractions(counts, _quantize_effects(effects, totals))
    effects = (fractions - class_fractions) / np.sqrt(class_fractions) @ axes.T
    return _quantize_effects(effects, totals)


def _estimate_class_fractions(counts: Counts, groups: NDArray[np.intp]) -> Float64Array:
    """Fit a mixture by EM, starting from `groups`, and return each category's posterior mean."""
    memberships = np.eye(groups.max() + 1)[groups].T
    for _ in range(_EM_ITERATION_COUNT):
        centers = memberships @ counts + _CENTER_PRIOR
        centers /= centers.sum(axis=1, keepdims=True)
        log_likelihoods = np.log(centers) @ counts.T
        memberships = memberships.sum(axis=1, keepdims=True) + _CENTER_PRIOR
        memberships = memberships * np.exp(log_likelihoods - log_likelihoods.max(axis=0))
        memberships /= memberships.sum(axis=0)
    return memberships.T @ centers


def _quantize_effects(effects: Float64Array, totals: Counts) -> NDArray[np.intp]:
    """Return each category's cell in the finest grid that has at most _MAX_GROUP_COUNT in use."""
    width = _MIN_GROUP_WIDTH * math.sqrt((totals * effects**2).sum() / totals.sum())
    while True:
        cells, groups = np.unique(np.rint(effects / width).astype(int), axis=0, return_inverse=True)
        if len(cells) <= _MAX_GROUP_COUNT:
            return groups
        width *= 1.1
