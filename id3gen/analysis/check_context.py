"""The state that all checks share: a rule set, its input space and its region search."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from id3gen.analysis.bit_masks import build_mask, find_lowest_bit, iter_set_bits
from id3gen.analysis.check_result import Finding, Severity, create_limit_finding
from id3gen.analysis.input_space import Hyperrectangle, InputSpace
from id3gen.analysis.region_search import SearchLimitError, StepBudget
from id3gen.analysis.space_cells import PartitionedSearch, SearchCell
from id3gen.base.text_format import format_list
from id3gen.rules.ruleset import RuleSet

_MAX_LISTED_IDS = 6
_EXAMPLE_INPUTS_PER_STEP = 64


class CheckContext:
    def __init__(self, ruleset: RuleSet, max_steps: int) -> None:
        self.ruleset = ruleset
        self.max_steps = max_steps
        self.space = InputSpace([ruleset])
        self.search = PartitionedSearch(self.space, self.space.to_hyperrectangles(ruleset))

    def format_rule_ids(self, rule_mask: int, cell: SearchCell | None = None) -> str:
        """List the rules of `rule_mask`, which is a mask of `cell` if one is given."""
        rule_count = rule_mask.bit_count()
        listed_count = rule_count if rule_count <= _MAX_LISTED_IDS + 1 else _MAX_LISTED_IDS
        indexes = islice(iter_set_bits(rule_mask), listed_count)
        rules = self.ruleset.rules
        items = [rules[cell.rule_indexes[index] if cell else index].id for index in indexes]
        if listed_count < rule_count:
            items.append(f"{rule_count - listed_count:,} more")
        return format_list(items, _MAX_LISTED_IDS)

    def find_first_match(self, region: Hyperrectangle) -> int:
        """Return the index of the first match in `region`, which must be the same for all rows."""
        return find_lowest_bit(self.search.find_intersecting_rules(region))

    def create_finding(
        self,
        kind: str,
        severity: Severity,
        message: str,
        rule_index: int | None,
        example_region: Hyperrectangle | None = None,
    ) -> Finding:
        rule = None if rule_index is None else self.ruleset.rules[rule_index]
        return Finding(
            kind,
            severity,
            message,
            rule.id if rule else None,
            rule.line if rule else None,
            None if example_region is None else self.space.build_example(example_region),
            () if example_region is None else self.space.find_constrained_inputs(example_region),
        )

    def check_rules(
        self,
        rule_indexes: Iterable[int],
        check_rule: Callable[[int, StepBudget], Iterable[Finding]],
        search_subject: str,
        limit_severity: Severity = "undecided",
    ) -> Iterator[Finding]:
        """Run `check_rule` on each rule with a shared budget, and report those that exceed it."""
        budget, unfinished_indexes = StepBudget(self.max_steps), []
        # Each example has a value for every input, so the budget also bounds their memory.
        example_step_count = len(self.space.partitions) // _EXAMPLE_INPUTS_PER_STEP
        for index in rule_indexes:
            try:
                budget.consume_steps(example_step_count)
                findings = list(check_rule(index, budget))
                if not findings:
                    budget.remaining_step_count += example_step_count
                yield from findings
            except SearchLimitError:
                unfinished_indexes.append(index)
        if unfinished_indexes:
            rule_ids = self.format_rule_ids(build_mask(unfinished_indexes))
            subject = f"{search_subject}, at {rule_ids},"
            yield self.create_limit_finding(subject, limit_severity)

    def create_limit_finding(
        self, search_subject: str, severity: Severity = "undecided"
    ) -> Finding:
        return create_limit_finding(search_subject, self.max_steps, severity)
