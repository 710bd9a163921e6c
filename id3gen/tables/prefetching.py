"""Compute the next items of a stream in background threads, while the caller processes one."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def map_prefetched[T, R](
    function: Callable[[T], R], items: Iterable[T], thread_count: int
) -> Generator[R]:
    """Like `map`, but with up to `2 * thread_count` calls pending. `items` is consumed lazily."""
    executor = ThreadPoolExecutor(thread_count, "id3gen-prefetch")
    futures = deque[Future[R]]()
    try:
        for item in items:
            futures.append(executor.submit(function, item))
            if len(futures) > 2 * thread_count:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
    finally:
        # The garbage collector may close this generator in a worker, which cannot join itself.
        executor.shutdown(wait=False, cancel_futures=True)
