"""Convert a parsed LightGBM model to a `TreeModel`."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.importers.features import Feature, encode_category_codes
from id3gen.importers.lightgbm_files import FeatureInfo, LightgbmFile, LightgbmSplit
from id3gen.importers.thresholds import select_at_most, select_below, select_codes
from id3gen.importers.tree_model import Leaf, Split, TreeModel, build_boosted_leaf
from id3gen.rules.value_sets import Ranges

_OBJECTIVES = "binary", "cross_entropy", "multiclass"
_ZERO_BOUND = 1.0000000180025095e-35
"""In a dense matrix, or with zero_as_missing, a value of at most this magnitude is 0."""
_ZEROS = select_at_most(_ZERO_BOUND) - select_below(-_ZERO_BOUND)


def convert_lightgbm_file(
    file: LightgbmFile,
    inputs: Sequence[Feature],
    category_columns: Sequence[str],
    is_sparse: bool = False,
) -> TreeModel:
    objective, *parameters = file.objective.split()
    if objective not in _OBJECTIVES:
        raise Id3genError(
            f"the LightGBM objective {objective!r} is not supported. "
            f"The supported objectives are {format_list(_OBJECTIVES)}."
        )
    features, output_count = list(inputs), file.output_count
    category_indexes = _find_category_indexes(file, inputs, category_columns)
    for index, categories in zip(category_indexes, file.pandas_categories, strict=True):
        features[index] = encode_category_codes(features[index], categories, is_closed=False)
    factor = float(dict(item.split(":") for item in parameters).get("sigmoid", 1))
    if file.averages_trees:
        factor *= output_count / len(file.trees)

    def convert_node(node: LightgbmSplit | float, tree_index: int) -> Split | Leaf:
        if isinstance(node, float):
            return build_boosted_leaf(node * factor, tree_index % output_count, output_count)
        left_values = _select_left_values(
            node.threshold, node.missing_type, node.is_default_left, is_sparse
        )
        feature = features[node.feature_index]
        if node.missing_type != "NaN" and feature.is_identity and not feature.overrides:
            feature.column.imputed_value = 0.0
        return Split(node.feature_index, left_values, node.left_index, node.right_index)

    trees = [[convert_node(node, index) for node in tree] for index, tree in enumerate(file.trees)]
    class_count = max(output_count, 2)
    return TreeModel(
        "boosted", "LightGBM model", range(class_count), features, trees, [0.0] * class_count
    )


@lru_cache(maxsize=2**14)
def _select_left_values(
    threshold: float | tuple[int, ...], missing_type: str, is_default_left: bool, is_sparse: bool
) -> Ranges:
    if isinstance(threshold, tuple):
        # The value is truncated toward 0, and a missing value goes right.
        values = select_codes(threshold, select_below)
        return values | (select_below(0.0) - select_at_most(-1.0)) if 0 in threshold else values
    is_zero_left = is_default_left if missing_type == "Zero" else threshold >= 0
    values = select_at_most(threshold)
    if missing_type == "Zero" or not is_sparse:
        values = values | _ZEROS if is_zero_left else values - _ZEROS
    return values.with_missing(is_default_left if missing_type == "NaN" else is_zero_left)


def _find_category_indexes(
    file: LightgbmFile, inputs: Sequence[Feature], category_columns: Sequence[str]
) -> list[int]:
    """Return the index of the feature that each list of `file.pandas_categories` belongs to."""
    infos, category_lists = file.feature_infos, file.pandas_categories
    if not category_lists:
        return []

    def match_in_order(indexes: Iterable[int], lists: Iterable[list[Any]]) -> list[int | None]:
        remaining = iter(indexes)
        return [
            next(
                (index for index in remaining if _could_hold_codes(infos[index], len(items))), None
            )
            for items in lists
        ]

    if category_columns:
        indexes = [
            index
            for index, feature in enumerate(inputs)
            if feature.column.name in category_columns and feature.is_identity
        ]
    else:
        indexes = [index for index, info in enumerate(infos) if info.is_categorical]
    if len(indexes) == len(category_lists) and None not in match_in_order(indexes, category_lists):
        return indexes
    # An ordered category is a numeric feature, and a constant one has no type.
    first = match_in_order(range(len(infos)), category_lists)
    last = match_in_order(reversed(range(len(infos))), reversed(category_lists))[::-1]
    if not category_columns and first == last and None not in first:
        return [index for index in first if index is not None]
    raise Id3genError(
        f"the model has the categories of {len(category_lists)} pandas columns, but not their "
        "names. Name each with --category-column, or pass the training DataFrame to from_model."
    )


def _could_hold_codes(info: FeatureInfo, category_count: int) -> bool:
    return all(float(value).is_integer() and -1 <= value < category_count for value in info.values)
