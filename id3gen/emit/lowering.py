"""Lower the plan to a form whose generated code does the least work per row.

Imputation moves from the columns into the tests, so no value is replaced at run time. The branch
that matches missing values and unseen categories then becomes the else branch, which needs no
test. Near an engine's nesting limit the deepest branch becomes the else branch instead, because
its children are spliced into the enclosing chain and add no level.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial

from id3gen.rules.columns import Column
from id3gen.rules.plan import (
    DEFAULT_MAX_DEPTH,
    Branch,
    BranchTest,
    Decision,
    PlanNode,
    Uncovered,
    build_group_plan,
    build_policy_plan,
    build_unguarded_plan,
    prepend_guards,
    take_values,
)
from id3gen.rules.remaining_values import RemainingValues, track_remaining_values
from id3gen.rules.ruleset import Condition, PointGroup, RuleSet
from id3gen.rules.value_sets import Categories, Ranges, Value, ValueSet, unite_value_sets


@dataclass(frozen=True)
class _InlinedRuleSet(RuleSet):
    """Its guards test raw values, such as a spelling of missing, which no `Column` can express."""

    inlined_guards: tuple[Condition, ...] = ()

    @cached_property
    def guards(self) -> tuple[Condition, ...]:
        return self.inlined_guards


def inline_imputation(ruleset: RuleSet) -> RuleSet:
    """Return equivalent rules with imputation and text spellings inlined in the conditions."""
    inline_condition = _create_inliner(ruleset.inputs)
    inline_spellings = _create_inliner(column.unintercepted for column in ruleset.inputs)
    inlined = ruleset.map_conditions(inline_condition, inline_spellings)
    return _InlinedRuleSet(
        target=ruleset.target,
        classes=ruleset.classes,
        columns=tuple(
            replace(
                column.unintercepted,
                spellings=() if column.data_type == "text" else column.spellings,
            )
            for column in ruleset.columns
        ),
        rules=inlined.rules,
        positive=ruleset.positive,
        points=inlined.points,
        policy=inlined.policy,
        cutoffs=ruleset.cutoffs,
        is_smoothed=ruleset.is_smoothed,
        inlined_guards=tuple(map(inline_condition, ruleset.guards)),
    )


def lower_plan(ruleset: RuleSet, max_depth: int = DEFAULT_MAX_DEPTH) -> Decision:
    """Return a plan at most `max_depth` deep, in which no else branch holds a nested decision."""
    return prepend_guards(ruleset, _lower(partial(build_unguarded_plan, ruleset), max_depth))


def lower_group_plan(
    ruleset: RuleSet, group: PointGroup, max_depth: int = DEFAULT_MAX_DEPTH
) -> Decision:
    return _lower(partial(build_group_plan, ruleset, group), max_depth)


def lower_policy_plan(ruleset: RuleSet, max_depth: int = DEFAULT_MAX_DEPTH) -> Decision:
    return _lower(partial(build_policy_plan, ruleset), max_depth)


def _lower(build_plan: Callable[[int], Decision], max_depth: int) -> Decision:
    plan = build_plan(DEFAULT_MAX_DEPTH)
    if _compute_height(plan) < max_depth:
        return _flatten_decision(plan, math.inf)
    if _compute_min_depth(plan) > max_depth:
        plan = build_plan(max_depth)
    return _flatten_decision(plan, max_depth)


def _create_inliner(columns: Iterable[Column]) -> Callable[[Condition], Condition]:
    preimages = {column.name: _PreimageBuilder(column) for column in columns}

    @cache
    def inline_condition(condition: Condition) -> Condition:
        column_name, values = condition
        return Condition(column_name, preimages[column_name].compute_preimage(values))

    return inline_condition


class _PreimageBuilder:
    def __init__(self, column: Column) -> None:
        self._column = column
        self._not_unseen = Categories(frozenset(column.categories), missing=True)
        self._all_spellings = Categories(frozenset(dict(column.spellings)))
        self._spellings_by_value: dict[Value | None, list[str]] = {}
        for spelling, value in column.spellings:
            self._spellings_by_value.setdefault(value, []).append(spelling)

    def compute_preimage(self, values: ValueSet) -> ValueSet:
        """Return the raw values that imputation and text spellings map into `values`."""
        column = self._column
        values = values.with_missing(column.missing_as in values)
        if column.data_type != "text":
            return values
        assert isinstance(values, Categories)
        if column.unseen_as is not None:
            not_unseen = self._not_unseen
            values = values | ~not_unseen if column.unseen_as in values else values & not_unseen
        if not column.spellings:
            return values
        # A spelling is listed if its value is, whether or not the list is negated.
        listed_values = [*values.members, *([None] if values.missing != values.negated else [])]
        spellings = (self._spellings_by_value.get(value, ()) for value in listed_values)
        members = (values.members - self._all_spellings.members).union(*spellings)
        return Categories(members, values.negated, values.missing)


def _flatten_decision(decision: Decision, remaining_depth: float) -> Decision:
    """Choose each else branch, and splice its children into its chain so they add no level."""
    branches = decision.branches
    if _is_single_column_split(branches):
        branches = _move_else_branch_last(branches, remaining_depth)
    *tested_branches, else_branch = branches
    flattened_branches = []
    for branch in tested_branches:
        match branch.child:
            case Decision() as child:
                flattened_child = _flatten_decision(child, remaining_depth - 1)
                flattened_branches.append(Branch(branch.tests, flattened_child))
            case _:
                flattened_branches.append(branch)
    match else_branch.child:
        case Decision() as child:
            flattened_branches += _flatten_decision(child, remaining_depth).branches
        case _:
            flattened_branches.append(else_branch)
    return Decision(tuple(flattened_branches))


def _is_single_column_split(branches: tuple[Branch, ...]) -> bool:
    """Return whether `branches` partition the values of one column, so they can be reordered."""
    column_names = {test.column for branch in branches for test in branch.tests}
    has_one_test_per_branch = all(len(branch.tests) == 1 for branch in branches[:-1])
    return has_one_test_per_branch and len(column_names) == 1 and branches[-1].child != Uncovered()


def _compute_height(decision: Decision) -> int:
    children = (branch.child for branch in decision.branches if isinstance(branch.child, Decision))
    return 1 + max(map(_compute_height, children), default=0)


def _compute_min_depth(node: PlanNode) -> int:
    """Return the depth of `node` after flattening, with the deepest branch last where allowed."""
    match node:
        case Decision(branches):
            depths = [_compute_min_depth(branch.child) for branch in branches]
            if _is_single_column_split(branches):
                depths.sort()
            *tested_depths, else_depth = depths
            return max(else_depth, 1 + max(tested_depths, default=0))
        case _:
            return 0


def _move_else_branch_last(
    branches: tuple[Branch, ...], remaining_depth: float
) -> tuple[Branch, ...]:
    """Reorder a single-column split so that the branch with the costliest test is the else branch.

    A branch that needs all of `remaining_depth` takes priority.
    """
    is_limited = remaining_depth < math.inf
    needs_all_depth = tuple(
        is_limited and _compute_min_depth(branch.child) >= remaining_depth for branch in branches
    )
    tests = tuple(test for branch in branches for test in branch.tests)
    else_values = branches[-1].remaining
    assert else_values is not None
    if (order := _reorder_tests(tests, else_values, needs_all_depth)) is None:
        return branches
    return tuple(Branch(item.tests, branches[index].child, item.remaining) for index, item in order)


@lru_cache(maxsize=2**13)  # The trees of an ensemble repeat most splits.
def _reorder_tests(
    tests: tuple[BranchTest, ...], else_values: RemainingValues, needs_all_depth: tuple[bool, ...]
) -> list[tuple[int, Branch]] | None:
    """Return each branch's old index and its new tests, or None if the order stays."""
    branch_values = [test.values & test.reachable for test in tests]
    costs = [*map(_estimate_test_cost, map(track_remaining_values, branch_values))]
    costs.append(_estimate_test_cost(else_values))
    *_, else_index = max(zip(needs_all_depth, costs, range(len(costs)), strict=True))
    if else_index == len(tests):
        return None
    branch_values.append(else_values.to_value_set())
    later_indexes = range(else_index + 1, len(costs))
    if isinstance(branch_values[0], Ranges):
        # Intervals are tested from both ends towards the else branch, so each needs one bound.
        later_indexes = later_indexes[::-1]
    remaining = track_remaining_values(unite_value_sets(branch_values))
    tested_branches = [
        (
            index,
            Branch((take_values(tests[0].column, branch_values[index], remaining),), Uncovered()),
        )
        for index in (*range(else_index), *later_indexes)
    ]
    return [*tested_branches, (else_index, Branch((), Uncovered(), remaining))]


def _estimate_test_cost(values: RemainingValues) -> int:
    """Rank how much code a test for `values` takes. A test for only missing values ranks lowest."""
    if values.negated:
        return 2
    is_ordered = isinstance(values.initial, Ranges)
    present_values = Ranges(unbounded_below=True) if is_ordered else Categories(negated=True)
    return int(values.missing and values.intersects(present_values))
