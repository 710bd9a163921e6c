"""Measure how time and memory grow when each shape of rule file is ten times as large."""

import multiprocessing
import resource
import time
import warnings
from collections import deque
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
from rule_shapes import SHAPES
from settings import Settings
from timing import create_call_job, print_header, print_row

import id3gen
from id3gen.verification.boundary_rows import generate_boundary_rows

MEMORY_CAP_BYTES = 3 * 2**30
SCORED_ROW_COUNT = 500
STAGES = ("Parse", "Predict", "Check", "Diff", ".py", ".sql")
REPORT_STAGES = (".rules", ".json", ".html", ".md", ".xlsx", ".svg", ".dot", "Boundary rows")
REPORT_SHAPES = ("many columns", "many classes", "many reasons", "deep tree")
REPORT_SIZE_FRACTION = 0.2
"""Of a shape's `max_size`. At the full size, the reports would double the benchmark's run time."""
WORKER_COUNT = 2


def measure_stages(shape_name: str, size: int, stages: tuple[str, ...]) -> list[str]:
    """Return the CPU seconds of each of `stages`, and then the peak increase of RSS in MB."""
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    warnings.simplefilter("ignore")
    _run_stages(shape_name, 10, stages)  # Runs the lazy imports, and compiles the templates.
    cells: list[str] = []
    job = create_call_job(lambda: cells.extend(_run_stages(shape_name, size, stages)))
    megabytes = job().megabytes
    return [*cells, f"{megabytes:,.0f}"]


def _run_stages(shape_name: str, size: int, stages: tuple[str, ...]) -> list[str]:
    shape = SHAPES[shape_name]
    text = shape.write_rules(size)
    indexes = range(0, size, max(1, size // SCORED_ROW_COUNT))
    rows = pd.DataFrame([shape.build_row(size, index) for index in indexes])
    start_time = time.process_time()
    rules = id3gen.loads(text)
    parse_seconds = time.process_time() - start_time
    cells = []
    for stage in stages:
        start_time = time.process_time()
        try:
            remark = _run_stage(stage, rules, rows)
        except id3gen.Id3genError:
            remark = " (refused)"
        seconds = parse_seconds if stage == "Parse" else time.process_time() - start_time
        cells.append(f"{seconds:.2f}{remark}")
    return cells


def _run_stage(stage: str, rules: id3gen.Rules, rows: pd.DataFrame) -> str:
    """Run one stage, and return a remark if it reached a limit."""
    match stage:
        case "Parse":
            pass
        case "Predict":
            rules.predict(rows)
        case "Check" | "Diff":
            result = rules.check() if stage == "Check" else rules.diff(rules)
            return "" if result.complete else " (incomplete)"
        case "Boundary rows":
            deque(generate_boundary_rows(rules.ruleset), maxlen=0)
        case _:
            options = {"dialect": "duckdb"} if stage == ".sql" else {}
            rules.render_bytes(stage.removeprefix("."), **options)
    return ""


def _list_sizes(shape_name: str, size_fraction: float) -> tuple[int, int]:
    size = round(SHAPES[shape_name].max_size * size_fraction)
    return size // 10, size


def benchmark_growth(settings: Settings) -> None:
    divisor = 100 if settings.is_smoke_test else 1
    tables = {
        "rule files": (STAGES, tuple(SHAPES), 1),
        "reports": (REPORT_STAGES, REPORT_SHAPES, REPORT_SIZE_FRACTION),
    }
    # One process per measurement, so that the peak RSS is that measurement's.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["__main__", __name__])
    with ProcessPoolExecutor(WORKER_COUNT, context, max_tasks_per_child=1) as executor:
        futures = {
            (title, name): {
                size: executor.submit(measure_stages, name, size, stages)
                for size in _list_sizes(name, size_fraction / divisor)
            }
            for title, (stages, names, size_fraction) in reversed(tables.items())
            for name in names
        }
        for title, (stages, names, _) in tables.items():
            heading = f"Growth of {title}: CPU seconds, under a cap of {MEMORY_CAP_BYTES >> 30} GB"
            print_header(heading, "Shape", "Size", *stages, "Peak MB")
            for name in names:
                for size, future in futures[title, name].items():
                    print_row(name, f"{size:,}", *future.result())
