import random
from dataclasses import replace
from itertools import combinations

import pytest
from oracle import list_abstaining_inputs, predict_row
from random_rules import generate_rows, generate_ruleset
from strategy_cases import generate_applicants

import id3gen
from id3gen.analysis.check import check_ruleset
from id3gen.api.rule_files import read_ruleset
from id3gen.reports.display_tree import build_tree_from_rules
from id3gen.reports.feature_importance import (
    compute_column_contributions,
    compute_feature_importances,
)
from id3gen.reports.tree_layout import lay_out_tree
from id3gen.rules.ruleset import Rule
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules


def format_outline(tree):
    return [
        " ".join(filter(None, ["." * node.depth, node.lead, node.text, node.rule and node.rule.id]))
        for node in tree.nodes[1:]
    ]


def test_two_thresholds_on_one_column_form_one_split(cases):
    lines = format_outline(build_tree_from_rules(read_ruleset(cases / "credit_policy.rules")))
    assert lines[:5] == [
        ". Married = yes",
        ".. Salary < 20000 R1",
        ".. 20000 <= Salary < 50000 R2",
        ".. Salary >= 50000 R3",
        ".. Salary IS MISSING",
    ]


def test_overlapping_ranges_show_the_interval_that_each_rule_decides():
    text = "IF x < 3 THEN y = a\nIF 2 <= x < 5 THEN y = b\nIF x >= 5 THEN y = c"
    lines = format_outline(build_tree_from_rules(parse_rules(text)))
    assert lines == [". x < 3 R1", ". 3 <= x < 5 R2", ". x >= 5 R3", ". x IS MISSING"]


def test_ordered_list_is_an_else_if_chain():
    ruleset = parse_rules("ORDERED\nIF a < 1 AND b = x THEN y = p\nIF c > 2 THEN y = q\nELSE y = r")
    assert format_outline(build_tree_from_rules(ruleset)) == [
        ". if a < 1 AND b = x R1",
        ". else if c > 2 R2",
        ". otherwise R3",
    ]


def test_prepended_rule_preserves_the_tree_of_the_other_rules(cases):
    text = "IF Age < 18 THEN Class = refer\n" + (cases / "credit_policy.rules").read_text()
    assert format_outline(build_tree_from_rules(parse_rules(text)))[:4] == [
        ". if Age < 18 R1",
        ". otherwise",
        ".. Married = yes",
        "... Salary < 20000 R2",
    ]


@pytest.fixture(scope="module")
def trained_tree():
    columns = ["age", "income", "debt", "job", "y"]
    return id3gen.train(generate_applicants()[columns], "y", simplicity=0.2)


def prepend_line(rules, line):
    return id3gen.loads(repr(rules).replace("\nR1:", f"\nORDERED\n{line}\nR1:"))


@pytest.mark.parametrize("outcome", ["y = bad", "ACTION decline"])
@pytest.mark.parametrize("test", ["debt >= 97", "income < 6", "job = temp", "age < 19"])
def test_rule_above_a_trained_tree_is_one_branch_above_that_tree(trained_tree, test, outcome):
    edited = prepend_line(trained_tree, f"P1: IF {test} THEN {outcome}")
    trained_lines = format_outline(build_tree_from_rules(trained_tree.ruleset))
    assert len(trained_lines) > 6
    assert format_outline(build_tree_from_rules(edited.ruleset)) == [
        f". if {test} P1",
        ". otherwise",
        *(f".{line}" for line in trained_lines),
    ]


@pytest.mark.parametrize("test", ["debt >= 99", "income < 3", "age < 19 AND job = cook"])
def test_rule_that_takes_few_rows_keeps_the_contributions(trained_tree, test):
    edited = prepend_line(trained_tree, f"P1: IF {test} THEN y = bad")
    contributions = compute_column_contributions(edited.recount(generate_applicants()).ruleset)
    for name, expected in compute_column_contributions(trained_tree.ruleset).items():
        assert contributions[name] == pytest.approx(expected, abs=0.03)


def test_overlapping_list_keeps_the_order_of_the_file():
    ruleset = parse_rules(
        "ORDERED\nIF a >= 4 THEN p\nIF a < 1 AND b < 1 THEN q\n"
        "IF b < 2 THEN p\nIF c < 2 THEN r\nELSE q"
    )
    rule_ids = [node.rule.id for node in build_tree_from_rules(ruleset).nodes if node.rule]
    assert rule_ids == ["R1", "R2", "R3", "R4", "R5"]


def generate_edited_ruleset(seed):
    """Return a random rule set in which one more rule repeats a condition, at any position."""
    rng = random.Random(seed)
    ruleset = generate_ruleset(rng, special_characters=seed % 2)
    rules = list(ruleset.rules)
    conditions = [condition for rule in rules for condition in rule.conditions]
    if conditions and seed % 3:
        index = 0 if seed % 3 == 1 else rng.randrange(len(rules))
        rules.insert(index, Rule("typed", (rng.choice(conditions),), ruleset.classes[0]))
    return replace(ruleset, rules=tuple(rules))


def test_leaf_is_uncovered_only_if_check_finds_a_region():
    counts = {True: 0, False: 0}
    for seed in range(200):
        ruleset = generate_edited_ruleset(seed)
        tree = build_tree_from_rules(ruleset)
        has_uncovered_leaf = any(
            not (children or node.rule)
            for node, children in zip(tree.nodes, tree.children, strict=True)
        )
        has_region = any(item.kind == "uncovered" for item in check_ruleset(ruleset).findings)
        assert has_uncovered_leaf == has_region, seed
        counts[has_region] += 1
    assert min(counts.values()) > 30


def test_disjoint_rules_that_no_split_separates_have_no_uncovered_leaf():
    ruleset = parse_rules(
        """COLUMN a: number, missing counts as 0
        COLUMN b: number, missing counts as 0
        IF a < 2 AND b < 1 THEN p
        IF a >= 2 AND b < 2 THEN q
        IF a >= 1 AND b >= 2 THEN p
        IF a < 1 AND b >= 1 THEN q
        IF 1 <= a < 2 AND 1 <= b < 2 THEN r"""
    )
    tree = build_tree_from_rules(ruleset)
    pairs = zip(tree.nodes, tree.children, strict=True)
    assert all(node.rule for node, children in pairs if not children)


@pytest.mark.parametrize("seed", range(60))
def test_following_the_displayed_conditions_reaches_the_deciding_rule(seed):
    rng = random.Random(seed)
    ruleset = generate_edited_ruleset(seed)
    tree = build_tree_from_rules(ruleset)
    header = [line for line in format_rules(ruleset).split("\n") if line.startswith("COLUMN")]
    condition_texts = [node.text for node in tree.nodes[1:] if node.text]
    rule_lines = [f"IF {text} THEN y = z" for text in condition_texts]
    parsed = parse_rules("\n".join([*header, *rule_lines, "ELSE y = z"]))
    rulesets_by_text = {
        text: replace(parsed, rules=(rule,))
        for text, rule in zip(condition_texts, parsed.rules, strict=False)
    }

    def matches_node(node, row):
        return not node.text or predict_row(rulesets_by_text[node.text], row).rule

    for row in generate_rows(rng, ruleset, 60):
        if list_abstaining_inputs(ruleset, row):
            continue  # The tree has no guards.
        index = 0
        while children := tree.children[index]:
            index, *other_matches = [
                child for child in children if matches_node(tree.nodes[child], row)
            ]
            assert tree.nodes[index].lead or not other_matches, "the branches of a split overlap"
        leaf = tree.nodes[index]
        assert (leaf.rule and leaf.rule.id) == predict_row(ruleset, row).rule


@pytest.mark.parametrize("seed", range(30))
def test_boxes_are_in_bounds_and_do_not_overlap(seed):
    layout = lay_out_tree(
        build_tree_from_rules(generate_ruleset(random.Random(seed), special_characters=True))
    )
    for box in layout.boxes:
        assert 0 < box.x < box.x + box.width < layout.width
        assert 0 < box.y < box.y + box.height < layout.height
    for first, second in combinations(layout.boxes, 2):
        assert (
            first.x + first.width < second.x
            or second.x + second.width < first.x
            or (first.y + first.height < second.y)
        )


def test_gain_fractions_match_the_textbook_values():
    ruleset = parse_rules(
        """TARGET Play: no, yes
        IF Outlook = overcast THEN Play = yes
        IF Outlook = sunny AND Humidity = high THEN Play = no
        IF Outlook = sunny AND Humidity = normal THEN Play = yes
        IF Outlook = rain AND Wind = strong THEN Play = no
        IF Outlook = rain AND Wind = weak THEN Play = yes"""
    )
    rule_counts = [(0, 4), (3, 0), (0, 2), (2, 0), (0, 3)]
    rules = tuple(
        replace(rule, counts=counts)
        for rule, counts in zip(ruleset.rules, rule_counts, strict=True)
    )
    ruleset = replace(ruleset, rules=rules)
    importances = compute_feature_importances(ruleset)
    by_name = {importance.column.name: importance for importance in importances}
    assert by_name["Outlook"].gain == pytest.approx(0.2467 / 0.9403, abs=1e-3)
    assert by_name["Wind"].gain == pytest.approx(5 / 14 * 0.9710 / 0.9403, abs=1e-3)
    assert by_name["Outlook"].rows == 1
    assert (by_name["Wind"].rows, by_name["Wind"].rules) == (5 / 14, 2)
