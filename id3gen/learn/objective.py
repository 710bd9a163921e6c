"""The objective that the learner minimizes: log loss + 2 x errors + penalty x conditions.

On a noisy table, AUC that is gained above chance earns a reward.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from id3gen.learn.binning import BinLayout, BinMask, NodePath
from id3gen.learn.column_profile import Counts
from id3gen.learn.thresholds import Float64Array

ERROR_COST = 2.0
ADDITIONAL_CATEGORY_SIZE = 0.25
"""The size that each listed category after the first adds to a condition."""
THRESHOLD_SELECTION_BIAS = 2.0
"""The approximate gain from selecting the best threshold, which the condition penalty covers."""
COLUMN_SELECTION_FACTOR = 1.2
"""Selecting the best of n columns adds this factor x ln(n) to a test's chance gain."""
_FULL_NOISE_ROW_COUNT = 200
_EXACT_LOSS_FRACTION = 0.05
"""Below this fraction of the baseline loss, AUC earns no reward, so the smallest model wins."""


def shrink_auc_gain(auc_gain: float, log_loss_gain: float, chance_gain: float) -> float:
    """Apply James-Stein shrinkage, so that a test that is no better than chance gains no AUC."""
    return auc_gain * (1 - chance_gain / log_loss_gain) if log_loss_gain > chance_gain else 0.0


@dataclass(frozen=True, eq=False)
class Objective:
    layout: BinLayout
    class_totals: Counts
    """The row count of each class in the whole table."""
    is_balanced: bool = False

    @cached_property
    def class_fractions(self) -> Float64Array:
        return self.class_totals / self.class_totals.sum()

    @property
    def cell_count(self) -> int:
        """Rows x columns, where a row with an integer weight counts as that many rows."""
        return round(float(self.class_totals.sum())) * len(self.layout.columns)

    @cached_property
    def class_weights(self) -> Float64Array:
        """The weight of an error on each class: at most 1, since higher weights would fit noise."""
        if not self.is_balanced:
            return np.ones(len(self.class_totals))
        row_counts = np.where(self.class_totals > 0, self.class_totals, np.inf)
        return row_counts.min() / row_counts

    def compute_probabilities(self, counts: Counts) -> Float64Array:
        """Apply `rules.ruleset.compute_class_probabilities` over the last axis of `counts`."""
        return (counts + self.class_fractions) / (counts.sum(-1, keepdims=True) + 1)

    def compute_class_log_losses(self, counts: Counts) -> Float64Array:
        """Return the log loss of one row of each class."""
        return -np.log(np.maximum(self.compute_probabilities(counts), 1e-300))

    def compute_log_loss(self, counts: Counts) -> Float64Array:
        return (counts * self.compute_class_log_losses(counts)).sum(-1)

    def count_errors(self, counts: Counts) -> Float64Array:
        weighted_counts = counts * self.class_weights
        return weighted_counts.sum(-1) - weighted_counts.max(-1)

    def compute_loss(self, counts: Counts) -> Float64Array:
        return self.compute_log_loss(counts) + ERROR_COST * self.count_errors(counts)

    def compute_row_losses(self, counts: Counts) -> Float64Array:
        """Return, as [rule, class], the loss that one more row of the class adds to the rule."""
        predicted_indexes = (counts * self.class_weights).argmax(-1)[:, None]
        is_error = np.arange(len(self.class_totals)) != predicted_indexes
        return self.compute_class_log_losses(counts) + ERROR_COST * is_error * self.class_weights

    def compute_auc_gains(self, counts: Counts, parent_counts: Counts) -> Float64Array:
        """Return each branch's part of the AUC that its split adds within the parent's rows.

        For two classes and branches a and b, the parts sum to |a0 b1 - a1 b0| / (2 N0 N1).
        """
        row_counts, parent_row_counts = counts.sum(-1)[..., None], parent_counts.sum(-1)[..., None]
        deviations = abs(counts * parent_row_counts - parent_counts * row_counts).sum(-1)
        mixed_pair_count = self.class_totals.sum() ** 2 - (self.class_totals**2).sum()
        return deviations / (4 * (mixed_pair_count or 1))

    def compute_auc(self, rule_counts: Counts) -> float:
        """Return the training AUC of a model with the [rule, class] counts `rule_counts`."""
        return 0.5 + float(self.compute_auc_gains(rule_counts[:, None], rule_counts[None]).sum())

    def compute_rule_size(self, path: NodePath) -> float:
        return sum(map(self._test_size_function, path.items()))

    @cached_property
    def _test_size_function(self) -> Callable[[tuple[int, BinMask]], float]:
        columns = self.layout.columns

        @cache
        def compute_test_size(test: tuple[int, BinMask]) -> float:
            bins, mask = columns[test[0]], test[1]
            additional_count = max(0, bins.count_listed_categories(mask) - 1)
            return bins.count_conditions(mask) + ADDITIONAL_CATEGORY_SIZE * additional_count

        return compute_test_size

    def compute_selection_bias(self, path: NodePath) -> float:
        """Return the gain from selecting each category set of `path` among those of its size."""
        return sum(map(self._selection_bias_function, path.items()))

    @cached_property
    def _selection_bias_function(self) -> Callable[[tuple[int, BinMask]], float]:
        columns = self.layout.columns

        @cache
        def compute_test_bias(test: tuple[int, BinMask]) -> float:
            bins, mask = columns[test[0]], test[1]
            set_count = math.comb(bins.category_bin_count, bins.count_listed_categories(mask))
            return max(0.0, math.log(set_count) - THRESHOLD_SELECTION_BIAS)

        return compute_test_bias

    @cached_property
    def baseline_loss(self) -> float:
        """The loss of a single rule that covers all rows."""
        return float(self.compute_loss(self.class_totals))

    @cached_property
    def max_noise(self) -> float:
        """1, or less for a very small table, whose rows are usually examples, not a sample."""
        return min(1.0, float(self.class_totals.sum()) / _FULL_NOISE_ROW_COUNT)

    def estimate_noise(self, remaining_loss: float) -> float:
        """Return the noise level, from 0 to 1, of a model whose loss is `remaining_loss`."""
        loss_fraction = remaining_loss / self.baseline_loss if self.baseline_loss > 0 else 0.0
        return math.sqrt(max(loss_fraction, 0)) * self.max_noise

    def compute_condition_penalty(self, rate: float, remaining_loss: float) -> float:
        """Return the penalty per condition, which is near 0 for an exact fit."""
        row_count = self.class_totals.sum()
        return rate * math.log(row_count + 1) * math.pow(max(remaining_loss, 1e-9), 0.25)

    def compute_auc_reward(self, rate: float, remaining_loss: float) -> float:
        """Return the cost that a unit of AUC offsets, which is 0 for a nearly exact fit."""
        noise_weight = max(0.0, self.estimate_noise(remaining_loss) ** 2 - _EXACT_LOSS_FRACTION)
        return rate * noise_weight * math.sqrt(self.compute_log_loss(self.class_totals))
