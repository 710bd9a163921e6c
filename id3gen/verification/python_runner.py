"""Run a generated Python file on rows, in a process that can import only the standard library.

The process imports NumPy for the file, once it passes arrays to `predict_batch`.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import numpy as np

from id3gen.rules.ruleset import RuleSet
from id3gen.verification.boundary_values import Row
from id3gen.verification.comparison import ExecutionError, Runner
from id3gen.verification.expected_outputs import RowOutput

# The parent writes rows to an exchange file, and the child replaces them with the outputs. One
# byte on a pipe signals each write. The child duplicates both pipes and redirects its stdin and
# stdout to the null device, so that a module that prints cannot corrupt the protocol.
_WORKER_SCRIPT = """
import gc, json, os, pathlib, pickle, runpy, sys

def get_output(explanation, key, function_name, row):
    # The value that `explain` and the function agree on, or else both values.
    explained = explanation.get(key)
    if key not in explanation or function_name not in module:
        return explained
    value = module[function_name](row)
    return value if value == explained else (value, explained)

def order_by_class(values):
    return [values[label] for label in classes] if isinstance(values, dict) else values

def list_entry(line):
    points = order_by_class(line["points"])
    points = points if isinstance(points, list) else [points]
    return points if line["reason"] is None else [*points, line["reason"]]

def score_row(row):
    try:
        label, explanation = module["predict"](row), module["explain"](row)
        explained_label = explanation["prediction"]
        probabilities = get_output(explanation, "probabilities", "predict_proba", row)
        lines = explanation.get("points", ())
        output = {
            "class": label if label == explained_label else [label, explained_label],
            "action": get_output(explanation, "action", "choose_action", row),
            "score": order_by_class(get_output(explanation, "score", "score", row)),
            "points": {line["rule"]: list_entry(line) for line in lines} or None,
            "rule": explanation["rule"],
            "probabilities": order_by_class(probabilities),
            "assumed": ", ".join(explanation["assumed"]),
            "reason": explanation["reason"],
        }
        if "reasons" in explanation:
            output["reason codes"] = get_output(explanation, "reasons", "list_reasons", row) or None
        return output
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}

def check_batch(rows, outputs):
    # A class that `predict_batch` disagrees on, for lists or for arrays, is added to the output.
    pairs = [(row, output) for row, output in zip(rows, outputs) if "error" not in output]
    if "predict_batch" not in module or not pairs or not rows[0]:
        return
    lists = {name: [row[name] for row, _ in pairs] for name in rows[0]}
    for create_column in (list, create_array):
        try:
            labels = module["predict_batch"]({name: create_column(lists[name]) for name in lists})
            for (_, output), label in zip(pairs, labels, strict=True):
                if label != output["class"]:
                    output["batch_class"] = label
        except Exception as error:
            pairs[0][1]["error"] = f"predict_batch: {type(error).__name__}: {error}"

def create_array(values):
    sys.path.append(sys.argv[3])
    import numpy
    sys.path.pop()
    is_numeric = all(value is None or type(value) is float for value in values)
    return numpy.array(values, float) if is_numeric else numpy.fromiter(values, object)

gc.disable()
os.environ["OPENBLAS_NUM_THREADS"] = "1"
request_pipe, response_pipe, exchange_path = os.dup(0), os.dup(1), pathlib.Path(sys.argv[2])
for descriptor in (0, 1):
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
module = runpy.run_path(sys.argv[1])
while os.read(request_pipe, 1):
    classes, rows = pickle.loads(exchange_path.read_bytes())
    outputs = [score_row(row) for row in rows]
    check_batch(rows, outputs)
    exchange_path.write_text(json.dumps(outputs, default=repr))
    os.write(response_pipe, b".")
"""


@contextmanager
def open_python_runner(path: Path, ruleset: RuleSet) -> Iterator[Runner]:
    """Start one process for all batches. It loads `path` while the first batch is prepared."""
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as stderr_file:
        exchange_path = Path(directory, "exchange")
        arguments = [path, exchange_path, Path(np.__file__).parents[1]]
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-B", "-c", _WORKER_SCRIPT, *arguments],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr_file,
        )
        request_pipe = cast(IO[bytes], process.stdin)
        response_pipe = cast(IO[bytes], process.stdout)

        def run_batch(rows: Sequence[Row]) -> list[RowOutput]:
            exchange_path.write_bytes(pickle.dumps((ruleset.classes, list(rows))))
            with suppress(OSError):  # The process has exited, which the read below detects.
                request_pipe.write(b".")
            if not response_pipe.read(1):
                process.wait()
                stderr_file.seek(0)
                last_line = stderr_file.read().decode(errors="replace").strip().rpartition("\n")[2]
                raise ExecutionError(f"{path} does not run: {last_line or 'it exits early'}")
            outputs: list[RowOutput] = json.loads(exchange_path.read_bytes())
            return outputs

        with process:
            try:
                yield run_batch
            finally:
                process.kill()
