"""Read SAS, SPSS and Stata files with pyreadstat."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyreadstat

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.tables.arrow_arrays import (
    MAX_EXACT_INTEGER,
    ArrowArray,
    from_numpy,
    is_text,
    to_bool_array,
    to_numpy,
)
from id3gen.tables.expected_columns import ExpectedColumns
from id3gen.tables.file_formats import StatisticalFormat
from id3gen.tables.limits import BYTES_PER_CELL, MAX_COLUMNS, ExpansionLimit, check_limit
from id3gen.tables.options import ReadOptions
from id3gen.tables.sas_catalogs import list_catalog_names
from id3gen.tables.special_missing import MissingValues, describe_merged_values, mask_missing_values
from id3gen.tables.statistical_dates import convert_temporal_numbers, find_temporal_format
from id3gen.tables.table import Batch, Table
from id3gen.tables.text_normalization import fold_text
from id3gen.tables.value_labels import (
    ValueLabels,
    apply_labels,
    are_codes,
    disambiguate_labels,
    list_ordinal_levels,
)

CELLS_PER_BATCH = 2**24
"""Large, because each batch of a compressed file is located by scanning from the first row."""

_XPORT_RECORD_BYTES = 80
_XPORT_MEMBER_HEADER = b"HEADER RECORD*******MEMB"
_SAS_PERCENT_FORMATS = ("PERCENT", "PERCENTN", "NLPCT", "NLPCTI", "NLPCTN", "NLPCTP")
_PRODUCT_NAMES = {"sas7bdat": "SAS", "xport": "SAS", "sav": "SPSS", "por": "SPSS", "dta": "Stata"}


def open_statistical_file(
    path: Path,
    file_format: StatisticalFormat,
    options: ReadOptions,
    expected_columns: ExpectedColumns,
    limit: ExpansionLimit,
) -> Table:
    """Open the file at `path`. Special and user-defined missing values are missing values."""
    source = limit.source
    if not find_spec("pyreadstat"):
        raise Id3genError(
            f"{source} is a {_PRODUCT_NAMES[file_format]} file, which needs pyreadstat. "
            "Run: pip install 'id3gen[readstat]'"
        )
    file = _StatisticalFile(path, file_format, options.encoding, limit)
    _, metadata = file.read_data(metadataonly=True)
    if file_format == "xport":
        file.check_transport_file()
    names = tuple(metadata.column_names)
    if not all(names) or not names:
        raise file.build_error("it has a variable with no name, or no variables")
    check_limit(source, len(names), "columns", MAX_COLUMNS)
    limit.check_size(BYTES_PER_CELL * len(names) * (metadata.number_rows or 0))
    batches = file.iter_batches(metadata)
    first_batch = next(batches)
    is_single_batch = len(first_batch.row_numbers) < _get_batch_size(metadata)
    data_types = {fold_text(name): data_type for name, data_type in expected_columns.items()}
    labels_by_index, levels = {}, {}
    for index, all_labels in file.read_value_labels(metadata).items():
        values, data_type = first_batch.columns[index], data_types.get(fold_text(names[index]))
        labels = {
            code: label
            for code, label in all_labels.items()
            if isinstance(code, str) == is_text(values)
        }
        if not labels or pa.types.is_temporal(values.type) or data_type in ("number", "boolean"):
            continue
        if data_type or are_codes(values, labels):
            labels_by_index[index] = disambiguate_labels(labels)
            if metadata.variable_measure[names[index]] == "ordinal" and not data_type:
                levels[index] = list_ordinal_levels(values, labels_by_index[index], options)

    def select_columns(batch: Batch, column_indexes: Sequence[int]) -> Batch:
        columns = [
            apply_labels(batch.columns[index], labels_by_index[index])
            if index in labels_by_index
            else batch.columns[index]
            for index in column_indexes
        ]
        return Batch(columns, batch.row_numbers)

    def read_batches(column_indexes: Sequence[int]) -> Iterator[Batch]:
        yield select_columns(first_batch, column_indexes)
        if not is_single_batch:
            for batch in file.iter_batches(metadata, len(first_batch.row_numbers)):
                yield select_columns(batch, column_indexes)
        missing_values = {names[i]: file.missing_values[names[i]] for i in column_indexes}
        if message := describe_merged_values(missing_values):
            table.messages["missing values"] = message

    percent_indexes = frozenset(
        index
        for index, name in enumerate(names)
        if _get_format_name(metadata, name) in _SAS_PERCENT_FORMATS
    )
    table = Table(
        source,
        names,
        names,
        read_batches,
        has_types=True,
        declared_levels=levels,
        percent_indexes=percent_indexes,
    )
    if labels_by_index:
        table.messages["labels"] = (
            f"Read the value labels of {format_list([repr(names[i]) for i in labels_by_index])}."
        )
    return table


def _get_format_name(metadata: Any, column_name: str) -> str:
    """Return the display format of a SAS variable, without its width."""
    return _strip_format_width(metadata.original_variable_types[column_name] or "")


def _strip_format_width(display_format: str) -> str:
    return display_format.upper().rstrip("0123456789.")


def _get_batch_size(metadata: Any) -> int:
    return max(1, CELLS_PER_BATCH // len(metadata.column_names))


@dataclass(frozen=True)
class _StatisticalFile:
    path: Path
    file_format: StatisticalFormat
    encoding: str | None
    limit: ExpansionLimit
    missing_values: dict[str, MissingValues] = field(default_factory=dict)
    """By variable name, the distinct missing values in the batches that have been read."""

    def build_error(self, reason: str) -> Id3genError:
        product_name = _PRODUCT_NAMES[self.file_format]
        return Id3genError(f"{self.limit.source} is not a readable {product_name} file: {reason}.")

    def _call_reader(self, read: Callable[..., Any], path: Path, **keywords: Any) -> Any:
        if self.encoding and self.file_format != "por":
            keywords["encoding"] = self.encoding
        try:
            return read(path, output_format="dict", **keywords)
        except UnicodeError:
            reason = "its text has an unexpected encoding"
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
            reason = str(error).removesuffix(".")
        except ValueError, OverflowError, IndexError, TypeError:
            reason = "it is corrupt"
        if "encoding" in reason or "character set" in reason:
            reason += ". Specify the encoding with --encoding, such as --encoding cp1252"
        raise self.build_error(reason)

    def read_data(self, **keywords: Any) -> Any:
        read = getattr(pyreadstat, f"read_{self.file_format}")
        if self.file_format not in ("xport", "por"):  # Their readers have no such parameter.
            keywords["user_missing"] = True
        return self._call_reader(read, self.path, disable_datetime_conversion=True, **keywords)

    def check_transport_file(self) -> None:
        """Reject what pyreadstat would misread, because the format stores no row count."""
        with self.path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            if len(content) % _XPORT_RECORD_BYTES:
                raise self.build_error("it is truncated")
            if content.find(_XPORT_MEMBER_HEADER, content.find(_XPORT_MEMBER_HEADER) + 1) >= 0:
                raise self.build_error("it holds several data sets. Export one per file")

    def read_value_labels(self, metadata: Any) -> dict[int, ValueLabels]:
        """Return the labels by column index. SAS keeps them in a catalog, by format name."""
        labels_by_name = metadata.variable_value_labels
        catalog_paths = filter(Path.is_file, map(Path, list_catalog_names(self.path)))
        if _PRODUCT_NAMES[self.file_format] == "SAS" and (path := next(catalog_paths, None)):
            limit = replace(self.limit, source=f"the format catalog of {self.limit.source}")
            _, catalog = replace(self, limit=limit)._call_reader(pyreadstat.read_sas7bcat, path)
            labels_by_format = {
                _strip_format_width(name): labels for name, labels in catalog.value_labels.items()
            }
            labels_by_name = {
                name: labels_by_format.get(_get_format_name(metadata, name))
                for name in metadata.column_names
            }
        return {
            index: labels
            for index, name in enumerate(metadata.column_names)
            if (labels := labels_by_name.get(name))
        }

    def iter_batches(self, metadata: Any, row_offset: int = 0) -> Iterator[Batch]:
        batch_size, names = _get_batch_size(metadata), metadata.column_names
        while True:
            cells, batch_metadata = self.read_data(row_offset=row_offset, row_limit=batch_size)
            row_count = len(cells.get(names[0], ()))
            self.limit.check_size(BYTES_PER_CELL * len(names) * (row_offset + row_count))
            # All batches must have the same types, so only a whole column can become integers.
            is_whole_column = not row_offset and row_count < batch_size
            columns = []
            for name in names:
                values, missing = mask_missing_values(cells.pop(name, []), name, batch_metadata)
                self.missing_values[name] = self.missing_values.get(name, frozenset()) | missing
                columns.append(self._convert_values(values, name, metadata, is_whole_column))
            yield Batch(columns, range(row_offset + 1, row_offset + row_count + 1))
            row_offset += row_count
            if row_count < batch_size or row_offset == metadata.number_rows:
                return

    def _convert_values(
        self, values: ArrowArray, name: str, metadata: Any, is_whole_column: bool
    ) -> ArrowArray:
        storage_type = metadata.readstat_variable_types[name]
        if storage_type == "string":
            return values
        display_format = metadata.original_variable_types[name]
        if temporal_format := find_temporal_format(self.file_format, display_format):
            return convert_temporal_numbers(to_numpy(values, np.float64, np.nan), temporal_format)
        numbers = to_numpy(values, np.float64)
        if storage_type.startswith("int") or (is_whole_column and _are_integers(numbers)):
            return from_numpy(numbers.astype(np.int64), to_bool_array(values.is_null()))
        return _round_single_precision(values) if storage_type == "float" else values


def _are_integers(numbers: Any) -> bool:
    return bool(((numbers == np.floor(numbers)) & (np.abs(numbers) <= MAX_EXACT_INTEGER)).all())


def _round_single_precision(values: ArrowArray) -> ArrowArray:
    """Return the decimal numbers that Stata displays and exports: 0.1, not 0.10000000149."""
    return pc.cast(pc.cast(pc.cast(values, pa.float32()), pa.string()), pa.float64())
