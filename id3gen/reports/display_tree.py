"""The tree that reports display, built from a rule set or from a training trace."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from id3gen.learn.trace import TrainingTrace
from id3gen.reports.rule_nesting import NestedBranch, nest_class_rules, prepend_rules
from id3gen.rules.formatting import abbreviate_condition, describe_abstention
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import Label, PolicyRule, Rule, RuleSet

_ROOT_TEXT = "All rows"


@dataclass(frozen=True)
class DisplayNode:
    parent: int | None
    depth: int
    text: str
    """The test on the branch from the parent to this node."""
    lead: str = ""
    """The keyword of a branch in an else-if chain: "if", "else if" or "otherwise"."""
    counts: tuple[float, ...] | None = None
    label: Label | None = None
    """The class of a leaf. None for an internal node, a policy rule or an uncovered region."""
    rule: Rule | PolicyRule | None = None
    action: str | None = None


@dataclass(frozen=True)
class DisplayTree:
    classes: tuple[Label, ...]
    nodes: tuple[DisplayNode, ...]
    """In depth-first preorder. The sequence is flat, so that templates need no recursion."""
    abstention: str | None = None
    """The sentence of `describe_guards`. The nodes show only the rows that pass the guards."""

    @cached_property
    def children(self) -> list[list[int]]:
        children: list[list[int]] = [[] for _ in self.nodes]
        for index, node in enumerate(self.nodes):
            if node.parent is not None:
                children[node.parent].append(index)
        return children

    @cached_property
    def depth(self) -> int:
        return max(node.depth for node in self.nodes)

    @property
    def has_ladder(self) -> bool:
        """Whether the tree contains an else-if chain."""
        return any(node.lead for node in self.nodes)

    def walk(self, last_index: int | None = None) -> Iterator[tuple[int, DisplayNode, int]]:
        """Yield (index, node, number of levels that end at the node), through `last_index`."""
        nodes = self.nodes if last_index is None else self.nodes[: last_index + 1]
        next_depths = [node.depth for node in nodes[1:]] + [0]
        for index, (node, next_depth) in enumerate(zip(nodes, next_depths, strict=True)):
            yield index, node, max(0, node.depth - next_depth)


def build_tree_from_rules(ruleset: RuleSet) -> DisplayTree:
    """Return the policy rules as an else-if chain, above the tree of the class rules."""
    root = prepend_rules(ruleset.policy, nest_class_rules(ruleset))
    actions = {rule.id: rule.action for rule in ruleset.policy} | resolve_rule_actions(ruleset)
    formatter = ConditionFormatter(ruleset)
    nodes: list[DisplayNode] = []

    def append_subtree(branch: NestedBranch, parent: int | None, depth: int) -> DisplayNode:
        index, rule = len(nodes), branch.rule
        text = (
            " AND ".join(map(formatter.format_branch, branch.conditions)) if depth else _ROOT_TEXT
        )
        node = DisplayNode(parent, depth, text, branch.keyword)
        if rule:
            label = rule.label if isinstance(rule, Rule) else None
            node = replace(
                node, counts=rule.counts, label=label, rule=rule, action=actions.get(rule.id)
            )
        nodes.append(node)
        children = [append_subtree(child, index, depth + 1) for child in branch.children]
        if children and ruleset.probabilities:
            nodes[index] = replace(node, counts=_sum_counts(children))
        return nodes[index]

    append_subtree(root, None, 0)
    return DisplayTree(ruleset.classes, tuple(nodes), describe_guards(ruleset))


def resolve_rule_actions(ruleset: RuleSet) -> dict[str, str]:
    """Return, by class rule id, its own action or else that of the cut-offs, if that is defined."""
    resolver = OutcomeResolver(ruleset)
    own_actions = [rule.action for rule in ruleset.rules]
    actions = own_actions if resolver.lacks_probabilities else resolver.rule_actions
    return {rule.id: action for rule, action in zip(ruleset.rules, actions, strict=True) if action}


def describe_guards(ruleset: RuleSet) -> str | None:
    """Return a sentence on the rows that get no class before any rule applies, if there are any."""
    causes = [describe_abstention(ruleset.column[name]) for name, _ in ruleset.guards]
    return f"A row gets no class if {', or '.join(causes)}." if causes else None


def build_tree_from_trace(trace: TrainingTrace) -> DisplayTree:
    """Return a tree with one node per step of `trace`, in the same order."""
    columns = {column.name: column for column in trace.columns}
    nodes: list[DisplayNode] = []
    for step in trace.steps:
        branch = step.branch
        nodes.append(
            DisplayNode(
                step.parent,
                0 if step.parent is None else nodes[step.parent].depth + 1,
                abbreviate_condition(columns[branch.column], branch.values)
                if branch
                else _ROOT_TEXT,
                counts=step.counts,
                label=step.label if step.chosen is None else None,
            )
        )
    return DisplayTree(trace.classes, tuple(nodes))


def _sum_counts(nodes: Sequence[DisplayNode]) -> tuple[float, ...] | None:
    return (
        tuple(map(sum, zip(*(node.counts for node in nodes if node.counts), strict=True))) or None
    )
