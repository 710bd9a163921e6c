"""Time importing and compiling 500 trees of 31 leaves, beside m2cgen's export of the same model."""

import gc
import sys
from functools import partial

import lightgbm
import m2cgen
import pandas as pd
from loan_data import TARGET, generate_loans
from settings import Settings
from timing import COMPARISON_COLUMNS, Measurement, compare_jobs, create_call_job, print_header

import id3gen

M2CGEN_EXPORTERS = {
    "py": m2cgen.export_to_python,
    "js": m2cgen.export_to_javascript,
    "java": m2cgen.export_to_java,
    "c": m2cgen.export_to_c,
    "go": m2cgen.export_to_go,
}


def clear_caches() -> None:
    """Otherwise a round would reuse the splits and the templates of the previous one."""
    for item in gc.get_objects():
        if hasattr(type(item), "cache_clear") and item.__module__.startswith("id3gen"):
            item.cache_clear()


def benchmark_importing(settings: Settings) -> None:
    loans = generate_loans(settings.scale_row_count(50_000), settings.seed)
    # m2cgen cannot export categorical splits.
    inputs = pd.get_dummies(loans.drop(columns=TARGET), dtype=float)
    tree_count = settings.scale_rule_count(500)
    model = lightgbm.LGBMClassifier(n_estimators=tree_count, num_leaves=31, verbose=-1)
    model.fit(inputs, loans[TARGET])
    sys.setrecursionlimit(100_000)  # m2cgen recurses once per tree.

    def import_and_render(extension: str) -> None:
        id3gen.from_model(model).render(extension)

    def measure_import(extension: str) -> Measurement:
        clear_caches()
        return create_call_job(import_and_render, extension)()

    print_header(f"Import and compile {tree_count} trees, beside m2cgen", *COMPARISON_COLUMNS)
    for extension, export_model in M2CGEN_EXPORTERS.items():
        jobs = partial(measure_import, extension), create_call_job(export_model, model)
        compare_jobs(settings, f".{extension}", *jobs)
