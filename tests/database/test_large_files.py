"""A file that is counted in DuckDB is read exactly as it is in memory, or else rejected."""

import datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from loans import build_frame, generate_loans, train_in_memory

import id3gen
from id3gen.base import thread_pool
from id3gen.database import binned_blocks, executor_tasks
from id3gen.tables import csv_reader, file_size


@pytest.fixture(autouse=True)
def small_batches(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(csv_reader, "MAX_ROW_BYTES", 2**12)


def assert_matches_in_memory(path, **options):
    actual = id3gen.train(path, "risk", count_in="duckdb", **options)
    expected = train_in_memory(path, **options)
    assert len(expected) > 2
    assert repr(actual) == repr(expected)
    assert sorted(actual.summary[1:]) == sorted(expected.summary)


def test_csv_with_european_formats_matches_in_memory():
    table = pd.DataFrame(generate_loans())
    table["opened"] = [day.strftime("%d.%m.%Y") for day in table.opened]
    table["salary"] = [
        f"{salary:.2f} €".replace(".", ",") if pd.notna(salary) else "#NV"
        for salary in table.salary
    ]
    text = "Loans\r\n\r\n" + table.to_csv(sep=";", decimal=",", index=False)
    Path("loans.csv").write_text(text, "utf-16")
    assert_matches_in_memory("loans.csv", weight="share")


@pytest.mark.parametrize("late_value", ["0300", "many"])
def test_value_in_a_later_batch_changes_the_data_type_to_text(late_value):
    table = pd.DataFrame(generate_loans()).astype({"score": str})
    table.loc[1300:, "score"] = late_value
    table.to_csv("loans.csv.gz", index=False)
    assert train_in_memory("loans.csv.gz").ruleset.column["score"].data_type == "text"
    assert_matches_in_memory("loans.csv.gz")


@pytest.mark.parametrize("options", [{}, {"weight": "share"}], ids=str)
def test_blocks_that_are_counted_on_several_threads_match_in_memory(monkeypatch, options):
    monkeypatch.setattr(executor_tasks, "CELLS_PER_BLOCK", 1)
    monkeypatch.setattr(binned_blocks, "_BATCH_ROW_COUNT", 200)
    monkeypatch.setattr(binned_blocks, "THREAD_COUNT", 3)
    monkeypatch.setattr(thread_pool, "MIN_PARALLEL_WORK", 0)
    pq.write_table(build_frame(), "loans.parquet")
    assert_matches_in_memory("loans.parquet", **options)


def test_invalid_value_in_a_number_column_is_rejected():
    table = pd.DataFrame(generate_loans()).astype({"salary": object})
    table.loc[1300, "salary"] = "ask"
    table.to_csv("loans.csv", index=False)
    with pytest.raises(id3gen.Id3genError, match="'ask' is not a number") as error_info:
        id3gen.train("loans.csv", "risk", count_in="duckdb")
    assert "None" not in str(error_info.value)


def test_different_currencies_in_different_batches_are_rejected():
    rows = [f"{'$€'[index > 5000]}{index % 90 + 10},{'ab'[index % 2]}" for index in range(10_000)]
    Path("loans.csv").write_text("\n".join(["amount,risk", *rows]), "utf-8")
    with pytest.raises(id3gen.Id3genError, match="not in the same unit"):
        id3gen.train("loans.csv", "risk", count_in="duckdb")


@pytest.mark.parametrize("time_zone", [None, "Pacific/Auckland", "-08:00"])
def test_parquet_types_match_in_memory(time_zone):
    rows, table = generate_loans(), build_frame()
    timestamps = [
        datetime.datetime.combine(row["opened"], datetime.time(row["id"] % 24)) for row in rows
    ]
    retyped_columns = {
        "opened": pa.array(timestamps, pa.timestamp("us", time_zone)),
        "salary": table["salary"].cast(pa.float32()),
        "score": table["score"].cast(pa.string()).dictionary_encode(),
        "share": pa.array([Decimal(str(row["share"])) for row in rows]),
        "JOB": table["it's 100%"],
    }
    columns = {name: table[name] for name in table.column_names} | retyped_columns
    pq.write_table(pa.table(columns), "loans [1].parquet")
    assert_matches_in_memory("loans [1].parquet")


def test_parquet_duration_column_is_rejected():
    durations = build_frame()["id"].cast(pa.duration("s"))
    pq.write_table(build_frame().append_column("wait", durations), "loans.parquet")
    with pytest.raises(id3gen.Id3genError, match=r"'wait'.*durations"):
        id3gen.train("loans.parquet", "risk", count_in="duckdb")
    assert_matches_in_memory("loans.parquet", ignore="wait")


def test_directory_is_one_table_with_its_partitions_as_columns(cli):
    pq.write_to_dataset(build_frame(), "loans", partition_cols=["score"])
    Path("loans/_SUCCESS").touch()
    partition_column_last = (
        build_frame().drop_columns("score").append_column("score", build_frame()["score"])
    )
    result = cli("train", "loans", "-t", "risk", "-o", "risk.rules")
    assert result.stdout == repr(train_in_memory(partition_column_last))
    rules = id3gen.load("risk.rules")
    assert rules.evaluate("loans").to_json() == rules.evaluate(build_frame()).to_json()
    Path("loans/more.csv").write_text("risk\nbad\n")
    assert "more.csv is not one" in cli("train", "loans", "-t", "risk").stderr


def test_file_size_selects_duckdb_unless_count_in_is_set(monkeypatch):
    pq.write_table(build_frame(), "loans.parquet")

    def is_counted_in_duckdb(**options):
        return "DuckDB" in id3gen.train("loans.parquet", "risk", compact=True, **options).summary[0]

    assert not is_counted_in_duckdb()
    monkeypatch.setattr(file_size, "MAX_IN_MEMORY_PARQUET_CELLS", 1000)
    assert is_counted_in_duckdb()
    assert not is_counted_in_duckdb(count_in="memory")
