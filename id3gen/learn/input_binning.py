"""Profile, bin and screen the input columns: the first step of every mode."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from id3gen.learn.binning import BinLayout
from id3gen.learn.category_screening import screen_categories
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.diagnostics import describe_pooling
from id3gen.learn.feature_selection import build_bin_layout, find_identifier_columns
from id3gen.learn.nominal_numbers import describe_nominal_columns, select_nominal_bins
from id3gen.learn.options import LearnOptions
from id3gen.learn.search_sample import count_classes
from id3gen.learn.training_source import TrainingSource


@dataclass(frozen=True, eq=False)
class BinnedInputs:
    profiles: Sequence[ColumnProfile]
    """Of every column that was read, including those that are not in `layout`."""
    identifier_columns: Sequence[str]
    layout: BinLayout
    histogram: Counts
    """[bin, class], for all rows."""
    class_totals: Counts
    messages: tuple[str, ...]


def bin_inputs(
    source: TrainingSource, options: LearnOptions, identifier_columns: Sequence[str] | None
) -> BinnedInputs:
    """If `identifier_columns` is None, they are detected in `source`."""
    profiles = source.profile_columns()
    if identifier_columns is None:
        identifier_columns = find_identifier_columns(profiles, options)
    inputs = [profile for profile in profiles if profile.name not in options.ignore]
    unscreened_layout, messages = build_bin_layout(inputs, options, identifier_columns)
    unscreened_layout = select_nominal_bins(source, unscreened_layout, options)
    layout = screen_categories(source, unscreened_layout)
    messages += [*describe_nominal_columns(layout), *describe_pooling(unscreened_layout, layout)]
    builder = source.create_histogram_builder(layout)
    histogram = np.zeros((0, len(source.classes)))
    if layout.columns:
        [histogram] = builder.build_path_histograms([{}])
    return BinnedInputs(
        profiles, identifier_columns, layout, histogram, count_classes(builder), tuple(messages)
    )
