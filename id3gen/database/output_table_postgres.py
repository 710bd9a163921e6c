"""An existing output table in PostgreSQL."""

from typing import override

from id3gen.database.output_table import OutputTable

_NAME_QUERY = """
SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
WHERE c.oid = {0}::regclass AND relkind IN ('r', 'p')"""
_LOCKS_QUERY = """
WITH RECURSIVE tree(id) AS (
    SELECT {0}::regclass::oid UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id
)
SELECT 1 FROM pg_locks JOIN tree ON relation = id WHERE pid = pg_backend_pid()"""
_COLUMNS_QUERY = """
SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
WHERE attrelid = {0}::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
# pg_depend has the indexes, constraints, defaults, triggers, policies, views and partitions.
_DEPENDENTS_QUERY = """
SELECT regexp_replace(pg_describe_object(classid, objid, 0), '^rule _RETURN on ', '')
    FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = {0}::regclass AND deptype <> 'i'
UNION SELECT 'constraint NOT NULL on ' || attname FROM pg_attribute
    WHERE attrelid = {0}::regclass AND attnum > 0 AND attnotnull
UNION SELECT 'the grants on column ' || attname FROM pg_attribute
    WHERE attrelid = {0}::regclass AND NOT attisdropped AND cardinality(attacl) > 0
UNION SELECT 'its membership of ' || inhparent::regclass::text FROM pg_inherits
    WHERE inhrelid = {0}::regclass
UNION SELECT unnest(array_remove(ARRAY[
        CASE WHEN o.relowner <> n.relowner THEN 'owner ' || pg_get_userbyid(o.relowner) END,
        CASE WHEN o.relrowsecurity THEN 'row-level security' END,
        CASE WHEN NOT (old_acl @> new_acl AND old_acl <@ new_acl)
            THEN 'the grants ' || array_to_string(old_acl, ' ') END
    ], NULL))
    FROM pg_class o, pg_class n, COALESCE(o.relacl, acldefault('r', o.relowner)) old_acl,
        COALESCE(n.relacl, acldefault('r', n.relowner)) new_acl
    WHERE o.oid = {0}::regclass AND n.oid = {1}::regclass
ORDER BY 1"""
_FOREIGN_KEYS_QUERY = """
SELECT 'a foreign key of ' || conrelid::regclass::text FROM pg_constraint
    WHERE confrelid = {0}::regclass AND conrelid <> confrelid
UNION SELECT 'the child table ' || inhrelid::regclass::text
    FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid
    WHERE inhparent = {0}::regclass AND NOT relispartition"""


class PostgresOutputTable(OutputTable):
    @override
    def resolve_name(self, table_sql: str) -> list[str]:
        if not (rows := self.fetch_rows(_NAME_QUERY, table_sql)):
            raise self.build_not_table_error()
        return list(rows[0])

    @override
    def is_read_by(self, from_sql: str) -> bool:
        self.session.end_transaction("ROLLBACK")  # releases the locks of earlier statements
        with self.open_transaction():
            self.execute(f"SELECT * FROM {from_sql} t LIMIT 0")
            return self._is_locked()

    @override
    def stage_rows(self, staging_name: str, query: str) -> None:
        with self.open_transaction():
            super().stage_rows(staging_name, query)
            if self._is_locked():  # a function locks its tables only when it runs
                raise self.build_input_error()

    @override
    def fetch_column_types(self, name: str) -> dict[str, str]:
        return dict(self.fetch_rows(_COLUMNS_QUERY, self.qualify_name(name)))

    @override
    def list_dependents(self, staging_name: str) -> list[str]:
        return self.fetch_values(_DEPENDENTS_QUERY, self.sql, self.qualify_name(staging_name))

    @override
    def list_foreign_keys(self) -> list[str]:
        return self.fetch_values(_FOREIGN_KEYS_QUERY, self.sql)

    @override
    def delete_rows(self) -> None:
        # Two concurrent runs would otherwise keep each other's rows.
        self.execute(f"LOCK TABLE {self.sql} IN EXCLUSIVE MODE")
        # Fail if a policy hides rows from DELETE.
        self.execute("SET LOCAL row_security = off")
        super().delete_rows()

    def _is_locked(self) -> bool:
        """Return whether this transaction has read the table or one of its partitions."""
        return bool(self.fetch_rows(_LOCKS_QUERY, self.sql))
