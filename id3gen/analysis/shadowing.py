"""Find rules that earlier rules shadow, in whole or in part."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from id3gen.analysis.bit_masks import EqualityMasks, find_lowest_bit, iter_set_bits
from id3gen.analysis.check_context import CheckContext
from id3gen.analysis.check_result import Finding, Severity
from id3gen.analysis.input_space import Hyperrectangle, intersect_regions
from id3gen.analysis.region_search import SearchLimitError, StepBudget
from id3gen.analysis.space_cells import SearchCell, create_root_cell
from id3gen.rules.formatting import format_label


def find_shadowed_rules(
    context: CheckContext, rule_indexes: Sequence[int], overlap_stop: int
) -> Iterator[Finding]:
    """Report each unreachable rule, and the overlaps of the rules before `overlap_stop`."""
    ruleset, search = context.ruleset, context.search
    same_class = EqualityMasks([rule.label for rule in ruleset.rules])
    # An ORDERED file gets one warning for all its overlaps.
    has_warned = False
    unshadowed_indexes = set(iter_set_bits(search.unshadowed_rules))
    candidate_indexes = [index for index in rule_indexes if index not in unshadowed_indexes]
    unproved_indexes = _remove_reachable_in_cells(context, candidate_indexes)
    root_cell = create_root_cell(search)

    def check_rule(index: int, budget: StepBudget) -> Iterator[Finding]:
        nonlocal has_warned
        if index in unproved_indexes and not _is_reachable(root_cell, index, budget):
            yield _create_unreachable_finding(context, index)
        elif index < overlap_stop and ruleset.rules[index].conditions and not has_warned:
            region, earlier_rules = search.rule_regions[index], (1 << index) - 1
            conflicting_rules = earlier_rules & ~same_class[index]
            overlap = search.find_region(region, earlier_rules, conflicting_rules, budget)
            if overlap is not None:
                has_warned = ruleset.ordered
                message = _describe_overlap(context, index, context.find_first_match(overlap))
                severity: Severity = "note" if ruleset.ordered else "fault"
                yield context.create_finding("overlap", severity, message, index, overlap)

    return context.check_rules(candidate_indexes, check_rule, "shadowed rules")


def count_overrides(context: CheckContext) -> int:
    """Return the number of rules above a tree: disjoint rules that cover every row without them."""
    search, start = context.search, 0
    for index in iter_set_bits(search.all_rules & ~search.unshadowed_rules):
        if not search.rule_regions[index]:
            return 0
        earlier_rules = search.find_intersecting_rules(search.rule_regions[index])
        start = max(start, (earlier_rules & ((1 << index) - 1)).bit_length())
    tree_rules = search.all_rules >> start << start
    with suppress(SearchLimitError):
        budget = StepBudget(context.max_steps)
        if start and search.find_region({}, tree_rules, search.sentinel, budget) is None:
            return start
    return 0


def _is_reachable(cell: SearchCell, local_index: int, budget: StepBudget) -> bool:
    """Return whether a rule is the first match of a row of `cell`."""
    rule_bit = 1 << local_index
    return cell.search.has_region(cell.clip_rule(local_index), rule_bit - 1, rule_bit, budget)


def _remove_reachable_in_cells(context: CheckContext, rule_indexes: Sequence[int]) -> set[int]:
    """Return those of `rule_indexes` that no cell proves to be reachable."""
    unproved_indexes, budget = set(rule_indexes), StepBudget(context.max_steps)
    for cell in context.search.cells:
        for local_index, index in enumerate(cell.rule_indexes):
            if index in unproved_indexes:
                with suppress(SearchLimitError):
                    if _is_reachable(cell, local_index, budget):
                        unproved_indexes.remove(index)
    return unproved_indexes


def _create_unreachable_finding(context: CheckContext, rule_index: int) -> Finding:
    search = context.search
    region, earlier_rules = search.rule_regions[rule_index], (1 << rule_index) - 1
    if containing_rules := search.find_containing_rules(region) & earlier_rules:
        rule_id = context.format_rule_ids(1 << find_lowest_bit(containing_rules))
        message = f"can never fire: {rule_id} hides all of it."
    else:
        rule_ids = context.format_rule_ids(search.find_intersecting_rules(region) & earlier_rules)
        message = f"can never fire: {rule_ids} together hide all of it."
    # A final ELSE after rules that cover every row is defensive, not an error.
    is_last_rule = rule_index == len(context.ruleset.rules) - 1
    is_defensive_else = is_last_rule and not region and not containing_rules
    severity: Severity = "note" if is_defensive_else else "fault"
    return context.create_finding("unreachable", severity, message, rule_index, region)


def _describe_overlap(context: CheckContext, rule_index: int, earlier_index: int) -> str:
    """Describe the shadowed part of a rule, or the remaining part if that text is shorter."""
    ruleset, search = context.ruleset, context.search
    region = search.rule_regions[rule_index]

    def format_subregion(subregion: Hyperrectangle) -> str:
        return context.space.format_region(
            {index: mask for index, mask in subregion.items() if mask != region.get(index)}
        )

    shadowed_text = format_subregion(intersect_regions(region, search.rule_regions[earlier_index]))
    extent = f"this rule where {shadowed_text}"
    remaining_regions = list(
        islice(search.iter_regions(region, 1 << earlier_index, 1 << rule_index, StepBudget()), 2)
    )
    if len(remaining_regions) == 1:
        remaining_text = format_subregion(remaining_regions[0])
        if len(remaining_text) < len(shadowed_text):
            extent = f"all of this rule except where {remaining_text}"
    advice = (
        "The file is marked ORDERED, so this and other overlaps are allowed."
        if ruleset.ordered
        else "If the first match is meant to win, add the line ORDERED, which allows overlaps."
    )
    earlier_rule = ruleset.rules[earlier_index]
    return (
        f"{earlier_rule.id} hides {extent}, and says {format_label(earlier_rule.label)} instead of "
        f"{format_label(ruleset.rules[rule_index].label)}. {advice}"
    )
