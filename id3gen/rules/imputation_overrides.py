"""Let a rule that was typed into a trained file test a value that its column imputes.

The value is no longer imputed. It is added to the conditions that accepted its imputed value, so
that the other rules match the same rows as before.
"""

from collections.abc import Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import cache

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, RuleSet
from id3gen.rules.value_sets import Categories, Category, ValueSet


def resolve_imputation_overrides(ruleset: RuleSet) -> RuleSet:
    """Return `ruleset`, changed only where a condition could otherwise never hold."""
    if ruleset.training is None:
        return ruleset
    value_sets: dict[str, set[ValueSet]] = {}
    for rule in ruleset.all_rules[len(ruleset.policy) :]:
        for name, values in rule.conditions:
            value_sets.setdefault(name, set()).add(values)
    for name, column_sets in value_sets.items():
        column = ruleset.column[name]
        new_categories = _find_new_categories(column, column_sets)
        tests_missing = column.missing_as is not None and any(
            values.missing and not values.with_missing(False) for values in column_sets
        )
        if new_categories or tests_missing:
            ruleset = _stop_imputing(ruleset, column, new_categories, tests_missing)
    return ruleset


def _find_new_categories(column: Column, value_sets: set[ValueSet]) -> frozenset[Category]:
    """Return the unlisted categories that are tested, or none if one may be a typo."""
    if column.unseen_as is None or column.is_ordinal:
        return frozenset()
    known_texts = {*column.categories, *dict(column.spellings)}
    tested = (values.members for values in value_sets if isinstance(values, Categories))
    unlisted = frozenset[Category]().union(*tested) - known_texts
    folded_texts = [text.casefold() for text in known_texts]
    has_typo = any(get_close_matches(str(text).casefold(), folded_texts, 1) for text in unlisted)
    return frozenset() if has_typo else unlisted


def _stop_imputing(
    ruleset: RuleSet, column: Column, new_categories: frozenset[Category], tests_missing: bool
) -> RuleSet:
    declared = replace(
        column,
        categories=(*column.categories, *sorted(map(str, new_categories))),
        missing_as=None if tests_missing else column.missing_as,
    )
    columns = tuple(declared if other.name == column.name else other for other in ruleset.columns)
    return replace(preserve_imputed_matches(ruleset, {column.name: declared}), columns=columns)


def preserve_imputed_matches(ruleset: RuleSet, new_columns: Mapping[str, Column]) -> RuleSet:
    """Return rules that match the same rows under `new_columns`, which impute fewer values.

    The result keeps the columns of `ruleset`.
    """

    @cache
    def convert_condition(condition: Condition) -> Condition:
        name, values = condition
        if name not in new_columns:
            return condition
        return Condition(name, _add_imputed_values(values, ruleset.column[name], new_columns[name]))

    return ruleset.map_conditions(convert_condition)


def _add_imputed_values(values: ValueSet, old_column: Column, new_column: Column) -> ValueSet:
    """List what only `old_column` imputes wherever `values` lists its imputed value."""
    missing_as = old_column.missing_as
    if missing_as is not None and new_column.missing_as is None and missing_as in values:
        values = values.with_missing(True)
    if isinstance(values, Categories) and old_column.unseen_as in values.members:
        released = new_column.domain - Categories(frozenset(old_column.categories), missing=True)
        return values - released if values.negated else values | released
    return values
