"""Pass rows to a function that SQLite calls, in batches. The query returns no value.

SQLite has no hash aggregation and no hash lookup, so it would sort or compare every cell. Text is
passed as bytes in the database's encoding, because the driver truncates it at NUL, and fails if it
is not valid Unicode.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from typing import Any

from id3gen.database.connection import DatabaseError
from id3gen.database.session import Session

_CELLS_PER_BATCH = 2**16
_MIN_ROWS_PER_BATCH = 500
_MAX_FUNCTION_ARGUMENTS = 100
_MAX_HASHED_VALUE_COUNT = 20_000
"""A column with more distinct values is sorted by SQLite, which needs no memory for them."""


def fetch_encoding(session: Session) -> str:
    """Return the name of the codec for the database's text."""
    return str(session.fetch_row("PRAGMA encoding")[0])


def scan_columns(
    session: Session,
    from_sql: str,
    expressions: Sequence[str],
    text_flags: Sequence[bool],
    consume: Callable[[list[list[Any]]], None],
) -> None:
    """Call `consume` on each batch of the rows of `from_sql`, with a list per expression.

    `expressions` are over the alias `t`, and `text_flags` says which of them are text.
    """
    cells: list[Any] = []
    exceptions: list[BaseException] = []
    column_count = len(expressions)
    batch_cell_count = column_count * max(_CELLS_PER_BATCH // column_count, _MIN_ROWS_PER_BATCH)

    def flush_cells() -> None:
        consume([cells[index::column_count] for index in range(column_count)])
        cells.clear()

    def append_cells(*values: object) -> None:
        try:
            cells.extend(values)
            if len(cells) == batch_cell_count:
                flush_cells()
        except BaseException as exception:  # sqlite3 replaces it with a generic error.
            exceptions.append(exception)
            raise

    arguments = (
        f"CAST({sql} AS BLOB)" if is_text else sql
        for sql, is_text in zip(expressions, text_flags, strict=True)
    )
    calls = "".join(
        f"id3gen_append({', '.join(chunk)}), "
        for chunk in batched(arguments, _MAX_FUNCTION_ARGUMENTS, strict=False)
    )
    register_function = partial(session.database.connection.create_function, "id3gen_append", -1)
    register_function(append_cells)
    try:
        # Each call returns NULL, so COALESCE evaluates all of them, from left to right.
        session.fetch_row(f"SELECT COUNT(COALESCE({calls}NULL)) FROM {from_sql} t")
    except DatabaseError:
        if exceptions:
            raise exceptions[0] from None
        raise
    finally:
        register_function(None)
    if cells:
        flush_cells()


def insert_value_counts(
    session: Session, table_name: str, from_sql: str, expressions: Sequence[str], is_text: bool
) -> list[int]:
    """Count the values of `expressions` in `from_sql`, and insert them into `table_name`.

    Each row has an index into `expressions`, a value and its count. Return the indexes that were
    counted, which are those with at most `_MAX_HASHED_VALUE_COUNT` values.
    """
    counters: dict[int, Counter[Any]] = {index: Counter() for index in range(len(expressions))}

    def count_batch(columns: list[list[Any]]) -> None:
        for index, counter in list(counters.items()):
            counter.update(columns[index])
            if len(counter) > _MAX_HASHED_VALUE_COUNT:
                del counters[index]

    scan_columns(session, from_sql, expressions, [is_text] * len(expressions), count_batch)
    rows = ((index, *item) for index, counter in counters.items() for item in counter.items())
    statement = f"INSERT INTO {table_name} VALUES (?, {'CAST(? AS TEXT)' if is_text else '?'}, ?)"
    database = session.database
    database.call_guarded(partial(database.connection.executemany, statement, rows))
    return list(counters)
