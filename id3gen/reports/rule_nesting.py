"""Nest a first-match list of rules into the branches that a reviewer reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from id3gen.analysis.bit_masks import iter_set_bits
from id3gen.analysis.check_context import CheckContext
from id3gen.analysis.region_search import MAX_STEPS
from id3gen.analysis.shadowing import find_shadowed_rules
from id3gen.rules.columns import Column
from id3gen.rules.plan import Branch, Decision, Leaf, PlanNode, build_unguarded_plan
from id3gen.rules.remaining_values import RemainingCategories
from id3gen.rules.ruleset import Condition, PolicyRule, Rule, RuleSet
from id3gen.rules.value_sets import Categories, ValueSet, simplify_within, unite_value_sets


@dataclass(frozen=True, eq=False)
class NestedBranch:
    """A test and what follows it. With no `rule` and no `children`, its rows are uncovered."""

    keyword: str = ""
    """In an else-if chain, "if", "else if" or "otherwise". Empty in a split, and at the root."""
    conditions: Sequence[Condition] = ()
    rule: Rule | PolicyRule | None = None
    children: Sequence[NestedBranch] = ()


class _DisplayBranch(NamedTuple):
    keyword: str
    conditions: list[Condition]
    child: PlanNode


def nest_class_rules(ruleset: RuleSet) -> NestedBranch:
    """Return the root. Rules that overlap a tree beneath them are an else-if chain above it."""
    ruleset = replace(ruleset, columns=ruleset.inputs, points=None, policy=(), cutoffs=())
    rules = ruleset.rules
    stop = next((index for index, rule in enumerate(rules, 1) if not rule.conditions), len(rules))
    ruleset = replace(ruleset, rules=rules[:stop])
    start = _find_disjoint_suffix(ruleset)
    if start and not _is_above_tree(ruleset, start):
        # In a list whose rules mostly overlap, nesting is kept only if it keeps their order.
        plan = _build_plan(ruleset)
        if (indexes := list(_iter_rule_indexes(plan))) == sorted(indexes):
            return _prune_empty_leaves(ruleset, _convert_plan(ruleset, NestedBranch(), plan))
        start = stop
    suffix = replace(ruleset, rules=rules[start:stop]) if start else ruleset
    root = _convert_plan(suffix, NestedBranch(), _build_plan(suffix))
    return _prune_empty_leaves(ruleset, prepend_rules(rules[:start], root))


def nest_disjoint_rules(ruleset: RuleSet) -> NestedBranch:
    """Like `nest_class_rules`, but with no search for overlaps or for leaves that have no rows."""
    return _convert_plan(ruleset, NestedBranch(), _build_plan(ruleset))


def prepend_rules(rules: Sequence[Rule | PolicyRule], root: NestedBranch) -> NestedBranch:
    """Return a root that tests `rules` in order, and passes the remaining rows to `root`."""
    if not rules:
        return root
    branches = [NestedBranch("else if", rule.conditions, rule) for rule in rules]
    if root.children and root.children[0].keyword:
        branches += [replace(root.children[0], keyword="else if"), *root.children[1:]]
    else:
        branches.append(replace(root, keyword="otherwise"))
    stop = next((index for index, item in enumerate(branches) if not item.conditions), None)
    if stop is not None:
        branches[stop:] = [replace(branches[stop], keyword="otherwise")]
    if stop == 0:
        return replace(branches[0], keyword="")
    return NestedBranch(children=[replace(branches[0], keyword="if"), *branches[1:]])


def _find_disjoint_suffix(ruleset: RuleSet) -> int:
    """Return the first index from which no two rules overlap, apart from a final ELSE."""
    search, start = CheckContext(ruleset, MAX_STEPS).search, 0
    for index in iter_set_bits(search.all_rules & ~search.unshadowed_rules):
        if ruleset.rules[index].conditions:
            overlapping_rules = search.find_intersecting_rules(search.rule_regions[index])
            start = max(start, (overlapping_rules & ((1 << index) - 1)).bit_length())
    return start


def _is_above_tree(ruleset: RuleSet, start: int) -> bool:
    """Return whether the rules from `start` are a tree, and not just the end of a list."""
    rules = ruleset.rules
    min_size = 2 if rules[-1].conditions else start + 2
    return len(rules) - start >= min_size and len(ruleset.inputs) > 1


def _build_plan(ruleset: RuleSet) -> Decision:
    plan = build_unguarded_plan(ruleset, order_by_frequency=False)
    if max(Counter(_iter_rule_indexes(plan)).values(), default=0) > 1:
        # A rule's counts cannot be divided among several leaves.
        return build_unguarded_plan(ruleset, max_depth=1)
    return plan


def _iter_rule_indexes(node: PlanNode) -> Iterator[int]:
    match node:
        case Decision(branches):
            for branch in branches:
                yield from _iter_rule_indexes(branch.child)
        case Leaf(rule_index):
            yield rule_index


def _convert_plan(ruleset: RuleSet, branch: NestedBranch, node: PlanNode) -> NestedBranch:
    match node.collapse() if isinstance(node, Decision) else node:
        case Leaf(rule_index):
            return replace(branch, rule=ruleset.rules[rule_index])
        case Decision(branches):
            children = [
                _convert_plan(ruleset, NestedBranch(keyword, conditions), child)
                for keyword, conditions, child in _build_display_branches(ruleset, branches)
            ]
            return replace(branch, children=children)
    return branch


def _prune_empty_leaves(ruleset: RuleSet, root: NestedBranch) -> NestedBranch:
    """Remove each uncovered leaf that no row reaches, because earlier branches take them all."""
    leaves = list(_iter_leaf_regions(root, {}))
    uncovered_indexes = [index for index, (leaf, _) in enumerate(leaves) if leaf.rule is None]
    if not uncovered_indexes or len(leaves) == 1:
        return root
    # As a first-match list, the leaves in preorder take exactly the rows that reach them.
    probes = tuple(
        Rule(str(index), tuple(map(Condition._make, region.items())), "")
        for index, (_, region) in enumerate(leaves)
    )
    context = CheckContext(replace(ruleset, classes=("",), rules=probes), MAX_STEPS)
    satisfiable_indexes = set(iter_set_bits(context.search.find_intersecting_rules({})))
    searched_indexes = [index for index in uncovered_indexes if index in satisfiable_indexes]
    empty_indexes = set(uncovered_indexes) - satisfiable_indexes
    empty_indexes.update(
        int(finding.rule)
        for finding in find_shadowed_rules(context, searched_indexes, overlap_stop=0)
        if finding.rule
    )
    return _remove_leaves(root, {leaves[index][0] for index in empty_indexes}) or root


def _iter_leaf_regions(
    branch: NestedBranch, region: dict[str, ValueSet]
) -> Iterator[tuple[NestedBranch, dict[str, ValueSet]]]:
    """Yield each leaf, and by column name the values that pass the tests on its path."""
    region = region | {
        name: region[name] & values if name in region else values
        for name, values in branch.conditions
    }
    if not branch.children:
        yield branch, region
    for child in branch.children:
        yield from _iter_leaf_regions(child, region)


def _remove_leaves(branch: NestedBranch, leaves: set[NestedBranch]) -> NestedBranch | None:
    if not branch.children:
        return None if branch in leaves else branch
    children = list(filter(None, (_remove_leaves(child, leaves) for child in branch.children)))
    return replace(branch, children=children) if children else None


def _build_display_branches(ruleset: RuleSet, branches: tuple[Branch, ...]) -> list[_DisplayBranch]:
    split_start = _find_split_start(branches)
    if split_start == 0:
        return list(_iter_split_branches(ruleset, branches))
    # A trailing split into two leaves is easier to read as one more "else if".
    if len(branches) - split_start == 2 and not any(
        isinstance(branch.child, Decision) for branch in branches[split_start:]
    ):
        split_start += 1
    chain = [
        _DisplayBranch(
            "else if" if index else "if", _build_chain_conditions(ruleset, branch), branch.child
        )
        for index, branch in enumerate(branches[:split_start])
    ]
    return [*chain, _DisplayBranch("otherwise", [], Decision(branches[split_start:]).collapse())]


def _find_split_start(branches: tuple[Branch, ...]) -> int:
    """Return the start index of the trailing `branches` that all test the same single column."""
    start = len(branches) - 1
    columns = [[test.column for test in branch.tests] for branch in branches]
    while start and len(columns[start - 1]) == 1 and columns[start - 1] == columns[-2]:
        start -= 1
    return start


def _iter_split_branches(
    ruleset: RuleSet, branches: tuple[Branch, ...], parent_values: ValueSet | None = None
) -> Iterator[_DisplayBranch]:
    """Yield the branches of a split with both bounds. The plan tests only the upper bound."""
    tests = [branch.tests[0] for branch in branches[:-1]]
    column = ruleset.column[tests[0].column]
    value_sets = [test.values & test.reachable for test in tests]
    value_sets.append(_get_else_values(column, branches[-1], value_sets))
    for branch_values, branch in zip(value_sets, branches, strict=True):
        values = branch_values if parent_values is None else branch_values & parent_values
        match branch.child:
            case Decision(child_branches) if _is_split_on(child_branches, column.name):
                yield from _iter_split_branches(ruleset, child_branches, values)
            case child if values:
                # An ordinal column keeps its levels, which may print as a threshold or a band.
                if not (column.is_ordered or column.is_ordinal):
                    values = simplify_within(values, column.domain)
                yield _DisplayBranch("", [Condition(column.name, values)], child)


def _get_else_values(column: Column, branch: Branch, earlier_values: list[ValueSet]) -> ValueSet:
    """Return a set that equals, within the domain of `column`, the values that reach `branch`."""
    remaining = branch.remaining
    assert remaining is not None
    if isinstance(remaining, RemainingCategories) and remaining.initial is column.domain:
        matched = unite_value_sets(earlier_values)
        assert isinstance(matched, Categories)
        # A long list of categories is not copied for each split that removes only a few of them.
        is_short = len(matched.members) < remaining.size and not column.is_ordinal
        if is_short and len(matched.members) + remaining.size == len(remaining.initial.members):
            return (~matched).with_missing(remaining.missing)
    return remaining.to_value_set()


def _is_split_on(branches: tuple[Branch, ...], column_name: str) -> bool:
    return _find_split_start(branches) == 0 and branches[0].tests[0].column == column_name


def _build_chain_conditions(ruleset: RuleSet, branch: Branch) -> list[Condition]:
    """Return the tests of `branch`, using the rule's conditions if its child is a leaf."""
    match branch.child:
        case Leaf(rule_index):
            rule_values = dict(ruleset.rules[rule_index].conditions)
        case _:
            rule_values = {}
    return [
        Condition(test.column, rule_values.get(test.column) or test.values & test.reachable)
        for test in branch.tests
    ]
