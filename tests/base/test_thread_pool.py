"""The library's effects on the calling process: worker threads and the garbage collector."""

import gc
import multiprocessing
import os
import threading
import time

import pytest

import id3gen
from id3gen.base import thread_pool

PARALLEL_WORK = thread_pool.MIN_PARALLEL_WORK


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(thread_pool, "THREAD_COUNT", 2)


def compute_squares(item_count):
    return thread_pool.map_parallel(lambda number: number**2, range(item_count), PARALLEL_WORK)


def test_nested_map_does_not_deadlock():
    results = thread_pool.map_parallel(compute_squares, range(4), PARALLEL_WORK)
    assert results == [[], [0], [0, 1], [0, 1, 4]]


@pytest.mark.parametrize("item_count", [0, 1, 7])
def test_ranges_cover_each_index_once(item_count):
    indexes = []
    thread_pool.map_ranges(
        lambda start, stop: indexes.extend(range(start, stop)), item_count, PARALLEL_WORK, 2
    )
    assert sorted(indexes) == list(range(item_count))


def test_items_run_concurrently():
    barrier = threading.Barrier(2, timeout=30)
    assert sorted(thread_pool.map_parallel(lambda _: barrier.wait(), "ab", PARALLEL_WORK)) == [0, 1]


def test_first_item_error_propagates_after_all_tasks_stop():
    running_indexes = set()

    def raise_after_delay(index):
        running_indexes.add(index)
        time.sleep(0.01 if index == 0 else 0.05 * (index > 1))
        running_indexes.remove(index)
        raise ValueError(index)

    with pytest.raises(ValueError, match="0"):
        thread_pool.map_parallel(raise_after_delay, range(8), PARALLEL_WORK)
    assert not running_indexes


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_creates_a_new_pool():
    expected = compute_squares(50)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(compute_squares, [50]).get(timeout=30) == expected


@pytest.mark.parametrize("is_enabled", [True, False])
def test_garbage_collector_state_is_restored(is_enabled):
    (gc.enable if is_enabled else gc.disable)()
    try:
        id3gen.loads("IF x < 1 THEN y = a\nELSE y = b").render("py")
        with pytest.raises(id3gen.Id3genError):
            id3gen.loads("IF x <")
        assert gc.isenabled() == is_enabled
    finally:
        gc.enable()
