"""Decide which values of a text column are too rare to appear in any output."""

import numpy as np
from numpy.typing import NDArray

MAX_UNPOOLED_VALUE_COUNT = 20
"""A text column with more distinct values than this has high cardinality."""
MIN_LISTED_ROW_COUNT = 5
"""In a high-cardinality column, a value with fewer rows than this is rare."""


def find_rare_values(
    row_counts: NDArray[np.integer] | NDArray[np.float64], distinct_count: int
) -> NDArray[np.bool_]:
    """Return which `row_counts` belong to rare values, in a column of `distinct_count` values."""
    return (row_counts < MIN_LISTED_ROW_COUNT) & (distinct_count > MAX_UNPOOLED_VALUE_COUNT)
