"""Run the benchmarks that have their own command line as parts of `speed.py`."""

import runpy
import sys
from contextlib import nullcontext, suppress

from settings import Settings


def _run_script(module_name: str, *arguments: object) -> None:
    sys.argv[1:] = map(str, arguments)
    runpy.run_module(module_name, run_name="__main__")


def benchmark_file_formats(settings: Settings) -> None:
    # The script exits if a time ratio is too high, which is meaningless on small inputs.
    with suppress(SystemExit) if settings.is_smoke_test else nullcontext():
        _run_script("file_formats", "--rows", settings.scale_row_count(1_000_000))


def benchmark_large_parquet(settings: Settings) -> None:
    row_counts = map(settings.scale_row_count, (2_000_000, 20_000_000))
    _run_script("large_parquet", *row_counts, "--seed", settings.seed)
