"""Estimate the bytes that a point rule takes in a rule file, so that a bag stays readable."""

import json
from collections.abc import Callable, Sequence
from functools import cache

from id3gen.learn.binning import BinLayout, BinMask, NodePath
from id3gen.rules.ruleset import Label
from id3gen.rules.value_sets import Categories

_BYTES_PER_RULE = 120
_BYTES_PER_CLASS = 14
_BYTES_PER_TEST = 60
_BYTES_PER_POINT = 60


def create_byte_estimator(layout: BinLayout, classes: Sequence[Label]) -> Callable[[NodePath], int]:
    """Return a function from a rule's path to its size in text or JSON, whichever is larger."""
    class_bytes = sum(_BYTES_PER_CLASS + 2 * len(json.dumps(label)) for label in classes)

    @cache
    def estimate_test_bytes(column_index: int, mask: BinMask) -> int:
        bins = layout.columns[column_index]
        byte_count = _BYTES_PER_TEST + len(json.dumps(bins.profile.name))
        if bins.is_nominal:
            return byte_count + _BYTES_PER_POINT * mask.bit_count()
        if bins.profile.data_type != "text":
            return byte_count
        values, column = bins.build_value_set(mask), bins.column
        assert isinstance(values, Categories)
        members = values.members
        if values.negated and column.unseen_as in members:  # `declare_columns` lists the others.
            members = frozenset(column.categories) - members
        return byte_count + len(json.dumps(list(members)))

    def estimate_rule_bytes(path: NodePath) -> int:
        test_bytes = sum(estimate_test_bytes(index, mask) for index, mask in path.items())
        return _BYTES_PER_RULE + class_bytes + test_bytes

    return estimate_rule_bytes
