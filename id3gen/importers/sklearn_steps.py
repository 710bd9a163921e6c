"""Trace the features through the fitted steps of a scikit-learn pipeline."""

import warnings
from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder

from id3gen.base.errors import Id3genError
from id3gen.importers.features import Feature, OptionalValue, convert_categories, convert_value
from id3gen.importers.sklearn_scalers import SCALER_TYPES, create_scaling


class FeatureMatrix(NamedTuple):
    features: list[Feature]
    is_sparse: bool = False


def trace_step(step: Any, matrix: FeatureMatrix) -> FeatureMatrix:
    """Return the output of `step`. Types must match exactly: a subclass may transform otherwise."""
    step_type, features = type(step), matrix.features
    if step in (None, "passthrough") or (step_type is FunctionTransformer and step.func is None):
        return matrix
    if step_type is Pipeline:
        for _, child in step.steps:
            matrix = trace_step(child, matrix)
        return matrix
    if matrix.is_sparse:
        raise Id3genError(
            f"the step {step_type.__name__} is not supported after a step with sparse output. "
            "Set sparse_output=False on the encoder."
        )
    if step_type is ColumnTransformer:
        return _trace_column_transformer(step, features)
    if step_type is SimpleImputer:
        return FeatureMatrix(_trace_imputer(step, features))
    if step_type is MissingIndicator:
        return FeatureMatrix(_trace_indicator(step, features), step.sparse is True)
    if step_type in SCALER_TYPES:
        return FeatureMatrix(
            [feature.scale(create_scaling(step, index)) for index, feature in enumerate(features)]
        )
    if step_type in (OrdinalEncoder, TargetEncoder):
        return FeatureMatrix(trace_encoder(step, features))
    if step_type is OneHotEncoder:
        return FeatureMatrix(trace_encoder(step, features), step.sparse_output)
    raise Id3genError(
        f"the step {step_type.__name__} is not supported. The supported steps are Pipeline, "
        "ColumnTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder, SimpleImputer, "
        "MissingIndicator, StandardScaler, MinMaxScaler, RobustScaler and MaxAbsScaler."
    )


def trace_encoder(encoder: Any, features: Sequence[Feature]) -> list[Feature]:
    """Read the codes from the encoder's own output for each category and for an unknown one."""
    is_closed = getattr(encoder, "handle_unknown", None) == "error"
    outputs = _transform_categories(encoder, is_closed)
    # A target encoder has an output per class, if there are more than two.
    even_counts = [outputs.shape[1] // len(features)] * len(features)
    output_counts = getattr(encoder, "_n_features_outs", even_counts)
    output_indexes, encoded = iter(range(outputs.shape[1])), []
    for feature, categories, output_count in zip(
        features, encoder.categories_, output_counts, strict=True
    ):
        values = convert_categories(
            feature, [None if item is pd.NA else item for item in categories]
        )
        feature.declare_categories(values, is_closed)
        for output_index in islice(output_indexes, output_count):
            output = outputs[:, [output_index]]
            codes = np.ravel(output.toarray() if hasattr(output, "toarray") else output).astype(
                float
            )
            default = 0.0 if is_closed else codes[-1]
            table = {
                values[index]: convert_value(feature, codes[index])
                for index in np.flatnonzero(codes[: len(values)] != default)
            }
            encoded.append(feature.encode(table, convert_value(feature, default)))
    return encoded


def _transform_categories(encoder: Any, is_closed: bool) -> Any:
    """Encode each column's i-th category in row i and, unless `is_closed`, an unknown one last."""
    row_count, columns = max(map(len, encoder.categories_)), []
    for categories in encoder.categories_:
        cells = list(islice(cycle(categories.tolist()), row_count))
        if not is_closed:
            is_numeric = categories.dtype.kind in "biuf"
            numbers = np.nan_to_num(categories.astype(float)) if is_numeric else None
            cells.append("\0unknown" if numbers is None else 2 * abs(numbers).max() + 2)
        columns.append(pd.Series(cells, dtype=object if categories.dtype.kind in "OUS" else None))
    frame = pd.concat(columns, axis=1, keys=getattr(encoder, "feature_names_in_", None))
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        outputs = encoder.transform(frame)
    return outputs.tocsc() if hasattr(outputs, "tocsc") else np.asarray(outputs)


def _trace_column_transformer(step: Any, features: Sequence[Feature]) -> FeatureMatrix:
    if step.transformer_weights:
        raise Id3genError("a ColumnTransformer with transformer_weights is not supported.")
    outputs = []
    for name, child, _ in step.transformers_:
        inputs = [features[index] for index in step._transformer_to_input_indices[name]]
        if inputs and child != "drop":
            outputs += trace_step(child, FeatureMatrix(inputs)).features
    return FeatureMatrix(outputs, step.sparse_output_)


def _trace_imputer(imputer: Any, features: Sequence[Feature]) -> list[Feature]:
    outputs = []
    for feature, statistic in zip(features, imputer.statistics_, strict=True):
        placeholder = _get_placeholder(imputer, feature)
        # The imputer drops a column that had no values.
        if imputer.keep_empty_features or not pd.isna(statistic):
            value = convert_value(feature, np.array([statistic]).astype(imputer._fill_dtype)[0])
            outputs.append(feature.replace_value(placeholder, value))
    return outputs + (
        _trace_indicator(imputer.indicator_, features) if imputer.add_indicator else []
    )


def _trace_indicator(indicator: Any, features: Sequence[Feature]) -> list[Feature]:
    outputs, indexes = [], set(indicator.features_.tolist())
    for index, feature in enumerate(features):
        placeholder = _get_placeholder(indicator, feature)
        if index in indexes:
            outputs.append(feature.encode({placeholder: 1.0}, 0.0))
        elif indicator.error_on_new:
            feature.reject_missing()
    return outputs


def _get_placeholder(step: Any, feature: Feature) -> OptionalValue:
    """Return the `missing_values` of `step`. If that is a value, the step rejects NaN."""
    if pd.isna(step.missing_values):
        return None
    if (placeholder := convert_value(feature, step.missing_values)) is not None:
        feature.reject_missing()
    return placeholder
