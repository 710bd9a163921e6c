import itertools
import json
import random
import subprocess
import sys
from dataclasses import replace

import oracle
import pytest
from small_domains import (
    enumerate_rows,
    enumerate_values,
    generate_small_ruleset,
    parse_example,
    satisfies_conditions,
)

from id3gen.analysis.check import check_ruleset
from id3gen.rules.text_parser import parse_rules


def list_findings(text):
    findings = check_ruleset(parse_rules(text)).findings
    return [(finding.kind, finding.severity, finding.rule) for finding in findings]


@pytest.mark.parametrize("seed", range(150))
def test_findings_agree_with_brute_force(seed):
    ruleset = replace(generate_small_ruleset(random.Random(seed)), ordered=False)
    result, rules = check_ruleset(ruleset), ruleset.rules

    def find_matching_rules(row):
        return [rule for rule in rules if satisfies_conditions(ruleset, rule.conditions, row)]

    def get_reported_ids(kind):
        return {finding.rule for finding in result.findings if finding.kind == kind}

    matches_per_row = [find_matching_rules(row) for row in enumerate_rows(ruleset)]
    reachable_ids = {matches[0].id for matches in matches_per_row if matches}
    assert result.complete
    assert bool(get_reported_ids("uncovered")) == ([] in matches_per_row)
    assert get_reported_ids("unreachable") == {rule.id for rule in rules} - reachable_ids
    assert get_reported_ids("overlap") == reachable_ids & {
        rule.id
        for matches in matches_per_row
        for rule in matches
        if rule.conditions and rule.label != matches[0].label
    }
    for finding in result.findings:
        if finding.kind == "excluded-imputation":
            continue
        matches = find_matching_rules(parse_example(ruleset, finding.example))
        reported_rules = [rule for rule in matches if rule.id == finding.rule]
        match finding.kind:
            case "uncovered":
                assert not matches
            case "unreachable":
                assert matches[0] != reported_rules[0]
            case "overlap":
                assert matches[0].label != reported_rules[0].label
            case "redundant-rule":
                assert matches[0] == reported_rules[0]
                assert matches[1].label == reported_rules[0].label


@pytest.mark.parametrize("seed", range(80))
def test_redundancies_agree_with_brute_force(seed):
    ruleset = generate_small_ruleset(random.Random(seed))
    rules = tuple(replace(rule, counts=None) for rule in ruleset.rules)
    ruleset = replace(ruleset, rules=rules, ordered=True)
    rows, result = enumerate_rows(ruleset), check_ruleset(ruleset)
    expected_labels = [oracle.predict_row(ruleset, row).label for row in rows]

    def preserves_labels(index, replacements):
        edited = replace(ruleset, rules=(*rules[:index], *replacements, *rules[index + 1 :]))
        return all(
            oracle.predict_row(edited, row).label == expected_label
            for row, expected_label in zip(rows, expected_labels, strict=True)
        )

    def drop_condition(rule, dropped):
        conditions = tuple(condition for condition in rule.conditions if condition != dropped)
        return replace(rule, conditions=conditions)

    for index, rule in enumerate(rules):
        kinds = {finding.kind for finding in result.findings if finding.rule == rule.id}
        is_redundant = preserves_labels(index, [])
        has_redundant_condition = any(
            preserves_labels(index, [drop_condition(rule, condition)])
            for condition in rule.conditions
        )
        assert is_redundant == bool(kinds & {"redundant-rule", "unreachable"})
        assert (has_redundant_condition and not is_redundant) == ("redundant-condition" in kinds)


@pytest.mark.parametrize("seed", range(120))
def test_monotonicity_violations_agree_with_brute_force(seed):
    rng = random.Random(seed)
    ruleset = generate_small_ruleset(rng)
    while not (
        ordered_columns := [
            column for column in ruleset.inputs if column.is_ordered or column.is_ordinal
        ]
    ):
        ruleset = generate_small_ruleset(rng)
    column, sign = ordered_columns[0], rng.choice([1, -1])
    constrained = replace(column, monotone="increasing" if sign > 0 else "decreasing")
    columns = tuple(constrained if other == column else other for other in ruleset.columns)
    ruleset = replace(ruleset, columns=columns, positive=ruleset.classes[0])

    def score_row(row):
        label, rule, probabilities, *_ = oracle.predict_row(ruleset, row)
        return rule and sign * (probabilities[0] if probabilities else label == ruleset.positive)

    values = column.categories or [
        value for value in enumerate_values(column, ruleset)[:-1] if value not in column.codes
    ]
    score_sequences = [
        [score for value in values if (score := score_row(row | {column.name: value})) is not None]
        for row in enumerate_rows(ruleset)
        if row[column.name] == values[0]
    ]
    violations = [finding for finding in check_ruleset(ruleset).findings if finding.kind == "trend"]
    assert bool(violations) == any(scores != sorted(scores) for scores in score_sequences)
    for violation in violations:
        low_row = parse_example(ruleset, violation.example)
        high_row = parse_example(ruleset, violation.contrast)
        get_rank = values.index if column.is_ordinal else lambda value: value
        assert get_rank(low_row[column.name]) < get_rank(high_row[column.name])
        assert low_row | {column.name: high_row[column.name]} == high_row
        assert score_row(low_row) > score_row(high_row)


def test_handwritten_policy_passes_with_a_warning(cli, cases):
    result = cli("check", cases / "credit_policy.rules")
    assert (result.exit_code, result.stderr) == (0, "6 rules: no faults, 1 note.\n")
    assert "an unseen category of Married" in result.stdout


def test_reversed_operator_gives_three_errors(cli, cases):
    result = cli("check", cases / "credit_policy_slip.rules", "--json")
    findings = json.loads(result.stdout)["findings"]
    errors = [finding for finding in findings if finding["severity"] == "fault"]
    assert result.exit_code == 1
    assert [(error["rule"], error["line"]) for error in errors] == [
        (None, None),
        ("R2", 2),
        ("R3", 3),
    ]
    assert "Married = yes AND Salary < 20000" in errors[0]["message"]
    assert "R1 hides all of this rule except where Salary = 20000" in errors[1]["message"]
    assert "R1 hides all of it" in errors[2]["message"]


OVERLAPPING_RULES = "IF x < 1 THEN a\nIF y < 1 THEN b\nELSE c"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (OVERLAPPING_RULES, ("overlap", "fault", "R2")),
        (f"ORDERED\n{OVERLAPPING_RULES}", ("overlap", "note", "R2")),
        ("IF x < 1 AND x > 2 THEN a\nELSE b", ("impossible", "fault", "R1")),
        (
            "COLUMN c: text (yes, no)\nIF c = yse THEN a\nELSE b",
            ("unknown-category", "fault", "R1"),
        ),
        ("IF x < 1 THEN a [3 of 3]\nELSE b [2 of 2]", ("stale-counts", "note", None)),
        ("IF x < 1 THEN good risk\nELSE god risk", ("class-typo", "note", "R2")),
        ("COLUMN x: number, increasing\nIF x < 1 THEN a\nELSE b", ("trend", "fault", None)),
        ("IF x <= 24 THEN a\nIF x >= 25 OR MISSING THEN b", ("uncovered", "fault", None)),
    ],
)
def test_finding_kind_severity_and_rule(text, expected):
    assert list_findings(text) == [expected]


@pytest.mark.parametrize(
    "class_names", [("good risk", "poor risk"), ("grade A", "grade B"), ("c10", "c11")]
)
def test_related_class_names_are_not_typos(class_names):
    assert list_findings("IF x < 1 THEN {}\nELSE {}".format(*class_names)) == []


def test_consecutive_dates_leave_no_uncovered_region():
    text = "IF d <= 2024-01-31 THEN a\nIF d >= 2024-02-01 OR MISSING THEN b"
    assert list_findings(text) == []


def test_search_that_reaches_the_step_limit_fails_the_check(cli, tmp_path):
    rules = [
        f"IF {' AND '.join(f'x{index} = {value}' for index, value in enumerate(row))} "
        f"THEN c{sum(row) % 2}"
        for row in itertools.product([False, True], repeat=6)
    ]
    header = [f"COLUMN x{index}: boolean, missing counts as false" for index in range(6)]
    (tmp_path / "parity.rules").write_text("\n".join(header + rules))
    assert cli("check", "parity.rules") == (0, "", "64 rules: no faults.\n")
    result = cli("check", "parity.rules", "--max-steps", 3)
    assert (result.exit_code, result.stderr) == (1, "64 rules: search incomplete.\n")
    assert "reached its limit" in result.stdout


def test_check_imports_no_table_library():
    program = "import sys, id3gen.cli.check, id3gen.cli.diff; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pandas", "pyarrow"} & set(module_names)
