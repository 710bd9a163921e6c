"""Recognize a model object or file, and pass it to the reader for its library."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

lazy from sklearn.exceptions import NotFittedError
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.utils.validation import check_is_fitted

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.file_io import decode_unicode
from id3gen.importers.features import Feature, create_input_features
from id3gen.importers.lightgbm_files import LightgbmFile, parse_model_dump, parse_model_text
from id3gen.importers.lightgbm_trees import convert_lightgbm_file
from id3gen.importers.options import ImportOptions
from id3gen.importers.tree_model import TreeModel
from id3gen.importers.xgboost_trees import convert_xgboost_learner
lazy from id3gen.importers.sklearn_steps import FeatureMatrix, trace_step
lazy from id3gen.importers.sklearn_trees import ESTIMATOR_TYPES, read_estimator

_PICKLE_SUFFIXES = ".pkl", ".pickle", ".joblib"
_PICKLE_PATTERN = re.compile(rb"\x80[\x02-\x05]|ccopy_?reg\n")
_UBJSON_PATTERN = re.compile(rb"\{[LlIiU]|binf")
_WRAPPER_NAMES = "lightgbm.LGBMClassifier", "xgboost.XGBClassifier", "xgboost.XGBRFClassifier"


def read_model_file(path: Path, options: ImportOptions) -> TreeModel:
    content = path.read_bytes()
    if _PICKLE_PATTERN.match(content) or not set(path.suffixes).isdisjoint(_PICKLE_SUFFIXES):
        raise Id3genError(
            f"{path} is a pickle, and id3gen loads none, because loading one can run any code. "
            "If you trust it, load it in Python and call id3gen.from_model(model)."
        )
    if _UBJSON_PATTERN.match(content):
        raise Id3genError(
            f"{path} is in a binary format of XGBoost. "
            "Save it as JSON: model.save_model('model.json')."
        )
    text = decode_unicode(content, path).lstrip()
    if text.startswith("tree"):
        return _convert_lightgbm_booster(parse_model_text(text), options)
    document = json.loads(text) if text.startswith("{") else {}
    if "tree_info" in document:
        return _convert_lightgbm_booster(parse_model_dump(document), options)
    if "learner" in document:
        # The scikit-learn wrapper marks its files, and predicts with the best iteration.
        is_wrapped = "scikit_learn" in document["learner"]["attributes"]
        return _convert_xgboost_booster(document["learner"], options, is_wrapped)
    raise Id3genError(
        f"{path} is not a model file. Expected the output of LightGBM's save_model or dump_model, "
        "or of XGBoost's save_model with a name that ends in .json."
    )


@contextmanager
def report_malformed_file(path: Path) -> Iterator[None]:
    """Convert the exceptions that a truncated or edited model file causes."""
    try:
        yield
    except Id3genError:
        raise
    except (
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        reason = f"{type(error).__name__}: {str(error)[:200]}"
        raise Id3genError(f"{path} is not a complete, valid model file ({reason}).") from None


def read_model_object(model: Any, options: ImportOptions) -> TreeModel:
    match _get_type_name(model):
        case "lightgbm.Booster":
            return _convert_lightgbm_booster(parse_model_text(model.model_to_string()), options)
        case "xgboost.Booster":
            return _convert_xgboost_booster(_get_learner(model), options, is_wrapped=False)
    if not hasattr(model, "__sklearn_tags__"):
        raise _build_type_error(model)
    steps, estimator = [], model
    while type(estimator) is Pipeline:
        *prefix, estimator = (step for _, step in estimator.steps)
        steps += prefix
    if type(estimator) not in ESTIMATOR_TYPES and _get_type_name(estimator) not in _WRAPPER_NAMES:
        raise _build_type_error(estimator)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise Id3genError(f"the {type(estimator).__name__} is not fitted.") from None
    first_step = next(step for step in [*steps, estimator] if hasattr(step, "n_features_in_"))
    names = list(getattr(first_step, "feature_names_in_", ()))
    matrix = FeatureMatrix(_create_inputs(names, first_step.n_features_in_, options))
    for step in steps:
        matrix = trace_step(step, matrix)
    if type(estimator) in ESTIMATOR_TYPES:
        return read_estimator(estimator, matrix)
    return replace(_read_wrapper(estimator, matrix, options), classes=estimator.classes_.tolist())


def check_scaled_dtypes(model: TreeModel, data: Any) -> None:
    """A scaler rounds in the type of its input, which StandardScaler does not record."""
    for feature in model.features if data is not None else ():
        dtype = data.dtypes.iloc[feature.column.index]
        if feature.scaling and dtype.kind == "f" and dtype.itemsize < 8:
            raise Id3genError(
                f"a scaler on the {dtype} column {feature.column.name!r} is not supported. "
                "Convert the table to float64, and fit the model again."
            )


def _read_wrapper(estimator: Any, matrix: FeatureMatrix, options: ImportOptions) -> TreeModel:
    if _get_type_name(estimator).startswith("lightgbm"):
        file = parse_model_text(estimator.booster_.model_to_string())
        return convert_lightgbm_file(
            file, matrix.features, options.category_columns, matrix.is_sparse
        )
    learner = _get_learner(estimator.get_booster())
    missing_number = math.nan if estimator.missing is None else estimator.missing
    return convert_xgboost_learner(learner, matrix.features, True, missing_number, matrix.is_sparse)


def _convert_lightgbm_booster(file: LightgbmFile, options: ImportOptions) -> TreeModel:
    inputs = _create_inputs(file.feature_names, len(file.feature_names), options)
    return convert_lightgbm_file(file, inputs, options.category_columns)


def _convert_xgboost_booster(
    learner: dict[str, Any], options: ImportOptions, is_wrapped: bool
) -> TreeModel:
    column_count = int(learner["learner_model_param"]["num_feature"])
    inputs = _create_inputs(learner["feature_names"], column_count, options)
    return convert_xgboost_learner(learner, inputs, is_wrapped)


def _get_learner(booster: Any) -> Any:
    return json.loads(booster.save_raw("json"))["learner"]


def _create_inputs(
    model_names: Sequence[str], column_count: int, options: ImportOptions
) -> list[Feature]:
    names = list(map(str, options.columns or model_names)) or [
        f"x{index}" for index in range(column_count)
    ]
    if len(names) != column_count or len(set(names)) != column_count:
        raise Id3genError(
            f"the model has {column_count} inputs, but got {len(set(names))} distinct names. "
            "--column, or data in from_model, must have each input once, and not the target."
        )
    for name in (*options.boolean_columns, *options.category_columns):
        if name not in names:
            raise Id3genError(f"the model has no input {name!r}. {suggest_names(name, names)}")
    features = create_input_features(names)
    for feature in features:
        feature.column.is_boolean = feature.column.name in options.boolean_columns
    return features


def _get_type_name(model: object) -> str:
    """Return a name such as xgboost.Booster, which identifies a type with no import."""
    return f"{type(model).__module__.partition('.')[0]}.{type(model).__name__}"


def _build_type_error(model: object) -> Id3genError:
    return Id3genError(
        f"a model of type {type(model).__name__} is not supported. The supported models are "
        "scikit-learn's decision tree, random forest, extra trees, gradient boosting and histogram "
        "gradient boosting classifiers, and the classifiers and boosters of LightGBM and XGBoost."
    )
