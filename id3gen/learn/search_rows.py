"""The binned rows in memory on which a teacher is trained and point rules are searched."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import map_parallel
from id3gen.learn import kernels
from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.column_profile import Counts
from id3gen.learn.logistic_fit import multiply_design, predict_probabilities
from id3gen.learn.memory_source import MemoryHistogramBuilder, hash_rows
from id3gen.learn.path_matcher import PathMatcher
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import AdditiveModel, MatchPatterns, ResidualRequest
from id3gen.learn.weights import round_residuals


@dataclass(frozen=True, eq=False)
class SearchRows:
    """Distinct rows, sorted by class and then by a hash, so the table's row order is irrelevant."""

    layout: BinLayout
    bins: NDArray[np.uint16]
    """[column, row]."""
    labels: NDArray[np.int32]
    weights: Float64Array
    copy_counts: Float64Array
    """The number of observations that each row stands for."""


def collect_search_rows(builder: MemoryHistogramBuilder, max_row_count: float) -> SearchRows:
    """Merge equal rows. Beyond `max_row_count`, undersample and reweight the frequent classes."""
    weights = np.ones(len(builder.labels)) if builder.weights is None else builder.weights
    is_frequency = bool((weights == np.floor(weights)).all())
    weight_keys = [] if is_frequency else [weights.view(np.uint64)]
    hashes = hash_rows([builder.labels.view(np.uint32), *weight_keys, *builder.cells])
    _, rows, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    copy_counts = np.bincount(inverse, weights if is_frequency else None).astype(np.float64)
    weights, labels = np.bincount(inverse, weights), builder.labels[rows]
    class_indexes = [np.flatnonzero(labels == label) for label in range(builder.class_count)]
    class_limit = _find_class_limit(sorted(map(len, class_indexes)), max_row_count)
    for label, indexes in enumerate(class_indexes):
        if len(indexes) > class_limit:
            kept = indexes[: int(class_limit)]
            weights[kept] *= weights[indexes].sum() / weights[kept].sum()
            class_indexes[label] = kept
    order = np.concatenate(class_indexes)
    bins = (builder.cells.take(rows[order], axis=1) // builder.class_count).astype(np.uint16)
    return SearchRows(builder.layout, bins, labels[order], weights[order], copy_counts[order])


def _find_class_limit(ascending_sizes: Sequence[int], max_row_count: float) -> float:
    """Return the highest row count per class at which all classes have `max_row_count` rows."""
    for index, size in enumerate(ascending_sizes):
        if size > (limit := max_row_count / (len(ascending_sizes) - index)):
            return max(1, limit)
        max_row_count -= size
    return np.inf


@dataclass(frozen=True, eq=False)
class MemoryResidualCounter:
    """The `ResidualCounter` of rows whose labels are class probabilities."""

    rows: SearchRows
    counts: Counts
    """[class, row]: the row's weight times the probability of the class."""

    @cached_property
    def _matcher(self) -> PathMatcher:
        return PathMatcher(self.rows.layout, self.rows.bins, 1)

    @cached_property
    def _histogram_indexes(self) -> NDArray[np.uint32]:
        return np.ascontiguousarray(self.rows.bins.T + self.rows.layout.offsets[:-1], np.uint32)

    def count_match_patterns(self, paths: Sequence[NodePath]) -> MatchPatterns:
        return MatchPatterns(self._matcher.match_paths(paths), self.counts.T)

    def build_residual_histograms(
        self, model: AdditiveModel, requests: Sequence[ResidualRequest]
    ) -> Counts:
        logits = multiply_design(self._matcher.match_paths(model.paths), model.weights)
        probabilities = predict_probabilities(logits)
        indexes, residuals_by_output = self._histogram_indexes, {}
        for output_index in {request.output_index for request in requests}:
            counts = self.counts[model.output_classes[output_index]]
            other_counts = np.maximum(self.rows.weights - counts, 0)
            expected = probabilities[output_index]
            pairs = np.column_stack([counts * (1 - expected), other_counts * expected])
            residuals_by_output[output_index] = round_residuals(pairs).view(np.complex128)[:, 0]
        histograms = np.zeros((len(requests), self.rows.layout.offsets[-1]), np.complex128)

        def fill_histogram(request_index: int) -> None:
            path, output_index = requests[request_index]
            rows = np.flatnonzero(self._matcher.match_paths([path]))
            residuals = residuals_by_output[output_index]
            kernels.accumulate_residuals(indexes, rows, residuals, histograms[request_index])

        map_parallel(fill_histogram, range(len(requests)), indexes.size * (len(requests) > 1))
        return histograms.view(np.float64).reshape(len(requests), -1, 2)
