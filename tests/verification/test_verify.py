import random
import re
import sqlite3
from functools import partial

import oracle
import pytest
from engines import parametrize_all_engines, parametrize_engines
from generated import render_sql
from random_rules import generate_rows, generate_ruleset
from rendering import render_ruleset

from id3gen.api.rule_files import read_ruleset
from id3gen.rules.text_parser import parse_rules
from id3gen.verification.boundary_rows import generate_boundary_rows
from id3gen.verification.comparison import verify_runner
from id3gen.verification.sql_runner import run_sql

SQL_FORM_OPTIONS = [
    {},
    {"keep": ["id"]},
    *({"form": form} for form in ("expression", "flat", "view", "dbt")),
    {"form": "view", "replace_view": True},
]


@pytest.fixture
def policy_path(cases):
    return cases / "credit_policy.rules"


def write_generated_file(path, rules_path, old_text="", new_text="", **sql_options):
    """Compile `rules_path` to `path`, with `old_text` replaced by `new_text`."""
    ruleset, output_format = read_ruleset(rules_path), path.suffix[1:]
    if sql_options:
        source = render_sql(ruleset, **sql_options)
    else:
        source = render_ruleset(ruleset, output_format)
    assert old_text in source
    path.write_text(source.replace(old_text, new_text))
    return path


def test_boundary_rows_reach_every_rule_that_random_rows_reach():
    for seed in range(150):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng, special_characters=seed % 2)
        boundary_rule_ids, random_rule_ids = (
            {oracle.predict_row(ruleset, row).rule for row in rows}
            for rows in (generate_boundary_rows(ruleset), generate_rows(rng, ruleset, 300))
        )
        assert boundary_rule_ids >= random_rule_ids, seed


@parametrize_all_engines
def test_unmodified_sql_passes_in_every_form(engine):
    for seed in range({"spark": 3, "sqlite": 36, "trino": 6}.get(engine.name, 12)):
        ruleset = generate_ruleset(random.Random(seed), special_characters=True)
        sql = render_sql(ruleset, engine.name, table="risk.loans", **SQL_FORM_OPTIONS[seed % 6])
        runner = partial(run_sql, sql, ruleset, engine.dialect, engine.database, {})
        result = verify_runner(ruleset, runner, generate_boundary_rows(ruleset))
        assert result.passed, (seed, result.report_lines())
        assert result.rows


@pytest.mark.parametrize("filename", ["risk.py", "risk.sql", "risk.json"])
def test_file_passes_until_a_threshold_changes(cli, policy_path, tmp_path, filename):
    result = cli("verify", policy_path, write_generated_file(tmp_path / filename, policy_path))
    assert result.exit_code == 0
    summary, note = result.stdout.splitlines()
    assert re.fullmatch(r"Same class, rule on \d+ rows, covering 6 of 6 rules\.", summary)
    assert note.startswith("Not checked: ")
    assert note.endswith("Add --db URL --table NAME.") == (filename != "risk.json")
    threshold = "25.0" if filename.endswith(".py") else "25"
    path = write_generated_file(tmp_path / filename, policy_path, threshold, "25.000001")
    result = cli("verify", policy_path, path)
    assert result.exit_code == 1
    assert "Age = 25.0" in result.stdout
    assert 'rules: class "good risk", rule R6\n  file:  class "fair risk", rule R5' in result.stdout


def test_data_rows_detect_a_bug_that_boundary_rows_miss(cli, policy_path, cases, tmp_path):
    injected_bug = (
        '    if age == 19 and salary == 30000:\n        return 0\n    if married == "yes":'
    )
    path = write_generated_file(
        tmp_path / "risk.py", policy_path, '    if married == "yes":', injected_bug
    )
    assert cli("verify", policy_path, path).exit_code == 0
    assert "1 of" in cli("verify", policy_path, path, "--data", cases / "applicants.csv").stdout


@pytest.mark.parametrize("filename", ["risk.py", "risk.sql", "risk.json"])
def test_file_with_a_syntax_error_fails_verification(cli, policy_path, tmp_path, filename):
    path = write_generated_file(tmp_path / filename, policy_path, "25", "25 (")
    result = cli("verify", policy_path, path)
    assert (result.exit_code, result.stdout[:15]) == (1, "The file fails:")


def test_query_that_drops_rows_fails_verification(cli, policy_path, tmp_path):
    path = write_generated_file(tmp_path / "risk.sql", policy_path)
    path.write_text(path.read_text() + "WHERE o.out_number > 0;\n")
    assert "returned the row 0 times" in cli("verify", policy_path, path).stdout


def test_query_that_returns_an_array_fails_verification(cli, policy_path, tmp_path):
    path = tmp_path / "risk.sql"
    path.write_text("SELECT t.*, ['good'] AS prediction FROM input_rows t")
    result = cli("verify", policy_path, path, "--dialect", "duckdb")
    assert "the query returns an array or a struct as an output" in result.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_sql_with_a_bom_crlf_and_a_trailing_comment_passes(cli, policy_path, tmp_path, encoding):
    path = write_generated_file(tmp_path / "risk.sql", policy_path)
    path.write_text(path.read_text() + ";\n-- the end", encoding, newline="\r\n")
    assert cli("verify", policy_path, path).exit_code == 0


def test_shadowed_rules_are_reported_as_unreached(cli, cases, tmp_path):
    rules_path = cases / "credit_policy_slip.rules"
    path = write_generated_file(tmp_path / "risk.sql", rules_path, dialect="duckdb")
    result = cli("verify", rules_path, path)
    assert result.exit_code == 0
    assert result.stdout.splitlines()[1] == "No row was found that reaches R3."


def test_renamed_inputs_require_the_same_rename_option(cli, policy_path, tmp_path):
    path = write_generated_file(
        tmp_path / "risk.sql", policy_path, dialect="sqlite", rename={"Age": "years"}
    )
    assert cli("verify", policy_path, path, "--rename", "Age=years").exit_code == 0
    assert "--rename" in cli("verify", policy_path, path).stderr


def test_case_insensitive_collation_fails_verification(cli, tmp_path):
    rules_path = tmp_path / "job.rules"  # In a yes/no column, letter case does not matter.
    rules_path.write_text("IF job = cook THEN y = a\nELSE y = b")
    path = write_generated_file(tmp_path / "risk.sql", rules_path, "BINARY", "NOCASE")
    result = cli("verify", rules_path, path)
    assert result.exit_code == 1


@parametrize_engines("sqlite", "postgres", "mysql")
def test_database_is_not_modified(cli, policy_path, tmp_path, engine):
    table = engine.load_table({"id": "integer"}, [{"id": 7}])
    path = write_generated_file(
        tmp_path / "risk.sql", policy_path, dialect=engine.name, table=table, form="view"
    )
    catalog = "sqlite_master" if engine.name == "sqlite" else "information_schema.tables"
    initial_table_count = engine.fetch_rows(f"SELECT COUNT(*) AS n FROM {catalog}")
    assert cli("verify", policy_path, path, "--db", engine.url).exit_code == 0
    assert engine.fetch_rows(f"SELECT COUNT(*) AS n FROM {catalog}") == initial_table_count
    assert engine.fetch_rows(f"SELECT * FROM {table}") == [{"id": 7}]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM loans",
        "SELECT 1 AS prediction FROM loans; DELETE FROM loans",
        "SELECT 1 AS prediction FROM input_rows, loans",
        "WITH loans AS (SELECT * FROM loans) SELECT 1 AS prediction FROM input_rows, loans",
        "CREATE TABLE copy AS SELECT * FROM loans",
    ],
)
def test_anything_but_one_query_of_one_table_is_rejected(cli, policy_path, tmp_path, sql):
    connection = sqlite3.connect(tmp_path / "my.db")
    connection.executescript("CREATE TABLE loans AS SELECT 1")
    (tmp_path / "risk.sql").write_text(sql)
    result = cli("verify", policy_path, "risk.sql", "--db", "sqlite:///my.db")
    assert (result.exit_code, "verify runs only" in result.stderr) == (2, True)
    assert connection.execute("SELECT * FROM loans").fetchall() == [(1,)]
    connection.close()


def test_usage_errors_name_the_remedy(cli, policy_path, tmp_path):
    path = write_generated_file(tmp_path / "risk.sql", policy_path, dialect="postgres")
    assert "Add --db" in cli("verify", policy_path, path).stderr
    assert "--dialect sqlite" in cli("verify", policy_path, path, "--db", "sqlite://").stderr
    assert "verify runs a .py, .sql, " in cli("verify", policy_path, policy_path).stderr


@pytest.mark.parametrize("filename", ["one.py", "one.sql", "one.json"])
def test_rules_without_inputs_pass(cli, tmp_path, filename):
    (tmp_path / "one.rules").write_text("ALWAYS y = good")
    (tmp_path / filename).write_text(render_ruleset(parse_rules("ALWAYS y = good"), filename[4:]))
    assert cli("verify", "one.rules", filename).exit_code == 0


@pytest.mark.parametrize("filename", ["risk.py", "risk.sql", "risk.json"])
def test_batch_size_does_not_change_the_result(cli, policy_path, tmp_path, monkeypatch, filename):
    path = write_generated_file(tmp_path / filename, policy_path, "20000", "21000")
    single_batch_result = cli("verify", policy_path, path)
    monkeypatch.setattr("id3gen.verification.comparison.BATCH_ROW_COUNT", 100)
    assert int(re.match(r"\d+ of (\d+) rows differ", single_batch_result.stdout)[1]) > 100
    assert cli("verify", policy_path, path) == single_batch_result


def test_module_may_use_the_standard_streams(cli, policy_path, tmp_path):
    stream_code = (
        "import math, sys\nprint('.' * 99999, sys.stdin.read())\nsys.stderr.write('.' * 99999)"
    )
    path = write_generated_file(tmp_path / "risk.py", policy_path, "import math", stream_code)
    assert cli("verify", policy_path, path).exit_code == 0


def test_module_that_exits_fails_verification(cli, policy_path, tmp_path):
    exit_statement = "    raise SystemExit\n    missing, unseen,"
    path = write_generated_file(
        tmp_path / "risk.py", policy_path, "    missing, unseen,", exit_statement
    )
    result = cli("verify", policy_path, path)
    assert (result.exit_code, result.stdout.strip().endswith("it exits early")) == (1, True)
