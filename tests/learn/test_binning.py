"""Bin construction, and the conversion of bin masks to conditions."""

import math
from datetime import date

import numpy as np
import pytest

from id3gen.learn.binning import (
    BinLayout,
    ColumnBins,
    build_categorical_bins,
    build_numeric_bins,
    pack_mask,
    refine_bins,
    unpack_mask,
)
from id3gen.learn.column_profile import ColumnProfile
from id3gen.rules.columns import DataType, MonotonicDirection
from id3gen.rules.ruleset import Condition, count_conditions
from id3gen.rules.value_sets import Categories, Ranges


def create_numeric_bins(
    values,
    row_counts=None,
    *,
    data_type: DataType = "number",
    missing_count: int = 0,
    codes: tuple[float, ...] = (),
    direction: MonotonicDirection | None = None,
    is_unlimited: bool = False,
) -> ColumnBins:
    row_counts = np.ones(len(values), int) if row_counts is None else np.array(row_counts)
    profile = ColumnProfile("x", data_type, row_counts, missing_count, np.array(values, float))
    return build_numeric_bins(profile, codes, direction, is_unlimited)


def create_categorical_bins(
    row_counts: dict,
    *,
    data_type: DataType = "text",
    missing_count: int = 0,
) -> ColumnBins:
    counts = np.array(list(row_counts.values()))
    profile = ColumnProfile("c", data_type, counts, missing_count, np.empty(0), tuple(row_counts))
    return build_categorical_bins(profile)


def create_layout() -> BinLayout:
    return BinLayout(
        (
            create_numeric_bins([8, 13, 22], direction="decreasing"),
            create_categorical_bins({"a": 1, "b": 1}, missing_count=1),
            create_numeric_bins([-9, 1, 2], codes=(-9.0,), direction="increasing"),
        )
    )


def count_epoch_days(iso_date: str) -> int:
    return (date.fromisoformat(iso_date) - date(1970, 1, 1)).days


def count_values_per_bin(bins: ColumnBins, values) -> np.ndarray:
    bin_indexes = np.searchsorted(bins.edges, values, side="right")
    return np.bincount(bin_indexes, minlength=len(bins.edges) + 1)


@pytest.mark.parametrize("bin_count", [1, 7, 8, 9, 64, 65, 300])
def test_mask_has_bit_i_set_for_bin_i(bin_count):
    for is_member in np.random.default_rng(bin_count).random((10, bin_count)) < 0.5:
        expected_mask = sum(2**index for index in range(bin_count) if is_member[index])
        assert pack_mask(is_member) == expected_mask
        assert unpack_mask(expected_mask, bin_count).tolist() == is_member.tolist()


def test_few_values_get_one_bin_each_with_round_edges():
    bins = create_numeric_bins([8, 13, 22, 23, 61])
    assert bins.edges.tolist() == [10, 20, 23, 50]
    assert bins.roundness.tolist() == [10, 10, 1, 50]
    assert (bins.range_count, bins.bin_count) == (5, 6)


def test_constant_column_has_one_range():
    bins = create_numeric_bins([4])
    assert (bins.edges.tolist(), bins.range_count, bins.bin_count) == ([], 1, 2)


def test_edges_avoid_decimals_that_float32_cannot_represent():
    assert create_numeric_bins([0.42, 0.53, 0.94, 0.96]).edges.tolist() == [0.5, 0.695, 0.945]


def test_special_codes_do_not_affect_edges():
    bins = create_numeric_bins([-999, 8, 13, 999], codes=(-999.0, 999.0))
    assert (bins.edges.tolist(), bins.range_count, bins.bin_count) == ([10], 2, 5)


@pytest.mark.parametrize(("missing_count", "expected"), [(0, 0b0111), (1, 0b1111)])
def test_full_mask_includes_the_missing_bin_only_if_it_has_rows(missing_count, expected):
    bins = create_numeric_bins([-9, 1, 2], codes=(-9.0,), missing_count=missing_count)
    assert (bins.full_mask, bins.range_mask) == (expected, 0b0011)


def test_range_count_is_limited_to_255_unless_every_value_is_requested():
    assert create_numeric_bins(range(255)).range_count == 255
    assert create_numeric_bins(range(256)).range_count <= 255
    assert create_numeric_bins(range(600), is_unlimited=True).range_count == 600


@pytest.mark.parametrize("seed", range(5))
def test_bins_are_nonempty_and_limited_in_both_rows_and_distinct_values(seed):
    rng = np.random.default_rng(seed)
    values = np.unique(rng.lognormal(5, 2, 5000))
    row_counts = np.r_[rng.integers(50, 100, 1000), np.ones(4000, int)]
    bins = create_numeric_bins(values, row_counts)
    value_counts = count_values_per_bin(bins, values)
    assert bins.range_count <= 255
    assert value_counts.min() >= 1
    # An edge lies anywhere in its window, so a bin spans at most two of 127 quantile intervals.
    # Those of the distinct values are 1.5 times as wide in the middle, and narrow in the tails.
    assert value_counts.max() <= 2 * 1.5 * len(values) / 127
    assert value_counts[-3:].sum() <= len(values) / 127
    bin_row_counts = count_values_per_bin(bins, np.repeat(values, row_counts))
    assert bin_row_counts.max() <= 2 * row_counts.sum() / 127 + row_counts.max()


@pytest.mark.parametrize(
    ("low", "high", "expected_edge", "expected_roundness"),
    [
        ("2023-11-20", "2024-03-10", "2024-01-01", 365),
        ("2020-06-01", "2024-06-01", "2022-01-01", 365),
        ("2024-02-10", "2024-03-01", "2024-03-01", 30),
        ("2024-02-10", "2024-06-20", "2024-04-01", 30),
        ("2024-01-01", "2024-01-11", "2024-01-06", 1),
        ("2024-03-04", "2024-03-05", "2024-03-05", 1),
        ("1969-05-20", "1969-06-03", "1969-06-01", 30),
    ],
)
def test_date_edge_prefers_year_start_then_month_start_then_midpoint(
    low, high, expected_edge, expected_roundness
):
    bins = create_numeric_bins([count_epoch_days(low), count_epoch_days(high)], data_type="date")
    assert bins.edges.tolist() == [count_epoch_days(expected_edge)]
    assert (bins.roundness.tolist(), bins.range_count) == ([expected_roundness], 2)


def test_refinement_subdivides_only_the_requested_ranges():
    values = np.arange(3000)
    coarse_bins = create_numeric_bins(np.r_[-999, values], codes=(-999.0,))
    refined_bins = refine_bins(coarse_bins, [0, 40])
    coarse_indexes = np.searchsorted(coarse_bins.edges, values, side="right")
    new_edges = values[np.isin(coarse_indexes, [0, 40])][1:]
    assert refined_bins.range_count > coarse_bins.range_count
    assert refined_bins.edges.tolist() == sorted({*coarse_bins.edges, *new_edges})
    assert refined_bins.codes == (-999,)


def test_refinement_of_single_value_ranges_returns_the_same_object():
    bins = create_numeric_bins([1, 2, 3])
    assert refine_bins(bins, [0, 1, 2]) is bins


def test_categories_are_sorted():
    bins = create_categorical_bins({"b": 5, "c": 1, "a": 2})
    assert (bins.categories, bins.has_pooled_bin) == (("a", "b", "c"), False)
    assert (bins.range_count, bins.bin_count) == (0, 4)


@pytest.mark.parametrize(
    ("row_counts", "expected_count", "is_pooled"),
    [
        pytest.param([1] * 20, 20, False, id="low cardinality"),
        pytest.param([5] * 11 + [4] * 10, 11, True, id="rare values"),
        pytest.param([5] * 255, 255, False, id="at the declaration limit"),
        pytest.param([5] * 256, 256, True, id="above the declaration limit"),
        pytest.param(range(40_005, 4, -1), 40_000, True, id="above the bin limit"),
        pytest.param([6] * 39_990 + [5] * 20, 39_990, True, id="tie at the bin limit"),
    ],
)
def test_rare_categories_are_pooled(row_counts, expected_count, is_pooled):
    counts = {f"v{index:05}": count for index, count in enumerate(row_counts)}
    bins = create_categorical_bins(counts)
    assert bins.categories == tuple(counts)[:expected_count]
    assert (bins.has_pooled_bin, bins.bin_count) == (is_pooled, expected_count + is_pooled + 1)


@pytest.mark.parametrize(
    ("values", "row_counts", "codes", "expected"),
    [
        pytest.param([1, 2, 3], [1, 1, 3], (), 3, id="weighted by rows"),
        pytest.param([1, 2, 3, 4], [1, 1, 1, 1], (), 2, id="lower median"),
        pytest.param([-9, 1, 2, 3], [50, 1, 1, 1], (-9.0,), 2, id="codes excluded"),
        pytest.param([-9], [5], (-9.0,), 0, id="only codes"),
        pytest.param([1, math.inf], [1, 5], (), 0, id="infinite median"),
    ],
)
def test_numeric_imputed_value_is_the_median(values, row_counts, codes, expected):
    assert create_numeric_bins(values, row_counts, codes=codes).column.missing_as == expected


def test_numeric_column_records_codes_and_monotonic_direction():
    column = create_numeric_bins([-9, 1, 2], codes=(-9.0,), direction="decreasing").column
    assert (column.name, column.codes, column.monotone) == ("x", (-9,), "decreasing")


def test_categorical_imputed_value_is_the_first_mode_in_sorted_order():
    column = create_categorical_bins({"c": 4, "b": 4, "a": 1}).column
    assert (column.missing_as, column.unseen_as, column.categories) == ("b", "b", ("a", "b", "c"))


def test_boolean_column_has_no_unseen_category():
    column = create_categorical_bins({False: 1, True: 2}, data_type="boolean").column
    assert (column.missing_as, column.unseen_as, column.categories) == (True, None, ())


def test_column_with_missing_training_values_has_no_imputed_value():
    assert create_numeric_bins([1, 2], missing_count=1).column.missing_as is None
    assert create_categorical_bins({"a": 1, "b": 2}, missing_count=1).column.missing_as is None


def test_every_numeric_mask_converts_to_the_values_of_its_bins():
    bins = create_numeric_bins([-9, 8, 13, 15, 22, 61], codes=(-9.0, 15.0), missing_count=1)
    values_by_bin = [
        [-math.inf, 9.99],
        [10, 19.99],
        [20, 49.99],
        [50, math.inf],
        [-9],
        [15],
        [None],
    ]
    for mask in range(2 ** len(values_by_bin)):
        value_set = bins.build_value_set(mask)
        for index, values in enumerate(values_by_bin):
            for value in values:
                assert (value in value_set) == bool(mask >> index & 1), (mask, value)
        assert bins.count_conditions(mask) == count_conditions(bins.column, value_set), mask


@pytest.mark.parametrize(
    ("mask", "expected", "expected_category_count"),
    [
        (0b0_00001, Categories(frozenset("a")), 1),
        (0b1_00110, Categories(frozenset("bc"), missing=True), 2),
        (0b0_00111, Categories(frozenset("de"), negated=True), 2),
        (0b1_11101, Categories(frozenset("b"), negated=True, missing=True), 1),
    ],
)
def test_categorical_mask_converts_to_the_shorter_list(mask, expected, expected_category_count):
    bins = create_categorical_bins(dict.fromkeys("abcde", 1), missing_count=1)
    assert bins.build_value_set(mask) == expected
    assert (bins.count_listed_categories(mask), bins.count_conditions(mask)) == (
        expected_category_count,
        1,
    )


def test_two_categories_are_listed_without_negation():
    bins = create_categorical_bins(dict.fromkeys("abc", 1))
    assert bins.build_value_set(0b011) == Categories(frozenset("ab"))


def test_pooled_bin_contains_rare_and_unseen_categories():
    bins = create_categorical_bins({"a": 9, "b": 9} | {f"rare{index}": 1 for index in range(1000)})
    assert bins.build_value_set(0b011) == Categories(frozenset("ab"))
    assert bins.build_value_set(0b101) == Categories(frozenset("b"), negated=True)
    assert bins.column.unseen_as is None


def test_layout_concatenates_the_bins_of_its_columns():
    layout = create_layout()
    assert layout.offsets.tolist() == [0, 4, 7, 11]
    assert layout.get_slice(1) == slice(4, 7)
    assert layout.range_counts.tolist() == [3, 0, 2]
    assert layout.monotonic_signs.tolist() == [-1, 0, 1]


def test_narrowing_intersects_masks_and_does_not_mutate_the_path():
    layout, path = create_layout(), {0: 0b011}
    assert layout.narrow_path(path, 0, 0b110) == {0: 0b010}
    assert layout.narrow_path(path, 2, 0b1110) == {0: 0b011, 2: 0b0110}
    assert path == {0: 0b011}


def test_path_converts_to_conditions_in_path_order():
    layout, path = create_layout(), {1: 0b101, 0: 0b010}
    assert layout.build_conditions(path) == (
        Condition("c", Categories(frozenset("a"), missing=True)),
        Condition("x", Ranges(((10, False), (20, False)))),
    )
    assert layout.count_conditions(path) == 3
