"""A child process that evaluates PMML or DMN documents, and exchanges one JSON line per request."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from id3gen.base.errors import Id3genError
from id3gen.verification.comparison import ExecutionError

type Evaluator = Callable[[Path, Sequence[dict[str, Any]]], list[dict[str, Any]]]
"""Returns per row either `{"outputs": {...}}` or `{"error": message}`."""


@contextmanager
def open_evaluator(command: Sequence[str], requirement: str) -> Iterator[Evaluator]:
    """Start `command`, which prints a line once it has loaded what `requirement` names."""
    with tempfile.TemporaryFile() as stderr_file:
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr_file
            )
        except FileNotFoundError:
            raise Id3genError(requirement) from None
        requests, responses = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)

        def read_error_line() -> str:
            process.wait()
            stderr_file.seek(0)
            return stderr_file.read().decode(errors="replace").strip().rpartition("\n")[2]

        def evaluate_rows(path: Path, rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
            with suppress(OSError):  # The process has exited, which the read below detects.
                requests.write(json.dumps({"path": str(path), "rows": rows}).encode() + b"\n")
                requests.flush()
            response = json.loads(responses.readline() or json.dumps({"error": None}))
            if "error" in response:
                message = response["error"] or read_error_line() or "the evaluator exits early"
                raise ExecutionError(f"{path} does not run: {message}")
            return cast(list[dict[str, Any]], response["results"])

        with process:
            try:
                if not responses.readline():
                    raise Id3genError(f"{requirement}\n{read_error_line()}")
                yield evaluate_rows
            finally:
                process.kill()
