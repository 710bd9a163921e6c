"""A tree or a point model as indented lines, in versions of increasing length."""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from id3gen.base.text_format import format_count, format_percent
from id3gen.reports.context import ReportContext
from id3gen.reports.display_tree import DisplayTree
from id3gen.reports.formatting import (
    format_display_text,
    format_leaf_prediction,
    format_node_counts,
    get_class_color,
)
from id3gen.reports.points_view import PointLine, PointsView
from id3gen.reports.tree_layout import wrap_text
from id3gen.rules.ruleset import PolicyRule, Rule

_BRANCHES_PER_STEP = 4
_BLOCK_LINE_LENGTH = 100
_MAX_CLASS_COUNT = 3
_BAR_COLOR = "#1d4f91"


class OutlineItem(NamedTuple):
    depth: int
    text: str
    value: str = ""
    color: str | None = None
    bar: float | None = None
    """The signed length of a bar, from -1 to 1."""
    is_heading: bool = False


def iter_tree_outlines(tree: DisplayTree) -> Iterator[list[OutlineItem]]:
    """Yield outlines that each expand the node with the most hidden rows, up to the whole tree."""
    rule_counts = [int(node.rule is not None) for node in tree.nodes]
    for index, node in reversed(list(enumerate(tree.nodes))):
        if node.parent is not None:
            rule_counts[node.parent] += rule_counts[index]
    visible_counts: dict[int, int] = {}

    def iter_items(index: int) -> Iterator[OutlineItem]:
        node, children = tree.nodes[index], tree.children[index]
        text, counts = f"{node.lead} {node.text}".strip(), format_node_counts(tree, node)
        suffix = counts and f" [{counts}]"
        if not children:
            value = format_leaf_prediction(node) + suffix
            yield OutlineItem(node.depth, text, value, get_class_color(node.label, tree.classes))
        elif not (visible_count := visible_counts.get(index, 0)):
            value = f"{format_count(rule_counts[index], 'rule')} not shown{suffix}"
            yield OutlineItem(node.depth, text, value)
        else:
            yield OutlineItem(node.depth, text, counts)
            for child in children[:visible_count]:
                yield from iter_items(child)
            if hidden := children[visible_count:]:
                hidden_rules = format_count(sum(rule_counts[child] for child in hidden), "rule")
                yield OutlineItem(node.depth + 1, "…", f"{hidden_rules} not shown")

    def push_node(index: int) -> None:
        if hidden := tree.children[index][visible_counts.get(index, 0) :]:
            row_count = sum(sum(tree.nodes[child].counts or ()) for child in hidden)
            # An else-if chain is expanded first, because its branches override all below them.
            is_split = not tree.nodes[hidden[0]].lead
            heapq.heappush(queue, (is_split, -row_count, tree.nodes[index].depth, index))

    queue: list[tuple[bool, float, int, int]] = []
    push_node(0)
    yield list(iter_items(0))
    while queue:
        *_, index = heapq.heappop(queue)
        start = visible_counts.get(index, 0)
        visible_counts[index] = start + _BRANCHES_PER_STEP
        for node_index in (index, *tree.children[index][start : visible_counts[index]]):
            push_node(node_index)
        yield list(iter_items(0))


def iter_point_outlines(context: ReportContext) -> Iterator[list[OutlineItem]]:
    """Yield each prefix of the lines. A summarized model has its columns' contributions instead."""
    items = _list_model_items(context)
    for stop in range(1, len(items)):
        if not items[stop - 1].is_heading:
            hidden_lines = format_count(sum(not item.is_heading for item in items[stop:]), "line")
            yield [*items[:stop], OutlineItem(0, "…", f"{hidden_lines} not shown")]
    yield items


def list_point_blocks(context: ReportContext) -> list[list[str]]:
    """Return the wrapped text lines under each heading of a point model's outline."""
    blocks: list[list[str]] = []
    for item in _list_model_items(context):
        if item.is_heading or not blocks:
            blocks.append([])
        text = f"{item.text}  [{item.value}]" if item.value else item.text
        blocks[-1] += wrap_text(text, _BLOCK_LINE_LENGTH)
    return blocks


def list_title_lines(context: ReportContext) -> list[str]:
    """Return the wrapped title, the lines that turn a score into a decision, and the notices."""
    texts = [context.title, *context.decision_lines, *context.audit.notices]
    if context.points and context.abstention:
        texts.append(context.abstention)
    return [line for text in texts for line in wrap_text(text, _BLOCK_LINE_LENGTH)]


def format_line_test(line: PointLine) -> str:
    return f"{line.keyword} {' AND '.join(line.conditions)}".strip()


def format_line_points(line: PointLine, max_class_count: int | None = None) -> str:
    """Return the points or, with a score per class, those of the largest magnitude."""
    if len(line.rule.points) == 1:
        return format_points(line.rule.points[0])
    largest = sorted(line.class_points, key=lambda pair: -abs(pair[1]))[:max_class_count]
    pairs = (pair for pair in line.class_points if pair in largest)
    texts = [f"{format_display_text(label)} {points:+}" for label, points in pairs]
    if omitted_count := len(line.class_points) - len(largest):
        texts.append(f"{omitted_count} smaller")
    return ", ".join(texts) or "0"


def format_points(points: int) -> str:
    return f"{points:+}" if points else "0"


def _list_model_items(context: ReportContext) -> list[OutlineItem]:
    view = context.points
    assert view is not None
    items = _iter_contribution_items(context) if view.is_summarized else _iter_point_items(view)
    return [*_iter_override_items(context), *items]


def _iter_override_items(context: ReportContext) -> Iterator[OutlineItem]:
    ruleset = context.ruleset

    def format_test(rule: PolicyRule | Rule) -> str:
        return f"{rule.id}: {' AND '.join(context.formatter.format_rule(rule)) or 'always'}"

    if ruleset.policy:
        yield OutlineItem(0, "Policy: the first match gives the action", is_heading=True)
    for policy_rule in ruleset.policy:
        yield OutlineItem(1, format_test(policy_rule), format_display_text(policy_rule.action))
    if ruleset.rules:
        yield OutlineItem(0, "The first match overrides the class", is_heading=True)
    for rule in ruleset.rules:
        outcomes = [rule.label, rule.action] if rule.action else [rule.label]
        value = ", ".join(map(format_display_text, outcomes))
        yield OutlineItem(1, format_test(rule), value, get_class_color(rule.label, ruleset.classes))


def _iter_point_items(view: PointsView) -> Iterator[OutlineItem]:
    ruleset = view.ruleset
    for name, lines, information_value in view.sections:
        if name is not None or len(ruleset.all_rules) > len(lines):
            title = "Every match counts" if name is None else format_display_text(name)
            value = "" if information_value is None else f"IV {information_value:.2f}"
            yield OutlineItem(0, title, value, is_heading=True)
        for line in lines:
            item = OutlineItem(
                0,
                f"{line.rule.id}: {format_line_test(line)}",
                format_line_points(line, _MAX_CLASS_COUNT),
            )
            if view.has_single_score:
                [points] = line.rule.points
                label = ruleset.classes[ruleset.positive_index ^ (points >= 0)]
                color = get_class_color(label, ruleset.classes)
                item = item._replace(color=color, bar=points / view.max_points)
            yield item


def _iter_contribution_items(context: ReportContext) -> Iterator[OutlineItem]:
    max_gain = max((item.gain or 0.0 for item in context.influences), default=0.0)
    title = "Contribution to the points" if max_gain else "Rules that test each column"
    yield OutlineItem(0, title, is_heading=True)
    for column, rule_count, _, gain in context.influences:
        name = format_display_text(column.name)
        if max_gain:
            yield OutlineItem(0, name, format_percent(gain), _BAR_COLOR, (gain or 0) / max_gain)
        else:
            yield OutlineItem(0, name, f"{rule_count:,}")
