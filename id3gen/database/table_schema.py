"""Fetch the column types of a table or query from an engine. No row is read."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from id3gen.database.connection import Database, DatabaseError
from id3gen.database.options import DatabaseInput
from id3gen.database.session import Session, generate_temporary_name, open_connection, open_session
from id3gen.emit.sql.dialects import DIALECTS_BY_ENGINE, TRINO
from id3gen.emit.sql.literals import format_identifier, format_string, parse_table_name
from id3gen.emit.sql.table_schema import StoredColumn, TableSchema, build_stored_column

type _ColumnFetcher = Callable[[Session, str, bool], list[StoredColumn]]

_UNKNOWN = "unknown"
_MYSQL_TYPES_BY_CODE = {
    **dict.fromkeys(("1", "2", "3", "8", "9"), "bigint"),
    **{"4": "float", "5": "double", "246": "decimal"},
    **{"10": "date", "7": "datetime", "12": "datetime"},
}


def read_table_schema(db: Any, table: str) -> TableSchema:
    """Connect to `db`, and return the schema of `table`."""
    database_input = DatabaseInput(db, table)
    if DIALECTS_BY_ENGINE.get(database_input.dialect_name) is TRINO:  # It has no `Session`.
        with open_connection(db) as database:
            return fetch_trino_schema(database, table)
    with open_session(database_input) as (session, from_sql):
        return fetch_table_schema(session, from_sql, is_table=True, source=table)


def fetch_table_schema(
    session: Session, from_sql: str, is_table: bool, source: str = "the table"
) -> TableSchema:
    """Return the schema of `from_sql`. If `is_table`, it names a table or view in the catalog."""
    dialect = session.engine.dialect
    fetch_columns = _FETCHERS_BY_DIALECT.get(dialect.name, _fetch_untyped_columns)
    return TableSchema(dialect.name, source, tuple(fetch_columns(session, from_sql, is_table)))


def fetch_trino_schema(database: Database, table: str) -> TableSchema:
    table_sql = ".".join(format_identifier(TRINO, part) for part in parse_table_name(TRINO, table))
    names, _, type_names = database.execute(f"SELECT * FROM {table_sql} LIMIT 0")
    # The driver reports the length of a text type after its name.
    columns = (
        build_stored_column(TRINO, name, re.sub(r" \d+$", "", type_name))
        for name, type_name in zip(names, type_names, strict=True)
    )
    return TableSchema(TRINO.name, table, tuple(columns))


def _fetch_result_types(session: Session, from_sql: str) -> list[tuple[str, str]]:
    """Return each column's name, and its type as the driver reports it."""
    names, _, type_names = session.database.execute(f"SELECT * FROM {from_sql} t LIMIT 0")
    return list(zip(names, type_names, strict=True))


def _fetch_untyped_columns(session: Session, from_sql: str, _: bool) -> list[StoredColumn]:
    result_types = _fetch_result_types(session, from_sql)
    return [StoredColumn(name, _UNKNOWN, "other") for name, _ in result_types]


def fetch_sqlite_types(session: Session, from_sql: str) -> list[tuple[str, str]]:
    """Return each column's name and declared type, which SQLite's driver does not report."""
    execute, view_name = session.database.execute, generate_temporary_name()
    execute(f"CREATE TEMP VIEW {view_name} AS SELECT * FROM {from_sql} t")
    try:
        return execute(f"SELECT name, type FROM pragma_table_info('{view_name}')").rows
    finally:
        execute(f"DROP VIEW {view_name}")


def _fetch_sqlite_columns(session: Session, from_sql: str, is_table: bool) -> list[StoredColumn]:
    dialect, execute = session.engine.dialect, session.database.execute
    required_names: set[str] = set()
    type_suffix = ""
    if is_table:
        parts = [format_string(dialect, part) for part in parse_table_name(dialect, from_sql)]
        table_info = f"pragma_table_info({', '.join(reversed(parts))})"
        name_rows = execute(f'SELECT name FROM {table_info} WHERE "notnull"').rows
        required_names = {name for [name] in name_rows}
        with suppress(DatabaseError):  # Versions before 3.37 have no STRICT tables.
            strict_flags = execute(f"SELECT strict FROM pragma_table_list({parts[-1]})").rows
            type_suffix = " STRICT" if set(strict_flags) == {(1,)} else ""
    return [
        build_stored_column(dialect, name, type_name + type_suffix, name not in required_names)
        for name, type_name in fetch_sqlite_types(session, from_sql)
    ]


def _fetch_duckdb_columns(session: Session, from_sql: str, is_table: bool) -> list[StoredColumn]:
    dialect, execute = session.engine.dialect, session.database.execute
    result_types = _fetch_result_types(session, from_sql)
    catalog_rows = []
    if is_table:
        # DESCRIBE reports a view's column as NOT NULL even if an outer join makes it nullable.
        name_sql = format_string(dialect, parse_table_name(dialect, from_sql)[-1])
        views_sql = f"SELECT 1 FROM duckdb_views() WHERE lower(view_name) = lower({name_sql})"
        catalog_rows = [] if execute(views_sql).rows else execute(f"DESCRIBE {from_sql}").rows
    required_names = {name for name, _, nullable, *_ in catalog_rows if nullable == "NO"}
    # The catalog omits collations, so compare texts that only a collation makes equal.
    text_names = [name for name, type_name in result_types if type_name == "VARCHAR"]
    probes = [
        f"COALESCE(t.{format_identifier(dialect, name)}, chr(233)) "
        "IN (chr(201), 'e', 'e' || chr(769))"
        for name in text_names
    ]
    _, *flags = session.fetch_row(
        f"SELECT {', '.join(['1', *probes])} FROM (SELECT 1) "
        f"LEFT JOIN (SELECT * FROM {from_sql} t LIMIT 0) t ON TRUE"
    )
    collations = {name: _UNKNOWN for name, flag in zip(text_names, flags, strict=True) if flag}
    return [
        build_stored_column(
            dialect, name, type_name, name not in required_names, collations.get(name, "")
        )
        for name, type_name in result_types
    ]


def _fetch_postgres_columns(session: Session, from_sql: str, is_table: bool) -> list[StoredColumn]:
    dialect = session.engine.dialect
    if is_table:
        attributes_sql = (
            "SELECT attnum, attname, atttypid, atttypmod, attnotnull, "
            "(SELECT collname FROM pg_collation WHERE oid = attcollation "
            "AND NOT collisdeterministic) FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped "
            f"AND attrelid = CAST({format_string(dialect, from_sql)} AS regclass)"
        )
    else:  # A query's result describes neither precisions nor collations.
        attributes_sql = " UNION ALL ".join(
            f"SELECT {index}, {format_string(dialect, name)}, {int(type_name.split()[0])}::oid, "
            f"-1, FALSE, '{_UNKNOWN}'"
            for index, (name, type_name) in enumerate(_fetch_result_types(session, from_sql))
        )
    result = session.database.execute(
        "SELECT name, CASE typtype WHEN 'e' THEN 'enum' "
        "WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(oid, modifier) END, "
        "NOT is_required, CASE WHEN typcollation <> 0 THEN collation_name END "
        f"FROM ({attributes_sql}) a (number, name, oid, modifier, is_required, collation_name) "
        "JOIN pg_type USING (oid) ORDER BY number"
    )
    return [
        build_stored_column(dialect, name, type_name, is_nullable, collation or "")
        for name, type_name, is_nullable, collation in result.rows
    ]


def _fetch_mysql_columns(session: Session, from_sql: str, is_table: bool) -> list[StoredColumn]:
    dialect = session.engine.dialect
    if not is_table:
        return [
            build_stored_column(dialect, name, _MYSQL_TYPES_BY_CODE.get(code.split()[0], _UNKNOWN))
            for name, code in _fetch_result_types(session, from_sql)
        ]
    rows = (
        [cell.decode() if isinstance(cell, bytes) else cell for cell in row[:4]]
        for row in session.database.execute(f"SHOW FULL COLUMNS FROM {from_sql}").rows
    )
    return [
        build_stored_column(dialect, name, type_name, nullable != "NO", collation or "")
        for name, type_name, collation, nullable in rows
    ]


def _fetch_spark_columns(session: Session, from_sql: str, _: bool) -> list[StoredColumn]:
    columns = []
    for name, type_name in _fetch_result_types(session, from_sql):
        base_name, _separator, collation = type_name.partition(" collate ")
        columns.append(
            build_stored_column(session.engine.dialect, name, base_name, collation=collation)
        )
    return columns


_FETCHERS_BY_DIALECT: dict[str, _ColumnFetcher] = {
    "sqlite": _fetch_sqlite_columns,
    "duckdb": _fetch_duckdb_columns,
    "postgres": _fetch_postgres_columns,
    "mysql": _fetch_mysql_columns,
    "spark": _fetch_spark_columns,
}
