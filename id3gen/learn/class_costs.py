"""Choose a rule's class from its counts. Misclassification costs affect only this step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.learn.column_profile import Counts
from id3gen.learn.objective import Objective
from id3gen.learn.thresholds import Float64Array
from id3gen.rules.ruleset import Label, resolve_class


def build_cost_matrix(costs: Mapping[Any, Any], classes: Sequence[Label]) -> Float64Array:
    """Return the costs as [actual class, predicted class].

    A key of `costs` is an actual class or a pair of classes: a tuple, or `actual:predicted`.
    """
    cost_matrix = 1.0 - np.eye(len(classes))
    indexes_by_key = {key: _parse_cost_key(key, classes) for key in costs}
    for key in sorted(costs, key=lambda key: len(indexes_by_key[key])):
        try:
            cost = float(costs[key])
        except TypeError, ValueError:
            cost = math.nan
        if not 0 <= cost < math.inf:
            raise Id3genError(f"--cost takes a number of at least 0, not {costs[key]!r}.")
        actual_index, *predicted_indexes = indexes_by_key[key]
        is_other_class = np.arange(len(classes)) != actual_index
        cost_matrix[actual_index, predicted_indexes or is_other_class] = cost
    return cost_matrix


def choose_classes(counts: Counts, objective: Objective, cost_matrix: Float64Array) -> list[int]:
    """Return, per rule of the [rule, class] `counts`, the first class of least expected cost."""
    expected_costs = objective.compute_probabilities(counts) * objective.class_weights @ cost_matrix
    if objective.is_balanced:
        expected_costs[:, objective.class_totals == 0] = np.inf
    is_cheapest = expected_costs <= expected_costs.min(axis=1, keepdims=True) * (1 + 1e-12)
    return list(is_cheapest.argmax(axis=1).tolist())


def _parse_cost_key(key: Any, classes: Sequence[Label]) -> list[int]:
    names = list(key) if isinstance(key, tuple) else [key]
    if isinstance(key, str) and key not in map(str, classes):
        names = key.split(":", 1)
    return [classes.index(resolve_class(name, classes, "--cost")) for name in names]
