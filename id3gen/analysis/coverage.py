"""Find the regions of the input space that no rule covers."""

from collections.abc import Iterator

from id3gen.analysis.check_context import CheckContext
from id3gen.analysis.check_result import Finding
from id3gen.analysis.input_space import Hyperrectangle
from id3gen.analysis.region_search import SearchLimitError, StepBudget
from id3gen.base.text_format import format_list
from id3gen.rules.formatting import format_name

_MAX_REGIONS_REPORTED = 20


def find_uncovered_regions(context: CheckContext) -> Iterator[Finding]:
    """Yield errors for values that the rules expect, and a warning for those they never mention."""
    budget = StepBudget(context.max_steps)
    try:
        if (any_region := context.search.find_uncovered_region({}, budget)) is None:
            return
        expected_region, has_errors = _build_expected_region(context), False
        for finding in _find_coverage_errors(context, expected_region, budget):
            has_errors = True
            yield finding
        regions_by_cause = dict(_find_unexpected_regions(context, expected_region, budget))
        if regions_by_cause or not has_errors:
            yield _create_warning(
                context,
                regions_by_cause or {"several missing values or unseen categories": any_region},
            )
    except SearchLimitError:
        yield context.create_limit_finding("uncovered rows")


def _build_expected_region(context: CheckContext) -> Hyperrectangle:
    """Return all numbers and listed categories, plus missing values where a rule accepts them."""
    expected_region = {}
    conditions = {item for region in context.search.rule_regions for item in region.items()}
    inputs_accepting_missing = {
        column_index
        for column_index, value_mask in conditions
        if value_mask & context.space.partitions[column_index].build_type_mask("missing")
    }
    for column_index, partition in enumerate(context.space.partitions):
        value_mask = partition.regular_mask | partition.build_type_mask("number")
        value_mask = value_mask or partition.build_type_mask("other")
        if column_index in inputs_accepting_missing:
            value_mask |= partition.build_type_mask("missing")
        expected_region[column_index] = value_mask
    return expected_region


def _find_coverage_errors(
    context: CheckContext, expected_region: Hyperrectangle, budget: StepBudget
) -> Iterator[Finding]:
    search = context.search
    reported_regions: list[Hyperrectangle] = []
    for region in search.iter_regions(expected_region, search.all_rules, search.sentinel, budget):
        if any(
            all(not region[column_index] & ~mask for column_index, mask in reported.items())
            for reported in reported_regions
        ):
            continue
        if len(reported_regions) == _MAX_REGIONS_REPORTED:
            message = f"more rows are uncovered, beyond these {_MAX_REGIONS_REPORTED} regions."
            yield context.create_finding("uncovered", "fault", message, None, region)
            return
        maximal_region = {
            column_index: mask & expected_region[column_index]
            for column_index, mask in search.expand_region(region, search.all_rules).items()
        }
        reported_regions.append(maximal_region)
        conditions = context.space.format_region(maximal_region)
        subject = f"rows where {conditions}" if conditions else "any row"
        message = f"no rule covers {subject}. Add a rule, or an ELSE."
        yield context.create_finding("uncovered", "fault", message, None, maximal_region)


def _find_unexpected_regions(
    context: CheckContext, expected_region: Hyperrectangle, budget: StepBudget
) -> Iterator[tuple[str, Hyperrectangle]]:
    """Yield (cause, region) for uncovered rows with exactly one value outside `expected_region`."""
    for column_index, partition in enumerate(context.space.partitions):
        unexpected_mask = partition.full_mask & ~expected_region[column_index]
        missing_mask = partition.build_type_mask("missing")
        for value_mask, cause in (
            (unexpected_mask & missing_mask, "a missing"),
            (unexpected_mask & ~missing_mask, "an unseen category of"),
        ):
            candidate_region = expected_region | {column_index: value_mask}
            if region := context.search.find_uncovered_region(candidate_region, budget):
                yield f"{cause} {format_name(partition.name)}", region


def _create_warning(context: CheckContext, regions_by_cause: dict[str, Hyperrectangle]) -> Finding:
    causes = format_list(list(regions_by_cause), conjunction="or")
    message = (
        f"no rule covers some rows with {causes}. "
        "They get no class; an ELSE rule would give them one."
    )
    example_region = next(iter(regions_by_cause.values()))
    return context.create_finding("uncovered", "note", message, None, example_region)
