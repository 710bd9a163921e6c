"""Batch scoring and outcome counting, compared with the oracle."""

import random
from collections import Counter
from dataclasses import replace

import oracle
import pandas as pd
import pytest
from random_rules import generate_any_ruleset, generate_rows, generate_ruleset
from table_forms import join_lines, save_file

import id3gen
from id3gen.api.rule_files import parse_ruleset, read_ruleset
from id3gen.api.rules import Rules
from id3gen.base.errors import Id3genError
from id3gen.rules.outcomes import Outcome
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.validation import find_unsatisfiable_conditions
from id3gen.scoring.contingency_table import CountOptions, OutcomeKey
from id3gen.scoring.frame_scoring import predict_classes, predict_probabilities, score_frame
from id3gen.scoring.outcome_counting import count_file_outcomes, count_table_outcomes
from id3gen.tables.options import ReadOptions
from id3gen.tables.text_normalization import normalize_text
from id3gen.tables.training_reader import read_training_table

OPTIONS = ReadOptions()


def build_ruleset(*rule_lines):
    return parse_ruleset(join_lines(*rule_lines), "t.rules")


def is_unaffected_by_normalization(ruleset, row):
    """Return False if `row` has an unrecorded spelling, which the oracle does not normalize."""
    return all(
        row[column.name] in (None, "", "unseen", *column.categories, *dict(column.spellings))
        or normalize_text(row[column.name])
        not in map(normalize_text, (*column.categories, *dict(column.spellings)))
        for column in ruleset.inputs
        if column.data_type == "text"
    )


@pytest.mark.parametrize("generate", [generate_ruleset, generate_any_ruleset])
@pytest.mark.parametrize("special_characters", [False, True])
def test_scores_match_the_oracle(generate, special_characters):
    compared_count = 0
    for seed in range(150):
        rng = random.Random(seed)
        ruleset = generate(rng, special_characters)
        if any(find_unsatisfiable_conditions(ruleset)):
            continue
        rows = [
            row
            for row in generate_rows(rng, ruleset, 80)
            if is_unaffected_by_normalization(ruleset, row)
        ]
        names = allocate_output_names(ruleset, ruleset.column)
        scored_rows = score_frame(ruleset, pd.DataFrame(rows), OPTIONS).to_dict("records")
        for row, actual in zip(rows, scored_rows, strict=True):
            expected = oracle.predict_row(ruleset, row)
            class_and_rule = actual[names.prediction], actual.get(names.rule)
            assert repr(class_and_rule) == repr(expected[:2]), (seed, row)
            assert actual.get(names.action) == expected.action, (seed, row)
            scores = tuple(actual[name] for name in names.scores if actual[name] is not None)
            assert repr(scores) == repr(expected.scores), (seed, row)
            assert actual[names.assumed] == ", ".join(expected.assumed), (seed, row)
            if expected.probabilities:
                probabilities = tuple(actual[name] for name in names.probabilities)
                tolerance = 1e-14 if ruleset.points else 0
                assert probabilities == pytest.approx(expected.probabilities, rel=0, abs=tolerance)
            compared_count += 1
    assert compared_count > 8_000


def test_results_preserve_the_input_index_and_the_label_type():
    ruleset = build_ruleset("IF x < 5 THEN y = 0", "IF x >= 5 THEN y = 1")
    ruleset = replace(ruleset, rules=tuple(replace(rule, counts=(3, 1)) for rule in ruleset.rules))
    data = pd.DataFrame({"x": [9, 1, None]}, index=list("cab"))
    assert predict_classes(ruleset, data, OPTIONS).to_dict() == {"c": 1, "a": 0, "b": None}
    assert predict_classes(ruleset, data[:2], OPTIONS).dtype == "int64"
    probabilities = predict_probabilities(ruleset, data, OPTIONS)
    assert (list(probabilities), list(probabilities.index)) == ([0, 1], list("cab"))
    assert probabilities.loc["a"].tolist() == list(ruleset.probabilities[0])
    assert probabilities.loc["b"].isna().all()
    assert score_frame(ruleset, data[:0], OPTIONS).shape == (0, 5)


def test_rules_without_counts_have_no_probabilities(cases):
    with pytest.raises(Id3genError, match="no class counts"):
        predict_probabilities(
            read_ruleset(cases / "credit_policy.rules"), cases / "applicants.csv", OPTIONS
        )


@pytest.mark.parametrize(
    ("condition", "values"),
    [
        ('x = "1"', [1, 1.0, "1", "1.0", " 1"]),
        ("x = yes", ["yes", "Yes", "TRUE", True, "Y"]),
        ("x >= 1", [1, True, "TRUE", "Yes"]),
        ("x = true", [True, 1, 1.0, "True", "yes"]),
        ('x = "e\\u0301"', ["e\u0301", "é"]),
    ],
)
def test_equivalent_spellings_match_the_same_condition(condition, values):
    ruleset = build_ruleset(f"IF {condition} THEN y = match")
    for value in values:
        predictions = predict_classes(ruleset, pd.DataFrame({"x": [value]}), OPTIONS)
        assert predictions.tolist() == ["match"], value


def test_percentages_with_fractional_thresholds_require_the_percent_option():
    ruleset, data = (
        build_ruleset("IF x < 0.35 THEN y = low", "ELSE y = high"),
        {"x": ["12%", "35%"]},
    )
    with pytest.raises(Id3genError, match="--percent fraction"):
        predict_classes(ruleset, data, OPTIONS)
    assert predict_classes(ruleset, data, ReadOptions(percent="fraction")).tolist() == [
        "low",
        "high",
    ]


def test_outcomes_are_counted_by_rule_and_actual_class(cases):
    policy, path = read_ruleset(cases / "credit_policy.rules"), cases / "credit_risk.csv"
    invalid_policy = read_ruleset(cases / "credit_policy_slip.rules")
    expected = Counter()
    for row in pd.read_csv(path).to_dict("records"):
        rule_ids = [oracle.predict_row(ruleset, row).rule for ruleset in (policy, invalid_policy)]
        rule_indexes = tuple(rule_id and int(rule_id[1:]) - 1 for rule_id in rule_ids)
        expected[OutcomeKey(tuple(map(Outcome, rule_indexes)), row["Class"])] += 1
    assert count_file_outcomes([policy, invalid_policy], path, OPTIONS).counts == expected
    table = read_training_table(path, "Class", OPTIONS)
    assert (
        count_table_outcomes(policy, table).counts
        == count_file_outcomes([policy], path, OPTIONS).counts
    )


def test_outcome_labels_have_the_type_of_the_rule_classes(tmp_path):
    path = save_file(
        tmp_path, "t.csv", join_lines("x,w,y", "1,2,1.0", "1,3,1", "1,.5,?", "1,1,NA", "1,1,7")
    )
    ruleset = build_ruleset("IF x < 5 THEN y = 1", "ELSE y = 0")
    counts = count_file_outcomes([ruleset], path, OPTIONS, CountOptions(weight="w")).counts
    expected = {"1": 5, "None": 1.5, "7": 1}
    assert {repr(key.actual): count for key, count in counts.items()} == expected
    assert count_file_outcomes([ruleset], {"x": [9]}, OPTIONS, is_labeled=False).counts == {
        OutcomeKey((Outcome(1),), None): 1
    }


def test_a_policy_rule_changes_no_class():
    lines = ["COLUMN x: number", "COLUMN z: number, missing gets no class", "IF x < 5 THEN y = a"]
    ruleset = build_ruleset(*lines, "IF z < 1 THEN ACTION refer")
    scored = score_frame(ruleset, pd.DataFrame({"x": [1, 1], "z": [0, None]}), OPTIONS)
    assert scored[["prediction", "action", "assumed"]].to_numpy().tolist() == [
        ["a", "refer", ""],
        ["a", None, ""],
    ]


def test_probability_cutoffs_without_counts_are_an_error_until_a_recount():
    lines = ["POSITIVE bad", "IF x < 1 THEN y = bad", "ELSE y = good"]
    lines += ["ACTION decline IF PROBABILITY >= 0.5", "ACTION accept OTHERWISE"]
    rules, rows = Rules(build_ruleset(*lines)), pd.DataFrame({"x": [0, 1], "y": ["bad", "good"]})
    for use_actions in (rules.score, rules.evaluate):
        with pytest.raises(Id3genError, match="cut-offs need probabilities"):
            use_actions(rows)
    for target in ("py", "sql"):
        with pytest.raises(Id3genError, match="cut-offs need probabilities"):
            rules.render(target)
    assert rules.diff(rules).equivalent
    assert rules.recount(rows).score(rows).action.tolist() == ["decline", "accept"]


def test_the_reason_of_a_rule_is_not_named_like_a_reason_code():
    rules = id3gen.loads('IF REASON = debt THEN ACTION refer BECAUSE "Debt"')
    scored = rules.score(pd.DataFrame({"REASON": ["debt"]}), reasons=2)
    assert list(scored.columns[-3:]) == ["rule_reason", "reason_1", "reason_2"]
