"""Class counts per rule, from a contingency table of one rule set."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from id3gen.evaluation.metrics import compute_wilson_interval, divide_or_none
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable


class ClassCounts(dict[Label | None, float]):
    """Row counts by actual class. The key None counts the unlabeled rows."""

    def __missing__(self, label: Label | None) -> float:
        return 0.0

    def add_counts(self, other: ClassCounts) -> None:
        for label, count in other.items():
            self[label] += count

    @property
    def total(self) -> float:
        return sum(self.values(), 0.0)

    @property
    def labeled_total(self) -> float:
        return sum((count for label, count in self.items() if label is not None), 0.0)

    def compute_rate(self, label: Label | None) -> float | None:
        """Return the fraction of the labeled rows that have the class `label`, unless None."""
        return None if label is None else divide_or_none(self[label], self.labeled_total)

    def compute_interval(self, label: Label | None) -> tuple[float, float] | None:
        return None if label is None else compute_wilson_interval(self[label], self.labeled_total)


class RuleCounts(NamedTuple):
    by_position: list[ClassCounts]
    """In the order of `RuleSet.all_rules`."""
    covered: ClassCounts
    """The counted rows that the model gives a class."""
    uncovered: ClassCounts


def count_rule_rows(
    ruleset: RuleSet, outcomes: ContingencyTable, *, ignores_policy: bool = False
) -> RuleCounts:
    """Return the counts that a rule file stores: a policy rule's rows are in no other counts."""
    counts = RuleCounts([ClassCounts() for _ in ruleset.all_rules], ClassCounts(), ClassCounts())
    policy_size = len(ruleset.policy)
    for ((outcome,), actual, _), count in outcomes.counts.items():
        if not count:
            continue
        if outcome.policy_index is not None and not ignores_policy:
            counts.by_position[outcome.policy_index][actual] += count
            continue
        if outcome.rule_index is not None:
            counts.by_position[policy_size + outcome.rule_index][actual] += count
        has_class = outcome.rule_index is not None or outcome.scores
        (counts.covered if has_class else counts.uncovered)[actual] += count
    for key, count in outcomes.match_counts.items():
        is_point_rule = policy_size + len(ruleset.rules) <= key.position < len(ruleset.all_rules)
        if is_point_rule and (ignores_policy or not key.has_policy_match):
            counts.by_position[key.position][key.actual] += count
    return counts


def round_count(count: float) -> float:
    """Round to twelve significant digits, which removes the rounding error of summed weights."""
    return float(f"{count:.12g}")


def sum_class_counts[Key](
    counts: Iterable[tuple[Key, Label | None, float]],
) -> defaultdict[Key, ClassCounts]:
    """Sum (key, actual class, row count) triples by their key."""
    totals: defaultdict[Key, ClassCounts] = defaultdict(ClassCounts)
    for key, actual, count in counts:
        totals[key][actual] += count
    return totals


def equals_stored_counts(ruleset: RuleSet, counts: RuleCounts) -> bool:
    """Return whether every class rule and point rule has counts, and they equal `counts`."""
    pairs = list(zip(ruleset.all_rules, counts.by_position, strict=True))[len(ruleset.policy) :]
    stored_counts = [(rule.counts, class_counts) for rule, class_counts in pairs]
    if ruleset.points:
        stored_counts.append((ruleset.points.counts, counts.covered))
    return any(stored and any(stored) for stored, _ in stored_counts) and all(
        stored is not None
        and all(
            math.isclose(count, class_counts[label], rel_tol=1e-6)
            for label, count in zip(ruleset.classes, stored, strict=True)
        )
        for stored, class_counts in stored_counts
    )
