"""A table or query in an engine, with its column names and storage types."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from id3gen.database.engines import StorageType
from id3gen.database.enum_levels import fetch_enum_levels
from id3gen.database.options import DatabaseInput
from id3gen.database.session import Session, open_session
from id3gen.database.table_schema import fetch_sqlite_types, fetch_table_schema
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_identifier, join_terms
from id3gen.emit.sql.table_schema import TableSchema
from id3gen.tables.column_converter import Spellings
from id3gen.tables.table import Batch, Table

_FLAG_RANK_ARMS = "WHEN {x} NOT IN (0, 1) THEN 1"
"""The rank of a value is 0 for a flag, 1 for another integer, 2 for a float and 3 for text."""
_SQLITE_RANK_ARMS = (
    "WHEN {x} = '' THEN 0 WHEN {x} >= '' THEN 3 WHEN typeof({x}) = 'real' THEN 2 " + _FLAG_RANK_ARMS
)
_SQLITE_HIGHER_RANK_TESTS = (
    "+{x} NOT IN (0, 1) OR typeof({x}) = 'real'",
    "typeof({x}) NOT IN ('integer', 'null')",
    "+{x} > ''",
)
"""For each rank, a cheap test that every value of a higher rank satisfies."""
_FIRST_ROW_COUNT = 1_000


@dataclass(frozen=True)
class Relation:
    session: Session
    from_sql: str
    """The table name or parenthesized query to write after FROM."""
    table: Table
    """A table without rows, whose column names are the ones that users see."""
    stored_names: Sequence[str]
    """Each column's name in `from_sql`, or the empty string if the column is unused."""
    declared_types: Sequence[StorageType]
    spellings: Mapping[int, Spellings] = field(default_factory=dict)
    """The spellings of the columns that were converted during staging, by column index."""
    written_as: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """The notations of those columns."""
    is_private: bool = False
    """Whether rows may leave the engine only at the user's request."""
    schema: TableSchema | None = None
    """The types that scoring assumes. None for a file that an embedded engine reads."""

    @property
    def dialect(self) -> Dialect:
        return self.session.engine.dialect

    def format_column(self, index: int) -> str:
        """Return SQL for the column at `index`, qualified by the table alias `t`."""
        return f"t.{format_identifier(self.dialect, self.stored_names[index])}"

    def has_character_type(self, index: int) -> bool:
        """Return whether the schema declares the column at `index` as text."""
        stored_columns = self.schema.columns if self.schema else ()
        name = self.stored_names[index]
        return any(column.name == name and column.kind == "text" for column in stored_columns)

    def detect_storage_types(self, indexes: Sequence[int]) -> dict[int, StorageType]:
        """Return the actual storage type of the columns at `indexes`.

        A `flag` column can contain any number, and a SQLite column any value, so these are scanned.
        """
        is_dynamically_typed = self.dialect.name == "sqlite"
        storage_types = {index: self.declared_types[index] for index in indexes}
        scanned_indexes = [
            index for index in indexes if is_dynamically_typed or storage_types[index] == "flag"
        ]
        if not scanned_indexes:
            return storage_types
        max_ranks = (
            self._fetch_sqlite_ranks(scanned_indexes)
            if is_dynamically_typed
            else self._fetch_max_ranks(scanned_indexes, self.from_sql, _FLAG_RANK_ARMS)
        )
        for index, max_rank in zip(scanned_indexes, max_ranks, strict=True):
            narrowest_type: StorageType = "flag" if storage_types[index] == "flag" else "exact"
            types_by_rank: tuple[StorageType, ...] = (narrowest_type, "exact", "float", "text")
            storage_types[index] = types_by_rank[max_rank]
        return storage_types

    def _fetch_sqlite_ranks(self, indexes: Sequence[int]) -> list[int]:
        """Rank the first rows, and then only the rows that may have a higher rank."""
        first_rows_sql = f"(SELECT * FROM {self.from_sql} t LIMIT {_FIRST_ROW_COUNT})"
        ranks = self._fetch_max_ranks(indexes, first_rows_sql, _SQLITE_RANK_ARMS)
        tests = [
            _SQLITE_HIGHER_RANK_TESTS[rank].format(x=self.format_column(index))
            for index, rank in zip(indexes, ranks, strict=True)
            if rank < len(_SQLITE_HIGHER_RANK_TESTS)
        ]
        if not tests:
            return ranks
        other_rows_sql = f"(SELECT * FROM {self.from_sql} t WHERE {join_terms(tests, 'OR')})"
        other_ranks = self._fetch_max_ranks(indexes, other_rows_sql, _SQLITE_RANK_ARMS)
        return list(map(max, ranks, other_ranks, strict=True))

    def _fetch_max_ranks(self, indexes: Sequence[int], from_sql: str, arms: str) -> list[int]:
        select_list = ", ".join(
            f"MAX(CASE {arms.format(x=self.format_column(index))} ELSE 0 END)" for index in indexes
        )
        ranks = self.session.fetch_row(f"SELECT {select_list} FROM {from_sql} t")
        return [rank or 0 for rank in ranks]


@contextmanager
def open_relation(database_input: DatabaseInput, writable: bool = False) -> Iterator[Relation]:
    with open_session(database_input, writable) as (session, from_sql):
        names, declared_types = fetch_schema(session, from_sql)
        source_name = "the query" if database_input.query else database_input.table or "the table"
        levels = fetch_enum_levels(session, from_sql, is_table=database_input.table is not None)
        table = replace(build_empty_table(source_name, names), declared_levels=levels)
        schema = fetch_table_schema(
            session, from_sql, database_input.table is not None, source_name
        )
        schema = replace(schema, rejects_incompatible_types=False)
        yield Relation(
            session, from_sql, table, names, declared_types, is_private=True, schema=schema
        )


def fetch_schema(session: Session, from_sql: str) -> tuple[list[str], list[StorageType]]:
    """Return the column names and declared storage types of `from_sql`."""
    execute = session.database.execute
    names, _, type_names = execute(f"SELECT * FROM {from_sql} t LIMIT 0")
    if session.engine.dialect.name == "sqlite":
        type_names = [type_name for _, type_name in fetch_sqlite_types(session, from_sql)]
    return names, list(map(session.engine.classify_type, type_names))


def build_empty_table(source_name: str, column_names: Sequence[str]) -> Table:
    names = tuple(column_names)
    return Table(source_name, names, names, lambda _: iter([Batch([], range(0))]), has_types=True)
