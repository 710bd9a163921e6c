"""Read the tree classifiers of scikit-learn."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.tree._utils import SPLIT_CATEGORICAL_HASH, SPLIT_NUMERIC, _py_mix_uint32
from sklearn.utils import get_tags

from id3gen.base.errors import Id3genError
from id3gen.importers.features import Feature
from id3gen.importers.sklearn_steps import FeatureMatrix, trace_encoder
from id3gen.importers.thresholds import list_set_bits, select_at_most, select_float32_at_most
from id3gen.importers.tree_model import Leaf, Split, Tree, TreeModel, build_boosted_leaf
from id3gen.rules.value_sets import Ranges

_SINGLE_TREES = DecisionTreeClassifier, ExtraTreeClassifier
_FORESTS = RandomForestClassifier, ExtraTreesClassifier
ESTIMATOR_TYPES = (
    *_SINGLE_TREES,
    *_FORESTS,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
)


def read_estimator(estimator: Any, matrix: FeatureMatrix) -> TreeModel:
    name = type(estimator).__name__
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise Id3genError(f"a {name} with several targets is not supported.")
    classes = estimator.classes_.tolist()
    if isinstance(estimator, HistGradientBoostingClassifier):
        return _read_histogram_boosting(estimator, matrix.features)
    features = _encode_native_categories(estimator, matrix.features)
    if matrix.is_sparse or not get_tags(estimator).input_tags.allow_nan:
        for feature in features:
            feature.reject_missing()
    if isinstance(estimator, GradientBoostingClassifier):
        return _read_gradient_boosting(estimator, features)
    if isinstance(estimator, _FORESTS):
        trees = [_read_tree(tree, lambda values, _: Leaf(values)) for tree in estimator.estimators_]
        return TreeModel("forest", name, classes, features, trees)
    return TreeModel("tree", name, classes, features, [_read_tree(estimator, _build_count_leaf)])


def _encode_native_categories(estimator: Any, features: list[Feature]) -> list[Feature]:
    """Apply the encoder that `categorical_features` adds to `estimator`, in the input order."""
    if (is_categorical := getattr(estimator, "is_categorical_", None)) is None:
        return features
    _, encoder, _ = estimator._preprocessor.transformers_[0]
    encoded = iter(trace_encoder(encoder, [features[i] for i in np.flatnonzero(is_categorical)]))
    return [
        next(encoded) if flag else feature
        for feature, flag in zip(features, is_categorical, strict=True)
    ]


def _build_count_leaf(fractions: Sequence[float], row_count: float) -> Leaf:
    counts = [fraction * row_count for fraction in fractions]
    is_integral = all(abs(count - round(count)) <= 1e-15 * row_count for count in counts)
    return Leaf([float(round(count)) for count in counts] if is_integral else counts)


def _read_tree(estimator: Any, build_leaf: Callable[[Sequence[float], float], Leaf]) -> Tree:
    """`build_leaf` takes a leaf's values and its weighted row count."""
    state = estimator.tree_.__getstate__()
    fields = {name: state["nodes"][name].tolist() for name in state["nodes"].dtype.names}
    nodes: list[Split | Leaf] = []
    for index, values in enumerate(state["values"][:, 0].tolist()):
        if (left_index := fields["left_child"][index]) < 0:
            nodes.append(build_leaf(values, fields["weighted_n_node_samples"][index]))
            continue
        feature_index, bitset = fields["feature"][index], fields["left_cat_bitset"][index]
        if (kind := fields["split_kind"][index]) == SPLIT_NUMERIC:
            left_values = select_float32_at_most(fields["threshold"][index])
        elif kind == SPLIT_CATEGORICAL_HASH:
            codes = range(estimator._categorical_counts[feature_index])
            left_values = Ranges.from_points(
                code for code in codes if _py_mix_uint32(bitset[0] ^ code) & 1
            )
        else:
            left_values = Ranges.from_points(list_set_bits(bitset))
        left_values = left_values.with_missing(bool(fields["missing_go_to_left"][index]))
        nodes.append(Split(feature_index, left_values, left_index, fields["right_child"][index]))
    return nodes


def _read_gradient_boosting(estimator: Any, features: list[Feature]) -> TreeModel:
    name, initial = type(estimator).__name__, estimator.init_
    if initial != "zero" and (type(initial) is not DummyClassifier or initial.strategy != "prior"):
        raise Id3genError(f"a {name} with init={initial!r} is not supported.")
    # The exponential loss fits half of the log-odds.
    factor = 2.0 if estimator.loss == "exponential" else 1.0
    output_count, rate = estimator.n_trees_per_iteration_, estimator.learning_rate * factor

    def read_stage_tree(output_index: int, tree: Any) -> Tree:
        return _read_tree(
            tree, lambda values, _: build_boosted_leaf(values[0] * rate, output_index, output_count)
        )

    intercepts = estimator._raw_predict_init(np.zeros((1, len(features)), np.float32))[0] * factor
    return TreeModel(
        "boosted",
        name,
        estimator.classes_.tolist(),
        features,
        [read_stage_tree(*item) for stage in estimator.estimators_ for item in enumerate(stage)],
        [0.0] * (output_count == 1) + intercepts.tolist(),
        predicts_last_class_on_tie=True,
    )


def _read_histogram_boosting(estimator: Any, inputs: list[Feature]) -> TreeModel:
    features = _encode_native_categories(estimator, inputs)
    if estimator.is_categorical_ is not None:
        # Its preprocessor moves the categorical features to the front.
        features = [features[i] for i in np.argsort(~estimator.is_categorical_, kind="stable")]
    output_count = estimator.n_trees_per_iteration_

    def read_predictor(output_index: int, predictor: Any) -> Tree:
        nodes: list[Split | Leaf] = []
        for row in predictor.nodes.tolist():
            node = dict(zip(predictor.nodes.dtype.names, row, strict=True))
            if node["is_leaf"]:
                nodes.append(build_boosted_leaf(node["value"], output_index, output_count))
                continue
            if node["is_categorical"]:
                bitset = predictor.raw_left_cat_bitsets[node["bitset_idx"]].tolist()
                left_values = Ranges.from_points(list_set_bits(bitset))
            else:
                left_values = select_at_most(node["num_threshold"])
            left_values = left_values.with_missing(bool(node["missing_go_to_left"]))
            nodes.append(Split(node["feature_idx"], left_values, node["left"], node["right"]))
        return nodes

    return TreeModel(
        "boosted",
        type(estimator).__name__,
        estimator.classes_.tolist(),
        features,
        [read_predictor(*item) for stage in estimator._predictors for item in enumerate(stage)],
        [0.0] * (output_count == 1) + estimator._baseline_prediction[0].tolist(),
    )
