"""Grow one tree of the teacher in compiled code, with the learner's histograms and split search."""

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.kernels import (
    CellIndexes,
    RowIndexes,
    accumulate_histograms,
    compile_kernel,
    partition_rows,
)
from id3gen.learn.split_search import LEFT, RIGHT, SplitConstraints, scan_node
from id3gen.learn.thresholds import Float64Array


@compile_kernel
def grow_teacher_tree(
    cells: CellIndexes,
    offsets: NDArray[np.int64],
    range_counts: NDArray[np.int64],
    monotonic_signs: NDArray[np.int64],
    constraints: SplitConstraints,
    table: Float64Array,
    weights: Float64Array,
    rows: RowIndexes,
    training_count: int,
    max_leaf_count: int,
    leaf_prior: float,
    learning_rate: float,
    logits: Float64Array,
) -> None:
    """Grow a tree best-first on two weighted classes, and add its leaf values to `logits`.

    A leaf's value favors the heavier class, and is positive for class 0. The first `training_count`
    of `rows` choose the splits, and the others only follow them. `rows` is reordered.
    """
    bin_count, column_count = offsets[-1], len(range_counts)
    histograms = np.zeros((max_leaf_count, 2 * bin_count))
    sides = np.zeros((max_leaf_count, bin_count), np.uint8)
    gains, split_columns = np.zeros(max_leaf_count), np.zeros(max_leaf_count, np.int64)
    # Per leaf, the start and stop in `rows` of its training rows, and then of its other rows.
    bounds = np.zeros((max_leaf_count, 4), np.int64)
    bounds[0, 1], bounds[0, 2], bounds[0, 3] = training_count, training_count, len(rows)
    cell_offsets, class_indexes = np.zeros(column_count + 1, np.int64), np.zeros(2, np.uint64)
    class_indexes[1] = 1
    for column in range(column_count + 1):
        cell_offsets[column] = 2 * offsets[column]
    statistics, class_buffers = np.zeros((column_count, 4)), np.zeros((3, 2))
    bin_buffers, bin_order = np.zeros((3, bin_count)), np.zeros(bin_count, np.uint64)
    is_moved, row_buffer = np.zeros(2 * bin_count, np.bool_), np.zeros(len(rows), np.uint32)

    # Without the cast, Numba also compiles its callees for the literal 0.
    first_column = leaf_count = parent = int(np.int64(0))
    while True:
        # The new leaf has taken the smaller branch of `parent`, which keeps the other.
        leaf, leaf_count = leaf_count, leaf_count + 1
        accumulate_histograms(
            cells,
            first_column,
            column_count,
            cell_offsets,
            rows,
            bounds[leaf, :2],
            weights,
            histograms[leaf:leaf_count],
        )
        for cell in range(2 * bin_count if leaf else 0):
            histograms[parent, cell] -= histograms[leaf, cell]
        if leaf_count == max_leaf_count:
            break
        for node in range(parent, leaf_count, max(1, leaf - parent)):
            for bin_index in range(bin_count):
                sides[node, bin_index] = 0
            scan_node(
                histograms[node].reshape((bin_count, 2)),
                class_indexes,
                offsets,
                range_counts,
                monotonic_signs,
                constraints,
                table,
                statistics,
                sides[node],
                class_buffers,
                bin_buffers,
                bin_order,
            )
            gains[node] = 0.0
            for column in range(column_count):
                gain = statistics[column, 0] - statistics[column, 3]
                if gain > gains[node] + 1e-6:
                    gains[node], split_columns[node] = gain, column
        for node in range(leaf_count):
            if gains[node] > gains[parent]:
                parent = node
        if gains[parent] == 0:
            break
        column = split_columns[parent]
        start, stop = offsets[column], offsets[column + 1]
        _mark_lighter_side(
            histograms[parent, 2 * start : 2 * stop],
            sides[parent, start:stop],
            range_counts[column],
            is_moved,
        )
        for index in (0, 2):
            start, stop = bounds[parent, index], bounds[parent, index + 1]
            output = row_buffer[start:stop]
            middle = start + partition_rows(cells[column], rows[start:stop], is_moved, output)
            for row_index in range(start, stop):
                rows[np.uint64(row_index)] = row_buffer[np.uint64(row_index)]
            bounds[leaf_count, index], bounds[leaf_count, index + 1] = start, middle
            bounds[parent, index] = middle

    for leaf in range(leaf_count):
        difference = total = 0.0
        for bin_index in range(offsets[1]):
            first, second = histograms[leaf, 2 * bin_index], histograms[leaf, 2 * bin_index + 1]
            difference, total = difference + first - second, total + first + second
        value = learning_rate * 2 * difference / (total + leaf_prior)
        for index in (0, 2):
            for row in rows[bounds[leaf, index] : bounds[leaf, index + 1]]:
                logits[row] += value


@compile_kernel
def _mark_lighter_side(
    histogram: Float64Array, sides: NDArray[np.uint8], range_count: int, is_moved: NDArray[np.bool_]
) -> None:
    """Set `is_moved` for the cells of one column that are on the side with less weight.

    An empty range bin joins the bin below it, and any other empty bin joins the heavier side.
    """
    balance = 0.0
    for cell in range(len(histogram)):
        balance += histogram[cell] if sides[cell >> 1] == LEFT else -histogram[cell]
    lighter_side, side = LEFT if balance < 0 else RIGHT, LEFT
    for bin_index in range(len(sides)):
        if sides[bin_index] or bin_index >= range_count:
            side = sides[bin_index]
        is_moved[2 * bin_index] = is_moved[2 * bin_index + 1] = side == lighter_side
