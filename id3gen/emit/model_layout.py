"""Divide a rule set into the functions and tables of a generated module, in any language.

The policy and the class rules each become a *matcher*: a function that returns the index of the
first matching rule. A small point group becomes an else-if chain that adds its points inline. A
larger one, such as a tree, becomes a matcher too, because early returns add no nesting level.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from id3gen.emit.lowering import (
    inline_imputation,
    lower_group_plan,
    lower_plan,
    lower_policy_plan,
)
from id3gen.rules.outcomes import OutcomeResolver, ScoreBand
from id3gen.rules.plan import (
    DEFAULT_MAX_DEPTH,
    Abstention,
    Branch,
    Decision,
    Uncovered,
    build_group_plan,
    prepend_guards,
)
from id3gen.rules.reason_codes import Loss, ReasonCodes, build_reason_codes
from id3gen.rules.ruleset import PointGroup, RuleSet

_MAX_INLINE_BIN_COUNT = 50
"""The most rules of an inline group that tests one column."""
_MAX_INLINE_RULE_COUNT = 3
"""The most rules of an inline group that tests several columns."""


class Matcher(NamedTuple):
    plan: Decision
    input_names: tuple[str, ...]
    """The inputs that `plan` tests, in the order of the columns."""
    covers_every_row: bool


class GroupLayout(NamedTuple):
    name: str | None
    first_index: int
    """The index in `PointModel.rules` of the rule that `Leaf(0)` stands for."""
    matcher: Matcher
    is_inline: bool
    """If so, the plan is one flat chain, in which only the last branch can have no rule."""


class ReasonLayout(NamedTuple):
    """A row's losses are `initial_losses`, plus the `loss_changes` of each matching point rule."""

    reason_count: int
    codes: ReasonCodes
    initial_losses: tuple[int, ...]
    """Per text, the loss of a row that matches no point rule."""
    loss_changes: tuple[tuple[Loss, ...], ...]


@dataclass(frozen=True)
class ModelLayout:
    ruleset: RuleSet
    inlined_ruleset: RuleSet
    """The rules that the plans are built from."""
    guards: tuple[Branch, ...]
    """A row that takes one of these has no class and no score."""
    rules: Matcher
    """The class rules. Without points, the plan starts with `guards`."""
    policy: Matcher
    groups: tuple[GroupLayout, ...]
    rule_actions: tuple[str | None, ...]
    score_bands: tuple[ScoreBand, ...]
    """Only the last can lack a cut-off."""
    reasons: ReasonLayout | None

    @property
    def classifies_every_row(self) -> bool:
        return not self.guards if self.ruleset.points else self.rules.covers_every_row

    @property
    def acts_on_every_row(self) -> bool:
        if self.ruleset.points:
            return not self.guards and any(band.cutoff is None for band in self.score_bands)
        return self.rules.covers_every_row and all(self.rule_actions)


def build_model_layout(
    ruleset: RuleSet, reason_count: int, table_candidates: Container[int] = ()
) -> ModelLayout:
    """The groups at the indexes `table_candidates` are not lowered: tables have no else branch."""
    inlined_ruleset, resolver = inline_imputation(ruleset), OutcomeResolver(ruleset)
    guards = prepend_guards(inlined_ruleset, Decision(())).branches
    rule_plan = lower_plan(inlined_ruleset)
    if ruleset.points:
        rule_plan = Decision(rule_plan.branches[len(guards) :])
    return ModelLayout(
        ruleset=ruleset,
        inlined_ruleset=inlined_ruleset,
        guards=guards,
        rules=_build_matcher(ruleset, rule_plan),
        policy=_build_matcher(ruleset, lower_policy_plan(inlined_ruleset)),
        groups=tuple(_iter_group_layouts(inlined_ruleset, table_candidates)),
        rule_actions=resolver.rule_actions,
        score_bands=tuple(_iter_reachable_bands(resolver.score_bands)),
        reasons=_build_reason_layout(ruleset, reason_count) if reason_count else None,
    )


def _build_matcher(ruleset: RuleSet, plan: Decision) -> Matcher:
    branches = list_branches(plan)
    tested_names = {test.column for branch in branches for test in branch.tests}
    return Matcher(
        plan,
        tuple(column.name for column in ruleset.inputs if column.name in tested_names),
        not any(isinstance(branch.child, (Uncovered, Abstention)) for branch in branches),
    )


def list_branches(decision: Decision) -> list[Branch]:
    """Return the branches at all levels, breadth first."""
    branches = list(decision.branches)
    for branch in branches:
        if isinstance(branch.child, Decision):
            branches += branch.child.branches
    return branches


def _iter_group_layouts(
    ruleset: RuleSet, table_candidates: Container[int]
) -> Iterator[GroupLayout]:
    first_index = 0
    for index, group in enumerate(ruleset.points.groups if ruleset.points else ()):
        is_inline = is_small_group(group)
        plan_group = build_group_plan if index in table_candidates else lower_group_plan
        plan = plan_group(ruleset, group, 1 if is_inline else DEFAULT_MAX_DEPTH)
        yield GroupLayout(group.name, first_index, _build_matcher(ruleset, plan), is_inline)
        first_index += len(group.rules)


def is_small_group(group: PointGroup) -> bool:
    column_count = len({name for rule in group.rules for name, _ in rule.conditions})
    limit = _MAX_INLINE_RULE_COUNT if column_count > 1 else _MAX_INLINE_BIN_COUNT
    return len(group.rules) <= limit


def _iter_reachable_bands(bands: Sequence[ScoreBand]) -> Iterator[ScoreBand]:
    for band in bands:
        yield band
        if band.cutoff is None:
            return


def _build_reason_layout(ruleset: RuleSet, reason_count: int) -> ReasonLayout:
    codes = build_reason_codes(ruleset)
    initial_losses, loss_changes = [0] * len(codes.texts), []
    for *rule_losses, no_match_losses in codes.groups:
        for text_index, points in no_match_losses:
            initial_losses[text_index] += points
        for losses in rule_losses:
            changes = Counter(dict(losses))
            changes.subtract(dict(no_match_losses))
            loss_changes.append(tuple(Loss(*item) for item in changes.items() if item[1]))
    return ReasonLayout(reason_count, codes, tuple(initial_losses), tuple(loss_changes))
