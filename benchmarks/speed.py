"""Time id3gen and its peers in interleaved rounds, and print the ratios as Markdown."""

import argparse
import multiprocessing
import os
import pkgutil
import platform
import resource
import secrets
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from settings import RELEASE_REVISION, Settings

MEMORY_CAP_GIGABYTES = 8


class Part(NamedTuple):
    entry_point: str
    """The `module:function` that takes the `Settings`."""
    is_quick: bool = False
    """Whether --quick runs the part."""
    programs: tuple[str, ...] = ()
    """The part is skipped unless these are on PATH."""


PARTS = {
    "training": Part("library_calls:benchmark_training", is_quick=True),
    "scoring": Part("library_calls:benchmark_scoring"),
    "boosting": Part("boosting:run_benchmark", is_quick=True),
    "processes": Part("cli_commands:benchmark_processes", is_quick=True),
    "release": Part("cli_commands:benchmark_release", is_quick=True, programs=("git",)),
    "sql": Part("generated_code:benchmark_sql", is_quick=True),
    "spark": Part("spark:benchmark_spark", is_quick=True, programs=("java",)),
    "python": Part("generated_code:benchmark_python"),
    "languages": Part("languages:benchmark_languages", programs=("node", "javac", "cc", "go")),
    "importing": Part("importing:benchmark_importing"),
    "commands": Part("cli_commands:benchmark_commands"),
    "strategy": Part("strategy:benchmark_strategy"),
    "studio": Part("studio_requests:benchmark_studio"),
    "file_formats": Part("scripts:benchmark_file_formats"),
    "large_parquet": Part("scripts:benchmark_large_parquet"),
    "features": Part("features:benchmark_features", programs=("node",)),
    "scaling": Part("library_calls:benchmark_scaling"),
    "growth": Part("rule_growth:benchmark_growth"),
}


def call_entry_point(entry_point: str, settings: Settings) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_GIGABYTES << 30,) * 2)
    pkgutil.resolve_name(entry_point)(settings)


def run_part(name: str, settings: Settings) -> bool:
    """Run one part, and return False if it failed."""
    part = PARTS[name]
    if missing_programs := [each for each in part.programs if not shutil.which(each)]:
        print(f"\nSkipped {name}: it needs {', '.join(missing_programs)} on PATH.", flush=True)
        return True
    # One process per part, so that heap fragmentation does not affect the next part.
    process = multiprocessing.get_context("spawn").Process(
        target=call_entry_point, args=(part.entry_point, settings)
    )
    start_time = time.perf_counter()
    process.start()
    process.join()
    outcome = "failed after" if process.exitcode else "took"
    print(f"\nThe part {name} {outcome} {time.perf_counter() - start_time:.0f} s.", flush=True)
    return not process.exitcode


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. The default is all.")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    parser.add_argument("--postgres", metavar="URL", help="Also time the SQL on this server.")
    parser.add_argument(
        "--release",
        default=RELEASE_REVISION,
        metavar="REVISION",
        help="The git revision that the part `release` compares with.",
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--quick", action="store_true", help="Run the main parts at full size, in fewer rounds."
    )
    modes.add_argument(
        "--smoke", action="store_true", help="Run each job once on small inputs, as a test."
    )
    arguments = parser.parse_args()
    if unknown_parts := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown_parts.pop()!r}; expected any of {', '.join(PARTS)}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    machine = f"{os.process_cpu_count()} cores, Python {platform.python_version()}"
    print(f"Seed {arguments.seed}, {machine}, {MEMORY_CAP_GIGABYTES} GB per process", flush=True)
    if arguments.smoke:
        print("Smoke test: the times are not valid measurements.", flush=True)
    names = arguments.parts or [
        name for name, part in PARTS.items() if part.is_quick or not arguments.quick
    ]
    with tempfile.TemporaryDirectory() as directory:
        settings = Settings(
            arguments.seed,
            Path(directory),
            arguments.postgres,
            arguments.smoke,
            arguments.quick,
            arguments.release,
        )
        if failed_names := [name for name in names if not run_part(name, settings)]:
            sys.exit(f"Failed parts: {', '.join(failed_names)}.")


if __name__ == "__main__":
    main()
