import random
from unittest import mock

import oracle
from random_rules import generate_rows, generate_ruleset

from id3gen.emit.lowering import lower_group_plan, lower_plan
from id3gen.rules import plan as planning
from id3gen.rules.plan import Decision, Leaf, Uncovered, build_plan, prepend_guards
from id3gen.rules.ruleset import PointGroup, PointRule
from id3gen.rules.text_parser import parse_rules


def measure_depth(node):
    if not isinstance(node, Decision):
        return 0
    return 1 + max(measure_depth(branch.child) for branch in node.branches)


def count_tests(node):
    branches = node.branches if isinstance(node, Decision) else ()
    return sum(len(branch.tests) + count_tests(branch.child) for branch in branches)


def find_leaf(node, values):
    if not isinstance(node, Decision):
        return node
    for branch in node.branches:
        if all(oracle.satisfies(values[test.column], test.values) for test in branch.tests):
            assert all(
                oracle.satisfies(values[test.column], test.reachable) for test in branch.tests
            )
            return find_leaf(branch.child, values)
    raise AssertionError("no branch of the decision matched")


def assert_leaf_is_first_match(ruleset, row, *plans):
    values = {
        column.name: oracle.prepare_value(column, row[column.name])[0] for column in ruleset.inputs
    }
    expected_id = oracle.predict_row(ruleset, row).rule
    for plan in plans:
        leaf = find_leaf(plan, values)
        rule_id = ruleset.rules[leaf.rule_index].id if isinstance(leaf, Leaf) else None
        assert rule_id == expected_id, (ruleset, plan, row)


def test_plan_agrees_with_first_match_oracle():
    for seed in range(400):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng)
        plans = {
            (planner.__name__, max_depth): planner(ruleset, max_depth)
            for planner in (build_plan, lower_plan)
            for max_depth in (1, 2, 3, 40)
        }
        for (planner_name, max_depth), plan in plans.items():
            assert measure_depth(plan) <= max_depth, planner_name
        for row in generate_rows(rng, ruleset, 60):
            assert_leaf_is_first_match(ruleset, row, *plans.values())


def test_recovered_tree_agrees_with_first_match_oracle():
    recovered_count = 0
    for seed in range(400):
        rng = random.Random(seed)
        ruleset = generate_ruleset(rng)
        rules = tuple(PointRule(rule.id, rule.conditions, (1,)) for rule in ruleset.rules)
        with mock.patch.object(
            planning, "_convert_subtree", wraps=planning._convert_subtree
        ) as spy:
            plan = lower_group_plan(ruleset, PointGroup("tree", rules), 3 if seed % 2 else 40)
        recovered_count += spy.called
        assert measure_depth(plan) <= (3 if seed % 2 else 40)
        for row in generate_rows(rng, ruleset, 30):
            assert_leaf_is_first_match(ruleset, row, prepend_guards(ruleset, plan))
    assert recovered_count > 40


def test_tree_shaped_rules_are_nested(cases):
    plan = build_plan(parse_rules((cases / "credit_policy.rules").read_text()))
    assert [[test.column for test in branch.tests] for branch in plan.branches] == [
        ["Married"],
        ["Married"],
        [],
    ]
    assert [branch.child for branch in plan.branches[0].child.branches] == [
        Leaf(0),
        Leaf(1),
        Leaf(2),
        Uncovered(),
    ]
    assert measure_depth(plan) == 3


def test_many_intervals_form_one_decision():
    text = "".join(f"IF {low} <= x < {low + 1} THEN c = {low % 2}\n" for low in range(300))
    assert measure_depth(build_plan(parse_rules(text))) == 1


def test_deep_tree_respects_max_depth_without_duplicating_tests():
    def build_path(length):
        return [f"x{index} < 1" for index in range(length)]

    paths = [[*build_path(index), f"(x{index} >= 1 OR MISSING)"] for index in range(30)]
    paths.append(build_path(30))
    text = "".join(f"IF {' AND '.join(path)} THEN c = {len(path) % 2}\n" for path in paths)
    ruleset = parse_rules(text)
    assert measure_depth(lower_plan(ruleset)) == 30
    assert measure_depth(lower_plan(ruleset, 4)) == 4
    assert count_tests(lower_plan(ruleset, 4)) == 30
