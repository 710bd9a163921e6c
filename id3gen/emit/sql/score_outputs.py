"""The outputs that follow from the scores of a point model: its class, action and probabilities."""

import math
from collections.abc import Sequence
from functools import cached_property

from id3gen.emit.code_layout import CodeBranch
from id3gen.emit.sql.blocks import (
    Term,
    format_greatest,
    format_offset,
    format_searched_case,
    format_simple_case,
    format_sum,
)
from id3gen.emit.sql.literals import format_float, format_string
from id3gen.emit.sql.model_cases import ModelCases
from id3gen.emit.sql.select_list import format_labels
from id3gen.emit.sql.stages import StageBuilder
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import PointModel

_MAX_EXPONENT = 900
"""Several engines raise an error if a power of 2 overflows or underflows."""


class ScoreOutputs:
    """Builds blocks for the outer select list, and stages each score when it is first used."""

    def __init__(self, cases: ModelCases, points: PointModel, stages: StageBuilder) -> None:
        self._cases, self._points, self._stages = cases, points, stages
        self._ruleset, self._dialect = cases.ruleset, cases.dialect

    def list_scores(self) -> list[str]:
        if self._stages.staging == "inline":
            return [format_searched_case((), score, self._guards) for score in self._scores]
        return list(map(self._stages.export_value, self._scores))

    def format_class(self) -> str:
        labels = format_labels(self._dialect, self._ruleset.classes)
        if (cutoff := self._points.class_cutoff) is not None:
            positive_index = self._ruleset.positive_index
            clauses = [(f"{self._export_score(0)} < {cutoff}", labels[positive_index])]
            return format_searched_case(clauses, labels[1 - positive_index], self._guards)
        offsets = self._points.class_offsets
        best_score = self._top_score
        if any(offsets):
            best_score = self._add_greatest("best_score", offsets)
        results = [
            (format_offset(self._export_score(index), offset), labels[index])
            for index, offset in enumerate(offsets)
        ]
        # ClickHouse needs the guards, because its simple CASE matches NULL with NULL.
        case_sql = format_simple_case(self._stages.export_value(best_score), results)
        return format_searched_case((), case_sql, self._guards)

    def format_action(self) -> str | None:
        """Return the action of the score's band, or None if there are no cut-offs."""
        if not (bands := OutcomeResolver(self._ruleset).score_bands):
            return None
        clauses, else_result = [], "NULL"
        for action, cutoff in bands:
            if cutoff is None:
                else_result = format_string(self._dialect, action)
                break
            test = " AND ".join(f"{score} < {cutoff}" for score in self._list_cutoff_scores())
            clauses.append((test, format_string(self._dialect, action)))
        return format_searched_case(clauses, else_result, self._guards)

    def list_probabilities(self) -> list[str]:
        """Return a probability per class, by the formula of `ScoreScale`."""
        scale, export_value = self._points.scale, self._stages.export_value
        if scale.linear_total is not None and len(self._scores) == 1:
            return self._list_linear_probabilities(scale.linear_total)
        all_odds = [self._format_double(odds) for odds in scale.get_base_odds(len(self._scores))]
        if len(self._scores) == 1:
            difference = format_offset(self._export_score(0), -scale.base)
            weight = f"{all_odds[0]} * {self._format_power(difference)}"
            probabilities = [f"1 - 1 / (1 + {weight})"]
            probabilities.insert(self._ruleset.positive_index, f"1 / (1 + {weight})")
            return probabilities

        def format_weight(index: int, score: str, top_score: str) -> str:
            if scale.linear_total is not None:
                clauses = [(f"{top_score} <= 0", "1"), (f"{score} < 0", "0")]
                return f"{self._format_double(1)} * {format_searched_case(clauses, score)}"
            power = self._format_power(f"{score} - {top_score}")
            return f"{all_odds[index]} * {power}" if scale.calibration else power

        terms = [
            Term(format_weight(index, score, self._top_score))
            for index, score in enumerate(self._scores)
        ]
        total = self._stages.add_value(
            "weighted", "total_weight", format_sum(self._dialect, terms), is_float=True
        )
        return [
            f"{format_weight(index, export_value(score), export_value(self._top_score))}"
            f" / {export_value(total)}"
            for index, score in enumerate(self._scores)
        ]

    def _list_linear_probabilities(self, total: int) -> list[str]:
        score = self._export_score(0)
        clauses = [(f"{score} < 0", "0"), (f"{score} > {total}", str(total))]
        weight, divisor = format_searched_case(clauses, score), self._format_double(total)
        probabilities = [f"{weight} / {divisor}"]
        probabilities.insert(self._ruleset.positive_index, f"({total} - {weight}) / {divisor}")
        return probabilities

    @cached_property
    def _scores(self) -> list[str]:
        """A reference to each score. Inline, it is the sum without its guards."""
        sums = list(map(self._cases.format_score, range(self._points.score_count)))
        if self._stages.staging == "inline":
            return sums
        return [
            self._stages.add_value(
                "scored",
                "score" if len(sums) == 1 else f"score_{number}",
                format_searched_case((), sql, self._cases.guards),
            )
            for number, sql in enumerate(sums, 1)
        ]

    @cached_property
    def _top_score(self) -> str:
        return self._add_greatest("top_score", [0] * len(self._scores))

    @cached_property
    def _guards(self) -> Sequence[CodeBranch]:
        if self._stages.staging == "inline" or not self._cases.guards:
            return self._cases.guards
        return [CodeBranch((f"{self._export_score(0)} IS NULL",), (), "NULL", "")]

    @cached_property
    def _max_difference(self) -> int:
        """A bound on the difference of two scores, and of a score and the base."""
        return self._points.score_count * sum(
            max((abs(points) for rule in group.rules for points in rule.points), default=0)
            for group in self._points.groups
        )

    def _export_score(self, index: int) -> str:
        return self._stages.export_value(self._scores[index])

    def _list_cutoff_scores(self) -> list[str]:
        """Return the values whose maximum a cut-off tests."""
        return [
            f"{self._export_score(other)} - ({self._export_score(positive)})"
            for other, positive in self._ruleset.margin_pairs
        ] or [self._export_score(0)]

    def _add_greatest(self, base_name: str, offsets: Sequence[int]) -> str:
        totals = list(map(format_offset, self._scores, offsets, strict=True))
        return self._stages.add_value("compared", base_name, format_greatest(self._dialect, totals))

    def _format_power(self, difference: str) -> str:
        scale = self._points.scale
        points_to_double = (scale.calibration or scale).points_to_double
        limit = math.ceil(_MAX_EXPONENT * abs(points_to_double))
        if self._max_difference > limit:
            difference = (
                f"CASE WHEN {difference} > {limit} THEN {limit} "
                f"WHEN {difference} < {-limit} THEN {-limit} ELSE {difference} END"
            )
        exponent = f"({difference}) / {self._format_double(points_to_double)}"
        return f"POWER({self._format_double(2)}, {exponent})"

    def _format_double(self, number: float) -> str:
        literal = format_float(self._dialect, float(number))
        return self._dialect.double_literal.replace("{x}", literal)
