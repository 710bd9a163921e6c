"""Convert between Arrow arrays, NumPy arrays and Python values.

Arrow's `array`, `scalar` and `to_numpy` import pandas, which takes longer than reading a small
file. The functions here use Arrow buffers directly wherever they can.
"""

import datetime
import json
import math
import re
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError

type ArrowArray = Any
"""A `pa.Array` or a `pa.ChunkedArray`."""
type BoolArray = NDArray[np.bool_]

TEXT_TYPE = pa.large_string()
MAX_EXACT_INTEGER = 2**53
MAX_PYTHON_MATCH_COUNT = 200
"""Arrow compiles a pattern on each call, so Python is faster for up to this many texts."""
_SHORT_ASCII_PATTERN = re.compile("[ -~]{0,40}")
"""On such a text, Python's `re` agrees with Arrow's RE2, and cannot backtrack for long."""


def is_text(array: ArrowArray) -> bool:
    return array.type in (pa.string(), TEXT_TYPE)


def is_numeric(array: ArrowArray) -> bool:
    arrow_type = array.type
    return bool(
        pa.types.is_integer(arrow_type)
        or pa.types.is_floating(arrow_type)
        or pa.types.is_decimal(arrow_type)
    )


def get_chunks(array: ArrowArray) -> list[ArrowArray]:
    return list(array.chunks) if isinstance(array, pa.ChunkedArray) else [array]


def combine_chunks(array: ArrowArray) -> ArrowArray:
    chunks = get_chunks(array) or [pa.nulls(0, array.type)]
    return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)


def to_numpy(array: ArrowArray, dtype: type[np.generic], fill_value: float = 0) -> NDArray[Any]:
    """Return `array` as `dtype`, with `fill_value` for each null.

    The result may share memory with `array`, and is then read-only.
    """
    if array.type != (arrow_type := pa.from_numpy_dtype(dtype)):
        array = pc.cast(array, arrow_type, safe=False)
    array = combine_chunks(array)
    if not len(array):
        return np.empty(0, dtype)
    byte_offset = array.offset * np.dtype(dtype).itemsize
    data_buffer = memoryview(array.buffers()[1]).toreadonly()
    values = np.frombuffer(data_buffer, dtype, len(array), byte_offset)
    if not array.null_count:
        return values
    return np.where(to_bool_array(array.is_null()), dtype(fill_value), values)


def to_bool_array(array: ArrowArray) -> BoolArray:
    """Return the boolean `array` as a NumPy array, with False for each null."""
    array = combine_chunks(array)
    if not len(array):
        return np.zeros(0, bool)
    # The validity bitmap, if there is one, and then the data bitmap.
    bitmaps = [np.frombuffer(buffer, np.uint8) for buffer in array.buffers() if buffer is not None]
    start, stop = array.offset, array.offset + len(array)
    masks = [np.unpackbits(bitmap, count=stop, bitorder="little")[start:] for bitmap in bitmaps]
    return (masks[0] & masks[-1]).view(bool)


def from_numpy(values: NDArray[Any], is_missing: BoolArray | None = None) -> ArrowArray:
    def pack_bitmap(mask: BoolArray) -> Any:
        return pa.py_buffer(np.packbits(mask, bitorder="little"))

    if values.dtype == bool:
        data_buffer = pack_bitmap(values)
    else:
        data_buffer = pa.py_buffer(np.ascontiguousarray(values))
    validity_buffer = None if is_missing is None else pack_bitmap(~is_missing)
    arrow_type = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(arrow_type, len(values), [validity_buffer, data_buffer])


def from_texts(texts: Iterable[str]) -> ArrowArray:
    encoded_texts = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded_texts)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded_texts))]
    return pa.Array.from_buffers(TEXT_TYPE, len(encoded_texts), buffers)


def get_text_bytes(chunk: ArrowArray) -> bytes:
    """Return the concatenated UTF-8 bytes of the strings in `chunk`, an unchunked array."""
    if not len(chunk):
        return b""
    _, offset_buffer, data_buffer = chunk.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64 if chunk.type == TEXT_TYPE else np.int32)
    start, stop = offsets[chunk.offset], offsets[chunk.offset + len(chunk)]
    return bytes(memoryview(data_buffer or b"")[start:stop])


def match_regex(texts: ArrowArray, pattern: str) -> BoolArray:
    """Return which `texts` contain a match of `pattern`, which both `re` and RE2 must accept."""
    if len(texts) <= MAX_PYTHON_MATCH_COUNT and is_text(texts) and not texts.null_count:
        strings = texts.to_pylist()
        if all(map(_SHORT_ASCII_PATTERN.fullmatch, strings)):
            return np.fromiter(map(bool, map(re.compile(pattern).search, strings)), bool)
    return to_bool_array(pc.match_substring_regex(texts, pattern))


def format_cell(value: object) -> str:
    """Return `value` as a text column stores it: "1" for 1 and 1.0, and "" for None and NaN."""
    match value:
        case str():
            return value
        case bool() | np.bool_():
            return "true" if value else "false"
        case np.ndarray():
            return format_cell(value.tolist())
        case _ if value is None or (isinstance(value, Hashable) and value != value):
            return ""
        case Integral():
            return str(value)
        case float() | np.floating() | Decimal() if math.isfinite(value):
            if value == int(value):
                return str(int(value))
            return f"{value:f}".rstrip("0") if isinstance(value, Decimal) else repr(float(value))
        case datetime.datetime():
            return value.isoformat(" ").removesuffix(" 00:00:00")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
        case bytes():
            return value.decode(errors="replace")
        case _:
            return str(value)


def to_python_values(values: ArrowArray, source: str, name: str) -> list[Any]:
    """Return `values` as a list. An error names `source` and the column `name`."""
    try:
        return list(values.to_pylist())
    except OverflowError:
        raise Id3genError(
            f"{source}, column {name!r}: a date is outside the years 1 to 9999. Correct it."
        ) from None


def from_values(values: Sequence[Any], python_types: set[type] | None = None) -> ArrowArray:
    """Return `values` as a typed array, or as text, like a CSV column, if their types are mixed.

    `python_types` defaults to the types that occur in `values`.
    """
    python_types = (set(map(type, values)) if python_types is None else python_types) - {type(None)}
    # As text, 26.691 would be ambiguous.
    if any(issubclass(item, np.floating) for item in python_types):
        return from_values(
            [float(item) if isinstance(item, np.floating) else item for item in values]
        )
    if python_types and python_types <= {
        Decimal,
        float,
        int,
        bool,
        datetime.date,
        datetime.datetime,
    }:
        for accepted_types, arrow_type in (
            ({int}, pa.int64()),
            ({int, float}, pa.float64()),
            ({int, Decimal}, None),
            ({bool}, pa.bool_()),
            ({datetime.date}, pa.date32()),
            ({datetime.datetime}, None),
        ):
            try:
                if python_types <= accepted_types:
                    return pa.array(values, arrow_type)
            except pa.ArrowException, OverflowError:
                break  # An integer is too large for `arrow_type` to represent exactly.
    texts = [
        None if value is None else format_cell(value).encode(errors="replace") for value in values
    ]
    return pa.array(texts, TEXT_TYPE)
