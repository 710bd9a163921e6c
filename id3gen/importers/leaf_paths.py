"""List the conditions on the input columns that lead to each leaf of a tree model."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.importers.column_builder import ColumnBuilder
from id3gen.importers.features import Feature, InputColumn
from id3gen.importers.tree_model import Leaf, Split, Tree, TreeModel
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition
from id3gen.rules.value_sets import Ranges, ValueSet, simplify_within


class LeafPath(NamedTuple):
    conditions: tuple[Condition, ...]
    leaf: Leaf


class _ColumnSplit(NamedTuple):
    column: Column
    left_values: ValueSet
    right_values: ValueSet


type _SplitKey = tuple[int, Ranges]


def list_leaf_paths(model: TreeModel) -> tuple[list[Column], list[list[LeafPath]]]:
    """Return the columns that the splits test, and per tree the leaves that a row can reach."""
    features_by_source: dict[InputColumn, list[Feature]] = defaultdict(list)
    for feature in model.features:
        features_by_source[feature.column].append(feature)
    keys_by_source: dict[InputColumn, dict[_SplitKey, None]] = defaultdict(dict)
    for tree in model.trees:
        for node in tree:
            if isinstance(node, Split):
                source = model.features[node.feature_index].column
                keys_by_source[source][node.feature_index, node.left_values] = None
    columns, splits = [], {}
    for source in sorted(keys_by_source, key=lambda source: source.index):
        builder, keys = ColumnBuilder(source, features_by_source[source]), keys_by_source[source]
        preimages = [builder.find_preimage(model.features[index], values) for index, values in keys]
        columns.append(column := builder.build_column(preimages))
        for key, values in zip(keys, preimages, strict=True):
            splits[key] = _ColumnSplit(column, column.domain & values, column.domain - values)
    domains = {column.name: column.domain for column in columns}

    @cache
    def create_condition(name: str, values: ValueSet) -> Condition:
        return Condition(name, simplify_within(values, domains[name]))

    return columns, [
        [
            LeafPath(tuple(map(create_condition, path, path.values(), strict=True)), leaf)
            for path, leaf in _iter_reachable_leaves(tree, splits)
        ]
        for tree in model.trees
    ]


def _iter_reachable_leaves(
    tree: Tree, splits: Mapping[_SplitKey, _ColumnSplit]
) -> Iterator[tuple[dict[str, ValueSet], Leaf]]:
    """Yield, from left to right, each leaf and the values by column name that reach it."""
    stack: list[tuple[int, dict[str, ValueSet]]] = [(0, {})]
    visited_indexes = set()
    while stack:
        index, path = stack.pop()
        if index in visited_indexes or not 0 <= index < len(tree):
            raise Id3genError(f"a tree is malformed: node {index} is absent or has two parents.")
        visited_indexes.add(index)
        if isinstance(node := tree[index], Leaf):
            yield path, node
            continue
        column, left, right = splits[node.feature_index, node.left_values]
        if (reachable := path.get(column.name)) is not None:
            left, right = left & reachable, right & reachable
        if left and right:
            stack.append((node.right_index, path | {column.name: right}))
            stack.append((node.left_index, path | {column.name: left}))
        else:
            stack.append((node.left_index if left else node.right_index, path))
