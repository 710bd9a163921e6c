"""SQL reads each of Trino's storage types correctly, with and without the table's schema."""

import pytest
from engines import parametrize_engines

import id3gen
from id3gen.database.connection import DatabaseError

NUMBER_RULES = "IF x <= 0.5 THEN y = a\nIF x > 0.5 THEN y = b\nELSE y = c"
DATE_RULES = "IF x <= 2024-01-05 THEN y = a\nIF x > 2024-01-05 THEN y = b\nELSE y = c"
CODE_RULES = 'IF x = "02" THEN y = a\nIF x = "1234567" THEN y = b\nELSE y = c'
WORD_RULES = "IF x = yes THEN y = a\nIF x = no THEN y = b\nELSE y = c"
FLAG_RULES = "COLUMN x: boolean\nIF x = true THEN y = a\nIF x = false THEN y = b\nELSE y = c"
FRACTION_RULES = 'IF x = "0.50" THEN y = a\nIF x = "10.00" THEN y = b\nELSE y = c'
ZONED_TIMES = ("'2024-01-06 01:00:00+05:30'", "'2024-01-05 23:00:00-05:00'", "NULL")

CASES = [
    (NUMBER_RULES, "DOUBLE", ("0.5", "infinity()", "nan()")),
    (NUMBER_RULES, "REAL", ("0.5", "0.75", "nan()")),
    (NUMBER_RULES, "DECIMAL(9, 2)", ("0.5", "0.51", "NULL")),
    (NUMBER_RULES, "BOOLEAN", ("FALSE", "TRUE", "NULL")),
    (NUMBER_RULES, "VARCHAR(5)", ("'0.5'", "'1'", "''")),
    (DATE_RULES, "TIMESTAMP(3)", ("'2024-01-05 23:59:59'", "'2024-01-06 00:00:00'", "NULL")),
    (DATE_RULES, "TIMESTAMP(3) WITH TIME ZONE", ZONED_TIMES),
    (DATE_RULES, "VARCHAR", ZONED_TIMES),
    (CODE_RULES, "BIGINT", ("2", "1234567", "3")),
    (CODE_RULES, "DOUBLE", ("2", "1234567", "nan()")),
    (CODE_RULES, "CHAR(9)", ("'02'", "'1234567'", "'2'")),
    (FRACTION_RULES, "DECIMAL(9, 3)", ("0.5", "10", "100")),
    (WORD_RULES, "BOOLEAN", ("TRUE", "FALSE", "NULL")),
    (WORD_RULES, "CHAR(5)", ("'yes'", "'no'", "'maybe'")),
    (WORD_RULES, "CHAR(5)", ("'YES'", "'No'", "NULL")),
    (FLAG_RULES, "DOUBLE", ("1", "0", "NULL")),
    (FLAG_RULES, "DECIMAL(3, 2)", ("1", "0", "NULL")),
]


@parametrize_engines("trino")
@pytest.mark.parametrize(("rule_text", "column_type", "values"), CASES, ids=range(len(CASES)))
def test_storage_type(engine, rule_text, column_type, values):
    table = engine.create_table(f"id INT, x {column_type}")
    rows = (f"({index}, CAST({value} AS {column_type}))" for index, value in enumerate(values))
    engine.fetch_rows(f"INSERT INTO {table} VALUES {', '.join(rows)}")
    for options in {"dialect": "trino"}, {"schema": engine.url}:
        sql = id3gen.loads(rule_text).render("sql", table=table, **options)
        results = sorted(engine.fetch_rows(sql), key=lambda row: row["id"])
        assert [row["prediction"] for row in results] == ["a", "b", "c"], sql
    assert f'"x" {column_type.lower().replace(", ", ",")}' in sql.replace(", ", ",")


@parametrize_engines("trino")
def test_number_in_a_char_column_fails_the_query(engine):
    sql = id3gen.loads(NUMBER_RULES).render(
        "sql", dialect="trino", table=engine.create_table("x CHAR(5)")
    )
    with pytest.raises(DatabaseError, match="Cannot cast char"):
        engine.fetch_rows(sql)


@parametrize_engines("trino")
def test_verify_checks_the_header_and_the_rows_of_a_table(engine, tmp_path):
    rules, path = id3gen.loads(DATE_RULES), tmp_path / "risk.sql"
    table = engine.create_table("x TIMESTAMP(3) WITH TIME ZONE")
    engine.fetch_rows(f"INSERT INTO {table} VALUES TIMESTAMP {ZONED_TIMES[0]}, NULL")
    path.write_text(rules.render("sql", schema=engine.url, table=table))
    result = rules.verify(path, db=engine.url, table=table)
    assert result.passed, result.report_lines()
    result = rules.verify(path, db=engine.url, table=engine.create_table("x DATE"))
    assert "but it is date" in " ".join(result.report_lines())
