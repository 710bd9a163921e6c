"""Define the functions that find a row's matching rules, each small enough to be optimized."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import NamedTuple

from id3gen.emit.code_layout import format_leaf_comment
from id3gen.emit.languages.conditions import ConditionFormatter
from id3gen.emit.languages.writer import (
    MAX_FUNCTION_SIZE,
    NONE,
    Array,
    ProgramWriter,
    split_by_size,
)
from id3gen.emit.model_layout import GroupLayout, ModelLayout
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.plan import Branch, Decision, Leaf, TerminalNode


class _Result(NamedTuple):
    expression: str
    comment: str = ""


class _Step(NamedTuple):
    """A branch as source code. The last of a chain has no condition."""

    condition: str
    body: _Result | Sequence[_Step]
    size: int


type _ResultFormatter = Callable[[TerminalNode], _Result]


@dataclass(frozen=True)
class MatcherWriter:
    code: ProgramWriter
    conditions: ConditionFormatter
    layout: ModelLayout
    tabulated_groups: Collection[int]
    """The indexes of the groups that `match_trees` matches."""

    def define_matchers(self) -> None:
        """Define `match_policy`, `match_rule`, `check_abstention` and `match_groups` as needed."""
        layout, ruleset = self.layout, self.layout.ruleset
        if ruleset.policy:
            comment = "Returns the index of the first matching policy rule, or -1."
            self._define_matcher("match_policy", layout.policy.plan, self._format_policy, comment)
        if ruleset.rules or not ruleset.points:
            comment = "Returns the index of the first matching rule, or -1. Imputation is inlined."
            self._define_matcher("match_rule", layout.rules.plan, self._format_rule, comment)
        if not ruleset.points:
            return
        if layout.guards:
            plan = Decision((*layout.guards, Branch((), Leaf(0))))
            comment = "Returns -1 if the rules abstain on the row, and otherwise 0."
            self._define_matcher("check_abstention", plan, self._format_guard, comment)
        self._define_group_matches()

    def _format_policy(self, node: TerminalNode) -> _Result:
        if not isinstance(node, Leaf):
            return _Result(str(NONE))
        ruleset = self.layout.ruleset
        rule = ruleset.policy[node.rule_index]
        comment = f"rule {rule.id}: {format_label(rule.action)}"
        return _Result(str(len(ruleset.rules) + node.rule_index), comment)

    def _format_rule(self, node: TerminalNode) -> _Result:
        comment = format_leaf_comment(self.layout.ruleset, node)
        if isinstance(node, Leaf):
            return _Result(str(node.rule_index), f"rule {comment}")
        return _Result(str(NONE), comment)

    def _format_guard(self, node: TerminalNode) -> _Result:
        return _Result("0") if isinstance(node, Leaf) else self._format_rule(node)

    def _format_point_rule(self, group: GroupLayout, node: TerminalNode) -> _Result:
        if not isinstance(node, Leaf):
            return _Result(str(NONE))
        assert self.layout.ruleset.points
        index = group.first_index + node.rule_index
        rule = self.layout.ruleset.points.rules[index]
        return _Result(str(index), f"rule {rule.id}: {', '.join(map('{:+}'.format, rule.points))}")

    def _define_matcher(
        self, name: str, plan: Decision, format_result: _ResultFormatter, comment: str
    ) -> str:
        part_names = (f"{name}_part_{number}" for number in count(1))
        steps = self._build_steps(plan, format_result, part_names)
        return self._define_steps(name, steps, comment)

    def _build_steps(
        self, plan: Decision, format_result: _ResultFormatter, part_names: Iterator[str]
    ) -> list[_Step]:
        """Convert `plan`, and move the branches that exceed the size limit to other functions."""
        steps = []
        for branch in plan.branches:
            condition = self.conditions.format_tests(branch.tests)
            size = 2 + condition.count("&&") + condition.count("||")
            if isinstance(branch.child, Decision):
                body = self._build_steps(branch.child, format_result, part_names)
                if size + _sum_sizes(body) <= MAX_FUNCTION_SIZE // 2:
                    steps.append(_Step(condition, body, size + _sum_sizes(body)))
                    continue
                result = _Result(self._define_steps(next(part_names), body, "A nested branch."))
            else:
                result = format_result(branch.child)
            steps.append(_Step(condition, result, size))
        *runs, last_run = split_by_size(steps, lambda step: step.size)
        for run in reversed(runs):
            call = self._define_steps(next(part_names), last_run, "The remaining branches.")
            last_run = [*run, _Step("", _Result(call), 1)]
        return last_run

    def _define_steps(self, name: str, steps: Sequence[_Step], comment: str) -> str:
        with self.code.define(name, {"row": "row"}, "int", comment, _sum_sizes(steps)):
            self._write_returns(steps)
        return self.code.format_call(name, "row")

    def _write_returns(self, steps: Sequence[_Step]) -> None:
        for condition, body, _ in steps:
            with self.code.open_if(condition):
                if isinstance(body, _Result):
                    self._write_result("return", body)
                else:
                    self._write_returns(body)

    def _write_result(self, prefix: str, result: _Result) -> None:
        comment = self.code.language.format_comment(result.comment)
        self.code.write(f"{prefix} {result.expression}", comment)

    def _define_group_matches(self) -> None:
        code = self.code
        chains = [
            (index, self._build_group_chain(index, group))
            for index, group in enumerate(self.layout.groups)
            if index not in self.tabulated_groups
        ]
        runs = split_by_size(chains, lambda item: _sum_sizes(item[1]))
        comment = "Stores the index of each group's first matching point rule, or -1."
        with code.define("match_groups", {"row": "row", "matches": Array("int")}, None, comment):
            if self.tabulated_groups:
                code.write(code.format_call("match_trees", "row", "matches"))
            if len(runs) == 1:
                self._write_assignments(runs[0])
                return
            for number, run in enumerate(runs, 1):
                name, size = f"match_groups_part_{number}", MAX_FUNCTION_SIZE
                comment = f"The groups from index {run[0][0]}."
                with code.define(
                    name, {"row": "row", "matches": Array("int")}, None, comment, size
                ):
                    self._write_assignments(run)
                code.write(code.format_call(name, "row", "matches"))

    def _build_group_chain(self, group_index: int, group: GroupLayout) -> list[_Step]:
        """Return a flat chain whose results are the group's match."""
        name, plan = f"match_group_{group_index}", group.matcher.plan
        format_result = partial(self._format_point_rule, group)
        if group.is_inline:
            part_names = (f"{name}_part_{number}" for number in count(1))
            return self._build_steps(plan, format_result, part_names)
        comment = "Returns the index of the group's first matching point rule, or -1."
        return [_Step("", _Result(self._define_matcher(name, plan, format_result, comment)), 2)]

    def _write_assignments(self, chains: Sequence[tuple[int, Sequence[_Step]]]) -> None:
        code = self.code
        for group_index, chain in chains:
            if group_index != chains[0][0]:
                code.write_line("")
            if (name := self.layout.groups[group_index].name) is not None:
                code.write_line(f"// GROUP {code.language.format_comment(format_name(name))}")
            for index, (condition, result, _) in enumerate(chain):
                assert isinstance(result, _Result)
                with code.open_if(condition, is_else=index > 0):
                    self._write_result(f"matches[{group_index}] =", result)


def _sum_sizes(steps: Iterable[_Step]) -> int:
    return sum(step.size for step in steps)
