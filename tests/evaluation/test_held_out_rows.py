"""Held-out metrics with duplicate rows, --group and --time."""

import random
import shlex
from datetime import date, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest
from engines import parametrize_engines
from loans import get_db_argument
from sample_tables import generate_noisy_loans
from training_sources import (
    parametrize_all_storages,
    parametrize_embedded_storages,
    parametrize_fast_storages,
)

import id3gen
from id3gen.database.session import Session


def generate_copied_noise(row_count, copy_count, seed=0):
    rng = random.Random(seed)
    rows = [
        {"a": rng.random(), "b": rng.random(), "c": rng.choice("pqr"), "y": rng.choice("ab")}
        for _ in range(row_count)
    ]
    return [{"row_id": index} | row for index, row in enumerate(rows * copy_count)]


def generate_visits(customer_count=60):
    """Return five rows per customer. The class is noise, but `income` identifies the customer."""
    rng = random.Random(1)
    customers = [(rng.random(), rng.choice("ab")) for _ in range(customer_count)]
    return [
        {"customer": f"secret{index}", "income": income, "amount": rng.random(), "y": y}
        for index, (income, y) in enumerate(customers)
        for _ in range(5)
    ]


def generate_applications():
    """Return ten rows a day for 30 days. From the 25th day, the relation is reversed."""
    return [
        {
            "applied": date(2024, 1, day),
            "debt": debt + 0.5,
            "y": "bad" if (debt >= 6) == (day < 25) else "good",
        }
        for day in range(1, 31)
        for debt in range(10)
    ]


def train_on_rows(rows, **options):
    return id3gen.train(pa.Table.from_pylist(rows), "y", **options)


def join_summary(rules):
    return "\n".join(rules.summary)


@parametrize_embedded_storages
@pytest.mark.parametrize(
    ("row_count", "copy_count", "options"),
    [(350, 8, {"cv": 3, "lookahead": 0}), (200, 2, {"holdout": 0.5, "classic": True})],
)
def test_copies_of_noise_validate_at_chance(storage, row_count, copy_count, options):
    rows = generate_copied_noise(row_count, copy_count)
    rules = id3gen.train(target="y", **storage.store_rows(rows), **options)
    assert rules.evaluation.accuracy == pytest.approx(0.5, abs=0.13)
    assert rules.evaluation.rows == len(rows) * options.get("holdout", 1)
    assert f"Found {len(rows) - row_count:,} duplicate rows." in join_summary(rules)


@parametrize_embedded_storages
def test_copies_of_a_group_stay_together(storage):
    keywords = storage.store_rows(generate_copied_noise(100, 4))
    rules = id3gen.train(target="y", group="row_id", holdout=0.5, classic=True, **keywords)
    assert rules.evaluation.accuracy < 0.7


def generate_flag_rows():
    rng = random.Random(0)
    flags = [(rng.random() < 0.5, rng.random() < 0.3) for _ in range(10_000)]
    return [{"a": a, "b": b, "y": a != b} for a, b in flags]


def generate_city_rows():
    """Return noisy rows in which `region` is redundant, so the columns are not independent."""
    rng = random.Random(0)
    cities = [rng.randrange(60) for _ in range(3000)]
    return [
        {
            "city": f"c{city}",
            "region": f"r{city // 6}",
            "y": (city % 2 == 0) != (rng.random() < 0.2),
        }
        for city in cities
    ]


@pytest.mark.parametrize(
    ("generate_rows", "min_accuracy"), [(generate_flag_rows, 1), (generate_city_rows, 0.77)]
)
def test_natural_ties_are_distributed_over_the_folds(generate_rows, min_accuracy):
    evaluation = train_on_rows(generate_rows(), cv=5).evaluation
    assert evaluation.accuracy >= min_accuracy
    assert not evaluation.notes


def test_a_repeated_lookup_table_is_not_treated_as_copies(cases):
    table = pd.read_csv(cases / "tennis.csv")
    evaluation = id3gen.train(pd.concat([table] * 20), table.columns[-1], cv=5).evaluation
    assert (evaluation.accuracy, evaluation.notes) == (1, ())


@parametrize_embedded_storages
def test_natural_ties_of_noise_validate_at_chance(storage):
    """Folds that mirrored each tie's class counts would reproduce the training accuracy."""
    rng = random.Random(0)
    rows = [{"x": rng.randrange(100), "y": rng.choice("ab")} for _ in range(1000)]
    rules = id3gen.train(target="y", classic=True, cv=2, **storage.store_rows(rows))
    assert rules.evaluation.accuracy == pytest.approx(0.5, abs=0.05)


def test_held_out_rules_do_not_depend_on_the_row_order():
    table = generate_noisy_loans(400, 0)
    first, second = (id3gen.train(rows, "y", holdout=0.3) for rows in (table, table[::-1]))
    assert (first, first.evaluation) == (second, second.evaluation)


@parametrize_fast_storages
def test_group_values_appear_in_no_output_or_query_result(storage, monkeypatch):
    keywords, results = storage.store_rows(generate_visits()), []
    for method_name in ("fetch_columns", "fetch_row"):

        def fetch_and_record(session, sql, fetch=getattr(Session, method_name)):  # noqa: B008
            results.append(list(map(str, result := fetch(session, sql))))
            return result

        monkeypatch.setattr(Session, method_name, fetch_and_record)
    rules = id3gen.train(target="y", group="customer", holdout=0.5, max_depth=3, **keywords)
    assert rules.evaluation.rows == 150
    assert "same customer were held out together (60 groups)." in join_summary(rules)
    assert "secret" not in f"{rules}{rules.summary}{results}"


def test_group_removes_the_optimism_of_cross_validation():
    options = {"classic": True, "cv": 3, "ignore": ["customer", "amount"]}
    rows = generate_visits(100)
    assert train_on_rows(rows, **options).evaluation.accuracy > 0.9
    assert train_on_rows(rows, group="customer", **options).evaluation.accuracy < 0.65


def test_report_cross_validates_with_one_fold_per_group_if_there_are_few():
    rows = [
        row | {"region": ("NA", "EU", "AP")[index % 3]}
        for index, row in enumerate(generate_visits())
    ]
    report = train_on_rows(rows, group="region", ignore="customer", max_depth=1).render("md")
    assert "3-fold cross-validation" in report
    assert "(3 groups)" in report


@parametrize_embedded_storages
def test_time_holds_out_the_latest_fifth_and_is_not_an_input(storage):
    rules = id3gen.train(target="y", time="applied", **storage.store_rows(generate_applications()))
    assert [column.name for column in rules.ruleset.inputs] == ["debt"]
    assert (rules.evaluation.rows, rules.evaluation.accuracy) == (60, 0)
    assert "Tested on applied from 2024-01-25 to 2024-01-30," in join_summary(rules)


def test_time_holdout_does_not_split_an_instant():
    rules = train_on_rows(generate_applications(), time="applied", holdout=0.11)
    assert rules.evaluation.rows == 30


@parametrize_embedded_storages
def test_forward_chaining_tests_each_period_after_the_first(storage):
    rows = generate_applications()
    rules = id3gen.train(target="y", time="applied", cv=4, **storage.store_rows(rows))
    assert rules == train_on_rows(rows, ignore="applied")
    assert (rules.evaluation.rows, rules.evaluation.accuracy) == (240, 0.75)
    assert "from 2024-01-07 to 2024-01-30 in 4 periods" in join_summary(rules)


def test_time_with_a_test_table_only_excludes_the_column():
    rows = generate_applications()
    rules = train_on_rows(rows, time="applied", test=pa.Table.from_pylist(rows[:20]))
    assert rules == train_on_rows(rows, ignore="applied")
    assert (rules.evaluation.basis, rules.evaluation.rows) == ("test rows", 20)


@parametrize_all_storages
def test_time_with_group_tests_only_new_groups(storage):
    rows = [
        row | {"customer": [None, "regular", str(row["applied"])][min(2, int(row["debt"]))]}
        for row in generate_applications()
    ]
    rows[0]["applied"] = None
    options = {"time": "applied", "group": "customer", "max_depth": 1}
    rules = id3gen.train(target="y", **options, **storage.store_rows(rows))
    assert rules.evaluation.rows == 54
    assert "1 row with no applied counted as earlier." in join_summary(rules)
    assert "Not tested: 6 rows whose customer also has earlier rows." in rules.summary


def generate_hourly_rows(format_time=lambda time: time):
    start = datetime(2024, 1, 31, 0, 30, 15)
    return [
        {"t": format_time(start + timedelta(hours=hour)), "x": x, "y": "ab"[x]}
        for hour in range(20)
        for x in (0, 1)
    ]


HOURLY_PERIOD = "from 2024-01-31 16:30:15 to 2024-01-31 19:30:15,"


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
@pytest.mark.parametrize("time_format", ["%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H:%M:%S", None])
def test_time_of_day_orders_the_rows_of_one_date(tmp_path, count_in, time_format):
    table = pd.DataFrame(generate_hourly_rows())
    if time_format:
        table.to_csv(path := tmp_path / "t.csv", index=False, date_format=time_format)
    else:
        table.assign(t=table.t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")).to_parquet(
            path := tmp_path / "t.parquet"
        )
    assert HOURLY_PERIOD in join_summary(id3gen.train(path, "y", time="t", count_in=count_in))


@parametrize_engines("sqlite", "duckdb", "postgres", "mysql", "spark")
def test_timestamp_columns_of_an_engine_keep_their_time_of_day(engine):
    table = engine.load_table({"t": "text", "x": "integer", "y": "text"}, generate_hourly_rows(str))
    cast_sql = {"sqlite": "t", "mysql": "CAST(t AS DATETIME)"}.get(
        engine.name, "CAST(t AS TIMESTAMP)"
    )
    query = f"SELECT {cast_sql} AS t, x, y FROM {table}"
    rules = id3gen.train(db=get_db_argument(engine), query=query, target="y", time="t")
    assert HOURLY_PERIOD in join_summary(rules)


def test_a_class_that_occurs_only_in_the_latest_rows_is_misclassified():
    rows = [{"t": t, "x": t % 2, "y": "new" if t >= 90 else "ab"[t % 2]} for t in range(100)]
    rules = train_on_rows(rows, time="t")
    assert rules.evaluation.accuracy == 0.5
    assert "Tested on t from 80 to 99," in join_summary(rules)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"group": "shop", "cv": 3},
            "needs at least 3 groups, and the --group column 'shop' has 2",
        ),
        ({"group": "shop", "holdout": 0.1}, "--holdout 0.1 of 2 groups in 'shop' leaves one side"),
        ({"group": "shop", "time": "applied"}, "tests only new groups"),
        ({"time": "applied", "cv": 30}, "needs at least 31 periods"),
        ({"time": "shop"}, "--time takes a date, timestamp or number column"),
        ({"time": "aplied"}, "no column 'aplied' to use for --time"),
        ({"group": "y"}, "'y' is the target"),
    ],
)
def test_impossible_splits_are_reported(options, message):
    rows = [row | {"shop": "pq"[index % 2]} for index, row in enumerate(generate_applications())]
    with pytest.raises(id3gen.Id3genError, match=message):
        train_on_rows(rows, **options)


@pytest.mark.parametrize(
    ("name", "year_count", "is_event_date"),
    [
        ("applicant's date", 30, True),
        ("day", 3, True),
        ("applicantDOB", 3, False),
        ("date_of_birth", 50, False),
        ("d1", 50, False),
    ],
)
def test_only_an_event_date_in_the_rules_suggests_the_time_option(name, year_count, is_event_date):
    rows = [
        {name: date(1970, 1, 1) + timedelta(index * year_count * 4), "y": "ab"[index < 45]}
        for index in range(90)
    ]
    rules = train_on_rows(rows)
    assert [column.name for column in rules.ruleset.inputs] == [name]
    assert (f"--time {shlex.quote(name)} " in join_summary(rules)) == is_event_date
