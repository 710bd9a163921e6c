"""Train out of core on Parquet files, and print the time and peak memory for each row count."""

import argparse
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from loan_data import TARGET, generate_loans
from timing import create_cli_job, print_header, print_row

import id3gen

CHUNK_ROW_COUNT = 250_000
TEST_ROW_COUNT = 200_000
DEFAULT_ROW_COUNTS = (5_000_000, 10_000_000, 20_000_000)


def write_loans(path: Path, row_count: int, seed: int) -> None:
    """Write in chunks seeded from `seed + 1` upwards, which reserves `seed` for the test rows."""
    schema = pa.Schema.from_pandas(generate_loans(1000, seed), preserve_index=False)
    with pyarrow.parquet.ParquetWriter(path, schema) as writer:
        for chunk_seed, offset in enumerate(range(0, row_count, CHUNK_ROW_COUNT), seed + 1):
            chunk = generate_loans(min(CHUNK_ROW_COUNT, row_count - offset), chunk_seed)
            writer.write_table(pa.Table.from_pandas(chunk, schema))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row_counts", nargs="*", type=int, default=DEFAULT_ROW_COUNTS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    test_table = generate_loans(TEST_ROW_COUNT, arguments.seed)
    print_header(
        "Loans in Parquet, aggregated in DuckDB",
        *("Rows", "Time", "Per million rows", "Peak memory", "Rules", "Held-out AUC"),
    )
    with tempfile.TemporaryDirectory() as directory:
        parquet_path, rules_path = Path(directory, "loans.parquet"), Path(directory, "loans.rules")
        train_job = create_cli_job(
            "train", parquet_path, "-t", TARGET, "--count-in", "duckdb", "-o", rules_path
        )
        for row_count in arguments.row_counts:
            write_loans(parquet_path, row_count, arguments.seed)
            seconds, megabytes = train_job()
            rules = id3gen.load(rules_path)
            print_row(
                f"{row_count:,}",
                f"{seconds:.1f} s",
                f"{seconds / row_count * 1e6:.1f} s",
                f"{megabytes:,.0f} MB",
                str(len(rules)),
                f"{rules.evaluate(test_table).ranking.auc:.4f}",
            )


if __name__ == "__main__":
    main()
