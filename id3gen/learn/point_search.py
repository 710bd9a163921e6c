"""Search for the additive model with the lowest log loss + penalty x size.

Each round proposes candidate rules, and then adds, deletes and swaps rules among them. A quadratic
approximation of the loss ranks those moves, and a fit of all weights confirms each one.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from id3gen.learn.logistic_fit import (
    Design,
    Targets,
    compute_gradient,
    compute_hessians,
    evaluate_weights,
    fit_weights,
    satisfies_constraints,
    sum_matches,
)
from id3gen.learn.point_candidates import CandidateSearch
from id3gen.learn.point_penalty import PenaltySchedule
from id3gen.learn.point_rules import INTERCEPT, RulePath, RuleSpace
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import ResidualCounter

_MAX_ROUND_COUNT = 40
_MIN_ADDITIONS = 3
_GROWTH_FRACTION = 0.4
"""A round adds at most this fraction of the rules, since each addition outdates its candidates."""
_MIN_WEIGHT_FRACTION = 0.1
"""Under --min-rows, a candidate needs this part of that fraction of the absolute residuals."""
# These are fractions of the penalty per condition.
_MIN_MOVE_GAIN = 0.02
_MIN_ROUND_GAIN_PER_RULE = 0.04
_REVISION_GAIN_PER_RULE = 0.2
"""After a round that gains less, variants of all rules are proposed, not only of the new ones."""
_FIT_TOLERANCE = 0.25
_MAX_PREDICTION_ERROR = 0.05
"""As a fraction of the predicted gain."""


class SearchResult(NamedTuple):
    paths: list[RulePath]
    """The first is the intercept."""
    weights: Float64Array
    ridge: float
    penalty: float
    """Per condition, in the last round."""


class _Move(NamedTuple):
    gain: float
    """The predicted reduction of the cost."""
    removed: int
    """The index of a rule in the pool, or 0 for none, since the intercept is never moved."""
    added: int


def search_point_rules(
    counter: ResidualCounter,
    space: RuleSpace,
    schedule: PenaltySchedule,
    is_sample: bool,
    report_fraction: Callable[[float], None],
) -> SearchResult:
    """Return the best model found for `counter`, which may hold a sample of the table."""
    paths = [INTERCEPT]
    matches, counts = counter.count_match_patterns(paths)
    targets = Targets.from_class_counts(counts, space.output_classes)
    fit = fit_weights(matches, targets, np.zeros((1, len(space.output_classes))))
    weights, loss = fit.weights, fit.loss
    min_row_fraction = space.min_row_count / space.objective.class_totals.sum()
    if is_sample:
        # A margin of two standard errors keeps most rules above the limit in the whole table too.
        min_row_fraction += 2 * math.sqrt(min_row_fraction / counts.sum())
    removal_errors: dict[RulePath, float] = {}
    penalty, ridge = 0.0, targets.ridge
    revised: list[RulePath] = []
    is_revising_all = False
    for round_index in range(_MAX_ROUND_COUNT if space.layout.columns else 0):
        report_fraction(1 - 0.85**round_index)
        size = sum(map(space.compute_size, paths))
        penalty, ridge = schedule.compute_penalties(loss, fit.loss, size)
        min_weight_fraction = _MIN_WEIGHT_FRACTION * min_row_fraction
        search = CandidateSearch(counter, space, paths, weights, penalty, min_weight_fraction)
        pool = list(
            dict.fromkeys([*paths, *filter(space.is_rule_allowed, search.propose_rules(revised))])
        )
        matches, counts = counter.count_match_patterns(pool)
        targets = Targets.from_class_counts(counts, space.output_classes, ridge)
        if schedule.soft_label_entropy is None:  # The ridge has changed.
            constraints = space.build_constraints(paths)
            weights = fit_weights(matches[: len(paths)], targets, weights, constraints).weights
        selection = _Selection(space, pool, matches, targets, weights, penalty, removal_errors)
        selection.exclude_rare_rules(min_row_fraction)
        gain = selection.apply_moves(max(_MIN_ADDITIONS, int(_GROWTH_FRACTION * len(paths))))
        previous_paths, paths = paths, [pool[index] for index in selection.selected]
        weights, loss = selection.fit.weights, selection.fit.loss
        is_stalled = gain <= _MIN_ROUND_GAIN_PER_RULE * penalty * len(paths)
        if is_stalled and is_revising_all:
            break
        is_revising_all = is_stalled or gain < _REVISION_GAIN_PER_RULE * penalty * len(paths)
        revised = [path for path in paths[1:] if is_revising_all or path not in previous_paths]
    return SearchResult(paths, weights, ridge, penalty)


class _Selection:
    """A subset of a pool of rules, which starts with the rules that have `weights`."""

    def __init__(
        self,
        space: RuleSpace,
        pool: Sequence[RulePath],
        matches: Design,
        targets: Targets,
        weights: Float64Array,
        penalty: float,
        removal_errors: dict[RulePath, float],
    ) -> None:
        self._space, self._pool, self._matches, self._targets = space, pool, matches, targets
        self._penalty = penalty
        self._penalties = np.array([space.compute_penalty(path, penalty) for path in pool])
        self._removal_errors = removal_errors
        self.selected = list(range(len(weights)))
        self.fit = evaluate_weights(matches[: len(weights)], targets, weights)
        self._gradient = self._compute_gradient()
        self._hessians = compute_hessians(matches, targets, self.fit.probabilities)
        self._addition_errors = np.zeros(len(pool))
        self._is_rejected = np.zeros((len(pool), len(pool)), np.bool_)
        keys = [row.tobytes() for row in np.packbits(matches ^ matches[:, :1], axis=1)]
        self._split_ids = np.array([keys.index(key) for key in keys])

    def exclude_rare_rules(self, min_row_fraction: float) -> None:
        if min_row_fraction and not self._space.is_scorecard:
            totals = self._targets.totals
            row_counts = sum_matches(self._matches, totals[None])[:, 0]
            self._addition_errors[row_counts < min_row_fraction * totals.sum() - 1e-6] = np.inf

    def apply_moves(self, max_addition_count: int) -> float:
        """Apply moves while they reduce the cost, and return the total reduction."""
        max_rule_count = len(self.selected) + max_addition_count
        total_gain = 0.0
        while True:
            can_add = len(self.selected) < min(max_rule_count, self._space.max_rule_count)
            move = self._find_best_move(can_add)
            if move.gain <= _MIN_MOVE_GAIN * self._penalty:
                return total_gain
            total_gain += self._try_move(move)

    def _find_best_move(self, can_add: bool) -> _Move:
        """Treat the outputs as independent, and let all weights adapt to each move."""
        selected, hessians = self.selected, self._hessians
        cross = hessians[:, selected]
        inverses = np.linalg.inv(cross[:, :, selected])
        projections = inverses @ cross  # [output, selected rule, rule of the pool]
        gradient = self._gradient.T
        slopes = np.einsum("ks,ksp->kp", gradient[:, selected], projections) - gradient
        curvatures = np.einsum("kpp->kp", hessians) - (cross * projections).sum(axis=1)
        weights, variances = (
            self.fit.weights.T[..., None],
            np.einsum("kss->ks", inverses)[..., None],
        )
        removal_losses = (weights**2 / variances).sum(axis=0) / 2
        # Row 0 stands for no removal.
        ratios = projections / variances
        ratios[:, 0] = removal_losses[0] = 0
        slopes = slopes[:, None] + ratios * weights
        curvatures = np.maximum(curvatures[:, None] + ratios * projections, self._targets.ridge)
        gains = (slopes**2 / curvatures).sum(axis=0) / 2 - self._penalties - self._addition_errors
        is_duplicate = self._split_ids == self._split_ids[selected][:, None]
        is_duplicate_after = is_duplicate.sum(axis=0) > is_duplicate
        is_duplicate_after[0] = is_duplicate.any(axis=0) | (not can_add)
        gains[is_duplicate_after] = -np.inf
        gains[:, selected] = -np.inf
        gains[1:, 0] = 0
        errors = [self._removal_errors.get(self._pool[index], 0.0) for index in selected]
        gains += (self._penalties[selected] - errors)[:, None] - removal_losses
        gains[self._is_rejected[selected]] = -np.inf
        index, added = divmod(int(gains.round(6).argmax()), len(self._pool))
        return _Move(float(gains[index, added]), selected[index], added)

    def _try_move(self, move: _Move) -> float:
        """Apply `move` if it reduces the cost, and return the reduction."""
        self._is_rejected[move.removed, move.added] = True
        selected = [index for index in self.selected if not index or index != move.removed]
        selected += [move.added] if move.added else []
        paths = [self._pool[index] for index in selected]
        if not self._space.is_model_allowed(paths):
            return 0.0
        design, weights = self._matches[selected], self._predict_weights(selected)
        constraints, tolerance = (
            self._space.build_constraints(paths),
            _FIT_TOLERANCE * self._penalty,
        )
        max_loss = self.fit.loss + self._penalties[move.removed] - self._penalties[move.added]
        fit = None
        if len(self._hessians) == 1 and satisfies_constraints(weights, constraints):
            fit = evaluate_weights(design, self._targets, weights)
        # If the approximation predicted the loss, its weights are as good as fitted.
        if (
            fit is None
            or abs(max_loss - fit.loss - move.gain) > tolerance + _MAX_PREDICTION_ERROR * move.gain
        ):
            fit = fit_weights(design, self._targets, weights, constraints, tolerance)
        gain = max_loss - fit.loss
        if gain > _MIN_MOVE_GAIN * self._penalty:
            self.selected, self.fit = selected, fit
            self._gradient = self._compute_gradient()
            return gain
        # The approximation is poor for a rule that makes its rows nearly certain.
        if move.removed:
            path = self._pool[move.removed]
            self._removal_errors[path] = self._removal_errors.get(path, 0.0) + move.gain - gain
        else:
            self._addition_errors[move.added] += move.gain - gain
        return 0.0

    def _compute_gradient(self) -> Float64Array:
        """Return the loss's gradient in the weights of the whole pool."""
        gradient = compute_gradient(self._matches, self._targets, self.fit.probabilities)
        gradient[self.selected] += self._targets.build_ridges(len(self.selected)) * self.fit.weights
        return gradient

    def _predict_weights(self, selected: list[int]) -> Float64Array:
        """Return the weights of `selected` that best reproduce the current model's outputs."""
        hessians = self._hessians[:, selected]
        products = hessians[:, :, self.selected] @ self.fit.weights.T[..., None]
        if len(hessians) == 1:
            products -= self._gradient.T[:, selected, None]
        return np.linalg.solve(hessians[:, :, selected], products)[..., 0].T
