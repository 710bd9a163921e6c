"""Redirection, special files, signals and read-only directories lose no data and leave no file."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs FIFOs and POSIX signals")

COMMAND = [sys.executable, "-m", "id3gen"]
TABLE = "x,y\n1,low\n2,low\n7,high\n8,high\n"


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.rules").write_text("IF x < 5 THEN y = low\nELSE y = high\n")
    (tmp_path / "t.csv").write_text(TABLE)


def wait_until(is_done, timeout=60):
    deadline = time.monotonic() + timeout
    while not is_done():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    "arguments", [["predict", "r.rules", "-"], ["diff", "r.rules", "r.rules", "--data", "-"]]
)
def test_file_redirected_to_stdin_is_not_overwritten(tmp_path, arguments):
    with open("t.csv") as stdin:
        result = subprocess.run(
            [*COMMAND, *arguments, "-o", "t.csv"], stdin=stdin, capture_output=True, check=False
        )
    assert (result.returncode, b"is an input" in result.stderr) == (2, True)
    assert (tmp_path / "t.csv").read_text() == TABLE


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["predict", "r.rules", "t.csv"], "o.csv"),
        (["predict", "r.rules", "t.csv"], "o.parquet"),
        (["compile", "r.rules"], "o.sql"),
    ],
)
def test_fifo_is_written_to_and_not_replaced(cli, tmp_path, arguments, name):
    os.mkfifo(name)
    with open(os.open(name, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert cli(*arguments, "-o", name).exit_code == 0
        content = reader.read()
    assert (tmp_path / name).is_fifo()
    cli(*arguments, "-o", f"file/{name}")
    assert content == (tmp_path / "file" / name).read_bytes()


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_signal_removes_the_partial_output_and_the_copy_of_stdin(tmp_path, signal_name):
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    os.mkfifo("blocked.csv")  # With no reader, the command blocks after it has opened o.csv.
    with subprocess.Popen(
        [*COMMAND, "predict", "r.rules", "-", "-o", "o.csv", "-o", "blocked.csv"],
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        try:
            process.stdin.write(TABLE.encode())
            process.stdin.close()
            wait_until(lambda: any(tmp_path.glob(".*.part")))
            assert any(temporary_directory.iterdir())
            process.send_signal(signal.Signals[signal_name])
            assert process.wait(60) == 128 + signal.Signals[signal_name]
        finally:
            process.kill()
    assert sorted(os.listdir()) == ["blocked.csv", "r.rules", "t.csv", "temporary"]
    assert not any(temporary_directory.iterdir())


@pytest.mark.parametrize(
    "variables",
    [
        # A directory cannot be created inside a file, even by root.
        {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": "t.csv/c"},
        {"NUMBA_DISABLE_JIT": "1"},
    ],
)
def test_training_needs_no_cached_kernels(variables):
    environment = os.environ | variables | {"NUMBA_OPT": "0"}  # It shortens the compilation.
    stdout = subprocess.check_output([*COMMAND, "train", "t.csv", "-t", "y"], env=environment)
    assert b"IF x < 5 " in stdout
