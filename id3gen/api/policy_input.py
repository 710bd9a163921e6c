"""Read the typed rules of --policy, with the data types of the training table."""

import difflib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from id3gen.api.config import is_rule_text
from id3gen.api.rule_files import read_ruleset
from id3gen.api.rules import Rules
from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.file_io import decode_unicode
from id3gen.base.option_fields import build_value_error
from id3gen.learn.learner import choose_positive_class
from id3gen.learn.options import LearnOptions
from id3gen.learn.policy_columns import declare_table_column
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.columns import Column
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.ruleset import Condition, PolicyRule, Rule, RuleSet, resolve_class
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.text_writer import format_rules
from id3gen.rules.value_sets import Categories, Category

_SCORE_CUTOFF_PATTERN = re.compile(r"^[ \t]*ACTION\b.*\bSCORE\b", re.IGNORECASE | re.MULTILINE)
_POSITIVE_LINE_PATTERN = re.compile(r"^[ \t]*POSITIVE\b", re.IGNORECASE | re.MULTILINE)
_NON_CONDITION_PATTERN = re.compile(
    r'^[ \t]*#.*|\bBECAUSE\s+"[^"\n]*"', re.IGNORECASE | re.MULTILINE
)


@dataclass(frozen=True)
class PolicyText:
    text: str
    source: str

    def mentions_column(self, name: str) -> bool:
        """Return whether a rule may test `name`, which is needed before the table is read."""
        conditions = _NON_CONDITION_PATTERN.sub("", self.text)
        return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", conditions, re.IGNORECASE))


def read_policy_text(policy: object) -> PolicyText:
    if isinstance(policy, Rules):
        return PolicyText(format_rules(policy.ruleset), policy.ruleset.source)
    if is_rule_text(policy):
        return PolicyText(str(policy), "<policy>")
    if not isinstance(policy, str | os.PathLike):
        raise build_value_error("policy", "a path, rule text or a Rules object", policy)
    path = Path(policy)
    if path.suffix.lower() in (".json", ".xlsx"):
        return PolicyText(format_rules(read_ruleset(path)), str(path))
    return PolicyText(decode_unicode(path.read_bytes(), path), str(path))


def parse_policy(
    policy_text: PolicyText,
    source: TrainingSource,
    options: LearnOptions,
    private_names: Sequence[str],
) -> RuleSet:
    """Return the typed rules, with the table's classes and a column for each one that they test."""
    columns = [declare_table_column(profile, options) for profile in source.profile_columns()]
    columns = [
        replace(each, categories=()) if each.name in private_names else each for each in columns
    ]
    if options.positive is None:
        positive = choose_positive_class(source.classes, source.count_matches([()])[0])
    else:
        positive = resolve_class(options.positive, source.classes, "--positive")
    header = RuleSet(source.target, source.classes, tuple(columns), (), positive=positive)
    # A SCORE cut-off is valid only in a point model, so one rule stands in for the learned ones.
    has_placeholder = options.has_points and bool(_SCORE_CUTOFF_PATTERN.search(policy_text.text))
    text = policy_text.text
    if has_placeholder:
        text += "\nplaceholder: ALWAYS 0 POINTS"
        if positive is not None and not _POSITIVE_LINE_PATTERN.search(text):
            text += f"\nPOSITIVE {format_label(positive)}"
    policy = parse_rules(text, policy_text.source, header)
    if policy.points is not None and len(policy.points.rules) > has_placeholder:
        raise Id3genError(
            f"{policy.source}: a policy has action rules and class rules, not points."
        )
    if policy.target.casefold() != source.target.casefold():
        raise Id3genError(
            f"{policy.source}: the rules predict {policy.target!r}, but the target is "
            f"{source.target!r}."
        )
    for column in policy.inputs:
        _check_declaration(column, header, policy.source)

    def adapt_rule[R: (PolicyRule, Rule)](rule: R) -> R:
        conditions = (
            _apply_spellings(test, header.column[test.column]) for test in rule.conditions
        )
        return replace(rule, conditions=tuple(conditions), counts=None)

    rules = (
        replace(
            adapt_rule(rule), label=resolve_class(rule.label, source.classes, policy.where(rule))
        )
        for rule in policy.rules
    )
    return replace(
        policy,
        target=source.target,
        classes=source.classes,
        positive=positive
        if options.positive is not None or policy.positive is None
        else resolve_class(policy.positive, source.classes, policy.source),
        points=None,
        columns=tuple(column for column in columns if column.name in policy.tests),
        policy=tuple(map(adapt_rule, policy.policy)),
        rules=tuple(rules),
    )


def describe_unknown_categories(policy: RuleSet) -> Iterator[str]:
    """Yield the typed categories that no row has, in the columns whose values are all known."""
    for column in policy.columns:
        if not column.categories:
            continue
        tests = [values for values in policy.tests[column.name] if isinstance(values, Categories)]
        typed_categories = {str(member) for values in tests for member in values.members}
        for category in sorted(typed_categories.difference(column.categories)):
            matches = difflib.get_close_matches(category, column.categories, 1)
            yield (
                f"{policy.source} tests {format_name(column.name)} for {format_label(category)}, "
                "which no row has."
            ) + (f" Did you mean {format_label(matches[0])}?" if matches else "")


def _check_declaration(column: Column, header: RuleSet, source: str) -> None:
    if (table_column := header.column.get(column.name)) is None:
        hint = suggest_names(column.name, header.column)
        raise Id3genError(f"{source}: the table has no input column {column.name!r}. {hint}")
    if column.data_type != table_column.data_type:
        raise Id3genError(
            f"{source}: the column {column.name!r} is {column.data_type} here, but "
            f"{table_column.data_type} in the table. Remove its COLUMN line, or pass --type."
        )


def _apply_spellings(condition: Condition, column: Column) -> Condition:
    """Replace a typed category that is one of the table's spellings by the value that it means."""
    name, values = condition
    if not isinstance(values, Categories):
        return condition
    spellings = {text: value for text, value in column.spellings if isinstance(value, str | bool)}
    members: frozenset[Category] = frozenset(
        spellings.get(member, member) if isinstance(member, str) else member
        for member in values.members
    )
    return Condition(name, replace(values, members=members))
