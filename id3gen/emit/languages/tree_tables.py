"""Match many small trees at once from tables, because their branches would be mispredicted.

This is the QuickScorer method (Lucchese et al., 2015). Each tree has a mask with a bit per leaf.
Each split has a *trigger*, the outcome that is expected less often, and the leaves of its other
outcome come first. A triggered split clears those leaves, and the lowest bit that remains is the
row's leaf. Splits are sorted by input and threshold, so only the triggered ones are visited.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain
from statistics import median_low
from typing import NamedTuple

from id3gen.emit.languages.inputs import MISSING_CODE, InputField
from id3gen.emit.languages.language import ValueType
from id3gen.emit.languages.writer import NONE, Array, ProgramWriter, split_by_size
from id3gen.emit.model_layout import GroupLayout, ModelLayout, is_small_group, list_branches
from id3gen.rules.plan import Branch, BranchTest, Decision, Leaf, PlanNode
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.value_sets import Categories, Ranges

MIN_TREE_COUNT = 16
"""Fewer trees remain branches, which are easier to read."""
_MAX_LEAF_COUNT = 32
_MAX_THRESHOLD = 1e308


class _Split(NamedTuple):
    tree_index: int
    mask: int
    """The leaves that remain if the split is triggered, as a signed 32-bit integer."""


def find_table_candidates(ruleset: RuleSet) -> set[int]:
    """Return the indexes of the groups that have the size of a tree in a table."""
    indexes = {
        index
        for index, group in enumerate(ruleset.points.groups if ruleset.points else ())
        if len(group.rules) <= _MAX_LEAF_COUNT and not is_small_group(group)
    }
    return indexes if len(indexes) >= MIN_TREE_COUNT else set()


def select_trees(layout: ModelLayout) -> dict[int, GroupLayout]:
    """Return the groups to match from tables, by index."""
    columns = layout.ruleset.column

    def is_single_split(branch: Branch) -> bool:
        return len(branch.tests) <= 1 and all(
            isinstance(values, Categories)
            or (
                columns[name].data_type == "number"
                and len(values.cuts) <= 1
                and all(abs(number) < _MAX_THRESHOLD for number, _ in values.cuts)
            )
            for name, values, _ in branch.tests
        )

    def is_small_tree(group: GroupLayout) -> bool:
        branches = list_branches(group.matcher.plan)
        leaf_count = sum(not isinstance(branch.child, Decision) for branch in branches)
        return leaf_count <= _MAX_LEAF_COUNT and all(map(is_single_split, branches))

    trees = {
        index: group
        for index, group in enumerate(layout.groups)
        if not group.is_inline and is_small_tree(group)
    }
    return trees if len(trees) >= MIN_TREE_COUNT else {}


class _SplitCollector:
    def __init__(self, trees: Sequence[GroupLayout], fields: Mapping[str, InputField]) -> None:
        self._fields = fields
        self.by_threshold = defaultdict[tuple[str, bool], list[tuple[float, _Split]]](list)
        """By input and whether it is negated. A split is triggered above its threshold."""
        self.by_code = defaultdict[tuple[str, int], list[_Split]](list)
        """A number has only the code of a missing value."""
        thresholds = defaultdict[str, list[float]](list)
        for branch in chain.from_iterable(list_branches(tree.matcher.plan) for tree in trees):
            for name, values, _ in branch.tests:
                if isinstance(values, Ranges) and values.cuts:
                    thresholds[name].append(values.cuts[0][0])
        self._medians = {name: median_low(numbers) for name, numbers in thresholds.items()}

    def add_node(self, node: PlanNode, tree_index: int, leaves: list[PlanNode]) -> None:
        """Collect the splits below `node`, and append its leaves in the order of their bits."""
        if not isinstance(node, Decision):
            leaves.append(node)
            return
        first_branch, *other_branches = node.branches
        if not other_branches:
            self.add_node(first_branch.child, tree_index, leaves)
            return
        [test], start = first_branch.tests, len(leaves)
        triggers_on_pass = self._triggers_on_pass(test)
        children = [first_branch.child, Decision(tuple(other_branches))]
        self.add_node(children[triggers_on_pass], tree_index, leaves)
        split = _Split(tree_index, ~((1 << len(leaves)) - (1 << start)))
        self._add_split(test, triggers_on_pass, split)
        self.add_node(children[not triggers_on_pass], tree_index, leaves)

    def _triggers_on_pass(self, test: BranchTest) -> bool:
        """The trigger is a listed category, or the side of a threshold without the median."""
        values = test.values
        if isinstance(values, Categories):
            return not values.negated
        is_low = bool(values.cuts) and values.cuts[0][0] < self._medians[test.column]
        return is_low == values.unbounded_below

    def _add_split(self, test: BranchTest, triggers_on_pass: bool, split: _Split) -> None:
        name, values, _ = test
        if values.missing == triggers_on_pass:
            self.by_code[name, MISSING_CODE].append(split)
        if isinstance(values, Categories):
            for member in values.members:
                self.by_code[name, self._fields[name].codes[member]].append(split)
            return
        for number, is_number_below in values.cuts:
            is_negated = triggers_on_pass == values.unbounded_below
            threshold = -number if is_negated else number
            if is_number_below == is_negated:  # The number itself triggers the split.
                threshold = math.nextafter(threshold, -math.inf)
            self.by_threshold[name, is_negated].append((threshold, split))


def define_tree_functions(
    code: ProgramWriter,
    layout: ModelLayout,
    trees: Mapping[int, GroupLayout],
    fields: Sequence[InputField],
) -> bool:
    """Define `match_trees`, and return whether `score_trees` is defined too.

    They call `count_trailing_zeros`, which the template supplies.
    """
    collector = _SplitCollector([*trees.values()], {field.column.name: field for field in fields})
    leaf_rules: list[int] = []
    for tree_index, tree in enumerate(trees.values()):
        leaves: list[PlanNode] = []
        collector.add_node(tree.matcher.plan, tree_index, leaves)
        indexes = [
            tree.first_index + leaf.rule_index if isinstance(leaf, Leaf) else NONE
            for leaf in leaves
        ]
        leaf_rules += indexes + [NONE] * (_MAX_LEAF_COUNT - len(leaves))
    statements = [
        *_define_threshold_splits(code, collector, fields),
        *_define_code_splits(code, collector, fields),
    ]
    _define_split_application(code, len(trees), statements)
    groups = code.add_numbers("tree_groups", "int", trees, "The group index of each tree.")
    rules = code.add_numbers("leaf_rules", "int", leaf_rules, "By tree, then by bit of its mask.")
    comment = "Stores the index of each tree's matching point rule."
    with (
        code.define("match_trees", {"row": "row", "matches": Array("int")}, None, comment),
        _open_leaf_loop(code, len(trees)),
    ):
        code.write(f"matches[{groups}[tree]] = {rules}[leaf]")
    return _define_tree_scoring(code, layout, trees, leaf_rules)


def _define_tree_scoring(
    code: ProgramWriter, layout: ModelLayout, trees: Collection[int], leaf_rules: Sequence[int]
) -> bool:
    """Define `score_trees` if there is one score, and every other group adds a constant."""
    model = layout.ruleset.points
    assert model is not None
    constants = [group.rules[0] for index, group in enumerate(model.groups) if index not in trees]
    if model.score_count > 1 or any(rule.conditions for rule in constants):
        return False
    base = model.scale.base + sum(rule.points[0] for rule in constants)
    points = (0 if index == NONE else model.rules[index].points[0] for index in leaf_rules)
    table = code.add_numbers("leaf_points", "long", points, "By tree, then by bit of its mask.")
    comment = "Stores the score, without recording the matching rules."
    with code.define("score_trees", {"row": "row", "scores": Array("long")}, None, comment):
        code.declare("long", "score", code.language.long_zero, is_mutable=True)
        with _open_leaf_loop(code, len(trees)):
            code.write(f"score += {table}[leaf]")
        if base:
            code.write(f"score += {code.language.format_number('long', base)}")
        code.write("scores[0] = score")
    return True


@contextmanager
def _open_leaf_loop(code: ProgramWriter, tree_count: int) -> Iterator[None]:
    """Open a loop in which `leaf` is the index of the row's leaf in each `tree`."""
    masks = [code.declare_array("int", name, tree_count) for name in _declare_masks(code)]
    code.write(code.format_call("apply_splits", "row", *masks))
    with code.open_for("tree", tree_count):
        code.declare("int", "leaf", f"tree * {_MAX_LEAF_COUNT}", is_mutable=True)
        code.write(f"leaf += {code.format_call('count_trailing_zeros', 'masks[tree]')}")
        yield


def _declare_masks(code: ProgramWriter) -> dict[str, Array]:
    """Return the parameter that holds the masks, if they are not a module-level array."""
    return {} if code.language.shares_masks else {"masks": Array("int")}


def _define_split_application(
    code: ProgramWriter, tree_count: int, statements: Sequence[tuple[str, str]]
) -> None:
    parameters: dict[str, ValueType | Array] = {"row": "row", **_declare_masks(code)}
    comment = "QuickScorer: splits clear leaves from a tree's mask. The lowest that remains wins."
    with code.define("apply_splits", parameters, None, comment):
        with code.open_for("tree", tree_count):
            code.write("masks[tree] = -1", "all leaves")
        first_run, *other_runs = split_by_size(statements, lambda _: 2)
        for condition, statement in first_run:
            code.write_if(condition, statement)
        for number, run in enumerate(other_runs, 1):
            name = f"apply_splits_part_{number}"
            with code.define(name, parameters, None, "The splits on further inputs."):
                for condition, statement in run:
                    code.write_if(condition, statement)
            code.write(code.format_call(name, *parameters))


def _add_split_tables(code: ProgramWriter, prefix: str, splits: Sequence[_Split]) -> str:
    """Add the tables of `splits`, and return the statement that applies the one at `index`."""
    tree_indexes, masks = [item.tree_index for item in splits], [item.mask for item in splits]
    trees = code.add_numbers(f"{prefix}_trees", "int", tree_indexes, "The tree of each split.")
    table = code.add_numbers(f"{prefix}_masks", "int", masks, "The leaves that each split keeps.")
    return f"masks[{trees}[index]] &= {table}[index]"


def _define_threshold_splits(
    code: ProgramWriter, collector: _SplitCollector, fields: Sequence[InputField]
) -> Iterator[tuple[str, str]]:
    """Yield the condition, which is empty, and the statement for each list of thresholds."""
    entries: list[tuple[float, _Split]] = []
    for field in fields:
        for is_negated in (False, True):
            if items := sorted(collector.by_threshold[field.column.name, is_negated]):
                value = "-" * is_negated + code.language.member.format("row", field.name)
                bounds = len(entries), len(entries) + len(items)
                yield (
                    "",
                    code.format_call("apply_thresholds", value, *bounds, *_declare_masks(code)),
                )
                entries += items
    if not entries:
        return
    thresholds, splits = zip(*entries, strict=True)
    comment = "Ascending for each input, and for its negation."
    table = code.add_numbers("thresholds", "double", thresholds, comment)
    with (
        code.define(
            "apply_thresholds",
            {"value": "double", "start": "int", "stop": "int", **_declare_masks(code)},
            None,
            "Applies the splits whose threshold the value exceeds.",
        ),
        code.open_for("index", f"stop && value > {table}[index]", "start"),
    ):
        code.write(_add_split_tables(code, "threshold", splits))


def _merge_splits(splits: Sequence[_Split]) -> list[_Split]:
    """Return one split per tree, for `splits` that are triggered together."""
    masks: dict[int, int] = {}
    for tree_index, mask in splits:
        masks[tree_index] = masks.get(tree_index, -1) & mask
    return [_Split(*item) for item in masks.items()]


def _define_code_splits(
    code: ProgramWriter, collector: _SplitCollector, fields: Sequence[InputField]
) -> Iterator[tuple[str, str]]:
    """Yield the condition and the statement for each input whose code can trigger a split."""
    lists: list[list[_Split]] = []
    for field in fields:
        name, value = field.column.name, code.language.member.format("row", field.name)
        codes = range(len(field.codes) + 1)
        new_lists = [_merge_splits(collector.by_code[name, number]) for number in codes]
        if not any(new_lists):
            continue
        condition = f"{value} >= 0"
        if field.column.is_ordered:
            condition, value = code.language.is_nan.format(value), str(MISSING_CODE)
        yield condition, code.format_call("apply_code", value, len(lists), *_declare_masks(code))
        lists += new_lists
    if not lists:
        return
    indexes = accumulate(map(len, lists), initial=0)
    starts = code.add_numbers("value_starts", "int", indexes, "The first split by input and code.")
    with code.define(
        "apply_code",
        {"code": "int", "offset": "int", **_declare_masks(code)},
        None,
        "Applies the splits that a category or a missing value triggers.",
    ):
        code.declare("int", "list", "offset + code")
        code.declare("int", "next", "list + 1")
        code.declare("int", "stop", f"{starts}[next]")
        with code.open_for("index", "stop", f"{starts}[list]"):
            code.write(_add_split_tables(code, "value", list(chain(*lists))))
