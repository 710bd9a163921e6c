"""Check that the probability of the positive class satisfies each monotonic constraint."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations, pairwise

from id3gen.analysis.bit_masks import find_lowest_bit, iter_set_bits
from id3gen.analysis.check_context import CheckContext
from id3gen.analysis.check_result import Finding, Severity
from id3gen.analysis.input_space import Hyperrectangle, intersect_regions
from id3gen.analysis.region_search import RegionSearch, SearchLimitError, StepBudget
from id3gen.analysis.rule_index import InvertedRuleIndex
from id3gen.analysis.value_masks import iter_class_indexes
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.ruleset import RuleSet

_MAX_CACHED_MASK_COUNT = 4096
_LOW_RULES_PER_STEP = 64


def find_missing_positive_class(ruleset: RuleSet) -> Iterator[Finding]:
    column = next((column for column in ruleset.inputs if column.monotone), None)
    if column and ruleset.classes and ruleset.positive is None:
        message = (
            f"{format_name(column.name)} is declared {column.monotone}, but there is no positive "
            f"class. Add a line such as: POSITIVE {format_label(ruleset.classes[-1])}"
        )
        yield Finding("trend", "fault", message)


def find_monotonicity_violations(
    context: CheckContext, has_uncovered_rows: bool
) -> Iterator[Finding]:
    ruleset = context.ruleset
    for column in ruleset.inputs:
        if not column.monotone or ruleset.positive is None:
            continue
        column_index = context.space.column_indexes[column.name]
        sign = 1 if column.monotone == "increasing" else -1
        probabilities = _list_positive_probabilities(ruleset)
        scores = [sign * probability for probability in probabilities]
        try:
            for regions in _iter_violations(context, column_index, scores, has_uncovered_rows):
                yield _create_violation_finding(context, column_index, probabilities, *regions)
        except SearchLimitError:
            yield context.create_limit_finding(
                f"violations of the monotonic constraint on {format_name(column.name)}"
            )


def _list_positive_probabilities(ruleset: RuleSet) -> list[float]:
    """Return each rule's probability of the positive class. Without counts, it is 1 or 0."""
    if ruleset.probabilities is None:
        return [float(rule.label == ruleset.positive) for rule in ruleset.rules]
    positive_index = ruleset.classes.index(ruleset.positive)
    return [round(probabilities[positive_index], 12) for probabilities in ruleset.probabilities]


def _iter_violations(
    context: CheckContext, column_index: int, scores: Sequence[float], has_uncovered_rows: bool
) -> Iterator[tuple[Hyperrectangle, Hyperrectangle]]:
    """Yield pairs of regions where the score falls as only the input `column_index` rises."""
    search, budget = context.search, StepBudget(context.max_steps)
    # The same rules, without their conditions on the constrained input.
    projection = RegionSearch(
        context.space,
        [
            {index: mask for index, mask in region.items() if index != column_index}
            for region in search.rule_regions[:-1]
        ],
    )
    partition, get_lower_scoring_rules = (
        context.space.partitions[column_index],
        _index_scores(scores),
    )
    unconditional_rules = projection.find_containing_rules({})

    @lru_cache(maxsize=_MAX_CACHED_MASK_COUNT)
    def find_live_rules(value_mask: int) -> int:
        """Return the rules that accept `value_mask`, up to one with no other condition."""
        rules = search.find_intersecting_rules({column_index: value_mask})
        return rules & ((2 << find_lowest_bit(rules & unconditional_rules)) - 1) & search.all_rules

    @lru_cache(maxsize=_MAX_CACHED_MASK_COUNT)
    def find_lower_neighbors(rule_index: int) -> int:
        neighbor_rules = projection.find_intersecting_rules(projection.rule_regions[rule_index])
        return neighbor_rules & get_lower_scoring_rules(rule_index)

    intervals = list(map(partition.select_class, iter_class_indexes(partition.regular_mask)))
    # If every row is covered, any violation implies one between two adjacent intervals.
    interval_pairs = combinations(intervals, 2) if has_uncovered_rows else pairwise(intervals)
    reported_rules = 0
    for low_mask, high_mask in interval_pairs:
        low_rules, high_rules = find_live_rules(low_mask), find_live_rules(high_mask)
        # If two rules both accept both intervals, the earlier rule matches first in both.
        entering_rules = high_rules & ~search.find_accepting_rules(column_index, low_mask)
        accepting_rules = search.find_accepting_rules(column_index, high_mask)
        low_candidates = low_rules if entering_rules else low_rules & ~accepting_rules
        budget.consume_steps(1 + low_candidates.bit_count() // _LOW_RULES_PER_STEP)
        for low_index in iter_set_bits(low_candidates):
            candidates = entering_rules if accepting_rules >> low_index & 1 else high_rules
            candidates &= find_lower_neighbors(low_index)
            for high_index in iter_set_bits(candidates & ~reported_rules):
                budget.consume_steps()
                overlap = intersect_regions(
                    projection.rule_regions[low_index], projection.rule_regions[high_index]
                )
                earlier_rules = low_rules & ((1 << low_index) - 1)
                earlier_rules |= high_rules & ((1 << high_index) - 1)
                region = projection.find_region(overlap, earlier_rules, projection.sentinel, budget)
                if region is not None:
                    reported_rules |= 1 << high_index
                    yield region | {column_index: low_mask}, region | {column_index: high_mask}


def _index_scores(scores: Sequence[float]) -> Callable[[int], int]:
    """Return a function from a rule's index to the mask of the rules with a lower score."""
    ranks = {score: rank for rank, score in enumerate(sorted(set(scores)))}
    # Each rule accepts the ranks above its own.
    index = InvertedRuleIndex(
        len(scores), {rule_index: [ranks[score] + 1] for rule_index, score in enumerate(scores)}
    )

    def get_lower_scoring_rules(rule_index: int) -> int:
        rank = ranks[scores[rule_index]]
        return index.compute_rule_masks((rank, rank + 1))[0]

    return get_lower_scoring_rules


def _create_violation_finding(
    context: CheckContext,
    column_index: int,
    probabilities: Sequence[float],
    low_region: Hyperrectangle,
    high_region: Hyperrectangle,
) -> Finding:
    ruleset, partition = context.ruleset, context.space.partitions[column_index]
    regions = low_region, high_region
    rule_indexes = list(map(context.find_first_match, regions))
    assert ruleset.positive is not None
    if ruleset.probabilities:
        subject = f"the probability of {format_label(ruleset.positive)}"
        predictions = [f"{probabilities[index]:.4g}" for index in rule_indexes]
    else:
        subject = "the class"
        predictions = [format_label(ruleset.rules[index].label) for index in rule_indexes]
    values = [partition.get_representative(region[column_index]) for region in regions]
    if partition.columns[0].is_ordinal:
        values = [format_label(str(level)) for level in values]
    low_text, high_text = (
        f"{prediction} at {value} ({ruleset.rules[index].id})"
        for prediction, value, index in zip(predictions, values, rule_indexes, strict=True)
    )
    message = (
        f"{format_name(partition.name)} is declared {partition.columns[0].monotone}, "
        f"but {subject} goes from {low_text} to {high_text}."
    )
    # Without counts, a third class such as "refer" implies no probability of the positive class.
    severity: Severity = "fault" if ruleset.probabilities or len(ruleset.classes) <= 2 else "note"
    finding = context.create_finding("trend", severity, message, rule_indexes[1], low_region)
    return replace(finding, contrast=context.space.build_example(high_region))
