"""Generated Python for point models, actions and reason codes."""

import random
from collections import Counter
from dataclasses import replace

import pytest
from generated import assert_python_agrees, load_python_module
from point_models import (
    build_credit_ruleset,
    build_point_ruleset,
    compare,
    generate_bag,
    list_degenerate_rulesets,
)
from random_rules import add_input_formats, format_rows, generate_any_ruleset, generate_rows
from rendering import render_ruleset

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import PointGroup, PointRule

APPLICANT = {"Age": 30, "Income": None, "Records": "yes", "Fraud": False}


def test_random_models_match_oracle():
    for seed in range(80):
        rng = random.Random(seed)
        ruleset = generate_any_ruleset(rng, special_characters=seed % 3 > 0, imported_features=True)
        rows = generate_rows(rng, ruleset, 30)
        if seed % 4 == 0:
            ruleset = add_input_formats(rng, ruleset)
            rows = format_rows(ruleset, rows)
        assert_python_agrees(ruleset, rows, reasons=0 if ruleset.positive is None else seed % 5)


@pytest.mark.parametrize("ruleset", list_degenerate_rulesets())
def test_degenerate_models_match_oracle(ruleset):
    assert_python_agrees(ruleset, generate_rows(random.Random(0), ruleset, 60), reasons=2)


def test_explain_lists_the_rules_that_fired():
    module = load_python_module(build_credit_ruleset(), reasons=2)
    explanation = module["explain"](APPLICANT)
    assert [tuple(line.values()) for line in explanation["points"]] == [
        ("S0", None, [], 12, None),
        ("S1", None, ["Records = yes"], -48, "Past arrears"),
        ("S3", "Income", ["Income < 100"], -20, None),
    ]
    assert module["score"](APPLICANT) == explanation["score"] == 544
    assert module["choose_action"](APPLICANT) == "decline"
    assert module["list_reasons"](APPLICANT) == ["Income too low", "Past arrears"]


def test_points_are_added_inline():
    source = render_ruleset(build_credit_ruleset(), "py")
    assert '    if records == "yes":\n        score -= 48  # S1\n' in source


def test_predict_reads_each_input_once():
    class CountingRow(dict):
        def __getitem__(self, key):
            read_counts[key] += 1
            return super().__getitem__(key)

    read_counts = Counter()
    load_python_module(replace(build_credit_ruleset(), rules=()))["predict"](CountingRow(APPLICANT))
    assert read_counts == {"Age": 1, "Income": 1, "Records": 1}


@pytest.mark.parametrize(
    "function_name",
    ["predict", "predict_proba", "score", "choose_action", "list_reasons", "explain"],
)
def test_absent_key_error_names_the_column(function_name):
    ruleset = build_point_ruleset(
        [Column("Age", "number")],
        [PointGroup(None, (PointRule("S1", (compare("Age", "<", 9),), (1,)),))],
        cutoffs=build_credit_ruleset().cutoffs,
    )
    with pytest.raises(KeyError, match="no 'Age'; is it spelt 'age'"):
        load_python_module(ruleset, reasons=1)[function_name]({"age": 1})


def test_extreme_score_gives_probabilities():
    ruleset = build_point_ruleset([], [PointGroup(None, (PointRule("S0", (), (10**9,)),))])
    assert load_python_module(ruleset)["predict_proba"]({}) == {"bad": 0.0, "good": 1.0}


def test_group_longer_than_python_elif_limit():
    rules = tuple(PointRule(f"S{i}", (compare("x", "<", i),), (i % 7,)) for i in range(4000))
    ruleset = build_point_ruleset([Column("x", "number")], [PointGroup("x", rules)])
    assert_python_agrees(ruleset, [{"x": value} for value in (-1.0, 3000.0, 4000.0, None)])


def test_bag_matches_oracle():
    ruleset, rng = generate_bag(tree_count=5, depth=5), random.Random(0)
    rows = [{name: float(rng.randint(0, 100)) for name in ruleset.column} for _ in range(30)]
    assert_python_agrees(ruleset, rows, reasons=3)
