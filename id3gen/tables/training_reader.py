"""Read a table for training: typed columns, labels and weights."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.base.thread_pool import THREAD_COUNT, map_columns
from id3gen.tables.arrow_arrays import ArrowArray, BoolArray, is_text
from id3gen.tables.column_names import is_personal_attribute_name
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.frame_reader import list_index_names
from id3gen.tables.input_columns import InputColumn, convert_input_column, withhold_aliases
from id3gen.tables.labels import (
    check_has_positive_weight,
    read_training_labels,
    read_weights,
)
from id3gen.tables.options import ReadOptions
from id3gen.tables.ordinal_levels import Levels, parse_levels
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.remedies import map_columns_reporting_all, report_all_problems
from id3gen.tables.split_keys import read_groups, read_times
from id3gen.tables.table import Table
from id3gen.tables.table_reader import TableInput, open_table
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, TrainingTable

_PREFIX_LENGTH = 1000

_MIN_SLOW_ROW_COUNT = 100_000


class ColumnRoles(NamedTuple):
    """The indexes of the columns that training uses."""

    target_index: int
    weight_indexes: list[int]
    """The index of the weight column, or an empty list."""
    input_indexes: list[int]
    data_types: dict[int, str]
    """The data types that the user specified, by column index."""
    levels: dict[int, Levels]
    """The levels of each ordinal column, which is read as text, by column index."""
    group_index: int | None
    time_index: int | None
    ignored_indexes: list[int]
    """The ignored columns that can be read. An id among them still reveals its aliases."""

    @property
    def used_indexes(self) -> list[int]:
        key_indexes = [index for index in (self.group_index, self.time_index) if index is not None]
        return [self.target_index, *self.weight_indexes, *self.input_indexes, *key_indexes]


def resolve_column_roles(
    table: Table,
    target: str,
    ignore: Iterable[str],
    types: Mapping[str, str] | None,
    weight: str | None,
    group: str | None = None,
    time: str | None = None,
) -> ColumnRoles:
    is_number = table.has_generated_names and target.isdecimal()
    target_index = table.find_column(
        f"column_{target}" if is_number else target, "to use as the target"
    )
    ignored_indexes = {index for name in ignore for index in table.find_columns(name, "to ignore")}
    weight_index = table.find_weight_column(weight)
    if weight is None and weight_index in ignored_indexes:
        weight_index = None
    weight_indexes = [] if weight_index is None else [weight_index]
    data_types = {
        table.find_column(name, "to assign a data type to"): data_type
        for name, data_type in (types or {}).items()
    }
    if target_index in (*ignored_indexes, *weight_indexes):
        raise Id3genError(f"{target!r} is the target, so it cannot be ignored or used as weights.")
    group_index = None if group is None else table.find_column(group, "to use for --group")
    time_index = None if time is None else table.find_column(time, "to use for --time")
    if target_index in (group_index, time_index):
        raise Id3genError(f"{target!r} is the target, so it cannot be used for --group or --time.")
    excluded_indexes = {target_index, *weight_indexes, *ignored_indexes, group_index, time_index}
    input_indexes = [
        table.find_column(name, "")  # Raises an error for a duplicate name.
        for index, name in enumerate(table.names)
        if index not in excluded_indexes and index != table.weight_index
    ]
    levels = {index: table.declared_levels.get(index, ()) for index in input_indexes}
    levels |= {index: parse_levels(table.names[index], data_types[index]) for index in data_types}
    levels = {index: levels[index] for index in levels if levels[index]}
    data_types |= dict.fromkeys(levels, "text")
    readable_indexes = [
        index
        for index in sorted(ignored_indexes - table.column_errors.keys())
        if len(table.find_columns(table.names[index], "")) == 1
    ]
    return ColumnRoles(
        target_index,
        weight_indexes,
        input_indexes,
        data_types,
        levels,
        group_index,
        time_index,
        readable_indexes,
    )


def read_training_table(
    data: TableInput,
    target: str,
    options: ReadOptions,
    *,
    ignore: Collection[str] = (),
    include: Collection[str] = (),
    types: Mapping[str, str] | None = None,
    weight: str | None = None,
    group: str | None = None,
    time: str | None = None,
) -> TrainingTable:
    """Return the labeled rows. An identifier has no values, unless it is in `include`."""
    if index_names := list_index_names(data, target):
        # A named index is no input, but an id there reveals its aliases.
        data, ignore = data.reset_index(index_names), [*ignore, *index_names]

    def read_table(options: ReadOptions, added_types: Mapping[str, str]) -> TrainingTable:
        all_types = {**added_types, **(types or {})}
        with open_table(data, options, {target: None, **all_types}) as table:
            roles = resolve_column_roles(table, target, ignore, all_types, weight, group, time)
            return _convert_table(table, roles, options, include)

    with report_all_problems(data, options, read_table):
        return read_table(options, {})


def _convert_table(
    table: Table, roles: ColumnRoles, options: ReadOptions, include: Collection[str]
) -> TrainingTable:
    target_index, weight_indexes, input_indexes, data_types, levels, group_index, time_index, _ = (
        roles
    )
    target_name = table.names[target_index]
    raw_columns = table.read_columns(roles.used_indexes)
    format_detector = FormatDetector(options, table)
    if table.has_types:  # Otherwise, a column of text may hold numbers, which need no encoding.
        _encode_target(raw_columns[target_index], map(raw_columns.__getitem__, input_indexes))

    classes, labels, label_messages = read_training_labels(
        raw_columns[target_index], format_detector, data_types.get(target_index)
    )
    is_labeled = labels != MISSING_CODE
    raw_columns = _filter_columns(raw_columns, is_labeled)
    labels = labels if is_labeled.all() else labels[is_labeled]
    weights = None
    if weight_indexes:
        weights = read_weights(raw_columns[weight_indexes[0]], format_detector)
        check_has_positive_weight(raw_columns[weight_indexes[0]], int(np.count_nonzero(weights)))
    groups = None if group_index is None else read_groups(raw_columns[group_index], options)
    times, time_messages = None, list[str]()
    if time_index is not None:
        times, time_messages = read_times(
            raw_columns[time_index], format_detector, data_types.get(time_index)
        )

    def convert_input(index: int) -> InputColumn:
        # `pop` lets the column's text be freed as soon as it is converted.
        raw_column = raw_columns.pop(index)
        result = convert_input_column(
            raw_column,
            format_detector,
            data_types.get(index),
            is_requested=raw_column.name in include or index in levels,
            is_only_column=len(input_indexes) == 1,
        )
        if index in levels and isinstance(result.column, CategoricalColumn):
            return result._replace(column=replace(result.column, levels=levels[index]))
        return result

    other_columns = {
        index: raw_column
        for index, raw_column in raw_columns.items()
        if index == group_index
        or raw_column.name in include
        or is_personal_attribute_name(raw_column.name)
    }

    def read_other_columns() -> dict[int, RawColumn]:
        if not roles.ignored_indexes:
            return other_columns
        return (
            _filter_columns(table.read_columns(roles.ignored_indexes), is_labeled) | other_columns
        )

    input_results = map_columns_reporting_all(
        convert_input,
        input_indexes,
        len(labels),
        lambda index: _estimate_cost(raw_columns[index].values),
    )
    inputs = dict(zip(input_indexes, input_results, strict=True))
    names = {index: table.names[index] for index in (*input_indexes, *roles.ignored_indexes)}
    results = withhold_aliases(
        inputs, names, read_other_columns, group_index, format_detector
    ).values()
    columns = tuple(result.column for result in results)
    messages = (
        *table.messages.values(),
        *label_messages,
        *time_messages,
        *(message for result in results for message in result.messages),
    )
    return TrainingTable(columns, target_name, classes, labels, weights, messages, groups, times)


def _filter_columns(raw_columns: dict[int, RawColumn], mask: BoolArray) -> dict[int, RawColumn]:
    if mask.all():
        return raw_columns
    return {index: raw_column.filter_rows(mask) for index, raw_column in raw_columns.items()}


def _estimate_cost(values: ArrowArray) -> int:
    """Rank the time to convert `values`: that of text grows with its distinct values."""
    is_long_text = is_text(values) and len(values) >= _MIN_SLOW_ROW_COUNT
    return len(values[:_PREFIX_LENGTH].unique()) if is_long_text else 0


def _encode_target(target: RawColumn, inputs: Iterable[RawColumn]) -> None:
    """Encode `target`, for which all else waits, and meanwhile an input on each other thread."""
    cheap_texts = (each for each in inputs if 0 < _estimate_cost(each.values) < _PREFIX_LENGTH / 2)
    columns = [target, *islice(cheap_texts, THREAD_COUNT - 1)]
    map_columns(attrgetter("row_counts"), columns, len(target.values))
