"""Derive pair counts from histograms, for an engine that cannot count all pairs in one scan."""

from collections.abc import Sequence
from itertools import product, zip_longest

import numpy as np

from id3gen.learn.binning import NodePath
from id3gen.learn.column_profile import Counts
from id3gen.learn.pair_counts import BinGrouping
from id3gen.learn.training_source import HistogramBuilder


def count_pairs_from_histograms(
    builder: HistogramBuilder, groupings: Sequence[BinGrouping]
) -> list[Counts]:
    """Partition the rows by the groups of several columns in each scan, and sum over the others."""
    class_count = builder.count_first_matches([{}]).shape[1]
    cells_per_path = int(groupings[0].layout.offsets[-1]) * class_count * len(groupings)
    max_path_count = builder.max_batch_cells // cells_per_path
    all_counts = [
        np.zeros((grouping.offsets[-1], grouping.offsets[-1], class_count))
        for grouping in groupings
    ]
    chunk_lists = [grouping.iter_column_chunks(max_path_count) for grouping in groupings]
    for chunks in zip_longest(*chunk_lists, fillvalue=range(0)):
        path_lists = list(map(_build_partition_paths, groupings, chunks, strict=True))
        histograms = builder.build_path_histograms([path for paths in path_lists for path in paths])
        partitions = np.split(histograms, np.cumsum(list(map(len, path_lists)))[:-1])
        for grouping, chunk, partition, counts in zip(
            groupings, chunks, partitions, all_counts, strict=True
        ):
            if chunk:
                grouping.fill_blocks(chunk, _sum_groups(grouping, chunk.stop, partition), counts)
    return all_counts


def _build_partition_paths(grouping: BinGrouping, chunk: range) -> list[NodePath]:
    paths = [grouping.path] if chunk else []
    for column_index in list(grouping.group_by_bin)[chunk.start : chunk.stop]:
        paths = [
            grouping.layout.narrow_path(path, column_index, mask)
            for path, mask in product(paths, grouping.build_group_masks(column_index))
        ]
    return paths


def _sum_groups(grouping: BinGrouping, column_count: int, histograms: Counts) -> Counts:
    """Convert [part, bin, class] to [part, group, class], for the first `column_count` columns."""
    columns = list(grouping.group_by_bin.items())[:column_count]
    return np.concatenate(
        [
            np.add.reduceat(
                histograms[:, grouping.layout.get_slice(column_index)],
                np.searchsorted(groups, np.arange(groups.max() + 1)),
                axis=1,
            )
            for column_index, groups in columns
        ],
        axis=1,
    )
