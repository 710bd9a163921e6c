"""An existing output table in SQLite."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import override

from id3gen.database.connection import DatabaseError
from id3gen.database.output_table import OutputTable
from id3gen.database.session import generate_temporary_name
from id3gen.emit.sql.literals import parse_table_name

_QUOTED_TEXT_PATTERN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^]]*]|--.*|/\*(?s:.*?)\*/""")
_CONSTRAINT_PATTERN = re.compile(
    r"\b(PRIMARY\s+KEY|UNIQUE|CHECK|NOT\s+NULL|DEFAULT|REFERENCES)\b", re.I
)


class SqliteOutputTable(OutputTable):
    @override
    def resolve_name(self, table_sql: str) -> list[str]:
        *schema_parts, name = parse_table_name(self.session.engine.dialect, self.display_name)
        for schema in schema_parts or self._list_schemas():
            for stored_name, object_type, definition in self._list_objects(schema, name):
                if object_type == "view" or (definition or "").startswith("CREATE VIRTUAL"):
                    raise self.build_not_table_error()
                if object_type == "table":
                    return [schema, stored_name]
        raise self.build_not_table_error()

    @override
    def is_read_by(self, from_sql: str) -> bool:
        # Until the rollback, the name is a view that cannot be compiled, so SQLite's own name
        # resolution reports each reference, even one that the optimizer would remove.
        missing_name = generate_temporary_name()
        with self._disable_view_rewriting():
            self.execute("BEGIN")
            try:
                self.execute(f"ALTER TABLE {self.sql} RENAME TO {generate_temporary_name()}")
                self.execute(f"CREATE VIEW {self.sql} AS SELECT * FROM {missing_name}")
                self.execute(f"SELECT * FROM {from_sql} t LIMIT 0")
            except DatabaseError as error:
                if missing_name not in str(error):
                    raise
                return True
            finally:
                self.session.execute_cleanup("ROLLBACK")
        return False

    @override
    def fetch_column_types(self, name: str) -> dict[str, str]:
        query = "SELECT name, type FROM pragma_table_xinfo({1}, {0})"
        return dict(self.fetch_rows(query, *self.schema_parts, name))

    @override
    def list_dependents(self, staging_name: str) -> list[str]:
        [schema], dependents = self.schema_parts, []
        for name, object_type, definition in self._list_objects(schema, self.name):
            if object_type == "table":
                keywords = _CONSTRAINT_PATTERN.findall(_QUOTED_TEXT_PATTERN.sub(" ", definition))
                dependents += [f"constraint {keyword.upper()}" for keyword in keywords]
            elif definition:  # a constraint's index has none
                dependents.append(f"{object_type} {name}")
        return dependents

    @override
    def list_views(self) -> list[str]:
        views = []
        for schema in {*self.schema_parts, "temp"}:
            catalog = self.execute(f"SELECT name, type, sql FROM {self._format_catalog(schema)}")
            for name, object_type, definition in catalog.rows:
                if object_type == "view" and self._is_view_dependent(schema, name, definition):
                    views.append(f"view {name}")
        return sorted(views)

    @override
    def list_foreign_keys(self) -> list[str]:
        [schema] = self.schema_parts
        catalog = self.execute(f"SELECT name, type FROM {self._format_catalog(schema)}")
        query = 'SELECT 1 FROM pragma_foreign_key_list({1}, {0}) WHERE lower("table") = lower({2})'
        return [
            f"a foreign key of {name}"
            for name, object_type in catalog.rows
            if object_type == "table"
            and name != self.name
            and self.fetch_rows(query, schema, name, self.name)
        ]

    @override
    def swap_table(self, staging_name: str) -> None:
        with self._disable_view_rewriting():
            super().swap_table(staging_name)

    def _is_view_dependent(self, schema: str, name: str, definition: str) -> bool:
        if self.name.lower().replace('"', "") not in definition.lower().replace('"', ""):
            return False
        try:
            return self.is_read_by(self.quote_name(schema, name))
        except DatabaseError:
            return False  # the view is already invalid

    @contextmanager
    def _disable_view_rewriting(self) -> Iterator[None]:
        """Stop RENAME from validating views, and from updating the table's name in them."""
        [previous_value] = self.session.fetch_row("PRAGMA legacy_alter_table")
        self.execute("PRAGMA legacy_alter_table = 1")
        try:
            yield
        finally:
            self.session.execute_cleanup(f"PRAGMA legacy_alter_table = {previous_value}")

    def _list_schemas(self) -> list[str]:
        """Return the schemas in the order in which SQLite searches them."""
        return ["temp", *self.fetch_values("SELECT name FROM pragma_database_list ORDER BY seq")]

    def _list_objects(self, schema: str, name: str) -> list[tuple[str, str, str]]:
        """Return the name, type and SQL of the table `name`, and of its indexes and triggers."""
        catalog_sql = self._format_catalog(schema).replace("{", "{{").replace("}", "}}")
        query = f"SELECT name, type, sql FROM {catalog_sql} WHERE lower(tbl_name) = lower({{0}})"
        return self.fetch_rows(query, name)

    def _format_catalog(self, schema: str) -> str:
        return self.quote_name(schema, "sqlite_master")
