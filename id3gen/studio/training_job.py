"""Training in a background thread, with progress and cancellation."""

import threading
from collections.abc import Callable

from id3gen.base.errors import Id3genError
from id3gen.learn.grower import ProgressCallback

# A cancelled job may still be inside a kernel, and numba's thread pool is not reentrant.
_training_lock = threading.Lock()


class _JobCancelledError(Exception):
    pass


class TrainingJob:
    def __init__(self, task: Callable[[ProgressCallback], None]) -> None:
        self.stage, self.fraction = "Starting", 0.0
        self.error: str | None = None
        self.is_cancelled = False
        self._thread = threading.Thread(target=self._run_task, args=(task,), daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive() and not self.is_cancelled

    def join(self, timeout_seconds: float) -> None:
        self._thread.join(timeout_seconds)

    def _update_progress(self, stage: str, fraction: float) -> None:
        if self.is_cancelled:
            raise _JobCancelledError
        self.stage, self.fraction = stage, fraction

    def _run_task(self, task: Callable[[ProgressCallback], None]) -> None:
        try:
            with _training_lock:
                task(self._update_progress)
        except _JobCancelledError:
            pass
        except (Id3genError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            self.error = f"training failed with {type(error).__name__}. See the terminal."
            raise
