"""`predict_batch` of generated Python."""

import random
import subprocess
import sys
from datetime import date
from decimal import Decimal
from unittest.mock import Mock

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from generated import load_python_module
from point_models import list_degenerate_rulesets
from random_rules import add_input_formats, format_rows, generate_any_ruleset, generate_rows
from rendering import render_ruleset

from id3gen.rules.text_parser import parse_rules

RULES = """
IF x IS MISSING THEN y = absent
IF x < 0.1 THEN y = low
IF x <= 0.1 THEN y = tie
ELSE y = high
"""
TEXT_RULES = """
IF x IS MISSING THEN y = absent
IF x = "true" THEN y = word
IF x IN ("2", a) THEN y = listed
ELSE y = other
"""
DATE_RULES = "IF x <= 2024-01-31 THEN y = early\nIF x > 2024-01-31 THEN y = late"


def test_random_rule_sets_agree_with_the_oracle():
    for seed in range(150):
        rng = random.Random(seed)
        ruleset = generate_any_ruleset(rng, seed % 2 == 1, imported_features=True)
        ruleset = add_input_formats(rng, ruleset) if seed % 3 == 0 else ruleset
        rows = format_rows(ruleset, generate_rows(rng, ruleset, 45))
        expected = [repr(oracle.predict_row(ruleset, row).label) for row in rows]
        predict_batch = load_python_module(ruleset)["predict_batch"]
        lists = {name: [row[name] for row in rows] for name in rows[0]}
        arrays = {name: np.array(values, object) for name, values in lists.items()}
        for columns in (lists, arrays, pd.DataFrame(lists)):
            assert list(map(repr, predict_batch(columns))) == expected, seed


@pytest.mark.parametrize(
    ("text", "column", "expected"),
    [
        (RULES, np.array([0.1, 0.09, np.nan, np.inf], "float32"), "tie low absent high"),
        (RULES, pd.Series([0.1, None], dtype="Float32"), "tie absent"),
        (RULES, pd.Series([0, None, 2], dtype="Int64"), "low absent high"),
        (RULES, pd.Series([Decimal("0.1"), " 3", pd.NA]), "tie high absent"),
        (RULES, np.ma.array([0.0, 1.0], mask=[False, True]), "low absent"),
        (RULES, pl.Series([0, None]), "low absent"),
        (RULES, pa.array([0.1, None]), "tie absent"),
        (RULES, np.array([]), ""),
        (TEXT_RULES, np.array([]), ""),
        (TEXT_RULES, pd.Series([True, 1, 2.0, None]), "word other listed absent"),
        (TEXT_RULES, pd.Series([" a", None, "b"], dtype="category"), "listed absent other"),
        (TEXT_RULES, np.array(["a ", "", "2.0"]), "listed absent listed"),
        (TEXT_RULES, pl.Series(["a", None]), "listed absent"),
        (DATE_RULES, np.array(["2024-01-31T23", "2024-02-01", "NaT"], "M8[ns]"), "early late None"),
        (DATE_RULES, pd.to_datetime(pd.Series(["2024-01-31 23:00-05:00", None])), "late None"),
        (DATE_RULES, pl.Series([date(2024, 1, 31), None]), "early None"),
    ],
)
def test_array_types(text, column, expected):
    labels = load_python_module(parse_rules(text))["predict_batch"]({"x": column})
    assert " ".join(map(str, labels)) == expected


def test_rule_sets_that_lack_a_part():
    for ruleset in [*list_degenerate_rulesets(), parse_rules("ALWAYS a")]:
        rows = generate_rows(random.Random(0), ruleset, 9)
        frame = pd.DataFrame([row | {"other": 0} for row in rows])
        expected = [oracle.predict_row(ruleset, row).label for row in rows]
        assert load_python_module(ruleset)["predict_batch"](frame) == expected


def test_rows_beyond_one_chunk_and_rules_beyond_one_byte():
    text = "\n".join(f"IF x < {number + 1} THEN y = c{number % 7}" for number in range(300))
    numbers = np.arange(70_001) % 300
    labels = load_python_module(parse_rules(text))["predict_batch"]({"x": numbers})
    assert labels == [f"c{number % 7}" for number in numbers.tolist()]


@pytest.mark.parametrize("prefix", ["", "M"])
def test_long_lists_take_one_lookup_per_distinct_test(prefix, monkeypatch):
    rng = random.Random(0)
    lists = [", ".join(f"{prefix}{code}" for code in rng.sample(range(900), 300)) for _ in "abc"]
    tests = ["shop IN a", "(shop NOT IN b OR MISSING)", "(shop IN c OR MISSING)", "shop NOT IN c"]
    lines = [f"IF x = {index} AND {tests[index % 4]} THEN y = c{index}" for index in range(12)]
    lines += (f"LIST {name}: ({values})" for name, values in zip("abc", lists, strict=True))
    module = load_python_module(parse_rules("\n".join(lines)))
    shops = [f"{prefix}{code}" for code in [-1, 0.5, *range(901)]] + [None]
    rows = [{"x": x, "shop": shop} for x in range(12) for shop in shops]
    monkeypatch.setattr(np, "packbits", Mock(wraps=np.packbits))
    assert module["predict_batch"](pd.DataFrame(rows)) == list(map(module["predict"], rows))
    assert np.packbits.call_count <= 2 * 12 + len(tests)


def test_many_ranges_of_numbers_and_dates():
    days = [date(2024, 1, day) for day in range(1, 32)]
    ruleset = parse_rules(
        f"IF (x < -5 OR x IN {tuple(range(20))} OR 0 < x < 0.5 OR x > 30) THEN y = a\n"
        f"IF day NOT IN ({', '.join(map(str, days[1::3]))}) THEN y = b"
    )
    numbers = [-np.inf, -5, -1, 0, 5e-324, 0.5, 19, 19.5, 30, np.inf, None]
    rows = [{"x": x, "day": day} for x in numbers for day in [*days, None]]
    expected = [oracle.predict_row(ruleset, row).label for row in rows]
    assert load_python_module(ruleset)["predict_batch"](pd.DataFrame(rows)) == expected


@pytest.mark.parametrize("create_column", [list, np.array])
def test_invalid_columns_raise(create_column):
    predict_batch = load_python_module(parse_rules("IF x < 1 AND z < 1 THEN y = a"))[
        "predict_batch"
    ]
    with pytest.raises(KeyError, match="no 'z'; is it spelt 'Z'"):
        predict_batch({"x": create_column([1]), "Z": [1]})
    with pytest.raises(ValueError, match="different lengths"):
        predict_batch({"x": create_column([1]), "z": [1, 2]})
    with pytest.raises(ValueError, match="'x' is a number column"):
        predict_batch({"x": create_column(["30K"]), "z": [1]})


def test_lists_need_only_the_standard_library():
    script = render_ruleset(parse_rules(RULES), "py") + "print(*predict_batch({'x': [0, None]}))"
    assert subprocess.check_output([sys.executable, "-I", "-S", "-c", script]) == b"low absent\n"


def test_verify_finds_a_wrong_array_table(cli, tmp_path):
    (tmp_path / "model.rules").write_text(RULES)
    source = render_ruleset(parse_rules(RULES), "py")
    (tmp_path / "model.py").write_text(source.replace("True, [0.1,", "True, [0.05,"))
    result = cli("verify", "model.rules", "model.py")
    assert (result.exit_code, "predict_batch: tie" in result.stdout) == (1, True), result
