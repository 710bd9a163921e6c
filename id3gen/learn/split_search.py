"""Find the best split of each node on each column, from histograms alone.

Every binary split is a cut in some ordering of the nonempty bins. Range bins keep their order,
with missing values first, last or in a third branch. Categories are ordered by the fraction of one
class, for each of the most frequent classes in turn. Plain loops and preallocated buffers keep
compilation fast.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import map_ranges
from id3gen.learn.binning import BinLayout
from id3gen.learn.column_profile import Counts
from id3gen.learn.kernels import compile_kernel
from id3gen.learn.thresholds import Float64Array
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT

LEFT, RIGHT, SEPARATE = 1, 2, 3
"""The side of a bin in a split. A SEPARATE bin is a branch by itself, and an empty bin is 0."""
GAIN_TOLERANCE = 1e-10
"""Gains that differ by less than this per row are tied, and the first candidate wins."""
MAX_FEW_BINS = MAX_UNPOOLED_VALUE_COUNT + 2
"""The bins of a low-cardinality column, with those for pooled and missing values."""

_MAX_ORDERINGS = 8
N_LOG_N_TABLE = np.arange(2.0**16) * np.log(np.maximum(1, np.arange(2.0**16)))


class SplitConstraints(NamedTuple):
    is_multiway: bool
    """Whether a categorical split has one branch per category."""
    category_penalty: float
    """The penalty for each category after the first in the branch with fewer categories."""
    min_rows: float
    positive_index: int
    """The class to whose fraction monotonic constraints apply."""
    missing_branch_penalty: float = math.inf
    """The penalty for a third branch that holds a numeric column's missing values."""
    prior_row_count: float = 0.0
    """A cut's gain is shrunk by n / (n + this), where 1 / n = 1 / left rows + 1 / right rows."""
    selection_penalty: float = 0.0
    """Added to `category_penalty` in a column with more than MAX_FEW_BINS bins."""


class SplitCandidates(NamedTuple):
    gains: Float64Array
    """[node, column]: row count x information gain, in nats. NaN if the column has no split."""
    split_entropies: Float64Array
    """[node, column]: row count x the entropy of the branch sizes."""
    nonempty_bin_counts: Float64Array
    """[node, column]."""
    penalties: Float64Array
    """[node, column]: the penalty for listed categories, a missing-value branch and shrinkage."""
    sides: NDArray[np.uint8]
    """[node, bin]: LEFT, RIGHT, SEPARATE or 0."""


def find_best_splits(
    histograms: Sequence[Counts],
    class_counts: Counts,
    layout: BinLayout,
    constraints: SplitConstraints,
) -> SplitCandidates:
    """Return the best split candidate for each node and column.

    `histograms` has one [bin, class] array per node, and `class_counts` is [node, class].
    The result is correct only if the counts sum exactly, because a branch's counts are obtained by
    subtraction and compared with 0. Weights that are multiples of 1/1024 guarantee this.
    """
    node_count, class_count = len(histograms), class_counts.shape[1]
    statistics = np.empty((node_count, len(layout.columns), 4))
    sides = np.zeros((node_count, layout.offsets[-1]), np.uint8)
    layout_arrays = layout.offsets, layout.range_counts, layout.monotonic_signs
    max_bin_count = np.diff(layout.offsets).max()
    classes_by_frequency = np.argsort(-class_counts, axis=1, kind="stable").astype(np.uint64)
    present_class_counts = np.maximum((class_counts > 0).sum(axis=1), 1).tolist()

    def scan_nodes(start: int, stop: int) -> None:
        buffers = (
            np.zeros((3, class_count), histograms[0].dtype),
            np.empty((3, max_bin_count)),
            np.empty(max_bin_count, np.uint64),
        )
        for node_index in range(start, stop):
            scan_node(
                histograms[node_index],
                classes_by_frequency[node_index, : present_class_counts[node_index]],
                *layout_arrays,
                constraints,
                N_LOG_N_TABLE,
                statistics[node_index],
                sides[node_index],
                *buffers,
            )

    work = 8 * sides.shape[1] * sum(present_class_counts)
    map_ranges(scan_nodes, node_count, work, chunks_per_thread=3)
    return SplitCandidates(
        statistics[..., 0], statistics[..., 1], statistics[..., 2], statistics[..., 3], sides
    )


@compile_kernel
def _compute_n_log_n(n: float, table: Float64Array) -> float:
    """Return n * ln(n), from the lookup `table` if `n` is a small integer."""
    index = int(n)
    return table[np.uint64(index)] if index == n and index < len(table) else n * math.log(n)


@compile_kernel
def _sum_n_log_n(part: float, total: float, table: Float64Array) -> float:
    """Return the sum of n * ln(n) over `part` and the rest of `total`."""
    part_index, total_index = int(part), int(total)
    if part_index == part and total_index == total and total_index < len(table):
        return table[np.uint64(part_index)] + table[np.uint64(total_index - part_index)]
    rest = total - part
    return (part and part * math.log(part)) + (rest and rest * math.log(rest))


@compile_kernel
def _sort_bins(sort_keys: Float64Array, bin_order: NDArray[np.uint64], length: np.int64) -> None:
    """Sort `bin_order[:length]` by `sort_keys`, then by bin index.

    This is a Shell sort because NumPy's sort takes seconds to compile.
    """
    stride = int(length)
    while stride > 1:
        stride = stride // 3 + 1 if stride > 2 else 1
        for i in range(stride, length):
            bin_index, position = bin_order[i], i
            while position >= stride:
                previous_bin = bin_order[position - stride]
                if sort_keys[previous_bin] < sort_keys[bin_index] or (
                    sort_keys[previous_bin] == sort_keys[bin_index] and previous_bin < bin_index
                ):
                    break
                bin_order[position], position = previous_bin, position - stride
            bin_order[position] = bin_index


@compile_kernel
def scan_node(
    node_histogram: Counts,
    class_indexes: NDArray[np.uint64],
    offsets: NDArray[np.int64],
    range_counts: NDArray[np.int64],
    monotonic_signs: NDArray[np.int64],
    constraints: SplitConstraints,
    table: Float64Array,
    statistics: Float64Array,
    node_sides: NDArray[np.uint8],
    class_buffers: Counts,
    bin_buffers: Float64Array,
    bin_order: NDArray[np.uint64],
) -> None:
    """Write each column's best split of one node to `statistics` and `node_sides`.

    `class_indexes` lists the classes present in the node, most frequent first. A row of
    `statistics` holds the first four fields of `SplitCandidates`. Most inner loops are over
    bins, because those over classes are too short to run fast. `class_buffers` has the type of
    `node_histogram`, so that integer counts index `table` without conversion.
    """
    is_multiway, min_category_penalty, min_rows, positive_index = constraints[:4]
    missing_branch_penalty, prior_row_count, selection_penalty = constraints[4:]
    # Class counts: `separate` of the SEPARATE bins, and `binary` of all other bins, which the cut
    # divides. `unordered` is the part of `binary` that is in a numeric column's non-range bins.
    binary, unordered, separate = class_buffers[0], class_buffers[1], class_buffers[2]
    bin_totals, sort_keys, losses = bin_buffers[0], bin_buffers[1], bin_buffers[2]
    first_class, other_classes = class_indexes[0], class_indexes[1:]
    for column in range(len(monotonic_signs)):
        range_count, bin_count = range_counts[column], offsets[column + 1] - offsets[column]
        if not bin_count:  # The column is not in the layout's subset.
            statistics[column, 0] = math.nan
            statistics[column, 1] = statistics[column, 2] = statistics[column, 3] = 0.0
            continue
        histogram, sides = node_histogram[offsets[column] :], node_sides[offsets[column] :]
        category_penalty = min_category_penalty + selection_penalty * (bin_count > MAX_FEW_BINS)
        ordered_bin_count = range_count if range_count or is_multiway else bin_count
        for bin_index in range(np.uint64(bin_count)):
            bin_total = histogram[bin_index, first_class]
            for k in other_classes:  # The first read of the histogram is in memory order.
                bin_total += histogram[bin_index, k]
            bin_totals[bin_index] = bin_total
        ordered_count = separate_count = 0
        for bin_index in range(np.uint64(ordered_bin_count)):
            # A branch on whether the bin is empty would often be mispredicted.
            bin_order[np.uint64(ordered_count)] = bin_index
            ordered_count += bin_totals[bin_index] > 0
        for i in range(ordered_count):
            sides[bin_order[i]] = LEFT
        node_total = unordered_total = separate_loss = separate_n_log_n = 0.0
        binary[positive_index] = unordered[positive_index] = 0.0  # The class may be absent.
        for k in class_indexes:
            class_total = unordered[k] = separate[k] = 0
            for i in range(ordered_count):
                class_total += histogram[bin_order[i], k]
            binary[k], node_total = class_total, node_total + class_total
        binary_total = node_total
        for bin_index in range(ordered_bin_count, bin_count):
            bin_total = bin_totals[bin_index]
            if bin_total == 0:
                continue
            node_total += bin_total
            if not range_count or (bin_index < bin_count - 1 and bin_total >= min_rows):
                sides[bin_index], separate_count = SEPARATE, separate_count + 1
                separate_n_log_n += _compute_n_log_n(bin_total, table)
                for k in class_indexes:
                    separate[k] += histogram[bin_index, k]
                    separate_loss -= _compute_n_log_n(histogram[bin_index, k], table)
                continue
            sides[bin_index], unordered_total = LEFT, unordered_total + bin_total
            binary_total += bin_total
            for k in class_indexes:
                binary[k] += histogram[bin_index, k]
                unordered[k] += histogram[bin_index, k]

        node_loss, uncut_loss = (
            _compute_n_log_n(node_total, table),
            _compute_n_log_n(binary_total, table),
        )
        for k in class_indexes:
            node_loss -= _compute_n_log_n(binary[k] + separate[k], table)
            uncut_loss -= _compute_n_log_n(binary[k], table)
        best_loss = (
            uncut_loss
            if separate_count and (binary_total == 0 or binary_total >= min_rows)
            else math.inf
        )
        best_left_total, best_right_total, best_penalty = binary_total, 0.0, 0.0
        cut_total, missing_total, missing_loss = binary_total, bin_totals[bin_count - 1], 0.0
        # The unordered bins go right in ordering 0, left in 1, and to a branch of their own in 2.
        ordering_count = (
            1 + (unordered_total > 0) + (0 < missing_total == unordered_total >= min_rows)
            if range_count
            else (1 if len(class_indexes) < 3 or ordered_count < 3 else len(class_indexes))
        )
        for ordering in range(
            ordering_count if ordering_count < _MAX_ORDERINGS else _MAX_ORDERINGS
        ):
            if not range_count:
                for i in range(ordered_count):
                    sort_keys[bin_order[i]] = (
                        histogram[bin_order[i], class_indexes[ordering]] / bin_totals[bin_order[i]]
                    )
                # Without the cast, Numba also compiles a specialization for the literal 0.
                _sort_bins(sort_keys, bin_order, np.int64(ordered_count))
            is_missing_separate = range_count > 0 and ordering == 2
            if is_missing_separate:
                if ordered_count < 2 or (
                    sides[bin_order[ordered_count - 1]] == LEFT and best_right_total > 0
                ):
                    break  # The best binary split already isolates the missing values.
                cut_total -= missing_total
                missing_loss = _compute_n_log_n(missing_total, table)
                uncut_loss = _compute_n_log_n(cut_total, table)
                for k in class_indexes:
                    binary[k] -= unordered[k]
                    missing_loss -= _compute_n_log_n(unordered[k], table)
                    uncut_loss -= _compute_n_log_n(binary[k], table)
                uncut_loss += missing_loss
            is_unordered_left = range_count > 0 and ordering == 1
            left_total, cut_index = is_unordered_left * unordered_total, -1
            for i in range(ordered_count):
                losses[i] = missing_loss
            for k in class_indexes:
                left_count, class_total = is_unordered_left * unordered[k], binary[k]
                for i in range(np.uint64(ordered_count)):
                    left_count += histogram[bin_order[i], k]
                    losses[i] -= _sum_n_log_n(left_count, class_total, table)
            ordering_penalty = (
                missing_branch_penalty + (len(class_indexes) - 2) / 2
                if is_missing_separate
                else 0.0
            )
            max_cost = best_loss + best_penalty - GAIN_TOLERANCE * node_total
            left_positive = is_unordered_left * unordered[positive_index]
            for i in range(ordered_count):
                left_total += bin_totals[bin_order[i]]
                left_positive += histogram[bin_order[i], np.uint64(positive_index)]
                loss = losses[i] + _sum_n_log_n(left_total, cut_total, table)
                if loss + ordering_penalty >= max_cost:
                    continue
                additional_count = i if 2 * i < ordered_count - 1 else ordered_count - 2 - i
                penalty = ordering_penalty if range_count else category_penalty * additional_count
                right_total = cut_total - left_total
                if right_total == 0 or left_total < min_rows or right_total < min_rows:
                    continue
                prior_weight = prior_row_count * cut_total
                shrinkage = prior_weight / (left_total * right_total + prior_weight)
                penalty += shrinkage * (uncut_loss - loss)
                if loss + penalty >= max_cost:
                    continue
                right_positive = binary[positive_index] - left_positive
                rate_change = right_positive * left_total - left_positive * right_total
                if monotonic_signs[column] * rate_change >= 0 or i == ordered_count - 1:
                    best_loss, best_penalty, cut_index = loss, penalty, i
                    best_left_total, best_right_total = left_total, right_total
                    max_cost = loss + penalty - GAIN_TOLERANCE * node_total
            if cut_index >= 0:
                for bin_index in range(range_count, bin_count):
                    if bin_totals[bin_index] and sides[bin_index] != SEPARATE:
                        sides[bin_index] = LEFT if is_unordered_left else RIGHT
                for i in range(ordered_count):
                    sides[bin_order[i]] = LEFT if i <= cut_index else RIGHT
                if is_missing_separate:
                    sides[bin_count - 1] = SEPARATE

        output = statistics[column]
        output[0] = (
            node_loss - separate_n_log_n - separate_loss - best_loss
            if best_loss < math.inf
            else math.nan
        )
        output[1] = (
            _compute_n_log_n(node_total, table)
            - separate_n_log_n
            - _compute_n_log_n(best_left_total, table)
        )
        output[1] -= _compute_n_log_n(best_right_total, table)
        output[1] -= _compute_n_log_n(binary_total - best_left_total - best_right_total, table)
        output[2], output[3] = ordered_count + separate_count + (unordered_total > 0), best_penalty
