"""Which text is ordered, and how `predict` reads a table whose own values are ambiguous."""

import random
import sqlite3
from contextlib import closing, suppress
from datetime import date, timedelta
from functools import cache

import pandas as pd
import pytest
from formatted_texts import FORMATTED_COLUMNS, mutate_text
from generated import load_python_module

import id3gen
from id3gen.base.errors import Id3genError
from id3gen.emit.code_layout import remove_breaks
from id3gen.emit.sql.dialects import SQLITE
from id3gen.emit.sql.formatted_text import build_parsed_value
from id3gen.rules.columns import Column, from_day_number
from id3gen.rules.formatting import format_conditions
from id3gen.rules.ruleset import Condition, Rule, RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.value_sets import Ranges
from id3gen.tables import csv_reader
from id3gen.tables.options import ReadOptions
from id3gen.tables.training_reader import read_training_table

GERMAN_RULES = id3gen.Rules(
    parse_rules("""
COLUMN pay: number, written as "1.234,5"
COLUMN since: date, written as "DD/MM/YYYY"
IF pay < 1000 THEN y = low
IF since < 2023-06-01 THEN y = early
ELSE y = late
""")
)


def read_column(texts, name="x", **options):
    table = {name: texts, "y": ["k"] * len(texts)}
    return read_training_table(table, "y", ReadOptions(**options), include=[name]).columns[0]


def list_months(text_format):
    return [
        date(2014 + index // 12, index % 12 + 1, 1).strftime(text_format) for index in range(30)
    ]


def write_table(tmp_path, *lines):
    (tmp_path / "table.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("texts", "expected_condition"),
    [
        (list_months("%b-%Y"), "x < Mar-2015"),
        (list_months("%b-%y"), "x < Mar-15"),
        (list_months("%B %Y"), 'x < "March 2015"'),
        (list_months("%m/%Y"), "x < 03/2015"),
        (list_months("%YM%m"), "x < 2015M03"),
        ([f"{2010 + index // 4}Q{index % 4 + 1}" for index in range(30)], "x < 2013Q3"),
        ([f"{index * 7 // 6}:{index * 7 % 6}0:00" for index in range(30)], "x < 16:00:00"),
        ([f"{index // 2:02}:{index % 2 * 3}7" for index in range(30)], "x < 07:00"),
        ([timedelta(minutes=index * 7) for index in range(30)], "x < 1:35:00"),
    ],
)
def test_unique_ordered_texts_give_one_threshold(texts, expected_condition):
    table = {"x": texts, "other": [1, 2] * 15, "y": ["a"] * 14 + ["b"] * 16}
    ruleset = id3gen.train(table, target="y").ruleset
    assert len(ruleset.rules) == 2
    assert format_conditions(ruleset, ruleset.rules[0].conditions) == [expected_condition]


@pytest.mark.parametrize(
    "texts",
    [
        ["1E2", "100", "2E1", "20"],
        [f"{number}E{number % 7}" for number in range(10, 60)],
        [f"{number}xx" for number in range(100, 160)],
        [f"{number}**" for number in range(100, 160)],
        ["2009-10", "2010-11", "2011-12"],
        ["Dec-15", "Dec-30", "Jan-02"],
        ["16:9", "4:3", "16:10"],
        ["5:30", "12:10", "1:02:03"],
    ],
)
def test_codes_and_ambiguous_texts_stay_categories(texts):
    assert read_column(texts * 2).categories == tuple(texts)


@pytest.mark.parametrize("texts", [["1e+05", "100000", "7"], ["1.0E2", "100"], ["1e3", "1e4", "5"]])
def test_exponents_that_programs_write_are_numbers(texts):
    assert read_column(texts).values.tolist() == list(map(float, texts))


def test_minutes_beside_hours_are_recognized():
    assert read_column(["59:30", "1:02:03"]).values.tolist() == [3570, 3723]


@pytest.mark.parametrize(
    ("name", "years", "options"),
    [
        ("born", range(1940, 1999, 2), {}),
        ("DateOfBirth", range(1921, 2009), {}),
        ("dob", range(2005, 2019), {}),
        ("maturity", range(2025, 2046), {}),
        ("opened", range(1985, 2025), {}),
        ("built", range(1940, 1999), {"century_start": 1900}),
    ],
)
def test_two_digit_years_get_their_century(name, years, options):
    column = read_column([f"25/06/{year % 100:02}" for year in years], name, **options)
    assert [from_day_number(day).year for day in column.values] == list(years)


def test_years_across_the_default_boundary_are_an_error():
    with pytest.raises(Id3genError, match=r"column 'built'.*--century-start"):
        read_column([f"25/06/{year}" for year in range(40, 99)], "built")


def test_ambiguous_table_is_read_as_in_training(tmp_path):
    path = write_table(tmp_path, "pay;since", "26.691;01/07/2023", "1.500;07/01/2023")
    assert list(GERMAN_RULES.predict(path)) == ["late", "early"]
    assert list(GERMAN_RULES.predict(path, date_order="mdy")) == ["early", "late"]


def test_clear_evidence_overrides_the_recorded_format(cli, tmp_path):
    rows = ["1500,01/07/2023", "1500.25,12/31/2023", "26.691,12/30/2023", "2.5,12/29/2023"]
    GERMAN_RULES.save(tmp_path / "x.rules")
    result = cli("predict", tmp_path / "x.rules", write_table(tmp_path, "pay,since", *rows))
    labels = [line.split(",")[2] for line in result.stdout.splitlines()[1:]]
    assert labels == ["early", "late", "low", "low"]
    assert "'pay' is not written as in the training data" in result.stderr


def test_one_invalid_value_does_not_override_the_recorded_format(tmp_path):
    path = write_table(tmp_path, "pay;since", "26.691;01/07/2023", "1.5;01/07/2023")
    with pytest.raises(Id3genError, match=r"'1\.5' does not have a decimal comma"):
        GERMAN_RULES.predict(path)


def test_other_columns_can_make_the_recorded_format_doubtful(tmp_path):
    path = write_table(tmp_path, "pay,since,rate", '"26,691",2023-07-01,0.25')
    with pytest.raises(Id3genError, match="--decimal point or"):
        GERMAN_RULES.predict(path)


def test_number_cell_beside_text_is_not_read_as_thousands():
    with pytest.raises(Id3genError, match="--decimal point or"):
        GERMAN_RULES.predict(pd.DataFrame({"pay": [26.691, "NA"], "since": "2023-07-01"}))


def test_fuzzed_text_is_read_alike_or_rejected():
    """Training gives a column or an error, and Python and SQLite agree with what it read."""
    rng, compared_count = random.Random(0), 0
    with closing(sqlite3.connect(":memory:")) as connection:
        for _ in range(120):
            _, _, values, _, options = rng.choice(list(FORMATTED_COLUMNS.values()))
            texts = [mutate_text(rng, rng.choice(list(values))), *rng.choices(list(values), k=5)]
            with suppress(Id3genError):
                typed_column = read_column(texts, **options)
                if written_as := getattr(typed_column, "written_as", ()):
                    column = Column("x", typed_column.data_type, written_as=written_as)
                    compared_count += compare_readers(
                        connection, column, texts, typed_column.values
                    )
    assert compared_count > 150


@cache
def load_python_reader(column):
    rule = Rule("R1", (Condition("x", Ranges(missing=True)),), "a")
    return load_python_module(RuleSet("y", ("a",), (column,), (rule,)))["_read"]


def compare_readers(connection, column, texts, values):
    """Assert that no generated reader gives another value, and return how many Python read."""
    read_value = load_python_reader(column)
    query = f"SELECT {remove_breaks(build_parsed_value(SQLITE, column, ':text'))}"
    read_count = 0
    for text, value in zip(texts, values.tolist(), strict=True):
        if value == value and abs(value) < 1e300:
            expected = column.to_json_value(value)
            assert connection.execute(query, {"text": text}).fetchone()[0] in (expected, None), text
            with suppress(ValueError):
                assert read_value("x", text) == expected, text
                read_count += 1
    return read_count


def test_large_file_records_the_notations_of_every_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_reader, "MAX_ROW_BYTES", 2**12)
    amounts = [f"${amount * 7}" for amount in range(2000)] + ["($5)", "$20K"]
    lines = [f"{amount};{'ab'[index > 900]}" for index, amount in enumerate(amounts)]
    path = write_table(tmp_path, "pay;y", *lines)
    staged, loaded = (
        id3gen.train(path, target="y", count_in=location).ruleset.inputs
        for location in ("duckdb", "memory")
    )
    assert staged == loaded
    assert staged[0].written_as == ("$1,234.5", "$1,234.5K", "($1,234.5)")


def test_semicolons_alone_do_not_record_a_decimal_comma(tmp_path):
    lines = ["fee;y", *(f"{fee} €;{'low' if fee < 20 else 'high'}" for fee in range(10, 30))]
    twin_rules = id3gen.train(write_table(tmp_path, *(x.replace(";", ",") for x in lines)), "y")
    rules = id3gen.train(write_table(tmp_path, *lines), "y")
    assert str(rules) == str(twin_rules)
    assert list(rules.predict(write_table(tmp_path, "fee;y", "25,5 €;"))) == ["high"]
    with pytest.raises(Id3genError, match="--decimal"):
        rules.predict(write_table(tmp_path, "fee;y", "1.200 €;"))


def test_text_class_with_more_digits_than_a_float_loads_again():
    labels = ["0.1234567890123456789012", "0.2234567890123456789012"] * 10
    rules = id3gen.train({"x": ["a", "b"] * 10, "y": labels}, "y", types={"y": "text"})
    assert parse_rules(str(rules)).classes == tuple(labels[:2])
