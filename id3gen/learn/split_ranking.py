"""Rank a node's split candidates, and convert a candidate to the masks of its branches."""

import math

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, BinMask, ColumnBins, pack_mask, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.split_search import GAIN_TOLERANCE, LEFT, RIGHT, SEPARATE, SplitCandidates
from id3gen.learn.thresholds import Float64Array


def estimate_chance_gain(
    candidates: SplitCandidates, layout: BinLayout, class_counts: Counts, total_row_count: float
) -> Float64Array:
    """Return, as [node, column], the approximate gain of the best split under shuffled labels.

    It is doubly logarithmic in the number of thresholds but linear in the number of categories
    that can be grouped, which is why raw gain is biased toward high-cardinality columns.
    """
    cut_counts = np.maximum(candidates.nonempty_bin_counts - 1, 1)
    selection_bias = np.where(
        layout.range_counts > 0, 1.2 * np.log1p(np.log(cut_counts)), (cut_counts - 1) / math.pi
    )
    degrees_of_freedom = np.maximum((class_counts > 0).sum(1, keepdims=True) - 1, 1)
    # Groups were fitted to all rows, so each node bears a part of their selection bias.
    row_fractions = class_counts.sum(1, keepdims=True) / total_row_count
    grouping_bias = row_fractions * layout.merged_category_counts / (2 * math.pi)
    return degrees_of_freedom / 2 + selection_bias * np.sqrt(degrees_of_freedom) + grouping_bias


def score_splits(
    candidates: SplitCandidates,
    penalties: Float64Array | float,
    row_counts: Float64Array,
    use_gain_ratio: bool,
) -> tuple[Float64Array, Float64Array]:
    """Return the gains (in bits, or as gain ratios) and the split scores, both [node, column]."""
    gains = np.maximum(candidates.gains, 0)
    if use_gain_ratio:
        divisors = np.maximum(candidates.split_entropies, GAIN_TOLERANCE)
    else:
        divisors = row_counts[:, None] * math.log(2)
    scores = (gains - penalties) / divisors
    if use_gain_ratio:
        # Quinlan's average-gain test keeps an unbalanced split from winning by its small divisor.
        candidate_counts = np.maximum((~np.isnan(gains)).sum(1, keepdims=True), 1)
        mean_gains = np.nansum(gains, 1, keepdims=True) / candidate_counts
        is_below_mean = gains < mean_gains - GAIN_TOLERANCE * row_counts[:, None]
        scores = np.where(is_below_mean, scores - 1e3, scores)
    return gains / divisors, scores


def rank_columns(scores: Float64Array) -> NDArray[np.intp]:
    """Return each node's column indexes by descending score. NaN is last; ties keep their order."""
    max_scores = np.fmax.reduce(scores, axis=1, keepdims=True)
    tied_scores = np.where(scores >= max_scores - GAIN_TOLERANCE, max_scores, scores)
    return np.argsort(-tied_scores, axis=1, kind="stable")


def build_branch_masks(
    bins: ColumnBins, allowed_mask: BinMask, sides: NDArray[np.uint8], histogram: Counts
) -> tuple[BinMask, ...]:
    """Return one mask per branch. Empty bins get a branch too, so the rules cover every input."""
    left, right = pack_mask(sides == LEFT), pack_mask(sides == RIGHT)
    if (left | right) & (range_mask := bins.range_mask):
        below_cut = (1 << find_roundest_cut(bins, left & range_mask, right & range_mask)) - 1
        left, right = left | below_cut, right | range_mask & ~below_cut
    else:
        left |= range_mask
    special_sides = enumerate(sides[bins.range_count :].tolist(), bins.range_count)
    separate_masks = (
        [1 << index for index, side in special_sides if side == SEPARATE] if range_mask else []
    )
    if unassigned := allowed_mask & ~(left | right | sum(separate_masks)):
        # Unassigned bins join the branch with more categories or, on a tie, with more rows.
        sizes = (0, 0) if bins.range_count else (left.bit_count(), right.bit_count())
        if sizes[0] == sizes[1]:
            sizes = ((sides == LEFT).dot(histogram).sum(), (sides == RIGHT).dot(histogram).sum())
        if sizes[0] >= sizes[1]:
            left |= unassigned
        else:
            right |= unassigned
    binary_masks = sorted(
        (left & allowed_mask, right & allowed_mask), key=lambda mask: mask & -mask
    )
    return (*filter(None, binary_masks), *separate_masks)


def build_multiway_masks(bins: ColumnBins, allowed_mask: BinMask) -> tuple[BinMask, ...]:
    """Return one mask for each bin in `allowed_mask`."""
    bin_indexes = np.flatnonzero(unpack_mask(allowed_mask, bins.bin_count))
    return tuple(1 << int(index) for index in bin_indexes)


def find_roundest_cut(bins: ColumnBins, left: BinMask, right: BinMask) -> int:
    """Return the index of the first bin above the roundest edge between `left` and `right`."""
    if not left or not right:
        return bins.range_count if left else 0
    min_cut, max_cut = left.bit_length(), (right & -right).bit_length() - 1
    if min_cut == max_cut:
        return min_cut
    roundness = bins.roundness[min_cut - 1 : max_cut].tolist()
    max_roundness = max(roundness)
    cuts = [cut for cut, step in enumerate(roundness, min_cut) if step == max_roundness]
    if len(cuts) == 1:
        return cuts[0]
    midpoint = bins.edges[min_cut - 1] / 2 + bins.edges[max_cut - 1] / 2
    return min(cuts, key=lambda cut: abs(bins.edges[cut - 1] - midpoint))
