"""Find the text columns that identify only by their distribution: each value has one owner.

A nickname or a number plate has no telling form, and its column may have any name. But it changes
together with a column that is known to identify, such as a customer id.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.tables.column_names import NameHint, classify_column_name
from id3gen.tables.identifiers import ColumnEvidence
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT

MAX_OWNER_COUNT = 2
"""A value of an alias occurs with one value of the identifier, and perhaps with a placeholder."""
_MIN_VALUE_COUNT = 10
_MIN_OWNED_FRACTION = 0.75
_MAX_VALUES_PER_OWNER = 2
"""With more, the values are things that an owner has many of, such as a manager's stores."""


class OwnershipCounts(NamedTuple):
    """Counts of the values that have at least `MIN_LISTED_ROW_COUNT` rows."""

    value_count: int
    owned_count: int
    """Those that occur with at most `MAX_OWNER_COUNT` values of the identifier."""


def iter_aliases(
    evidence: Mapping[int, ColumnEvidence],
    collect_other_evidence: Callable[[], Mapping[int, ColumnEvidence]],
    group_index: int | None,
    count_ownership: Callable[[int, int], OwnershipCounts],
) -> Iterator[int]:
    """Yield the indexes of the aliases among the inputs in `evidence`.

    An owner is an identifier or the --group column. `collect_other_evidence` inspects the columns
    of --ignore, --include and --group. `count_ownership` takes a column's index and an owner's.
    """
    candidates = [index for index, item in evidence.items() if may_be_alias(item)]
    if not candidates:
        return
    owner_sizes = {
        index: item.totals.distinct_count
        for index, item in {**evidence, **collect_other_evidence()}.items()
        if (item.identifier_kind or index == group_index)
        and has_repeats(item)
        and item.summary.placeholder_count < item.totals.row_count
    }
    for index in candidates:
        ownerships = (
            count_ownership(index, owner_index)
            for owner_index, size in owner_sizes.items()
            if _are_sizes_compatible(evidence[index].totals.distinct_count, size)
        )
        if any(owned > _MIN_OWNED_FRACTION * total for total, owned in ownerships):
            yield index


def _are_sizes_compatible(value_count: int, owner_count: int) -> bool:
    """Among few owners, each value of a real category may have only two, so more are required."""
    has_enough_values = (
        value_count > MAX_UNPOOLED_VALUE_COUNT or value_count > _MIN_OWNED_FRACTION * owner_count
    )
    return has_enough_values and value_count <= _MAX_VALUES_PER_OWNER * owner_count


def has_repeats(evidence: ColumnEvidence) -> bool:
    """Return whether the column has many values, and some have enough rows to be listed."""
    distinct_count, _, max_row_count = evidence.totals
    return distinct_count >= _MIN_VALUE_COUNT and max_row_count >= MIN_LISTED_ROW_COUNT


def may_be_alias(evidence: ColumnEvidence) -> bool:
    """The rules can list the integers of a key such as `loyalty_id`, but not those of a salary."""
    hint = classify_column_name(evidence.name)
    return (
        has_repeats(evidence)
        and not evidence.exclusion_kind
        and (not evidence.is_quantity or hint is NameHint.OTHER_KEY)
        and hint not in (NameHint.SHARED, NameHint.MEASUREMENT)
    )


def count_ownership_in_memory(
    codes: NDArray[np.int32], owner_codes: NDArray[np.int32]
) -> OwnershipCounts:
    """In both arrays, a missing value is -1."""
    indexes = codes.astype(np.int64) + 1
    pairs = np.unique(indexes << 32 | owner_codes.astype(np.int64) + 1)
    owner_counts = np.bincount(pairs >> 32)[np.bincount(indexes) >= MIN_LISTED_ROW_COUNT]
    return OwnershipCounts(len(owner_counts), int((owner_counts <= MAX_OWNER_COUNT).sum()))
