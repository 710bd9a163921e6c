"""Convert the JSON form of an XGBoost model to a `TreeModel`."""

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.importers.features import Feature, encode_category_codes
from id3gen.importers.thresholds import (
    ALL_NUMBERS,
    select_codes,
    select_float32_at_most,
    select_float32_below,
)
from id3gen.importers.tree_model import Leaf, Split, Tree, TreeModel, build_boosted_leaf
from id3gen.rules.value_sets import Ranges

_OBJECTIVES = "binary:logistic", "multi:softprob", "multi:softmax"
_MAX_DECIMALS = 9
"""XGBoost sums 32-bit floats, which have about 7 significant digits."""


def convert_xgboost_learner(
    learner: dict[str, Any],
    inputs: Sequence[Feature],
    stops_at_best_iteration: bool,
    missing_number: float = math.nan,
    is_sparse: bool = False,
) -> TreeModel:
    """XGBoost reads `missing_number` as missing, and also the zeros that a sparse matrix omits."""
    _check_supported(learner)
    booster, parameters = learner["gradient_booster"], learner["learner_model_param"]
    model = booster.get("gbtree", booster)["model"]
    output_count, tree_count = max(int(parameters["num_class"]), 1), len(model["trees"])
    features, messages = _encode_inputs(learner["feature_types"], model, inputs)
    if (best_iteration := learner["attributes"].get("best_iteration")) is not None:
        parallel_count = int(model["gbtree_model_param"]["num_parallel_tree"])
        best_count = (int(best_iteration) + 1) * output_count * parallel_count
        if stops_at_best_iteration:
            tree_count = best_count
        elif best_count < tree_count:
            messages.append(
                "All trees are imported, as Booster.predict uses them. To stop at the best "
                f"iteration, import booster[:{int(best_iteration) + 1}]."
            )
    missing_set = Ranges.from_points([0.0] * is_sparse)
    if not math.isnan(number := float(np.float32(missing_number))):
        missing_set |= select_float32_at_most(number) - select_float32_below(number)
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * tree_count
    trees = [
        _convert_tree(
            model["trees"][index],
            weights[index],
            model["tree_info"][index],
            output_count,
            missing_set,
        )
        for index in range(tree_count)
    ]
    scores = np.array(json.loads(parameters["base_score"]), np.float32)
    intercepts = np.broadcast_to(scores, output_count).tolist()
    if output_count == 1:
        intercepts = [0.0, math.log(intercepts[0] / (1 - intercepts[0]))]
    return TreeModel(
        "boosted",
        "XGBoost model",
        range(len(intercepts)),
        features,
        trees,
        intercepts,
        _MAX_DECIMALS,
        messages=messages,
    )


def _check_supported(learner: dict[str, Any]) -> None:
    if (objective := learner["objective"]["name"]) not in _OBJECTIVES:
        raise Id3genError(
            f"the XGBoost objective {objective!r} is not supported. "
            f"The supported objectives are {format_list(_OBJECTIVES)}."
        )
    if (booster := learner["gradient_booster"]["name"]) not in ("gbtree", "dart"):
        raise Id3genError(
            f"the XGBoost booster {booster!r} is not supported, because it has no trees."
        )
    if int(learner["learner_model_param"].get("num_target", 1)) > 1:
        raise Id3genError("an XGBoost model with several targets is not supported.")


def _encode_inputs(
    feature_types: Sequence[str], model: dict[str, Any], inputs: Sequence[Feature]
) -> tuple[list[Feature], list[str]]:
    features, coded_names = list(inputs), []
    encodings = model.get("cats", {}).get("enc")
    for index, feature_type in enumerate(feature_types):
        feature = features[index]
        if (
            feature_type == "c"
            and encodings
            and (categories := _decode_categories(encodings[index]))
        ):
            features[index] = encode_category_codes(feature, categories, is_closed=True)
        elif feature.is_identity and not feature.overrides:
            feature.column.is_boolean |= feature_type == "i"
            coded_names += [repr(feature.column.name)] * (feature_type == "c")
    if not coded_names:
        return features, []
    names = format_list(coded_names)
    return features, [
        f"The model has no category names for {names}, so the rules test their codes."
    ]


def _decode_categories(encoding: dict[str, Any]) -> list[Any]:
    if "offsets" not in encoding:
        return list(encoding["values"])
    # Files from before XGBoost 3.5 hold signed bytes under "values".
    byte_values = encoding["utf8_bytes" if "utf8_bytes" in encoding else "values"]
    content = bytes(value % 256 for value in byte_values)
    return [content[start:stop].decode() for start, stop in pairwise(encoding["offsets"])]


def _convert_tree(
    tree: dict[str, Any], weight: float, output_index: int, output_count: int, missing_set: Ranges
) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise Id3genError("XGBoost's multi_strategy 'multi_output_tree' is not supported.")
    segments = zip(
        tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True
    )
    right_codes = {
        index: tree["categories"][start : start + size] for index, start, size in segments
    }
    nodes: list[Split | Leaf] = []
    # JSON has the shortest decimal that rounds to each 32-bit float.
    for index, number in enumerate(np.array(tree["split_conditions"], np.float32).tolist()):
        if (left_index := tree["left_children"][index]) < 0:
            nodes.append(build_boosted_leaf(number * weight, output_index, output_count))
            continue
        if index in right_codes:
            values = ALL_NUMBERS - select_codes(right_codes[index], select_float32_below)
        else:
            values = select_float32_below(number)
        if is_default_left := bool(tree["default_left"][index]):
            values = (values | missing_set).with_missing(is_default_left)
        else:
            values -= missing_set
        nodes.append(
            Split(tree["split_indices"][index], values, left_index, tree["right_children"][index])
        )
    return nodes
