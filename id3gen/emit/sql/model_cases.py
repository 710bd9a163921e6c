"""The CASE of the policy, of the class rules and of each point group, and the sums of points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from id3gen.emit.code_layout import LINE_WIDTH, CodeBranch, format_leaf_comment
from id3gen.emit.lowering import lower_group_plan, lower_plan, lower_policy_plan
from id3gen.emit.sql.blocks import Term, format_branches, format_sum
from id3gen.emit.sql.case_expression import (
    build_flat_plan,
    build_invalid_value_branches,
    build_plan_branches,
    split_for_dialect,
)
from id3gen.emit.sql.case_inputs import CaseInputs
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import escape_comment
from id3gen.rules.formatting import format_name
from id3gen.rules.plan import (
    Abstention,
    Branch,
    Decision,
    Leaf,
    TerminalNode,
    Uncovered,
    prepend_guards,
)
from id3gen.rules.ruleset import AnyRule, PointGroup, RuleSet

_ENCLOSING_DEPTH = 3
"""The levels of CASE, or of SQLite's parser stack, that can enclose a plan."""


@dataclass(frozen=True, eq=False)
class ModelCases:
    """Builds blocks. Each `results` has a literal per rule, then one for no match."""

    ruleset: RuleSet
    case_ruleset: RuleSet
    """The equivalent of `ruleset` whose conditions apply to `inputs`."""
    dialect: Dialect
    inputs: CaseInputs
    is_flat: bool = False

    @cached_property
    def groups(self) -> tuple[PointGroup, ...]:
        return self.case_ruleset.points.groups if self.case_ruleset.points else ()

    @cached_property
    def guards(self) -> tuple[CodeBranch, ...]:
        """The branches that give NULL to a row that has no score."""
        plan = prepend_guards(self.case_ruleset, Decision((Branch((), Uncovered()),)))
        *branches, last_branch = self._build_branches(plan, (), [""], "NULL", merges=False)
        if last_branch.result:  # The column types make the rules abstain on every row.
            branches.append(CodeBranch(("1 = 1",), (), "NULL", last_branch.comment))
        return (*build_invalid_value_branches(self.inputs, "NULL"), *branches)

    def format_policy_case(self, results: Sequence[str]) -> str:
        ruleset = self.case_ruleset
        if self.is_flat:
            plan = build_flat_plan(ruleset, ruleset.policy)
        else:
            plan = lower_policy_plan(ruleset, self._max_depth)
        return self._format_guarded_case(plan, ruleset.policy, results)

    def format_rule_case(self, results: Sequence[str]) -> str:
        ruleset = self.case_ruleset
        if self.is_flat:
            plan = prepend_guards(ruleset, build_flat_plan(ruleset, ruleset.rules))
        else:
            plan = lower_plan(ruleset, self._max_depth)
        return self._format_guarded_case(plan, ruleset.rules, results)

    def build_group_term(self, group_index: int, results: Sequence[str]) -> Term:
        """Return the CASE of a group, which is meaningful only where no guard holds."""
        group = self.groups[group_index]
        branches = self._build_branches(self._group_plans[group_index], group.rules, results)
        comment = group.rules[0].id if group.name is None else format_name(group.name)
        match branches:
            case [CodeBranch(lines, [], result), CodeBranch(_, [], other_result)] if not group.name:
                condition = "\n    ".join(lines)
                separator = "\n    " if len(lines[-1]) > LINE_WIDTH - 44 else " "
                sql = f"CASE WHEN {condition}{separator}THEN {result} ELSE {other_result} END"
            case _:
                sql = format_branches(split_for_dialect(branches, self.dialect, self.inputs))
        return Term(sql, escape_comment(comment))

    def format_score(self, score_index: int) -> str:
        """Return a sum of points, which is meaningful only where no guard holds."""
        assert self.ruleset.points is not None
        base = Term(str(self.ruleset.points.scale.base), "the base score")
        is_64_bit = self.dialect.has_unsigned_literals or not self.ruleset.points.fits_32_bits
        return format_sum(self.dialect, [base, *self._iter_point_terms(score_index)], is_64_bit)

    def _iter_point_terms(self, score_index: int) -> Iterator[Term]:
        for group_index, group in enumerate(self.groups):
            if any(points := [rule.points[score_index] for rule in group.rules]):
                yield self.build_group_term(group_index, [*map(str, points), "0"])

    @property
    def _max_depth(self) -> int:
        return self.dialect.max_depth - _ENCLOSING_DEPTH

    @cached_property
    def _group_plans(self) -> list[Decision]:
        if self.is_flat:
            return [build_flat_plan(self.case_ruleset, group.rules) for group in self.groups]
        return [
            lower_group_plan(self.case_ruleset, group, self._max_depth) for group in self.groups
        ]

    def _format_guarded_case(
        self, plan: Decision, rules: Sequence[AnyRule], results: Sequence[str]
    ) -> str:
        branches = [
            *build_invalid_value_branches(self.inputs, results[-1]),
            *self._build_branches(plan, rules, results, results[-1]),
        ]
        return format_branches(split_for_dialect(branches, self.dialect, self.inputs))

    def _build_branches(
        self,
        plan: Decision,
        rules: Sequence[AnyRule],
        results: Sequence[str],
        abstention_result: str = "",
        merges: bool = True,
    ) -> tuple[CodeBranch, ...]:
        def format_leaf(node: TerminalNode) -> tuple[str, str]:
            match node:
                case Leaf(index):
                    return results[index], escape_comment(rules[index].id)
                case Abstention():
                    comment = escape_comment(format_leaf_comment(self.ruleset, node))
                    return abstention_result, comment
            return results[-1], "no match"

        merges = merges and not self.is_flat
        return build_plan_branches(plan, self.dialect, self.inputs, format_leaf, merges)


def list_rule_numbers(rules: Sequence[AnyRule]) -> list[str]:
    """Return the `results` that number `rules` from 1, and give 0 for no match."""
    return [*map(str, range(1, len(rules) + 1)), "0"]
