"""What replacing an existing table needs to know about it. Each engine has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.database.session import Session, generate_temporary_name
from id3gen.emit.sql.literals import format_identifier, format_string


class OutputTable(ABC):
    """The existing table that `--into` names. The constructor rejects any other kind of object."""

    def __init__(self, session: Session, display_name: str) -> None:
        self.session, self.display_name = session, display_name
        self.execute = session.database.execute
        *self.schema_parts, self.name = self.resolve_name(session.format_table_name(display_name))
        self.sql = self.qualify_name(self.name)

    @abstractmethod
    def resolve_name(self, table_sql: str) -> list[str]:
        """Return the parts of the qualified name of the base table `table_sql`."""

    @abstractmethod
    def is_read_by(self, from_sql: str) -> bool:
        """Return whether the FROM item `from_sql` reads this table, also through views."""

    @abstractmethod
    def fetch_column_types(self, name: str) -> dict[str, str]:
        """Return the type of each column of the table `name` in this table's schema."""

    @abstractmethod
    def list_dependents(self, staging_name: str) -> list[str]:
        """Describe what would be lost if the table `staging_name` took this table's name."""

    def list_views(self) -> list[str]:
        """Describe the views that refer to this table by name, and rely on its columns."""
        return []

    def list_foreign_keys(self) -> list[str]:
        """Describe the references from other tables, to which a DELETE could cascade."""
        return []

    def find_transaction_obstacle(self) -> str | None:
        """Return why the rows cannot be replaced in one transaction, or None if they can."""
        return None

    def create_table(self, name: str, query: str) -> None:
        self.execute(f"CREATE TABLE {self.qualify_name(name)} AS\n{query}")

    def stage_rows(self, staging_name: str, query: str) -> None:
        """Run the scoring `query` into the new table `staging_name`."""
        self.create_table(staging_name, query)

    def widen_columns(self, column_types: Mapping[str, str]) -> None:
        """Lengthen text columns to `column_types`, if the engine derives lengths from the rules."""
        return

    def format_comparable(self, name: str, column_type: str) -> str:
        """Return SQL with which to compare the values of the column `name` across two tables."""
        return self.quote_name(name)

    def delete_rows(self) -> None:
        self.execute(f"DELETE FROM {self.sql}")

    def swap_table(self, staging_name: str) -> None:
        """Replace this table with the table `staging_name`, or else change nothing."""
        with self.open_transaction():
            self.execute(f"DROP TABLE {self.sql}")
            staging_sql = self.qualify_name(staging_name)
            self.execute(f"ALTER TABLE {staging_sql} RENAME TO {self.quote_name(self.name)}")

    def has_caller_transaction(self) -> bool:
        """Return whether the caller's connection is in a transaction that must stay open."""
        return False

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        if self.has_caller_transaction():
            yield
            return
        self.execute("BEGIN")
        try:
            yield
            self.execute("COMMIT")  # can fail on a deferred constraint
        except BaseException:
            self.session.execute_cleanup("ROLLBACK")
            raise

    @contextmanager
    def reserve_table_name(self) -> Iterator[str]:
        """Yield an unused name in this table's schema, and drop any table of that name on exit."""
        name = generate_temporary_name()
        try:
            yield name
        except BaseException:
            self.session.end_transaction("ROLLBACK")
            raise
        finally:
            self.session.execute_cleanup(f"DROP TABLE IF EXISTS {self.qualify_name(name)}")
            self.session.end_transaction("COMMIT")

    def quote_name(self, *parts: str) -> str:
        return ".".join(format_identifier(self.session.engine.dialect, part) for part in parts)

    def qualify_name(self, name: str) -> str:
        return self.quote_name(*self.schema_parts, name)

    def fetch_rows(self, template: str, *texts: str) -> list[tuple[Any, ...]]:
        """Run `template` with `texts` as the string literals `{0}`, `{1}` and so on."""
        literals = (format_string(self.session.engine.dialect, text) for text in texts)
        return self.execute(template.format(*literals)).rows

    def fetch_values(self, template: str, *texts: str) -> list[Any]:
        return [row[0] for row in self.fetch_rows(template, *texts)]

    def build_refusal(self, reason: str) -> Id3genError:
        return Id3genError(f"cannot replace {self.display_name}: {reason}")

    def build_not_table_error(self) -> Id3genError:
        return self.build_refusal("it is not a base table. Choose another name for --into.")

    def build_undetermined_error(self, cause: str) -> Id3genError:
        return self.build_refusal(
            f"cannot determine whether the input reads it, because {cause}. "
            "Choose another name for --into."
        )

    def build_input_error(self) -> Id3genError:
        return Id3genError(
            f"--into {self.display_name} would replace the table that is scored: the input reads "
            "it, directly or through a view. Choose another name."
        )
