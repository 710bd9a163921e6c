"""Give test rows the column types that the header of schema-aware SQL assumes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched
from operator import itemgetter
from typing import Any

from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.table_schema import StoredColumn
from id3gen.rules.ruleset import RuleSet
from id3gen.tables.options import ReadOptions
from id3gen.verification.boundary_values import InputValue
from id3gen.verification.comparison import BATCH_ROW_COUNT, ExecutionError
from id3gen.verification.input_domain import InputTuple
from id3gen.verification.reference_reader import (
    ReadFailure,
    ReferenceReader,
    create_format_detector,
)
from id3gen.verification.row_encoding import RowTuple, StoredValue, transpose
from id3gen.verification.sql_constants import format_stored_value
from id3gen.verification.stored_neighbors import list_stored_neighbors


def iter_typed_rows(
    ruleset: RuleSet,
    dialect: Dialect,
    stored_columns: Mapping[str, StoredColumn],
    rows: Iterable[InputTuple],
) -> Iterator[RowTuple]:
    """Replace each row with the nearest rows that `stored_columns`, by input name, can hold."""
    for batch in batched(rows, BATCH_ROW_COUNT, strict=False):
        columns: list[Sequence[Any]] = list(zip(*batch, strict=True))
        other_values: list[tuple[int, int, Sequence[StoredValue]]] = []
        for index, column in enumerate(ruleset.inputs):
            if (stored := stored_columns.get(column.name)) is None or stored.kind == "other":
                continue
            neighbors = _find_neighbors(ruleset, dialect, column.name, stored, columns[index])
            # A row can hold tests of other inputs, so it is kept if a column cannot store a value.
            if not (fallback := next(filter(None, neighbors.values()), [])[:1]):
                break
            choices = [neighbors[value] or fallback for value in columns[index]]
            columns[index] = list(map(itemgetter(0), choices))
            other_values += [
                (row_index, index, values[1:])
                for row_index, values in enumerate(choices)
                if len(values) > 1
            ]
        else:
            nearest_rows = list(transpose(columns, len(batch)))
            yield from nearest_rows
            # Varying one input at a time keeps the row count linear.
            for row_index, index, values in other_values:
                row = nearest_rows[row_index]
                yield from ((*row[:index], value, *row[index + 1 :]) for value in values)


def describe_type_differences(
    header_columns: Sequence[StoredColumn], table_columns: Sequence[StoredColumn]
) -> Iterator[str]:
    """Yield a message for each column on which the SQL may be wrong, because its type differs."""
    columns_by_name = {column.name.casefold(): column for column in table_columns}
    columns_by_name |= {column.name: column for column in table_columns}
    for assumed in header_columns:
        actual = columns_by_name.get(assumed.name) or columns_by_name.get(assumed.name.casefold())
        if actual is None:  # If it is an input, reading it fails.
            continue
        if (actual.type_name, actual.collation) != (assumed.type_name, assumed.collation) or (
            actual.is_nullable and not assumed.is_nullable
        ):
            yield (
                f"The file assumes that {assumed.name!r} is {_describe_type(assumed)}, but it is "
                f"{_describe_type(actual)}. Compile again with --schema."
            )


def _describe_type(column: StoredColumn) -> str:
    collation = column.collation and f" COLLATE {column.collation}"
    return f"{column.type_name or 'untyped'}{collation}{'' if column.is_nullable else ' NOT NULL'}"


def _find_neighbors(
    ruleset: RuleSet,
    dialect: Dialect,
    name: str,
    stored: StoredColumn,
    values: Sequence[InputValue],
) -> dict[InputValue, list[StoredValue]]:
    """Return the typed values that replace each of `values`, unless `predict` rejects them."""
    column = ruleset.column[name]
    pairs = [
        (value, neighbor)
        for value in dict.fromkeys(values)
        for neighbor in list_stored_neighbors(dialect, column, stored, value)
    ]
    stored_values = [neighbor for _, neighbor in pairs]
    format_detector = create_format_detector("the test rows", {name: []}, ReadOptions())
    reader = ReferenceReader(ruleset, column, format_detector, stored.kind == "float32")
    neighbors: dict[InputValue, list[StoredValue]] = {value: [] for value, _ in pairs}
    for (value, neighbor), result in zip(pairs, reader.read_values(stored_values), strict=True):
        # A mismatch is reported with the stored text, which the comparison normalizes.
        is_verbatim = column.data_type == "text" and isinstance(neighbor, str)
        input_value = neighbor if is_verbatim else result
        if input_value is not ReadFailure.REJECTED:
            literal = format_stored_value(dialect, stored, neighbor)
            neighbors[value].append(StoredValue(input_value, literal))
    accepted_values = (value for typed_values in neighbors.values() for value, _ in typed_values)
    if reader.has_rejected_values and all(value is None for value in accepted_values):
        raise ExecutionError(
            f"it assumes that {stored.name!r} is {stored.type_name}, but predict rejects the "
            f"values of that type for the {column.data_type} input {name!r}."
        )
    return neighbors
