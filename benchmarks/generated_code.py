"""Benchmarks of generated code: Python against m2cgen's, and SQL against orbital's."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import product
from statistics import geometric_mean
from typing import Any, NamedTuple

import duckdb
import pandas as pd
import peers
import sqlalchemy
from id3gen_internals import QueryRunner, build_bare_case, list_rule_classes, open_query_runner
from library_calls import train_to_rule_count
from loan_data import TARGET, generate_loans
from orbital_environment import export_orbital_sql, install_orbital
from settings import Settings
from sklearn_tree import train_sklearn
from synthetic_tables import TableGenerator, generate_text_table, generate_three_class_loans
from timing import (
    COMPARISON_COLUMNS,
    compare_jobs,
    create_call_job,
    measure_medians,
    print_header,
    print_row,
)

import id3gen

RULE_COUNTS = (10, 30, 300)
SQL_TABLE_NAME = "id3gen_benchmark"


def _generate_exportable_table(
    generate_table: TableGenerator, row_count: int, seed: int
) -> pd.DataFrame:
    """Fill missing text, which the peers' exporters do not support, and cast integers to float."""
    table = generate_table(row_count, seed).fillna({"employment": "none"})
    return table.astype({name: float for name in table if table[name].dtype.kind == "i"})


TABLE_GENERATORS: dict[str, TableGenerator] = {
    "loans": partial(_generate_exportable_table, generate_loans),
    "3 classes": partial(_generate_exportable_table, generate_three_class_loans),
    "all text": generate_text_table,
}
TWO_CLASS_DATASETS = ("loans", "all text")


def _generate_training_table(settings: Settings, dataset: str) -> pd.DataFrame:
    return TABLE_GENERATORS[dataset](settings.scale_row_count(100_000), settings.seed)


@cache
def _train_rules(settings: Settings, dataset: str, rule_count: int) -> id3gen.Rules:
    return train_to_rule_count(_generate_training_table(settings, dataset), rule_count)


def benchmark_python(settings: Settings) -> None:
    row_count = settings.scale_row_count(100_000)
    print_header(f"Generated Python on {row_count:,} dicts, vs. m2cgen", *COMPARISON_COLUMNS)
    for dataset, rule_count in product(
        TABLE_GENERATORS, map(settings.scale_rule_count, RULE_COUNTS)
    ):
        generate_table = TABLE_GENERATORS[dataset]
        rows = generate_table(row_count, settings.seed + 1).drop(columns=TARGET).to_dict("records")
        rules = _train_rules(settings, dataset, rule_count)
        pipeline = train_sklearn(
            _generate_training_table(settings, dataset), rule_count, use_one_hot=True
        )
        namespace: dict[str, Any] = {}
        exec(rules.render("py"), namespace)
        predictors = namespace["predict"], peers.build_m2cgen_predictor(pipeline)
        jobs = (create_call_job(_predict_rows, predict, rows) for predict in predictors)
        compare_jobs(settings, f"{dataset}, {rule_count} rules", *jobs)


def _predict_rows(predict: peers.Predictor, rows: list[dict[str, Any]]) -> None:
    for row in rows:
        predict(row)


class SqlQueries[T](NamedTuple):
    """One value for each timed query. The first three return the class and its probabilities."""

    orbital: T
    with_schema: T
    without_schema: T
    bare_rule_number: T
    class_with_schema: T
    bare_class: T


def benchmark_sql(settings: Settings) -> None:
    install_orbital()
    print_header(
        "Generated SQL: the speedup over orbital for the class and its probabilities",
        *("Benchmark", "orbital", "With --schema", "Without", "Bare CASE of the rule number"),
        "Class alone: time ratio to a bare CASE",
    )
    engines = {
        "sqlite": (f"sqlite:///{settings.temp_directory}/loans.sqlite", 100_000),
        "duckdb": (f"duckdb:///{settings.temp_directory}/loans.duckdb", 1_000_000),
    }
    if settings.postgres_url:
        engines["postgres"] = (settings.postgres_url, 100_000)
    datasets = TWO_CLASS_DATASETS if settings.is_quick else TABLE_GENERATORS
    rule_counts = list(map(settings.scale_rule_count, RULE_COUNTS))

    def export_queries(dataset: str) -> dict[tuple[int, str], str]:
        training_table = _generate_training_table(settings, dataset)
        return export_orbital_sql(training_table, SQL_TABLE_NAME, rule_counts, list(engines))

    with ThreadPoolExecutor() as executor:  # Each export is a process that uses one core.
        orbital_sql = dict(zip(datasets, executor.map(export_queries, datasets), strict=True))
    for dialect_name, (url, row_count) in engines.items():
        two_class_seconds = []
        for dataset in datasets:
            generate_table = TABLE_GENERATORS[dataset]
            table = generate_table(settings.scale_row_count(row_count), settings.seed + 1)
            with _create_temporary_table(url, table):
                for rule_count in rule_counts:
                    rules = _train_rules(settings, dataset, rule_count)
                    peer_sql = orbital_sql[dataset][rule_count, dialect_name]
                    queries = _build_queries(rules, peer_sql, dialect_name, url)
                    title = f"{dialect_name}, {dataset}, {len(table):,} rows, {rule_count} rules"
                    with open_query_runner(url) as run_query:
                        seconds = _measure_queries(settings, title, run_query, queries)
                    if seconds and dataset in TWO_CLASS_DATASETS:
                        two_class_seconds.append(seconds)
        if two_class_seconds:
            means = map(geometric_mean, zip(*two_class_seconds, strict=True))
            title = f"{dialect_name}, geometric mean of {len(two_class_seconds)} with two classes"
            _print_sql_row(title, SqlQueries(*means))


def _build_queries(
    rules: id3gen.Rules, orbital_sql: str, dialect_name: str, url: str
) -> SqlQueries[str]:
    def render_query(outputs: list[str], **options: Any) -> str:
        sql = rules.render(
            "sql", dialect=dialect_name, table=SQL_TABLE_NAME, select=outputs, **options
        )
        columns = [f"p_{label}" for label in rules.classes] if "probabilities" in outputs else []
        return _aggregate_outputs(sql, "prediction", columns)

    def build_bare_query(results: list[str]) -> str:
        case_sql = build_bare_case(rules, dialect_name, [*results, "NULL"])
        return f"SELECT MAX({case_sql}) FROM {SQL_TABLE_NAME}"

    orbital_columns = [f"output_probability.{label}" for label in rules.classes]
    return SqlQueries(
        orbital=_aggregate_outputs(orbital_sql, "output_label", orbital_columns),
        with_schema=render_query(["prediction", "probabilities"], schema=url),
        without_schema=render_query(["prediction", "probabilities"]),
        bare_rule_number=build_bare_query(list(map(str, range(len(rules))))),
        class_with_schema=render_query(["prediction"], schema=url),
        bare_class=build_bare_query([f"'{label}'" for label in list_rule_classes(rules)]),
    )


def _aggregate_outputs(query: str, label_column: str, probability_columns: list[str]) -> str:
    """Wrap `query` so that the engine computes every output for every row but returns one row."""
    aggregates = [f'MAX("{label_column}")', *(f'SUM("{name}")' for name in probability_columns)]
    subquery = query.rstrip().rstrip(";")
    return f"SELECT {', '.join(aggregates)} FROM (\n{subquery}\n) AS scored"


def _measure_queries(
    settings: Settings, title: str, run_query: QueryRunner, queries: SqlQueries[str]
) -> SqlQueries[float] | None:
    """Print one row, and return its seconds. Return None if the engine rejects orbital's query."""
    try:
        run_query(f"{queries.orbital} LIMIT 0")
    except id3gen.Id3genError as error:
        print_row(title, str(error).rpartition(": ")[2], "", "", "", "")
        return None
    measurements = measure_medians(settings, *(create_call_job(run_query, sql) for sql in queries))
    seconds = SqlQueries(*(measurement.seconds for measurement in measurements))
    _print_sql_row(title, seconds)
    return seconds


def _print_sql_row(title: str, seconds: SqlQueries[float]) -> None:
    compared_seconds = seconds.with_schema, seconds.without_schema, seconds.bare_rule_number
    print_row(
        title,
        f"{seconds.orbital:.3g} s",
        *(f"{each:.3g} s, {seconds.orbital / each:.2f}x" for each in compared_seconds),
        f"{seconds.class_with_schema / seconds.bare_class:.2f}",
    )


@contextmanager
def _create_temporary_table(url: str, table: pd.DataFrame) -> Iterator[None]:
    """Load `table` into the database at `url` as `SQL_TABLE_NAME`, and drop it on exit."""
    if url.startswith("duckdb"):
        with duckdb.connect(url.removeprefix("duckdb:///")) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.from_df(table).create(SQL_TABLE_NAME)
    else:
        table.to_sql(SQL_TABLE_NAME, sqlalchemy.create_engine(url), index=False)
    try:
        with open_query_runner(url) as run_query:
            run_query(f"ANALYZE {SQL_TABLE_NAME}")
        yield
    finally:
        with open_query_runner(url) as run_query:
            run_query(f"DROP TABLE {SQL_TABLE_NAME}")
