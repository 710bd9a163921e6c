"""Attribute each rule's risk to the tests that lead to it.

A row starts at the mean risk of all rules. Each test that it passes or fails moves it to the mean
of the rules that it can still reach, and that change is attributed to the test.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from id3gen.rules.output_columns import MAX_REASON_COUNT
from id3gen.rules.plan import DEFAULT_MAX_DEPTH, BranchTest, Decision, Leaf, PlanNode
from id3gen.rules.ruleset import Condition


class Effect(NamedTuple):
    change: float
    """The change of the mean risk."""
    conditions: tuple[Condition, ...]
    """One condition that the row satisfies, or several of which it fails at least one."""


class _Path(NamedTuple):
    totals: dict[str, float]
    """The summed change per column."""
    largest: dict[str, Effect]
    """Per column, the test that raised the risk most."""
    failed_conjunctions: list[Effect]
    """Only the largest, so that a long list of rules takes linear time."""

    def add_effect(self, effect: Effect) -> _Path:
        if len(effect.conditions) > 1:
            effects = [*self.failed_conjunctions, effect]
            return self._replace(
                failed_conjunctions=nlargest(MAX_REASON_COUNT, effects, lambda item: item.change)
            )
        [(name, _)] = effect.conditions
        is_largest = name not in self.largest or effect.change > self.largest[name].change
        return self._replace(
            totals=self.totals | {name: self.totals.get(name, 0.0) + effect.change},
            largest=self.largest | {name: effect} if is_largest else self.largest,
        )

    def list_effects(self) -> list[Effect]:
        effects = [
            Effect(total, self.largest[name].conditions) for name, total in self.totals.items()
        ]
        return effects + self.failed_conjunctions


def attribute_risks(
    build_plan: Callable[[int], Decision], risks: Sequence[float], weights: Sequence[float]
) -> list[list[Effect]]:
    """Return the effects of each rule, which has an entry in `risks` and a positive weight.

    `build_plan` takes a maximum depth. The effects have one entry per column.
    """
    plan = build_plan(DEFAULT_MAX_DEPTH)
    if max(Counter(_iter_rule_indexes(plan)).values(), default=0) > 1:
        plan = build_plan(1)  # In a flat list, each rule has one path.
    effects: list[list[Effect]] = [[] for _ in risks]

    def sum_risks(node: PlanNode) -> tuple[float, float]:
        indexes = list(_iter_rule_indexes(node))
        return sum(risks[i] * weights[i] for i in indexes), sum(weights[i] for i in indexes)

    def visit_node(node: PlanNode, path: _Path) -> None:
        if isinstance(node, Leaf):
            effects[node.rule_index] = path.list_effects()
        if not isinstance(node, Decision):
            return
        sums = [sum_risks(branch.child) for branch in node.branches]
        remaining_means = _compute_suffix_means(sums)
        for index, branch in enumerate(node.branches):
            (total, weight), mean = sums[index], remaining_means[index]
            if mean is None:
                return
            branch_path = path
            for test in branch.tests if weight else ():
                share = (total / weight - mean) / len(branch.tests)
                branch_path = branch_path.add_effect(Effect(share, (_to_condition(test),)))
            visit_node(branch.child, branch_path)
            if branch.tests and (next_mean := remaining_means[index + 1]) is not None:
                path = path.add_effect(Effect(next_mean - mean, _describe_failure(branch.tests)))

    visit_node(plan, _Path({}, {}, []))
    return effects


def _iter_rule_indexes(node: PlanNode) -> Iterator[int]:
    if isinstance(node, Leaf):
        yield node.rule_index
    elif isinstance(node, Decision):
        for branch in node.branches:
            yield from _iter_rule_indexes(branch.child)


def _compute_suffix_means(sums: Sequence[tuple[float, float]]) -> list[float | None]:
    means: list[float | None] = []
    total = weight = 0.0
    for branch_total, branch_weight in reversed(sums):
        total, weight = total + branch_total, weight + branch_weight
        means.append(total / weight if weight else None)
    return means[::-1]


def _describe_failure(tests: Sequence[BranchTest]) -> tuple[Condition, ...]:
    if len(tests) > 1:
        return tuple(map(_to_condition, tests))
    return (_to_condition(tests[0]._replace(values=~tests[0].values)),)


def _to_condition(test: BranchTest) -> Condition:
    accepts_missing = test.values.missing and test.reachable.missing
    return Condition(test.column, test.values.with_missing(accepts_missing))
