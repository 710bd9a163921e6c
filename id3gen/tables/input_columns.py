"""Convert the input columns in memory for training, except the identifiers."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.tables.column_names import is_personal_attribute_name
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.identifier_aliases import (
    OwnershipCounts,
    count_ownership_in_memory,
    has_repeats,
    may_be_alias,
)
from id3gen.tables.identifiers import ColumnEvidence, IdentifierKind, collect_evidence
from id3gen.tables.personal_attributes import (
    DependencyCounts,
    count_dependency_in_memory,
    find_linked_columns,
)
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.type_inference import convert_column
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, TypedColumn


class InputColumn(NamedTuple):
    column: TypedColumn
    messages: list[str]
    evidence: ColumnEvidence | None = None
    raw_column: RawColumn | None = None
    """The cells, if the column may be an alias or the owner of one."""


def convert_input_column(
    raw_column: RawColumn,
    format_detector: FormatDetector,
    data_type: str | None,
    *,
    is_requested: bool,
    is_only_column: bool,
) -> InputColumn:
    """Like `convert_column`, but return an identifier without its values, unless `is_requested`.

    An identifier is never converted, so no error or summary line can quote it.
    """
    evidence = None
    if not is_requested:
        evidence = collect_evidence(raw_column, format_detector, data_type, is_only_column)
    if evidence and (kind := evidence.exclusion_kind):
        withheld = _build_identifier_column(raw_column.name, len(raw_column.values), kind)
        return InputColumn(withheld, [], evidence, raw_column if has_repeats(evidence) else None)
    if raw_column.is_categorical and evidence and evidence.is_quantity:
        raw_column = replace(raw_column, values=raw_column.decoded_values)
    column, messages = convert_column(raw_column, format_detector, data_type)
    is_compared = evidence and may_be_alias(evidence)
    return InputColumn(column, messages, evidence, raw_column if is_compared else None)


def withhold_aliases(
    inputs: Mapping[int, InputColumn],
    readable_names: Mapping[int, str],
    read_other_columns: Callable[[], Mapping[int, RawColumn]],
    group_index: int | None,
    format_detector: FormatDetector,
) -> dict[int, InputColumn]:
    """Return `inputs`, but without the values and messages of each alias of an id or a person.

    `readable_names` has the inputs and the ignored columns. `read_other_columns` returns the
    columns of --ignore, --include and --group, and the personal attributes.
    """
    raw_columns = {index: item.raw_column for index, item in inputs.items() if item.raw_column}

    def collect_other_evidence() -> dict[int, ColumnEvidence]:
        raw_columns.update(other_columns := read_other_columns())
        results = {}
        for index, raw_column in other_columns.items():
            if index in inputs and is_personal_attribute_name(raw_column.name):
                continue  # It is among `other_columns` only for `count_dependency`.
            data_type = "text" if index == group_index else None
            with suppress(Id3genError):  # An ignored column never causes an error.
                if item := collect_evidence(raw_column, format_detector, data_type, False):
                    results[index] = item
        return results

    def count_ownership(index: int, owner_index: int) -> OwnershipCounts:
        return count_ownership_in_memory(raw_columns[index].codes, raw_columns[owner_index].codes)

    def count_dependency(index: int, attribute_index: int) -> DependencyCounts:
        with suppress(Id3genError):  # An ignored column never causes an error.
            return count_dependency_in_memory(raw_columns[index], raw_columns[attribute_index])
        return DependencyCounts(0, 0)

    evidence = {index: item.evidence for index, item in inputs.items() if item.evidence}
    kinds = find_linked_columns(
        evidence,
        collect_other_evidence,
        group_index,
        readable_names,
        count_ownership,
        count_dependency,
    )
    results = dict(inputs)
    for index, kind in kinds.items():
        name, row_count = raw_columns[index].name, len(raw_columns[index].values)
        results[index] = InputColumn(_build_identifier_column(name, row_count, kind), [])
    return results


def _build_identifier_column(name: str, row_count: int, kind: IdentifierKind) -> CategoricalColumn:
    codes = np.full(row_count, MISSING_CODE, np.int32)
    return CategoricalColumn(name, "text", codes, (), identifier_kind=kind)
