"""The workbook's Rules sheet: a row per rule, in evaluation order."""

from collections import Counter
from collections.abc import Iterator, Sequence

from id3gen.base.errors import Id3genError
from id3gen.evaluation.result import Evaluation
from id3gen.reports.context import ReportContext
from id3gen.reports.formatting import format_display_text
from id3gen.reports.points_table import build_points_table
from id3gen.reports.sheet_writer import PERCENT_FORMAT, SheetColumn
from id3gen.reports.workbook_syntax import (
    format_condition_cell,
    format_name_title,
    format_text_cell,
)
from id3gen.rules.formatting import (
    format_class_counts,
    format_name,
    format_rule_counts,
)
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.ruleset import AnyRule, PointModel, PointRule, Rule, RuleSet

_MAX_CONDITION_CELLS = 2_500_000
_POINTS_FORMAT = "+0;-0;0"


def build_decision_table(context: ReportContext) -> Iterator[SheetColumn]:
    """Yield the columns. A point model has one for all conditions, not one per input."""
    ruleset, rules = context.ruleset, context.ruleset.all_rules
    yield SheetColumn("Rule", [rule.id for rule in rules])
    if ruleset.points:
        yield from _iter_group_columns(ruleset, ruleset.points, context.formatter)
    else:
        yield from _iter_input_columns(ruleset, context.formatter)
    yield from _iter_output_columns(ruleset)
    if ruleset.points:
        yield from _iter_point_figure_columns(ruleset)
    elif context.rule_figures and ruleset.rules:
        yield from _iter_metric_columns(context.rule_figures, len(ruleset.policy))
    if any(warnings := [_format_warning(context, rule) for rule in rules]):
        yield SheetColumn("Warning", warnings)
    if any(rule.comments for rule in rules):
        comments = ["\n".join(rule.comments) or "#" if rule.comments else None for rule in rules]
        yield SheetColumn("Comments", comments)
    if any(rule.counts for rule in rules):
        counts = [_format_counts(ruleset, rule) for rule in rules]
        yield SheetColumn("Counts", counts)
    if not ruleset.points and any(test_orders := _list_test_orders(ruleset)):
        yield SheetColumn("Test order", test_orders, max_width=32)


def _format_warning(context: ReportContext, rule: AnyRule) -> str | None:
    if rule.id in context.unreachable_rule_ids:
        return "can never fire"
    return "no counted rows" if rule.counts is not None and not any(rule.counts) else None


def _iter_input_columns(ruleset: RuleSet, formatter: ConditionFormatter) -> Iterator[SheetColumn]:
    rules = ruleset.all_rules
    cell_count = len(rules) * len(ruleset.inputs)
    if cell_count > _MAX_CONDITION_CELLS:
        raise Id3genError(
            f"the decision table has {cell_count:,} cells ({len(rules):,} rules by "
            f"{len(ruleset.inputs):,} columns); the limit is {_MAX_CONDITION_CELLS:,}. "
            "Write .html or .md instead."
        )
    conditions = [
        dict(zip(dict(rule.conditions), formatter.format_rule(rule), strict=True)) for rule in rules
    ]
    for column in ruleset.inputs:
        yield SheetColumn(
            format_name_title(column.name),
            [format_condition_cell(column, tests.get(column.name)) for tests in conditions],
            role="input",
        )


def _iter_group_columns(
    ruleset: RuleSet, model: PointModel, formatter: ConditionFormatter
) -> Iterator[SheetColumn]:
    name_counts = Counter(group.name for group in model.groups if group.name is not None)
    for name, group_count in name_counts.most_common(1):
        if group_count > 1:
            raise Id3genError(
                f"{group_count} groups are named {name!r}, and a workbook identifies a group by "
                "its name. Rename one."
            )
    groups_by_id = {rule.id: group for group in model.groups for rule in group.rules}
    names, conditions = [], []
    for rule in ruleset.all_rules:
        group = groups_by_id.get(rule.id)
        names.append(None if group is None or group.name is None else format_text_cell(group.name))
        keyword = "ELSE" if group and len(group.rules) > 1 else "ALWAYS"
        conditions.append(" AND ".join(formatter.format_rule(rule)) or keyword)
    if name_counts:
        yield SheetColumn("Group", names, role="input")
    yield SheetColumn("Condition", conditions, role="input", max_width=72)


def _iter_output_columns(ruleset: RuleSet) -> Iterator[SheetColumn]:
    rules = ruleset.all_rules
    if ruleset.rules:
        labels = [
            format_text_cell(rule.label) if isinstance(rule, Rule) else None for rule in rules
        ]
        yield SheetColumn(format_name_title(ruleset.target), labels, role="output")
    score_count = ruleset.points.score_count if ruleset.points else 0
    for index in range(score_count):
        suffix = f" for {format_text_cell(ruleset.classes[index])}" if score_count > 1 else ""
        points = [rule.points[index] if isinstance(rule, PointRule) else None for rule in rules]
        yield SheetColumn(f"Points{suffix}", points, _POINTS_FORMAT, "output")
    texts_by_title = {
        "Action": [None if isinstance(rule, PointRule) else rule.action for rule in rules],
        "Reason": [rule.reason for rule in rules],
    }
    for title, texts in texts_by_title.items():
        if any(cells := [None if text is None else format_text_cell(text) for text in texts]):
            yield SheetColumn(title, cells, role="output")


def _iter_metric_columns(evaluation: Evaluation, policy_count: int) -> Iterator[SheetColumn]:
    rules = evaluation.rules

    def build_column(
        title: str, cells: Sequence[float | None], number_format: str = PERCENT_FORMAT
    ) -> SheetColumn:
        return SheetColumn(title, [*[None] * policy_count, *cells], number_format)

    yield build_column(f"Support ({evaluation.basis})", [rule.rows for rule in rules], "General")
    yield build_column("Fraction", [rule.share for rule in rules])
    yield build_column("Precision", [rule.hit_rate for rule in rules])
    for index, title in enumerate(["95% from", "95% to"]):
        yield build_column(
            title, [rule.interval[index] if rule.interval else None for rule in rules]
        )
    if evaluation.positive is not None:
        title = f"Rate of {format_display_text(evaluation.positive)}"
        yield build_column(title, [rule.positive_rate for rule in rules])
    yield build_column("Lift", [rule.lift for rule in rules], "0.00")


def _iter_point_figure_columns(ruleset: RuleSet) -> Iterator[SheetColumn]:
    sections = build_points_table(ruleset)
    rows = [row for section in sections for row in section.rows]
    group_values = [
        None if index else section.information_value
        for section in sections
        for index in range(len(section.rows))
    ]
    positive = format_display_text("" if ruleset.positive is None else ruleset.positive)
    figures = [
        ("Rows", [row.row_count for row in rows], "General"),
        ("Fraction", [row.fraction for row in rows], PERCENT_FORMAT),
        (f"Rate of {positive}", [row.positive_rate for row in rows], PERCENT_FORMAT),
        ("Weight of evidence", [row.weight_of_evidence for row in rows], "0.000"),
        ("Information value", [row.information_value for row in rows], "0.000"),
        ("Group information value", group_values, "0.000"),
    ]
    padding = [None] * (len(ruleset.all_rules) - len(rows))
    for title, cells, number_format in figures:
        if any(cell is not None for cell in cells):
            yield SheetColumn(title, [*padding, *cells], number_format)


def _format_counts(ruleset: RuleSet, rule: AnyRule) -> str | None:
    if not rule.counts:
        return None
    if isinstance(rule, Rule):
        return format_rule_counts(ruleset, rule)
    return format_class_counts(ruleset, rule.counts)


def _list_test_orders(ruleset: RuleSet) -> list[str | None]:
    """Return the column names of each rule whose conditions are not in the order of the inputs."""
    indexes = {column.name: index for index, column in enumerate(ruleset.inputs)}
    name_lists = ([name for name, _ in rule.conditions] for rule in ruleset.all_rules)
    return [
        None
        if names == sorted(names, key=indexes.__getitem__)
        else ", ".join(map(format_name, names))
        for names in name_lists
    ]
