"""The Numba kernels that loop over all rows. Each one adds compile time on first use."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

type CellIndexes = NDArray[np.uint16] | NDArray[np.uint32]
"""Per row, its histogram cell: bin index * class count + class index."""
type RowIndexes = NDArray[np.uint32]

BLOCK_SIZE = 256
_MIN_BLOCKED_GROUPS = 8
_CELLS_PER_LINE = 32
_CACHED_ROW_COUNT = 100_000
"""The rows of two columns that fit in the second-level cache."""
_MAX_GRID_CELLS = 2**14


def compile_kernel[F: Callable[..., Any]](function: F) -> F:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # No cache directory is writable, so each process compiles the kernel.
        return cast(F, njit(**options)(function))


def to_kernel_array[T: np.generic](array: NDArray[Any], dtype: type[T]) -> NDArray[T]:
    """Return `array` as contiguous and read-only, since Numba recompiles for each array type."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def concatenate_groups(groups: Sequence[RowIndexes]) -> tuple[RowIndexes, NDArray[np.int64]]:
    """Return the `rows` and `group_bounds` arguments of `accumulate_histograms`."""
    rows = groups[0] if len(groups) == 1 else np.concatenate(groups)
    return rows, np.cumsum([0, *map(len, groups)])


@compile_kernel
def encode_runs(sorted_values: NDArray[np.float64], run_lengths: NDArray[np.int32]) -> np.int64:
    """Run-length encode `sorted_values` in place, and return the number of distinct values."""
    run_count, run_length, previous = np.uint64(0), 0, np.nan
    for value in sorted_values:
        is_new = value != previous
        run_count += np.uint64(is_new)
        run_length, previous = run_length * (not is_new) + 1, value
        run_index = run_count - np.uint64(1)
        sorted_values[run_index], run_lengths[run_index] = value, run_length
    return np.int64(run_count)


@compile_kernel
def count_integers(values: NDArray[np.float64], minimum: float, counts: NDArray[np.int32]) -> bool:
    """Count each value, except NaN, in `counts[value - minimum]`. Return False if one cannot be."""
    for value in values:
        if minimum <= value < minimum + len(counts) and value == np.floor(value):
            counts[np.uint32(value - minimum)] += 1
        elif value == value:
            return False
    return True


class EdgeIndex(NamedTuple):
    """Bin edges, with a uniform grid that shortens the binary search to the edges in one cell."""

    edges: NDArray[np.float64]
    """Edge i is at index i + 1, and NaN pads the end."""
    origin: float
    scale: float
    """A value's grid cell is (value - origin) * scale, clipped to the grid."""
    first_bins: NDArray[np.uint32]
    """Per grid cell, the lowest bin that it overlaps."""
    first_step: int


def build_edge_index(edges: NDArray[np.float64], row_count: int) -> EdgeIndex:
    cell_count = min(_MAX_GRID_CELLS, 1 + row_count // 16)
    origin, span = (float(edges[0]), float(edges[-1]) - float(edges[0])) if len(edges) else (0.0, 0)
    scale = (cell_count - 1) / span if 1e-300 < span < math.inf else 0.0
    # This is the kernel's arithmetic, which is monotonic, so rounding cannot misplace a value.
    edge_cells = ((edges - origin) * scale if scale else np.zeros(len(edges))).astype(np.intp)
    edge_counts = np.bincount(edge_cells, minlength=cell_count)
    search_length = 1 << int(edge_counts.max()).bit_length()
    padded_edges = np.concatenate([[np.nan], edges, np.full(search_length, np.nan)])
    first_bins = (edge_counts.cumsum() - edge_counts).astype(np.uint32)
    return EdgeIndex(padded_edges, origin, scale, first_bins, search_length // 2)


@compile_kernel
def bin_numbers(
    values: NDArray[np.float64],
    edge_index: EdgeIndex,
    missing_bin: int,
    labels: NDArray[np.int32],
    class_count: int,
    cells: CellIndexes,
    positions: NDArray[np.uint64],
) -> None:
    """Write each value's histogram cell to `cells`. `positions` is a buffer of BLOCK_SIZE."""
    edges, origin, scale, first_bins, first_step = edge_index
    last_cell = len(first_bins) - 1.0
    # The searches of a block are interleaved, so that none stalls on its previous comparison.
    for start in range(0, len(values), BLOCK_SIZE):
        block = values[start : start + BLOCK_SIZE]
        for i in range(len(block)):
            cell = (block[i] - origin) * scale
            cell = cell if cell > 0.0 else 0.0  # Also for NaN.
            positions[i] = first_bins[np.uint32(cell if cell < last_cell else last_cell)]
        step = np.uint64(first_step)
        while step:
            for i in range(len(block)):
                positions[i] += step * np.uint64(block[i] >= edges[positions[i] + step])
            step >>= np.uint64(1)
        block_cells, block_labels = cells[start:], labels[start:]
        for i in range(len(block)):
            bin_index = np.int64(positions[i]) if block[i] == block[i] else missing_bin
            block_cells[i] = bin_index * class_count + block_labels[i]


@compile_kernel
def bin_categories(
    codes: NDArray[np.int32],
    bin_by_code: NDArray[np.int64],
    labels: NDArray[np.int32],
    class_count: int,
    cells: CellIndexes,
) -> None:
    """Write the histogram cell of each category code to `cells`."""
    for row in range(len(codes)):
        cells[row] = bin_by_code[codes[row]] * class_count + labels[row]


@compile_kernel
def accumulate_histograms(
    cells: CellIndexes,
    start_column: int,
    stop_column: int,
    cell_offsets: NDArray[np.int64],
    rows: RowIndexes,
    group_bounds: NDArray[np.int64],
    weights: NDArray[np.float64] | None,
    histograms: NDArray[np.float64],
) -> int:
    """Count each group of `rows` in `histograms[group]`, for columns `start_column:stop_column`.

    `cell_offsets` ends with the total cell count. The cells of these columns are cleared here,
    which loads them into the processor's cache just before they are counted. The result is
    meaningless, but keeps the compiler from removing the loop that prefetches `cells`.
    """
    # The rows of a small group are far apart, so each would be a cache miss. Instead, one block of
    # the table is read sequentially into the cache, and then all groups count their part of it.
    group_count, table_length, checksum = len(group_bounds) - 1, cells.shape[1], 0
    is_blocked = group_count >= _MIN_BLOCKED_GROUPS and len(rows) * _CELLS_PER_LINE > table_length
    block_count = 1 + is_blocked * (table_length // _CACHED_ROW_COUNT)
    prefetch_length = table_length // block_count // _CELLS_PER_LINE * (block_count > 1)
    # Columns are processed in pairs, because consecutive additions to one frequent bin stall.
    for first_column in range(start_column, stop_column, 2):
        second_column = min(first_column + 1, stop_column - 1)
        first_cells, second_cells = cells[first_column], cells[second_column]
        for block in range(block_count):
            for line in range(block * prefetch_length, (block + 1) * prefetch_length):
                index = np.uint64(line * _CELLS_PER_LINE)
                # The shift prevents vectorization, which would double the compile time.
                checksum = checksum >> 1 ^ first_cells[index] ^ second_cells[index]
            for group in range(group_count):
                first_histogram = histograms[group, cell_offsets[first_column] :]
                second_histogram = histograms[group, cell_offsets[second_column] :]
                if not block:
                    for cell in range(cell_offsets[second_column + 1] - cell_offsets[first_column]):
                        first_histogram[cell] = 0
                start, size = group_bounds[group], group_bounds[group + 1] - group_bounds[group]
                is_descending = size > 0 and rows[start] > rows[start + size - 1]
                part = block_count - 1 - block if is_descending else block
                stop = start + size * (part + 1) // block_count
                for row in rows[start + size * part // block_count : stop]:
                    weight = 1 if weights is None else weights[row]
                    first_histogram[first_cells[row]] += weight
                    if second_column > first_column:
                        second_histogram[second_cells[row]] += weight
    return checksum


@compile_kernel
def accumulate_residuals(
    bins: CellIndexes,
    rows: NDArray[np.intp],
    residuals: NDArray[np.complex128],
    histogram: NDArray[np.complex128],
) -> None:
    """Add the `residuals` of `rows` to `histogram`, at each index in the [row, column] `bins`.

    A complex number holds a pair of residuals, so that one instruction adds both.
    """
    for row in rows:
        residual, row_bins = residuals[row], bins[row]
        for column in range(len(row_bins)):
            histogram[row_bins[column]] += residual


@compile_kernel
def partition_rows(
    cells: CellIndexes, rows: RowIndexes, is_matching_cell: NDArray[np.bool_], output: RowIndexes
) -> int:
    """Write `rows` to `output` with the matching rows first, and return the number of matches."""
    front, back = np.uint64(0), np.uint64(len(rows))
    for row in rows:
        is_match = np.uint64(is_matching_cell[cells[row]])
        output[front] = row
        output[back - np.uint64(1)] = row
        front += is_match
        back += is_match - np.uint64(1)
    return int(np.int64(front))
