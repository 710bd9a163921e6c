"""--split-first: divide the rows by one column, and give each segment its share of the limits."""

import copy
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.learn.binning import BinMask, ColumnBins, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower, ignore_progress
from id3gen.learn.input_binning import BinnedInputs
from id3gen.learn.objective import Objective
from id3gen.learn.options import LearnOptions
from id3gen.learn.search_sample import resolve_min_rows
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.ruleset import Condition

_MAX_SEGMENT_COUNT = 12
"""A column with more values is divided by its best split, instead of by value."""
_MIN_SEGMENT_ROW_COUNT = 30


class Segment(NamedTuple):
    column_index: int
    mask: BinMask
    condition: Condition
    counts: Counts
    source: TrainingSource
    options: LearnOptions
    """The limits that remain for this segment. `max_rules` is 1 if it cannot be split."""


def iter_segments(
    source: TrainingSource, inputs: BinnedInputs, options: LearnOptions
) -> Iterator[Segment]:
    """Yield the segments of `options.split_first`. Each may invalidate the previous source."""
    layout, column_index = inputs.layout, _find_column_index(inputs, options)
    options = resolve_min_rows(options, source, layout, is_sample=False)
    bins, histogram = layout.columns[column_index], inputs.histogram[layout.get_slice(column_index)]
    masks = _choose_masks(source, inputs, column_index, options)
    conjunctions = [layout.build_conditions({column_index: mask}) for mask in masks]
    counts = np.array([unpack_mask(mask, bins.bin_count) @ histogram for mask in masks])
    cumulative_fractions = np.r_[0, counts.sum(1).cumsum()] / counts.sum()
    min_rule_count = min(1 + 2 * (options.bag or 0), (options.max_rules or 1) // len(masks))

    def allocate_limit(limit: int | None, segment_index: int, minimum: int) -> int | None:
        if limit is None:
            return None
        bounds = np.rint(cumulative_fractions * max(0, limit - minimum * len(masks)))
        return minimum + int(bounds[segment_index + 1] - bounds[segment_index])

    for index, mask in enumerate(masks):
        max_conditions = options.max_conditions and options.max_conditions - bins.count_conditions(
            mask
        )
        max_depth = options.max_depth and options.max_depth - 1
        is_leaf = any(limit is not None and limit < 1 for limit in (max_conditions, max_depth))
        segment_options = copy.replace(
            options,
            split_first=None,
            max_rules=1 if is_leaf else allocate_limit(options.max_rules, index, min_rule_count),
            max_conditions=None if is_leaf else max_conditions,
            max_depth=max_depth or None,
            sample=allocate_limit(options.sample, index, 2),
        )
        segment_source = source.select_matches(conjunctions, index)
        yield Segment(
            column_index,
            mask,
            conjunctions[index][0],
            counts[index],
            segment_source,
            segment_options,
        )


def _find_column_index(inputs: BinnedInputs, options: LearnOptions) -> int:
    name = str(options.split_first)
    binned_names = [bins.profile.name for bins in inputs.layout.columns]
    if name in binned_names:
        return binned_names.index(name)
    input_names = [
        profile.name for profile in inputs.profiles if profile.name not in options.ignore
    ]
    if name in input_names:
        raise _build_indivisible_error(name)
    hint = suggest_names(name, input_names)
    raise Id3genError(f"--split-first: {name!r} is not an input column. {hint}")


def _build_indivisible_error(name: str) -> Id3genError:
    return Id3genError(f"--split-first: {name!r} does not have two values with enough rows each.")


def _choose_masks(
    source: TrainingSource, inputs: BinnedInputs, column_index: int, options: LearnOptions
) -> list[BinMask]:
    """Return a mask per frequent value of a column that has few, or else its best split."""
    layout = inputs.layout
    objective, bins = Objective(layout, inputs.class_totals), layout.columns[column_index]
    histogram = np.zeros_like(inputs.histogram)
    histogram[layout.get_slice(column_index)] = inputs.histogram[layout.get_slice(column_index)]
    bin_totals = histogram[layout.get_slice(column_index)].sum(axis=1)
    min_rows = max(options.min_row_count, math.ceil(_MIN_SEGMENT_ROW_COUNT * objective.max_noise))
    frequent_bins = np.flatnonzero(bin_totals >= min_rows).tolist()
    max_segment_count = options.max_rules or _MAX_SEGMENT_COUNT
    if max_segment_count < 2:
        raise Id3genError("--split-first needs at least two rules. Raise --max-rules.")
    if np.count_nonzero(bin_totals) <= _MAX_SEGMENT_COUNT and len(frequent_bins) > 1:
        masks = _group_bins(bins, frequent_bins, int(bin_totals.argmax()))
        condition_count = max(map(bins.count_conditions, masks))
        if len(masks) <= max_segment_count and condition_count <= (
            options.max_conditions or math.inf
        ):
            return masks
    builder, split_options = (
        source.create_histogram_builder(layout),
        copy.replace(options, min_rows=min_rows),
    )
    grower = Grower(builder, objective, split_options, 0, 0, ignore_progress)
    [splits] = grower.rank_splits([grower.create_root({}, inputs.class_totals)], [histogram])
    if (split := next(splits, None)) is None:
        raise _build_indivisible_error(bins.profile.name)
    masks = list(split.masks)
    return [*masks[: max_segment_count - 1], sum(masks[max_segment_count - 1 :])][: len(masks)]


def _group_bins(bins: ColumnBins, frequent_bins: list[int], largest_bin: int) -> list[BinMask]:
    """Return a mask per frequent bin. Other bins join the nearest range, or else `largest_bin`."""
    masks = dict.fromkeys(frequent_bins, 0)
    frequent_ranges = [index for index in frequent_bins if index < bins.range_count]
    for index in range(bins.full_mask.bit_length()):
        group_index = index if index in masks else largest_bin
        if index < bins.range_count and frequent_ranges:
            group_index = min((abs(other - index), other) for other in frequent_ranges)[1]
        masks[group_index] |= 1 << index
    return list(masks.values())
