"""The split search, compared with precomputed values and with a brute-force splitter."""

import math
from itertools import combinations

import numpy as np
import pytest

from id3gen.learn.binning import BinLayout, ColumnBins
from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.split_search import (
    LEFT,
    RIGHT,
    SEPARATE,
    SplitCandidates,
    SplitConstraints,
    find_best_splits,
)
from id3gen.rules.columns import MonotonicDirection

EMPTY = 0
LOG_2 = math.log(2)


def create_numeric_bins(
    range_count: int, code_count: int = 0, direction: MonotonicDirection | None = None
) -> ColumnBins:
    values = np.arange(float(range_count))
    profile = ColumnProfile("x", "number", np.ones(range_count, int), 1, values)
    codes = tuple(-1.0 - index for index in range(code_count))
    return ColumnBins(profile, edges=values[1:], codes=codes, monotonic_direction=direction)


def create_categorical_bins(category_count: int) -> ColumnBins:
    categories = tuple(f"v{index:03}" for index in range(category_count))
    profile = ColumnProfile("c", "text", np.ones(category_count, int), 1, np.empty(0), categories)
    return ColumnBins(profile, categories=categories)


def search_column(
    bins: ColumnBins,
    histogram,
    *,
    is_multiway: bool = False,
    category_penalty: float = 0.0,
    min_rows: float = 0,
    positive_index: int = 1,
    **other_constraints: float,
) -> SplitCandidates:
    """Search one column of one node. `histogram` is [bin, class], with the missing bin last."""
    counts = np.array(histogram, float, order="C")
    assert len(counts) == bins.bin_count
    constraints = SplitConstraints(
        is_multiway, category_penalty, float(min_rows), positive_index, **other_constraints
    )
    return find_best_splits([counts], counts.sum(0, keepdims=True), BinLayout((bins,)), constraints)


def generate_histogram(rng: np.random.Generator, bin_count: int, class_count: int) -> np.ndarray:
    """Return counts with some empty bins, either integers or fractions from row weights."""
    counts = rng.integers(0, 7, (bin_count, class_count)) * (rng.random((bin_count, 1)) < 0.75)
    counts[rng.integers(bin_count), 0] += 1
    return counts * rng.choice([1.0, 0.375])


def compute_total_entropy(counts) -> float:
    """Return the entropy of `counts` in nats, multiplied by their sum."""
    total = sum(counts)
    return -sum(count * math.log(count / total) for count in counts if count)


def compute_gain(histogram: np.ndarray, partition: list[list[int]]) -> float:
    branch_entropies = [compute_total_entropy(histogram[branch].sum(0)) for branch in partition]
    return compute_total_entropy(histogram.sum(0)) - sum(branch_entropies)


def get_partition(result: SplitCandidates) -> list[list[int]]:
    sides = result.sides[0]
    branches = [np.flatnonzero(sides == side).tolist() for side in (LEFT, RIGHT)]
    branches += [[index] for index in np.flatnonzero(sides == SEPARATE).tolist()]
    return [branch for branch in branches if branch]


def list_nonempty_bins(histogram: np.ndarray) -> list[int]:
    return [index for index, counts in enumerate(histogram) if counts.any()]


def list_numeric_partitions(
    histogram: np.ndarray, range_count: int, min_rows: int, direction: MonotonicDirection | None
) -> list[list[list[int]]]:
    """Return every valid partition: one threshold, and a branch for each frequent special code."""
    nonempty = list_nonempty_bins(histogram)
    ordered = [index for index in nonempty if index < range_count]
    code_branches = [
        [index]
        for index in nonempty
        if range_count <= index < len(histogram) - 1 and histogram[index].sum() >= min_rows
    ]
    unordered = [
        index for index in nonempty if index not in ordered and [index] not in code_branches
    ]
    partitions = [[ordered + unordered]] if code_branches else []
    if ordered and unordered:
        partitions.append([ordered, unordered])
    for cut in range(1, len(ordered)):
        below, above = ordered[:cut], ordered[cut:]
        for left, right in ((below + unordered, above), (below, above + unordered)):
            left_rate, right_rate = (
                histogram[branch, 1].sum() / histogram[branch].sum() for branch in (left, right)
            )
            if direction != ("decreasing" if right_rate > left_rate else "increasing") or (
                left_rate == right_rate
            ):
                partitions.append([left, right])
    partitions = [
        [branch for branch in candidate if branch] + code_branches for candidate in partitions
    ]
    return [
        candidate
        for candidate in partitions
        if all(histogram[branch].sum() >= min_rows for branch in candidate)
    ]


def assert_split_is_optimal(
    result: SplitCandidates, histogram: np.ndarray, partitions: list
) -> None:
    if not partitions:
        assert math.isnan(result.gains.item())
        return
    partition = get_partition(result)
    max_gain = max(compute_gain(histogram, candidate) for candidate in partitions)
    branch_sizes = [histogram[branch].sum() for branch in partition]
    assert sorted(partition) in [sorted(candidate) for candidate in partitions]
    assert compute_gain(histogram, partition) == pytest.approx(max_gain, abs=1e-8)
    assert result.gains.item() == pytest.approx(max_gain, abs=1e-8)
    assert result.split_entropies.item() == pytest.approx(
        compute_total_entropy(branch_sizes), abs=1e-8
    )


@pytest.mark.parametrize("count", [4, 0.25, 2**15, 10**9])
def test_pure_split_of_balanced_classes_gains_one_bit_per_row(count):
    result = search_column(create_numeric_bins(3), [[count, 0], [0, 0], [0, count], [0, 0]])
    assert result.sides.tolist() == [[LEFT, EMPTY, RIGHT, EMPTY]]
    assert result.gains.item() == pytest.approx(2 * count * LOG_2)
    assert result.split_entropies.item() == pytest.approx(2 * count * LOG_2)
    assert (result.nonempty_bin_counts.item(), result.penalties.item()) == (2, 0)


def test_multiway_split_matches_the_textbook_values_for_outlook():
    histogram = [[0, 4], [2, 3], [3, 2], [0, 0]]
    result = search_column(create_categorical_bins(3), histogram, is_multiway=True)
    assert result.sides.tolist() == [[SEPARATE, SEPARATE, SEPARATE, EMPTY]]
    assert result.gains.item() / (14 * LOG_2) == pytest.approx(0.2467, abs=1e-4)
    assert result.split_entropies.item() / (14 * LOG_2) == pytest.approx(1.5774, abs=1e-4)
    assert result.nonempty_bin_counts.item() == 3


def test_numeric_split_is_binary_in_multiway_mode():
    histogram = [[4, 0], [3, 0], [0, 4], [0, 0]]
    result = search_column(create_numeric_bins(3), histogram, is_multiway=True)
    assert get_partition(result) == [[0, 1], [2]]


@pytest.mark.parametrize("bins", [create_numeric_bins(2), create_categorical_bins(2)])
def test_single_nonempty_bin_has_no_split(bins):
    assert math.isnan(search_column(bins, [[0, 0], [3, 5], [0, 0]]).gains.item())


def test_tied_thresholds_resolve_to_the_lowest():
    result = search_column(create_numeric_bins(3), [[3, 0], [0, 3], [3, 0], [0, 0]])
    assert get_partition(result) == [[0], [1, 2]]


@pytest.mark.parametrize(
    ("histogram", "expected"),
    [
        ([[5, 0], [0, 5], [2, 0]], [[0, 2], [1]]),
        ([[5, 0], [0, 5], [0, 2]], [[0], [1, 2]]),
        ([[5, 0], [5, 0], [0, 2]], [[0, 1], [2]]),
    ],
)
def test_missing_values_go_to_the_branch_that_maximizes_gain(histogram, expected):
    result = search_column(create_numeric_bins(2), histogram)
    assert (get_partition(result), result.nonempty_bin_counts.item()) == (expected, 3)


@pytest.mark.parametrize(
    ("histogram", "min_rows", "expected"),
    [
        pytest.param([[90, 10], [0, 30], [40, 60]], 0, [[0], [1], [2]], id="differs from both"),
        pytest.param([[90, 10], [0, 30], [1, 60]], 0, [[0], [1, 2]], id="resembles one side"),
        pytest.param([[90, 10], [60, 40], [0, 90]], 0, [[0, 1], [2]], id="already isolated"),
        pytest.param([[90, 10], [0, 90], [20, 20]], 41, [[0, 2], [1]], id="below min_rows"),
    ],
)
def test_missing_values_get_a_third_branch_if_it_is_worth_its_penalty(
    histogram, min_rows, expected
):
    bins = create_numeric_bins(2)
    result = search_column(bins, histogram, min_rows=min_rows, missing_branch_penalty=4.0)
    assert get_partition(result) == expected
    assert_split_is_optimal(result, np.array(histogram), [expected])
    assert result.penalties.item() == (4 if len(expected) == 3 else 0)


def test_shrinkage_prefers_a_balanced_cut_to_a_small_branch_with_a_similar_gain():
    bins, histogram = create_numeric_bins(3), np.array([[0, 4], [46, 50], [61, 39], [0, 0]])
    assert get_partition(search_column(bins, histogram)) == [[0], [1, 2]]
    result = search_column(bins, histogram, prior_row_count=8.0)
    assert get_partition(result) == [[0, 1], [2]]
    assert result.gains.item() == pytest.approx(compute_gain(histogram, [[0, 1], [2]]))
    assert result.penalties.item() == pytest.approx(result.gains.item() * 8 / (50 + 8))


@pytest.mark.parametrize(("min_rows", "expected_side"), [(3, SEPARATE), (4, RIGHT)])
def test_special_code_has_a_separate_branch_if_it_reaches_min_rows(min_rows, expected_side):
    histogram = [[5, 0], [0, 5], [0, 3], [0, 0]]
    result = search_column(create_numeric_bins(2, code_count=1), histogram, min_rows=min_rows)
    assert result.sides.tolist() == [[LEFT, RIGHT, expected_side, EMPTY]]


@pytest.mark.parametrize(
    ("direction", "positive_index", "expected"),
    [
        ("increasing", 1, [[0], [1, 2]]),
        ("decreasing", 1, [[0, 1], [2]]),
        ("increasing", 0, [[0, 1], [2]]),
    ],
)
def test_monotonic_constraint_applies_to_the_positive_class(direction, positive_index, expected):
    bins, histogram = create_numeric_bins(3, direction=direction), [[4, 0], [0, 9], [5, 0], [0, 0]]
    result = search_column(bins, histogram, positive_index=positive_index)
    assert get_partition(result) == expected


@pytest.mark.parametrize("direction", [None, "increasing", "decreasing"])
@pytest.mark.parametrize("min_rows", [0, 4, 12])
def test_numeric_split_matches_brute_force(direction, min_rows):
    rng = np.random.default_rng(min_rows)
    for _ in range(120):
        range_count, code_count, class_count = rng.integers([1, 0, 2], [7, 3, 5]).tolist()
        histogram = generate_histogram(rng, range_count + code_count + 1, class_count)
        bins = create_numeric_bins(range_count, code_count, direction)
        partitions = list_numeric_partitions(histogram, range_count, min_rows, direction)
        result = search_column(bins, histogram, min_rows=min_rows)
        assert_split_is_optimal(result, histogram, partitions)


def test_two_class_categorical_split_is_the_best_of_all_subsets():
    rng = np.random.default_rng(0)
    for _ in range(150):
        category_count = int(rng.integers(1, 8))
        histogram = generate_histogram(rng, category_count + 1, 2)
        nonempty = list_nonempty_bins(histogram)
        partitions = [
            [list(subset), [index for index in nonempty if index not in subset]]
            for subset_size in range(1, len(nonempty))
            for subset in combinations(nonempty, subset_size)
        ]
        result = search_column(create_categorical_bins(category_count), histogram)
        assert_split_is_optimal(result, histogram, partitions)


@pytest.mark.parametrize("class_count", [3, 5, 12])
def test_multiclass_categorical_split_orders_by_each_of_the_8_most_frequent_classes(class_count):
    rng = np.random.default_rng(class_count)
    for _ in range(20):
        # The search requires exact sums, so counts are multiples of 1/1024, as row weights are.
        histogram = rng.integers(1, 10_000, (15, class_count)) / 1024
        fractions = histogram / histogram.sum(1, keepdims=True)
        orders = [
            np.argsort(fractions[:, class_index]).tolist()
            for class_index in np.argsort(-histogram.sum(0))[:8]
        ]
        partitions = [
            [sorted(order[:cut]), sorted(order[cut:])] for order in orders for cut in range(1, 15)
        ]
        result = search_column(create_categorical_bins(14), histogram)
        assert_split_is_optimal(result, histogram, partitions)


@pytest.mark.parametrize("class_order", [[0, 1], [1, 0]])
@pytest.mark.parametrize(
    ("category_penalty", "expected_partition", "expected_penalty"),
    [(0.5, [[0, 1], [2, 3, 4]], 0.5), (20.0, [[0], [1, 2, 3, 4]], 0)],
)
def test_penalty_applies_to_each_additional_category_of_the_smaller_branch(
    class_order, category_penalty, expected_partition, expected_penalty
):
    histogram = np.array([[9, 0], [5, 1], [1, 4], [0, 5], [0, 5], [0, 0]])[:, class_order]
    result = search_column(create_categorical_bins(5), histogram, category_penalty=category_penalty)
    assert sorted(get_partition(result)) == expected_partition
    assert result.penalties.item() == expected_penalty
    assert result.gains.item() == pytest.approx(compute_gain(histogram, expected_partition))


def test_category_penalty_does_not_apply_to_numeric_columns():
    histogram = [[3, 0], [3, 0], [0, 3], [0, 3], [0, 0]]
    result = search_column(create_numeric_bins(4), histogram, category_penalty=20.0)
    assert (get_partition(result), result.penalties.item()) == ([[0, 1], [2, 3]], 0)


def test_batch_search_equals_separate_searches_of_each_node_and_column():
    rng = np.random.default_rng(0)
    columns = (create_numeric_bins(5, 1), create_categorical_bins(6), create_numeric_bins(2))
    layout, totals = BinLayout(columns), rng.integers(0, 12, (25, 3))
    histograms = [
        [rng.multinomial(counts, np.full(bins.bin_count, 1 / bins.bin_count)).T for bins in columns]
        for counts in totals
    ]
    node_histograms = [
        np.ascontiguousarray(np.concatenate(column_histograms), float)
        for column_histograms in histograms
    ]
    batch = find_best_splits(
        node_histograms, totals.astype(float), layout, SplitConstraints(False, 0.5, 2.0, 1)
    )
    for node_index, column_index in np.ndindex(len(totals), len(columns)):
        histogram = histograms[node_index][column_index]
        expected = search_column(columns[column_index], histogram, category_penalty=0.5, min_rows=2)
        index = node_index, column_index
        np.testing.assert_array_equal(batch.gains[index], expected.gains.item())
        assert batch.split_entropies[index] == expected.split_entropies.item()
        assert batch.nonempty_bin_counts[index] == expected.nonempty_bin_counts.item()
        assert batch.penalties[index] == expected.penalties.item()
        sides = batch.sides[node_index, layout.get_slice(column_index)]
        assert sides.tolist() == expected.sides[0].tolist()
