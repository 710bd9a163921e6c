"""Commands on files in other layouts, and the one error that lists all of a file's problems."""

import csv
import io
import pickle
import shlex
from pathlib import Path

import openpyxl
import pytest
from table_forms import join_lines

import id3gen

ROWS = [
    [str(20 + index), ("own", 'rent, 3" flat')[index % 2], "bad" if index < 12 else "good"]
    for index in range(30)
]
HEADER = ["age", "home", "y"]
RULES = "IF age < 32 THEN y = bad\nELSE y = good\n"


def write_rows(path, rows, **dialect):
    with open(path, "w", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def write_problem_file():
    lines = [
        f"{20 + index};0{1 + index % 9}/0{1 + index % 7}/2024;"
        f"{50 + index}{' kg' if index < 2 else ''};1.{100 + index * 7};"
        f"{"don't know" if index == 3 else index * 3};{'bad' if index < 25 else 'good'}"
        for index in range(60)
    ]
    lines[7], lines[17] = "27;01/02/2024;57 kg", f"{lines[17]};extra"
    content = join_lines("age;since;weight;amount;debt;y", *lines, "Total;;;;;1", "Source: bank")
    Path("my loans.csv").write_text(content)


def run_suggested_command(cli, stderr):
    assert "resolves all of them" in stderr
    program, *arguments = shlex.split(stderr.splitlines()[-1])
    assert program == "id3gen"
    result = cli(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


@pytest.mark.parametrize("backend", ["memory", "duckdb"])
def test_train_lists_all_problems_and_a_command_that_resolves_them(cli, backend):
    write_problem_file()
    stderr = cli("train", "my loans.csv", "-t", "y", "--count-in", backend).stderr
    assert stderr.startswith("error: 7 problems:\n")
    for location in ("row 9,", "row 19,", "row 62,", "'since'", "'weight'", "'amount'", "'debt'"):
        assert location in stderr
    assert "age < 45" in run_suggested_command(cli, stderr).stdout


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_scoring_lists_the_problems_of_tested_columns(cli, command):
    write_problem_file()
    Path("r.rules").write_text("IF weight < 75 AND debt < 900 THEN y = bad\nELSE y = good\n")
    stderr = cli(command, "r.rules", "my loans.csv").stderr
    assert stderr.startswith("error: 5 problems:\n")
    assert "'since'" not in stderr
    run_suggested_command(cli, stderr)


def test_library_error_lists_the_options(cli):
    write_problem_file()
    with pytest.raises(
        id3gen.Id3genError, match=r"(?s)7 problems.*--date-order dmy --unit"
    ) as info:
        id3gen.train("my loans.csv", "y")
    assert str(pickle.loads(pickle.dumps(info.value))) == str(info.value)


@pytest.mark.parametrize(("date_format", "order"), [("{}/1/{}", "mdy"), ("1/{}/{}", "dmy")])
def test_suggested_date_order_reads_monthly_dates_as_months(cli, date_format, order):
    rows = [
        [date_format.format(1 + index % 12, 85 + index // 12), ("0", "1 kg")[index % 2], index < 18]
        for index in range(36)
    ]
    write_rows("t.csv", [["month", "weight", "y"], *rows])
    stderr = cli("train", "t.csv", "-t", "y", "--type", "weight=number").stderr
    assert "--date-order dmy reads it as" in stderr
    assert f"--date-order {order} reads it as 1 February" in stderr
    assert f"--date-order {order}" in stderr.splitlines()[-1]
    assert "month < 1986-07-01" in run_suggested_command(cli, stderr).stdout


def test_problem_without_a_remedy_is_listed_and_not_promised_a_fix(cli):
    write_problem_file()
    stderr = cli("train", "my loans.csv", "-t", "y", "--type", "age=numbr").stderr
    assert "'numbr' is not a valid data type" in stderr
    assert "resolves some of them" in stderr


def test_suggested_command_quotes_no_identifier(cli):
    rows = [[age, f"0{1 + int(age) % 9}/02/2024", y] for age, _, y in ROWS]
    rows[3][0], rows[5][0] = "unknown", "ann@example.org"
    write_rows("t.csv", [["age", "since", "y"], *rows])
    stderr = cli("train", "t.csv", "-t", "y").stderr
    assert "@" not in stderr
    run_suggested_command(cli, stderr)


@pytest.mark.parametrize(
    ("rows", "dialect", "flags"),
    [
        ([HEADER, *ROWS], {"delimiter": " "}, []),
        ([HEADER, *ROWS], {"quotechar": "'"}, []),
        ([HEADER, *ROWS], {"doublequote": False, "escapechar": "\\"}, []),
        ([["Applicant", "", "Outcome"], HEADER, *ROWS, [], ["Source: bank"], ["30 rows"]], {}, []),
        (ROWS, {}, ["--names", "age,home,y"]),
    ],
)
def test_layout_trains_and_scores_like_standard_csv(cli, rows, dialect, flags):
    write_rows("clean.csv", [HEADER, *ROWS])
    write_rows("t.csv", rows, **dialect)
    cli("train", "clean.csv", "-t", "y", "--lookahead", 0, "-o", "r.rules")
    for backend in ("memory", "duckdb"):
        result = cli("train", "t.csv", "-t", "y", "--lookahead", 0, "--count-in", backend, *flags)
        assert result.stdout == Path("r.rules").read_text()
    expected = cli("predict", "r.rules", "clean.csv").stdout
    assert len(expected.splitlines()) == 31
    assert cli("predict", "r.rules", "t.csv", *flags).stdout == expected


def test_predict_names_the_column_of_row_names(cli):
    Path("r.rules").write_text(RULES)
    Path("t.csv").write_text('"age" "y"\n"Ann" 20 "bad"\n"Bob" 40 "good"\n')
    rows = list(csv.reader(io.StringIO(cli("predict", "r.rules", "t.csv").stdout)))
    assert [row[:4] for row in rows[:2]] == [
        ["row_id", "age", "y", "prediction"],
        ["Ann", "20", "bad", "bad"],
    ]


def test_numbers_above_a_footer_stay_numbers_in_a_workbook(cli):
    Path("r.rules").write_text(RULES)
    workbook = openpyxl.Workbook()
    for row in (HEADER, *([int(age), home, y] for age, home, y in ROWS), [], ["Source: bank"]):
        workbook.active.append(row)
    workbook.save("t.xlsx")
    assert "row 33 as a footer" in cli("predict", "r.rules", "t.xlsx", "-o", "out.xlsx").stderr
    ages = [row[0] for row in openpyxl.load_workbook("out.xlsx").active.values]
    assert ages == ["age", *range(20, 50)]


def test_file_with_no_header_is_trained_and_scored_by_column_number(cli):
    write_rows("t.csv", [[y, home, age] for age, home, y in (*ROWS, ROWS[0])])
    assert "--no-header" in cli("train", "t.csv", "-t", "bad").stderr
    assert "column_1 to column_3" in cli("train", "t.csv", "-t", "y", "--no-header").stderr
    assert (
        "31 training rows"
        in cli("train", "t.csv", "-t", "1", "--no-header", "-o", "r.rules").stderr
    )
    assert "IF column_3 < 32" in Path("r.rules").read_text()
    assert "--no-header" in cli("predict", "r.rules", "t.csv").stderr
    header, *rows = csv.reader(
        io.StringIO(cli("predict", "r.rules", "t.csv", "--no-header").stdout)
    )
    assert header[:4] == ["column_1", "column_2", "column_3", "prediction"]
    assert [row[3] for row in rows] == [row[2] for row in (*ROWS, ROWS[0])]


def test_scoring_rejects_columns_shifted_by_an_absent_target(cli):
    Path("r.rules").write_text("IF column_2 < 32 THEN column_1 = bad\nELSE column_1 = good\n")
    write_rows("t.csv", [[age, 99] for age, _, _ in ROWS])
    assert "does not hold the classes" in cli("predict", "r.rules", "t.csv", "--no-header").stderr
    stdout = cli("predict", "r.rules", "t.csv", "--names", "column_2,column_3").stdout
    assert stdout.splitlines()[1].startswith("20,99,bad")


def test_header_flag_overrides_the_configuration_file(cli):
    write_rows("t.csv", [HEADER, *ROWS])
    Path("c.toml").write_text('data = "t.csv"\ntarget = "y"\nno_header = true\n')
    assert "column_1" in cli("train", "--config", "c.toml").stderr
    assert "age < 32" in cli("train", "--config", "c.toml", "--header").stdout


def test_required_columns_select_between_two_complete_header_rows(cli):
    write_rows("t.csv", [["X1", "X2", "Outcome"], HEADER, *ROWS])
    assert "IF X1 < 32" in cli("train", "t.csv", "-t", "Outcome").stdout
    assert "names from row 2" in cli("train", "t.csv", "-t", "y", "-o", "r.rules").stderr
    lines = cli("predict", "r.rules", "t.csv").stdout.splitlines()
    assert lines[0].startswith("age,home,y,prediction")
    assert len(lines) == 31


def test_rules_that_kept_single_quotes_are_scored_with_them(cli):
    Path("t.csv").write_text(join_lines("job,y", *["'head cook',bad", "'clerk',good"] * 10))
    cli("train", "t.csv", "-t", "y", "--quote", "double", "-o", "r.rules")
    assert "'clerk'" in Path("r.rules").read_text()
    assert id3gen.load("r.rules").evaluate("t.csv").accuracy == 1
