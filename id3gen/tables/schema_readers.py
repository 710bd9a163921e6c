"""Read the formats that define their column names and types: Parquet and JSON Lines."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet

from id3gen.base.errors import Id3genError
from id3gen.tables.arrow_arrays import MAX_EXACT_INTEGER, from_values
from id3gen.tables.frame_reader import normalize_arrow_type
from id3gen.tables.limits import MAX_COLUMNS, check_limit, iter_bounded_lines
from id3gen.tables.ordinal_levels import is_ordered_dictionary, read_dictionary_levels
from id3gen.tables.table import Batch, Table

CELLS_PER_BATCH = 2**19

_JSON_FORMAT_HINT = (
    'Each row must be an object such as {"Age": 19}, on its own line or in one array.'
)


def open_parquet(path: Path, source: str) -> Table:
    def build_read_error(error: Exception) -> Id3genError:
        return Id3genError(f"{source} is not a readable Parquet file: {error}")

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            schema = file.schema_arrow
    except (pa.ArrowException, OSError) as error:
        raise build_read_error(error) from None

    def read_record_batches(field_indexes: Sequence[int]) -> Iterator[Any]:
        names = [schema.names[index] for index in field_indexes]
        try:
            with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
                for record_batch in file.iter_batches(_get_batch_size(len(names)), columns=names):
                    record_batch.validate(full=True)
                    yield record_batch
        except (pa.ArrowException, OSError) as error:
            raise build_read_error(error) from None

    return build_arrow_table(source, schema, read_record_batches)


def _get_batch_size(column_count: int) -> int:
    return max(1_000, CELLS_PER_BATCH // column_count)


def build_arrow_table(
    source: str, schema: Any, read_record_batches: Callable[[Sequence[int]], Iterator[Any]]
) -> Table:
    """Build a table without a pandas index. `read_record_batches` takes indexes of `schema`."""
    field_indexes = [
        index for index, name in enumerate(schema.names) if not name.startswith("__index_level_")
    ]
    fields = [schema.field(index) for index in field_indexes]
    names = tuple(field.name for field in fields)

    def read_batches(column_indexes: Sequence[int]) -> Iterator[Batch]:
        batch_size, next_row_number = _get_batch_size(len(column_indexes)), 1
        for record_batch in read_record_batches([field_indexes[index] for index in column_indexes]):
            for offset in range(0, record_batch.num_rows, batch_size):
                rows = record_batch.slice(offset, batch_size)
                row_numbers = range(next_row_number, next_row_number + rows.num_rows)
                yield Batch(list(map(normalize_arrow_type, rows.columns)), row_numbers)
                next_row_number += rows.num_rows
        if next_row_number == 1:
            empty_columns = [pa.nulls(0, fields[index].type) for index in column_indexes]
            yield Batch(list(map(normalize_arrow_type, empty_columns)), range(0))

    levels = {
        index: read_dictionary_levels(next(read_batches([index])).columns[0])
        for index, field in enumerate(fields)
        if is_ordered_dictionary(field.type)
    }
    return Table(source, names, names, read_batches, has_types=True, declared_levels=levels)


def open_json_lines(path: Path, source: str) -> Table:
    """Scan the whole file for its schema first, because any line may add a key or a type."""
    types_by_name: dict[str, set[type]] = defaultdict(set)
    for _, record in _iter_json_records(path, source):
        for name, value in record.items():
            is_large_integer = type(value) is int and abs(value) > MAX_EXACT_INTEGER
            types_by_name[name].add(str if is_large_integer else type(value))
        check_limit(source, len(types_by_name), "columns", MAX_COLUMNS)
    names = tuple(types_by_name)

    def read_batches(column_indexes: Sequence[int]) -> Iterator[Batch]:
        records = _iter_json_records(path, source)
        requested_names = [names[index] for index in column_indexes]
        batch_size = max(100, CELLS_PER_BATCH // 4 // len(names))
        while numbered_records := list(islice(records, batch_size)):
            columns = [
                from_values(
                    [record.get(name) for _, record in numbered_records], types_by_name[name]
                )
                for name in requested_names
            ]
            yield Batch(columns, np.array([row_number for row_number, _ in numbered_records]))

    return Table(source, names, names, read_batches, has_types=True)


def _iter_json_records(path: Path, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for row_number, record in _iter_json_values(path, source):
        if not isinstance(record, dict):
            raise Id3genError(
                f"{source}, row {row_number}: this is not a JSON object. {_JSON_FORMAT_HINT}"
            )
        yield row_number, record


def _iter_json_values(path: Path, source: str) -> Iterator[tuple[int, Any]]:
    """Yield the row number and value of each line, or of each element of a top-level array."""

    def parse_json(text: str, first_line_number: int) -> Any:
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            line_number = first_line_number + getattr(error, "lineno", 1) - 1
            reason = getattr(error, "msg", "too deeply nested or too long")
            raise Id3genError(
                f"{source}, line {line_number}: invalid JSON ({reason}). {_JSON_FORMAT_HINT}"
            ) from None

    with path.open(encoding="utf-8-sig") as file:
        is_array = re.match(r"\s*\[\s*\{", file.read(100))
        file.seek(0)
        if is_array:
            yield from enumerate(parse_json(file.read(), 1), 1)
            return
        for line_number, line in iter_bounded_lines(file, source):
            if not line.isspace():
                yield line_number, parse_json(line.rstrip(), line_number)
