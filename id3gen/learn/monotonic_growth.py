"""Grow a tree that satisfies monotonic constraints.

A rule's probability comes from its own counts and cannot be clipped, so a split on a constrained
column bounds all splits below it. A split on any other column is free: leaves on its two sides
are never compared. The search therefore also tries free splits before the constrained ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from id3gen.learn.grower import MAX_DEPTH, Grower
from id3gen.learn.monotonic_constraints import (
    PRUNING_REASON,
    ScoredPath,
    prune_to_monotonic,
    score_path,
    violates_monotonicity,
)
from id3gen.learn.pruning import PruningPenalties
from id3gen.learn.tree import Split, TreeNode

_MAX_CANDIDATE_COLUMNS = 8
_MAX_DEFICIT_FRACTION = 0.5
"""A split that raises the cost by less than this fraction of its gain may lead to a better one."""
_MAX_DEFERRALS = 4
"""The number of free splits on a path that may precede a better split on a constrained column."""

type _Branches = list[TreeNode]
type _ScoredLeaves = dict[TreeNode, ScoredPath]
"""The current leaves of one subtree."""


def find_monotonic_tree(root: TreeNode, grower: Grower, penalties: PruningPenalties) -> TreeNode:
    """Return `root` if it satisfies the constraints, or else the best tree found that does."""
    if not prune_to_monotonic(root, grower.objective, grower.positive_index):
        return root
    for leaf in root.list_leaves():
        leaf.branches = []  # Otherwise --max-rules could restore a violating split.
    search, new_root = _MonotonicSearch(grower, penalties), grower.create_root({}, root.counts)
    search.extend_subtrees([root])
    search.grow_free_subtrees({new_root: 0})
    return min(root, new_root, key=search.compute_cost)


@dataclass(frozen=True)
class _MonotonicSearch:
    grower: Grower
    penalties: PruningPenalties

    def compute_cost(self, root: TreeNode) -> float:
        return sum(
            self.penalties.compute_split_cost(node, node.children)
            if node.children
            else self.penalties.compute_leaf_cost(node)
            for node in root.iter_nodes()
        )

    def grow_free_subtrees(self, deferral_counts: dict[TreeNode, int]) -> None:
        """Give each node the cheaper of its constrained subtree and its best free split.

        No ancestor of the keys of `deferral_counts` has a constrained split.
        """
        if not deferral_counts:
            return
        candidates = self._list_candidates(list(deferral_counts))
        free_splits = {
            node: next(filter(self._is_free, branch_lists), [])
            for node, branch_lists in candidates.items()
        }
        constrained_nodes = [
            node
            for node, branch_lists in candidates.items()
            if branch_lists and branch_lists[0] is not free_splits[node]
        ]
        self.extend_subtrees(constrained_nodes, candidates)
        next_counts = {
            branch: deferral_count
            for node, branches in free_splits.items()
            if (deferral_count := deferral_counts[node] + (node in constrained_nodes))
            <= _MAX_DEFERRALS
            for branch in branches
        }
        self.grow_free_subtrees(next_counts)
        for node, branches in free_splits.items():
            if branches:
                cost = self.penalties.compute_split_cost(node, branches)
                if cost + sum(map(self.compute_cost, branches)) < self.compute_cost(node):
                    self._set_branches(node, branches, node in constrained_nodes)

    def extend_subtrees(
        self,
        roots: Sequence[TreeNode],
        known_candidates: dict[TreeNode, list[_Branches]] | None = None,
    ) -> None:
        """Split the leaves of `roots` while some split lowers the cost and violates nothing."""
        candidates = dict(known_candidates or {})
        subtrees = [{leaf: self._score_path(leaf) for leaf in root.list_leaves()} for root in roots]
        while subtrees:
            new_leaves = [leaf for leaves in subtrees for leaf in leaves if leaf not in candidates]
            candidates |= self._list_candidates(new_leaves)
            # A rejected split is tried again, since it may be valid after a neighbor is split.
            subtrees = [leaves for leaves in subtrees if self._split_leaves(leaves, candidates)]

    def _split_leaves(
        self, leaves: _ScoredLeaves, candidates: dict[TreeNode, list[_Branches]]
    ) -> bool:
        """Apply the valid candidates by descending saving. Return whether there is any."""
        savings = [
            (saving, leaf, branches)
            for leaf in leaves
            for branches in candidates[leaf]
            if (saving := self._compute_saving(leaf, branches)) > 0
        ]
        is_changed, layout = False, self.grower.objective.layout
        for _, leaf, branches in sorted(savings, key=lambda item: -item[0]):
            if leaf not in leaves:
                continue
            new_leaves = {branch: self._score_path(branch) for branch in branches}
            neighbors = [*new_leaves.items(), *leaves.items()]
            if any(
                violates_monotonicity(layout, scored_path, other_path)
                for branch, scored_path in new_leaves.items()
                for other, other_path in neighbors
                if other is not leaf and other is not branch
            ):
                leaf.pruning_reason = PRUNING_REASON
                continue
            del leaves[leaf]
            leaves |= new_leaves
            self._set_branches(leaf, branches, branches is not candidates[leaf][0])
            is_changed = True
        return is_changed

    def _list_candidates(self, nodes: Sequence[TreeNode]) -> dict[TreeNode, list[_Branches]]:
        """Return each node's promising splits, by descending saving."""
        grower = self.grower
        candidates: dict[TreeNode, list[_Branches]] = {node: [] for node in nodes}
        nodes = [
            node for node in nodes if node.depth < MAX_DEPTH and node.counts.max() < node.row_count
        ]
        cells_per_node = grower.objective.layout.offsets[-1] * len(grower.objective.class_totals)
        batch_size = max(1, grower.histogram_builder.max_batch_cells // int(cells_per_node))
        for start in range(0, len(nodes), batch_size):
            batch = nodes[start : start + batch_size]
            histograms = list(grower.histogram_builder.build_histograms(batch))
            node_splits = [
                (node, split, histogram)
                for node, histogram, ranked_splits in zip(
                    batch, histograms, grower.rank_splits(batch, histograms), strict=True
                )
                for split in dict.fromkeys(self._iter_splits(ranked_splits))
                if grower.is_split_allowed(node, split)
            ]
            for (node, *_), branches in zip(
                node_splits, grower.create_branches(node_splits), strict=True
            ):
                loss_reduction = node.loss - sum(branch.loss for branch in branches)
                if self._compute_saving(node, branches) > -_MAX_DEFICIT_FRACTION * loss_reduction:
                    candidates[node].append(branches)
        for node, branch_lists in candidates.items():
            branch_lists.sort(key=partial(self._compute_saving, node), reverse=True)
        return candidates

    def _iter_splits(self, ranked_splits: Iterator[Split]) -> Iterator[Split]:
        """Yield the best splits, and those that only take special values out of the order."""
        layout = self.grower.objective.layout
        for split in islice(ranked_splits, _MAX_CANDIDATE_COLUMNS):
            yield split
            bins = layout.columns[split.column_index]
            special_masks = [mask for mask in split.masks if not mask & bins.range_mask]
            if bins.monotonic_direction and special_masks:
                ordered_mask = sum(split.masks) - sum(special_masks)
                yield Split(split.column_index, (ordered_mask, *special_masks))

    def _is_free(self, branches: _Branches) -> bool:
        column_index = branches[0].column_index
        bins = self.grower.objective.layout.columns[column_index]
        ordered_count = sum(
            bool(branch.path[column_index] & bins.range_mask) for branch in branches
        )
        return not bins.monotonic_direction or ordered_count < 2

    def _compute_saving(self, node: TreeNode, branches: _Branches) -> float:
        penalties = self.penalties
        cost = penalties.compute_split_cost(node, branches)
        return (
            penalties.compute_leaf_cost(node)
            - cost
            - sum(map(penalties.compute_leaf_cost, branches))
        )

    def _score_path(self, node: TreeNode) -> ScoredPath:
        return score_path(node, self.grower.objective, self.grower.positive_index)

    @staticmethod
    def _set_branches(node: TreeNode, branches: _Branches, is_lookahead_split: bool) -> None:
        node.branches, node.is_lookahead_split = branches, is_lookahead_split
        node.set_pruned(False, "")
