"""Open the user's table read-only, and fetch its values exactly as they are stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.database.connection import Database
from id3gen.database.engines import get_engine
from id3gen.database.options import DatabaseInput
from id3gen.database.session import open_connection, open_session
from id3gen.database.table_schema import fetch_table_schema, fetch_trino_schema
from id3gen.emit.sql.dialects import TRINO, Dialect, get_dialect
from id3gen.emit.sql.literals import format_identifier, parse_table_name
from id3gen.emit.sql.table_schema import StoredColumn, TableSchema


class _ExactFetch(NamedTuple):
    """How to fetch a type whose driver values lose information, or look like another type."""

    template: str = "{x}"
    decode_value: Callable[[Any], Any] | None = None


def _decode_bit(value: Any) -> Any:
    return {b"\0": False, b"\1": True, "0": False, "1": True}.get(value, value)


_EXACT_FETCHES = {
    # The server prints a FLOAT with only six digits.
    ("mysql", "float32"): _ExactFetch("{x} + 0e0"),
    # PySpark would convert a TIMESTAMP to the time zone of this process, not of the session.
    ("spark", "timestamp"): _ExactFetch("CAST({x} AS TIMESTAMP_NTZ)"),
    **{
        (name, "bit"): _ExactFetch(decode_value=_decode_bit)
        for name in ("duckdb", "postgres", "mysql")
    },
}


@dataclass(frozen=True)
class SourceColumn:
    """The table column that an input is read from."""

    sql: str
    """The column, qualified by the placeholder `{table}`."""
    is_float32: bool
    exact_fetch: _ExactFetch

    @property
    def exact_sql(self) -> str:
        return self.exact_fetch.template.replace("{x}", self.sql)

    def decode_values(self, values: Sequence[Any]) -> Sequence[Any]:
        """Return the stored values, given those that the driver returned for `exact_sql`."""
        if (decode_value := self.exact_fetch.decode_value) is None:
            return values
        return [None if value is None else decode_value(value) for value in values]


@dataclass(frozen=True)
class StoredTable:
    database: Database
    dialect: Dialect
    from_sql: str
    schema: TableSchema

    def find_source_columns(self, source_names: Mapping[str, str]) -> dict[str, SourceColumn]:
        """Return the column of each input. As for `predict`, its letter case may differ."""
        return {name: self._find_column(source_name) for name, source_name in source_names.items()}

    def _find_column(self, name: str) -> SourceColumn:
        stored = self.schema.find_column(name, "for the rules to test")
        return SourceColumn(
            f"{{table}}.{format_identifier(self.dialect, stored.name)}",
            is_float32=stored.kind == "float32",
            exact_fetch=_EXACT_FETCHES.get((self.dialect.name, stored.kind), _ExactFetch()),
        )

    def count_rows(self) -> int:
        return int(self.database.execute(f"SELECT COUNT(*) FROM {self.from_sql}").rows[0][0])


@contextmanager
def open_stored_table(db: Any, name: str, dialect_name: str | None) -> Iterator[StoredTable]:
    """Open the table `name`. `dialect_name` applies to an engine that id3gen cannot count in."""
    if db is None:
        raise Id3genError("--table needs --db, the database that has the table.")
    database_input = DatabaseInput(db, name)
    if _is_counting_engine(database_input.dialect_name):
        with open_session(database_input) as (session, from_sql):
            schema = fetch_table_schema(session, from_sql, is_table=True, source=name)
            yield StoredTable(session.database, session.engine.dialect, from_sql, schema)
        return
    with open_connection(db) as database:
        dialect = get_dialect(dialect_name or database.engine)
        parts = parse_table_name(dialect, name)
        from_sql = ".".join(format_identifier(dialect, part) for part in parts)
        if dialect is TRINO:
            yield StoredTable(database, dialect, from_sql, fetch_trino_schema(database, name))
            return
        names = database.execute(f"SELECT * FROM {from_sql} WHERE 1 = 0").names
        columns = tuple(StoredColumn(column_name, "unknown", "other") for column_name in names)
        yield StoredTable(database, dialect, from_sql, TableSchema(dialect.name, name, columns))


def _is_counting_engine(engine_name: str) -> bool:
    try:
        get_engine(engine_name)
    except Id3genError:
        return False
    return True
