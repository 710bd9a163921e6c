"""Divide the input space of a long rule list into the cells of a k-d tree.

An operation on a rule mask takes time for every rule, so one search per rule takes quadratic time.
A cell has only the rules that decide its rows, renumbered from 0, so its rule masks are short.
A row that a search finds in one cell is valid in the whole space. If no cell has such a row, or
the rules cannot be divided, the caller searches the whole list.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from statistics import median_low, mode
from typing import NamedTuple

from id3gen.analysis.bit_masks import build_mask, find_lowest_bit, iter_set_bits
from id3gen.analysis.input_space import Hyperrectangle, intersect_regions
from id3gen.analysis.region_search import RegionSearch, SearchLimitError, StepBudget
from id3gen.analysis.value_masks import list_cuts

_MIN_DIVIDED_RULE_COUNT = 8192
"""With fewer rules, the masks are so short that cells cost more time than they save."""
_MAX_CELL_RULE_COUNT = 2048
_SAMPLE_SIZE = 64
_CANDIDATE_COLUMN_COUNT = 4
# A split must lower the sum of rule_count ** _COST_EXPONENT. That limits the rules in both halves.
_COST_EXPONENT, _MAX_COST_RATIO = 1.25, 0.98


class SearchCell(NamedTuple):
    region: Hyperrectangle
    rule_indexes: Sequence[int]
    """For each rule of `search`, its index in the whole list."""
    search: RegionSearch
    """Its first matches are those of the whole list only for the rows of `region`."""
    has_all_rules: bool
    """Whether `search` has every rule that intersects `region`."""

    def clip_rule(self, local_index: int) -> Hyperrectangle:
        """Return the part of a rule's region that is in the cell."""
        return intersect_regions(self.search.rule_regions[local_index], self.region)

    def is_exact_for(self, local_index: int) -> bool:
        """Return whether a search in a rule's region has the same result as in the whole list."""
        rule_region = self.search.rule_regions[local_index]
        return self.has_all_rules and self.clip_rule(local_index) == rule_region


def create_root_cell(search: RegionSearch) -> SearchCell:
    return SearchCell({}, range(len(search.rule_regions) - 1), search, has_all_rules=True)


def iter_cells(
    search: RegionSearch, rule_lists: Sequence[int], match_count: int
) -> Iterator[SearchCell]:
    """Yield two or more cells that partition the input space, or none.

    A cell has the first `match_count` matches of each of its rows, in each mask of `rule_lists`.
    """

    def find_cell_rules(region: Hyperrectangle) -> int:
        containing_rules, cell_rules = search.find_containing_rules(region), 0
        for list_rules in rule_lists:
            last_rules = containing_rules & list_rules
            for _ in range(match_count - 1):
                last_rules &= last_rules - 1
            cell_rules |= list_rules & (last_rules ^ (last_rules - 1) if last_rules else list_rules)
        return cell_rules & search.find_intersecting_rules(region)

    def compute_cost(regions: Sequence[Hyperrectangle]) -> float:
        return sum(float(find_cell_rules(part).bit_count()) ** _COST_EXPONENT for part in regions)

    stack: list[Hyperrectangle] = [{}] if len(search.rule_regions) > _MIN_DIVIDED_RULE_COUNT else []
    while stack:
        region = stack.pop()
        rule_indexes = list(iter_set_bits(find_cell_rules(region)))
        rule_regions = [search.rule_regions[index] for index in rule_indexes]
        if len(rule_indexes) > _MAX_CELL_RULE_COUNT:
            halves = min(_iter_splits(search, region, rule_regions), key=compute_cost, default=None)
            if halves and compute_cost(halves) < _MAX_COST_RATIO * compute_cost([region]):
                stack += halves
                continue
        if region:
            all_count = (search.find_intersecting_rules(region) & search.all_rules).bit_count()
            cell_search = RegionSearch(search.space, rule_regions)
            yield SearchCell(region, rule_indexes, cell_search, len(rule_indexes) == all_count)


def _iter_splits(
    search: RegionSearch, region: Hyperrectangle, rule_regions: Sequence[Hyperrectangle]
) -> Iterator[tuple[Hyperrectangle, Hyperrectangle]]:
    """Yield pairs of halves of `region`, from the conditions in a sample of `rule_regions`."""
    sample = rule_regions[:: 1 + len(rule_regions) // _SAMPLE_SIZE]
    masks_by_column: dict[int, list[int]] = {}
    for rule_region in sample:
        for column_index, value_mask in rule_region.items():
            if region.get(column_index, ~0) & ~value_mask:
                masks_by_column.setdefault(column_index, []).append(value_mask)
    frequencies = Counter({index: len(masks) for index, masks in masks_by_column.items()})
    for column_index, _ in frequencies.most_common(_CANDIDATE_COLUMN_COUNT):
        partition, masks = search.space.partitions[column_index], masks_by_column[column_index]
        cell_mask = region.get(column_index, partition.full_mask)
        start, stop = list_cuts(cell_mask)[0], cell_mask.bit_length()
        cuts = [cut for mask in masks for cut in list_cuts(mask) if start < cut < stop]
        # The median balances a lookup table. The modes find the root split of a tree.
        split_cuts = (median_low(cuts), mode(cuts)) if cuts else ()
        for split_mask in dict.fromkeys([*map(partition.select_prefix, split_cuts), mode(masks)]):
            first_mask, second_mask = cell_mask & split_mask, cell_mask & ~split_mask
            if first_mask and second_mask:
                yield region | {column_index: first_mask}, region | {column_index: second_mask}


class PartitionedSearch(RegionSearch):
    """A region search that answers its queries on all rules cell by cell, if it has cells."""

    @cached_property
    def cells(self) -> list[SearchCell]:
        """Each has two matches per row, so a search in it may ignore any one rule."""
        return list(iter_cells(self, [self.all_rules], match_count=2))

    def find_enclosing_cell(self, region: Hyperrectangle) -> int:
        """Return the index of the cell that contains `region`, or `len(cells)` if none does."""
        return find_lowest_bit(self._cell_search.find_containing_rules(region)) if self.cells else 0

    @cached_property
    def _cell_search(self) -> RegionSearch:
        return RegionSearch(self.space, [cell.region for cell in self.cells])

    @cached_property
    def unshadowed_rules(self) -> int:
        if not self.cells:
            return super().unshadowed_rules
        shadowed_rules = 0
        for region, rule_indexes, search, _ in self.cells:
            local_indexes = iter_set_bits(search.unshadowed_rules & search.all_rules)
            unshadowed_rules = build_mask([rule_indexes[index] for index in local_indexes])
            shadowed_rules |= self.find_intersecting_rules(region) & ~unshadowed_rules
        return self.find_intersecting_rules({}) & ~shadowed_rules

    def find_uncovered_region(
        self, region: Hyperrectangle, budget: StepBudget
    ) -> Hyperrectangle | None:
        cell_budget = replace(budget)
        with suppress(SearchLimitError):
            if self.cells and all(
                cell.search.find_uncovered_region(cell.region, cell_budget) is None
                for cell in self.cells
            ):
                return None
        return super().find_uncovered_region(region, budget)
