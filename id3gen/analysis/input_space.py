"""The space of all possible rows, and its regions, which are hyperrectangles."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from id3gen.analysis.check_result import ExampleRow
from id3gen.analysis.domain_partition import DomainPartition
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.value_sets import ValueSet

type Hyperrectangle = dict[int, int]
"""The value mask of each constrained input, by column index. `{}` is the whole input space."""


class InputSpace:
    """It omits the values on which all of `rulesets` abstain, because no rule sees them."""

    def __init__(self, rulesets: Sequence[RuleSet]) -> None:
        value_sets_by_name: dict[str, dict[Column, list[ValueSet]]] = {}
        for ruleset in rulesets:
            for column in ruleset.inputs:
                value_sets = value_sets_by_name.setdefault(column.name, {})
                value_sets.setdefault(column, []).extend(ruleset.tests[column.name])
        self.partitions = [
            DomainPartition(
                value_sets, omits_abstained=all(name in ruleset.tests for ruleset in rulesets)
            )
            for name, value_sets in value_sets_by_name.items()
        ]
        self.column_indexes = {name: index for index, name in enumerate(value_sets_by_name)}

    def to_hyperrectangles(self, ruleset: RuleSet) -> list[Hyperrectangle]:
        """Return the region that satisfies each rule's conditions, regardless of earlier rules."""
        constraints: dict[tuple[str, ValueSet], tuple[int, int]] = {}
        for name, value_sets in ruleset.tests.items():
            index = self.column_indexes[name]
            encode_values = self.partitions[index].get_encoder(ruleset.column[name])
            constraints |= {(name, values): (index, encode_values(values)) for values in value_sets}
        return [dict(map(constraints.__getitem__, rule.conditions)) for rule in ruleset.rules]

    def build_example(self, region: Hyperrectangle) -> ExampleRow:
        return self._default_example | {
            self.partitions[index].name: self.partitions[index].get_representative(mask)
            for index, mask in region.items()
        }

    @cached_property
    def _default_example(self) -> dict[str, str | bool | int | float | None]:
        return {
            partition.name: partition.get_representative(partition.full_mask)
            for partition in self.partitions
        }

    def find_constrained_inputs(self, region: Hyperrectangle) -> tuple[str, ...]:
        """Return the names of the inputs on which `region` excludes a regular value."""
        return tuple(
            self.partitions[index].name
            for index in sorted(region)
            if self.partitions[index].regular_mask & ~region[index]
        )

    def format_conditions(self, region: Hyperrectangle, *, is_abbreviated: bool) -> tuple[str, ...]:
        return tuple(
            self.partitions[index].format_mask(mask, is_abbreviated)
            for index, mask in region.items()
            if mask != self.partitions[index].full_mask
        )

    def format_region(self, region: Hyperrectangle) -> str:
        return " AND ".join(self.format_conditions(region, is_abbreviated=True))

    def merge_regions(self, regions: Iterable[Hyperrectangle]) -> list[Hyperrectangle]:
        """Return the same rows as fewer regions, by merging those that differ on one input only."""
        merged_regions = [
            {
                index: mask
                for index, mask in region.items()
                if mask != self.partitions[index].full_mask
            }
            for region in regions
        ]
        previous_count = 0
        while previous_count != len(merged_regions) > 1:
            previous_count = len(merged_regions)
            for column_index in sorted({index for region in merged_regions for index in region}):
                full_mask = self.partitions[column_index].full_mask
                unions: dict[frozenset[tuple[int, int]], Hyperrectangle] = {}
                for region in merged_regions:
                    other_masks = frozenset(
                        item for item in region.items() if item[0] != column_index
                    )
                    union = unions.setdefault(other_masks, region)
                    union_mask = union.get(column_index, full_mask)
                    union[column_index] = union_mask | region.get(column_index, full_mask)
                    if union[column_index] == full_mask:
                        del union[column_index]
                merged_regions = list(unions.values())
        return merged_regions


def intersect_regions(first: Hyperrectangle, second: Hyperrectangle) -> Hyperrectangle:
    """Return the intersection, which has a value mask of 0 if it is empty."""
    return first | {index: mask & first.get(index, mask) for index, mask in second.items()}
