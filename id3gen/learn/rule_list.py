"""An ordered rule list over rows in memory, and the loss reduction of inserting a rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinMask, NodePath, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.kernels import CellIndexes, RowIndexes, accumulate_histograms, concatenate_groups
from id3gen.learn.memory_source import MemoryHistogramBuilder
from id3gen.learn.objective import Objective
from id3gen.learn.thresholds import Float64Array

_MAX_CACHE_BYTES = 2**27


def select_rows(is_selected: NDArray[np.bool_]) -> RowIndexes:
    return np.flatnonzero(is_selected).astype(np.uint32)


@dataclass(frozen=True)
class CoverageIndex:
    """A cache of the rows that satisfy each test."""

    histogram_builder: MemoryHistogramBuilder
    objective: Objective
    _coverage_by_test: dict[tuple[int, BinMask], NDArray[np.bool_]] = field(default_factory=dict)

    def compute_coverage(self, path: NodePath) -> NDArray[np.bool_]:
        """Return, per row, whether it satisfies `path`."""
        builder, cache = self.histogram_builder, self._coverage_by_test
        is_covered = np.ones(len(builder.labels), np.bool_)
        if len(cache) * len(is_covered) > _MAX_CACHE_BYTES:
            cache.clear()
        for column_index, mask in path.items():
            if (column_index, mask) not in cache:
                bin_count = self.objective.layout.columns[column_index].bin_count
                is_matching_cell = unpack_mask(mask, bin_count).repeat(builder.class_count)
                cache[column_index, mask] = is_matching_cell.take(builder.cells[column_index])
            is_covered &= cache[column_index, mask]
        return is_covered

    def find_covered_rows(self, path: NodePath) -> RowIndexes:
        return select_rows(self.compute_coverage(path))


@dataclass(frozen=True, eq=False)
class RuleList:
    """An immutable ordered list of rules. The last path is empty: it is the ELSE rule."""

    coverage_index: CoverageIndex
    paths: tuple[NodePath, ...]
    first_matches: NDArray[np.int32]
    """Per row, the index of the first rule that it satisfies."""

    @staticmethod
    def create_empty(coverage_index: CoverageIndex) -> RuleList:
        """Return the list that has only the ELSE rule."""
        row_count = len(coverage_index.histogram_builder.labels)
        return RuleList(coverage_index, ({},), np.zeros(row_count, np.int32))

    @staticmethod
    def from_paths(coverage_index: CoverageIndex, paths: Sequence[NodePath]) -> RuleList:
        """Return the list of `paths`, whose last path must be empty."""
        rules = RuleList.create_empty(coverage_index)
        for rule_index, path in enumerate(paths[:-1]):
            rules = rules.insert_rule(rule_index, path)
        return rules

    @cached_property
    def counts(self) -> Counts:
        """[rule, class]."""
        all_rows = self.coverage_index.histogram_builder.all_rows
        return self.count_overlaps(*concatenate_groups([all_rows]))[0]

    @cached_property
    def losses(self) -> Float64Array:
        return self.coverage_index.objective.compute_loss(self.counts)

    @cached_property
    def cells(self) -> CellIndexes:
        """Each row's histogram cell, with its first matching rule as the bin."""
        builder = self.coverage_index.histogram_builder
        fits_uint16 = len(self.paths) * builder.class_count <= 2**16
        cells = self.first_matches * builder.class_count + builder.labels
        return cells.astype(np.uint16) if fits_uint16 else cells.astype(np.uint32)

    @cached_property
    def total_loss(self) -> float:
        return float(self.losses.sum())

    @cached_property
    def total_log_loss(self) -> float:
        return float(self.coverage_index.objective.compute_log_loss(self.counts).sum())

    def insert_rule(self, rule_index: int, path: NodePath) -> RuleList:
        """Return a copy of the list with `path` inserted at `rule_index`."""
        is_reaching = self.first_matches >= rule_index
        is_matched = is_reaching & self.coverage_index.compute_coverage(path)
        shifted_matches = self.first_matches + is_reaching
        first_matches = shifted_matches * ~is_matched + np.int32(rule_index) * is_matched
        paths = (*self.paths[:rule_index], path, *self.paths[rule_index:])
        return RuleList(self.coverage_index, paths, first_matches)

    def remove_rule(self, rule_index: int) -> RuleList:
        """Return a copy of the list without the rule at `rule_index`."""
        paths = self.paths[:rule_index] + self.paths[rule_index + 1 :]
        first_matches = self.first_matches - (self.first_matches > rule_index)
        unmatched_rows = np.flatnonzero(self.first_matches == rule_index)
        for later_index in range(rule_index, len(paths)):
            is_matched = self.coverage_index.compute_coverage(paths[later_index])[unmatched_rows]
            first_matches[unmatched_rows[is_matched]] = later_index
            unmatched_rows = unmatched_rows[~is_matched]
        return RuleList(self.coverage_index, paths, first_matches)

    def count_overlaps(self, rows: RowIndexes, group_bounds: NDArray[np.int64]) -> Counts:
        """Return [group, rule, class] counts of each group of `rows`, by first matching rule."""
        builder = self.coverage_index.histogram_builder
        counts = np.empty((len(group_bounds) - 1, len(self.paths) * builder.class_count))
        cells, offsets = self.cells[None], np.array([0, counts.shape[1]], np.int64)
        accumulate_histograms(cells, 0, 1, offsets, rows, group_bounds, builder.weights, counts)
        return counts.reshape(len(counts), len(self.paths), -1)

    def compute_insertion_gains(self, overlaps: Counts, min_rows: float) -> Float64Array:
        """Return, as [group, rule index], the loss reduction of a new rule that covers the group.

        `overlaps` is from `count_overlaps`. The gain is -inf if the new rule does not overlap the
        rule at that index, or if the insertion leaves a rule with fewer than `min_rows` rows.
        """
        objective, has_overlap = self.coverage_index.objective, overlaps.any(axis=2)
        old_counts = np.broadcast_to(self.counts, overlaps.shape)[has_overlap]
        old_losses = np.broadcast_to(self.losses, has_overlap.shape)[has_overlap]
        remaining_counts = old_counts - overlaps[has_overlap]
        loss_reductions = np.zeros(has_overlap.shape)
        loss_reductions[has_overlap] = old_losses - objective.compute_loss(remaining_counts)
        # A new rule takes rows from every rule after it, and from none before it.
        new_rule_counts = _compute_suffix_sums(overlaps)[has_overlap]
        if min_rows:
            loss_reductions[has_overlap] -= np.where(remaining_counts.sum(1) < min_rows, np.inf, 0)
        total_reductions = _compute_suffix_sums(loss_reductions)[has_overlap]
        gains = np.full(has_overlap.shape, -np.inf)
        gains[has_overlap] = total_reductions - objective.compute_loss(new_rule_counts)
        if min_rows:
            gains[has_overlap] -= np.where(new_rule_counts.sum(1) < min_rows, np.inf, 0)
        return gains


def _compute_suffix_sums(values: Float64Array) -> Float64Array:
    return values[:, ::-1].cumsum(axis=1)[:, ::-1]
