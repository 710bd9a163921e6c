"""Recover the decision tree whose leaves are a list of rules, in one pass.

In depth-first order, siblings are adjacent and differ in one column, so a shift-reduce parser can
merge them. Each merge is valid for any rules: the two regions are disjoint, and their union exact.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from id3gen.rules.value_sets import ValueSet

_MAX_CHILD_COUNT = 32
"""Each merge copies the union of the earlier children, which takes quadratic time."""

type Region = Mapping[str, ValueSet]


class Subtree(NamedTuple):
    region: Region
    """The values that reach it, for each column that its ancestors restrict."""
    start: int
    stop: int
    """Its leaves are those from index `start` up to `stop`."""
    height: int = 0
    column: str = ""
    children: tuple[Subtree, ...] = ()
    """Their regions partition `region` on `column`. A leaf has none."""


def recover_tree(leaf_regions: Iterable[Region], domain: Region, max_height: int) -> Subtree | None:
    """Return None unless `leaf_regions` partition `domain` as the leaves of such a tree do."""
    stack: list[Subtree] = []
    for index, region in enumerate(leaf_regions):
        subtree = Subtree(region, index, index + 1)
        while stack and (parent := _merge_siblings(stack[-1], subtree, domain)):
            stack.pop()
            subtree = parent
        stack.append(subtree)
        if max(subtree.height, len(stack) - 1) > max_height:
            return None
    return stack[0] if len(stack) == 1 and not stack[0].region else None


def _merge_siblings(left: Subtree, right: Subtree, domain: Region) -> Subtree | None:
    if left.region.keys() != right.region.keys():
        return None
    names = [
        name
        for name, values in left.region.items()
        if values is not right.region[name] and values != right.region[name]
    ]
    if len(names) != 1:
        return None
    [column] = names
    union = _unite_disjoint_sets(left.region[column], right.region[column], domain[column])
    left_children, right_children = (
        item.children if item.children and item.column == column else (item,)
        for item in (left, right)
    )
    children = left_children + right_children
    if union is None or len(children) > _MAX_CHILD_COUNT:
        return None
    region = {**left.region, column: union}
    if union is domain[column] or union == domain[column]:
        del region[column]
    height = 1 + max([child.height for child in children])
    return Subtree(region, left.start, right.stop, height, column, children)


@lru_cache(maxsize=2**13)
def _unite_disjoint_sets(first: ValueSet, second: ValueSet, domain: ValueSet) -> ValueSet | None:
    """Return None if the sets intersect, and `domain` itself if they cover it."""
    if first.intersects(second):
        return None
    union = first | second
    return domain if domain <= union else union
