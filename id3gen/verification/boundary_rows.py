"""Generate the test rows of a rule set.

The class rules, the policy and each point group are first-match lists, whose boundaries are tested
one list at a time. A search then completes those rows so that the other lists hide no error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from id3gen.base.errors import Id3genError
from id3gen.rules.plan import BranchTest, Decision, Leaf, PlanNode, build_group_plan
from id3gen.rules.ruleset import AnyRule, Condition, Label, PointGroup, Rule, RuleSet
from id3gen.verification.boundary_values import InputValue, Row
from id3gen.verification.input_domain import InputDomain, InputTest, InputTuple
from id3gen.verification.outcome_search import (
    CLASS_LIST,
    FIRST_GROUP_LIST,
    POLICY_LIST,
    SeedRow,
    search_outcome_rows,
)
from id3gen.verification.row_packing import RowPacker
from id3gen.verification.rule_list_rows import RuleListRows

_MAX_BASE_ROW_VALUES = 10_000_000
_MAX_UNPACKED_SIZE = 50_000
"""In conditions times groups. Above it, a split is tested only once, and the groups share rows."""


def generate_boundary_rows(
    ruleset: RuleSet, random_row_count: int = 200, reason_count: int = 0
) -> Iterator[Row]:
    """Return the distinct rows of `generate_boundary_tuples`, as dicts."""
    rows = generate_boundary_tuples(ruleset, random_row_count, reason_count)
    input_names = [column.name for column in ruleset.inputs]
    return (dict(zip(input_names, row, strict=True)) for row in dict.fromkeys(rows))


def generate_boundary_tuples(
    ruleset: RuleSet, random_row_count: int = 200, reason_count: int = 0
) -> Iterator[InputTuple]:
    """Return rows, deterministically and with duplicates. The numbers include NaN and infinities.

    The last rows, at most `random_row_count`, are random combinations of the same values.
    """
    rule_count, input_count = len(ruleset.all_rules), len(ruleset.inputs)
    if rule_count * input_count > _MAX_BASE_ROW_VALUES:
        raise Id3genError(
            f"cannot generate boundary rows for {rule_count:,} rules on {input_count:,} columns; "
            f"the limit for their product is {_MAX_BASE_ROW_VALUES:,}."
        )
    return _iter_rows(ruleset, random_row_count, reason_count)


def _iter_rows(ruleset: RuleSet, random_row_count: int, reason_count: int) -> Iterator[InputTuple]:
    domain = InputDomain(ruleset)
    class_rules = RuleListRows(domain, ruleset)
    seeds = []
    needs_search = bool(ruleset.points or ruleset.policy)
    if needs_search:
        for seed in chain(
            _iter_list_seeds(CLASS_LIST, class_rules),
            _iter_policy_seeds(ruleset),
            _iter_point_seeds(domain),
        ):
            yield seed.values
            seeds.append(seed)
    else:
        for rule_index in range(len(ruleset.rules)):
            for rows, _ in class_rules.iter_rule_rows(rule_index):
                yield from rows
    for guard in ruleset.guards:
        yield from class_rules.iter_guard_rows(guard)
    yield from class_rules.uncovered_rows
    if needs_search:
        yield from search_outcome_rows(domain, seeds, reason_count)
    yield from domain.iter_random_rows(random_row_count)


def _iter_policy_seeds(ruleset: RuleSet) -> Iterator[SeedRow]:
    if ruleset.policy:
        columns = tuple(column.unintercepted for column in ruleset.columns)
        domain = InputDomain(replace(ruleset, columns=columns))
        actions = [rule.action for rule in ruleset.policy]
        yield from _iter_list_seeds(POLICY_LIST, _create_list(domain, ruleset.policy, actions))


def _iter_point_seeds(domain: InputDomain) -> Iterator[SeedRow]:
    if (model := domain.ruleset.points) is None:
        return
    condition_count = sum(len(rule.conditions) for rule in model.rules)
    if condition_count * len(model.groups) > _MAX_UNPACKED_SIZE:
        yield from _iter_packed_seeds(domain, model.groups)
        return
    for list_index, group in enumerate(model.groups, FIRST_GROUP_LIST):
        yield from _iter_list_seeds(list_index, _create_group_list(domain, group))


def _iter_packed_seeds(domain: InputDomain, groups: Sequence[PointGroup]) -> Iterator[SeedRow]:
    """Yield seeds that share rows. A value that a file may reject gets one row of its own."""
    packer = RowPacker(domain)
    packed_seeds: list[tuple[int, SeedRow]] = []
    special_values = set[tuple[int, InputValue]]()
    is_plain = cache(lambda index, value: domain.boundaries[index].is_plain(value))
    for list_index, group in enumerate(groups, FIRST_GROUP_LIST):
        rule_list = _create_group_list(domain, group)
        for rule_index, conditions in _assign_branch_conditions(domain.ruleset, group).items():
            if (region := rule_list.find_base_region(rule_index)) is None:
                continue
            seed = SeedRow((), list_index, None, _list_input_tests(rule_list, rule_index))
            for condition in conditions:
                index = domain.space.column_indexes[condition.column]
                boundary_seed = seed._replace(boundary_input=index)
                for value in domain.list_test_values(condition):
                    if is_plain(index, value):
                        packed_seeds.append((packer.add_value(region, index, value), boundary_seed))
                    elif (index, value) not in special_values:
                        special_values.add((index, value))
                        [row] = domain.build_rows(region, index, [value])
                        yield boundary_seed._replace(values=row)
            packed_seeds.append((packer.add_region(region), seed))
    rows = packer.build_rows()
    yield from (SeedRow(rows[row_index], *seed[1:]) for row_index, seed in packed_seeds)


def _assign_branch_conditions(ruleset: RuleSet, group: PointGroup) -> dict[int, list[Condition]]:
    """Return by rule index the conditions to test, so that each split of the plan occurs once."""
    conditions: dict[int, list[Condition]] = {}
    for rule_index, tests in _iter_leaf_tests(build_group_plan(ruleset, group), ()):
        conditions.setdefault(rule_index, []).extend(Condition(*test[:2]) for test in tests)
    # The plan omits a shadowed rule.
    return {
        index: conditions.get(index, list(rule.conditions))
        for index, rule in enumerate(group.rules)
    }


def _create_group_list(domain: InputDomain, group: PointGroup) -> RuleListRows:
    return _create_list(domain, group.rules, [str(rule.points) for rule in group.rules])


def _create_list(
    domain: InputDomain, rules: Sequence[AnyRule], labels: Sequence[Label]
) -> RuleListRows:
    """Treat `rules` as class rules. An error shows where it changes a row's entry of `labels`."""
    class_rules = tuple(
        Rule(rule.id, rule.conditions, label) for rule, label in zip(rules, labels, strict=True)
    )
    ruleset = RuleSet("", (), domain.ruleset.columns, class_rules, ordered=True)
    return RuleListRows(domain, ruleset)


def _list_input_tests(rule_list: RuleListRows, rule_index: int) -> list[InputTest]:
    region = rule_list.search.rule_regions[rule_index]
    return [InputTest(rule_list.domain, *item) for item in region.items()]


def _iter_list_seeds(list_index: int, rule_list: RuleListRows) -> Iterator[SeedRow]:
    """Test each condition of each rule."""
    for rule_index in range(len(rule_list.ruleset.rules)):
        tests = _list_input_tests(rule_list, rule_index)
        for rows, column_index in rule_list.iter_rule_rows(rule_index):
            yield from (SeedRow(values, list_index, column_index, tests) for values in rows)


def _iter_leaf_tests(
    node: PlanNode, tests: tuple[BranchTest, ...]
) -> Iterator[tuple[int, tuple[BranchTest, ...]]]:
    """Yield each leaf's rule index, with the tests of the branches whose first leaf it is."""
    if isinstance(node, Leaf):
        yield node.rule_index, tests
    elif isinstance(node, Decision):
        for index, branch in enumerate(node.branches):
            yield from _iter_leaf_tests(branch.child, (*(() if index else tests), *branch.tests))
