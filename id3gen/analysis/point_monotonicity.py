"""Check the monotonic constraints of a point model, whose lines may compensate each other.

Between two adjacent intervals of the constrained input, each group's points change by a constant
on each of some disjoint regions of the other inputs. A branch-and-bound search looks for a region
in which those changes add up to a violation.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from id3gen.analysis.bit_masks import iter_set_bits
from id3gen.analysis.check_result import Finding, create_limit_finding
from id3gen.analysis.input_space import Hyperrectangle, InputSpace, intersect_regions
from id3gen.analysis.region_search import RegionSearch, SearchLimitError, StepBudget
from id3gen.analysis.rule_lists import extract_group
from id3gen.analysis.value_masks import iter_class_indexes
from id3gen.base.text_format import format_list
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.ruleset import PointGroup, RuleSet

_PIECES_PER_STEP = 64


class _Piece(NamedTuple):
    region: Hyperrectangle
    excess: int
    """The points by which the group moves against the constraint. Negative if it moves with it."""
    rule_ids: tuple[str, ...]


class _GroupSearch:
    """A group's rules, with their conditions on the constrained input held separately."""

    def __init__(
        self, ruleset: RuleSet, group: PointGroup, space: InputSpace, column_index: int
    ) -> None:
        self.rules = group.rules
        regions = space.to_hyperrectangles(extract_group(ruleset, group))
        self._search, self._column_index = RegionSearch(space, regions), column_index
        self._projection = RegionSearch(
            space,
            [
                {index: mask for index, mask in region.items() if index != column_index}
                for region in regions
            ],
        )

    def iter_transitions(self, low_mask: int, high_mask: int) -> Iterator[tuple[int, int, int]]:
        """Yield each possible change of the first match, with the mask of the rules before it."""
        projection = self._projection
        low_rules, high_rules = (
            self._search.find_intersecting_rules({self._column_index: mask})
            for mask in (low_mask, high_mask)
        )
        # The earlier rule of the two must accept only one of the intervals.
        for first in iter_set_bits(low_rules ^ high_rules):
            is_low = low_rules >> first & 1
            candidates = projection.find_intersecting_rules(projection.rule_regions[first])
            candidates &= (high_rules if is_low else low_rules) >> first << first
            for second in iter_set_bits(candidates):
                low, high = (first, second) if is_low else (second, first)
                yield low, high, low_rules & ((1 << low) - 1) | high_rules & ((1 << high) - 1)

    def iter_regions(
        self, low: int, high: int, earlier_rules: int, budget: StepBudget
    ) -> Iterator[Hyperrectangle]:
        projection = self._projection
        overlap = intersect_regions(projection.rule_regions[low], projection.rule_regions[high])
        return projection.iter_regions(overlap, earlier_rules, projection.sentinel, budget)


def find_point_violations(ruleset: RuleSet, max_steps: int) -> Iterator[Finding]:
    """Yield a violation of each constraint that has one.

    With several classes, the constraint is on the odds of the positive class against each other.
    """
    constrained_columns = [column for column in ruleset.inputs if column.monotone]
    if ruleset.points is None or ruleset.positive is None or not constrained_columns:
        return
    space = InputSpace([ruleset])
    for column in constrained_columns:
        column_index = space.column_indexes[column.name]
        searches = [
            _GroupSearch(ruleset, group, space, column_index)
            for group in ruleset.points.groups
            if any(name == column.name for rule in group.rules for name, _ in rule.conditions)
        ]
        violations = _iter_violations(ruleset, space, column_index, searches, StepBudget(max_steps))
        try:
            if finding := next(violations, None):
                yield finding
        except SearchLimitError:
            subject = f"violations of the monotonic constraint on {format_name(column.name)}"
            yield create_limit_finding(subject, max_steps)


def _iter_violations(
    ruleset: RuleSet,
    space: InputSpace,
    column_index: int,
    searches: Sequence[_GroupSearch],
    budget: StepBudget,
) -> Iterator[Finding]:
    partition = space.partitions[column_index]
    sign = 1 if ruleset.column[partition.name].monotone == "increasing" else -1
    intervals = list(map(partition.select_class, iter_class_indexes(partition.regular_mask)))
    for other_index in range(len(ruleset.classes)):
        if other_index == ruleset.positive_index:
            continue
        margins = [
            [
                *(
                    sign * _compute_margin(ruleset, rule.points, other_index)
                    for rule in search.rules
                ),
                0,
            ]
            for search in searches
        ]
        for masks in pairwise(intervals):
            groups = _collect_pieces(searches, margins, masks, budget)
            if witness := _find_witness(groups, space, budget):
                yield _create_finding(ruleset, space, column_index, masks, other_index, *witness)


def _compute_margin(ruleset: RuleSet, points: Sequence[int], other_index: int) -> int:
    """Return the points for the positive class, relative to those for another."""
    return -points[0] if len(points) == 1 else points[ruleset.positive_index] - points[other_index]


def _collect_pieces(
    searches: Sequence[_GroupSearch],
    margins: Sequence[Sequence[int]],
    masks: tuple[int, int],
    budget: StepBudget,
) -> list[list[_Piece]]:
    """Return each group's pieces, or none if no single group moves against the constraint."""
    groups: list[list[_Piece]] = [[] for _ in searches]
    for is_violating in (True, False):
        for search, margin, pieces in zip(searches, margins, groups, strict=True):
            for low, high, earlier_rules in search.iter_transitions(*masks):
                excess = margin[low] - margin[high]
                if excess and (excess > 0) == is_violating:
                    ids = tuple(search.rules[i].id for i in (low, high) if i < len(search.rules))
                    regions = search.iter_regions(low, high, earlier_rules, budget)
                    pieces.extend(_Piece(region, excess, ids) for region in regions)
        if not any(groups):
            break
    return [pieces for pieces in groups if pieces]


def _find_witness(
    groups: list[list[_Piece]], space: InputSpace, budget: StepBudget
) -> tuple[Hyperrectangle, list[_Piece]] | None:
    """Return a region, and the pieces that contain it, whose excess is above 0 in total."""
    stack: list[tuple[Hyperrectangle, list[list[_Piece]], list[_Piece]]] = [({}, groups, [])]
    while stack and groups:
        region, open_groups, fixed_pieces = stack.pop()
        budget.consume_steps(1 + sum(map(len, open_groups)) // _PIECES_PER_STEP)
        fixed_pieces, remaining_groups = list(fixed_pieces), []
        for all_pieces in open_groups:
            pieces = [
                piece
                for piece in all_pieces
                if all(intersect_regions(region, piece.region).values())
            ]
            if pieces and _find_open_input(pieces[0], region, space) is None:
                fixed_pieces.append(pieces[0])
            elif pieces:
                remaining_groups.append(pieces)
        upper_bound = sum(piece.excess for piece in fixed_pieces)
        upper_bound += sum(max(0, *(piece.excess for piece in group)) for group in remaining_groups)
        if upper_bound <= 0:
            continue
        if not remaining_groups:
            return region, fixed_pieces
        piece = max((piece for group in remaining_groups for piece in group), key=_get_excess)
        index = _find_open_input(piece, region, space)
        assert index is not None
        mask = region.get(index, space.partitions[index].full_mask)
        for part in (mask & ~piece.region[index], mask & piece.region[index]):
            stack.append((region | {index: part}, remaining_groups, fixed_pieces))
    return None


def _get_excess(piece: _Piece) -> int:
    return piece.excess


def _find_open_input(piece: _Piece, region: Hyperrectangle, space: InputSpace) -> int | None:
    """Return an input on which `region` extends beyond `piece`, or None if `piece` contains it."""
    for index, mask in piece.region.items():
        if region.get(index, space.partitions[index].full_mask) & ~mask:
            return index
    return None


def _create_finding(
    ruleset: RuleSet,
    space: InputSpace,
    column_index: int,
    masks: tuple[int, int],
    other_index: int,
    region: Hyperrectangle,
    pieces: Sequence[_Piece],
) -> Finding:
    partition = space.partitions[column_index]
    direction = ruleset.column[partition.name].monotone
    low_region, high_region = (region | {column_index: mask} for mask in masks)
    low, high = map(partition.get_representative, masks)
    rule_ids = [rule_id for piece in pieces if piece.excess > 0 for rule_id in piece.rule_ids]
    assert ruleset.positive is not None
    message = (
        f"{format_name(partition.name)} is declared {direction}, but from {low} to {high} the odds "
        f"of {format_label(ruleset.positive)} against {format_label(ruleset.classes[other_index])} "
        f"{'fall' if direction == 'increasing' else 'rise'} by "
        f"{sum(piece.excess for piece in pieces)} points ({format_list(rule_ids)})."
    )
    rule = next(rule for rule in ruleset.all_rules if rule.id == rule_ids[0])
    return Finding(
        "trend",
        "fault",
        message,
        rule.id,
        rule.line,
        space.build_example(low_region),
        space.find_constrained_inputs(low_region),
        space.build_example(high_region),
    )
