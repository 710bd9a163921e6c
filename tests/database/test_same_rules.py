"""Training in an engine gives the same rules as training in memory."""

import random
import re

import pytest
from loans import (
    DATA_TYPES,
    build_frame,
    generate_loans,
    get_db_argument,
    load_loans,
    parametrize_counting_engines,
    parametrize_fast_engines,
    train_in_memory,
)

import id3gen
from id3gen.database import binned_blocks, value_counts
from id3gen.database.session import Session


def assert_same_rules_and_summary(actual, expected):
    assert repr(actual) == repr(expected)
    assert actual.summary == expected.summary


def sum_class_counts(rules):
    rule_counts = (rule.counts for rule in rules.ruleset.rules)
    return [sum(class_counts) for class_counts in zip(*rule_counts, strict=True)]


@parametrize_counting_engines
@pytest.mark.spark_defaults
def test_every_data_type_gives_the_same_rules_and_summary(engine):
    expected = train_in_memory()
    input_names = {column.name for column in expected.ruleset.inputs}
    assert input_names >= {"salary", "job", "owner", "opened"}
    assert expected.classes == ("Bad", "bad", "good")
    assert_same_rules_and_summary(id3gen.train(target="risk", **load_loans(engine)), expected)


@parametrize_fast_engines
@pytest.mark.parametrize(
    "options",
    [
        {"weight": "share"},
        {"weight": "id", "balanced": True},
        {"codes": {"score": "-999"}, "monotone": {"salary": "down"}, "positive": "bad"},
        {"types": {"score": "text", "owner": "text"}, "ignore": ["SALARY"], "missing": ["50%"]},
        {"lookahead": 2, "ignore": ["salary", "share"]},
        {"max_rules": 4, "max_conditions": 2, "min_rows": 30, "gain_ratio": True},
        {"classic": True, "ignore": ["salary", "opened", "score"]},
        {"compact": True, "sample": 5000},
    ],
    ids="-".join,
)
def test_training_options_give_the_same_rules_and_summary(engine, options):
    assert_same_rules_and_summary(
        id3gen.train(target="risk", **load_loans(engine), **options), train_in_memory(**options)
    )


@parametrize_fast_engines
@pytest.mark.parametrize("target", ["owner", "score", "share"])
def test_classes_keep_their_data_type(engine, target):
    options = {"ignore": ["salary", "opened"]}
    actual = id3gen.train(None, target, **load_loans(engine), **options)
    expected = train_in_memory(None, target, **options)
    assert repr(actual) == repr(expected)
    assert list(map(type, actual.classes)) == list(map(type, expected.classes))


@parametrize_fast_engines
def test_numbers_and_dates_stored_as_text_are_parsed_as_in_a_file(engine):
    data_types = DATA_TYPES | {"salary": "text", "opened": "text"}
    rows = [
        row | {"salary": str(row["salary"] or "NA"), "opened": str(row["opened"])}
        for row in generate_loans()
    ]
    actual = id3gen.train(
        db=get_db_argument(engine), table=engine.load_table(data_types, rows), target="risk"
    )
    assert 'COLUMN salary: number, "NA" means missing' in repr(actual)
    assert_same_rules_and_summary(actual, train_in_memory(build_frame(rows, data_types)))


@parametrize_counting_engines
def test_summarized_counts_preserve_row_ids_rare_values_and_the_threshold(engine, monkeypatch):
    monkeypatch.setattr(value_counts, "MAX_DISTINCT_VALUES", 1200)
    monkeypatch.setattr(binned_blocks, "_MAX_UNSHUFFLED_BLOCKS", 0)  # as on a large table
    rng = random.Random(1)
    data_types = {
        "row": "integer",
        "key": "text",
        "shop": "text",
        "second": "number",
        "late": "text",
    }
    rows = [
        {
            "row": 10**7 + index,
            "key": f"k{index}",
            "shop": rng.choice(["a", "a", "b", f"s{index}", f"s{index}"]) if index else "b ",
            "second": 1.7e9 + rng.uniform(0, 2000),
        }
        for index in range(4000)
    ]
    rows = [
        row | {"late": str(row["second"] > 1.7e9 + 1500 or row["shop"][0] == "s")[0]}
        for row in rows
    ]
    actual = id3gen.train(
        db=get_db_argument(engine), table=engine.load_table(data_types, rows), target="late"
    )
    expected = train_in_memory(build_frame(rows, data_types), "late")
    assert "Left out as a row id: row and key." in "".join(actual.summary)
    assert actual.summary == expected.summary
    assert actual.ruleset.column["shop"] == expected.ruleset.column["shop"]
    assert actual.predict(build_frame(rows, data_types)).tolist() == [row["late"] for row in rows]


@parametrize_fast_engines
def test_extreme_and_adjacent_floats_stay_distinct(engine):
    values = [-1.7e308, -1e-300, -0.0, 0.0, 1e-300, 0.1, 0.10000000000000002, 1e15, 1.7e308]
    data_types = {"x": "number", "long": "integer", "y": "text"}
    rows = [
        {"x": x, "long": 2**53 + index % 3, "y": "ab"[x in (-1e-300, 0.1, 1.7e308)]}
        for index, x in enumerate(values * 30)
    ]
    table, options = engine.load_table(data_types, rows), {"classic": True}
    actual = id3gen.train(db=get_db_argument(engine), table=table, target="y", **options)
    assert repr(actual) == repr(train_in_memory(build_frame(rows, data_types), "y", **options))
    assert "Read as text: long (3 values)." in actual.summary


@parametrize_counting_engines
def test_holdout_is_stratified_and_excluded_from_training(engine):
    rules = id3gen.train(
        target="risk", holdout=0.25, ignore=["salary", "job"], max_depth=1, **load_loans(engine)
    )
    total_counts, training_counts = sum_class_counts(train_in_memory()), sum_class_counts(rules)
    assert training_counts == pytest.approx([0.75 * count for count in total_counts], abs=0.5)
    assert rules.evaluation.to_json()["rows"] == sum(total_counts) - sum(training_counts)


@parametrize_fast_engines
def test_folds_ignore_row_order_and_distribute_duplicate_rows(engine):
    data_types = {"x": "text", "y": "text"}
    rows = [{"x": x, "y": x.upper()} for x in "abc" * 50] + [{"x": "a", "y": "B"}] * 5
    first, second = (
        id3gen.train(
            db=get_db_argument(engine),
            table=engine.load_table(data_types, ordered_rows),
            target="y",
            cv=5,
        ).evaluation
        for ordered_rows in (rows, rows[::-1])
    )
    assert first.to_json() == second.to_json()
    assert first.to_json()["accuracy"] == pytest.approx(150 / 155)


def is_aggregate(sql):
    """Return whether `sql` groups rows, or reads a temporary table of value counts."""
    return "GROUP BY" in sql or "SELECT j, v, n FROM id3gen_" in sql


@parametrize_fast_engines
def test_sample_is_bounded_and_rule_counts_cover_all_rows(engine, query_log):
    rules = id3gen.train(target="risk", compact=True, sample=400, **load_loans(engine))
    labeled_count = sum(row["risk"] not in (None, "?") for row in generate_loans())
    assert sum(sum(rule.counts) for rule in rules.ruleset.rules) == labeled_count
    [sampled_count] = [row_count for sql, row_count in query_log if not is_aggregate(sql)]
    assert 395 <= sampled_count <= 400


@parametrize_fast_engines
def test_query_count_grows_with_depth_and_queries_return_only_aggregates(engine, query_log):
    options = {"classic": True, "ignore": ["salary", "opened"]}
    rules = id3gen.train(target="risk", **load_loans(engine), **options)
    assert len(rules) > 300
    assert len(query_log) < 25
    assert all(is_aggregate(sql) for sql, _ in query_log)


@parametrize_counting_engines
def test_row_id_values_are_not_fetched_from_the_engine(engine, monkeypatch):
    data_types = {"email": "text", "account": "text", "amount": "text", "risk": "text"}
    data_types |= dict.fromkeys(("customer_id", "line", "card", "shop_id"), "integer")
    rows = [
        {
            "email": f"secret{index}@example.com" if index % 9 else None,
            "account": f"0077{index}",
            "customer_id": 5_500_000 + 1_013 * index,
            "line": 6_600_000 + index,
            "card": 7_700_000_000_000_000_000 + 10**12 * index,
            "shop_id": index % 150,
            "amount": f"{index * 7 % 200}.5",
            "risk": "bad" if index * 7 % 200 < 80 else "good",
        }
        for index in range(200)
    ]
    source_keywords = {"db": get_db_argument(engine), "table": engine.load_table(data_types, rows)}
    fetched_cells, fetch_columns = [], Session.fetch_columns

    def fetch_and_record(session, sql):
        result = fetch_columns(session, sql)
        fetched_cells.extend(str(cell) for column in result for cell in column.tolist())
        return result

    monkeypatch.setattr(Session, "fetch_columns", fetch_and_record)
    expected = train_in_memory(build_frame(rows, data_types))
    assert_same_rules_and_summary(id3gen.train(target="risk", **source_keywords), expected)
    if engine.name != "spark":
        id3gen.train(target="risk", holdout=0.25, sample=100, **source_keywords)
    assert not [cell for cell in fetched_cells if "secret" in cell or cell.startswith("0077")]
    long_numbers = {float(cell) for cell in fetched_cells if re.fullmatch(r"[\d.e+]{7,}", cell)}
    ids = {float(row[name]) for row in rows for name in ("customer_id", "line", "card")}
    assert not long_numbers & ids
    id3gen.train(target="risk", include=["email", "line"], **source_keywords)
    assert [cell for cell in fetched_cells if cell.startswith("6600077")]
    # An included column's rare values are pooled, so they are not needed either.
    assert not [cell for cell in fetched_cells if "secret" in cell]
