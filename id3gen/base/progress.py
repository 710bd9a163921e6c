"""Progress bars on stderr, shown only when it is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

DISPLAY_DELAY_SECONDS = 1.0
"""A task that finishes within this delay shows no progress bar."""


@contextmanager
def show_progress(
    description: str, total: float | None = None, unit: str = "rows"
) -> Iterator[Callable[[float], object]]:
    """Yield a callback that advances the progress bar by an increment, measured in `unit`."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda _increment: None
        return

    with tqdm(
        desc=description,
        total=total,
        unit=f" {unit}",
        unit_scale=True,
        delay=DISPLAY_DELAY_SECONDS,
        leave=False,
    ) as progress_bar:
        yield progress_bar.update
