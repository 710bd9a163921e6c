"""Fetch a query's rows in batches. By default, most drivers buffer the whole result."""

import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from id3gen.database.connection import Database
from id3gen.database.session import generate_temporary_name

type ResultRows = Sequence[Sequence[Any]]


def iter_row_batches(database: Database, sql: str, row_count: int) -> Generator[ResultRows]:
    """Yield batches of at most `row_count` rows, with the values that the driver returns.

    `database` can run no other statement until the generator is exhausted or closed. On
    PostgreSQL, it must be in a transaction.
    """
    with _open_cursor(database, sql, row_count) as fetch_batch:
        while rows := fetch_batch():
            yield rows


@contextmanager
def _open_cursor(
    database: Database, sql: str, row_count: int
) -> Iterator[Callable[[], ResultRows]]:
    connection, call_guarded = database.connection, database.call_guarded
    match database.engine:
        case "postgresql":  # The end of the transaction closes the cursor.
            name = generate_temporary_name()
            database.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}")
            yield lambda: database.execute(f"FETCH {row_count} FROM {name}").rows
        case "spark":
            rows = call_guarded(lambda: connection.sql(sql).toLocalIterator())
            yield lambda: call_guarded(lambda: list(islice(rows, row_count)))
        case "duckdb":  # Its cursors are new connections, which see no temporary tables.
            call_guarded(lambda: connection.execute(sql))
            yield lambda: call_guarded(lambda: connection.fetchmany(row_count))
        case _:
            with closing(call_guarded(lambda: _create_unbuffered_cursor(connection))) as cursor:
                call_guarded(lambda: cursor.execute(sql))
                yield lambda: call_guarded(lambda: cursor.fetchmany(row_count))


def _create_unbuffered_cursor(connection: Any) -> Any:
    package = type(connection).__module__.partition(".")[0]
    if package in ("pymysql", "MySQLdb"):
        return connection.cursor(sys.modules[f"{package}.cursors"].SSCursor)
    return connection.cursor()
