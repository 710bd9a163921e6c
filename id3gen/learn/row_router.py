"""Find the rows of a binned table in memory that satisfy a path, or that reach a tree node."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from id3gen.base.thread_pool import map_parallel
from id3gen.learn import kernels
from id3gen.learn.binning import BinLayout, BinMask, NodePath, unpack_mask
from id3gen.learn.kernels import CellIndexes, RowIndexes
from id3gen.learn.tree import TreeNode

_BLOCK_ROWS = 2**17
"""The rows that one thread partitions at a time."""


@dataclass(frozen=True, eq=False)
class RowRouter:
    layout: BinLayout
    cells: CellIndexes
    class_count: int
    all_rows: RowIndexes
    rows_by_node: WeakKeyDictionary[TreeNode, RowIndexes] = field(default_factory=WeakKeyDictionary)
    _partitioned_nodes: WeakSet[TreeNode] = field(default_factory=WeakSet)

    def select_rows(self, path: NodePath) -> RowIndexes:
        rows = self.all_rows
        for column_index, mask in path.items():
            rows = np.concatenate(self._partition_blocks(rows, column_index, mask)[0])
        return rows

    def partition_in_place(
        self, rows: RowIndexes, column_index: int, mask: BinMask
    ) -> tuple[RowIndexes, RowIndexes]:
        """Reorder `rows`, and return the slice whose bins are in `mask` and the other slice."""
        matches, others = self._partition_blocks(rows, column_index, mask)
        # The kernel reverses the other rows. This keeps them monotonic, which suits the cache.
        np.concatenate([*matches, *reversed(others)], out=rows)
        match_count = sum(map(len, matches))
        return rows[:match_count], rows[match_count:]

    def route_rows(self, nodes: Sequence[TreeNode]) -> list[RowIndexes]:
        """Return the rows of each of `nodes`, which are partitioned from its parent's if needed."""
        # Routing one node routes all its siblings, so one node per split is enough.
        parent_by_branch = {
            node.siblings[0]: node.parent
            for node in nodes
            if node.parent and node not in self.rows_by_node
        }
        if parent_by_branch:
            self.route_rows(list(parent_by_branch.values()))
            splits = [
                (branch.siblings, self._get_reorderable_rows(parent))
                for branch, parent in parent_by_branch.items()
                if branch not in self.rows_by_node
            ]
            splits.sort(key=lambda split: -len(split[1]))
            work = sum(len(rows) for _, rows in splits)
            for routed in map_parallel(lambda split: self._route_split(*split), splits, work):
                self.rows_by_node.update(routed)
        return [self.rows_by_node.get(node, self.all_rows) for node in nodes]

    def _get_reorderable_rows(self, node: TreeNode) -> RowIndexes:
        """Only the first split of a branch may reuse its memory, which avoids page faults."""
        rows = self.rows_by_node.get(node, self.all_rows)
        is_shared = not node.parent or node in self._partitioned_nodes
        self._partitioned_nodes.add(node)
        return rows.copy() if is_shared else rows

    def _route_split(
        self, branches: Sequence[TreeNode], rows: RowIndexes
    ) -> dict[TreeNode, RowIndexes]:
        rows_by_branch, column_index = {}, branches[0].column_index
        for branch in branches[:-1]:
            mask = branch.path[column_index]
            rows_by_branch[branch], rows = self.partition_in_place(rows, column_index, mask)
        return rows_by_branch | {branches[-1]: rows}

    def _partition_blocks(
        self, rows: RowIndexes, column_index: int, mask: BinMask
    ) -> tuple[Sequence[RowIndexes], Sequence[RowIndexes]]:
        """Return, for each block of `rows`, those whose bin is in `mask`, and the others."""
        cells, bin_count = self.cells[column_index], self.layout.columns[column_index].bin_count
        is_matching_cell = unpack_mask(mask, bin_count).repeat(self.class_count)

        def partition_block(start: int) -> tuple[RowIndexes, RowIndexes]:
            output = np.empty_like(block := rows[start : start + _BLOCK_ROWS])
            match_count = kernels.partition_rows(cells, block, is_matching_cell, output)
            return output[:match_count], output[match_count:]

        blocks = map_parallel(partition_block, range(0, len(rows) or 1, _BLOCK_ROWS), len(rows))
        matches, others = zip(*blocks, strict=True)
        return matches, others
