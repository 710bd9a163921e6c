"""Train on Spark in local mode, against MLlib's decision tree at the depth of id3gen's tree."""

import os
import time
from collections.abc import Callable
from statistics import median_low

from id3gen_internals import compute_tree_depth
from large_parquet import TEST_ROW_COUNT, write_loans
from loan_data import CATEGORY_COUNTS, NULLABLE_COLUMNS, TARGET, generate_loans
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.classification import DecisionTreeClassifier
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.functions import vector_to_array
from pyspark.sql import DataFrame, SparkSession
from settings import Settings
from sklearn.metrics import roc_auc_score
from timing import print_header, print_row

import id3gen

ROW_COUNT = 2_000_000
IMPUTED_VALUE = -1.0
"""MLlib's tree rejects missing values. This replacement is less than every valid value."""


def train_mllib(loans: DataFrame, depth: int) -> PipelineModel:
    """Fit with the smallest `maxBins` that the column with the most categories allows."""
    text_columns = list(CATEGORY_COUNTS)
    numeric_columns = [name for name in loans.columns if name not in (*text_columns, TARGET)]
    index_columns = [f"{name}_index" for name in text_columns]
    stages = [
        StringIndexer(inputCols=text_columns, outputCols=index_columns, handleInvalid="keep"),
        StringIndexer(inputCol=TARGET, outputCol="label", stringOrderType="alphabetDesc"),
        VectorAssembler(inputCols=numeric_columns + index_columns, outputCol="features"),
        DecisionTreeClassifier(
            maxDepth=depth, maxBins=max(CATEGORY_COUNTS.values()) + 1, impurity="entropy"
        ),
    ]
    return Pipeline(stages=stages).fit(impute_missing_values(loans))


def impute_missing_values(loans: DataFrame) -> DataFrame:
    numeric_columns = [name for name in NULLABLE_COLUMNS if name not in CATEGORY_COUNTS]
    return loans.fillna(IMPUTED_VALUE, numeric_columns)


def compute_mllib_auc(model: PipelineModel, test_table: DataFrame) -> float:
    scored = model.transform(impute_missing_values(test_table))
    labels, scores = scored.select("label", vector_to_array("probability")[1]).toArrow().columns
    return float(roc_auc_score(labels.to_numpy(), scores.to_numpy()))


def record_duration[T](durations: list[float], function: Callable[..., T], *arguments: object) -> T:
    """Return `function(*arguments)`, and append its duration in seconds to `durations`."""
    start_time = time.perf_counter()
    result = function(*arguments)
    durations.append(time.perf_counter() - start_time)
    return result


def compare_learners(spark: SparkSession, settings: Settings) -> None:
    directory, row_count = settings.temp_directory, settings.scale_row_count(ROW_COUNT)
    round_count = 1 if settings.is_smoke_test else 2 if settings.is_quick else 3
    training_path, test_path = directory / "loans.parquet", directory / "test.parquet"
    write_loans(training_path, row_count, settings.seed)
    test_table = generate_loans(settings.scale_row_count(TEST_ROW_COUNT), settings.seed)
    test_table.to_parquet(test_path)
    loans = spark.read.parquet(str(training_path))
    loans.count()  # Excludes the start-up cost of Spark's first job from both measurements.
    id3gen_durations: list[float] = []
    mllib_durations: list[float] = []
    # The first round warms up the JVM. Of two rounds, `median_low` takes the faster one.
    for _ in range(round_count):
        rules = record_duration(id3gen_durations, lambda: id3gen.train(loans, TARGET))
        depth = compute_tree_depth(rules)
        model = record_duration(mllib_durations, train_mllib, loans, depth)
    mllib_auc = compute_mllib_auc(model, spark.read.parquet(str(test_path)))
    print_header(
        f"Spark {spark.version}, {row_count:,} rows, depth {depth}",
        *("Learner", "Median time", "Each round", "Leaves", "Held-out AUC"),
    )
    for learner, durations, leaf_count, auc in (
        ("id3gen", id3gen_durations, len(rules), rules.evaluate(test_table).ranking.auc),
        ("MLlib", mllib_durations, (model.stages[-1].numNodes + 1) // 2, mllib_auc),
    ):
        round_times = ", ".join(f"{seconds:.1f}" for seconds in durations)
        median_time = f"{median_low(durations):.1f} s"
        print_row(learner, median_time, round_times, f"{leaf_count:,}", f"{auc:.4f}")
    print(
        f"\nSpeedup over MLlib: {median_low(mllib_durations) / median_low(id3gen_durations):.2f}x"
    )


def benchmark_spark(settings: Settings) -> None:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    configuration = {
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
        "spark.sql.warehouse.dir": str(settings.temp_directory),
    }
    with SparkSession.builder.master("local[*]").config(map=configuration).getOrCreate() as spark:
        compare_learners(spark, settings)
