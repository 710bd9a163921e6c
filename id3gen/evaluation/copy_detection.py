"""Tell accidental copies of rows from the ties that a table with few distinct inputs has."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.training_source import TieCounts

_MAX_COPY_FRACTION = 0.05
"""A tie with more than this fraction of the rows is a frequent case, too large for one fold."""
_MIN_EXCESS_RATIO = 1.5
"""Copies have more than this many times the identical pairs that independent columns give."""
_MIN_PURE_FRACTION = 1 / 3
"""Copies put at least this fraction of the tied rows in ties that have a single class."""


class Copies(NamedTuple):
    max_copy_count: int = 0
    """The size of the largest tie that consists of copies."""
    row_count: int = 0
    """The rows that repeat another row, and would be removed by deduplication."""


def find_copies(ties: TieCounts, profiles: Sequence[ColumnProfile], row_count: int) -> Copies:
    """Return the copies, or none if the ties are natural.

    Ties are natural if the columns' marginal distributions explain them. Correlated columns give
    more ties than that, but unlike copies, such ties tend to have several classes.
    """
    is_candidate = (ties.sizes > 1) & (ties.sizes <= _MAX_COPY_FRACTION * row_count)
    if not is_candidate.any():
        return Copies()
    sizes, tie_counts, pure_counts = (array[is_candidate] for array in ties)
    tie_probability = math.prod(
        _compute_collision_probability(profile, row_count) for profile in profiles
    )
    expected_pair_count = row_count * (row_count - 1) * tie_probability
    is_excessive = tie_counts @ (sizes * (sizes - 1)) > _MIN_EXCESS_RATIO * expected_pair_count
    if not is_excessive or pure_counts @ sizes < _MIN_PURE_FRACTION * (tie_counts @ sizes):
        return Copies()
    return Copies(int(sizes.max()), int(tie_counts @ (sizes - 1)))


def _compute_collision_probability(profile: ColumnProfile, row_count: int) -> float:
    """Return the probability that two different rows have the same value in the column."""
    counts = np.append(profile.row_counts, profile.missing_count).astype(np.float64)
    pair_count = float(counts @ (counts - 1))
    if profile.unlisted_row_count:
        mean_count = profile.unlisted_row_count / profile.unlisted_value_count
        pair_count += profile.unlisted_row_count * (mean_count - 1)
    return pair_count / (row_count * (row_count - 1))
