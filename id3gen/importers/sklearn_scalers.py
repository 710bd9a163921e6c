"""The scalers of scikit-learn as monotone functions, with the rounding of their `transform`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from id3gen.base.errors import Id3genError

SCALER_TYPES = StandardScaler, MinMaxScaler, RobustScaler, MaxAbsScaler


def create_scaling(scaler: Any, index: int) -> Callable[[float], float]:
    """Return what `scaler` does to the feature at `index`. The unused operations are exact."""

    def get_parameter(name: str, default: float, is_used: bool = True) -> float:
        if not is_used:
            return default
        if (values := getattr(scaler, name)).dtype != np.float64:
            raise Id3genError(
                f"a {type(scaler).__name__} that was fitted on {values.dtype} is not supported. "
                "Convert the table to float64, and fit the model again."
            )
        return float(values[index])

    center, divisor, factor, offset, low, high = 0.0, 1.0, 1.0, 0.0, -math.inf, math.inf
    match scaler:
        case StandardScaler():
            center = get_parameter("mean_", center, scaler.with_mean)
            divisor = get_parameter("scale_", divisor, scaler.with_std)
        case RobustScaler():
            center = get_parameter("center_", center, scaler.with_centering)
            divisor = get_parameter("scale_", divisor, scaler.with_scaling)
        case MinMaxScaler():
            factor, offset = get_parameter("scale_", factor), get_parameter("min_", offset)
            low, high = scaler.feature_range if scaler.clip else (low, high)
        case MaxAbsScaler():
            divisor = get_parameter("scale_", divisor)
            low, high = (-1, 1) if scaler.clip else (low, high)
    return lambda value: float(min(max((value - center) / divisor * factor + offset, low), high))
