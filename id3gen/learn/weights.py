"""Normalize row weights to the scale of row counts, which pruning and probabilities assume."""

import numpy as np
from numpy.typing import NDArray

WEIGHT_RESOLUTION = 1024
"""Weights are rounded to multiples of 1/1024, so their sums are exact in any order."""
RESIDUAL_RESOLUTION = 2**16
"""The same for weighted residuals, which are far below 1 where a model fits well."""


def compute_unit_weight(
    total_weight: float, row_count: int, min_weight: float, are_integers: bool
) -> float:
    """Return the weight of one row. Integer weights with a minimum of 1 are frequency weights."""
    if are_integers and min_weight == 1:
        return 1.0
    # The mean is rounded because the last digits of `total_weight` depend on the row order.
    return float(f"{total_weight / row_count:.6g}")


def scale_weights(weights: NDArray[np.float64], unit_weight: float) -> NDArray[np.float64]:
    """Return `weights / unit_weight`, rounded to positive multiples of 1/WEIGHT_RESOLUTION."""
    numerators = np.floor(weights / unit_weight * WEIGHT_RESOLUTION + 0.5)
    return np.maximum(1, numerators) / WEIGHT_RESOLUTION


def round_residuals(residuals: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.rint(residuals * RESIDUAL_RESOLUTION) / RESIDUAL_RESOLUTION
