"""Find a numeric column whose class changes more often than its bins or a greedy tree can follow.

Such a column is segmented into bands by dynamic programming. The bands of each class then form
one branch of a single split, so the pattern takes one level of the tree.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, ColumnBins, pack_mask, refine_bins
from id3gen.learn.column_profile import Counts
from id3gen.learn.interactions import compute_entropy_loss
from id3gen.learn.lookahead import iter_significant_nodes
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.tree import Split, TreeNode

_MIN_BAND_COUNT = 20
_MIN_ROWS_PER_BAND = 4
_MIN_BANDS_PER_STATE = 2
_MIN_SAVED_FRACTION = 0.1
"""Of the log loss of a single rule, after subtracting the code length of the band edges."""
_BINS_PER_BLOCK = 8
_MIN_VARIATION = 0.05
_MIN_PROBED_VARIATION = 0.003
"""Bands that nearly cancel out within each bin still cause this much variation between bins."""
_MIN_Z_SCORE = 5.0
_PROBED_BIN_COUNT = 16
_MIN_ROWS_PER_PROBED_BIN = 1.5 * _MIN_ROWS_PER_BAND
"""Bands cannot cancel out in a bin that is too small for two of them."""
_MIN_SEGMENTED_BIN_COUNT = 4096
_MAX_EDGE_REFINEMENTS = 5
_MAX_BAND_COUNT = 10_000
_MAX_STATE_COUNT = 24
_MAX_ITERATIONS = 5

type RootHistogramFactory = Callable[[BinLayout], Counts]
"""Bins the table by a layout, and returns its [bin, class] counts."""


class BandPattern(NamedTuple):
    column_index: int
    bins: ColumnBins
    """The column's original bins, with an additional edge between each two bands."""
    states: NDArray[np.intp]
    """Per range bin, the index of its band's class distribution."""
    counts: Counts
    """[state, class]."""

    def iter_splits(
        self, layout: BinLayout, min_rows: int, node: TreeNode, node_histogram: Counts
    ) -> Iterator[Split]:
        """Yield the split with one branch per state, special code and missing value."""
        special_count = self.bins.bin_count - self.bins.range_count
        keys = np.r_[self.states, self.states.max() + 1 + np.arange(special_count)]
        totals = np.bincount(keys, node_histogram[layout.get_slice(self.column_index)].sum(axis=1))
        keys[(totals[keys] == 0) | (totals[keys] < min_rows)] = totals.argmax()
        allowed_mask = layout.get_allowed_mask(node.path, self.column_index)
        masks = (pack_mask(keys == key) & allowed_mask for key in dict.fromkeys(keys.tolist()))
        yield Split(self.column_index, tuple(filter(None, masks)))


def find_band_pattern(
    root: TreeNode, layout: BinLayout, build_root_histogram: RootHistogramFactory
) -> BandPattern | None:
    """Return the bands of the column that shows the most class variation between nearby values."""
    if root.histogram is None:
        return None
    columns = {
        index: bins
        for index, bins in enumerate(layout.columns)
        if len(bins.profile.numbers) >= _MIN_BAND_COUNT
        and not bins.is_nominal
        and not bins.monotonic_direction
    }
    scores = {}
    for index, bins in columns.items():
        histogram = root.histogram[layout.get_slice(index)][: bins.range_count]
        scores[index] = _measure_variation(histogram, np.arange(len(histogram)) // _BINS_PER_BLOCK)
    if max(scores.values(), default=0) < _MIN_VARIATION:
        may_hide_bands = _may_hide_bands(root)
        probed_columns = {
            index: bins
            for index, bins in columns.items()
            if (may_hide_bands or scores[index] > _MIN_PROBED_VARIATION)
            and root.row_count >= _MIN_ROWS_PER_PROBED_BIN * bins.range_count
        }
        scores = _probe_bins(probed_columns, build_root_histogram)
    candidates = [index for index, score in scores.items() if score >= _MIN_VARIATION]
    if not candidates:
        return None
    column_index = max(candidates, key=scores.__getitem__)
    is_only_candidate = len(candidates) == 1
    return _fit_bands(column_index, columns[column_index], is_only_candidate, build_root_histogram)


def _may_hide_bands(root: TreeNode) -> bool:
    """Return whether the tree explains little, or leaves much loss in one segment.

    Bands that cancel out within each bin look like noise, which has no significant split.
    """
    losses = [node.loss for node, is_segment in iter_significant_nodes(root) if is_segment]
    remaining_fraction = sum(losses) / root.loss
    return remaining_fraction > 0.95 or (
        remaining_fraction > 0.5 and max(losses) > 0.3 * sum(losses)
    )


def _probe_bins(
    columns: dict[int, ColumnBins], build_root_histogram: RootHistogramFactory
) -> dict[int, float]:
    """Subdivide a few bins of each column, and score the variation within them."""
    probes = {}
    for index, bins in columns.items():
        probed_bins = np.linspace(0, bins.range_count, _PROBED_BIN_COUNT + 2)[1:-1].astype(int)
        if (refined := refine_bins(bins, probed_bins.tolist())) is not bins:
            probes[index] = refined
    if not probes:
        return {}
    layout, scores = BinLayout(tuple(probes.values())), {}
    histograms = build_root_histogram(layout)
    for probe_index, (index, bins) in enumerate(probes.items()):
        histogram = histograms[layout.get_slice(probe_index)][: bins.range_count]
        blocks = np.r_[0, np.searchsorted(columns[index].edges, bins.edges, "right")]
        ranks = np.arange(len(blocks)) - np.searchsorted(blocks, blocks)
        # Bins of one row always look pure, so runs of bins are tested too.
        scores[index] = max(
            _measure_variation(np.add.reduceat(histogram, starts), blocks[starts])
            for starts in (np.flatnonzero(ranks % run_length == 0) for run_length in (1, 4, 16))
        )
    return scores


def _measure_variation(histogram: Counts, blocks: NDArray[np.intp]) -> float:
    """Return Pearson's statistic per row for bins within their blocks, if significant, or 0."""
    totals = histogram.sum(axis=1)
    histogram, blocks, totals = histogram[totals > 0], blocks[totals > 0], totals[totals > 0]
    _, starts, bin_counts = np.unique(blocks, return_index=True, return_counts=True)
    if np.count_nonzero(bin_counts > 1) <= 2:
        return 0.0
    block_counts = np.add.reduceat(histogram, starts)
    block_totals = block_counts.sum(axis=1)
    squares = np.add.reduceat(histogram**2 / totals[:, None], starts)
    statistics = block_totals * ((squares / np.maximum(block_counts, 1e-9)).sum(axis=1) - 1)
    freedom = (bin_counts - 1) * (np.count_nonzero(block_counts, axis=1) - 1)
    excesses = statistics - freedom * block_totals / np.maximum(block_totals - 1, 1)
    # An ordinary threshold affects one block, so the two highest are excluded.
    excess = np.sort(excesses)[:-2].sum()
    is_significant = excess > _MIN_Z_SCORE * math.sqrt(2 * freedom.sum() + 1)
    return float(excess / block_totals[bin_counts > 1].sum()) if is_significant else 0.0


def _fit_bands(
    column_index: int,
    original: ColumnBins,
    is_only_candidate: bool,
    build_root_histogram: RootHistogramFactory,
) -> BandPattern | None:
    """Segment fine bins, then repeatedly subdivide the bins that may contain a band edge."""
    bins, value_count = original, original.profile.distinct_count
    while bins.range_count < _MIN_SEGMENTED_BIN_COUNT:
        previous, bins = bins, refine_bins(bins, range(bins.range_count))
        if bins.range_count == previous.range_count:
            break
    for remaining_refinements in range(_MAX_EDGE_REFINEMENTS, -1, -1):
        histogram = build_root_histogram(BinLayout((bins,)))[: bins.range_count]
        states = _segment_bins(histogram, value_count)
        if not _is_band_pattern(histogram, states, original, is_only_candidate):
            return None
        is_band_edge = states[1:] != states[:-1]
        is_uncertain = np.r_[False, is_band_edge] | np.r_[is_band_edge, False]
        is_uncertain |= _find_outlier_bins(histogram, states)
        is_kept = is_band_edge | np.isin(bins.edges, original.edges)
        if not remaining_refinements:
            break
        merged, is_merged_uncertain = _keep_edges(
            bins, is_kept | is_uncertain[1:] | is_uncertain[:-1], is_uncertain
        )
        refined = refine_bins(merged, np.flatnonzero(is_merged_uncertain).tolist())
        if refined.range_count == merged.range_count:
            break
        bins = refined
    return BandPattern(
        column_index, *_keep_edges(bins, is_kept, states), _sum_by_state(histogram, states)
    )


def _keep_edges[T: np.generic](
    bins: ColumnBins, is_kept: NDArray[np.bool_], bin_values: NDArray[T]
) -> tuple[ColumnBins, NDArray[T]]:
    """Return `bins` with only the kept edges, and the first of `bin_values` in each merged bin."""
    merged = replace(bins, edges=bins.edges[is_kept], roundness=bins.roundness[is_kept])
    return merged, bin_values[np.r_[True, is_kept]]


def _sum_by_state(histogram: Counts, states: NDArray[np.intp], state_count: int = 0) -> Counts:
    return np.column_stack([np.bincount(states, counts, state_count) for counts in histogram.T])


def _find_outlier_bins(histogram: Counts, states: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return the bins whose classes are unlikely in their state, as if they hid a narrow band."""
    state_counts = _sum_by_state(histogram, states) + 1e-3
    row_losses = -np.log(state_counts / state_counts.sum(axis=1, keepdims=True))
    divergences = (histogram * row_losses[states]).sum(axis=1) - compute_entropy_loss(histogram)
    return np.asarray(divergences > 2 + histogram.shape[1])


def _compute_switch_cost(switch_count: int, value_count: int, state_count: int) -> float:
    """Return the code length of one band edge and of the next band's state, in nats."""
    return math.log(max(2, value_count / (switch_count + 1)) * max(1, state_count - 1))


def _segment_bins(histogram: Counts, value_count: int) -> NDArray[np.intp]:
    """Return each bin's state in a hidden Markov model with one state per frequent class."""
    class_totals = histogram.sum(axis=0)
    class_indexes = np.argsort(-class_totals, kind="stable")[:_MAX_STATE_COUNT]
    class_indexes = class_indexes[class_totals[class_indexes] > 0]
    priors = 0.1 * (class_totals + 1) / (class_totals + 1).sum()
    priors = priors + 0.9 * (class_indexes[:, None] == np.arange(len(class_totals)))
    states, probabilities, switch_count = np.empty(0, np.intp), priors, value_count // 20
    for _ in range(_MAX_ITERATIONS):
        switch_cost = _compute_switch_cost(switch_count, value_count, len(priors))
        losses = np.round(histogram @ -np.log(probabilities).T, 6)
        previous_states, states = states, _run_viterbi(losses, switch_cost)
        if np.array_equal(states, previous_states):
            break
        state_counts = _sum_by_state(histogram, states, len(priors)) + priors
        probabilities = state_counts / state_counts.sum(axis=1, keepdims=True)
        switch_count = int(np.count_nonzero(np.diff(states)))
    return states


def _run_viterbi(losses: Float64Array, switch_cost: float) -> NDArray[np.intp]:
    """Return the states that minimize the [bin, state] `losses` plus `switch_cost` per change."""
    costs, all_costs = [0.0] * losses.shape[1], []
    for bin_losses in losses.tolist():
        limit = min(costs) + switch_cost
        costs = [min(cost, limit) + loss for cost, loss in zip(costs, bin_losses, strict=True)]
        all_costs.append(costs)
    state, states = costs.index(min(costs)), []
    for costs in reversed(all_costs):
        if costs[state] > min(costs) + switch_cost:
            state = costs.index(min(costs))
        states.append(state)
    return np.array(states[::-1])


def _is_band_pattern(
    histogram: Counts, states: NDArray[np.intp], bins: ColumnBins, is_only_candidate: bool
) -> bool:
    """Return whether the bands are many, and describe the labels in much less space."""
    switch_count, profile = int(np.count_nonzero(np.diff(states))), bins.profile
    max_band_count = min(_MAX_BAND_COUNT, histogram.sum() / _MIN_ROWS_PER_BAND)
    if not _MIN_BAND_COUNT <= switch_count + 1 <= max_band_count:
        return False
    # A trend across many classes visits each state once, and ordinary thresholds follow it.
    if switch_count + 1 < _MIN_BANDS_PER_STATE * len(np.unique(states)):
        return False
    state_counts = _sum_by_state(histogram, states)
    switch_cost = _compute_switch_cost(switch_count, profile.distinct_count, len(state_counts))
    code_length = compute_entropy_loss(state_counts).sum() + switch_count * (switch_cost + 1)
    if code_length > (1 - _MIN_SAVED_FRACTION) * compute_entropy_loss(histogram.sum(axis=0)):
        return False
    # Duplicated rows give each value of every column an independent class. Without dependence
    # between adjacent values, only a single column of integer codes is accepted.
    switch_rate = 1 - ((state_counts.sum(axis=1) / histogram.sum()) ** 2).sum()
    expected_count = switch_rate * profile.distinct_count
    is_dependent = abs(switch_count - expected_count) > 0.2 * expected_count
    is_integer = bool((profile.numbers == np.floor(profile.numbers)).all())
    return bool(is_dependent) or (is_only_candidate and is_integer)
