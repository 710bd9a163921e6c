"""Split integer codes, such as store numbers and postcodes, by value and not by order.

Most loaders store such codes as numbers. The name must say that the column holds codes, because a
quantity that repeats per person, such as a salary, would pass the statistical test too.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from id3gen.base.text_format import format_list
from id3gen.learn.binning import MAX_CATEGORY_BINS, BinLayout, ColumnBins, build_nominal_bins
from id3gen.learn.category_screening import MIN_Z_SCORE, compute_z_score, estimate_design_effect
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.options import LearnOptions
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.formatting import format_name
from id3gen.tables.column_names import may_name_codes
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT
from id3gen.tables.text_normalization import fold_text

_MIN_GAIN_RATIO = 1.25
"""Thresholds are shorter than lists and cover unseen codes, so they win unless lists gain more."""


def select_nominal_bins(
    source: TrainingSource, layout: BinLayout, options: LearnOptions
) -> BinLayout:
    """Return `layout` with a bin per value in each column of codes whose order explains little."""
    if options.classic:
        return layout
    candidates = {
        bins: nominal_bins
        for bins in layout.columns
        if _may_hold_codes(bins.profile, options)
        and len((nominal_bins := build_nominal_bins(bins.profile)).categories)
        > MAX_UNPOOLED_VALUE_COUNT
    }
    if not candidates:
        return layout
    probe_layout = BinLayout(tuple(candidates.values()))
    [histogram] = source.create_histogram_builder(probe_layout).build_path_histograms([{}])
    selected = {
        bins: nominal_bins
        for index, (bins, nominal_bins) in enumerate(candidates.items())
        if _do_lists_gain_more(nominal_bins, histogram[probe_layout.get_slice(index)])
    }
    return BinLayout(tuple(selected.get(bins, bins) for bins in layout.columns))


def describe_nominal_columns(layout: BinLayout) -> Iterator[str]:
    if names := [format_name(bins.profile.name) for bins in layout.columns if bins.is_nominal]:
        yield (
            "Grouped by value, because the order of the codes explains little: "
            f"{format_list(names, 20)}. --type NAME=number uses thresholds instead."
        )


def list_abstaining_codes(profiles: Sequence[ColumnProfile], options: LearnOptions) -> list[str]:
    """Return the columns to read as text, because only text can abstain on an unseen value."""
    return [
        profile.name
        for profile in profiles
        if profile.distinct_count > 2
        and not profile.written_as
        and _may_hold_codes(profile, options)
    ]


def _may_hold_codes(profile: ColumnProfile, options: LearnOptions) -> bool:
    ordered_names = map(fold_text, (*options.types, *options.codes, *options.monotone))
    return (
        profile.data_type == "number"
        and profile.distinct_count <= MAX_CATEGORY_BINS
        and may_name_codes(profile.name)
        and fold_text(profile.name) not in ordered_names
        and _has_only_integers(profile)
    )


def _has_only_integers(profile: ColumnProfile) -> bool:
    """A rare infinity is allowed, because it is pooled with the other rare values."""
    numbers = profile.numbers
    is_integer = (numbers == np.floor(numbers)) & (abs(numbers) < 1e15)
    is_rare_infinity = np.isinf(numbers) & (profile.row_counts < MIN_LISTED_ROW_COUNT)
    return bool((is_integer | is_rare_infinity).all())


def _do_lists_gain_more(bins: ColumnBins, histogram: Counts) -> bool:
    """Compare the variation between all codes with that between adjacent ones.

    Both are Pearson's statistic in excess of chance. Thresholds capture only their difference.
    """
    counts = histogram[: len(bins.categories)] / estimate_design_effect(bins, histogram)
    if compute_z_score(counts) < MIN_Z_SCORE:
        return False
    counts = counts[:, counts.any(axis=0)]
    totals, class_fractions = counts.sum(axis=1), counts.sum(axis=0) / counts.sum()
    deviations = (counts / totals[:, None] - class_fractions) / np.sqrt(class_fractions)
    pair_weights = 2 / (1 / totals[1:] + 1 / totals[:-1])
    degrees_of_freedom = (len(counts) - 1) * (len(class_fractions) - 1)
    total_excess = totals @ (deviations**2).sum(axis=1) - degrees_of_freedom
    adjacent_excess = pair_weights @ (np.diff(deviations, axis=0) ** 2).sum(axis=1) / 2
    adjacent_excess = (adjacent_excess - degrees_of_freedom) * totals.sum() / pair_weights.sum()
    # A list estimates each code from its own rows. A threshold also covers the pooled codes.
    list_gain = total_excess**2 / (total_excess + degrees_of_freedom)
    listed_fraction = histogram[:-2].sum() / histogram[:-1].sum()
    threshold_gain = (total_excess - adjacent_excess) / listed_fraction
    return bool(list_gain > _MIN_GAIN_RATIO * threshold_gain)
