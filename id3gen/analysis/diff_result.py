"""The result of `diff`, as data, as JSON and as text. Field names are the keys of `--json`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from id3gen.analysis.check_result import ExampleRow, format_example
from id3gen.analysis.line_changes import LineChange
from id3gen.analysis.swap_table import ActionSwapTable, SwapTable
from id3gen.base.text_format import format_count, format_list
from id3gen.rules.formatting import format_class, format_name, quote_text
from id3gen.rules.ruleset import Label
from id3gen.tables.tabular_result import TabularResult

_MAX_CHANGES_SHOWN = 50
_MAX_SUMMARY_CHANGES = 6


@dataclass(frozen=True)
class RegionPrediction:
    """The prediction of one rule set in a region."""

    label: Label | None
    rules: tuple[str, ...] = ()
    """The ids of the rules that match first in the region."""
    probabilities: dict[str, float] | None = None
    """Keyed by the class as text. None unless both rule sets have counts."""
    reason: str | None = None
    unreadable: str | None = None
    """The input whose value is invalid for its data type, if that is why `label` is None."""
    abstains_on: str | None = None
    """The input on whose value the rules abstain, if that is why `label` is None."""
    action: str | None = None
    """The action where no policy rule matches."""


@dataclass(frozen=True)
class ChangedRegion:
    conditions: tuple[str, ...]
    """In the rule language. The regions of one result are disjoint."""
    old: RegionPrediction
    new: RegionPrediction
    example: ExampleRow
    decisive: tuple[str, ...]
    unless_old: tuple[str, ...] = ()
    unless_new: tuple[str, ...] = ()
    """The ids of rules whose rows the region excludes, if that would take many `conditions`."""
    summary: str = ""
    """`conditions` as one line, with long lists abbreviated."""


@dataclass(frozen=True)
class DiffResult(TabularResult):
    table_paths = frozendict(
        line_changes="line_changes",
        action_swaps="action_swaps.moves",
        swaps="swaps.moves",
        class_changes="class_changes",
        policy_changes="policy_changes",
        other_changes="other_changes",
    )

    class_changes: tuple[ChangedRegion, ...]
    other_changes: tuple[ChangedRegion, ...]
    """The regions where the class is unchanged, but another output differs."""
    same_classes: bool | None
    """None if the search reached its limit, or points differ, and no class change is known."""
    complete: bool
    notes: tuple[str, ...] = ()
    swaps: SwapTable | None = None
    line_changes: tuple[LineChange, ...] = ()
    policy_changes: tuple[ChangedRegion, ...] = ()
    """The regions where the policy differs. A `label` is the policy's action."""
    action_swaps: ActionSwapTable | None = None
    differs_by_lines: bool = False
    """Whether lines differ whose effect no region shows: points, or the wording of reasons."""

    @property
    def equivalent(self) -> bool:
        has_regions = self.class_changes or self.other_changes or self.policy_changes
        return self.complete and not has_regions and not self.differs_by_lines

    def list_summary_lines(self) -> list[str]:
        return [self._format_summary(), *self.notes]

    def to_json(self) -> dict[str, Any]:
        return {"equivalent": self.equivalent} | asdict(self)

    def report_lines(self) -> list[str]:
        """Return a summary that fits a screen, and then the details."""
        changes = () if self.equivalent else self.line_changes
        sections = [[self._format_summary(), *self.notes], _summarize_line_changes(changes)]
        sections += (table.report_lines() for table in (self.action_swaps, self.swaps) if table)
        if len(changes) > _MAX_SUMMARY_CHANGES:
            sections.append(["Changed lines:", *_format_line_changes(changes, _MAX_CHANGES_SHOWN)])
        sections.append(list(_format_changes(self.class_changes, _format_class_change)))
        for title, regions, format_details in (
            ("The policy changes in", self.policy_changes, _format_policy_change),
            (self._describe_other_changes(), self.other_changes, _format_other_change),
        ):
            if regions:
                sections.append([f"{title} {format_count(len(regions), 'region')}."])
                sections.append(list(_format_changes(regions, format_details)))
        return [line for section in sections if section for line in ["", *section]][1:]

    def _describe_other_changes(self) -> str:
        if any(change.old.action != change.new.action for change in self.other_changes):
            return "Only the action, the probability or the reason changes in"
        return "Only the probability or the reason changes in"

    def _format_summary(self) -> str:
        if self.equivalent:
            return "The rules are equivalent."
        if self.class_changes:
            return f"The class changes in {format_count(len(self.class_changes), 'region')}."
        if self.same_classes:
            return "No row changes class."
        if self.differs_by_lines:
            return "The rules differ." + (
                "" if self.swaps else " --data counts the rows that move."
            )
        return "Undecided: no change of class was found, but the search did not finish."


def _summarize_line_changes(changes: Sequence[LineChange]) -> list[str]:
    if len(changes) <= _MAX_SUMMARY_CHANGES:
        return list(_format_line_changes(changes, _MAX_SUMMARY_CHANGES))
    names: dict[str, list[str]] = {}
    for change in changes:
        names.setdefault(change.change, []).append(change.name)
    return [
        f"{format_count(len(items), 'line')} {verb}: {format_list(items)}."
        for verb, items in names.items()
    ]


def _format_line_changes(changes: Sequence[LineChange], max_count: int) -> Iterator[str]:
    for change in changes[:max_count]:
        prefix = f"{change.change:<7} {change.name}: "
        yield f"{prefix}{change.old or change.new}"
        if change.change == "changed":
            yield f"{'-> ':>{len(prefix)}}{change.new}"
    if len(changes) > max_count:
        yield f"... and {len(changes) - max_count:,} more, which --json lists."


def _format_changes(
    changes: Sequence[ChangedRegion], format_details: Callable[[ChangedRegion], list[str]]
) -> Iterator[str]:
    for change in changes[:_MAX_CHANGES_SHOWN]:
        yield f"IF {change.summary}" if change.summary else "ALWAYS"
        exclusions = [
            f"{version} {format_list(rule_ids, conjunction='or')}"
            for version, rule_ids in (("old", change.unless_old), ("new", change.unless_new))
            if rule_ids
        ]
        if exclusions:
            yield f"    unless {', or '.join(exclusions)} applies"
        yield from (f"    {line}" for line in format_details(change))
        if change.example:
            yield f"    example: {format_example(change.example, change.decisive)}"
    if len(changes) > _MAX_CHANGES_SHOWN:
        yield f"... and {len(changes) - _MAX_CHANGES_SHOWN:,} more, which --json lists."


def _format_class_change(change: ChangedRegion) -> list[str]:
    old_text, new_text = (
        f"{format_class(prediction.label)} ({_format_source(prediction)})"
        for prediction in (change.old, change.new)
    )
    return [f"{old_text} -> {new_text}"]


def _format_policy_change(change: ChangedRegion) -> list[str]:
    def describe_action(prediction: RegionPrediction) -> str:
        if prediction.label is None:
            return "no policy rule"
        reason = "" if prediction.reason is None else f", {quote_text(prediction.reason)}"
        return f"{format_class(prediction.label)} ({_format_source(prediction)}{reason})"

    return [f"{describe_action(change.old)} -> {describe_action(change.new)}"]


def _format_source(prediction: RegionPrediction) -> str:
    """Return the ids of the rules that give `prediction`, or the reason that there are none."""
    if prediction.unreadable is not None:
        return f"cannot read {format_name(prediction.unreadable)}"
    if prediction.abstains_on is not None:
        return f"abstains on {format_name(prediction.abstains_on)}"
    return format_list(prediction.rules) if prediction.rules else "no rule"


def _format_other_change(change: ChangedRegion) -> list[str]:
    old, new = change.old, change.new
    lines = [f"stays {format_class(old.label)} ({_format_source(old)} -> {_format_source(new)})"]
    if old.probabilities and new.probabilities and old.probabilities != new.probabilities:
        lines.append(_format_probability_change(old.probabilities, new.probabilities, old.label))
    if old.action != new.action:
        actions = (
            "none" if item.action is None else format_class(item.action) for item in (old, new)
        )
        lines.append(f"action: {' -> '.join(actions)}")
    if old.reason != new.reason:
        reasons = (
            "none" if reason is None else quote_text(reason) for reason in (old.reason, new.reason)
        )
        lines.append(f"reason: {' -> '.join(reasons)}")
    return lines


def _format_probability_change(
    old: Mapping[str, float], new: Mapping[str, float], predicted_label: Label | None
) -> str:
    """Format the probability that changes most, with enough digits to show the change."""

    def rank_class(name: str) -> tuple[float, bool]:
        # With two classes, both change by the same amount. The predicted class wins the tie.
        return round(abs(old.get(name, 0.0) - new.get(name, 0.0)), 9), name == str(predicted_label)

    class_name = max({**old, **new}, key=rank_class)
    before, after = old.get(class_name, 0.0), new.get(class_name, 0.0)
    digit_count = next(
        (count for count in range(4, 12) if f"{before:.{count}f}" != f"{after:.{count}f}"), 12
    )
    change_text = f"{before:.{digit_count}f} -> {after:.{digit_count}f}"
    return f"probability of {format_class(class_name)}: {change_text}"
