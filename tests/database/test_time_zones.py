"""--time orders timestamps that have a UTC offset by their instant, in every source."""

import datetime

import pyarrow as pa
import pytest
from engines import parametrize_engines
from loans import get_db_argument, parametrize_fast_engines

from id3gen.database.options import DatabaseInput
from id3gen.database.relation import open_relation
from id3gen.database.training_reader import open_sql_source
from id3gen.learn.options import LearnOptions
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.split_keys import read_times

TEXTS = [
    "2024-01-06 00:30:00+01",
    "2024-01-05T23:45:10Z",
    "2024-01-06 05:20:30+05:30",
    "2024-01-05T23:30:00-0500",
]
INSTANTS = list(map(datetime.datetime.fromisoformat, TEXTS))
EXPECTED_SECONDS = [instant.timestamp() for instant in INSTANTS]


def fetch_times(engine, column_type):
    table = engine.create_table(f"t {column_type}, x INT, y INT")
    rows = ", ".join(f"('{text}', 1, 1)" for text in TEXTS)
    engine.fetch_rows(f"INSERT INTO {table} VALUES {rows}")
    with (
        open_relation(DatabaseInput(get_db_argument(engine), table)) as relation,
        open_sql_source(relation, "y", ReadOptions(), LearnOptions(), time="t") as (source, _),
    ):
        if engine.name == "postgres":
            relation.session.database.execute("SET TimeZone = 'Asia/Kolkata'")
        query = f"SELECT {source.time_column.sql} FROM {table} t"
        return sorted(relation.session.fetch_columns(query)[0])


@parametrize_fast_engines
def test_text_in_an_engine(engine):
    assert fetch_times(engine, "VARCHAR(40)") == EXPECTED_SECONDS


@parametrize_engines("duckdb", "postgres")
def test_timestamps_in_an_engine(engine):
    assert fetch_times(engine, "TIMESTAMPTZ") == EXPECTED_SECONDS


@pytest.mark.parametrize(
    "values", [pa.array(TEXTS), pa.array(INSTANTS, pa.timestamp("us", "Asia/Tokyo"))]
)
def test_column_in_memory(values):
    column, _ = read_times(RawColumn("t", values), FormatDetector(ReadOptions()), None)
    assert column.values.tolist() == EXPECTED_SECONDS
