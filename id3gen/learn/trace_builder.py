"""Build the training trace of a final tree."""

from collections.abc import Callable, Sequence

import numpy as np

from id3gen.learn.binning import BinLayout
from id3gen.learn.options import LearnOptions
from id3gen.learn.split_search import GAIN_TOLERANCE
from id3gen.learn.trace import TraceStep, TrainingTrace, compute_entropy
from id3gen.learn.tree import TreeNode
from id3gen.rules.ruleset import Label

_LOOKAHEAD_REASON = "lookahead showed that this split leads to simpler or better rules"


def build_trace(
    root: TreeNode,
    layout: BinLayout,
    classes: Sequence[Label],
    choose_labels: Callable[[Sequence[TreeNode]], list[Label]],
    options: LearnOptions,
) -> TrainingTrace:
    index_by_node = {node: index for index, node in enumerate(root.iter_nodes())}
    column_names = [bins.profile.name for bins in layout.columns]
    steps = []
    for node, label in zip(index_by_node, choose_labels(list(index_by_node)), strict=True):
        gains = _rank_gains(node, column_names)
        split_column = column_names[node.split.column_index] if node.children else None
        branch = None
        if node.parent:
            branch = layout.build_condition(node.column_index, node.path[node.column_index])
        if split_column:
            note = _explain_split(node, gains, split_column, options)
        else:
            note = _explain_leaf(node, options)
        steps.append(
            TraceStep(
                parent=index_by_node[node.parent] if node.parent else None,
                branch=branch,
                conditions=layout.build_conditions(node.path),
                counts=tuple(node.counts.tolist()),
                entropy=compute_entropy(node.counts.tolist()),
                gains=gains,
                chosen=split_column,
                label=label,
                note=note,
            )
        )
    tested_indexes = sorted({node.column_index for node in index_by_node if node.parent})
    columns = tuple(layout.columns[index].column for index in tested_indexes)
    measure = "gain ratio" if options.gain_ratio else "gain"
    return TrainingTrace(tuple(classes), columns, measure, tuple(steps))


def _rank_gains(node: TreeNode, column_names: list[str]) -> tuple[tuple[str, float], ...]:
    if not node.children or node.gains is None:
        return ()
    gains = [
        (name, float(gain))
        for name, gain in zip(column_names, node.gains, strict=True)
        if not np.isnan(gain)
    ]
    return tuple(sorted(gains, key=lambda item: -round(item[1] / GAIN_TOLERANCE)))


def _explain_split(
    node: TreeNode, gains: Sequence[tuple[str, float]], split_column: str, options: LearnOptions
) -> str:
    # A split that a search imposes may be on a node where no column has a greedy candidate.
    top_column, max_gain = gains[0] if gains else (split_column, 0.0)
    if dict(gains).get(split_column, 0.0) >= max_gain - GAIN_TOLERANCE:
        return _LOOKAHEAD_REASON if node.is_lookahead_split else ""
    if node.is_lookahead_split:
        reason = _LOOKAHEAD_REASON
    elif options.gain_ratio:
        reason = "a column must also reach the average gain"
    else:
        reason = "many values or a small branch are penalized for what they would gain by chance"
    if options.max_conditions and not node.is_lookahead_split:
        reason += " (or it would exceed --max-conditions)"
    return f"{top_column} is higher, but {reason}"


def _explain_leaf(node: TreeNode, options: LearnOptions) -> str:
    present_class_count = np.count_nonzero(node.counts)
    if present_class_count == 0:
        return "no rows, so it takes its parent's class"
    if present_class_count == 1:
        return "all its rows have one class"
    if options.classic:
        return "no column is left, so it takes the majority class"
    if node.depth == options.max_depth:
        return "a split here would exceed --max-depth"
    return node.pruning_reason or "no split gains more than the penalty for its conditions"
