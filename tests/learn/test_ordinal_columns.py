"""Ordered categories are split by their order, whatever declares it."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from engines import parametrize_engines
from loans import get_db_argument

import id3gen

LEVELS = ["poor", "weak", "fair", "good", "strong", "top"]
TRAINED_LEVELS = ["poor", "fair", "good", "top"]
RATINGS = [level for level in TRAINED_LEVELS for _ in range(20)]
TABLE = pd.DataFrame({"rating": RATINGS, "y": ["bad"] * 40 + ["ok"] * 40})
ORDERED_TABLE = TABLE.astype({"rating": pd.CategoricalDtype(LEVELS, ordered=True)})


def assert_split_by_order(rules):
    assert rules.ruleset.column["rating"].categories == tuple(LEVELS)
    assert rules.predict({"rating": LEVELS}).tolist() == ["bad"] * 3 + ["ok"] * 3
    assert "rating >= good" in str(rules) or "rating <= fair" in str(rules)


@pytest.mark.parametrize("mode", [{}, {"compact": True}, {"classic": True}, {"sample": 60}])
def test_level_without_training_rows_falls_where_its_order_puts_it(mode):
    rules = id3gen.train(ORDERED_TABLE, "y", **mode)
    assert_split_by_order(rules)
    assert id3gen.loads(str(rules)).ruleset == rules.ruleset


@pytest.mark.parametrize(
    "table",
    [pa.table(ORDERED_TABLE), pl.from_pandas(TABLE).cast({"rating": pl.Enum(LEVELS)})],
    ids=["arrow", "polars"],
)
def test_frame_declares_the_order(table):
    assert_split_by_order(id3gen.train(table, "y"))


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
def test_parquet_declares_the_order(tmp_path, count_in):
    ORDERED_TABLE.to_parquet(tmp_path / "t.parquet")
    assert_split_by_order(id3gen.train(tmp_path / "t.parquet", "y", count_in=count_in))
    assert_split_by_order(id3gen.train(tmp_path, "y"))


@parametrize_engines("duckdb", "postgres", "mysql")
def test_database_enum_declares_the_order(engine):
    enum_type = f"ENUM ({', '.join(map(repr, LEVELS))})"
    if engine.name == "postgres":
        engine.fetch_rows(f"CREATE TYPE rating_scale AS {enum_type}")
        enum_type = "rating_scale"
    name = engine.create_table(f"y VARCHAR(5), rating {enum_type}")
    rows = ", ".join(map(repr, TABLE[["y", "rating"]].itertuples(index=False, name=None)))
    engine.fetch_rows(f"INSERT INTO {name} VALUES {rows}")
    rules = id3gen.train(db=get_db_argument(engine), table=name, target="y", cv=2)
    assert_split_by_order(rules)
    assert rules.evaluate(db=get_db_argument(engine), table=name).accuracy == 1


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
def test_type_flag_declares_the_order(cli, tmp_path, count_in):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    type_flag = f"rating=ordered:{', '.join(LEVELS)}"
    result = cli("train", "t.csv", "-t", "y", "--type", type_flag, "--count-in", count_in)
    assert "Read as ordered: rating" in result.stderr
    assert_split_by_order(id3gen.loads(result.stdout))


def test_levels_may_contain_comparison_signs(cli, cases):
    type_flag = "age=ordered:<=30,31..40,>40"
    result = cli("train", cases / "buys_computer.csv", "-t", "buys_computer", "--type", type_flag)
    assert id3gen.loads(result.stdout).ruleset.column["age"].categories == ("<=30", "31..40", ">40")


def test_intervals_from_cut_are_ordered():
    table = pd.DataFrame({"age": pd.cut(range(1, 101), [0, 9, 30, 60, 100])})
    rules = id3gen.train(table.assign(y=["bad"] * 30 + ["ok"] * 70), "y")
    assert rules.ruleset.column["age"].is_ordinal
    assert rules.predict(table).tolist() == ["bad"] * 30 + ["ok"] * 70


def test_text_type_overrides_a_declared_order():
    rules = id3gen.train(ORDERED_TABLE, "y", types={"rating": "text"})
    assert rules.ruleset == id3gen.train(TABLE, "y").ruleset


def test_monotonic_constraint_follows_the_order():
    table = ORDERED_TABLE.assign(y=["bad"] * 20 + ["ok"] * 20 + ["bad"] * 15 + ["ok"] * 25)
    rules = id3gen.train(table, "y", positive="bad", monotone={"rating": "decreasing"})
    risks = rules.predict_proba({"rating": LEVELS})["bad"]
    assert risks.is_monotonic_decreasing
    assert risks.nunique() > 1
    assert rules.check().passed


@pytest.mark.parametrize(
    ("type_name", "message"),
    [
        ("ordered", "two or more distinct levels"),
        ("ordered:poor,poor", "two or more distinct levels"),
        ("ordered:poor,fair,good", "not among its levels: 'top'"),
    ],
)
def test_invalid_levels_are_reported(type_name, message):
    with pytest.raises(id3gen.Id3genError, match=message):
        id3gen.train(TABLE, "y", types={"rating": type_name})
