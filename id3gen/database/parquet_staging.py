"""Copy a table to a Parquet file through the table reader, in bounded memory.

A text column is converted to numbers or dates if that data type is inferred for every batch. Any
other column stays text, and its data type is inferred later from all of its distinct values.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from id3gen.base.errors import Id3genError
from id3gen.base.thread_pool import map_columns
from id3gen.rules.value_sets import Value
from id3gen.tables.arrow_arrays import ArrowArray, format_cell, from_numpy, is_text
from id3gen.tables.column_converter import Spellings
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.labels import match_labels
from id3gen.tables.notation_inference import list_shape_examples
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.split_keys import convert_to_seconds
from id3gen.tables.table import Table
from id3gen.tables.training_reader import ColumnRoles
from id3gen.tables.type_inference import describe_spellings, infer_and_convert
from id3gen.tables.typed_columns import MISSING_CODE, NumericColumn

_SAMPLES_PER_BATCH = 20


@dataclass
class _StagedColumn:
    """The state of one column's conversion, across batches."""

    requested_type: str | None
    keeps_time_of_day: bool = False
    data_type: str | None = None
    """The data type of the batches that have been converted so far."""
    stays_text: bool = False
    spellings: dict[str, Value | None] = field(default_factory=dict)
    messages: dict[str, None] = field(default_factory=dict)
    """An ordered set of summary lines."""
    sample_texts: list[str] = field(default_factory=list)
    """A few cells of each batch, to detect a unit mismatch such as $ in one and € in another."""

    def convert_batch(self, raw_column: RawColumn, format_detector: FormatDetector) -> ArrowArray:
        """Return the values of `raw_column` as numbers or dates if possible, or else unchanged."""
        if self.stays_text or not (is_text(raw_column.values) or raw_column.is_percent_formatted):
            return raw_column.values
        is_empty = raw_column.values.null_count == len(raw_column.values)
        try:
            column, messages = infer_and_convert(
                raw_column, format_detector, self.data_type if is_empty else self.requested_type
            )
        except Id3genError:
            if self.requested_type:
                raise
            column = None  # the whole column may still be valid as text
        if not isinstance(column, NumericColumn) or self.data_type not in (None, column.data_type):
            self.stays_text = True
            return raw_column.values
        self.data_type = column.data_type
        self.spellings |= dict(column.spellings)
        self.messages |= dict.fromkeys(messages)
        samples = raw_column.values.drop_null()[:_SAMPLES_PER_BATCH].to_pylist()
        self.sample_texts += map(format_cell, samples)
        if column.written_as:
            self.sample_texts += list_shape_examples(raw_column.distinct_values)
        is_missing = np.isnan(column.values)
        if column.data_type == "number":
            return from_numpy(column.values, is_missing)
        if self.keeps_time_of_day:
            seconds = np.nan_to_num(convert_to_seconds(raw_column, column.values)).astype(np.int64)
            return from_numpy(seconds, is_missing).cast(pa.timestamp("s"))
        days_since_epoch = np.nan_to_num(column.values).astype(np.int32)
        return from_numpy(days_since_epoch, is_missing).cast(pa.date32())


def stage_table(
    table: Table, roles: ColumnRoles, options: ReadOptions, output_path: Path
) -> tuple[dict[int, Spellings], dict[int, tuple[str, ...]]]:
    """Write `table` to `output_path`, and return the converted columns' spellings and notations.

    The summary lines of the converted input columns are added to `table.messages`.
    """
    requested_types = {index: roles.data_types.get(index) for index in roles.input_indexes}
    requested_types |= dict.fromkeys(roles.weight_indexes, "number")
    format_detector, text_indexes = FormatDetector(options, table), set[int]()
    if roles.time_index is not None:
        requested_types.setdefault(roles.time_index, roles.data_types.get(roles.time_index))
    for index in (roles.group_index, *roles.ignored_indexes):
        if index is not None and index not in requested_types:
            requested_types[index] = "text"
            text_indexes.add(index)
    while True:
        staged_columns = {
            index: _StagedColumn(
                requested_type, index == roles.time_index, stays_text=index in text_indexes
            )
            for index, requested_type in requested_types.items()
        }
        conflicting_indexes = _write_batches(
            table, roles.target_index, staged_columns, format_detector, output_path
        )
        if not conflicting_indexes:
            break
        text_indexes |= conflicting_indexes
    spellings, written_as = {}, {}
    for index, staged in staged_columns.items():
        if staged.data_type:
            # Whether stray text is missing depends on its row count, which the sample lacks.
            texts = [text for text in staged.sample_texts if text not in staged.spellings]
            sample_values = pa.array(texts, pa.string())
            sample = RawColumn(
                table.names[index],
                sample_values,
                table.source,
                is_percent_formatted=index in table.percent_indexes,
            )
            column, _ = infer_and_convert(sample, format_detector, staged.data_type)
            spellings[index] = tuple(sorted(staged.spellings.items()))
            assert isinstance(column, NumericColumn)
            written_as[index] = column.written_as
            column = replace(column, spellings=spellings[index])
            if index in (*roles.input_indexes, roles.time_index):
                messages = [*staged.messages, *describe_spellings(column)]
                table.messages.update({message: message for message in messages})
    return spellings, written_as


def _write_batches(
    table: Table,
    target_index: int,
    staged_columns: Mapping[int, _StagedColumn],
    format_detector: FormatDetector,
    output_path: Path,
) -> set[int]:
    """Write `table` to `output_path`, and return the indexes of the columns with a type conflict.

    Such a column proved to be text after an earlier batch was converted. The file is complete
    only if there is none.
    """
    writer, names = None, [f"c{index}" for index in range(len(table.names))]
    conflicting_indexes: set[int] = set()
    try:
        for batch in table.iter_batches([target_index, *staged_columns], "Reading"):
            has_label = match_labels(batch[target_index], [], format_detector).codes != MISSING_CODE

            def convert_values(
                index: int,
                batch: Mapping[int, RawColumn] = batch,
                has_label: ArrowArray = has_label,
            ) -> ArrowArray:
                if index not in staged_columns:
                    is_target = index == target_index
                    return (
                        batch[index].values if is_target else pa.nulls(len(has_label), pa.bool_())
                    )
                raw_column = batch[index]
                # Unlabeled rows must not affect type inference.
                if not has_label.all() and is_text(raw_column.values):
                    labeled_values = pc.if_else(from_numpy(has_label), raw_column.values, None)
                    raw_column = replace(raw_column, values=labeled_values)
                return staged_columns[index].convert_batch(raw_column, format_detector)

            arrays = map_columns(convert_values, range(len(names)), len(has_label))
            converted_batch = pa.table(arrays, names)
            conflicting_indexes = {
                index
                for index, staged in staged_columns.items()
                if staged.stays_text and staged.data_type
            }
            if not conflicting_indexes:
                writer = writer or pyarrow.parquet.ParquetWriter(
                    output_path, converted_batch.schema
                )
                writer.write_table(converted_batch)
    finally:
        if writer:
            writer.close()
    return conflicting_indexes
