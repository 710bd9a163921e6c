"""The entropy function that the training trace and the reports share."""

import pytest

from id3gen.learn.trace import compute_entropy


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        pytest.param([9, 5], 0.9403, id="textbook value"),
        pytest.param([0.25] * 4, 2, id="fractional counts"),
        pytest.param([3, 0, -2, 3], 1, id="zero and negative counts are skipped"),
        pytest.param([7], 0, id="one class"),
        pytest.param([0, 0], 0, id="no rows"),
    ],
)
def test_entropy_is_in_bits(counts, expected):
    assert compute_entropy(counts) == pytest.approx(expected, abs=1e-4)
