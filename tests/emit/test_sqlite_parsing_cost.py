"""SQLite parses formatted text a fixed number of times per row."""

import sqlite3
from contextlib import closing

import id3gen


def test_number_is_parsed_once_for_its_value_and_once_for_its_validity():
    rules = id3gen.loads(
        'COLUMN fee: number, written as "$1,234.5"\n'
        "IF fee < 1000 THEN -5 POINTS\nIF fee < 2000 THEN -7 POINTS\n"
        "POSITIVE bad\nTARGET y: bad, good"
    )
    trimmed_texts = []

    def record_ltrim(text, characters):
        trimmed_texts.append(text)
        return text.lstrip(characters)

    with closing(sqlite3.connect(":memory:")) as connection:
        connection.create_function("ltrim", 2, record_ltrim, deterministic=True)
        connection.execute("CREATE TABLE input_rows AS SELECT '$1,200.50' AS fee")
        rows = connection.execute(rules.render("sql", select=["score"])).fetchall()
    assert rows == [("$1,200.50", 593)]
    assert trimmed_texts == ["1,200.50"] * 2
