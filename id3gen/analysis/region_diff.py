"""Compare two lists of class rules on every possible row, however the rules are written."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from id3gen.analysis.bit_masks import (
    EqualityMasks,
    build_mask,
    find_lowest_bit,
    iter_set_bits,
    pack_indexes,
)
from id3gen.analysis.diff_result import ChangedRegion, RegionPrediction
from id3gen.analysis.input_space import Hyperrectangle, InputSpace, intersect_regions
from id3gen.analysis.region_search import RegionSearch, SearchLimitError, StepBudget
from id3gen.analysis.space_cells import SearchCell, create_root_cell, iter_cells
from id3gen.analysis.swap_table import make_class_key
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import RuleSet

MAX_RULE_PAIRS = 2000
_MAX_MERGED_REGIONS = 3
"""An intersection that needs more hyperrectangles is described by the rules that it excludes."""
_MAX_UNMERGED_REGIONS = 4 * _MAX_MERGED_REGIONS


type _CandidatePairs = dict[int, list[tuple[Sequence[int], int]]]
"""By old rule, the new rules to compare it with: per cell, its rule indexes and a local mask."""


class _RuleIntersection(NamedTuple):
    """The rows whose first match is `old_index` in the old rules, and `new_index` in the new."""

    old_index: int
    new_index: int
    regions: list[Hyperrectangle]
    """All of those rows if `excluded_rules` is 0, and otherwise some of them."""
    excluded_rules: int
    """The mask of the earlier rules that take rows from the two, if `regions` is too complex."""


class RegionChanges(NamedTuple):
    class_changes: tuple[ChangedRegion, ...] = ()
    other_changes: tuple[ChangedRegion, ...] = ()
    has_all_class_changes: bool = True
    is_complete: bool = True


def find_region_changes(old: RuleSet, new: RuleSet, max_steps: int) -> RegionChanges:
    """Compare the class rules of `old` and `new`."""
    differ = _RuleSetDiffer(old, new)
    class_pairs, other_pairs = differ.find_candidate_pairs()
    class_changes, has_all_class_changes = differ.find_changes(class_pairs, max_steps)
    other_changes, has_all_other_changes = differ.find_changes(other_pairs, max_steps)
    is_complete = has_all_class_changes and has_all_other_changes
    return RegionChanges(class_changes, other_changes, has_all_class_changes, is_complete)


class _RuleSetDiffer:
    """A region search over one list of rules: those of the old rule set, then those of the new.

    Every rule index and rule mask in this class refers to that combined list.
    """

    def __init__(self, old: RuleSet, new: RuleSet) -> None:
        self.space = InputSpace([old, new])
        compares_probabilities = bool(old.probabilities and new.probabilities)
        old_entries, new_entries = (
            list(self._iter_entries(ruleset, compares_probabilities)) for ruleset in (old, new)
        )
        entries = old_entries + new_entries
        self.predictions = [prediction for _, prediction in entries]
        self.search = RegionSearch(self.space, [region for region, _ in entries])
        self.old_rules = (1 << len(old_entries)) - 1
        self.new_rules = self.search.all_rules & ~self.old_rules

    def _iter_entries(
        self, ruleset: RuleSet, compares_probabilities: bool
    ) -> Iterator[tuple[Hyperrectangle, RegionPrediction]]:
        """Yield entries for the invalid values, guards, rules and uncovered rows of `ruleset`."""
        for column in ruleset.inputs:
            column_index = self.space.column_indexes[column.name]
            if invalid_mask := self.space.partitions[column_index].get_invalid_mask(column):
                yield {column_index: invalid_mask}, RegionPrediction(None, unreadable=column.name)
        for name, values in ruleset.guards:
            column_index = self.space.column_indexes[name]
            if mask := self.space.partitions[column_index].to_mask(ruleset.column[name], values):
                yield {column_index: mask}, RegionPrediction(None, abstains_on=name)
        resolver, actions = OutcomeResolver(ruleset), tuple(rule.action for rule in ruleset.rules)
        if not resolver.lacks_probabilities:
            actions = resolver.rule_actions
        for index, region in enumerate(self.space.to_hyperrectangles(ruleset)):
            rule, probabilities = ruleset.rules[index], None
            if compares_probabilities and ruleset.probabilities:
                pairs = zip(ruleset.classes, ruleset.probabilities[index], strict=True)
                probabilities = {
                    str(label): round(probability, 12)
                    for label, probability in pairs
                    if probability
                }
            yield (
                region,
                RegionPrediction(
                    rule.label, (rule.id,), probabilities, rule.reason, action=actions[index]
                ),
            )
        yield {}, RegionPrediction(None)

    def find_candidate_pairs(self) -> tuple[_CandidatePairs, _CandidatePairs]:
        """Return the pairs whose class differs, and those that differ only in other respects."""
        class_pairs: _CandidatePairs = {}
        other_pairs: _CandidatePairs = {}
        for cell in self._iter_cells():
            indexes = cell.rule_indexes
            predictions = [self.predictions[index] for index in indexes]
            same_class = EqualityMasks([make_class_key(item.label) for item in predictions])
            same_prediction = EqualityMasks(list(map(_make_prediction_key, predictions)))
            old_count = bisect_left(indexes, self.old_rules.bit_length())
            for old_index, new_rules in _iter_overlaps(cell.search, old_count):
                same_class_rules = new_rules & same_class[old_index]
                for pairs, rule_mask in (
                    (class_pairs, new_rules ^ same_class_rules),
                    (other_pairs, same_class_rules & ~same_prediction[old_index]),
                ):
                    if rule_mask:
                        pairs.setdefault(indexes[old_index], []).append((indexes, rule_mask))
        return class_pairs, other_pairs

    def _iter_cells(self) -> Iterator[SearchCell]:
        cells = iter_cells(self.search, [self.old_rules, self.new_rules], match_count=1)
        yield next(cells, create_root_cell(self.search))
        yield from cells

    def find_changes(
        self, candidate_pairs: _CandidatePairs, max_steps: int
    ) -> tuple[tuple[ChangedRegion, ...], bool]:
        """Return the regions that `candidate_pairs` decide, and whether the search finished."""
        intersections: list[_RuleIntersection] = []
        budget, is_complete = StepBudget(max_steps), True
        try:
            for intersection in self._iter_intersections(candidate_pairs, budget):
                if len(intersections) == MAX_RULE_PAIRS:
                    raise SearchLimitError
                intersections.append(intersection)
        except SearchLimitError:
            is_complete = False
        return tuple(self._merge_intersections(intersections)), is_complete

    def _iter_intersections(
        self, candidate_pairs: _CandidatePairs, budget: StepBudget
    ) -> Iterator[_RuleIntersection]:
        for old_index in sorted(candidate_pairs):
            new_indexes = {
                rule_indexes[local_index]
                for rule_indexes, rule_mask in candidate_pairs[old_index]
                for local_index in iter_set_bits(rule_mask)
            }
            for new_index in sorted(new_indexes):
                budget.consume_steps()
                if intersection := self._intersect_rules(old_index, new_index, budget):
                    yield intersection

    def _intersect_rules(
        self, old_index: int, new_index: int, budget: StepBudget
    ) -> _RuleIntersection | None:
        search = self.search
        overlap = intersect_regions(search.rule_regions[old_index], search.rule_regions[new_index])
        earlier_rules = ((1 << old_index) - 1) | (self.new_rules & ((1 << new_index) - 1))
        all_regions = search.iter_regions(overlap, earlier_rules, search.sentinel, budget)
        regions = list(islice(all_regions, _MAX_UNMERGED_REGIONS))
        if not regions:
            return None
        if len(regions) < _MAX_UNMERGED_REGIONS:
            merged_regions = self.space.merge_regions(regions)
            if len(merged_regions) <= _MAX_MERGED_REGIONS:
                return _RuleIntersection(old_index, new_index, merged_regions, 0)
        excluded_rules = earlier_rules & search.find_intersecting_rules(overlap)
        return _RuleIntersection(old_index, new_index, regions, excluded_rules)

    def _merge_intersections(
        self, intersections: Sequence[_RuleIntersection]
    ) -> Iterator[ChangedRegion]:
        """Yield the changes, merging adjacent regions that have the same pair of predictions."""
        groups: dict[Hashable, list[_RuleIntersection]] = {}
        for intersection in intersections:
            groups.setdefault(self._make_group_key(intersection), []).append(intersection)
        for group in groups.values():
            if group[0].excluded_rules:
                yield self._build_change_with_exclusions(group[0])
                continue
            group_rules = build_mask(
                {index for member in group for index in (member.old_index, member.new_index)}
            )
            parts = (part for intersection in group for part in intersection.regions)
            for region in self.space.merge_regions(parts):
                rule_indexes = set(
                    iter_set_bits(self.search.find_intersecting_rules(region) & group_rules)
                )
                members = [
                    member
                    for member in group
                    if member.old_index in rule_indexes and member.new_index in rule_indexes
                    if any(all(intersect_regions(part, region).values()) for part in member.regions)
                ]
                yield self._build_change(region, region, members)

    def _make_group_key(self, intersection: _RuleIntersection) -> Hashable:
        """Return a key that is equal for intersections that may be merged."""
        if intersection.excluded_rules:
            return intersection.old_index, intersection.new_index
        old = self.predictions[intersection.old_index]
        new = self.predictions[intersection.new_index]
        old_class, new_class = make_class_key(old.label), make_class_key(new.label)
        if old_class == new_class:
            return _make_prediction_key(old), _make_prediction_key(new)
        return (
            old_class,
            new_class,
            old.unreadable,
            new.unreadable,
            old.abstains_on,
            new.abstains_on,
        )

    def _build_change_with_exclusions(self, intersection: _RuleIntersection) -> ChangedRegion:
        rule_regions = self.search.rule_regions
        region = intersect_regions(
            rule_regions[intersection.old_index], rule_regions[intersection.new_index]
        )
        # An entry for invalid or abstained values has no rule id, so the conditions exclude it.
        for index in iter_set_bits(intersection.excluded_rules):
            if not self.predictions[index].rules:
                [(column_index, excluded_mask)] = rule_regions[index].items()
                other_mask = self.space.partitions[column_index].full_mask & ~excluded_mask
                region = intersect_regions(region, {column_index: other_mask})
        old_ids, new_ids = (
            self._get_rule_ids(iter_set_bits(intersection.excluded_rules & rule_mask))
            for rule_mask in (self.old_rules, self.new_rules)
        )
        change = self._build_change(region, intersection.regions[0], [intersection])
        return replace(change, unless_old=old_ids, unless_new=new_ids)

    def _build_change(
        self,
        region: Hyperrectangle,
        example_region: Hyperrectangle,
        intersections: Sequence[_RuleIntersection],
    ) -> ChangedRegion:
        old_indexes = sorted({intersection.old_index for intersection in intersections})
        new_indexes = sorted({intersection.new_index for intersection in intersections})
        return ChangedRegion(
            conditions=self.space.format_conditions(region, is_abbreviated=False),
            old=self._merge_predictions(old_indexes),
            new=self._merge_predictions(new_indexes),
            example=self.space.build_example(example_region),
            decisive=self.space.find_constrained_inputs(example_region),
            summary=self.space.format_region(region),
        )

    def _merge_predictions(self, rule_indexes: Sequence[int]) -> RegionPrediction:
        """Merge rules of one class. Keep their other outputs only if all rules agree."""
        merged, *others = (self.predictions[index] for index in rule_indexes)
        if any(_make_prediction_key(other) != _make_prediction_key(merged) for other in others):
            merged = replace(merged, probabilities=None, reason=None, action=None)
        return replace(merged, rules=self._get_rule_ids(rule_indexes))

    def _get_rule_ids(self, rule_indexes: Iterable[int]) -> tuple[str, ...]:
        return tuple(rule_id for index in rule_indexes for rule_id in self.predictions[index].rules)


def _iter_overlaps(search: RegionSearch, old_count: int) -> Iterator[tuple[int, int]]:
    """Yield each old rule, with the mask of the new rules that may be a first match of its rows.

    The first `old_count` rules of `search` are the old rules.
    """
    old_rules = (1 << old_count) - 1
    new_rules = search.all_rules ^ old_rules
    # For each rule, the first rule of the other rule set that contains it. No later rule can be
    # the first match of its rows, so rules that both rule sets share need no search.
    last_indexes = pack_indexes(
        find_lowest_bit(
            search.find_containing_rules(region) & (new_rules if index < old_count else old_rules)
            or search.sentinel
        )
        for index, region in enumerate(search.rule_regions)
    )
    # The new rules that `old_index` can be the first match for, and the order they expire in.
    live_rules = new_rules
    expiry_order = sorted(iter_set_bits(live_rules), key=last_indexes.__getitem__, reverse=True)
    for old_index in iter_set_bits(old_rules & search.find_intersecting_rules({})):
        while expiry_order and last_indexes[expiry_order[-1]] < old_index:
            live_rules ^= 1 << expiry_order.pop()
        candidates = live_rules & ((2 << last_indexes[old_index]) - 1)
        yield old_index, candidates & search.find_intersecting_rules(search.rule_regions[old_index])


def _make_prediction_key(prediction: RegionPrediction) -> Hashable:
    """Return a key that is equal for the same class, probabilities, reason and action."""
    probabilities = frozenset((prediction.probabilities or {}).items())
    return make_class_key(prediction.label), probabilities, prediction.reason, prediction.action
