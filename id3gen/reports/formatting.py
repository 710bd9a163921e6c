"""Text and colors that all report formats use for names, classes and metrics."""

from collections.abc import Sequence

from id3gen.base.text_format import format_count, format_number
from id3gen.learn.trace import TraceStep
from id3gen.reports.display_tree import DisplayNode, DisplayTree
from id3gen.rules.formatting import format_label, quote_text
from id3gen.rules.ruleset import Label

# The first few colors are distinguishable with the common types of color blindness.
# Reports never identify a class by color alone.
_CLASS_COLORS = (
    *("#e69f00", "#0072b2", "#b8447f", "#009e73", "#56b4e9", "#d55e00", "#6f58a8", "#8c6d31"),
    *("#9bb52f", "#44546a", "#f08fb0", "#1b7f8c", "#e8d233", "#8b1a1a", "#7fd1b9", "#b39ddb"),
    *("#2f5d1e", "#d9b38c", "#16306b", "#ff6f61"),
)
_NO_CLASS_COLOR = "#98a2b3"
_TOP_GAIN_COUNT = 10


def format_display_text(label: Label) -> str:
    """Return `label` as text, quoted as in a rule file if any of its characters is invisible."""
    if not isinstance(label, str):
        return format_label(label)
    return label if label.isprintable() and label == label.strip() else quote_text(label)


def get_class_color(label: Label | None, classes: Sequence[Label]) -> str:
    if label not in classes:
        return _NO_CLASS_COLOR
    return _CLASS_COLORS[classes.index(label) % len(_CLASS_COLORS)]


def format_class_counts(counts: Sequence[float], classes: Sequence[Label]) -> str:
    return ", ".join(
        f"{format_display_text(label)}: {format_number(count)}"
        for label, count in zip(classes, counts, strict=True)
        if count
    )


def format_leaf_prediction(leaf: DisplayNode) -> str:
    if leaf.label is None and leaf.action is None:
        return "no rule, so no class"
    outcomes = [] if leaf.label is None else [format_display_text(leaf.label)]
    if leaf.action is not None:
        outcomes.append(f"action {format_display_text(leaf.action)}")
    return f"{leaf.rule.id}: {', '.join(outcomes)}" if leaf.rule else outcomes[0]


def format_node_counts(tree: DisplayTree, node: DisplayNode) -> str:
    """Return the row count of `node`, or "<correct> of <total>" for a leaf that has rows."""
    if node.counts is None:
        return ""
    row_count = sum(node.counts)
    if node.label is None or not row_count:
        return format_count(row_count, "row")
    correct_count = node.counts[tree.classes.index(node.label)]
    return f"{format_number(correct_count)} of {format_number(row_count)}"


def select_top_gains(step: TraceStep) -> list[tuple[str, float]]:
    """Return the highest gains of `step`, and the split column's gain whatever its rank."""
    return [
        (name, gain)
        for rank, (name, gain) in enumerate(step.gains)
        if rank < _TOP_GAIN_COUNT or name == step.chosen
    ]
