"""The predict command: its outputs, its summary and its errors."""

import csv
import errno
import gzip
import io
import json
import os
import subprocess
import sys
from dataclasses import replace

import openpyxl
import pandas as pd
import pytest
from table_forms import join_lines, save_file

from id3gen.api.rule_files import parse_ruleset
from id3gen.base import progress
from id3gen.rules.text_writer import format_rules
from id3gen.scoring import batch_scorer, table_writer
from id3gen.tables import csv_reader

COMMAND = [sys.executable, "-m", "id3gen", "predict"]
RULES = join_lines(
    "TARGET y: low, high",
    "COLUMN x: number, missing counts as 1",
    "COLUMN job: text (clerk, cook), anything else counts as cook",
    "IF x < 5 AND job = cook THEN y = low",
    "IF x >= 5 THEN y = high",
)


@pytest.fixture(autouse=True)
def rules(tmp_path):
    ruleset = parse_ruleset(RULES, "r.rules")
    counted = tuple(replace(rule, counts=(3, 1)) for rule in ruleset.rules)
    return save_file(tmp_path, "r.rules", format_rules(replace(ruleset, rules=counted)))


@pytest.fixture
def write_long_table(tmp_path, monkeypatch):
    """Return a function that saves a table of several batches, given its first and last rows."""
    monkeypatch.setattr(csv_reader, "BLOCKS_PER_BATCH", 1)
    filler = [f"1,cook,{'n' * 200}"] * 20_000
    return lambda first, last: save_file(
        tmp_path, "t.csv", join_lines("x,job,note", first, *filler, last)
    )


def parse_csv(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_the_policy_classifies_the_applicants(cli, cases):
    result = cli("predict", cases / "credit_policy.rules", cases / "applicants.csv")
    header, *rows = parse_csv(result.stdout)
    assert header[6:] == ["prediction", "rule", "assumed"]
    assert [row[6].split()[0] for row in rows] == ["fair", "good", "poor", "fair", "poor"]
    assert [row[:6] for row in rows] == parse_csv((cases / "applicants.csv").read_text())[1:]


def test_input_cells_are_preserved(cli, tmp_path):
    cells = [["X ", "job", "rule", "rule"], [" 0.50", " cook", "007", 'a,"b"\r\nc'],
             ["$6", "NA", "=1+1", "1,234"]]  # fmt: skip
    with (tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows(cells)
    written = parse_csv(cli("predict", "r.rules", "t.csv").stdout)
    assert [row[:4] for row in written] == cells
    assert written[0][4:] == ["prediction", "rule_2", "p_low", "p_high", "assumed"]


def test_summary_counts_imputed_values_and_uncovered_rows(cli, tmp_path):
    save_file(tmp_path, "t.csv", join_lines("x,job", ",pilot", "9,Clerk", "1,clerk", "NA,cook"))
    result = cli("predict", "r.rules", "t.csv")
    assert [(row[2], row[-1]) for row in parse_csv(result.stdout)[1:]] == [
        ("low", "x, job"), ("high", "job"), ("", ""), ("low", "x"),
    ]  # fmt: skip
    assert "'x': 2 missing values, imputed as 1." in result.stderr
    assert "'job': 2 unseen values ('pilot', 'Clerk'), imputed as 'cook'." in result.stderr
    assert "'Clerk' is not 'clerk'" in result.stderr
    assert "No rule covers 1 row" in result.stderr


def test_every_output_format_holds_the_same_rows(cli, tmp_path):
    save_file(tmp_path, "t.csv", join_lines("x,job,code", "1.5,cook,007", "2,clerk,"))
    names = ["o.csv", "o.tsv", "o.csv.gz", "o.xlsx", "o.parquet", "o.jsonl"]
    result = cli("predict", "r.rules", "t.csv", "--fingerprint", *(f"-o{name}" for name in names))
    assert (result.exit_code, result.stdout) == (0, "")
    expected = parse_csv((tmp_path / "o.csv").read_text())
    assert expected[0][-1] == "fingerprint"
    assert expected[1][:5] == ["1.5", "cook", "007", "low", "R1"]
    records = list(map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines()))
    for rows in (
        [line.split("\t") for line in (tmp_path / "o.tsv").read_text().splitlines()],
        parse_csv(gzip.decompress((tmp_path / "o.csv.gz").read_bytes()).decode()),
        pd.read_excel(
            "o.xlsx", header=None, dtype=object, na_filter=False, engine="openpyxl"
        ).values,
        parse_csv(pd.read_parquet("o.parquet").to_csv(index=False)),
        [records[0], *(record.values() for record in records)],
    ):
        assert [["" if cell is None else str(cell) for cell in row] for row in rows] == expected


@pytest.mark.parametrize("output", ["o.csv", "o.xlsx", "o.parquet", "o.jsonl"])
def test_empty_table_gives_empty_output(cli, tmp_path, output):
    result = cli("predict", "r.rules", save_file(tmp_path, "t.csv", "x,job\n"), "-o", output)
    assert (result.exit_code, (tmp_path / output).exists()) == (0, True)
    assert "Scored 0 rows" in result.stderr


def test_text_never_becomes_a_formula(cli, tmp_path):
    save_file(tmp_path, "f.rules", 'IF x < 5 THEN y = "=1+1" BECAUSE "@SUM(A1)"\nELSE y = "-"\n')
    save_file(
        tmp_path,
        "t.jsonl",
        join_lines('{"x": -1, "=n": "=A1"}', '{"x": 9, "=n": "http://a.example"}'),
    )
    cli("predict", "f.rules", "t.jsonl", "-o", "o.xlsx", "-o", "o.csv")
    cells = [cell for row in openpyxl.load_workbook("o.xlsx").active for cell in row]
    assert {"=n", "=A1", "=1+1", "@SUM(A1)"} <= {c.value for c in cells if c.data_type == "s"}
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)
    header, first, second = parse_csv((tmp_path / "o.csv").read_text())
    assert (header[1], second[2]) == ("'=n", "-")
    assert first == ["-1", "'=A1", "'=1+1", "R1", "", "'@SUM(A1)"]
    assert parse_csv(cli("predict", "f.rules", "t.jsonl", "--verbatim").stdout)[1][1:3] == [
        "=A1",
        "=1+1",
    ]


@pytest.mark.parametrize(("first", "last"), [("1,234", "0,5"), ("0,5", "1,234")])
def test_number_format_is_consistent_across_batches(cli, write_long_table, first, last):
    rows = parse_csv(
        cli("predict", "r.rules", write_long_table(f'"{first}",cook,', f'"{last}",cook,')).stdout
    )
    assert (len(rows), rows[1][3], rows[-1][3]) == (20_003, "low", "low")


@pytest.mark.parametrize("output", ["o.csv", "o.xlsx", "o.parquet"])
def test_invalid_row_preserves_the_existing_output(cli, tmp_path, write_long_table, output):
    existing = save_file(tmp_path, output, "earlier")
    result = cli("predict", "r.rules", write_long_table("1,cook,", "lots,cook,"), "-o", output)
    assert result.exit_code == 2
    assert "t.csv, row 20003, column 'x': 'lots' is not a number" in result.stderr
    assert existing.read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == [output, "r.rules", "t.csv"]


@pytest.mark.parametrize(
    ("module", "name", "failure", "exit_code"),
    [
        (batch_scorer, "match_rules", KeyboardInterrupt(), 130),
        (
            table_writer,
            "_get_dictionary_indexes",
            OSError(errno.ENOSPC, "No space left on device"),
            2,
        ),
    ],
)
def test_an_interruption_leaves_no_file(
    cli, tmp_path, monkeypatch, write_long_table, module, name, failure, exit_code
):
    original = getattr(module, name)

    def fail_once_rows_are_written(*arguments):
        if any(part.stat().st_size for part in tmp_path.glob(".*.part")):
            raise failure
        return original(*arguments)

    monkeypatch.setattr(module, name, fail_once_rows_are_written)
    assert cli("predict", "r.rules", write_long_table("", ""), "-o", "o.csv").exit_code == exit_code
    assert sorted(os.listdir(tmp_path)) == ["r.rules", "t.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["t.csv", "-o", "t.csv"], "is an input"),
        (["t.csv", "-o", "o.doc"], "Use one of .csv"),
        (["t.csv"], "no column 'job' for the rules to test. Did you mean 'jobs'?"),
        (["none.csv"], "none.csv: No such file"),
    ],
)
def test_bad_usage_gives_one_message(cli, tmp_path, arguments, message):
    save_file(tmp_path, "t.csv", join_lines("x,jobs", "1,cook"))
    result = cli("predict", "r.rules", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_closed_pipe_prints_no_error(rules, write_long_table):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, rules, write_long_table("", "")], **pipes) as process:
        assert process.stdout.readline().startswith(b"x,job")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_piped_output_is_utf8_in_an_ascii_locale(tmp_path, rules):
    table = save_file(tmp_path, "t.csv", join_lines("x,job", "1,đầu bếp"))
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii", "LC_ALL": "C", "PYTHONUTF8": "0"}
    result = subprocess.run(
        [*COMMAND, rules, table], env=ascii_only, capture_output=True, check=True
    )
    assert "1,đầu bếp,low" in result.stdout.decode()


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_peak_memory_is_independent_of_row_count(tmp_path, rules):
    code = (
        "import atexit; from id3gen.cli import main;"
        "atexit.register(lambda: print(open('/proc/self/status').read())); main()"
    )

    def measure_peak_memory(row_count):
        table = save_file(tmp_path, "t.csv", "x,job,note\n" + f"1,cook,{'n' * 90}\n" * row_count)
        arguments = [sys.executable, "-c", code, "predict", rules, table, "-o", tmp_path / "o.csv"]
        status = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
        table.unlink()
        return int(status.split("VmHWM:")[1].split()[0])

    assert measure_peak_memory(2_000_000) < 1.4 * measure_peak_memory(200_000)
    (tmp_path / "o.csv").unlink()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_on_a_terminal_only(cli, monkeypatch, write_long_table, is_terminal):
    monkeypatch.setattr(progress, "DISPLAY_DELAY_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert ("Scoring" in cli("predict", "r.rules", write_long_table("", "")).stderr) == is_terminal
