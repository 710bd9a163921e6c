"""Pool the categories of a high-cardinality column unless there is evidence that they matter.

Among many small categories, some always look informative by chance, and a learner that selects
them memorizes rows. One test per column, before any selection, prevents that in every mode.
"""

import math
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, ColumnBins
from id3gen.learn.column_profile import Counts
from id3gen.learn.training_source import TrainingSource
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT

MIN_Z_SCORE = 3.0
"""For the chi-squared statistic of a column. Noise passes about once in 200 columns."""
_MAX_OUTLIER_FRACTION = 0.05
_SIGNIFICANCE_LEVEL = 0.005
"""For the most extreme single category of a column."""


def screen_categories(source: TrainingSource, layout: BinLayout) -> BinLayout:
    """Return `layout` with uninformative categories pooled, and without columns left constant."""
    candidates = BinLayout(
        tuple(bins for bins in layout.columns if bins.is_high_cardinality and bins.categories)
    )
    screened: dict[ColumnBins, ColumnBins] = {}
    if candidates.columns:
        builder = source.create_histogram_builder(candidates)
        [histogram] = builder.build_path_histograms([{}])
        for column_index, bins in enumerate(candidates.columns):
            # The last bin is for missing values, which are never pooled.
            screened[bins] = _screen_column(
                bins, histogram[candidates.get_slice(column_index)][:-1]
            )
    columns = (screened.get(bins, bins) for bins in layout.columns)
    return BinLayout(tuple(bins for bins in columns if bins.full_mask > 1 or bins.range_count))


def _screen_column(bins: ColumnBins, histogram: Counts) -> ColumnBins:
    histogram = histogram[:, histogram.any(axis=0)] / estimate_design_effect(bins, histogram)
    is_outlier = _find_outliers(histogram)
    # A few outliers say nothing about the other categories, so those are tested without them.
    if (
        is_outlier.mean() > _MAX_OUTLIER_FRACTION
        or compute_z_score(histogram[~is_outlier]) > MIN_Z_SCORE
    ):
        return bins
    is_frequent = histogram.sum(axis=1) * MAX_UNPOOLED_VALUE_COUNT >= histogram.sum()
    is_kept = is_frequent | is_outlier
    categories = tuple(compress(bins.categories, is_kept.tolist()))
    return replace(bins, categories=categories, has_pooled_bin=True)


def estimate_design_effect(bins: ColumnBins, histogram: Counts) -> float:
    """Return the factor by which unequal row weights inflate the variance of the counts.

    It is 1 for weights that count repeated rows, which are the only ones that do not average 1.
    """
    row_counts = np.array([bins.row_count_by_category[category] for category in bins.categories])
    weights = histogram[: len(row_counts)].sum(axis=1)
    if weights.sum() > 1.25 * row_counts.sum():
        return 1.0
    return 1 + float(np.mean((weights - row_counts) ** 2 / row_counts))


def compute_z_score(histogram: Counts) -> float:
    """Return Pearson's statistic, standardized by Haldane's variance for small expected counts."""
    histogram = histogram[np.ix_(histogram.any(axis=1), histogram.any(axis=0))]
    bin_totals, class_fractions = histogram.sum(axis=1), histogram.sum(axis=0) / histogram.sum()
    bin_count, class_count = histogram.shape
    if bin_count < 2 or class_count < 2:
        return 0.0
    expected = np.outer(bin_totals, class_fractions)
    statistic = ((histogram - expected) ** 2 / expected).sum()
    degrees_of_freedom = (bin_count - 1) * (class_count - 1)
    skew = (1 / class_fractions).sum() - class_count**2 - 2 * class_count + 2
    variance = 2 * degrees_of_freedom + max(skew, 0) * (1 / bin_totals).sum()
    return float((statistic - degrees_of_freedom) / math.sqrt(variance))


def _find_outliers(histogram: Counts) -> NDArray[np.bool_]:
    """Return the bins that have significantly more or less of some class than the column has."""
    totals, fractions = histogram.sum(axis=1, keepdims=True), histogram.sum(0) / histogram.sum()
    with np.errstate(all="ignore"):
        log_likelihood_ratios = sum(
            np.nan_to_num(counts * np.log(counts / (totals * expected)))
            for counts, expected in ((histogram, fractions), (totals - histogram, 1 - fractions))
        )
    # By the Chernoff bound, a ratio of t has probability below exp(-t) in each cell.
    return np.max(log_likelihood_ratios, axis=1) > math.log(histogram.size / _SIGNIFICANCE_LEVEL)
