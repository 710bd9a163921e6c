"""List the lines that differ between two rule files. Field names are the keys of `diff --json`."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

from id3gen.rules.directives import (
    format_cutoff_test,
    format_prediction,
    format_scale,
    iter_reason_lines,
)
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.ruleset import AnyRule, RuleSet
from id3gen.rules.text_writer import format_column, format_rule_body


@dataclass(frozen=True)
class LineChange:
    change: Literal["added", "removed", "changed", "moved"]
    name: str
    """A rule's id, or the start of another line, such as `COLUMN Age`."""
    old: str | None
    new: str | None


def list_line_changes(old: RuleSet, new: RuleSet) -> tuple[LineChange, ...]:
    """Compare rules by their content, so that counts, comments and renumbering are no change."""
    old_formatter, new_formatter = ConditionFormatter(old), ConditionFormatter(new)
    compare_rules = partial(
        _compare_rules,
        partial(format_rule_body, old, formatter=old_formatter),
        partial(format_rule_body, new, formatter=new_formatter),
    )
    changes = list(compare_rules(old.policy, new.policy))
    changes += compare_rules(old.rules, new.rules)
    old_groups, new_groups = _group_point_rules(old), _group_point_rules(new)
    for name in {**new_groups, **old_groups}:
        old_rules, new_rules = old_groups.get(name, []), new_groups.get(name, [])
        changes += compare_rules(old_rules, new_rules, is_ordered=name is not None)
    if changes and (list_changes := list(_compare_lists(old_formatter, new_formatter))):
        # The text of a rule is unchanged if only its lists changed, and their lines show that.
        changes = [item for item in changes if item.change != "changed" or item.old != item.new]
        changes += list_changes
    shared_names = old.tests.keys() & new.tests.keys()
    uses_positive = any(each.points or each.cutoffs for each in (old, new))
    old_lines, new_lines = (
        dict(_iter_directives(each, shared_names, uses_positive)) for each in (old, new)
    )
    for name in {**new_lines, **old_lines}:
        if (old_text := old_lines.get(name)) != (new_text := new_lines.get(name)):
            changes.append(_create_change(name, old_text, new_text))
    return tuple(changes)


def _compare_lists(old: ConditionFormatter, new: ConditionFormatter) -> Iterator[LineChange]:
    """Yield the lists that differ. A changed one shows only the values that the other lacks."""
    old_lists, new_lists = (
        {item.name: frozenset(item.values) for item in each.definitions} for each in (old, new)
    )
    for name in {**new_lists, **old_lists}:
        old_values, new_values = old_lists.get(name), new_lists.get(name)
        if old_values != new_values:
            texts = (
                _format_difference(old_values, new_values),
                _format_difference(new_values, old_values),
            )
            yield _create_change(f"LIST {name}", *texts)


def _format_difference(values: frozenset[str] | None, other: frozenset[str] | None) -> str | None:
    if values is None:
        return None
    shared = values & (other or frozenset())
    suffix = [f"... {len(shared):,} unchanged"] if shared else []
    return f"({', '.join([*sorted(values - shared), *suffix])})"


def _create_change(name: str, old_text: str | None, new_text: str | None) -> LineChange:
    if old_text is None:
        return LineChange("added", name, None, new_text)
    return LineChange("removed" if new_text is None else "changed", name, old_text, new_text)


def _group_point_rules(ruleset: RuleSet) -> dict[str | None, list[AnyRule]]:
    groups: dict[str | None, list[AnyRule]] = defaultdict(list)
    for group in ruleset.points.groups if ruleset.points else ():
        groups[group.name] += group.rules
    return groups


def _iter_directives(
    ruleset: RuleSet, column_names: set[str], uses_positive: bool
) -> Iterator[tuple[str, str]]:
    """Yield (name, text) of the lines, other than rules, on which an output can depend."""
    if ruleset.positive is not None and uses_positive:
        yield "POSITIVE", format_label(ruleset.positive)
    for column in ruleset.inputs:
        if column.name in column_names:
            yield f"COLUMN {format_name(column.name)}", format_column(column)
    if reason_lines := sorted(iter_reason_lines(ruleset)):
        yield "REASON", "; ".join(reason_lines)
    if not ruleset.is_smoothed:
        yield "PROBABILITIES", "unsmoothed"
    if ruleset.points:
        yield "SCORE", format_scale(ruleset.points.scale)
        yield "PREDICT", format_prediction(ruleset)
    if ruleset.cutoffs:
        texts = (
            f"{format_label(item.action)} {format_cutoff_test(item)}" for item in ruleset.cutoffs
        )
        yield "ACTION", ", ".join(texts)


def _compare_rules(
    format_old: Callable[[AnyRule], str],
    format_new: Callable[[AnyRule], str],
    old_rules: Sequence[AnyRule],
    new_rules: Sequence[AnyRule],
    is_ordered: bool = True,
) -> Iterator[LineChange]:
    old_indexes = _pair_rules(old_rules, new_rules)
    previous_indexes = dict(pairwise(reversed(old_indexes.values())))
    for new_index, rule in enumerate(new_rules):
        if (old_index := old_indexes.get(new_index)) is None:
            yield _create_change(rule.id, None, format_new(rule))
        elif _get_content(old_rule := old_rules[old_index]) != _get_content(rule):
            texts = format_old(old_rule), format_new(rule)
            yield _create_change(rule.id, *texts)
        elif is_ordered and previous_indexes.get(old_index, -1) > old_index:
            text = format_new(rule)
            yield LineChange("moved", rule.id, text, text)
    for old_index in sorted(set(range(len(old_rules))) - set(old_indexes.values())):
        rule = old_rules[old_index]
        yield _create_change(rule.id, format_old(rule), None)


def _pair_rules(old_rules: Sequence[AnyRule], new_rules: Sequence[AnyRule]) -> dict[int, int]:
    """Map each new rule's index, ascending, to that of the old rule that it came from."""
    old_indexes: dict[int, int] = {}
    keys: list[Callable[[AnyRule], Hashable]] = [
        _get_content,
        lambda rule: frozenset(rule.conditions),
        lambda rule: (rule.id, frozenset(name for name, _ in rule.conditions)),
    ]
    for get_key in keys:
        paired_indexes = set(old_indexes.values())
        candidates: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, rule in enumerate(old_rules):
            if index not in paired_indexes:
                candidates[get_key(rule)].append(index)
        for index, rule in enumerate(new_rules):
            if index not in old_indexes and (queue := candidates.get(get_key(rule))):
                old_indexes[index] = queue.popleft()
    return dict(sorted(old_indexes.items()))


def _get_content(rule: AnyRule) -> Hashable:
    outcome = replace(rule, id="", conditions=(), counts=None, comments=())
    return frozenset(rule.conditions), outcome
