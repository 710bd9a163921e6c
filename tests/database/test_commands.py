"""`--db` on the command line, and the connection objects that the library accepts."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
import sqlalchemy
from engines import parametrize_engines
from loans import (
    DATA_TYPES,
    build_frame,
    generate_loans,
    get_db_argument,
    load_loans,
    parametrize_counting_engines,
    parametrize_server_engines,
    train_in_memory,
)
lazy import duckdb

import id3gen
from id3gen.database import executor_tasks

parametrize_url_engines = parametrize_engines("sqlite", "postgres", "mysql")


def build_source_flags(engine):
    return ["--db", engine.url, "--table", load_loans(engine)["table"]]


@parametrize_url_engines
def test_generated_sql_uses_the_source_dialect_and_table(engine, cli):
    result = cli(
        "train", *build_source_flags(engine), "-t", "risk", "--max-depth", 3, "-o", "risk.sql"
    )
    assert (result.exit_code, result.stdout) == (0, repr(train_in_memory(max_depth=3)))
    scored_rows = sorted(engine.fetch_rows(Path("risk.sql").read_text()), key=lambda row: row["id"])
    expected_predictions = train_in_memory(max_depth=3).predict(build_frame()).tolist()
    assert [row["prediction"] for row in scored_rows] == expected_predictions


@parametrize_url_engines
def test_query_is_executed_verbatim(engine, cli):
    table = load_loans(engine)["table"]
    query = f"SELECT * FROM {table} WHERE id < 900 AND ':a %s ?' <> '' -- comment;"
    flags = ["-t", "risk", "--test", table, "--max-depth", 2]
    result = cli("train", "--db", engine.url, "--query", query, *flags)
    selected_rows = build_frame(generate_loans()[:900])
    expected = train_in_memory(selected_rows, test=build_frame(), max_depth=2)
    assert result.stdout == repr(expected)
    assert expected.summary[-1] in result.stderr


@parametrize_url_engines
def test_evaluate_diff_and_recount_match_the_results_for_a_file(engine, cli):
    pq.write_table(build_frame(), "loans.parquet")
    train_in_memory(build_frame(generate_loans(seed=1))).save("new.rules")
    train_in_memory(max_rules=3).save("old.rules")
    for command, file_arguments in [
        (["evaluate", "new.rules", "--json"], ["loans.parquet"]),
        (["diff", "old.rules", "new.rules", "--json"], ["--data", "loans.parquet"]),
        (["compile", "new.rules", "--weight", "id"], ["--data", "loans.parquet"]),
    ]:
        actual, expected = (
            cli(*command, *build_source_flags(engine)),
            cli(*command, *file_arguments),
        )
        assert expected.stdout
        assert actual[:2] == expected[:2]


@parametrize_engines("sqlite")
def test_diff_needs_no_target_and_recount_renders_sql_for_its_source(engine, cli):
    train_in_memory().save("new.rules")
    train_in_memory(max_rules=3).save("old.rules")
    table = load_loans(engine)["table"]
    query = f"SELECT salary, score, job, owner, opened FROM {table}"
    result = cli("diff", "old.rules", "new.rules", "--db", engine.url, "--query", query, "--json")
    assert result.exit_code == 1
    assert "no actual outcomes" in result.stderr
    assert json.loads(result.stdout)
    assert f'FROM "{table}"' in id3gen.load("new.rules").recount(**load_loans(engine)).render("sql")


@parametrize_counting_engines
def test_scoring_creates_a_table_and_overwrites_only_with_replace(engine):
    small_rules, large_rules = train_in_memory(max_rules=2), train_in_memory()
    source_keywords = load_loans(engine)

    def fetch_predictions():
        rows = engine.fetch_rows("SELECT id, prediction FROM scored ORDER BY id")
        return [row["prediction"] for row in rows]

    assert small_rules.score_into("scored", **source_keywords) == len(generate_loans())
    with pytest.raises(id3gen.Id3genError, match="--replace"):
        large_rules.score_into("scored", **source_keywords)
    with pytest.raises(id3gen.Id3genError, match="the table that is scored"):
        large_rules.score_into(source_keywords["table"].upper(), **source_keywords, replace=True)
    assert fetch_predictions() == small_rules.predict(build_frame()).tolist()
    large_rules.score_into("scored", **source_keywords, replace=True)
    assert fetch_predictions() == large_rules.predict(build_frame()).tolist()
    engine.fetch_rows("DROP TABLE scored")


@parametrize_engines("sqlite", "postgres")
def test_scoring_failure_preserves_the_existing_table(engine, cli):
    train_in_memory().save("risk.rules")
    existing_table = engine.load_table({"marker": "integer"}, [{"marker": 7}])
    overflow = "abs(-9223372036854775807 - id / 1499)"
    query = f"SELECT *, {overflow} AS x FROM {load_loans(engine)['table']}"
    result = cli(
        "predict",
        "risk.rules",
        "--db",
        engine.url,
        "--query",
        query,
        "--into",
        existing_table,
        "--replace",
    )
    assert result.exit_code == 2
    assert engine.fetch_rows(f"SELECT * FROM {existing_table}") == [{"marker": 7}]


@parametrize_engines("sqlite")
def test_output_columns_do_not_shadow_input_columns(engine, cli):
    train_in_memory().save("risk.rules")
    query = f"SELECT *, 'input' AS rule FROM {load_loans(engine)['table']}"
    result = cli("predict", "risk.rules", "--db", engine.url, "--query", query, "--into", "both")
    assert result.stderr == "Scored 1,500 rows into both.\n"
    [row] = engine.fetch_rows("SELECT * FROM both LIMIT 1")
    assert (row["rule"], row["rule_2"][0]) == ("input", "R")


@parametrize_url_engines
def test_sqlalchemy_connection_returns_to_the_pool_unchanged(engine):
    sqlalchemy_engine = sqlalchemy.create_engine(engine.url, pool_size=1)
    table = load_loans(engine)["table"]
    rules = id3gen.train(sqlalchemy_engine, "risk", table=table, max_depth=1)
    assert repr(rules) == repr(train_in_memory(max_depth=1))
    assert f"-- Dialect: {engine.name}" in rules.render("sql")
    assert "5-fold" in rules.render("md")
    rules.score_into("by_engine", sqlalchemy_engine, table=table)
    with sqlalchemy_engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM by_engine WHERE id > 0")
    sqlalchemy_engine.dispose()
    assert len(engine.fetch_rows("SELECT id FROM by_engine")) == 1


@parametrize_engines("duckdb")
def test_training_on_a_duckdb_relation_drops_its_temporary_objects(engine):
    connection = get_db_argument(engine)
    list_tables_sql = "SELECT table_name FROM information_schema.tables"
    relation = connection.table(load_loans(engine)["table"]).filter("id < 900")
    initial_tables = engine.fetch_rows(list_tables_sql)
    rules = id3gen.train(relation, "risk", cv=2, max_depth=2)
    expected = train_in_memory(build_frame(generate_loans()[:900]), max_depth=2)
    assert rules.ruleset == expected.ruleset
    assert (
        rules.evaluate(relation).to_json()
        == expected.evaluate(build_frame(generate_loans()[:900])).to_json()
    )
    assert engine.fetch_rows(list_tables_sql) == initial_tables


@parametrize_engines("duckdb")
def test_scoring_leaves_the_callers_transaction_open(engine):
    source_keywords = load_loans(engine)
    engine.fetch_rows("BEGIN")
    engine.fetch_rows("CREATE TABLE pending AS SELECT 1 AS x")
    train_in_memory().score_into("pending_scores", **source_keywords)
    assert engine.fetch_rows("FROM pending") == [{"x": 1}]
    engine.fetch_rows("ROLLBACK")
    assert not [row for row in engine.fetch_rows("SHOW TABLES") if "pending" in row["name"]]


@parametrize_engines("spark")
def test_cli_reads_parquet_files_through_spark(engine, cli):
    assert engine.database.engine == "spark"  # so that its session is the active one
    path = Path("loans.parquet").absolute()
    pq.write_table(build_frame(), path)
    train_in_memory().save("risk.rules")
    result = cli("evaluate", "risk.rules", "--db", "spark://", "--table", f"parquet.`{path}`")
    assert (result.exit_code, result.stdout) == (0, cli("evaluate", "risk.rules", path).stdout)


@parametrize_engines("spark")
def test_spark_dataframe_stays_cached_after_training(engine):
    columns = ["job", "owner", "share", "risk"]
    frame = get_db_argument(engine).table(load_loans(engine)["table"]).select(columns).cache()
    options = {"weight": "share", "compact": True, "sample": 5000, "max_depth": 2}
    rules = id3gen.train(frame, "risk", **options)
    assert repr(rules) == repr(train_in_memory(build_frame().select(columns), **options))
    assert frame.storageLevel.useMemory
    assert not [row for row in engine.fetch_rows("SHOW VIEWS") if "id3gen" in row["viewName"]]


@parametrize_engines("spark")
@pytest.mark.spark_defaults
def test_spark_trains_on_many_blocks_and_releases_their_caches(engine, monkeypatch):
    spark = get_db_argument(engine)
    columns = ["salary", "job", "owner", "risk"]
    frame = spark.table(load_loans(engine)["table"]).select(columns).repartition(2)
    list_cached_ids = spark.sparkContext._jsc.getPersistentRDDs
    initial_ids = set(list_cached_ids())
    monkeypatch.setattr(executor_tasks, "CELLS_PER_BLOCK", 1)
    spark.conf.set(batch_setting := "spark.sql.execution.arrow.maxRecordsPerBatch", 200)
    try:
        rules = id3gen.train(frame, "risk", max_depth=2)
    finally:
        spark.conf.unset(batch_setting)
    assert repr(rules) == repr(train_in_memory(build_frame().select(columns), max_depth=2))
    assert set(list_cached_ids()) == initial_ids


def test_training_in_an_embedded_engine_does_not_import_pandas(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    create_sql = (
        "CREATE TABLE t AS SELECT 1 AS x, '$1,000' AS fee, 'a' AS y UNION SELECT 2, '$5', 'b'"
    )
    with closing(sqlite3.connect("t.sqlite")) as first, duckdb.connect("t.duckdb") as second:
        for connection in (first, second):
            connection.execute(create_sql)
    program = (
        "import sys, id3gen\n"
        "for name in ('sqlite', 'duckdb'):\n"
        "    id3gen.train(db=f'{name}:///t.{name}', table='t', target='y')\n"
        "print('pandas' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"


def test_training_does_not_modify_a_duckdb_file(cli):
    with duckdb.connect("loans.duckdb") as connection:
        connection.from_arrow(build_frame()).create("loans")
    initial_bytes = Path("loans.duckdb").read_bytes()
    result = cli("train", "--db", "duckdb:///loans.duckdb", "--table", "loans", "-t", "risk")
    assert result.stdout == repr(train_in_memory())
    assert Path("loans.duckdb").read_bytes() == initial_bytes


@parametrize_server_engines
def test_select_privilege_is_sufficient_and_its_absence_is_reported(engine, cli, monkeypatch):
    table, is_postgres = load_loans(engine)["table"], engine.name == "postgres"
    user = "analyst" if is_postgres else "analyst@localhost"
    engine.fetch_rows(
        f"CREATE USER {user} {'PASSWORD' if is_postgres else 'IDENTIFIED BY'} 'hunter2-7'"
    )
    engine.fetch_rows("CREATE SCHEMA bank")
    for name in ("bank.loans", "bank.secrets"):
        engine.fetch_rows(f"CREATE TABLE {name} AS SELECT * FROM {table}")
    if is_postgres:
        engine.fetch_rows("GRANT USAGE ON SCHEMA bank TO analyst")
    engine.fetch_rows(f"GRANT SELECT ON bank.loans TO {user}")
    monkeypatch.setenv("ID3GEN_DB_PASSWORD", "hunter2-7")
    database_name = "postgres" if is_postgres else "bank"
    url = str(sqlalchemy.make_url(engine.url).set(username="analyst", database=database_name))
    result = cli(
        "train", "--db", url, "--table", "bank.loans", "-t", "risk", "--cv", 2, "--max-depth", 2
    )
    # Each engine has its own folds, so the held-out metrics of the TRAINED line differ.
    assert re.sub(r', "held-out .*', "", result.stdout) == repr(train_in_memory(max_depth=2))
    denied_result = cli(
        "train", "--db", url, "--table", "bank.secrets", "-t", "risk", "-o", "risk.sql"
    )
    assert (denied_result.exit_code, "denied" in denied_result.stderr) == (2, True)
    assert "hunter2" not in result.stderr + denied_result.stderr
    assert not Path("risk.sql").exists()


@parametrize_url_engines
def test_rows_inserted_during_training_are_outside_the_snapshot(engine):
    if engine.name == "sqlite":
        engine.fetch_rows("PRAGMA journal_mode = WAL")
    table = engine.load_table(DATA_TYPES, generate_loans())

    def insert_row(stage, _fraction):
        if stage != "Reading":
            engine.fetch_rows(f"INSERT INTO {table} (job, risk) VALUES ('new', 'bad')")

    rules = id3gen.train(db=engine.url, table=table, target="risk", progress=insert_row)
    assert repr(rules) == repr(train_in_memory())


@parametrize_server_engines
def test_lost_connection_is_reported(engine, caplog):
    def kill_connection(stage, _fraction):
        if stage != "Binning":
            return
        if engine.name == "postgres":
            idle_sessions = "FROM pg_stat_activity WHERE state = 'idle in transaction'"
            engine.fetch_rows(f"SELECT pg_terminate_backend(pid, 5000) {idle_sessions}")
        else:
            [row] = engine.fetch_rows("SELECT MAX(id) AS id FROM information_schema.processlist")
            engine.fetch_rows(f"KILL {row['id']}")

    with pytest.raises(id3gen.Id3genError, match="lost the connection to"):
        id3gen.train(target="risk", progress=kill_connection, **load_loans(engine))
    assert not caplog.records


@parametrize_engines("sqlite")
@pytest.mark.parametrize(
    ("columns", "extra_flags", "message"),
    [
        ("*", ["--compact"], "Add --sample"),
        ("*", ["--weight", "salary"], "found a missing value"),
        ("*", ["--weight", "score"], "found -999"),
        ("job, risk AS other", [], "has no column 'risk'"),
        ("job, salary AS risk", [], "continuous"),
        ("job, NULL AS risk", [], "no row has a class"),
        ("'31/01/2024' || char(9) AS opened, risk", [], "SQL cannot read '31/01/2024"),
        ("job, CASE WHEN random() > 0 THEN risk END AS risk, random() % 9 AS x", [], "changed"),
    ],
)
def test_invalid_training_data_is_reported(engine, cli, columns, extra_flags, message):
    query = f"SELECT {columns} FROM {load_loans(engine)['table']}"
    result = cli("train", "--db", engine.url, "--query", query, "-t", "risk", *extra_flags)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a file"),
        (["a.csv", "--db", "sqlite:///a.db"], "not both"),
        (["--db", "sqlite:///a.db"], "--table NAME or --query SQL"),
        (["a.csv", "--query", "SELECT 1"], "--query needs --db"),
        (["--db", "sqlite:///a.db", "--table", "t"], "no database file a.db"),
        (["sqlite://me:hunter2@/a.db"], "goes after --db"),
    ],
)
def test_incomplete_or_conflicting_source_arguments_are_rejected(cli, arguments, message):
    result = cli("train", *arguments, "-t", "risk")
    assert result.exit_code == 2
    assert message in result.stderr
    assert "hunter2" not in result.stderr


def test_scoring_does_not_create_a_missing_database_file(cli):
    train_in_memory().save("risk.rules")
    result = cli("predict", "risk.rules", "--db", "sqlite:///a.db", "--table", "t", "--into", "u")
    assert (result.exit_code, Path("a.db").exists()) == (2, False)
