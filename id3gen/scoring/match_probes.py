"""Point models whose groups show which rules a row matches, for `match_counts`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from id3gen.rules.ruleset import PointGroup, PointModel, PointRule, PolicyRule, Rule, RuleSet
from id3gen.scoring.baseline_bins import list_input_bins


class MatchProbe(NamedTuple):
    ruleset: RuleSet
    first_position: int
    """The index into `all_rules` of the rule that the first point rule of `ruleset` stands for."""
    is_policy: bool = False
    """Whether the probe also applies to the rows on which the model abstains."""
    is_model: bool = False
    """Whether `ruleset` is the counted rule set itself."""

    @property
    def groups(self) -> tuple[PointGroup, ...]:
        assert self.ruleset.points is not None
        return self.ruleset.points.groups


def list_leading_rules(ruleset: RuleSet) -> tuple[Rule, ...]:
    """Return the class rules that override the model beneath them, as a policy does.

    These are all class rules of a point model. In a rule list, they are the rules before the first
    that may be learned: one with an id like R1 and no action or reason, and not from --policy.
    """
    if ruleset.points:
        return ruleset.rules
    policy_ids = dict(ruleset.training.options).get("policy") if ruleset.training else None
    typed_ids = policy_ids if isinstance(policy_ids, list) else []
    rules = tuple(
        takewhile(lambda rule: rule.id in typed_ids or _is_typed_rule(rule), ruleset.rules)
    )
    return rules if len(rules) < len(ruleset.rules) else ()


def build_match_probes(
    ruleset: RuleSet, counts_inputs: bool = False, fully_listed_names: Collection[str] = ()
) -> list[MatchProbe]:
    """`fully_listed_names` are the columns that are known to have only their listed categories."""
    probes = []
    if ruleset.policy:
        columns = tuple(column.unintercepted for column in ruleset.columns)
        probes.append(
            MatchProbe(
                _isolate_rules(replace(ruleset, columns=columns), ruleset.policy), 0, is_policy=True
            )
        )
    if leading_rules := list_leading_rules(ruleset):
        probes.append(MatchProbe(_isolate_rules(ruleset, leading_rules), len(ruleset.policy)))
    if ruleset.points:
        probes.append(MatchProbe(ruleset, len(ruleset.policy) + len(ruleset.rules), is_model=True))
    if counts_inputs and ruleset.inputs:
        columns = tuple(column.unintercepted for column in ruleset.inputs)
        groups = tuple(
            bins.build_group(bins.column.name not in fully_listed_names)
            for bins in list_input_bins(ruleset)
        )
        binning = _build_point_ruleset(replace(ruleset, columns=columns), groups)
        probes.append(MatchProbe(binning, len(ruleset.all_rules), is_policy=True))
    return probes


def _is_typed_rule(rule: Rule) -> bool:
    return bool(rule.action or rule.reason or not re.fullmatch(r"R[0-9]+", rule.id))


def _isolate_rules(ruleset: RuleSet, rules: Sequence[PolicyRule | Rule]) -> RuleSet:
    """Return a point model in which each of `rules` is a group of its own."""
    groups = tuple(PointGroup(None, (PointRule(rule.id, rule.conditions, (0,)),)) for rule in rules)
    return _build_point_ruleset(ruleset, groups)


def _build_point_ruleset(ruleset: RuleSet, groups: tuple[PointGroup, ...]) -> RuleSet:
    points = PointModel(groups, class_cutoff=0)
    return RuleSet(ruleset.target, (False, True), ruleset.columns, (), positive=True, points=points)
