"""An existing output table in DuckDB."""

import json
from typing import override

from id3gen.database.connection import DatabaseError
from id3gen.database.output_table import OutputTable
from id3gen.emit.sql.literals import parse_table_name

_TABLE_FILTER = "database_name = {0} AND schema_name = {1} AND table_name = {2}"
_DEPENDENTS_QUERY = f"""
SELECT 'index ' || index_name FROM duckdb_indexes() WHERE {_TABLE_FILTER}
UNION ALL SELECT 'constraint ' || constraint_text FROM duckdb_constraints() WHERE {_TABLE_FILTER}
UNION ALL SELECT 'trigger ' || trigger_name FROM duckdb_triggers() WHERE {_TABLE_FILTER}
UNION ALL SELECT 'the default of ' || column_name FROM duckdb_columns()
    WHERE {_TABLE_FILTER} AND column_default IS NOT NULL"""
_FOREIGN_KEYS_QUERY = """
SELECT DISTINCT 'a foreign key of ' || table_name FROM duckdb_constraints()
WHERE database_name = {0} AND schema_name = {1} AND table_name <> {2}
    AND lower(referenced_table) = lower({2})"""
_VIEWS_QUERY = """
SELECT database_name, schema_name, view_name FROM duckdb_views()
WHERE NOT internal AND contains(lower(sql), lower({0}))"""


class DuckdbOutputTable(OutputTable):
    @override
    def resolve_name(self, table_sql: str) -> list[str]:
        try:
            self.execute(f"EXPLAIN DELETE FROM {table_sql}")  # which a view does not support
        except DatabaseError as error:
            if "base table" not in str(error):
                raise
            raise self.build_not_table_error() from None
        match self._list_scanned_tables(table_sql):
            case [[_, _, _] as parts]:
                return parts
        raise self.build_undetermined_error("DuckDB's query plan does not name the table")

    @override
    def is_read_by(self, from_sql: str) -> bool:
        return [*self.schema_parts, self.name] in self._list_scanned_tables(from_sql)

    @override
    def fetch_column_types(self, name: str) -> dict[str, str]:
        return {row[0]: row[1] for row in self.execute(f"DESCRIBE {self.qualify_name(name)}").rows}

    @override
    def list_dependents(self, staging_name: str) -> list[str]:
        return self.fetch_values(_DEPENDENTS_QUERY, *self.schema_parts, self.name)

    @override
    def list_views(self) -> list[str]:
        views = []
        for parts in self.fetch_rows(_VIEWS_QUERY, self.name.replace('"', '""')):
            try:
                if self.is_read_by(self.quote_name(*parts)):
                    views.append(f"view {parts[-1]}")
            except DatabaseError:
                continue  # the view is already invalid
        return views

    @override
    def list_foreign_keys(self) -> list[str]:
        return self.fetch_values(_FOREIGN_KEYS_QUERY, *self.schema_parts, self.name)

    @override
    def create_table(self, name: str, query: str) -> None:
        modifier = "TEMP " if self.schema_parts[0] == "temp" else ""
        self.execute(f"CREATE {modifier}TABLE {self.qualify_name(name)} AS\n{query}")

    @override
    def has_caller_transaction(self) -> bool:
        # Outside a transaction, each statement has its own ID.
        first_id, second_id = (self.session.fetch_row("SELECT txid_current()") for _ in range(2))
        return first_id == second_id

    def _list_scanned_tables(self, from_sql: str) -> list[list[str]]:
        """Return the tables in the unoptimized plan, in which views and macros are expanded."""
        [previous_value] = self.session.fetch_row("SELECT current_setting('explain_output')")
        try:
            self.execute("SET explain_output = 'all'")
        except DatabaseError as error:
            cause = f"explain_output cannot be set ({error})"
            raise self.build_undetermined_error(cause) from None
        try:
            plans = dict(self.execute(f"EXPLAIN (FORMAT JSON) SELECT * FROM {from_sql} t").rows)
        finally:
            self.session.execute_cleanup(f"SET explain_output = '{previous_value}'")
        tables, nodes = [], json.loads(plans["logical_plan"])
        while nodes:
            node = nodes.pop()
            nodes += node["children"]
            if name := node["extra_info"].get("Table"):
                tables.append(parse_table_name(self.session.engine.dialect, name))
        return tables
