"""Read an ARFF file: dense and sparse rows, instance weights and all attribute types."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3gen.base.errors import Id3genError
from id3gen.base.gc_control import pause_gc
from id3gen.tables.arff_dates import parse_arff_dates
from id3gen.tables.arff_header import (
    ArffAttribute,
    TokenLine,
    parse_attributes,
    split_tokens,
    unquote_token,
)
from id3gen.tables.arrow_arrays import (
    TEXT_TYPE,
    ArrowArray,
    combine_chunks,
    from_numpy,
    from_texts,
    match_regex,
    to_bool_array,
)
from id3gen.tables.limits import BYTES_PER_CELL, ExpansionLimit, iter_bounded_lines
from id3gen.tables.schema_readers import CELLS_PER_BATCH
from id3gen.tables.table import Batch, Table, concatenate_batches, deduplicate_names

WEIGHT_COLUMN_NAME = "instance weight"

_MISSING_TOKENS = ("?", "")
_OMITTED_TOKEN = "{"
"""Stands for a value that a sparse row omits. No cell can have this token."""
_RESERVED_TOKENS = frozenset("{}'\"")
_NUMBER_PATTERN = r"(?i)^[-+]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|nan|inf(inity)?)$"
_WEIGHT_ATTRIBUTE = ArffAttribute(WEIGHT_COLUMN_NAME, "numeric", [])


def open_arff(path: Path, limit: ExpansionLimit) -> Table:
    """Load the UTF-8 file at `path`. Instance weights become the first column."""
    source = limit.source
    with path.open(encoding="utf-8-sig") as file, pause_gc():
        lines = _iter_token_lines(file, source)
        attributes = [_WEIGHT_ATTRIBUTE, *parse_attributes(lines, source)]
        rows = _RowParser(len(attributes) - 1, limit).parse_rows(lines)
    tokens, row_numbers = rows.columns, rows.row_numbers
    has_weights = tokens[0].null_count < len(row_numbers)
    if has_weights:
        tokens = [pc.fill_null(tokens[0], "1"), *tokens[1:]]
    else:
        attributes, tokens = attributes[1:], tokens[1:]
    names = tuple(attribute.name for attribute in attributes)
    if has_weights:
        names = (deduplicate_names([*names[1:], names[0]])[-1], *names[1:])
    columns, errors = [], {}
    for index, attribute in enumerate(attributes):
        texts = _decode_tokens(tokens[index], attribute)
        values, reason = _convert_texts(texts, attribute)
        if values.null_count > texts.null_count:
            row_index = (to_bool_array(values.is_null()) & to_bool_array(texts.is_valid())).argmax()
            errors[index] = (
                f"{source}, row {row_numbers[row_index]}, column {names[index]!r}: {reason}. "
                "Correct it, or exclude the column with --ignore."
            )
        columns.append(texts if index in errors else values)
    if has_weights and 0 in errors:
        raise Id3genError(errors[0])

    def read_batches(column_indexes: Sequence[int]) -> Iterator[Batch]:
        yield Batch([columns[index] for index in column_indexes], row_numbers)

    # Without `has_types`, the nominal type {0, 1} gives the same integer classes as in a CSV file.
    weight_index = 0 if has_weights else None
    table = Table(
        source, names, names, read_batches, weight_index=weight_index, column_errors=errors
    )
    if has_weights:
        table.messages["weights"] = f"Read the instance weights as the column {names[0]!r}."
    return table


def _iter_token_lines(file: IO[str], source: str) -> Iterator[TokenLine]:
    for line_number, line in iter_bounded_lines(file, source):
        if tokens := split_tokens(line):
            yield line_number, tokens


@dataclass(frozen=True)
class _RowParser:
    attribute_count: int
    limit: ExpansionLimit

    def parse_rows(self, lines: Iterator[TokenLine]) -> Batch:
        """Return the tokens of the weights, and then of each attribute."""
        width, row_count = self.attribute_count, 0
        batches = [Batch([pa.nulls(0, TEXT_TYPE)] * (1 + width), range(0))]
        for chunk in batched(lines, CELLS_PER_BATCH // (1 + width), strict=False):
            row_count += len(chunk)
            self.limit.check_size(BYTES_PER_CELL * width * row_count)
            cells: list[str] = []
            weights: list[str | None] = [None] * len(chunk)
            for row_index, (line_number, tokens) in enumerate(chunk):
                if len(tokens) != width or not _RESERVED_TOKENS.isdisjoint(tokens):
                    tokens, weights[row_index] = self._parse_irregular_row(line_number, tokens)  # noqa: PLW2901
                cells += tokens
            cell_array = pa.array(cells, TEXT_TYPE)
            columns = [
                cell_array.take(from_numpy(np.arange(index, len(cells), width)))
                for index in range(width)
            ]
            line_numbers = np.array([line_number for line_number, _ in chunk])
            batches.append(Batch([pa.array(weights, TEXT_TYPE), *columns], line_numbers))
        return concatenate_batches(batches)

    def _parse_irregular_row(
        self, line_number: int, tokens: list[str]
    ) -> tuple[list[str], str | None]:
        """Return a token per attribute, and the weight's token or None."""
        weight = None
        has_braces = "}" in tokens
        while len(tokens) > (1 if has_braces else self.attribute_count) and not tokens[-1]:
            tokens.pop()  # A trailing comma.
        if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
            *tokens, _, weight, _ = tokens
        if tokens[0] == "{" and tokens[-1] == "}":
            return self._expand_sparse_row(line_number, list(filter(None, tokens[1:-1]))), weight
        if not _RESERVED_TOKENS.isdisjoint(tokens):
            raise self._build_error(
                line_number, "a quote or a brace is not closed, or is misplaced"
            )
        if len(tokens) != self.attribute_count:
            raise self._build_error(
                line_number,
                f"the row has {len(tokens):,} values, but the header declares "
                f"{self.attribute_count:,} attributes. Quote a value that has a space or a comma",
            )
        return tokens, weight

    def _expand_sparse_row(self, line_number: int, tokens: list[str]) -> list[str]:
        row = [_OMITTED_TOKEN] * self.attribute_count
        index_texts = tokens[::2]
        indexes = {int(text) for text in index_texts if text.isdecimal() and len(text) < 10}
        if (
            2 * len(indexes) != len(tokens)
            or max(indexes, default=-1) >= len(row)
            or not _RESERVED_TOKENS.isdisjoint(tokens)
        ):
            raise self._build_error(
                line_number,
                f"a sparse row must pair distinct indexes from 0 to {len(row) - 1} with values",
            )
        for index_text, token in zip(index_texts, tokens[1::2], strict=True):
            row[int(index_text)] = token
        return row

    def _build_error(self, line_number: int, reason: str) -> Id3genError:
        return Id3genError(f"{self.limit.source}, row {line_number}: {reason}.")


def _decode_tokens(tokens: ArrowArray, attribute: ArffAttribute) -> ArrowArray:
    """Return the text of each of `tokens`, or a null for a missing value."""
    tokens = combine_chunks(tokens)
    # A sparse row omits zeros, and a nominal value is stored as its index.
    omitted_text = {"nominal": next(iter(attribute.parameters), None), "date": None}
    is_omitted = pc.equal(tokens, _OMITTED_TOKEN)
    texts = pc.if_else(pc.is_in(tokens, from_texts(_MISSING_TOKENS)), None, tokens)
    is_quoted = pc.or_(pc.starts_with(tokens, "'"), pc.starts_with(tokens, '"'))
    if pc.any(is_quoted).as_py():
        quoted = pc.dictionary_encode(tokens.filter(is_quoted))
        unquoted = from_texts(map(unquote_token, quoted.dictionary.to_pylist()))
        texts = pc.replace_with_mask(texts, is_quoted, unquoted.take(quoted.indices))
    return pc.if_else(is_omitted, omitted_text.get(attribute.arff_type, "0"), texts)


def _convert_texts(texts: ArrowArray, attribute: ArffAttribute) -> tuple[ArrowArray, str]:
    """Return the values with a null for each invalid one, and the reason to report for those."""
    match attribute.arff_type:
        case "numeric":
            return _parse_numbers(texts), "the value is not a number"
        case "nominal":
            categories = from_texts(dict.fromkeys(attribute.parameters))
            values = pa.DictionaryArray.from_arrays(pc.index_in(texts, categories), categories)
            return values, "the value is not among those that the header declares"
        case "date":
            date_format = " ".join(attribute.parameters) or None
            reason = f"the value is not a date in the format {date_format or 'ISO 8601'!r}"
            return parse_arff_dates(texts, date_format), reason
        case "relational":
            return pa.nulls(len(texts), TEXT_TYPE), "the value is a nested table"
        case "string":
            return texts, ""


def _parse_numbers(texts: ArrowArray) -> ArrowArray:
    """Return integers if all of `texts` are, because a float would round those above 2^53."""
    for arrow_type in (pa.int64(), pa.float64()):
        try:
            pc.cast(texts[:100], arrow_type)  # Arrow does not stop at the first invalid value.
            return pc.cast(texts, arrow_type)
        except pa.ArrowInvalid:
            continue
    is_number = from_numpy(match_regex(texts, _NUMBER_PATTERN))
    return pc.cast(pc.if_else(is_number, texts, None), pa.float64())
