"""Open a database by its URL, or wrap the caller's connection. No message contains a password."""

import os
import re
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from urllib.parse import quote
lazy import io

lazy import chdb.session
lazy import duckdb
lazy import pyarrow
lazy import sqlalchemy
lazy from pyspark.sql import SparkSession
lazy from sqlalchemy.engine import make_url
lazy from sqlalchemy.exc import ArgumentError

from id3gen.base.errors import Id3genError
from id3gen.database.signal_exceptions import propagate_signal_exceptions
lazy from id3gen.tables.error_redaction import redact_identifying_values
lazy from id3gen.tables.options import ReadOptions

PASSWORD_VARIABLE = "ID3GEN_DB_PASSWORD"

_DEFAULT_DRIVER_NAMES = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_EXTRAS_BY_MODULE = {
    "psycopg": "postgres",
    "pymysql": "mysql",
    "duckdb": "duckdb",
    "chdb": "clickhouse",
    "pyspark": "spark",
    "pyspark.sql.connect": "spark-connect",
    "trino": "trino",
}
_PLAIN_FILE_URL_PATTERN = re.compile("(?P<engine>sqlite|duckdb):///(?P<path>[^?%]*)")
_SECRET_KEY_PATTERN = re.compile("pass|pwd|secret|token|key|odbc_connect", re.I)
_LOST_CONNECTION_PATTERN = re.compile(
    "lost connection|gone away|connection was killed|terminating connection|closed the connection"
    "|connection is (closed|lost)",
    re.I,
)
_WORKER_TRACEBACK_PATTERN = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)*")
_MAX_MESSAGE_LENGTH = 500
_MAX_REDACTED_LENGTH = 10 * _MAX_MESSAGE_LENGTH
"""Bounds the time to redact a message that repeats the whole statement."""


class DatabaseError(Id3genError):
    """The engine rejected a connection or a statement."""


class QueryResult(NamedTuple):
    names: list[str]
    rows: list[tuple[Any, ...]]
    type_names: Sequence[str] = ()
    """Each column's type as the driver reports it, followed by its size if that is reported."""


class _DriverAdapter(NamedTuple):
    """The members of `Database` that depend on the driver. They raise the driver's exceptions."""

    execute: Callable[[str], QueryResult]
    fetch_arrow: Callable[[str], Any] | None = None
    connection: Any = None


type _Connector = Callable[[ExitStack], _DriverAdapter]
"""Opens a connection, and registers its cleanup on the stack."""


@dataclass(frozen=True)
class Database:
    engine: str
    """SQLAlchemy's backend name, such as `postgresql`."""
    name: str
    """The name to show in messages."""
    execute: Callable[[str], QueryResult]
    """Runs one statement verbatim, with no parameter substitution."""
    fetch_arrow: Callable[[str], Any] | None
    """Like `execute`, but faster, and returns an Arrow table. None if the driver cannot."""
    connection: Any
    """The driver's connection object, or the Spark session."""
    call_guarded: Callable[[Callable[[], Any]], Any]
    """Calls a function that uses `connection`, and raises `DatabaseError` as `execute` does."""

    @property
    def is_embedded(self) -> bool:
        """Whether `open_embedded` created the database, which then holds no data of the user."""
        return self.name == f"embedded {self.engine}"


def open_database(
    url: str, writable: bool = False, may_create: bool = True
) -> AbstractContextManager[Database]:
    """Connect to the database at `url`.

    Unless `writable`, nothing is committed, and the connection is read-only if the engine has
    such a mode. A missing database file is created only if `writable` and `may_create`.
    """
    may_create &= writable
    if match := _PLAIN_FILE_URL_PATTERN.fullmatch(url):  # SQLAlchemy is slow to import.
        return _open_file(match["engine"], url, match["path"], writable, may_create)
    parsed_url = _parse_url(url)
    engine_name, display_name, secrets = _describe_url(parsed_url)
    if engine_name in ("spark", "sc"):
        tokens = re.findall(";token=([^;]+)", url)
        connect = partial(
            _connect_spark_remote if engine_name == "sc" else _connect_spark_cluster, url
        )
        return _open_guarded("spark", display_name.partition(";")[0], connect, tokens)
    if engine_name not in _FILE_CONNECTORS:
        connect = partial(_connect_server, parsed_url, writable)
        return _open_guarded(engine_name, display_name, connect, secrets)
    return _open_file(engine_name, display_name, parsed_url.database, writable, may_create)


def _open_file(
    engine_name: str, display_name: str, path: str | None, writable: bool, may_create: bool
) -> AbstractContextManager[Database]:
    path = path or ":memory:"
    if path != ":memory:" and not Path(path).is_file() and not may_create:
        raise Id3genError(f"there is no database file {path}.")
    connect = partial(_FILE_CONNECTORS[engine_name], path, writable)
    return _open_guarded(engine_name, display_name, connect, [])


def wrap_sqlalchemy_engine(engine: Any) -> AbstractContextManager[Database]:
    """Check out one connection from the pool of the caller's SQLAlchemy `engine`."""
    engine_name, display_name, secrets = _describe_url(engine.url)
    return _open_guarded(engine_name, display_name, partial(_check_out_connection, engine), secrets)


def wrap_duckdb_connection(
    run_sql: Callable[[str], Any], connection: Any = None
) -> AbstractContextManager[Database]:
    """Wrap `run_sql`, which runs SQL on the caller's connection and returns a relation or None."""

    def execute_statement(sql: str) -> QueryResult:
        if (relation := run_sql(sql)) is None:
            return QueryResult([], [])
        return QueryResult(relation.columns, relation.fetchall(), list(map(str, relation.types)))

    adapter = _DriverAdapter(
        execute_statement, lambda sql: run_sql(sql).to_arrow_table(), connection
    )
    return _open_guarded("duckdb", "DuckDB", lambda _: adapter, [])


def wrap_spark_session(session: Any) -> AbstractContextManager[Database]:
    """Wrap the caller's Spark `session`, which stays active afterwards."""
    return _open_guarded("spark", "Spark", lambda _: _create_spark_adapter(session), [])


def open_embedded(engine_name: str) -> AbstractContextManager[Database]:
    """Open an empty database in this process. `engine_name` is a key of `EMBEDDED_ENGINES`."""
    return _open_guarded(engine_name, f"embedded {engine_name}", EMBEDDED_ENGINES[engine_name], [])


def _parse_url(url: str) -> Any:
    """Return `url` as a SQLAlchemy URL, with the default driver and the environment's password."""
    try:
        parsed_url = make_url(url)
        # After an unescaped @, the rest of the password would be parsed as the host, and shown.
        is_invalid = parsed_url.password is not None and "@" in url.partition("@")[2]
    except ArgumentError, ValueError:
        is_invalid = True
    if is_invalid:
        raise Id3genError(
            "the database URL is not valid. The format is postgresql://user@host/name. "
            f"In a password, write @ as %40, or set {PASSWORD_VARIABLE} instead."
        )
    environment_password = os.environ.get(PASSWORD_VARIABLE) if parsed_url.username else None
    driver_name = _DEFAULT_DRIVER_NAMES.get(parsed_url.drivername, parsed_url.drivername)
    return parsed_url.set(driver_name, password=parsed_url.password or environment_password)


def _describe_url(url: Any) -> tuple[str, str, list[str | None]]:
    """Return the backend name, a name that is safe to show, and the secrets to redact."""
    secrets = [url.password] + [
        value
        for key, values in url.normalized_query.items()
        if _SECRET_KEY_PATTERN.search(key)
        for value in values
    ]
    return url.get_backend_name(), url.set(query={}).render_as_string(hide_password=True), secrets


@contextmanager
def _open_guarded(
    engine_name: str, display_name: str, connect: _Connector, secrets: Sequence[str | None]
) -> Iterator[Database]:
    """Call `connect`, and convert driver exceptions to `DatabaseError` with `secrets` redacted."""

    def build_error(error: Exception, prefix: str, may_quote_cells: bool = False) -> DatabaseError:
        message = _WORKER_TRACEBACK_PATTERN.sub("", str(getattr(error, "orig", None) or error))
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            message = message.replace(secret, "***").replace(quote(secret, safe=""), "***")
        if may_quote_cells:
            message = redact_identifying_values(message[:_MAX_REDACTED_LENGTH], ReadOptions())
        return DatabaseError(f"{prefix}: {' '.join(message.split())[:_MAX_MESSAGE_LENGTH]}")

    def call_guarded(function: Callable[..., Any], *arguments: str) -> Any:
        try:
            with propagate_signal_exceptions() if engine_name == "sqlite" else nullcontext():
                return function(*arguments)
        except Exception as error:  # the drivers' exceptions have no common base class
            if _LOST_CONNECTION_PATTERN.search(str(error)):
                raise build_error(error, f"lost the connection to {display_name}") from None
            prefix = f"{display_name} rejected the SQL"
            raise build_error(error, prefix, may_quote_cells=True) from None

    with ExitStack() as stack:
        try:
            adapter = connect(stack)
        except ImportError as error:  # a driver is imported on first use, inside `connect`
            if error.name is None:
                raise build_error(error, f"cannot load the driver for {display_name}") from None
            extra = _EXTRAS_BY_MODULE.get(error.name)
            package = f"'id3gen[{extra}]'" if extra else error.name
            raise Id3genError(
                f"{display_name} needs a driver. Run: pip install {package}"
            ) from None
        except Exception as error:
            raise build_error(error, f"cannot open {display_name}") from None
        yield Database(
            engine_name,
            display_name,
            partial(call_guarded, adapter.execute),
            partial(call_guarded, adapter.fetch_arrow) if adapter.fetch_arrow else None,
            adapter.connection,
            call_guarded,
        )


def _execute_on_cursor(cursor: Any, sql: str) -> QueryResult:
    cursor.execute(sql)
    if cursor.description is None:
        return QueryResult([], [])
    names = [column[0] for column in cursor.description]
    type_names = [f"{column[1]} {column[3] or ''}".strip() for column in cursor.description]
    return QueryResult(names, list(map(tuple, cursor.fetchall())), type_names)


def _connect_server(url: Any, writable: bool, stack: ExitStack) -> _DriverAdapter:
    is_known_backend = url.get_backend_name() in ("postgresql", "mysql", "mariadb")
    is_known_driver = is_known_backend and url.get_driver_name() in _EXTRAS_BY_MODULE
    if is_known_driver and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": "15"})
    if url.get_backend_name() == "trino":
        import_module("trino")  # SQLAlchemy's error for a missing plugin is not an ImportError.
    settings = {"isolation_level": "AUTOCOMMIT"} if writable else {}
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool, **settings)
    adapter = _check_out_connection(engine, stack)
    if is_known_backend and not writable:
        adapter.execute("SET TRANSACTION READ ONLY")
    return adapter


def _check_out_connection(engine: Any, stack: ExitStack) -> _DriverAdapter:
    connection = engine.raw_connection()

    def release_connection() -> None:
        try:
            connection.rollback()
        except Exception:  # a lost connection, which the pool would log with a traceback
            connection.invalidate()
        connection.close()

    stack.callback(release_connection)
    execute = partial(_execute_on_cursor, connection.cursor())
    return _DriverAdapter(execute, None, connection.driver_connection)


def format_sqlite_uri(path: PurePath) -> str:
    """Return the URI of the absolute `path`.

    `Path.as_uri` writes the server of a UNC path as the authority, which SQLite rejects.
    """
    uri_path = quote(os.fsencode(path.as_posix()), safe="/:")
    return f"file://{uri_path}" if uri_path.startswith("/") else f"file:///{uri_path}"


def _connect_sqlite(path: str, writable: bool, stack: ExitStack) -> _DriverAdapter:
    if path != ":memory:":
        path = format_sqlite_uri(Path(path).resolve()) + ("" if writable else "?mode=ro")
    # Caching statements wastes memory: none runs twice, and those with inline rows are large.
    connection = sqlite3.connect(path, uri=True, isolation_level=None, cached_statements=0)
    cursor = stack.enter_context(closing(connection)).cursor()
    return _DriverAdapter(partial(_execute_on_cursor, cursor), None, connection)


def _connect_duckdb(path: str, writable: bool, stack: ExitStack) -> _DriverAdapter:
    connection = duckdb.connect(path, read_only=not writable and path != ":memory:")
    stack.enter_context(connection).execute("SET enable_progress_bar = false")
    return _DriverAdapter(
        partial(_execute_on_cursor, connection),
        lambda sql: connection.sql(sql).to_arrow_table(),
        connection,
    )


def _connect_embedded_clickhouse(stack: ExitStack) -> _DriverAdapter:
    session = chdb.session.Session(stack.enter_context(tempfile.TemporaryDirectory()))
    stack.callback(session.close)

    def execute_statement(sql: str) -> QueryResult:
        if not (arrow_bytes := session.query(sql, "Arrow").bytes()):
            return QueryResult([], [])
        table = pyarrow.ipc.open_file(io.BytesIO(arrow_bytes)).read_all()
        columns = [column.to_pylist() for column in table.columns]
        return QueryResult(table.column_names, list(zip(*columns, strict=True)))

    return _DriverAdapter(execute_statement)


def _connect_embedded_spark(stack: ExitStack) -> _DriverAdapter:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    settings: dict[str, Any] = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        # Planning a query of 5,000 rules nearly fills the default heap of 1 GB.
        "spark.driver.memory": "3g",
        # Even without the UI, Spark keeps the plans of 1,000 queries.
        "spark.sql.ui.retainedExecutions": "1",
        "spark.ui.retainedJobs": "1",
        "spark.ui.retainedStages": "1",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.warehouse.dir": stack.enter_context(tempfile.TemporaryDirectory()),
    }
    session = SparkSession.getActiveSession()
    if session is None:
        session = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        stack.callback(session.stop)
    return _create_spark_adapter(session)


def _connect_spark_remote(url: str, stack: ExitStack) -> _DriverAdapter:
    """Connect to the Spark Connect server at `url`."""
    try:
        return _create_spark_adapter(_open_spark_session(SparkSession.builder.remote(url), stack))
    except ImportError as error:  # PySpark does not set `name` for its optional dependencies.
        raise ImportError(name="pyspark.sql.connect") from error


def _connect_spark_cluster(url: str, stack: ExitStack) -> _DriverAdapter:
    """Connect to the master at `url`. A bare `spark://` uses the configured master."""
    logging_settings = {"spark.log.level": "OFF", "spark.ui.showConsoleProgress": "false"}
    builder = SparkSession.builder.appName("id3gen").config(map=logging_settings)
    builder = builder if url == "spark://" else builder.master(url)
    session = SparkSession.getActiveSession() if url == "spark://" else None
    return _create_spark_adapter(session or _open_spark_session(builder, stack))


def _open_spark_session(builder: Any, stack: ExitStack) -> Any:
    """Return the session of `builder`, which `stack` stops unless one was already active."""
    owns_session = SparkSession.getActiveSession() is None
    session = builder.getOrCreate()
    if owns_session:
        stack.callback(session.stop)
    return session


def _create_spark_adapter(session: Any) -> _DriverAdapter:
    def execute_statement(sql: str) -> QueryResult:
        frame = session.sql(sql)
        type_names = [type_name for _, type_name in frame.dtypes]
        return QueryResult(frame.columns, list(map(tuple, frame.collect())), type_names)

    return _DriverAdapter(execute_statement, lambda sql: session.sql(sql).toArrow(), session)


_FILE_CONNECTORS = {"sqlite": _connect_sqlite, "duckdb": _connect_duckdb}
EMBEDDED_ENGINES: dict[str, _Connector] = {
    **{name: partial(connect, ":memory:", True) for name, connect in _FILE_CONNECTORS.items()},
    "clickhouse": _connect_embedded_clickhouse,
    "spark": _connect_embedded_spark,
}
