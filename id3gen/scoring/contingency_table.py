"""Row counts by outcome and actual class, from which every metric is computed."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from id3gen.rules.outcomes import Outcome
from id3gen.rules.ruleset import Label
lazy from id3gen.scoring.match_patterns import MatchPatterns

MISSING_GROUP = "(missing)"
POOLED_GROUP = "(other values)"
"""The group of the values that are too rare to list, or identifying."""

type _OptionalPatterns = MatchPatterns | None
"""`dataclass` evaluates annotations, but not an alias's value, so NumPy is not imported."""


@dataclass(frozen=True)
class CountOptions:
    """What to count besides outcomes. All but `weight` and `by` apply to a single rule set."""

    weight: str | None = None
    by: str | None = None
    """The column whose values, or months, divide the rows into groups."""
    amount: str | None = None
    """The column to sum in `ContingencyTable.amounts`."""
    positive: Label | None = None
    """The class of `ContingencyTable.probability_bins`, in place of the rule set's own."""
    counts_matches: bool = True
    """Whether to fill `ContingencyTable.match_counts`."""
    counts_inputs: bool = False
    """Whether `match_counts` also has the bins of each input, after the positions of the rules."""
    collects_patterns: bool = False
    """Whether to fill `ContingencyTable.patterns`, if the rule set has points."""


class OutcomeKey(NamedTuple):
    outcomes: tuple[Outcome, ...]
    """One per rule set.

    With a score per class, nearly every row has its own scores. They are replaced by scores that
    give the same class and margin, and `ContingencyTable.probability_bins` has the probabilities.
    """
    actual: Label | None
    """The actual class, in the type of the rule sets' classes. None for an unlabeled row."""
    group: str | None = None
    """None unless the rows are counted by a column."""


class MatchKey(NamedTuple):
    position: int
    """An index into `RuleSet.all_rules`."""
    actual: Label | None
    has_policy_match: bool
    group: str | None = None


class ProbabilityBin(NamedTuple):
    """Labeled rows that have nearly the same probability of an event.

    The event is that the actual class is the positive class or, if there is none, the predicted.
    """

    probability: float
    """The center of the bin."""
    is_event: bool
    row_count: float
    probability_sum: float
    log_likelihood: float
    """The sum of the logarithms of the actual class's probability."""
    group: str | None = None


@dataclass(frozen=True)
class ContingencyTable:
    counts: Mapping[OutcomeKey, float]
    """Row counts, or sums of weights."""
    messages: tuple[str, ...] = ()
    """Summary messages about how the input table was read and scored."""
    groups: tuple[str, ...] = ()
    """The values of `OutcomeKey.group`, ascending, and then those for rare and missing values."""
    amounts: Mapping[OutcomeKey, float] | None = None
    """The weighted sums of the amount column."""
    match_counts: Mapping[MatchKey, float] = field(default_factory=dict)
    """For a point rule, the rows whose first match in its group it is.

    For a policy rule or one of the `list_leading_rules`, all rows that meet its conditions.
    """
    probability_bins: tuple[ProbabilityBin, ...] = ()
    """Only for a point model with a score per class."""
    patterns: _OptionalPatterns = None

    def split_by_group(self) -> dict[str, ContingencyTable]:
        """Return a table for each of `groups`, without amounts or patterns."""
        counts: dict[str | None, dict[OutcomeKey, float]] = defaultdict(dict)
        match_counts: dict[str | None, dict[MatchKey, float]] = defaultdict(dict)
        bins: dict[str | None, list[ProbabilityBin]] = defaultdict(list)
        for key, count in self.counts.items():
            counts[key.group][key] = count
        for match_key, count in self.match_counts.items():
            match_counts[match_key.group][match_key] = count
        for probability_bin in self.probability_bins:
            bins[probability_bin.group].append(probability_bin)
        return {
            group: ContingencyTable(
                counts[group], match_counts=match_counts[group], probability_bins=tuple(bins[group])
            )
            for group in self.groups
        }
