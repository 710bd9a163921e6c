"""A rule set in a notebook: as a table, and as the review page's tree or points."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

lazy import pandas as pd

from id3gen.reports.context import ReportContext
from id3gen.reports.display_tree import resolve_rule_actions
from id3gen.reports.renderer import render_report_template
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.ruleset import AnyRule, RuleSet
from id3gen.tables.tabular_result import (
    MAX_DISPLAYED_ROW_COUNT,
    Record,
    format_html_output,
    format_html_table,
)


@dataclass(frozen=True, repr=False)
class RulePlot:
    """The tree or the points. A notebook displays HTML, and an export to PDF uses the SVG."""

    context: ReportContext

    def __repr__(self) -> str:
        return f"<{self.context.title}: {self.context.size}>"

    def _repr_html_(self) -> str:
        return render_report_template(self.context, "plot.html", None)

    def _repr_svg_(self) -> str:
        return render_report_template(self.context, "svg", None)


def plot_rules(ruleset: RuleSet) -> RulePlot:
    return RulePlot(ReportContext(ruleset))


def build_rule_frame(ruleset: RuleSet) -> pd.DataFrame:
    """Return a row per rule, in the order of the file."""
    return pd.DataFrame(list(_iter_rule_records(ruleset))).dropna(axis="columns", how="all")


def format_rules_html(ruleset: RuleSet) -> str:
    context = ReportContext(ruleset)
    records = islice(_iter_rule_records(ruleset), MAX_DISPLAYED_ROW_COUNT)
    lines = [f"{context.size}. Fingerprint {context.fingerprint}.", *context.decision_lines]
    return format_html_output(
        lines, [format_html_table(context.title, records, len(ruleset.all_rules))]
    )


def _iter_rule_records(ruleset: RuleSet) -> Iterator[Record]:
    formatter = ConditionFormatter(ruleset)

    def build_record(rule: AnyRule, outcome: Record) -> Record:
        class_counts = zip(ruleset.classes, rule.counts or (), strict=False)
        return {
            "rule": rule.id,
            "group": None,
            "conditions": " AND ".join(formatter.format_rule(rule)),
            "class": None,
            "action": None,
            **dict.fromkeys(point_names),
            **outcome,
            "reason": rule.reason,
            "rows": None if rule.counts is None else sum(rule.counts),
            **{f"rows_{label}": count for label, count in class_counts},
        }

    model = ruleset.points
    has_score_per_class = model and model.score_count > 1
    point_names = (
        [f"points_{label}" for label in ruleset.classes] if has_score_per_class else ["points"]
    )
    for policy_rule in ruleset.policy:
        yield build_record(policy_rule, {"action": policy_rule.action})
    actions = resolve_rule_actions(ruleset)
    for rule in ruleset.rules:
        yield build_record(rule, {"class": rule.label, "action": actions.get(rule.id)})
    for group in model.groups if model else ():
        for point_rule in group.rules:
            points = dict(zip(point_names, point_rule.points, strict=True))
            yield build_record(point_rule, {"group": group.name, **points})
