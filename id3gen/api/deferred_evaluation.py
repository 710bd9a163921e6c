"""Held-out metrics that are computed only if a report needs them."""

from collections.abc import Callable
from dataclasses import dataclass

from id3gen.evaluation.result import Evaluation
lazy from id3gen.learn.grower import ignore_progress

type _Progress = Callable[[str, float], None]
"""`ProgressCallback`, whose module would load NumPy whenever a rule file is opened."""


@dataclass(eq=False)
class DeferredEvaluation:
    cross_validate: Callable[[_Progress], Evaluation]
    result: Evaluation | None = None
    """None until `compute_result` has returned."""

    def compute_result(self, progress: _Progress | None = None) -> Evaluation:
        if self.result is None:
            self.result = self.cross_validate(progress or ignore_progress)
        return self.result
