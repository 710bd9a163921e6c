"""Run a generated SQL file on rows that replace its table as constants, or on a real table."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import islice, takewhile
from operator import itemgetter
from typing import Any

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.database.connection import (
    EMBEDDED_ENGINES,
    Database,
    DatabaseError,
    QueryResult,
    open_embedded,
)
from id3gen.emit.sql import literals
from id3gen.emit.sql.dialects import DIALECTS_BY_ENGINE, Dialect, get_dialect
from id3gen.emit.sql.select_list import resolve_output_names, resolve_source_names
from id3gen.emit.sql.table_schema import StoredColumn, TableSchema, parse_schema_header
from id3gen.rules.output_columns import MAX_REASON_COUNT, OutputNames
from id3gen.rules.ruleset import RuleSet
from id3gen.verification.boundary_values import Row
from id3gen.verification.comparison import BATCH_ROW_COUNT, ExecutionError
from id3gen.verification.expected_outputs import RowOutput, pack_scores
from id3gen.verification.row_encoding import EncodedColumn, encode_columns, encode_values
from id3gen.verification.sql_constants import format_literals, iter_constant_tables
from id3gen.verification.sql_query import FileQuery, parse_file_query
from id3gen.verification.sqlite_tables import execute_on_sqlite_rows
lazy from id3gen.database.row_stream import ResultRows, iter_row_batches
lazy from id3gen.database.session import open_connection
lazy from id3gen.verification.stored_table import SourceColumn, StoredTable
lazy from id3gen.verification.table_verifier import ScoredBatch

_ROW_INDEX_COLUMN = "id3gen_row"
_MAX_BATCH_BYTES = 4 * 2**20
_MIN_BATCH_BYTES = 2_000


def read_header_field(sql: str, field_name: str) -> str | None:
    """Return the value of the header comment `field_name`: "Dialect" or "Value"."""
    # A literal prefix is searched many times as fast as ^.
    match = re.search(rf"\n-- {field_name}: (\w+)", f"\n{sql}")
    return match[1] if match else None


def open_target_database(db: Any, dialect_name: str | None) -> AbstractContextManager[Database]:
    """Open `db` or, if it is None, an embedded engine for the dialect."""
    if db is not None:
        return open_connection(db)
    dialect = get_dialect(dialect_name)
    if dialect.name not in EMBEDDED_ENGINES:
        raise Id3genError(f"SQL for {dialect.name} needs a server to run on. Add --db URL.")
    return open_embedded(dialect.name)


def resolve_dialect(database: Database, dialect_name: str | None) -> Dialect:
    """Return the dialect of `database`, which must be the file's if that is known."""
    dialect = get_dialect(dialect_name)
    # An unknown engine may still be compatible with the dialect.
    engine_dialect = DIALECTS_BY_ENGINE.get(database.engine, dialect)
    if dialect_name and engine_dialect is not dialect:
        raise Id3genError(
            f"the file is SQL for {dialect.name}, but {database.name} is "
            f"{engine_dialect.name}. Compile with --dialect {engine_dialect.name}."
        )
    return engine_dialect


def run_sql(
    sql: str,
    ruleset: RuleSet,
    dialect: Dialect,
    database: Database,
    rename: Mapping[str, str],
    rows: Sequence[Row],
    on_query_start: Callable[[], None] = lambda: None,
) -> list[RowOutput | None]:
    """Return the output of `sql` for each row, or None if the engine cannot represent the row."""
    source_names = list(resolve_file_sources(sql, ruleset, dialect, rename).values())
    query = _parse_query(sql, ruleset, dialect, source_names)

    # Every column that the query references, other than the inputs, also holds the row index.
    fold_case = str if dialect.case_sensitive_names else str.lower
    folded_sources = set(map(fold_case, source_names))
    passthrough_names = {
        fold_case(name): name
        for name in query.referenced_columns
        if fold_case(name) not in folded_sources
    }
    key_names = list(dict.fromkeys([_ROW_INDEX_COLUMN, *passthrough_names.values()]))
    output_names = _find_file_outputs(sql, query, ruleset, [*source_names, *key_names])

    outputs: dict[int, RowOutput] = {}
    for row_indexes, result in _iter_results(
        query, ruleset, database, key_names, source_names, rows, on_query_start
    ):
        column_indexes = {
            name.lower(): index for index, name in reversed(list(enumerate(result.names)))
        }
        key_index = column_indexes[_ROW_INDEX_COLUMN]
        parse_outputs = _create_output_parser(ruleset, output_names, column_indexes)
        keys = list(map(itemgetter(key_index), result.rows))
        outputs_by_key = dict(zip(keys, parse_outputs(result.rows), strict=True))
        if keys != list(row_indexes):
            counts = Counter(keys)
            for key in row_indexes:
                if counts[key] != 1:
                    outputs_by_key[key] = {
                        "error": f"the query returned the row {counts[key]} times"
                    }
        outputs.update(zip(row_indexes, map(outputs_by_key.__getitem__, row_indexes), strict=True))
    return list(map(outputs.get, range(len(rows))))


def _iter_results(
    query: FileQuery,
    ruleset: RuleSet,
    database: Database,
    key_names: Sequence[str],
    source_names: Sequence[str],
    rows: Sequence[Row],
    on_query_start: Callable[[], None],
) -> Iterator[tuple[Sequence[int], QueryResult]]:
    """Run `query` on batches of `rows`, and yield each batch's row indexes and result."""
    dialect = query.dialect
    try:
        if database.is_embedded and database.engine == "sqlite":
            columns = [
                format_literals(dialect, item) for item in encode_columns(ruleset.inputs, rows)
            ]
            inputs = dict(zip(source_names, columns, strict=True))
            result = execute_on_sqlite_rows(
                database, query, key_names, inputs, len(rows), on_query_start
            )
            yield range(len(rows)), result
            return
        names = *key_names, *source_names
        identifiers = [literals.format_identifier(dialect, name) for name in names]
        max_bytes = _compute_max_table_bytes(query, identifiers)
        for table in iter_constant_tables(ruleset, dialect, rows, identifiers, max_bytes):
            on_query_start()
            yield table.row_indexes, database.execute(query.replace_table(table.sql, key_names[0]))
    except DatabaseError as error:
        raise ExecutionError(str(error)) from None


def _compute_max_table_bytes(query: FileQuery, identifiers: Sequence[str]) -> int | None:
    """Return the size limit of one table of constants, or None if large tables are not slower."""
    if query.dialect.name == "duckdb":
        return None
    overhead_bytes = len(query.sql.encode()) + 2 * len("".join(identifiers).encode()) + 1_000
    available_bytes = (query.dialect.max_query_bytes or sys.maxsize) - overhead_bytes
    return max(_MIN_BATCH_BYTES, min(available_bytes, _MAX_BATCH_BYTES))


def iter_sql_batches(
    sql: str,
    ruleset: RuleSet,
    table: StoredTable,
    rename: Mapping[str, str],
    sources: Iterable[SourceColumn],
) -> Generator[ScoredBatch]:
    """Run `sql` on `table`, and yield the values of `sources` with the outputs of the same rows."""
    dialect = table.dialect
    source_names = list(resolve_file_sources(sql, ruleset, dialect, rename).values())
    query = _parse_query(sql, ruleset, dialect, source_names)
    computed_names = query.list_computed_columns()
    if query.statement.is_star:
        _check_name_collisions(computed_names, table)
    input_templates = [source.exact_sql for source in sources]
    input_count = len(input_templates)
    parse_outputs = _create_output_parser(
        ruleset,
        _find_file_outputs(sql, query, ruleset, [*source_names, *query.referenced_columns]),
        {name.lower(): index for index, name in enumerate(computed_names, input_count)},
    )
    table_query = query.select_with_inputs(table.from_sql, input_templates, computed_names)
    for rows in iter_row_batches(table.database, table_query, BATCH_ROW_COUNT):
        input_values = list(islice(zip(*rows, strict=True), input_count))
        yield ScoredBatch(input_values, parse_outputs(rows))


def count_reason_codes(
    sql: str, ruleset: RuleSet, dialect: Dialect, rename: Mapping[str, str]
) -> int:
    """Return the K of --reasons that `sql` was compiled with, or 0 if it does not parse."""
    source_names = list(resolve_file_sources(sql, ruleset, dialect, rename).values())
    try:
        query = _parse_query(sql, ruleset, dialect, source_names)
    except ExecutionError:  # Running the file reports it.
        return 0
    column_names = [*source_names, *query.referenced_columns]
    return len(_find_file_outputs(sql, query, ruleset, column_names).reason_codes)


def resolve_file_sources(
    sql: str, ruleset: RuleSet, dialect: Dialect, rename: Mapping[str, str]
) -> dict[str, str]:
    """Map each input to the name of the table column that `sql` reads it from."""
    if not rename and "\n-- Renamed: " in f"\n{sql}":
        raise Id3genError("the file was compiled with --rename. Pass the same --rename to verify.")
    stored_columns = find_header_columns(sql, ruleset, dialect, rename)
    return resolve_source_names(ruleset, dialect, rename) | {
        name: stored.name for name, stored in stored_columns.items()
    }


def find_header_columns(
    sql: str, ruleset: RuleSet, dialect: Dialect, rename: Mapping[str, str]
) -> dict[str, StoredColumn]:
    """Map each input to its column in the header of schema-aware SQL, if that lists it."""
    schema = TableSchema(dialect.name, "the header", parse_schema_header(sql, dialect))
    stored_columns = {}
    for name, source_name in resolve_source_names(ruleset, dialect, rename).items():
        with suppress(Id3genError):
            stored_columns[name] = schema.find_column(source_name, "for the rules to test")
    return stored_columns


def _find_file_outputs(
    sql: str, query: FileQuery, ruleset: RuleSet, column_names: Sequence[str]
) -> OutputNames:
    """Return the output names for the number of reason codes that fits the query's columns best.

    The longest run of reason_1, reason_2 and so on can be too long: `reason` may have a suffix.
    """
    computed_names = {name.lower() for name in query.list_computed_columns()}
    candidates = (
        _resolve_file_outputs(sql, ruleset, query.dialect, column_names, reason_count)
        for reason_count in range(MAX_REASON_COUNT + 1)
    )
    return max(
        takewhile(lambda names: computed_names.issuperset(names.reason_codes), candidates),
        key=lambda names: len(names.reason_codes) + (names.reason in computed_names),
    )


def _resolve_file_outputs(
    sql: str, ruleset: RuleSet, dialect: Dialect, column_names: Sequence[str], reason_count: int = 0
) -> OutputNames:
    """Return the output names, which avoid `column_names` and the columns in the header."""
    header_names = [column.name for column in parse_schema_header(sql, dialect)]
    return resolve_output_names(ruleset, dialect, [*column_names, *header_names], reason_count)


def _parse_query(
    sql: str, ruleset: RuleSet, dialect: Dialect, source_names: list[str]
) -> FileQuery:
    value_name = read_header_field(sql, "Value") or "prediction"
    names = _resolve_file_outputs(sql, ruleset, dialect, source_names)
    alias = (
        next(iter(names.scores), None)
        if value_name == "score"
        else getattr(names, value_name, None)
    )
    return parse_file_query(sql, dialect, literals.format_identifier(dialect, alias or value_name))


def _check_name_collisions(output_names: Sequence[str], table: StoredTable) -> None:
    fold_case = str if table.dialect.case_sensitive_names else str.lower
    table_names = {fold_case(column.name) for column in table.schema.columns}
    for name in output_names:
        if fold_case(name) in table_names:
            raise ExecutionError(
                f"the table has a column {name!r}, so the query returns two columns of that name. "
                "Compile with --schema URL --table NAME."
            )


def _create_output_parser(
    ruleset: RuleSet, output_names: OutputNames, column_indexes: Mapping[str, int]
) -> Callable[[ResultRows], list[RowOutput]]:
    """Return a function that converts result rows to the outputs that the query has."""
    names_by_key = {
        "class": output_names.prediction,
        "action": output_names.action,
        "rule": output_names.rule,
        "assumed": output_names.assumed,
        "reason": output_names.reason,
    }
    indexes_by_key = {
        key: column_indexes[name.lower()]
        for key, name in names_by_key.items()
        if name is not None and name.lower() in column_indexes
    }
    score_indexes, probability_indexes, reason_indexes = (
        [column_indexes[name.lower()] for name in names if name.lower() in column_indexes]
        for names in (output_names.scores, output_names.probabilities, output_names.reason_codes)
    )
    indexes = [*indexes_by_key.values(), *score_indexes, *probability_indexes, *reason_indexes]
    if not indexes:
        raise ExecutionError(f"the query returns no column {output_names.prediction!r}.")
    has_mixed_types = len({type(label) for label in ruleset.classes}) > 1
    labels_by_text = {str(label): label for label in ruleset.classes if has_mixed_types}

    def parse_output(values: Sequence[Any]) -> RowOutput:
        output = {key: values[index] for key, index in indexes_by_key.items()}
        if "class" in output:
            output["class"] = labels_by_text.get(output["class"], output["class"])
        if "assumed" in output:
            output["assumed"] = output["assumed"] or ""  # In Oracle, the empty string is NULL.
        if probability_indexes:
            probabilities = [values[index] for index in probability_indexes]
            output["probabilities"] = None if set(probabilities) == {None} else probabilities
        if score_indexes:
            output["score"] = pack_scores([values[index] for index in score_indexes])
        if reason_indexes:
            reason_codes = [values[index] for index in reason_indexes]
            while reason_codes and reason_codes[-1] is None:
                reason_codes.pop()
            output["reason codes"] = reason_codes or None
        return output

    def parse_outputs(rows: ResultRows) -> list[RowOutput]:
        try:
            _, codes, _ = encode_values(map(itemgetter(*indexes), rows))
        except TypeError:
            raise ExecutionError("the query returns an array or a struct as an output.") from None
        row_indexes = np.unique(codes, return_index=True)[1].tolist()
        return EncodedColumn([parse_output(rows[index]) for index in row_indexes], codes).decode()

    return parse_outputs
