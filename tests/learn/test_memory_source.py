"""The profiles and counts of a table in memory agree with NumPy."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import id3gen
from id3gen.learn import grower, row_router
from id3gen.learn.binning import unpack_mask
from id3gen.learn.input_binning import bin_inputs
from id3gen.learn.memory_profiles import MIN_KERNEL_ROW_COUNT, profile_column
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.options import LearnOptions
from id3gen.learn.pair_counts import BinGrouping, group_bins
from id3gen.learn.tree import TreeNode
from id3gen.tables.typed_columns import NumericColumn, TrainingTable

ROW_COUNT = MIN_KERNEL_ROW_COUNT


@pytest.mark.parametrize(
    "last_value",
    [-0.0, -1000, -1001, ROW_COUNT - 1001, ROW_COUNT - 1000, 0.5, 1e-300, np.inf, -np.inf],
)
def test_profile_of_mostly_small_integers_has_their_distinct_values(last_value):
    values = np.r_[np.random.default_rng(0).choice([-3, 0, 7, np.nan], ROW_COUNT - 1), last_value]
    profile = profile_column(NumericColumn("x", "number", values))
    expected_numbers, expected_counts = np.unique(values[~np.isnan(values)], return_counts=True)
    assert profile.numbers.tolist() == expected_numbers.tolist()
    assert profile.row_counts.tolist() == expected_counts.tolist()
    assert profile.missing_count == np.isnan(values).sum()


@pytest.fixture
def builder():
    rng = np.random.default_rng(0)
    columns = tuple(
        NumericColumn(f"x{index}", "number", rng.integers(6, size=20_000) / 2) for index in range(5)
    )
    source = MemorySource(TrainingTable(columns, "y", ("a", "b"), rng.integers(2, size=20_000)))
    return source.create_histogram_builder(bin_inputs(source, LearnOptions(), ()).layout)


def split_node(parent, column_index, masks):
    branches = []
    for mask in masks:
        path = {**parent.path, column_index: mask}
        branches.append(TreeNode(path, np.zeros(2), 0, 0, 0, 0, parent, branches, column_index))
    return branches


def test_alternative_splits_of_a_node_keep_each_others_rows(builder, monkeypatch):
    monkeypatch.setattr(row_router, "_BLOCK_ROWS", 700)
    top = split_node(TreeNode({}, np.zeros(2), 0, 0, 0, 0), 0, [0b111, 0b111000])
    first = split_node(top[0], 1, [0b1, 0b110, 0b111000])
    second, third = (split_node(top[0], index, [0b11, 0b111100]) for index in (2, 3))
    deep = split_node(first[2], 4, [0b1111, 0b110000])
    all_nodes = [*top, *first, *second, *third, *deep]
    for nodes in ([deep[0], first[1], second[1]], third, all_nodes):
        histograms = builder.build_histograms(nodes)
        for node, histogram in zip(nodes, histograms, strict=True):
            is_member = np.all(
                [unpack_mask(mask, 7)[builder.cells[i] // 2] for i, mask in node.path.items()], 0
            )
            expected = [np.bincount(cells[is_member], minlength=14) for cells in builder.cells]
            assert histogram.reshape(5, 14).tolist() == np.array(expected).tolist()
    subset_histograms = builder.build_histograms(all_nodes, builder.layout.select_columns([3, 1]))
    assert np.array_equal(subset_histograms, histograms[:, np.r_[7:14, 21:28]])


def test_pair_counts_are_the_joint_counts_of_groups(builder):
    groups = group_bins(np.r_[np.ones(6), 0], 6)
    [counts] = builder.count_pairs(
        [BinGrouping(builder.layout, {}, dict.fromkeys(range(5), groups))]
    )
    is_member = (groups[builder.cells // 2][:, None] == np.arange(6)[:, None]).reshape(30, -1)
    is_filled = np.arange(30)[:, None] // 6 >= np.arange(30) // 6
    for label in (0, 1):
        indicators = is_member[:, builder.labels == label].astype(float)
        assert np.array_equal(counts[..., label], indicators @ indicators.T * is_filled)


def test_integer_histograms_give_the_same_rules_as_weighted_ones():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=6000), "b": rng.integers(-1, 30, 6000)})
    table["y"] = pd.qcut(table.a + table.b / 10 + rng.normal(0, 0.2, 6000), 20).astype(str)
    with patch.object(grower, "find_best_splits", wraps=grower.find_best_splits) as search:
        counted = id3gen.train(table, "y", codes={"b": [-1]})
        weighted = id3gen.train(table.assign(w=1.0), "y", codes={"b": [-1]}, weight="w")
    assert counted.ruleset.rules == weighted.ruleset.rules
    assert {call.args[0][0].dtype.name for call in search.call_args_list} == {"int32", "float64"}
