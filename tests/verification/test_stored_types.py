"""`verify --table` detects code that misreads a stored type, and accepts code that does not.

The files in `released/` are the first release's output for `stored.rules`. They misread each of
these types, and are never regenerated.
"""

from pathlib import Path
from typing import NamedTuple

import pytest
from engines import SqlEngine
from loans import get_db_argument

import id3gen

RELEASED_DIRECTORY = Path(__file__).with_name("released")
RULES_TEXT = (RELEASED_DIRECTORY / "stored.rules").read_text()
DEFAULT_COLUMNS = {
    "owner": ("VARCHAR(9)", "'no'"),
    "branch": ("VARCHAR(9)", "'01'"),
    "grade": ("VARCHAR(9)", "'ab'"),
    "insured": ("BOOLEAN", "FALSE"),
    "ratio": ("DOUBLE PRECISION", "0.5"),
    "salary": ("INTEGER", "50000"),
    "opened": ("DATE", "'2024-01-01'"),
}
"""The type and the value of each column in a row that only the last rule matches."""


class StorageCase(NamedTuple):
    engine_name: str
    column: str
    type_name: str
    literal: str
    expected_rule: str
    misread_by: tuple[str, ...]
    """The extensions of the released files that get the row wrong."""
    notation: str = ""


SQL, PYTHON, BOTH = ("sql",), ("py",), ("sql", "py")
CASES = [
    StorageCase("duckdb", "owner", "BOOLEAN", "TRUE", "R1", BOTH),
    StorageCase("postgres", "owner", "BOOLEAN", "TRUE", "R1", BOTH),
    StorageCase("mysql", "owner", "BOOLEAN", "TRUE", "R1", BOTH),
    StorageCase("sqlite", "owner", "BOOLEAN", "TRUE", "R1", BOTH),
    StorageCase("duckdb", "branch", "INTEGER", "2", "R2", BOTH),
    StorageCase("sqlite", "branch", "INTEGER", "2", "R2", BOTH),
    StorageCase("postgres", "grade", "CHAR(5)", "'cd'", "R3", PYTHON),
    StorageCase("sqlite", "grade", "CHAR(5)", "'cd   '", "R3", BOTH),
    StorageCase("mysql", "insured", "BIT(1)", "1", "R4", BOTH),
    StorageCase("postgres", "insured", "DECIMAL(3, 2)", "1", "R4", SQL),
    StorageCase("duckdb", "ratio", "FLOAT", "0.1", "R5", BOTH),
    StorageCase("postgres", "ratio", "REAL", "0.1", "R5", SQL),
    StorageCase("mysql", "ratio", "FLOAT", "0.1", "R5", SQL),
    StorageCase("postgres", "salary", "TEXT", "'26.691'", "R8", BOTH, "1.234,5"),
    StorageCase("sqlite", "salary", "TEXT", "'$30,000'", "R8", BOTH, "$1,234.5"),
    StorageCase("duckdb", "ratio", "TEXT", "'83.70%'", "R8", BOTH, "1234.5%"),
    StorageCase("postgres", "opened", "TEXT", "'01.07.2023'", "R8", BOTH, "DD.MM.YYYY"),
    StorageCase("postgres", "opened", "TIMESTAMPTZ", "'2023-06-01 01:00:00+00'", "R8", BOTH),
    StorageCase("sqlite", "opened", "TEXT", "'2023-05-31T23:30:00-05:00'", "R8", BOTH),
]


@pytest.fixture(autouse=True)
def skip_boundary_rows(monkeypatch):
    """Only the table's row can then fail a verification."""
    monkeypatch.setattr(
        "id3gen.verification.file_verifier.generate_boundary_tuples", lambda *_, **__: []
    )


def load_rules(case):
    if not case.notation:
        return id3gen.loads(RULES_TEXT)
    lines = [
        f'{line}, written as "{case.notation}"'
        if line.startswith(f"COLUMN {case.column}:")
        else line
        for line in RULES_TEXT.splitlines()
    ]
    return id3gen.loads("\n".join(lines))


def create_source(case):
    """Create a table with one row, and return the keywords that name it."""
    engine = SqlEngine(case.engine_name)
    columns = DEFAULT_COLUMNS | {case.column: (case.type_name, case.literal)}
    definitions = (f"{name} {type_name}" for name, (type_name, _) in columns.items())
    table = engine.create_table(", ".join(definitions))
    literals = (literal for _, literal in columns.values())
    engine.fetch_rows(f"INSERT INTO {table} VALUES ({', '.join(literals)})")
    db = get_db_argument(engine)
    if case.type_name == "TIMESTAMPTZ":
        db += "&options=-c%20TimeZone%3DAmerica/New_York"
    return {"db": db, "table": table}


parametrize_cases = pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id="-".join(case[:4]), marks=pytest.mark.xdist_group(case.engine_name))
        for case in CASES
    ],
)


@parametrize_cases
def test_released_code_fails_on_the_table(case):
    rules, source = load_rules(case), create_source(case)
    for extension, stem in (("sql", case.engine_name), ("py", "python")):
        result = rules.verify(RELEASED_DIRECTORY / f"{stem}.{extension}", **source).table_result
        assert (result.rows, result.failure) == (1, None)
        assert result.difference_count == (extension in case.misread_by), extension
        assert case.expected_rule not in result.unreached
        has_hint = "32-bit floats" in result.report_lines()[-1]
        assert has_hint == (case.expected_rule == "R5" and not result.passed)


@parametrize_cases
def test_current_code_passes_on_the_table(case, tmp_path):
    rules, source = load_rules(case), create_source(case)
    rules.save(tmp_path / "schema.sql", schema=source["db"], table=source["table"])
    rules.save(tmp_path / "plain.sql", tmp_path / "plain.py", dialect=case.engine_name)
    # Only the schema tells that a value is a 32-bit float.
    is_float32 = case.expected_rule == "R5"
    for filename in ["schema.sql"] if is_float32 else ["schema.sql", "plain.sql", "plain.py"]:
        result = rules.verify(tmp_path / filename, **source)
        assert result.passed, (filename, result.report_lines())
