"""The sheet names, column titles and cell syntax that the workbook's writer and reader share."""

import json
import re
from contextlib import suppress
from unicodedata import is_normalized

from id3gen.reports.formatting import format_display_text
from id3gen.rules.columns import Column
from id3gen.rules.formatting import format_name, quote_text
from id3gen.rules.ruleset import Label

RULES_SHEET, COLUMNS_SHEET, DECLARATIONS_SHEET = "Rules", "Columns", "Declarations"
ANY_VALUE = "-"

RULE_TITLE_PATTERN = re.compile(
    r"rule|group|condition|action|points(?: for (?P<label>.+))?|reason|comments|counts|test order",
    re.IGNORECASE,
)
"""Matches the titles of the columns that are parts of a rule, other than inputs and the target."""
FIGURE_TITLE_PATTERN = re.compile(
    r"support \(.*\)|fraction|precision|95% from|95% to|rate of .+|lift|warning|rows"
    r"|weight of evidence|information value|group information value",
    re.IGNORECASE,
)
"""Matches the titles of the computed columns, which the reader skips."""
BARE_LABEL_PATTERN = re.compile(r"-?\d+(?:\.\d+)?|true|false", re.IGNORECASE | re.ASCII)
"""Matches a class cell that is a number or a boolean."""

_STRING = r"""(?:"(?:[^"\\]|\\.)*+"|(?<![^\s(,=<>])'(?:[^']|'')*+'|“[^”]*+”)"""
_OPERATOR = r"(?:[<>=!≤≥≠]|(?:IS|IN|NOT\s+IN|BETWEEN)(?=[\s(]))"
_STRING_PATTERN = re.compile(_STRING)
_OPERATOR_PATTERN = re.compile(rf"(?:[<>=!≤≥≠]|\s{_OPERATOR})", re.IGNORECASE)
_OMITTED_NAME_PATTERN = re.compile(
    rf"(?P<string>{_STRING})|(?:^|\s(?:AND|OR)\s)[\s(]*+(?={_OPERATOR})", re.IGNORECASE
)
_NAME_LIST_PATTERN = re.compile(r'\s*+("(?:[^"\\]|\\.)*+"|[^,]+)')


def format_text_cell(text: Label) -> str:
    """Return `text` as it is, or quoted if `parse_text_cell` would not return it otherwise."""
    if isinstance(text, str) and (
        text in ("", ANY_VALUE) or text.startswith('"') or not is_normalized("NFC", text)
    ):
        return quote_text(text)
    return format_display_text(text)


def parse_text_cell(cell: str) -> str:
    if cell.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(cell))
    return cell


def format_name_title(name: str) -> str:
    """Return the title of an input or the target, quoted if it is another column's title."""
    is_reserved = RULE_TITLE_PATTERN.fullmatch(name) or FIGURE_TITLE_PATTERN.fullmatch(name)
    return quote_text(name) if is_reserved else format_text_cell(name)


def format_condition_cell(column: Column, text: str | None) -> str:
    """Return the condition `text` without a leading column name. An equality is its value alone.

    A leading `=` would start a formula when the cell is copied to another program, or retyped.
    """
    if text is None:
        return ANY_VALUE
    return text.removeprefix(f"{format_name(column.name)} ").removeprefix("= ")


def is_bare_value(cell: str) -> bool:
    """Return whether `cell` has no operator outside quotes."""
    return not _OPERATOR_PATTERN.search(" " + _STRING_PATTERN.sub("x", cell))


def expand_condition_cell(name: str, cell: str) -> str:
    """Return `cell` in the rule language, with the column `name` wherever it is omitted."""
    name = format_name(name)
    if cell.upper() in ("MISSING", "NOT MISSING"):
        return f"{name} IS {cell}"
    if is_bare_value(cell):
        cell = f"= {cell}"
    return _OMITTED_NAME_PATTERN.sub(lambda match: match["string"] or f"{match[0]}{name} ", cell)


def parse_name_list(cell: str) -> list[str]:
    return [parse_text_cell(name.strip()) for name in _NAME_LIST_PATTERN.findall(cell)]
