"""Give one table to `train` or to a test from memory, from a large file or from an engine."""

import datetime
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.csv
import pytest
from engines import SqlEngine
from loans import get_db_argument

from id3gen.database.duckdb_files import open_large_file
from id3gen.database.options import DatabaseInput
from id3gen.database.relation import open_relation
from id3gen.database.training_reader import open_sql_source
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.options import LearnOptions
from id3gen.tables.options import ReadOptions
from id3gen.tables.training_reader import read_training_table

_DATA_TYPES = {float: "number", int: "integer", str: "text", bool: "boolean", datetime.date: "date"}


class TableStorage:
    """`name` is "memory", "file" (a CSV file that DuckDB counts) or an engine's name."""

    def __init__(self, name, directory):
        self.name, self._path = name, directory / "table.csv"

    def store_rows(self, rows):
        """Store `rows`, which are dicts, and return the keywords with which `train` reads them."""
        if self.name == "memory":
            return {"data": pa.Table.from_pylist(rows)}
        if self.name == "file":
            pyarrow.csv.write_csv(pa.Table.from_pylist(rows), self._path)
            return {"data": self._path, "count_in": "duckdb"}
        engine = SqlEngine(self.name)
        data_types = {
            name: next(
                (_DATA_TYPES[type(row[name])] for row in rows if row[name] is not None), "text"
            )
            for name in rows[0]
        }
        return {"db": get_db_argument(engine), "table": engine.load_table(data_types, rows)}

    @contextmanager
    def open_source(self, rows, weight=None, **split_columns):
        """Yield `rows` as a `TrainingSource` with the target `y`."""
        keywords = self.store_rows(rows)
        arguments = ("y", ReadOptions(), LearnOptions(weight=weight))
        if self.name == "memory":
            yield MemorySource(
                read_training_table(
                    keywords["data"], *arguments[:2], weight=weight, **split_columns
                )
            )
            return
        if self.name == "file":
            relation_context = open_large_file(self._path, *arguments, **split_columns)
        else:
            relation_context = open_relation(DatabaseInput(**keywords))
        with (
            relation_context as relation,
            open_sql_source(relation, *arguments, **split_columns) as (source, _),
        ):
            yield source


def parametrize_storages(*names):
    """Pass each storage to a test as `storage`."""
    parameters = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    return pytest.mark.parametrize("storage", parameters, indirect=True)


parametrize_embedded_storages = parametrize_storages("memory", "duckdb")
parametrize_fast_storages = parametrize_storages(
    "memory", "file", "sqlite", "duckdb", "postgres", "mysql"
)
parametrize_all_storages = parametrize_storages(
    "memory", "file", "sqlite", "duckdb", "postgres", "mysql", "spark"
)
