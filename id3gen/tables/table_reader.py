"""The package's entry point: open a file, standard input or a data frame as a table."""

import codecs
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from id3gen.base.errors import Id3genError
from id3gen.tables.encoding import UNDETECTED_ENCODINGS_HINT, detect_encoding
from id3gen.tables.expected_columns import ExpectedColumns
from id3gen.tables.file_formats import (
    detect_binary_format,
    detect_compression,
    detect_text_format,
    get_format_suffix,
    read_prefix,
    reject_binary_file,
)
from id3gen.tables.frame_reader import open_frame
from id3gen.tables.limits import MAX_COLUMNS, ExpansionLimit, check_limit
from id3gen.tables.null_markers import NullMarkerDetector
from id3gen.tables.options import ReadOptions
from id3gen.tables.table import Table, deduplicate_names
lazy from id3gen.tables.arff_reader import open_arff
lazy from id3gen.tables.csv_reader import open_csv
lazy from id3gen.tables.decompression import decompress_stream, extract_table
lazy from id3gen.tables.html_reader import open_html
lazy from id3gen.tables.ipc_reader import open_arrow_ipc
lazy from id3gen.tables.schema_readers import open_json_lines, open_parquet
lazy from id3gen.tables.statistical_reader import open_statistical_file
lazy from id3gen.tables.workbook_reader import open_workbook

type TableInput = Any
"""A path, "-" for standard input, or a data frame."""

_CHUNK_BYTES = 2**16
_MAX_COMPRESSION_DEPTH = 3


@contextmanager
def open_table(
    data: TableInput, options: ReadOptions, expected_columns: ExpectedColumns = frozendict()
) -> Iterator[Table]:
    with ExitStack() as exit_stack:
        if isinstance(data, str | os.PathLike):
            source = "standard input" if str(data) == "-" else os.fspath(data)
            opener = _TableFileOpener(source, options, expected_columns, exit_stack)
            table = opener.open_file(Path(data)).select_header(expected_columns)
        else:
            table = open_frame(data)
        if not table.names:
            raise Id3genError(f"{table.source} is empty.")
        check_limit(table.source, len(table.names), "columns", MAX_COLUMNS)
        if options.rename_duplicates:
            table = replace(table, names=deduplicate_names(table.names))
        detector = NullMarkerDetector(table, expected_columns)
        yield replace(table, select_null_markers=detector.select_markers)


@dataclass(frozen=True)
class _TableFileOpener:
    """Opens a file. Piped, compressed or non-UTF-8 input is first copied to a temporary file."""

    source: str
    options: ReadOptions
    expected_columns: ExpectedColumns
    exit_stack: ExitStack

    def open_file(self, path: Path) -> Table:
        suffix = get_format_suffix(path.name)
        if str(path) == "-" or not path.is_file():
            path = self._spool_stream(path)
        limit = ExpansionLimit(self.source, path.stat().st_size)
        path, suffix, is_ascii = self._decompress_file(path, suffix, limit)
        file_format = detect_binary_format(path, suffix)
        if file_format is None:
            return self._open_text_file(path, suffix, limit, is_ascii)
        if file_format == "workbook":
            return open_workbook(path, self.source, self.options, self.expected_columns)
        self._reject_sheet_option()
        if file_format == "parquet":
            return open_parquet(path, self.source)
        if file_format == "arrow":
            return open_arrow_ipc(path, limit)
        return open_statistical_file(path, file_format, self.options, self.expected_columns, limit)

    def _open_text_file(
        self, path: Path, suffix: str, limit: ExpansionLimit, is_ascii: bool
    ) -> Table:
        encoding = self._resolve_encoding(path, is_ascii)
        reject_binary_file(path, self.source, encoding)
        path = self._transcode_to_utf8(path, encoding)
        text_format = detect_text_format(path, self.source, suffix)
        if text_format != "html":
            self._reject_sheet_option()
        match text_format:
            case "html":
                table = open_html(path, self.source, self.options, self.expected_columns)
            case "json":
                table = open_json_lines(path, self.source)
            case "arff":
                table = open_arff(path, limit)
            case "csv":
                table = open_csv(path, self.source, self.options, self._create_temporary_path)
        if not _is_utf8(encoding):
            is_certain = self.options.encoding or codecs.lookup(encoding).name.startswith("utf")
            hint = "" if is_certain else f" {UNDETECTED_ENCODINGS_HINT}"
            table.messages["encoding"] = f"Read {self.source} as {encoding}.{hint}"
        return table

    def _reject_sheet_option(self) -> None:
        if self.options.sheet is not None:
            raise Id3genError(f"{self.source} is not a workbook, so --sheet does not apply.")

    def _create_temporary_path(self) -> Path:
        directory = tempfile.TemporaryDirectory(prefix="id3gen-", ignore_cleanup_errors=True)
        return Path(self.exit_stack.enter_context(directory), "table")

    def _spool_stream(self, path: Path) -> Path:
        """Copy standard input or a pipe to a temporary file, which can be read repeatedly."""
        stream = (
            sys.stdin.buffer if str(path) == "-" else self.exit_stack.enter_context(path.open("rb"))
        )
        output_path = self._create_temporary_path()
        with output_path.open("wb") as output_file:
            shutil.copyfileobj(stream, output_file)
        return output_path

    def _decompress_file(
        self, path: Path, suffix: str, limit: ExpansionLimit
    ) -> tuple[Path, str, bool]:
        """Return the table's path, which may be `path`, its extension and if it is known ASCII."""
        is_ascii = False
        for _ in range(_MAX_COMPRESSION_DEPTH + 1):
            if (compression := detect_compression(path, suffix)) is None:
                return path, suffix, is_ascii
            output_path = self._create_temporary_path()
            if compression == "zip":
                name, is_ascii = extract_table(path, output_path, limit)
                suffix = get_format_suffix(name)
            else:
                is_ascii = decompress_stream(path, compression, output_path, limit)
            path = output_path
        raise Id3genError(
            f"{self.source} has over {_MAX_COMPRESSION_DEPTH} layers of compression, "
            "which is the limit. Decompress it first."
        )

    def _resolve_encoding(self, path: Path, is_ascii: bool) -> str:
        if encoding := self.options.encoding:
            try:
                "a".encode(encoding)
            except LookupError, ValueError:
                raise Id3genError(
                    f"{encoding!r} is not a valid text encoding. Use a name such as cp1252."
                ) from None
            return encoding
        return detect_encoding(read_prefix(path) if is_ascii else _read_encoding_sample(path))

    def _transcode_to_utf8(self, path: Path, encoding: str) -> Path:
        """Validate `path` as `encoding`. Return `path` if that is UTF-8, or else a UTF-8 copy."""
        if encoding == "ascii" and not self.options.encoding:
            return path  # The whole file has already been scanned.
        decoder = codecs.getincrementaldecoder(encoding)()
        output_path = None if _is_utf8(encoding) else self._create_temporary_path()
        byte_offset = 0
        with open(output_path or os.devnull, "w", encoding="utf-8", newline="") as output_file:
            try:
                for chunk in _iter_chunks(path):
                    text = decoder.decode(chunk)
                    if output_path:
                        output_file.write(text)
                    byte_offset += len(chunk)
                decoder.decode(b"", final=True)
            except UnicodeError as error:
                line_number = _find_line_number(path, byte_offset + getattr(error, "start", 0))
                raise Id3genError(
                    f"{self.source}, line {line_number}: this is not {encoding} text. "
                    "If the file is a table, specify its encoding with --encoding."
                ) from None
        return output_path or path


def _is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("ascii", "utf-8", "utf-8-sig")


def _iter_chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(_CHUNK_BYTES), b"")


def _read_encoding_sample(path: Path) -> bytes:
    """Return the first non-ASCII lines, wherever they are, without loading the whole file."""
    non_ascii_chunks = islice((chunk for chunk in _iter_chunks(path) if not chunk.isascii()), 4)
    lines = re.split(rb"(?<=\n)(?!\0)", b"".join(non_ascii_chunks))
    return b"".join(line for line in lines if not line.isascii()) or read_prefix(path)


def _find_line_number(path: Path, byte_offset: int) -> int:
    chunk_offsets = range(0, byte_offset, _CHUNK_BYTES)
    return 1 + sum(
        chunk.count(b"\n", 0, byte_offset - chunk_offset)
        for chunk_offset, chunk in zip(chunk_offsets, _iter_chunks(path), strict=False)
    )
