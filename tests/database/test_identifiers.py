"""Every source tells identifiers from features in the same way."""

import random
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from engines import SqlEngine
from identifier_tables import (
    FORMS,
    NAMED,
    draw_word,
    generate_signal,
    load_columns,
    plant_all_identifiers,
    plant_identifiers,
)

import id3gen
from id3gen.database.session import Session


def parametrize_sources(*engine_names):
    engines = [
        pytest.param(SqlEngine(name), id=name, marks=pytest.mark.xdist_group(name))
        for name in engine_names
    ]
    return pytest.mark.parametrize("source", ["frame", "file", "large file", *engines])


parametrize_all_sources = parametrize_sources("sqlite", "duckdb", "postgres", "mysql")
parametrize_embedded_sources = parametrize_sources("sqlite")


@pytest.fixture
def train(source, tmp_path):
    return lambda columns, **options: id3gen.train(
        **load_columns(source, columns, tmp_path), lookahead=0, **options
    )


def list_read_columns(rules):
    """Return the columns that have a data type in the summary, which identifiers do not."""
    lines = [line.partition(": ")[2][:-1] for line in rules.summary if line.startswith("Read as")]
    return set(re.sub(r" \(.*?\)", "", ", ".join(lines)).split(", ")) - {""}


@parametrize_all_sources
@pytest.mark.parametrize(
    ("row_count", "repeat_count", "placeholder_fraction"), [(14, 1, 0.2), (300, 10, 0.7)]
)
def test_identifiers_are_left_out(train, row_count, repeat_count, placeholder_fraction):
    signal, rng = generate_signal(row_count), random.Random(row_count)
    rules = train(
        plant_all_identifiers(rng, row_count, repeat_count, placeholder_fraction) | signal
    )
    assert list_read_columns(rules) == {"income"}
    assert repr(rules) == repr(id3gen.train(signal, "y", lookahead=0))
    for index, (_, reason) in enumerate(FORMS.values()):
        assert f" c{index} ({reason}" in " ".join(rules.summary)


@parametrize_all_sources
@pytest.mark.parametrize("identifier", ["customer_id", "surname"])
def test_columns_that_follow_an_identifier_are_left_out(train, identifier):
    rng, customers = random.Random(2), [index // 12 for index in range(720)]

    def draw_per_customer(draw_value, missing_fraction=0.0):
        values = [draw_value() for _ in range(60)]
        return [None if rng.random() < missing_fraction else values[index] for index in customers]

    towns = [draw_word(rng) for _ in range(300)]
    aliases = {
        "x1": draw_per_customer(lambda: draw_word(rng)),
        "x2": draw_per_customer(lambda: f"https://example.org/{draw_word(rng)}", 0.3),
    }
    features = {
        "town": draw_per_customer(lambda: rng.choice(towns)),
        "x3": rng.choices(towns[:60], k=720),
        "x4": [towns[index // 60 * 2 + index % 2] for index in range(720)],
        "x5": draw_per_customer(lambda: rng.randrange(900, 9000)),
    }
    ids = {identifier: draw_per_customer(lambda: NAMED[identifier](rng), 0.2)}
    columns = ids | aliases | features | generate_signal(720)
    rules = train(columns)
    assert list_read_columns(rules) == {"income", *features}
    assert "x1 (one value per id in another column)" in " ".join(rules.summary)
    assert "x1" in list_read_columns(train(columns, include="x1"))


@parametrize_all_sources
@pytest.mark.parametrize(
    ("name", "option"), [("customer_id", "ignore"), ("customer_id", "include"), ("x9", "group")]
)
def test_aliases_are_left_out_whichever_option_names_their_id(train, name, option):
    rng, customers = random.Random(4), [index // 24 for index in range(720)]
    nicknames = [draw_word(rng) for _ in range(30)]
    columns = {
        "x1": [nicknames[min(index, 28)] for index in customers],
        "loyalty_id": [500 + 7 * index for index in customers],
        "x2": rng.choices(nicknames, k=720),
        # This identifier has exactly as many values as x1, but does not own them.
        "created_by": rng.choices(nicknames[:29], k=720),
        name: [1000 + index for index in customers],
    }
    rules = train(columns | generate_signal(720), **{option: name})
    assert list_read_columns(rules) - {name} == {"income", "x2"}


@pytest.mark.xdist_group("spark")
@pytest.mark.parametrize("source", [SqlEngine("spark")], ids=["spark"])
def test_alias_of_an_ignored_id_is_left_out_on_spark(train):
    customers = [index % 30 for index in range(300)]
    columns = {"x1": [f"a{index}" for index in customers], "user_id": customers, "y": [0, 1] * 150}
    assert "x1 (one value per id" in " ".join(train(columns, ignore="user_id").summary)


@pytest.mark.parametrize(
    "options", [{}, {"ignore": "user_id"}, {"group": "user_id", "cv": 2}], ids=str
)
def test_binary_id_in_sqlite_owns_its_alias(tmp_path, options):
    rows = [(bytes([255, index % 30]), f"a{index % 30}", index % 2) for index in range(300)]
    with closing(sqlite3.connect(tmp_path / "users.db")) as connection, connection:
        connection.execute("CREATE TABLE visits (user_id BLOB, x1 TEXT, y INTEGER)")
        connection.executemany("INSERT INTO visits VALUES (?, ?, ?)", rows)
    database = {"db": f"sqlite:///{tmp_path}/users.db", "table": "visits"}
    assert "x1 (one value per id" in " ".join(
        id3gen.train(target="y", **database, **options).summary
    )


@parametrize_all_sources
@pytest.mark.parametrize(("name", "options"), [("sex", {}), ("age", {"ignore": "age"})])
def test_alias_without_its_id_is_left_out(train, name, options):
    people = [index // 10 for index in range(400)]
    attributes = [20 + index % 3 if name == "age" else "FM"[index % 2] for index in people]
    attributes[::7] = [None] * len(attributes[::7])
    columns = {"x1": [f"a{index}" for index in people], name: attributes}
    columns["x2"] = [f"b{index // 2}" for index in people]
    rules = train(columns | generate_signal(400), **options)
    assert list_read_columns(rules) - {name} == {"income", "x2"}
    assert "x1 (one sex, age" in " ".join(rules.summary)


@parametrize_all_sources
def test_timestamps_and_amounts_are_recognized_by_form(train):
    columns = {
        "x1": [f"Wed Oct 26 22:{index // 60:02}:{index % 60:02} 2022" for index in range(100)],
        "x2": [f"Fr. {997 * index + 50:,}.50".replace(",", "'") for index in range(100)],
    }
    rules = train(columns | generate_signal(100))
    assert list_read_columns(rules) == {"income", "x2"}
    assert "unsupported notation: x1." in " ".join(rules.summary)


@parametrize_all_sources
def test_whitespace_does_not_hide_an_identifier(train):
    numbers = [f"(212) 555-{1000 + 37 * (index // 10)}" for index in range(300)]
    columns = {
        "x1": [f"{number}\t" for number in numbers],
        "x2": [f"\xa0{number}" for number in numbers],
    }
    for name, values in columns.items():  # Together, each would be left out as an alias.
        assert list_read_columns(train({name: values} | generate_signal(300))) == {"income"}


@parametrize_embedded_sources
def test_alias_of_few_ids_is_left_out(train):
    customers = [index % 16 for index in range(160)]
    columns = {"x1": [f"a{index}" for index in customers], "user_id": customers}
    columns["x2"] = [f"b{index % 10}" for index in customers]
    assert list_read_columns(train(columns | generate_signal(160))) == {"income", "x2"}


def test_id_in_the_index_of_a_frame_owns_its_alias():
    customers = pd.Index([index % 30 for index in range(300)], name="user_id")
    columns = {"x1": [f"a{index}" for index in customers], "embedding": [np.zeros(2)] * 300}
    frame = pd.DataFrame(columns | generate_signal(300), customers)
    assert list_read_columns(id3gen.train(frame, "y", ignore="embedding")) == {"income"}
    frame = frame.drop(columns="embedding").set_index([customers, customers])
    assert "income" in list_read_columns(id3gen.train(frame, "y"))


@parametrize_embedded_sources
def test_ignored_feature_owns_no_alias(train):
    columns = {"x1": [f"a{index % 30}" for index in range(300)], **generate_signal(300)}
    rules = train(columns | {"store": columns["x1"]}, ignore="store")
    assert list_read_columns(rules) == {"income", "x1"}


@parametrize_embedded_sources
@pytest.mark.parametrize(
    ("category_count", "address_count", "is_kept"), [(4, 1, False), (30, 5, False), (30, 4, True)]
)
def test_address_among_categories_is_never_listed(train, category_count, address_count, is_kept):
    channels = [f"channel {index * category_count // 300}" for index in range(300)]
    channels[:address_count] = ["ann@example.org"] * address_count
    rules = train({"x1": channels, "y": generate_signal(300)["y"]})
    assert ("x1" in list_read_columns(rules)) == is_kept
    assert "@" not in repr(rules)


@parametrize_embedded_sources
def test_names_of_people_in_roles_and_long_account_numbers_identify(train):
    rng, signal = random.Random(3), generate_signal(400)
    names = ["created_by", "ModifiedBy", "loan officer", "handle"]
    columns = {name: rng.choices([draw_word(rng) for _ in range(40)], k=400) for name in names}
    columns["acct"] = rng.choices(rng.sample(range(10**6, 10**7), 40), k=400)
    features = {"paid_by": rng.choices(["card", "cash"], k=400), "manager": [0, 1] * 200}
    assert list_read_columns(train(columns | features | signal)) == {"income", *features}


@parametrize_all_sources
def test_features_are_kept(train):
    rng, row_count = random.Random(1), 400

    def draw_from(values):
        return rng.choices(values, k=row_count)

    features = {
        "store": draw_from([f"s{number}" for number in range(300)]),
        "x1": draw_from([f"s{number}" for number in range(50)]),
        "store_id": draw_from(range(1000, 1200)),
        "product_id": draw_from([FORMS["uuid"][0](rng) for _ in range(30)]),
        "widget_id": draw_from(range(12)),
        "postcode": draw_from([f"0{number}" for number in range(1100, 1400)]),
        "zip": draw_from([f"94110-{number}" for number in range(1000, 1040)]),
        "job_title": draw_from([f"Senior {draw_word(rng)}" for _ in range(200)]),
        "x2": draw_from(["New York", "San Jose", "St. George", "Sales Manager", "Fort Worth"]),
        "email": draw_from(["yes", "no"]),
        "phone": draw_from([0, 1]),
        "mobile": draw_from(range(200)),
        "customer": draw_from(["new", "returning", "vip"]),
        "checking_account": draw_from(["A11", "A12", "A13", "A14"]),
        "address": draw_from(range(35)),
        "key": draw_from(range(12)),
        "staff": draw_from(range(500)),
        "income_applicant": draw_from(range(900, 5000)),
        "calls_per_customer": draw_from(range(500)),
        "social_security": draw_from(range(300, 4000)),
        "loan": draw_from(range(1000, 90_000, 100)),
        "order_number": draw_from(range(1, 60)),
        "product_name": draw_from(["Basic", "Plus", "Premium"]),
        "app_version": draw_from(["1.2.3.4", "2.0.1.7"]),
        "price_index": rng.sample(range(100, 100 + row_count), row_count),
        "x3": rng.sample(range(20_000, 200_000), row_count),
        "x4": rng.sample(range(1_600_000_000, 1_700_000_000), row_count),
        "x5": [f"{number / 100:.2f}" for number in rng.sample(range(10**6), row_count)],
        "x6": [f"{1600 + number}-03-14" for number in range(row_count)],
        "x7": draw_from([f"{number}00000-{number}99999" for number in range(1, 9)]),
        "x8": [*range(1, 7), *[0] * (row_count - 6)],
        "revenue": rng.sample(range(10**8, 10**9), row_count),
    }
    assert list_read_columns(train(features | generate_signal(row_count))) == {"income", *features}


@parametrize_all_sources
@pytest.mark.parametrize("row_count", [12, 150])
def test_imperfect_counter_is_a_row_id(train, row_count):
    counter = list(range(1, row_count + 1))
    counters = {
        "a": [*counter[:5], 5, *counter[6:]],
        "b": [*counter[:5], None, *counter[6:]],
        "c": [None, *counter[1:]],
        "d": [float(number - 1) for number in counter],
        "e": [*map(str, counter[:-1]), "N/A"],
    }
    summary = train(counters | generate_signal(row_count)).summary
    assert "Left out as a row id: a, b, c, d and e. --include brings a column back." in summary


@parametrize_embedded_sources
def test_only_input_is_left_out_unless_it_is_included(train):
    labels = generate_signal(30)["y"]
    for name, draw_value in [("x", FORMS["mail"][0]), *NAMED.items()]:
        columns = {name: plant_identifiers(random.Random(0), draw_value, 30, 10), "y": labels}
        assert len(train(columns)) == 1
    assert [column.name for column in train(columns, include=name).ruleset.inputs] == [name]
    assert len(train({"x": list(range(30)), "y": sorted(labels)})) == 2


@parametrize_embedded_sources
def test_identifier_raises_no_type_error(train):
    phones = plant_identifiers(random.Random(0), FORMS["phone_integer"][0], 100)
    columns = {"phone": [*map(str, phones[:-2]), "ask Ottokar", "0123"], **generate_signal(100)}
    assert list_read_columns(train(columns)) == {"income"}


@parametrize_embedded_sources
def test_errors_do_not_quote_identifiers(train, source, monkeypatch):
    signal, results, fetch_columns = generate_signal(60), [], Session.fetch_columns

    def fetch_and_record(session, sql):
        results.append(fetch_columns(session, sql))
        return results[-1]

    monkeypatch.setattr(Session, "fetch_columns", fetch_and_record)
    addresses = plant_identifiers(random.Random(0), FORMS["mail"][0], 60)
    with pytest.raises(id3gen.Id3genError, match="target holds e-mail addresses") as target_error:
        train(signal | {"y": addresses})
    with pytest.raises(id3gen.Id3genError, match=r"a weight must be|not a number") as weight_error:
        train(signal | {"w": addresses}, weight="w")
    assert "@" not in repr([array.tolist() for result in results for array in result])
    with pytest.raises(id3gen.Id3genError, match="not a number") as value_error:
        train(signal | {"income": [*map(str, signal["income"][1:]), addresses[0]]})
    assert "@" not in f"{target_error.value} {weight_error.value} {value_error.value}"


@parametrize_all_sources
def test_integers_up_to_the_float_limit_are_numbers(train):
    columns = {"a": [2**53, 1] * 10, "b": [-(2**53) - 1, 1] * 10, "y": ["p", "q"] * 10}
    summary = train(columns).summary
    assert {"Read as number: a.", "Read as text: b (2 values)."} <= set(summary)
