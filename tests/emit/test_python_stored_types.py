"""Generated Python gives the answer of `predict` for the values that drivers and frames hold."""

import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from generated import load_python_module

import id3gen
from id3gen.rules.text_parser import parse_rules

NEW_YORK = ZoneInfo("America/New_York")
LATE_EVENING = datetime.datetime(2024, 1, 5, 23, 30)

# The declaration, a condition, the values that satisfy it and those that do not.
CASES = [
    ("text (no, yes)", "x = yes", [True, np.True_, 1, Decimal(1), b"\1", "yes  "], [False, 0, 2]),
    ("text (f, t)", "x = f", [False, np.int8(0), 0.0, b"\0", b"f"], [True, None, pd.NA]),
    ("text", 'x = "02"', [2, 2.0, np.int64(2), Decimal("2.00"), "02 "], ["2", 20, True]),
    ("text", 'x = "1.10"', [1.1, Decimal("1.100"), np.float32(1.1)], ["1.1", 1]),
    ('text (a, "a ")', 'x = "a "', ["a "], ["a"]),
    ("text (a, b)", "x IS MISSING", ["   ", pd.NaT], ["a "]),
    ("text", 'x = "2024-01-05"', [LATE_EVENING.date(), pd.Timestamp("2024-01-05")], [LATE_EVENING]),
    ('boolean, "Y" means true', "x = true", [Decimal("1.0"), b"\1", "Y  ", "true "], [b"\0", "  "]),
    ("number", "x <= 0.1", [np.float32(0.1), Decimal("0.1")], [float(np.float32(0.1))]),
    ("number", "x <= 0.100000001", [0.1], [np.float32(0.1)]),
    ("number", "x >= 1073741824", [np.float32(2**30)], [np.float32(2**30 - 64)]),
    (
        "date",
        "x = 2024-01-06",
        [
            LATE_EVENING.replace(tzinfo=NEW_YORK),
            pd.Timestamp("2024-01-07 01:00", tz="Asia/Tokyo"),
            "2024-01-05T23:30:00-05:00",
        ],
        [LATE_EVENING, np.datetime64("2024-01-05T23:30:00"), "2024-01-05T23:30:00Z"],
    ),
]


@pytest.mark.parametrize(("declaration", "condition", "matching", "other"), CASES)
def test_python_and_predict_read_stored_values(declaration, condition, matching, other):
    ruleset = parse_rules(f"COLUMN x: {declaration}\nIF {condition} THEN match\nELSE other")
    module, rules = load_python_module(ruleset), id3gen.Rules(ruleset)
    for expected, values in (("match", matching), ("other", other)):
        for value in values:
            assert module["predict"]({"x": value}) == expected, value
            assert module["explain"]({"x": value})["prediction"] == expected, value
            table = pa.table({"x": pa.array([value], from_pandas=True)})
            assert list(rules.predict(table)) == [expected], value


def test_number_that_denotes_two_categories_is_an_error():
    predict = load_python_module(parse_rules('IF x = "01" THEN a\nIF x = "1" THEN b'))["predict"]
    assert [predict({"x": text}) for text in ("01", "1")] == ["a", "b"]
    with pytest.raises(ValueError, match="'x' was given 1, which could be any of"):
        predict({"x": 1})
