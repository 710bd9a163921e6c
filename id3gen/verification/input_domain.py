"""Convert between test values, value masks and rows, for all inputs of a rule set."""

import random
from collections.abc import Iterable, Iterator
from datetime import date
from functools import cache, partial
from typing import Any, NamedTuple

from id3gen.analysis.input_space import Hyperrectangle, InputSpace
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, RuleSet
from id3gen.verification.boundary_values import ColumnBoundaries, InputValue

type InputTuple = tuple[InputValue, ...]


class InputTest(NamedTuple):
    """A condition on one input, which can be called with a test value."""

    domain: InputDomain
    column_index: int
    value_mask: int

    def __call__(self, value: InputValue) -> bool:
        return bool(self.domain.get_value_mask(self.column_index, value) & self.value_mask)


class InputDomain:
    """The test values of the inputs of `ruleset`, which all of its rule lists share."""

    def __init__(self, ruleset: RuleSet) -> None:
        self.ruleset = ruleset
        self.space = InputSpace([ruleset])
        self.boundaries = [
            ColumnBoundaries(column, ruleset.tests[column.name]) for column in ruleset.inputs
        ]
        self.encoders = [
            cache(partition.get_encoder(column))
            for partition, column in zip(self.space.partitions, ruleset.inputs, strict=True)
        ]
        self.get_value_mask = cache(self._compute_value_mask)
        # A cache with one integer argument builds no key.
        self.representative_getters = [
            cache(partial(self._compute_representative, column_index))
            for column_index in range(len(self.boundaries))
        ]
        self.default_row = [
            self.representative_getters[column_index](partition.full_mask)
            for column_index, partition in enumerate(self.space.partitions)
        ]
        self.values_by_condition: dict[Condition, list[InputValue]] = {}
        # For each input, the values tested so far. The dicts serve as ordered sets.
        self.tested_values = [{value: None} for value in self.default_row]

    def iter_random_rows(self, max_row_count: int) -> Iterator[InputTuple]:
        """Yield random combinations of the values that `list_test_values` has returned."""
        value_pools, rng = list(map(list, self.tested_values)), random.Random(0)
        # Each combination of spellings in non-text columns needs its own SQL table, so only
        # a rule's rows test those spellings, one per row.
        non_text_indexes = [
            index for index, column in enumerate(self.ruleset.inputs) if column.data_type != "text"
        ]
        for _ in range(max_row_count):
            row = tuple(map(rng.choice, value_pools))
            if not any(isinstance(row[index], str) for index in non_text_indexes):
                yield row

    def list_test_values(self, condition: Condition) -> list[InputValue]:
        """Return the boundary values of `condition` and, on the first call, its special values."""
        if condition in self.values_by_condition:
            return self.values_by_condition[condition]
        column_index = self.space.column_indexes[condition.column]
        boundaries = self.boundaries[column_index]
        # A value on which the input abstains reaches no condition, and has no equivalence class.
        reaches_rules = partial(self.get_value_mask, column_index)
        boundary_values = [
            *filter(reaches_rules, boundaries.list_boundary_values(condition.values))
        ]
        special_values = filter(reaches_rules, boundaries.list_special_values(condition.values))
        values = [*boundary_values, *special_values]
        # A random row with formatted text would be dropped, as one with a spelling is.
        self.tested_values[column_index] |= dict.fromkeys(
            boundary_values if boundaries.column.written_as else values
        )
        self.values_by_condition[condition] = boundary_values
        return values

    def _compute_value_mask(self, column_index: int, value: InputValue) -> int:
        equivalent_values = self.boundaries[column_index].find_equivalent_values(value)
        return self.encoders[column_index](equivalent_values)

    def _compute_representative(self, column_index: int, value_mask: int) -> InputValue:
        json_value = self.space.partitions[column_index].get_representative(value_mask)
        return _convert_json_value(self.boundaries[column_index].column, json_value)

    def build_row(self, region: Hyperrectangle) -> InputTuple:
        row, getters = self.default_row.copy(), self.representative_getters
        for column_index, value_mask in region.items():
            row[column_index] = getters[column_index](value_mask)
        return tuple(row)

    def build_rows(
        self, region: Hyperrectangle, column_index: int, values: Iterable[InputValue]
    ) -> list[InputTuple]:
        """Return copies of one row of `region`, with each of `values` at `column_index`."""
        return vary_row(self.build_row(region), column_index, values)


def vary_row(row: InputTuple, column_index: int, values: Iterable[InputValue]) -> list[InputTuple]:
    """Return copies of `row`, with each of `values` at `column_index`."""
    cells, rows = list(row), []
    for value in values:
        cells[column_index] = value
        rows.append(tuple(cells))
    return rows


def _convert_json_value(column: Column, json_value: Any) -> InputValue:
    if json_value is None or not column.is_ordered or json_value in dict(column.spellings):
        return json_value  # type: ignore[no-any-return]
    return date.fromisoformat(json_value) if column.data_type == "date" else float(json_value)
