"""Generate test rows for a first-match rule list by boundary-value analysis.

Each rule gets a base row for which it is the first match. Each of its conditions is then tested
with the values on and next to every boundary: those that fail the condition, and those that satisfy
it. As in MC/DC testing, the other inputs are chosen so that crossing the boundary changes the
predicted class, where that is possible. Each base row is also tested with the values on which an
input abstains, because a guard must hold on every path.

The other inputs come from `analysis.region_search`, whose two kinds of bit mask appear here too.
In a *value mask*, bit `i` is equivalence class `i` of one input. In a *rule mask*, such as
`later_rules`, bit `i` is rule `i`, and the bit after the last rule is the sentinel for no match.
Each search runs in the cell that contains its region, and its rule masks are those of that cell.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from id3gen.analysis.bit_masks import build_mask, find_lowest_bit
from id3gen.analysis.input_space import Hyperrectangle, intersect_regions
from id3gen.analysis.region_search import RegionSearch, SearchLimitError, StepBudget
from id3gen.analysis.space_cells import PartitionedSearch, SearchCell, create_root_cell
from id3gen.rules.ruleset import Condition, Label, RuleSet
from id3gen.verification.boundary_values import InputValue
from id3gen.verification.input_domain import InputDomain, InputTuple, vary_row

_MAX_CACHED_MASK_COUNT = 1024


class BoundaryRows(NamedTuple):
    rows: Sequence[InputTuple]
    column_index: int | None = None
    """The input whose value the rows test. None for a base row."""


class _RuleView(NamedTuple):
    """The rule masks of one cell, relative to one rule."""

    cell: SearchCell
    rule_bit: int
    """0 if the rule decides no row of the cell."""
    later_rules: int
    other_class_rules: int


class RuleListRows:
    """`ruleset` has only class rules. Its conditions must be among those of `domain`."""

    def __init__(self, domain: InputDomain, ruleset: RuleSet) -> None:
        self.domain, self.ruleset, self.space = domain, ruleset, domain.space
        self.search = PartitionedSearch(self.space, self.space.to_hyperrectangles(ruleset))
        self.budget = StepBudget()
        self.cells = [*self.search.cells, create_root_cell(self.search)]
        self.indexes_by_class = [_group_rules_by_class(ruleset, cell) for cell in self.cells]
        self.get_class_rules = lru_cache(_MAX_CACHED_MASK_COUNT)(self._compute_class_rules)
        self.get_view = lru_cache(len(self.cells))(self._compute_view)
        self.uncovered_rows: list[InputTuple] = []
        self.may_have_uncovered_rows = True
        with suppress(SearchLimitError):
            uncovered_region = self.search.find_uncovered_region({}, StepBudget())
            if uncovered_region is None:
                self.may_have_uncovered_rows = False
            else:
                self.uncovered_rows.append(self.domain.build_row(uncovered_region))

    def iter_rule_rows(self, rule_index: int) -> Iterator[BoundaryRows]:
        """Yield the base row of one rule, then the boundary rows of each of its conditions."""
        rule, region = self.ruleset.rules[rule_index], self.search.rule_regions[rule_index]
        # Test a shadowed rule too: a wrong boundary in generated code could make it reachable.
        if (base_region := self.find_base_region(rule_index)) is None:
            return
        cell_index = self.search.find_enclosing_cell(region)
        view = self.get_view(cell_index, rule_index)
        search, rule_bit = view.cell.search, view.rule_bit
        # As in a tree, the rule is then the first match of every row that satisfies it.
        is_unshadowed = bool(rule_bit & search.unshadowed_rules)
        build_row = self.domain.build_row
        base_row = build_row(base_region)
        yield BoundaryRows([base_row])
        for name, _ in self.ruleset.guards:
            column_index = self.space.column_indexes[name]
            abstained_values = self.domain.boundaries[column_index].list_abstained_values()
            yield BoundaryRows(vary_row(base_row, column_index, abstained_values), column_index)
        # The rows that would get another class, or no class, if this rule were removed.
        decisive_rules = view.later_rules & view.other_class_rules | search.sentinel
        decisive_row = None
        if self.ruleset.ordered:
            decisive_region = self._find_region(search, region, [decisive_rules], rule_bit)
            decisive_row = build_row(decisive_region or base_region)
        neighbors = zip(search.find_neighbor_rules(region).items(), rule.conditions, strict=True)
        for (column_index, neighbor_rules), condition in neighbors:
            groups = self._group_test_values(condition, cell_index, neighbor_rules)
            rows: list[InputTuple] = []
            # Values that fail the condition, in rows that get another class if there are any.
            contrast_regions: list[Hyperrectangle] = []
            inside_row = base_row
            for (accepting_rules, _), (value_mask, values) in groups.items():
                if value_mask & region[column_index]:
                    continue
                outside_region = region | {column_index: value_mask}
                cell, _, later_rules, other_class_rules = view
                intersecting_rules = accepting_rules
                if (index := self.search.find_enclosing_cell(outside_region)) != cell_index:
                    cell, _, later_rules, other_class_rules = self.get_view(index, rule_index)
                    intersecting_rules = cell.search.find_intersecting_rules(outside_region)
                contrast_rules = intersecting_rules & other_class_rules
                if contrast_region := self._find_intersecting_region(
                    cell.search, outside_region, contrast_rules & later_rules, contrast_rules
                ):
                    row = build_row(contrast_region)
                    inside_row = inside_row if contrast_regions else row
                    contrast_regions.append(contrast_region)
                    rows += vary_row(row, column_index, values)
                else:
                    rows += vary_row(base_row, column_index, values)
                    if later_region := self._find_intersecting_region(
                        cell.search, outside_region, intersecting_rules & later_rules
                    ):
                        rows += vary_row(build_row(later_region), column_index, values)
            # Values that satisfy it, if possible in rows that differ from those on this input only.
            for value_mask, values in groups.values():
                if not value_mask & region[column_index]:
                    continue
                if not is_unshadowed:
                    inside_regions = (
                        self._find_region(search, part | {column_index: value_mask}, [rule_bit])
                        for part in [*contrast_regions[:1], region]
                    )
                    inside_row = build_row(next(filter(None, inside_regions), base_region))
                rows += vary_row(inside_row, column_index, values)
                if decisive_row is not None:
                    rows += vary_row(decisive_row, column_index, values)
            yield BoundaryRows(rows, column_index)

    def find_base_region(self, rule_index: int) -> Hyperrectangle | None:
        """Return rows whose first match is the rule, if there are any, or else that satisfy it."""
        region = self.search.rule_regions[rule_index]
        if not all(region.values()):
            return None
        view = self.get_view(self.search.find_enclosing_cell(region), rule_index)
        return self._find_region(view.cell.search, region, [view.rule_bit]) or region

    def iter_guard_rows(self, guard: Condition) -> Iterator[InputTuple]:
        """Yield values on both sides of `guard`, in rows that would get a class without it."""
        column_index = self.space.column_indexes[guard.column]
        boundaries = self.domain.boundaries[column_index]
        covered_region = self._find_covered_region({}) or {}
        for value in (
            *boundaries.list_boundary_values(guard.values),
            *boundaries.list_special_values(guard.values),
        ):
            region = None
            if value_mask := self.domain.get_value_mask(column_index, value):
                region = self._find_covered_region({column_index: value_mask})
            yield from self.domain.build_rows(region or covered_region, column_index, [value])

    def _compute_view(self, cell_index: int, rule_index: int) -> _RuleView:
        cell = self.cells[cell_index]
        # Without the sentinel, no search proves again that no row is uncovered.
        matchable_rules = cell.search.all_rules
        if self.may_have_uncovered_rows:
            matchable_rules |= cell.search.sentinel
        start = bisect_left(cell.rule_indexes, rule_index)
        stop = bisect_right(cell.rule_indexes, rule_index, start)
        class_rules = self.get_class_rules(cell_index, self.ruleset.rules[rule_index].label)
        return _RuleView(
            cell,
            rule_bit=(stop - start) << start,
            later_rules=matchable_rules >> stop << stop,
            other_class_rules=matchable_rules ^ class_rules,
        )

    def _compute_class_rules(self, cell_index: int, label: Label) -> int:
        return build_mask(self.indexes_by_class[cell_index].get(label, ()))

    def _group_test_values(
        self, condition: Condition, cell_index: int, neighbor_rules: int
    ) -> dict[tuple[int, int], tuple[int, list[InputValue]]]:
        """Group the test values of `condition` by the `neighbor_rules` that accept them.

        Each group needs only one search, with the value mask of its first value.
        """
        groups: dict[tuple[int, int], tuple[int, list[InputValue]]] = {}
        cell, column_index = self.cells[cell_index], self.space.column_indexes[condition.column]
        outside_mask = ~cell.region.get(column_index, ~0)
        for value in self.domain.list_test_values(condition):
            value_mask = self.domain.get_value_mask(column_index, value)
            accepting_rules = cell.search.find_accepting_rules(column_index, value_mask)
            # The rules of `cell` cannot distinguish the values outside it.
            key = accepting_rules & neighbor_rules, value_mask & outside_mask
            groups.setdefault(key, (value_mask, []))[1].append(value)
        return groups

    def _find_intersecting_region(
        self, search: RegionSearch, region: Hyperrectangle, *target_masks: int
    ) -> Hyperrectangle | None:
        """Like `_find_region`, for rules that all intersect `region`. A tree needs no search."""
        if not (target_rules := next(filter(None, target_masks), 0)):
            return None
        rule_index = find_lowest_bit(target_rules)
        if search.unshadowed_rules >> rule_index & 1:
            return intersect_regions(region, search.rule_regions[rule_index])
        return self._find_region(search, region, target_masks)

    def _find_covered_region(self, region: Hyperrectangle) -> Hyperrectangle | None:
        search = self.cells[self.search.find_enclosing_cell(region)].search
        return self._find_region(search, region, [search.all_rules])

    def _find_region(
        self,
        search: RegionSearch,
        region: Hyperrectangle,
        target_masks: Sequence[int],
        ignored_rules: int = 0,
    ) -> Hyperrectangle | None:
        """Return a part of `region` whose first match is in a rule mask of `target_masks`.

        The masks are tried in order. Return None if all fail, or if the budget is exhausted.
        """
        competing_rules = search.all_rules & ~ignored_rules
        with suppress(SearchLimitError):
            for target_rules in target_masks:
                part = search.find_region(region, competing_rules, target_rules, self.budget)
                if part is not None:
                    return part
        return None


def _group_rules_by_class(ruleset: RuleSet, cell: SearchCell) -> dict[Label, list[int]]:
    indexes_by_class: dict[Label, list[int]] = {}
    for local_index, rule_index in enumerate(cell.rule_indexes):
        indexes_by_class.setdefault(ruleset.rules[rule_index].label, []).append(local_index)
    return indexes_by_class
