import csv
import datetime
import io
import math
import random
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from generated import assert_python_agrees, load_python_module
from point_models import list_degenerate_rulesets
from random_rules import generate_any_ruleset, generate_rows, generate_ruleset
from rendering import render_ruleset

from id3gen.api.rule_files import read_ruleset
from id3gen.emit.options import RenderOptions
from id3gen.rules.columns import Column
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.ruleset import Condition, Rule, RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.value_sets import Categories, Ranges

ALL_TYPES_RULESET = parse_rules("""
COLUMN code: text ("1", "02", b), "?" means missing, missing or anything else counts as b
COLUMN pay: number, "NA" means missing
COLUMN owner: boolean, "Y" means true
COLUMN since: date
IF pay IS MISSING THEN y = unpaid
IF pay <= 0.3 THEN y = low BECAUSE "too little"
IF code = "1" THEN y = first
IF owner = true THEN y = owner
IF since < 2024-01-06 THEN y = early
ELSE y = other
""")
BASE_ROW = {"code": "b", "pay": 1, "owner": False, "since": None}


def test_random_rules_match_oracle():
    for seed in range(300):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng, special_characters=seed % 3 > 0)
        assert_python_agrees(ruleset, generate_rows(rng, ruleset, 60))


def test_generated_module_needs_only_the_standard_library(cases, tmp_path):
    (tmp_path / "risk.py").write_text(
        render_ruleset(read_ruleset(cases / "credit_policy.rules"), "py")
    )
    script = """
import runpy
predict = runpy.run_path("risk.py")["predict"]
for person in [(19, "yes", 30e3, 6e3), (28, "no", 60e3, 7e3), (35, "yes", 10e3, 10e3),
               (24, "no", 20e3, 8e3), (40, "no", 20e3, 3e3)]:
    print(predict(dict(zip(["Age", "Married", "Salary", "Acct Balance"], person)))[:4])
"""
    stdout = subprocess.check_output([sys.executable, "-I", "-S", "-c", script], cwd=tmp_path)
    assert stdout.split() == [b"fair", b"good", b"poor", b"fair", b"poor"]


@pytest.mark.parametrize(
    ("name", "values", "expected_label"),
    [
        ("pay", [None, "", "NA", math.nan, np.float32("nan"), pd.NA, Decimal("NaN")], "unpaid"),
        ("pay", [0, 0.3, "0.3", " 3e-1 ", Decimal("0.3"), np.float32(0.3), -math.inf], "low"),
        ("pay", [np.int8(1), np.float64(0.31), 10**30], "other"),
        ("code", [True, 1, 1.0, np.int64(1), np.float32(1), Decimal("1.0"), np.str_("1")], "first"),
        ("code", ["1.0", " 1"], "first"),
        ("code", ["01", 1.5, False, "?", pd.NA, math.inf], "other"),
        ("owner", [True, np.True_, 1, 1.0, "TRUE", "1", "Y"], "owner"),
        ("owner", [np.False_, 0, "false", None, pd.NA, ""], "other"),
        ("since", [datetime.date(2024, 1, 5), "2024-01-06T00:30+05:00"], "early"),
        ("since", [pd.Timestamp("2024-01-05 23:59"), np.datetime64("2024-01-05T12")], "early"),
        ("since", ["2024-01-06", pd.NaT, np.datetime64("NaT", "D")], "other"),
    ],
)
def test_predict_accepts_common_value_types(name, values, expected_label):
    predict = load_python_module(ALL_TYPES_RULESET)["predict"]
    assert [predict(BASE_ROW | {name: value}) for value in values] == [expected_label] * len(values)


def test_predict_accepts_csv_reader_and_data_frame_rows():
    text = "code,pay,owner,since\n01,0.1,false,\nb,,true,\nb,2,false,2020-02-02\n"
    predict = load_python_module(ALL_TYPES_RULESET)["predict"]
    assert list(map(predict, csv.DictReader(io.StringIO(text)))) == ["low", "unpaid", "early"]
    assert list(pd.read_csv(io.StringIO(text)).apply(predict, axis=1)) == ["low", "unpaid", "early"]


@pytest.mark.parametrize(
    ("name", "value"),
    [("pay", "30K"), ("pay", "1_5"), ("owner", "maybe"), ("owner", 2), ("since", "01/02/2024"),
     ("since", "2024-02-30"), ("since", 20240105)],
)  # fmt: skip
def test_invalid_value_raises_even_if_the_matching_rule_does_not_test_it(name, value):
    with pytest.raises(ValueError, match=f"'{name}' is a .* given {value!r}"):
        load_python_module(ALL_TYPES_RULESET)["predict"](BASE_ROW | {"pay": None} | {name: value})


def test_key_error_names_the_column_and_suggests_a_similar_key():
    row = {"code": "b", "pay": None, "Owner ": True, "since": None}
    with pytest.raises(KeyError, match="no 'owner'; is it spelt 'Owner '"):
        load_python_module(ALL_TYPES_RULESET)["predict"](row)


def test_explain_returns_matching_rule_and_imputed_inputs():
    assert load_python_module(ALL_TYPES_RULESET)["explain"](BASE_ROW | {"code": "z", "pay": 0}) == {
        "prediction": "low",
        "rule": "R2",
        "probabilities": None,
        "conditions": ["pay <= 0.3"],
        "reason": "too little",
        "missing": ["since"],
        "unseen": ["code"],
        "assumed": ["code"],
        "fingerprint": compute_fingerprint(ALL_TYPES_RULESET),
    }


def test_large_integer_compares_as_its_float():
    ruleset = parse_rules("IF x <= 9007199254740992 THEN y = a\nELSE y = b")
    predict = load_python_module(ruleset)["predict"]
    assert [predict({"x": 2**53 + offset}) for offset in (1, 2)] == ["a", "b"]


def test_tree_deeper_than_python_indentation_limit():
    path = [Condition(f"c{index}", Ranges.from_comparison("<", 1)) for index in range(120)]
    leaf_paths = [
        (*path[:depth], Condition(name, ~values)) for depth, (name, values) in enumerate(path)
    ]
    rules = tuple(
        Rule(f"R{index}", conditions, index % 2) for index, conditions in enumerate(leaf_paths)
    )
    ruleset = RuleSet("y", (0, 1), tuple(Column(name, "number") for name, _ in path), rules)
    deepest_row = {name: 0.0 for name, _ in path}
    assert_python_agrees(
        ruleset, [deepest_row, *(deepest_row | {name: 1.0} for name in deepest_row)]
    )


def build_code_like_ruleset():
    """Return rules whose names and values resemble Python syntax, names or tool directives."""
    names = ['"""', 'x"""', "type", "math", "None", "_read", "predict", "index", "error", "\0", "l"]
    labels = ("# type: ignore", "coding: rot13", '"""\\', "\ud800", "\u202e")
    rule_ids = ["type", "noqa", *"abcdefghi"]
    rules = tuple(
        Rule(rule_id, (Condition(name, Categories(frozenset(labels))),), labels[index % 5])
        for index, (rule_id, name) in enumerate(zip(rule_ids, names, strict=True))
    )
    return RuleSet('"""', labels, tuple(Column(name, "text") for name in names), rules)


def test_names_and_values_are_never_interpreted_as_code():
    ruleset = build_code_like_ruleset()
    empty_row = dict.fromkeys(ruleset.column)
    rows = [empty_row | {name: label} for name in empty_row for label in ruleset.classes]
    assert_python_agrees(ruleset, rows)


def test_generated_code_passes_ruff_and_strict_mypy(tmp_path):
    rulesets = [generate_ruleset(random.Random(seed), seed % 2) for seed in range(30)]
    rulesets += [ALL_TYPES_RULESET, build_code_like_ruleset(), parse_rules("ALWAYS a")]
    rulesets += [generate_any_ruleset(random.Random(seed), seed % 2) for seed in range(60, 120)]
    rulesets += list_degenerate_rulesets()
    for index, ruleset in enumerate(rulesets):
        options = RenderOptions(reasons=0 if ruleset.positive is None else index % 3)
        source = render_ruleset(ruleset, "py", options)
        (tmp_path / f"rules_{index}.py").write_text(source, encoding="utf-8")
    ruff_check = ["ruff", "check", "--isolated"]
    selected_checks = "E,F,W,I,B,C4,UP,SIM,RET,PT,RUF,PLE,PLW"
    for arguments in (
        ruff_check,
        [*ruff_check, "--select", selected_checks, "--ignore", "RUF001,RUF002,RUF003,E501"],
        ["mypy", "--strict"],
    ):
        command = [sys.executable, "-m", *arguments, "."]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stdout[:3000]
