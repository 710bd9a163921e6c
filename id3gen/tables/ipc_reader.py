"""Read Feather files, and Arrow IPC files and streams."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.ipc
lazy import pyarrow.feather

from id3gen.base.errors import Id3genError
from id3gen.tables.file_formats import read_prefix
from id3gen.tables.limits import MAX_COLUMNS, ExpansionLimit, check_limit
from id3gen.tables.schema_readers import build_arrow_table
from id3gen.tables.table import Table


def open_arrow_ipc(path: Path, limit: ExpansionLimit) -> Table:
    with _open_record_batches(path, limit.source) as (schema, _):
        check_limit(limit.source, len(schema.names), "columns", MAX_COLUMNS)

    def read_record_batches(field_indexes: Sequence[int]) -> Iterator[Any]:
        byte_count = 0
        with _open_record_batches(path, limit.source) as (_, record_batches):
            for record_batch in record_batches:
                byte_count += record_batch.get_total_buffer_size()
                limit.check_size(byte_count)
                selected_batch = record_batch.select(field_indexes)
                selected_batch.validate(full=True)
                yield selected_batch

    return build_arrow_table(limit.source, schema, read_record_batches)


@contextmanager
def _open_record_batches(path: Path, source: str) -> Iterator[tuple[Any, Iterator[Any]]]:
    """Yield the schema, and an iterator that reads the record batches."""
    prefix = read_prefix(path)
    try:
        with pa.OSFile(str(path)) as file:
            if prefix.startswith(b"FEA1"):
                with warnings.catch_warnings(action="ignore"):  # Arrow deprecates Feather 1.
                    table = pyarrow.feather.read_table(file)
                yield table.schema, iter(table.to_batches())
            elif prefix.startswith(b"ARROW1"):
                reader = pa.ipc.open_file(file)
                yield reader.schema, map(reader.get_batch, range(reader.num_record_batches))
            else:
                reader = pa.ipc.open_stream(file)
                yield reader.schema, iter(reader)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise Id3genError(f"{source} is not a readable Arrow file: {error}") from None
