"""How strongly the search for point rules penalizes conditions and large weights."""

import math
from typing import NamedTuple

from id3gen.learn.logistic_fit import RIDGE

_SOFT_LABEL_RATE = 0.18
_SCORECARD_SOFT_LABEL_RATE = 0.12
_SELECTION_FACTOR = 0.35
"""A condition must gain this part of what the best of all tests gains by chance."""
_THRESHOLD_SELECTION_BIAS = 1.0
_MIN_HARD_LABEL_PENALTY = 1.25
_MAX_HARD_LABEL_RIDGE = 25.0
_MIN_RIDGE = 0.1
_EXACT_LABEL_PENALTY = 2.0
_EXACT_LABEL_RIDGE = 0.02
"""On exact labels, a strong ridge would reward a rule that nearly duplicates another."""
_MIN_LOSS_FRACTION = 0.0003
"""A condition must remove this fraction of the loss, so that more rows do not mean more rules."""
_MIN_SCORECARD_LOSS_FRACTION = 0.0004
_MAX_PENALTY = 1e100


class Penalties(NamedTuple):
    condition: float
    ridge: float


class PenaltySchedule(NamedTuple):
    """The penalties fall with the remaining loss."""

    simplicity: float
    is_scorecard: bool
    column_count: int
    class_count: int
    soft_label_entropy: float | None
    """The lowest possible loss on the teacher's labels. None for the table's own labels."""
    has_exact_labels: bool
    """Whether the teacher found that the table's own labels have no noise."""

    def compute_penalties(self, loss: float, baseline_loss: float, size: float) -> Penalties:
        """Return the penalties for a model that has `size` conditions and this training `loss`."""
        if self.has_exact_labels:
            penalty, ridge = _EXACT_LABEL_PENALTY, _EXACT_LABEL_RIDGE
        elif self.soft_label_entropy is None:
            # The training loss alone would lower the penalties as a model overfits.
            noise = min(1.0, (loss + self.class_count * size) / baseline_loss)
            selection_gain = math.log(self.column_count + 1) + _THRESHOLD_SELECTION_BIAS
            chance_gain = _SELECTION_FACTOR * selection_gain + (self.class_count - 2) / 2
            penalty = max(_MIN_HARD_LABEL_PENALTY, chance_gain * noise**0.25)
            ridge = max(_MIN_RIDGE, _MAX_HARD_LABEL_RIDGE * noise**3)
        else:
            rate = _SCORECARD_SOFT_LABEL_RATE if self.is_scorecard else _SOFT_LABEL_RATE
            penalty = rate * max(loss - self.soft_label_entropy, 1.0) ** 0.25
            ridge = RIDGE
        fraction = _MIN_SCORECARD_LOSS_FRACTION if self.is_scorecard else _MIN_LOSS_FRACTION
        return Penalties(min(self.simplicity * max(penalty, fraction * loss), _MAX_PENALTY), ridge)
