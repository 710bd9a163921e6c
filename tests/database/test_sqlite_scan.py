"""Profiling, and binning into blocks, with a function that SQLite calls."""

import random
import signal
import sqlite3
from contextlib import closing
from functools import partial

import pandas as pd
import pytest
import sqlalchemy

import id3gen
from id3gen.database import executor_tasks, sqlite_scan, value_counts
from id3gen.database.connection import open_embedded
from id3gen.database.options import DatabaseInput
from id3gen.database.relation import open_relation


def generate_table(row_count, noise_column_count=0):
    rng = random.Random(0)
    rows = [
        {f"n{index}": rng.randrange(3) for index in range(noise_column_count)}
        | {"x": rng.randrange(40), "job": rng.choice(["a", "a\0b", "é"]), "w": rng.choice([0.5, 2])}
        for _ in range(row_count)
    ]
    table = pd.DataFrame(rows)
    is_bad = (table.x > 25) | (table.job == "a\0b")
    return table.assign(y=["bad" if bad != (rng.random() < 0.1) else "good" for bad in is_bad])


def store_table(directory, table, encoding="UTF-8"):
    with closing(sqlite3.connect(directory / "t.db")) as connection:
        connection.execute(f"PRAGMA encoding = '{encoding}'")
        table.to_sql("t", connection, index=False)
    return {"db": f"sqlite:///{directory / 't.db'}", "table": "t"}


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"scorecard": True}], ids=str)
def test_rules_do_not_depend_on_batch_sizes_or_on_hashing(tmp_path, monkeypatch, options):
    source = store_table(tmp_path, generate_table(600))
    expected = repr(id3gen.train(target="y", **source, **options))
    monkeypatch.setattr(executor_tasks, "CELLS_PER_BLOCK", 500)
    monkeypatch.setattr(sqlite_scan, "_CELLS_PER_BATCH", 1)
    monkeypatch.setattr(sqlite_scan, "_MIN_ROWS_PER_BATCH", 70)
    monkeypatch.setattr(sqlite_scan, "_MAX_HASHED_VALUE_COUNT", 35)
    assert repr(id3gen.train(target="y", **source, **options)) == expected


def test_wide_utf16_table_gives_the_same_rules_as_in_memory(tmp_path):
    table = generate_table(300, noise_column_count=130).replace("a\0b", "b")
    table["contact"] = [f"user{index % 10}@example.org" for index in table.x]
    actual = id3gen.train(target="y", **store_table(tmp_path, table, "UTF-16be"))
    expected = id3gen.train(table, "y", lookahead=0)
    assert (repr(actual), actual.summary) == (repr(expected), expected.summary)


def test_rare_text_that_is_not_unicode_is_pooled(tmp_path):
    table = generate_table(300).assign(job=[f"j{index % 25}" for index in range(299)] + ["rare"])
    source = store_table(tmp_path, table)
    expected = id3gen.train(target="y", **source)
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
        connection.execute("UPDATE t SET job = CAST(x'e9ff' AS TEXT) WHERE job = 'rare'")
    assert repr(id3gen.train(target="y", **source)) == repr(expected)


@pytest.mark.parametrize("value_count", [60, 400])
def test_numbers_that_share_a_logarithmic_bucket_are_told_apart(tmp_path, monkeypatch, value_count):
    monkeypatch.setattr(value_counts, "MAX_DISTINCT_VALUES", 100)
    numbers = [1e6 + index / 4 for index in range(value_count)]
    source = store_table(tmp_path, pd.DataFrame({"x": [*numbers, None]}))
    with open_relation(DatabaseInput(source["db"], "t", None)) as relation:
        [counts] = value_counts.count_numbers(relation.session, "t", {0: "x"}).values()
    assert (counts.values.tolist(), counts.missing_count) == (numbers, 1)


def test_interrupt_propagates_and_leaves_no_temporary_table(tmp_path, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    url = store_table(tmp_path, generate_table(100))["db"]
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.StaticPool)
    monkeypatch.setattr(executor_tasks, "compute_number_slots", interrupt)
    with pytest.raises(KeyboardInterrupt):
        id3gen.train(db=engine, table="t", target="y")
    assert sqlalchemy.inspect(engine).get_temp_table_names() == []
    engine.dispose()


def test_last_row_can_determine_the_storage_type(tmp_path):
    cases = [
        (first, last, expected)
        for last, expected, firsts in [
            (7, "exact", [None, "", 1]),
            (1.0, "float", [None, 1, 7]),
            ("a", "text", [None, 1, 7, 0.5]),
            (b"", "text", [None, 1, 7, 0.5]),
            ("", "float", [0.5]),
            (0, "flag", [1]),
        ]
        for first in firsts
    ]
    for index, (first, last, expected) in enumerate(cases):
        with closing(sqlite3.connect(tmp_path / "t.db")) as connection, connection:
            connection.execute(f"CREATE TABLE t{index} (x 'BOOL BLOB')")
            connection.executemany(f"INSERT INTO t{index} VALUES (?)", [[first]] * 1500 + [[last]])
        source = DatabaseInput(f"sqlite:///{tmp_path / 't.db'}", f"t{index}", None)
        with open_relation(source) as relation:
            assert relation.detect_storage_types([0]) == {0: expected}, (first, last)


def test_interrupt_in_any_sql_function_is_not_reported_as_a_database_error():
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with open_embedded("sqlite") as database:
            database.connection.create_function("f", 0, partial(signal.raise_signal, signal.SIGINT))
            with pytest.raises(KeyboardInterrupt):
                database.execute("SELECT f()")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous_handler)
