"""Time --boost beside LightGBM and an Explainable Boosting Machine, and its Python beside m2cgen's.

The peers have their default settings. The machine is stopped after `EBM_TIMEOUT_FACTOR` times
id3gen's time, because it would take much longer than the rest of the benchmark.
"""

import multiprocessing
import sys
import time
from multiprocessing.synchronize import Event
from typing import Any

import joblib
import lightgbm
import m2cgen
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier
from loan_data import TARGET, generate_loans
from peers import Predictor, prepare_lightgbm_features
from settings import Settings
from sklearn.metrics import log_loss
from synthetic_tables import generate_numeric_table
from timing import (
    COMPARISON_COLUMNS,
    Measurement,
    compare_jobs,
    create_call_job,
    format_measurement,
    measure_medians,
    print_header,
    print_row,
)

import id3gen

ROW_COUNT = 1_000_000
TEST_ROW_COUNT = 100_000
PREDICTED_ROW_COUNT = 20_000
EBM_TIMEOUT_FACTOR = 15
TABLE_GENERATORS = {"loans": generate_loans, "all numeric": generate_numeric_table}


def train_points(table: pd.DataFrame) -> id3gen.Rules:
    return id3gen.train(table, TARGET, boost=True)


def train_lightgbm(table: pd.DataFrame) -> lightgbm.LGBMClassifier:
    classifier = lightgbm.LGBMClassifier(verbose=-1)
    return classifier.fit(prepare_lightgbm_features(table), table[TARGET] == "good")


def compare_training(
    settings: Settings, title: str, table: pd.DataFrame, test_table: pd.DataFrame
) -> tuple[Measurement, id3gen.Rules, lightgbm.LGBMClassifier]:
    """Print the comparison with LightGBM, and return id3gen's measurement and both models."""
    models: dict[str, Any] = {}
    result, baseline = measure_medians(
        settings,
        create_call_job(lambda: models.update(rules=train_points(table))),
        create_call_job(lambda: models.update(classifier=train_lightgbm(table))),
    )
    rules, classifier = models["rules"], models["classifier"]
    probabilities = classifier.predict_proba(prepare_lightgbm_features(test_table))
    note = (
        f"{rules.condition_count} conditions; log loss {rules.evaluate(test_table).log_loss:.4f} "
        f"against {log_loss(test_table[TARGET] == 'good', probabilities):.4f}"
    )
    speedup = f"{baseline.seconds / result.seconds:.2f}x"
    cells = format_measurement(result), format_measurement(baseline), speedup, note
    print_row(f"{title}, vs. LightGBM", *cells)
    return result, rules, classifier


def train_ebm(settings: Settings, has_started: Event) -> None:
    table = generate_loans(settings.scale_row_count(ROW_COUNT), settings.seed)
    # Its default leaves one core idle. Threads, unlike worker processes, end with this process.
    with joblib.parallel_config("threading"):
        has_started.set()
        ExplainableBoostingClassifier(n_jobs=-1).fit(table.drop(columns=TARGET), table[TARGET])


def compare_ebm(settings: Settings, result: Measurement) -> None:
    context = multiprocessing.get_context("spawn")
    has_started = context.Event()
    process = context.Process(target=train_ebm, args=(settings, has_started), daemon=True)
    process.start()
    while process.is_alive() and not has_started.wait(1):
        pass
    start_time = time.perf_counter()
    process.join(EBM_TIMEOUT_FACTOR * result.seconds)
    seconds, exit_code = time.perf_counter() - start_time, process.exitcode
    process.kill()
    process.join()
    if exit_code:
        sys.exit(f"The Explainable Boosting Machine failed with exit code {exit_code}.")
    bound, note = ("over ", "stopped before it finished") if exit_code is None else ("", "")
    cells = f"{bound}{seconds:.3g} s", f"{bound}{seconds / result.seconds:.1f}x", note
    print_row("loans, vs. Explainable Boosting Machine", format_measurement(result), *cells)


def build_m2cgen_predictor(classifier: lightgbm.LGBMClassifier) -> Predictor:
    namespace: dict[str, Any] = {}
    exec(m2cgen.export_to_python(classifier), namespace)
    score, names = namespace["score"], classifier.feature_name_
    return lambda row: score([row[name] for name in names])[1] > 0.5


def compare_generated_python(
    settings: Settings,
    rules: id3gen.Rules,
    classifier: lightgbm.LGBMClassifier,
    table: pd.DataFrame,
) -> None:
    rows = table[:PREDICTED_ROW_COUNT].drop(columns=TARGET).to_dict("records")
    namespace: dict[str, Any] = {}
    exec(rules.render("py"), namespace)
    predictors = namespace["predict"], build_m2cgen_predictor(classifier)
    jobs = (create_call_job(lambda predict: list(map(predict, rows)), each) for each in predictors)
    compare_jobs(settings, f"all numeric, Python on {len(rows):,} dicts, vs. m2cgen", *jobs)


def run_benchmark(settings: Settings) -> None:
    row_count = settings.scale_row_count(ROW_COUNT)
    print_header(f"--boost on {row_count:,} rows of 20 columns", *COMPARISON_COLUMNS)
    for title, generate_table in TABLE_GENERATORS.items():
        table = generate_table(row_count, settings.seed)
        test_table = generate_table(settings.scale_row_count(TEST_ROW_COUNT), settings.seed + 1)
        result, rules, classifier = compare_training(settings, title, table, test_table)
        if title != "loans":  # m2cgen cannot export LightGBM's categorical splits.
            compare_generated_python(settings, rules, classifier, test_table)
        elif not settings.is_quick:
            compare_ebm(settings, result)
