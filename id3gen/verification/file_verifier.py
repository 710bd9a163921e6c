"""Verify a generated file as it is on disk."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from threading import Event
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.base.file_io import decode_unicode
from id3gen.base.text_format import format_list
from id3gen.rules.json_format import parse_json
from id3gen.rules.output_columns import MAX_REASON_COUNT
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import list_known_texts
from id3gen.rules.text_matching import TextMatcher
from id3gen.rules.validation import check_runnable
from id3gen.tables.options import ReadOptions
from id3gen.verification.boundary_rows import generate_boundary_tuples
from id3gen.verification.boundary_values import Row
from id3gen.verification.comparison import (
    ExecutionError,
    Runner,
    VerificationResult,
    list_input_values,
    verify_runner,
)
from id3gen.verification.expected_outputs import OUTPUT_KEYS, RowOutput, compute_expected_outputs
from id3gen.verification.input_domain import InputTuple
from id3gen.verification.options import VerifyOptions
from id3gen.verification.python_runner import open_python_runner
from id3gen.verification.row_encoding import RowTuple, transpose
lazy from id3gen.database.connection import Database
lazy from id3gen.emit.sql.select_list import resolve_source_names
lazy from id3gen.emit.sql.table_schema import parse_schema_header
lazy from id3gen.scoring.frame_scoring import iter_input_batches
lazy from id3gen.verification.python_table_runner import iter_python_batches
lazy from id3gen.verification.sql_runner import (
    count_reason_codes,
    find_header_columns,
    iter_sql_batches,
    open_target_database,
    read_header_field,
    resolve_dialect,
    resolve_file_sources,
    run_sql,
)
lazy from id3gen.verification.stored_table import open_stored_table
lazy from id3gen.verification.table_verifier import verify_table
lazy from id3gen.verification.typed_rows import describe_type_differences, iter_typed_rows

_TABLE_HINT = "Add --db URL --table NAME."


@dataclass(frozen=True)
class FileRunner:
    run_rows: Runner
    unchecked_note: str = ""
    """What `run_rows` does not check, if there is no `verify_table`."""
    verify_table: Callable[[ReadOptions], VerificationResult] | None = None
    convert_rows: Callable[[Iterable[InputTuple]], Iterable[RowTuple]] = iter
    """Converts test rows to the types that the file accepts."""
    type_differences: tuple[str, ...] = ()
    normalizes_text: bool = True
    """False for a file of the first release, which documented that it compares text exactly."""
    reason_count: int = 0
    """The number of reason codes that the file returns."""
    compiles_quickly: bool = False
    """Whether a call of `run_rows` has a small fixed cost, even with thousands of rules."""
    query_started: Event | None = None
    """`run_rows` sets it when it has converted the rows, and waits for the engine."""


def verify_file(
    ruleset: RuleSet,
    runner_context: AbstractContextManager[FileRunner],
    data: Any,
    read_options: ReadOptions,
) -> VerificationResult:
    """Run a file on the boundary rows, on `data` (a path, a frame or None), and on its table."""
    check_runnable(ruleset)
    with runner_context as runner:
        data_rows = () if data is None else _iter_data_rows(ruleset, data, read_options)
        boundary_rows = generate_boundary_tuples(ruleset, reason_count=runner.reason_count)
        if not runner.normalizes_text:
            boundary_rows = _drop_unnormalized_rows(ruleset, boundary_rows)
        rows = runner.convert_rows(chain(boundary_rows, data_rows))
        result = verify_runner(
            ruleset,
            runner.run_rows,
            rows,
            runner.reason_count,
            runner.compiles_quickly,
            runner.query_started,
        )
        result = replace(result, type_differences=runner.type_differences)
        if result.failure is not None:
            return result
        notes = tuple(_iter_omission_notes(ruleset, result.omitted)) if result.passed else ()
        if runner.verify_table is None:
            return replace(result, notes=(*notes, f"Not checked: {runner.unchecked_note}"))
        return replace(result, notes=notes, table_result=runner.verify_table(read_options))


def _iter_omission_notes(ruleset: RuleSet, omitted: Sequence[str]) -> Iterator[str]:
    if omitted:
        names = format_list(omitted, len(omitted))
        yield f"Not checked: {names}, which the file does not return."
    if ruleset.points and {"score", "probabilities"} <= set(omitted):
        yield "Without a score, a wrong point value shows only where it changes another output."


def _drop_unnormalized_rows(ruleset: RuleSet, rows: Iterable[InputTuple]) -> Iterator[InputTuple]:
    matchers = {
        index: TextMatcher(list_known_texts(ruleset, column))
        for index, column in enumerate(ruleset.inputs)
        if column.data_type == "text"
    }
    for row in rows:
        texts = ((matcher, str(row[index] or "")) for index, matcher in matchers.items())
        if all(matcher.match_text(text) == text for matcher, text in texts):
            yield row


def _has_checksum(code: str) -> bool:
    return "Generated by id3gen, checksum" in code


@contextmanager
def open_python_file_runner(
    ruleset: RuleSet, path: Path, options: VerifyOptions
) -> Iterator[FileRunner]:
    if options.table is None and options != VerifyOptions():
        raise Id3genError("for a .py file, --db, --dialect and --rename apply only with --table.")
    # An unreadable file is bad input, not a failed verification.
    code = _read_text(path)
    reason_count = (
        int(match[1]) if (match := re.search(r"^REASON_COUNT = (\d+)", code, re.M)) else 0
    )
    create_runner = partial(
        FileRunner, normalizes_text=_has_checksum(code), reason_count=reason_count
    )
    with open_python_runner(path, ruleset) as run_rows:
        if options.table is None:
            note = f"the values that a database driver returns for your table. {_TABLE_HINT}"
            yield create_runner(run_rows, note)
            return
        with open_stored_table(options.db, options.table, options.dialect) as table:
            source_names = resolve_source_names(ruleset, table.dialect, options.rename)
            sources = table.find_source_columns(source_names)
            batches = iter_python_batches(run_rows, table, sources)
            yield create_runner(
                run_rows,
                verify_table=partial(verify_table, ruleset, table, sources, batches, reason_count),
            )


@contextmanager
def open_sql_file_runner(
    ruleset: RuleSet, path: Path, options: VerifyOptions
) -> Iterator[FileRunner]:
    sql = _read_text(path)
    dialect_name = options.dialect or read_header_field(sql, "Dialect")
    if options.table is None:
        with open_target_database(options.db, dialect_name) as database:
            yield _create_sql_runner(ruleset, sql, database, dialect_name, options.rename)
        return
    with open_stored_table(options.db, options.table, dialect_name) as table:
        dialect, rename = table.dialect, options.rename
        runner = _create_sql_runner(ruleset, sql, table.database, dialect_name, rename)
        sources = table.find_source_columns(resolve_file_sources(sql, ruleset, dialect, rename))
        batches = iter_sql_batches(sql, ruleset, table, rename, sources.values())
        type_differences = describe_type_differences(
            parse_schema_header(sql, dialect), table.schema.columns
        )
        yield replace(
            runner,
            verify_table=partial(
                verify_table, ruleset, table, sources, batches, runner.reason_count
            ),
            type_differences=tuple(type_differences),
        )


def _create_sql_runner(
    ruleset: RuleSet,
    sql: str,
    database: Database,
    dialect_name: str | None,
    rename: Mapping[str, str],
) -> FileRunner:
    dialect = resolve_dialect(database, dialect_name)
    query_started = Event()
    create_runner = partial(
        FileRunner,
        partial(run_sql, sql, ruleset, dialect, database, rename, on_query_start=query_started.set),
        query_started=query_started,
        reason_count=count_reason_codes(sql, ruleset, dialect, rename),
        compiles_quickly=dialect.name == "sqlite",
    )
    if not (stored_columns := find_header_columns(sql, ruleset, dialect, rename)):
        note = f"your table's column types and stored values. {_TABLE_HINT}"
        return create_runner(note, normalizes_text=_has_checksum(sql))
    return create_runner(
        f"your table's stored values, and that it has the types in the header. {_TABLE_HINT}",
        convert_rows=partial(iter_typed_rows, ruleset, dialect, stored_columns),
    )


@contextmanager
def open_json_file_runner(
    ruleset: RuleSet, path: Path, options: VerifyOptions
) -> Iterator[FileRunner]:
    run_rows = partial(run_json, read_optionless_file(path, options), str(path), ruleset)
    note = "how the program that embeds the file reads its input values."
    yield FileRunner(run_rows, note, reason_count=_count_json_reasons(ruleset))


def read_optionless_file(path: Path, options: VerifyOptions) -> str:
    """Return the text of a file in a format to which none of `options` applies."""
    if options != VerifyOptions():
        raise Id3genError("--db, --table, --dialect and --rename apply only to .sql and .py files.")
    return _read_text(path)


def _count_json_reasons(ruleset: RuleSet) -> int:
    """Return the number of reason codes to derive from a JSON file, which has their wording."""
    is_used = ruleset.points or ruleset.actions or ruleset.reason_texts
    return MAX_REASON_COUNT if is_used and ruleset.positive is not None else 0


def run_json(text: str, source: str, ruleset: RuleSet, rows: Sequence[Row]) -> list[RowOutput]:
    """Score `rows` as a program that embeds the file would, with the probabilities stored in it."""
    file_ruleset, probabilities = _parse_json_file(text, source, ruleset)
    reason_count = min(_count_json_reasons(ruleset), _count_json_reasons(file_ruleset))
    outputs = compute_expected_outputs(file_ruleset, rows, reason_count, probabilities)
    return [{key: output[key] for key in OUTPUT_KEYS} for output in outputs]


def _iter_data_rows(ruleset: RuleSet, data: Any, options: ReadOptions) -> Iterator[InputTuple]:
    for columns, row_count in iter_input_batches(ruleset, data, options):
        values_by_name = {column.name: list_input_values(column) for column in columns}
        yield from transpose([values_by_name[column.name] for column in ruleset.inputs], row_count)


def _read_text(path: Path) -> str:
    return decode_unicode(path.read_bytes(), path)


@lru_cache(maxsize=1)  # called for each batch of rows
def _parse_json_file(text: str, source: str, ruleset: RuleSet) -> tuple[RuleSet, list[Any]]:
    """Return the file's rules, and each rule's probabilities in the order of `ruleset.classes`."""
    try:
        file_ruleset = parse_json(text, source)
    except Id3genError as error:
        raise ExecutionError(str(error)) from None
    data_types = {column.name: column.data_type for column in ruleset.inputs}
    for column in file_ruleset.inputs:
        if data_types.get(column.name) != column.data_type:
            raise ExecutionError(
                f"{source} has a {column.data_type} input {column.name!r}; the rules do not."
            )
    probabilities = []
    for rule in json.loads(text).get("rules", ()):
        by_class = dict(zip(file_ruleset.classes, rule.get("probabilities") or (), strict=False))
        probabilities.append(
            [by_class.get(label) for label in ruleset.classes] if by_class else None
        )
    return file_ruleset, probabilities
