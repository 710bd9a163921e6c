"""Amounts with a currency are numbers, in `predict` and in generated code."""

import pandas as pd
import pytest

import id3gen

AMOUNTS = [50 + 997.25 * index for index in range(60)]
LABELS = ["high" if amount > 30_000 else "low" for amount in AMOUNTS]


@pytest.mark.parametrize(
    ("layout", "separators", "expected_notation"),
    [
        ("R {:.0f}", ",.", "R 1,234.5"),
        ("R{:,.2f}", " ,", "R1 234,5"),
        ("RM{:,.2f}", ",.", "RM1,234.5"),
        ("Rp\xa0{:,.2f}", ".,", "Rp\xa01.234,5"),
        ("Fr. {:,.2f}", "’.", "Fr. 1’234.5"),
        ("CHF {:,.2f}", "'.", "CHF 1'234.5"),
        ("{:,.2f} kr", " ,", "1 234,5 kr"),
        ("{:,.2f} lei", " ,", "1 234,5 lei"),
    ],
)
def test_amounts_are_numbers(layout, separators, expected_notation):
    texts = [layout.format(amount) for amount in AMOUNTS]
    translation = str.maketrans(",.", separators)
    frame = pd.DataFrame({"pay": [text.translate(translation) for text in texts], "y": LABELS})
    rules = id3gen.loads(repr(id3gen.train(frame, "y")))
    assert [column.written_as for column in rules.ruleset.inputs] == [(expected_notation,)]
    assert rules.predict(frame).tolist() == LABELS
    exec(rules.render("py"), module := {"__name__": "rules"})
    assert [module["predict"](row) for row in frame.to_dict("records")] == LABELS


@pytest.mark.parametrize("layout", ["R{}", "R{}.4", "RM{}", "Room {}"])
def test_codes_are_not_amounts(layout):
    codes = [layout.format(10 + index) for index in range(30) for _ in range(10)]
    rules = id3gen.train({"x1": codes, "y": ["a"] * 150 + ["b"] * 150}, "y")
    assert "Read as text: x1 (30 values)." in rules.summary
