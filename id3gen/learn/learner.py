"""Learn a rule set from a training source, in the mode that the options select."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.learn.bagging import OutOfBagScores, learn_bag
from id3gen.learn.category_grouping import group_categories
from id3gen.learn.class_costs import build_cost_matrix, choose_classes
from id3gen.learn.column_declarations import declare_columns, find_output_name_collisions
from id3gen.learn.column_profile import Counts
from id3gen.learn.diagnostics import describe_rules
from id3gen.learn.feature_selection import describe_target_leaks
from id3gen.learn.grower import ProgressCallback, ignore_progress
from id3gen.learn.input_binning import BinnedInputs, bin_inputs
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.point_model import LearnedPoints, build_point_model
from id3gen.learn.point_scaling import fit_intercept
from id3gen.learn.segment_merging import merge_points, merge_rules
from id3gen.learn.segments import iter_segments
from id3gen.learn.trace import TrainingTrace
from id3gen.learn.training_source import TrainingSource
from id3gen.learn.tree_rules import LearnedRules, learn_class_rules
from id3gen.rules.ruleset import Label, RuleSet, resolve_class
from id3gen.rules.text_matching import BOOLEAN_WORDS
lazy from id3gen.learn.boosting import learn_point_model

_MAX_BALANCED_FRACTION = 0.55


@dataclass(frozen=True)
class TrainingResult:
    ruleset: RuleSet
    messages: tuple[str, ...]
    source: TrainingSource
    """The training rows, including those that typed rules take."""
    inputs: BinnedInputs
    """The rows that the model was learned from."""
    build_trace: Callable[[], TrainingTrace] | None = None
    """None for a point model."""
    out_of_bag: tuple[OutOfBagScores, ...] = ()
    """For --bag, one per segment."""


def learn_ruleset(
    source: TrainingSource,
    options: LearnOptions,
    report_progress: ProgressCallback = ignore_progress,
    identifier_columns: Sequence[str] | None = None,
    typed_labels: Sequence[Label] = (),
) -> TrainingResult:
    """Return the rule set learned from `source`, with its training trace and messages.

    If `source` is a subset of a table, pass the whole table's `identifier_columns`, because
    detection on the subset may give a different result. `typed_labels` are the classes that the
    rules of a policy predict.
    """
    classes, positive = source.classes, None
    if options.positive is not None:
        positive = resolve_class(options.positive, classes, "--positive")
    build_cost_matrix(options.costs, classes)  # Reports an invalid cost before any row is binned.
    report_progress("Binning", 0.0)
    inputs = bin_inputs(source, options, identifier_columns)
    layout, class_totals = inputs.layout, inputs.class_totals
    if positive is None:
        positive = choose_positive_class(classes, class_totals)
    learn_model = _learn_points if options.has_points else _learn_rules
    # The groups depend on every row's class, which would inflate a bag's out-of-bag scores.
    model_inputs = inputs if options.classic or options.bag else group_categories(source, inputs)
    result = learn_model(source, model_inputs, options, positive, report_progress)
    tested_bins = [bins for bins in layout.columns if bins.profile.name in result.ruleset.tests]
    ruleset = declare_columns(result.ruleset, tested_bins, options)
    collisions = find_output_name_collisions(ruleset, inputs.profiles, options.ignore)
    ruleset = replace(ruleset, columns=(*ruleset.columns, *collisions), as_trained=True)
    objective = Objective(layout, class_totals, options.balanced)
    messages = (
        *inputs.messages,
        *result.messages,
        *describe_target_leaks(layout, inputs.histogram),
        *describe_rules(ruleset, layout, objective, options, typed_labels),
    )
    return replace(result, ruleset=ruleset, messages=messages, inputs=inputs)


def choose_positive_class(classes: Sequence[Label], class_totals: Counts) -> Label | None:
    """Return the rarer of two classes, or None if there are not two.

    If a flag's classes are nearly balanced, chance decides which is rarer, so return its true one.
    """
    if len(classes) != 2:
        return None
    flags = [BOOLEAN_WORDS.get(str(label).casefold()) for label in classes]
    if (
        set(flags) == {False, True}
        and class_totals.max() <= _MAX_BALANCED_FRACTION * class_totals.sum()
    ):
        return classes[flags.index(True)]
    return classes[int(class_totals[1] <= class_totals[0])]


def _learn_rules(
    source: TrainingSource,
    inputs: BinnedInputs,
    options: LearnOptions,
    positive: Label | None,
    report_progress: ProgressCallback,
) -> TrainingResult:
    layout, class_totals = inputs.layout, inputs.class_totals

    def learn_rows(rows: TrainingSource, limits: LearnOptions) -> LearnedRules:
        return learn_class_rules(rows, layout, limits, positive, report_progress, class_totals)

    if options.split_first is None:
        learned = learn_rows(source, options)
    else:
        segments = iter_segments(source, inputs, options)
        parts = [(segment, learn_rows(segment.source, segment.options)) for segment in segments]
        objective = Objective(layout, class_totals, options.balanced)
        [root_index] = choose_classes(
            class_totals[None], objective, build_cost_matrix(options.costs, source.classes)
        )
        learned = merge_rules(parts, layout, source.classes[root_index])
    ruleset = RuleSet(source.target, source.classes, (), learned.rules, options.compact, positive)
    return TrainingResult(ruleset, learned.messages, source, inputs, learned.build_trace)


def _learn_points(
    source: TrainingSource,
    inputs: BinnedInputs,
    options: LearnOptions,
    positive: Label | None,
    report_progress: ProgressCallback,
) -> TrainingResult:
    classes, layout, out_of_bag = source.classes, inputs.layout, list[OutOfBagScores]()
    if len(classes) < 2:
        raise Id3genError(f"--{options.mode} needs two classes, and {source.target!r} has one.")
    positive_index = 0 if positive is None else classes.index(positive)

    def learn_rows(rows: TrainingSource, limits: LearnOptions, counts: Counts) -> LearnedPoints:
        if not options.bag:
            if limits.max_rules == 1 or np.count_nonzero(counts) < 2:
                return fit_intercept(counts, limits, positive_index)
            return learn_point_model(rows, layout, limits, positive, report_progress)
        file_fraction = float(counts.sum() / inputs.class_totals.sum())
        points, scores = learn_bag(
            rows, layout, limits, positive_index, file_fraction, report_progress
        )
        if len(scores.labels):
            out_of_bag.append(scores)
        return points

    if options.split_first is None:
        learned = learn_rows(source, options, inputs.class_totals)
    else:
        segments = iter_segments(source, inputs, options)
        parts = [(each, learn_rows(each.source, each.options, each.counts)) for each in segments]
        learned = merge_points(parts, layout)
    cost_matrix = build_cost_matrix(options.costs, classes)
    points = build_point_model(learned, layout, options, cost_matrix, positive_index)
    ruleset = RuleSet(source.target, classes, (), (), positive=positive, points=points)
    return TrainingResult(ruleset, learned.messages, source, inputs, out_of_bag=tuple(out_of_bag))
