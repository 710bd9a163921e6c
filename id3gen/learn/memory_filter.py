"""Match the rows of a table in memory against rule conditions, with no imputation."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.ruleset import Condition
from id3gen.rules.value_sets import Ranges, ValueSet, to_inclusive_bound
from id3gen.tables.typed_columns import NumericColumn, TrainingTable, TypedColumn


def find_first_matches(
    table: TrainingTable, conjunctions: Sequence[Sequence[Condition]]
) -> NDArray[np.int32]:
    """Return each row's first matching index in `conjunctions`, or `len(conjunctions)`."""
    column_by_name = {column.name: column for column in table.columns}
    match_indexes = np.full(len(table), len(conjunctions), np.int32)
    for index, conditions in reversed(list(enumerate(conjunctions))):
        is_match = np.ones(len(table), np.bool_)
        for name, values in conditions:
            is_match &= _test_membership(column_by_name[name], values)
        match_indexes[is_match] = index
    return match_indexes


def _test_membership(column: TypedColumn, values: ValueSet) -> NDArray[np.bool_]:
    if not isinstance(column, NumericColumn):
        # The code of a missing value is -1, which selects the last element.
        return np.array([value in values for value in (*column.categories, None)])[column.codes]
    assert isinstance(values, Ranges)
    cuts = list(map(to_inclusive_bound, values.cuts))
    is_toggled = np.searchsorted(cuts, column.values, side="right") % 2 == 1
    return np.where(np.isnan(column.values), values.missing, is_toggled != values.unbounded_below)
