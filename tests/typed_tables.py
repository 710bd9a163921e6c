"""Generate SQL with and without the schema of a test engine's table."""

from generated import render_sql

from id3gen.database.engines import get_engine
from id3gen.database.session import Session
from id3gen.database.table_schema import fetch_table_schema, fetch_trino_schema

SCHEMA_ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "spark")


def fetch_schema(engine, table):
    if engine.name == "trino":
        return fetch_trino_schema(engine.database, table)
    session = Session(engine.database, get_engine(engine.name))
    return fetch_table_schema(session, session.format_table_name(table), is_table=True)


def list_schemas(engine, table):
    """Return None, for schema-less SQL, and the table's schema if id3gen can read it."""
    return [None, fetch_schema(engine, table)] if engine.name != "clickhouse" else [None]


def fetch_predictions(engine, ruleset, table, **options):
    """Return the classes of the rows of `table`, in order of `id`."""
    sql = render_sql(ruleset, engine.name, table=table, **options)
    return [row["prediction"] for row in sorted(engine.fetch_rows(sql), key=lambda row: row["id"])]
