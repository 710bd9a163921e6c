"""A class rule that is typed into a trained file needs no edit to a COLUMN line."""

import pandas as pd
import pytest

import id3gen


@pytest.fixture
def rows(cases):
    frame = pd.read_csv(cases / "credit_risk.csv").head(300)
    frame.loc[::3, "Married"], frame.loc[1::3, "Married"] = "divorced", None
    frame.loc[::5, "Salary"] = None
    return frame.assign(Age=range(300))


def add_rule(trained, condition):
    rule = f"P1: IF {condition} AND Age < 150 THEN Class = refer"
    return id3gen.loads(repr(trained).replace("R1:", f"{rule}\nR1:", 1))


@pytest.mark.parametrize(
    ("condition", "query"),
    [
        ("Married = divorced", "Married == 'divorced'"),
        ("Married IS MISSING", "Married.isna()"),
        ("Salary IS MISSING", "Salary.isna()"),
    ],
)
def test_only_the_rows_of_the_typed_rule_change(cases, rows, condition, query):
    trained = id3gen.train(cases / "credit_risk.csv", "Class")
    edited = add_rule(trained, condition)
    expected = trained.predict(rows).mask(rows.eval(query) & (rows.Age < 150), "refer")
    assert edited.check().passed
    assert edited.predict(rows).tolist() == expected.tolist()
    assert id3gen.loads(repr(edited)).ruleset == edited.ruleset


def test_a_typo_is_still_an_error(cases, rows):
    edited = add_rule(id3gen.train(cases / "credit_risk.csv", "Class"), "Married = yess")
    with pytest.raises(id3gen.Id3genError, match="Did you mean 'yes'"):
        edited.predict(rows)
