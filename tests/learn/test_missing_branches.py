"""Missing values in numeric columns: when they share a branch, and when they get their own."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sample_tables import repeat_rows

import id3gen
from id3gen.rules.formatting import format_conditions

pytestmark = pytest.mark.parametrize("compact", [False, True], ids=["tree", "compact"])


def generate_debt_table(row_count, seed):
    """Return loans that are always bad from a ratio of 46, and often bad if it is missing."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "ratio": rng.normal(33, 6, row_count).round(1),
            "history": rng.integers(0, 300, row_count),
            "arrears": rng.poisson(0.4, row_count),
        }
    )
    table["ratio"] = table.ratio.mask(rng.random(row_count) < 0.2)
    log_odds = 3.5 * table.ratio.isna() - table.history / 100 + table.arrears - 1.7
    is_bad = (rng.logistic(size=row_count) < log_odds) | (table.ratio >= 46)
    return table.assign(y=np.where(is_bad, "bad", "good"))


@pytest.mark.parametrize(("row_count", "seed"), [(3000, 0), (3000, 1), (6000, 2), (20_000, 3)])
def test_extreme_values_are_not_approved_with_missing_values(compact, row_count, seed):
    table = generate_debt_table(row_count, seed)
    rules = id3gen.train(table, "y", compact=compact)
    extreme_rows = table.assign(ratio=np.random.default_rng(seed).uniform(46.5, 90, row_count))
    assert set(rules.predict(extreme_rows)) == {"bad"}
    missing_rows = table[table.ratio.isna()]
    assert set(rules.predict(missing_rows)) == {"bad", "good"}
    if not compact:  # In a list, a rule on another column may match both.
        assert not set(rules.score(missing_rows).rule) & set(rules.score(extreme_rows).rule)


def test_database_gives_the_same_missing_value_branches(compact, tmp_path):
    table = generate_debt_table(3000, 4)
    with closing(sqlite3.connect(tmp_path / "loans.db")) as connection:
        table.to_sql("loans", connection, index=False)
    options = {
        "target": "y",
        "compact": compact,
        "lookahead": 0,
        "sample": 3000 if compact else None,
    }
    actual = id3gen.train(db=f"sqlite:///{tmp_path / 'loans.db'}", table="loans", **options)
    assert actual.ruleset.rules == id3gen.train(table, **options).ruleset.rules


def test_missing_values_that_resemble_one_side_share_its_rule(compact):
    table = repeat_rows("x", (1, "good"), (9, "bad"), (None, "good"))
    rules = id3gen.train(table, "y", compact=compact)
    first_condition = format_conditions(rules.ruleset, rules.ruleset.rules[0].conditions)
    assert len(rules) == 2
    assert list(first_condition) in (["(x < 5 OR MISSING)"], ["x >= 5"])


@pytest.mark.parametrize("other_pairs", [[], [(1, "good"), (2, "good")]])
def test_special_code_and_missing_value_get_two_rules(compact, other_pairs):
    table = repeat_rows("x", (9999, "bad"), (None, "good"), *other_pairs)
    rules = id3gen.train(table, "y", compact=compact, codes={"x": [9999]})
    assert len(rules) == 2
    assert list(rules.predict(table)) == list(table.y)
