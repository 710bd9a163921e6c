"""Write scored rows: the unchanged input columns, then the output columns."""

import gzip
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, BinaryIO
lazy import tempfile

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet

from id3gen.base.errors import Id3genError
from id3gen.base.file_io import replace_atomically
from id3gen.base.thread_pool import map_columns
from id3gen.scoring.output_values import OutputColumn
from id3gen.tables.arrow_arrays import (
    TEXT_TYPE,
    ArrowArray,
    combine_chunks,
    format_cell,
    from_numpy,
    from_texts,
    from_values,
    get_text_bytes,
    is_numeric,
    is_text,
    match_regex,
    to_python_values,
)
from id3gen.tables.table import Table, deduplicate_names
lazy from id3gen.scoring.worksheet_writer import WorksheetWriter

type BatchWriter = Callable[[Sequence[ArrowArray], Sequence[OutputColumn]], None]

TABLE_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".parquet", ".jsonl")

_FORMULA_PATTERN = r"^\s*(?:=.|[-+@].*[(|!+*])"


def get_table_extension(path: Path) -> str:
    """Return the extension of `path`. Raise if it is not in `TABLE_EXTENSIONS`."""
    for extension in TABLE_EXTENSIONS:
        if path.name.lower().endswith(extension):
            return extension
    raise Id3genError(
        f"cannot write a table as {path.name}. Use one of {', '.join(TABLE_EXTENSIONS)}."
    )


@dataclass(frozen=True)
class TableWriter:
    table: Table
    output_names: Sequence[str]
    verbatim: bool = False
    messages: dict[str, None] = field(default_factory=dict)

    @contextmanager
    def open_output(self, path: Path | None) -> Iterator[BatchWriter]:
        """Yield a writer for `path`, which is replaced atomically when the context exits.

        If `path` is None, the writer sends CSV to standard output.
        """
        with self._open_format_writer(path) as write_batch:

            def write_checked(
                inputs: Sequence[ArrowArray], outputs: Sequence[OutputColumn]
            ) -> None:
                try:
                    write_batch(inputs, outputs)
                except OverflowError:
                    # Find the column, for an error that names it.
                    for name, values in zip(self.table.names, inputs, strict=True):
                        to_python_values(values, self.table.source, name)
                    raise

            yield write_checked

    @contextmanager
    def _open_format_writer(self, path: Path | None) -> Iterator[BatchWriter]:
        if path is None:
            sys.stdout.flush()
            yield self._create_delimited_writer(sys.stdout.buffer, ",")
            return
        extension = get_table_extension(path)
        with replace_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            openers: dict[str, Callable[[BinaryIO], AbstractContextManager[BatchWriter]]] = {
                ".xlsx": self._open_workbook_writer,
                ".parquet": self._open_parquet_writer,
                ".jsonl": self._open_json_lines_writer,
            }
            separator = "\t" if extension.startswith(".tsv") else ","
            if extension in openers:
                with openers[extension](file) as write_batch:
                    yield write_batch
            elif extension.endswith(".gz"):
                with gzip.GzipFile("", "wb", 6, file, mtime=0) as gzip_file:
                    yield self._create_delimited_writer(gzip_file, separator)
            else:
                yield self._create_delimited_writer(file, separator)

    @property
    def _unique_names(self) -> tuple[str, ...]:
        return deduplicate_names([*self.table.names, *self.output_names])

    def _create_delimited_writer(self, file: Any, separator: str) -> BatchWriter:
        delimiter, newline, empty_text = from_texts([separator, "\n", ""])
        # Text copied from a delimited file adds no formula that the input file did not have.
        escape_inputs = self.table.separator is None

        def format_fields(values: ArrowArray, escape_formulas: bool) -> ArrowArray:
            texts = _cast_to_text(values)
            if escape_formulas and is_text(values):
                texts = self._escape_formulas(texts)
            return _quote_fields(texts, separator)

        def format_output_column(column: OutputColumn) -> ArrowArray:
            texts = [
                repr(value) if isinstance(value, float) else format_cell(value)
                for value in column.values
            ]
            return format_fields(from_texts(texts), escape_formulas=True).take(
                _get_dictionary_indexes(column)
            )

        header = format_fields(from_texts(self.table.header), escape_inputs).to_pylist()
        header += format_fields(from_texts(self.output_names), escape_formulas=True).to_pylist()
        # The header is not written until the first batch has been formatted.
        pending_header = [f"{separator.join(header)}\n".encode()]

        def write_batch(inputs: Sequence[ArrowArray], outputs: Sequence[OutputColumn]) -> None:
            columns = map_columns(
                lambda values: format_fields(values, escape_inputs), inputs, len(inputs[0])
            )
            columns += map(format_output_column, outputs)
            lines = pc.binary_join_element_wise(*columns, delimiter, null_handling="replace")
            file.write(pending_header.pop() if pending_header else b"")
            file.write(get_text_bytes(pc.binary_join_element_wise(lines, empty_text, newline)))

        return write_batch

    def _escape_formulas(self, texts: ArrowArray) -> ArrowArray:
        """Prefix an apostrophe to each text that a spreadsheet would evaluate as a formula."""
        if self.verbatim or not (is_formula := match_regex(texts, _FORMULA_PATTERN)).any():
            return texts
        message = (
            "Prefixed ' to text that a spreadsheet would evaluate as a formula; "
            "--verbatim disables this."
        )
        self.messages[message] = None
        return pc.if_else(from_numpy(is_formula), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)

    @contextmanager
    def _open_parquet_writer(self, file: BinaryIO) -> Iterator[BatchWriter]:
        # The schema is not known until the first batch.
        writer: Any = None

        def write_batch(inputs: Sequence[ArrowArray], outputs: Sequence[OutputColumn]) -> None:
            nonlocal writer
            batch = pa.table([*inputs, *map(_decode_column, outputs)], names=self._unique_names)
            if writer is None:
                writer = pyarrow.parquet.ParquetWriter(file, batch.schema)
            writer.write_table(batch)

        try:
            yield write_batch
        finally:
            if writer is not None:
                writer.close()

    @contextmanager
    def _open_json_lines_writer(self, file: BinaryIO) -> Iterator[BatchWriter]:
        keys = self._unique_names
        encode_json = msgspec.json.Encoder(decimal_format="number").encode

        def write_batch(inputs: Sequence[ArrowArray], outputs: Sequence[OutputColumn]) -> None:
            for row in _iter_rows(inputs, outputs):
                line = encode_json(dict(zip(keys, map(_to_json_value, row), strict=True)))
                file.write(msgspec.json.format(line, indent=0) + b"\n")

        yield write_batch

    @contextmanager
    def _open_workbook_writer(self, file: BinaryIO) -> Iterator[BatchWriter]:
        with tempfile.TemporaryFile() as spool_file:
            sheet = WorksheetWriter(
                spool_file,
                [*self.table.header, *self.output_names],
                len(self.table.names) if self.table.separator else 0,
                self.table.percent_indexes,
            )
            yield lambda inputs, outputs: sheet.append_batch(
                [*inputs, *map(_decode_column, outputs)]
            )
            sheet.write_workbook(file)


def _get_dictionary_indexes(column: OutputColumn) -> ArrowArray:
    """Return `column.codes` as an Arrow array, with null for each negative code."""
    return from_numpy(column.codes, column.codes < 0)


def _decode_column(column: OutputColumn) -> ArrowArray:
    return from_values(column.values).take(_get_dictionary_indexes(column))


def _iter_rows(
    inputs: Sequence[ArrowArray], outputs: Sequence[OutputColumn]
) -> Iterator[list[Any]]:
    """Yield rows of Python values, without NaN or infinity, which JSON lacks."""
    columns = [values.to_pylist() for values in (*inputs, *map(_decode_column, outputs))]
    for row in zip(*columns, strict=True):
        yield [
            (format_cell(value) or None)
            if isinstance(value, float) and not math.isfinite(value)
            else value
            for value in row
        ]


def _to_json_value(value: Any) -> Any:
    """Return `value` with each item that JSON has no type for as text, at any depth."""
    match value:
        case str() | int() | Decimal() | None:
            return value
        case float():
            return value if math.isfinite(value) else format_cell(value) or None
        case list() | tuple():
            return list(map(_to_json_value, value))
        case dict():
            return {key: _to_json_value(item) for key, item in value.items()}
        case _:
            return format_cell(value)


def _cast_to_text(values: ArrowArray) -> ArrowArray:
    if is_text(values) or is_numeric(values) or values.type in (pa.bool_(), pa.date32()):
        return combine_chunks(pc.cast(values, TEXT_TYPE))
    return from_texts(map(format_cell, values.to_pylist()))


def _quote_fields(texts: ArrowArray, separator: str) -> ArrowArray:
    """Quote only the fields that require it. Arrow's CSV writer would quote all text."""
    content, special_characters = get_text_bytes(texts), f'{separator}"\r\n'
    if not any(character.encode() in content for character in special_characters):
        return texts
    quote, empty_text = from_texts(['"', ""])
    quoted_texts = pc.binary_join_element_wise(
        quote, pc.replace_substring(texts, '"', '""'), quote, empty_text
    )
    needs_quotes = pc.match_substring_regex(texts, f"[{special_characters}]")
    return pc.if_else(needs_quotes, quoted_texts, texts)
