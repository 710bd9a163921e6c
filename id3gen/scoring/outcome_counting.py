"""Count the rows of a file, a frame or a training table by outcome and actual class."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import override

import numpy as np
from numpy.typing import NDArray

from id3gen.base.thread_pool import map_parallel
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.scoring.contingency_table import ContingencyTable, CountOptions
from id3gen.scoring.match_probes import MatchProbe, build_match_probes
from id3gen.scoring.outcome_accumulator import OutcomeAccumulator, RowAttributes
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches, match_rules
from id3gen.scoring.row_groups import GroupEncoder
from id3gen.scoring.scored_table import open_scored_table
from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.identifiers import ColumnEvidence, collect_evidence
from id3gen.tables.labels import Labels, match_labels, read_weights
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.table import Table
from id3gen.tables.table_reader import TableInput
from id3gen.tables.typed_columns import MISSING_CODE, TrainingTable, TypedColumn

_DEFAULT_OPTIONS = CountOptions()
_MIN_CHUNK_LENGTH = 2**17
_CHUNK_ROWS_PER_RULE = 64
"""Each chunk visits every rule in Python, so many rules need long chunks."""


def count_file_outcomes(
    rulesets: Sequence[RuleSet],
    data: TableInput,
    options: ReadOptions,
    count_options: CountOptions = _DEFAULT_OPTIONS,
    *,
    is_labeled: bool | None = True,
) -> ContingencyTable:
    """Count the outcomes of a file or frame under `rulesets`. The first names the target column.

    If `is_labeled` is None, the target column is optional.
    """
    with open_scored_table(data, options, *rulesets, with_target=bool(is_labeled)) as table:
        if is_labeled is None:
            is_labeled = table.has_column(rulesets[0].target)
        iter_batches = partial(table.iter_batches, progress_label="Scoring")
        format_detector = FormatDetector(options, table)
        return count_batch_outcomes(
            rulesets, table, iter_batches, format_detector, count_options, is_labeled
        )


def count_batch_outcomes(
    rulesets: Sequence[RuleSet],
    table: Table,
    iter_batches: Callable[[list[int]], Iterable[Mapping[int, RawColumn]]],
    format_detector: FormatDetector,
    count_options: CountOptions,
    is_labeled: bool,
) -> ContingencyTable:
    """Count the outcomes of the batches of `table` that `iter_batches(column_indexes)` yields."""
    accumulator = OutcomeAccumulator(rulesets, count_options)
    has_probes = count_options.counts_matches and len(rulesets) == 1
    probes = build_match_probes(rulesets[0], count_options.counts_inputs) if has_probes else []
    scorers = [_ColumnCachingScorer(ruleset, table, format_detector) for ruleset in rulesets]
    reader = _AttributeReader(rulesets, table, format_detector, count_options, is_labeled)
    column_indexes = [index for scorer in scorers for index in scorer.column_indexes]
    for batch in iter_batches([*column_indexes, *reader.column_indexes]):
        matches = [scorer.match_rules(batch) for scorer in scorers]
        rows = reader.read_attributes(batch)
        accumulator.add_outcomes(matches, rows)
        _add_probe_matches(accumulator, probes, scorers[0].columns, matches[0], rows)
    messages = [
        *table.messages.values(),
        *(message for scorer in scorers for message in scorer.build_messages()),
    ]
    return accumulator.build_table(messages, reader.group_encoder.list_names())


def count_table_outcomes(ruleset: RuleSet, table: TrainingTable) -> ContingencyTable:
    """Count chunks of `table` in parallel. They do not depend on the number of threads."""
    probes = build_match_probes(ruleset)
    chunk_length = max(_MIN_CHUNK_LENGTH, _CHUNK_ROWS_PER_RULE * len(ruleset.all_rules))

    def count_chunk(start: int) -> OutcomeAccumulator:
        chunk = table.take_rows(slice(start, start + chunk_length))
        accumulator = OutcomeAccumulator([ruleset], CountOptions())
        matches = match_rules(ruleset, chunk.columns, len(chunk))
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights
        rows = RowAttributes(Labels(chunk.classes, chunk.labels, []), weights)
        accumulator.add_outcomes([matches], rows)
        _add_probe_matches(accumulator, probes, chunk.columns, matches, rows)
        return accumulator

    starts = range(0, max(len(table), 1), chunk_length)
    total, *others = map_parallel(count_chunk, starts, len(table) * len(starts))
    for accumulator in others:
        total.add_accumulator(accumulator)
    return total.build_table()


def rescore_patterns(ruleset: RuleSet, table: ContingencyTable) -> ContingencyTable:
    """Return `table` as it would be under the points and scale of `ruleset`."""
    patterns = table.patterns
    assert patterns is not None
    assert ruleset.points is not None
    matches = build_rule_matches(
        patterns.rule_indexes,
        patterns.policy_indexes,
        patterns.is_abstained,
        patterns.compute_scores(ruleset.points),
        patterns.group_matches,
    )
    accumulator = OutcomeAccumulator([ruleset], CountOptions())
    rows = RowAttributes(Labels(patterns.classes, patterns.label_codes, []), patterns.row_counts)
    accumulator.add_outcomes([matches], rows)
    model_probe = build_match_probes(ruleset)[-1]
    _add_probe_matches(accumulator, [model_probe], (), matches, rows)
    rescored = accumulator.build_table(table.messages)
    match_counts = {
        key: count
        for key, count in table.match_counts.items()
        if key.position < model_probe.first_position
    }
    return replace(rescored, match_counts={**match_counts, **rescored.match_counts})


def build_rule_matches(
    rule_indexes: NDArray[np.int32],
    policy_indexes: NDArray[np.int32],
    is_abstained: NDArray[np.bool_],
    scores: NDArray[np.int64] | None,
    group_matches: Sequence[NDArray[np.int32]] = (),
) -> RuleMatches:
    """Return matches that were not computed from input columns, so nothing is imputed."""
    return RuleMatches(
        rule_indexes=rule_indexes,
        imputed={},
        abstained={},
        assumed={},
        is_abstained=is_abstained,
        policy_indexes=policy_indexes,
        scores=scores,
        iter_group_matches=lambda: iter(group_matches),
    )


def reject_identifier_amounts(raw_column: RawColumn, evidence: ColumnEvidence | None) -> None:
    """Raise an error that quotes no value if the amounts are identifiers and not numbers."""
    if evidence and (kind := evidence.identifier_kind) and not evidence.is_quantity:
        raise raw_column.build_error(f"an amount must be a number, but the column holds {kind}.")


def check_amounts(raw_column: RawColumn, invalid_count: int) -> None:
    if invalid_count:
        raise raw_column.build_error(
            "an amount must be a non-negative number, but some are missing or negative."
        )


class _ColumnCachingScorer(BatchScorer):
    """Keeps the converted inputs of the last batch, so that probes need not convert them again."""

    columns: Sequence[TypedColumn] = ()

    @override
    def convert_batch(self, batch: Mapping[int, RawColumn]) -> tuple[list[TypedColumn], int]:
        columns, row_count = super().convert_batch(batch)
        self.columns = columns
        return columns, row_count


class _AttributeReader:
    """Reads the columns that are not inputs: the target, weights, groups and amounts."""

    def __init__(
        self,
        rulesets: Sequence[RuleSet],
        table: Table,
        format_detector: FormatDetector,
        options: CountOptions,
        is_labeled: bool,
    ) -> None:
        def find_column(name: str | None, purpose: str) -> int | None:
            return None if name is None else table.find_column(name, purpose)

        self._format_detector = format_detector
        self._classes = list(dict.fromkeys(label for each in rulesets for label in each.classes))
        self._indexes = (
            find_column(rulesets[0].target if is_labeled else None, "with the actual classes"),
            table.find_weight_column(options.weight),
            find_column(options.by, "to group the rows by"),
            find_column(options.amount, "with the amounts"),
        )
        self.column_indexes = [index for index in self._indexes if index is not None]
        self.group_encoder = GroupEncoder(format_detector)

    def read_attributes(self, batch: Mapping[int, RawColumn]) -> RowAttributes:
        detector, row_count = self._format_detector, len(next(iter(batch.values())).values)
        target, weight, by, amount = (
            None if index is None else batch[index] for index in self._indexes
        )
        labels = Labels((), np.full(row_count, MISSING_CODE, np.int32), [])
        weights = read_weights(weight, detector) if weight else np.ones(row_count)
        return RowAttributes(
            match_labels(target, self._classes, detector) if target else labels,
            weights,
            self.group_encoder.encode_batch(by) if by else None,
            self._read_amounts(amount) * weights if amount else None,
        )

    def _read_amounts(self, raw_column: RawColumn) -> NDArray[np.float64]:
        converter = ColumnConverter(raw_column, self._format_detector)
        if converter.plain_numbers is None:
            evidence = collect_evidence(raw_column, self._format_detector, "number", True)
            reject_identifier_amounts(raw_column, evidence)
        amounts = converter.convert_to_number().values
        check_amounts(raw_column, int(np.count_nonzero(~(np.isfinite(amounts) & (amounts >= 0)))))
        return amounts


def _add_probe_matches(
    accumulator: OutcomeAccumulator,
    probes: Sequence[MatchProbe],
    columns: Sequence[TypedColumn],
    matches: RuleMatches,
    rows: RowAttributes,
) -> None:
    row_count = len(rows.weights)
    has_policy_match = np.zeros(row_count, bool)
    if matches.policy_indexes is not None:
        has_policy_match = matches.policy_indexes != UNCOVERED
    for probe in probes:
        probe_matches = (
            matches if probe.is_model else match_rules(probe.ruleset, columns, row_count)
        )
        probe_rows = rows
        if not probe.is_policy:
            probe_rows = replace(rows, weights=np.where(matches.is_abstained, 0.0, rows.weights))
        group_matches = probe_matches.iter_group_matches()
        accumulator.add_probe_matches(probe, group_matches, has_policy_match, probe_rows)
