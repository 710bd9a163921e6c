"""Choose the threshold between two adjacent values of a column."""

import math

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.kernels import compile_kernel

type Float64Array = NDArray[np.float64]

_FLOAT32_DIGITS = 6
_MAX_DECIMALS = 6
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(310)])


def find_roundest_thresholds(
    low: Float64Array, high: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return the roundest threshold in each interval (`low`, `high`], and its roundness.

    The roundness is the step (..., 0.5, 1, 5, 10, ...) of which the threshold is a multiple.
    Among equally round thresholds, the one nearest the midpoint is chosen.
    """
    with np.errstate(over="ignore"):
        thresholds = np.where(np.isinf(high), np.nextafter(low, np.inf), high)
    roundness = np.zeros(len(low))
    _round_thresholds(np.array([low, high], np.float64), _POWERS_OF_TEN, thresholds, roundness)
    return thresholds + 0.0, np.where(thresholds == 0, np.inf, roundness)


@compile_kernel
def _round_thresholds(
    bounds: Float64Array, powers: Float64Array, thresholds: Float64Array, roundness: Float64Array
) -> None:
    """Overwrite the outputs of each interval that contains a multiple of some step."""
    for i in range(len(thresholds)):
        low = finite_low = bounds[0, i]
        high = finite_high = bounds[1, i]
        if low == -math.inf:
            finite_low = -1.0 if high == math.inf else high - abs(high) - 1
        if high == math.inf:
            finite_high = finite_low + abs(finite_low) + 1
        midpoint, width = finite_low / 2 + finite_high / 2, finite_high - finite_low
        if not 0 < width < math.inf:
            continue
        # The steps are 1, 5, 10, 50, ... times a tenth of the width, in descending order.
        min_exponent = math.floor(math.log10(width)) - 1
        max_exponent = math.floor(math.log10(finite_high if midpoint > 0 else -finite_low)) + 1
        for step_index in range(2 * max_exponent + 1, 2 * min_exponent - 1, -1):
            exponent, factor = step_index >> 1, 5.0 if step_index & 1 else 1.0
            power = powers[abs(exponent) if abs(exponent) < len(powers) else -1]
            multiplier, divisor = (power, 1.0) if exponent > 0 else (1.0, power)
            step = factor * multiplier / divisor
            multiple = np.floor(midpoint / step + 0.5)
            # A midpoint halfway between two multiples may round down to `low`, which is excluded.
            if multiple * factor * multiplier / divisor <= low and high < math.inf:
                multiple += 1
            candidate = multiple * factor * multiplier / divisor
            # A float32 column stores 1.8 as 1.79999995, which scoring reads as 1.8 again.
            if low < candidate <= high and candidate < math.inf and np.float32(candidate) != low:
                thresholds[i], roundness[i] = candidate, step
                break


def adjust_for_float32(
    thresholds: Float64Array, low: Float64Array, values: Float64Array
) -> Float64Array:
    """Lower each threshold that is inexact in float32 by half a unit of the last digit of `values`.

    A float32 column stores 0.3 slightly above or below the double 0.3, so `x < 0.3` would depend
    on the engine. No value with two decimals is near 0.295. Each threshold stays above its `low`.
    """
    with np.errstate(all="ignore"):
        is_inexact = thresholds.astype(np.float32) != thresholds
        if not is_inexact.any():
            return thresholds
        decimals = _infer_decimal_counts(thresholds, values[:: max(1, len(values) // 500)])
        if np.isnan(decimals).all():
            return thresholds
        adjusted = _shift_decimal_point(
            np.ceil(_shift_decimal_point(thresholds, decimals) - 0.01) * 10 - 5, -decimals - 1
        )
        is_valid = ~np.isnan(decimals) & (low < adjusted) & (adjusted <= thresholds)
        return np.where(is_inexact & is_valid, adjusted, thresholds)


def _infer_decimal_counts(thresholds: Float64Array, values: Float64Array) -> Float64Array:
    """Return the decimal count of `values` near each threshold, or NaN if they are not rounded."""
    nonzero = values[np.isfinite(values) & (values != 0)]
    # Values from a float32 source already have a relative error of up to 2**-24.
    relative_tolerance = 2.0**-23 if (nonzero.astype(np.float32) == nonzero).all() else 2.0**-50

    # Each row tests a fixed decimal count, except the last, which tests significant digits.
    significant_decimals = _FLOAT32_DIGITS - 1 - np.floor(np.log10(abs(nonzero)))
    scaled = np.vstack(
        [
            _POWERS_OF_TEN[: _MAX_DECIMALS + 1, None] * nonzero,
            _shift_decimal_point(nonzero, significant_decimals),
        ]
    )
    tolerance = relative_tolerance * abs(scaled)
    # A tolerance near one unit of the last digit would accept any number.
    *is_fixed, has_few_digits = (
        np.where(
            tolerance < 0.2, abs(scaled - np.rint(scaled)) <= tolerance, nonzero == np.rint(nonzero)
        )
        .all(axis=1)
        .tolist()
    )
    fixed_decimals = float(is_fixed.index(True)) if any(is_fixed) else np.nan
    if not has_few_digits:
        return np.full(len(thresholds), fixed_decimals)
    just_below = abs(thresholds - abs(thresholds) * 1e-9)
    return np.fmin(fixed_decimals, _FLOAT32_DIGITS - 1 - np.floor(np.log10(just_below)))


def _shift_decimal_point(numbers: Float64Array, exponents: Float64Array) -> Float64Array:
    """Return `numbers * 10**exponents`."""
    multipliers, divisors = _get_decimal_scales(exponents)
    return numbers * multipliers / divisors


def _get_decimal_scales(exponents: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return `10**exponents` as multipliers and divisors, of which one in each pair is 1."""
    # A negative exponent divides, because 3 / 10 is the double 0.3 and 3 * 0.1 is not.
    indexes = exponents.astype(np.intp)
    return _POWERS_OF_TEN.take(indexes, mode="clip"), _POWERS_OF_TEN.take(-indexes, mode="clip")
