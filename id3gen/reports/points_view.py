"""The lines and the scale of a point model, as the review documents show them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from id3gen.base.text_format import format_count, format_list, format_percent
from id3gen.reports.formatting import format_display_text
from id3gen.reports.points_table import PointsRow, build_points_table
from id3gen.rules.list_naming import ConditionFormatter
from id3gen.rules.ruleset import Condition, Label, PointGroup, PointModel, PointRule, RuleSet
from id3gen.rules.value_sets import unite_value_sets

_MAX_FULL_LINE_COUNT = 400
"""A model with more lines, such as a bag, is summarized."""
_EXCERPT_LINE_COUNT = 50
_MAX_SUMMARY_COUNT = 10
_SCALE_DOUBLINGS = range(-4, 9, 2)


class PointLine(NamedTuple):
    figures: PointsRow
    keyword: str
    """For a line with no condition of its own, `always` or `otherwise`. Else empty."""
    conditions: list[str]
    """After "otherwise", the values that remain of a group's only column."""
    class_points: list[tuple[Label, int]]
    """With a score per class, the points that are not 0, in descending order."""

    @property
    def rule(self) -> PointRule:
        return self.figures.rule


class LineSection(NamedTuple):
    """A named group, or a run of the lines that are in no group."""

    name: str | None
    lines: list[PointLine]
    information_value: float | None


class GroupSummary(NamedTuple):
    name: str
    line_count: int
    column_count: int
    min_points: int
    max_points: int


@dataclass(frozen=True)
class PointsView:
    ruleset: RuleSet
    model: PointModel
    formatter: ConditionFormatter

    @property
    def is_summarized(self) -> bool:
        return len(self.model.rules) > _MAX_FULL_LINE_COUNT

    @property
    def has_single_score(self) -> bool:
        return self.model.score_count == 1

    @cached_property
    def sections(self) -> list[LineSection]:
        """All lines or, if `is_summarized`, the first few."""
        sections: list[LineSection] = []
        remaining_count = _EXCERPT_LINE_COUNT if self.is_summarized else _MAX_FULL_LINE_COUNT
        for group, rows, information_value in build_points_table(self.ruleset):
            lines = [self._build_line(group, row) for row in rows[:remaining_count]]
            if sections and group.name is None and sections[-1].name is None:
                sections[-1].lines.extend(lines)
            else:
                sections.append(LineSection(group.name, lines, information_value))
            if not (remaining_count := remaining_count - len(lines)):
                break
        return sections

    @cached_property
    def lines(self) -> list[PointLine]:
        return [line for section in self.sections for line in section.lines]

    @property
    def omission(self) -> str | None:
        if not self.is_summarized:
            return None
        return (
            f"Only the first {len(self.lines)} of {format_count(len(self.model.rules), 'line')} "
            "are listed. The rule file and the workbook have all of them."
        )

    @cached_property
    def named_groups(self) -> list[PointGroup]:
        return [group for group in self.model.groups if group.name is not None]

    @property
    def group_summaries(self) -> list[GroupSummary]:
        """The first named groups, if `is_summarized`."""
        groups = self.named_groups[:_MAX_SUMMARY_COUNT] if self.is_summarized else []
        return list(map(_summarize_group, groups))

    @cached_property
    def max_points(self) -> int:
        """The largest magnitude of a listed line's points, and at least 1."""
        return max([1, *(abs(points) for line in self.lines for points in line.rule.points)])

    def has_figure(self, name: str) -> bool:
        """Return whether any listed line has the field `name` of `PointsRow`."""
        return any(getattr(line.figures, name) is not None for line in self.lines)

    @property
    def scale_sentences(self) -> list[str]:
        scale = self.model.scale
        subject = "A row" if self.has_single_score else "The score of each class"
        first_match = " In a group, only the first such line counts." if self.named_groups else ""
        describe_scale = self._describe_odds if self.has_single_score else self._describe_offsets
        return [
            f"{subject} starts at {scale.base}, and gets the points of each line that the row "
            f"meets.{first_match}",
            *describe_scale(),
        ]

    @property
    def scale_probabilities(self) -> list[tuple[int, float]]:
        """With a single score, round scores and their probability of the positive class."""
        if not self.has_single_score:
            return []
        scale = self.model.scale
        if scale.total is not None:
            scores = dict.fromkeys(scale.total * step // 5 for step in range(6))
        else:
            # The range has even odds in it, whatever the base odds are.
            doublings = (count - round(math.log2(scale.odds)) for count in _SCALE_DOUBLINGS)
            offsets = (round(count * scale.points_to_double) for count in doublings)
            scores = dict.fromkeys(scale.base + offset for offset in offsets)
        return [(score, self.compute_probability(score)) for score in scores]

    def compute_probability(self, score: int) -> float:
        return self.ruleset.convert_scores([score])[self.ruleset.positive_index]

    def _describe_odds(self) -> Iterator[str]:
        scale, cutoff = self.model.scale, self.model.class_cutoff
        assert cutoff is not None
        positive = format_display_text(self.ruleset.classes[self.ruleset.positive_index])
        if scale.total is None:
            yield (
                f"A score of {scale.base} stands for odds of {scale.odds:g} to 1 against "
                f"{positive}, and every {scale.points_to_double:g} points more double those odds."
            )
        elif scale.calibration is None:
            yield f"The score divided by {scale.total} is the probability against {positive}."
        if calibration := scale.calibration:
            yield (
                f"The probabilities use the calibrated scale: odds of {calibration.odds[0]:g} "
                f"to 1 at {scale.base}, and {calibration.points_to_double:g} points to double them."
            )
        probability = format_percent(self.compute_probability(cutoff - 1))
        yield (
            f"A score below {cutoff} predicts {positive}, whose probability is then {probability} "
            "or more."
        )

    def _describe_offsets(self) -> Iterator[str]:
        scale = self.model.scale
        calibrated = ", as calibrated" if scale.calibration else ""
        if scale.linear_total is None:
            yield (
                f"Every {(scale.calibration or scale).points_to_double:g} points double the odds "
                f"of a class against each other class{calibrated}."
            )
        else:
            yield "The probability of a class is its fraction of the sum of the positive scores."
        offsets = [
            f"{offset:+} for {format_display_text(label)}"
            for label, offset in zip(self.ruleset.classes, self.model.class_offsets, strict=True)
            if offset
        ]
        adjustment = f", after adding {format_list(offsets, len(offsets))}" if offsets else ""
        yield f"The class with the highest score is predicted{adjustment}."

    def _build_line(self, group: PointGroup, row: PointsRow) -> PointLine:
        rule = row.rule
        pairs = () if self.has_single_score else zip(self.ruleset.classes, rule.points, strict=True)
        class_points = sorted((pair for pair in pairs if pair[1]), key=lambda pair: -pair[1])
        if rule.conditions:
            return PointLine(row, "", self.formatter.format_rule(rule), class_points)
        if rule is group.rules[0]:
            return PointLine(row, "always", [], class_points)
        return PointLine(row, "otherwise", self._format_remaining_values(group, rule), class_points)

    def _format_remaining_values(self, group: PointGroup, rule: PointRule) -> list[str]:
        """Return the condition that the ELSE `rule` stands for, if `group` tests one column."""
        earlier_rules = group.rules[: group.rules.index(rule)]
        conditions = [condition for other in earlier_rules for condition in other.conditions]
        if len({name for name, _ in conditions}) != 1 or len(conditions) < len(earlier_rules):
            return []
        column = self.ruleset.column[conditions[0].column]
        values = column.domain - unite_value_sets([values for _, values in conditions])
        if not values:
            return []
        return [self.formatter.format_branch(Condition(column.name, values))]


def _summarize_group(group: PointGroup) -> GroupSummary:
    points = [value for rule in group.rules for value in rule.points]
    names = {name for rule in group.rules for name, _ in rule.conditions}
    return GroupSummary(group.name or "", len(group.rules), len(names), min(points), max(points))
