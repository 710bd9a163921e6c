"""Compile a rule list into nested decisions, for the code generators and for batch scoring.

A `Decision` is a list of branches, and a row takes the first branch whose tests all pass. There is
no backtracking: the last branch has no tests, so every `Decision` yields a result. Rules are nested
only where that preserves first-match order. If a group of rules leaves some of its rows to later
rules, its branches are inlined into the parent with the shared test repeated, so that those rows
fall through. Before any rule, one guard per abstaining input takes the rows that get no class.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from id3gen.rules.columns import Column
from id3gen.rules.overlap_components import OverlapComponents
from id3gen.rules.remaining_values import RemainingValues, track_remaining_values
from id3gen.rules.ruleset import AnyRule, PointGroup, RuleSet
from id3gen.rules.tree_recovery import Subtree, recover_tree
from id3gen.rules.value_sets import Ranges, ValueSet, unite_value_sets

DEFAULT_MAX_DEPTH = 40
_MAX_EXACT_SIZE = 64
"""The most cuts or members that `BranchTest.reachable` copies from the remaining values."""


class BranchTest(NamedTuple):
    """A test that passes if the value of `column`, after imputation, is in `values`.

    `values` is the simplest set that is correct for the values that can reach the test, and is
    arbitrary for others. `reachable` is a superset of the values that can reach the test. It is
    exact for the missing value and, if the test is the only one of its branch, within `values`.
    """

    column: str
    values: ValueSet
    reachable: ValueSet


@dataclass(frozen=True, slots=True)
class Leaf:
    rule_index: int


@dataclass(frozen=True, slots=True)
class Uncovered:
    """No rule covers the rows that reach this node."""


@dataclass(frozen=True, slots=True)
class Abstention:
    """The rows that reach this node get no class, because of their value in `column`."""

    column: str


@dataclass(frozen=True, slots=True)
class Branch:
    tests: tuple[BranchTest, ...]
    child: PlanNode
    remaining: RemainingValues | None = field(default=None, compare=False)
    """In a last branch that follows a single test, the values of that column that reach it."""


@dataclass(frozen=True, slots=True)
class Decision:
    """A row takes the first branch whose tests all pass. The last branch has no tests."""

    branches: tuple[Branch, ...]

    def collapse(self) -> PlanNode:
        """Return the child if there is only one branch, and otherwise this node."""
        return self.branches[0].child if len(self.branches) == 1 else self


type TerminalNode = Leaf | Uncovered | Abstention
type PlanNode = TerminalNode | Decision


def build_plan(ruleset: RuleSet, max_depth: int = DEFAULT_MAX_DEPTH) -> Decision:
    """Return the plan for every row: the guards, then the rules."""
    return prepend_guards(ruleset, build_unguarded_plan(ruleset, max_depth))


def prepend_guards(ruleset: RuleSet, plan: Decision) -> Decision:
    """Return the unguarded `plan` after a branch for each guard of `ruleset`."""
    guard_branches = (
        Branch((BranchTest(name, values, ruleset.column[name].domain | values),), Abstention(name))
        for name, values in ruleset.guards
    )
    return Decision((*guard_branches, *plan.branches))


def build_unguarded_plan(
    ruleset: RuleSet, max_depth: int = DEFAULT_MAX_DEPTH, order_by_frequency: bool = True
) -> Decision:
    """Return a plan that is correct only for the rows that no guard takes.

    It has at most `max_depth` levels. At 1, it has a branch per rule, in rule order.
    With `order_by_frequency`, categorical branches with more training rows are tested first.
    """
    region = _find_unguarded_region(ruleset, ruleset.inputs)
    return _plan_rules(
        _restrict_rules(ruleset.rules, region, order_by_frequency), region, max_depth
    )


def build_group_plan(
    ruleset: RuleSet, group: PointGroup, max_depth: int = DEFAULT_MAX_DEPTH
) -> Decision:
    """Return the unguarded plan of a point group. A leaf holds an index into `group.rules`."""
    names = {name for rule in group.rules for name, _ in rule.conditions}
    region = _find_unguarded_region(ruleset, map(ruleset.column.__getitem__, names))
    rules = _restrict_rules(group.rules, region, True)
    tree = recover_tree((rule.tests for rule in rules), region, max_depth)
    if tree and tree.children:
        return _convert_subtree(tree, rules)
    return _plan_rules(rules, region, max_depth)


def build_policy_plan(ruleset: RuleSet, max_depth: int = DEFAULT_MAX_DEPTH) -> Decision:
    """Return the plan of the policy, for every row. A leaf holds an index into `ruleset.policy`."""
    region = {column.name: column.unintercepted.domain for column in ruleset.inputs}
    return _plan_rules(_restrict_rules(ruleset.policy, region, False), region, max_depth)


def _find_unguarded_region(ruleset: RuleSet, columns: Iterable[Column]) -> _PlanRegion:
    region = {column.name: column.domain for column in columns}
    for name, abstained_values in ruleset.guards:
        if name in region and region[name].intersects(abstained_values):
            region[name] -= abstained_values
    return region


@lru_cache(maxsize=2**14)
def _restrict_values(values: ValueSet, column_values: ValueSet) -> ValueSet | None:
    """Return `values` within `column_values`, or None if those are all of them."""
    values &= column_values
    return None if values and column_values <= values else values


def _restrict_rules(
    rules: Sequence[AnyRule], region: _PlanRegion, order_by_frequency: bool
) -> list[_PendingRule]:
    """Return the `rules` that a row in `region` can satisfy."""
    pending = [
        _PendingRule(
            index,
            {
                name: restricted_values
                for name, values in rule.conditions
                if (restricted_values := _restrict_values(values, region[name])) is not None
            },
            sum(rule.counts or ()) if order_by_frequency else 0,
        )
        for index, rule in enumerate(rules)
    ]
    return [rule for rule in pending if all(rule.tests.values())]


def _plan_rules(rules: Sequence[_PendingRule], region: _PlanRegion, max_depth: int) -> Decision:
    return _build_decision(_nest_rules(rules, region, Uncovered(), max_depth), region, Uncovered())


def _convert_subtree(tree: Subtree, rules: list[_PendingRule]) -> Decision:
    column = tree.column
    children = sorted(
        tree.children,
        key=lambda child: _get_sort_key(child.region[column], rules[child.start : child.stop]),
    )
    split = _plan_split(column, tuple([child.region[column] for child in children]))
    return Decision(
        tuple(
            Branch(
                branch.tests,
                _convert_subtree(child, rules)
                if child.children
                else Leaf(rules[child.start].rule_index),
                branch.remaining,
            )
            for branch, child in zip(split.branches, children, strict=True)
        )
    )


@lru_cache(maxsize=2**13)
def _plan_split(column: str, value_sets: tuple[ValueSet, ...]) -> Decision:
    """Return a branch for each of the disjoint `value_sets`. Ensembles repeat most splits."""
    branches = [_PendingBranch({column: values}, Uncovered()) for values in value_sets]
    return _build_decision(branches, {column: unite_value_sets(value_sets)}, Uncovered())


class _FallThrough(Enum):
    TO_LATER_RULES = "unmatched rows must be tested against later rules"


type _Fallback = Leaf | Uncovered | _FallThrough
type _PlanRegion = dict[str, ValueSet]
"""By column name, the values that can reach a node of the plan."""


class _PendingRule(NamedTuple):
    """A rule with only those tests that the enclosing branches do not imply."""

    rule_index: int
    tests: dict[str, ValueSet]
    row_count: float


class _PendingBranch(NamedTuple):
    """A branch whose tests are not yet simplified."""

    tests: dict[str, ValueSet]
    child: PlanNode


class _RuleGroup(NamedTuple):
    """Rules that test one column, and the union of their value sets on that column."""

    values: ValueSet
    rules: list[_PendingRule]


def _drop_implied_test(rule: _PendingRule, column: str, group_values: ValueSet) -> _PendingRule:
    """Return `rule` without its test on `column`, if all of `group_values` pass it."""
    if (values := rule.tests[column]) is not group_values and not group_values <= values:
        return rule
    tests = dict(rule.tests)
    del tests[column]
    return _PendingRule(rule.rule_index, tests, rule.row_count)


def _nest_rules(
    rules: Sequence[_PendingRule], region: _PlanRegion, fallback: _Fallback, max_depth: int
) -> list[_PendingBranch]:
    """Return the branches for `rules`. `fallback` applies to the rows that match none of them."""
    branches: list[_PendingBranch] = []
    start, grouper = 0, _RuleGrouper(rules)
    while start < len(rules):
        first_rule = rules[start]
        column, groups = grouper.find_best_grouping(start) if max_depth > 1 else ("", [])
        if not groups:
            branches.append(_PendingBranch(first_rule.tests, Leaf(first_rule.rule_index)))
            if not first_rule.tests:
                break
            start += 1
            continue
        start += sum(len(group.rules) for group in groups)
        # The next rule does not test `column`, so it intersects every group.
        child_fallback = fallback
        if start < len(rules):
            rule_index, tests, _ = rules[start]
            child_fallback = _FallThrough.TO_LATER_RULES if tests else Leaf(rule_index)
        parent_values = region[column]
        for group in groups:
            region[column] = group.values
            branches += _nest_group(column, group, region, child_fallback, max_depth - 1)
        region[column] = parent_values
    return branches


def _nest_group(
    column: str, group: _RuleGroup, region: _PlanRegion, fallback: _Fallback, max_depth: int
) -> list[_PendingBranch]:
    """Return one branch for `group`, or its children if they leave rows to later rules."""
    group_test = {column: group.values}
    if len(group.rules) == 1:
        [rule] = group.rules
        return [_PendingBranch(group_test | rule.tests, Leaf(rule.rule_index))]
    rules = [_drop_implied_test(rule, column, group.values) for rule in group.rules]
    children = _nest_rules(rules, region, fallback, max_depth)
    if len(children) > 1 and (
        fallback is not _FallThrough.TO_LATER_RULES or _covers_region(children, region)
    ):
        default = Uncovered() if fallback is _FallThrough.TO_LATER_RULES else fallback
        return [_PendingBranch(group_test, _build_decision(children, region, default).collapse())]
    return [_PendingBranch(group_test | tests, child) for tests, child in children]


class _RuleGrouper:
    """Finds runs of `rules` that one column partitions. It scans each run a few times at most."""

    def __init__(self, rules: Sequence[_PendingRule]) -> None:
        self._rules = rules
        self._run_stops: dict[str, int] = {}
        self._partition_starts: dict[tuple[str, int], set[int]] = {}
        """By column and end index of a run that it did not partition, the suffixes that it does."""

    def find_best_grouping(self, start: int) -> tuple[str, list[_RuleGroup]]:
        """Return the column that partitions the longest run from `start`, and the groups.

        The groups' value sets are disjoint. The list is empty if no column partitions a run.
        `start` must not decrease between calls.
        """
        stops = {name: self._find_run_stop(start, name) for name in self._rules[start].tests}
        for name in sorted(stops, key=lambda name: -stops[name]):
            if stops[name] - start < 2:
                break
            if start not in self._partition_starts.get((name, stops[name]), {start}):
                continue
            run = self._rules[start : stops[name]]
            groups = _partition_rules(run, name)
            if len(groups) > 1 or all(rule.tests[name] == groups[0].values for rule in run):
                return name, groups
            self._partition_starts[name, stops[name]] = set(
                self._iter_partition_starts(start, stops[name], name)
            )
        return "", []

    def _find_run_stop(self, start: int, column: str) -> int:
        """Return the end index of the consecutive rules from `start` that all test `column`."""
        stop = max(start, self._run_stops.get(column, 0))
        while stop < len(self._rules) and column in self._rules[stop].tests:
            stop += 1
        self._run_stops[column] = stop
        return stop

    def _iter_partition_starts(self, start: int, stop: int, column: str) -> Iterator[int]:
        """Yield each index from which `column` partitions the rules up to `stop`."""
        components, distinct_sets = OverlapComponents(), set[ValueSet]()
        for index in reversed(range(start, stop)):
            if (values := self._rules[index].tests[column]) not in distinct_sets:
                distinct_sets.add(values)
                components.add(values)
            if components.component_count > 1 or len(distinct_sets) == 1:
                yield index


def _partition_rules(rules: Sequence[_PendingRule], column: str) -> list[_RuleGroup]:
    """Group the `rules` whose value sets on `column` overlap, directly or transitively."""
    rules_by_values: dict[ValueSet, list[_PendingRule]] = {}
    for rule in rules:
        rules_by_values.setdefault(rule.tests[column], []).append(rule)
    components = OverlapComponents()
    for values in rules_by_values:
        components.add(values)
    sets_by_root: dict[int, list[ValueSet]] = {}
    for index, values in enumerate(rules_by_values):
        sets_by_root.setdefault(components.find_root(index), []).append(values)
    groups = [
        _RuleGroup(
            unite_value_sets(value_sets),
            sorted(
                chain.from_iterable(map(rules_by_values.__getitem__, value_sets)),
                key=attrgetter("rule_index"),
            ),
        )
        for value_sets in sets_by_root.values()
    ]
    return sorted(groups, key=lambda group: _get_sort_key(*group))


def _get_sort_key(values: ValueSet, rules: Sequence[_PendingRule]) -> tuple[float, ...]:
    """Sort categories by descending row count, and break ties by rule order.

    Sort points (codes) first, then intervals ascending, so each needs only its upper bound.
    """
    if not isinstance(values, Ranges):
        return -sum(rule.row_count for rule in rules), rules[0].rule_index
    if values.unbounded_below:
        return 1, 0.0, False
    if all(interval.is_point for interval in values.iter_intervals()):
        return (0, *values.cuts[0]) if values.cuts else (-1, 0.0, False)
    return (2, *values.cuts[0])


def _simplify_branches(branches: Sequence[_PendingBranch], region: _PlanRegion) -> Iterator[Branch]:
    """Yield the reachable `branches`, with tests simplified by what earlier branches exclude."""
    remaining: dict[str, RemainingValues] = {}
    previous_remaining = None
    for tests, child in branches:
        for name in tests:
            if name not in remaining:
                remaining[name] = track_remaining_values(region[name])
        if not all(remaining[name].intersects(values) for name, values in tests.items()):
            continue
        required_tests = [
            (name, values) for name, values in tests.items() if remaining[name].intersects(~values)
        ]
        if not required_tests:
            yield Branch((), child, previous_remaining)
            return
        if len(required_tests) == 1:
            [(name, values)] = required_tests
            previous_remaining = remaining[name]
            yield Branch((take_values(name, values, previous_remaining),), child)
        else:
            previous_remaining = None
            conjuncts = (
                _build_conjunct(name, values, remaining[name]) for name, values in required_tests
            )
            yield Branch(tuple(conjuncts), child)


def take_values(column: str, values: ValueSet, remaining: RemainingValues) -> BranchTest:
    """Return the test of a branch that tests only `values`, and remove them from `remaining`."""
    simplified, is_missing_reachable = remaining.simplify(values), remaining.missing
    reachable = remaining.remove(values) | ~simplified
    return BranchTest(column, simplified, reachable.with_missing(is_missing_reachable))


def _build_conjunct(column: str, values: ValueSet, remaining: RemainingValues) -> BranchTest:
    """Return one of several tests of a branch, which leaves `remaining` unchanged."""
    reachable = remaining.to_value_set() if remaining.size <= _MAX_EXACT_SIZE else remaining.initial
    return BranchTest(column, remaining.simplify(values), reachable.with_missing(remaining.missing))


def _covers_region(branches: Sequence[_PendingBranch], region: _PlanRegion) -> bool:
    return any(not branch.tests for branch in _simplify_branches(branches, region))


def _build_decision(
    branches: Sequence[_PendingBranch], region: _PlanRegion, fallback: Leaf | Uncovered
) -> Decision:
    """Return a `Decision` of the simplified `branches`, with `fallback` as its default branch."""
    match tuple(_simplify_branches([*branches, _PendingBranch({}, fallback)], region)):
        case [Branch(child=Decision() as only_child)]:
            return only_child
        case simplified_branches:
            return Decision(simplified_branches)
