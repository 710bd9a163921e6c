"""Bin rows into blocks, and count blocks.

Spark's executors receive this module pickled by value, so its imports are eager and exclude id3gen.

A block is a matrix of slots, with one row per input column and a last row for the class index,
together with an array of weights, which is empty for an unweighted table. Counting uses no Arrow
array, because Arrow's conversions import pandas.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

CELLS_PER_BLOCK = 2**22


def coalesce_batches(batches: Iterable[Any]) -> Iterator[list[Any]]:
    """Yield `batches` as tables of at least `CELLS_PER_BLOCK` cells, except for the last table.

    Here and below, a table is a list of columns.
    """
    pending_batches, cell_count = [], 0
    for batch in batches:
        pending_batches.append(batch)
        cell_count += batch.num_rows * batch.num_columns
        if cell_count >= CELLS_PER_BLOCK:
            yield pa.Table.from_batches(pending_batches).columns
            pending_batches, cell_count = [], 0
    if cell_count:
        yield pa.Table.from_batches(pending_batches).columns


def encode_batches(batches: Iterable[Any]) -> Iterator[Any]:
    """Yield a row for each column of each table: its index, values, their counts, and its codes."""
    for table in coalesce_batches(batches):
        for key, column in enumerate(table):
            encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
            values, codes = encoded.dictionary, encoded.indices.to_numpy()
            is_text = pa.types.is_string(values.type) or pa.types.is_large_string(values.type)
            if not is_text:  # Sorted numbers are grouped and binned with fewer cache misses.
                order = np.argsort(values.to_numpy(zero_copy_only=False))
                ranks = np.empty_like(order)
                ranks[order] = np.arange(len(order))
                values, codes = values.take(order), ranks.take(codes)
            arrays = {
                "numbers": (values[:0] if is_text else values).cast(pa.float64()),
                "texts": (values if is_text else values[:0]).cast(pa.string()),
                "counts": pa.array(np.bincount(codes), pa.int32()),
            }
            yield pa.record_batch(
                {"j": pa.array([key], pa.int32())}
                | {name: pa.ListArray.from_arrays([0, len(a)], a) for name, a in arrays.items()}
                | {"codes": [codes.astype(np.min_scalar_type(len(values))).tobytes()]}
            )


def decode_batches(batches: Iterable[Any], keys: Sequence[int]) -> Iterator[list[Any]]:
    """Yield tables of the columns `keys`, given only their rows from `encode_batches`, in order."""
    columns = {}
    for batch in batches:
        for key, numbers, texts, code_bytes in zip(*batch.columns, strict=True):
            values = numbers.values if len(numbers) else texts.values
            codes = np.frombuffer(code_bytes.as_buffer(), np.min_scalar_type(len(values)))
            columns[key.as_py()] = pa.DictionaryArray.from_arrays(codes, values)
            if len(columns) == len(set(keys)):
                yield [columns[key] for key in keys]
                columns = {}


def bin_tables(
    tables: Iterable[Any], search_arrays: Sequence[Any], dtype: str, map_columns: Any = map
) -> Iterator[Any]:
    """Yield a block, as two byte strings, for each table of the inputs, the class and any weight.

    For a categorical column, `search_arrays` has the list of its stored texts. For a number or date
    column, it has a tuple of the bin edges and the special codes. `map_columns` works like `map`.
    """
    for table in tables:
        slots = np.empty((len(search_arrays) + 1, len(table[0])), dtype)
        arguments = zip(table, search_arrays, strict=False)
        for index, values in enumerate(map_columns(lambda pair: _compute_slots(*pair), arguments)):
            slots[index] = values
        labels, *weights = table[len(search_arrays) :]
        slots[-1] = labels.cast(pa.float64()).to_numpy(zero_copy_only=False)
        yield slots.tobytes(), np.array(weights[0].to_numpy() if weights else [], float).tobytes()


def run_binning_task(read_tables: Any, task: Any, batches: Iterable[Any]) -> Iterator[Any]:
    """Yield each block of `task(read_tables(batches))` as a record batch of one row."""
    for block in task(read_tables(batches)):
        cells = [pa.array([content], pa.binary()) for content in block]
        yield pa.record_batch(cells, ["slots", "weights"])


def run_counting_task(
    task: Callable[..., Iterator[Any]], names: Sequence[str], batches: Iterable[Any]
) -> Iterator[Any]:
    """Run `task` on the result of `run_binning_task`, and yield its totals as record batches."""
    blocks = (
        (slots.as_buffer(), weights.as_py())
        for batch in batches
        for slots, weights in zip(*batch.columns, strict=True)
    )
    return (pa.record_batch(arrays, list(names)) for arrays in task(blocks))


def sum_totals(arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Return the distinct keys in all but the last of `arrays`, and the sums of the last."""
    order = np.lexsort(arrays[:-1])
    keys = np.array([array[order] for array in arrays[:-1]])
    starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
    return [*keys[:, starts], np.add.reduceat(arrays[-1][order], starts)]


def count_blocks(
    blocks: Iterable[Any],
    routing_tree: Any,
    path_count: int,
    class_count: int,
    column_count: int,
    slot_offsets: Sequence[int] | None,
    dtype: str,
) -> Iterator[Any]:
    """Yield one pair of arrays: the keys of the nonzero totals, and those totals.

    A key is a flat index into [path, class, slot], or into [path, class] if `slot_offsets` is None.
    """
    group_count = path_count * class_count
    totals = np.zeros((group_count, slot_offsets[-1] if slot_offsets else 1))
    for slots, weights in _decode_blocks(blocks, column_count, dtype):
        path_indexes = np.full(slots.shape[1], -1, np.intp)
        _route_rows(routing_tree, slots, np.arange(slots.shape[1]), path_indexes)
        row_indexes = np.flatnonzero(path_indexes >= 0)
        group_indexes = path_indexes[row_indexes] * class_count + slots[-1][row_indexes]
        row_weights = None if weights is None else weights[row_indexes]
        if slot_offsets:
            _add_slot_totals(slots, row_indexes, group_indexes, row_weights, slot_offsets, totals)
        else:
            totals[:, 0] += np.bincount(group_indexes, row_weights, group_count)
    yield _list_nonzero_totals(totals)


def count_pairs(
    blocks: Iterable[Any],
    groupings: Sequence[tuple[Any, Any, Sequence[int]]],
    class_count: int,
    column_count: int,
    dtype: str,
) -> Iterator[Any]:
    """Yield one pair of arrays: flat indexes into [grouping, group, class, group], and totals.

    A grouping has the tests of its rows, the group of each slot by column index, and the offset of
    each column's first group. A column is paired only with itself and the columns before it.
    """
    group_count = max(offsets[-1] for _, _, offsets in groupings)
    totals = np.zeros((len(groupings), group_count * class_count, group_count))
    for slots, weights in _decode_blocks(blocks, column_count, dtype):
        for (tests, group_by_slot, offsets), pair_totals in zip(groupings, totals, strict=True):
            row_indexes = np.flatnonzero(_match_tests(tests, slots))
            row_weights = None if weights is None else weights[row_indexes]
            rows, all_indexes = slots[:, row_indexes], np.arange(len(row_indexes))
            groups = np.array([table.take(rows[index]) for index, table in group_by_slot.items()])
            for index, (start, stop) in enumerate(pairwise(offsets)):
                keys = groups[index].astype(np.intp) * class_count + rows[-1]
                output = pair_totals[start * class_count : stop * class_count]
                _add_slot_totals(
                    groups, all_indexes, keys, row_weights, offsets[: index + 2], output
                )
    yield _list_nonzero_totals(totals)


def count_patterns(
    blocks: Iterable[Any], paths: Sequence[Any], word_bits: int, column_count: int, dtype: str
) -> Iterator[Any]:
    """Yield per block the arrays of the classes, of each word of match bits, and of the totals."""
    for slots, weights in _decode_blocks(blocks, column_count, dtype):
        keys = np.zeros((2 + (len(paths) - 1) // word_bits, slots.shape[1]), np.int64)
        keys[0] = slots[-1]
        for path_index, tests in enumerate(paths):
            word_index, bit_index = divmod(path_index, word_bits)
            keys[1 + word_index] |= _match_tests(tests, slots).astype(np.int64) << bit_index
        yield sum_totals([*keys, np.ones(slots.shape[1]) if weights is None else weights])


def sum_residuals(
    blocks: Iterable[Any],
    paths: Sequence[Any],
    path_weights: NDArray[np.float64],
    output_classes: Sequence[int],
    requests: Sequence[tuple[Any, int]],
    residual_scale: int,
    slot_offsets: Sequence[int],
    column_count: int,
    dtype: str,
) -> Iterator[Any]:
    """Yield one pair of arrays: flat indexes into [request, 2, slot], and their totals."""
    totals = np.zeros((len(requests), 2, slot_offsets[-1]))
    for slots, weights in _decode_blocks(blocks, column_count, dtype):
        logits = np.zeros((len(output_classes), slots.shape[1]))
        for tests, output_weights in zip(paths, path_weights, strict=True):
            logits += output_weights[:, None] * _match_tests(tests, slots)
        odds = np.exp(logits)
        probabilities = odds / (odds.sum(axis=0) + (len(odds) == 1))
        residuals = (slots[-1] == np.array(output_classes)[:, None]) - probabilities
        residuals = np.floor(residuals * residual_scale * (1 if weights is None else weights) + 0.5)
        for (tests, output_index), request_totals in zip(requests, totals, strict=True):
            row_indexes = np.flatnonzero(_match_tests(tests, slots))
            values = residuals[output_index, row_indexes]
            _add_slot_totals(
                slots, row_indexes, values < 0, abs(values), slot_offsets, request_totals
            )
    yield _list_nonzero_totals(totals)


def _decode_blocks(
    blocks: Iterable[Any], column_count: int, dtype: str
) -> Iterator[tuple[NDArray[Any], NDArray[np.float64] | None]]:
    for slot_bytes, weight_bytes in blocks:
        slots = np.frombuffer(slot_bytes, dtype).reshape(column_count + 1, -1)
        yield slots, np.frombuffer(weight_bytes) if weight_bytes else None


def _add_slot_totals(
    slots: NDArray[Any],
    row_indexes: NDArray[np.intp],
    group_indexes: NDArray[Any],
    weights: NDArray[np.float64] | None,
    slot_offsets: Sequence[int],
    totals: NDArray[np.float64],
) -> None:
    """Add the `weights` of `row_indexes` to the [group, slot] `totals`, for every column."""
    for column_index, (start, stop) in enumerate(pairwise(slot_offsets)):
        keys = group_indexes * (stop - start) + slots[column_index].take(row_indexes)
        column_totals = np.bincount(keys, weights, len(totals) * (stop - start))
        totals[:, start:stop] += column_totals.reshape(len(totals), -1)


def _list_nonzero_totals(totals: NDArray[np.float64]) -> list[NDArray[Any]]:
    nonzero_keys = np.flatnonzero(totals)
    return [nonzero_keys, totals.ravel()[nonzero_keys]]


def _match_tests(tests: Any, slots: NDArray[Any]) -> NDArray[np.bool_]:
    is_match = np.ones(slots.shape[1], bool)
    for column_index, slot_mask in tests:
        is_match &= slot_mask.take(slots[column_index])
    return is_match


def _compute_slots(column: Any, search_array: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        slots = _compute_slots(column.dictionary, search_array)
        return slots.astype(np.min_scalar_type(slots.max())).take(column.indices.to_numpy())
    if isinstance(search_array, list):
        return pc.index_in(column, pa.array(search_array, column.type)).fill_null(-1).to_numpy() + 1
    return compute_number_slots(column.to_numpy(zero_copy_only=False), *search_array)


def compute_number_slots(values: NDArray[np.float64], edges: Any, codes: Sequence[float]) -> Any:
    """Return the slot of each of `values`: its interval, its special code, or last, NaN."""
    slots = np.searchsorted(edges, values, "right")
    for slot, code in enumerate(codes, len(edges) + 1):
        slots[values == code] = slot
    slots[np.isnan(values)] = len(edges) + len(codes) + 1
    return slots


def _route_rows(
    routing_tree: Any,
    slots: NDArray[Any],
    row_indexes: NDArray[np.intp],
    path_indexes: NDArray[Any],
) -> None:
    """Write the first matching path, if any, of each of `row_indexes` to `path_indexes`."""
    if isinstance(routing_tree, int):
        path_indexes[row_indexes] = routing_tree
        return
    for tests, subtree in routing_tree:
        is_match = np.ones(len(row_indexes), bool)
        for column_index, slot_mask in tests:
            is_match &= slot_mask.take(slots[column_index].take(row_indexes))
        _route_rows(subtree, slots, row_indexes.compress(is_match), path_indexes)
        row_indexes = row_indexes.compress(~is_match)
