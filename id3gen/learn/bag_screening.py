"""Find the columns whose splits do not hold out of bag, so that --bag can exclude them.

Unpruned trees split on noise columns too, and each such split halves the rows for the real ones.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.bootstrap_trees import find_leaf_indexes
from id3gen.learn.category_screening import compute_z_score
from id3gen.learn.memory_source import MemoryHistogramBuilder
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.tree import TreeNode

_MIN_Z_SCORE = 2.0
"""For a column's chi-squared statistic. About one noise column in twenty passes."""
_QUANTILE_COUNT = 4


def select_informative_columns(
    trees: Iterable[tuple[TreeNode, NDArray[np.intp]]], builder: MemoryHistogramBuilder
) -> list[int]:
    """Return the indexes of the columns to keep. `trees` has each root and its out-of-bag rows.

    A noise column's out-of-bag gain is as likely to be negative as positive, so the lowest gain
    shows how high one gets by chance. A column is kept if it exceeds that, or if it is associated
    with the class by itself. If none qualifies, all are kept.
    """
    gains = np.zeros(len(builder.layout.columns))
    for root, rows in trees:
        gains += _compute_out_of_bag_gains(root, rows, builder)
    chance_gain = -gains.min(initial=0.0)
    # The gains have little power for a weak column, which a test on all rows still detects.
    is_kept = (gains > chance_gain) | (_compute_marginal_z_scores(builder) > _MIN_Z_SCORE)
    return np.flatnonzero(is_kept | (not chance_gain or not is_kept.any())).tolist()


def _compute_marginal_z_scores(builder: MemoryHistogramBuilder) -> Float64Array:
    """Return how strongly each column alone depends on the class, with ranges in quartiles."""
    [histogram] = builder.build_path_histograms([{}])
    z_scores = []
    for column_index, bins in enumerate(builder.layout.columns):
        counts = histogram[builder.layout.get_slice(column_index)]
        ranges, others = np.split(counts, [bins.range_count])
        totals = ranges.sum(axis=1)
        fractions = (totals.cumsum() - totals / 2) / (totals.sum() or 1)
        quantiles = np.zeros((_QUANTILE_COUNT + 1, builder.class_count))
        np.add.at(quantiles, (fractions * _QUANTILE_COUNT).astype(np.intp), ranges)
        z_scores.append(compute_z_score(np.vstack([quantiles, others])))
    return np.array(z_scores)


def _compute_out_of_bag_gains(
    root: TreeNode, rows: NDArray[np.intp], builder: MemoryHistogramBuilder
) -> Float64Array:
    """Return, per column, the covariance of its splits' class rates in the bag and in `rows`."""
    leaves, gains = root.list_leaves(), np.zeros(len(builder.layout.columns))
    leaf_counts = np.zeros((len(leaves), builder.class_count))
    cells = find_leaf_indexes(root, builder)[rows], builder.labels[rows]
    np.add.at(leaf_counts, cells, 1.0 if builder.weights is None else builder.weights[rows])
    counts = dict(zip(leaves, leaf_counts, strict=True))
    for node in reversed(list(root.iter_nodes())):
        if not node.children:
            continue
        child_counts = np.array([counts[child] for child in node.children])
        counts[node] = child_counts.sum(axis=0)
        if total := counts[node].sum():
            residuals = child_counts - np.outer(child_counts.sum(axis=1), counts[node] / total)
            rates = np.array([child.counts / child.counts.sum() for child in node.children])
            gains[node.split.column_index] += (residuals * rates).sum()
    return gains
