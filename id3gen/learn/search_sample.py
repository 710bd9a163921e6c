"""Select the rows that the learner searches, and convert --min-rows to a count of those rows."""

import copy
import math
from collections.abc import Iterator

from id3gen.learn.binning import BinLayout
from id3gen.learn.column_profile import Counts
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.options import LearnOptions
from id3gen.learn.training_source import HistogramBuilder, TrainingSource

_MIN_SAMPLE_SIZES = {"compact": 40_000, "boost": 40_000, "scorecard": 40_000, "bag": 100_000}
_MAX_SAMPLE_SIZE = 400_000
_MIN_MINORITY_ROW_COUNT = 3000
"""A default sample is enlarged until it has this many rows outside the majority class."""


def count_classes(builder: HistogramBuilder) -> Counts:
    return builder.count_first_matches([{}]).sum(axis=0)


def choose_sample_size(class_totals: Counts, options: LearnOptions) -> int:
    """Return --sample, or else the mode's default, which is larger if classes are rare."""
    if options.sample:
        return options.sample
    minority_fraction = max(
        1 - class_totals.max() / class_totals.sum(), _MIN_MINORITY_ROW_COUNT / _MAX_SAMPLE_SIZE
    )
    return max(_MIN_SAMPLE_SIZES[options.mode], int(_MIN_MINORITY_ROW_COUNT / minority_fraction))


def select_search_source(
    source: TrainingSource, layout: BinLayout, options: LearnOptions
) -> TrainingSource:
    """Return `source`, or an in-memory sample of it if --sample or the mode requires one."""
    if not options.sample and options.mode not in _MIN_SAMPLE_SIZES:
        return source
    sample_size = options.sample or _MIN_SAMPLE_SIZES[options.mode]
    if not options.sample and source.row_count > sample_size:
        sample_size = choose_sample_size(
            count_classes(source.create_histogram_builder(layout)), options
        )
    if isinstance(source, MemorySource) and source.row_count <= sample_size:
        return source
    return source.sample_rows(
        layout, min(sample_size, source.row_count), is_requested=bool(options.sample)
    )


def describe_sample(search_source: TrainingSource, source: TrainingSource) -> Iterator[str]:
    if search_source.row_count < source.row_count:
        yield (
            f"Searched {search_source.row_count:,} rows; "
            f"the counts are from all {source.row_count:,}."
        )


def compute_min_row_count(options: LearnOptions, total_count: float) -> float:
    """Return --min-rows as a count of `total_count` rows, or 0 if it is not set."""
    if isinstance(options.min_rows, str):
        return round(float(options.min_rows.removesuffix("%")) * total_count / 100, 6)
    return options.min_rows or 0


def resolve_min_rows(
    options: LearnOptions, source: TrainingSource, layout: BinLayout, is_sample: bool
) -> LearnOptions:
    """Return `options` with a percentage in `min_rows` converted to rows of `source`."""
    if not isinstance(options.min_rows, str):
        return options
    total_count = count_classes(source.create_histogram_builder(layout)).sum()
    min_count = compute_min_row_count(options, total_count)
    # A margin of four standard errors keeps the rules above the limit in the whole table too.
    margin = 4 * math.sqrt(min_count) if is_sample else 0
    return copy.replace(options, min_rows=max(1, math.ceil(min_count + margin)))
