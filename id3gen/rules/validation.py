"""Validate a rule set: `check_well_formed` when it is loaded, `check_runnable` before it runs."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import pairwise

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.rules.columns import Column
from id3gen.rules.formatting import format_label
from id3gen.rules.point_validation import (
    find_cutoff_error,
    find_point_rule_errors,
    find_prediction_error,
    find_scale_error,
)
from id3gen.rules.ruleset import MAX_RULES, AnyRule, Condition, PointRule, PolicyRule, RuleSet
from id3gen.rules.training_record import Distribution
from id3gen.rules.value_sets import Categories, ValueSet

RULE_ID_PATTERN = re.compile(r"\w[\w.-]*")
MAX_EXPANDED_VALUES = 20_000_000
MAX_CLASS_COUNTS = 50_000_000
"""The most rules times classes with counts, since each rule has a count for every class."""
_MAX_COMPARED_CATEGORIES = 50_000


def find_column_error(column: Column) -> str | None:
    """Return the message for the first error in the declaration of `column`, or None."""
    spellings = [spelling for spelling, _ in column.spellings]
    violations = {
        "only a text column can list categories": column.data_type != "text" and column.categories,
        "only a number column can have codes": column.data_type != "number" and column.codes,
        "only a number, date or ordered column can have a monotonic constraint": (
            not (column.is_ordered or column.is_ordinal) and column.monotone
        ),
        "an ordered column must list its levels, as in (poor, fair, good)": (
            column.is_ordinal and not column.categories
        ),
        "a level is listed twice": column.is_ordinal and _find_duplicates(column.categories),
        "only a column that lists its categories can abstain on unseen categories": (
            column.abstains_on_unseen and not column.categories
        ),
        "a missing value cannot both be imputed and get no class": (
            column.abstains_on_missing and column.missing_as is not None
        ),
        "an unseen category cannot both be imputed and get no class": (
            column.abstains_on_unseen and column.unseen_as is not None
        ),
        "the empty string is always a missing value": "" in (*column.categories, *spellings),
        "a spelling is declared twice": _find_duplicates(spellings),
        "a spelling is also listed as a category": set(spellings) & set(column.categories),
        "an imputed value must be one of the listed categories": (
            (column.intercepts_unseen or column.is_ordinal)
            and not {column.unseen_as, column.missing_as} <= {*column.categories, None}
        ),
    }
    for message, is_violated in violations.items():
        if is_violated:
            return f"column {column.name!r}: {message}."
    return None


def find_distribution_error(distribution: Distribution) -> str | None:
    cuts, categories = distribution.cuts, distribution.categories
    violations = {
        "has cuts or categories, but not both": cuts and categories,
        "has one row count more than cuts or categories": (
            len(distribution.rows) != len(cuts or categories) + 1
        ),
        "has no negative row count": min((distribution.missing, *distribution.rows)) < 0,
        "has its cuts in ascending order": any(low >= high for low, high in pairwise(cuts)),
    }
    for requirement, is_violated in violations.items():
        if is_violated:
            return f"a valid baseline {requirement}. Correct or remove this one."
    return None


def check_rule_count(rule_count: int, source: str) -> None:
    if rule_count > MAX_RULES:
        raise Id3genError(f"{source} has {rule_count:,} rules; the limit is {MAX_RULES:,}.")


def check_class_counts(rule_count: int, class_count: int, source: str) -> None:
    if rule_count * class_count > MAX_CLASS_COUNTS:
        raise Id3genError(
            f"{source} has counts for {rule_count:,} rules and {class_count:,} classes; the limit "
            f"is {MAX_CLASS_COUNTS:,} for their product. Remove the counts."
        )


def check_expanded_values(value_count: int, source: str) -> None:
    """Limit the values that conditions imply without listing them, such as a range of levels."""
    if value_count > MAX_EXPANDED_VALUES:
        raise Id3genError(
            f"{source}: the conditions expand to more than {MAX_EXPANDED_VALUES:,} declared "
            "levels, codes or categories, which is the limit. Shorten the COLUMN lines."
        )


def _count_implied_categories(column: Column, values: ValueSet) -> int:
    """Return the number of declared categories that a plan lists to represent `values`."""
    if not (isinstance(values, Categories) and column.intercepts_unseen):
        return 0
    return len(column.categories) if values.negated or column.unseen_as in values.members else 0


def check_well_formed(
    ruleset: RuleSet, line_numbers: Mapping[str, Sequence[int | None]] | None = None
) -> None:
    """Raise the first error. `line_numbers` locates the statements of a text file, by keyword."""
    source = ruleset.source
    if not ruleset.all_rules:
        raise Id3genError(f"{source} has no rules. Example: IF Age < 25 THEN Class = poor")
    check_rule_count(len(ruleset.all_rules), source)
    implied_counts = (
        _count_implied_categories(column, values)
        for column in ruleset.inputs
        for values in ruleset.tests[column.name]
    )
    check_expanded_values(sum(implied_counts), source)
    seen_ids: set[str] = set()
    for rule in ruleset.all_rules:
        if rule.id in seen_ids:
            raise Id3genError(
                f"{ruleset.where(rule)}: an earlier rule has this id. Choose a unique id."
            )
        seen_ids.add(rule.id)
        if not isinstance(rule, PointRule) and rule.action == "":
            raise Id3genError(f"{ruleset.where(rule)}: an action cannot be the empty string.")
    for keyword, index, message in _find_statement_errors(ruleset):
        if message:
            lines = (line_numbers or {}).get(keyword)
            raise Id3genError(f"{source}{f':{lines[index]}' if lines else ''}: {message}")
    for rule, message in find_point_rule_errors(ruleset.points) if ruleset.points else ():
        raise Id3genError(f"{ruleset.where(rule)}: {message}")


def _find_statement_errors(ruleset: RuleSet) -> Iterator[tuple[str, int, str | None]]:
    """Yield a line's keyword, its index among such lines, and its error or None."""
    # Outputs identify a class by its text, so 1 and "1" would collide.
    duplicates = _find_duplicates(ruleset.classes) or _find_duplicates(map(str, ruleset.classes))
    if duplicates:
        yield "TARGET", 0, f"the class {duplicates[0]!r} is listed twice."
    if "" in ruleset.classes:
        yield "TARGET", 0, "a class cannot be the empty string."
    if (positive := ruleset.positive) is not None and positive not in ruleset.classes:
        hint = suggest_names(str(positive), map(str, ruleset.classes))
        yield "POSITIVE", 0, f"the positive class {positive!r} is not one of the classes. {hint}"
    if ruleset.points:
        yield "PREDICT", 0, find_prediction_error(ruleset, ruleset.points)
        yield "SCORE", 0, find_scale_error(ruleset.points.scale, len(ruleset.classes))
    for index, cutoff in enumerate(ruleset.cutoffs):
        yield "ACTION", index, find_cutoff_error(ruleset, cutoff)
    for index, (name, text) in enumerate(ruleset.reason_texts):
        if name not in ruleset.column:
            hint = suggest_names(name, ruleset.column)
            yield "REASON", index, f"a reason is for the undeclared column {name!r}. {hint}"
        if not text:
            yield "REASON", index, f"the reason for {name!r} cannot be the empty string."


class CategoryLookup:
    """Finds the categories that a column does not list, and suggests listed ones for them."""

    def __init__(self) -> None:
        self._categories_by_name: dict[str, frozenset[str]] = {}
        self._compared_count = 0

    def find_unlisted(self, column: Column, values: ValueSet) -> list[str]:
        """Return the members of `values` that are not in `column.categories`, if it lists any."""
        if not isinstance(values, Categories) or not column.categories:
            return []
        if column.name not in self._categories_by_name:
            self._categories_by_name[column.name] = frozenset(column.categories)
        return sorted(map(str, values.members - self._categories_by_name[column.name]))

    def suggest_categories(self, column: Column, category: str) -> str:
        """Return a sentence and a space. Each compares all categories, so later ones are empty."""
        if self._compared_count > _MAX_COMPARED_CATEGORIES:
            return ""
        self._compared_count += len(column.categories)
        return f"{suggest_names(category, column.categories)} "


def find_unsatisfiable_conditions(ruleset: RuleSet) -> Iterator[tuple[AnyRule, tuple[str, str]]]:
    """Yield (rule, (column name, reason)) for each condition or category that no value matches."""
    return find_condition_errors(ruleset, partial(_list_unsatisfiable, CategoryLookup()))


def _list_unsatisfiable(lookup: CategoryLookup, column: Column, values: ValueSet) -> list[str]:
    return list(filter(None, [_explain_unsatisfiable(column, values, lookup)]))


def find_condition_errors[T](
    ruleset: RuleSet, find_errors: Callable[[Column, ValueSet], Iterable[T]]
) -> Iterator[tuple[AnyRule, tuple[str, T]]]:
    """Yield (rule, (column name, error)). `find_errors` is called once per distinct condition."""

    @cache
    def find_cached_errors(condition: Condition, is_policy: bool) -> list[T]:
        column = ruleset.column[condition.column]
        return list(find_errors(column.unintercepted if is_policy else column, condition.values))

    for rule in ruleset.all_rules:
        is_policy = isinstance(rule, PolicyRule)
        for condition in rule.conditions:
            for message in find_cached_errors(condition, is_policy):
                yield rule, (condition.column, message)


def _explain_unsatisfiable(column: Column, values: ValueSet, lookup: CategoryLookup) -> str | None:
    """Return why `values`, or a category in it, can never match. Return None if it can."""
    name = column.name
    if column.intercepts_unseen and (unlisted := lookup.find_unlisted(column, values)):
        effect = "gets no class" if column.abstains_on_unseen else f"counts as {column.unseen_as!r}"
        return (
            f"{name!r} has no category {unlisted[0]!r}; an unseen category {effect}. "
            f"{lookup.suggest_categories(column, unlisted[0])}"
            "If it is a new category, add it to the COLUMN line."
        )
    if values.intersects(column.domain):
        return None
    if not values:
        return f"no value of {name!r} satisfies this rule's tests on it."
    if column.abstains_on_missing and values.missing:
        return (
            f"no value of {name!r} satisfies this rule, because a missing value gets no class. "
            "To test for missing values, remove that clause from the COLUMN line."
        )
    if column.missing_as is None:
        return f"this rule excludes every value that {name!r} can have."
    return (
        f"no value of {name!r} satisfies this rule, because a missing value counts as "
        f"{format_label(column.to_json_value(column.missing_as))}. "
        "To test for missing values, remove that imputed value from the COLUMN line."
    )


@lru_cache(maxsize=4)  # A service scores many small tables with one rule set.
def check_runnable(ruleset: RuleSet) -> None:
    for rule, (name, reason) in find_unsatisfiable_conditions(ruleset):
        raise Id3genError(f"{ruleset.where(rule, name)}: {reason}")


def _find_duplicates(items: Iterable[Hashable]) -> list[Hashable]:
    return [item for item, count in Counter(items).items() if count > 1]
