"""Lay out the SVG report, so that it fits a 16:9 slide at a readable size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from wcwidth import wcswidth

from id3gen.reports.context import ReportContext
from id3gen.reports.formatting import (
    format_display_text,
    get_class_color,
)
from id3gen.reports.outline import OutlineItem, iter_point_outlines, iter_tree_outlines
from id3gen.reports.tree_layout import CHARACTER_WIDTH, TreeLayout, lay_out_tree, wrap_text
from id3gen.rules.ruleset import Label

MAX_WIDTH, MAX_HEIGHT = 1440, 810
_MARGIN, _LINE_HEIGHT, _INDENT, _COLUMN_SPACING = 16, 17, 12, 28
_SWATCH_WIDTH, _BAR_WIDTH = 14, 64
_MAX_COLUMN_COUNT, _MAX_INDENT_DEPTH = 3, 12
_MAX_LEGEND_SIZE, _MAX_BOX_COUNT, _MAX_ITEM_LINE_COUNT, _MAX_HEADER_LINE_COUNT = 24, 60, 8, 16
_MIN_HEADER_WIDTH = 640


class SlideText(NamedTuple):
    text: str
    x: float
    y: int
    """The baseline."""
    style: str = "plain"
    """One of title, bold, plain and note."""


class SlideRectangle(NamedTuple):
    x: float
    y: int
    width: float
    height: int
    color: str


@dataclass
class Slide:
    width: int
    height: int
    texts: list[SlideText]
    rectangles: list[SlideRectangle]
    tree_layout: TreeLayout | None = None
    """If present, the tree is drawn as boxes, below `tree_top`."""
    tree_top: int = 0


class _Cell(NamedTuple):
    """An outline item, wrapped to the width of a column."""

    item: OutlineItem
    text_lines: list[str]
    value_lines: list[str]

    @property
    def line_count(self) -> int:
        return max(len(self.text_lines), len(self.value_lines), 1)


def lay_out_slide(context: ReportContext) -> Slide:
    """Draw a small tree as boxes, and anything else as an outline in up to three columns."""
    if context.points is None and len(context.tree.nodes) <= _MAX_BOX_COUNT:
        layout = lay_out_tree(context.tree)
        slide = _lay_out_header(context, max(layout.width, _MIN_HEADER_WIDTH), [])
        if layout.width <= MAX_WIDTH and slide.height + layout.height <= MAX_HEIGHT:
            slide.tree_layout, slide.tree_top = layout, slide.height
            slide.height += layout.height
            return slide
    notes = [context.abstention or ""]
    line_capacity = _count_free_lines(_lay_out_header(context, MAX_WIDTH, notes))
    outlines = iter_point_outlines(context) if context.points else iter_tree_outlines(context.tree)
    columns: list[list[_Cell]] = [[]]
    for items in outlines:
        if not (fitted_columns := _fit_columns(items, line_capacity)):
            break
        columns = fitted_columns
    cell_widths = [_measure_cell(cell) + _MARGIN for column in columns for cell in column]
    column_width = min(_get_column_width(len(columns)), max(cell_widths, default=0))
    width = round(len(columns) * (column_width + _COLUMN_SPACING)) - _COLUMN_SPACING + 2 * _MARGIN
    # The header wraps to the width of the columns, if that leaves them room.
    slide = _lay_out_header(context, max(width, _MIN_HEADER_WIDTH), notes)
    if _count_free_lines(slide) < max(sum(cell.line_count for cell in item) for item in columns):
        slide = _lay_out_header(context, MAX_WIDTH, notes)
    _append_columns(slide, columns, column_width)
    return slide


def _count_free_lines(slide: Slide) -> int:
    return (MAX_HEIGHT - slide.height - 2 * _MARGIN) // _LINE_HEIGHT


def _lay_out_header(context: ReportContext, width: int, extra_notes: list[str]) -> Slide:
    ruleset, slide = context.ruleset, Slide(width, _MARGIN, [], [])
    line_length = int((width - 2 * _MARGIN) / CHARACTER_WIDTH)
    for line in _wrap_bounded(context.title, line_length * 2 // 3, 2):
        slide.height += 22
        slide.texts.append(SlideText(line, _MARGIN, slide.height - 6, "title"))
    status = context.audit.status.label
    notes = [
        f"{context.size}, {status}. Fingerprint {context.fingerprint}.",
        "A leaf shows its rule, its class, and how many of its counted rows have that class."
        * bool(ruleset.probabilities),
        *extra_notes,
        *context.decision_lines,
        *context.audit.notices,
    ]
    lines = (line for note in notes for line in _wrap_bounded(note, line_length, 4))
    for line in islice(lines, _MAX_HEADER_LINE_COUNT):
        slide.height += _LINE_HEIGHT
        slide.texts.append(SlideText(line, _MARGIN, slide.height - 4, "note"))
    x: float = width
    for text, color in _iter_legend_entries(context):
        [line] = _wrap_bounded(text, 32, 1) or [""]
        entry_width = _SWATCH_WIDTH + _measure_text(line)
        if x + entry_width > width - _MARGIN:
            x, slide.height = _MARGIN, slide.height + _LINE_HEIGHT
        slide.rectangles.append(SlideRectangle(x, slide.height - 13, 10, 10, color))
        slide.texts.append(SlideText(line, x + _SWATCH_WIDTH, slide.height - 4))
        x += entry_width + _MARGIN
    return slide


def _iter_legend_entries(context: ReportContext) -> Iterator[tuple[str, str]]:
    ruleset = context.ruleset
    labels: Sequence[Label] = ()
    if context.points is None:
        predicted_labels = {rule.label for rule in ruleset.rules}
        labels = [label for label in ruleset.classes if label in predicted_labels]
    elif context.points.has_single_score and not context.points.is_summarized:
        for label in ruleset.classes:
            yield f"toward {format_display_text(label)}", get_class_color(label, ruleset.classes)
    for label in labels[:_MAX_LEGEND_SIZE]:
        yield format_display_text(label), get_class_color(label, ruleset.classes)


def _get_column_width(column_count: int) -> float:
    return (MAX_WIDTH - 2 * _MARGIN + _COLUMN_SPACING) / column_count - _COLUMN_SPACING


def _fit_columns(items: Sequence[OutlineItem], line_capacity: int) -> list[list[_Cell]] | None:
    """Return `items` in the fewest columns of `line_capacity` lines, or None if they overflow."""
    for column_count in range(1, _MAX_COLUMN_COUNT + 1):
        cells = [_wrap_item(item, _get_column_width(column_count)) for item in items]
        # The shortest columns that fit are balanced.
        min_capacity = sum(cell.line_count for cell in cells) // column_count
        for capacity in range(min_capacity, line_capacity + 1):
            if len(columns := _break_columns(cells, capacity)) <= column_count:
                return columns + [[]] * (column_count - len(columns))
    return None


def _break_columns(cells: Sequence[_Cell], capacity: int) -> list[list[_Cell]]:
    columns: list[list[_Cell]] = [[]]
    line_count = 0
    for cell in cells:
        # A heading stays with the line below it.
        if line_count + cell.line_count + cell.item.is_heading > capacity:
            columns.append([])
            line_count = 0
        columns[-1].append(cell)
        line_count += cell.line_count
    return columns


def _wrap_item(item: OutlineItem, column_width: float) -> _Cell:
    width = column_width - _get_indent(item) - _get_graphic_width(item)
    length = int(width / CHARACTER_WIDTH) - 2
    value_lines = _wrap_bounded(item.value, length * 3 // 5, _MAX_ITEM_LINE_COUNT)
    text_length = length - max(map(wcswidth, value_lines), default=0)
    return _Cell(item, _wrap_bounded(item.text, text_length, _MAX_ITEM_LINE_COUNT), value_lines)


def _append_columns(slide: Slide, columns: Sequence[Sequence[_Cell]], width: float) -> None:
    top = slide.height + _MARGIN
    for column_index, column in enumerate(columns):
        left, y = _MARGIN + column_index * (width + _COLUMN_SPACING), top
        for cell in column:
            _append_cell(slide, cell, left, y, width)
            y += cell.line_count * _LINE_HEIGHT
        slide.height = max(slide.height, y + _MARGIN)


def _append_cell(slide: Slide, cell: _Cell, left: float, top: int, width: float) -> None:
    item, height = cell.item, cell.line_count * _LINE_HEIGHT
    x, right = left + _get_indent(item), left + width - _get_graphic_width(item)
    slide.rectangles += (
        SlideRectangle(left + depth * _INDENT + 3, top, 1, height, "#c4cbd6")
        for depth in range(min(item.depth, _MAX_INDENT_DEPTH))
    )
    if item.is_heading:
        slide.rectangles.append(SlideRectangle(x, top, left + width - x, height, "#eceef2"))
    elif item.value:
        slide.rectangles.append(SlideRectangle(x, top + height - 1, left + width - x, 1, "#eceef2"))
    if item.bar is not None and item.color:
        length = abs(item.bar) * (_BAR_WIDTH / 2 - 4)
        center = right + _BAR_WIDTH / 2
        start = center - length if item.bar < 0 else center
        slide.rectangles.append(SlideRectangle(start, top + 4, length, 9, item.color))
    elif item.color:
        slide.rectangles.append(SlideRectangle(right + 4, top + 3, 10, 10, item.color))
    for index, line in enumerate(cell.text_lines):
        style = "bold" if item.is_heading else "plain"
        slide.texts.append(SlideText(line, x, top + index * _LINE_HEIGHT + 13, style))
    for index, line in enumerate(cell.value_lines):
        style = "bold" if item.color else "note"
        y = top + index * _LINE_HEIGHT + 13
        slide.texts.append(SlideText(line, right - _measure_text(line), y, style))


def _get_indent(item: OutlineItem) -> int:
    return min(item.depth, _MAX_INDENT_DEPTH) * _INDENT


def _get_graphic_width(item: OutlineItem) -> int:
    return _SWATCH_WIDTH if item.bar is None else _BAR_WIDTH


def _measure_text(text: str) -> float:
    return wcswidth(text) * CHARACTER_WIDTH


def _measure_cell(cell: _Cell) -> float:
    text_widths = (max(map(_measure_text, lines), default=0) for lines in cell[1:])
    return _get_indent(cell.item) + sum(text_widths) + _get_graphic_width(cell.item)


@lru_cache(maxsize=2**10)
def _wrap_bounded(text: str, line_length: int, max_line_count: int) -> list[str]:
    lines = wrap_text(text[: 2 * line_length * max_line_count], line_length)
    if len(lines) > max_line_count:
        lines[max_line_count - 1 :] = [lines[max_line_count - 1][:-1] + "…"]
    return lines
