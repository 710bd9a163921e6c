"""SQL gives the answer of `predict` on each storage type, with and without a schema."""

import csv
import datetime
import os
import random
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy
from engines import parametrize_engines
from generated import render_sql
from typed_tables import SCHEMA_ENGINES, fetch_predictions, list_schemas

import id3gen
from id3gen.database.connection import DatabaseError
from id3gen.rules.text_parser import parse_rules

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")

ENGINES = (*SCHEMA_ENGINES, "clickhouse", "trino")
INCLUDES_SPARK = os.environ.get("ID3GEN_SPARK_MATRIX") == "1"
"""Spark plans the matrix's query slowly, so by default it runs only its CSV loader."""


class Storage(NamedTuple):
    """Three values of a column x, as SQL and as the text that `predict` reads."""

    conditions: tuple[str, str]
    column_type: str
    literals: tuple[str, str, str]
    texts: tuple[str, str, str]
    engines: tuple[str, ...] = ENGINES

    @property
    def rule_text(self):
        first, second = self.conditions
        return (
            f"IF {first} THEN y = first\nIF {second} THEN y = second\n"
            "IF x IS MISSING THEN y = absent\nELSE y = other"
        )


def list_flag_storages(conditions, true_text, false_text):
    texts = true_text, false_text, ""
    return [
        Storage(conditions, "BOOLEAN", ("TRUE", "FALSE", "NULL"), texts),
        *(
            Storage(conditions, column_type, ("1", "0", "NULL"), texts)
            for column_type in ("INT", "DECIMAL(1)", "DECIMAL(3, 2)", "DOUBLE")
        ),
        Storage(conditions, "BIT", ("'1'", "'0'", "NULL"), texts, ("duckdb", "postgres")),
        Storage(conditions, "BIT(1)", ("1", "0", "NULL"), texts, ("mysql",)),
        Storage(conditions, "VARCHAR(40)", (f"'{true_text}'", f"'{false_text}'", "''"), texts),
    ]


def build_text_storage(conditions, *texts, column_type="VARCHAR(40)", engines=ENGINES):
    return Storage(conditions, column_type, tuple(f"'{text}'" for text in texts), texts, engines)


CODES = 'x IN ("02", "03", "007")', 'x IN ("10", a)'
FRACTIONS = 'x IN ("1.50", "2.50")', 'x = "0.1"'
NUMBERS = "x < 2.5", "x >= 3"
DATES = "x <= 2024-01-05", "x > 2024-01-05"
ZONED_TIMES = "2024-01-06 00:30:00+01:00", "2024-01-05 23:30:00-05:00", "2024-01-05 23:59:59+00:00"
LOCAL_TIMES = "2024-01-05 23:59:59", "2024-01-06 00:00:00", "2024-01-05 00:00:00"
STORAGES = [
    *list_flag_storages(("x = yes", "x = no"), "yes", "no"),
    *list_flag_storages(('x IN (Y, unknown)', "x = N"), "Y", "N"),
    *list_flag_storages(("x = t", "x = maybe"), "t", "f")[:1],
    *list_flag_storages(('x = "1"', 'x = "0"'), "1", "0"),
    *list_flag_storages(("x = true", "x = false"), "true", "false"),
    *(
        Storage(CODES, column_type, literals, texts)
        for column_type in ("INT", "DECIMAL(9, 2)", "DOUBLE")
        for literals, texts in [
            (("2", "10", "100"), ("02", "10", "100")),
            (("7", "3", "NULL"), ("007", "03", "")),
        ]
    ),
    build_text_storage(CODES, "02", "10", "2"),
    *(
        Storage(FRACTIONS, column_type, ("1.5", "0.1", "15"), ("1.50", "0.1", "15"))
        for column_type in ("DECIMAL(9, 3)", "DOUBLE")
    ),
    *(
        build_text_storage(("x = ab", "x = c"), "ab  ", "c", " ", column_type=column_type)
        for column_type in ("CHAR(5)", "VARCHAR(40)")
    ),
    Storage(NUMBERS, "INT", ("2", "3", "NULL"), ("2", "3", "")),
    *(
        Storage(NUMBERS, column_type, ("2.4", "3", "2.5"), ("2.4", "3", "2.5"))
        for column_type in ("DECIMAL(9, 2)", "DECIMAL(38, 22)", "DOUBLE")
    ),
    build_text_storage(NUMBERS, "2.4", "10", ""),
    build_text_storage(NUMBERS, "2.4", "10", "", column_type="REAL", engines=("sqlite",)),
    Storage(
        NUMBERS, "DOUBLE", ("2", "3", "CAST('NaN' AS FLOAT)"), ("2", "3", "NaN"),
        ("duckdb", "postgres", "spark"),
    ),
    Storage(DATES, "DATE", ("'2024-01-05'", "'2024-01-06'", "NULL"), (*LOCAL_TIMES[:2], "")),
    build_text_storage(DATES, "2024-01-05", "2024-01-06", ""),
    build_text_storage(DATES, *LOCAL_TIMES, column_type="TIMESTAMP"),
    build_text_storage(DATES, *ZONED_TIMES),
    build_text_storage(
        DATES, "2024-01-06 00:30:00+01", "2024-01-05T23:30:00-0500", "2024-01-05T23:30:00Z",
        engines=("sqlite", "duckdb", "postgres", "mysql", "clickhouse", "spark"),
    ),
    build_text_storage(
        DATES, *ZONED_TIMES, column_type="TIMESTAMP WITH TIME ZONE",
        engines=("duckdb", "postgres", "clickhouse", "trino"),
    ),
]  # fmt: skip
TYPE_NAMES = {
    "postgres": {"DOUBLE": "DOUBLE PRECISION"},
    "mysql": {"TIMESTAMP": "DATETIME"},
    "spark": {"VARCHAR(40)": "STRING"},
    "clickhouse": {"TIMESTAMP WITH TIME ZONE": "DateTime('Asia/Tokyo')"},
}


@contextmanager
def set_session_time_zone(engine):
    """Use a zone in which the dates of `ZONED_TIMES` differ from those in UTC."""
    has_setting = engine.name in ("duckdb", "postgres")
    if has_setting:
        engine.fetch_rows("SET TimeZone = 'Asia/Tokyo'")
    try:
        yield
    finally:
        if has_setting:
            engine.fetch_rows("RESET TimeZone")


def create_storage_table(engine, storages):
    """Create a table with the column `x<index>` for each of `storages`."""
    type_names = TYPE_NAMES.get(engine.name, {})
    types = [type_names.get(storage.column_type, storage.column_type) for storage in storages]
    if engine.name == "clickhouse":
        types = [f"Nullable({name})" for name in types]
    table = engine.create_table(
        ", ".join(["id INT", *(f"x{index} {name}" for index, name in enumerate(types))])
    )
    rows = []
    for row_index in range(3):
        literals = [storage.literals[row_index] for storage in storages]
        if engine.name in ("spark", "trino"):
            literals = list(map("CAST({} AS {})".format, literals, types, strict=True))
        rows.append(f"({row_index}, {', '.join(literals)})")
    engine.fetch_rows(f"INSERT INTO {table} VALUES {', '.join(rows)}")
    return table


@parametrize_engines(*(name for name in ENGINES if name != "spark" or INCLUDES_SPARK))
def test_each_data_type_in_each_storage_type(engine):
    storages = [storage for storage in STORAGES if engine.name in storage.engines]
    table = create_storage_table(engine, storages)
    for schema in list_schemas(engine, table):
        expressions = [
            render_sql(
                parse_rules(storage.rule_text),
                engine.name,
                form="expression",
                rename={"x": f"x{index}"},
                schema=schema,
            )
            + f" AS y{index}"
            for index, storage in enumerate(storages)
        ]
        with set_session_time_zone(engine):
            rows = engine.fetch_rows(f"SELECT {', '.join(expressions)} FROM {table} ORDER BY id")
        differences = [
            (storage, actual)
            for index, storage in enumerate(storages)
            if (actual := [row[f"y{index}"] for row in rows]) != predict_texts(storage)
        ]
        assert differences == [], f"with a schema: {schema is not None}"


@cache
def predict_texts(storage):
    predictions = id3gen.loads(storage.rule_text).predict(pd.DataFrame({"x": storage.texts}))
    assert predictions[0] == "first"
    return list(predictions)


@pytest.mark.parametrize(
    ("conditions", "values"),
    [
        (("x IN (Y, unknown)", "x = N"), pa.array([True, False, None])),
        (("x = t", "x = f"), pa.array([b"\x01", b"\x00", None])),
        (("x = true", "x = false"), pa.array([b"\x01", b"\x00", None])),
        (("x = true", "x = false"), pa.array([Decimal("1.00"), Decimal("0.00"), None])),
        (CODES, pa.array([2, 10, None])),
        (CODES, pa.array([7.0, 10.0, None]).dictionary_encode()),
        (FRACTIONS, pa.array([1.5, 0.1, None], pa.float32())),
        (("x <= 0.1", "x >= 0.7"), pa.array([0.1, 0.7, None], pa.float32())),
        (
            DATES,
            pa.array(
                [*map(datetime.datetime.fromisoformat, ZONED_TIMES[:2]), None],
                pa.timestamp("us", "Asia/Tokyo"),
            ),
        ),
        (DATES, pa.array(["Jan 6, 2024 12:30 AM +01:00", "Jan 5, 2024 11:30 PM -0500", None])),
    ],
)
def test_predict_reads_typed_values(conditions, values, tmp_path):
    rules = id3gen.loads(Storage(conditions, "", (), ()).rule_text)
    pq.write_table(pa.table({"x": values}), tmp_path / "rows.parquet")
    for data in tmp_path / "rows.parquet", pd.read_parquet(tmp_path / "rows.parquet"):
        assert list(rules.predict(data)) == ["first", "second", "absent"]


AMBIGUOUS_RULE_TEXT = 'IF x = "01" THEN y = a\nIF x IN ("1", "2") THEN y = b\nELSE y = c'


def test_predict_rejects_a_number_that_fits_two_categories():
    rules = id3gen.loads(AMBIGUOUS_RULE_TEXT)
    assert list(rules.predict(pd.DataFrame({"x": [2, 3]}))) == ["b", "c"]
    with pytest.raises(id3gen.Id3genError, match=r"column 'x'.* 1 could be '1' or '01'"):
        rules.predict(pd.DataFrame({"x": [2, 1]}))


def write_applications(path):
    """Write a CSV file whose flags and codes a loader stores as booleans and integers."""
    rng, rows = random.Random(1), []
    for index in range(400):
        owner, married, region = rng.choice("tf"), rng.choice(["yes", "no"]), rng.randint(1, 12)
        insured, income = rng.choice("YN"), rng.choice(["", *range(10, 90)])
        is_good = (owner == "t" and region % 3) or (married == "no") == (insured == "N")
        label = "good" if is_good and (income or 0) < 70 else "bad"
        rows.append([index, owner, married, insured, f"{region:02}", income, label])
    with path.open("w", newline="") as file:
        header = ["id", "Owner", "Married", "Insured", "Region", "Income", "y"]
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


@pytest.fixture(scope="module")
def applications(tmp_path_factory):
    """The CSV file's path, the rules trained on it, and their predictions for it."""
    path = tmp_path_factory.mktemp("stored") / "applications.csv"
    write_applications(path)
    rules = id3gen.train(path, "y", classic=True)
    assert len(rules.ruleset.inputs) == 5
    return path, rules.ruleset, list(rules.predict(path))


def load_csv(engine, path):
    """Load `path` with the engine's CSV loader into a new table, and return the table's name."""
    sources = {"duckdb": f"read_csv('{path}')", "clickhouse": f"file('{path}', CSVWithNames)"}
    if engine.name in sources:
        suffix = "ENGINE = Memory" if engine.name == "clickhouse" else ""
        engine.fetch_rows(
            f"CREATE TABLE loaded_csv {suffix} AS SELECT * FROM {sources[engine.name]}"
        )
        return "loaded_csv"
    if engine.name == "spark":
        frame = engine.database.connection.read.csv(str(path), header=True, inferSchema=True)
        frame.createTempView("loaded_csv")
        return "loaded_csv"
    flag_type = "BOOLEAN" if engine.name != "mysql" else "CHAR(3)"
    table = engine.create_table(
        f"id INT, Owner {flag_type}, Married {flag_type}, Insured {flag_type}, "
        f"Region INT, Income {'INT' if engine.name != 'mysql' else 'VARCHAR(9)'}, y TEXT"
    )
    if engine.name == "postgres":
        statement = f"COPY {table} FROM STDIN (FORMAT csv, HEADER)"
        with engine.database.connection.cursor().copy(statement) as copy:
            copy.write(path.read_bytes())
    elif engine.name == "mysql":
        engine.fetch_rows("SET GLOBAL local_infile = 1")
        options = {"poolclass": sqlalchemy.NullPool, "connect_args": {"local_infile": True}}
        with sqlalchemy.create_engine(engine.url, **options).begin() as session:
            session.exec_driver_sql(
                f"LOAD DATA LOCAL INFILE '{path}' INTO TABLE {table} "
                "FIELDS TERMINATED BY ',' IGNORE 1 LINES"
            )
    else:  # The `.import` command of SQLite's shell binds each cell as text.
        _, *rows = csv.reader(path.read_text().splitlines())
        values = ", ".join(f"({', '.join(map(repr, row))})" for row in rows)
        engine.fetch_rows(f"INSERT INTO {table} VALUES {values}")
    return table


@parametrize_engines(*SCHEMA_ENGINES, "clickhouse")
def test_table_from_the_engines_csv_loader(engine, applications):
    path, ruleset, expected = applications
    table = load_csv(engine, path)
    options = {"select": ["prediction"]} if engine.name == "spark" else {}
    for schema in list_schemas(engine, table):
        assert fetch_predictions(engine, ruleset, table, schema=schema, **options) == expected


@parametrize_engines("sqlite", "postgres", "mysql")
def test_table_from_to_sql(engine, applications):
    path, ruleset, expected = applications
    frame = pd.read_csv(path, true_values=["t", "yes", "Y"], false_values=["f", "no", "N"])
    assert list(id3gen.Rules(ruleset).predict(frame)) == expected
    sqlalchemy_engine = sqlalchemy.create_engine(engine.url, poolclass=sqlalchemy.NullPool)
    frame.to_sql("loaded_frame", sqlalchemy_engine, index=False, method="multi")
    for schema in list_schemas(engine, "loaded_frame"):
        assert fetch_predictions(engine, ruleset, "loaded_frame", schema=schema) == expected


@parametrize_engines("postgres")
@pytest.mark.parametrize("options", [{}, {"keep": ["id"]}, {"form": "flat"}])
def test_postgres_finds_a_column_in_either_case_and_fails_without_it(engine, options):
    ruleset = parse_rules("IF Salary < 5 THEN y = low\nELSE y = high")
    for columns, values in [
        ("Salary INT", "1"),
        ('"Salary" INT', "1"),
        ('"Salary" INT, salary INT', "1, 9"),
    ]:
        table = engine.create_table(f"id INT, {columns}")
        engine.fetch_rows(f"INSERT INTO {table} VALUES (0, {values})")
        assert fetch_predictions(engine, ruleset, table, **options) == ["low"]
    with pytest.raises(DatabaseError, match="no column Salary"):
        fetch_predictions(engine, ruleset, engine.create_table("id INT"), **options)


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "clickhouse")
def test_view_replaces_the_previous_one(engine):
    table = engine.load_table({"id": "integer", "X": "number"}, [{"id": 0, "X": 1.0}])
    for threshold, expected in (5, "low"), (0, "high"):
        ruleset = parse_rules(f"IF X < {threshold} THEN y = low\nELSE y = high")
        sql = render_sql(ruleset, engine.name, table=table, form="view", replace_view=True)
        for statement in sql.split(";\n"):
            engine.fetch_rows(statement)
        rows = engine.fetch_rows(f"SELECT prediction FROM {table}_scored")
        assert rows == [{"prediction": expected}]
