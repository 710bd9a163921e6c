"""Find the rows whose first match in an ordered list of rules is one of a set of target rules.

The problem is as hard as Boolean satisfiability, and the algorithm is DPLL:

- The partial assignment is a hyperrectangle, which the search narrows.
- Each rule that precedes the target is a clause: the row must fail at least one of its conditions.
  The clause has one literal for each input on which a row of the hyperrectangle can still fail.
- A clause with no literal is a conflict, and the search backtracks. A clause with one literal is
  a unit clause, and is propagated. Otherwise the search branches on one condition of one rule.

Two kinds of bit mask appear here:

- In a *value mask*, bit `i` is equivalence class `i` of one input (see `value_masks`).
- In a *rule mask*, bit `i` is rule `i`, so one bitwise operation examines every clause. The lowest
  set bit, `mask & -mask`, is the first match, and `(1 << i) - 1` is all the rules before rule `i`.
  A variable with a name such as `blocking_rules` is a rule mask.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, islice, starmap
from operator import and_, or_

from id3gen.analysis.bit_masks import (
    MaskUnionTree,
    build_mask,
    find_lowest_bit,
    iter_set_bits,
    pack_indexes,
)
from id3gen.analysis.input_space import Hyperrectangle, InputSpace, intersect_regions
from id3gen.analysis.rule_index import InvertedRuleIndex
from id3gen.analysis.value_masks import count_long_runs, list_cuts
from id3gen.base.sorted_cuts import reduce_balanced

MAX_STEPS = 200_000
_FREE_STEP_COUNT = 8
"""The steps that each search takes before it uses the budget, so easy searches always finish."""
# Work that grows with the rule set counts as further steps, so that the budget bounds the time.
_LOOKUPS_PER_STEP = 4
_SCANNED_INPUTS_PER_STEP = 256
_SCANNED_RULES_PER_INPUT = 2048
_EXCLUDED_RULES_PER_STEP = 16
_FREE_LOOKUP_COUNT = 32
_MAX_CACHED_BITS = 2**27
_MAX_CACHED_MASK_COUNT = 2**16


class SearchLimitError(Exception):
    """A search reached its limit, so its result is unknown."""


@dataclass
class StepBudget:
    """A limit on the total number of steps of several searches."""

    remaining_step_count: int = MAX_STEPS

    def consume_steps(self, step_count: int = 1) -> None:
        if self.remaining_step_count < step_count:
            raise SearchLimitError
        self.remaining_step_count -= step_count


class _SearchAccount:
    """The steps of one search. Those after the first `_FREE_STEP_COUNT` come from `budget`."""

    def __init__(self, budget: StepBudget) -> None:
        self._budget = budget
        self._free_step_count = _FREE_STEP_COUNT

    def consume_steps(self, step_count: int) -> None:
        self._free_step_count -= step_count
        if self._free_step_count < 0:
            excess_count, self._free_step_count = -self._free_step_count, 0
            self._budget.consume_steps(excess_count)


class RegionSearch:
    """Queries on a first-match list of rules, each of which is a hyperrectangle.

    The list ends with an extra rule that has no conditions, so it is the first match of exactly
    the uncovered rows. `sentinel` is its rule mask, and `all_rules` is the mask of the other rules.
    """

    def __init__(self, space: InputSpace, rule_regions: Sequence[Hyperrectangle]) -> None:
        self.space = space
        self.rule_regions = [*rule_regions, {}]
        self.sentinel = 1 << len(rule_regions)
        self.all_rules = self.sentinel - 1
        self._full_masks = [partition.full_mask for partition in space.partitions]
        rule_count, get_cuts = len(self.rule_regions), cache(list_cuts)
        cuts_by_column: list[dict[int, Sequence[int]]] = [{} for _ in space.partitions]
        for rule_index, region in enumerate(rule_regions):
            for column_index, value_mask in region.items():
                cuts_by_column[column_index][rule_index] = get_cuts(value_mask)
        indexes = [InvertedRuleIndex(rule_count, cuts_by_rule) for cuts_by_rule in cuts_by_column]

        @lru_cache(maxsize=min(_MAX_CACHED_MASK_COUNT, _MAX_CACHED_BITS // rule_count))
        def get_rule_masks(column_index: int, value_mask: int) -> tuple[int, int]:
            return indexes[column_index].compute_rule_masks(list_cuts(value_mask))

        self._get_rule_masks = get_rule_masks
        self._constraining_rules = [
            get_rule_masks(column_index, full_mask)[1]
            for column_index, full_mask in enumerate(self._full_masks)
        ]
        self._constraining_unions = MaskUnionTree(self._constraining_rules)
        self._satisfiable_rules = build_mask(
            [index for index, region in enumerate(self.rule_regions) if all(region.values())]
        )
        scan_size = len(indexes) * (1 + rule_count // _SCANNED_RULES_PER_INPUT)
        self._scan_step_count = scan_size // _SCANNED_INPUTS_PER_STEP

    def find_intersecting_rules(self, region: Hyperrectangle) -> int:
        """Return the mask of the rules that at least one row of `region` satisfies."""
        rule_mask = self._satisfiable_rules
        for column_index, value_mask in region.items():
            rule_mask &= self._get_rule_masks(column_index, value_mask)[0]
        return rule_mask

    def find_containing_rules(self, region: Hyperrectangle) -> int:
        """Return the mask of the rules that every row of `region` satisfies."""
        rejecting_rules = self._constraining_unions.unite_except(region)
        for column_index, value_mask in region.items():
            rejecting_rules |= self._get_rule_masks(column_index, value_mask)[1]
        return self._satisfiable_rules & ~rejecting_rules

    def find_accepting_rules(self, column_index: int, value_mask: int) -> int:
        """Return the mask of the rules that accept a value of `value_mask` on one input."""
        return self._get_rule_masks(column_index, value_mask)[0]

    def find_neighbor_rules(self, region: Hyperrectangle) -> dict[int, int]:
        """Map each input of `region` to the rules that intersect `region` on all other inputs."""
        accepting_rules = list(starmap(self.find_accepting_rules, region.items()))
        prefixes = accumulate(accepting_rules, and_, initial=self._satisfiable_rules)
        suffixes = list(accumulate(accepting_rules[:0:-1], and_, initial=self._satisfiable_rules))
        neighbor_rules = map(and_, prefixes, reversed(suffixes), strict=False)
        return dict(zip(region, neighbor_rules, strict=False))

    @cached_property
    def unshadowed_rules(self) -> int:
        """The mask of the rules that intersect no earlier rule. In a tree, that is every rule."""
        return build_mask(
            pack_indexes(
                index
                for index, region in enumerate(self.rule_regions)
                if find_lowest_bit(self.find_intersecting_rules(region)) == index
            )
        )

    def expand_region(self, region: Hyperrectangle, excluded_rules: int) -> Hyperrectangle:
        """Return a maximal superset of `region` that intersects none of `excluded_rules`."""
        # Dropping whole conditions first gives shorter descriptions.
        for widens in (False, True):
            accepting_rules = list(starmap(self.find_accepting_rules, region.items()))
            suffixes = list(accumulate(accepting_rules[:0:-1], and_, initial=excluded_rules))
            prefix, expanded_region = self._satisfiable_rules, {}
            for (column_index, value_mask), suffix in zip(
                region.items(), reversed(suffixes), strict=False
            ):
                if neighbor_rules := prefix & suffix:
                    expanded_region[column_index] = value_mask
                    if widens:
                        accepted = self._unite_values(column_index, iter_set_bits(neighbor_rules))
                        expanded_region[column_index] = self._full_masks[column_index] & ~accepted
                    prefix &= self.find_accepting_rules(column_index, expanded_region[column_index])
            region = expanded_region
        return region

    def find_uncovered_region(
        self, region: Hyperrectangle, budget: StepBudget
    ) -> Hyperrectangle | None:
        """Return a part of `region` that no rule covers, or None if there is none."""
        return self.find_region(region, self.all_rules, self.sentinel, budget)

    def find_region(
        self, region: Hyperrectangle, competing_rules: int, target_rules: int, budget: StepBudget
    ) -> Hyperrectangle | None:
        """Return the first result of `iter_regions`, or None if there is none."""
        return next(self.iter_regions(region, competing_rules, target_rules, budget), None)

    def has_region(
        self, region: Hyperrectangle, competing_rules: int, target_rules: int, budget: StepBudget
    ) -> bool:
        """Return whether `find_region` has a result. With many rules, that takes fewer steps."""
        if len(self.rule_regions) > _FREE_LOOKUP_COUNT >= len(region):
            # Pure literal elimination, on the inputs that the first target leaves unconstrained.
            target_index = find_lowest_bit(target_rules & self.find_intersecting_rules(region))
            if target_index < 0:
                return False
            part = intersect_regions(region, self.rule_regions[target_index])
            blocking_rules = competing_rules & ~self._avoidable_rules.unite_except(part)
            if self.find_region(part, blocking_rules, 1 << target_index, budget) is not None:
                return True
        return self.find_region(region, competing_rules, target_rules, budget) is not None

    @cached_property
    def _avoidable_rules(self) -> MaskUnionTree:
        """By input, the rules that constrain it if one value fails them all, and otherwise 0."""
        rule_masks = []
        for column_index, rule_mask in enumerate(self._constraining_rules):
            accepted = rule_mask and self._unite_values(column_index, iter_set_bits(rule_mask))
            rule_masks.append(0 if accepted == self._full_masks[column_index] else rule_mask)
        return MaskUnionTree(rule_masks)

    def iter_regions(
        self, region: Hyperrectangle, competing_rules: int, target_rules: int, budget: StepBudget
    ) -> Iterator[Hyperrectangle]:
        """Yield disjoint parts of `region` where the first match is one of `target_rules`.

        Rules in neither `competing_rules` nor `target_rules` are ignored. With one target rule,
        the parts contain every such row. With several, there is a part if there is such a row.
        """
        account = _SearchAccount(budget)
        account.consume_steps(max(0, len(region) - _FREE_LOOKUP_COUNT) // _LOOKUPS_PER_STEP)
        # Each stack entry is an unexplored branch: its region, the result of
        # `_find_rejecting_rules` (empty until it is needed), and the rules that still intersect it.
        rejecting_rules: list[int] = []
        active_rules = (competing_rules | target_rules) & self.find_intersecting_rules(region)
        stack = [(dict(region), rejecting_rules, active_rules)]
        while stack:
            region, rejecting_rules, active_rules = stack.pop()
            while active_targets := active_rules & target_rules:
                account.consume_steps(1)
                target_bit = 1 << find_lowest_bit(active_targets)
                blocking_rules = active_rules & (target_bit - 1)
                if not blocking_rules or (
                    target_bit != self.sentinel and target_bit & self.unshadowed_rules
                ):
                    yield intersect_regions(region, self.rule_regions[target_bit.bit_length() - 1])
                    break
                account.consume_steps(self._scan_step_count)
                rejecting_rules = rejecting_rules or self._find_rejecting_rules(region)
                # For each input, the mask of the clauses that have a literal on it.
                occurrences = [
                    (column_index, clauses)
                    for column_index, rule_mask in enumerate(rejecting_rules)
                    if (clauses := rule_mask & blocking_rules)
                ]
                account.consume_steps(
                    max(0, len(occurrences) - _FREE_LOOKUP_COUNT) // _LOOKUPS_PER_STEP
                )
                # Count the literals of all clauses at once, in counters that saturate at three.
                at_least_one = at_least_two = at_least_three = 0
                for _, clauses in occurrences:
                    at_least_three |= at_least_two & clauses
                    at_least_two |= at_least_one & clauses
                    at_least_one |= clauses
                if at_least_one != blocking_rules:
                    break  # Conflict: a blocking rule contains the whole region.
                if unit_clauses := at_least_one ^ at_least_two:
                    for column_index, clauses in occurrences:
                        if clauses & unit_clauses:
                            active_rules &= self._exclude_rules(
                                region,
                                rejecting_rules,
                                column_index,
                                clauses & unit_clauses,
                                account,
                            )
                    continue
                # Branch on the input with the most occurrences, weighting the shortest clauses.
                binary_clauses = at_least_two ^ at_least_three
                column_index, clauses = max(
                    occurrences,
                    key=lambda pair: (
                        4 * (pair[1] & binary_clauses).bit_count() + pair[1].bit_count()
                    ),
                )
                rule_index = find_lowest_bit(clauses & binary_clauses or clauses)
                # Push the branch that satisfies the rule's condition, and follow the other one.
                branch_mask = region.get(column_index, self._full_masks[column_index])
                branch_mask &= self.rule_regions[rule_index][column_index]
                branch_region = region | {column_index: branch_mask}
                branch_rejecting = rejecting_rules.copy()
                account.consume_steps(count_long_runs(branch_mask) // _LOOKUPS_PER_STEP)
                branch_accepting, branch_rejecting[column_index] = self._get_rule_masks(
                    column_index, branch_mask
                )
                stack.append((branch_region, branch_rejecting, active_rules & branch_accepting))
                active_rules &= self._exclude_rules(
                    region, rejecting_rules, column_index, 1 << rule_index, account
                )

    def _find_rejecting_rules(self, region: Hyperrectangle) -> list[int]:
        """Return, for each input, the mask of the rules that reject a value of `region` on it."""
        rule_masks = list(self._constraining_rules)
        for index, value_mask in region.items():
            rule_masks[index] = self._get_rule_masks(index, value_mask)[1]
        return rule_masks

    def _exclude_rules(
        self,
        region: Hyperrectangle,
        rejecting_rules: list[int],
        column_index: int,
        rule_mask: int,
        account: _SearchAccount,
    ) -> int:
        """Narrow `region` on one input to the values that every rule of `rule_mask` rejects.

        Update `region` and `rejecting_rules` in place, and return the mask of the rules that
        accept one of the remaining values.
        """
        value_mask = region.get(column_index, self._full_masks[column_index])
        sample_size = 1
        while rule_mask:
            rule_count = rule_mask.bit_count()
            if rule_count <= max(sample_size, _EXCLUDED_RULES_PER_STEP):
                account.consume_steps(rule_count // _EXCLUDED_RULES_PER_STEP)
                rule_indexes, rule_mask = list(iter_set_bits(rule_mask)), 0
            else:
                # Nested conditions, such as thresholds, are all implied by a few of them.
                account.consume_steps(sample_size // _EXCLUDED_RULES_PER_STEP)
                rule_indexes = list(islice(iter_set_bits(rule_mask), sample_size))
                rule_indexes.append(rule_mask.bit_length() - 1)
            value_mask &= ~self._unite_values(column_index, rule_indexes)
            account.consume_steps(count_long_runs(value_mask) // _LOOKUPS_PER_STEP)
            accepting_rules, rejecting_rules[column_index] = self._get_rule_masks(
                column_index, value_mask
            )
            rule_mask &= accepting_rules
            sample_size *= 4
        region[column_index] = value_mask
        return accepting_rules

    def _unite_values(self, column_index: int, rule_indexes: Iterable[int]) -> int:
        """Return the mask of the values that any of one or more rules accepts on one input."""
        masks = [self.rule_regions[rule_index][column_index] for rule_index in rule_indexes]
        return reduce_balanced(or_, masks)
