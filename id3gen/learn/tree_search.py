"""Search for the default tree: grow and prune it, then look for what greedy growth misses."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from id3gen.learn.band_patterns import BandPattern, find_band_pattern
from id3gen.learn.binning import MIN_REFINEMENT_FACTOR, BinLayout, refine_bins
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import MAX_DEPTH, Grower
from id3gen.learn.interactions import apply_interactions, find_relevant_columns
from id3gen.learn.lookahead import apply_lookahead, try_split_in_subtree
from id3gen.learn.memory_source import MemoryHistogramBuilder
from id3gen.learn.optimal_tree import find_optimal_tree
from id3gen.learn.pruning import PruningPenalties, converge_penalties, is_significant
from id3gen.learn.tree import TreeNode
lazy from id3gen.learn.monotonic_growth import find_monotonic_tree

_MAX_LOOKAHEAD_WORK_IF_EXACT = 1e9
_MAX_LOOKAHEAD_WORK_IF_NOISY = 5e4
"""In rows x columns x leaves. On noisy tables, the improvements of lookahead rarely generalize."""
_MAX_REFINEMENT_ERROR_RATE = 0.02
"""Below this error rate, all errors may come from bins that contain a true threshold."""
_ERROR_RATE_PER_CLASS = 0.003
"""Each class needs a threshold, which misclassifies up to half of the rows of its bin."""
_MAX_BIN_REFINEMENTS = 5

type GrowerFactory = Callable[[BinLayout], Grower]


class TreeSearchResult(NamedTuple):
    root: TreeNode
    grower: Grower
    penalties: PruningPenalties
    is_significant: bool = True
    """False if the tree was pruned to its root because it was no better than chance."""
    has_interactions: bool = False
    has_bands: bool = False
    """Whether some split divides a column into many bands."""


def grow_classic_tree(grower: Grower) -> TreeSearchResult:
    root = grower.create_root({}, grower.objective.class_totals)
    grower.grow_subtrees([root], 0.0, max_depth=math.inf)
    return TreeSearchResult(root, grower, PruningPenalties(0.0, 0.0))


def search_pruned_tree(
    create_grower: GrowerFactory, layout: BinLayout, lookahead_depth: int
) -> TreeSearchResult:
    tree = _grow_greedy_tree(create_grower(layout))
    # At a low --simplicity, the later searches may replace significant splits to fit noise.
    has_signal = is_significant(tree.root, len(layout.columns))
    tree = _search_interactions(tree)
    tree = _search_bands(tree, create_grower)
    if not tree.has_bands:
        tree = _refine_thresholds(tree, create_grower)
    root, grower = tree.root, tree.grower
    if lookahead_depth and layout.columns and not tree.has_bands:
        max_work = (
            _MAX_LOOKAHEAD_WORK_IF_EXACT if root.is_nearly_exact() else _MAX_LOOKAHEAD_WORK_IF_NOISY
        )
        if len(root.list_leaves()) * grower.table_cell_count <= max_work:
            columns = () if grower.is_small_table else find_relevant_columns(root)
            trial_grower = grower.select_columns(columns) if columns else grower
            apply_lookahead(root, trial_grower, tree.penalties, lookahead_depth)
            tree = _grow_until_converged(tree)
        root = find_optimal_tree(root, grower)
        tree = tree._replace(root=root)
    if root.branches and not (has_signal or is_significant(root, len(layout.columns))):
        if grower.options.simplicity < 1:  # More detail must not give less than the default.
            options = copy.replace(grower.options, simplicity=1.0)
            return search_pruned_tree(
                lambda layout: copy.replace(create_grower(layout), options=options),
                layout,
                lookahead_depth,
            )
        root.set_pruned(True, "no split is better than chance")
        return tree._replace(is_significant=False)
    if grower.options.monotone and (tree.has_bands or not grower.options.compact):
        return tree._replace(root=find_monotonic_tree(root, grower, tree.penalties))
    return tree


def _search_interactions(tree: TreeSearchResult) -> TreeSearchResult:
    if not apply_interactions(tree.root, tree.grower, tree.penalties):
        return tree
    return _grow_until_converged(tree._replace(has_interactions=True))


def _search_bands(tree: TreeSearchResult, create_grower: GrowerFactory) -> TreeSearchResult:
    """Return a tree that splits one column into many bands, or `tree` if that is no better."""
    layout, is_rebinned = tree.grower.objective.layout, False

    def build_root_histogram(other_layout: BinLayout) -> Counts:
        nonlocal is_rebinned
        is_rebinned = True
        builder = create_grower(other_layout).histogram_builder
        return builder.build_path_histograms([{}]).sum(axis=0)

    if pattern := find_band_pattern(tree.root, layout, build_root_histogram):
        columns = list(layout.columns)
        columns[pattern.column_index] = pattern.bins
        if band_tree := _grow_band_tree(pattern, create_grower(BinLayout(tuple(columns)))):
            return band_tree
    # A database keeps only the rows that it binned last.
    if is_rebinned and not isinstance(tree.grower.histogram_builder, MemoryHistogramBuilder):
        return tree._replace(grower=create_grower(layout))
    return tree


def _grow_band_tree(pattern: BandPattern, grower: Grower) -> TreeSearchResult | None:
    tree, objective, options = _grow_greedy_tree(grower), grower.objective, grower.options
    # Narrow bands are worth their conditions only at the lower penalty of the fit that they give.
    remaining_loss = min(tree.root.sum_leaf_losses(), objective.compute_loss(pattern.counts).sum())
    penalties = PruningPenalties.from_loss(remaining_loss, objective, options.simplicity)
    iter_splits = partial(pattern.iter_splits, objective.layout, options.min_row_count)
    if not try_split_in_subtree(tree.root, iter_splits, grower, penalties):
        return None
    return _grow_until_converged(tree._replace(penalties=penalties, has_bands=True))


def _refine_thresholds(tree: TreeSearchResult, create_grower: GrowerFactory) -> TreeSearchResult:
    """Regrow a nearly exact tree with finer bins around its thresholds, while that helps."""
    max_error_rate = max(_MAX_REFINEMENT_ERROR_RATE, _ERROR_RATE_PER_CLASS * len(tree.root.counts))
    for _ in range(_MAX_BIN_REFINEMENTS):
        has_few_errors = tree.root.compute_error_rate() < max_error_rate
        refined_layout = _refine_layout(tree) if has_few_errors else None
        if refined_layout is None:
            break
        previous, tree = tree, _grow_greedy_tree(create_grower(refined_layout))
        if previous.has_interactions:
            tree = _search_interactions(tree)
        if not _may_gain_from_refinement(tree, previous.root.sum_leaf_losses()):
            break
    return tree


def _may_gain_from_refinement(tree: TreeSearchResult, previous_loss: float) -> bool:
    """Return whether the loss converges to 0, or its next drop may pay for a condition per leaf."""
    loss = tree.root.sum_leaf_losses()
    expected_gain = (previous_loss - loss) / MIN_REFINEMENT_FACTOR
    penalty = len(tree.root.list_leaves()) * tree.penalties.per_condition
    return 2 * loss < previous_loss or expected_gain > penalty


def _grow_greedy_tree(grower: Grower) -> TreeSearchResult:
    root = grower.create_root({}, grower.objective.class_totals)
    penalties = PruningPenalties.from_loss(root.loss, grower.objective, grower.options.simplicity)
    grower.grow_subtrees([root], penalties.per_condition, MAX_DEPTH, penalties.compute_growth_cost)
    return _grow_until_converged(TreeSearchResult(root, grower, penalties))


def _grow_until_converged(tree: TreeSearchResult) -> TreeSearchResult:
    """Alternate pruning and growth: a better fit lowers the penalties, which admits more splits."""
    root, grower, growth_penalties = tree.root, tree.grower, tree.penalties
    objective, simplicity = grower.objective, grower.options.simplicity
    while True:
        penalties = converge_penalties(root, objective, simplicity, growth_penalties)
        if penalties.per_condition >= 0.7 * growth_penalties.per_condition:
            return tree._replace(penalties=penalties)
        frontier = [
            node
            for node in root.iter_nodes(include_pruned=True)
            if not node.branches and node.depth < MAX_DEPTH
        ]
        grower.grow_subtrees(frontier, penalties.per_condition)
        growth_penalties = penalties


def _refine_layout(tree: TreeSearchResult) -> BinLayout | None:
    """Return a layout with finer bins near each cut of `tree`, or None if none can be subdivided.

    A true threshold inside a bin appears as a cut at one of that bin's edges.
    """
    layout = tree.grower.objective.layout
    nearby_bins: dict[int, set[int]] = {}
    for node in tree.root.iter_nodes():
        if node.children and (bins := layout.columns[node.split.column_index]).range_count:
            cut = (node.split.masks[0] & bins.range_mask).bit_length()
            if 0 < cut < bins.range_count:
                nearby_bins.setdefault(node.split.column_index, set()).update(
                    range(max(0, cut - 2), min(bins.range_count, cut + 2))
                )
    columns = tuple(
        refine_bins(bins, nearby_bins[column_index]) if column_index in nearby_bins else bins
        for column_index, bins in enumerate(layout.columns)
    )
    return None if columns == layout.columns else BinLayout(columns)
