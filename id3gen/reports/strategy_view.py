"""The policy rules, the cut-offs and the trade-off curve, as the review documents show them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from id3gen.base.text_format import format_list
from id3gen.evaluation.metrics import divide_or_none
from id3gen.evaluation.result import Evaluation
from id3gen.evaluation.strategy_table import (
    ActionNames,
    RowRouter,
    StrategyRow,
    list_forced_rules,
)
from id3gen.reports.charts import Chart, create_chart
from id3gen.reports.formatting import format_display_text
from id3gen.rules.directives import format_cutoff_test
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import Cutoff, PolicyRule, RuleSet

_MIN_PLOTTED_RATE = 0.02
"""Below this acceptance rate, a few rows would set the scale of the chart."""
_TABLE_STEP_COUNT = 10


class PolicyRow(NamedTuple):
    rule: PolicyRule
    conditions: list[str]
    row_count: float | None
    positive_rate: float | None
    """Both figures are from the stored counts."""


class CutoffMarker(NamedTuple):
    """A cut-off, and the row of the strategy table that accepts all rows that pass it."""

    action: str
    test: str
    row: StrategyRow | None


@dataclass(frozen=True)
class StrategyView:
    ruleset: RuleSet
    evaluation: Evaluation | None
    formatter: ConditionFormatter

    @cached_property
    def policy_rows(self) -> list[PolicyRow]:
        ruleset = self.ruleset

        def build_row(rule: PolicyRule) -> PolicyRow:
            conditions, counts = self.formatter.format_rule(rule), rule.counts
            if counts is None or ruleset.positive is None:
                return PolicyRow(rule, conditions, None if counts is None else sum(counts), None)
            rate = divide_or_none(counts[ruleset.positive_index], sum(counts))
            return PolicyRow(rule, conditions, sum(counts), rate)

        return list(map(build_row, ruleset.policy))

    @cached_property
    def cutoffs(self) -> list[CutoffMarker]:
        return [
            CutoffMarker(cutoff.action, format_cutoff_test(cutoff), self._find_row(index, cutoff))
            for index, cutoff in enumerate(self.ruleset.cutoffs)
        ]

    @cached_property
    def markers(self) -> list[CutoffMarker]:
        """The cut-offs that have a point on the curve."""
        return [item for item in self.cutoffs if item.row and item.row.positive_rate is not None]

    @cached_property
    def curve(self) -> list[StrategyRow]:
        """The cut-offs to plot, by ascending acceptance rate. Empty unless there are several."""
        marked_rows = {marker.row for marker in self.markers}
        rows = [
            row
            for row in (self.evaluation.strategy if self.evaluation else ())
            if row.positive_rate is not None
            if row.accept_rate >= _MIN_PLOTTED_RATE or row in marked_rows
        ]
        return rows if len(rows) > 1 else []

    @property
    def vertices(self) -> list[tuple[float, float]]:
        return [(row.accept_rate, row.positive_rate or 0.0) for row in self.curve]

    @property
    def chart(self) -> Chart:
        return create_chart(max_y=max(rate for _, rate in self.vertices))

    @property
    def table_rows(self) -> list[StrategyRow]:
        """The marked rows of `curve`, and those nearest to each tenth of the acceptance."""
        rows = self.curve
        goals = (
            rows[-1].accept_rate * step / _TABLE_STEP_COUNT
            for step in range(1, _TABLE_STEP_COUNT + 1)
        )
        selected = {
            min(reversed(rows), key=lambda row: abs(row.accept_rate - goal)) for goal in goals
        }
        selected.update(marker.row for marker in self.markers if marker.row)
        return [row for row in rows if row in selected]

    @property
    def acceptance_test(self) -> str:
        return "Accept from score" if self.ruleset.points else "Accept below probability"

    @property
    def curve_note(self) -> str:
        """Which rows the curve counts as accepted, where that is not obvious."""
        ruleset, positive = self.ruleset, self.evaluation.positive if self.evaluation else None
        sentences = []
        if ruleset.policy or any(rule.action for rule in ruleset.rules):
            sentences.append("Rows whose rule has its own action keep it at every cut-off.")
        if (
            self._is_measured
            and positive is not None
            and (rules := list_forced_rules(ruleset, positive))
        ):
            sentences.append(
                f"The rows of {format_list([rule.id for rule in rules])} count as not accepted, "
                f"because their class is fixed as {format_display_text(positive)}."
            )
        if len(self.markers) > 1:
            sentences.append(
                "A marked cut-off counts all rows that pass it, whatever their action."
            )
        return " ".join(sentences)

    @property
    def _is_measured(self) -> bool:
        """Whether `evaluation` is of these rules, and not pooled over those of several folds."""
        return bool(self.evaluation and (self.evaluation.rules or self.evaluation.point_rules))

    def _find_row(self, cutoff_index: int, cutoff: Cutoff) -> StrategyRow | None:
        ruleset, evaluation = self.ruleset, self.evaluation
        if not (evaluation and evaluation.strategy and cutoff.measure and self._is_measured):
            return None
        rows = evaluation.strategy
        if ruleset.points is None:
            assert evaluation.positive is not None
            risks = RowRouter(ruleset, evaluation.positive, ActionNames()).rule_risks.values()
            return rows[len({risk for risk in risks if risk < cutoff.threshold})]
        min_score = OutcomeResolver(ruleset).score_bands[cutoff_index].cutoff
        assert min_score is not None
        bands = evaluation.calibration if evaluation.has_single_score else ()
        if bands and min_score <= bands[0].low:
            return rows[-1]
        passing_rows = [row for row in rows if row.cutoff is not None and row.cutoff >= min_score]
        return passing_rows[-1] if passing_rows else rows[0]
