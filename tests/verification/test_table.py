"""`verify --db URL --table NAME` runs the file on the rows of a real table."""

import random
import sqlite3
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy
from engines import parametrize_engines
from loans import (
    get_db_argument,
    parametrize_fast_engines,
    parametrize_server_engines,
)

import id3gen

RULES_TEXT = """TARGET y: bad, good
COLUMN age: number, missing counts as 30
COLUMN job: text (clerk, cook), missing counts as cook, anything else counts as clerk
ORDERED
IF age < 18 THEN bad
IF job = cook THEN bad
ELSE good
"""
DATA_TYPES = {"age": "number", "job": "text"}
SQL_FORM_OPTIONS = [
    {},
    {"keep": ["id"]},
    *({"form": form} for form in ("expression", "flat", "view", "dbt")),
]


@pytest.fixture
def rules():
    return id3gen.loads(RULES_TEXT)


@pytest.fixture
def small_batches(monkeypatch):
    for module in ("sql_runner", "python_table_runner"):
        monkeypatch.setattr(f"id3gen.verification.{module}.BATCH_ROW_COUNT", 100)


def load_rows(engine, rows, data_types=DATA_TYPES):
    rows = [dict(zip(data_types, row, strict=True)) for row in rows]
    return {"db": get_db_argument(engine), "table": engine.load_table(data_types, rows)}


def write_file(path, rules, old_text="", new_text="", **options):
    source = rules.render(path.suffix[1:], **options)
    assert old_text in source
    path.write_text(source.replace(old_text, new_text))
    return path


@parametrize_fast_engines
def test_every_form_passes(engine, rules, tmp_path, small_batches):
    rng = random.Random(0)
    rows = [
        (index, rng.choice([10.5, 18, None]), rng.choice(["cook", "Cook", "clerk", "", None]))
        for index in range(250)
    ]
    source = load_rows(engine, rows, {"id": "integer", **DATA_TYPES})
    paths = [write_file(tmp_path / "risk.py", rules)]
    for index, options in enumerate(SQL_FORM_OPTIONS):
        paths.append(write_file(tmp_path / f"{index}.sql", rules, dialect=engine.name, **options))
    for path in paths:
        result = rules.verify(path, **source)
        assert result.passed, result.report_lines()
        assert result.report_lines()[-1].endswith(
            f" on 250 rows of {source['table']}, covering 3 of 3 rules."
        )


@parametrize_engines("spark")
def test_schema_aware_sql_passes_on_spark(engine, tmp_path):
    rules = id3gen.loads("IF age <= 0.1 AND opened < 2024-01-01 THEN y = bad\nELSE y = good")
    db, table = get_db_argument(engine), "verified_view"
    engine.fetch_rows(
        f"CREATE TEMP VIEW {table} AS SELECT 0.1F AS age, TIMESTAMP '2023-12-31 23:00:00' AS opened"
    )
    path = write_file(tmp_path / "risk.sql", rules, schema=db, table=table, form="expression")
    result = rules.verify(path, db=db, table=table)
    assert (result.passed, result.table_result.unreached) == (True, ("R2",))


@parametrize_engines("sqlite")
@pytest.mark.parametrize(
    ("filename", "old_text", "new_text"),
    [
        ("risk.sql", "in_age < 18", "in_age < 18 OR in_age = 41"),
        ("risk.py", "age < 18.0", "age < 18.0 or age == 41"),
    ],
)
def test_table_shows_a_bug_that_boundary_rows_miss(
    engine, rules, cli, small_batches, filename, old_text, new_text
):
    rules.save("risk.rules")
    write_file(Path(filename), rules, old_text, new_text)
    table = load_rows(engine, [(age, "clerk") for age in [40, 41, 42] * 110])["table"]
    assert cli("verify", "risk.rules", filename).exit_code == 0
    result = cli("verify", "risk.rules", filename, "--db", engine.url, "--table", table)
    assert result.exit_code == 1
    assert result.stdout.splitlines()[1:6] == [
        f"110 of 330 rows of {table} differ. The first:",
        "",
        "age = 41.0, job = clerk",
        "  rules: class good, rule R3",
        "  file:  class bad, rule R1",
    ]


@parametrize_engines("sqlite")
def test_values_that_the_collation_merges_are_each_compared(engine, rules, tmp_path):
    path = write_file(tmp_path / "risk.sql", rules, "BINARY", "NOCASE")
    result = rules.verify(path, **load_rows(engine, [(40, "cook"), (40, "COOK")])).table_result
    assert [mismatch.row["job"] for mismatch in result.differences] == ["COOK"]


@parametrize_engines("sqlite")
def test_query_that_omits_rows_fails(engine, rules, tmp_path):
    path = write_file(tmp_path / "risk.sql", rules)
    path.write_text(path.read_text() + "WHERE t.age IS NOT 41")
    result = rules.verify(path, **load_rows(engine, [(40, "cook"), (41, "cook")]))
    assert result.table_result.failure == "it returns 1 row, but the table has 2."
    assert not result.passed


@parametrize_engines("sqlite")
@pytest.mark.parametrize("filename", ["risk.sql", "risk.py"])
def test_value_that_predict_rejects_must_get_no_class(engine, rules, tmp_path, filename):
    rows = [(age, "cook") for age in ("12", "abc", "40", "x y", "abc", None)]
    source = load_rows(engine, rows, {"age": "text", "job": "text"})
    result = rules.verify(write_file(tmp_path / filename, rules), **source)
    assert result.passed
    assert result.report_lines()[-1] == (
        "In 3 rows, predict rejects the value of age, so the file must give no class."
    )
    if filename == "risk.sql":
        path = write_file(tmp_path / filename, rules, "unreadable = 1", "unreadable = 2")
        assert rules.verify(path, **source).table_result.difference_count == 3


@parametrize_engines("sqlite")
@pytest.mark.parametrize("filename", ["risk.sql", "risk.py"])
def test_inputs_are_read_from_renamed_columns(engine, rules, tmp_path, filename):
    source = load_rows(engine, [(10, "cook")], {"years": "number", "JOB": "text"})
    path = write_file(tmp_path / filename, rules, rename={"age": "years"})
    assert rules.verify(path, **source, rename={"age": "years"}).passed
    with pytest.raises(id3gen.Id3genError, match="has no column 'age'"):
        rules.verify(write_file(tmp_path / filename, rules), **source)


@parametrize_engines("sqlite")
def test_table_column_with_the_name_of_an_output_fails(engine, rules, tmp_path):
    source = load_rows(engine, [(10, "cook", "x")], DATA_TYPES | {"Rule": "text"})
    result = rules.verify(write_file(tmp_path / "risk.sql", rules), **source)
    assert "the table has a column 'rule'" in result.table_result.failure
    path = write_file(tmp_path / "risk.sql", rules, select="prediction")
    assert rules.verify(path, **source).passed


@parametrize_engines("sqlite")
@pytest.mark.parametrize("filename", ["one.sql", "one.py"])
def test_rules_without_inputs_pass(engine, tmp_path, filename):
    rules = id3gen.loads("ALWAYS y = good")
    result = rules.verify(write_file(tmp_path / filename, rules), **load_rows(engine, [(1, "a")]))
    assert (result.passed, result.table_result.rows) == (True, 1)


@parametrize_engines("sqlite")
def test_empty_table_is_reported_as_not_checked(engine, rules, tmp_path):
    table = engine.create_table("age REAL, job TEXT")
    result = rules.verify(write_file(tmp_path / "risk.sql", rules), db=engine.url, table=table)
    assert result.report_lines()[-1] == f"Not checked: stored values, because {table} has no rows."


@parametrize_engines("sqlite")
def test_examples_are_neither_rare_nor_identifying(engine, rules, tmp_path, query_results):
    jobs = ["pilot", "secret@example.org", "secret spy", *["pilot", "secret@example.org"] * 5]
    jobs += [f"secret job {letter}" for letter in "abcdefghijklmnopqrst"]
    rows = [(40, job, "unused column") for job in jobs]
    source = load_rows(engine, rows, DATA_TYPES | {"note": "text"})
    wrong_rules = id3gen.loads(RULES_TEXT.replace("ELSE good", "ELSE bad"))
    result = rules.verify(write_file(tmp_path / "risk.sql", wrong_rules), **source)
    examples = [line for line in result.table_result.report_lines() if "job = " in line]
    assert examples[:3] == ["age = 40.0, job = pilot", *["age = 40.0, job = (not shown)"] * 2]
    assert "secret" not in repr(result)
    assert "unused column" not in str(query_results)


@parametrize_engines("postgres")
def test_errors_do_not_quote_identifying_values(engine, rules, tmp_path):
    source = load_rows(engine, [("secret@example.org", "cook")], {"age": "text", "job": "text"})
    path = tmp_path / "risk.sql"
    path.write_text(
        "SELECT *, CASE WHEN CAST(t.age AS REAL) < 18 THEN 'bad' END AS prediction FROM x t"
    )
    result = rules.verify(path, **source)
    assert result.table_result.failure.endswith("type real: (not shown)")


@parametrize_server_engines
def test_select_privilege_is_sufficient(engine, rules, tmp_path):
    table = load_rows(engine, [(10, "cook")])["table"]
    account = "verifier" if engine.name == "postgres" else "verifier@localhost"
    engine.fetch_rows(f"CREATE USER {account}")
    engine.fetch_rows(f"GRANT SELECT ON {table} TO {account}")
    url = sqlalchemy.make_url(engine.url).set(username="verifier").render_as_string()
    path = write_file(tmp_path / "risk.sql", rules, dialect=engine.name, form="view")
    result = rules.verify(path, db=url, table=table)
    assert (result.passed, result.table_result.rows) == (True, 1)


@parametrize_engines("sqlite", "postgres", "mysql")
def test_memory_does_not_grow_with_the_table(engine, rules, tmp_path, small_batches):
    wrong_rules = id3gen.loads(RULES_TEXT.replace("ELSE good", "ELSE bad"))
    path = write_file(tmp_path / "risk.sql", wrong_rules, dialect=engine.name)
    peak_bytes = []
    for row_count in (100, 100, 5_000):  # The first run imports modules.
        source = load_rows(engine, [(20 + index, "clerk") for index in range(row_count)])
        if peak_bytes:
            tracemalloc.start()
        result = rules.verify(path, **source)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert result.table_result.difference_count == row_count
    assert peak_bytes[2] < peak_bytes[1] + 200_000


def test_usage_errors_name_the_remedy(rules, cli):
    rules.save("risk.rules", "risk.sql", "risk.py", "risk.json")
    with closing(sqlite3.connect("my.db")) as connection:
        connection.execute("CREATE TABLE loans (age, job)")
    db_flags = ["--db", "sqlite:///my.db"]
    for arguments, expected_text in [
        (["risk.sql", "--table", "loans"], "--table needs --db"),
        (["risk.sql", *db_flags, "--table", "absent"], "no such table"),
        (["risk.py", *db_flags], "only with --table"),
        (["risk.json", *db_flags, "--table", "loans"], "only to .sql and .py"),
    ]:
        result = cli("verify", "risk.rules", *arguments)
        assert (result.exit_code, expected_text in result.stderr) == (2, True), result


@parametrize_engines("sqlite")
@pytest.mark.parametrize("filename", ["risk.sql", "risk.py"])
def test_engine_without_a_schema_reader_passes(engine, rules, tmp_path, monkeypatch, filename):
    monkeypatch.setattr("id3gen.verification.stored_table._is_counting_engine", lambda _: False)
    source = load_rows(engine, [(10, "cook"), (None, "vet")])
    result = rules.verify(write_file(tmp_path / filename, rules), **source)
    assert (result.passed, result.table_result.rows) == (True, 2)
