"""--bag: average ID3 trees of bootstrap samples into points, calibrated out of bag."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.base.gc_control import pause_gc
from id3gen.base.text_format import format_list
from id3gen.learn.bag_calibration import fit_calibration
from id3gen.learn.bag_screening import select_informative_columns
from id3gen.learn.binning import BinLayout
from id3gen.learn.bootstrap_trees import (
    RandomizedGrower,
    TreeLimits,
    find_leaf_indexes,
    grow_bootstrap_tree,
)
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import ProgressCallback, ignore_progress
from id3gen.learn.leaf_estimates import PRIOR_ROW_COUNTS, LeafEstimator, build_leaf_estimators
from id3gen.learn.memory_source import MemoryHistogramBuilder, MemorySource, hash_rows
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.point_model import LearnedGroup, LearnedPoints, LearnedRule
from id3gen.learn.point_scaling import PointConverter, estimate_intercepts
from id3gen.learn.rule_bytes import create_byte_estimator
from id3gen.learn.search_sample import (
    count_classes,
    describe_sample,
    resolve_min_rows,
    select_search_source,
)
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import HistogramBuilder, TrainingSource
from id3gen.learn.tree import TreeNode
from id3gen.learn.weights import WEIGHT_RESOLUTION
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import MAX_RULES

_MAX_RULE_COUNT = MAX_RULES - 1000
_MAX_BYTE_COUNT = 28 * 2**20
"""Both are below the limits of a rule file, which leaves room for typed rules."""
_MAX_LEAF_COUNT = 500
"""Per tree, unless --max-rules is set."""
_ROWS_PER_MIN_LEAF = 8
"""The mean leaf has at most this many times the minimum row count, which limits wasted growth."""
_SCREENING_TREE_COUNT = 10
_MAX_EXPANDED_ROW_COUNT = 100_000
_MIN_SIGNIFICANCE_ROW_COUNT = 50
_MIN_LOG_LOSS_REDUCTION = 2.0
"""Out of bag. A bag that achieves less is no better than chance, at about p < 0.05."""


class OutOfBagScores(NamedTuple):
    """Each row's scores from the trees that were grown without it."""

    scores: NDArray[np.int64]
    """[row, score]."""
    labels: NDArray[np.int32]
    weights: Float64Array


@dataclass(frozen=True, eq=False)
class _BaggedTree:
    root: TreeNode
    estimator: LeafEstimator


@pause_gc()
def learn_bag(
    source: TrainingSource,
    layout: BinLayout,
    options: LearnOptions,
    positive_index: int,
    file_fraction: float,
    report_progress: ProgressCallback,
) -> tuple[LearnedPoints, OutOfBagScores]:
    """Grow the trees on `source` or a sample of it, and count their leaves in all of `source`.

    The trees may use `file_fraction` of the rules and bytes that a rule file can have.
    """
    max_leaf_count = _compute_max_leaf_count(options, int(_MAX_RULE_COUNT * file_fraction))
    sample = select_search_source(source, layout, options)
    assert isinstance(sample, MemorySource)
    options = resolve_min_rows(options, sample, layout, is_sample=sample is not source)
    messages = list(describe_sample(sample, source))
    column_indexes = _screen_columns(sample, layout, options, positive_index)
    if noise_names := [
        format_name(bins.profile.name)
        for index, bins in enumerate(layout.columns)
        if index not in column_indexes
    ]:
        messages.append(f"Left out as no better than chance: {format_list(noise_names, 20)}.")
    layout = BinLayout(tuple(layout.columns[index] for index in column_indexes))
    limits = TreeLimits(
        max_leaf_count,
        options.min_row_count,
        _MAX_BYTE_COUNT * file_fraction / (options.bag or 1),
        create_byte_estimator(layout, source.classes),
    )
    builder = _prepare_rows(sample, layout)
    table_builder = builder if sample is source else source.create_histogram_builder(layout)
    class_totals = count_classes(table_builder)
    weights = np.ones(len(builder.labels)) if builder.weights is None else builder.weights
    row_counts = np.eye(builder.class_count)[builder.labels] * weights[:, None]

    candidates: list[list[_BaggedTree]] = [[] for _ in PRIOR_ROW_COUNTS]
    log_odds_sums = np.zeros((len(candidates), *row_counts.shape))
    tree_counts = np.zeros(len(row_counts))
    grown_trees = _iter_trees(builder, options, positive_index, limits, report_progress)
    for root, rows in grown_trees:
        leaf_indexes = find_leaf_indexes(root, builder)
        leaf_counts = _count_leaves(root, table_builder, leaf_indexes, table_builder is builder)
        estimators = build_leaf_estimators(root, leaf_counts, layout, positive_index)
        for index, estimator in enumerate(estimators):
            leaf_nodes = estimator.leaf_nodes[leaf_indexes[rows]]
            log_odds_sums[index, rows] += estimator.compute_log_odds(leaf_nodes, row_counts[rows])
            candidates[index].append(_BaggedTree(root, estimator))
        tree_counts[rows] += 1

    rows = np.flatnonzero(tree_counts)
    means = log_odds_sums[:, rows] / tree_counts[rows, None]
    calibrations = [fit_calibration(mean_log_odds, row_counts[rows]) for mean_log_odds in means]
    best_index = int(np.argmax([each.log_loss_reduction for each in calibrations]))
    trees, mean_log_odds = candidates[best_index], means[best_index]
    slope, intercepts, log_loss_reduction = calibrations[best_index]
    if weights.sum() < _MIN_SIGNIFICANCE_ROW_COUNT:
        slope, intercepts = 1.0, estimate_intercepts(class_totals)
    elif slope <= 0 or log_loss_reduction < _MIN_LOG_LOSS_REDUCTION:
        slope, intercepts, trees = 0.0, estimate_intercepts(class_totals), []
        messages.append("Left out the trees, which do no better than chance out of bag.")

    converter = PointConverter(options, positive_index)
    groups = _round_trees(trees, builder, converter, slope, column_indexes)
    intercept = converter.build_intercept(intercepts, class_totals)
    tree_points = np.rint(converter.convert_log_odds(slope * mean_log_odds)).astype(np.int64)
    scores = options.base_score + tree_points + intercept.rules[0].points
    return (
        LearnedPoints((intercept, *groups), tuple(class_totals.tolist()), tuple(messages)),
        OutOfBagScores(scores, builder.labels[rows], weights[rows]),
    )


def _compute_max_leaf_count(options: LearnOptions, max_rule_count: int) -> int:
    """Return the limit per tree. One of the rules is the intercept."""
    tree_count, rule_limit = options.bag or 1, min(options.max_rules or math.inf, max_rule_count)
    max_leaf_count = int(rule_limit - 1) // tree_count
    if max_leaf_count < 2:
        remedy = "raise --max-rules" if rule_limit < max_rule_count else "use --boost"
        raise Id3genError(
            f"--bag {tree_count} needs {2 * tree_count + 1:,} rules, two per tree and the "
            f"intercept, but the limit is {rule_limit:,}. Lower --bag, or {remedy}."
        )
    return max_leaf_count if options.max_rules else min(max_leaf_count, _MAX_LEAF_COUNT)


def _screen_columns(
    sample: MemorySource, layout: BinLayout, options: LearnOptions, positive_index: int
) -> list[int]:
    """Return the indexes of the columns that prove informative in a preliminary bag."""
    builder, options = (
        _prepare_rows(sample, layout),
        copy.replace(options, bag=_SCREENING_TREE_COUNT),
    )
    if count_classes(builder).sum() < _MIN_SIGNIFICANCE_ROW_COUNT:
        return list(range(len(layout.columns)))
    limits = TreeLimits(_MAX_LEAF_COUNT, options.min_row_count, math.inf, lambda _: 0)
    trees = _iter_trees(builder, options, positive_index, limits, ignore_progress)
    return select_informative_columns(trees, builder)


def _prepare_rows(sample: MemorySource, layout: BinLayout) -> MemoryHistogramBuilder:
    """Return the rows to draw from, in an order that depends only on their content.

    A row whose weight is a frequency is repeated, so that a draw takes only part of it.
    """
    builder = sample.create_histogram_builder(layout)
    weights = builder.weights
    weight_bits = [] if weights is None else [weights.view(np.uint64)]
    rows = np.argsort(hash_rows([builder.labels.view(np.uint32), *weight_bits, *builder.cells]))
    if weights is not None and (weights == np.floor(weights)).all():
        max_repeat_count = max(1, _MAX_EXPANDED_ROW_COUNT // len(rows))
        # A power of two up to WEIGHT_RESOLUTION divides a weight exactly.
        limits = np.minimum(weights, min(max_repeat_count, WEIGHT_RESOLUTION))
        repeat_counts = 2 ** np.log2(limits).astype(np.intp)
        rows, weights = rows.repeat(repeat_counts[rows]), weights / repeat_counts
    sorted_builder = MemoryHistogramBuilder(sample.table.take_rows(rows), layout)
    sorted_builder.weights = None if weights is None else weights[rows]
    return sorted_builder


def _iter_trees(
    builder: MemoryHistogramBuilder,
    options: LearnOptions,
    positive_index: int,
    limits: TreeLimits,
    report_progress: ProgressCallback,
) -> Iterator[tuple[TreeNode, NDArray[np.intp]]]:
    """Yield each tree's root, and the rows that are not in its bootstrap sample."""
    tree_count, row_count = options.bag or 1, len(builder.labels)
    objective = Objective(builder.layout, count_classes(builder), options.balanced)
    min_rows = max(limits.min_row_count, row_count // (_ROWS_PER_MIN_LEAF * _MAX_LEAF_COUNT))
    options = copy.replace(options, min_rows=min_rows or None)
    for tree_index in range(tree_count if builder.layout.columns else 0):
        report_progress("Growing the trees", tree_index / tree_count)
        generator = np.random.Generator(np.random.PCG64(tree_index))
        rows = np.sort((generator.random(row_count) * row_count).astype(np.uint32))
        grower = RandomizedGrower(
            builder, objective, options, 0, positive_index, ignore_progress, generator
        )
        is_out_of_bag = np.bincount(rows, minlength=row_count) == 0
        root = grow_bootstrap_tree(grower, rows, limits)
        yield root, np.flatnonzero(is_out_of_bag)


def _count_leaves(
    root: TreeNode, builder: HistogramBuilder, leaf_indexes: NDArray[np.intp], is_routed: bool
) -> Counts:
    """Return [leaf, class] counts. If `is_routed`, `leaf_indexes` are those of `builder`'s rows."""
    leaves = root.list_leaves()
    if not isinstance(builder, MemoryHistogramBuilder):
        return builder.count_first_matches([leaf.path for leaf in leaves])
    if not is_routed:
        leaf_indexes = find_leaf_indexes(root, builder)
    cells = leaf_indexes * builder.class_count + builder.labels
    counts = np.bincount(cells, builder.weights, len(leaves) * builder.class_count)
    return counts.astype(np.float64).reshape(len(leaves), -1)


def _round_trees(
    trees: Sequence[_BaggedTree],
    builder: MemoryHistogramBuilder,
    converter: PointConverter,
    slope: float,
    column_indexes: Sequence[int],
) -> list[LearnedGroup]:
    """Return a group per tree, whose points are its share of the mean log-odds times `slope`.

    Among many trees, a share is below one point. Each leaf therefore also takes the mean rounding
    error that earlier trees left in its rows. `column_indexes` maps the columns of `builder` to
    those of the returned paths.
    """
    groups, factor = [], slope / max(1, len(trees))
    errors = converter.convert_log_odds(np.zeros((len(builder.labels), builder.class_count)))
    for number, tree in enumerate(trees, 1):
        estimator, leaf_indexes = tree.estimator, find_leaf_indexes(tree.root, builder)
        leaf_nodes = estimator.leaf_nodes
        exact_points = converter.convert_log_odds(factor * estimator.compute_log_odds(leaf_nodes))
        error_sums = np.column_stack([np.bincount(leaf_indexes, column) for column in errors.T])
        points = exact_points + error_sums / np.bincount(leaf_indexes)[:, None]
        if converter.options.monotone:
            bounds = converter.convert_log_odds(factor * estimator.bounds[leaf_nodes])
            points = points.clip(bounds[:, 0], bounds[:, 1])
        points = np.rint(points)
        errors += (exact_points - points)[leaf_indexes]
        rules = (
            LearnedRule(
                {column_indexes[index]: mask for index, mask in leaf.path.items()},
                tuple(leaf_points),
                tuple(counts),
            )
            for leaf, leaf_points, counts in zip(
                tree.root.list_leaves(),
                points.astype(np.int64).tolist(),
                estimator.node_counts[leaf_nodes].tolist(),
                strict=True,
            )
        )
        groups.append(LearnedGroup(f"Tree {number}", tuple(rules)))
    return groups
