"""Open an in-memory table: a pandas, Polars or Arrow frame, or Python records."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd

from id3gen.base.errors import Id3genError
from id3gen.tables.arrow_arrays import TEXT_TYPE, ArrowArray, from_numpy, from_values
from id3gen.tables.ordinal_levels import (
    is_ordered_dictionary,
    normalize_declared_levels,
    read_dictionary_levels,
)
from id3gen.tables.table import Batch, Table
from id3gen.tables.text_normalization import fold_text

_FRAME_SOURCE = "the table"


def is_pandas(data: object) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_polars(data: object) -> bool:
    return type(data).__module__.startswith("polars.")


def list_numeric_categoricals(data: Any) -> list[str]:
    """Return the names of a pandas frame's `category` columns whose categories are numbers."""
    return [
        str(name).strip()
        for name, dtype in (data.dtypes.items() if is_pandas(data) else ())
        if dtype.name == "category" and dtype.categories.dtype.kind in "iuf"
    ]


def list_index_names(data: Any, target: str) -> list[str]:
    """Return the names of a pandas frame's index levels that could become further columns."""
    if not is_pandas(data) or data.columns.nlevels > 1:
        return []
    names = [name for name in data.index.names if isinstance(name, str)]
    name_counts = Counter(fold_text(str(name)) for name in (*names, *data.columns, target))
    return [name for name in names if name_counts[fold_text(name)] == 1]


def open_frame(data: Any) -> Table:
    if isinstance(data, Mapping | list):
        try:
            data = pd.DataFrame(data, dtype=object)
        except ValueError as error:
            raise Id3genError(f"the columns do not form a table: {error}.") from None
    if is_pandas(data):
        names = list(map(str, data.columns))
        table = build_memory_table(
            _FRAME_SOURCE, names, lambda index: _convert_series(data.iloc[:, index]), len(data)
        )
        levels = {
            index: normalize_declared_levels(dtype.categories)
            for index, dtype in enumerate(data.dtypes)
            if getattr(dtype, "ordered", False)
        }
        return replace(table, declared_levels=levels)
    if hasattr(type(data), "collect"):  # A lazy frame.
        data = data.collect()
    is_arrow_stream = hasattr(type(data), "__arrow_c_stream__")
    if not is_arrow_stream or (hasattr(data, "shape") and len(data.shape) != 2):
        raise Id3genError(
            f"expected a file name or a pandas, Polars or Arrow frame, not {type(data).__name__}."
        )
    arrow_table = pa.table(data)
    table = build_memory_table(
        _FRAME_SOURCE, arrow_table.column_names, arrow_table.column, arrow_table.num_rows
    )
    levels = {
        index: read_dictionary_levels(values)
        for index, values in enumerate(arrow_table.columns)
        if is_ordered_dictionary(values.type)
    }
    return replace(table, declared_levels=levels)


def build_memory_table(
    source: str, names: Sequence[str], get_column: Callable[[int], ArrowArray], row_count: int
) -> Table:
    def read_batches(column_indexes: Sequence[int]) -> Iterator[Batch]:
        columns = [normalize_arrow_type(get_column(index)) for index in column_indexes]
        yield Batch(columns, range(1, row_count + 1))

    return Table(source, tuple(names), tuple(names), read_batches, has_types=True)


def normalize_arrow_type(values: ArrowArray) -> ArrowArray:
    """Cast `values` to a type that Arrow can filter and dictionary-encode."""
    arrow_type = values.type
    if isinstance(getattr(arrow_type, "value_type", arrow_type), pa.BaseExtensionType):
        return from_values(values.to_pylist(), {str})
    if arrow_type == pa.binary_view():
        return pc.cast(values, pa.large_binary())
    if arrow_type == pa.string_view() or pa.types.is_null(arrow_type):
        return pc.cast(values, TEXT_TYPE)
    if pa.types.is_dictionary(arrow_type) and arrow_type.value_type == pa.string_view():
        return pc.cast(values, pa.dictionary(pa.int32(), TEXT_TYPE))
    return pc.cast(values, pa.float32()) if arrow_type == pa.float16() else values


def _convert_series(series: Any) -> ArrowArray:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf" and series.dtype.isnative:
        return from_numpy(series.to_numpy())  # NaN is not converted to null, which avoids a copy.
    if str(getattr(series.dtype, "categories", series).dtype).startswith(("interval", "period")):
        return _convert_object_series(series)
    try:
        values = pa.array(series, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError, UnicodeError:
        values = None
    # Arrow gives mixed objects the type of the first one: a 1 after a date would become a date.
    if values is None or (series.dtype == object and not pa.types.is_string(values.type)):
        return _convert_object_series(series)
    return values


def _convert_object_series(series: Any) -> ArrowArray:
    return from_values(series.astype(object).where(series.notna(), None).tolist())
