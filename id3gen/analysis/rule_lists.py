"""Each first-match list of a rule set, as a rule set of its own that the searches can read."""

from collections.abc import Iterable
from dataclasses import replace

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import AnyRule, PointGroup, Rule, RuleSet


def extract_class_rules(ruleset: RuleSet) -> RuleSet:
    if not (ruleset.points or ruleset.policy or ruleset.cutoffs):
        return ruleset
    is_ordered = ruleset.ordered or ruleset.points is not None
    return replace(ruleset, points=None, policy=(), cutoffs=(), ordered=is_ordered)


def extract_policy(ruleset: RuleSet) -> RuleSet:
    """Return the policy, with actions as its classes."""
    labeled_rules = [(rule, rule.action) for rule in ruleset.policy]
    return _build_list(ruleset, labeled_rules, (column.unintercepted for column in ruleset.inputs))


def extract_group(ruleset: RuleSet, group: PointGroup) -> RuleSet:
    """Return `group`, with the text of the points as its classes."""
    names = dict.fromkeys(name for rule in group.rules for name, _ in rule.conditions)
    labeled_rules = [(rule, str(rule.points)) for rule in group.rules]
    return _build_list(ruleset, labeled_rules, map(ruleset.column.__getitem__, names))


def _build_list(
    ruleset: RuleSet, labeled_rules: Iterable[tuple[AnyRule, str]], columns: Iterable[Column]
) -> RuleSet:
    rules = tuple(
        Rule(rule.id, rule.conditions, label, reason=rule.reason, line=rule.line)
        for rule, label in labeled_rules
    )
    classes = tuple(dict.fromkeys(rule.label for rule in rules))
    return RuleSet(
        ruleset.target, classes, tuple(columns), rules, ordered=True, source=ruleset.source
    )
