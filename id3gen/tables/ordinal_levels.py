"""Read the levels of an ordinal column, in ascending order, from a schema or from `--type`."""

import csv
from collections.abc import Iterable

import pyarrow as pa

from id3gen.base.errors import Id3genError
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.arrow_arrays import ArrowArray, format_cell, get_chunks

type Levels = tuple[str, ...]

MAX_DECLARED_LEVELS = 255
"""A schema type with more values than this is a dictionary encoding rather than a scale."""
_MIN_DECLARED_LEVELS = 3
"""The order of two values does not change how they are split."""


def is_ordered_dictionary(arrow_type: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(arrow_type) and arrow_type.ordered)


def read_dictionary_levels(values: ArrowArray) -> Levels:
    """Return the levels of an ordered dictionary array, including those that have no rows."""
    if not pa.types.is_dictionary(values.type):  # The reader decodes extension types.
        return ()
    dictionaries = (chunk.dictionary.to_pylist() for chunk in get_chunks(values))
    return normalize_declared_levels(value for values in dictionaries for value in values)


def normalize_declared_levels(values: Iterable[object]) -> Levels:
    """Return the levels that a schema declares, or () if they are too few or many for a scale."""
    texts = (normalize_text(format_cell(value)) for value in values)
    levels = tuple(dict.fromkeys(filter(None, texts)))
    return levels if _MIN_DECLARED_LEVELS <= len(levels) <= MAX_DECLARED_LEVELS else ()


def parse_levels(column_name: str, type_name: str) -> Levels:
    """Return the levels in a type such as `ordered:A,B,C`, or () for any other type."""
    keyword, _, level_list = type_name.partition(":")
    if keyword != "ordered":
        return ()
    texts = next(csv.reader([" ".join(level_list.splitlines())], skipinitialspace=True), [])
    levels = tuple(map(normalize_text, texts))
    if len(levels) < 2 or "" in levels or len(set(levels)) < len(levels):
        raise Id3genError(
            f"{type_name!r} is not a valid data type for {column_name!r}. List two or more "
            "distinct levels from lowest to highest, as in ordered:poor,fair,good."
        )
    return levels
