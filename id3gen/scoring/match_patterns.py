"""Row counts by the matching rule of every point group, from which any points can be scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.ruleset import Label, PointModel


@dataclass(frozen=True, eq=False)
class MatchPatterns:
    """Each array has an element per distinct pattern. An index of -1 is no match, or no label."""

    classes: tuple[Label, ...]
    label_codes: NDArray[np.int32]
    rule_indexes: NDArray[np.int32]
    policy_indexes: NDArray[np.int32]
    is_abstained: NDArray[np.bool_]
    group_matches: list[NDArray[Any]]
    """Per point group, an index into its rules."""
    row_counts: NDArray[np.float64]

    def take_patterns(self, indexes: NDArray[np.intp]) -> MatchPatterns:
        return MatchPatterns(
            self.classes,
            self.label_codes[indexes],
            self.rule_indexes[indexes],
            self.policy_indexes[indexes],
            self.is_abstained[indexes],
            [matches[indexes] for matches in self.group_matches],
            self.row_counts[indexes],
        )

    def compute_scores(self, model: PointModel) -> NDArray[np.int64]:
        """Return [score, pattern] under `model`, which has the conditions that were counted."""
        scores = np.full((model.score_count, len(self.row_counts)), model.scale.base)
        no_points = (0,) * model.score_count
        for group, indexes in zip(model.groups, self.group_matches, strict=True):
            scores += np.array([*(rule.points for rule in group.rules), no_points]).T[:, indexes]
        return scores
