"""Matching stored booleans, numbers and 32-bit floats to categories and thresholds."""

import numpy as np
import pytest

from id3gen.rules.stored_values import (
    list_known_texts,
    match_stored_values,
    round_threshold_to_float32,
)
from id3gen.rules.text_parser import parse_rules

YES_NO_BOOLEANS = {"true": ("yes",), "false": ("no",)}


@pytest.mark.parametrize(
    ("categories", "booleans", "numbers"),
    [
        ("a b", {}, {}),
        ("yes no", YES_NO_BOOLEANS, {"1": ("yes",), "0": ("no",)}),
        ("yes no unknown", YES_NO_BOOLEANS, {"1": ("yes",), "0": ("no",)}),
        ("yes no 2", YES_NO_BOOLEANS, {}),
        ("Y", {"true": ("Y",)}, {"1": ("Y",)}),
        ("t maybe", {"true": ("t",)}, {"1": ("t",)}),
        ("F M", {"false": ("F",)}, {}),
        ("Y yes", {"true": ("Y", "yes")}, {"1": ("Y", "yes")}),
        ("0 1", {"true": ("1",), "false": ("0",)}, {}),
        ("02 10 +3 2.50 1E2", {}, {"2": ("02",), "3": ("+3",), "2.5": ("2.50",), "100": ("1E2",)}),
        ("02 2", {}, {"2": ("2", "02")}),
    ],
)
def test_stored_values_match_categories(categories, booleans, numbers):
    known_texts = {category: category for category in categories.split()}
    assert match_stored_values(known_texts) == (booleans, numbers)


def test_spellings_of_one_category_are_not_ambiguous():
    ruleset = parse_rules('COLUMN x: text, "Y" means yes\nIF x = yes THEN y = 1\nELSE y = 0')
    known_texts = list_known_texts(ruleset, ruleset.column["x"])
    assert known_texts == {"yes": "yes", "Y": "yes"}
    assert match_stored_values(known_texts).booleans == {"true": ("yes",)}


def test_threshold_is_rounded_only_if_a_float32_prints_as_it():
    for threshold in 0.1, -0.7, 1e-30, 0.12345678, 25.0, 0.0:
        assert round_threshold_to_float32(threshold) == float(np.float32(threshold))
    for threshold in 16_777_217.0, 0.1 + 0.2, 1e300, 1e-300:
        assert round_threshold_to_float32(threshold) == threshold
