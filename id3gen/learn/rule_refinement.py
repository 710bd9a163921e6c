"""Propose variants of one rule in a list, each with a condition removed, replaced or added."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, BinMask, NodePath, pack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.objective import ADDITIONAL_CATEGORY_SIZE
from id3gen.learn.rule_list import RuleList, select_rows
from id3gen.learn.split_ranking import find_roundest_cut
from id3gen.learn.thresholds import Float64Array

_MAX_CANDIDATE_COLUMNS = 2
_GAIN_RESOLUTION = 2.0**16
"""Row gains are rounded to multiples of 1/2**16, so their sums do not depend on the row order."""


@dataclass(frozen=True)
class RuleRefiner:
    layout: BinLayout

    def list_variants(
        self,
        other_rules: RuleList,
        rule_index: int,
        path: NodePath,
        class_counts: Counts,
        penalty: float,
        column_penalties: Float64Array,
    ) -> list[NodePath]:
        """Return variants of the rule `path`, which has `class_counts` if inserted at `rule_index`.

        With the probabilities of all rules fixed, each row has a constant gain from matching this
        rule, and the best condition is the one that maximizes the sum of those gains.
        """
        layout, coverage_index = self.layout, other_rules.coverage_index
        builder, objective = coverage_index.histogram_builder, coverage_index.objective
        losses = objective.compute_row_losses(np.vstack([other_rules.counts, class_counts]))
        cell_gains = np.round((losses[:-1] - losses[-1]) * _GAIN_RESOLUTION) / _GAIN_RESOLUTION
        row_gains = cell_gains.take(other_rules.cells)
        if builder.weights is not None:
            row_gains *= builder.weights
        is_reaching = other_rules.first_matches >= rule_index
        base_paths = [path, *self._iter_generalizations(path)]
        groups = [
            select_rows(coverage_index.compute_coverage(base_path) & is_reaching)
            for base_path in base_paths
        ]
        bin_gains = builder.build_group_histograms(groups, row_gains) @ np.ones(builder.class_count)
        category_penalty = ADDITIONAL_CATEGORY_SIZE * penalty
        column_gains = self._compute_column_gains(bin_gains, category_penalty) - column_penalties
        best_columns = np.argsort(-column_gains, axis=1, kind="stable")[:, :_MAX_CANDIDATE_COLUMNS]
        variants = base_paths[1:] + [
            layout.narrow_path(
                base_path, column_index, self._find_best_mask(column_index, gains, category_penalty)
            )
            for base_path, gains, column_indexes in zip(
                base_paths, bin_gains, best_columns.tolist(), strict=True
            )
            for column_index in column_indexes
        ]
        full_masks = [bins.full_mask for bins in layout.columns]
        return [
            {index: mask for index, mask in variant.items() if mask != full_masks[index]}
            for variant in variants
        ]

    def _iter_generalizations(self, path: NodePath) -> Iterator[NodePath]:
        """Yield `path` without each test in turn. An interval loses one bound at a time."""
        for column_index, mask in path.items():
            bins = self.layout.columns[column_index]
            interval = mask & bins.range_mask
            if interval and not interval & 1 and interval.bit_length() < bins.range_count:
                below_interval = (interval & -interval) - 1
                above_interval = bins.range_mask >> interval.bit_length() << interval.bit_length()
                yield {**path, column_index: mask | below_interval}
                yield {**path, column_index: mask | above_interval}
            else:
                yield {index: path[index] for index in path if index != column_index}

    @cached_property
    def _bin_types(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Per bin, whether it is a range and whether it is a single category."""
        is_range, is_category = np.zeros((2, self.layout.offsets[-1]), np.bool_)
        for start, bins in zip(self.layout.offsets, self.layout.columns, strict=False):
            is_range[start : start + bins.range_count] = True
            is_category[start : start + bins.category_bin_count] = True
        return is_range, is_category

    def _compute_column_gains(
        self, bin_gains: Float64Array, category_penalty: float
    ) -> Float64Array:
        """Return the total gain of each column's best condition, as [base path, column]."""
        starts, (is_range, is_category) = self.layout.offsets[:-1], self._bin_types

        def sum_by_column(values: Float64Array) -> Float64Array:
            return np.add.reduceat(values, starts, axis=1)

        range_gains = bin_gains * is_range
        prefix_sums, range_totals = range_gains.cumsum(axis=1), sum_by_column(range_gains)
        preceding_sums = prefix_sums[:, starts] - range_gains[:, starts]
        max_prefixes = np.maximum.reduceat(prefix_sums, starts, axis=1) - preceding_sums
        min_prefixes = np.minimum.reduceat(prefix_sums, starts, axis=1) - preceding_sums
        category_gains = bin_gains * is_category
        in_gains = sum_by_column(np.maximum(category_gains - category_penalty, 0))
        not_in_gains = sum_by_column(np.maximum(category_gains, -category_penalty * is_category))
        best_gains = np.where(
            is_category[starts],
            np.maximum(in_gains, not_in_gains) + category_penalty,
            np.maximum(max_prefixes, range_totals - min_prefixes),
        )
        return best_gains + sum_by_column(np.maximum(bin_gains, 0) * ~(is_range | is_category))

    def _find_best_mask(
        self, column_index: int, bin_gains: Float64Array, category_penalty: float
    ) -> BinMask:
        bins = self.layout.columns[column_index]
        gains = bin_gains[self.layout.get_slice(column_index)]
        regular_count = bins.regular_bin_count
        special_mask = pack_mask(gains[regular_count:] > 0) << regular_count
        gains = gains[:regular_count]
        if not regular_count:
            return special_mask
        if not bins.range_count:
            # The first category that a condition lists has no penalty.
            in_gain = np.maximum(gains - category_penalty, 0).sum()
            if in_gain >= np.maximum(gains, -category_penalty).sum():
                best_category = int(gains.max() > 0) << int(gains.argmax())
                return special_mask | pack_mask(gains > category_penalty) | best_category
            worst_category = int(gains.min() < 0) << int(gains.argmin())
            return special_mask | pack_mask(gains > -category_penalty) & ~worst_category
        prefix_sums = gains.cumsum()
        selects_prefix = prefix_sums.max() >= prefix_sums[-1] - prefix_sums.min()
        last_prefix_bin = int(prefix_sums.argmax() if selects_prefix else prefix_sums.argmin())
        prefix_mask, nonzero_mask = (1 << 1 + last_prefix_bin) - 1, pack_mask(gains != 0)
        cut = find_roundest_cut(bins, nonzero_mask & prefix_mask, nonzero_mask & ~prefix_mask)
        below_cut = (1 << cut) - 1
        return special_mask | (below_cut if selects_prefix else bins.range_mask & ~below_cut)
