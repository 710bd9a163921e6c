"""Assemble a point model from parsed rules and directives, with defaults for omitted lines."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from lark import Token

from id3gen.rules.class_table import ClassTable
from id3gen.rules.directives import Directives
from id3gen.rules.formatting import format_label
from id3gen.rules.grammar import create_parse_error
from id3gen.rules.literal_parser import SourceLiteral
from id3gen.rules.outcome_parser import ParsedOutcome
from id3gen.rules.point_validation import find_scale_error
from id3gen.rules.ruleset import Label, PointGroup, PointModel, PointRule

_COMPLEMENTARY_CLASSES: tuple[tuple[Label, Label], ...] = (
    (False, True),
    (0, 1),
    ("no", "yes"),
    ("No", "Yes"),
    ("bad", "good"),
    ("Bad", "Good"),
)


class GroupKey(NamedTuple):
    """Equal for the rules of one group."""

    statement_index: int
    name: str | None


@dataclass
class PointModelBuilder:
    classes: ClassTable
    directives: Directives
    first_token: Token
    """Of the first rule with points."""

    def complete_classes(
        self, outcomes: Iterable[ParsedOutcome], positive: SourceLiteral | None
    ) -> None:
        """Infer the classes unless TARGET lists them, and check that the scores are defined."""
        classes = self.classes
        if not classes.labels:
            for outcome in outcomes:
                for literal in filter(None, [outcome.label, *map(itemgetter(0), outcome.points)]):
                    classes.add_class(literal)
            if positive:
                classes.add_class(positive)
        if len(classes.labels) <= 2 and positive is None:
            raise create_parse_error(
                classes.source,
                self.first_token,
                "rules with points need the class that a low score indicates. "
                "Add a line such as: POSITIVE bad",
            )
        if len(classes.labels) == 1:
            self._add_complementary_class()

    def _add_complementary_class(self) -> None:
        [label] = self.classes.labels
        for pair in _COMPLEMENTARY_CLASSES:
            if type(label) is type(pair[0]) and label in pair:
                self.classes.declare_class(pair[1 - pair.index(label)])
                return
        raise create_parse_error(
            self.classes.source,
            self.first_token,
            "rules with points need two or more classes. List them in a line such as: "
            f"TARGET Status: {format_label(label)}, other",
        )

    def resolve_points(
        self, terms: Sequence[tuple[SourceLiteral | None, int]], token: Token
    ) -> tuple[int, ...]:
        """Return the points per score. An error is located at `token`."""
        labels = self.classes.labels
        if len(labels) == 2:
            if len(terms) == 1 and terms[0][0] is None:
                return (terms[0][1],)
            message = "two classes have one score. Write one number with no FOR, as in -48 POINTS."
            raise create_parse_error(self.classes.source, token, message)
        points_by_label: dict[Label, int] = {}
        for literal, points in terms:
            if literal is None and points:
                raise create_parse_error(
                    self.classes.source,
                    token,
                    f"each of the {len(labels)} classes has a score. Name the class, as in "
                    f"{points} POINTS FOR {format_label(labels[0])}.",
                )
            if literal is not None:
                if (label := self.classes.require_class(literal)) in points_by_label:
                    raise literal.create_error(f"the class {label!r} is listed twice.")
                points_by_label[label] = points
        return tuple(points_by_label.get(label, 0) for label in labels)

    def build_model(
        self, rules: Iterable[tuple[GroupKey, PointRule]], positive: Label | None
    ) -> PointModel:
        groups = tuple(
            PointGroup(key.name, tuple(rule for _, rule in members))
            for key, members in groupby(rules, itemgetter(0))
        )
        directives, class_count = self.directives, len(self.classes.labels)
        if message := find_scale_error(directives.scale, class_count):
            token = directives.keyword_tokens["SCORE"][0]
            raise create_parse_error(directives.source, token, message)
        return PointModel(
            groups,
            directives.scale,
            self._resolve_class_cutoff(positive) if class_count == 2 else None,
            self._resolve_class_offsets() if class_count > 2 else (),
            self.classes.parse_counts(directives.total_counts_node),
        )

    def _resolve_class_cutoff(self, positive: Label | None) -> int:
        directives = self.directives
        even_odds_cutoff = directives.scale.find_score_cutoff(0.5)
        if "PREDICT" not in directives.keyword_tokens:
            return even_odds_cutoff
        assert positive is not None
        literal, cutoff = directives.predicted_class, directives.class_cutoff
        if literal and cutoff is not None and self.classes.require_class(literal) == positive:
            return cutoff
        raise create_parse_error(
            directives.source,
            directives.keyword_tokens["PREDICT"][0],
            f"a low score predicts the POSITIVE class, {positive!r}. Change POSITIVE, or write: "
            f"PREDICT {format_label(positive)} IF SCORE < {cutoff or even_odds_cutoff}",
        )

    def _resolve_class_offsets(self) -> tuple[int, ...]:
        if literal := self.directives.predicted_class:
            raise literal.create_error(
                f"each of the {len(self.classes.labels)} classes has a score. "
                "Write: PREDICT the highest score"
            )
        return self.resolve_points(self.directives.class_offsets, self.first_token)
