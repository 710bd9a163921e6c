"""Replace the codes of a SAS, SPSS or Stata variable with their value labels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from id3gen.tables.arrow_arrays import ArrowArray, format_cell, from_texts, is_text
from id3gen.tables.options import ReadOptions
from id3gen.tables.ordinal_levels import Levels, normalize_declared_levels
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT
from id3gen.tables.value_forms import is_identifying_text

type ValueLabels = Mapping[Any, str]

_MIN_LABELED_FRACTION = 0.75


def disambiguate_labels(labels: ValueLabels) -> ValueLabels:
    """Append the code to each label that several codes share, so that they stay distinct."""
    counts = Counter(labels.values())
    return {
        code: label if counts[label] == 1 else f"{label} ({format_cell(code)})"
        for code, label in labels.items()
        if label.strip()
    }


def are_codes(values: ArrowArray, labels: ValueLabels) -> bool:
    """Return whether `values` are categories, and not quantities of which a few have a label."""
    if is_text(values):
        return True
    distinct_values = pc.unique(values.drop_null())
    if _MIN_LABELED_FRACTION * len(distinct_values) > len(labels):
        return False
    labeled_count = sum(value in labels for value in distinct_values.to_pylist())
    return labeled_count >= _MIN_LABELED_FRACTION * len(distinct_values)


def apply_labels(values: ArrowArray, labels: ValueLabels) -> ArrowArray:
    """Return `values` as a categorical. A code with no label is its own text."""
    encoded = pc.dictionary_encode(values)
    codes = encoded.dictionary.to_pylist()
    # A label may equal the text of a code that has none.
    texts = pc.dictionary_encode(
        from_texts(labels.get(code) or format_cell(code) for code in codes)
    )
    return pa.DictionaryArray.from_arrays(texts.indices.take(encoded.indices), texts.dictionary)


def list_ordinal_levels(values: ArrowArray, labels: ValueLabels, options: ReadOptions) -> Levels:
    """Return the labels in the order of their codes, or () if they are not a scale.

    The rules list every level, so many or identifying labels are treated as ordinary text.
    """
    codes = sorted({*labels, *pc.unique(values.drop_null()).to_pylist()})
    levels = normalize_declared_levels(labels.get(code, code) for code in codes)
    is_scale = len(levels) <= MAX_UNPOOLED_VALUE_COUNT and not any(
        is_identifying_text(level, options) for level in levels
    )
    return levels if is_scale else ()
