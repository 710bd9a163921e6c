"""Near the root, compare split candidates by the cost of their pruned subtrees, not by gain."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower
from id3gen.learn.pruning import PruningPenalties, prune_tree
from id3gen.learn.split_ranking import build_multiway_masks
from id3gen.learn.tree import Split, TreeNode

_MAX_CANDIDATE_COLUMNS = 4
_MAX_MULTIWAY_BRANCHES = 6
_MAX_HOISTED_SPLITS = 8
_NOISE_MARGIN_FACTOR = 3.0
"""A candidate must win by this many deviations, since the best of several noisy trees is biased."""
_TRIED_LEVEL_COUNT = 3
_MAX_TRIED_NODES = 64
_MAX_CHANCE_GAIN = 12.0
"""In nats. The best split of a hundred noise columns rarely gains more."""

type SplitFactory = Callable[[TreeNode, Counts], Iterable[Split]]
"""Returns the splits to try at a node, given its histogram."""


def apply_lookahead(
    root: TreeNode, grower: Grower, penalties: PruningPenalties, depth: int
) -> None:
    """Replace each split in the top `depth` levels if a candidate's subtree has a lower cost."""
    nodes = [root]
    for _ in range(depth):
        nodes = [node for node in nodes if _is_improvable(node, penalties)]
        if not nodes:
            break
        histograms = list(grower.build_histograms(nodes))
        candidates = [
            (node, split, histogram)
            for node, histogram, ranked_splits in zip(
                nodes, histograms, grower.rank_splits(nodes, histograms), strict=True
            )
            for split in dict.fromkeys(_iter_candidate_splits(node, ranked_splits, grower))
        ]
        apply_cheaper_splits(candidates, grower, penalties, _NOISE_MARGIN_FACTOR)
        nodes = [child for node in nodes for child in node.children]


def iter_significant_nodes(root: TreeNode) -> Iterator[tuple[TreeNode, bool]]:
    """Yield (node, is_segment) down to the segments: the leaves, or splits due to chance."""
    stack = [root]
    while stack:
        node = stack.pop()
        children = node.children
        gain = node.log_loss - sum([child.log_loss for child in children])
        is_segment = not children or (gain < _MAX_CHANCE_GAIN and not node.is_lookahead_split)
        yield node, is_segment
        if not is_segment:
            stack += children[::-1]


def try_split_in_subtree(
    subtree_root: TreeNode, iter_splits: SplitFactory, grower: Grower, penalties: PruningPenalties
) -> bool:
    """Try a split at the top nodes and segments of a subtree. Return whether any keeps it."""
    prune_tree(subtree_root, penalties)
    nodes = [
        node
        for node, is_segment in iter_significant_nodes(subtree_root)
        if (is_segment or node.depth < subtree_root.depth + _TRIED_LEVEL_COUNT)
        and node.counts.max() < node.row_count
    ]
    if not nodes:
        return False
    nodes = sorted(nodes, key=lambda node: -node.loss)[:_MAX_TRIED_NODES]
    nodes.sort(key=lambda node: -node.depth)
    return try_split_in_nodes(nodes, iter_splits, grower, penalties)


def try_split_in_nodes(
    nodes: Sequence[TreeNode],
    iter_splits: SplitFactory,
    grower: Grower,
    penalties: PruningPenalties,
) -> bool:
    """Try a split at each of `nodes`, descendants first. Return whether any keeps it."""
    histograms = list(grower.build_histograms(nodes))
    grower.rank_splits(nodes, histograms)  # Stores the chance gains that pruning needs.
    candidates = [
        (node, split, histogram)
        for node, histogram in zip(nodes, histograms, strict=True)
        for split in iter_splits(node, histogram)
    ]
    return apply_cheaper_splits(candidates, grower, penalties, margin_factor=1.0)


def apply_cheaper_splits(
    candidates: Iterable[tuple[TreeNode, Split, Counts]],
    grower: Grower,
    penalties: PruningPenalties,
    margin_factor: float = 0.0,
    improve_subtree: Callable[[TreeNode], object] = lambda _: None,
) -> bool:
    """Grow a subtree for each (node, split, histogram), and keep it if it lowers the node's cost.

    A node must come before its ancestors. Return whether any subtree is kept.
    """
    allowed_candidates = [
        (node, split, histogram)
        for node, split, histogram in candidates
        if grower.is_split_allowed(node, split) and not (node.branches and split == node.split)
    ]
    branch_lists = [
        branches
        for branches in grower.create_branches(allowed_candidates)
        if _satisfies_min_rows(branches, grower)
    ]
    subtree_roots = [branch for branches in branch_lists for branch in branches]
    grower.grow_subtrees(
        subtree_roots, penalties.per_condition, compute_split_cost=penalties.compute_split_cost
    )
    best_costs: dict[TreeNode, float] = {}
    is_changed = False
    for branches in branch_lists:
        node = branches[0].parent
        assert node is not None
        if node not in best_costs:
            best_costs[node] = prune_tree(node, penalties)
        for branch in branches:
            improve_subtree(branch)
        cost = penalties.compute_split_cost(node, branches)
        cost += sum(prune_tree(branch, penalties) for branch in branches)
        cost += margin_factor * _estimate_cost_deviation(node, branches)
        if cost < best_costs[node] - 1e-6:
            best_costs[node], node.branches, is_changed = cost, branches, True
            node.is_pruned, node.is_lookahead_split = False, True
    return is_changed


def _is_improvable(node: TreeNode, penalties: PruningPenalties) -> bool:
    split_penalty = 2 * penalties.per_condition * (node.rule_size + 2)
    return len(node.list_leaves()) > 2 or node.sum_leaf_losses() > split_penalty


def _estimate_cost_deviation(node: TreeNode, branches: list[TreeNode]) -> float:
    """Return the scale of the noise in the cost of the subtree under `branches`."""
    leaves = [leaf for branch in branches for leaf in branch.list_leaves()]
    impure_loss = sum(leaf.loss for leaf in leaves if leaf.counts.max() < leaf.row_count)
    return impure_loss / node.loss * math.sqrt(impure_loss)


def _satisfies_min_rows(branches: Iterable[TreeNode], grower: Grower) -> bool:
    min_rows = grower.options.min_row_count
    return all(branch.row_count and branch.row_count >= min_rows for branch in branches)


def _iter_candidate_splits(
    node: TreeNode, ranked_splits: Iterator[Split], grower: Grower
) -> Iterator[Split]:
    layout = grower.objective.layout
    for split in islice(ranked_splits, _MAX_CANDIDATE_COLUMNS):
        yield split
        bins = layout.columns[split.column_index]
        allowed_mask = layout.get_allowed_mask(node.path, split.column_index)
        if not bins.range_count and 2 < allowed_mask.bit_count() <= _MAX_MULTIWAY_BRANCHES:
            yield Split(split.column_index, build_multiway_masks(bins, allowed_mask))
    # A test that the subtree makes at a lower level, possibly several times, may be better here.
    descendants = sorted(
        (other for other in node.iter_nodes() if other.children and other is not node),
        key=lambda descendant: -descendant.row_count,
    )
    hoisted_splits = dict.fromkeys(_iter_hoisted_splits(node, descendants, grower))
    yield from islice(hoisted_splits, _MAX_HOISTED_SPLITS)


def _iter_hoisted_splits(
    node: TreeNode, descendants: Iterable[TreeNode], grower: Grower
) -> Iterator[Split]:
    """Yield the split of each of `descendants`, converted to a binary split of `node`."""
    layout = grower.objective.layout
    for descendant in descendants:
        column_index, masks = descendant.split
        bins = layout.columns[column_index]
        if bins.codes:
            continue
        if bins.range_count:
            test_mask = masks[0] | (1 << (masks[0] & bins.range_mask).bit_length()) - 1
        else:
            test_mask = min(masks, key=int.bit_count)
        allowed_mask = layout.get_allowed_mask(node.path, column_index)
        branch_masks = filter(None, (allowed_mask & test_mask, allowed_mask & ~test_mask))
        yield Split(column_index, tuple(sorted(branch_masks, key=lambda mask: mask & -mask)))
