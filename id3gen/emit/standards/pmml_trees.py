"""A plan as a PMML TreeModel."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from xml.etree.ElementTree import Element

from id3gen.emit.predicates import build_predicate
from id3gen.emit.standards.expressions import (
    Expression,
    Field,
    build_present_test,
    call,
    join_operands,
)
from id3gen.emit.standards.pmml_syntax import convert_predicate
from id3gen.emit.standards.xml_document import create_element
from id3gen.rules.plan import BranchTest, Decision, PlanNode, TerminalNode
from id3gen.rules.ruleset import RuleSet

type LeafFactory = Callable[[TerminalNode], Element]
"""Creates a Node that lacks only its predicate."""


def create_mining_schema(input_names: Iterable[str], target: str | None = None) -> Element:
    fields = [create_element("MiningField", name=name) for name in input_names]
    if target is not None:
        fields.insert(0, create_element("MiningField", name=target, usageType="target"))
    return create_element("MiningSchema", fields)


def create_tree_model(children: Sequence[Element], function_name: str, name: str | None) -> Element:
    """With these strategies, a comparison with a missing value is false."""
    return create_element(
        "TreeModel",
        children,
        modelName=name,
        functionName=function_name,
        missingValueStrategy="none",
        noTrueChildStrategy="returnNullPrediction",
    )


def create_null_leaf() -> Element:
    """A leaf must have a score, so this node has a child that no row reaches."""
    return create_element("Node", [create_element("Node", [create_element("False")])])


def convert_plan(
    ruleset: RuleSet, fields: Mapping[str, Field], plan: Decision, create_leaf: LeafFactory
) -> Element:
    def convert_test(test: BranchTest) -> Expression:
        column, field = ruleset.column[test.column], fields[test.column]
        predicate = build_predicate(column, test)
        present_test = build_present_test(column, field, predicate)
        if present_test is True:
            present_test = call("isNotMissing", field)
        if not predicate.matches_missing:
            return present_test
        is_missing = call("isMissing", field)
        return is_missing if present_test is False else call("or", is_missing, present_test)

    def convert_node(tests: Sequence[BranchTest], node: PlanNode) -> Element:
        if isinstance(node, Decision):
            children = (convert_node(branch.tests, branch.child) for branch in node.branches)
            element = create_element("Node", children)
        else:
            element = create_leaf(node)
        element.insert(0, convert_predicate(join_operands("and", list(map(convert_test, tests)))))
        return element

    return convert_node((), plan)


def deduplicate_node_ids(root: Element) -> bool:
    """Append `#2`, `#3` and so on to the id of a rule's further leaves. Return whether any has."""
    counts = Counter[str]()
    for node in root.iterfind(".//Node[@id]"):
        counts[rule_id := node.attrib["id"]] += 1
        if counts[rule_id] > 1:
            node.set("id", f"{rule_id}#{counts[rule_id]}")
    return counts.total() > len(counts)
