"""Find the rules and conditions whose removal would change no prediction."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from id3gen.analysis.bit_masks import EqualityMasks
from id3gen.analysis.check_context import CheckContext
from id3gen.analysis.check_result import Finding
from id3gen.analysis.input_space import Hyperrectangle
from id3gen.analysis.region_search import SearchLimitError, StepBudget
from id3gen.analysis.space_cells import SearchCell, create_root_cell
from id3gen.analysis.value_masks import count_long_runs
from id3gen.base.text_format import format_list
from id3gen.rules.formatting import abbreviate_condition
from id3gen.rules.ruleset import Rule, RuleSet


def find_redundancies(context: CheckContext, rule_indexes: Sequence[int]) -> Iterator[Finding]:
    ruleset, search = context.ruleset, context.search
    keys = [_make_prediction_key(ruleset, rule) for rule in ruleset.rules]
    unproved_inputs, findings_by_rule = _search_cells(context, rule_indexes, keys)
    root = _RedundancySearch(context, create_root_cell(search), keys)

    def check_rule(index: int, budget: StepBudget) -> Iterator[Finding]:
        if index in findings_by_rule:
            yield from findings_by_rule[index]
        elif index in unproved_inputs or root.is_rule_necessary(index, budget):
            column_indexes = unproved_inputs.get(index, list(search.rule_regions[index]))
            if redundant_inputs := root.find_redundant_inputs(index, column_indexes, budget):
                yield _create_condition_finding(context, index, redundant_inputs)
        else:
            yield from root.report_redundant_rule(index, budget)

    return context.check_rules(rule_indexes, check_rule, "redundant rules and conditions", "note")


def _search_cells(
    context: CheckContext, rule_indexes: Sequence[int], keys: Sequence[Hashable]
) -> tuple[dict[int, list[int]], dict[int, list[Finding]]]:
    """Return what the cells prove, as two mappings by rule index.

    A necessary rule maps to the inputs on which its condition may be redundant, and a redundant
    rule maps to its findings.
    """
    unproved_inputs: dict[int, list[int]] = {}
    findings_by_rule: dict[int, list[Finding]] = {}
    checked_indexes, budget = set(rule_indexes), StepBudget(context.max_steps)
    for cell in context.search.cells:
        search = _RedundancySearch(context, cell, keys)
        for local_index, index in enumerate(cell.rule_indexes):
            if index not in checked_indexes:
                continue
            with suppress(SearchLimitError):
                if index in unproved_inputs or search.is_rule_necessary(local_index, budget):
                    all_inputs = list(context.search.rule_regions[index])
                    inputs = unproved_inputs.setdefault(index, all_inputs)
                    inputs[:] = search.find_redundant_inputs(local_index, inputs, budget)
                elif cell.is_exact_for(local_index):
                    findings_by_rule[index] = search.report_redundant_rule(local_index, budget)
    return unproved_inputs, findings_by_rule


class _RedundancySearch:
    """Searches one cell for a row whose prediction depends on a rule or on a condition.

    Rule indexes are those of the cell. `keys` has the prediction key of every rule of the file.
    """

    def __init__(self, context: CheckContext, cell: SearchCell, keys: Sequence[Hashable]) -> None:
        self._context, self._cell, self._search = context, cell, cell.search
        self._rules_and_sentinel = cell.search.all_rules | cell.search.sentinel
        self._same_prediction = EqualityMasks([keys[index] for index in cell.rule_indexes])
        self._witnesses: dict[int, int] = {}
        """By input, the class that ended the last expensive search for a conflict."""

    def _get_later_rules(self, index: int) -> int:
        return self._rules_and_sentinel >> (index + 1) << (index + 1)

    def is_rule_necessary(self, index: int, budget: StepBudget) -> bool:
        other_rules = self._rules_and_sentinel ^ (1 << index)
        target_rules = self._get_later_rules(index) & ~self._same_prediction[index]
        region = self._cell.clip_rule(index)
        return self._search.has_region(region, other_rules, target_rules, budget)

    def report_redundant_rule(self, index: int, budget: StepBudget) -> list[Finding]:
        """Return the finding for a rule that is not necessary, or none if it is unreachable."""
        context, search, cell = self._context, self._search, self._cell
        region, later_rules = search.rule_regions[index], self._get_later_rules(index)
        example = search.find_region(region, (1 << index) - 1, later_rules, budget)
        if example is None:
            return []
        equal_rules = later_rules & self._same_prediction[index]
        rule_ids = context.format_rule_ids(
            search.find_intersecting_rules(region) & equal_rules, cell
        )
        message = f"is redundant: {rule_ids} would give its rows the same class."
        rule_index = cell.rule_indexes[index]
        return [context.create_finding("redundant-rule", "note", message, rule_index, example)]

    def find_redundant_inputs(
        self, index: int, column_indexes: Sequence[int], budget: StepBudget
    ) -> list[int]:
        """Return those of `column_indexes` on which the rule needs no condition in the cell."""
        if not column_indexes:
            return []
        search, region = self._search, self._cell.clip_rule(index)
        conflicting_rules = self._rules_and_sentinel ^ self._same_prediction[index]
        # Unless the file is ORDERED, a rule must remain correct without the rules before it.
        if self._context.ruleset.ordered:
            conflicting_rules &= self._get_later_rules(index)
        # An unshadowed rule is the first match of all its rows, so an overlap needs no search.
        unshadowed_conflicts = conflicting_rules & search.unshadowed_rules
        neighbor_rules = search.find_neighbor_rules(region)
        redundant_inputs = []
        for column_index in column_indexes:
            full_mask = search.space.partitions[column_index].full_mask
            complement_mask = self._cell.region.get(column_index, full_mask) ^ region[column_index]
            accepting_rules = search.find_accepting_rules(column_index, complement_mask)
            if unshadowed_conflicts & neighbor_rules[column_index] & accepting_rules:
                continue
            added_region = region | {column_index: complement_mask}
            rule_masks = self._rules_and_sentinel ^ (1 << index), conflicting_rules
            if not self._has_conflict(added_region, column_index, rule_masks, budget):
                redundant_inputs.append(column_index)
        return redundant_inputs

    def _has_conflict(
        self,
        region: Hyperrectangle,
        column_index: int,
        rule_masks: tuple[int, int],
        budget: StepBudget,
    ) -> bool:
        search = self._search
        # In a list of values with one class, a value outside the list is a conflict for every rule.
        if witness := self._witnesses.get(column_index, 0) & region[column_index]:
            narrow_region = region | {column_index: witness}
            if search.has_region(narrow_region, *rule_masks, budget):
                return True
        initial_step_count = budget.remaining_step_count
        if not search.has_region(region, *rule_masks, budget):
            return False
        if budget.remaining_step_count < initial_step_count and count_long_runs(
            region[column_index]
        ):
            conflict = search.find_region(region, *rule_masks, budget)
            assert conflict is not None
            self._witnesses[column_index] = search.space.partitions[column_index].select_class(
                conflict[column_index].bit_length() - 1
            )
        return True


def _create_condition_finding(
    context: CheckContext, rule_index: int, column_indexes: Sequence[int]
) -> Finding:
    ruleset, region = context.ruleset, context.search.rule_regions[rule_index]
    conditions_by_input = dict(zip(region, ruleset.rules[rule_index].conditions, strict=True))
    conditions = [conditions_by_input[column_index] for column_index in column_indexes]
    texts = [abbreviate_condition(ruleset.column[name], values) for name, values in conditions]
    subject = format_list(texts, conjunction="or")
    if len(conditions) > 1:
        subject += " (any one of them)"
    message = f"{subject} is redundant: no class would change without it."
    column_index = column_indexes[0]
    complement_mask = context.space.partitions[column_index].full_mask ^ region[column_index]
    example = region | {column_index: complement_mask} if complement_mask else region
    return context.create_finding("redundant-condition", "note", message, rule_index, example)


def _make_prediction_key(ruleset: RuleSet, rule: Rule) -> Hashable:
    """Return a key that is equal for rules with the same class, reason and class distribution.

    Two rules of one class with different distributions rank risk, so neither is redundant.
    """
    class_counts = dict(zip(ruleset.classes, rule.counts or (), strict=False))
    row_count = sum(class_counts.values())
    other_class_fractions = [
        (label, count / row_count)
        for label, count in class_counts.items()
        if count and label != rule.label
    ]
    return rule.label, rule.reason, *other_class_fractions
