"""Options that locate rows in a database. Imported at start-up, so it imports no engine."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from id3gen.base.errors import Id3genError
from id3gen.base.option_fields import OptionGroup, describe_option

CountingBackend = Literal["auto", "memory", "duckdb"]

_ENGINE_PACKAGES = ("sqlalchemy", "duckdb", "_duckdb", "pyspark")


class ConnectionOptions(OptionGroup, frozen=True, kw_only=True):
    """The database options of every command that reads rows."""

    title = "Database"

    db: Annotated[
        Any,
        describe_option(
            "Read the rows from this database, as in postgresql://user@host/name.",
            "URL",
            expected="a database URL or a connection",
            is_secret=True,
        ),
    ] = None
    table: Annotated[
        str | None, describe_option("With --db: the table, as in risk.loans.", "NAME")
    ] = None
    query: Annotated[
        str | None, describe_option("With --db: a SELECT to use instead of --table.", "SQL")
    ] = None


class DatabaseOptions(ConnectionOptions, frozen=True, kw_only=True):
    """The database options of training, which can also count a file in an embedded engine."""

    count_in: Annotated[
        CountingBackend,
        describe_option(
            "Where to process a file. duckdb handles files larger than memory, and auto chooses "
            "by size."
        ),
    ] = "auto"


@dataclass(frozen=True)
class DatabaseInput:
    """A table or a query in `db`. With neither, `db` is a DuckDB relation or a Spark DataFrame."""

    db: Any = field(repr=False)
    table: str | None = None
    query: str | None = None

    @property
    def dialect_name(self) -> str:
        """The dialect of SQL that runs in `db`."""
        if isinstance(self.db, str):
            return "spark" if self.db.startswith("sc:") else re.split("[+:]", self.db)[0]
        engine_classes = get_class_names(self.db)
        if "Engine" in engine_classes:
            return str(self.db.url.get_backend_name())
        return "spark" if engine_classes & {"DataFrame", "SparkSession"} else "duckdb"


def resolve_input(data: Any, options: ConnectionOptions) -> Any:
    """Return a `DatabaseInput` if the rows are in a database, and otherwise `data` unchanged."""
    db, table, query = options.db, options.table, options.query
    if db is not None and data is not None:
        raise Id3genError("give either a file or --db, not both.")
    if db is None and data is None:
        raise Id3genError("name a file, or give --db URL with --table NAME or --query SQL.")
    if db is None and not (_is_connection(data) or _is_engine_frame(data)):
        if query is not None:
            raise Id3genError("--query needs --db, the database to run it in.")
        if is_url(data):
            # The message omits the URL, which may hold a password.
            raise Id3genError("a file name was expected. A database URL goes after --db.")
        return data
    db = data if db is None else db
    if _is_engine_frame(db) and query is None:
        return DatabaseInput(db)
    if (table is None) == (query is None) or _is_engine_frame(db):
        raise Id3genError("a database needs either --table NAME or --query SQL.")
    return DatabaseInput(db, table, query)


def is_url(data: object) -> bool:
    return isinstance(data, str) and bool(re.match(r"[\w+]{2,}://", data))


def get_class_names(data: object) -> set[str]:
    """Return the names of the engine classes that `data` is an instance of, importing none."""
    return {
        base.__name__
        for base in type(data).__mro__
        if base.__module__.partition(".")[0] in _ENGINE_PACKAGES
    }


def _is_connection(data: object) -> bool:
    return bool(get_class_names(data) & {"Engine", "DuckDBPyConnection", "SparkSession"})


def _is_engine_frame(data: object) -> bool:
    return bool(get_class_names(data) & {"DuckDBPyRelation", "DataFrame"})
