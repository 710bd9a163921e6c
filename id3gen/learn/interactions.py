"""Find pairs of columns that predict the class together although neither does alone, as in XOR."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from id3gen.learn.binning import BinLayout, BinMask, ColumnBins, NodePath, pack_mask, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower
from id3gen.learn.lookahead import (
    apply_cheaper_splits,
    iter_significant_nodes,
    try_split_in_nodes,
    try_split_in_subtree,
)
from id3gen.learn.pair_counts import MAX_GROUPS, BinGrouping, group_bins
from id3gen.learn.pruning import PruningPenalties, prune_tree
from id3gen.learn.split_ranking import build_branch_masks
from id3gen.learn.split_search import LEFT, RIGHT, SEPARATE
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.tree import Split, TreeNode

_MIN_ROW_COUNT = 50
_SAMPLE_SIZE = 16_000
_MIN_SAMPLED_BINS = 16
_MIN_MAIN_EFFECT_GAIN = 100.0
"""In bits x rows. Greedy growth finds the interactions of a column with this marginal gain."""
_MAX_COLUMNS = 160
_MAX_PAIR_CELLS = 2**23
_MAX_PAIRS_PER_NODE = 3
_MAX_SCREENED_SEGMENTS = 4
_MIN_SEGMENT_LOSS_FRACTION = 0.1
"""A segment is screened separately if it has this fraction of the loss of all segments."""
_MIN_SEGMENT_ENTROPY = 0.3
"""In nats per row. Below it, the classes are too unequal to hide a strong interaction."""
_MIN_RELATIVE_GAIN = 0.05
"""An interaction must add this fraction of the gain that the node's subtree already has."""
_SIGNIFICANCE_LEVEL = 0.005
"""For all pairs of a node together. The tail bound is loose, so the actual rate is far lower."""
_MAX_ALTERNATIONS = 6
_MAX_EXHAUSTIVE_ROW_COUNT = 200_000
"""A larger node tries a pair only at its top, since each other level costs a whole growth."""
_MAX_HOISTED_GAIN_RATIO = 0.25
_MIN_RELEVANT_GAIN = 9.0
"""In nats above the chance gain."""


class _ColumnTest(NamedTuple):
    column_index: int
    left_mask: BinMask


type _TestPair = Sequence[_ColumnTest]


def apply_interactions(root: TreeNode, grower: Grower, penalties: PruningPenalties) -> bool:
    """Split on each hidden interaction that lowers the tree's cost. Return whether any does."""
    if len(grower.objective.layout.columns) < 2 or root.histogram is None:
        return False
    is_changed = _apply_in_nodes([root], [root.histogram], grower, penalties)
    segments = [node for node, is_segment in iter_significant_nodes(root) if is_segment]
    segments.sort(key=lambda node: -node.loss)
    min_loss = _MIN_SEGMENT_LOSS_FRACTION * sum(node.loss for node in segments)
    segments = [
        node
        for node in segments[:_MAX_SCREENED_SEGMENTS]
        if node.parent
        and node.loss >= min_loss
        and node.row_count - node.counts.max() >= _MIN_ROW_COUNT / 2
        and node.log_loss >= _MIN_SEGMENT_ENTROPY * node.row_count
    ]
    if segments:
        histograms = list(grower.build_histograms(segments))
        grower.rank_splits(segments, histograms)  # A trial may have stored too few gains.
        is_changed |= _apply_in_nodes(segments, histograms, grower, penalties)
    return is_changed


def _apply_in_nodes(
    nodes: Sequence[TreeNode],
    histograms: Sequence[Counts],
    grower: Grower,
    penalties: PruningPenalties,
) -> bool:
    layout = grower.objective.layout
    groupings = {
        node: grouping
        for node, histogram in zip(nodes, histograms, strict=True)
        if node.row_count >= _MIN_ROW_COUNT
        and len((grouping := _build_grouping(node, histogram, layout)).group_by_bin) > 1
    }
    if not groupings:
        return False
    is_changed = False
    all_counts = grower.histogram_builder.count_pairs(list(groupings.values()))
    for (node, grouping), pair_counts in zip(groupings.items(), all_counts, strict=True):
        tree_gain = node.log_loss - sum(leaf.log_loss for leaf in node.list_leaves())
        min_row_gain = _MIN_RELATIVE_GAIN * tree_gain / node.row_count
        pairs = [
            _fit_tests(node.path, first, grouping.build_group_masks(first), second, grower)
            for first, second in _find_hidden_pairs(grouping, pair_counts, min_row_gain)
        ]
        is_exhaustive = node.row_count <= _MAX_EXHAUSTIVE_ROW_COUNT
        is_costly = pairs and is_exhaustive and not grower.is_small_table
        trial_grower = _select_relevant_columns(node, pairs, grower) if is_costly else grower
        if _try_pairs(pairs, trial_grower, penalties, node):
            _hoist_segment_split(node, pairs, trial_grower, penalties)
            if is_costly:
                _regrow_leaves(node, grower, penalties)
            is_changed = True
    return is_changed


def _try_pairs(
    pairs: Sequence[_TestPair], grower: Grower, penalties: PruningPenalties, node: TreeNode
) -> bool:
    """Try each of `pairs` in the subtree of `node`. Return whether any lowers its cost."""
    is_changed = False
    for pair in pairs:
        iter_splits = partial(_iter_splits, pair, grower.objective.layout)
        if node.row_count <= _MAX_EXHAUSTIVE_ROW_COUNT:
            is_changed |= try_split_in_subtree(node, iter_splits, grower, penalties)
        else:
            is_changed |= try_split_in_nodes([node], iter_splits, grower, penalties)
    return is_changed


def _select_relevant_columns(node: TreeNode, pairs: Sequence[_TestPair], grower: Grower) -> Grower:
    """Return a grower for the trials of `pairs`, each of which grows the subtree of `node` again.

    It omits the columns that have only chance gains in the subtree and in each pair's quadrants.
    """
    layout, relevant = grower.objective.layout, find_relevant_columns(node)
    for pair in pairs:
        paths = [node.path]
        for index, left_mask in pair:
            relevant.add(index)
            masks = (left_mask, ~left_mask)
            paths = [layout.narrow_path(path, index, mask) for path in paths for mask in masks]
        histograms = list(grower.histogram_builder.build_path_histograms(paths))
        class_counts = [histogram[layout.get_slice(0)].sum(axis=0) for histogram in histograms]
        quadrants = list(map(grower.create_root, paths, class_counts, strict=True))
        grower.rank_splits(quadrants, histograms)
        relevant.update(*map(find_relevant_columns, quadrants))
    return grower.select_columns(relevant)


def find_relevant_columns(root: TreeNode) -> set[int]:
    """Return the columns that the subtree tests, or that gain more than chance in some node."""
    relevant = {node.split.column_index for node in root.iter_nodes() if node.children}
    for node in root.iter_nodes(include_pruned=True):
        if node.gains is not None and node.chance_gains is not None:
            excess_gains = node.gains * node.row_count * math.log(2) - node.chance_gains
            relevant.update(np.flatnonzero(excess_gains > _MIN_RELEVANT_GAIN).tolist())
    return relevant


def _regrow_leaves(node: TreeNode, grower: Grower, penalties: PruningPenalties) -> None:
    """Let the columns that the trials omitted split the leaves of `node`."""
    prune_tree(node, penalties)
    for leaf in (leaves := node.list_leaves()):
        leaf.branches = []
    compute_split_cost = penalties.compute_split_cost
    grower.grow_subtrees(leaves, penalties.per_condition, compute_split_cost=compute_split_cost)
    prune_tree(node, penalties)


def _hoist_segment_split(
    node: TreeNode, pairs: Sequence[_TestPair], grower: Grower, penalties: PruningPenalties
) -> None:
    """Try the strongest other column above `pairs`, which may interact in only one segment.

    Such a column may have no gain until the pair is split, and is then tested in every quadrant.
    """
    layout, builder = grower.objective.layout, grower.histogram_builder
    pair_columns = {test.column_index for pair in pairs for test in pair}
    nodes_by_column: dict[int, list[TreeNode]] = {}
    for other in node.iter_nodes():
        if other.children and other.split.column_index not in pair_columns:
            nodes_by_column.setdefault(other.split.column_index, []).append(other)

    def sum_gains(column_index: int) -> float:
        nodes = nodes_by_column[column_index]
        return sum(other.loss - sum(child.loss for child in other.children) for other in nodes)

    column_index = max(nodes_by_column, key=sum_gains, default=None)
    if column_index is None or len(nodes_by_column[column_index]) < 2:
        return
    column_histograms = builder.build_histograms(
        nodes_by_column[column_index], layout.select_columns([column_index])
    )
    left_mask = _find_left_mask(layout.columns[column_index], column_histograms)
    if node.row_count > _MAX_EXHAUSTIVE_ROW_COUNT and not _has_unequal_gains(
        column_histograms, left_mask
    ):
        return
    [histogram] = grower.build_histograms([node])
    splits = _iter_splits([_ColumnTest(column_index, left_mask)], layout, node, histogram)
    candidates = [(node, split, histogram) for split in splits]
    # The AUC reward is summed per split, so it would favor the longer of two equivalent trees.
    penalties = penalties._replace(auc_reward=0.0)
    try_pairs = partial(_try_pairs, pairs, grower, penalties)
    apply_cheaper_splits(candidates, grower, penalties, improve_subtree=try_pairs)


def _has_unequal_gains(histograms: Counts, left_mask: BinMask) -> bool:
    """Return whether the parts of [part, bin, class] `histograms` differ on only one side."""
    is_left = unpack_mask(left_mask, histograms.shape[1])
    row_gains = []
    for is_member in (is_left, ~is_left):
        counts = histograms[:, is_member].sum(axis=1)
        gain = compute_entropy_loss(counts.sum(axis=0)) - compute_entropy_loss(counts).sum()
        row_gains.append(float(gain / max(counts.sum(), 1)))
    return min(row_gains) < _MAX_HOISTED_GAIN_RATIO * max(row_gains)


def _build_grouping(node: TreeNode, histogram: Counts, layout: BinLayout) -> BinGrouping:
    """Group the bins of the columns to screen. A monotonic column cannot reverse its effect."""
    bin_totals = histogram.sum(axis=1)
    totals_by_column = [bin_totals[layout.get_slice(index)] for index in range(len(layout.columns))]
    gains = np.zeros(len(layout.columns)) if node.gains is None else np.nan_to_num(node.gains)
    max_group_count = math.isqrt(_MAX_PAIR_CELLS // len(node.counts))
    column_count = min(_MAX_COLUMNS, max_group_count // MAX_GROUPS)
    group_by_bin = {
        index: groups
        for index in sorted(np.argsort(-gains, kind="stable")[:column_count].tolist())
        if not (bins := layout.columns[index]).monotonic_direction
        and (groups := group_bins(totals_by_column[index], bins.range_count)).any()
    }
    path = _build_sample_path(node, histogram, totals_by_column, gains, layout)
    return BinGrouping(layout, path, group_by_bin)


def _build_sample_path(
    node: TreeNode,
    histogram: Counts,
    totals_by_column: Sequence[Counts],
    gains: Float64Array,
    layout: BinLayout,
) -> NodePath:
    """Narrow the path of `node` to about _SAMPLE_SIZE rows, which every source selects alike.

    It keeps every nth bin of the columns with many bins, and then, of each column with a main
    effect, the bin with the highest loss.
    """
    path, row_count = node.path, node.row_count
    if row_count < 2 * _SAMPLE_SIZE:
        return path
    sampled_indexes = set()
    for index in np.argsort([totals.max() for totals in totals_by_column], kind="stable").tolist():
        totals = totals_by_column[index]
        nonempty = np.flatnonzero(totals)
        stride = min(int(row_count / _SAMPLE_SIZE), len(nonempty) // _MIN_SAMPLED_BINS)
        if stride > 1 and totals.max() < node.row_count / _MIN_SAMPLED_BINS:
            kept = nonempty[stride // 2 :: stride]
            path = layout.narrow_path(
                path, index, sum(1 << bin_index for bin_index in kept.tolist())
            )
            row_count *= totals[kept].sum() / node.row_count
            sampled_indexes.add(index)
    for index in np.argsort(-gains, kind="stable").tolist():
        if gains[index] * node.row_count < _MIN_MAIN_EFFECT_GAIN:
            break
        bin_index = int(compute_entropy_loss(histogram[layout.get_slice(index)]).argmax())
        kept_count = row_count * totals_by_column[index][bin_index] / node.row_count
        if kept_count > _SAMPLE_SIZE / 2 and index not in sampled_indexes:
            path, row_count = layout.narrow_path(path, index, 1 << bin_index), kept_count
    return path


def _find_hidden_pairs(
    grouping: BinGrouping, pair_counts: Counts, min_row_gain: float
) -> list[tuple[int, int]]:
    """Return the pairs whose joint gain is significantly above, and twice, their marginal gains."""
    starts, column_indexes = grouping.offsets[:-1], list(grouping.group_by_bin)

    def sum_blocks(values: Float64Array) -> Float64Array:
        return np.add.reduceat(np.add.reduceat(values, starts, axis=0), starts, axis=1)

    class_totals = pair_counts[: starts[1], : starts[1]].sum((0, 1))
    free_class_count = max(1, np.count_nonzero(class_totals) - 1)
    gains = compute_entropy_loss(class_totals) - sum_blocks(compute_entropy_loss(pair_counts))
    cell_counts = sum_blocks(np.sign(pair_counts @ np.ones(len(class_totals))))
    # On the diagonal, a column is paired with itself.
    marginal_gains = np.add.outer(gains.diagonal(), gains.diagonal())
    marginal_freedom = np.add.outer(cell_counts.diagonal(), cell_counts.diagonal()) - 2
    freedom = np.maximum(cell_counts - 1 - marginal_freedom, 1) * free_class_count
    excess_gains = gains - marginal_gains - freedom / 2
    log_test_count = math.log(math.comb(len(starts), 2) / _SIGNIFICANCE_LEVEL)
    # This is the Laurent-Massart bound on a chi-squared statistic, which is twice the gain.
    margins = excess_gains - np.sqrt(freedom * log_test_count) - log_test_count
    is_hidden = excess_gains > marginal_gains - marginal_freedom * free_class_count / 2
    is_large = excess_gains > min_row_gain * class_totals.sum()
    rows, columns = np.nonzero(np.tril((margins > 0) & is_hidden & is_large, -1))
    return [
        (column_indexes[columns[index]], column_indexes[rows[index]])
        for index in np.argsort(-margins[rows, columns], kind="stable")[:_MAX_PAIRS_PER_NODE]
    ]


def compute_entropy_loss(counts: Counts) -> Float64Array:
    """Return row count x entropy, in nats, over the last axis of `counts`."""
    totals = counts @ np.ones(counts.shape[-1])
    class_terms = (counts * np.log(np.maximum(counts, 1e-300))) @ np.ones(counts.shape[-1])
    return np.asarray(totals * np.log(np.maximum(totals, 1e-300)) - class_terms)


def _fit_tests(
    path: NodePath, first_index: int, masks: Sequence[BinMask], second_index: int, grower: Grower
) -> _TestPair:
    """Alternately fit each column's binary test, given the partition `masks` of the other."""
    layout, left_masks = grower.objective.layout, dict[int, BinMask]()
    for _ in range(_MAX_ALTERNATIONS):
        paths = [layout.narrow_path(path, first_index, mask) for mask in masks]
        histograms = grower.histogram_builder.build_path_histograms(
            paths, layout.select_columns([second_index])
        )
        bins = layout.columns[second_index]
        left_mask = _find_left_mask(bins, histograms)
        if left_masks.get(second_index) == left_mask:
            break
        left_masks[second_index], masks = left_mask, (left_mask, bins.full_mask & ~left_mask)
        first_index, second_index = second_index, first_index
    return [_ColumnTest(*test) for test in sorted(left_masks.items())]


def _find_left_mask(bins: ColumnBins, histograms: Counts) -> BinMask:
    """Return one side of the test with the lowest total loss in [part, bin, class] `histograms`."""
    if bins.range_count:
        ranges, specials = np.split(np.arange(bins.bin_count), [bins.range_count])
        orderings = [np.r_[ranges, specials], np.r_[specials, ranges]]
    else:
        # Categories are ordered along the main direction in which their classes deviate.
        totals = histograms.sum(axis=2, keepdims=True)
        part_counts = histograms.sum(axis=1, keepdims=True)
        fractions = part_counts / np.maximum(part_counts.sum(axis=2, keepdims=True), 1e-9)
        residuals = np.hstack(list(histograms - totals * fractions))
        scales = np.sqrt(totals.sum(axis=0) + 1)
        direction = np.linalg.svd(residuals / scales, full_matrices=False).U[:, 0]
        orderings = [np.argsort(np.round(direction / scales[:, 0], 12), kind="stable")]
    candidates = []
    for ordering in orderings:
        left = histograms[:, ordering].cumsum(axis=1)
        losses = compute_entropy_loss(left) + compute_entropy_loss(left[:, -1:] - left)
        cut_losses = losses.sum(axis=0)[:-1].round(6)
        is_left = np.isin(np.arange(bins.bin_count), ordering[: cut_losses.argmin() + 1])
        candidates.append((cut_losses.min(), pack_mask(is_left if is_left[0] else ~is_left)))
    return min(candidates)[1]


def _iter_splits(
    tests: Sequence[_ColumnTest], layout: BinLayout, node: TreeNode, node_histogram: Counts
) -> Iterator[Split]:
    """Yield the split of `node` by the first of `tests` that divides its rows."""
    for column_index, left_mask in tests:
        bins, histogram = (
            layout.columns[column_index],
            node_histogram[layout.get_slice(column_index)],
        )
        sides = np.where(unpack_mask(left_mask, bins.bin_count), LEFT, RIGHT).astype(np.uint8)
        sides[bins.range_count : bins.range_count + len(bins.codes)] = SEPARATE
        sides *= histogram.any(axis=1)
        regular_sides = sides[: bins.range_count or None]
        if LEFT in regular_sides and RIGHT in regular_sides:
            allowed_mask = layout.get_allowed_mask(node.path, column_index)
            yield Split(column_index, build_branch_masks(bins, allowed_mask, sides, histogram))
            return
