"""Parse `.rules` text into a rule set."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple
from unicodedata import normalize

from lark import Token

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.rules.class_table import ClassTable
from id3gen.rules.column_parser import parse_column
from id3gen.rules.columns import Column
from id3gen.rules.condition_parser import ConditionParser
from id3gen.rules.directives import Directives
from id3gen.rules.fingerprint import drop_stale_metadata
from id3gen.rules.format_versions import check_format_version, find_format_2_column_feature
from id3gen.rules.grammar import create_parse_error, parse_statements
from id3gen.rules.imputation_overrides import resolve_imputation_overrides
from id3gen.rules.list_naming import find_custom_lists
from id3gen.rules.list_parser import ListTable, strip_comment
from id3gen.rules.literal_parser import SourceLiteral, parse_literal, parse_literal_list
from id3gen.rules.named_lists import NamedLists
from id3gen.rules.outcome_parser import ParsedOutcome, has_format_2_outcomes, parse_outcome
from id3gen.rules.point_parser import GroupKey, PointModelBuilder
from id3gen.rules.ruleset import AnyRule, Label, PointRule, PolicyRule, Rule, RuleSet
from id3gen.rules.shared_terms import parse_with_shared_terms
from id3gen.rules.validation import check_class_counts, check_rule_count, check_well_formed

_FORMAT_LINE_PATTERN = re.compile(
    r"^[^\S\n]*FORMAT[^\S\n]+(\d{1,9})\b", re.IGNORECASE | re.MULTILINE
)
_RULE_LINE_PATTERN = re.compile(
    r"^[^\S\n]*+(?:\w[\w.-]*+:[^\S\n]*+)?(?:IF|ELSE|ALWAYS)[\s(]", re.IGNORECASE | re.MULTILINE
)
_MIN_SHARING_RULE_COUNT = 100

_POINT_MODEL_REMEDY = (
    "To add points, write THEN -48 POINTS. To give an action, write THEN ACTION refer."
)


class _RuleNode(NamedTuple):
    """The children of the grammar's `rule` node, and the group that it is in."""

    id_token: Token | None
    antecedent: Any
    outcome: Any
    reason_token: Token | None
    counts: Any
    group_key: GroupKey

    @property
    def keyword_token(self) -> Token:
        token: Token = self.antecedent.children[0]
        return token

    @property
    def end_line(self) -> int:
        return int((self.reason_token or self.outcome.children[-1].children[-1]).line or 0)


def parse_rules(text: str, source: str = "<rules>", table_header: RuleSet | None = None) -> RuleSet:
    """Parse `text`. A syntax error names `source`, the line, the column and the expected input.

    `table_header` describes the training table of a policy. It supplies the target, classes and
    columns that `text` does not declare, and no other column is inferred.
    """
    # Normalize to NFC, as the table readers do. An escape such as \u0301 stays decomposed.
    text = re.sub(r"\r\r?\n|\r", "\n", normalize("NFC", text.removeprefix("\ufeff"))) + "\n"
    # Check the version before parsing, because a newer format may not match this grammar.
    format_version = None
    if version_match := _FORMAT_LINE_PATTERN.search(text):
        check_format_version(format_version := int(version_match[1]), source)
    # Counting the rules is much faster than parsing a file that has too many.
    rule_count = sum(1 for _ in _RULE_LINE_PATTERN.finditer(text))
    check_rule_count(rule_count, source)
    if rule_count >= _MIN_SHARING_RULE_COUNT:
        with suppress(Id3genError):  # Only the parse below can locate an error in a term.
            statements = parse_with_shared_terms(text, source)
            return _build_ruleset(*statements, source, format_version, table_header)
    return _build_ruleset(*parse_statements(text, source), source, format_version, table_header)


def _build_ruleset(
    statements: list[Any],
    comments: list[Token],
    source: str,
    format_version: int | None,
    table_header: RuleSet | None,
) -> RuleSet:
    builder = _RuleSetBuilder(
        source, format_version, ClassTable(source), Directives(source), ListTable(source)
    )
    try:
        builder.add_statements(statements)
        if table_header:
            builder.apply_table_header(table_header)
        ruleset = builder.build_ruleset(comments)
    except RecursionError:
        raise Id3genError(f"{source}: parentheses are nested too deeply.") from None
    check_well_formed(ruleset, builder.map_line_numbers())
    if ruleset.lists.definitions and find_custom_lists(ruleset):
        ruleset = replace(ruleset, as_trained=False)  # Retraining would discard the names.
    return drop_stale_metadata(resolve_imputation_overrides(ruleset), builder.fingerprint)


@dataclass
class _RuleSetBuilder:
    source: str
    format_version: int | None
    """None if the file has no FORMAT line."""
    classes: ClassTable
    directives: Directives
    list_table: ListTable
    target: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)
    positive: SourceLiteral | None = None
    fingerprint: str | None = None
    as_trained: bool = False
    header_line_numbers: dict[str, int] = field(default_factory=dict)
    """By header keyword, in lower case, the last line on which it occurs."""
    rule_nodes: list[_RuleNode] = field(default_factory=list)
    table_header: RuleSet | None = None

    def add_statements(self, statements: list[Any]) -> None:
        group_index = 0
        for index, statement in enumerate(statements):
            if statement.data == "rule":
                name = self.directives.group_name
                group_key = GroupKey(index if name is None else group_index, name)
                self.rule_nodes.append(_RuleNode._make([*statement.children, group_key]))
            elif statement.data == "list":
                self._require_format_2(statement.children[0], "this is a LIST line")
                self.list_table.add_line(statement)
            elif statement.data == "directive":
                self.directives.add_line(statement)
                token = statement.children[0]
                self._require_format_2(token, f"this is a {token.upper()} line")
                if token.upper() == "GROUP":
                    group_index = index
                elif token.upper() in ("TRAINED", "PROBABILITIES", "REASON", "SCORE"):
                    self.header_line_numbers[token.lower()] = token.line
            else:
                self._add_header_line(statement)

    def apply_table_header(self, header: RuleSet) -> None:
        self.table_header = header
        self.format_version = self.format_version or 2
        self.target = header.target if self.target is None else self.target
        self.columns = header.column | self.columns
        for label in () if self.classes.labels else header.classes:
            self.classes.declare_class(label)

    def map_line_numbers(self) -> dict[str, list[int | None]]:
        """Return the lines of each keyword, in upper case."""
        lines: dict[str, list[int | None]] = {
            keyword.upper(): [line] for keyword, line in self.header_line_numbers.items()
        }
        for keyword, tokens in self.directives.keyword_tokens.items():
            lines[keyword] = [token.line for token in tokens]
        return lines

    def _require_format_2(self, token: Token, feature: str) -> None:
        if self.format_version == 1:
            remedy = "Change the line FORMAT 1 to FORMAT 2."
            message = f"{feature}, which format 1 cannot declare. {remedy}"
            raise create_parse_error(self.source, token, message)

    def _add_header_line(self, statement: Any) -> None:
        keyword, children = statement.data, statement.children
        argument = parse_literal(children[0], self.source)
        if keyword in self.header_line_numbers and keyword != "column":
            raise argument.create_error(
                f"line {self.header_line_numbers[keyword]} is already a {keyword.upper()} line."
            )
        self.header_line_numbers[keyword] = argument.first_token.line or 0
        match keyword:
            case "format" if not re.fullmatch(r"\d{1,9}", argument.text):
                raise argument.create_error("expected a format number, as in FORMAT 1")
            case "fingerprint":
                self.fingerprint, self.as_trained = argument.text, children[1] is not None
            case "target":
                self.target = argument.text
                for literal in parse_literal_list(children[1], self.source):
                    self.classes.declare_class(literal.parse_label())
            case "positive":
                self.positive = argument
            case "column":
                if argument.text in self.columns:
                    raise argument.create_error(f"the column {argument.text!r} is declared twice.")
                column = parse_column(self.source, argument, *children[1:])
                if feature := find_format_2_column_feature(column):
                    self._require_format_2(argument.first_token, feature)
                self.columns[argument.text] = column

    def build_ruleset(self, comments: list[Token]) -> RuleSet:
        nodes, directives, declared_names = self.rule_nodes, self.directives, set(self.columns)
        condition_parser = ConditionParser(
            self.source, self.columns, self.list_table, self.table_header is None
        )
        conditions = condition_parser.parse_antecedents([node.antecedent for node in nodes])
        outcomes = self._parse_outcomes()
        point_builder = self._create_point_builder(outcomes)
        labels = [self._resolve_class(outcome, bool(point_builder)) for outcome in outcomes]
        dense_rule_count = sum(
            node.counts is not None or bool(outcome.points)
            for node, outcome in zip(nodes, outcomes, strict=True)
        )
        check_class_counts(dense_rule_count, len(self.classes.labels), self.source)
        file_comments, rule_comments = self._attach_comments(
            self.list_table.attach_comments(comments)
        )
        rule_ids = _assign_rule_ids(nodes, outcomes)
        rules: list[AnyRule] = []
        for index, (node, outcome, label) in enumerate(zip(nodes, outcomes, labels, strict=True)):
            fields: dict[str, Any] = {
                "id": rule_ids[index],
                "conditions": conditions[index],
                "counts": self.classes.parse_counts(node.counts, label),
                "reason": node.reason_token and parse_literal(node.reason_token, self.source).text,
                "comments": tuple(rule_comments[index]),
                "line": node.keyword_token.line,
            }
            if label is not None:
                rules.append(Rule(label=label, action=outcome.action, **fields))
            elif outcome.action is not None:
                rules.append(PolicyRule(action=outcome.action, **fields))
            else:
                assert point_builder is not None
                first_token = node.outcome.children[2].children[0]
                points = point_builder.resolve_points(outcome.points, first_token)
                rules.append(PointRule(points=points, **fields))
        positive = self.table_header.positive if self.table_header else None
        positive = self.classes.resolve_label(self.positive) if self.positive else positive
        point_rules = [
            (node.group_key, rule)
            for node, rule in zip(nodes, rules, strict=True)
            if isinstance(rule, PointRule)
        ]
        # Policy rules list exceptions, so their values are not the categories of a column.
        listed_names = declared_names.union(
            name
            for rule in rules
            if not isinstance(rule, PolicyRule)
            for name, _ in rule.conditions
        )
        columns = (
            column if name in listed_names else replace(column, categories=())
            for name, column in condition_parser.columns.items()
        )
        baseline = replace(directives.baseline, columns=tuple(directives.column_baselines.items()))
        return RuleSet(
            target="class" if self.target is None else self.target,
            classes=tuple(self.classes.labels),
            columns=tuple(columns),
            rules=tuple(rule for rule in rules if isinstance(rule, Rule)),
            ordered="ordered" in self.header_line_numbers,
            positive=positive,
            comments=tuple(file_comments),
            as_trained=self.as_trained,
            source=self.source,
            points=point_builder.build_model(point_rules, positive) if point_builder else None,
            policy=tuple(rule for rule in rules if isinstance(rule, PolicyRule)),
            cutoffs=tuple(directives.cutoffs),
            is_smoothed="PROBABILITIES" not in directives.keyword_tokens,
            reason_texts=self._resolve_reason_texts(condition_parser),
            training=directives.training,
            baseline=baseline if "BASELINE" in directives.keyword_tokens else None,
            lists=self._build_named_lists(condition_parser, rules),
        )

    def _build_named_lists(self, parser: ConditionParser, rules: list[AnyRule]) -> NamedLists:
        if not self.list_table.lists:
            return NamedLists()
        expressions = {
            (rule.id, name, values): expression
            for node, rule in zip(self.rule_nodes, rules, strict=True)
            for name, values in rule.conditions
            if (expression := parser.build_list_expression(node.antecedent.children[1], name))
        }
        return NamedLists(self.list_table.build_definitions(), expressions)

    def _parse_outcomes(self) -> list[ParsedOutcome]:
        nodes = self.rule_nodes
        is_format_2 = (
            self.format_version == 2
            or bool(self.directives.keyword_tokens)
            or has_format_2_outcomes(
                [node.antecedent for node in nodes], [node.outcome for node in nodes], self.classes
            )
        )
        outcomes = [parse_outcome(node.outcome, self.source, is_format_2) for node in nodes]
        for node, outcome in zip(nodes, outcomes, strict=True):
            token = node.keyword_token
            if outcome.points or outcome.action is not None:
                self._require_format_2(token, "this rule has an action or points")
            if outcome.points and token.type == "ELSE" and node.group_key.name is None:
                raise create_parse_error(
                    self.source,
                    token,
                    "ELSE with points needs a GROUP line above the rules that it completes. "
                    "To add points to every row, write ALWAYS.",
                )
        return outcomes

    def _create_point_builder(self, outcomes: list[ParsedOutcome]) -> PointModelBuilder | None:
        """Return None if no rule adds points."""
        for node, outcome in zip(self.rule_nodes, outcomes, strict=True):
            if outcome.points:
                builder = PointModelBuilder(self.classes, self.directives, node.keyword_token)
                self.positive = self.positive or self.directives.predicted_class
                builder.complete_classes(outcomes, self.positive)
                if self.positive:
                    self.classes.require_class(self.positive)
                return builder
        for keyword in ("GROUP", "SCORE", "PREDICT"):
            for token in self.directives.keyword_tokens.get(keyword, ()):
                message = f"{keyword} needs a rule with points, as in IF Age < 25 THEN -48 POINTS"
                raise create_parse_error(self.source, token, message)
        return None

    def _resolve_class(self, outcome: ParsedOutcome, has_points: bool) -> Label | None:
        """Return the class of `outcome`, and record its target name and class if they are new."""
        if name := outcome.target:
            if self.target is None:
                self.target = name.text
            elif name.text.casefold() != self.target.casefold():
                message = f"expected the target {self.target!r}, but found {name.text!r}"
                raise name.create_error(message)
        if outcome.label is None:
            return None
        if has_points:
            return self.classes.require_class(outcome.label, _POINT_MODEL_REMEDY)
        return self.classes.add_class(outcome.label)

    def _resolve_reason_texts(self, parser: ConditionParser) -> tuple[tuple[str, str], ...]:
        texts: dict[str, str] = {}
        for name, text in self.directives.reason_texts:
            if (column := parser.find_column(name)) is None:
                hint = suggest_names(name.text, parser.columns)
                raise name.create_error(f"there is no column {name.text!r}. {hint}")
            if column.name in texts:
                raise name.create_error(f"the column {column.name!r} already has a REASON line.")
            texts[column.name] = text
        return tuple(texts.items())

    def _attach_comments(self, comments: list[Token]) -> tuple[list[str], list[list[str]]]:
        """Return the file's comments and each rule's comments.

        A comment in the header, or among directives below the rules, is the file's. Any other
        belongs to the first rule that ends on or below its line.
        """
        end_lines = [node.end_line for node in self.rule_nodes]
        header_end = max(self.header_line_numbers.values(), default=0)
        directive_end = max(
            (tokens[-1].line or 0 for tokens in self.directives.keyword_tokens.values()), default=0
        )
        file_comments: list[str] = []
        rule_comments: list[list[str]] = [[] for _ in end_lines]
        for comment in comments:
            line = comment.line or 0
            rule_index = bisect_right(end_lines, line - 1)
            text = strip_comment(comment)
            if (
                not end_lines
                or line <= header_end < end_lines[0]
                or end_lines[-1] < line <= directive_end
            ):
                file_comments.append(text)
            else:
                rule_comments[min(rule_index, len(end_lines) - 1)].append(text)
        return file_comments, rule_comments


def _assign_rule_ids(nodes: list[_RuleNode], outcomes: list[ParsedOutcome]) -> list[str]:
    """Return each rule's id. The default is the first unused of R1, S1 (points) or P1 (policy)."""
    explicit_ids = [node.id_token and node.id_token.removesuffix(":") for node in nodes]
    used_ids = set(explicit_ids)

    def iter_unused_ids(prefix: str) -> Iterator[str]:
        return (rule_id for number in count(1) if (rule_id := f"{prefix}{number}") not in used_ids)

    unused_ids = {prefix: iter_unused_ids(prefix) for prefix in "RSP"}
    return [
        rule_id or next(unused_ids["R" if outcome.label else "S" if outcome.points else "P"])
        for rule_id, outcome in zip(explicit_ids, outcomes, strict=True)
    ]
