"""Bin rows once into blocks and count them with NumPy, on Spark's executors or in this process."""

import math
import operator
import tempfile
import threading
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import THREAD_COUNT, map_columns, map_parallel
from id3gen.database import executor_tasks
from id3gen.database.histograms import (
    PATTERN_WORD_BITS,
    BinnedRows,
    BinningSpec,
    SlotMapping,
    build_rows_changed_error,
)
from id3gen.database.path_routing import RoutingTree, build_routing_tree
from id3gen.database.session import Session
from id3gen.database.spark_dictionaries import build_dictionary_query
from id3gen.database.spark_tasks import map_in_arrow, persist_task_result
from id3gen.database.sqlite_scan import fetch_encoding, scan_columns
from id3gen.learn.binning import NodePath
from id3gen.learn.pair_counts import BinGrouping
from id3gen.learn.training_source import AdditiveModel, ResidualRequest

_MAX_UNSHUFFLED_BLOCKS = 32
"""Up to this many blocks, their totals are summed in this process, which saves Spark a shuffle."""
_MAX_UNSHUFFLED_PARTITIONS = 32
"""Each partition returns its own totals, and a small table may have thousands of partitions."""
_MAX_ROUTING_DEPTH = 50
_BATCH_ROW_COUNT = 2**14
_MAX_COUNTING_THREADS = 4
"""Each thread has its own totals, which take up to 256 MB."""

type CountingTask = Callable[[Iterable[Any]], Iterator[list[NDArray[Any]]]]
"""A function from blocks to lists of arrays: the keys, which may repeat, and then the totals."""
type _BlockWriter = Callable[[bytes, bytes], None]


@contextmanager
def cache_blocks_on_spark(session: Session, spec: BinningSpec) -> Iterator[BinnedRows]:
    """Bin the rows into blocks that Spark caches until the context exits.

    Counting in SQL would generate new JVM code for each tree level, in methods that are too long
    for the JIT compiler.
    """
    dictionary_query = build_dictionary_query(session, spec.from_sql, spec.expressions)
    query, read_tables = dictionary_query or (spec.query, executor_tasks.coalesce_batches)
    binning_task = partial(executor_tasks.run_binning_task, read_tables, _create_binning_task(spec))
    call_guarded = session.database.call_guarded

    def run_counting_task(counting_task: CountingTask, keys: Sequence[str]) -> list[NDArray[Any]]:
        task = partial(executor_tasks.run_counting_task, counting_task, [*keys, "n"])
        result_schema = "".join(f"{key} long, " for key in keys) + "n double"
        if spec.block_count > _MAX_UNSHUFFLED_BLOCKS:
            totals = map_in_arrow(blocks, task, result_schema).groupBy(*keys).sum("n")
        else:
            totals = map_in_arrow(blocks.coalesce(_MAX_UNSHUFFLED_PARTITIONS), task, result_schema)
        return [column.to_numpy() for column in totals.toArrow().columns]

    with persist_task_result(
        session, query, binning_task, "slots binary, weights binary"
    ) as blocks:
        yield BinnedBlocks(spec, lambda *args: call_guarded(partial(run_counting_task, *args)))


@contextmanager
def cache_blocks_on_disk(session: Session, spec: BinningSpec) -> Iterator[BinnedRows]:
    """Bin the rows that an engine in this process scans into blocks in a temporary file.

    The engine does not count them: DuckDB's GROUP BY slows down as the tree widens, and SQLite's
    sorts one record per cell.
    """
    block_extents: list[tuple[int, int, int]] = []
    file_lock = threading.Lock()
    with tempfile.TemporaryFile() as block_file:

        def write_block(slots: bytes, weights: bytes) -> None:
            block_extents.append((block_file.tell(), len(slots), len(weights)))
            block_file.writelines([slots, weights])

        def read_block(extent: tuple[int, int, int]) -> list[bytes]:
            with file_lock:
                block_file.seek(extent[0])
                return list(map(block_file.read, extent[1:]))

        def run_counting_task(task: CountingTask, _keys: Sequence[str]) -> list[NDArray[Any]]:
            thread_count = min(THREAD_COUNT, _MAX_COUNTING_THREADS)
            results = map_parallel(
                lambda index: list(task(map(read_block, block_extents[index::thread_count]))),
                range(thread_count),
                spec.row_count * len(spec.slot_mappings),
            )
            arrays_by_key = zip(*chain.from_iterable(results), strict=True)
            return list(map(np.concatenate, arrays_by_key))

        bin_rows = _bin_sqlite_rows if session.engine.calls_python else _bin_duckdb_rows
        bin_rows(session, spec, write_block)
        if not block_extents:
            raise build_rows_changed_error()
        yield BinnedBlocks(spec, run_counting_task)


def _bin_duckdb_rows(session: Session, spec: BinningSpec, write_block: _BlockWriter) -> None:
    def write_blocks() -> None:
        batches = session.database.connection.sql(spec.query).to_arrow_reader(_BATCH_ROW_COUNT)
        tables = executor_tasks.coalesce_batches(batches)
        map_in_threads = partial(map_columns, row_count=spec.row_count)
        for block in _create_binning_task(spec)(tables, map_columns=map_in_threads):
            write_block(*block)

    session.database.call_guarded(write_blocks)


def _bin_sqlite_rows(session: Session, spec: BinningSpec, write_block: _BlockWriter) -> None:
    encoding, dtype = fetch_encoding(session), _choose_slot_dtype(spec)
    slot_functions = [_create_slot_function(mapping, encoding) for mapping in spec.slot_mappings]
    slot_batches: list[NDArray[Any]] = []
    weights = array("d")

    def flush_block() -> None:
        write_block(np.hstack(slot_batches).tobytes(), weights.tobytes())
        slot_batches.clear()
        weights.clear()

    def bin_batch(columns: list[list[Any]]) -> None:
        class_indexes, *weight_columns = columns[len(slot_functions) :]
        if None in class_indexes:  # a class that no earlier query returned
            raise build_rows_changed_error()
        slots = [*map(operator.call, slot_functions, columns, strict=False), class_indexes]
        slot_batches.append(np.array(slots, dtype))
        weights.extend(chain.from_iterable(weight_columns))
        if len(slot_batches) * slot_batches[0].size >= executor_tasks.CELLS_PER_BLOCK:
            flush_block()

    text_flags = [bool(mapping.stored_texts) for mapping in spec.slot_mappings]
    text_flags += [False] * (1 + spec.is_weighted)
    scan_columns(session, spec.from_sql, spec.expressions, text_flags, bin_batch)
    if slot_batches:
        flush_block()


def _create_slot_function(mapping: SlotMapping, encoding: str) -> Callable[[list[Any]], Any]:
    """Return a function from a column of `scan_columns` to its slots."""
    if not mapping.stored_texts:
        edges, codes = mapping.bins.search_edges, mapping.bins.codes
        return lambda values: executor_tasks.compute_number_slots(
            np.array(values, np.float64), edges, codes
        )
    slot_by_text = {text.encode(encoding): i for i, text in enumerate(mapping.stored_texts, 1)}
    return lambda texts: np.fromiter(map(slot_by_text.get, texts, repeat(0)), np.intp)


def _create_binning_task(spec: BinningSpec) -> Callable[..., Iterator[Any]]:
    search_arrays = [
        list(mapping.stored_texts) or (mapping.bins.search_edges, mapping.bins.codes)
        for mapping in spec.slot_mappings
    ]
    return partial(
        executor_tasks.bin_tables, search_arrays=search_arrays, dtype=_choose_slot_dtype(spec)
    )


def _choose_slot_dtype(spec: BinningSpec) -> str:
    """Return the narrowest integer type that holds every slot and every class index."""
    slot_counts = (mapping.slot_count for mapping in spec.slot_mappings)
    return str(np.min_scalar_type(max([spec.class_count, *slot_counts]) - 1))


@dataclass(frozen=True)
class BinnedBlocks:
    spec: BinningSpec
    run_counting_task: Callable[[CountingTask, Sequence[str]], list[NDArray[Any]]]
    """Runs a task on all blocks, and returns the arrays of the named keys and of the totals."""

    def count_by_class(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        return self._count_rows(paths, None)

    def count_by_slot(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        return self._count_rows(paths, self.spec.slot_offsets)

    def count_by_pattern(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        word_count = math.ceil(len(paths) / PATTERN_WORD_BITS)
        return self._run_task(
            executor_tasks.count_patterns,
            ["y", *(f"m{index}" for index in range(word_count))],
            paths=list(map(self._convert_path, paths)),
            word_bits=PATTERN_WORD_BITS,
        )

    def count_by_pair(self, groupings: Sequence[BinGrouping]) -> list[NDArray[Any]]:
        def convert_grouping(grouping: BinGrouping) -> tuple[Any, Any, Sequence[int]]:
            group_by_slot = {
                index: groups[self.spec.slot_mappings[index].bin_indexes].astype(np.uint8)
                for index, groups in grouping.group_by_bin.items()
            }
            return self._convert_path(grouping.path), group_by_slot, grouping.offsets

        return self._run_task(
            executor_tasks.count_pairs,
            ["v"],
            groupings=list(map(convert_grouping, groupings)),
            class_count=self.spec.class_count,
        )

    def sum_residuals(
        self, model: AdditiveModel, requests: Sequence[ResidualRequest]
    ) -> list[NDArray[Any]]:
        return self._run_task(
            executor_tasks.sum_residuals,
            ["v"],
            paths=list(map(self._convert_path, model.paths)),
            path_weights=model.weights,
            output_classes=model.output_classes,
            requests=[(self._convert_path(path), output_index) for path, output_index in requests],
            residual_scale=self.spec.residual_scale,
            slot_offsets=self.spec.slot_offsets,
        )

    def _count_rows(
        self, paths: Sequence[NodePath], slot_offsets: list[int] | None
    ) -> list[NDArray[Any]]:
        return self._run_task(
            executor_tasks.count_blocks,
            ["v"],
            routing_tree=self._convert_to_slot_masks(build_routing_tree(paths, _MAX_ROUTING_DEPTH)),
            path_count=len(paths),
            class_count=self.spec.class_count,
            slot_offsets=slot_offsets,
        )

    def _run_task(
        self, function: Callable[..., Iterator[Any]], keys: Sequence[str], **arguments: object
    ) -> list[NDArray[Any]]:
        column_count, dtype = len(self.spec.slot_mappings), _choose_slot_dtype(self.spec)
        task = partial(function, column_count=column_count, dtype=dtype, **arguments)
        return self.run_counting_task(task, keys)

    def _convert_to_slot_masks(self, routing_tree: RoutingTree) -> Any:
        if isinstance(routing_tree, int):
            return routing_tree
        return [
            (self._convert_path(tests), self._convert_to_slot_masks(subtree))
            for tests, subtree in routing_tree
        ]

    def _convert_path(self, path: NodePath) -> list[tuple[int, NDArray[np.bool_]]]:
        """Return each test as a pair of a column index and a slot mask."""
        mappings = self.spec.slot_mappings
        return [(index, mappings[index].build_slot_mask(mask)) for index, mask in path.items()]
