"""Join the models that --split-first learned per segment into one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.point_model import LearnedGroup, LearnedPoints
from id3gen.learn.segments import Segment
from id3gen.learn.trace import TraceStep, TrainingTrace, compute_entropy
from id3gen.learn.tree_rules import LearnedRules
from id3gen.rules.formatting import format_condition
from id3gen.rules.ruleset import Condition, Label


def merge_rules(
    parts: Sequence[tuple[Segment, LearnedRules]], layout: BinLayout, root_label: Label
) -> LearnedRules:
    rules = [
        replace(rule, conditions=_prepend_condition(segment.condition, rule.conditions))
        for segment, learned in parts
        for rule in learned.rules
    ]
    if parts[-1][0].options.compact:
        rules[-1] = replace(rules[-1], conditions=())
    traces = [(segment.condition, learned.build_trace) for segment, learned in parts]
    return LearnedRules(
        tuple(replace(rule, id=f"R{number}") for number, rule in enumerate(rules, 1)),
        partial(_merge_traces, traces, layout, parts[0][0].column_index, root_label),
        _merge_messages([(segment, learned.messages) for segment, learned in parts], layout),
    )


def merge_points(
    parts: Sequence[tuple[Segment, LearnedPoints]], layout: BinLayout
) -> LearnedPoints:
    groups = []
    for segment, learned in parts:
        for name, rules in learned.groups:
            narrowed_rules = (
                rule._replace(path=path)
                for rule in rules
                if all((path := _prepend_test(segment, rule.path)).values())
            )
            group_name = name and f"{name} ({_describe_segment(segment, layout)})"
            groups.append(LearnedGroup(group_name, tuple(narrowed_rules)))
    class_totals = np.sum([segment.counts for segment, _ in parts], axis=0)
    return LearnedPoints(
        tuple(group for group in groups if group.rules),
        tuple(class_totals.tolist()),
        _merge_messages([(segment, learned.messages) for segment, learned in parts], layout),
    )


def _describe_segment(segment: Segment, layout: BinLayout) -> str:
    return format_condition(layout.columns[segment.column_index].column, segment.condition.values)


def _merge_messages(
    parts: Sequence[tuple[Segment, Sequence[str]]], layout: BinLayout
) -> tuple[str, ...]:
    return tuple(
        f"Where {_describe_segment(segment, layout)}: {message}"
        for segment, messages in parts
        for message in messages
    )


def _prepend_test(segment: Segment, path: NodePath) -> NodePath:
    index, mask = segment.column_index, segment.mask
    return {index: mask, **path} | {index: mask & path.get(index, mask)}


def _prepend_condition(first: Condition, conditions: Sequence[Condition]) -> tuple[Condition, ...]:
    values_by_name = dict([first])
    for name, values in conditions:
        values_by_name[name] = first.values & values if name == first.column else values
    return tuple(Condition(name, values) for name, values in values_by_name.items())


def _merge_traces(
    trace_factories: Sequence[tuple[Condition, Callable[[], TrainingTrace]]],
    layout: BinLayout,
    column_index: int,
    root_label: Label,
) -> TrainingTrace:
    traces = [(condition, build_trace()) for condition, build_trace in trace_factories]
    column, first_trace = layout.columns[column_index].column, traces[0][1]
    segment_counts = np.array([trace.steps[0].counts for _, trace in traces])
    counts = tuple(segment_counts.sum(axis=0).tolist())
    segment_entropies = [trace.steps[0].entropy for _, trace in traces]
    entropy = compute_entropy(counts)
    gain = entropy - float(np.average(segment_entropies, weights=segment_counts.sum(axis=1)))
    if first_trace.measure == "gain ratio":
        gain /= compute_entropy(segment_counts.sum(axis=1).tolist())
    gains, note = ((column.name, gain),), "--split-first requires it"
    steps = [TraceStep(None, None, (), counts, entropy, gains, column.name, root_label, note)]
    for condition, trace in traces:
        offset = len(steps)
        steps += [
            replace(
                step,
                parent=0 if step.parent is None else step.parent + offset,
                branch=step.branch or condition,
                conditions=_prepend_condition(condition, step.conditions),
            )
            for step in trace.steps
        ]
    columns = dict.fromkeys([column, *(each for _, trace in traces for each in trace.columns)])
    return replace(first_trace, columns=tuple(columns), steps=tuple(steps))
