"""Write a rule set as `.rules` text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

from wcwidth import wcswidth

from id3gen.rules.columns import Column
from id3gen.rules.directives import (
    format_cutoff_test,
    format_prediction,
    format_scale,
    iter_reason_lines,
)
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.format_versions import compute_format_version
from id3gen.rules.formatting import (
    format_class_counts,
    format_label,
    format_name,
    format_points,
    format_rule_counts,
    format_value,
    format_value_list,
    quote_text,
)
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.record_syntax import format_training_record, iter_baseline_lines
from id3gen.rules.ruleset import AnyRule, PointModel, PointRule, PolicyRule, Rule, RuleSet
from id3gen.rules.text_matching import NULL_SPELLINGS

type TokenType = Literal["header", "id", "keyword", "outcome", "counts", "comment"]
type Highlighter = Callable[[TokenType, str], str]
type _TextSpan = tuple[TokenType | None, str]
type _RuleLineField = list[_TextSpan]

# A wider field is excluded from alignment, so that one long rule does not pad all other lines.
_MAX_ALIGNED_WIDTH = 100


def skip_highlighting(_token_type: TokenType, text: str) -> str:
    return text


def format_rules(ruleset: RuleSet, highlight: Highlighter = skip_highlighting) -> str:
    """Return the text of the file. Color codes that `highlight` adds do not affect alignment."""
    formatter = ConditionFormatter(ruleset)
    lines = [highlight("comment", _format_comment(comment)) for comment in ruleset.comments]
    lines += [highlight("header", line) for line in _iter_header_lines(ruleset, formatter)]
    points = ruleset.points
    sections = [
        lines,
        _format_rule_list(ruleset, ruleset.policy, formatter, highlight),
        _format_rule_list(ruleset, ruleset.rules, formatter, highlight),
        list(_iter_point_lines(ruleset, points, formatter, highlight)) if points else [],
        list(_iter_decision_lines(ruleset, highlight)),
        list(_iter_list_lines(formatter, highlight)),
        [highlight("counts", f"BASELINE {line}") for line in iter_baseline_lines(ruleset)],
    ]
    return "\n\n".join("\n".join(section) for section in sections if section) + "\n"


def format_rule_body(ruleset: RuleSet, rule: AnyRule, formatter: ConditionFormatter) -> str:
    """Return the line of `rule` without its id, counts or alignment."""
    conditions = formatter.format_rule(rule)
    _, antecedent, outcome, _ = _build_rule_fields(ruleset, rule, conditions, has_siblings=False)
    return " ".join("".join(text for _, text in field).strip() for field in (antecedent, outcome))


def iter_statement_lines(ruleset: RuleSet, formatter: ConditionFormatter) -> Iterator[str]:
    """Yield the lines other than rules, the bounds of a group, and the comments of no LIST."""
    yield from _iter_header_lines(ruleset, formatter)
    yield from _iter_decision_lines(ruleset, skip_highlighting)
    yield from _iter_list_lines(formatter, skip_highlighting)
    yield from (f"BASELINE {line}" for line in iter_baseline_lines(ruleset))


def _format_comment(comment: str) -> str:
    return f"# {comment}".rstrip()


def _iter_list_lines(formatter: ConditionFormatter, highlight: Highlighter) -> Iterator[str]:
    for definition in formatter.definitions:
        yield from (highlight("comment", _format_comment(text)) for text in definition.comments)
        yield highlight("header", f"LIST {definition.name}: {definition.values_text}")


def _iter_header_lines(ruleset: RuleSet, formatter: ConditionFormatter) -> Iterator[str]:
    # JSON has no named lists, so they are no part of `compute_format_version`.
    yield f"FORMAT {2 if formatter.definitions else compute_format_version(ruleset)}"
    suffix = " as trained" if ruleset.as_trained else ""
    yield f"FINGERPRINT {compute_fingerprint(ruleset)}{suffix}"
    if ruleset.training:
        yield f"TRAINED {format_training_record(ruleset.training)}"
    classes = ", ".join(map(format_label, ruleset.classes))
    yield f"TARGET {format_name(ruleset.target)}{classes and ': '}{classes}"
    if ruleset.positive is not None:
        yield f"POSITIVE {format_label(ruleset.positive)}"
    allows_format_2 = compute_format_version(ruleset) > 1
    for column in ruleset.columns:
        yield f"COLUMN {format_name(column.name)}: {format_column(column, allows_format_2)}"
    if ruleset.ordered:
        yield "ORDERED"
    if not ruleset.is_smoothed:
        yield "PROBABILITIES unsmoothed"
    yield from (f"REASON {line}" for line in iter_reason_lines(ruleset))
    if points := ruleset.points:
        counts = f"  [{format_class_counts(ruleset, points.counts)}]" if points.counts else ""
        yield f"SCORE {format_scale(points.scale)}{counts}"


def format_column(column: Column, allows_format_2: bool = True) -> str:
    """Return the part of a COLUMN line after the colon."""
    categories = f" {format_value_list(column, column.categories)}" if column.categories else ""
    clauses = [("ordered" if column.is_ordinal else column.data_type) + categories]
    if column.written_as:
        clauses.append(f"written as {' or '.join(map(quote_text, column.written_as))}")
    if column.codes:
        clauses.append(f"codes {format_value_list(column, column.codes)}")
    if column.monotone:
        clauses.append(column.monotone)
    spellings = column.spellings
    others = tuple(
        pair for pair in spellings if pair[1] is not None or pair[0] not in NULL_SPELLINGS
    )
    if (
        allows_format_2
        and others != spellings
        and replace(column, spellings=others).add_null_markers() == column
    ):
        clauses.append("null markers mean missing")
        spellings = others
    for spelling, value in spellings:
        value_text = "missing" if value is None else format_value(column, value)
        clauses.append(f"{quote_text(spelling)} means {value_text}")
    if column.missing_as is not None and column.missing_as != column.unseen_as:
        clauses.append(f"missing counts as {format_value(column, column.missing_as)}")
    if column.unseen_as is not None:
        prefix = "missing or " if column.missing_as == column.unseen_as else ""
        clauses.append(f"{prefix}anything else counts as {format_value(column, column.unseen_as)}")
    if column.abstains:
        causes = {"missing": column.abstains_on_missing, "anything else": column.abstains_on_unseen}
        clauses.append(f"{' or '.join(filter(causes.get, causes))} gets no class")
    return ", ".join(clauses)


def _format_rule_list(
    ruleset: RuleSet,
    rules: Sequence[AnyRule],
    formatter: ConditionFormatter,
    highlight: Highlighter,
) -> list[str]:
    rows = [
        _build_rule_fields(ruleset, rule, formatter.format_rule(rule), len(rules) > 1)
        for rule in rules
    ]
    return list(_iter_rule_blocks(rules, rows, highlight))


def _iter_point_lines(
    ruleset: RuleSet, model: PointModel, formatter: ConditionFormatter, highlight: Highlighter
) -> Iterator[str]:
    """Align each group on its own, and each run of single rules, with a blank line between."""
    sections: list[tuple[str | None, list[PointRule]]] = []
    for group in model.groups:
        if group.name is not None or not sections or sections[-1][0] is not None:
            sections.append((group.name, []))
        sections[-1][1].extend(group.rules)
    for index, (name, rules) in enumerate(sections):
        if index:
            yield ""
        if name is not None:
            yield highlight("keyword", "GROUP ") + format_name(name)
        points_width = max(len(f"{points:+}") for rule in rules for points in rule.points)
        has_siblings = name is not None and len(rules) > 1
        rows = [
            _build_rule_fields(
                ruleset, rule, formatter.format_rule(rule), has_siblings, points_width
            )
            for rule in rules
        ]
        yield from _iter_rule_blocks(rules, rows, highlight)
        if name is not None and (index + 1 == len(sections) or sections[index + 1][0] is None):
            yield highlight("keyword", "END GROUP")


def _iter_decision_lines(ruleset: RuleSet, highlight: Highlighter) -> Iterator[str]:
    if ruleset.points:
        yield highlight("keyword", "PREDICT ") + format_prediction(ruleset)
    rows: list[list[_RuleLineField]] = [
        [
            [("keyword", "ACTION "), ("outcome", format_label(cutoff.action))],
            [(None, format_cutoff_test(cutoff))],
        ]
        for cutoff in ruleset.cutoffs
    ]
    yield from _iter_aligned_lines(rows, highlight)


def _iter_rule_blocks(
    rules: Sequence[AnyRule], rows: list[list[_RuleLineField]], highlight: Highlighter
) -> Iterator[str]:
    """Yield one string per rule: its comment lines, then its aligned line."""
    for rule, line in zip(rules, _iter_aligned_lines(rows, highlight), strict=True):
        comments = (highlight("comment", _format_comment(comment)) for comment in rule.comments)
        yield "\n".join([*comments, line])


def _iter_aligned_lines(rows: list[list[_RuleLineField]], highlight: Highlighter) -> Iterator[str]:
    widths = [
        max(
            (width for width in map(_measure_width, fields) if width <= _MAX_ALIGNED_WIDTH),
            default=0,
        )
        for fields in zip(*rows, strict=True)
    ]
    for fields in rows:
        yield " ".join(
            "".join(
                highlight(token_type, text) if token_type else text for token_type, text in field
            )
            + " " * (width - _measure_width(field))
            for field, width in zip(fields, widths, strict=True)
        ).rstrip()


def _measure_width(field: _RuleLineField) -> int:
    text = "".join(text for _, text in field)
    return len(text) if text.isascii() else wcswidth(text)


def _build_rule_fields(
    ruleset: RuleSet,
    rule: AnyRule,
    conditions: list[str],
    has_siblings: bool,
    points_width: int = 0,
) -> list[_RuleLineField]:
    """Return the aligned fields of a rule's line: id, antecedent, outcome and counts."""
    antecedent: _RuleLineField = []
    for text in conditions:
        antecedent += [("keyword", " AND " if antecedent else "IF "), (None, text)]
    outcome = _build_outcome_field(ruleset, rule, points_width)
    if antecedent or has_siblings or isinstance(rule, PointRule):
        outcome.insert(0, ("keyword", "THEN " if antecedent else "     "))
    if rule.reason is not None:
        outcome += [("keyword", " BECAUSE "), (None, quote_text(rule.reason))]
    counts: _RuleLineField = []
    if rule.counts and isinstance(rule, Rule):
        counts.append(("counts", f" [{format_rule_counts(ruleset, rule)}]"))
    elif rule.counts:
        counts.append(("counts", f" [{format_class_counts(ruleset, rule.counts)}]"))
    antecedent = antecedent or [("keyword", "ELSE" if has_siblings else "ALWAYS")]
    return [[("id", f"{rule.id}:")], antecedent, outcome, counts]


def _build_outcome_field(ruleset: RuleSet, rule: AnyRule, points_width: int) -> _RuleLineField:
    if isinstance(rule, PointRule):
        text = format_points(ruleset, rule.points)
        return [(None, " " * (points_width - text.index(" "))), ("outcome", text)]
    if isinstance(rule, PolicyRule):
        return [("keyword", "ACTION "), ("outcome", format_label(rule.action))]
    field: _RuleLineField = [
        (None, f"{format_name(ruleset.target)} = "),
        ("outcome", format_label(rule.label)),
    ]
    if rule.action is not None:
        field += [("keyword", ", ACTION "), ("outcome", format_label(rule.action))]
    return field
