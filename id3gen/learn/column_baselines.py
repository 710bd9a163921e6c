"""Summarize the training distribution of each tested column in a few bins, for `monitor`."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from id3gen.learn.binning import ColumnBins, build_numeric_bins
from id3gen.learn.input_binning import BinnedInputs
from id3gen.learn.thresholds import Float64Array
from id3gen.rules.columns import Column
from id3gen.rules.training_record import Distribution
from id3gen.rules.value_sets import Category
from id3gen.tables.rare_values import MIN_LISTED_ROW_COUNT

_MAX_BIN_COUNT = 10
_COUNT_DECIMALS = 2


def build_column_baselines(
    inputs: BinnedInputs, columns: Sequence[Column]
) -> tuple[tuple[str, Distribution], ...]:
    """Return the distributions of those `columns` that are binned, which no identifier is."""
    baselines, codes_by_name = [], {column.name: column.codes for column in columns}
    for column_index, bins in enumerate(inputs.layout.columns):
        if (codes := codes_by_name.get(bins.profile.name)) is not None:
            bin_totals = inputs.histogram[inputs.layout.get_slice(column_index)].sum(axis=1)
            if bins.is_nominal:
                distribution = _summarize_ranges(*_expand_to_ranges(bins, bin_totals), codes)
            elif bins.profile.data_type in ("number", "date"):
                distribution = _summarize_ranges(bins, bin_totals, codes)
            else:
                distribution = _summarize_categories(bins, bin_totals)
            baselines.append((bins.profile.name, distribution))
    return tuple(baselines)


def _expand_to_ranges(
    bins: ColumnBins, bin_totals: Float64Array
) -> tuple[ColumnBins, Float64Array]:
    """Return range bins for a nominal number column, and their totals."""
    profile = bins.profile
    bin_indexes = bins.bin_by_interval[np.searchsorted(bins.search_edges, profile.numbers)]
    # The pooled values share their bin's weight in proportion to their rows.
    row_fractions = profile.row_counts / np.bincount(bin_indexes, profile.row_counts)[bin_indexes]
    range_bins = build_numeric_bins(profile, (), None, is_unlimited=False)
    range_indexes = np.searchsorted(range_bins.edges, profile.numbers, side="right")
    range_totals = np.bincount(range_indexes, row_fractions * bin_totals[bin_indexes])
    return range_bins, np.r_[range_totals, bin_totals[-1]]


def _summarize_ranges(
    bins: ColumnBins, bin_totals: Float64Array, codes: Sequence[float]
) -> Distribution:
    """Cut near the deciles and around each of `codes`, leaving enough rows in every bin."""
    cumulative_totals = bin_totals[:-1].cumsum()
    total, totals_below = cumulative_totals[-1], cumulative_totals[:-1]
    bounds, cuts = [0.0], []
    indexes = {
        int(np.abs(totals_below - total * decile / _MAX_BIN_COUNT).argmin())
        for decile in range(1, _MAX_BIN_COUNT if len(bins.edges) else 0)
    }
    for code_bin in np.searchsorted(bins.edges, codes, side="right").tolist():
        indexes |= {index for index in (code_bin - 1, code_bin) if 0 <= index < len(bins.edges)}
    for index in sorted(indexes):
        if bounds[-1] + MIN_LISTED_ROW_COUNT <= totals_below[index] <= total - MIN_LISTED_ROW_COUNT:
            bounds.append(totals_below[index])
            cuts.append(float(bins.edges[index]))
    rows = _round_counts(np.diff([*bounds, total]))
    return Distribution(
        rows, cuts=tuple(cuts), missing=round(float(bin_totals[-1]), _COUNT_DECIMALS)
    )


def _summarize_categories(bins: ColumnBins, bin_totals: Float64Array) -> Distribution:
    """List the most frequent categories that have enough rows, and count the others together."""
    categories = cast("Sequence[Category]", list(bins.bin_by_category))
    listable_indexes = [
        index
        for index, category in enumerate(categories)
        if bins.row_count_by_category.get(category, 0) >= MIN_LISTED_ROW_COUNT
    ]
    indexes = sorted(
        sorted(listable_indexes, key=lambda index: -bin_totals[index])[:_MAX_BIN_COUNT]
    )
    listed_totals = bin_totals[indexes]
    return Distribution(
        _round_counts(np.r_[listed_totals, bin_totals[:-1].sum() - listed_totals.sum()]),
        categories=tuple(categories[index] for index in indexes),
        missing=round(float(bin_totals[-1]), _COUNT_DECIMALS),
    )


def _round_counts(counts: Float64Array) -> tuple[float, ...]:
    return tuple(counts.round(_COUNT_DECIMALS).tolist())
