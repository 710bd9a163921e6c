"""Linear scales, 64-bit scores and unsmoothed probabilities."""

import random

import oracle
import pytest
from random_rules import (
    add_imported_features,
    generate_any_ruleset,
    generate_rows,
)

from id3gen.base.errors import Id3genError
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.outcomes import Outcome, OutcomeResolver
from id3gen.rules.score_scale import MAX_INT32
from id3gen.rules.text_parser import parse_rules

LINEAR_RULES = "POSITIVE bad\nSCORE out of 200\nIF x < 1 THEN +50 POINTS\n"


def test_probabilities_and_actions_match_the_oracle():
    kinds = set()
    for seed in range(100):
        rng = random.Random(seed)
        ruleset = add_imported_features(rng, generate_any_ruleset(rng))
        resolver, rule_ids = OutcomeResolver(ruleset), [rule.id for rule in ruleset.rules]
        if model := ruleset.points:
            kinds.add((model.fits_32_bits, model.scale.linear_total is None))
        for row in generate_rows(rng, ruleset, 20):
            expected = oracle.predict_row(ruleset, row)
            if expected.probabilities and expected.rule in (None, *rule_ids):
                outcome = Outcome(
                    expected.rule and rule_ids.index(expected.rule), None, expected.scores
                )
                assert resolver.resolve_probabilities(outcome) == pytest.approx(
                    expected.probabilities, abs=1e-14
                )
                assert resolver.resolve_action(outcome) == expected.action
    assert len(kinds) == 4


@pytest.mark.parametrize(
    ("score", "expected"), [(-5, (1, 0)), (50, (0.75, 0.25)), (200, (0, 1)), (300, (0, 1))]
)
def test_positive_class_has_the_remainder_of_a_linear_scale(score, expected):
    assert parse_rules(LINEAR_RULES).convert_scores([score]) == expected


def test_linear_cutoffs_include_their_own_probability():
    ruleset = parse_rules(LINEAR_RULES + "ACTION refer IF PROBABILITY >= 0.07\n")
    assert ruleset.points.class_cutoff == 101
    assert OutcomeResolver(ruleset).score_bands == (("refer", 187),)


def test_cutoffs_of_a_32_bit_model_fit_32_bits():
    ruleset = parse_rules(LINEAR_RULES + "ACTION refer IF PROBABILITY >= 0\n")
    assert ruleset.points.fits_32_bits
    assert OutcomeResolver(ruleset).score_bands == (("refer", MAX_INT32),)
    assert not parse_rules(LINEAR_RULES.replace("+50", "+2000000000")).points.fits_32_bits


def test_total_must_be_positive_and_is_in_the_fingerprint():
    with pytest.raises(Id3genError, match="must be from 1 to"):
        parse_rules(LINEAR_RULES.replace("200", "0"))
    text = LINEAR_RULES + "PREDICT bad IF SCORE < 9\n"
    other_text = text.replace("200", "201")
    assert compute_fingerprint(parse_rules(text)) != compute_fingerprint(parse_rules(other_text))
