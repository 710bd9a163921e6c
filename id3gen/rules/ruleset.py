"""The rule set: the model that the learner and parsers build and every output format reads."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.rules.columns import Column
from id3gen.rules.named_lists import NamedLists
from id3gen.rules.score_scale import MAX_INT32, ScoreScale
from id3gen.rules.training_record import Baseline, TrainingRecord
from id3gen.rules.value_sets import Ranges, ValueSet

MAX_RULES = 50_000

Label = str | bool | int | float


class Condition(NamedTuple):
    column: str
    values: ValueSet


@dataclass(frozen=True)
class Rule:
    """An IF-THEN rule. With no `conditions`, it matches every row that reaches it."""

    id: str
    conditions: tuple[Condition, ...]
    """At most one per column."""
    label: Label
    counts: tuple[float, ...] | None = None
    """The rows whose first match is this rule, per class in the order of `RuleSet.classes`."""
    reason: str | None = None
    comments: tuple[str, ...] = ()
    line: int | None = field(default=None, compare=False)
    action: str | None = None

    @property
    def has_zero_counts(self) -> bool:
        """Whether the rule was counted, and no row reached it."""
        return self.counts is not None and not any(self.counts)


@dataclass(frozen=True)
class PolicyRule:
    """A rule that gives an action and no class. It tests values before imputation or abstention."""

    id: str
    conditions: tuple[Condition, ...]
    action: str
    counts: tuple[float, ...] | None = None
    """The rows whose first matching policy rule this is, per class."""
    reason: str | None = None
    comments: tuple[str, ...] = ()
    line: int | None = field(default=None, compare=False)


@dataclass(frozen=True)
class PointRule:
    id: str
    conditions: tuple[Condition, ...]
    points: tuple[int, ...]
    """One per score."""
    counts: tuple[float, ...] | None = None
    """The rows whose first match in its group is this rule, per class."""
    reason: str | None = None
    comments: tuple[str, ...] = ()
    line: int | None = field(default=None, compare=False)


type AnyRule = Rule | PolicyRule | PointRule


@dataclass(frozen=True)
class PointGroup:
    """Rules of which only the first match adds points. A row that matches none gets 0."""

    name: str | None
    """None for a single rule outside any GROUP."""
    rules: tuple[PointRule, ...]


@dataclass(frozen=True)
class PointModel:
    """An additive model. A score is the base of `scale` plus the points from every group.

    Two classes have one score, which is low for the positive class. More have a score each.
    """

    groups: tuple[PointGroup, ...]
    scale: ScoreScale = ScoreScale()
    class_cutoff: int | None = None
    """With two classes, and only then: a score below this predicts the positive class."""
    class_offsets: tuple[int, ...] = ()
    """With more classes, and only then: the first highest score plus offset predicts the class."""
    counts: tuple[float, ...] | None = None
    """All counted rows, per class."""

    @cached_property
    def rules(self) -> tuple[PointRule, ...]:
        return tuple(rule for group in self.groups for rule in group.rules)

    @property
    def score_count(self) -> int:
        return len(self.class_offsets) or 1

    @cached_property
    def score_bound(self) -> int:
        """An upper bound on the magnitude of any partial sum of points, class offsets included."""
        group_bounds = (
            max((abs(points) for rule in group.rules for points in rule.points), default=0)
            for group in self.groups
        )
        offset_bound = max(map(abs, self.class_offsets), default=0)
        return abs(self.scale.base) + offset_bound + sum(group_bounds)

    @property
    def fits_32_bits(self) -> bool:
        """Whether 32-bit integers hold the scores, their differences, and the constants."""
        constants = abs(self.class_cutoff or 0), self.scale.total or 0
        return max(2 * self.score_bound, *constants) <= MAX_INT32


class Cutoff(NamedTuple):
    """Gives `action` if SCORE < `threshold`, or the positive PROBABILITY >= `threshold`.

    SCORE is the result of `RuleSet.compute_cutoff_score`.
    """

    action: str
    measure: Literal["score", "probability"] | None = None
    """None for OTHERWISE, which takes every row that has a class."""
    threshold: float = 0.0


@dataclass(frozen=True)
class RuleSet:
    """A model, and the strategy that acts on it.

    The first match in `rules` gives the class, or else `points` does. Otherwise a row has none.
    The first match in `policy` gives the action, or else the matching rule, or else `cutoffs`.
    Rows that `policy` takes are in no counts but its own.
    """

    target: str
    classes: tuple[Label, ...]
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...]
    ordered: bool = False
    """Whether the rules overlap intentionally. It does not affect predictions."""
    positive: Label | None = None
    comments: tuple[str, ...] = ()
    as_trained: bool = False
    """Whether this is the learner's unedited output, so retraining discards no manual edits."""
    stale_counts: bool = field(default=False, compare=False)
    """Whether loading dropped counts that an edit to the file had invalidated."""
    source: str = field(default="<rules>", compare=False)
    """The file name, for error messages."""
    points: PointModel | None = None
    """If present, it gives the probabilities of every row, also where `rules` give the class."""
    policy: tuple[PolicyRule, ...] = ()
    cutoffs: tuple[Cutoff, ...] = ()
    """The first that a row meets gives its action."""
    is_smoothed: bool = True
    """Whether the probabilities of class rules add a pseudo-row to their counts."""
    reason_texts: tuple[tuple[str, str], ...] = ()
    """The wording of reason codes, by column name."""
    training: TrainingRecord | None = field(default=None, compare=False)
    baseline: Baseline | None = field(default=None, compare=False)
    cell_columns: Mapping[str, str] | None = field(default=None, compare=False)
    """If `source` is a workbook, the letters of the sheet column that tests each input."""
    lists: NamedLists = field(default_factory=NamedLists, compare=False)
    """The LIST lines that were parsed. Conditions hold the values, so only writers read this."""

    @cached_property
    def all_rules(self) -> tuple[AnyRule, ...]:
        """The policy, class and point rules, in the order of the file."""
        return (*self.policy, *self.rules, *(self.points.rules if self.points else ()))

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """The distinct actions, in the order of the file."""
        actions = (
            part.action for parts in (self.policy, self.rules, self.cutoffs) for part in parts
        )
        return tuple(dict.fromkeys(action for action in actions if action is not None))

    @cached_property
    def column(self) -> dict[str, Column]:
        return {column.name: column for column in (*self.columns, *self.inputs)}

    @cached_property
    def tests(self) -> dict[str, list[ValueSet]]:
        """The distinct value sets tested, by column name. A tree's rules share most of them."""
        tests: dict[str, list[ValueSet]] = {}
        conditions = (condition for rule in self.all_rules for condition in rule.conditions)
        for name, values in dict.fromkeys(conditions):
            tests.setdefault(name, []).append(values)
        return tests

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        """The columns that at least one rule tests. A row to score must have them.

        One that only the policy tests neither imputes nor abstains, so a policy changes no class.
        """
        columns = tuple(column for column in self.columns if column.name in self.tests)
        if not self.policy:
            return columns
        model_rules = self.all_rules[len(self.policy) :]
        names = {name for rule in model_rules for name, _ in rule.conditions}
        return tuple(column if column.name in names else column.unintercepted for column in columns)

    @cached_property
    def guards(self) -> tuple[Condition, ...]:
        """One condition per input that abstains. A row that satisfies any of them has no class."""
        return tuple(
            Condition(column.name, column.abstained_values)
            for column in self.inputs
            if column.abstains
        )

    @cached_property
    def probabilities(self) -> tuple[tuple[float, ...], ...] | None:
        """The class probabilities per rule. None if a rule has no counts, or all counts are 0.

        Also None for a point model, whose probabilities follow from the scores.
        """
        rule_counts = [rule.counts for rule in self.rules if rule.counts is not None]
        class_totals = [sum(counts) for counts in zip(*rule_counts, strict=True)]
        if self.points or len(rule_counts) < len(self.rules) or not sum(class_totals):
            return None
        row_count = sum(class_totals)
        priors = [total / row_count for total in class_totals]
        return tuple(
            compute_class_probabilities(counts, priors)
            if self.is_smoothed or not any(counts)
            else _normalize_weights(counts)
            for counts in rule_counts
        )

    @property
    def has_probabilities(self) -> bool:
        return self.points is not None or self.probabilities is not None

    @cached_property
    def positive_index(self) -> int:
        assert self.positive is not None
        return self.classes.index(self.positive)

    def map_conditions(
        self,
        convert_model: Callable[[Condition], Condition],
        convert_policy: Callable[[Condition], Condition] | None = None,
    ) -> RuleSet:
        """Convert each condition of the class and point rules and, if requested, of the policy."""

        def convert_rules[R: (Rule, PolicyRule, PointRule)](
            rules: tuple[R, ...], convert: Callable[[Condition], Condition] = convert_model
        ) -> tuple[R, ...]:
            return tuple(
                replace(rule, conditions=tuple(map(convert, rule.conditions))) for rule in rules
            )

        if points := self.points:
            groups = (replace(group, rules=convert_rules(group.rules)) for group in points.groups)
            points = replace(points, groups=tuple(groups))
        policy = convert_rules(self.policy, convert_policy) if convert_policy else self.policy
        return replace(self, rules=convert_rules(self.rules), points=points, policy=policy)

    def choose_class_index(self, scores: Sequence[int]) -> int:
        """Return the index of the class that `points` predicts for a row with `scores`."""
        assert self.points is not None
        if (cutoff := self.points.class_cutoff) is not None:
            return self.positive_index if scores[0] < cutoff else 1 - self.positive_index
        totals = [sum(pair) for pair in zip(scores, self.points.class_offsets, strict=True)]
        return totals.index(max(totals))

    @cached_property
    def margin_pairs(self) -> tuple[tuple[int, int], ...]:
        """With a score per class, each other class's index paired with the positive class's.

        The margin is the largest difference of such a pair of scores. It is low for the positive
        class, as a single score is, so cut-offs test it in place of that score.
        """
        if self.points is None or self.points.score_count == 1 or self.positive is None:
            return ()
        positive_index, indexes = self.positive_index, range(len(self.classes))
        return tuple((index, positive_index) for index in indexes if index != positive_index)

    def compute_cutoff_score(self, scores: Sequence[int]) -> int:
        """Return what cut-offs test: the single score, or else the margin of `margin_pairs`."""
        margins = (scores[other] - scores[positive] for other, positive in self.margin_pairs)
        return max(margins, default=scores[0])

    def convert_scores(self, scores: Sequence[int]) -> tuple[float, ...]:
        """Return the class probabilities of a row with `scores`."""
        assert self.points is not None
        probabilities = _normalize_weights(self.points.scale.compute_weights(scores))
        is_reversed = len(scores) == 1 and self.positive_index == 0
        return probabilities[::-1] if is_reversed else probabilities

    @property
    def condition_count(self) -> int:
        """The model size. A threshold or category set counts 1, so a bounded interval counts 2."""
        return sum(
            count_conditions(self.column[name], values)
            for rule in self.all_rules
            for name, values in rule.conditions
        )

    def where(self, rule: AnyRule, column_name: str | None = None) -> str:
        """Return the prefix for a message about `rule`: the source, line number and rule id.

        In a workbook, it has the cell of the condition on `column_name` in place of the line.
        Released templates can call this method, so its name is fixed.
        """
        return f"{self.format_location(rule.line, column_name)}: {rule.id}"

    def format_location(self, line: int | None, column_name: str | None = None) -> str:
        if self.cell_columns is not None and line:
            letters = "A" if column_name is None else self.cell_columns.get(column_name, "A")
            return f"{self.source}, sheet Rules, cell {letters}{line}"
        return f"{self.source}:{line}" if line else self.source


def _normalize_weights(weights: Sequence[float]) -> tuple[float, ...]:
    total = sum(weights)
    return tuple(weight / total for weight in weights)


def compute_class_probabilities(
    counts: Sequence[float], priors: Sequence[float]
) -> tuple[float, ...]:
    """Normalize `counts`, smoothed with one pseudo-row that is distributed as `priors`."""
    total = sum(counts) + 1
    return tuple((count + prior) / total for count, prior in zip(counts, priors, strict=True))


def count_conditions(column: Column, values: ValueSet) -> int:
    if not isinstance(values, Ranges):
        level_bounds = column.find_level_bounds(values) if column.is_ordinal else None
        return 2 if level_bounds and None not in level_bounds else 1
    # A single value has two cuts, and a list of such values is one condition.
    cut_counts = [*Counter(number for number, _ in column.exclude_codes(values).cuts).values()]
    return max(1, cut_counts.count(1) + (2 in cut_counts) + bool(column.find_codes(values)))


def resolve_class(name: object, classes: Sequence[Label], flag: str) -> Label:
    """Return the class that equals `name`, or whose text does. An error names the option `flag`."""
    for label in classes:
        if isinstance(label, bool):
            is_same_text = str(name).lower() == str(label).lower()
        else:
            is_same_text = str(name) == str(label)
        if name == label or is_same_text:
            return label
    hint = suggest_names(str(name), map(str, classes))
    raise Id3genError(f"{flag}: there is no class {name!r}. {hint}")
