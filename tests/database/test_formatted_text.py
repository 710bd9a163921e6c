"""Numbers and dates that a database stores as formatted text train as they do from a file."""

import datetime
import math
import random
import re

import pandas as pd
import pytest
from engines import parametrize_engines
from identifier_tables import load_columns
from loans import (
    get_db_argument,
    parametrize_counting_engines,
    parametrize_fast_engines,
    parametrize_server_engines,
)

import id3gen
from id3gen.database import value_counts
from id3gen.database.number_lookup import build_index_lookup, build_number_lookup
from id3gen.database.options import DatabaseInput
from id3gen.database.relation import open_relation
from id3gen.database.training_reader import open_sql_source
from id3gen.learn.options import LearnOptions
from id3gen.tables.options import ReadOptions


def generate_columns(row_count=400):
    """Return formatted columns, each of which decides the class of some rows."""
    rng = random.Random(0)
    formatters = {
        "opened": lambda x: f"{datetime.date(2020, 1, 1) + datetime.timedelta(x):%b %d, %Y}",
        "fee": lambda x: f"{x} USD",
        "closed": lambda x: f"{datetime.date(2024, 1, 1) + datetime.timedelta(x):%d/%m/%Y}",
        "income": lambda x: f"${x * 250:,}" if x % 50 else "N/A",
    }
    rows = [[rng.randrange(1, 900) for _ in formatters] for _ in range(row_count)]
    columns = {
        name: [format_value(row[index]) for row in rows]
        for index, (name, format_value) in enumerate(formatters.items())
    }
    return columns | {"y": ["low" if min(row) < 150 else "high" for row in rows]}


def train_on_both(engine, columns, directory, **options):
    """Return the rules from `engine` and those from a CSV file."""
    return [
        id3gen.train(**load_columns(source, columns, directory), lookahead=0, **options)
        for source in (engine, "file")
    ]


@parametrize_counting_engines
@pytest.mark.spark_defaults
def test_formatted_columns_give_the_rules_of_a_file(engine, tmp_path):
    columns = generate_columns()
    rules, expected = train_on_both(engine, columns, tmp_path)
    assert repr(rules) == repr(expected)
    assert repr(rules).count("written as") == 4
    assert rules.summary[1:] == expected.summary[1:]


@parametrize_server_engines
def test_unchecked_parser_reads_every_notation_and_skips_unlabeled_rows(engine, tmp_path):
    amounts = range(-100_000, 100_000, 1_000)
    fees = [f"(${-amount:,})" if amount < 0 else f" ${amount:,}" for amount in amounts]
    labels = ["low" if abs(amount) < 50_000 else "high" for amount in amounts]
    columns = {"fee": [*fees, "N/A", None, "$1-2"], "y": [*labels, "low", "low", None]}
    policy = "IF fee > 90000 THEN ACTION refer"
    rules, expected = train_on_both(engine, columns, tmp_path, policy=policy)
    assert repr(rules) == repr(expected)
    assert "-49000 <= fee < 50000 OR MISSING" in repr(rules)


@parametrize_engines("sqlite", "postgres")
def test_listed_texts_are_looked_up_and_others_are_null(engine):
    number_by_text = {"83.70%": 83.7, "1'000 €": 1e3, 'a"\\{b}': 0.1 + 0.2, "-∞": -math.inf}
    rows = [{"k": index, "x": text} for index, text in enumerate([*number_by_text, "83.7%", None])]
    table = engine.load_table({"k": "integer", "x": "text"}, rows)
    with open_relation(DatabaseInput(get_db_argument(engine), table)) as relation:
        lookup_sql = build_number_lookup(relation.session, "lookup", "x", number_by_text)
        [numbers] = relation.session.fetch_columns(f"SELECT {lookup_sql} FROM {table} ORDER BY k")
    assert numbers.tolist() == [*number_by_text.values(), None, None]


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
@pytest.mark.parametrize("prefix_count", [1, 40])
def test_index_lookup_is_exact_in_any_collation(engine, prefix_count):
    suffixes = ["", " ", "a", "A", "á", "'", "ｚ", "😀"]
    texts = [f"{index}{suffix}" for suffix in suffixes for index in range(prefix_count)]
    rows = [{"k": index, "x": text} for index, text in enumerate([*texts, "", "1b", "😀"])]
    table = engine.load_table({"k": "integer", "x": "text"}, rows)
    with open_relation(DatabaseInput(get_db_argument(engine), table)) as relation:
        query = f"SELECT k, {engine.dialect.conversions.as_text.format(x='x')} AS v FROM {table}"
        lookup_sql = build_index_lookup(relation.session, "lookup", "v", texts)
        [indexes] = relation.session.fetch_columns(
            f"SELECT {lookup_sql} FROM ({query}) t ORDER BY k"
        )
    assert indexes.tolist() == [*range(1, len(texts) + 1), 0, 0, 0]


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
def test_uniform_unit_is_read_as_in_a_file(engine, tmp_path):
    columns = {
        "tenure": ["1 month", "2\xa0months", *(f"{index} months" for index in range(3, 61))],
        "floor": [f"{1000 + index * 37 % 60 * 41.5:,} sq ft" for index in range(60)],
        "x1": [f"{1000 + index} {'BCDFG'[index % 5] * 3}" for index in range(60)],
        "y": ["a"] * 30 + ["b"] * 30,
    }
    rules, expected = train_on_both(engine, columns, tmp_path)
    assert repr(rules) == repr(expected)
    assert "Read as number: tenure, floor." in rules.summary
    assert "Left out as a row id: x1. --include brings a column back." in rules.summary
    assert list(rules.predict({"tenure": ["1 month", "100 months"]})) == ["a", "b"]


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
def test_rates_areas_and_signs_are_read_as_in_a_file(engine, tmp_path):
    numbers = [index * 37.5 - 500 for index in range(60)]
    columns = {
        "rent": [f"${number + 900:,}/mo" for number in numbers],
        "area": [f"{number + 600} m2" for number in numbers],
        "heat": [f"{number} °C".replace("-", "−") for number in numbers],
        "gain": [f"{number}".replace("-", "'-") for number in numbers],
    }
    for name, texts in columns.items():
        table = {name: texts, "y": ["a"] * 8 + ["b"] * 52}
        rules, expected = train_on_both(engine, table, tmp_path)
        assert repr(rules) == repr(expected)
        assert rules.ruleset.column[name].data_type == "number"
        assert list(id3gen.loads(repr(rules)).predict({name: texts})) == table["y"]


@parametrize_engines("sqlite", "duckdb")
@pytest.mark.parametrize(
    "formats", [("${}/mo", "${}/wk"), ("${}/mo", "€{}/mo"), ("{} m2", "{} m3")]
)
def test_numbers_in_different_units_stay_text(engine, tmp_path, formats):
    texts = [formats[number > 99].format(number) for number in range(70, 130)] * 10
    table = {"x": texts, "y": (["a"] * 30 + ["b"] * 30) * 10}
    rules, expected = train_on_both(engine, table, tmp_path)
    assert repr(rules) == repr(expected)
    assert rules.ruleset.column["x"].data_type == "text"


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
def test_censored_numbers_and_unknown_are_spellings(engine, tmp_path):
    ages = [*map(str, range(20, 80)), *["90+", "<18", "Unknown"] * 20]
    labels = ["a"] * 30 + ["b"] * 30 + ["b", "a", "c"] * 20
    prices = [age if age == "Unknown" else re.sub("([0-9]+)", r"$\1", age) for age in ages]
    for values in (ages, prices):
        rules, expected = train_on_both(engine, {"x": values, "y": labels}, tmp_path)
        assert repr(rules) == repr(expected)
        assert [value for _, value in rules.ruleset.column["x"].spellings] == [90, 18, None]
        assert list(id3gen.loads(repr(rules)).predict({"x": values})) == labels


@parametrize_engines("sqlite", "postgres")
def test_dash_of_the_accounting_format_is_zero(engine, tmp_path):
    amounts = [" $ -   "] * 30 + [f" $ {1000 + 90 * index:,}.50 " for index in range(30)]
    rules, expected = train_on_both(engine, {"x": amounts, "y": ["a"] * 30 + ["b"] * 30}, tmp_path)
    assert repr(rules) == repr(expected)
    assert rules.ruleset.column["x"].spellings == ((" $ -   ", 0),)


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql")
def test_space_before_a_utc_offset_is_read_as_in_a_file(engine, tmp_path):
    times = [
        f"2023-01-01 {hour}:{minute}:00 -0500" for hour in (11, 21) for minute in range(10, 20)
    ]
    rules, expected = train_on_both(engine, {"at": times, "y": ["a"] * 10 + ["b"] * 10}, tmp_path)
    assert repr(rules) == repr(expected)
    assert "IF at < 2023-01-02  THEN y = a  [10 of 10]" in repr(rules)


@parametrize_engines("postgres")
def test_bits_and_points_are_categories(engine):
    query = (
        "SELECT CAST(i % 2 AS BIT) AS flag, point(i % 3, 1) AS spot, i % 2 = 0 AS y "
        "FROM generate_series(1, 60) i"
    )
    rules = id3gen.train(db=engine.url, query=query, target="y", holdout=0.2)
    assert "Read as text: flag (2 values), spot (3 values)." in rules.summary


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
def test_amounts_and_dates_in_categoricals_are_read_as_in_text(count_in, tmp_path):
    columns = {
        "amount": [f"${1000 + 7 * index:,}.50" for index in range(200)],
        "day": [f"{1800 + index * 7 % 200}-03-14" for index in range(200)],
        "diagnosis": [f"250.{10 + index % 25}" for index in range(200)],
        "y": ["a"] * 100 + ["b"] * 100,
    }
    pd.DataFrame(columns).astype("category").to_parquet(tmp_path / "t.parquet")
    rules = id3gen.train(tmp_path / "t.parquet", "y", count_in=count_in)
    expected = {
        "Read as number: amount.",
        "Read as date: day.",
        "Read as text: diagnosis (25 values).",
    }
    assert expected <= set(rules.summary)
    assert list(rules.predict(tmp_path / "t.parquet")) == columns["y"]


@parametrize_engines("sqlite")
def test_ambiguous_dates_take_the_order_of_another_column(engine, tmp_path):
    days = [datetime.date(2024, 1 + index % 12, 1 + index % 11) for index in range(132)]
    columns = {"due": [f"{day:%d/%m/%Y}" for day in days]}
    columns["y"] = ["early" if day.month < 5 else "late" for day in days]
    with pytest.raises(id3gen.Id3genError, match="--date-order"):
        id3gen.train(**load_columns(engine, columns, tmp_path))
    columns["paid"] = [f"{20 + index % 5}/01/2024" for index in range(132)]
    rules, expected = train_on_both(engine, columns, tmp_path)
    assert repr(rules) == repr(expected)
    assert "DD/MM/YYYY" in repr(rules)


@parametrize_fast_engines
def test_unlisted_texts_add_their_order_notations_and_spellings(engine, tmp_path, monkeypatch):
    monkeypatch.setattr(value_counts, "MAX_DISTINCT_VALUES", 30)
    monkeypatch.setattr("id3gen.database.type_inference._FORMAT_SAMPLE_SIZE", 20)
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(3 * index) for index in range(400)]
    texts = [f"{day:%d/%m/%Y}" for day in days]
    texts[7], texts[9] = f"{days[7]:%b %d, %Y}", "n/a"
    columns = {"opened": texts, "y": ["old" if day.year < 2022 else "new" for day in days]}
    keywords = load_columns(engine, columns, tmp_path)
    rules = id3gen.train(**keywords)
    assert all(text in repr(rules) for text in ("DD/MM/YYYY", "MMM DD, YYYY", '"n/a"'))
    assert rules.evaluate(db=keywords["db"], table=keywords["table"]).accuracy > 0.99


@parametrize_engines("sqlite")
def test_text_that_only_the_file_reader_parses_is_an_error(engine, tmp_path):
    columns = {"x": [f"{day}/01/2024\t" for day in range(20, 30)] * 3, "y": ["a", "b"] * 15}
    with pytest.raises(id3gen.Id3genError, match=r"SQL cannot read .* as a date"):
        id3gen.train(**load_columns(engine, columns, tmp_path))


@parametrize_engines("duckdb", "postgres")
def test_infinity_as_text_gives_the_same_rules_as_a_file(engine, tmp_path):
    texts = ["-Inf", "-infinity", *(f"{index}.5" for index in range(10)), "inf", "+Infinity"] * 9
    columns = {"x": texts, "y": ["a" if 0 < float(text) < math.inf else "b" for text in texts]}
    actual = id3gen.train(**load_columns(engine, columns, tmp_path))
    expected = id3gen.train(**load_columns("file", columns, tmp_path), lookahead=0)
    assert (repr(actual), len(actual)) == (repr(expected), 3)


@parametrize_engines("postgres")
@pytest.mark.parametrize("max_listed_count", [10, 50_000])
@pytest.mark.parametrize("text", ["9e999", "9e-999"])
def test_number_out_of_range_is_refused_by_column(
    engine, tmp_path, monkeypatch, text, max_listed_count
):
    monkeypatch.setattr("id3gen.database.value_counts.MAX_DISTINCT_VALUES", max_listed_count)
    columns = {
        "x": [*(f"{index}.5" for index in range(30))] * 2 + [text],
        "y": ["a", "b"] * 30 + ["a"],
    }
    with pytest.raises(id3gen.Id3genError, match=f"column 'x': SQL cannot read '{text}'"):
        id3gen.train(**load_columns(engine, columns, tmp_path))


@parametrize_engines("sqlite", "duckdb", "postgres")
def test_rare_null_marker_gives_the_same_rules_as_a_file(engine, tmp_path):
    codes = [first + second for first in "ABCDE" for second in "VWXYZ"]
    countries = [*codes * 12, "NA", "NA", "QQ", *[None] * 40]
    labels = ["a" if code is None or code < "C" else "b" for code in countries]
    columns = {"country": countries, "y": labels}
    actual = id3gen.train(**load_columns(engine, columns, tmp_path))
    expected = id3gen.train(**load_columns("file", columns, tmp_path), lookahead=0)
    assert repr(actual) == repr(expected)


@parametrize_engines("duckdb", "postgres", "mysql")
def test_time_column_is_read_as_seconds(engine):
    table = engine.create_table("start_time TIME, y VARCHAR(9)")
    rows = (f"('{hour:02}:{tens}0:00', '{hour < 12}')" for hour in range(24) for tens in range(6))
    engine.fetch_rows(f"INSERT INTO {table} VALUES {', '.join(rows)}")
    rules = id3gen.train(db=get_db_argument(engine), table=table, target="y")
    assert "IF start_time < 12:00:00 " in repr(rules)


@parametrize_fast_engines
def test_time_split_keeps_the_time_of_day_of_formatted_dates(engine):
    seconds_by_text = {
        "1/13/1970": 0,
        "1/13/1970 12:05 AM": 300,
        "1/13/1970 9:12:30 AM": 33_150,
        "01/13/1970 12:30 PM": 45_000,
        "13JAN1970:13:12:01": 47_521,
        "1/13/1970 9:30 pm": 77_400,
        "1/14/1970 1:00 +02:00": 82_800,
        "1/13/1970 23:59:59": 86_399,
    }
    rows = [{"t": text, "x": "a", "y": "b"} for text in [*seconds_by_text, None]]
    table = engine.load_table(dict.fromkeys("txy", "text"), rows)
    with (
        open_relation(DatabaseInput(get_db_argument(engine), table)) as relation,
        open_sql_source(relation, "y", ReadOptions(), LearnOptions(), time="t") as (source, _),
    ):
        query = f"SELECT {source.time_column.sql} AS v FROM {table} t"
        query = f"SELECT v FROM ({query}) s WHERE v IS NOT NULL"
        [seconds] = relation.session.fetch_columns(query)
    assert sorted(seconds - 12 * 86_400) == list(seconds_by_text.values())
