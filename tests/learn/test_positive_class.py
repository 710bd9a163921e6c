"""The default positive class."""

import pytest

import id3gen


@pytest.mark.parametrize(
    ("labels", "second_count", "expected"),
    [
        ((0, 1), 501, 1),
        ((False, True), 540, True),
        (("No", "Yes"), 501, "Yes"),
        (("no", "Yes"), 501, "Yes"),
        ((0, 1), 200, 1),
        ((0, 1), 800, 0),
        (("bad", "good"), 501, "bad"),
        ((1, 2), 501, 1),
    ],
)
def test_positive_class_is_the_rarer_unless_a_flag_is_balanced(labels, second_count, expected):
    targets = [labels[index < second_count] for index in range(1000)]
    rules = id3gen.train({"x": [index // 10 for index in range(1000)], "y": targets}, "y")
    assert rules.ruleset.positive == expected
