"""Reason codes: the ranking agrees with the oracle, and each reason is true of its row."""

import random
from dataclasses import replace

import oracle
import pandas as pd
import pytest
from random_rules import generate_any_ruleset, generate_rows

import id3gen
from id3gen.rules.validation import find_unsatisfiable_conditions


def list_reasons(rules, rows, reason_count=3):
    scored = rules.score(pd.DataFrame(rows), reasons=reason_count)
    columns = scored[[f"reason_{rank + 1}" for rank in range(reason_count)]]
    return [list(row) for row in columns.itertuples(index=False)]


def iter_random_cases(seed_count):
    for seed in range(seed_count):
        rng = random.Random(seed)
        ruleset = generate_any_ruleset(rng)
        if ruleset.positive is not None and not any(find_unsatisfiable_conditions(ruleset)):
            yield ruleset, generate_rows(rng, ruleset, 30)


def test_reasons_match_the_oracle():
    reason_count = 0
    for ruleset, rows in iter_random_cases(80):
        expected = [oracle.list_reasons(ruleset, row, 3) for row in rows]
        assert list_reasons(id3gen.Rules(ruleset), rows) == expected
        reason_count += sum(reasons[1] is not None for reasons in expected)
    assert reason_count > 500


def test_each_reason_is_true_of_its_row():
    checked_count = 0
    for strategy, rows in iter_random_cases(90):
        ruleset = replace(strategy, policy=(), cutoffs=())
        header = repr(id3gen.Rules(ruleset)).splitlines()
        columns = [line for line in header if line.startswith("COLUMN")]
        non_conditions = {*ruleset.column, None}
        non_conditions |= {text for rule in ruleset.all_rules for text in (rule.id, rule.reason)}
        for row in rows[:5]:
            for reason in set(oracle.list_reasons(ruleset, row, 3)) - non_conditions:
                lines = [f"IF {part} THEN y = 1" for part in split_alternatives(reason)]
                probe = id3gen.loads("\n".join([*columns, *lines])).ruleset
                assert oracle.predict_row(probe, row).label == 1, (reason, row)
                checked_count += 1
    assert checked_count > 150


def split_alternatives(text):
    """Split `text` at each OR outside parentheses."""
    parts = [""]
    for piece in text.split(" OR "):
        if parts[-1].count("(") == parts[-1].count(")"):
            parts.append(piece)
        else:
            parts[-1] += f" OR {piece}"
    return parts[1:]


def test_a_tree_ranks_its_splits_by_the_rise_in_risk():
    rows = [
        {"Arrears": arrears, "Income": income, "y": "bad" if index < bad_count else "good"}
        for arrears, income, bad_count in [("yes", 1, 90), ("yes", 9, 20), ("no", 1, 10)]
        for index in range(100)
    ]
    rules = id3gen.loads(
        """
        TARGET y: bad, good
        POSITIVE bad
        IF Arrears = yes AND Income < 5 THEN y = bad
        IF Arrears = yes AND Income >= 5 THEN y = good
        IF Arrears = no THEN y = good
        """
    ).recount(pd.DataFrame(rows))
    # The bad rate rises from 40% to 55% with arrears, and then to 90% with a low income.
    assert list_reasons(rules, rows[::100]) == [
        ["Income < 5", "Arrears = yes", None],
        ["Arrears = yes", None, None],
        [None, None, None],
    ]


SCORECARD = """
TARGET y: bad, good
POSITIVE bad
REASON Income: "Income too low"
P1: IF Age < 18 THEN ACTION decline BECAUSE "Under age"
S1: IF Arrears = yes THEN -48 POINTS BECAUSE "Past arrears"
S2: IF Owner = yes THEN 40 POINTS
GROUP Income
S3: IF Income < 5 THEN -10 POINTS
S4: ELSE 10 POINTS
"""
NO_OWNER = "(Owner != yes OR MISSING)"
APPLICANTS = [
    {"Age": 17, "Arrears": "yes", "Owner": "no", "Income": 1},
    {"Age": 30, "Arrears": "no", "Owner": "no", "Income": 1},
    {"Age": 30, "Arrears": "no", "Owner": "yes", "Income": 9},
]


def test_points_without_counts_rank_by_the_distance_from_the_best():
    assert list_reasons(id3gen.loads(SCORECARD), APPLICANTS) == [
        ["Under age", "Past arrears", NO_OWNER],
        [NO_OWNER, "Income too low", None],
        [None, None, None],
    ]


def test_points_with_counts_rank_by_the_distance_from_the_mean():
    # One row in 20 owns a home, so the others are only 2 points below the mean.
    rows = [APPLICANTS[2], *[APPLICANTS[1] | {"Income": income} for income in [1, 9] * 10][:19]]
    frame = pd.DataFrame(rows).assign(y=["good", "bad", "bad", "good"] * 5)
    rules = id3gen.loads(SCORECARD).recount(frame)
    assert list_reasons(rules, APPLICANTS[1:2]) == [["Income too low", NO_OWNER, None]]


OVERLAPPING_POINTS = """
TARGET y: bad, good
POSITIVE bad
IF a < 5 THEN -10 POINTS
IF a < 2 THEN -10 POINTS
IF b < 5 THEN -15 POINTS
IF a < 5 AND c < 5 THEN -8 POINTS
"""


def test_lines_on_one_column_add_up_to_one_reason():
    rows = [{"a": 1, "b": 1, "c": 1}, {"a": 3, "b": 1, "c": 9}]
    assert list_reasons(id3gen.loads(OVERLAPPING_POINTS), rows) == [
        ["a", "b < 5", "c"],
        ["b < 5", "a", None],
    ]


def test_a_missed_bonus_takes_over_the_reasons_of_its_columns():
    bonuses = "IF a >= 3 AND d >= 5 THEN 30 POINTS\nIF d >= 7 AND e >= 5 THEN 25 POINTS"
    rules = id3gen.loads(OVERLAPPING_POINTS + bonuses)
    rows = [
        {"a": a, "b": 1, "c": 9, "d": d, "e": e} for a, d, e in [(1, 1, 1), (3, 9, 1), (3, 9, 9)]
    ]
    assert list_reasons(rules, rows) == [
        ["(a < 3 OR MISSING) OR (d < 5 OR MISSING)", "b < 5", None],
        ["(d < 7 OR MISSING) OR (e < 5 OR MISSING)", "b < 5", "a"],
        ["b < 5", "a", None],
    ]


def test_reasons_need_a_positive_class():
    with pytest.raises(id3gen.Id3genError, match="POSITIVE"):
        list_reasons(id3gen.loads("IF x < 1 THEN y = a\nELSE y = b"), [{"x": 1}])
