"""`check` on point models, policies and cut-offs."""

import random
from dataclasses import replace

import oracle
import pytest
from random_rules import generate_point_ruleset
from small_domains import enumerate_rows, enumerate_values, parse_example

import id3gen
from id3gen.analysis.check import check_ruleset

HEADER = "TARGET y: bad, good\nPOSITIVE bad\n"


def list_findings(text):
    findings = id3gen.loads(HEADER + text).check().findings
    return [(finding.kind, finding.severity, finding.rule) for finding in findings]


def generate_constrained_ruleset(rng):
    """Return a small point model with one constrained number column, and that column."""
    while True:
        ruleset = generate_point_ruleset(rng)
        numbers = [column for column in ruleset.inputs if column.data_type == "number"]
        if numbers and len(ruleset.columns) <= 3 and len(ruleset.points.rules) <= 7:
            break
    column = replace(numbers[0], monotone=rng.choice(["increasing", "decreasing"]))
    columns = tuple(column if other.name == column.name else other for other in ruleset.columns)
    positive = ruleset.classes[0]
    return replace(ruleset, columns=columns, positive=positive), column


def test_monotonicity_violations_of_points_agree_with_brute_force():
    outcomes = []
    for seed in range(80):
        ruleset, column = generate_constrained_ruleset(random.Random(seed))
        sign = 1 if column.monotone == "increasing" else -1

        def compute_margins(row, ruleset=ruleset, sign=sign):
            first, *others = oracle.predict_row(ruleset, row).scores
            return [sign * (first - other) for other in others] or [-sign * first]

        values = [x for x in enumerate_values(column, ruleset)[:-1] if x not in column.codes]
        sequences = (
            list(margins)
            for row in enumerate_rows(ruleset)
            if row[column.name] == values[0]
            for margins in zip(
                *(compute_margins(row | {column.name: x}) for x in values), strict=True
            )
        )
        violations = [item for item in check_ruleset(ruleset).findings if item.kind == "trend"]
        assert bool(violations) == any(margins != sorted(margins) for margins in sequences), seed
        for violation in violations:
            low, high = (
                compute_margins(parse_example(ruleset, example))
                for example in (violation.example, violation.contrast)
            )
            assert any(first > second for first, second in zip(low, high, strict=True)), seed
        outcomes.append(bool(violations))
    assert 5 < sum(outcomes) < 75


@pytest.mark.parametrize(("points", "is_violated"), [(20, False), (21, True)])
def test_lines_may_compensate_each_other(points, is_violated):
    findings = list_findings(f"""
        COLUMN Debt: number, increasing
        COLUMN Age: number
        S1: IF Debt >= 5 THEN -20 POINTS
        S2: IF Debt >= 5 AND Age > 60 THEN {points} POINTS
    """)
    assert findings == [("trend", "fault", "S2")] * is_violated


def test_duplicate_empty_and_unreachable_lines():
    assert list_findings("""
        S1: IF x < 5 AND z = a THEN -20 POINTS
        S2: IF z = a AND x < 5 THEN 3 POINTS
        S3: IF x < 7 THEN 0 POINTS
        S4: IF x < 1 AND x > 2 THEN 1 POINTS
        GROUP x
        S5: IF x < 9 THEN 1 POINTS
        S6: IF x < 8 THEN 2 POINTS
    """) == [
        ("duplicate", "fault", "S2"),
        ("impossible", "fault", "S4"),
        ("unreachable", "fault", "S6"),
        ("redundant-rule", "note", "S3"),
    ]


@pytest.mark.parametrize(
    ("cutoffs", "expected_kinds"),
    [
        (["decline IF SCORE < 590", "accept OTHERWISE"], []),
        (["decline IF SCORE < 590"], ["cutoff"]),
        (["refer IF SCORE < 595", "decline IF SCORE < 590", "accept OTHERWISE"], ["unreachable"]),
        (["decline IF SCORE < 100", "accept OTHERWISE"], ["unreachable"]),
    ],
)
def test_cutoffs_must_fire_and_cover_every_score(cutoffs, expected_kinds):
    lines = ["IF x < 5 THEN -20 POINTS", *(f"ACTION {cutoff}" for cutoff in cutoffs)]
    assert [kind for kind, _, _ in list_findings("\n".join(lines))] == expected_kinds


def test_policy_findings():
    assert list_findings("""
        COLUMN Job: text (clerk, cook), missing or anything else counts as cook
        P1: IF Job IS MISSING THEN ACTION refer
        P2: IF Job = astronaut THEN ACTION refer
        P3: IF Job = clrek THEN ACTION decline
        P4: IF Job IS MISSING THEN ACTION decline
        IF Job = clerk THEN y = good
        IF Job = cook THEN y = bad
    """) == [
        ("unknown-category", "fault", "P3"),
        ("unreachable", "fault", "P4"),
        ("unknown-category", "note", "P2"),
    ]


@pytest.mark.parametrize("outcome", ["ACTION decline", 'Class = "poor risk"'])
def test_a_rule_typed_above_a_trained_tree_gives_no_finding_on_other_rules(cases, outcome):
    data = cases / "credit_risk.csv"
    text = repr(id3gen.train(data, "Class"))
    edited = id3gen.loads(text.replace("R1:", f"P1: IF Age < 21 THEN {outcome}\nR1:", 1))
    for rules in (edited, edited.recount(data)):
        result = rules.check()
        assert result.passed
        assert {finding.rule for finding in result.findings} <= {None}
