"""Time generated JavaScript, Java, C and Go beside m2cgen's code for the same imported model.

Both sides start from the same typed row and return its class. m2cgen exports no encoding, so each
harness fills the vector for it, with one lookup per text column. A harness prints the fastest round
of each side in CPU time per row, and then a checksum of each side's classes.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import m2cgen
import pandas as pd
from lightgbm import LGBMClassifier
from loan_data import CATEGORY_COUNTS, TARGET, generate_loans
from settings import Settings
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from timing import print_header, print_row

import id3gen
from id3gen.emit.languages.inputs import list_input_fields
from id3gen.emit.languages.language import LANGUAGES

TRAINING_ROW_COUNT, ROW_COUNT = 50_000, 20_000


@dataclass(frozen=True)
class Target:
    title: str
    export_baseline: Callable[[Any], str]
    model_name: str
    baseline_name: str | None
    """None if the harness includes the baseline's code."""
    harness_name: str
    command: str


TARGETS = {
    "js": Target(
        "JavaScript", m2cgen.export_to_javascript, "model.js", None, "main.js", "node main.js"
    ),
    "java": Target(
        "Java",
        partial(m2cgen.export_to_java, class_name="Baseline"),
        *("Model.java", "Baseline.java", "Harness.java"),
        "javac *.java && java Harness",
    ),
    "c": Target(
        "C", m2cgen.export_to_c, "model.c", "baseline.c", "main.c", "cc -O2 *.c -lm && ./a.out"
    ),
    "go": Target(
        "Go",
        lambda model: f"package main\n{m2cgen.export_to_go(model)}",
        *("model/model.go", "baseline.go", "main.go"),
        "go mod init harness && go run -trimpath .",
    ),
}
MODELS = {
    "1 tree of 300 leaves": (DecisionTreeClassifier(max_leaf_nodes=300, random_state=0), 100),
    "100 trees of 31 leaves": (LGBMClassifier(n_estimators=100, verbose=-1), 12),
}
"""Each estimator, and the number of rounds that its compilers need to finish optimizing."""


class Feature(NamedTuple):
    name: str
    cell_index: int
    index: int = 0
    fill_value: float = 0.0
    indexes: dict[str, int] | None = None
    """For a text column, the index in the vector of each category."""


def generate_table(row_count: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    table = generate_loans(row_count, seed).fillna({"employment": "none"})
    return table.drop(columns=TARGET), (table[TARGET] == "bad").astype(int)


def train_pipeline(estimator: Any, seed: int) -> Pipeline:
    features, labels = generate_table(TRAINING_ROW_COUNT, seed)
    numeric_columns = [name for name in features if name not in CATEGORY_COUNTS]
    encoders = [
        ("numbers", SimpleImputer(strategy="median"), numeric_columns),
        ("texts", OneHotEncoder(handle_unknown="ignore"), list(CATEGORY_COUNTS)),
    ]
    preprocessor = ColumnTransformer(encoders, sparse_threshold=0)
    return Pipeline([("preprocessor", preprocessor), ("model", estimator)]).fit(features, labels)


def iter_features(
    pipeline: Pipeline, rules: id3gen.Rules, extension: str, columns: list[str]
) -> Iterator[Feature]:
    """Yield the columns that the model tests. Neither side encodes any other."""
    fields = list_input_fields(rules.ruleset, LANGUAGES[extension])
    names = {field.column.name: field.name for field in fields}
    numbers, texts = pipeline["preprocessor"].transformers_
    for index, (name, median) in enumerate(zip(numbers[2], numbers[1].statistics_, strict=True)):
        if name in names:
            yield Feature(names[name], columns.index(name), index, float(median))
    start = len(numbers[2])
    for name, categories in zip(texts[2], texts[1].categories_, strict=True):
        indexes = {category: index for index, category in enumerate(categories, start)}
        if name in names:
            yield Feature(names[name], columns.index(name), indexes=indexes)
        start += len(categories)


def measure_target(
    pipeline: Pipeline, rules: id3gen.Rules, extension: str, rows: pd.DataFrame, round_count: int
) -> tuple[float, float]:
    """Return the nanoseconds per row of id3gen's code and of m2cgen's."""
    target = TARGETS[extension]
    baseline = target.export_baseline(pipeline["model"])
    template = Path(__file__).with_name("harnesses") / f"{extension}.j2"
    harness = jinja2.Template(template.read_text(), trim_blocks=True, lstrip_blocks=True).render(
        features=list(iter_features(pipeline, rules, extension, list(rows))),
        vector_length=pipeline["model"].n_features_in_,
        baseline=baseline,
        row_count=len(rows),
        cell_count=len(rows.columns),
        round_count=round_count,
    )
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "model").mkdir()
        rules.save(Path(directory, target.model_name))
        Path(directory, target.harness_name).write_text(harness)
        if target.baseline_name:
            Path(directory, target.baseline_name).write_text(baseline)
        cells = rows.to_csv(sep=" ", na_rep="NaN", header=False, index=False)
        result = subprocess.run(
            target.command,
            shell=True,
            cwd=directory,
            input=cells,
            text=True,
            capture_output=True,
            check=False,
        )
    if result.returncode:
        raise SystemExit(f"{target.title} failed: {result.stderr}")
    nanoseconds, baseline_nanoseconds, checksum, baseline_checksum = result.stdout.split()
    if checksum != baseline_checksum:
        raise SystemExit(f"{target.title}: the classes differ from those of m2cgen's code")
    return float(nanoseconds), float(baseline_nanoseconds)


def benchmark_languages(settings: Settings) -> None:
    sys.setrecursionlimit(10_000)  # m2cgen nests an expression per tree.
    rows, _ = generate_table(ROW_COUNT, settings.seed + 1)
    print_header("Time per row", "Model", "Language", "id3gen", "m2cgen", "Speedup")
    for title, (estimator, round_count) in MODELS.items():
        pipeline = train_pipeline(estimator, settings.seed)
        rules = id3gen.from_model(pipeline)
        for extension, target in TARGETS.items():
            times = measure_target(
                pipeline, rules, extension, rows, 1 if settings.is_smoke_test else round_count
            )
            cells = (f"{nanoseconds:,.0f} ns" for nanoseconds in times)
            print_row(title, target.title, *cells, f"{times[1] / times[0]:.2f}x")
