"""Generated code for a tree that tests long lists of integer codes."""

import re

import duckdb
import pytest

import id3gen

STORES = range(0, 200, 2)
RULES = id3gen.loads(
    f"""
    IF store IN {tuple(STORES)} AND x >= 1 THEN y = a
    IF store IN {tuple(store for store in STORES if store % 8 < 4)} AND x < 1 THEN y = b
    IF store IN {tuple(store for store in STORES if store % 8 >= 4)} AND x < 1 THEN y = c
    IF store NOT IN {tuple(STORES)} THEN y = d
    """
)


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        connection.execute(
            "CREATE TABLE input_rows AS SELECT range // 2 AS store, range % 2 AS x FROM range(400)"
        )
        yield connection


def test_duckdb_joins_the_outputs_without_a_cross_product(connection):
    query = RULES.render("sql", schema=connection, table="input_rows")
    [(_, plan)] = connection.execute(f"EXPLAIN {query}").fetchall()
    assert "cross" not in plan.lower()
    assert "join" in plan.lower()


@pytest.mark.parametrize("form", ["select", "flat"])
@pytest.mark.parametrize(
    ("category_count", "expected_join"), [(1, "JOIN"), (64, "JOIN"), (70, "LEFT JOIN")]
)
def test_duckdb_join_depends_on_the_lists_and_not_on_their_text(
    form, category_count, expected_join
):
    categories = ", ".join(f'"OPT IN ({index})"' for index in range(category_count))
    rules = id3gen.loads(f"ORDERED\nIF plan IN ({categories}) THEN y = a\nELSE y = b")
    query = rules.render("sql", dialect="duckdb", form=form)
    assert re.findall(r"(?:LEFT )?JOIN(?= outcomes)", query) == [expected_join]


def test_a_subset_of_listed_codes_is_a_list_and_not_a_chain_of_ranges(connection):
    query = RULES.render("sql", schema=connection, table="input_rows")
    assert '"store" >=' not in query
    scored = connection.execute(query).df()
    assert scored.prediction.tolist() == RULES.predict(scored[["store", "x"]]).tolist()
