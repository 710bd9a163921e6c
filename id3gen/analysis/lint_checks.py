"""Checks that need no search: unsatisfiable conditions, typos, and stale or zero counts."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import partial

from id3gen.analysis.check_result import Finding, Severity
from id3gen.base.text_format import format_list
from id3gen.rules.columns import Column
from id3gen.rules.formatting import abbreviate_condition, format_condition, format_label
from id3gen.rules.ruleset import AnyRule, PolicyRule, Rule, RuleSet
from id3gen.rules.validation import (
    CategoryLookup,
    find_condition_errors,
    find_unsatisfiable_conditions,
)
from id3gen.rules.value_sets import Categories, ValueSet

_MAX_NAMES_COMPARED = 100
_MIN_TYPO_SIMILARITY = 0.8


def find_lint_issues(ruleset: RuleSet) -> Iterator[Finding]:
    for rule, (name, reason) in find_unsatisfiable_conditions(ruleset):
        yield Finding("impossible", "fault", reason, rule.id, rule.line, column=name)
    for rule, (name, message) in find_condition_errors(
        ruleset, partial(_describe_unknown_categories, CategoryLookup())
    ):
        if not isinstance(rule, PolicyRule):
            yield Finding("unknown-category", "fault", message, rule.id, rule.line, column=name)
    yield from find_policy_typos(ruleset)
    yield from _find_class_typos(ruleset)
    yield from _find_excluded_imputations(ruleset)
    if ruleset.stale_counts:
        effect = (
            "the probabilities are not calibrated"
            if ruleset.points
            else "outputs have no probabilities"
        )
        message = (
            f"the rules were edited after they were counted, so {effect}. "
            "`id3gen compile --data` counts them again."
        )
        yield Finding("stale-counts", "note", message)


def find_policy_typos(ruleset: RuleSet) -> Iterator[Finding]:
    """Report unlisted categories. A policy may test them, so only a likely typo is an error."""
    lookup = CategoryLookup()
    for rule in ruleset.policy:
        for name, values in rule.conditions:
            column = ruleset.column[name]
            for category in lookup.find_unlisted(column, values)[:_MAX_NAMES_COMPARED]:
                listed = column.categories[:_MAX_NAMES_COMPARED]
                similar = next((text for text in listed if _is_likely_typo(category, text)), None)
                message = f"{name!r} lists no category {category!r}."
                if similar is not None:
                    message += f" Did you mean {similar!r}? If not, add it to the COLUMN line."
                severity: Severity = "note" if similar is None else "fault"
                yield Finding(
                    "unknown-category", severity, message, rule.id, rule.line, column=name
                )


def find_zero_count_rules(rules: Iterable[Rule]) -> Iterator[Finding]:
    message = (
        "no counted row reaches this rule, so the data does not support its class, and its "
        "probabilities are the overall class shares."
    )
    for rule in rules:
        if rule.has_zero_counts:
            yield Finding("zero-counts", "note", message, rule.id, rule.line)


def find_zero_count_policy_rules(rules: Iterable[PolicyRule]) -> Iterator[Finding]:
    message = "no counted row reaches this policy rule. Compare its values with the table's."
    for rule in rules:
        if rule.counts is not None and not any(rule.counts):
            yield Finding("zero-counts", "note", message, rule.id, rule.line)


def _find_excluded_imputations(ruleset: RuleSet) -> Iterator[Finding]:
    """Report each distinct condition that reads as accepting unseen categories, but does not."""
    rules_by_message: dict[tuple[str, str], list[AnyRule]] = {}
    for rule, (name, message) in find_condition_errors(ruleset, _describe_excluded_imputation):
        rules_by_message.setdefault((name, message), []).append(rule)
    for (name, message), (rule, *other_rules) in rules_by_message.items():
        other_ids = format_list([other.id for other in other_rules]) if other_rules else ""
        suffix = other_ids and f" The same condition is in {other_ids}."
        yield Finding(
            "excluded-imputation", "note", message + suffix, rule.id, rule.line, column=name
        )


def _describe_excluded_imputation(column: Column, values: ValueSet) -> Iterator[str]:
    if column.unseen_as is None or column.unseen_as in values:
        return
    assert isinstance(values, Categories)
    listed_values = (values & column.domain).with_missing(values.missing)
    if values.negated and listed_values:
        imputed_value = format_label(column.unseen_as)
        yield (
            f"an unseen category fails {abbreviate_condition(column, values)}, because it counts "
            f"as {imputed_value}. Write {format_condition(column, listed_values)}, which selects "
            f"the same rows, or remove `anything else counts as {imputed_value}` from the COLUMN "
            "line so that an unseen category passes."
        )


def _describe_unknown_categories(
    lookup: CategoryLookup, column: Column, values: ValueSet
) -> Iterator[str]:
    if column.intercepts_unseen:
        # No unseen category reaches the rules, so the condition is reported as `impossible`.
        return
    for category in lookup.find_unlisted(column, values):
        yield (
            f"{column.name!r} has no category {category!r}. "
            f"{lookup.suggest_categories(column, category)}"
            "If it is a new category, add it to the COLUMN line."
        )


def _find_class_typos(ruleset: RuleSet) -> Iterator[Finding]:
    """Report each class that has no counted rows, and whose name resembles an earlier class's."""
    first_rule_by_label = {rule.label: rule for rule in reversed(ruleset.rules)}
    for class_index, label in enumerate(ruleset.classes[:_MAX_NAMES_COMPARED]):
        if label not in first_rule_by_label:
            continue
        if any(rule.counts and rule.counts[class_index] for rule in ruleset.rules):
            continue
        for earlier_label in ruleset.classes[:class_index]:
            if _is_likely_typo(str(label), str(earlier_label)):
                message = (
                    f"is the class {format_label(label)} a typo of {format_label(earlier_label)}?"
                )
                rule = first_rule_by_label[label]
                yield Finding("class-typo", "note", message, rule.id, rule.line)
                break


def _is_likely_typo(first_name: str, second_name: str) -> bool:
    first_words, second_words = (
        re.findall(r"[^\s_]+", name.casefold()) for name in (first_name, second_name)
    )
    if "".join(first_words) == "".join(second_words):
        return True
    # Ignore shared words, which would make "good risk" similar to "poor risk".
    first = "".join(word for word in first_words if word not in second_words)
    second = "".join(word for word in second_words if word not in first_words)
    if re.search(r"\d", first + second) or min(len(first), len(second)) < 2:
        return False
    is_transposition = len(first) > 2 and sorted(first) == sorted(second)
    return is_transposition or (
        abs(len(first) - len(second)) <= 1
        and SequenceMatcher(None, first, second).ratio() >= _MIN_TYPO_SIMILARITY
    )
