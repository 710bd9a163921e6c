"""Replace the labels of a two-class table with the probabilities of an additive model.

A weak effect may be significant in the whole table, but not in the rows of one rule. An additive
model pools that evidence, so rules that are fitted to its probabilities can use weak effects.
"""

import math
from dataclasses import replace

import numpy as np

from id3gen.learn.binning import unpack_mask
from id3gen.learn.grower import Grower
from id3gen.learn.memory_source import MemoryHistogramBuilder
from id3gen.learn.options import LearnOptions
from id3gen.learn.row_router import RowRouter
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.weights import round_residuals

_MAX_STUMP_COUNT = 100
_LEARNING_RATE = 0.4
_PRIOR_WEIGHT = 40.0
"""Added to the residual weight of each branch, which shrinks the step of a small one."""
_LABEL_WEIGHT = 0.2
"""The weight of a row's own label in its soft label."""


def create_soft_label_builder(
    builder: MemoryHistogramBuilder, grower: Grower, max_log_loss: float
) -> MemoryHistogramBuilder | None:
    """Return the rows of `builder` with soft labels.

    Return None unless there are two classes and the model's log loss is below `max_log_loss`.
    """
    if builder.class_count != 2 or not grower.objective.class_totals.all():
        return None
    weights = np.ones(len(builder.labels)) if builder.weights is None else builder.weights
    # Options such as --min-rows and --gain-ratio apply to rules, not to stumps.
    logits = _fit_logits(builder, weights, replace(grower, options=LearnOptions()))
    log_losses = np.logaddexp(0, logits) - builder.labels * logits
    if round_residuals(weights * log_losses).sum() >= max_log_loss:
        return None
    soft_labels = _LABEL_WEIGHT * builder.labels + (1 - _LABEL_WEIGHT) * _compute_sigmoid(logits)
    class_1_weights = round_residuals(weights * soft_labels)
    return _SoftLabelHistogramBuilder(builder, np.r_[weights - class_1_weights, class_1_weights])


class _SoftLabelHistogramBuilder(MemoryHistogramBuilder):
    """Holds each row of `builder` twice: first all with class 0, then all with class 1."""

    def __init__(self, builder: MemoryHistogramBuilder, weights: Float64Array) -> None:
        row_count = len(builder.labels)
        self.layout, self.class_count, self.weights = builder.layout, 2, weights
        self.labels = np.arange(2, dtype=np.int32).repeat(row_count)
        self.all_rows = np.arange(2 * row_count, dtype=np.uint32)
        self.cells = np.empty_like(builder.cells, shape=(len(builder.cells), 2 * row_count))
        self.cells[:, :row_count] = builder.cells - builder.cells % 2
        self.cells[:, row_count:] = self.cells[:, :row_count] + 1
        self.router = RowRouter(self.layout, self.cells, self.class_count, self.all_rows)


def _fit_logits(
    builder: MemoryHistogramBuilder, weights: Float64Array, grower: Grower
) -> Float64Array:
    """Return each row's log-odds of class 1, from stumps that are boosted while they beat chance.

    With rows weighted by twice their absolute residual, information gain approximates Newton gain.
    """
    layout, totals = builder.layout, grower.objective.class_totals
    logits = np.full(len(builder.labels), math.log(totals[1] / totals[0]))
    for _ in range(_MAX_STUMP_COUNT):
        residuals = round_residuals(2 * weights * abs(builder.labels - _compute_sigmoid(logits)))
        [histogram] = builder.build_group_histograms([builder.all_rows], residuals)
        root = grower.create_root({}, histogram[layout.get_slice(0)].sum(axis=0))
        split = next(grower.rank_splits([root], [histogram])[0], None)
        if split is None:
            break
        assert root.gains is not None
        assert root.chance_gains is not None
        column_index = split.column_index
        gain = root.gains[column_index] * root.row_count * math.log(2)
        if gain < root.chance_gains[column_index]:
            break
        column_histogram = histogram[layout.get_slice(column_index)]
        is_member = np.array([unpack_mask(mask, len(column_histogram)) for mask in split.masks])
        counts = is_member @ column_histogram
        steps = 2 * (counts[:, 1] - counts[:, 0]) / (counts.sum(axis=1) + _PRIOR_WEIGHT)
        logits += (_LEARNING_RATE * steps @ is_member).repeat(2).take(builder.cells[column_index])
    return logits


def _compute_sigmoid(logits: Float64Array) -> Float64Array:
    return (1 + np.tanh(logits / 2)) / 2
