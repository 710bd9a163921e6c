"""`--into --replace` destroys neither its input nor anything that depends on the output table."""

from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
import sqlalchemy
from engines import parametrize_engines
from loans import get_db_argument, parametrize_counting_engines

import id3gen
from id3gen.database.connection import DatabaseError

RULES = "IF x < 5 THEN y = low\nIF x >= 5 THEN y = high\n"
parametrize_transactional_engines = parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
_scenario_numbers = count(1)


class Scenario:
    """The input `{source}` and the earlier output `{out}`. `{n}` makes other names unique."""

    def __init__(self, engine):
        number = next(_scenario_numbers)
        self.engine, self.out = engine, f"out_{number}"
        self.names = {"n": number, "out": self.out, "source": f"source_{number}"}
        self.names |= {"OUT": self.out.upper(), "quoted": engine.quote_name(self.out)}
        self.names["schema"] = {"postgres": "public", "mysql": "test", "spark": "default"}.get(
            engine.name, "main"
        )
        self.execute("CREATE TABLE {source} AS SELECT 1 AS id, 2 AS x UNION ALL SELECT 2, 7")
        self.score(table="{source}")

    def execute(self, *statements):
        return [self.engine.database.execute(sql.format(**self.names)).rows for sql in statements][
            -1
        ]

    def score(self, query=None, *, table=None, into="{out}", rules=RULES, db=None, **options):
        source = {"table": table} if table else {"query": query}
        source = {key: sql.format(**self.names) for key, sql in source.items()}
        db = get_db_argument(self.engine) if db is None else db
        into = into.format(**self.names)
        return id3gen.loads(rules).score_into(into, db, replace=True, **source, **options)

    def fetch_predictions(self, table="{out}"):
        return self.execute(f"SELECT id, prediction FROM {table} ORDER BY id")

    def assert_refused(self, message, *arguments, **options):
        with pytest.raises(id3gen.Id3genError, match=message.format(**self.names)):
            self.score(*arguments, **options)
        self.assert_unchanged()

    def assert_unchanged(self):
        assert self.fetch_predictions() == [(1, "low"), (2, "high")]
        catalog_sql = {"sqlite": "SELECT name FROM sqlite_master", "spark": "SHOW TABLES"}.get(
            self.engine.name, "SELECT table_name FROM information_schema.tables"
        )
        assert "id3gen_" not in str(self.execute(catalog_sql))


@pytest.fixture
def scenario(engine):
    return Scenario(engine)


@parametrize_counting_engines
def test_input_that_reads_the_output_is_refused(engine, scenario):
    scenario.execute(
        "CREATE VIEW inner_{n} AS SELECT id, x FROM {out}",
        "CREATE VIEW outer_{n} AS SELECT * FROM inner_{n}",
    )
    queries = [
        "SELECT id, x FROM {out} WHERE 1 = 0",
        "SELECT id, x FROM {schema}.{quoted} -- comment",
        "SELECT s.* FROM {source} s LEFT JOIN {out} o ON o.id = s.id",
        "SELECT * FROM {source} WHERE id IN (SELECT id FROM {out})",
        "SELECT id, (SELECT COUNT(*) FROM {out}) AS x FROM {source}",
        "WITH {out} AS (SELECT id, x FROM {schema}.{out}) SELECT * FROM {out}",
        "SELECT * FROM {source} UNION ALL SELECT * FROM outer_{n}",
    ]
    if engine.name != "mysql":  # where table names are case-sensitive
        queries.append("SELECT id, x FROM {OUT}")
    if engine.name != "sqlite":  # where this is a circular reference
        queries.append("WITH {out} AS (SELECT id, x FROM {out}) SELECT * FROM {out}")
    sources = [{"query": query} for query in queries]
    for source in [*sources, {"table": "outer_{n}"}, {"table": "{schema}.{out}"}]:
        with pytest.raises(id3gen.Id3genError, match="the table that is scored"):
            scenario.score(**source)
    scenario.assert_unchanged()
    assert scenario.execute("SELECT COUNT(*) FROM outer_{n}") == [(2,)]


@parametrize_counting_engines
def test_other_uses_of_the_output_name_are_accepted(engine, scenario):
    for query in [
        "SELECT id, x, '{out}' AS {out} FROM {source} {out} /* FROM {out} */",
        "WITH {out} AS (SELECT * FROM {source}) SELECT * FROM {out}",
    ]:
        assert scenario.score(query) == 2
    if engine.name != "sqlite":
        scenario.execute(
            "CREATE SCHEMA other_{n}",
            "CREATE TABLE other_{n}.{out} AS SELECT 3 AS id, 9 AS x",
        )
        scenario.score(table="other_{n}.{out}")
        assert scenario.fetch_predictions() == [(3, "high")]
        scenario.score(table="{out}", into="other_{n}.{out}")
        assert scenario.fetch_predictions("other_{n}.{out}") == [(3, "high")]


@parametrize_engines("sqlite")
def test_attached_table_of_the_same_name_is_another_table(engine, scenario):
    scenario.execute(
        "ATTACH ':memory:' AS other", "CREATE TABLE other.{out} AS SELECT 3 AS id, 9 AS x"
    )
    db = sqlalchemy.create_engine("sqlite://", creator=lambda: engine.database.connection)
    scenario.assert_refused("is scored", "SELECT id, x FROM {out}", db=db)
    scenario.score(table="other.{out}", db=db)
    assert scenario.fetch_predictions() == [(3, "high")]
    scenario.execute("DETACH other")


@parametrize_counting_engines
def test_dependent_view_is_kept_or_named(engine, scenario):
    scenario.execute("CREATE VIEW report_{n} AS SELECT * FROM {out}")
    scenario.assert_refused("lack id.*view report_{n}", "SELECT x FROM {source}")
    scenario.assert_refused("not a base table", table="{source}", into="report_{n}")
    scenario.score("SELECT * FROM {source} WHERE id = 2")
    assert scenario.fetch_predictions("report_{n}") == [(2, "high")]


@parametrize_transactional_engines
@pytest.mark.parametrize("uses_pool", [False, True])
def test_index_is_kept_or_named(engine, scenario, uses_pool):
    db = sqlalchemy.create_engine(engine.url) if uses_pool and engine.url else None
    scenario.execute("CREATE UNIQUE INDEX by_id_{n} ON {out} (id)")
    scenario.assert_refused("add .*index by_id_{n}", table="{source}", fingerprint=True, db=db)
    duplicates = "SELECT * FROM {source} UNION ALL SELECT * FROM {source}"
    scenario.assert_refused("(?i)unique|duplicate", duplicates, db=db)
    scenario.score("SELECT x, id FROM {source}", rules=RULES.replace("high", "very_high"), db=db)
    assert scenario.fetch_predictions() == [(1, "low"), (2, "very_high")]
    with pytest.raises(DatabaseError, match=r"(?i)unique|duplicate"):
        scenario.execute("INSERT INTO {out} SELECT * FROM {out}")
    if db:
        db.dispose()


@parametrize_engines("duckdb", "postgres", "mysql")
def test_column_type_that_would_round_values_is_refused(engine, scenario):
    scenario.execute("CREATE INDEX by_id_{n} ON {out} (id)")
    scenario.assert_refused("column x has the type", "SELECT id, x + 0.25 AS x FROM {source}")


@parametrize_engines("postgres")
def test_column_type_that_cannot_hold_the_values_is_refused(engine, scenario):
    scenario.execute("CREATE INDEX by_id_{n} ON {out} (id)")
    scenario.assert_refused("column id has the type", "SELECT id::text AS id, x FROM {source}")


@parametrize_transactional_engines
def test_constraints_are_named_and_foreign_keys_do_not_cascade(engine, scenario):
    action = "" if engine.name == "duckdb" else "ON DELETE CASCADE"
    scenario.execute("CREATE TABLE parent_{n} (id INTEGER PRIMARY KEY)")
    scenario.assert_refused("(?i)primary|pkey", table="{source}", into="parent_{n}")
    scenario.execute(
        "CREATE TABLE child_{n} (id INTEGER, FOREIGN KEY (id) REFERENCES parent_{n} (id) "
        f"{action})"
    )
    scenario.assert_refused("foreign key of child_{n}", table="{source}", into="parent_{n}")


@parametrize_engines("sqlite")
def test_trigger_is_kept_and_cannot_discard_rows(engine, scenario):
    scenario.execute(
        "CREATE TRIGGER skip_{n} BEFORE INSERT ON {out} WHEN new.id = 1 "
        "BEGIN SELECT RAISE(IGNORE); END"
    )
    scenario.assert_refused("trigger skip_{n}", "SELECT x FROM {source}")
    scenario.assert_refused("1 rows instead of 2", table="{source}")


@parametrize_engines("postgres")
def test_postgres_grants_are_kept_or_named(engine, scenario):
    scenario.execute("CREATE ROLE reader_{n}", "GRANT SELECT ON {out} TO reader_{n}")
    scenario.assert_refused("grants .*reader_{n}=r", "SELECT x FROM {source}")
    scenario.score(table="{source}")
    assert scenario.execute("SELECT has_table_privilege('reader_{n}', '{out}', 'SELECT')")[0][0]


@parametrize_engines("postgres")
def test_postgres_deferred_constraint_failure_is_reported(engine, scenario):
    scenario.execute("ALTER TABLE {out} ADD UNIQUE (id) DEFERRABLE INITIALLY DEFERRED")
    scenario.assert_refused("duplicate key", "SELECT 1 AS id, x FROM {source}")


@parametrize_engines("duckdb", "postgres", "mysql")
def test_function_that_reads_the_output_is_refused(engine, scenario):
    definitions = {
        "duckdb": "() AS (SELECT MAX(x) FROM {out})",
        "postgres": "() RETURNS int LANGUAGE plpgsql "
        "AS 'BEGIN RETURN (SELECT MAX(x) FROM {out}); END'",
        "mysql": "() RETURNS INT READS SQL DATA RETURN (SELECT MAX(x) FROM {out})",
    }
    scenario.execute("CREATE FUNCTION max_x_{n}" + definitions[engine.name])
    query = "SELECT id, max_x_{n}() AS x FROM {source}"
    scenario.assert_refused("is scored|stored function max_x_{n}", query)


@parametrize_engines("mysql")
def test_mysql_refuses_what_it_cannot_inspect_and_keeps_grants(engine, scenario):
    scenario.assert_refused("cannot be parsed", "SELECT 1 AS x FROM {source} /*! , {out} */")
    scenario.execute(
        "CREATE DATABASE private_{n}",
        "CREATE VIEW private_{n}.hidden AS SELECT id, x FROM {out}",
        "CREATE USER reader_{n}@localhost",
        "GRANT SELECT ON private_{n}.hidden TO reader_{n}@localhost",
        "GRANT SELECT ON {out} TO reader_{n}@localhost",
    )
    url = engine.url.replace("root@", "reader_{n}@".format(**scenario.names))
    scenario.assert_refused("SHOW VIEW", table="private_{n}.hidden", db=url)
    scenario.execute("DROP DATABASE private_{n}")
    scenario.score("SELECT x FROM {source}")
    assert scenario.out in str(scenario.execute("SHOW GRANTS FOR reader_{n}@localhost"))


@parametrize_engines("mysql")
def test_mysql_delete_does_not_cascade_to_a_hidden_table(engine, scenario):
    scenario.execute(
        "ALTER TABLE {out} MODIFY id BIGINT, ADD PRIMARY KEY (id), "
        "MODIFY prediction VARCHAR(20) COLLATE utf8mb4_unicode_ci",
        "CREATE DATABASE private_{n}",
        "CREATE TABLE private_{n}.notes "
        "(id BIGINT, FOREIGN KEY (id) REFERENCES test.{out} (id) ON DELETE CASCADE) SELECT 1 AS id",
        "CREATE USER writer_{n}@localhost",
        "GRANT ALL ON test.* TO writer_{n}@localhost",
    )
    url = engine.url.replace("root@", "writer_{n}@".format(**scenario.names))
    assert scenario.score(table="{source}", db=url) == 2
    assert scenario.execute("SELECT id FROM private_{n}.notes") == [(1,)]


@parametrize_engines("mysql")
def test_indexed_table_without_transactions_is_refused(engine, scenario):
    scenario.execute("ALTER TABLE {out} ENGINE = MyISAM, ADD INDEX by_id (id)")
    scenario.assert_refused("MyISAM has no transactions.*index by_id", table="{source}")


@parametrize_engines("duckdb")
def test_duckdb_relation_and_open_transaction(engine, scenario):
    connection = get_db_argument(engine)
    rules, relation = id3gen.loads(RULES), connection.table(scenario.out).select("id, x")
    with pytest.raises(id3gen.Id3genError, match="is scored"):
        rules.score_into(scenario.out, relation, replace=True)
    assert rules.score_into(scenario.out, connection.sql("SELECT 3 id, 9 x"), replace=True) == 1
    scenario.score(table="{source}")
    [[explain_output]] = scenario.execute("SELECT current_setting('explain_output')")
    assert explain_output.lower() == "physical_only"
    scenario.execute("CREATE UNIQUE INDEX by_id_{n} ON {out} (id)", "BEGIN")
    scenario.score("SELECT * FROM {source} WHERE id = 2")
    assert scenario.fetch_predictions() == [(2, "high")]
    scenario.execute("ROLLBACK", "BEGIN")
    with pytest.raises(DatabaseError):
        scenario.score("SELECT 1 AS id, x FROM {source}")
    with suppress(DatabaseError):
        scenario.execute("COMMIT")
    scenario.assert_unchanged()


@parametrize_engines("duckdb")
def test_duckdb_temporary_output_table(engine, scenario):
    scenario.execute("CREATE TEMP TABLE scratch_{n} (x INTEGER)")
    scenario.score(table="{source}", into="scratch_{n}")
    assert scenario.fetch_predictions("temp.scratch_{n}") == [(1, "low"), (2, "high")]


@parametrize_transactional_engines
def test_output_name_with_special_characters(engine, scenario):
    into = '"Out {n}.it\'s"'
    for query in ("SELECT * FROM {source}", "SELECT * FROM {source}", "SELECT x FROM {source}"):
        assert scenario.score(query, into=into) == 2
    table_sql = engine.quote_name("Out {n}.it's".format(**scenario.names))
    scenario.assert_refused("is scored", f"SELECT x FROM {table_sql}", into=into)


@parametrize_engines("spark")
def test_spark_frames_paths_and_partitioning(engine, scenario):
    frame = get_db_argument(engine).table(scenario.out).select("id", "x")
    with pytest.raises(id3gen.Id3genError, match="is scored"):
        id3gen.loads(RULES).score_into(scenario.out, frame, replace=True)
    directory = frame.inputFiles()[0].rpartition("/")[0]
    scenario.assert_refused("is scored", f"SELECT id, x FROM parquet.`{directory}`")
    scenario.execute("CREATE TABLE parts_{n} USING parquet PARTITIONED BY (id) AS FROM {out}")
    scenario.assert_refused("its partitioning", table="{source}", into="parts_{n}")


@parametrize_engines("spark")
def test_spark_restores_the_table_if_the_second_rename_fails(engine, scenario, monkeypatch):
    spark = get_db_argument(engine)
    run_sql, rename_numbers = spark.sql, count(1)

    def fail_second_rename(sql):
        if "RENAME TO" in sql and next(rename_numbers) == 2:
            raise OSError("rename failed")
        return run_sql(sql)

    monkeypatch.setattr(spark, "sql", fail_second_rename)
    scenario.assert_refused("rename failed", "SELECT * FROM {source} WHERE id = 2")


@parametrize_engines("sqlite")
def test_cli_refuses_a_query_that_reads_the_output(engine, scenario, cli):
    Path("y.rules").write_text(RULES)
    flags = ["--query", f"SELECT x FROM {scenario.out}", "--into", scenario.out, "--replace"]
    result = cli("predict", "y.rules", "--db", engine.url, *flags)
    assert result.exit_code == 2
    assert "would replace the table that is scored" in result.stderr
    scenario.assert_unchanged()
