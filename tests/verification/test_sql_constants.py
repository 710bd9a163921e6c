"""The constant tables that replace a query's table return the test rows."""

import math
from datetime import date

import pytest

from id3gen.database.connection import open_embedded
from id3gen.emit.sql.dialects import DUCKDB, MYSQL
from id3gen.rules.text_parser import parse_rules
from id3gen.verification.sql_constants import iter_constant_tables

RULESET = parse_rules(
    'COLUMN x: number, "?" means missing\n'
    "IF x < 1 AND z = a AND day < 2024-01-01 THEN y = a\nELSE y = b"
)
INPUT_NAMES = [column.name for column in RULESET.inputs]
IDENTIFIERS = ["row_index", *INPUT_NAMES]
ROWS = [
    {"x": x, "z": z, "day": day}
    for x in (None, 1.0, math.nextafter(1, 0), -math.inf, "?")
    for z in (None, "", "a", "it's, [é]")
    for day in (None, date(2024, 1, 1))
]


@pytest.mark.parametrize("max_bytes", [None, 500])
def test_encoded_tables_return_each_row_once(max_bytes):
    actual_rows = []
    with open_embedded("duckdb") as database:
        for table in iter_constant_tables(RULESET, DUCKDB, ROWS, IDENTIFIERS, max_bytes):
            actual_rows += database.execute(f"FROM {table.sql} WHERE row_index >= 0").rows
    assert sorted(actual_rows, key=lambda values: values[0]) == [
        (index, *map(row.get, INPUT_NAMES)) for index, row in enumerate(ROWS)
    ]


def test_tables_fit_the_size_limit_and_omit_values_that_the_engine_lacks():
    tables = list(iter_constant_tables(RULESET, MYSQL, ROWS, IDENTIFIERS, 500))
    assert max(len(table.sql) for table in tables) <= 500
    assert sorted(index for table in tables for index in table.row_indexes) == [
        index for index, row in enumerate(ROWS) if row["x"] != -math.inf
    ]
