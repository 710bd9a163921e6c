"""Schema-aware SQL is verified on rows of the types that its header assumes."""

import re

import pytest
from engines import parametrize_engines
from loans import get_db_argument, parametrize_fast_engines

import id3gen

RULES_TEXT = """TARGET y: bad, good
COLUMN Age: number, missing counts as 30
COLUMN price: number
COLUMN ratio: number
COLUMN pay: number, written as "1.234,5"
COLUMN owner: text (no, yes), anything else counts as no
COLUMN branch: text ("01", "02"), anything else gets no class
COLUMN grade: text (ab, cd), missing counts as ab
COLUMN insured: boolean
COLUMN opened: date
ORDERED
IF Age < 18 THEN bad
IF price > 9.99 AND ratio <= 0.1 THEN bad
IF owner = yes AND branch = "02" THEN bad
IF grade = cd AND insured = true THEN bad
IF opened <= 2023-06-01 AND pay >= 1000.5 THEN bad
ELSE good
"""
COLUMN_TYPES = {
    "sqlite": "INTEGER NOT NULL, NUMERIC, REAL, TEXT, BOOLEAN, INTEGER, CHAR(3), BOOLEAN, DATE",
    "duckdb": "UTINYINT NOT NULL, DECIMAL(5,2), FLOAT, VARCHAR, BOOLEAN, INTEGER, "
    "VARCHAR COLLATE NOCASE, TINYINT, TIMESTAMPTZ",
    "postgres": "SMALLINT NOT NULL, NUMERIC(5,2), REAL, VARCHAR(12), BOOLEAN NOT NULL, BIGINT, "
    "CHAR(3), BIT(1), TIMESTAMPTZ",
    "mysql": "INT UNSIGNED NOT NULL, DECIMAL(5,2), FLOAT, VARCHAR(12), BOOLEAN, INT, "
    "CHAR(3) CHARACTER SET latin1, BIT(1), DATETIME",
}


@pytest.fixture
def rules():
    return id3gen.loads(RULES_TEXT)


def create_table(engine, rules, old_type="", new_type=""):
    type_names = COLUMN_TYPES[engine.name].replace(old_type, new_type, 1).split(", ")
    names = [column.name.lower() for column in rules.ruleset.inputs]
    definitions = [*map(" ".join, zip(names, type_names, strict=True)), "prediction TEXT"]
    return engine.create_table(", ".join(definitions))


def render_for_table(engine, rules, table, **options):
    return rules.render("sql", schema=get_db_argument(engine), table=table, **options)


@parametrize_fast_engines
def test_boundary_rows_of_the_assumed_types_reach_every_rule(engine, rules, tmp_path):
    path, table = tmp_path / "risk.sql", create_table(engine, rules)
    for form in ("select", "expression"):
        path.write_text(render_for_table(engine, rules, table, form=form))
        result = rules.verify(path, db=get_db_argument(engine), table=table)
        assert (result.passed, result.unreached) == (True, ()), result.report_lines()


@parametrize_engines("duckdb")
@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (r"< 18", "< 17"),
        (r"< 18", "<= 18"),
        (r"> 9\.99", "> 10.00"),
        (r"CAST\(0\.1e0 AS \w+\)", "CAST(0.1 AS DOUBLE)"),
        (r"CAST\(0\.1e0 AS \w+\)", "CAST(0.10000001 AS FLOAT)"),
        (r"2023-06-02 00:00:00", "2023-06-01 12:00:00"),
        (r' COLLATE "C"', ""),
    ],
)
def test_error_of_one_stored_unit_is_detected(engine, rules, tmp_path, pattern, replacement):
    source = render_for_table(engine, rules, create_table(engine, rules), form="expression")
    wrong_source, count = re.subn(pattern, replacement, source)
    assert count, source
    (tmp_path / "risk.sql").write_text(wrong_source)
    assert rules.verify(tmp_path / "risk.sql").differences


@parametrize_engines("postgres")
@pytest.mark.parametrize(
    ("old_type", "new_type", "expected_text"),
    [
        ("REAL", "FLOAT8", "'ratio' is real, but it is double precision."),
        ("SMALLINT NOT NULL", "SMALLINT", "'age' is smallint NOT NULL, but it is smallint."),
        ("CHAR(3)", "CHAR(3) COLLATE insensitive", "but it is character(3) COLLATE insensitive."),
        ("BIGINT", "BIGINT NOT NULL", None),
    ],
)
def test_table_whose_types_differ_from_the_header_fails(
    engine, rules, cli, tmp_path, old_type, new_type, expected_text
):
    rules.save("risk.rules")
    source = render_for_table(engine, rules, create_table(engine, rules), form="expression")
    (tmp_path / "risk.sql").write_text(source)
    table = create_table(engine, rules, old_type, new_type)
    result = cli("verify", "risk.rules", "risk.sql", "--db", engine.url, "--table", table)
    assert result.exit_code == (expected_text is not None)
    assert (expected_text or "Same class") in result.stdout.splitlines()[0]


@parametrize_engines("sqlite")
def test_header_types_are_reported_as_not_checked_without_a_table(engine, rules, tmp_path):
    path = tmp_path / "risk.sql"
    path.write_text(render_for_table(engine, rules, create_table(engine, rules)))
    assert "that it has the types in the header" in rules.verify(path).report_lines()[-1]


def test_type_whose_values_predict_rejects_fails(tmp_path):
    path = tmp_path / "risk.sql"
    path.write_text(
        '-- Dialect: duckdb\n-- Column types:\n--     "age" DATE NOT NULL\n'
        "CASE WHEN age IS NULL THEN 1 END"
    )
    result = id3gen.loads("IF age < 18 THEN y = 1").verify(path)
    assert "'age' is DATE, but predict rejects" in result.failure
