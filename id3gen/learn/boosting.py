"""Learn the point model of --boost or --scorecard: search for rules, fit them, and round them."""

import math
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from id3gen.learn.binning import BinLayout
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import ProgressCallback
from id3gen.learn.logistic_fit import RIDGE, Targets, fit_weights, sum_matches
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.point_fit import limit_blas_threads, list_score_classes
from id3gen.learn.point_layout import arrange_rules, arrange_scorecard
from id3gen.learn.point_model import LearnedPoints
from id3gen.learn.point_penalty import PenaltySchedule
from id3gen.learn.point_rounding import round_thresholds
from id3gen.learn.point_rules import RulePath, RuleSpace
from id3gen.learn.point_search import SearchResult, search_point_rules
from id3gen.learn.search_rows import MemoryResidualCounter, SearchRows, collect_search_rows
from id3gen.learn.search_sample import choose_sample_size, compute_min_row_count, count_classes
from id3gen.learn.teacher import compute_soft_labels
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import PatternCounter, TrainingSource
from id3gen.rules.ruleset import Label

_DEFAULT_MAX_CONDITIONS = 3
_MAX_RULE_COUNT = 500
_MAX_FIT_WORK = 6e8
"""In rules squared x rows x outputs. Both limits bound the time, unless --max-rules is higher."""
_MAX_SEARCH_ROWS = 40_000
_MIN_SEARCH_ROWS = 10_000
_MAX_SEARCH_CELLS = 160_000
"""In rows x outputs, which determines the time of the search."""
_MAX_EXACT_LABEL_ERROR = 0.015
"""Below this `SoftLabels.relative_error`, the labels are more exact than the teacher."""
_EQUAL_BLEND_ENTROPY = 5000
"""The entropy of the teacher's labels at which the table's own labels get as much weight."""
_SELECTION_PENALTY = 2.0
"""Scaled by the weight of the table's own labels, since they bring the noise."""
_RELATIVE_FIT_TOLERANCE = 1e-5


def learn_point_model(
    source: TrainingSource,
    layout: BinLayout,
    options: LearnOptions,
    positive: Label | None,
    report_progress: ProgressCallback,
) -> LearnedPoints:
    """Return rules that add points or, with `options.scorecard`, bins per column.

    `source` must have two or more classes. Two classes and monotonic constraints need `positive`.
    """
    positive_index = 0 if positive is None else source.classes.index(positive)
    space = _build_rule_space(source, layout, options, positive_index)
    class_totals, scale = space.objective.class_totals, options.score_scale
    row_count = min(choose_sample_size(class_totals, options), source.row_count)
    is_sample = row_count < source.row_count
    with limit_blas_threads():
        counter = None if options.sample else source.create_private_counter(layout, row_count)
        entropy, has_exact_labels = None, False
        if counter is None:
            rows = _load_search_rows(source, space, options, row_count)
            counter, entropy = _label_rows(rows, space, report_progress)
            has_exact_labels = entropy is None
        if not has_exact_labels:
            label_fraction = 0.5 if entropy is None else _compute_label_fraction(entropy)
            space = replace(space, selection_penalty=_SELECTION_PENALTY * label_fraction)
        schedule = PenaltySchedule(
            options.simplicity,
            options.scorecard,
            len(layout.columns),
            len(class_totals),
            entropy,
            has_exact_labels,
        )
        report_fraction = partial(report_progress, "Selecting rules")
        model = search_point_rules(counter, space, schedule, is_sample, report_fraction)
        model = round_thresholds(model, space, counter)
        if options.scorecard:
            model = _add_code_bins(model, space)
        table = source.create_histogram_builder(layout)
        (paths, weights, *_), rule_counts = _fit_model(
            model, space, table, table if is_sample else counter
        )
    if options.scorecard:
        groups = arrange_scorecard(space, paths, weights, scale)
    else:
        groups = arrange_rules(paths, weights, rule_counts, scale)
    messages = [
        f"Searched {row_count:,} rows; the points and counts are from all {source.row_count:,}."
    ] * is_sample
    if len(model.paths) == space.max_rule_count and not options.max_rules:
        messages.append(f"Stopped at {len(model.paths)} rules. --max-rules allows more.")
    return LearnedPoints(tuple(groups), tuple(class_totals.tolist()), tuple(messages))


def _build_rule_space(
    source: TrainingSource, layout: BinLayout, options: LearnOptions, positive_index: int
) -> RuleSpace:
    builder = source.create_histogram_builder(layout)
    if layout.columns:
        [histogram] = builder.build_path_histograms([{}])
        class_totals = histogram[layout.get_slice(0)].sum(axis=0)
    else:
        histogram, class_totals = np.zeros((0, len(source.classes))), count_classes(builder)
    condition_limits = filter(None, (options.max_conditions, options.max_depth))
    output_classes = list_score_classes(len(source.classes), positive_index)
    rule_limit = _choose_rule_limit(source.row_count, len(output_classes), options)
    return RuleSpace(
        objective=Objective(layout, class_totals),
        histogram=histogram,
        output_classes=output_classes,
        positive_index=positive_index,
        is_scorecard=options.scorecard,
        max_conditions=min(condition_limits, default=_DEFAULT_MAX_CONDITIONS),
        max_rule_count=options.max_rules or rule_limit,
        min_row_count=compute_min_row_count(options, class_totals.sum()),
    )


def _load_search_rows(
    source: TrainingSource, space: RuleSpace, options: LearnOptions, row_count: int
) -> SearchRows:
    if not isinstance(source, MemorySource) or row_count < source.row_count:
        source = source.sample_rows(space.layout, row_count, is_requested=bool(options.sample))
    assert isinstance(source, MemorySource)
    limit = np.clip(
        _MAX_SEARCH_CELLS / len(space.output_classes), _MIN_SEARCH_ROWS, _MAX_SEARCH_ROWS
    )
    return collect_search_rows(
        source.create_histogram_builder(space.layout), options.sample or limit
    )


def _label_rows(
    rows: SearchRows, space: RuleSpace, report_progress: ProgressCallback
) -> tuple[MemoryResidualCounter, float | None]:
    """Return `rows` with soft labels and their entropy, or with their own if those are exact."""
    labels = rows.labels == np.arange(len(space.objective.class_totals))[:, None]
    if space.layout.columns:
        probabilities, relative_error = compute_soft_labels(
            rows, space.output_classes, space.positive_index, partial(report_progress, "Boosting")
        )
        if relative_error >= _MAX_EXACT_LABEL_ERROR:
            label_fraction = _compute_label_fraction(_compute_entropy(probabilities, rows))
            probabilities += label_fraction * (labels - probabilities)
            counter = MemoryResidualCounter(rows, probabilities * rows.weights)
            return counter, _compute_entropy(probabilities, rows)
    return MemoryResidualCounter(rows, labels * rows.weights), None


def _compute_label_fraction(entropy: float) -> float:
    """Return the weight of the table's own labels, beside the teacher's with this `entropy`.

    The teacher's variance advantage shrinks as rows are added, and its bias does not.
    """
    return entropy / (entropy + _EQUAL_BLEND_ENTROPY)


def _choose_rule_limit(row_count: int, output_count: int, options: LearnOptions) -> int:
    """Return the default for --max-rules. Each move refits all weights, in quadratic time."""
    if options.scorecard:
        return _MAX_RULE_COUNT
    cell_count = min(min(row_count, _MAX_SEARCH_ROWS) * output_count, _MAX_SEARCH_CELLS)
    limit = math.sqrt(_MAX_FIT_WORK / cell_count) / min(1, max(options.simplicity, 0.1))
    return min(_MAX_RULE_COUNT, int(limit))


def _compute_entropy(probabilities: Float64Array, rows: SearchRows) -> float:
    logarithms = np.log(np.maximum(probabilities, 1e-300))
    return -float((probabilities * logarithms).sum(axis=0) @ rows.weights)


def _add_code_bins(model: SearchResult, space: RuleSpace) -> SearchResult:
    """Give each special code of a tested column a bin of its own, where the limits allow it."""
    paths = list(model.paths)
    for column_index in sorted({column_index for path in paths for column_index in path}):
        bins = space.layout.columns[column_index]
        for bin_index in range(bins.range_count, bins.range_count + len(bins.codes)):
            path: RulePath = frozendict({column_index: 1 << bin_index})
            has_rows = space.count_rows(column_index, 1 << bin_index) > 0
            if has_rows and path not in paths and space.is_model_allowed([*paths, path]):
                paths.append(path)
    weights = np.pad(model.weights, [(0, len(paths) - len(model.paths)), (0, 0)])
    return model._replace(paths=paths, weights=weights)


def _choose_ridge(model: SearchResult) -> float:
    """Weaken the search's ridge to the prior variance that the weights themselves show."""
    variance = float(np.mean(model.weights[1:] ** 2)) if len(model.weights) > 1 else 0.0
    return min(model.ridge, max(RIDGE, 1 / variance)) if variance else model.ridge


def _fit_model(
    model: SearchResult, space: RuleSpace, table: PatternCounter, counter: PatternCounter
) -> tuple[SearchResult, Counts]:
    """Fit the weights to the labels of `counter`, and return the rules' counts in `table` too.

    A rule that reached --min-rows only in the sample is dropped.
    """
    matches, counts = table.count_match_patterns(model.paths)
    rule_counts = sum_matches(matches, counts.T)
    if counter is not table:
        matches, counts = counter.count_match_patterns(model.paths)
    is_kept = space.is_scorecard | (rule_counts.sum(axis=1) >= space.min_row_count)
    is_kept[0] = True
    paths = list(compress(model.paths, is_kept))
    fit = fit_weights(
        matches[is_kept],
        Targets.from_class_counts(counts, space.output_classes, _choose_ridge(model)),
        model.weights[is_kept],
        space.build_constraints(paths),
        _RELATIVE_FIT_TOLERANCE * counts.sum(),
    )
    return model._replace(paths=paths, weights=fit.weights), rule_counts[is_kept]
