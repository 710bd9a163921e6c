"""Opening a database: passwords, missing files and drivers, and read-only connections."""

import re
import subprocess
import sys

import pytest
import sqlalchemy
from engines import parametrize_engines

from id3gen.base.errors import Id3genError
from id3gen.database.connection import PASSWORD_VARIABLE, open_database
from id3gen.database.options import DatabaseInput
from id3gen.database.session import open_session

OPEN_WITHOUT_DRIVER_SCRIPT = """
import sys

module_name, function_name, argument = sys.argv[1:]

class MissingModuleFinder:
    def find_spec(self, name, path, target=None):
        if name == module_name:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, MissingModuleFinder())

from id3gen.base.errors import Id3genError
from id3gen.database import connection

try:
    with getattr(connection, function_name)(argument):
        pass
except Id3genError as error:
    print(error)
"""


def get_open_error(url):
    with pytest.raises(Id3genError) as error_info, open_database(url):
        pass
    return str(error_info.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/loans?host={directory}",
        "postgresql://me@/loans?host={directory}&password=hunter2",
        "mysql://me:hunter2@/loans?unix_socket={directory}/none",
        "postgresql://me:x@hunter2@/loans?host={directory}",
        "postgresql://me:hunter2/loans?host={directory}",
        "me:hunter2",
        "nosuchengine://me:hunter2@/loans",
    ],
)
def test_error_message_never_contains_the_password(url, tmp_path):
    assert "hunter2" not in get_open_error(url.format(directory=tmp_path))


def test_missing_database_file_is_not_created(tmp_path):
    assert "no database file" in get_open_error(f"sqlite:///{tmp_path}/absent.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("module_name", "function_name", "argument", "extra"),
    [
        ("duckdb", "open_embedded", "duckdb", "duckdb"),
        ("duckdb", "open_database", "duckdb:///:memory:", "duckdb"),
        ("chdb", "open_embedded", "clickhouse", "clickhouse"),
        ("pyspark", "open_embedded", "spark", "spark"),
        ("pyspark", "open_database", "spark://", "spark"),
        ("psycopg", "open_database", "postgresql://me@/loans?host={directory}", "postgres"),
        ("pymysql", "open_database", "mysql://me@/loans?unix_socket={directory}/none", "mysql"),
    ],
)
def test_missing_driver_error_names_the_extra_to_install(
    module_name, function_name, argument, extra, tmp_path
):
    # A new process is needed, because a lazy import that has been resolved cannot fail again.
    arguments = [module_name, function_name, argument.format(directory=tmp_path)]
    result = subprocess.run(
        [sys.executable, "-c", OPEN_WITHOUT_DRIVER_SCRIPT, *arguments],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.endswith(f" needs a driver. Run: pip install 'id3gen[{extra}]'\n")


@parametrize_engines("sqlite", "postgres", "mysql")
def test_connection_is_read_only_by_default(engine):
    table = engine.load_table({"id": "integer"}, [{"id": 1}])
    with open_database(engine.url) as database:
        assert database.execute(f"SELECT id, '5%' AS x FROM {table}").rows == [(1, "5%")]
        with pytest.raises(Id3genError, match=r"(?i)read.?only"):
            database.execute(f"DELETE FROM {table}")


@parametrize_engines("mysql")
def test_password_is_read_from_the_environment(engine, monkeypatch):
    engine.fetch_rows("CREATE USER reader@localhost IDENTIFIED BY 'p@ss'")
    url = engine.url.replace("root@localhost/test", "reader@localhost/")
    assert "Access denied" in get_open_error(url)
    monkeypatch.setenv(PASSWORD_VARIABLE, "p@ss")
    with open_database(url) as database:
        assert database.execute("SELECT 1").rows == [(1,)]


@parametrize_engines("postgres")
@pytest.mark.parametrize(("configured", "expected"), [("4MB", "64MB"), ("1GB", "1GB")])
def test_work_mem_is_raised_only_in_the_transaction(engine, configured, expected):
    pool = sqlalchemy.create_engine(
        engine.url,
        poolclass=sqlalchemy.StaticPool,
        connect_args={"options": f"-c work_mem={configured}"},
    )
    with open_session(DatabaseInput(pool, "t", None)) as (session, _):
        assert session.fetch_row("SHOW work_mem") == (expected,)
    with pool.connect() as connection:
        assert connection.exec_driver_sql("SHOW work_mem").scalar() == configured
    pool.dispose()


@parametrize_engines("duckdb", "postgres")
@pytest.mark.parametrize(
    ("cell", "expected"),
    [("ann.o''neil@example.org", "(not shown)"), ("twelve", "twelve")],
)
def test_engine_error_does_not_quote_an_identifying_cell(engine, cell, expected):
    table = engine.create_table("x TEXT")
    engine.database.execute(f"INSERT INTO {table} VALUES ('{cell}')")
    with pytest.raises(Id3genError, match=expected) as exception_info:
        engine.database.execute(f"SELECT CAST(x AS DOUBLE PRECISION) FROM {table}")
    assert "example.org" not in str(exception_info.value)


@parametrize_engines("duckdb", "postgres")
@pytest.mark.parametrize("cell", ['Mary "Mo" Smith', "Smith''s, Mary", "+1 415 555 0132"])
def test_engine_error_does_not_print_a_duplicate_key(engine, cell):
    table = engine.create_table("x TEXT PRIMARY KEY")
    with pytest.raises(Id3genError, match="not shown") as exception_info:
        engine.database.execute(f"INSERT INTO {table} VALUES ('{cell}'), ('{cell}')")
    assert not re.search("Mary|Smith|415 555", str(exception_info.value))
