"""Declare how a learned rule set treats the values that its training rows lacked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.learn.binning import ColumnBins, build_categorical_bins
from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.options import LearnOptions
from id3gen.rules.columns import Column, DataType, to_day_number
from id3gen.rules.output_columns import is_output_name
from id3gen.rules.ruleset import Condition, PointRule, Rule, RuleSet
from id3gen.rules.value_sets import Categories, Ranges, ValueSet

_OVERLAPPING_MODES = ("compact", "boost", "scorecard")
"""The modes whose rules are not the leaves of trees."""


def declare_columns(
    ruleset: RuleSet, inputs: Sequence[ColumnBins], options: LearnOptions
) -> RuleSet:
    """Return `ruleset` with a column for each of `inputs`.

    An unseen category is imputed or, with --on-unknown abstain, gets no class. Every condition
    stays true as read: an unseen category satisfies each NOT IN condition.
    """
    columns: list[Column] = []
    abstains = options.on_unknown == "abstain"
    rewritten: dict[Condition, Condition] = {}
    for bins in inputs:
        name, column = bins.profile.name, bins.column
        value_sets = ruleset.tests[name]
        negations = [values for values in _select_category_sets(value_sets) if values.negated]
        # Segments are disjoint in every mode, and each row needs one.
        has_overlaps = options.mode in _OVERLAPPING_MODES and name != options.split_first
        if abstains:
            column = _declare_abstention(bins)
        elif bins.has_pooled_bin and not bins.is_nominal:
            column = drop_untested_spellings(column, value_sets)
        elif has_overlaps and column.unseen_as is not None and not column.is_ordinal:
            # An IN condition must not take the row from a later NOT IN or the ELSE. If the rules
            # list every category, an unseen one is not imputed.
            unseen_as = _find_unlisted_category(bins, _select_category_sets(value_sets))
            column = replace(column, unseen_as=unseen_as)
        elif negations:
            # Many trees together list all but the rarest categories, so a bag keeps the mode.
            if options.bag:
                negations = [values for values in negations if column.unseen_as not in values]
            if not options.bag and (unseen_as := _find_unlisted_category(bins, negations)):
                column = replace(column, unseen_as=unseen_as)
            else:
                rewritten |= {
                    Condition(name, values): Condition(name, _remove_negation(column, values))
                    for values in negations
                }
        if column.data_type == "date":
            _check_date_literals(column, value_sets)
        columns.append(column)
    if rewritten:
        ruleset = ruleset.map_conditions(lambda condition: rewritten.get(condition, condition))
    ruleset = replace(ruleset, columns=tuple(columns))
    if not abstains:
        return ruleset
    return _drop_abstained_points(ruleset) if ruleset.points else _drop_abstained_rules(ruleset)


def update_rules(
    ruleset: RuleSet, build_fields: Callable[[Rule | PointRule], Mapping[str, Any]]
) -> RuleSet:
    """Replace the fields that `build_fields` gives for each class rule and point rule, in order."""

    def update_all[R: (Rule, PointRule)](rules: Sequence[R]) -> tuple[R, ...]:
        return tuple(replace(rule, **build_fields(rule)) for rule in rules)

    rules, points = update_all(ruleset.rules), ruleset.points
    if points is not None:
        groups = (replace(group, rules=update_all(group.rules)) for group in points.groups)
        points = replace(points, groups=tuple(groups))
    return replace(ruleset, rules=rules, points=points)


def _drop_abstained_points(ruleset: RuleSet) -> RuleSet:
    """Drop the point rules that match only rare values, which count as unseen."""
    assert ruleset.points is not None

    def can_match(rule: PointRule) -> bool:
        return all(values & ruleset.column[name].domain for name, values in rule.conditions)

    groups = (
        replace(group, rules=tuple(filter(can_match, group.rules)))
        for group in ruleset.points.groups
    )
    points = replace(ruleset.points, groups=tuple(group for group in groups if group.rules))
    return replace(ruleset, points=points)


def _drop_abstained_rules(ruleset: RuleSet) -> RuleSet:
    """Drop the rules that match only rare values, since those count as unseen and get no class."""
    rules = []
    for rule in ruleset.rules:
        tests = [(values, ruleset.column[name].domain) for name, values in rule.conditions]
        if all(values & domain for values, domain in tests):
            rules.append(rule)
        if all(domain <= values for values, domain in tests):
            break
    # Only a tested column abstains, so the last rule tests any column that has no other test left.
    tested_names = {name for rule in rules for name, _ in rule.conditions}
    domain_tests = tuple(
        Condition(column.name, column.domain)
        for column in ruleset.inputs
        if column.abstains and column.name not in tested_names
    )
    rules[-1] = replace(rules[-1], conditions=rules[-1].conditions + domain_tests)
    renumbered = (replace(rule, id=f"R{number}") for number, rule in enumerate(rules, 1))
    return replace(ruleset, rules=tuple(renumbered))


def _check_date_literals(column: Column, value_sets: Sequence[ValueSet]) -> None:
    """Raise if the rules need a date that has no literal. Arrow and SQL allow more years."""
    cuts = (cut for values in value_sets if isinstance(values, Ranges) for cut in values.cuts)
    days = [column.missing_as or 0, *(day for day, _ in cuts)]
    if any(not to_day_number(date.min) <= float(day) <= to_day_number(date.max) for day in days):
        raise Id3genError(
            f"column {column.name!r} has dates outside the years 1 to 9999. "
            "Correct them, or exclude it with --ignore."
        )


def _declare_abstention(bins: ColumnBins) -> Column:
    column = bins.column
    if bins.has_pooled_bin and not bins.is_nominal:
        # Only a list can tell a known category from an unseen one. Rare values are never listed.
        categories = tuple(map(str, build_categorical_bins(bins.profile).categories))
        column = replace(column, categories=categories)
        column = drop_untested_spellings(column, [Categories(frozenset(categories))])
    return replace(
        column,
        missing_as=None,
        unseen_as=None,
        abstains_on_missing=column.missing_as is not None,
        abstains_on_unseen=bool(column.categories),
    )


def drop_untested_spellings(column: Column, value_sets: Sequence[ValueSet]) -> Column:
    """Keep only the spellings that can change a prediction, since the others may be rare values."""
    tested = {member for values in _select_category_sets(value_sets) for member in values.members}
    return replace(
        column,
        spellings=tuple(pair for pair in column.spellings if pair[1] is None or pair[1] in tested),
    )


def _select_category_sets(value_sets: Sequence[ValueSet]) -> list[Categories]:
    return [values for values in value_sets if isinstance(values, Categories)]


def _find_unlisted_category(bins: ColumnBins, category_sets: Sequence[Categories]) -> str | None:
    """Return the most frequent category that none of `category_sets` lists, if there is one."""
    listed = {category for values in category_sets for category in values.members}
    unlisted = [category for category in bins.categories if category not in listed]
    return str(bins.find_mode(unlisted)) if unlisted else None


def _remove_negation(column: Column, values: Categories) -> Categories:
    return Categories(frozenset(column.categories) - values.members, missing=values.missing)


def find_output_name_collisions(
    ruleset: RuleSet, profiles: Sequence[ColumnProfile], ignored_names: Sequence[str]
) -> list[Column]:
    """Return the untested columns that have the name of an output column.

    The rule set declares them so that the generated SQL gives its outputs other names.
    """
    data_types: dict[str, DataType] = dict.fromkeys(map(str, ignored_names), "text")
    data_types |= {profile.name: profile.data_type for profile in profiles}
    return [
        Column(name, data_type)
        for name, data_type in data_types.items()
        if name not in ruleset.column and is_output_name(name, ruleset)
    ]
