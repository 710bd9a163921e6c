"""The metrics of one evaluation, and their JSON and text formats. An undefined metric is None."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from id3gen.base.text_format import format_number, format_percent, format_table
from id3gen.evaluation.action_metrics import ActionMetrics, WaterfallStep
from id3gen.evaluation.calibration import CalibrationBand
from id3gen.evaluation.group_metrics import GroupComparison
from id3gen.evaluation.metrics import Ranking
from id3gen.evaluation.report_tables import (
    format_action_table,
    format_calibration_table,
    format_columns,
    format_group_tables,
    format_interval,
    format_ratio,
    format_waterfall,
    join_sections,
)
from id3gen.evaluation.strategy_table import StrategyRow
from id3gen.rules.formatting import NO_CLASS, format_label, format_name
from id3gen.rules.ruleset import Label
from id3gen.tables.tabular_result import TabularResult

_MAX_CLASS_HEADER_LENGTH = 60


@dataclass(frozen=True)
class ClassMetrics:
    label: Label
    rows: float
    uncovered: float
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class RuleMetrics:
    id: str
    label: Label
    rows: float
    hits: float
    """The number of correct predictions."""
    hit_rate: float | None
    """The rule's precision: `hits / rows`."""
    interval: tuple[float, float] | None
    positive_rate: float | None
    lift: float | None
    """The positive class's rate in the rule's rows, divided by its rate in all rows.

    If there is no positive class, the rule's class is used.
    """
    share: float
    """The fraction of all rows that the rule decides, including unlabeled rows."""
    training_share: float | None
    training_hit_rate: float | None
    share_shift: float | None
    hit_rate_shift: float | None


@dataclass(frozen=True)
class PointRuleMetrics:
    id: str
    group: str | None
    points: tuple[int, ...]
    label: Label
    """The class of the rates: the positive class or, if there is none, that of the most points."""
    rows: float
    """The labeled rows that get the rule's points."""
    rate: float | None
    interval: tuple[float, float] | None
    lift: float | None
    share: float
    training_share: float | None
    training_rate: float | None
    share_shift: float | None
    rate_shift: float | None


@dataclass(frozen=True)
class Evaluation(TabularResult):
    table_paths = frozendict(
        groups="by.groups",
        point_rules="point_rules",
        rules="rules",
        classes="classes",
        actions="actions",
        waterfall="waterfall",
        calibration="calibration",
        gains="ranking.gains",
    )

    basis: str
    """The name of the evaluated rows, such as "training rows" or "held-out rows"."""
    rows: float
    """The number of labeled rows. It includes uncovered rows, which count as misclassified."""
    unlabelled: float
    uncovered: float
    accuracy: float
    baseline: float
    """The accuracy of always predicting `majority`, the most frequent class in these rows."""
    majority: Label
    balanced_accuracy: float
    log_loss: float | None
    positive: Label | None
    ranking: Ranking | None
    classes: tuple[ClassMetrics, ...]
    """The rule set's classes, then the classes that occur only in the rows."""
    confusion: tuple[tuple[float, ...], ...]
    """Indexed [actual][predicted], in the order of `classes`, which counts the uncovered rows."""
    notes: tuple[str, ...]
    rules: tuple[RuleMetrics, ...] = ()
    """In the rule set's order; empty if the evaluation pools several rule sets."""
    psi: float | None = None
    point_rules: tuple[PointRuleMetrics, ...] = ()
    calibration: tuple[CalibrationBand, ...] = ()
    """Only for a point model."""
    has_single_score: bool = False
    """Whether the bounds in `calibration` are scores, and not probabilities."""
    actions: tuple[ActionMetrics, ...] = ()
    waterfall: tuple[WaterfallStep, ...] = ()
    by: GroupComparison | None = None
    strategy: tuple[StrategyRow, ...] = ()
    """What each cut-off would accept, for the trade-off curve. It is not in the JSON."""
    has_model: bool = True
    """False for policy rules alone, which predict no class."""

    @property
    def auc(self) -> float | None:
        return self.ranking.auc if self.ranking else None

    def list_summary_lines(self) -> list[str]:
        return self.format_summary()

    def to_json(self) -> dict[str, Any]:
        """Return plain dicts and sequences, with the fields of `ranking` at the top level."""
        fields = asdict(replace(self, strategy=()))
        del fields["strategy"]
        empty_ranking = {"auc": None, "gini": None, "ks": None, "gains": (), "curve": ()}
        ranking = fields.pop("ranking") or empty_ranking
        tables = {name: fields.pop(name) for name in ("classes", "confusion", "rules", "notes")}
        return fields | ranking | tables

    def format_summary(self) -> list[str]:
        """Return lines with the overall metrics, each of which names `basis`, then `notes`."""
        if not self.has_model:
            return ["There are only policy rules, so no class is predicted.", *self.notes]
        lines = [
            f"Accuracy on {format_number(self.rows)} {self.basis}: {format_percent(self.accuracy)} "
            f"(always {format_label(self.majority)}: {format_percent(self.baseline)}), "
            f"balanced {format_percent(self.balanced_accuracy)}"
            + ("" if self.log_loss is None else f", log loss {self.log_loss:.4f}")
        ]
        if self.ranking and self.positive is not None:
            basis = "these rows" if self.basis == "rows" else self.basis
            lines.append(
                f"Ranking of {format_label(self.positive)} on {basis}: "
                f"AUC {self.ranking.auc:.3f}, Gini {self.ranking.gini:.3f}, "
                f"KS {self.ranking.ks:.3f}"
            )
        return [*lines, *self.notes]

    def report_lines(self) -> list[str]:
        """Return the lines that `id3gen evaluate` prints."""
        if self.by:
            return join_sections(
                self.format_summary(),
                format_action_table(self.actions, self.positive),
                format_group_tables(self.by, self.positive),
            )
        return join_sections(
            self.format_summary(),
            self._format_confusion_matrix() if self.has_model else [],
            format_action_table(self.actions, self.positive),
            format_waterfall(self.waterfall, self.positive),
            self._format_gains_table(),
            format_calibration_table(self.calibration, self.positive, self.has_single_score),
            self._format_rule_table(),
            self._format_point_rule_table(),
        )

    def _format_confusion_matrix(self) -> list[str]:
        # Many long class names would make the matrix too wide, so its columns are numbered.
        row_titles = column_titles = [format_label(metrics.label) for metrics in self.classes]
        if sum(map(len, column_titles)) > _MAX_CLASS_HEADER_LENGTH:
            column_titles = [f"({number})" for number in range(1, len(self.classes) + 1)]
            row_titles = [
                f"{number} {name}" for number, name in zip(column_titles, row_titles, strict=True)
            ]
        if self.uncovered:
            column_titles = [*column_titles, NO_CLASS]
        rows = [
            [
                title,
                *map(format_number, (*counts, metrics.uncovered) if self.uncovered else counts),
                *map(format_percent, (metrics.precision, metrics.recall)),
            ]
            for title, metrics, counts in zip(row_titles, self.classes, self.confusion, strict=True)
        ]
        header = ["actual \\ predicted", *column_titles, "precision", "recall"]
        return format_table([header, *rows])

    def _format_gains_table(self) -> list[str]:
        if not self.ranking or self.positive is None:
            return []
        rows = [
            [
                f"{band.depth - self.ranking.gains[0].depth:.0%} to {band.depth:.0%}",
                format_number(round(band.positives, 1)),
                format_percent(band.rate),
                f"{band.lift:.2f}",
                format_percent(band.captured),
            ]
            for band in self.ranking.gains
        ]
        header = ["most probable first", format_label(self.positive), "rate", "lift", "captured"]
        return format_table([header, *rows])

    def _format_rule_table(self) -> list[str]:
        if not self.rules:
            return []
        rules = self.rules
        columns = {
            "rule": [rule.id for rule in rules],
            "class": [format_label(rule.label) for rule in rules],
            "rows": [format_number(rule.rows) for rule in rules],
            "fraction": [format_percent(rule.share) for rule in rules],
            "precision": [format_percent(rule.hit_rate) for rule in rules],
            "95% interval": [format_interval(rule.interval) for rule in rules],
        }
        if self.positive is not None:
            columns[f"{format_label(self.positive)} rate"] = [
                format_percent(rule.positive_rate) for rule in rules
            ]
        columns["lift"] = [format_ratio(rule.lift) for rule in rules]
        if self.psi is not None:
            columns["fraction shift"] = [_format_shift(rule.share_shift) for rule in rules]
            columns["precision shift"] = [_format_shift(rule.hit_rate_shift) for rule in rules]
        footer = [] if self.point_rules else self._format_footer("PSI over the rules")
        return format_columns(columns, 2) + footer

    def _format_point_rule_table(self) -> list[str]:
        if not (rules := self.point_rules):
            return []
        columns = {"rule": [rule.id for rule in rules]}
        if any(rule.group for rule in rules):
            columns["group"] = [format_name(rule.group) if rule.group else "" for rule in rules]
        if self.positive is None:
            columns["class"] = [format_label(rule.label) for rule in rules]
        text_column_count = len(columns)
        rate_title = "rate" if self.positive is None else f"{format_label(self.positive)} rate"
        labels = [metrics.label for metrics in self.classes]
        columns |= {
            "points": [
                f"{rule.points[0 if self.has_single_score else labels.index(rule.label)]:+}"
                for rule in rules
            ],
            "rows": [format_number(rule.rows) for rule in rules],
            "fraction": [format_percent(rule.share) for rule in rules],
            rate_title: [format_percent(rule.rate) for rule in rules],
            "95% interval": [format_interval(rule.interval) for rule in rules],
            "lift": [format_ratio(rule.lift) for rule in rules],
        }
        if self.psi is not None:
            columns["fraction shift"] = [_format_shift(rule.share_shift) for rule in rules]
            columns["rate shift"] = [_format_shift(rule.rate_shift) for rule in rules]
        footer = self._format_footer("Largest PSI of a rule or group")
        return format_columns(columns, text_column_count) + footer

    def _format_footer(self, psi_title: str) -> list[str]:
        if self.psi is None:
            return []
        return [
            f"Shifts are in percentage points, relative to training. {psi_title}: {self.psi:.4f}"
        ]


def _format_shift(shift: float | None) -> str:
    return "-" if shift is None else f"{100 * shift:+z.1f}"
