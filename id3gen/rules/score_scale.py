"""The scale that converts a point model's integer scores to probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
lazy from fractions import Fraction

MAX_SCORE = 2**53 - 1
"""The limit on the magnitude of any partial sum of points, so that 64-bit floats hold it too."""
MAX_INT32 = 2**31 - 1


@dataclass(frozen=True)
class Calibration:
    """The odds and slope that were measured on a table, which replace the nominal ones."""

    odds: tuple[float, ...]
    """The odds at the base score, one per score."""
    points_to_double: float


@dataclass(frozen=True)
class ScoreScale:
    """Each score gives its class the weight `odds * 2 ** ((score - base) / points_to_double)`.

    Two classes have one score, for the negative class, and the positive class has the weight 1.
    More classes have a score each. A class's probability is its fraction of the total weight.
    """

    base: int = 600
    """The score that every row starts with."""
    odds: float = 20.0
    points_to_double: float = 20.0
    calibration: Calibration | None = None
    total: int | None = None
    """Set by `from_total`. Without a calibration, it replaces the formula above: each weight is the
    score, clamped at 0. With two classes, the positive class has the remainder of `total`."""

    @staticmethod
    def from_total(total: int, calibration: Calibration | None = None) -> ScoreScale:
        """Return a linear scale, whose scores are probabilities multiplied by `total`.

        `odds` and `points_to_double` are its tangent at even odds, where a calibration starts.
        """
        return ScoreScale(0, math.exp(-2), total * math.log(2) / 4, calibration, total)

    @property
    def linear_total(self) -> int | None:
        """`total` if the probabilities are linear in the scores, and None if they are logistic."""
        return None if self.calibration else self.total

    @property
    def slope(self) -> float:
        """The change of the natural log-odds per point."""
        return math.log(2) / (self.calibration or self).points_to_double

    def get_base_odds(self, score_count: int) -> tuple[float, ...]:
        return self.calibration.odds if self.calibration else (self.odds,) * score_count

    def compute_weights(self, scores: Sequence[int]) -> Sequence[float]:
        """Return a weight per score. For a single score, the positive class's weight follows."""
        if (total := self.linear_total) is not None:
            if len(scores) == 1:
                weight = min(max(scores[0], 0), total)
                return [weight, total - weight]
            return [max(score, 0) for score in scores] if max(scores) > 0 else [1] * len(scores)
        log_weights = [
            math.log(odds) + (score - self.base) * self.slope
            for score, odds in zip(scores, self.get_base_odds(len(scores)), strict=True)
        ] + [0.0] * (len(scores) == 1)
        largest = max(log_weights)
        return [math.exp(log_weight - largest) for log_weight in log_weights]

    def find_score_cutoff(self, probability: float) -> int:
        """Return the score below which the positive class of two has at least `probability`."""
        if self.linear_total is not None and probability > 0:
            return math.floor((1 - Fraction(str(probability))) * self.linear_total) + 1
        if not 0 < probability < 1:
            return MAX_SCORE if probability <= 0 else -MAX_SCORE
        [odds] = self.get_base_odds(1)
        offset = math.log((1 - probability) / probability / odds) / self.slope
        # Rounding keeps a score that is exactly at `probability` below the cut-off.
        return max(-MAX_SCORE, min(self.base + math.floor(round(offset, 9)) + 1, MAX_SCORE))
