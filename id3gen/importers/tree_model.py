"""The library-independent form of a tree model, which each reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from id3gen.importers.features import Feature
from id3gen.rules.ruleset import Label
from id3gen.rules.value_sets import Ranges


class Split(NamedTuple):
    feature_index: int
    left_values: Ranges
    """The 64-bit feature values that go to the left child, before any rounding by the library."""
    left_index: int
    right_index: int


class Leaf(NamedTuple):
    values: Sequence[float]
    """One per class."""


type Tree = Sequence[Split | Leaf]
"""The nodes, of which the first is the root."""


@dataclass(frozen=True)
class TreeModel:
    kind: Literal["tree", "forest", "boosted"]
    """Leaves hold row counts in a tree, probabilities in a forest, and otherwise log-weights."""
    description: str
    classes: Sequence[Label]
    features: Sequence[Feature]
    trees: Sequence[Tree]
    intercepts: Sequence[float] = ()
    """For a boosted model, the initial log-weight of each class."""
    max_decimals: int = 15
    """For a boosted model, the decimal places beyond which its log-weights have no precision."""
    predicts_last_class_on_tie: bool = False
    messages: Sequence[str] = ()


def build_boosted_leaf(value: float, output_index: int, output_count: int) -> Leaf:
    """Return the leaf that adds `value` to one output. A single output is the second class's."""
    if output_count == 1:
        return Leaf((0.0, value))
    values = [0.0] * output_count
    values[output_index] = value
    return Leaf(values)
