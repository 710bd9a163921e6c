"""The nodes of a tree during growth and pruning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinMask, NodePath
from id3gen.learn.column_profile import Counts

_NEARLY_EXACT_LOSS_FRACTION = 0.25


class Split(NamedTuple):
    column_index: int
    masks: tuple[BinMask, ...]
    """One mask per branch. Their union is every bin that the node's path allows."""


@dataclass(eq=False, repr=False, slots=True, weakref_slot=True)
class TreeNode:
    path: NodePath
    counts: Counts
    """Weighted row counts per class."""
    row_count: float
    log_loss: float
    loss: float
    """The loss of the node as a leaf: `log_loss` plus the cost of its errors."""
    rule_size: float
    """The size of `path`: its conditions, plus a fraction for each additional listed category."""
    parent: TreeNode | None = None
    siblings: list[TreeNode] = field(default_factory=list)
    """The branches of the split that created this node, including the node itself."""
    column_index: int = -1
    """The column of the split that created this node."""
    depth: int = 0
    weak_split_count: int = 0
    """The consecutive splits, ending at this node, whose gain was far below their penalty."""
    auc_gain: float = 0.0
    """This branch's part of the training AUC that its split adds."""
    branches: list[TreeNode] = field(default_factory=list)
    """The nodes of this node's split, which are retained when it is pruned."""
    is_pruned: bool = False
    gains: NDArray[np.float64] | None = None
    """Per column, the split gain in bits, or NaN if the column cannot split the node."""
    chance_gains: NDArray[np.float64] | None = None
    """Per column, the expected log loss reduction of its best split under random labels."""
    histogram: Counts | None = None
    """[bin, class], stored only for a root."""
    is_lookahead_split: bool = False
    """Whether the node's split was chosen for its resulting subtree instead of its gain."""
    pruning_reason: str = ""

    @property
    def children(self) -> list[TreeNode]:
        return [] if self.is_pruned else self.branches

    @property
    def split(self) -> Split:
        column_index = self.branches[0].column_index
        return Split(column_index, tuple(branch.path[column_index] for branch in self.branches))

    def iter_nodes(self, include_pruned: bool = False) -> Iterator[TreeNode]:
        """Yield the nodes of this subtree in depth-first preorder."""
        stack = [self]
        while stack:
            node = stack.pop()
            yield node
            if node.branches and (include_pruned or not node.is_pruned):
                stack += node.branches[::-1]

    def set_pruned(self, is_pruned: bool, reason: str) -> None:
        self.is_pruned, self.pruning_reason = is_pruned, reason

    def sum_leaf_losses(self) -> float:
        return sum(leaf.loss for leaf in self.list_leaves())

    def is_nearly_exact(self) -> bool:
        """Return whether this subtree may approximate a noise-free policy."""
        return self.sum_leaf_losses() < _NEARLY_EXACT_LOSS_FRACTION * self.loss

    def compute_error_rate(self) -> float:
        error_count = sum(leaf.row_count - float(leaf.counts.max()) for leaf in self.list_leaves())
        return error_count / self.row_count

    def list_leaves(self) -> list[TreeNode]:
        return [node for node in self.iter_nodes() if node.is_pruned or not node.branches]
