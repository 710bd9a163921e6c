"""Compute a left-to-right layout of the display tree, for SVG."""

from collections.abc import Iterator
from dataclasses import dataclass

from wcwidth import wcswidth, wrap

from id3gen.reports.display_tree import DisplayTree
from id3gen.reports.formatting import format_leaf_prediction, format_node_counts

_LINE_HEIGHT, _DESCENT = 16, 4
_PADDING = 8
_MARGIN = 16
# The font is monospaced, so text width can be computed without the viewer's font metrics.
CHARACTER_WIDTH = 7.3
_MAX_LINE_LENGTH = 34
_HORIZONTAL_SPACING, _VERTICAL_SPACING = 32, 10


@dataclass
class NodeBox:
    """The text lines and the rectangle of one node."""

    test: list[str]
    outcome: list[str]
    rows: list[str]
    x: int = 0
    y: int = 0
    width: int = 0

    @property
    def lines(self) -> list[str]:
        return self.test + self.outcome + self.rows

    @property
    def height(self) -> int:
        return len(self.lines) * _LINE_HEIGHT + 2 * _PADDING

    @property
    def middle(self) -> int:
        """The y coordinate of the center."""
        return self.y + self.height // 2

    def placed_lines(self) -> Iterator[tuple[str, int, int, str]]:
        """Yield (line, x, y, part name) for each line, with coordinates relative to the box."""
        parts = {"test": self.test, "outcome": self.outcome, "rows": self.rows}
        line_parts = [(line, part) for part, lines in parts.items() for line in lines]
        for line_number, (line, part) in enumerate(line_parts, 1):
            yield line, _PADDING, _PADDING + line_number * _LINE_HEIGHT - _DESCENT, part


@dataclass(frozen=True)
class TreeLayout:
    boxes: list[NodeBox]
    """One per node, in the order of `DisplayTree.nodes`."""
    width: int
    height: int


def lay_out_tree(tree: DisplayTree) -> TreeLayout:
    """Stack the leaves vertically, and center each parent between its first and last child."""
    boxes = [
        NodeBox(
            wrap_text(f"{node.lead} {node.text}".strip()),
            [] if children else wrap_text(format_leaf_prediction(node)),
            wrap_text(format_node_counts(tree, node)),
        )
        for node, children in zip(tree.nodes, tree.children, strict=True)
    ]
    boxes[0].rows += wrap_text(tree.abstention or "")
    level_widths = [0] * (tree.depth + 1)
    for node, box in zip(tree.nodes, boxes, strict=True):
        width = round(max(map(wcswidth, box.lines)) * CHARACTER_WIDTH) + 2 * _PADDING
        level_widths[node.depth] = max(level_widths[node.depth], width)
    for node, box in zip(tree.nodes, boxes, strict=True):
        box.x = _MARGIN + sum(level_widths[: node.depth]) + _HORIZONTAL_SPACING * node.depth
        box.width = level_widths[node.depth]
    height = _lay_out_subtree(tree, boxes, 0, _MARGIN) - _VERTICAL_SPACING + _MARGIN
    return TreeLayout(
        boxes, 2 * _MARGIN + sum(level_widths) + _HORIZONTAL_SPACING * tree.depth, height
    )


def wrap_text(text: str, line_length: int = _MAX_LINE_LENGTH) -> list[str]:
    # Most texts fit on one line, and `wrap` would take most of the layout's time to find that.
    if len(text) <= line_length and text.isascii() and text.isprintable():
        return [text] if text else []
    return wrap(text, line_length)


def _lay_out_subtree(tree: DisplayTree, boxes: list[NodeBox], index: int, top: int) -> int:
    """Set `y` in the subtree at `index`, starting at `top`, and return the next subtree's top."""
    box, children, bottom = boxes[index], tree.children[index], top
    for child in children:
        bottom = _lay_out_subtree(tree, boxes, child, bottom)
    center = (boxes[children[0]].middle + boxes[children[-1]].middle) // 2 if children else top
    box.y = max(top, center - box.height // 2)
    return max(bottom, box.y + box.height + _VERTICAL_SPACING)
