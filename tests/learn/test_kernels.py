"""The compiled loops agree with NumPy."""

import numpy as np
import pytest

from id3gen.learn import kernels

RNG = np.random.default_rng(0)
EDGES = {
    "none": [],
    "one": [0.3],
    "uniform": np.arange(254) / 10,
    "heavy tail": RNG.lognormal(0, 8, 254),
    "both signs": RNG.normal(0, 1e-3, 200),
    "span overflows": [-1.7e308, -1, 0, 1.7e308],
    "subnormal span": [0, 5e-324, 1e-323],
    "adjacent floats": 1e9 + np.arange(100) * np.spacing(1e9),
    "infinite": [1, 2, np.inf],
}


@pytest.mark.parametrize("row_count", [1, 1000, 10**6])
@pytest.mark.parametrize("name", EDGES)
def test_number_is_binned_by_the_edges_that_it_reaches(name, row_count):
    edges = np.sort(np.array(EDGES[name], float))
    neighbors = [np.nextafter(edges, direction) for direction in (-np.inf, np.inf)]
    values = np.concatenate([edges, *neighbors, [-np.inf, -1e308, -0.0, 1e308, np.inf, np.nan]])
    labels = np.arange(len(values), dtype=np.int32) % 2
    values.flags.writeable = labels.flags.writeable = False
    cells, buffer = np.empty(len(values), np.uint16), np.empty(kernels.BLOCK_SIZE, np.uint64)
    edge_index = kernels.build_edge_index(edges, row_count)
    kernels.bin_numbers(values, edge_index, 999, labels, 2, cells, buffer)
    expected_bins = np.where(np.isnan(values), 999, np.searchsorted(edges, values, "right"))
    assert cells.tolist() == (2 * expected_bins + labels).tolist()


@pytest.mark.parametrize("is_weighted", [False, True])
def test_histograms_of_many_groups_in_a_long_table_count_each_row_once(is_weighted):
    cells = RNG.integers(6, size=(3, 250_001), dtype=np.uint16)
    weights = RNG.integers(4, size=cells.shape[1]) / 2 if is_weighted else None
    rows = np.arange(cells.shape[1], dtype=np.uint32)
    groups = [rows[:0], rows[-1:], rows[::-7], RNG.permutation(rows)[:999], rows[:0]]
    groups += [rows[start::50] for start in range(5)]
    histograms = np.full((len(groups), 18), np.nan)
    arguments = (np.arange(4) * 6, *kernels.concatenate_groups(groups), weights, histograms)
    kernels.accumulate_histograms(cells, 0, 3, *arguments)
    for group, histogram in zip(groups, histograms, strict=True):
        group_weights = weights[group] if is_weighted else None
        expected = [np.bincount(column[group], group_weights, 6) for column in cells]
        assert histogram.tolist() == np.concatenate(expected).tolist()


@pytest.mark.parametrize("value_count", [0, 1, 500])
def test_runs_are_the_distinct_values_and_their_counts(value_count):
    values = np.sort(RNG.choice([-np.inf, 0, 0.5, 3, np.inf], value_count))
    expected_values, expected_counts = np.unique(values, return_counts=True)
    counts = np.empty(value_count, np.int32)
    run_count = kernels.encode_runs(values, counts)
    assert values[:run_count].tolist() == expected_values.tolist()
    assert counts[:run_count].tolist() == expected_counts.tolist()
