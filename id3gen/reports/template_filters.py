"""The Jinja environment for reports, with the filters that escape user-supplied text."""

import re
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, select_autoescape

from id3gen.analysis.check_result import format_example
from id3gen.base.text_format import format_count, format_number, format_percent
from id3gen.emit.jinja_environment import create_environment
from id3gen.evaluation.report_tables import format_interval, format_ratio
from id3gen.reports import formatting, outline
from id3gen.reports.charts import create_chart
from id3gen.reports.slide_layout import lay_out_slide
from id3gen.reports.tree_layout import lay_out_tree
from id3gen.rules.text_writer import format_column

_PLAIN_WORD_PATTERN = re.compile(r"\(?(?:[A-Za-z0-9]|[.,](?=[0-9])|-(?=[a-z]))+%?\)?|=")


def create_report_environment(templates: Path | None = None) -> Environment:
    """Return an environment that autoescapes HTML and SVG templates.

    Markdown templates escape with the filters `code`, `cell`, `words` and `prose`; DOT with `dot`.
    Users' templates depend on the names of the filters and globals, so those must not change.
    """
    environment = create_environment(templates).overlay(
        autoescape=select_autoescape(["html.j2", "svg.j2"])
    )
    environment.filters = environment.filters | {
        "cell": format_markdown_cell,
        "code": format_markdown_code,
        "column_text": format_column,
        "counted": format_count,
        "dot": format_dot_label,
        "example_text": format_example,
        "interval": format_interval,
        "line_points": outline.format_line_points,
        "line_test": outline.format_line_test,
        "points": outline.format_points,
        "prose": format_markdown_prose,
        "percent": format_percent,
        "ratio": format_ratio,
        "rows": format_number,
        "shown": formatting.format_display_text,
        "words": format_markdown_text,
    }
    environment.globals = environment.globals | {
        "colour": formatting.get_class_color,
        "create_chart": create_chart,
        "list_point_blocks": outline.list_point_blocks,
        "list_title_lines": outline.list_title_lines,
        "lay_out_slide": lay_out_slide,
        "draw": lay_out_tree,
        "leading_gains": formatting.select_top_gains,
        "mix_text": formatting.format_class_counts,
        "outcome_text": formatting.format_leaf_prediction,
        "rows_text": formatting.format_node_counts,
    }
    return environment


def format_markdown_code(text: str) -> str:
    """Return `text` as a code span, where code hosts render no links, mentions or emoji."""
    text = formatting.format_display_text(text) if text else '""'
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return fence + padding + text + padding + fence


def format_markdown_cell(text: str) -> str:
    """Return a code span for a table cell. Cells are split at `|` before spans are parsed."""
    return format_markdown_code(text).replace("|", r"\|")


def format_markdown_text(text: str) -> str:
    """Return `text` for a table cell: unchanged if it cannot be markup, else as a code span."""
    is_plain_text = re.fullmatch(r"(?:[A-Za-z0-9 ,;%]|\.(?=\d))+", text)
    return text if is_plain_text else format_markdown_cell(text)


def format_markdown_prose(text: str) -> str:
    """Return a sentence in which each word that could be markup or a link is a code span."""

    def format_word(match: re.Match[str]) -> str:
        word = match["word"]
        is_plain_text = _PLAIN_WORD_PATTERN.fullmatch(word)
        return (word if is_plain_text else format_markdown_code(word)) + match["punctuation"]

    return re.sub(r"(?P<word>[^ ]+?)(?P<punctuation>[.,;:]?)(?= |\Z)", format_word, text)


def format_dot_label(lines: str | Sequence[str]) -> str:
    """Return `lines` as a quoted DOT label.

    Graphviz interprets backslash escapes and HTML entities in a label. It also limits the length
    of a string, so each line is a separate string.
    """
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    if isinstance(lines, str):
        return f'"{lines.translate(escapes)}"'
    return " + ".join(f'"{line.translate(escapes)}\\l"' for line in lines)
