"""Compare two rule sets: their lines, their predictions on every possible row, and a table."""

from collections.abc import Iterator
from dataclasses import replace

from id3gen.analysis.diff_result import DiffResult
from id3gen.analysis.line_changes import list_line_changes
from id3gen.analysis.region_diff import MAX_RULE_PAIRS, RegionChanges, find_region_changes
from id3gen.analysis.region_search import MAX_STEPS
from id3gen.analysis.rule_lists import extract_policy
from id3gen.analysis.swap_table import build_action_swap_table, build_swap_table
from id3gen.base.gc_control import pause_gc
from id3gen.base.text_format import format_list
from id3gen.rules.columns import Column
from id3gen.rules.formatting import describe_abstention, format_name, quote_text
from id3gen.rules.ruleset import Condition, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable


@pause_gc()
def diff_rulesets(
    old: RuleSet,
    new: RuleSet,
    outcome_counts: ContingencyTable | None = None,
    max_steps: int = MAX_STEPS,
) -> DiffResult:
    """Compare `old` with `new`. `outcome_counts` of both, in that order, adds the swap tables."""
    new = _align_column_names(new, old)
    line_changes = list_line_changes(old, new)
    swaps = build_swap_table(old, new, outcome_counts) if outcome_counts else None
    has_actions = bool(old.actions or new.actions)
    changes = policy_changes = RegionChanges()
    if old.policy or new.policy:
        policy_changes = find_region_changes(extract_policy(old), extract_policy(new), max_steps)
    if old.points or new.points:
        # Sums of points have too many regions to list, so the lines are compared.
        changes_outputs = bool(line_changes) or set(old.guards) != set(new.guards)
        same_classes = None if changes_outputs else True
        if swaps and swaps.moved:
            same_classes = False
    else:
        changes = find_region_changes(old, new, max_steps)
        same_classes = False if changes.class_changes else changes.has_all_class_changes or None
        changes_outputs = sorted(old.reason_texts) != sorted(new.reason_texts)
    is_complete = changes.is_complete and policy_changes.is_complete
    notes = list(_iter_warnings(old, new))
    if not is_complete:
        notes.append(
            f"There may be more changes: the search stops at {MAX_RULE_PAIRS:,} pairs of rules "
            f"that disagree, or at its limit of {max_steps:,} steps, which --max-steps raises."
        )
    return DiffResult(
        class_changes=changes.class_changes,
        other_changes=changes.other_changes,
        same_classes=same_classes,
        complete=is_complete,
        notes=tuple(notes),
        swaps=swaps,
        line_changes=line_changes,
        policy_changes=(*policy_changes.class_changes, *policy_changes.other_changes),
        action_swaps=build_action_swap_table(old, new, outcome_counts)
        if outcome_counts and has_actions
        else None,
        differs_by_lines=changes_outputs,
    )


def _align_column_names(ruleset: RuleSet, reference: RuleSet) -> RuleSet:
    """Respell the columns of `ruleset` that `reference` has only in another letter case."""
    unmatched = {name.casefold(): name for name in reference.column if name not in ruleset.column}
    renames = {
        name: unmatched.pop(name.casefold())
        for name in ruleset.column
        if name not in reference.column and name.casefold() in unmatched
    }
    if not renames:
        return ruleset
    columns = (
        replace(column, name=renames.get(column.name, column.name)) for column in ruleset.columns
    )

    def rename_column(condition: Condition) -> Condition:
        return condition._replace(column=renames.get(condition.column, condition.column))

    return replace(
        ruleset.map_conditions(rename_column, rename_column),
        columns=tuple(columns),
        reason_texts=tuple((renames.get(name, name), text) for name, text in ruleset.reason_texts),
    )


def _iter_warnings(old: RuleSet, new: RuleSet) -> Iterator[str]:
    if old.target.casefold() != new.target.casefold():
        yield f"The target was {format_name(old.target)}, and is now {format_name(new.target)}."
    old_names = {column.name for column in old.inputs}
    added_names = [column.name for column in new.inputs if column.name not in old_names]
    if added_names:
        yield f"The new rules also need {format_list(list(map(format_name, added_names)))}."
    for column in new.inputs:
        if column.name in old_names and old.column[column.name].written_as != column.written_as:
            yield (
                f"{format_name(column.name)} was {_describe_notations(old.column[column.name])}, "
                f"and is now {_describe_notations(column)}."
            )
    for prefix, first, second in (("now", new, old), ("no longer", old, new)):
        if causes := _list_extra_abstentions(first, second):
            yield f"The rules {prefix} abstain if {', or '.join(causes)}."
    if old.has_probabilities != new.has_probabilities:
        uncounted = new if old.has_probabilities else old
        yield f"Probabilities were not compared, because {uncounted.source} has no valid counts."


def _describe_notations(column: Column) -> str:
    return f"written as {' or '.join(map(quote_text, column.written_as)) or 'plain text'}"


def _list_extra_abstentions(ruleset: RuleSet, other: RuleSet) -> list[str]:
    """Describe the causes for which `ruleset` abstains and `other` does not."""
    other_inputs = {column.name: column for column in other.inputs}
    causes = []
    for column in ruleset.inputs:
        other_column = other_inputs.get(column.name, Column(column.name, column.data_type))
        difference = replace(
            column,
            abstains_on_missing=column.abstains_on_missing and not other_column.abstains_on_missing,
            abstains_on_unseen=column.abstains_on_unseen and not other_column.abstains_on_unseen,
        )
        if difference.abstains:
            causes.append(describe_abstention(difference))
    return causes
