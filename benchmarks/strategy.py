"""Time `cutoff`, `evaluate --by` and `monitor` relative to `evaluate`, as whole processes."""

import duckdb
import numpy as np
from loan_data import TARGET, generate_loans
from settings import Settings
from timing import create_cli_job, format_measurement, measure_medians, print_header, print_row

import id3gen

ROW_COUNT = 1_000_000
TRAINING_ROW_COUNT = 50_000
MODES = {"tree": {}, "points": {"boost": True}}
COMMANDS = {
    "`evaluate`": ["evaluate"],
    "`cutoff`": ["cutoff", "--max-rate", "10%", "--refer-rate", "10%"],
    "`evaluate --by`, 36 months": ["evaluate", "--by", "applied"],
    "`monitor`": ["monitor"],
    "`monitor --by`, 36 months": ["monitor", "--by", "applied", "--max-psi", "99"],
}


def _write_tables(settings: Settings, row_count: int) -> dict[str, list[str]]:
    """Write the same loans to a file and a database, and return the arguments that read each."""
    loans = generate_loans(row_count, settings.seed)
    days = np.random.default_rng(settings.seed).integers(0, 1096, row_count)
    loans["applied"] = np.datetime64("2022-01-01") + days
    csv_path, database_path = (settings.temp_directory / name for name in ("t.csv", "t.duckdb"))
    loans.to_csv(csv_path, index=False)
    with duckdb.connect(database_path) as connection:
        connection.from_df(loans).create("loans")
    return {
        "CSV": [str(csv_path)],
        "DuckDB": ["--db", f"duckdb:///{database_path}", "--table", "loans"],
    }


def benchmark_strategy(settings: Settings) -> None:
    row_count = settings.scale_row_count(ROW_COUNT)
    sources = _write_tables(settings, row_count)
    training_rows = generate_loans(min(row_count, TRAINING_ROW_COUNT), settings.seed + 1)
    print_header(f"Strategies, on {row_count:,} rows", "Model", "Table", "Command", "Time", "Ratio")
    for mode, options in MODES.items():
        rules_path = settings.temp_directory / f"{mode}.rules"
        id3gen.train(training_rows, TARGET, **options).save(rules_path)
        for source, source_arguments in sources.items():
            jobs = [
                create_cli_job(command, rules_path, *source_arguments, *flags)
                for command, *flags in COMMANDS.values()
            ]
            measurements = measure_medians(settings, *jobs)
            for title, measurement in zip(COMMANDS, measurements, strict=True):
                ratio = measurement.seconds / measurements[0].seconds
                print_row(mode, source, title, format_measurement(measurement), f"{ratio:.2f}")
