"""Run a query on test rows in the embedded SQLite, which loads bound values faster than literals.

The query stores its result before Python fetches it, so that it is one step of a statement. During
that step SQLite releases the GIL, and another thread prepares the next batch.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, groupby

import numpy as np

from id3gen.database.connection import Database, QueryResult
from id3gen.emit.sql.literals import format_identifier
from id3gen.verification.row_encoding import EncodedColumn
from id3gen.verification.sql_query import FileQuery

_ROW_TABLE = "id3gen_rows"
_RESULT_TABLE = "id3gen_results"
_MAX_PARAMETER_COUNT = 10_000


def execute_on_sqlite_rows(
    database: Database,
    query: FileQuery,
    key_names: Sequence[str],
    literals_by_name: dict[str, EncodedColumn],
    row_count: int,
    on_query_start: Callable[[], None],
) -> QueryResult:
    """Return the result of `query` on the columns `literals_by_name`, without those columns.

    Each of `key_names` is a column of row indexes, and the result has the first.
    """

    def format_names(names: Sequence[str]) -> str:
        return ", ".join(format_identifier(query.dialect, name) for name in names)

    columns = [EncodedColumn(range(row_count), np.arange(row_count))] * len(key_names)
    columns += _evaluate_literals(database, list(literals_by_name.values()))
    try:
        column_list = format_names([*key_names, *literals_by_name])
        database.execute(f"CREATE TABLE {_ROW_TABLE} ({column_list})")
        _insert_columns(database, columns)
        scoring_sql = query.replace_table(_ROW_TABLE, key_names[0])
        on_query_start()
        database.execute(f"CREATE TABLE {_RESULT_TABLE} AS {scoring_sql}")
        names = database.execute(f"SELECT * FROM {_RESULT_TABLE} LIMIT 0").names
        result_names = [name for name in names if name not in literals_by_name]
        return database.execute(f"SELECT {format_names(result_names)} FROM {_RESULT_TABLE}")
    finally:
        for table_name in (_ROW_TABLE, _RESULT_TABLE):
            database.execute(f"DROP TABLE IF EXISTS {table_name}")


def _evaluate_literals(database: Database, columns: Sequence[EncodedColumn]) -> list[EncodedColumn]:
    """Return `columns`, whose values are SQL literals, with the values of those literals."""
    literals = list({"NULL"}.union(*(column.values for column in columns)))
    rows = database.execute(f"VALUES ({'), ('.join(literals)})").rows
    values_by_literal = dict(zip(literals, chain.from_iterable(rows), strict=True))
    return [
        column._replace(values=[values_by_literal[literal] for literal in column.values])
        for column in columns
    ]


def _insert_columns(database: Database, columns: Sequence[EncodedColumn]) -> None:
    width = len(columns)
    row_sql = f"({', '.join('?' * width)})"
    values = np.array([value for column in columns for value in column.values], object)
    offsets = np.cumsum([0, *(len(column.values) for column in columns[:-1])])
    indexes = (np.column_stack([column.indexes for column in columns]) + offsets).ravel()
    step = width * (_MAX_PARAMETER_COUNT // width)
    chunks = (
        values.take(indexes[start : start + step]).tolist()
        for start in range(0, len(indexes), step)
    )
    for length, parameters in groupby(chunks, len):  # One statement for all full chunks.
        sql = f"INSERT INTO {_ROW_TABLE} VALUES {', '.join([row_sql] * (length // width))}"
        database.call_guarded(partial(database.connection.executemany, sql, parameters))
