"""Estimate each row's class probabilities with an ensemble of boosted trees.

Rules that are fitted to these probabilities, and not to the labels, do not fit the labels' noise.
Each tree separates one class from the rest on rows that are weighted by their absolute residual,
so ID3's information gain approximates the Newton gain of gradient boosting.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import map_parallel
from id3gen.learn.logistic_fit import compute_probabilities, predict_probabilities
from id3gen.learn.search_rows import SearchRows
from id3gen.learn.split_search import N_LOG_N_TABLE, SplitConstraints
from id3gen.learn.teacher_tree import grow_teacher_tree
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.weights import round_residuals

_FOLD_COUNT = 5
_SHALLOW_LEAF_COUNT, _SHALLOW_LEARNING_RATE = 3, 0.25
_DEEP_LEAF_COUNT, _DEEP_LEARNING_RATE = 16, 0.15
_BLEND_FRACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
_MAX_ROUND_COUNT = 300
_EARLY_STOPPING_ROUNDS = 10
_MIN_IMPROVEMENT = 0.001
"""Boosting stops if `_EARLY_STOPPING_ROUNDS` gain less than this fraction of the initial loss."""
_EXTRA_ROUNDS = 3
"""The mean of the folds overfits later than each fold, so it is taken after the best round."""
_COLUMN_FRACTION = 0.5
_MIN_COLUMN_COUNT = 4
_MAX_RANGE_BINS = 24
"""Each round merges adjacent range bins into about this many, at a new random offset."""
_LEAF_PRIOR = 1.0
_CONSTRAINTS = SplitConstraints(
    is_multiway=False, category_penalty=1.0, min_rows=0.01, positive_index=0, prior_row_count=8.0
)


class SoftLabels(NamedTuple):
    probabilities: Float64Array
    """[class, row]."""
    relative_error: float
    """The cross-validated error rate, relative to that of predicting the majority class."""


class _RoundColumns(NamedTuple):
    """The columns of one round, as the first arguments of `grow_teacher_tree`."""

    cells: NDArray[np.uint32]
    """[column, row]: twice the merged bin's index."""
    offsets: NDArray[np.int64]
    range_counts: NDArray[np.int64]
    monotonic_signs: NDArray[np.int64]


class _Fold(NamedTuple):
    validation_fractions: Float64Array
    """Per row, the fraction of its copies that this fold holds out."""
    rows: NDArray[np.uint32]
    """The `training_count` rows that have copies to train on come first."""
    training_count: int
    validation_rows: NDArray[np.intp]
    validation_weights: Float64Array
    """Per element of `validation_rows`."""
    residual_factors: Float64Array
    """Twice the training weights, so that a row has the weight 1 at even odds, as in a tree."""


def compute_soft_labels(
    rows: SearchRows,
    output_classes: Sequence[int],
    positive_index: int,
    report_fraction: Callable[[float], None],
) -> SoftLabels:
    """Blend shallow and deep trees as cross-validation suggests, and average over the folds."""
    booster = _Booster(rows, output_classes, positive_index)
    shallow = booster.boost_folds(_SHALLOW_LEAF_COUNT, _SHALLOW_LEARNING_RATE)
    report_fraction(0.4)
    deep = booster.boost_folds(_DEEP_LEAF_COUNT, _DEEP_LEARNING_RATE)
    fractions = np.array([fold.validation_fractions for fold in booster.folds])[:, None]

    def blend_logits(deep_fraction: float) -> Float64Array:
        return shallow + deep_fraction * (deep - shallow)

    def compute_held_out_loss(deep_fraction: float) -> float:
        held_out_logits = (fractions * blend_logits(deep_fraction)).sum(axis=0)
        return float(_compute_losses(held_out_logits, booster.is_member) @ rows.weights)

    fold_logits = blend_logits(min(_BLEND_FRACTIONS, key=compute_held_out_loss))
    probabilities = np.array([predict_probabilities(logits) for logits in fold_logits])
    if len(output_classes) == 1:
        probabilities = np.insert(probabilities, positive_index, 1 - probabilities[:, 0], axis=1)
    is_error = (fractions * probabilities).sum(axis=0).argmax(axis=0) != rows.labels
    baseline_error_count = rows.weights.sum() - np.bincount(rows.labels, rows.weights).max()
    relative_error = rows.weights @ is_error / max(baseline_error_count, 1e-9)
    return SoftLabels(probabilities.mean(axis=0), float(relative_error))


class _Booster:
    """Trains one boosted model per fold. They share their columns and their number of rounds."""

    def __init__(
        self, rows: SearchRows, output_classes: Sequence[int], positive_index: int
    ) -> None:
        self._rows, self._sampler = rows, _ColumnSampler(rows)
        self.folds = _create_folds(rows)
        self.is_member = rows.labels == np.array(output_classes)[:, None]
        # In a tree, class 0 is the output's class and class 1 is the rest.
        self._class_indexes = (~self.is_member).astype(np.uint32)
        self._constraints = [
            _CONSTRAINTS._replace(positive_index=int(class_index != positive_index))
            for class_index in output_classes
        ]

    def boost_folds(self, leaf_count: int, learning_rate: float) -> Float64Array:
        """Return the [fold, output, row] logits, stopped early on the held-out rows."""
        weights = self._rows.weights
        odds = self.is_member @ weights + 0.5
        if len(odds) == 1:
            odds /= weights.sum() + 1 - odds
        logits = np.tile(np.log(odds)[:, None], (len(self.folds), 1, len(weights)))
        best_logits, losses = logits, list[float]()
        work = len(self.folds) * self._rows.bins.size * len(odds)
        for round_index in range(_MAX_ROUND_COUNT):
            columns = self._sampler.sample_columns()
            add_trees = partial(self._add_trees, columns, leaf_count, learning_rate, logits)
            losses.append(sum(map_parallel(add_trees, range(len(self.folds)), work)))
            # A round reports the loss before its trees.
            if np.argmin(losses) > round_index - _EXTRA_ROUNDS:
                best_logits = logits.copy()
            earlier_loss = min(losses[:-_EARLY_STOPPING_ROUNDS], default=math.inf)
            if earlier_loss - min(losses) < _MIN_IMPROVEMENT * losses[0]:
                break
        return best_logits

    def _add_trees(
        self,
        columns: _RoundColumns,
        leaf_count: int,
        learning_rate: float,
        fold_logits: Float64Array,
        fold_index: int,
    ) -> float:
        """Add one tree per output to a fold's logits, and return its held-out loss before that."""
        fold, logits = self.folds[fold_index], fold_logits[fold_index]
        losses = _compute_losses(
            logits.take(fold.validation_rows, axis=1),
            self.is_member.take(fold.validation_rows, axis=1),
        )
        residuals = abs(self.is_member - predict_probabilities(logits))
        weights = round_residuals(fold.residual_factors * residuals)
        for output_index, class_indexes in enumerate(self._class_indexes):
            grow_teacher_tree(
                columns.cells + class_indexes,
                columns.offsets,
                columns.range_counts,
                columns.monotonic_signs,
                self._constraints[output_index],
                N_LOG_N_TABLE,
                weights[output_index],
                fold.rows.copy(),
                fold.training_count,
                leaf_count,
                _LEAF_PRIOR,
                learning_rate,
                logits[output_index],
            )
        return float(fold.validation_weights @ losses)


def _compute_losses(logits: Float64Array, is_member: NDArray[np.bool_]) -> Float64Array:
    """Return each row's log loss. Both arguments are [output, row]."""
    losses: Float64Array = compute_probabilities(logits)[1] - (logits * is_member).sum(axis=0)
    return losses


def _create_folds(search_rows: SearchRows) -> list[_Fold]:
    """Assign the copies of all rows to folds round-robin."""
    copy_counts, weights = search_rows.copy_counts, search_rows.weights
    bounds, folds = np.r_[0, copy_counts.cumsum()], []
    for fold_index in range(_FOLD_COUNT):
        fractions = np.diff((bounds + fold_index) // _FOLD_COUNT) / copy_counts
        rows = np.argsort(fractions == 1, kind="stable").astype(np.uint32)
        validation_rows, held_out_weights = np.flatnonzero(fractions), weights * fractions
        folds.append(
            _Fold(
                fractions,
                rows,
                int((fractions < 1).sum()),
                validation_rows,
                held_out_weights[validation_rows],
                2 * (weights - held_out_weights),
            )
        )
    return folds


class _ColumnSampler:
    """Draws each round's columns, from a fixed seed.

    A teacher's split is binary, so special codes count as missing in their column, and form an
    additional categorical column.
    """

    def __init__(self, rows: SearchRows) -> None:
        self._random = np.random.default_rng(0)
        self._columns: list[tuple[NDArray[np.intp], int, int, int]] = []
        signs = rows.layout.monotonic_signs.tolist()
        for bins, values, sign in zip(rows.layout.columns, rows.bins, signs, strict=True):
            indexes, range_count = values.astype(np.intp), bins.range_count
            if bins.codes:
                code_indexes = np.maximum(indexes - range_count + 1, 0)
                self._columns.append((code_indexes, len(bins.codes) + 2, 0, 0))
            self._columns.append((indexes, bins.bin_count, range_count, sign))

    def sample_columns(self) -> _RoundColumns:
        sample_size = max(_MIN_COLUMN_COUNT, math.ceil(_COLUMN_FRACTION * len(self._columns)))
        chosen = self._random.permutation(len(self._columns))[:sample_size].tolist()
        column_count = len(chosen)
        cells = np.empty((column_count, len(self._columns[0][0])), np.uint32)
        shapes = []
        for column_cells, index, phase in zip(
            cells, chosen, self._random.random(column_count).tolist(), strict=True
        ):
            indexes, bin_count, range_count, sign = self._columns[index]
            merged_bins = np.arange(bin_count, dtype=np.uint32)
            if range_count:
                stride = math.ceil(range_count / _MAX_RANGE_BINS)
                merged_bins = (merged_bins + int(phase * stride)) // stride
                merged_count = int(merged_bins[range_count - 1]) + 1
                merged_bins[range_count:], range_count = merged_count, merged_count
            (2 * merged_bins).take(indexes, out=column_cells, mode="clip")
            shapes.append((int(merged_bins[-1]) + 1, range_count, sign))
        bin_counts, range_counts, signs = np.array(shapes).T.copy()
        return _RoundColumns(cells, np.r_[0, bin_counts.cumsum()], range_counts, signs)
