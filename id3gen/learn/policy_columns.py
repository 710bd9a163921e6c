"""Declare the columns of typed rules, so that those rules match the same rows in any model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from id3gen.learn.binning import build_categorical_bins, build_ordinal_bins
from id3gen.learn.column_declarations import drop_untested_spellings
from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.feature_selection import parse_codes
from id3gen.learn.options import LearnOptions
from id3gen.rules.columns import Column
from id3gen.rules.imputation_overrides import preserve_imputed_matches
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.value_sets import Categories, ValueSet


def declare_table_column(profile: ColumnProfile, options: LearnOptions) -> Column:
    """Return the declaration of `profile` with no imputation. It lists no rare value."""
    name, data_type = profile.name, profile.data_type
    column = Column(name, data_type, spellings=profile.spellings, written_as=profile.written_as)
    if profile.levels:
        levels = build_ordinal_bins(profile, None).profile.levels
        return replace(column, categories=levels, is_ordinal=True)
    if data_type == "text":
        bins = build_categorical_bins(profile)
        return replace(
            column, categories=() if bins.has_pooled_bin else tuple(map(str, bins.categories))
        )
    return replace(column, codes=parse_codes(name, options.codes.get(name, ())))


def declare_policy_columns(
    model: RuleSet, policy: RuleSet, table_columns: Sequence[Column]
) -> RuleSet:
    """Return `model` with columns that also suit the typed rules of `policy`.

    Where a column no longer imputes a value, the learned conditions take that value instead.
    """
    columns = dict(model.column)
    for table_column in table_columns:
        name = table_column.name
        if name not in model.tests:
            if name in policy.tests:
                columns[name] = _extend_categories(table_column, table_column, model, policy)
            continue
        column = _extend_categories(model.column[name], table_column, model, policy)
        columns[name] = _drop_conflicting_interception(column, policy)
    table_order = {column.name: index for index, column in enumerate(table_columns)}
    sorted_names = sorted(columns, key=lambda name: table_order.get(name, len(table_order)))
    return replace(
        preserve_imputed_matches(model, columns),
        columns=tuple(map(columns.__getitem__, sorted_names)),
    )


def _extend_categories(
    column: Column, table_column: Column, model: RuleSet, policy: RuleSet
) -> Column:
    """List the categories that a typed class rule names, or that only the policy's rows have."""
    column = replace(column, spellings=table_column.spellings)
    if column.data_type != "text" or column.is_ordinal:
        return column
    tests = [*model.tests.get(column.name, ()), *policy.tests.get(column.name, ())]
    if column.categories:
        categories = {
            *column.categories,
            *(() if column.abstains_on_unseen else table_column.categories),
        }
        for values in _iter_class_rule_tests(policy, column.name):
            assert isinstance(values, Categories)
            categories.update(map(str, values.members))
        column = replace(column, categories=tuple(sorted(categories)))
    return drop_untested_spellings(column, [*tests, Categories(frozenset(column.categories))])


def _iter_class_rule_tests(policy: RuleSet, column_name: str) -> Iterator[ValueSet]:
    conditions = (condition for rule in policy.rules for condition in rule.conditions)
    return (values for name, values in conditions if name == column_name)


def _drop_conflicting_interception(column: Column, policy: RuleSet) -> Column:
    """Drop the imputation or abstention that would change which rows a class rule matches."""
    for values in _iter_class_rule_tests(policy, column.name):
        if values.missing != (column.missing_as is not None and column.missing_as in values):
            column = replace(column, missing_as=None, abstains_on_missing=False)
        if isinstance(values, Categories):
            # The levels of an ordered column are complete, and its imputed level is their median.
            is_imputed_match = column.unseen_as is not None and column.unseen_as in values
            if values.negated != is_imputed_match and (values.negated or not column.is_ordinal):
                column = replace(column, unseen_as=None, abstains_on_unseen=False)
    return column
