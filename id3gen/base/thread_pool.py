"""Parallel map on a shared thread pool. Arrow, NumPy and the compiled kernels release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

THREAD_COUNT = (
    len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
MIN_PARALLEL_WORK = 400_000
"""The least `work_estimate` that uses threads. One unit is the time to count one table cell."""
_CONVERSION_WORK_PER_ROW = 20


def map_parallel[T, R](
    function: Callable[[T], R], items: Iterable[T], work_estimate: float
) -> list[R]:
    """Apply `function` to `items`, in parallel if `work_estimate` reaches `MIN_PARALLEL_WORK`.

    One thread processes each item, so the results do not depend on `THREAD_COUNT`.
    If several items raise an exception, that of the first item propagates.
    """
    if work_estimate < MIN_PARALLEL_WORK or THREAD_COUNT == 1:
        return list(map(function, items))
    pending, results, errors = deque(enumerate(items)), dict[int, R](), dict[int, Exception]()

    def process_pending() -> None:
        while not errors:
            try:
                index, item = pending.popleft()
            except IndexError:
                return
            try:
                results[index] = function(item)
            except Exception as error:
                errors[index] = error

    # The calling thread takes items too, so no thread is woken for each item. It waits only for
    # workers that have started, so a nested call cannot deadlock.
    executor = _get_executor(THREAD_COUNT - 1, os.getpid())
    futures = [executor.submit(process_pending) for _ in range(min(THREAD_COUNT, len(pending)) - 1)]
    try:
        process_pending()
    finally:
        pending.clear()
        for future in [future for future in futures if not future.cancel()]:
            future.result()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(results))]


def map_columns[T, R](function: Callable[[T], R], columns: Iterable[T], row_count: int) -> list[R]:
    """Call `map_parallel` with the work estimate for reading or writing `row_count` rows."""
    return map_parallel(function, columns, _CONVERSION_WORK_PER_ROW * row_count)


def map_ranges(
    function: Callable[[int, int], object],
    item_count: int,
    work_estimate: float,
    chunks_per_thread: int = 1,
) -> None:
    """Call `function(start, stop)` on ranges of similar size that cover `range(item_count)`."""
    if work_estimate < MIN_PARALLEL_WORK or not item_count:
        function(0, item_count)
        return
    chunk_count = min(THREAD_COUNT * chunks_per_thread, item_count)
    bounds = [item_count * index // chunk_count for index in range(chunk_count + 1)]
    map_parallel(lambda chunk: function(*chunk), pairwise(bounds), work_estimate)


@cache
def _get_executor(thread_count: int, _process_id: int) -> ThreadPoolExecutor:
    """Return the pool, which is cached because growing one tree uses it hundreds of times.

    `_process_id` is in the cache key because a forked process inherits no threads.
    """
    return ThreadPoolExecutor(thread_count, "id3gen-worker")
