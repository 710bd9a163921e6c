"""Benchmarks of library calls: training, scoring, and scaling with input size."""

from collections.abc import Callable
from functools import partial
from itertools import product

import pandas as pd
import peers
from id3gen_internals import (
    copy_rules,
    drop_every_hundredth_rule,
    merge_trees,
)
from loan_data import TARGET, generate_loans
from settings import Settings
from sklearn.metrics import roc_auc_score
from sklearn_tree import train_sklearn
from synthetic_tables import TRAINING_TABLES, generate_numeric_table
from timing import (
    COMPARISON_COLUMNS,
    Job,
    compare_jobs,
    create_call_job,
    create_cli_job,
    format_measurement,
    measure_medians,
    print_header,
    print_row,
)

import id3gen

_MIN_MEASURABLE_MEGABYTES = 5
_SECONDARY_TABLES = ("a 100,000-category column", "500 columns")
_SCALING_COMMANDS = (
    "compile F.rules -o F.py -o F.sql -o F.html",
    "check F.rules",
    "verify F.rules F.py",
    "verify F.rules F.sql",
)


def create_training_job(table: pd.DataFrame, **options: object) -> Job:
    return create_call_job(id3gen.train, table, TARGET, **options)


def train_to_rule_count(table: pd.DataFrame, rule_count: int) -> id3gen.Rules:
    """Halve `simplicity` until `max_rules` is the limit that determines the tree's size."""
    for halving_count in range(8):
        simplicity = min(0.5, 50 / rule_count) / 2**halving_count
        rules = id3gen.train(table, TARGET, max_rules=rule_count, simplicity=simplicity)
        if len(rules) == rule_count:
            return rules
    raise RuntimeError(f"expected {rule_count} rules, got {len(rules)} at {simplicity=}")


def benchmark_training(settings: Settings) -> None:
    print_header("Training on a DataFrame", *COMPARISON_COLUMNS)
    for name, (generate_table, full_row_count) in TRAINING_TABLES.items():
        if settings.is_quick and name in _SECONDARY_TABLES:
            continue
        row_count = settings.scale_row_count(full_row_count)
        table = generate_table(row_count, settings.seed)
        test_table = generate_table(min(4 * row_count, 200_000), settings.seed + 1)
        training_job = create_training_job(table)
        title = f"{name}, {row_count:,} rows, vs. LightGBM"
        lightgbm_job = create_call_job(peers.train_lightgbm, table)
        note = _describe_model_quality(table, test_table)
        compare_jobs(settings, title, training_job, lightgbm_job, note)
        if table[TARGET].nunique() > 2:
            title = f"{name}, {row_count:,} rows, vs. LightGBM with one tree per class"
            lightgbm_job = create_call_job(peers.train_lightgbm, table, is_multiclass=True)
            compare_jobs(settings, title, training_job, lightgbm_job)
    if settings.is_quick:
        return
    loans = generate_loans(settings.scale_row_count(1_000_000), settings.seed)
    baseline_jobs = {
        "loans, vs. scikit-learn": create_call_job(train_sklearn, loans),
        "loans, default vs. `--compact`": create_training_job(loans, compact=True),
    }
    for title, baseline_job in baseline_jobs.items():
        compare_jobs(settings, title, create_training_job(loans), baseline_job)


def _describe_model_quality(table: pd.DataFrame, test_table: pd.DataFrame) -> str:
    rules = id3gen.train(table, TARGET)
    if len(rules.classes) > 2 or len(rules) < 2:
        return f"{len(rules)} rules"
    is_bad = test_table[TARGET] == "bad"
    id3gen_auc = roc_auc_score(is_bad, rules.predict_proba(test_table)["bad"])
    booster = peers.train_lightgbm(table, len(rules))
    peer_auc = roc_auc_score(is_bad, booster.predict(peers.prepare_lightgbm_features(test_table)))
    return f"AUC {id3gen_auc:.4f} vs. {peer_auc:.4f}, at {len(rules)} leaves"


def benchmark_scoring(settings: Settings) -> None:
    print_header("Scoring a DataFrame", *COMPARISON_COLUMNS)
    loans = generate_loans(settings.scale_row_count(1_000_000), settings.seed)
    rules = id3gen.train(loans, TARGET)
    pipeline = train_sklearn(loans[:100_000], len(rules))
    for row_count in (len(loans), 1000):
        title = f"`predict`, {row_count:,} rows, vs. scikit-learn"
        jobs = (create_call_job(model.predict, loans[:row_count]) for model in (rules, pipeline))
        compare_jobs(settings, title, *jobs, f"{len(rules)} leaves")


def benchmark_scaling(settings: Settings) -> None:
    print_header("Scaling by 10x", "Benchmark", "Small", "Large", "Time ratio", "Memory ratio")
    compare_sizes = partial(_compare_sizes, settings)
    row_counts = [settings.scale_row_count(count) for count in (400_000, 4_000_000)]
    rule_counts = [settings.scale_rule_count(count) for count in (300, 3000)]
    row_range = f"{row_counts[0]:,} to {row_counts[1]:,} rows"
    rule_range = f"a tree of {rule_counts[0]:,} to {rule_counts[1]:,} rules"

    tables = [generate_loans(row_count, settings.seed) for row_count in row_counts]
    compare_sizes(f"train, {row_range}", *map(create_training_job, tables))
    wide_tables = (
        generate_numeric_table(settings.scale_row_count(100_000), settings.seed, column_count)
        for column_count in (50, 500)
    )
    compare_sizes("train, 50 to 500 columns", *map(create_training_job, wide_tables))
    loans = tables[0]
    small_tree, large_tree = (train_to_rule_count(loans, count) for count in rule_counts)
    jobs = (create_call_job(small_tree.predict, table) for table in tables)
    compare_sizes(f"`predict`, {row_range}", *jobs)

    def verify_python(rules: id3gen.Rules) -> None:
        rules.save(settings.temp_directory / "scaled.py")
        rules.verify(settings.temp_directory / "scaled.py")

    operations = {
        "`predict`": lambda rules: rules.predict(loans),
        "render Python": lambda rules: rules.render("py"),
        "render SQL": lambda rules: rules.render("sql", dialect="duckdb"),
        "write and read rule text": lambda rules: id3gen.loads(rules.render("rules")),
        "`check`": lambda rules: rules.check(),
        "`diff` after an edit": lambda rules: rules.diff(drop_every_hundredth_rule(rules)),
        "render the HTML report": lambda rules: rules.render("html"),
        "render and `verify` Python": verify_python,
    }
    trees = [
        train_to_rule_count(generate_loans(len(loans), settings.seed + index), rule_counts[0])
        for index in range(10)
    ]
    loans["segment"] = [f"s{index % 10}" for index in range(len(loans))]
    condition_ratio = large_tree.condition_count / small_tree.condition_count
    model_pairs = {
        f"1 to 10 trees of {rule_counts[0]} rules": (merge_trees(trees[:1]), merge_trees(trees)),
        f"{rule_range} ({condition_ratio:.1f}x the conditions)": (small_tree, large_tree),
    }
    for (size_range, models), (name, operation) in product(model_pairs.items(), operations.items()):
        jobs = (create_call_job(_run_uncached, operation, rules) for rules in models)
        compare_sizes(f"{name}, {size_range}", *jobs)

    stems = [settings.temp_directory / f"tree_{rule_count}" for rule_count in rule_counts]
    for stem, rules in zip(stems, (small_tree, large_tree), strict=True):
        for extension in ("rules", "py", "sql"):
            rules.save(f"{stem}.{extension}")
    for command in _SCALING_COMMANDS:
        jobs = (
            create_cli_job(*(argument.replace("F.", f"{stem}.") for argument in command.split()))
            for stem in stems
        )
        compare_sizes(f"`id3gen {command}`, {rule_range}", *jobs)


def _compare_sizes(settings: Settings, title: str, small_job: Job, large_job: Job) -> None:
    small, large = measure_medians(settings, small_job, large_job)
    time_ratio = f"{large.seconds / small.seconds:.1f}x"
    is_measurable = small.megabytes >= _MIN_MEASURABLE_MEGABYTES
    memory_ratio = (
        f"{large.megabytes / small.megabytes:.1f}x" if is_measurable else "not measurable"
    )
    print_row(title, format_measurement(small), format_measurement(large), time_ratio, memory_ratio)


def _run_uncached(operation: Callable[[id3gen.Rules], object], rules: id3gen.Rules) -> None:
    operation(copy_rules(rules))
