"""Find the special missing values of a SAS, SPSS or Stata variable, such as .A or a code 99."""

from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3gen.base.text_format import format_list
from id3gen.tables.arrow_arrays import TEXT_TYPE, ArrowArray, from_numpy, to_bool_array

type MissingValues = Set[str | float | None]
"""The distinct missing values of a variable. None is the system missing value."""


def mask_missing_values(
    cells: list[Any], name: str, metadata: Any
) -> tuple[ArrowArray, MissingValues]:
    """Return `cells` with a null for each missing value, and the distinct missing values.

    `cells` and `metadata` come from one pyreadstat call with `user_missing=True`.
    """
    missing_values: set[str | float | None] = set()
    tag_count = 0
    is_string = metadata.readstat_variable_types[name] == "string"
    if is_string:
        texts = pa.array(cells, TEXT_TYPE)
        values = pc.if_else(pc.equal(pc.binary_length(texts), 0), None, texts)
    else:
        # pyreadstat returns a tagged value of SAS or Stata, such as .A, as the string "A".
        if tags := metadata.missing_user_values.get(name):
            missing_values.update(tags)
            tag_count = sum(isinstance(cell, str) for cell in cells)
            cells = [None if isinstance(cell, str) else cell for cell in cells]
        values = pa.array(cells, pa.float64(), from_pandas=True)
    if values.null_count > tag_count:
        missing_values.add(None)
    if ranges := metadata.missing_ranges.get(name):  # SPSS
        is_missing = np.zeros(len(values), bool)
        for bounds in ranges:
            if isinstance(bounds["lo"], str) == is_string:
                is_in_range = pc.and_(
                    pc.greater_equal(values, bounds["lo"]), pc.less_equal(values, bounds["hi"])
                )
                is_missing |= to_bool_array(is_in_range.fill_null(False))
        missing_values.update(pc.unique(values.filter(from_numpy(is_missing))).to_pylist())
        values = pc.if_else(from_numpy(is_missing), None, values)
    return values, missing_values


def describe_merged_values(missing_values_by_name: Mapping[str, MissingValues]) -> str | None:
    """Return a summary line for the variables that have several distinct missing values."""
    descriptions = [
        f"{name!r} ({len(values):,} values)"
        for name, values in missing_values_by_name.items()
        if len(values) > 1
    ]
    if not descriptions:
        return None
    return (
        f"Merged the distinct missing values of {format_list(descriptions)}. To keep them "
        "apart, recode them as ordinary numbers, and declare those with --codes."
    )
