"""What a rule file records about its training rows. No prediction or fingerprint depends on it."""

import math
from dataclasses import dataclass

from id3gen.rules.value_sets import Category

type OptionValue = str | bool | int | float | list[OptionValue] | dict[str, OptionValue]


@dataclass(frozen=True)
class TrainingRecord:
    mode: str
    """One of tree, compact, classic, boost, scorecard and bag."""
    row_count: int
    data_hash: str
    """A hexadecimal SHA-256 prefix of the table's content."""
    fingerprint: str
    """The fingerprint as trained. Any other means that the rules have changed since."""
    options: tuple[tuple[str, OptionValue], ...] = ()
    """The library keywords that differ from their defaults."""
    metrics_basis: str | None = None
    """The rows that `metrics` were measured on, such as "held-out rows"."""
    metrics: tuple[tuple[str, float], ...] = ()

    def has_size_before_holdout(self, row_count: float) -> bool:
        """The tolerance allows for a split that keeps classes, groups or dates together."""
        fraction = dict(self.options).get("holdout")
        return isinstance(fraction, float) and math.isclose(
            self.row_count, (1 - fraction) * row_count, rel_tol=0.02
        )


@dataclass(frozen=True)
class Distribution:
    """Row counts of one variable, in a few bins."""

    rows: tuple[float, ...]
    """One count more than `cuts` or `categories`. The last is for the top range or all others."""
    cuts: tuple[float, ...] = ()
    """For numbers, day numbers and scores. A value that equals a cut is in the bin above it."""
    categories: tuple[Category, ...] = ()
    missing: float = 0.0


@dataclass(frozen=True)
class Baseline:
    """The distributions that `monitor` compares with. The rules' own counts complete them."""

    columns: tuple[tuple[str, Distribution], ...] = ()
    score: Distribution | None = None
    """Only for a point model with two classes."""
    actions: Distribution | None = None
    """Its categories are the actions. The last count is for the rows with no action."""
