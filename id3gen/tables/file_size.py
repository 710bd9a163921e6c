"""Decide whether a file is too large to load into memory."""

from pathlib import Path
from typing import Any

lazy import pyarrow.parquet

from id3gen.tables.file_formats import COMPRESSION_SUFFIXES

MAX_IN_MEMORY_PARQUET_CELLS = 100_000_000
MAX_IN_MEMORY_TEXT_BYTES = 2**30
_ESTIMATED_COMPRESSION_RATIO = 4


def is_large_file(path: Path) -> bool:
    """Return whether `path` exceeds the size that training loads into memory."""
    if not path.is_file():
        return False
    if metadata := read_parquet_metadata(path):
        return bool(metadata.num_rows * metadata.num_columns > MAX_IN_MEMORY_PARQUET_CELLS)
    is_compressed = path.suffix.lower() in (*COMPRESSION_SUFFIXES, ".zsav")
    compression_ratio = _ESTIMATED_COMPRESSION_RATIO if is_compressed else 1
    return path.stat().st_size * compression_ratio > MAX_IN_MEMORY_TEXT_BYTES


def read_parquet_metadata(path: Path) -> Any:
    """Return the footer metadata of `path`, or None if it is not a valid Parquet file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(4) != b"PAR1":
            return None
    try:
        return pyarrow.parquet.read_metadata(path)
    except pyarrow.ArrowException, OSError:
        return None
