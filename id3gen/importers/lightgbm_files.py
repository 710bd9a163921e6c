"""Parse the text and the JSON form of a LightGBM model into one structure."""

import json
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.importers.thresholds import list_set_bits

MISSING_TYPES = "None", "Zero", "NaN"


class LightgbmSplit(NamedTuple):
    feature_index: int
    threshold: float | tuple[int, ...]
    """For a categorical split, the codes that go left."""
    missing_type: str
    is_default_left: bool
    left_index: int
    right_index: int


class FeatureInfo(NamedTuple):
    is_categorical: bool
    values: list[float]
    """The codes, or the minimum and maximum, in the training rows. Empty for an unused feature."""


@dataclass(frozen=True)
class LightgbmFile:
    objective: str
    output_count: int
    averages_trees: bool
    feature_names: list[str]
    feature_infos: list[FeatureInfo]
    pandas_categories: list[list[Any]]
    """One list per input that had the category type. The file does not say which those were."""
    trees: list[list[LightgbmSplit | float]]


def parse_model_text(text: str) -> LightgbmFile:
    body, separator, footer = text.replace("\r\n", "\n").partition("\nend of trees")
    if not separator:
        raise ValueError("the line 'end of trees' is absent")
    header, *tree_sections = map(_parse_section, body.split("\nTree="))
    _, separator, categories_text = footer.rpartition("\npandas_categorical:")
    return LightgbmFile(
        header.get("objective", "custom"),
        int(header["num_tree_per_iteration"]),
        "average_output" in header,
        header["feature_names"].split(" "),
        list(map(_parse_feature_info, header["feature_infos"].split())),
        (json.loads(categories_text) if separator else None) or [],
        list(map(_parse_tree_section, tree_sections)),
    )


def parse_model_dump(dump: dict[str, Any]) -> LightgbmFile:
    def get_feature_info(name: str) -> FeatureInfo:
        if (info := dump["feature_infos"].get(name)) is None:
            return FeatureInfo(False, [])
        return FeatureInfo(
            bool(info["values"]), info["values"] or [info["min_value"], info["max_value"]]
        )

    return LightgbmFile(
        dump.get("objective", "custom"),
        dump["num_tree_per_iteration"],
        dump["average_output"],
        dump["feature_names"],
        list(map(get_feature_info, dump["feature_names"])),
        dump.get("pandas_categorical") or [],
        [_flatten_tree(tree["tree_structure"]) for tree in dump["tree_info"]],
    )


def _parse_section(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in text.split("\n"))}


def _parse_feature_info(text: str) -> FeatureInfo:
    if text == "none":
        return FeatureInfo(False, [])
    return FeatureInfo(text[0] != "[", list(map(float, text.strip("[]").split(":"))))


def _parse_tree_section(section: dict[str, str]) -> list[LightgbmSplit | float]:
    """Return the splits, then the leaves."""

    def parse_integers(key: str) -> list[int]:
        return list(map(int, section.get(key, "").split()))

    _check_constant_leaves(section.get("is_linear") == "1")
    words, thresholds = parse_integers("cat_threshold"), section.get("threshold", "").split()
    bitsets = [words[start:stop] for start, stop in pairwise(parse_integers("cat_boundaries"))]
    keys = "split_feature", "decision_type", "left_child", "right_child"
    nodes: list[LightgbmSplit | float] = []
    for threshold, feature_index, flags, *children in zip(
        map(float, thresholds), *map(parse_integers, keys), strict=True
    ):
        left_index, right_index = (
            len(thresholds) + ~child if child < 0 else child for child in children
        )
        test = tuple(list_set_bits(bitsets[int(threshold)])) if flags & 1 else threshold
        missing_type = MISSING_TYPES[flags >> 2 & 3]
        nodes.append(
            LightgbmSplit(
                feature_index, test, missing_type, bool(flags & 2), left_index, right_index
            )
        )
    return [*nodes, *map(float, section["leaf_value"].split())]


def _flatten_tree(root: dict[str, Any]) -> list[LightgbmSplit | float]:
    queue = [root]
    nodes: list[LightgbmSplit | float] = []
    for node in queue:
        if "leaf_value" in node:
            _check_constant_leaves("leaf_const" in node)
            nodes.append(float(node["leaf_value"]))
            continue
        text = str(node["threshold"])
        nodes.append(
            LightgbmSplit(
                node["split_feature"],
                tuple(map(int, text.split("||"))) if node["decision_type"] == "==" else float(text),
                node["missing_type"],
                node["default_left"],
                len(queue),
                len(queue) + 1,
            )
        )
        queue += [node["left_child"], node["right_child"]]
    return nodes


def _check_constant_leaves(is_linear: bool) -> None:
    if is_linear:
        raise Id3genError(
            "LightGBM's linear_tree is not supported, because a rule adds a constant."
        )
