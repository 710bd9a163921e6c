"""An existing output table in MySQL or MariaDB."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import override

lazy import sqlglot
lazy from sqlglot import exp

from id3gen.database.output_table import OutputTable
from id3gen.database.session import generate_temporary_name
from id3gen.emit.sql.literals import parse_table_name

type _QualifiedName = tuple[str, str]

_TABLE_FILTER = "table_schema = {0} AND table_name = {1}"
_TYPE_QUERY = f"SELECT table_type FROM information_schema.tables WHERE {_TABLE_FILTER}"
_COLUMNS_QUERY = f"""
SELECT column_name,
    CONCAT_WS(' ', column_type, collation_name, IF(is_nullable = 'NO', 'NOT NULL', NULL))
FROM information_schema.columns WHERE {_TABLE_FILTER} ORDER BY ordinal_position"""
# Table grants are stored by name, so they apply to the new table. CREATE TABLE AS copies NOT NULL
# and defaults from the input, so they are no sign of a customized table.
_DEPENDENTS_QUERIES = (
    f"SELECT CONCAT('index ', index_name) FROM information_schema.statistics WHERE {_TABLE_FILTER}",
    "SELECT CONCAT('constraint ', constraint_name) FROM information_schema.table_constraints "
    f"WHERE {_TABLE_FILTER} AND constraint_type IN ('CHECK', 'FOREIGN KEY')",
    "SELECT CONCAT('trigger ', trigger_name) FROM information_schema.triggers "
    "WHERE event_object_schema = {0} AND event_object_table = {1}",
    "SELECT CONCAT('the grants on column ', column_name) "
    f"FROM information_schema.column_privileges WHERE {_TABLE_FILTER}",
    "SELECT 'its partitioning' FROM information_schema.partitions "
    f"WHERE {_TABLE_FILTER} AND partition_name IS NOT NULL",
    "SELECT 'its row history' FROM information_schema.tables "
    f"WHERE {_TABLE_FILTER} AND table_type = 'SYSTEM VERSIONED'",
)
_FOREIGN_KEYS_QUERY = """
SELECT DISTINCT CONCAT('a foreign key of ', table_name) FROM information_schema.key_column_usage
WHERE referenced_table_schema = {0} AND referenced_table_name = {1}
    AND NOT (table_schema = {0} AND table_name = {1})"""
_ENGINE_QUERY = f"""
SELECT engine FROM information_schema.tables JOIN information_schema.engines USING (engine)
WHERE {_TABLE_FILTER} AND transactions <> 'YES'"""
_VIEWS_QUERY = "SELECT table_schema, table_name, view_definition FROM information_schema.views"
_ROUTINES_QUERY = """
SELECT routine_schema, routine_name, routine_definition FROM information_schema.routines
WHERE routine_schema <> 'sys'"""
_VARCHAR_PATTERN = re.compile(r"varchar\((\d+)\)")


class MysqlOutputTable(OutputTable):
    """The query plan names aliases and omits tables, so the SQL and the views are parsed."""

    @override
    def resolve_name(self, table_sql: str) -> list[str]:
        parts = parse_table_name(self.session.engine.dialect, self.display_name)
        schema, name = [self._default_schema, *parts][-2:]
        if not {"BASE TABLE", "SYSTEM VERSIONED"} & {*self.fetch_values(_TYPE_QUERY, schema, name)}:
            raise self.build_not_table_error()
        return list(self._normalize_name(schema, name))

    @override
    def is_read_by(self, from_sql: str) -> bool:
        return self._search_query(f"SELECT * FROM {from_sql} t", self._default_schema, set())

    @override
    def fetch_column_types(self, name: str) -> dict[str, str]:
        return dict(self.fetch_rows(_COLUMNS_QUERY, *self.schema_parts, name))

    @override
    def list_dependents(self, staging_name: str) -> list[str]:
        return [
            dependent
            for query in _DEPENDENTS_QUERIES
            for dependent in self.fetch_values(query, *self.schema_parts, self.name)
        ]

    @override
    def list_views(self) -> list[str]:
        # The server stores a definition with every table name qualified and quoted.
        return [f"view {name}" for (_, name), sql in self._views.items() if self.sql in sql]

    @override
    def list_foreign_keys(self) -> list[str]:
        return self.fetch_values(_FOREIGN_KEYS_QUERY, *self.schema_parts, self.name)

    @override
    def find_transaction_obstacle(self) -> str | None:
        engine_names = self.fetch_values(_ENGINE_QUERY, *self.schema_parts, self.name)
        return f"its storage engine {engine_names[0]} has no transactions" if engine_names else None

    @override
    def widen_columns(self, column_types: Mapping[str, str]) -> None:
        definition = self.session.fetch_row(f"SHOW CREATE TABLE {self.sql}")[1]
        clauses = []
        for name, column_type in column_types.items():
            name_sql = self.quote_name(name)
            pattern = rf"^  {re.escape(name_sql)} {_VARCHAR_PATTERN.pattern}(.*?),?$"
            old = re.search(pattern, definition, re.M | re.I)
            new = _VARCHAR_PATTERN.match(column_type)
            if old and new and int(old[1]) < int(new[1]):
                clauses.append(f"MODIFY {name_sql} {new[0]}{old[2]}")
        if clauses:
            self.execute(f"ALTER TABLE {self.sql} {', '.join(clauses)}")

    @override
    def format_comparable(self, name: str, column_type: str) -> str:
        if not re.match(r"\w*(char|text)\b|enum", column_type):
            return self.quote_name(name)
        # Texts of two collations cannot be compared.
        return f"CAST(CONVERT({self.quote_name(name)} USING utf8mb4) AS BINARY)"

    @override
    def delete_rows(self) -> None:
        # The catalog hides the foreign keys of tables on which this user has no privilege.
        # Without the checks, DELETE does not cascade to them.
        [previous_value] = self.session.fetch_row("SELECT @@foreign_key_checks")
        self.execute("SET foreign_key_checks = 0")
        try:
            super().delete_rows()
        finally:
            self.session.execute_cleanup(f"SET foreign_key_checks = {previous_value}")

    @override
    def swap_table(self, staging_name: str) -> None:
        staging_sql, backup_sql = map(self.qualify_name, (staging_name, generate_temporary_name()))
        self.execute(f"RENAME TABLE {self.sql} TO {backup_sql}, {staging_sql} TO {self.sql}")
        self.execute(f"DROP TABLE {backup_sql}")

    def _search_query(self, sql: str, schema: str, visited: set[_QualifiedName]) -> bool:
        """Return whether `sql` reads this table. `visited` has the views that lead to `sql`."""
        tree = _parse_query(sql)
        if tree is None:
            if self._may_refer_to_table(sql, set()):
                raise self.build_undetermined_error("the SQL of the input cannot be parsed")
            return False
        for table in _find_tables(tree):
            name = self._normalize_name(table.db or schema, table.name)
            if name == (*self.schema_parts, self.name):
                return True
            if name in self._views:
                if not self._views[name]:
                    cause = f"reading the view {name[1]} needs the SHOW VIEW privilege"
                    raise self.build_undetermined_error(cause)
                if name not in visited and self._search_query(
                    self._views[name], name[0], visited | {name}
                ):
                    return True
            elif visited and table.db and not self.fetch_rows(_TYPE_QUERY, *name):
                cause = f"a view reads {name[1]}, on which this user has no privilege"
                raise self.build_undetermined_error(cause)
        called_names = {call.name.lower() for call in tree.find_all(exp.Anonymous)}
        for (_, routine_name), body in self._routines.items():
            if routine_name.lower() in called_names and self._may_refer_to_table(body, set()):
                cause = f"it calls the stored function {routine_name}, which may read it"
                raise self.build_undetermined_error(cause)
        return False

    def _may_refer_to_table(self, sql: str, visited: set[str]) -> bool:
        """Return whether `sql` is hidden, or names this table or a view or routine that may."""
        if not sql or _contains_name(sql, self.name):
            return True
        for (_, name), definition in [*self._views.items(), *self._routines.items()]:
            if definition not in visited and _contains_name(sql, name):
                visited.add(definition)
                if self._may_refer_to_table(definition, visited):
                    return True
        return False

    def _normalize_name(self, schema: str, name: str) -> _QualifiedName:
        return (schema.lower(), name.lower()) if self._ignores_case else (schema, name)

    @cached_property
    def _ignores_case(self) -> bool:
        return bool(self.session.fetch_row("SELECT @@lower_case_table_names")[0])

    @cached_property
    def _default_schema(self) -> str:
        return self.session.fetch_row("SELECT DATABASE()")[0] or ""

    @cached_property
    def _views(self) -> dict[_QualifiedName, str]:
        return self._fetch_definitions(_VIEWS_QUERY)

    @cached_property
    def _routines(self) -> dict[_QualifiedName, str]:
        return self._fetch_definitions(_ROUTINES_QUERY)

    def _fetch_definitions(self, query: str) -> dict[_QualifiedName, str]:
        """Return the SQL of each object, which is empty if this user may not see it."""
        rows = self.fetch_rows(query)
        return {self._normalize_name(schema, name): sql or "" for schema, name, sql in rows}


def _parse_query(sql: str) -> exp.Expr | None:
    # sqlglot does not see the tables in an executable comment or in a TABLE statement.
    if re.search(r"/\*M?!|\bTABLE\b(?!`)", sql, re.I):
        return None
    try:
        return sqlglot.parse_one(sql, "mysql")
    except sqlglot.errors.SqlglotError, RecursionError:
        return None


def _find_tables(tree: exp.Expr) -> Iterator[exp.Table]:
    """Yield the references to tables and views in `tree`, without those to CTEs."""
    for table in tree.find_all(exp.Table):
        if table.db or table.name not in _list_visible_ctes(table):
            yield table


def _list_visible_ctes(node: exp.Expr) -> list[str]:
    names = []
    while parent := node.parent:
        if isinstance(parent, exp.With):
            visible_count = (node.index or 0) + bool(parent.recursive)
            names += [cte.alias for cte in parent.expressions[:visible_count]]
        elif isinstance(parent, exp.Query) and not isinstance(node, exp.With):
            names += [cte.alias for cte in parent.ctes]
        node = parent
    return names


def _contains_name(sql: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name.replace('`', '``'))}(?!\w)", sql, re.I))
