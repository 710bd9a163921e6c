"""The LIST lines of a rule file. Like comments, they are kept only to be written again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from id3gen.rules.value_sets import ValueSet

type ListExpression = tuple[str | ValueSet, ...]
"""A condition that refers to a list: its rule text, with a value set for each other test."""


class ListDefinition(NamedTuple):
    name: str
    values: tuple[str, ...]
    """As rule text, because a value has no data type until a rule tests a column for it."""
    comments: tuple[str, ...] = ()

    @property
    def values_text(self) -> str:
        return f"({', '.join(self.values)})"


@dataclass(frozen=True)
class NamedLists:
    definitions: tuple[ListDefinition, ...] = ()
    expressions: Mapping[tuple[str, str, ValueSet], ListExpression] = field(default_factory=dict)
    """By rule id, column name and value set, so that a changed condition has no entry."""
