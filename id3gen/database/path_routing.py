"""Find the first path that a binned row matches, in about as many tests as the tree has levels."""

from collections import Counter
from collections.abc import Sequence

from id3gen.learn.binning import BinMask, NodePath
from id3gen.learn.tree import TreeNode

type RoutingTree = int | list[tuple[NodePath, RoutingTree]]
"""A path index, or branches of tests and a subtree. A row takes the first branch that matches."""

type _IndexedPath = tuple[int, NodePath]


def build_routing_tree(paths: Sequence[NodePath], max_depth: int) -> RoutingTree:
    """Return a tree of at most `max_depth` levels that leads a row to its first matching path."""
    return _build_subtree(list(enumerate(paths)), {}, max_depth)


def group_disjoint_nodes(nodes: Sequence[TreeNode]) -> list[list[int]]:
    """Partition the indexes of `nodes` so that no row belongs to two nodes of one group.

    The nodes of a group descend from the same split of each ancestor that they share.
    """
    groups: list[tuple[list[int], dict[TreeNode | None, object]]] = []
    for index in range(len(nodes)):
        node = nodes[index]
        # A split is identified by its first child, and the key None maps to the root.
        splits: dict[TreeNode | None, object] = {node: index}
        while node.parent:
            splits[node.parent], node = node.siblings[0], node.parent
        splits[None] = node
        for node_indexes, group_splits in groups:
            if all(group_splits.get(parent, split) == split for parent, split in splits.items()):
                node_indexes.append(index)
                group_splits.update(splits)
                break
        else:
            groups.append(([index], splits))
    return [node_indexes for node_indexes, _ in groups]


def _build_subtree(
    paths: Sequence[_IndexedPath], passed_tests: NodePath, max_depth: int
) -> RoutingTree:
    """Return the routing tree of `paths` for rows that satisfy `passed_tests`.

    Paths with disjoint masks on a column cannot shadow each other, so that column is tested first.
    """
    use_counts = Counter(column_index for _, path in paths for column_index in path)
    for column_index, use_count in use_counts.items():
        if use_count != len(paths) or max_depth <= 1:
            continue
        groups = _group_by_disjoint_masks(paths, column_index)
        if len(groups) > 1 or (len(paths) > 1 and passed_tests.get(column_index) not in groups):
            return [
                (
                    {column_index: mask},
                    _build_subtree(
                        sorted(group), {**passed_tests, column_index: mask}, max_depth - 1
                    ),
                )
                for mask, group in groups.items()
            ]
    branches: list[tuple[NodePath, RoutingTree]] = []
    for path_index, path in paths:
        tests = {index: mask for index, mask in path.items() if passed_tests.get(index) != mask}
        if not tests:
            return [*branches, (tests, path_index)] if branches else path_index
        branches.append((tests, path_index))
    return branches


def _group_by_disjoint_masks(
    paths: Sequence[_IndexedPath], column_index: int
) -> dict[BinMask, list[_IndexedPath]]:
    """Group the paths whose masks on a column overlap. Each key is the union of those masks."""
    groups: dict[BinMask, list[_IndexedPath]] = {}
    for path_index, path in paths:
        mask, group = path[column_index], [(path_index, path)]
        for other_mask in [key for key in groups if key & mask or key == mask]:
            mask, group = mask | other_mask, groups.pop(other_mask) + group
        groups[mask] = group
    return groups
