"""One connection to an engine, which reads from one snapshot and drops its temporary objects."""

import hashlib
import math
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.database.connection import (
    Database,
    DatabaseError,
    open_database,
    wrap_duckdb_connection,
    wrap_spark_session,
    wrap_sqlalchemy_engine,
)
from id3gen.database.engines import Engine, get_engine
from id3gen.database.options import DatabaseInput, get_class_names
from id3gen.emit.sql.literals import format_identifier, parse_table_name
from id3gen.tables.arrow_arrays import ArrowArray, to_numpy


class CachedValues(NamedTuple):
    table_name: str
    from_sql: str
    """A FROM item for the table's column keys `j`, values `v` and counts `n`."""
    key: int
    is_distinct: bool
    """Whether each value of the column is in only one row."""


class ValueCache(NamedTuple):
    """The temporary tables of `value_groups` and `spark_dictionaries`."""

    cleanup_stack: ExitStack
    locations: dict[tuple[str, str], CachedValues]
    """Each key is a pair of a FROM item and an expression."""


@dataclass(frozen=True)
class Session:
    database: Database
    engine: Engine
    value_cache: ValueCache | None = None

    def fetch_columns(self, sql: str) -> list[NDArray[Any]]:
        """Return the result of `sql` as one array per column. NULL is None, or NaN as a float."""
        if self.database.fetch_arrow:
            return list(map(_convert_to_numpy, self.database.fetch_arrow(sql).columns))
        result = self.database.execute(sql)
        return list(np.array(result.rows, object).reshape(-1, len(result.names)).T)

    def fetch_row(self, sql: str) -> tuple[Any, ...]:
        return self.database.execute(sql).rows[0]

    def register_function(
        self, name: str, argument_count: int, function: Callable[..., object]
    ) -> None:
        """Define a deterministic SQL function in SQLite."""
        self.database.connection.create_function(name, argument_count, function, deterministic=True)

    def format_table_name(self, name: str) -> str:
        dialect = self.engine.dialect
        return ".".join(
            format_identifier(dialect, part) for part in parse_table_name(dialect, name)
        )

    @contextmanager
    def materialize_query(self, query: str) -> Iterator[str]:
        """Yield a FROM item for `query`: a temporary table if possible, or else a subquery."""
        if not self.engine.create_temporary:
            yield f"({query})"
            return
        table_name = generate_temporary_name()
        self.database.execute(self.engine.create_temporary.format(name=table_name, query=query))
        try:
            yield table_name
        finally:
            self.execute_cleanup(self.engine.drop_temporary.format(name=table_name))

    def end_transaction(self, statement: Literal["COMMIT", "ROLLBACK"]) -> None:
        """End the transaction, if any. A caller's SQLAlchemy engine begins one implicitly."""
        if self.engine.begin_snapshot:
            self.execute_cleanup(statement)

    def execute_cleanup(self, sql: str) -> None:
        """Execute `sql` and ignore its failure, which would mask an earlier exception."""
        with suppress(DatabaseError):
            self.database.execute(sql)


@contextmanager
def open_session(
    database_input: DatabaseInput, writable: bool = False
) -> Iterator[tuple[Session, str]]:
    """Yield a session, and the FROM item for the rows of `database_input`."""
    db, table_name, query = database_input.db, database_input.table, database_input.query
    db_class_names, view_name = get_class_names(db), generate_temporary_name()
    if "DuckDBPyRelation" in db_class_names:
        database_context = wrap_duckdb_connection(partial(db.query, view_name))
    else:
        database_context = open_connection(db, writable)
    with database_context as database, ExitStack() as stack:
        session = Session(database, get_engine(database.engine))
        if session.engine.dialect.name == "sqlite":
            _register_sqlite_functions(session)
        if not writable:
            stack.callback(session.end_transaction, "ROLLBACK")
            for statement in session.engine.begin_snapshot:
                database.execute(statement)
        if table_name is not None:
            yield session, session.format_table_name(table_name)
        elif query is not None:
            # The newline terminates a trailing `--` comment.
            yield session, f"({query.strip().rstrip(';')}\n)"
        else:
            if "DataFrame" in db_class_names:
                # Dropping a view of the frame itself would also evict the caller's cache of it.
                db.where("1 = 1").createTempView(view_name)
            stack.callback(session.execute_cleanup, f"DROP VIEW IF EXISTS {view_name}")
            yield session, view_name


def open_connection(db: Any, writable: bool = False) -> AbstractContextManager[Database]:
    """Connect to the URL `db`, or wrap the caller's connection object."""
    db_class_names = get_class_names(db)
    if isinstance(db, str):
        return open_database(db, writable, may_create=False)
    if "Engine" in db_class_names:
        return wrap_sqlalchemy_engine(db)
    if "DuckDBPyConnection" in db_class_names:
        return wrap_duckdb_connection(db.sql, db)
    if db_class_names & {"DataFrame", "SparkSession"}:
        return wrap_spark_session(db.sparkSession if "DataFrame" in db_class_names else db)
    raise Id3genError(
        "db must be a URL, a SQLAlchemy engine, a DuckDB connection or a Spark session, "
        f"not {type(db).__name__}."
    )


def generate_temporary_name() -> str:
    return f"id3gen_{secrets.token_hex(6)}"


def decode_texts(values: NDArray[Any]) -> list[str]:
    """Return `values` as strings. MySQL returns bytes for text that is compared exactly."""
    return [
        value if isinstance(value, str) else bytes(value).decode(errors="replace")
        for value in values.tolist()
    ]


def _convert_to_numpy(column: ArrowArray) -> NDArray[Any]:
    """Return the equivalent of `column.to_numpy()`, which would import pandas."""
    if pa.types.is_integer(column.type) and not column.null_count:
        return to_numpy(column, np.int64)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return to_numpy(column, np.float64, np.nan)
    return np.array(column.to_pylist(), object)


def _register_sqlite_functions(session: Session) -> None:
    """Register what SQLite lacks: a hash, regular expressions and, in some builds, math."""
    register_function = session.register_function
    register_function("id3gen_hash", -1, _hash_values)
    register_function("id3gen_matches", 2, _match_pattern)
    try:
        session.database.execute("SELECT ln(1), floor(1)")
    except DatabaseError:
        register_function("ln", 1, lambda number: None if number is None else math.log(number))
        register_function("exp", 1, math.exp)
        register_function("floor", 1, lambda number: None if number is None else number // 1)


def _match_pattern(text: str | None, pattern: str) -> bool | None:
    return None if text is None else bool(re.search(pattern, text))


def _hash_values(*values: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(values).encode(), digest_size=7).digest())
