"""Threshold selection, compared with precomputed values and with exact rational arithmetic."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest

from id3gen.learn.thresholds import adjust_for_float32, find_roundest_thresholds


def select_threshold(low: float, high: float) -> tuple[float, float]:
    thresholds, steps = find_roundest_thresholds(np.array([low], float), np.array([high], float))
    return thresholds.item(), steps.item()


def adjust_threshold(threshold: float, low: float, values: list[float]) -> float:
    return adjust_for_float32(np.array([threshold]), np.array([low]), np.array(values)).item()


def find_roundest_multiples(low: Fraction, high: Fraction) -> tuple[list[float], float]:
    """Return the multiples in (low, high] nearest the midpoint, for the largest step with any."""
    if low < 0 <= high:
        return [0.0], math.inf
    steps = (factor * Fraction(10) ** power for power in range(8, -8, -1) for factor in (5, 1))
    step = next(step for step in steps if high // step > low // step)
    multiples = [index * step for index in range(low // step + 1, high // step + 1)]
    distances = {multiple: abs(multiple - (low + high) / 2) for multiple in multiples}
    nearest = [multiple for multiple in multiples if distances[multiple] == min(distances.values())]
    return [float(multiple) for multiple in nearest], float(step)


@pytest.mark.parametrize(
    ("low", "high", "expected_threshold", "expected_step"),
    [
        (19_400, 21_300, 20_000, 10_000),
        (41, 62, 50, 50),
        (11, 48, 30, 10),
        (23, 27, 25, 5),
        (-27, -23, -25, 5),
        (0.27, 0.34, 0.3, 0.1),
        (999_999.5, 1_000_000.5, 1e6, 1e6),
        pytest.param(17, 20, 20, 10, id="high is included"),
        pytest.param(20, 21, 21, 1, id="low is excluded"),
        pytest.param(-3, 700, 0, math.inf, id="zero is roundest"),
    ],
)
def test_threshold_is_the_roundest_number(low, high, expected_threshold, expected_step):
    assert select_threshold(low, high) == (expected_threshold, expected_step)


@pytest.mark.parametrize("denominator", [1, 10, 1000])
def test_thresholds_match_exact_arithmetic(denominator):
    rng = random.Random(denominator)
    intervals = []
    for _ in range(400):
        numerator, width = rng.randint(-3000, 3000), rng.randint(1, rng.choice([3, 30, 3000]))
        intervals.append(
            (Fraction(numerator, denominator), Fraction(numerator + width, denominator))
        )
    thresholds, steps = find_roundest_thresholds(*np.array(intervals, float).T)
    for (low, high), threshold, step in zip(intervals, thresholds, steps, strict=True):
        expected_thresholds, expected_step = find_roundest_multiples(low, high)
        assert threshold in expected_thresholds, (low, high)
        assert step == expected_step, (low, high)


def test_consecutive_decimal_multiples_give_the_upper_bound():
    assert select_threshold(0.6, 0.7) == (0.7, 0.1)


def test_threshold_separates_any_two_floats():
    bit_patterns = np.random.default_rng(0).integers(0, 2**64, 1000, np.uint64).view(np.float64)
    seeds = np.r_[bit_patterns[np.isfinite(bit_patterns)], 0.0, 0.3, 2.0**53, -1e308, 1e308]
    values = np.unique(np.r_[seeds, np.nextafter(seeds, np.inf), -np.inf, np.inf])
    thresholds, _ = find_roundest_thresholds(values[:-1], values[1:])
    assert np.isfinite(thresholds).all()
    assert (values[:-1] < thresholds).all()
    assert (thresholds <= values[1:]).all()


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(-math.inf, math.inf, 0), (-math.inf, 7, 0), (7, math.inf, 10)]
)
def test_infinite_bound_gives_a_round_finite_threshold(low, high, expected):
    assert select_threshold(low, high)[0] == expected


def test_zero_threshold_is_never_negative_zero():
    assert repr(select_threshold(-5e-324, -0.0)[0]) == "0.0"


def test_no_intervals_give_no_thresholds():
    thresholds, steps = find_roundest_thresholds(np.empty(0), np.empty(0))
    assert thresholds.shape == steps.shape == (0,)


@pytest.mark.parametrize(
    ("threshold", "low", "values", "expected"),
    [
        pytest.param(0.3, 0.2, [0.1, 0.2, 0.4], 0.25, id="one decimal"),
        pytest.param(0.95, 0.93, [0.93, 0.97], 0.945, id="two decimals"),
        pytest.param(-0.3, -0.32, [-0.32, -0.27], -0.305, id="negative"),
        pytest.param(0.3, 0.27, [-math.inf, 0, 0.27, 0.32], 0.295, id="infinity and zero"),
        pytest.param(0.3, 0.27, np.float32([0.27, 0.32]).tolist(), 0.295, id="float32 source"),
        pytest.param(2e-5, 1.23457e-5, [1.23457e-5, 2.34568e-5], 1.999995e-5, id="six digits"),
    ],
)
def test_threshold_inexact_in_float32_moves_down_half_a_step(threshold, low, values, expected):
    assert adjust_threshold(threshold, low, values) == expected


def test_threshold_exact_in_float32_is_unchanged():
    values = np.array([0.27, 0.32, 0.51])
    assert adjust_for_float32(np.array([0.3, 0.5]), values[:-1], values).tolist() == [0.295, 0.5]


def test_threshold_is_unchanged_for_full_precision_values():
    assert adjust_threshold(0.3, math.e / 10, [math.e / 10, math.pi / 10]) == 0.3


def test_threshold_never_moves_below_low():
    # Precision is estimated from a sample, so `low` may have more decimals than `values`.
    assert adjust_threshold(0.3, 0.299, [0.1, 0.2, 0.4]) == 0.3


@pytest.mark.parametrize("decimal_count", range(1, 7))
@pytest.mark.parametrize("max_numerator", [300, 999_999])
def test_float32_values_compare_like_float64_values(decimal_count, max_numerator):
    numerators = np.random.default_rng(decimal_count).integers(-max_numerator, max_numerator, 200)
    values = np.unique(numerators) / 10**decimal_count
    thresholds = adjust_for_float32(
        find_roundest_thresholds(values[:-1], values[1:])[0], values[:-1], values
    )
    assert (values[:-1] < thresholds).all()
    assert (thresholds <= values[1:]).all()
    nearest_numerators = np.round(thresholds * 10**decimal_count)
    for offset in (-1, 0, 1):
        inputs = (nearest_numerators + offset) / 10**decimal_count
        expected = (inputs < thresholds).tolist()
        assert (inputs.astype(np.float32) < thresholds).tolist() == expected
        assert (inputs.astype(np.float32) < thresholds.astype(np.float32)).tolist() == expected


@pytest.mark.parametrize("decimal_count", [1, 2, 3])
def test_threshold_between_float32_values_separates_their_decimals(decimal_count):
    decimals = np.arange(-2000, 2000) / 10**decimal_count
    values = decimals.astype(np.float32).astype(np.float64)
    thresholds = adjust_for_float32(
        find_roundest_thresholds(values[:-1], values[1:])[0], values[:-1], values
    )
    for numbers in (values, decimals):
        assert ((numbers[:-1] < thresholds) & (thresholds <= numbers[1:])).all()
