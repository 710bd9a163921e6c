"""Metric formulas on counts. A sum of weights is treated as that number of rows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

_Z_95 = 1.959963984540054
_EMPTY_GROUP_FRACTION = 1e-4
_GAINS_BAND_COUNT = 10


@dataclass(frozen=True)
class GainsBand:
    """One decile of the rows, by descending positive probability. Ties are spread evenly."""

    depth: float
    """The fraction of all rows that are in this band or an earlier one."""
    rows: float
    positives: float
    rate: float
    lift: float
    captured: float
    """The fraction of all positive rows that are in this band or an earlier one."""


@dataclass(frozen=True)
class Ranking:
    """Metrics of how well the probabilities rank positive rows above negative rows."""

    auc: float
    gini: float
    ks: float
    gains: tuple[GainsBand, ...]
    curve: tuple[tuple[float, float], ...]
    """The (depth, captured) vertices of the gains curve, from (0, 0) to (1, 1)."""


def divide_or_none(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None


def compute_wilson_interval(success_count: float, row_count: float) -> tuple[float, float] | None:
    """Return the 95% interval of `success_count / row_count`, or None if `row_count` is 0."""
    if not row_count:
        return None
    center = success_count + _Z_95**2 / 2
    variance = max(0.0, success_count * (row_count - success_count) / row_count)
    margin = _Z_95 * math.sqrt(variance + _Z_95**2 / 4)
    lower, upper = ((center + sign * margin) / (row_count + _Z_95**2) for sign in (-1, 1))
    return (lower if success_count else 0.0), (upper if success_count < row_count else 1.0)


def compute_ratio_interval(
    success_count: float, row_count: float, reference_successes: float, reference_rows: float
) -> tuple[float, float] | None:
    """Return the 95% interval of the ratio of two rates, or None if the second is 0.

    It combines their Wilson intervals on the log scale (MOVER), so it holds at 0% and 100% too.
    """
    interval = compute_wilson_interval(success_count, row_count)
    reference_interval = compute_wilson_interval(reference_successes, reference_rows)
    if interval is None or reference_interval is None or reference_interval[0] <= 0:
        return None
    (low, high), (reference_low, reference_high) = interval, reference_interval
    if low <= 0:
        return 0.0, high / reference_low
    rate, reference_rate = success_count / row_count, reference_successes / reference_rows
    lower_margin = math.hypot(math.log(rate / low), math.log(reference_high / reference_rate))
    upper_margin = math.hypot(math.log(high / rate), math.log(reference_rate / reference_low))
    ratio = rate / reference_rate
    return ratio / math.exp(lower_margin), ratio * math.exp(upper_margin)


def compute_psi(expected_counts: Sequence[float], actual_counts: Sequence[float]) -> float:
    """Return the population stability index. An empty group's fraction is set to 0.01%."""

    def to_fractions(counts: Sequence[float]) -> list[float]:
        total = sum(counts)
        return [count / total or _EMPTY_GROUP_FRACTION for count in counts]

    fractions = zip(to_fractions(expected_counts), to_fractions(actual_counts), strict=True)
    return sum((actual - expected) * math.log(actual / expected) for expected, actual in fractions)


def divide_into_deciles[Value: float](row_counts: Mapping[Value, float]) -> list[list[Value]]:
    """Divide the ascending values into up to ten runs that have about the same number of rows."""
    total, lower_count = sum(row_counts.values()), 0.0
    values_by_decile: dict[int, list[Value]] = {}
    for value in sorted(value for value, count in row_counts.items() if count):
        decile = int(10 * (lower_count + row_counts[value] / 2) / total)
        values_by_decile.setdefault(min(decile, 9), []).append(value)
        lower_count += row_counts[value]
    return list(values_by_decile.values())


def compute_ranking(scored_groups: Iterable[tuple[float, bool, float]]) -> Ranking | None:
    """Return the ranking metrics of (score, is_positive, row_count) groups.

    Return None unless there are both positive and negative rows.
    """
    counts_by_score: dict[float, list[float]] = {}
    for score, is_positive, group_size in scored_groups:
        counts_by_score.setdefault(score, [0.0, 0.0])[is_positive] += group_size
    ranked_counts = [counts_by_score[score] for score in sorted(counts_by_score, reverse=True)]
    # The (false positive, true positive) counts at each score threshold.
    cumulative_counts = list(
        zip(
            accumulate((negatives for negatives, _ in ranked_counts), initial=0.0),
            accumulate((positives for _, positives in ranked_counts), initial=0.0),
            strict=True,
        )
    )
    negative_count, positive_count = cumulative_counts[-1]
    if not negative_count or not positive_count:
        return None
    row_count = negative_count + positive_count
    roc = [(fp / negative_count, tp / positive_count) for fp, tp in cumulative_counts]
    curve = tuple(((fp + tp) / row_count, tp / positive_count) for fp, tp in cumulative_counts)
    auc = sum((x1 - x0) * (y0 + y1) / 2 for (x0, y0), (x1, y1) in pairwise(roc))
    ks = max(abs(y - x) for x, y in roc)
    gains = _compute_gains_bands(curve, row_count, positive_count)
    return Ranking(auc, 2 * auc - 1, ks, gains, curve)


def _compute_gains_bands(
    curve: Sequence[tuple[float, float]], row_count: float, positive_count: float
) -> tuple[GainsBand, ...]:
    def interpolate_curve(depth: float) -> float:
        (x0, y0), (x1, y1) = next(segment for segment in pairwise(curve) if segment[1][0] >= depth)
        return y0 + (y1 - y0) * (depth - x0) / (x1 - x0)

    depths = [band / _GAINS_BAND_COUNT for band in range(1, _GAINS_BAND_COUNT + 1)]
    return tuple(
        GainsBand(
            depth=depth,
            rows=row_count / _GAINS_BAND_COUNT,
            positives=(captured - previous_captured) * positive_count,
            rate=(captured - previous_captured) * positive_count * _GAINS_BAND_COUNT / row_count,
            lift=(captured - previous_captured) * _GAINS_BAND_COUNT,
            captured=captured,
        )
        for depth, (previous_captured, captured) in zip(
            depths, pairwise([0.0, *map(interpolate_curve, depths)]), strict=True
        )
    )
