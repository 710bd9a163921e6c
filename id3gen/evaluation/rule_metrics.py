"""The metrics of each class rule and point rule, and their shifts from the stored counts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from id3gen.evaluation.metrics import compute_psi, divide_or_none
from id3gen.evaluation.result import PointRuleMetrics, RuleMetrics
from id3gen.evaluation.rule_counts import ClassCounts, RuleCounts
from id3gen.rules.ruleset import AnyRule, Label, PointRule, RuleSet


@dataclass(frozen=True)
class RuleEvaluator:
    """Rows that a policy rule takes are in none of these metrics, as in the stored counts."""

    ruleset: RuleSet
    counts: RuleCounts
    positive: Label | None
    base_rates: Mapping[Label, float]

    def iter_rule_metrics(self) -> Iterator[RuleMetrics]:
        for position, rule in enumerate(self.ruleset.rules, len(self.ruleset.policy)):
            counts = self.counts.by_position[position]
            precision = counts.compute_rate(rule.label)
            share = self._compute_share(counts)
            training_share, training_precision = self._compute_training_rates(rule, rule.label)
            yield RuleMetrics(
                id=rule.id,
                label=rule.label,
                rows=counts.labeled_total,
                hits=counts[rule.label],
                hit_rate=precision,
                interval=counts.compute_interval(rule.label),
                positive_rate=counts.compute_rate(self.positive),
                lift=self._compute_lift(counts, rule.label),
                share=share,
                training_share=training_share,
                training_hit_rate=training_precision,
                share_shift=_compute_shift(training_share, share),
                hit_rate_shift=_compute_shift(training_precision, precision),
            )

    def iter_point_rule_metrics(self) -> Iterator[PointRuleMetrics]:
        for group_name, rule, counts in (entry for group in self._point_groups for entry in group):
            label = self.positive
            if label is None:
                label = self.ruleset.classes[rule.points.index(max(rule.points))]
            rate, share = counts.compute_rate(label), self._compute_share(counts)
            training_share, training_rate = self._compute_training_rates(rule, label)
            yield PointRuleMetrics(
                id=rule.id,
                group=group_name,
                points=rule.points,
                label=label,
                rows=counts.labeled_total,
                rate=rate,
                interval=counts.compute_interval(label),
                lift=self._compute_lift(counts, label),
                share=share,
                training_share=training_share,
                training_rate=training_rate,
                share_shift=_compute_shift(training_share, share),
                rate_shift=_compute_shift(training_rate, rate),
            )

    def compute_psi(self) -> float | None:
        """Return the PSI over the class rules or, with points, the largest over one group."""
        if not self._training_total or not self._total:
            return None
        class_rules = zip(
            self.ruleset.rules, self.counts.by_position[len(self.ruleset.policy) :], strict=False
        )
        groups: Sequence[Sequence[tuple[AnyRule, ClassCounts]]] = [
            [(rule, counts) for _, rule, counts in group] for group in self._point_groups
        ]
        return max(map(self._compute_group_psi, groups or [list(class_rules)]))

    @cached_property
    def _point_groups(self) -> list[list[tuple[str | None, PointRule, ClassCounts]]]:
        ruleset = self.ruleset
        counts = iter(self.counts.by_position[len(ruleset.policy) + len(ruleset.rules) :])
        groups = ruleset.points.groups if ruleset.points else ()
        return [[(group.name, rule, next(counts)) for rule in group.rules] for group in groups]

    @cached_property
    def _total(self) -> float:
        return self.counts.covered.total + self.counts.uncovered.total

    @cached_property
    def _training_total(self) -> float:
        """The number of rows in the stored counts, or 0 unless every rule of the model has them."""
        ruleset = self.ruleset
        if any(rule.counts is None for rule in ruleset.all_rules[len(ruleset.policy) :]):
            return 0.0
        if ruleset.points:
            return sum(ruleset.points.counts or ())
        return sum(sum(rule.counts or ()) for rule in ruleset.rules)

    def _compute_share(self, counts: ClassCounts) -> float:
        return divide_or_none(counts.total, self._total) or 0.0

    def _compute_lift(self, counts: ClassCounts, rule_label: Label) -> float | None:
        label = rule_label if self.positive is None else self.positive
        rate = counts.compute_rate(label)
        return None if rate is None else divide_or_none(rate, self.base_rates[label])

    def _compute_training_rates(
        self, rule: AnyRule, label: Label
    ) -> tuple[float | None, float | None]:
        """Return the rule's fraction of the stored counts, and the rate of `label` in its own."""
        if not self._training_total or not rule.counts:
            return None, None
        counts = ClassCounts(zip(self.ruleset.classes, rule.counts, strict=True))
        return counts.total / self._training_total, counts.compute_rate(label)

    def _compute_group_psi(self, rules: Sequence[tuple[AnyRule, ClassCounts]]) -> float:
        """Return the PSI over the first-match `rules`, and the rows that match none of them."""

        def append_remainder(counts: list[float], total: float) -> list[float]:
            remainder = total - sum(counts)
            return [*counts, remainder if remainder > 1e-9 * total else 0.0]

        return compute_psi(
            append_remainder([sum(rule.counts or ()) for rule, _ in rules], self._training_total),
            append_remainder([counts.total for _, counts in rules], self._total),
        )


def _compute_shift(training_value: float | None, value: float | None) -> float | None:
    return None if training_value is None or value is None else value - training_value
