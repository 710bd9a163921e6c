"""Write the files that `features.py` reads, at a given number of rows or rules."""

import sqlite3
from compression import zstd
from contextlib import closing
from pathlib import Path

import duckdb
import lightgbm
import numpy as np
import pandas as pd
import pyreadstat
from loan_data import CATEGORY_COUNTS, TARGET, generate_loans
from sklearn.tree import DecisionTreeClassifier

import id3gen

POLICY = "IF late_payments > 3 THEN ACTION decline\nIF salary IS MISSING THEN ACTION refer\n"

_LEAVES_PER_TREE = 10
_MODEL_ROW_COUNT = 20_000
_SCORED_ROW_COUNT = 2_000


def _generate_dated_loans(row_count: int, seed: int) -> pd.DataFrame:
    loans = generate_loans(row_count, seed)
    days = np.random.default_rng(seed).integers(0, 1096, row_count)
    return loans.assign(applied=np.datetime64("2022-01-01") + days)


def _write_databases(directory: Path, tables: dict[str, pd.DataFrame]) -> None:
    with (
        duckdb.connect(directory / "t.duckdb") as duckdb_connection,
        closing(sqlite3.connect(directory / "t.db")) as sqlite_connection,
    ):
        for name, table in tables.items():
            duckdb_connection.from_df(table).create(name)
            table.to_sql(name, sqlite_connection, index=False)


def write_row_inputs(directory: Path, row_count: int, seed: int) -> None:
    """Write tables of `row_count` rows, and models whose size does not depend on it."""
    loans = _generate_dated_loans(row_count, seed)
    rng, narrow = np.random.default_rng(seed), loans[["balance", "salary", "grade", TARGET]]
    # The number of distinct customers and shops grows with the rows.
    customers = rng.integers(0, row_count // 3, row_count)
    shops = rng.integers(0, row_count // 20, row_count)
    formatted = narrow.assign(
        balance=loans.balance.map("${:,.2f}".format),
        applied=loans.applied.dt.strftime("%d.%m.%Y"),
        month=loans.applied.dt.strftime("%b %Y"),
    )
    people = narrow.assign(
        customer_id=customers,
        email=[f"user{index}@example.com" for index in customers],
        shop=[f"s{index}" for index in shops],
    )
    people.loc[shops % 7 == 0, TARGET] = "bad"
    tables = {"loans": loans, "formatted": formatted, "people": people}
    for name, table in tables.items():
        table.to_csv(directory / f"{name}.csv", index=False)
    _write_databases(directory, tables)

    narrow.to_feather(directory / "narrow.feather")
    narrow.to_html(directory / "narrow.html", index=False, na_rep="")
    (directory / "narrow.txt").write_text(narrow.fillna(0).to_string(index=False))
    (directory / "narrow.csv.zst").write_bytes(zstd.compress(narrow.to_csv(index=False).encode()))
    pyreadstat.write_sav(narrow, directory / "narrow.sav")

    training_rows = generate_loans(_MODEL_ROW_COUNT, seed + 1)
    tree = id3gen.train(training_rows, TARGET)
    tree.save(directory / "tree.rules", directory / "tree.sql", table="loans", dialect="sqlite")
    points = id3gen.train(training_rows, TARGET, boost=True, policy=POLICY)
    for name, rate in (("points", "10%"), ("strict", "7%")):
        strategy = points.cutoff(training_rows, max_rate=rate, refer_rate="10%")
        strategy.rules.save(directory / f"{name}.rules")
    points.save(directory / "points.py")
    (directory / "policy.rules").write_text(POLICY)


def write_rule_inputs(directory: Path, rule_count: int, seed: int) -> None:
    """Write a tree and a point model of `rule_count` rules, and a table of a fixed size."""
    loans = _generate_dated_loans(_MODEL_ROW_COUNT, seed)
    inputs = loans.drop(columns=[TARGET, "applied"])
    inputs = inputs.astype(dict.fromkeys(CATEGORY_COUNTS, "category"))
    tree = DecisionTreeClassifier(max_leaf_nodes=rule_count, random_state=seed)
    tree.fit(inputs.select_dtypes("number"), loans[TARGET])
    ensemble = lightgbm.LGBMClassifier(
        n_estimators=rule_count // _LEAVES_PER_TREE, num_leaves=_LEAVES_PER_TREE, verbose=-1
    ).fit(inputs, loans[TARGET])
    ensemble.booster_.save_model(directory / "ensemble.txt")

    scored_rows = loans[:_SCORED_ROW_COUNT]
    scored_rows.to_csv(directory / "loans.csv", index=False)
    _write_databases(directory, {"loans": scored_rows})
    for name, model in (("tree", tree), ("points", ensemble)):
        rules = id3gen.from_model(model, target=TARGET).recount(loans, baseline=True)
        rules.save(*(directory / f"{name}.{suffix}" for suffix in ("rules", "xlsx", "py", "js")))
