"""Find the text columns that identify people whose id is not in the table.

The rows of one store or city have both sexes and many ages. The rows of one person do not.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.tables.arrow_arrays import to_numpy
from id3gen.tables.column_names import is_personal_attribute_name, may_name_demographic_group
from id3gen.tables.identifier_aliases import OwnershipCounts, iter_aliases, may_be_alias
from id3gen.tables.identifiers import ColumnEvidence, IdentifierKind
from id3gen.tables.rare_values import MIN_LISTED_ROW_COUNT
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.typed_columns import MISSING_CODE

_MIN_MINORITY_COUNT = 3
_MIN_MINORITY_RATIO = 4
"""The minimum ratio of `minority_count` to `mixed_count`, which tolerates data entry errors."""
_PREFIX_LENGTH = 20_000


class DependencyCounts(NamedTuple):
    """Counts of the values that have an attribute in at least `MIN_LISTED_ROW_COUNT` rows."""

    mixed_count: int
    """The values that occur with several values of the attribute."""
    minority_count: int
    """The other values, except those with the attribute value that most of them have.

    If nearly all rows have one sex, any column has many values with that sex only.
    """


def find_linked_columns(
    evidence: Mapping[int, ColumnEvidence],
    collect_other_evidence: Callable[[], Mapping[int, ColumnEvidence]],
    group_index: int | None,
    readable_names: Mapping[int, str],
    count_ownership: Callable[[int, int], OwnershipCounts],
    count_dependency: Callable[[int, int], DependencyCounts],
) -> dict[int, IdentifierKind]:
    """Return the aliases in `evidence`, and the personal columns among the rest, by index.

    `collect_other_evidence` is called before any count, so it can load the ignored columns.
    """
    aliases = iter_aliases(evidence, collect_other_evidence, group_index, count_ownership)
    kinds = dict.fromkeys(aliases, IdentifierKind.ALIAS)
    remaining = {index: item for index, item in evidence.items() if index not in kinds}
    personal_indexes = iter_personal_columns(remaining, readable_names, count_dependency)
    return kinds | dict.fromkeys(personal_indexes, IdentifierKind.PERSONAL)


def iter_personal_columns(
    evidence: Mapping[int, ColumnEvidence],
    readable_names: Mapping[int, str],
    count_dependency: Callable[[int, int], DependencyCounts],
) -> Iterator[int]:
    """Yield the indexes in `evidence` of the columns that determine a sex, age or birth date.

    `readable_names` has the inputs and the ignored columns. `count_dependency` takes a column's
    index and an attribute's.
    """
    attribute_indexes = [
        index for index, name in readable_names.items() if is_personal_attribute_name(name)
    ]
    for index, item in evidence.items():
        if may_be_alias(item) and not may_name_demographic_group(item.name):
            dependencies = (count_dependency(index, attribute) for attribute in attribute_indexes)
            if any(
                minority_count >= max(_MIN_MINORITY_COUNT, _MIN_MINORITY_RATIO * mixed_count)
                for mixed_count, minority_count in dependencies
            ):
                yield index


def count_dependency_in_memory(column: RawColumn, attribute: RawColumn) -> DependencyCounts:
    """Return the counts of the first rows if they already rule out a dependency."""
    if len(column.values) > _PREFIX_LENGTH:
        counts = _count_dependency(
            *(RawColumn(each.name, each.values[:_PREFIX_LENGTH]) for each in (column, attribute))
        )
        # More rows cannot unmix a value, so too few values remain for the minority.
        if (_MIN_MINORITY_RATIO + 1) * counts.mixed_count > len(column.distinct_values):
            return counts
    return _count_dependency(column, attribute)


def _count_dependency(column: RawColumn, attribute: RawColumn) -> DependencyCounts:
    codes, attribute_codes = column.codes, attribute.codes
    if not (is_set := _find_nonempty_cells(column) & _find_nonempty_cells(attribute)).all():
        codes, attribute_codes = codes[is_set], attribute_codes[is_set]
    is_listed = np.bincount(codes) >= MIN_LISTED_ROW_COUNT
    sampled_attributes = np.zeros(len(is_listed), np.int32)
    sampled_attributes[codes] = attribute_codes
    is_mixed = np.zeros(len(is_listed), bool)
    is_mixed[codes[sampled_attributes.take(codes) != attribute_codes]] = True
    value_counts = np.bincount(sampled_attributes[is_listed & ~is_mixed])
    minority_count = value_counts.sum() - value_counts.max(initial=0)
    return DependencyCounts(int((is_listed & is_mixed).sum()), int(minority_count))


def _find_nonempty_cells(column: RawColumn) -> NDArray[np.bool_]:
    # A comparison with a Python string would import pandas.
    is_nonempty = to_numpy(pc.binary_length(column.distinct_values), np.int64) > 0
    if is_nonempty.all():
        return np.asarray(column.codes != MISSING_CODE)
    return np.append(is_nonempty, False).take(column.codes)
