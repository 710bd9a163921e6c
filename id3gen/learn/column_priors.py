"""Estimate from a tree how likely each column is to be informative.

If all columns are equally likely, selecting one of n costs ln(n), so each noise column raises the
penalty of every condition. With these priors, a noise column mostly raises its own penalty.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from id3gen.learn.thresholds import Float64Array
from id3gen.learn.tree import TreeNode

_MIN_WEIGHT = 0.05
"""The prior weight of a column without evidence, relative to that of an informative column."""
_EXPECTED_FALSE_POSITIVES = 0.25
"""The approximate number of noise columns that get over half the weight, per level of the tree."""
_MIN_EFFECTIVE_COLUMN_COUNT = 8
"""Bounds the selection cost from below, since an informative column also offers chance cuts."""


class SelectionCosts(NamedTuple):
    """The cost of selecting a column is -ln of its prior probability."""

    minimum: float
    excesses: Float64Array
    """Per column, its cost minus `minimum`."""

    @staticmethod
    def from_weights(weights: Float64Array) -> SelectionCosts:
        relative_weights = weights / weights.max()
        effective_count = max(
            relative_weights.sum(), min(len(weights), _MIN_EFFECTIVE_COLUMN_COUNT)
        )
        return SelectionCosts(math.log(effective_count), -np.log(relative_weights))

    def sum_excesses(self, column_indexes: Iterable[int]) -> float:
        return sum(map(self.excesses.item, column_indexes))


def estimate_column_weights(root: TreeNode, column_count: int) -> Float64Array:
    """Return each column's unnormalized prior, from its most significant gain at any node.

    The gains of the nodes must be in bits, not gain ratios.
    """
    evidence = np.full(column_count, -np.inf)
    for node in root.iter_nodes():
        if node.gains is not None and node.chance_gains is not None:
            excess_gains = node.gains * node.row_count * math.log(2) - node.chance_gains
            # A weighted Bonferroni correction for the many nodes of one level.
            evidence = np.fmax(evidence, excess_gains - math.log(root.row_count / node.row_count))
        if node.children and node.is_lookahead_split:
            evidence[node.split.column_index] = np.inf  # An interaction may have no marginal gain.
    # The same rows then select the conditions, so a gain that may be chance must earn no weight.
    margins = evidence - math.log(column_count / _EXPECTED_FALSE_POSITIVES)
    return _MIN_WEIGHT + (1 - _MIN_WEIGHT) * (1 + np.tanh(margins)) / 2
