"""Real SQL engines for tests. Each starts on first use, and stops when the test process exits.

`@parametrize_all_engines` runs a test once per engine, passed as the `engine` argument. An engine
that is not installed skips the test or, with ID3GEN_REQUIRE_ENGINES=1, fails it. Trino is slow, so
only `.ci/test-servers` includes it.
"""

import datetime
import os
import struct
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.util import find_spec
from itertools import batched, count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy
from engine_servers import (
    create_temporary_directory,
    exit_stack,
    find_program,
    get_install_prefix,
    skip_or_fail,
    start_mysql,
    start_postgres,
    start_trino,
)

from id3gen.database.connection import open_database, open_embedded
from id3gen.emit.sql.dialects import DIALECTS
from id3gen.emit.sql.literals import format_identifier

ARROW_TYPES = {"number": pa.float64(), "text": pa.string(), "boolean": pa.bool_()}
ARROW_TYPES |= {"date": pa.date32(), "integer": pa.int64()}

# SQL types in the order of ARROW_TYPES. As in many production tables, text collations are
# case-insensitive, and also accent-insensitive if the engine supports it.
_SQL_TYPES = {
    "sqlite": ("REAL", "TEXT COLLATE NOCASE", "BOOLEAN", "DATE", "INTEGER"),
    "duckdb": ("DOUBLE", "VARCHAR COLLATE NOCASE.NOACCENT", "BOOLEAN", "DATE", "BIGINT"),
    "postgres": ("DOUBLE PRECISION", "TEXT COLLATE insensitive", "BOOLEAN", "DATE", "BIGINT"),
    "mysql": ("DOUBLE", "VARCHAR(100) CHARACTER SET utf8mb4", "BOOLEAN", "DATE", "BIGINT"),
    "clickhouse": tuple(
        f"Nullable({name})" for name in ("Float64", "String", "Bool", "Date32", "Int64")
    ),
    "spark": ("DOUBLE", "STRING COLLATE UNICODE_CI_AI", "BOOLEAN", "DATE", "BIGINT"),
    "trino": ("DOUBLE", "VARCHAR", "BOOLEAN", "DATE", "BIGINT"),
}
_PARQUET_SOURCES = {"duckdb": "'{}'", "clickhouse": "file('{}')"}
_EMBEDDED_ENGINES = ("duckdb", "clickhouse", "spark")
_CREATE_TABLE_SUFFIXES = {"clickhouse": "ENGINE = Memory", "spark": "USING parquet"}
_PYTHON_PACKAGES = {"duckdb": "duckdb", "postgres": "psycopg", "mysql": "pymysql"}
_PYTHON_PACKAGES |= {"clickhouse": "chdb", "spark": "pyspark", "trino": "trino"}
_LAUNCHERS = {
    "sqlite": lambda: f"sqlite:///{create_temporary_directory()}/test.db",
    "postgres": start_postgres,
    "mysql": start_mysql,
    "trino": start_trino,
}

_SPARK_JVM_OPTIONS = [
    # The initial sizes avoid full garbage collections while Spark loads its classes.
    *("-Xms2g", "-XX:MetaspaceSize=1g"),
    # The default of 100 generated classes makes Spark compile repeated queries again.
    "-Dspark.sql.codegen.cache.maxEntries=2000",
    *("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"),
    # Compression, TCP and formatted plans are fixed costs of each query.
    *("-Dspark.broadcast.compress=false", "-Dspark.shuffle.compress=false"),
    *("-Dspark.python.unix.domain.socket.enabled=true", "-Dspark.sql.ui.explainMode=simple"),
]
_SPARK_INTERPRETER_SETTINGS = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.constraintPropagation.enabled": "false",
}

_table_numbers = count(1)


class SqlEngine:
    def __init__(self, name):
        self.name = name
        self.dialect = DIALECTS[name]
        self.sql_types = dict(zip(ARROW_TYPES, _SQL_TYPES[name], strict=True))

    @property
    def url(self):
        """The connection URL, or None for an embedded engine."""
        return _start_engine(self.name)[0]

    @property
    def database(self):
        return _start_engine(self.name)[1]

    @cached_property
    def directory(self):
        return create_temporary_directory()

    def fetch_rows(self, sql):
        result = self.database.execute(sql)
        assert len(set(result.names)) == len(result.names), result.names
        return [dict(zip(result.names, row, strict=True)) for row in result.rows]

    def quote_name(self, name):
        return format_identifier(self.dialect, name)

    def get_stored_name(self, name):
        """Return the name that a table's column `name` has in the result of `SELECT *`."""
        return name.lower() if self.name == "trino" else name

    def create_table(self, column_definitions, name=None):
        """Create an empty table from the SQL in `column_definitions`, and return its name."""
        name = name or f"table_{next(_table_numbers)}"
        suffix = _CREATE_TABLE_SUFFIXES.get(self.name, "")
        self.fetch_rows(f"CREATE TABLE {name} ({column_definitions}) {suffix}")
        return name

    def load_table(self, data_types, rows, name=None):
        """Create a table with the columns in `data_types`, insert `rows`, and return its name.

        `rows` are dicts. They are inserted through bind parameters, Parquet or hex, so the test
        data does not depend on the SQL literal formatting under test.
        """
        column_definitions = ", ".join(
            f"{self.quote_name(column)} {self.sql_types[data_type]}"
            for column, data_type in data_types.items()
        )
        name = self.create_table(column_definitions, name)
        if self.name in _EMBEDDED_ENGINES:
            arrays = [
                pa.array([row[column] for row in rows], ARROW_TYPES[data_type])
                for column, data_type in data_types.items()
            ]
        if self.name == "spark":  # Adding a file to the table's directory saves a job.
            catalog_rows = self.database.execute(f"DESCRIBE TABLE EXTENDED {name}").rows
            location = dict(row[:2] for row in catalog_rows)["Location"]
            pq.write_table(pa.table(arrays, list(data_types)), f"{location}/rows.parquet")
            self.database.execute(f"REFRESH TABLE {name}")
            return name
        if self.name in _PARQUET_SOURCES:
            field_names = [f"_{index}" for index in range(len(data_types))]
            path = self.directory / f"{name}.parquet"
            pq.write_table(pa.table(arrays, field_names), path)
            source = _PARQUET_SOURCES[self.name].format(path)
            query = f"SELECT {', '.join(field_names)} FROM {source}"
            self.fetch_rows(f"INSERT INTO {name} SELECT * FROM ({query})")
            return name
        if self.name == "trino":  # Its driver would run one statement per row.
            for batch in batched(rows, 500, strict=False):
                row_literals = (
                    ", ".join(_format_trino_literal(row[column]) for column in data_types)
                    for row in batch
                )
                self.fetch_rows(f"INSERT INTO {name} VALUES ROW({'), ROW('.join(row_literals)})")
            return name
        placeholders = ", ".join(["?" if self.name == "sqlite" else "%s"] * len(data_types))
        values = [tuple(self._to_parameter(row[column]) for column in data_types) for row in rows]
        with _create_sqlalchemy_engine(self.url).begin() as session:
            session.exec_driver_sql(f"INSERT INTO {name} VALUES ({placeholders})", values)
        return name

    def _to_parameter(self, value):
        is_sqlite_date = self.name == "sqlite" and isinstance(value, datetime.date)
        return value.isoformat() if is_sqlite_date else value


@cache
def _create_sqlalchemy_engine(url):
    return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)


def _format_trino_literal(value):
    match value:
        case None:
            return "NULL"
        case str():
            return f"from_utf8(X'{value.encode().hex()}')"
        case float():
            return f"from_ieee754_64(X'{struct.pack('>d', value).hex()}')"
        case datetime.date():
            return f"DATE '{value}'"
        case _:
            return str(value)


def parametrize_engines(*names):
    # One xdist worker runs all tests of an engine, so that the engine starts only once.
    parameters = [
        pytest.param(SqlEngine(name), id=name, marks=pytest.mark.xdist_group(name))
        for name in names
        if name != "trino" or get_install_prefix(name)
    ]
    return pytest.mark.parametrize("engine", parameters)


parametrize_all_engines = parametrize_engines(*_SQL_TYPES)


@contextmanager
def interpret_spark_queries():
    """Disable code generation and adaptive execution, which double the time of a tiny query."""
    configuration = SqlEngine("spark").database.connection.conf
    for key, value in _SPARK_INTERPRETER_SETTINGS.items():
        configuration.set(key, value)
    yield
    for key in _SPARK_INTERPRETER_SETTINGS:
        configuration.unset(key)


@cache
def _start_engine(name):
    """Start the engine `name` on the first call, and return its URL and open connection."""
    if name in _PYTHON_PACKAGES and not find_spec(_PYTHON_PACKAGES[name]):
        skip_or_fail(f"{_PYTHON_PACKAGES[name]}, for {name},")
    if name == "spark":
        find_program("java")
        os.environ.setdefault("SPARK_SUBMIT_OPTS", " ".join(_SPARK_JVM_OPTIONS))
    if name in _EMBEDDED_ENGINES:
        return None, exit_stack.enter_context(open_embedded(name))
    url = _LAUNCHERS[name]()
    return url, exit_stack.enter_context(open_database(url, writable=True))
