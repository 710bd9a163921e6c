"""The summary messages about an input's missing and unseen values, in a file or in an engine."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from id3gen.base.text_format import format_count
from id3gen.rules.columns import Column
from id3gen.rules.formatting import quote_text
from id3gen.rules.text_matching import NULL_SPELLINGS
from id3gen.rules.value_sets import Categories, ValueSet
from id3gen.tables.text_normalization import quote_for_message, to_confusable_key

MAX_EXAMPLE_COUNT = 3


class UnseenValuesMessage(str):
    """The message that counts a column's unseen values. The library issues it as a warning."""

    __slots__ = ()


@dataclass(frozen=True)
class UnseenValues:
    row_count: int
    examples: Sequence[str]
    """At most `MAX_EXAMPLE_COUNT` values that are neither rare nor identifying."""
    has_other_values: bool


def collect_known_categories(column: Column, tests: Sequence[ValueSet]) -> frozenset[str]:
    """Return the categories that `column` lists or that one of its `tests` names."""
    member_sets = (test.members for test in tests if isinstance(test, Categories))
    return frozenset(map(str, frozenset(column.categories).union(*member_sets)))


def describe_missing_values(column: Column, row_count: int) -> Iterator[str]:
    """Yield a message if `column` imputes, or abstains on, its `row_count` missing values."""
    subject = f"{column.name!r}: {format_count(row_count, 'missing value')}"
    if row_count and column.missing_as is not None:
        value = column.format_in_notation(column.missing_as)
        yield f"{subject}, imputed as {value or column.to_json_value(column.missing_as)!r}."
    elif row_count and column.abstains_on_missing:
        yield f"{subject}, given no class."


def describe_unseen_values(
    column: Column, known_categories: frozenset[str], unseen: UnseenValues
) -> Iterator[str]:
    name, examples = repr(column.name), list(map(quote_for_message, unseen.examples))
    if unseen.has_other_values:
        examples.append("..." if examples else "not shown")
    effect = "" if column.unseen_as is None else f", imputed as {column.unseen_as!r}"
    if column.abstains_on_unseen:
        effect = ", given no class"
    # Without a list of categories, an untested value cannot be told from an unseen one.
    if column.categories:
        yield UnseenValuesMessage(
            f"{name}: {format_count(unseen.row_count, 'unseen value')} "
            f"({', '.join(examples)}){effect}."
        )
    categories_by_key = {
        to_confusable_key(category): category for category in sorted(known_categories)
    }
    is_read_as_missing = (column.abstains_on_missing and column.abstains_on_unseen) or (
        column.unseen_as is not None and column.unseen_as == column.missing_as
    )
    for text in unseen.examples:
        if text in NULL_SPELLINGS and not is_read_as_missing:
            yield (
                f"{name}: {text!r} is read as a category, but some loaders read it as missing. "
                "If it marks a missing value, add this to the COLUMN line: "
                f"{quote_text(text)} means missing"
            )
        if text.isdigit() and (unpadded_text := text.lstrip("0")) in known_categories:
            yield (
                f"{name}: {text!r} is not {unpadded_text!r}. If a loader dropped the leading zeros "
                "of the training table, load the column as text and train again."
            )
        if similar_category := categories_by_key.get(to_confusable_key(text)):
            yield (
                f"{name}: {quote_for_message(text)} is not {quote_for_message(similar_category)}; "
                "letter case and character form are significant."
            )
