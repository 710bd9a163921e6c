"""Build histograms in an engine, with one scan of the binned rows for each level of the tree."""

import math
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.database.executor_tasks import CELLS_PER_BLOCK
from id3gen.database.path_routing import group_disjoint_nodes
from id3gen.database.sql_column import SqlColumn
from id3gen.learn.binning import BinLayout, BinMask, ColumnBins, NodePath, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.pair_counts import BinGrouping
from id3gen.learn.pair_histograms import count_pairs_from_histograms
from id3gen.learn.training_source import AdditiveModel, MatchPatterns, ResidualRequest
from id3gen.learn.tree import TreeNode
from id3gen.learn.weights import RESIDUAL_RESOLUTION, WEIGHT_RESOLUTION

PATTERN_WORD_BITS = 30
"""Sums of this many bits fit every engine's default integer type."""


@dataclass(frozen=True, eq=False)
class SlotMapping:
    """The mapping from one column's slots to its bins. A slot is an engine's code for a value.

    The slot of a number or date is its interval among the search edges. In a categorical column,
    `stored_texts` have the slots from 1, and all other text has slot 0.
    """

    bins: ColumnBins
    stored_texts: Sequence[str]
    """The texts that have a bin. Several spellings can share one."""
    bin_indexes: NDArray[np.intp]
    """The bin index of each slot."""

    @property
    def slot_count(self) -> int:
        return len(self.bin_indexes)

    @property
    def slot_definition(self) -> tuple[object, ...]:
        """What determines a row's slot. The bins of the slots are no part of it."""
        return (
            self.bins.profile.name,
            self.stored_texts,
            self.bins.search_edges.tolist(),
            self.bins.codes,
        )

    def build_slot_mask(self, bin_mask: BinMask) -> NDArray[np.bool_]:
        """Return, for each slot, whether its bin is in `bin_mask`."""
        return unpack_mask(bin_mask, self.bins.bin_count)[self.bin_indexes]


def build_slot_mapping(column: SqlColumn, bins: ColumnBins) -> SlotMapping:
    if column.is_ordered:
        return SlotMapping(bins, (), bins.bin_by_interval)
    bin_by_category = {None: bins.bin_count - 1} | dict(bins.bin_by_category)
    bin_by_text = {
        text: bin_by_category[category]
        for text, category in column.category_by_text.items()
        if category in bin_by_category
    }
    # A value can be frequent in a fold, yet too rare in the whole table for `category_by_text`.
    bin_by_text |= {
        category: bin_by_category[category]
        for category in bins.bin_by_category
        if isinstance(category, str) and category not in bin_by_text
    }
    bin_by_text.setdefault("", bin_by_category[None])
    pooled_bin = bins.regular_bin_count
    bin_indexes = np.array([pooled_bin, *bin_by_text.values()])
    return SlotMapping(bins, list(bin_by_text), bin_indexes)


@dataclass(frozen=True, eq=False)
class BinningSpec:
    """The rows to bin, and the slots of each column."""

    from_sql: str
    expressions: Sequence[str]
    """SQL over the alias `t` for each input, the class index and any scaled weight."""
    slot_mappings: Sequence[SlotMapping]
    class_count: int
    row_count: int

    @property
    def is_weighted(self) -> bool:
        return len(self.expressions) > len(self.slot_mappings) + 1

    @property
    def query(self) -> str:
        """A query for the values `v0`, `v1`, ..., the class `y` and any weight `w`."""
        aliases = [*(f"v{index}" for index in range(len(self.slot_mappings))), "y", "w"]
        select_list = ", ".join(map("{} AS {}".format, self.expressions, aliases, strict=False))
        return f"SELECT {select_list} FROM {self.from_sql} t"

    @property
    def block_count(self) -> int:
        """The number of full blocks that would hold the rows."""
        return math.ceil(self.row_count * (len(self.slot_mappings) + 1) / CELLS_PER_BLOCK)

    @property
    def residual_scale(self) -> int:
        """The factor for a residual times the scaled weight, if any."""
        return RESIDUAL_RESOLUTION // WEIGHT_RESOLUTION if self.is_weighted else RESIDUAL_RESOLUTION

    @cached_property
    def slot_offsets(self) -> list[int]:
        """The offset of each column's first slot, followed by the total number of slots."""
        slot_counts = (mapping.slot_count for mapping in self.slot_mappings)
        return list(np.cumsum([0, *slot_counts]).tolist())


class BinnedRows(Protocol):
    """Each method returns arrays of keys, which may repeat, and then an array of totals.

    The first two count a row by the first path that it matches, if any.
    """

    def __replace__(self, *, spec: BinningSpec) -> Self:
        """Return the same rows, with other bins for their slots."""

    def count_by_class(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        """Return totals whose keys are flat indexes into [path, class]."""

    def count_by_slot(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        """Return totals whose keys are flat indexes into [path, class, slot]."""

    def count_by_pattern(self, paths: Sequence[NodePath]) -> list[NDArray[Any]]:
        """Return totals by class, and by one key per `PATTERN_WORD_BITS` paths with a bit each."""

    def count_by_pair(self, groupings: Sequence[BinGrouping]) -> list[NDArray[Any]] | None:
        """Return totals whose keys are flat indexes into [grouping, group, class, group].

        The group axes are as long as the longest grouping. Return None if this is unsupported.
        """

    def sum_residuals(
        self, model: AdditiveModel, requests: Sequence[ResidualRequest]
    ) -> list[NDArray[Any]]:
        """Return totals whose keys are flat indexes into [request, 2, slot].

        A row adds the integer that is nearest to its residual x `BinningSpec.residual_scale`.
        """


@dataclass(eq=False)
class SqlHistogramBuilder:
    """The `HistogramBuilder` and `ResidualCounter` of `SqlSource`. It raises if the rows change."""

    layout: BinLayout
    spec: BinningSpec
    binned_rows: BinnedRows
    max_batch_cells: int = 2**25

    def remap_slots(
        self, layout: BinLayout, mappings: Sequence[SlotMapping]
    ) -> SqlHistogramBuilder | None:
        """Return a builder for `layout` on the same binned rows, or None if it has other slots."""
        old, new = (
            [item.slot_definition for item in items]
            for items in (self.spec.slot_mappings, mappings)
        )
        if old != new:
            return None
        spec = replace(self.spec, slot_mappings=mappings)
        return replace(
            self, layout=layout, spec=spec, binned_rows=replace(self.binned_rows, spec=spec)
        )

    def build_histograms(
        self, nodes: Sequence[TreeNode], layout: BinLayout | None = None
    ) -> Counts:
        histograms = np.zeros((len(nodes), self.layout.offsets[-1], self.spec.class_count))
        for node_indexes in group_disjoint_nodes(nodes):
            self._add_counts(
                [nodes[index].path for index in node_indexes], node_indexes, histograms
            )
        class_totals = histograms[:, self.layout.get_slice(0)].sum(1)
        if not np.array_equal(class_totals, [node.counts for node in nodes]):
            raise build_rows_changed_error()
        return self.layout.select_bins(histograms, layout)

    def build_path_histograms(
        self, paths: Sequence[NodePath], layout: BinLayout | None = None
    ) -> Counts:
        histograms = np.zeros((len(paths), self.layout.offsets[-1], self.spec.class_count))
        self._add_counts(paths, range(len(paths)), histograms)
        return self.layout.select_bins(histograms, layout)

    def _add_counts(
        self, paths: Sequence[NodePath], output_indexes: Sequence[int], histograms: Counts
    ) -> None:
        """Add the counts of the disjoint `paths` to `histograms[output_indexes]`, in one scan."""
        is_root = list(paths) == [{}]
        result = self._root_slot_totals if is_root else self.binned_rows.count_by_slot(paths)
        self._add_slot_totals(*self._decode_result(result), output_indexes, histograms)

    @cached_property
    def _root_slot_totals(self) -> list[NDArray[Any]]:
        return self.binned_rows.count_by_slot([{}])

    def _add_slot_totals(
        self,
        keys: NDArray[np.int64],
        totals: Counts,
        output_indexes: Sequence[int],
        histograms: Counts,
    ) -> None:
        """Add `totals`, whose `keys` index [output, class, slot], to `histograms`."""
        bin_by_slot = np.concatenate(
            [
                mapping.bin_indexes + self.layout.offsets[column_index]
                for column_index, mapping in enumerate(self.spec.slot_mappings)
            ]
        )
        shape = (len(output_indexes), histograms.shape[-1], len(bin_by_slot))
        path_indexes, class_indexes, slots = np.unravel_index(keys, shape)
        cells = (np.array(output_indexes)[path_indexes], bin_by_slot[slots], class_indexes)
        np.add.at(histograms, cells, totals)

    def count_pairs(self, groupings: Sequence[BinGrouping]) -> list[Counts]:
        if (result := self.binned_rows.count_by_pair(groupings)) is None:
            return count_pairs_from_histograms(self, groupings)
        sizes = [grouping.offsets[-1] for grouping in groupings]
        counts = np.zeros((len(groupings), max(sizes), self.spec.class_count, max(sizes)))
        np.add.at(counts.reshape(-1), *self._decode_result(result))
        return [
            np.ascontiguousarray(counts[index, :size, :, :size].transpose(0, 2, 1))
            for index, size in enumerate(sizes)
        ]

    def build_residual_histograms(
        self, model: AdditiveModel, requests: Sequence[ResidualRequest]
    ) -> Counts:
        histograms = np.zeros((len(requests), self.layout.offsets[-1], 2))
        keys, totals = self.binned_rows.sum_residuals(model, requests)
        totals = totals.astype(np.float64) / RESIDUAL_RESOLUTION
        self._add_slot_totals(keys.astype(np.int64), totals, range(len(requests)), histograms)
        return histograms

    def count_match_patterns(self, paths: Sequence[NodePath]) -> MatchPatterns:
        class_keys, *word_arrays, class_totals = self.binned_rows.count_by_pattern(paths)
        class_indexes, totals = self._decode_result([class_keys, class_totals])
        words = np.array([array.astype(np.int32) for array in word_arrays])
        # Sorting makes the sums of a fit independent of the order of the engine's result.
        order = np.lexsort(words)
        words = words[:, order]
        is_first = np.r_[True, (words[:, 1:] != words[:, :-1]).any(axis=0)]
        words, counts = words[:, is_first], np.zeros((is_first.sum(), self.spec.class_count))
        np.add.at(counts, (is_first.cumsum() - 1, class_indexes[order]), totals[order])
        bits = (divmod(path_index, PATTERN_WORD_BITS) for path_index in range(len(paths)))
        return MatchPatterns(np.array([words[word] & 1 << bit != 0 for word, bit in bits]), counts)

    def count_first_matches(self, paths: Sequence[NodePath]) -> Counts:
        return self._root_counts.copy() if list(paths) == [{}] else self._count_by_class(paths)

    @cached_property
    def _root_counts(self) -> Counts:
        if self.layout.columns:  # Every mode needs the root's histogram, so this saves a scan.
            counts = self.build_path_histograms([{}])[:, self.layout.get_slice(0)].sum(axis=1)
        else:
            counts = self._count_by_class([{}])
        if not self.spec.is_weighted and counts.sum() != self.spec.row_count:
            raise build_rows_changed_error()
        return counts

    def _count_by_class(self, paths: Sequence[NodePath]) -> Counts:
        keys, totals = self._decode_result(self.binned_rows.count_by_class(paths))
        counts = np.bincount(keys, totals, len(paths) * self.spec.class_count)
        return counts.astype(np.float64).reshape(len(paths), -1)

    def _decode_result(self, result: list[NDArray[Any]]) -> tuple[NDArray[np.int64], Counts]:
        """Return the keys as integers, and the totals without the weights' fixed-point scale."""
        keys, totals = (column.astype(np.float64) for column in result)
        if np.isnan(keys).any():  # a class that no earlier query returned has a NULL index
            raise build_rows_changed_error()
        scale = WEIGHT_RESOLUTION if self.spec.is_weighted else 1
        return keys.astype(np.int64), totals / scale


def build_rows_changed_error() -> Id3genError:
    return Id3genError(
        "the rows changed between two queries. If they come from a query that selects rows at "
        "random, or from files that are being written, copy them to a table first."
    )
