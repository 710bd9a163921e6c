import dataclasses
import gc
import os
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import pytest
from engines import interpret_spark_queries

from id3gen.cli import main
from id3gen.database import connection

_JVM_OPTIONS = [
    # The jobs are tiny, so the optimizing compiler would double their CPU time. Without it, the
    # default code cache has 48 MB, of which a few trainings on Spark use 39.
    *("-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m", "-XX:+UseSerialGC"),
    *("-XX:+IgnoreUnrecognizedVMOptions", "-XX:+UseTransparentHugePages"),  # Only Linux has it.
]


class CliResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


def pytest_configure():
    os.environ.setdefault("JAVA_TOOL_OPTIONS", " ".join(_JVM_OPTIONS))
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Spinning slows the other workers.
    gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Give each file to one xdist worker, unless its tests have a group, and start long groups."""
    if not hasattr(config, "workerinput"):
        return
    items.sort(key=lambda item: (get_group(item) != "spark", get_group(item) is None))
    for item in items:
        if get_group(item) is None:  # Otherwise, every worker would build the file's fixtures.
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def get_group(item):
    marker = item.get_closest_marker("xdist_group")
    return marker and marker.args[0]


def pytest_collection_finish():
    gc.collect()
    gc.freeze()  # Every full collection would traverse all modules and test items.


@pytest.fixture(autouse=True)
def configure_spark(request):
    """Keep Spark's defaults for generated SQL, and for tests that are marked `spark_defaults`."""
    is_interpreted = (
        get_group(request.node) == "spark"
        and request.path.parent.name in ("database", "evaluation")
        and not request.node.get_closest_marker("spark_defaults")
    )
    with interpret_spark_queries() if is_interpreted else nullcontext():
        yield


@pytest.fixture(scope="session")
def cases():
    """The directory of the shared test data files."""
    return Path(__file__).parent / "cases"


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """A function that runs the command line in-process, in an empty working directory."""
    monkeypatch.chdir(tmp_path)

    def run_cli(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CliResult(exit_info.value.code or 0, *capsys.readouterr())

    return run_cli


@pytest.fixture
def query_results(monkeypatch):
    """The text of every result that any connection returns."""
    texts, open_guarded = [], connection._open_guarded

    def record_results(run_query, to_rows):
        def run_and_record(sql):
            result = run_query(sql)
            texts.append(str(to_rows(result)))
            return result

        return run_query and run_and_record

    @contextmanager
    def open_recorded(*arguments):
        with open_guarded(*arguments) as database:
            yield dataclasses.replace(
                database,
                execute=record_results(database.execute, lambda result: result.rows),
                fetch_arrow=record_results(database.fetch_arrow, lambda table: table.to_pydict()),
            )

    monkeypatch.setattr(connection, "_open_guarded", open_recorded)
    return texts
