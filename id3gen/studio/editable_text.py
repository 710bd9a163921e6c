"""The editor's form of a rule set: its text without the metadata that an edit would make stale."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from id3gen.rules.fingerprint import compute_fingerprint, drop_stale_metadata
from id3gen.rules.ruleset import PointRule, PolicyRule, Rule, RuleSet
from id3gen.rules.text_writer import format_rules

type _Counts = tuple[float, ...] | None


def format_editable_text(ruleset: RuleSet) -> str:
    """Return rule text without counts, format, fingerprint, training record and baseline."""
    uncounted = replace(_drop_counts(ruleset), training=None, baseline=None)
    return re.sub(r"(?m)^(FORMAT|FINGERPRINT) .*\n", "", format_rules(uncounted))


def restore_metadata(edited: RuleSet, original: RuleSet) -> RuleSet:
    """Return what loading would give if the same edit had been made in `original`'s file."""
    if edited.training or edited.baseline or edited.target != original.target:
        return edited  # The text is another file.
    if has_same_model(edited, original):
        model_rules = original.all_rules[len(original.policy) :]
        counts = [*(None for _ in edited.policy), *(rule.counts for rule in model_rules)]
        edited = _replace_counts(
            edited, counts, original.points.counts if original.points else None
        )
    elif has_model_counts(original) and not has_model_counts(edited):
        edited = replace(edited, stale_counts=True)
    restored = replace(edited, training=original.training, baseline=original.baseline)
    return drop_stale_metadata(restored, compute_fingerprint(original))


def has_same_model(edited: RuleSet, original: RuleSet) -> bool:
    """Whether `edited`, which has no counts, has the model of `original`."""
    return _hash_model(edited) == _hash_model(_drop_counts(original))


def has_model_counts(ruleset: RuleSet) -> bool:
    return bool(ruleset.points.counts if ruleset.points else ruleset.probabilities)


def _hash_model(ruleset: RuleSet) -> str:
    return compute_fingerprint(ruleset).partition("-")[0]


def _drop_counts(ruleset: RuleSet) -> RuleSet:
    return _replace_counts(ruleset, [None] * len(ruleset.all_rules), None)


def _replace_counts(ruleset: RuleSet, rule_counts: Iterable[_Counts], total: _Counts) -> RuleSet:
    """`rule_counts` is in the order of `RuleSet.all_rules`. `total` is for a point model."""
    remaining_counts: Iterator[_Counts] = iter(rule_counts)

    def assign_counts[T: (Rule, PolicyRule, PointRule)](rules: Iterable[T]) -> tuple[T, ...]:
        return tuple(replace(rule, counts=next(remaining_counts)) for rule in rules)

    policy, rules = assign_counts(ruleset.policy), assign_counts(ruleset.rules)
    if points := ruleset.points:
        groups = tuple(replace(group, rules=assign_counts(group.rules)) for group in points.groups)
        points = replace(points, groups=groups, counts=total)
    return replace(ruleset, policy=policy, rules=rules, points=points)
