"""Driver details: SQLite URIs, missing optional packages, and MySQL's conversions."""

import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import PurePosixPath, PureWindowsPath

import pytest
from engines import parametrize_engines
from generated import run_scoring_query

import id3gen
from id3gen.database.connection import format_sqlite_uri
from id3gen.rules.text_parser import parse_rules


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PureWindowsPath(r"\\server\share\a b.db"), "file:////server/share/a%20b.db"),
        (PureWindowsPath(r"C:\data\a#.db"), "file:///C:/data/a%23.db"),
        (PurePosixPath("/data/é?.db"), "file:///data/%C3%A9%3F.db"),
    ],
)
def test_sqlite_uri_has_an_empty_authority(path, expected):
    assert format_sqlite_uri(path) == expected


def test_sqlite_opens_the_uri_of_a_unc_path(tmp_path):
    # On POSIX, //tmp/directory/file is the local file.
    unc_path = PureWindowsPath(f"/{tmp_path}/loans.db")
    with closing(sqlite3.connect(format_sqlite_uri(unc_path), uri=True)) as connection:
        connection.execute("CREATE TABLE loans (id)")
    assert (tmp_path / "loans.db").exists()


@pytest.mark.parametrize(
    ("module_name", "scheme", "extra"),
    [
        ("grpc", "sc", "spark-connect"),
        ("pyspark", "sc", "spark-connect"),
        ("trino", "trino", "trino"),
    ],
)
def test_missing_package_names_the_extra(module_name, scheme, extra, tmp_path):
    if module_name == "grpc":
        pytest.importorskip("pyspark")
    script_path = tmp_path / "main.py"
    script_path.write_text(
        f"import sys\nsys.modules[{module_name!r}] = None\nimport id3gen.cli\nid3gen.cli.main()"
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    arguments = [
        "train",
        "--db",
        f"{scheme}://127.0.0.1:{port}",
        "--table",
        "loans",
        "--target",
        "y",
    ]
    result = subprocess.run(
        [sys.executable, script_path, *arguments], capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert result.stderr.endswith(f"Run: pip install 'id3gen[{extra}]'\n")


@parametrize_engines("mysql")
def test_enum_of_numbers_is_read_by_label(engine):
    table = engine.create_table("id INT, x ENUM('30', '10', '20'), y TEXT")
    rows = (f"({index}, '{x}', '{x > 15}')" for index, x in enumerate([10, 20, 30] * 20))
    engine.fetch_rows(f"INSERT INTO {table} VALUES {', '.join(rows)}")
    results = run_scoring_query(engine, parse_rules("IF x < 15 THEN y = a\nELSE y = b"), table)
    assert [row["prediction"] for row in results[:3]] == ["a", "b", "b"]
    query = f"SELECT x, y FROM {table}"
    rules = id3gen.train(db=engine.url, query=query, target="y")
    assert "IF x < 20 " in rules.render("rules")
