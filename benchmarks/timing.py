"""Measure jobs in interleaved rounds, and print their medians as Markdown tables."""

import ctypes
import gc
import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from settings import Settings

MAX_REPEATED_SECONDS = 10
"""A slower job runs once, because imports and cold caches are a small part of its time."""
ROUND_COUNTS = {0.1: 21, 0.4: 7, 4: 3, math.inf: 2}
"""Maps an upper bound on the seconds per round to the number of rounds after the warm-up."""
QUICK_ROUND_COUNTS = {0.1: 21, 2.5: 3, math.inf: 1}

COMPARISON_COLUMNS = ("Benchmark", "id3gen", "Baseline", "Speedup", "Notes")

# A child inherits its parent's peak RSS, so the parent must be a small process.
_LAUNCHER_SCRIPT = """
import os, subprocess, sys, time
start_time = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
stderr = child.stderr.read()
_, status, usage = os.wait4(child.pid, 0)
if os.waitstatus_to_exitcode(status) not in (0, 1) or b"Traceback" in stderr:
    sys.exit(stderr.decode())
print(time.perf_counter() - start_time, usage.ru_maxrss / 1024)
"""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float


type Job = Callable[[], Measurement]


def create_call_job[**P](function: Callable[P, object], *args: P.args, **kwargs: P.kwargs) -> Job:
    """Return a job that calls `function`. Its memory is the peak increase in RSS. Linux only."""

    def measure_call() -> Measurement:
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # Reuse of freed pages would not increase the RSS.
        Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM, the peak RSS.
        initial_megabytes, start_time = _read_megabytes("VmRSS"), time.perf_counter()
        function(*args, **kwargs)
        seconds = time.perf_counter() - start_time
        return Measurement(seconds, max(0.0, _read_megabytes("VmHWM") - initial_megabytes))

    return measure_call


def create_python_job(*arguments: object, python_path: Path | None = None) -> Job:
    """Return a job that runs Python with `arguments`. Its memory is that process's peak RSS."""

    def measure_process() -> Measurement:
        command = [sys.executable, "-S", "-c", _LAUNCHER_SCRIPT, sys.executable, *arguments]
        environment = os.environ | ({"PYTHONPATH": str(python_path)} if python_path else {})
        output = subprocess.check_output(list(map(str, command)), env=environment)
        return Measurement(*map(float, output.split()))

    return measure_process


def create_cli_job(*arguments: object, python_path: Path | None = None) -> Job:
    """`python_path` is a directory with another version of id3gen, to run instead."""
    # Without -P, a checkout in the working directory would shadow the installed id3gen.
    return create_python_job("-P", "-m", "id3gen", *arguments, python_path=python_path)


def _read_megabytes(field_name: str) -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field_name}:\s+(\d+)", status)[0]) / 1024


def measure_medians(settings: Settings, *jobs: Job) -> list[Measurement]:
    """Return each job's median, excluding a warm-up round that fills caches and runs imports."""
    results = [job() for job in jobs]
    if settings.is_smoke_test:
        return results
    indexes = [index for index, each in enumerate(results) if each.seconds <= MAX_REPEATED_SECONDS]
    round_seconds = sum(results[index].seconds for index in indexes)
    round_counts = QUICK_ROUND_COUNTS if settings.is_quick else ROUND_COUNTS
    round_count = next(count for bound, count in round_counts.items() if round_seconds <= bound)
    rounds = [[jobs[index]() for index in indexes] for _ in range(round_count)]
    for index, measurements in zip(indexes, zip(*rounds, strict=True), strict=True):
        results[index] = Measurement(*map(median, zip(*measurements, strict=True)))
    return results


def compare_jobs(
    settings: Settings, title: str, id3gen_job: Job, baseline_job: Job, note: str = ""
) -> None:
    """Measure both jobs, and print one row of `COMPARISON_COLUMNS`."""
    result, baseline = measure_medians(settings, id3gen_job, baseline_job)
    speedup = f"{baseline.seconds / result.seconds:.2f}x"
    print_row(title, format_measurement(result), format_measurement(baseline), speedup, note)


def format_measurement(measurement: Measurement) -> str:
    return f"{measurement.seconds:.3g} s, {measurement.megabytes:,.0f} MB"


def print_header(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)
