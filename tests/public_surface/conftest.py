import runpy
import sys
from pathlib import Path

import pytest

import id3gen


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Run `python -m id3gen` in-process in `tmp_path`. Assert the exit code; return stdout."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, exit_code=0):
        monkeypatch.setattr(sys, "argv", ["id3gen", *map(str, arguments)])
        with pytest.raises(SystemExit) as raised:
            runpy.run_module("id3gen", run_name="__main__")
        stdout, stderr = capsys.readouterr()
        assert (raised.value.code or 0) == exit_code, stderr
        return stdout

    return run


@pytest.fixture(scope="session")
def format_1_directory():
    return Path(__file__).parent / "format_1"


@pytest.fixture
def loans_csv(tmp_path):
    """60 rows, whose `risk` is bad if `income` is below 20 or `job` is cook."""
    rows = [
        f"{income},{job},1,{'bad' if income < 20 or job == 'cook' else 'good'}\n"
        for income in range(0, 60, 3)
        for job in ("clerk", "cook", "pilot")
    ]
    path = tmp_path / "loans.csv"
    path.write_text("".join(["income,job,exposure,risk\n", *rows]))
    return path


@pytest.fixture
def loans_rules(tmp_path, loans_csv):
    """The path of a rule file with counts and a reason, which classifies `loans_csv` exactly."""
    rules = id3gen.loads(
        'IF income < 20 THEN risk = bad BECAUSE "low income"\n'
        "IF income >= 20 AND job = cook THEN risk = bad\n"
        "ELSE risk = good\n"
    )
    path = tmp_path / "loans.rules"
    rules.recount(loans_csv).save(path)
    return path
