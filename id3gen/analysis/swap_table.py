"""The swap table: row counts by old and new class or action, split by actual class.

Field names are the keys of `diff --json`.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from id3gen.base.text_format import format_count, format_number, format_percent, format_table
from id3gen.evaluation.metrics import divide_or_none
from id3gen.rules.formatting import format_class, format_label
from id3gen.rules.outcomes import Outcome, OutcomeResolver
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable

_MAX_ACTUAL_CLASSES_SHOWN = 20


@dataclass(frozen=True)
class Transition:
    old: Label | None
    new: Label | None
    rows: float
    actual: dict[str, float]
    """The counts of labelled rows, keyed by their actual class as text."""


@dataclass(frozen=True)
class SwapTable:
    rows: float
    moved: float
    """The number of rows whose predicted class changes."""
    moves: tuple[Transition, ...]
    """In descending order of row count."""
    old_accuracy: float | None
    new_accuracy: float | None

    def report_lines(self) -> list[str]:
        lines = _format_moves("class", self.rows, self.moves, None)
        if self.moves and self.old_accuracy is not None:
            lines.append(
                "Accuracy on the labelled rows of this table: "
                f"{format_percent(self.old_accuracy)} -> {format_percent(self.new_accuracy)}"
            )
        return lines


@dataclass(frozen=True)
class ActionSwapTable:
    rows: float
    moved: float
    moves: tuple[Transition, ...]
    """The swap sets, in descending order of row count."""
    unmoved: tuple[Transition, ...]
    """The rows that keep their action, with which the swap sets can be compared."""
    positive: Label | None

    def report_lines(self) -> list[str]:
        transitions = (*self.moves, *self.unmoved) if self.moves else ()
        return _format_moves("action", self.rows, transitions, self.positive)


def _format_moves(
    noun: str, row_count: float, transitions: tuple[Transition, ...], positive: Label | None
) -> list[str]:
    moved_count = sum(item.rows for item in transitions if _is_move(item))
    percentage = format_percent(divide_or_none(moved_count, row_count))
    lines = [
        f"Moved to another {noun}: {format_number(moved_count)} of "
        f"{format_count(row_count, 'row')} ({percentage})."
    ]
    if not transitions:
        return lines
    class_names = sorted({name for transition in transitions for name in transition.actual})
    class_names = class_names[:_MAX_ACTUAL_CLASSES_SHOWN]
    rows = [["from", "to", "rows", *(f"actual {format_class(name)}" for name in class_names)]]
    rows += (
        [
            *(
                f"no {noun}" if value is None else format_label(value)
                for value in (item.old, item.new)
            ),
            format_number(item.rows),
            *(format_number(item.actual.get(name, 0)) for name in class_names),
        ]
        for item in transitions
    )
    if positive is not None and class_names:
        rows[0].append(f"{format_label(positive)} rate")
        for row, item in zip(rows[1:], transitions, strict=True):
            rate = divide_or_none(item.actual.get(str(positive), 0), sum(item.actual.values()))
            row.append(format_percent(rate))
    return lines + format_table(rows, text_column_count=2)


def make_class_key(label: Label | None) -> Hashable:
    """Return a key that distinguishes the classes True and 1, which are equal in Python."""
    return label, isinstance(label, bool)


def _is_move(transition: Transition) -> bool:
    return make_class_key(transition.old) != make_class_key(transition.new)


def build_swap_table(old: RuleSet, new: RuleSet, outcome_counts: ContingencyTable) -> SwapTable:
    """Build the table from `outcome_counts`, whose keys have outcomes of `old`, then `new`."""
    resolvers = OutcomeResolver(old).resolve_class, OutcomeResolver(new).resolve_class
    moves = tuple(filter(_is_move, _count_transitions(outcome_counts, *resolvers)))
    labeled_counts = {
        key: count for key, count in outcome_counts.counts.items() if key.actual is not None
    }
    old_accuracy, new_accuracy = (
        divide_or_none(
            sum(
                count
                for key, count in labeled_counts.items()
                if resolve_class(key.outcomes[index]) == key.actual
            ),
            sum(labeled_counts.values()),
        )
        for index, resolve_class in enumerate(resolvers)
    )
    row_count, moved_count = sum(outcome_counts.counts.values()), sum(move.rows for move in moves)
    return SwapTable(row_count, moved_count, moves, old_accuracy, new_accuracy)


def build_action_swap_table(
    old: RuleSet, new: RuleSet, outcome_counts: ContingencyTable
) -> ActionSwapTable:
    resolvers = OutcomeResolver(old).resolve_action, OutcomeResolver(new).resolve_action
    transitions = _count_transitions(outcome_counts, *resolvers)
    moves = tuple(filter(_is_move, transitions))
    return ActionSwapTable(
        rows=sum(outcome_counts.counts.values()),
        moved=sum(move.rows for move in moves),
        moves=moves,
        unmoved=tuple(item for item in transitions if not _is_move(item)),
        positive=old.positive if new.positive is None else new.positive,
    )


def _count_transitions(
    outcome_counts: ContingencyTable,
    resolve_old: Callable[[Outcome], Label | None],
    resolve_new: Callable[[Outcome], Label | None],
) -> list[Transition]:
    transitions: dict[Hashable, Transition] = {}
    for key, row_count in outcome_counts.counts.items():
        if not row_count:
            continue
        old, new = resolve_old(key.outcomes[0]), resolve_new(key.outcomes[1])
        pair = make_class_key(old), make_class_key(new)
        previous = transitions.get(pair) or Transition(old, new, 0.0, {})
        if key.actual is not None:
            previous.actual[str(key.actual)] = previous.actual.get(str(key.actual), 0.0) + row_count
        transitions[pair] = Transition(old, new, previous.rows + row_count, previous.actual)
    return sorted(
        (replace(item, actual=dict(sorted(item.actual.items()))) for item in transitions.values()),
        key=lambda item: (-item.rows, str(item.old), str(item.new)),
    )
