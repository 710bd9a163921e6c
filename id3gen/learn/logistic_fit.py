"""Ridge-penalized logistic regression on class counts, by Newton's method.

Two classes have one output, which is the log-odds of one against the other. More classes have an
output each. Weights are [feature, output].
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import map_parallel
from id3gen.learn.thresholds import Float64Array

RIDGE = 0.3
ZERO_INDEX = -1
"""In an `OrderConstraint`, the constant 0."""

_BLOCK_CELLS = 2**16
"""A design is converted to floats in blocks of about this size, which fit the CPU's cache."""
_MIN_BLOCK_LENGTH = 512
_MIN_PARALLEL_CELLS = 2**20
_CHUNK_LENGTH = 2**16
_MAX_EXPONENT = 700.0
_MAX_NEWTON_STEPS = 50
_MAX_STEP_HALVINGS = 30
_MAX_CONJUGATE_GRADIENT_STEPS = 12
_CONJUGATE_GRADIENT_TOLERANCE = 0.01

type Design = NDArray[Any]
"""[feature, pattern], of booleans or floats. A pattern stands for rows with equal features."""
type _LinearMap = Callable[[Float64Array], Float64Array]


class OrderConstraint(NamedTuple):
    """The weight at the flat index `lower` must not exceed that at `upper`."""

    lower: int
    upper: int


class Targets(NamedTuple):
    counts: Float64Array
    """[output, pattern]: the rows of each output's class, which may be fractional."""
    totals: Float64Array
    """[pattern]: the rows of all classes."""
    offset: float = 0.0
    """A constant that is added to every output."""
    ridge: float = RIDGE
    """The loss includes this / 2 x each squared weight, which keeps separable classes finite."""

    def build_ridges(self, feature_count: int) -> Float64Array:
        """Return [feature, 1] ridges. That of the first, the intercept, is at most `RIDGE`."""
        ridges = np.full((feature_count, 1), self.ridge)
        ridges[:1] = min(self.ridge, RIDGE)
        return ridges

    @staticmethod
    def from_class_counts(
        counts: Float64Array, output_classes: Sequence[int], ridge: float = RIDGE
    ) -> Targets:
        """Convert [pattern, class] `counts`. `output_classes` has each output's class index."""
        return Targets(
            np.ascontiguousarray(counts.T[output_classes]), counts.sum(axis=1), ridge=ridge
        )


@dataclass(frozen=True, eq=False)
class Fit:
    weights: Float64Array
    probabilities: Float64Array
    """[output, pattern]."""
    loss: float
    """The log loss summed over the rows, plus the ridge penalty."""


def fit_weights(
    design: Design,
    targets: Targets,
    initial_weights: Float64Array,
    constraints: Sequence[OrderConstraint] = (),
    tolerance: float = 0.01,
) -> Fit:
    """Minimize the loss to within about `tolerance`.

    The weights of a violated constraint are tied and the fit is repeated, so the result satisfies
    `constraints` exactly.
    """
    fit = _minimize_loss(design, targets, initial_weights, _center_outputs, tolerance)
    tie_labels = np.arange(initial_weights.size + 1)
    lower, upper = np.array(constraints, np.intp).reshape(-1, 2).T
    while True:
        values = np.append(fit.weights, 0.0)
        violations = values[lower] - values[upper]
        if not (violations > 0).any():
            return fit
        for index in np.flatnonzero(violations >= violations.max() / 2):
            tie_labels[tie_labels == tie_labels[lower[index]]] = tie_labels[upper[index]]
        project = partial(_average_ties, tie_labels)
        fit = _minimize_loss(design, targets, fit.weights, project, tolerance)


def satisfies_constraints(weights: Float64Array, constraints: Sequence[OrderConstraint]) -> bool:
    values = np.append(weights, 0.0)
    return all(values[lower] <= values[upper] for lower, upper in constraints)


def evaluate_weights(design: Design, targets: Targets, weights: Float64Array) -> Fit:
    probabilities = np.empty_like(targets.counts)

    def compute_loss(patterns: slice) -> float:
        logits = multiply_design(design[:, patterns], weights) + targets.offset
        probabilities[:, patterns], log_normalizers = compute_probabilities(logits)
        counts = targets.counts[:, patterns]
        return float(targets.totals[patterns] @ log_normalizers - np.vdot(counts, logits))

    ridge_penalty = (targets.build_ridges(len(design)) * weights**2).sum() / 2
    loss = _sum_chunks(compute_loss, design) + ridge_penalty
    return Fit(weights, probabilities, float(loss))


def compute_probabilities(logits: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the probabilities of [output, pattern] `logits`, and their log normalizers."""
    if len(logits) == 1:
        reciprocals = 1 + np.exp(np.minimum(-logits, _MAX_EXPONENT))
        return 1 / reciprocals, np.maximum(logits[0], -_MAX_EXPONENT) + np.log(reciprocals[0])
    shifts = logits.max(axis=0)
    exponentials = np.exp(logits - shifts)
    sums = exponentials.sum(axis=0)
    return exponentials / sums, shifts + np.log(sums)


def predict_probabilities(logits: Float64Array) -> Float64Array:
    """Return the first result of `compute_probabilities`, without its costly logarithms."""
    if len(logits) > 1:
        return compute_probabilities(logits)[0]
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logits))


def compute_gradient(design: Design, targets: Targets, probabilities: Float64Array) -> Float64Array:
    """Return the [feature, output] gradient of the log loss, without the ridge penalty."""
    return sum_matches(design, probabilities * targets.totals - targets.counts)


def compute_hessians(design: Design, targets: Targets, probabilities: Float64Array) -> Float64Array:
    """Return the Hessian's diagonal blocks, as [output, feature, feature], with the ridge."""
    deviations = np.sqrt(targets.totals * probabilities * (1 - probabilities))

    def sum_products(chunk: slice) -> Float64Array:
        products = np.zeros((len(deviations), len(design), len(design)))
        for patterns, block in _iter_blocks(design, chunk):
            for output_index, deviation in enumerate(deviations[:, patterns]):
                scaled = block * deviation
                products[output_index] += scaled @ scaled.T
        return products

    return _sum_chunks(sum_products, design) + targets.build_ridges(len(design)) * np.eye(
        len(design)
    )


def sum_matches(design: Design, values: Float64Array) -> Float64Array:
    """Return the [feature, i] sums of [i, pattern] `values`, each multiplied by the feature."""

    def sum_values(chunk: slice) -> Float64Array:
        products = (block @ values[:, rows].T for rows, block in _iter_blocks(design, chunk))
        return sum(products, np.zeros((len(design), len(values))))

    return _sum_chunks(sum_values, design)


def multiply_design(design: Design, weights: Float64Array) -> Float64Array:
    """Return the [output, pattern] sums of `weights`, each multiplied by its feature."""
    product = np.empty((weights.shape[1], design.shape[1]))
    for patterns, block in _iter_blocks(design, slice(0, design.shape[1])):
        product[:, patterns] = weights.T @ block
    return product


def _minimize_loss(
    design: Design, targets: Targets, weights: Float64Array, project: _LinearMap, tolerance: float
) -> Fit:
    """Minimize the loss within the subspace onto which `project` maps weights."""
    fit = evaluate_weights(design, targets, project(weights))
    for _ in range(_MAX_NEWTON_STEPS):
        previous, step = fit, _solve_newton_step(design, targets, fit, project)
        for _ in range(_MAX_STEP_HALVINGS):
            fit = evaluate_weights(design, targets, project(previous.weights - step))
            if fit.loss <= previous.loss + tolerance / 100:
                break
            step /= 2
        # Convergence is quadratic, so the gain that a short step leaves shrinks with its length.
        remaining_fraction = np.clip(abs(step).max() ** 2, _CONJUGATE_GRADIENT_TOLERANCE, 1)
        if (previous.loss - fit.loss) * remaining_fraction < tolerance:
            break
    return fit


def _solve_newton_step(
    design: Design, targets: Targets, fit: Fit, project: _LinearMap
) -> Float64Array:
    """Solve by conjugate gradients, since the Hessian has (features x outputs) squared entries.

    Its diagonal blocks are the preconditioner, so one output without ties takes one iteration.
    """
    probabilities, ridges = fit.probabilities, targets.build_ridges(len(design))
    gradient = compute_gradient(design, targets, probabilities)
    hessians = compute_hessians(design, targets, probabilities)
    inverses = np.linalg.inv(hessians)

    def multiply_hessian(direction: Float64Array) -> Float64Array:
        if len(hessians) == 1:
            return hessians[0] @ direction
        product = ridges * direction
        for patterns, block in _iter_blocks(design, slice(0, design.shape[1])):
            changes = probabilities[:, patterns] * (direction.T @ block)
            changes -= probabilities[:, patterns] * changes.sum(axis=0)
            product += block @ (changes * targets.totals[patterns]).T
        return product

    step, residual = np.zeros_like(gradient), project(gradient + ridges * fit.weights)
    direction, previous_norm, min_norm = np.zeros_like(gradient), 1.0, 0.0
    for _ in range(_MAX_CONJUGATE_GRADIENT_STEPS):
        preconditioned = project(np.einsum("kij,jk->ik", inverses, residual))
        if (norm := float(np.vdot(residual, preconditioned))) <= max(min_norm, 1e-12):
            break
        min_norm = min_norm or _CONJUGATE_GRADIENT_TOLERANCE * norm * (len(hessians) > 1)
        direction, previous_norm = preconditioned + norm / previous_norm * direction, norm
        product = project(multiply_hessian(direction))
        length = norm / np.vdot(direction, product)
        step, residual = step + length * direction, residual - length * product
    return step


def _center_outputs(weights: Float64Array) -> Float64Array:
    """Remove what a feature adds to all of several outputs, which only the ridge determines."""
    return weights - weights.mean(axis=1, keepdims=True) if weights.shape[1] > 1 else weights


def _average_ties(tie_labels: NDArray[np.intp], weights: Float64Array) -> Float64Array:
    """Give weights with equal `tie_labels` their mean. The last label is that of the constant 0."""
    labels = tie_labels[:-1]
    means = np.bincount(labels, weights.ravel())[labels] / np.bincount(labels)[labels]
    return np.where(labels == tie_labels[ZERO_INDEX], 0.0, means).reshape(weights.shape)


def _sum_chunks(function: Callable[[slice], Any], design: Design) -> Any:
    """Sum `function` over ranges of patterns, which do not depend on the number of threads."""
    pattern_count = design.shape[1]
    chunk_count = 1 if design.size < _MIN_PARALLEL_CELLS else 2 + pattern_count // _CHUNK_LENGTH
    bounds = [pattern_count * index // chunk_count for index in range(chunk_count + 1)]
    chunks = [slice(*pair) for pair in pairwise(bounds)]
    return sum(map_parallel(function, chunks, design.size * (chunk_count > 1)))


def _iter_blocks(design: Design, chunk: slice) -> Iterator[tuple[slice, Float64Array]]:
    block_length = max(_MIN_BLOCK_LENGTH, _BLOCK_CELLS // max(1, len(design)))
    for start in range(chunk.start, chunk.stop, block_length):
        patterns = slice(start, min(start + block_length, chunk.stop))
        yield patterns, design[:, patterns].astype(np.float64)
