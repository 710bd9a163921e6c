"""Keep the garbage collector from dominating the run time."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_PROCESS_THRESHOLD = 100_000


@contextmanager
def reduce_gc() -> Iterator[None]:
    """Collect rarely in the block, and not at exit.

    By default, a quarter of a short command's time goes to traversing the objects of its imports.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_PROCESS_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextmanager
def pause_gc() -> Iterator[None]:
    """Disable the garbage collector in the block, then restore its previous state.

    Collections double the run time of code that allocates many small objects and few cycles.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
