"""An existing output table in Spark."""

import re
from contextlib import suppress
from typing import override

from id3gen.database.connection import DatabaseError
from id3gen.database.output_table import OutputTable
from id3gen.database.session import generate_temporary_name

_SCAN_PATTERN = re.compile(r"^[ :+|-]*(?:Relation |RelationV2\[|HiveTableRelation \[).*", re.M)
_DEPENDENTS_BY_PROPERTY = {
    "# Partition Information": "its partitioning",
    "# Partitioning": "its partitioning",
    "# Clustering Information": "its clustering",
    "# Constraints": "its constraints",
    "Num Buckets": "its bucketing",
    "Type": "its external location",
    "Provider": "its storage format",
}


class SparkOutputTable(OutputTable):
    @override
    def resolve_name(self, table_sql: str) -> list[str]:
        database = self.session.database
        table = database.call_guarded(lambda: database.connection.catalog.getTable(table_sql))
        if table.isTemporary or table.tableType == "VIEW":
            raise self.build_not_table_error()
        return [table.catalog, *table.namespace, table.name]

    @override
    def is_read_by(self, from_sql: str) -> bool:
        if not self._is_scanned_by(self.sql):
            raise self.build_undetermined_error("Spark's query plan does not name the table")
        # A path, as in parquet.`/warehouse/loans`, reads the table without naming it.
        return self._is_scanned_by(from_sql) or bool(
            self._list_files(from_sql) & self._list_files(self.sql)
        )

    @override
    def fetch_column_types(self, name: str) -> dict[str, str]:
        result = self.execute(f"SELECT * FROM {self.qualify_name(name)} LIMIT 0")
        return dict(zip(result.names, result.type_names, strict=True))

    @override
    def list_dependents(self, staging_name: str) -> list[str]:
        old_properties, new_properties = map(self._fetch_properties, (self.name, staging_name))
        return [
            dependent
            for key, dependent in _DEPENDENTS_BY_PROPERTY.items()
            if key in old_properties and old_properties[key] != new_properties.get(key)
        ]

    @override
    def list_views(self) -> list[str]:
        views = []
        for namespace, name, is_temporary, *_ in self.execute(
            f"SHOW VIEWS IN {self.quote_name(*self.schema_parts)}"
        ).rows:
            with suppress(DatabaseError):  # the view is already invalid
                if not is_temporary and self._is_scanned_by(self.quote_name(namespace, name)):
                    views.append(f"view {name}")
        return views

    @override
    def find_transaction_obstacle(self) -> str:
        return "Spark has no transactions"

    @override
    def swap_table(self, staging_name: str) -> None:
        staging_sql, backup_sql = map(
            self._format_rename, (staging_name, generate_temporary_name())
        )
        table_sql = self._format_rename(self.name)
        try:
            self.execute(f"ALTER TABLE {table_sql} RENAME TO {backup_sql}")
            self.execute(f"ALTER TABLE {staging_sql} RENAME TO {table_sql}")
        except BaseException:
            self.session.execute_cleanup(f"ALTER TABLE {backup_sql} RENAME TO {table_sql}")
            raise
        self.execute(f"DROP TABLE {backup_sql}")

    def _format_rename(self, name: str) -> str:
        """Return `name` with its namespace. RENAME rejects the name of the session catalog."""
        is_session_catalog = self.schema_parts[0] == "spark_catalog"
        return self.quote_name(*self.schema_parts[is_session_catalog:], name)

    def _is_scanned_by(self, from_sql: str) -> bool:
        """Search the analyzed plan, in which views are expanded, for a scan of this table."""
        [plans] = self.session.fetch_row(f"EXPLAIN EXTENDED SELECT * FROM {from_sql} t")
        name = re.escape(".".join([*self.schema_parts, self.name]))
        return any(
            re.search(rf"[ \[]{name}(?![\w.])", scan.replace("`", ""), re.I)
            for scan in _SCAN_PATTERN.findall(plans)
        )

    def _list_files(self, from_sql: str) -> set[str]:
        database, query = self.session.database, f"SELECT * FROM {from_sql} t"
        return set(database.call_guarded(lambda: database.connection.sql(query).inputFiles()))

    def _fetch_properties(self, name: str) -> dict[str, str]:
        rows = self.execute(f"DESCRIBE TABLE EXTENDED {self.qualify_name(name)}").rows
        column_count = len(self.fetch_column_types(name))
        return {key: value.lower() for key, value, _ in rows[column_count:]}
