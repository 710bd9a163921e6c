"""PMML output, scored by a second evaluator: PMML4S, which pypmml runs."""

from functools import partial

import pypmml
import pytest
from standard_evaluators import assert_standard_agrees, generate_case, score_with_pmml4s

from id3gen.rules.text_parser import parse_rules


@pytest.fixture(scope="module", autouse=True)
def close_gateway():
    yield
    pypmml.Model.close()


def assert_pmml4s_agrees(ruleset, rows, directory, reason_count=0):
    evaluator = partial(score_with_pmml4s, ruleset)
    assert_standard_agrees("pmml", ruleset, rows, directory, reason_count, evaluator)


def test_random_rule_sets_agree_with_the_oracle(tmp_path):
    for ruleset, rows, reason_count in map(generate_case, range(14)):
        assert_pmml4s_agrees(ruleset, rows[:6], tmp_path, reason_count)


@pytest.mark.parametrize("label", ["1", "true"])
def test_markup_in_constants_and_rows_with_no_class(label, tmp_path):
    action = r'"<a> & ]]> \r\n b"'
    ruleset = parse_rules(f'IF x = "]]>" THEN ACTION {action}\nIF x = "a<b" THEN y = {label}')
    assert_pmml4s_agrees(ruleset, [{"x": text} for text in ("]]>", " a<b", "b", None)], tmp_path)
