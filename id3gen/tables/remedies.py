"""Find all the problems in a table, by reading it again with the remedy of each error applied."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from id3gen.base.errors import Id3genError, Remedy, combine_errors, merge_remedies
from id3gen.base.thread_pool import map_columns
from id3gen.tables.arrow_arrays import BoolArray
from id3gen.tables.column_shapes import is_numeric_text
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.value_forms import is_identifying_text

type ReadAttempt = Callable[[ReadOptions, Mapping[str, str]], object]
"""Reads a table with the given options and additional data types, and has no side effect."""

MAX_SUGGESTED_ROW_COUNT = 20
"""The most rows that one error's remedy skips."""
_MAX_SUGGESTED_MARKER_COUNT = 5
_MAX_MARKER_LENGTH = 40
_MAX_RETRY_COUNT = 12


@contextmanager
def report_all_problems(data: Any, options: ReadOptions, read_again: ReadAttempt) -> Iterator[None]:
    """Add the other problems in `data` to an error that has a remedy."""
    try:
        yield
    except Id3genError as error:
        is_stream = isinstance(data, str | PathLike) and not Path(data).is_file()
        if not error.remedy or is_stream:
            raise
        raise _collect_problems(error, options, read_again) from None


def _collect_problems(
    first_error: Id3genError, options: ReadOptions, read_again: ReadAttempt
) -> Id3genError:
    solved_errors: list[Id3genError] = []
    errors, remedy = first_error.list_problems(), dict[str, Any]()
    for _ in range(_MAX_RETRY_COUNT):
        solvable_errors = [
            error for error in errors if merge_remedies([remedy, error.remedy]) != remedy
        ]
        if not solvable_errors:
            break
        solved_errors += solvable_errors
        remedy = merge_remedies(error.remedy for error in solved_errors)
        try:
            read_again(_apply_remedy(options, remedy), remedy.get("types", {}))
        except Id3genError as error:
            errors = error.list_problems()
        else:
            return combine_errors(solved_errors, is_solved=True)
    return combine_errors([*solved_errors, *errors])


def _apply_remedy(options: ReadOptions, remedy: Mapping[str, Any]) -> ReadOptions:
    values = merge_remedies([structs.asdict(options), remedy])
    return ReadOptions(**{name: values[name] for name in options.__struct_fields__})


def map_columns_reporting_all[T, R](
    function: Callable[[T], R],
    columns: Iterable[T],
    row_count: int,
    estimate_cost: Callable[[T], int] = lambda _: 0,
) -> list[R]:
    """Like `map_columns`, but raise the errors of all `columns` together, in their order.

    The columns with the highest cost start first, so that no thread finishes much later.
    """

    def catch_error(column: T) -> R | Id3genError:
        try:
            return function(column)
        except Id3genError as error:
            return error

    jobs = sorted(enumerate(columns), key=lambda job: -estimate_cost(job[1]))
    result_by_index = dict(map_columns(lambda job: (job[0], catch_error(job[1])), jobs, row_count))
    results = [result_by_index[index] for index in range(len(jobs))]
    if errors := [result for result in results if isinstance(result, Id3genError)]:
        raise combine_errors(errors)
    return [result for result in results if not isinstance(result, Id3genError)]


def suggest_value_remedy(
    raw_column: RawColumn,
    is_invalid: BoolArray,
    options: ReadOptions,
    *,
    unit: str | None,
    can_skip_rows: bool,
    can_set_type: bool,
) -> Remedy:
    """Return the options that resolve the distinct values of `raw_column` in `is_invalid`."""
    codes = np.flatnonzero(is_invalid)
    texts = list(map(raw_column.get_text, codes[: _MAX_SUGGESTED_MARKER_COUNT + 1]))
    if unit and unit not in options.unit and all(text.endswith(unit) for text in texts):
        return {"unit": [unit]}
    if len(texts) <= _MAX_SUGGESTED_MARKER_COUNT and not any(
        is_numeric_text(text)
        or len(text) > _MAX_MARKER_LENGTH
        or is_identifying_text(text, options)
        for text in texts
    ):
        return {"missing": texts}
    if can_skip_rows and raw_column.row_counts[codes].sum() <= MAX_SUGGESTED_ROW_COUNT:
        cell_indexes = np.flatnonzero(np.isin(raw_column.codes, codes)).tolist()
        if row_numbers := list(filter(None, map(raw_column.get_row_number, cell_indexes))):
            return {"skip_row": row_numbers}
    return {"types": {raw_column.name: "text"}} if can_set_type else {}
