"""The data that reports show about a rule set. Each part is computed on first access.

Templates receive `ReportContext` as `dossier`. Users can override templates, so its members and
the fields that the built-in templates read from them must keep their names.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from id3gen.analysis.check import check_ruleset
from id3gen.analysis.check_result import CheckResult
from id3gen.base.text_format import format_count, format_percent
from id3gen.evaluation.evaluator import evaluate_stored_counts
from id3gen.evaluation.metrics import Ranking, compute_ranking
from id3gen.evaluation.result import Evaluation, RuleMetrics
from id3gen.learn.trace import TrainingTrace
from id3gen.reports.audit import Audit
from id3gen.reports.case_form import (
    CaseFormField,
    build_form_fields,
    build_form_model,
    share_long_conditions,
)
from id3gen.reports.display_tree import (
    DisplayTree,
    build_tree_from_rules,
    build_tree_from_trace,
    describe_guards,
    resolve_rule_actions,
)
from id3gen.reports.feature_importance import FeatureImportance, compute_feature_importances
from id3gen.reports.formatting import format_display_text
from id3gen.reports.points_view import PointsView
from id3gen.reports.strategy_view import StrategyView
from id3gen.rules.directives import format_cutoff_test, format_prediction, format_scale
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import format_label
from id3gen.rules.json_format import to_json_object
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.ruleset import Label, Rule, RuleSet

TRAINING_ROWS = "training rows"
_MAX_PLOTTED_CLASS_COUNT = 50


class SummaryMetric(NamedTuple):
    name: str
    value: str
    remark: str


class RuleRow(NamedTuple):
    rule: Rule
    conditions: list[str]
    figures: RuleMetrics | None
    is_drawn: bool
    """False if there is no tree, or it omits the rule as unreachable."""


class GainsChart(NamedTuple):
    basis: str
    curves: list[tuple[Label, Ranking]]


class _IndexedLabels(tuple[Label, ...]):
    """A tuple with constant-time lookups, because templates look up the class of every rule."""

    @cached_property
    def _indexes(self) -> dict[object, int]:
        return {label: index for index, label in enumerate(self)}

    def __contains__(self, label: object) -> bool:
        return label in self._indexes

    def index(self, label: object, *bounds: Any) -> int:
        if bounds or label not in self._indexes:
            return super().index(label, *bounds)
        return self._indexes[label]


@dataclass(frozen=True)
class ReportContext:
    ruleset: RuleSet
    evaluation: Evaluation | None = None
    working: TrainingTrace | None = None
    """The training trace."""
    table_name: str | None = None
    """The file or database table that `evaluation` was measured on, with no directory."""
    recounted_from: RuleSet | None = None
    """The rules as they were before `compile --data` replaced their counts."""

    def __post_init__(self) -> None:
        indexed_ruleset = replace(self.ruleset, classes=_IndexedLabels(self.ruleset.classes))
        object.__setattr__(self, "ruleset", indexed_ruleset)

    @property
    def title(self) -> str:
        return f"Rules for {format_display_text(self.ruleset.target)}"

    @cached_property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.ruleset)

    @property
    def size(self) -> str:
        ruleset = self.ruleset
        return (
            f"{format_count(len(ruleset.all_rules), 'rule')} with "
            f"{format_count(ruleset.condition_count, 'condition')} on "
            f"{format_count(len(ruleset.inputs), 'column')}"
        )

    @property
    def abstention(self) -> str | None:
        return describe_guards(self.ruleset)

    @property
    def decision_lines(self) -> list[str]:
        """The SCORE, PREDICT and ACTION lines of the rule file, without counts."""
        ruleset = self.ruleset
        lines = [
            f"ACTION {format_label(cutoff.action)} {format_cutoff_test(cutoff)}"
            for cutoff in ruleset.cutoffs
        ]
        if ruleset.points is None:
            return lines
        scale, prediction = format_scale(ruleset.points.scale), format_prediction(ruleset)
        return [f"SCORE {scale}", f"PREDICT {prediction}", *lines]

    @cached_property
    def formatter(self) -> ConditionFormatter:
        return ConditionFormatter(self.ruleset)

    @cached_property
    def tree(self) -> DisplayTree:
        return build_tree_from_rules(self.ruleset)

    @cached_property
    def step_tree(self) -> DisplayTree | None:
        return build_tree_from_trace(self.working) if self.working and self.working.steps else None

    @cached_property
    def checked(self) -> CheckResult:
        # Some findings include `source`, and a report must not depend on the rule file's path.
        return check_ruleset(replace(self.ruleset, source="the rule file"))

    @cached_property
    def unreachable_rule_ids(self) -> set[str]:
        return {
            finding.rule
            for finding in self.checked.findings
            if finding.rule and finding.kind in ("unreachable", "impossible")
        }

    @cached_property
    def listed_rule_ids(self) -> set[str]:
        """The rules that have a row in a table."""
        ruleset, lines = self.ruleset, self.points.lines if self.points else ()
        rules = ruleset.all_rules[: len(ruleset.policy) + len(ruleset.rules) + len(lines)]
        return {rule.id for rule in rules}

    @cached_property
    def points(self) -> PointsView | None:
        model = self.ruleset.points
        return PointsView(self.ruleset, model, self.formatter) if model else None

    @cached_property
    def strategy(self) -> StrategyView:
        return StrategyView(self.ruleset, self.figures, self.formatter)

    @cached_property
    def audit(self) -> Audit:
        return Audit(self.ruleset, self.fingerprint, self.table_name, self.recounted_from)

    @property
    def has_tree(self) -> bool:
        """Whether class rules are the model. In a point model, they are only exceptions."""
        return self.points is None and bool(self.ruleset.rules)

    @cached_property
    def rule_actions(self) -> dict[str, str]:
        return resolve_rule_actions(self.ruleset)

    @cached_property
    def influences(self) -> list[FeatureImportance]:
        return compute_feature_importances(self.ruleset)

    @cached_property
    def figures(self) -> Evaluation | None:
        """The metrics of the whole rule set."""
        return self.evaluation or self._stored_evaluation

    @cached_property
    def rule_figures(self) -> Evaluation | None:
        """The per-rule metrics. Cross-validation has none, because each fold learns new rules."""
        evaluation = self.evaluation
        if not (evaluation and evaluation.rules):
            return self._stored_evaluation
        if not (evaluation.unlabelled and evaluation.rows):
            return evaluation
        # Reports show `share` beside `rows`, which counts only labeled rows.
        rules = (replace(rule, share=rule.rows / evaluation.rows) for rule in evaluation.rules)
        return replace(evaluation, rules=tuple(rules))

    @property
    def caveat(self) -> str | None:
        """A warning if the metrics are absent, or are optimistic because of the rows used."""
        ruleset, evaluation = self.ruleset, self.figures
        if not (ruleset.rules or ruleset.points):
            return "These are policy rules alone. They give actions, and predict no class."
        if evaluation is None and ruleset.points:
            return (
                "The metrics of a point model need the scores of rows, which a rule file does not "
                "store. Compile it with --data to compute them."
                + " After the edit, the probabilities may not fit the points."
                * ruleset.stale_counts
            )
        if evaluation is None:
            return (
                "These rules have no counts, so there are no metrics. "
                "Compile them with --data to compute the metrics."
            )
        if evaluation.basis == TRAINING_ROWS:
            omits_policy = self.evaluation is None and any(rule.counts for rule in ruleset.policy)
            return (
                "These are the rows that the rules were fitted to, so the metrics are optimistic. "
                "Expect worse metrics on new rows."
                + " They omit the rows that the policy took."
                * omits_policy
            )
        stored = self._stored_evaluation
        if self.recounted_from or (
            stored and evaluation.rules and evaluation.confusion == stored.confusion
        ):
            return "If the rules were fitted to these rows, expect worse metrics on new rows."
        return None

    @property
    def headlines(self) -> list[SummaryMetric]:
        if (evaluation := self.figures) is None or not evaluation.has_model:
            return []
        baseline = (
            f"{format_percent(evaluation.baseline)} by always predicting "
            f"{format_display_text(evaluation.majority)}"
        )
        balanced_accuracy = format_percent(evaluation.balanced_accuracy)
        metrics = [
            SummaryMetric("Accuracy", format_percent(evaluation.accuracy), baseline),
            SummaryMetric("Balanced accuracy", balanced_accuracy, "mean class recall"),
        ]
        if evaluation.ranking and evaluation.positive is not None:
            ranking, positive = evaluation.ranking, format_display_text(evaluation.positive)
            metrics += [
                SummaryMetric("AUC", f"{ranking.auc:.3f}", f"ranking {positive}; 0.5 is chance"),
                SummaryMetric("Gini", f"{ranking.gini:.3f}", "0 is chance, 1 is perfect"),
                SummaryMetric(
                    "KS", f"{ranking.ks:.3f}", f"maximum separation of {positive} from the rest"
                ),
            ]
        if evaluation.log_loss is not None:
            metrics.append(
                SummaryMetric("Log loss", f"{evaluation.log_loss:.3f}", "lower is better")
            )
        return metrics

    @property
    def has_few_classes(self) -> bool:
        """Whether a confusion matrix, or one gains curve per class, is small enough to read."""
        return len(self.figures.classes if self.figures else ()) <= _MAX_PLOTTED_CLASS_COUNT

    @cached_property
    def gains(self) -> GainsChart:
        """The positive class's gains curve, else one curve per class from the stored counts."""
        evaluation = self.figures
        if evaluation and evaluation.ranking and evaluation.positive is not None:
            return GainsChart(evaluation.basis, [(evaluation.positive, evaluation.ranking)])
        if not self.has_few_classes:
            return GainsChart(TRAINING_ROWS, [])
        curves = [
            (label, ranking)
            for class_index, label in enumerate(self.ruleset.classes)
            if (ranking := _rank_stored_counts(self.ruleset, class_index))
        ]
        return GainsChart(TRAINING_ROWS, curves)

    @cached_property
    def rule_rows(self) -> list[RuleRow]:
        rule_metrics = self.rule_figures.rules if self.rule_figures else ()
        metrics_by_id = {metrics.id: metrics for metrics in rule_metrics}
        nodes = self.tree.nodes if self.has_tree else ()
        drawn_ids = {node.rule.id for node in nodes if node.rule}
        return [
            RuleRow(
                rule,
                self.formatter.format_rule(rule),
                metrics_by_id.get(rule.id),
                rule.id in drawn_ids,
            )
            for rule in self.ruleset.rules
        ]

    @cached_property
    def rule_file(self) -> dict[str, Any]:
        return to_json_object(self.ruleset)

    @property
    def fields(self) -> list[CaseFormField]:
        return build_form_fields(self.ruleset)

    @property
    def embedded_rule_file(self) -> dict[str, Any]:
        """`rule_file` without the parts that the form does not read, or reads from `form_model`."""
        rule_file = share_long_conditions(self.ruleset, self.rule_file)
        return {key: rule_file[key] for key in rule_file if key not in ("groups", "baseline")}

    @property
    def form_model(self) -> dict[str, Any]:
        return build_form_model(self.ruleset, self.rule_file, self.formatter)

    @cached_property
    def _stored_evaluation(self) -> Evaluation | None:
        return evaluate_stored_counts(self.ruleset)


def _rank_stored_counts(ruleset: RuleSet, class_index: int) -> Ranking | None:
    """Return the one-vs-rest ranking of a class, from the counts stored in `ruleset`."""
    return compute_ranking(
        (probabilities[class_index], actual_index == class_index, row_count)
        for rule, probabilities in zip(ruleset.rules, ruleset.probabilities or (), strict=False)
        for actual_index, row_count in enumerate(rule.counts or ())
        if row_count
    )
