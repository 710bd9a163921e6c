"""`diff` on point models, policies and cut-offs, and its summary of changed lines."""

import random
from collections import Counter
from dataclasses import replace

import oracle
import pandas as pd
import pytest
from random_rules import add_strategy, generate_any_ruleset, generate_rows

import id3gen
from id3gen.rules.validation import find_unsatisfiable_conditions

POINTS = """
TARGET y: bad, good
POSITIVE bad
P1: IF Age < 18 THEN ACTION decline
S1: IF Debt >= 5 THEN -100 POINTS
S2: IF Age > 60 THEN 10 POINTS
GROUP Income
S3: IF Income < 1 THEN -20 POINTS
S4: IF Income < 2 THEN -10 POINTS
ACTION decline IF SCORE < 550
ACTION accept OTHERWISE
"""


def compare_edit(old_text, new_text, *arguments, **options):
    assert old_text in POINTS
    edited = id3gen.loads(POINTS.replace(old_text, new_text))
    return id3gen.loads(POINTS).diff(edited, *arguments, **options)


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected"),
    [
        ("-100", "-90", [("changed", "S1")]),
        ("Debt >= 5", "Debt >= 6", [("changed", "S1")]),
        ("S2: IF Age > 60 THEN 10 POINTS", "", [("removed", "S2")]),
        ("GROUP", "S9: IF Debt < 1 THEN 3 POINTS\nGROUP", [("added", "S9")]),
        ("550", "560", [("changed", "ACTION")]),
        ("Age < 18", "Age < 21", [("changed", "P1")]),
        ("S1:", "T7:", []),
        (
            "S3: IF Income < 1 THEN -20 POINTS\nS4: IF Income < 2 THEN -10 POINTS",
            "S4: IF Income < 2 THEN -10 POINTS\nS3: IF Income < 1 THEN -20 POINTS",
            [("moved", "S3")],
        ),
    ],
)
def test_changed_lines(old_text, new_text, expected):
    result = compare_edit(old_text, new_text)
    assert [(change.change, change.name) for change in result.line_changes] == expected
    assert result.equivalent == (not expected)


def test_swap_sets_have_their_bad_rates(tmp_path):
    rows = [(30, 9, "bad"), (30, 9, "good"), (30, 1, "good"), (17, 9, "bad")]
    frame = pd.DataFrame(rows, columns=["Age", "Debt", "y"]).assign(Income=5)
    result = compare_edit("-100", "-40", frame, output=tmp_path / "moved.csv")
    assert result.report_lines()[:10] == [
        "The rules differ.",
        "",
        "changed S1: IF Debt >= 5 THEN -100 POINTS",
        "         -> IF Debt >= 5 THEN -40 POINTS",
        "",
        "Moved to another action: 2 of 4 rows (50.0%).",
        "from     to       rows  actual bad  actual good  bad rate",
        "decline  accept      2           1            1     50.0%",
        "accept   accept      1           0            1      0.0%",
        "decline  decline     1           1            0    100.0%",
    ]
    moved = pd.read_csv(tmp_path / "moved.csv")
    assert moved.new_action.tolist() == ["accept", "accept", "decline"]
    assert (moved.new_score - moved.old_score).tolist() == [60, 60, 60]


def test_swap_sets_agree_with_the_oracle_and_refute_equivalence():
    moved_count = 0
    for seed in range(60):
        rng = random.Random(seed)
        old = generate_any_ruleset(rng)
        new = add_strategy(rng, replace(old, policy=(), cutoffs=()))
        if any(find_unsatisfiable_conditions(new)) or any(find_unsatisfiable_conditions(old)):
            continue
        rows = generate_rows(rng, old, 30)
        result = id3gen.Rules(old).diff(id3gen.Rules(new), pd.DataFrame(rows))
        pairs = (tuple(oracle.predict_row(each, row).action for each in (old, new)) for row in rows)
        expected = Counter(pair for pair in pairs if pair[0] != pair[1])
        moves = result.action_swaps.moves if result.action_swaps else ()
        assert {(move.old, move.new): move.rows for move in moves} == expected, seed
        assert not (expected and result.equivalent), seed
        assert id3gen.Rules(new).diff(id3gen.Rules(new)).equivalent
        moved_count += bool(expected)
    assert moved_count > 20


def test_the_summary_of_many_changes_fits_a_screen():
    old, new = (
        id3gen.loads("\n".join(f"IF x = {number} THEN y = {label}" for number in range(100)))
        for label in "ab"
    )
    lines = old.diff(new, pd.DataFrame({"x": range(100)})).report_lines()
    assert lines[2].startswith("100 lines changed: R1, R2")
    assert lines[4].startswith("Moved to another class: 100 of 100 rows")


def test_a_first_cutoff_does_not_change_the_positive_class():
    text = "TARGET y: bad, good\nPOSITIVE bad\nIF x < 1 THEN y = bad\nELSE y = good\n"
    result = id3gen.loads(text).diff(id3gen.loads(f"{text}ACTION accept OTHERWISE"))
    assert [change.name for change in result.line_changes] == ["ACTION"]
