"""Convert the score scale, cut-offs, training record and baseline to and from JSON structs."""

import math
from collections.abc import Iterable
from typing import Any

from id3gen.rules.columns import normalize_number
from id3gen.rules.json_entries import (
    BaselineEntry,
    CalibrationEntry,
    CutoffEntry,
    DistributionEntry,
    ScoreEntry,
    TrainingEntry,
)
from id3gen.rules.ruleset import Cutoff, PointGroup, PointModel
from id3gen.rules.score_scale import Calibration, ScoreScale
from id3gen.rules.training_record import Baseline, Distribution, TrainingRecord
from id3gen.rules.validation import find_distribution_error

_MAX_OPTION_DEPTH = 10


def encode_counts(counts: Iterable[float] | None) -> list[float] | None:
    return None if counts is None else _encode_numbers(counts)


def decode_counts(counts: Iterable[float] | None) -> tuple[float, ...] | None:
    return None if counts is None else _decode_numbers(counts)


def _encode_numbers(numbers: Iterable[float]) -> list[float]:
    return list(map(normalize_number, numbers))


def _decode_numbers(numbers: Iterable[float]) -> tuple[float, ...]:
    return tuple(map(float, numbers))


def encode_score(model: PointModel) -> ScoreEntry:
    scale = model.scale
    entry = ScoreEntry(
        base=scale.base,
        odds=None if scale.total else normalize_number(scale.odds),
        points_to_double=None if scale.total else normalize_number(scale.points_to_double),
        out_of=scale.total,
        class_cutoff=model.class_cutoff,
        class_offsets=list(model.class_offsets),
        counts=encode_counts(model.counts),
    )
    if scale.calibration:
        entry.calibration = CalibrationEntry(
            _encode_numbers(scale.calibration.odds),
            normalize_number(scale.calibration.points_to_double),
        )
    return entry


def decode_point_model(
    entry: ScoreEntry | None, groups: tuple[PointGroup, ...]
) -> PointModel | None:
    if (entry is None) == bool(groups):
        raise ValueError('a point model needs both "score" and "groups".')
    if entry is None:
        return None
    return PointModel(
        groups,
        _decode_scale(entry),
        entry.class_cutoff,
        tuple(entry.class_offsets),
        decode_counts(entry.counts),
    )


def _decode_scale(entry: ScoreEntry) -> ScoreScale:
    calibration = None
    if entry.calibration:
        odds = _decode_numbers(entry.calibration.odds)
        calibration = Calibration(odds, float(entry.calibration.points_to_double))
    match entry:
        case ScoreEntry(base=0, odds=None, points_to_double=None, out_of=int(total)):
            return ScoreScale.from_total(total, calibration)
        case ScoreEntry(out_of=None) if (
            entry.odds is not None and entry.points_to_double is not None
        ):
            return ScoreScale(
                entry.base, float(entry.odds), float(entry.points_to_double), calibration
            )
    raise ValueError('"score" needs "odds" and "points_to_double", or "out_of" and a "base" of 0.')


def encode_cutoff(cutoff: Cutoff) -> CutoffEntry:
    threshold = normalize_number(cutoff.threshold)
    return CutoffEntry(
        action=cutoff.action,
        score_below=threshold if cutoff.measure == "score" else None,
        probability_at_least=threshold if cutoff.measure == "probability" else None,
    )


def decode_cutoff(entry: CutoffEntry) -> Cutoff:
    if entry.score_below is not None and entry.probability_at_least is not None:
        raise ValueError('a cut-off has "score_below" or "probability_at_least", but not both.')
    if entry.score_below is not None:
        return Cutoff(entry.action, "score", float(entry.score_below))
    if entry.probability_at_least is not None:
        return Cutoff(entry.action, "probability", float(entry.probability_at_least))
    return Cutoff(entry.action)


def encode_training_record(record: TrainingRecord) -> TrainingEntry:
    return TrainingEntry(
        mode=record.mode,
        rows=record.row_count,
        data_sha256=record.data_hash,
        fingerprint=record.fingerprint,
        options=dict(record.options),
        metrics_basis=record.metrics_basis,
        metrics=dict(record.metrics),
    )


def decode_training_record(entry: TrainingEntry) -> TrainingRecord:
    if not _is_option_value(entry.options):
        raise ValueError('"options" holds only text, numbers, booleans, and collections of them.')
    if not 0 <= entry.rows <= 2**53:
        raise ValueError(f"{entry.rows} is not a valid training row count.")
    return TrainingRecord(
        entry.mode,
        entry.rows,
        entry.data_sha256,
        entry.fingerprint,
        tuple(entry.options.items()),
        entry.metrics_basis,
        tuple(entry.metrics.items()),
    )


def _is_option_value(value: Any, depth: int = 0) -> bool:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return depth < _MAX_OPTION_DEPTH and all(
            _is_option_value(item, depth + 1) for item in items
        )
    return math.isfinite(value) if isinstance(value, float) else value is not None


def encode_baseline(baseline: Baseline) -> BaselineEntry:
    return BaselineEntry(
        score=_encode_distribution(baseline.score) if baseline.score else None,
        actions=_encode_distribution(baseline.actions) if baseline.actions else None,
        columns={name: _encode_distribution(value) for name, value in baseline.columns},
    )


def decode_baseline(entry: BaselineEntry) -> Baseline:
    return Baseline(
        tuple((name, _decode_distribution(value)) for name, value in entry.columns.items()),
        _decode_distribution(entry.score) if entry.score else None,
        _decode_distribution(entry.actions) if entry.actions else None,
    )


def _encode_distribution(distribution: Distribution) -> DistributionEntry:
    return DistributionEntry(
        cuts=_encode_numbers(distribution.cuts),
        categories=list(distribution.categories),
        rows=_encode_numbers(distribution.rows),
        missing=normalize_number(distribution.missing),
    )


def _decode_distribution(entry: DistributionEntry) -> Distribution:
    distribution = Distribution(
        _decode_numbers(entry.rows),
        _decode_numbers(entry.cuts),
        tuple(entry.categories),
        float(entry.missing),
    )
    if message := find_distribution_error(distribution):
        raise ValueError(message)
    return distribution
