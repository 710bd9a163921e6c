"""Compare the probabilities of a point model with the actual rates, by score band."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from id3gen.evaluation.metrics import compute_wilson_interval, divide_into_deciles
from id3gen.rules.outcomes import Outcome, OutcomeResolver
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable, ProbabilityBin


@dataclass(frozen=True)
class CalibrationBand:
    """About a tenth of the labeled rows. Rows with the same score are in the same band."""

    low: float
    high: float
    """The inclusive range of the score or, with a score per class, of the probability."""
    rows: float
    expected_rate: float
    """The mean probability of the positive class or, if there is none, of the predicted class."""
    actual_rate: float
    interval: tuple[float, float] | None


type ScoredBin = tuple[float, ProbabilityBin]
"""A bin and its score. A model with no single score has the bin's probability in its place."""


def iter_scored_bins(
    ruleset: RuleSet, outcomes: ContingencyTable, positive: Label | None
) -> Iterator[ScoredBin]:
    """Yield the labeled rows that have probabilities, by their probability of `positive`."""
    if ruleset.points and ruleset.points.score_count > 1:
        yield from ((each.probability, each) for each in outcomes.probability_bins)
        return
    counts: dict[tuple[int | None, tuple[int, ...], Label], float] = defaultdict(float)
    for ((outcome,), actual, _), count in outcomes.counts.items():
        if actual is not None and count:
            counts[outcome.rule_index, outcome.scores, actual] += count
    resolver = OutcomeResolver(ruleset)
    class_indexes: dict[Label | None, int] = {
        label: index for index, label in enumerate(ruleset.classes)
    }
    for (rule_index, scores, actual), count in counts.items():
        if row := resolver.resolve_probabilities(Outcome(rule_index, None, scores)):
            probability, likelihood = (
                row[class_indexes[label]] if label in class_indexes else 0.0
                for label in (positive, actual)
            )
            log_likelihood = count * math.log(likelihood) if likelihood else -math.inf
            yield (
                scores[0] if scores else probability,
                ProbabilityBin(
                    probability, actual == positive, count, count * probability, log_likelihood
                ),
            )


def compute_calibration_bands(scored_bins: Sequence[ScoredBin]) -> tuple[CalibrationBand, ...]:
    """Return the bands in ascending order of score."""
    bins_by_score: dict[float, list[ProbabilityBin]] = defaultdict(list)
    for score, probability_bin in scored_bins:
        bins_by_score[score].append(probability_bin)
    row_counts = {
        score: sum(each.row_count for each in bins) for score, bins in bins_by_score.items()
    }

    def build_band(scores: Sequence[float]) -> CalibrationBand:
        bins = [each for score in scores for each in bins_by_score[score]]
        row_count = sum(each.row_count for each in bins)
        event_count = sum(each.row_count for each in bins if each.is_event)
        return CalibrationBand(
            low=scores[0],
            high=scores[-1],
            rows=row_count,
            expected_rate=sum(each.probability_sum for each in bins) / row_count,
            actual_rate=event_count / row_count,
            interval=compute_wilson_interval(event_count, row_count),
        )

    return tuple(map(build_band, divide_into_deciles(row_counts)))
