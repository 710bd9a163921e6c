"""Learn class rules: the leaves of one tree, or the ordered list of --compact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.class_costs import build_cost_matrix, choose_classes
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower, ProgressCallback
from id3gen.learn.monotonic_constraints import prune_to_monotonic
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.pruning import prune_to_leaf_limit
from id3gen.learn.rule_candidates import convert_to_rule_list
from id3gen.learn.rule_list_search import learn_rule_list
from id3gen.learn.search_sample import (
    count_classes,
    describe_sample,
    resolve_min_rows,
    select_search_source,
)
from id3gen.learn.trace import TrainingTrace
from id3gen.learn.trace_builder import build_trace
from id3gen.learn.training_source import HistogramBuilder, TrainingSource
from id3gen.learn.tree import TreeNode
from id3gen.learn.tree_search import TreeSearchResult, grow_classic_tree, search_pruned_tree
from id3gen.rules.ruleset import Label, Rule

_MAX_CLASSIC_WORK = 2e11
"""In bins x classes x rows."""


@dataclass(frozen=True)
class LearnedRules:
    rules: tuple[Rule, ...]
    build_trace: Callable[[], TrainingTrace]
    messages: tuple[str, ...]


def learn_class_rules(
    source: TrainingSource,
    layout: BinLayout,
    options: LearnOptions,
    positive: Label | None,
    report_progress: ProgressCallback,
    class_totals: Counts,
) -> LearnedRules:
    """Learn rules from `source`. Their classes are chosen for a table with `class_totals`."""
    classes, cost_matrix = source.classes, build_cost_matrix(options.costs, source.classes)
    table_objective = Objective(layout, class_totals, options.balanced)
    search_source = select_search_source(source, layout, options)

    def search_tree(rows: TrainingSource) -> TreeSearchResult:
        resolved_options = resolve_min_rows(options, rows, layout, is_sample=rows is not source)
        return _search_tree(rows, layout, resolved_options, positive, report_progress)

    tree = search_tree(search_source)
    if tree.has_bands and search_source.row_count < source.row_count and not options.sample:
        search_source, tree = source, search_tree(source)  # Exact band edges need every row.
    options = tree.grower.options
    root, objective = tree.root, tree.grower.objective
    layout, full_table_builder = objective.layout, None
    if search_source is not source:
        full_table_builder = source.create_histogram_builder(layout)
        objective = replace(objective, class_totals=count_classes(full_table_builder))

    def choose_labels(counts: Counts) -> list[Label]:
        return [classes[index] for index in choose_classes(counts, table_objective, cost_matrix)]

    def choose_node_labels(nodes: Sequence[TreeNode]) -> list[Label]:
        counts = [(node if node.row_count else node.parent or node).counts for node in nodes]
        return choose_labels(np.array(counts))

    if options.compact and not tree.has_bands:
        builder = full_table_builder or tree.grower.histogram_builder
        paths, rule_counts = learn_rule_list(tree, builder, objective)
        labels = choose_labels(rule_counts)
    else:
        _finalize_tree(tree, objective, full_table_builder)
        path_by_leaf = {leaf: leaf.path for leaf in root.list_leaves()}
        if options.compact:
            path_by_leaf = convert_to_rule_list(root)
        leaves, paths = list(path_by_leaf), list(path_by_leaf.values())
        rule_counts = np.array([leaf.counts for leaf in leaves])
        labels = choose_node_labels(leaves)
    return LearnedRules(
        _build_rules(layout, paths, labels, rule_counts),
        partial(build_trace, root, layout, classes, choose_node_labels, options),
        tuple(describe_sample(search_source, source)),
    )


def _search_tree(
    source: TrainingSource,
    layout: BinLayout,
    options: LearnOptions,
    positive: Label | None,
    report_progress: ProgressCallback,
) -> TreeSearchResult:
    def create_grower(layout: BinLayout) -> Grower:
        builder = source.create_histogram_builder(layout)
        objective = Objective(layout, count_classes(builder), options.balanced)
        positive_index = 0 if positive is None else source.classes.index(positive)
        return Grower(
            builder, objective, options, objective.cell_count, positive_index, report_progress
        )

    if not options.classic:
        depth = source.default_lookahead if options.lookahead is None else options.lookahead
        return search_pruned_tree(create_grower, layout, 0 if options.compact else depth)
    if float(layout.offsets[-1]) * len(source.classes) * source.row_count > _MAX_CLASSIC_WORK:
        raise Id3genError(
            f"--classic tries every distinct value, and {source.row_count:,} rows with "
            f"{layout.offsets[-1]:,} values exceed its limit. Omit --classic, or use fewer rows."
        )
    return grow_classic_tree(create_grower(layout))


def _finalize_tree(
    tree: TreeSearchResult, objective: Objective, full_table_builder: HistogramBuilder | None
) -> None:
    """Apply --max-rules, recount a sampled tree on the full table, and apply --monotone."""
    root, grower, penalties = tree.root, tree.grower, tree.penalties
    if (max_rules := grower.options.max_rules) and len(root.list_leaves()) > max_rules:
        prune_to_leaf_limit(root, penalties, max_rules)
    if full_table_builder is not None:
        leaves = root.list_leaves()
        leaf_counts = full_table_builder.count_first_matches([leaf.path for leaf in leaves])
        counts_by_leaf = dict(zip(leaves, leaf_counts, strict=True))
        for node in reversed(list(root.iter_nodes())):
            child_counts = [child.counts for child in node.children]
            node.counts = np.sum(child_counts or [counts_by_leaf[node]], axis=0)
    if grower.options.monotone:
        prune_to_monotonic(root, objective, grower.positive_index)


def _build_rules(
    layout: BinLayout, paths: Sequence[NodePath], labels: Sequence[Label], rule_counts: Counts
) -> tuple[Rule, ...]:
    # The paths of a tree share most of their tests.
    conditions = {
        test: layout.build_condition(*test)
        for test in {test for path in paths for test in path.items()}
    }
    return tuple(
        Rule(f"R{number}", tuple(conditions[test] for test in path.items()), label, tuple(counts))
        for number, (path, label, counts) in enumerate(
            zip(paths, labels, rule_counts.tolist(), strict=True), 1
        )
    )
