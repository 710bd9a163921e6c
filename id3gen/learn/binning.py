"""Map column values to bins, so that a table becomes histograms and a condition a bit mask."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count, pairwise, starmap
from typing import cast

import numpy as np
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.thresholds import Float64Array, adjust_for_float32, find_roundest_thresholds
from id3gen.rules.columns import Column, MonotonicDirection
from id3gen.rules.input_format import ClockFormat, DateFormat, parse_input_format
from id3gen.rules.ruleset import Condition
from id3gen.rules.text_matching import NULL_LABELS, NULL_SPELLINGS
from id3gen.rules.value_sets import Categories, Category, Ranges, Value, ValueSet
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, find_rare_values

MAX_RANGE_BINS = 255
MAX_CATEGORY_BINS = 40_000
MIN_REFINEMENT_FACTOR = 8
"""The fewest parts into which `refine_bins` divides a bin that has enough values."""
_MAX_DECLARED_CATEGORIES = 255
"""With more categories, a COLUMN line lists none, and the rules test for "all others"."""
_CLOCK_STEP_SECONDS = (1, 5, 15, 30, 60, 300, 900, 1800, 3600, 6 * 3600, 24 * 3600)

type BinMask = int
"""A set of one column's bins: bit i is bin i."""
type NodePath = Mapping[int, BinMask]
"""A conjunction of tests: the mask of each tested column, by the column's index in the layout."""


def pack_mask(is_member: NDArray[np.bool_]) -> BinMask:
    return int.from_bytes(np.packbits(is_member, bitorder="little").tobytes(), "little")


def unpack_mask(mask: BinMask, bin_count: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(mask.to_bytes(bin_count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(packed, count=bin_count, bitorder="little").view(np.bool_)


@dataclass(frozen=True, eq=False)
class ColumnBins:
    """The bins of one column. The last bin is for missing values, even if the column has none.

    A number or date column has its range bins first (bin i is edges[i-1] <= x < edges[i]), then
    one bin per special code. A categorical column has one bin per category or group, then one bin
    for all other categories if `has_pooled_bin`. An ordinal column has one range bin per level. A
    nominal number column is binned like a categorical one.
    """

    profile: ColumnProfile
    edges: Float64Array = field(default_factory=lambda: np.empty(0))
    roundness: Float64Array = field(default_factory=lambda: np.empty(0))
    """Per edge, the step of which it is a multiple. Higher is rounder."""
    codes: tuple[float, ...] = ()
    categories: tuple[Value, ...] = ()
    has_pooled_bin: bool = False
    monotonic_direction: MonotonicDirection | None = None
    groups: NDArray[np.intp] | None = None
    """The bin of each of `categories`, if some share one."""

    @cached_property
    def category_bin_count(self) -> int:
        """The number of bins that `categories` have."""
        return len(self.categories) if self.groups is None else int(self.groups.max()) + 1

    @property
    def regular_bin_count(self) -> int:
        """The number of range or category bins. Codes, pooled and missing values follow them."""
        return self.range_count or self.category_bin_count

    @cached_property
    def bin_by_category(self) -> Mapping[Value, int]:
        """The bin of each level, or of each category that is not pooled."""
        bin_indexes = count() if self.groups is None else self.groups.tolist()
        return dict(zip(self.profile.levels or self.categories, bin_indexes, strict=False))

    @cached_property
    def is_nominal(self) -> bool:
        """Whether the column has integer codes, which are its `categories`."""
        return self.has_pooled_bin and self.profile.data_type == "number"

    @cached_property
    def range_count(self) -> int:
        is_ordered = self.profile.data_type in ("number", "date") or self.profile.levels
        return len(self.edges) + 1 if is_ordered and not self.is_nominal else 0

    @cached_property
    def search_edges(self) -> Float64Array:
        """The edges among which a number is located: `edges`, or those around each category."""
        if not self.is_nominal:
            return self.edges
        return (np.array(self.categories, np.float64)[:, None] + [-0.25, 0.25]).ravel()

    @cached_property
    def bin_by_interval(self) -> NDArray[np.intp]:
        """The bin of each interval of `search_edges`, then of each code and of missing values."""
        if not self.is_nominal:
            return np.arange(self.bin_count)
        bin_indexes = np.full(len(self.search_edges) + 2, self.category_bin_count)
        bin_indexes[1:-1:2] = list(self.bin_by_category.values())
        bin_indexes[-1] = self.bin_count - 1
        return bin_indexes

    @property
    def is_high_cardinality(self) -> bool:
        return not self.range_count and self.profile.distinct_count > MAX_UNPOOLED_VALUE_COUNT

    @cached_property
    def row_count_by_category(self) -> Mapping[Value, int]:
        values = self.profile.numbers.tolist() if self.is_nominal else self.profile.categories
        return dict(zip(values, self.profile.row_counts.tolist(), strict=True))

    def find_mode(self, categories: Sequence[Value]) -> Value:
        """Return the most frequent of `categories`. On a tie, the one that sorts first."""
        return min(
            categories, key=lambda category: (-self.row_count_by_category[category], category)
        )

    @cached_property
    def bin_count(self) -> int:
        return (
            self.range_count + len(self.codes) + self.category_bin_count + self.has_pooled_bin + 1
        )

    @cached_property
    def full_mask(self) -> BinMask:
        """All bins, except the missing-value bin if it is empty."""
        return (1 << (self.bin_count - (not self.profile.missing_count))) - 1

    @cached_property
    def range_mask(self) -> BinMask:
        """The ordered bins, which excludes special codes and missing values."""
        return (1 << self.range_count) - 1

    def count_conditions(self, mask: BinMask) -> int:
        """Return the number of conditions in `mask`, as `RuleSet.condition_count` defines it."""
        if not self.range_count:
            return 1
        threshold_count = ((mask ^ mask >> 1) & (1 << self.range_count - 1) - 1).bit_count()
        has_code = bool(mask >> self.range_count & (1 << len(self.codes)) - 1)
        return max(1, threshold_count + has_code)

    def count_listed_categories(self, mask: BinMask) -> int:
        """Return the number of category bins in `mask` or outside it, whichever is lower."""
        included_count = (mask & (1 << self.category_bin_count) - 1).bit_count()
        return min(included_count, self.category_bin_count - included_count)

    @cached_property
    def column(self) -> Column:
        """The column's declaration in a rule set.

        Missing values and unseen categories that have no training rows are imputed with the
        median or, usually, the mode.
        """
        profile = self.profile
        column = Column(
            profile.name,
            profile.data_type,
            spellings=profile.spellings,
            written_as=profile.written_as,
        )
        if levels := profile.levels:
            row_counts = np.array([self.row_count_by_category.get(level, 0) for level in levels])
            median_level = levels[_find_median_index(row_counts)]
            return replace(
                column,
                categories=levels,
                missing_as=None if profile.missing_count else median_level,
                unseen_as=median_level,
                monotone=self.monotonic_direction,
                is_ordinal=True,
            )
        if self.range_count:
            median = (
                None if profile.missing_count else _compute_median(_drop_codes(profile, self.codes))
            )
            return replace(
                column, missing_as=median, codes=self.codes, monotone=self.monotonic_direction
            )
        if not profile.missing_count:
            column = replace(column, missing_as=self._choose_imputed_category())
        if profile.data_type == "boolean" or self.has_pooled_bin:
            return column
        unseen_as = str(self.find_mode(self.categories))
        return replace(column, categories=tuple(map(str, self.categories)), unseen_as=unseen_as)

    def _choose_imputed_category(self) -> Value:
        """Prefer a category such as NA, which another loader delivers as a missing value."""
        markers = [marker for marker in NULL_SPELLINGS if marker in self.row_count_by_category]
        null_labels = [marker for marker in markers if marker in NULL_LABELS]
        return self.find_mode(null_labels or markers or self.categories)

    def build_value_set(self, mask: BinMask) -> ValueSet:
        """Return the values that belong to the bins in `mask`."""
        is_member = unpack_mask(mask, self.bin_count)
        includes_missing = bool(is_member[-1])
        if levels := self.profile.levels:
            return Categories(frozenset(compress(levels, is_member)), missing=includes_missing)
        if self.range_count:
            is_cut = is_member[1 : self.range_count] != is_member[: self.range_count - 1]
            cuts = tuple((edge, False) for edge in self.edges[np.flatnonzero(is_cut)].tolist())
            ranges = Ranges(cuts, bool(is_member[0]), includes_missing)
            member_codes = Ranges.from_points(compress(self.codes, is_member[self.range_count :]))
            return ranges - Ranges.from_points(self.codes) | member_codes if self.codes else ranges
        is_included = is_member[slice(len(self.categories)) if self.groups is None else self.groups]
        included_count = int(is_included.sum())
        excluded_count = len(is_included) - included_count
        if self.has_pooled_bin:
            is_negated = bool(is_member[-2])
        else:
            is_negated = self.profile.data_type == "text" and included_count > max(
                2, excluded_count
            )
        listed = frozenset(compress(self.categories, (is_included != is_negated).tolist()))
        if self.is_nominal:
            points = Ranges.from_points(map(float, listed))
            return (~points if is_negated else points).with_missing(includes_missing)
        return Categories(cast("frozenset[Category]", listed), is_negated, includes_missing)


@dataclass(frozen=True, eq=False)
class BinLayout:
    """The concatenated bins of all columns, which form the bin axis of a histogram."""

    columns: tuple[ColumnBins, ...]
    subset: frozenset[int] | None = None
    """The indexes of the only columns that have bins on the axis. None means all columns."""

    @cached_property
    def offsets(self) -> NDArray[np.int64]:
        """The index of each column's first bin, followed by the total bin count."""
        bin_counts = (
            bins.bin_count if self.subset is None or index in self.subset else 0
            for index, bins in enumerate(self.columns)
        )
        return np.cumsum([0, *bin_counts], dtype=np.int64)

    def select_columns(self, column_indexes: Iterable[int]) -> BinLayout:
        """Return a layout with smaller histograms, but with the same paths and column indexes."""
        return BinLayout(self.columns, frozenset(column_indexes))

    def select_bins(self, histograms: Counts, layout: BinLayout | None) -> Counts:
        """Convert [node, bin, class] `histograms` to `layout`, a result of `select_columns`."""
        if layout is None or layout.subset is None:
            return histograms
        return np.hstack([histograms[:, self.get_slice(index)] for index in sorted(layout.subset)])

    @cached_property
    def range_counts(self) -> NDArray[np.int64]:
        return np.array([bins.range_count for bins in self.columns], np.int64)

    @cached_property
    def merged_category_counts(self) -> NDArray[np.int64]:
        """Per column, how many bins its groups save."""
        return np.array([len(bins.categories) - bins.category_bin_count for bins in self.columns])

    @cached_property
    def monotonic_signs(self) -> NDArray[np.int64]:
        signs = {None: 0, "increasing": 1, "decreasing": -1}
        return np.array([signs[bins.monotonic_direction] for bins in self.columns], np.int64)

    def get_slice(self, column_index: int) -> slice:
        return self._slices[column_index]

    @cached_property
    def _slices(self) -> list[slice]:
        return list(starmap(slice, pairwise(self.offsets.tolist())))

    def build_condition(self, column_index: int, mask: BinMask) -> Condition:
        bins = self.columns[column_index]
        return Condition(bins.profile.name, bins.build_value_set(mask))

    def build_conditions(self, path: NodePath) -> tuple[Condition, ...]:
        return tuple(self.build_condition(index, mask) for index, mask in path.items())

    def count_conditions(self, path: NodePath) -> int:
        return sum(self.columns[index].count_conditions(mask) for index, mask in path.items())

    def narrow_path(self, path: NodePath, column_index: int, mask: BinMask) -> NodePath:
        """Return a copy of `path` whose test on the column is intersected with `mask`."""
        return {**path, column_index: self.get_allowed_mask(path, column_index) & mask}

    def get_allowed_mask(self, path: NodePath, column_index: int) -> BinMask:
        return path.get(column_index, self.columns[column_index].full_mask)


def build_categorical_bins(profile: ColumnProfile) -> ColumnBins:
    """Return one bin per category, but pool the rare ones and those beyond MAX_CATEGORY_BINS."""
    row_counts = profile.row_counts
    is_pooled = find_rare_values(row_counts, profile.distinct_count)
    if len(row_counts) > MAX_CATEGORY_BINS:
        cutoff = np.partition(row_counts, -MAX_CATEGORY_BINS - 1)[-MAX_CATEGORY_BINS - 1]
        is_pooled |= row_counts <= cutoff
    categories = tuple(sorted(compress(profile.categories, (~is_pooled).tolist())))
    has_pooled_bin = profile.distinct_count > min(len(categories), _MAX_DECLARED_CATEGORIES)
    return ColumnBins(profile, categories=categories, has_pooled_bin=has_pooled_bin)


def build_nominal_bins(profile: ColumnProfile) -> ColumnBins:
    """Return one bin per number, but pool the rare ones with all that training did not see."""
    is_pooled = find_rare_values(profile.row_counts, profile.distinct_count)
    categories = tuple(profile.numbers[~is_pooled].tolist())
    return ColumnBins(profile, categories=categories, has_pooled_bin=True)


def build_ordinal_bins(profile: ColumnProfile, direction: MonotonicDirection | None) -> ColumnBins:
    """Return one range bin per level, also for a level that has no rows."""
    if unlisted := sorted(map(repr, set(profile.categories).difference(profile.levels))):
        raise Id3genError(
            f"the ordered column {profile.name!r} has values that are not among its levels: "
            f"{format_list(unlisted, 3)}. Add them to --type, or declare them with --missing."
        )
    spellings = dict(profile.spellings)
    profile = replace(
        profile, levels=tuple(level for level in profile.levels if level not in spellings)
    )
    edges = np.arange(1.0, len(profile.levels))
    return ColumnBins(profile, edges, np.ones(len(edges)), monotonic_direction=direction)


def build_numeric_bins(
    profile: ColumnProfile,
    codes: tuple[float, ...],
    direction: MonotonicDirection | None,
    is_unlimited: bool,
) -> ColumnBins:
    """Return at most MAX_RANGE_BINS range bins, or one per distinct value if `is_unlimited`."""
    range_profile = _drop_codes(profile, codes)
    max_bin_count = len(range_profile.numbers) if is_unlimited else MAX_RANGE_BINS
    bin_starts = _find_bin_starts(range_profile, [(0, len(range_profile.numbers))], max_bin_count)
    bins = ColumnBins(profile, codes=codes, monotonic_direction=direction)
    return _replace_edges(bins, range_profile, bin_starts)


def refine_bins(bins: ColumnBins, range_indexes: Iterable[int]) -> ColumnBins:
    """Subdivide the range bins at `range_indexes`. Return `bins` itself if each has one value."""
    range_profile = _drop_codes(bins.profile, bins.codes)
    numbers = range_profile.numbers
    bounds = [0, *np.searchsorted(numbers, bins.edges).tolist(), len(numbers)]
    spans = [
        (bounds[index], bounds[index + 1])
        for index in set(range_indexes)
        if bounds[index + 1] - bounds[index] > 1
    ]
    if not spans:
        return bins
    max_bins_per_span = max(MIN_REFINEMENT_FACTOR, 4 * MAX_RANGE_BINS // len(spans))
    new_starts = _find_bin_starts(range_profile, spans, max_bins_per_span)
    return _replace_edges(bins, range_profile, np.union1d(np.array(bounds[1:-1], int), new_starts))


def _drop_codes(profile: ColumnProfile, codes: tuple[float, ...]) -> ColumnProfile:
    if not codes:
        return profile
    is_regular = ~np.isin(profile.numbers, codes)
    return replace(
        profile, numbers=profile.numbers[is_regular], row_counts=profile.row_counts[is_regular]
    )


def _find_bin_starts(
    profile: ColumnProfile, spans: Sequence[tuple[int, int]], max_bin_count: int
) -> NDArray[np.intp]:
    """Return the indexes in `profile.numbers` that divide each of its (start, stop) `spans`.

    Each edge is the roundest number between two consecutive quantiles.
    """
    numbers, ranks = profile.numbers, np.arange(1, max_bin_count - 1)
    starts = [np.arange(start + 1, stop) for start, stop in spans if stop - start <= max_bin_count]
    if long_spans := [(start, stop) for start, stop in spans if stop - start > max_bin_count]:
        # Half of the quantiles are of rows and half of distinct values, so that the tails still get
        # bins when one value is very frequent. The latter are denser in the tails (a smoothstep),
        # where a cutoff may separate few rows.
        fractions = ranks[1::2] / (max_bin_count - 1)
        fractions = fractions * fractions * (3 - 2 * fractions)
        lower_indexes, upper_indexes = [], []
        for start, stop in long_spans:
            row_indexes = _find_quantiles(profile, start, stop, ranks[::2], max_bin_count - 1)
            value_indexes = (fractions * (stop - start)).astype(np.intp)
            indexes = np.r_[0, stop - start - 1, row_indexes, value_indexes]
            quantiles = start + np.unique(indexes)
            lower_indexes.append(quantiles[:-1])
            upper_indexes.append(quantiles[1:])
        low, high = numbers[np.concatenate(lower_indexes)], numbers[np.concatenate(upper_indexes)]
        starts.append(np.searchsorted(numbers, find_roundest_thresholds(low, high)[0]))
    return np.concatenate(starts)


def _find_quantiles(
    profile: ColumnProfile, start: int, stop: int, numerators: NDArray[np.intp], denominator: int
) -> NDArray[np.intp]:
    """Return the index in `profile.numbers[start:stop]` at each fraction of those numbers' rows."""
    if profile.has_single_rows:
        return np.maximum(numerators * (stop - start) // denominator - 1, 0)
    cumulative_counts = np.cumsum(profile.row_counts[start:stop])
    return np.searchsorted(cumulative_counts, numerators * cumulative_counts[-1] // denominator)


def _replace_edges(
    bins: ColumnBins, range_profile: ColumnProfile, bin_starts: NDArray[np.intp]
) -> ColumnBins:
    low, high = range_profile.numbers[bin_starts - 1], range_profile.numbers[bin_starts]
    data_type, written_as = range_profile.data_type, range_profile.written_as
    input_format = parse_input_format(data_type, written_as) if written_as else None
    if data_type == "date":
        is_quarterly = isinstance(input_format, DateFormat) and input_format.period_months == 3
        edges, roundness = _find_roundest_dates(low, high, "3M" if is_quarterly else "M")
    elif isinstance(input_format, ClockFormat):
        edges, roundness = _find_roundest_times(low, high, input_format)
    else:
        edges, roundness = find_roundest_thresholds(low, high)
        edges = adjust_for_float32(edges, low, range_profile.numbers)
    return replace(bins, edges=edges, roundness=roundness)


def _find_roundest_dates(
    low: Float64Array, high: Float64Array, period_unit: str
) -> tuple[Float64Array, Float64Array]:
    """Return a day in each interval (`low`, `high`], and its roundness in days.

    The first day of a year is preferred, then that of a `period_unit`, then the midpoint.
    """
    edges, roundness = np.ceil((low + high) / 2), np.ones(len(low))
    for unit, day_count in ((period_unit, 30), ("Y", 365)):
        for reference_days in (high, edges):
            dates = reference_days.astype(np.int64).astype("datetime64[D]")
            starts = dates.astype(f"datetime64[{unit}]").astype("datetime64[D]").astype(np.int64)
            is_better = (low < starts) & (roundness <= day_count)
            edges = np.where(is_better, starts, edges)
            roundness = np.where(is_better, day_count, roundness)
    return edges, roundness


def _find_roundest_times(
    low: Float64Array, high: Float64Array, clock_format: ClockFormat
) -> tuple[Float64Array, Float64Array]:
    """Return a clock time in each interval (`low`, `high`], and its roundness in seconds."""
    edges, roundness = find_roundest_thresholds(low, high)
    # A fraction of a second can change in the last bit when its text is parsed.
    is_exact = [clock_format.format_seconds(edge) is not None for edge in edges.tolist()]
    edges, roundness = np.where(is_exact, edges, high), np.minimum(roundness, 1)
    for step in _CLOCK_STEP_SECONDS:
        multiples = np.floor((low + high) / 2 / step + 0.5) * step
        is_better = (low < multiples) & (multiples <= high)
        edges, roundness = (
            np.where(is_better, multiples, edges),
            np.where(is_better, step, roundness),
        )
    return edges, roundness


def _compute_median(profile: ColumnProfile) -> float:
    """Return the lower median, or 0 if it is infinite or `profile` has no numbers."""
    if not len(profile.numbers):
        return 0.0
    middle_index = (len(profile.numbers) - 1) // 2
    index = middle_index if profile.has_single_rows else _find_median_index(profile.row_counts)
    median = profile.numbers[index]
    return float(median) + 0.0 if np.isfinite(median) else 0.0


def _find_median_index(row_counts: NDArray[np.integer]) -> int:
    cumulative_counts = np.cumsum(row_counts)
    return int(np.searchsorted(cumulative_counts, (cumulative_counts[-1] + 1) // 2))
