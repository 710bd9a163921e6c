"""Convert the leaf values of an ensemble to integer points."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from id3gen.importers.tree_model import Leaf, TreeModel
from id3gen.rules.score_scale import ScoreScale

_MAX_SCORE = 10**15
"""A spreadsheet keeps 15 digits of a number."""


class PointConverter(NamedTuple):
    scale: ScoreScale
    convert_values: Callable[[Sequence[float]], tuple[int, ...]]
    """Converts a value per class to points per score."""
    even_score_doubled: int
    """With two classes, twice the score at which they are equally probable."""


def create_point_converter(model: TreeModel, positive_index: int) -> PointConverter:
    create = _create_linear_converter if model.kind == "forest" else _create_logistic_converter
    return create(model, positive_index)


def _create_logistic_converter(model: TreeModel, positive_index: int) -> PointConverter:
    """Multiply the log-odds by a power of 10, so that the points show the digits of the leaves."""

    def select_log_odds(values: Sequence[float]) -> Sequence[float]:
        return [values[1 - positive_index] - values[positive_index]] if len(values) == 2 else values

    def find_magnitude(leaves: Iterable[object]) -> float:
        values = (select_log_odds(leaf.values) for leaf in leaves if isinstance(leaf, Leaf))
        return max(abs(value) for row in values for value in row)

    bound = sum(map(find_magnitude, [[Leaf(model.intercepts)], *model.trees]))
    factor = 10.0 ** min(model.max_decimals, math.floor(math.log10(_MAX_SCORE / (bound + 1))))
    return PointConverter(
        ScoreScale(base=0, odds=1.0, points_to_double=factor * math.log(2)),
        lambda values: tuple(round(value * factor) for value in select_log_odds(values)),
        even_score_doubled=0,
    )


def _create_linear_converter(model: TreeModel, positive_index: int) -> PointConverter:
    """Give each tree a total with many divisors, so that fractions such as 1/3 sum to exact ties.

    The total is then reduced as far as the points stay integers: to 1 if all leaves are pure.
    """

    def select_probabilities(values: Sequence[float]) -> Sequence[float]:
        return [values[1 - positive_index]] if len(values) == 2 else values

    max_tree_total, tree_total, divisor = _MAX_SCORE // len(model.trees), 1, 2
    while math.lcm(tree_total, divisor) <= max_tree_total:
        tree_total, divisor = math.lcm(tree_total, divisor), divisor + 1
    tree_total *= max_tree_total // tree_total
    leaves = (node for tree in model.trees for node in tree if isinstance(node, Leaf))
    probabilities = {value for leaf in leaves for value in select_probabilities(leaf.values)}
    tree_total //= math.gcd(tree_total, *(round(value * tree_total) for value in probabilities))
    total = tree_total * len(model.trees)
    return PointConverter(
        ScoreScale.from_total(total),
        lambda values: tuple(round(value * tree_total) for value in select_probabilities(values)),
        even_score_doubled=total,
    )
