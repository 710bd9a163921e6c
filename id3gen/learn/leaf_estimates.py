"""Estimate the log-odds in the leaves of one tree of --bag, from the counts of the whole table.

Log-odds are arrays over the classes, against the positive class and relative to the table's.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout
from id3gen.learn.column_profile import Counts
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.tree import TreeNode

PRIOR_ROW_COUNTS = (1.0, 4.0, 16.0)
"""The candidates for `LeafEstimator.prior_row_count`."""
_LIFT_OFFSET = 0.1
"""Added to each ratio of a node's class probability to the table's, to limit one tree's effect."""


@dataclass(frozen=True, eq=False)
class LeafEstimator:
    """Nodes are indexed in preorder."""

    node_counts: Counts
    """[node, class]."""
    ancestors: NDArray[np.intp]
    """[node, depth]: the indexes from the root to the node itself, padded with -1."""
    leaf_nodes: NDArray[np.intp]
    bounds: Float64Array
    """[node, 2, class]: the lowest and highest log-odds that monotonic constraints allow."""
    positive_index: int
    prior_row_count: float
    """The pseudo-rows, distributed as the parent's classes, that smooth a node's counts."""

    def compute_log_odds(
        self, node_indexes: NDArray[np.intp], excluded_counts: Counts | float = 0.0
    ) -> Float64Array:
        """Return [node, class] log-odds, as if the table lacked each one's `excluded_counts`."""
        class_fractions = (self.node_counts[0] + 0.5) / (self.node_counts[0] + 0.5).sum()
        probabilities = np.tile(class_fractions, (len(node_indexes), 1))
        for ancestors in self.ancestors[node_indexes].T[1:]:
            counts = np.maximum(self.node_counts[ancestors] - excluded_counts, 0)
            counts += self.prior_row_count * probabilities
            is_node = ancestors[:, None] >= 0
            np.divide(counts, counts.sum(1, keepdims=True), out=probabilities, where=is_node)
        log_lifts = np.log(probabilities / class_fractions + _LIFT_OFFSET)
        log_odds = log_lifts - log_lifts[:, self.positive_index, None]
        return log_odds.clip(self.bounds[node_indexes, 0], self.bounds[node_indexes, 1])


def build_leaf_estimators(
    root: TreeNode, leaf_counts: Counts, layout: BinLayout, positive_index: int
) -> list[LeafEstimator]:
    """Return an estimator for each of `PRIOR_ROW_COUNTS`. `leaf_counts` is [leaf, class]."""
    index_by_node = {node: index for index, node in enumerate(root.iter_nodes())}
    node_count, class_count = len(index_by_node), leaf_counts.shape[1]
    ancestors = np.full((node_count, max(node.depth for node in index_by_node) + 1), -1)
    for node, index in index_by_node.items():
        if node.parent:
            ancestors[index] = ancestors[index_by_node[node.parent]]
        ancestors[index, node.depth] = index
    leaf_nodes = np.array([index_by_node[leaf] for leaf in root.list_leaves()])
    node_counts = np.zeros((node_count + 1, class_count))
    np.add.at(node_counts, ancestors[leaf_nodes], leaf_counts[:, None])
    bounds = np.tile([[-np.inf], [np.inf]], (node_count, 1, class_count))
    estimators = [
        LeafEstimator(node_counts[:-1], ancestors, leaf_nodes, bounds.copy(), positive_index, prior)
        for prior in PRIOR_ROW_COUNTS
    ]
    for estimator in estimators if layout.monotonic_signs.any() else ():
        _narrow_bounds(estimator, index_by_node, layout)
    return estimators


def _narrow_bounds(
    estimator: LeafEstimator, index_by_node: dict[TreeNode, int], layout: BinLayout
) -> None:
    """Separate the two sides of each split on a constrained column by their mean log-odds."""
    bounds, log_odds = estimator.bounds, estimator.compute_log_odds(np.arange(len(index_by_node)))
    for node, index in index_by_node.items():
        bounds[[index_by_node[child] for child in node.children]] = bounds[index]
        if len(ordered_children := _order_by_log_odds(node, layout)) == 2:
            lower, upper = (index_by_node[child] for child in ordered_children)
            midpoints = log_odds[[lower, upper]].mean(axis=0).clip(*bounds[index])
            bounds[lower, 1] = bounds[upper, 0] = midpoints


def _order_by_log_odds(node: TreeNode, layout: BinLayout) -> list[TreeNode]:
    """Return the children that a monotonic constraint orders, by ascending log-odds."""
    if not node.children:
        return []
    column_index = node.children[0].column_index
    bins = layout.columns[column_index]
    masks = {child: child.path[column_index] & bins.range_mask for child in node.children}
    ordered_children = [child for child in node.children if masks[child]]
    if bins.monotonic_direction is None:
        return []
    is_increasing = bins.monotonic_direction == "increasing"
    return sorted(ordered_children, key=masks.__getitem__, reverse=is_increasing)
