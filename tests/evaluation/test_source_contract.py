"""Every `TrainingSource` and its `RowSplitter` have the same behavior."""

import random
from collections import Counter
from datetime import date, datetime, timedelta

import numpy as np
import pytest
from training_sources import (
    parametrize_all_storages,
    parametrize_embedded_storages,
    parametrize_fast_storages,
)

from id3gen import Id3genError
from id3gen.learn.feature_selection import build_bin_layout
from id3gen.learn.options import LearnOptions
from id3gen.learn.training_source import Fold, Holdout, Period
from id3gen.learn.tree import TreeNode

INPUT_NAMES = ("x", "job")


def generate_rows(row_count=120):
    rng = random.Random(0)
    return [
        {
            "x": rng.choice([None, 0.5, 1.5, 2.5, 3.5]),
            "job": rng.choice(["cook", "nurse", None]),
            "y": "bad" if index % 4 == 0 else "good",
        }
        for index in range(row_count)
    ]


def count_profile_values(profile):
    values = profile.categories or profile.numbers.tolist()
    counts = dict(zip(values, profile.row_counts.tolist(), strict=True))
    return +Counter(counts | {None: profile.missing_count})


def count_values(source, name):
    [profile] = (profile for profile in source.profile_columns() if profile.name == name)
    return count_profile_values(profile)


def build_layout(source):
    return build_bin_layout(source.profile_columns(), LearnOptions(), [])[0]


def count_classes(source):
    builder = source.create_histogram_builder(build_layout(source))
    return builder.count_first_matches([{}])[0].tolist()


def list_fold_values(source, name, fold_count, max_copy_count=0):
    """Return the counts of the values of the column `name` in the test rows of each fold."""
    splitter, totals = source.create_splitter(INPUT_NAMES), count_values(source, name)
    splits = (
        splitter.split_stratified(Fold(index, fold_count), max_copy_count)
        for index in range(fold_count)
    )
    return [totals - count_values(split.training_source, name) for split in splits]


@parametrize_fast_storages
def test_profiles_count_only_labeled_rows_with_a_positive_weight(storage):
    rows = [row | {"w": 1.0} for row in generate_rows()]
    excluded_rows = [
        {"x": 9.5, "job": "pilot", "y": None, "w": 1.0},
        {"x": 9.5, "job": "pilot", "y": "bad", "w": 0.0},
    ]
    with storage.open_source(rows + excluded_rows, weight="w") as source:
        assert (source.target, source.classes, source.row_count) == ("y", ("bad", "good"), 120)
        profiles = source.profile_columns()
    assert [(profile.name, profile.data_type) for profile in profiles] == [
        ("x", "number"),
        ("job", "text"),
    ]
    for profile in profiles:
        assert count_profile_values(profile) == Counter(row[profile.name] for row in rows)


@parametrize_fast_storages
def test_histograms_sum_the_weights_by_bin_and_class(storage):
    rows = [row | {"w": 1 + index % 3} for index, row in enumerate(generate_rows())]
    expected = np.zeros((5, 2))
    for row in rows:
        expected[4 if row["x"] is None else int(row["x"]), int(row["y"] == "good")] += row["w"]
    with storage.open_source(rows, weight="w") as source:
        layout = build_layout(source)
        builder = source.create_histogram_builder(layout)
        root = TreeNode({}, expected.sum(0), expected.sum(), log_loss=0, loss=0, rule_size=0)
        [histogram] = builder.build_histograms([root])
        first_matches = builder.count_first_matches([{0: 0b00011}, {0: 0b00110}, {}])
    assert histogram[layout.get_slice(0)].tolist() == expected.tolist()
    assert histogram[layout.get_slice(1)].sum(0).tolist() == expected.sum(0).tolist()
    assert first_matches.tolist() == np.add.reduceat(expected, [0, 2, 3]).tolist()


@parametrize_fast_storages
def test_samples_and_folds_do_not_depend_on_the_row_order(storage):
    results = []
    for rows in (generate_rows(), generate_rows()[::-1]):
        with storage.open_source(rows) as source:
            sample = source.sample_rows(build_layout(source), 40, is_requested=True)
            assert sample.row_count == 40
            results.append([count_values(sample, "x"), list_fold_values(source, "job", 3)])
    assert results[0] == results[1]


@parametrize_fast_storages
def test_splits_are_stratified_and_folds_partition_the_rows(storage):
    with storage.open_source(generate_rows()) as source:
        splitter = source.create_splitter(INPUT_NAMES)
        assert (splitter.count_groups(), splitter.count_times()) == (None, None)
        for test_rows in (Holdout(0.2), Fold(0, 5), Fold(4, 5)):
            split = splitter.split_stratified(test_rows, 0)
            assert (split.test_row_count, count_classes(split.training_source)) == (24, [24, 72])
        assert splitter.split_stratified(Holdout(0.001), 0) is None
        assert sum(list_fold_values(source, "x", 3), Counter()) == count_values(source, "x")


@parametrize_all_storages
def test_copies_stay_in_one_fold_and_larger_ties_are_distributed(storage):
    rows = [{"x": x + 0.5, "job": None, "y": "ab"[x % 2]} for x in range(12) for _ in range(3)]
    rows += [{"x": None, "job": "cook", "y": y} for y in "ab" * 10]
    with storage.open_source(rows) as source:
        ties = source.create_splitter(INPUT_NAMES).count_ties()
        folds = list_fold_values(source, "x", 2, max_copy_count=3)
    assert [array.tolist() for array in ties] == [[3, 20], [12, 1], [12, 0]]
    for fold in folds:
        assert sorted(fold.values()) == [3] * 6 + [10]


@parametrize_all_storages
def test_groups_stay_in_one_fold_and_rows_without_a_group_are_distributed(storage):
    rows = [
        {"x": group + 0.5, "g": f"c{group}" + " " * (index == 1), "y": "ab"[index % 2]}
        for group in range(24)
        for index in range(2 + group % 2)
    ]
    rows += [{"x": None, "g": group, "y": "a"} for group in (None, "", "N/A") * 2]
    with storage.open_source(rows, group="g") as source:
        assert [profile.name for profile in source.profile_columns()] == ["x"]
        assert source.create_splitter(INPUT_NAMES).count_groups() == ("g", 24, 6)
        folds = list_fold_values(source, "x", 2)
    for fold in folds:
        assert fold.pop(None) == 3
        assert sorted(fold.values()) == [2] * 6 + [3] * 6
        assert all(row_count == 2 + int(x) % 2 for x, row_count in fold.items())


@parametrize_fast_storages
@pytest.mark.parametrize(
    ("times", "data_type", "expected_times"),
    [
        ([-1.5, 2.0, 7.25], "number", [-1.5, 2, 7.25]),
        ([date(1970, 1, day) for day in (1, 2, 4)], "date", [0, 86_400, 259_200]),
        (
            ["1970-01-01", "1970-01-01 00:01", "1970-01-02T13:00:05.25Z"],
            "date",
            [0, 60, 86_400 + 13 * 3600 + 5],
        ),
    ],
    ids=["numbers", "dates", "text"],
)
def test_time_split_trains_on_earlier_and_missing_times(storage, times, data_type, expected_times):
    rows = [
        {"x": index + 0.5, "t": time, "y": y}
        for index, time in enumerate([*times, None])
        for y in "ab"
    ]
    with storage.open_source(rows, time="t") as source:
        splitter = source.create_splitter(INPUT_NAMES)
        buckets = splitter.count_times()
        assert (buckets.data_type, buckets.minimums.tolist()) == (data_type, expected_times)
        split = splitter.split_by_time(Period(expected_times[1], expected_times[1]))
        assert split.test_row_count == 2
        assert count_values(split.training_source, "x") == {0.5: 2, 3.5: 2}


@parametrize_embedded_storages
def test_time_buckets_are_bounded_quantile_ranges(storage):
    start = datetime(1970, 1, 1)
    rows = [
        {"x": 0.5, "t": str(start + timedelta(seconds=index)), "y": "ab"[index % 2]}
        for index in range(2000)
    ]
    with storage.open_source(rows, time="t") as source:
        buckets = source.create_splitter(INPUT_NAMES).count_times()
    assert buckets.minimums.tolist() == list(range(0, 2000, 2))
    assert buckets.maximums.tolist() == list(range(1, 2000, 2))
    assert set(buckets.row_counts.tolist()) == {2}


@parametrize_embedded_storages
@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("y", ["?", "?"], "no row has a class"),
        ("w", [1.0, -2.0], "a weight must be a non-negative number, but found -2"),
        ("w", [1.0, None], "a weight must be a non-negative number, but found a missing value"),
        ("w", [0.0, 0.0], "every weight is 0"),
        ("t", ["early", "late"], "--time takes a date, timestamp or number column"),
    ],
)
def test_invalid_labels_weights_and_times_are_rejected(storage, column, values, message):
    rows = [
        {"x": 0.5, "y": y, "w": 1.0, "t": 1.0} | {column: value}
        for y, value in zip("ab", values, strict=True)
    ]
    with (
        pytest.raises(Id3genError, match=message),
        storage.open_source(rows, weight="w", time="t"),
    ):
        pass
