import csv
import json
import random
from dataclasses import replace

import oracle
import pytest
from random_rules import generate_value_set
from small_domains import (
    enumerate_rows,
    generate_small_ruleset,
    parse_example,
    satisfies_conditions,
)

from id3gen.analysis.diff import diff_rulesets
from id3gen.rules.ruleset import Condition
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_column


def edit_random_rule(rng, ruleset):
    rules = list(ruleset.rules)
    rule, column = rules.pop(rng.randrange(len(rules))), rng.choice(ruleset.columns)
    conditions = (
        *(condition for condition in rule.conditions if condition.column != column.name),
        Condition(column.name, generate_value_set(rng, column)),
    )
    edits = [
        {},
        {"label": rng.choice(ruleset.classes)},
        {"conditions": conditions},
        {"reason": "x"},
    ]
    rules.insert(rng.randint(0, len(rules)), replace(rule, **rng.choice(edits)))
    return replace(ruleset, rules=tuple(rules))


def edit_declaration(rng, column):
    if column.data_type != "text":
        return replace(column, missing_as=None, abstains_on_missing=rng.random() < 0.3)
    missing_as, unseen_as = (rng.choice([None, *column.categories]) for _ in range(2))
    spellings = column.spellings if rng.randint(0, 1) else ()
    return replace(
        column,
        missing_as=missing_as,
        unseen_as=unseen_as,
        spellings=spellings,
        abstains_on_missing=missing_as is None and rng.random() < 0.5,
        abstains_on_unseen=unseen_as is None and rng.random() < 0.5,
    )


@pytest.mark.parametrize("seed", range(120))
def test_regions_contain_exactly_the_rows_that_change_class(seed):
    rng = random.Random(seed)
    old = generate_small_ruleset(rng)
    new = edit_random_rule(rng, old)
    result = diff_rulesets(old, new)
    header = "".join(f"COLUMN {column.name}: {format_column(column)}\n" for column in old.columns)
    region_texts = [" AND ".join(change.conditions) for change in result.class_changes]
    regions = [
        parse_rules(header + (f"IF {text} THEN x" if text else "ALWAYS x")) for text in region_texts
    ]
    has_other_changes = False
    for row in enumerate_rows(old, new):
        before, after = oracle.predict_row(old, row), oracle.predict_row(new, row)
        reported_transitions = [
            (change.old.label, change.new.label)
            for change, region in zip(result.class_changes, regions, strict=True)
            if satisfies_conditions(old, region.rules[0].conditions, row)
            and before.rule not in change.unless_old
            and after.rule not in change.unless_new
        ]
        expected_transitions = [(before.label, after.label)] if before.label != after.label else []
        assert reported_transitions == expected_transitions
        reason = next((rule.reason for rule in new.rules if rule.id == after.rule), None)
        has_other_changes |= before.label == after.label and bool(
            reason or before.probabilities != pytest.approx(after.probabilities)
        )
    assert bool(result.other_changes) == has_other_changes


@pytest.mark.parametrize("seed", range(120))
def test_changed_declarations_are_compared_on_raw_rows(seed):
    rng = random.Random(seed)
    old = generate_small_ruleset(rng)
    new = edit_random_rule(rng, old) if seed % 2 else old
    new = replace(new, columns=tuple(edit_declaration(rng, column) for column in new.columns))

    def predict_transition(row):
        return oracle.predict_row(old, row).label, oracle.predict_row(new, row).label

    changes = diff_rulesets(old, new).class_changes
    reported_transitions = [(change.old.label, change.new.label) for change in changes]
    assert set(reported_transitions) == {
        (old_label, new_label)
        for old_label, new_label in map(predict_transition, enumerate_rows(old, new))
        if old_label != new_label
    }
    assert reported_transitions == [
        predict_transition(parse_example(old, change.example)) for change in changes
    ]


def list_class_changes(old_text, new_text):
    return [
        (" AND ".join(change.conditions), change.old.label, change.new.label)
        for change in diff_rulesets(parse_rules(old_text), parse_rules(new_text)).class_changes
    ]


def test_changed_data_type_differs_only_where_values_parse_differently():
    number_rules = "IF x = 1 THEN a\nELSE b"
    assert list_class_changes('IF x = "1" THEN a\nELSE b', number_rules) == [
        ("x IS NOT MISSING AND x IS NO NUMBER", "b", None)
    ]
    boolean_rules = (
        'COLUMN x: boolean, "yes" means true, "no" means false\nIF x = true THEN a\nELSE b'
    )
    assert list_class_changes("IF x = yes THEN a\nELSE b", boolean_rules) == [
        ('x NOT IN ("0", "1", "false", no, "true", yes)', "b", None),
        ('x IN ("1", "true")', "b", "a"),
    ]


def test_removed_spelling_is_a_change():
    rules = "IF x IS MISSING THEN a\nELSE b"
    old = f'COLUMN x: number, "n/a" means missing\n{rules}'
    assert list_class_changes(old, f"COLUMN x: number\n{rules}") == [("x = n/a", "a", None)]


def test_true_is_not_the_class_1():
    assert list_class_changes("ALWAYS 1", "ALWAYS true") == [("", 1, True)]


def test_reordered_and_resplit_rules_are_equivalent(cli, cases, tmp_path):
    policy_path = cases / "credit_policy.rules"
    lines = [
        "IF Married = yes AND Salary < 5 THEN poor risk",
        *policy_path.read_text().splitlines()[::-1],
    ]
    (tmp_path / "new.rules").write_text("\n".join(lines))
    assert cli("diff", policy_path, "new.rules") == (0, "The rules are equivalent.\n", "")


def test_unfinished_search_is_not_equivalent():
    old, new = parse_rules("IF x < 1 THEN a\nELSE b"), parse_rules("IF x >= 1 THEN b\nELSE a")
    result = diff_rulesets(old, new, max_steps=0)
    assert (result.equivalent, result.same_classes) == (False, None)


@pytest.mark.parametrize("is_labeled", [True, False])
def test_data_gives_the_swap_table_and_the_reclassified_rows(cli, cases, tmp_path, is_labeled):
    policy_path, csv_text = cases / "credit_policy.rules", (cases / "credit_risk.csv").read_text()
    (tmp_path / "new.rules").write_text(policy_path.read_text().replace("20K", "25K"))
    (tmp_path / "rows.csv").write_text(
        csv_text if is_labeled else csv_text.replace(",Class", ",Remark")
    )
    rows = csv.DictReader(csv_text.splitlines())
    expected_ids = [
        row["Customer"]
        for row in rows
        if row["Married"] == "yes" and 2e4 <= int(row["Salary"]) < 25e3
    ]
    result = cli(
        "diff", policy_path, "new.rules", "--data", "rows.csv", "-o", "moved.csv", "--json"
    )
    actual_counts = {"fair risk": len(expected_ids)} if is_labeled else {}
    assert result.exit_code == 1
    assert json.loads(result.stdout)["swaps"]["moves"] == [
        {"old": "fair risk", "new": "poor risk", "rows": len(expected_ids), "actual": actual_counts}
    ]
    reclassified_rows = list(csv.DictReader((tmp_path / "moved.csv").read_text().splitlines()))
    assert [row["Customer"] for row in reclassified_rows] == expected_ids
    assert {(row["old_rule"], row["new_prediction"]) for row in reclassified_rows} == {
        ("R2", "poor risk")
    }
    result = cli("diff", policy_path, "new.rules", "--data", "rows.csv", "-o", "rows.csv")
    assert result.exit_code == 2
