"""The branches of the CASE expression that selects the matching rule."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from id3gen.emit.code_layout import (
    LINE_WIDTH,
    CodeBranch,
    build_code_branches,
    format_leaf_comment,
    wrap_expression,
)
from id3gen.emit.lowering import lower_plan
from id3gen.emit.options import SqlForm
from id3gen.emit.sql.case_inputs import CaseInputs
from id3gen.emit.sql.case_splitting import WrappedBranch, isolate_inputs, split_large_case
from id3gen.emit.sql.conditions import Operand, format_sql_condition, is_written_with_in
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import escape_comment
from id3gen.emit.sql.plan_restriction import restrict_plan, restrict_tests
from id3gen.rules.plan import (
    Branch,
    BranchTest,
    Decision,
    Leaf,
    TerminalNode,
    Uncovered,
    prepend_guards,
)
from id3gen.rules.ruleset import AnyRule, RuleSet
from id3gen.rules.value_sets import Categories

_MERGED_COMMENT_SUFFIX = ", and other rules"
_LAZY_GUARD_COMMENT = "text that SQL cannot normalize"


def build_case_branches(
    ruleset: RuleSet,
    case_ruleset: RuleSet,
    dialect: Dialect,
    form: SqlForm,
    inputs: CaseInputs,
    results: Sequence[str],
    plan: Decision | None = None,
) -> tuple[CodeBranch, ...]:
    """Return the branches of the CASE. `results` has a literal per rule, then one for no rule.

    `case_ruleset` is the equivalent of `ruleset` whose conditions apply to the operands. `plan`
    is the result of `build_case_plan`, if the caller has it.
    """

    def format_leaf(node: TerminalNode) -> tuple[str, str]:
        comment = escape_comment(format_leaf_comment(ruleset, node))
        return results[node.rule_index if isinstance(node, Leaf) else -1], comment

    plan = plan or build_case_plan(case_ruleset, dialect, form)
    guard_branches = build_invalid_value_branches(inputs, results[-1])
    rule_branches = build_plan_branches(plan, dialect, inputs, format_leaf, merges=form != "flat")
    return split_for_dialect((*guard_branches, *rule_branches), dialect, inputs)


def build_case_plan(case_ruleset: RuleSet, dialect: Dialect, form: SqlForm) -> Decision:
    if form == "flat":
        return prepend_guards(case_ruleset, build_flat_plan(case_ruleset, case_ruleset.rules))
    return lower_plan(case_ruleset, dialect.max_depth)


def has_in_list(plan: Decision, dialect: Dialect, operands: Mapping[str, Operand]) -> bool:
    """Return whether `plan` has a test that is written with IN."""
    return any(
        any(
            is_written_with_in(dialect, operands[test.column], test)
            for test in restrict_tests(branch.tests, operands) or ()
        )
        or (isinstance(branch.child, Decision) and has_in_list(branch.child, dialect, operands))
        for branch in plan.branches
    )


def build_plan_branches(
    plan: Decision,
    dialect: Dialect,
    inputs: CaseInputs,
    format_leaf: Callable[[TerminalNode], tuple[str, str]],
    merges: bool,
) -> tuple[CodeBranch, ...]:
    """Return `plan` as SQL. With `merges`, omit the conditions that cannot change the result."""
    operands = inputs.operands.values()
    if any(operand.possible_values or not operand.is_converted for operand in operands):
        plan = restrict_plan(plan, inputs.operands)
    format_condition = partial(format_sql_condition, dialect, inputs.operands)
    branches = build_code_branches(
        plan, format_condition, format_leaf, LINE_WIDTH - 16, indent_width=2
    )
    branches = _merge_redundant_branches(branches) if merges else branches
    if not inputs.lazy_tests:
        return branches
    result, _ = format_leaf(Uncovered())
    guards = {
        name: CodeBranch(wrap_expression(test, LINE_WIDTH - 16), (), result, _LAZY_GUARD_COMMENT)
        for name, test in inputs.lazy_tests.items()
    }
    return _insert_lazy_guards(plan, branches, guards)


def build_invalid_value_branches(inputs: CaseInputs, result: str) -> list[CodeBranch]:
    comment = "a value of the wrong type or format"
    return [
        CodeBranch(wrap_expression(test, LINE_WIDTH - 12), (), result, comment)
        for test in inputs.invalid_value_tests
    ]


def split_for_dialect(
    branches: Sequence[CodeBranch], dialect: Dialect, inputs: CaseInputs
) -> tuple[CodeBranch, ...]:
    """Return `branches` in parts that are small enough for the engine to compile."""
    if not (function := dialect.case_part_function):
        return tuple(branches)
    input_length = sum(map(len, inputs.sql_by_alias.values()))
    return isolate_inputs(split_large_case(branches, function), function, input_length)


def format_case_lines(branches: Sequence[CodeBranch], has_comments: bool = False) -> list[str]:
    """Return the CASE of `branches` as indented lines. A result may have several lines."""
    if len(branches) == 1:
        return _format_result_lines(branches[0], has_comments)
    lines = []
    for branch in branches:
        first_line, *other_lines = branch.condition or [""]
        clause = [f"WHEN {first_line}", *(f"    {line}" for line in other_lines)]
        *clause, last_line = clause if branch.condition else ["ELSE"]
        result, *nested_lines = _format_result_lines(branch, has_comments)
        if has_comments and branch.comment and not branch.steps and not nested_lines:
            result += f"  -- {branch.comment}"
        lines += [*clause, f"{last_line}{' THEN' if branch.condition else ''} {result}"]
        lines += nested_lines
    return ["CASE", *(f"  {line}" for line in lines), "END"]


def _format_result_lines(branch: CodeBranch, has_comments: bool) -> list[str]:
    if not branch.steps:
        return branch.result.split("\n")
    lines = format_case_lines(branch.steps, has_comments)
    if isinstance(branch, WrappedBranch):
        lines[0] = f"{branch.function}({lines[0]}"
        lines[-1] += ")"
    return lines


def _merge_redundant_branches(branches: Sequence[CodeBranch]) -> tuple[CodeBranch, ...]:
    """Merge into each else branch the leaves directly before it that have the same result.

    Such leaves occur where the CASE returns the class, which several rules can share.
    """
    reversed_branches: list[CodeBranch] = []
    for branch in reversed(branches):
        children = _merge_redundant_branches(branch.steps)
        if len(children) == 1:
            merged_branch = replace(children[0], condition=branch.condition, steps=())
        else:
            merged_branch = replace(branch, steps=children)
        is_leaf_before_else = len(reversed_branches) == 1 and not merged_branch.steps
        if is_leaf_before_else and merged_branch.result == reversed_branches[0].result:
            comment = merged_branch.comment.removesuffix(_MERGED_COMMENT_SUFFIX)
            reversed_branches[0] = replace(
                reversed_branches[0], comment=comment + _MERGED_COMMENT_SUFFIX
            )
        else:
            reversed_branches.append(merged_branch)
    return tuple(reversed(reversed_branches))


def _insert_lazy_guards(
    plan: Decision, branches: Sequence[CodeBranch], guards: Mapping[str, CodeBranch]
) -> tuple[CodeBranch, ...]:
    """Add each input's guard to the `branches` of `plan`, at its first test on each path.

    Unreadable text is read as an unseen category, so a value that is IN a list needs no guard.
    """
    guards = dict(guards)
    guarded_branches: list[CodeBranch] = []
    # Merging removes only the branches before the else branch.
    for branch, plan_branch in zip(branches[:-1], plan.branches, strict=False):
        guards_by_is_negated: dict[bool, list[CodeBranch]] = {False: [], True: []}
        for test in plan_branch.tests:
            if guard := guards.pop(test.column, None):
                assert isinstance(test.values, Categories)
                guards_by_is_negated[test.values.negated].append(guard)
        steps = branch.steps
        if steps and isinstance(plan_branch.child, Decision):
            steps = _insert_lazy_guards(plan_branch.child, steps, guards)
        guarded_branches += guards_by_is_negated[True]
        guarded_branches += replace(branch, steps=steps), *guards_by_is_negated[False]
    return (*guarded_branches, branches[-1])


def build_flat_plan(ruleset: RuleSet, rules: Sequence[AnyRule]) -> Decision:
    """Return one branch per rule, keeping even the conditions that earlier rules make redundant."""
    branches = []
    for index, rule in enumerate(rules):
        tests = tuple(
            BranchTest(name, values, ruleset.column[name].domain)
            for name, values in rule.conditions
        )
        branches.append(Branch(tests, Leaf(index)))
        if not tests:
            return Decision(tuple(branches))
    return Decision((*branches, Branch((), Uncovered())))
