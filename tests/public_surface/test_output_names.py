"""Released names in scored tables, generated Python and generated SQL."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd

import id3gen

OUTPUT_COLUMNS = {"prediction", "rule", "p_bad", "p_good", "assumed", "reason", "fingerprint"}


def test_predict_columns(run_command, loans_rules, loans_csv):
    run_command("predict", loans_rules, loans_csv, "--fingerprint", "-o", "scored.csv")
    assert set(pd.read_csv("scored.csv")) >= OUTPUT_COLUMNS


def test_output_column_that_collides_gets_a_suffix(run_command, loans_rules):
    Path("data.csv").write_text("income,job,rule\n10,cook,x\n")
    run_command("predict", loans_rules, "data.csv", "-o", "scored.csv")
    assert pd.read_csv("scored.csv").loc[0, ["rule", "rule_2"]].tolist() == ["x", "R1"]


def test_diff_columns(run_command, loans_rules, loans_csv):
    Path("new.rules").write_text("IF income < 30 THEN risk = bad\nELSE risk = good\n")
    arguments = [loans_rules, "new.rules", "--data", loans_csv, "-o", "changed.csv"]
    run_command("diff", *arguments, exit_code=1)
    columns = {"old_prediction", "old_rule", "new_prediction", "new_rule"}
    assert columns <= set(pd.read_csv("changed.csv"))


def test_generated_python_names(loans_rules, tmp_path):
    rules = id3gen.load(loans_rules)
    rules.save(tmp_path / "loans.py")
    module, row = runpy.run_path(str(tmp_path / "loans.py")), {"income": 10, "job": "cook"}
    assert (module["CLASSES"], module["FINGERPRINT"]) == (rules.classes, rules.fingerprint)
    assert callable(module["_decide"])
    assert module["predict"](row=row) == "bad"
    keys = "prediction rule probabilities conditions reason missing unseen assumed fingerprint"
    assert set(keys.split()) <= module["explain"](row=row).keys()


def test_generated_sql_names(loans_rules, loans_csv):
    sql = id3gen.load(loans_rules).render("sql", form="view", fingerprint_column=True)
    assert "AS in_income" in sql
    with closing(sqlite3.connect(":memory:")) as connection:
        pd.read_csv(loans_csv).to_sql("input_rows", connection, index=False)
        connection.execute(sql)
        assert set(pd.read_sql("SELECT * FROM input_rows_scored", connection)) >= OUTPUT_COLUMNS
