"""Reduce batches of scored rows, from a file or an engine, to a contingency table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.outcomes import Outcome
from id3gen.rules.ruleset import Label, PointModel, RuleSet, resolve_class
from id3gen.scoring.contingency_table import (
    MISSING_GROUP,
    ContingencyTable,
    CountOptions,
    MatchKey,
    OutcomeKey,
    ProbabilityBin,
)
from id3gen.scoring.keyed_sums import KeyedSums
from id3gen.scoring.match_patterns import MatchPatterns
from id3gen.scoring.match_probes import MatchProbe
from id3gen.scoring.outcome_encoding import compute_cutoff_scores, encode_keys
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches
from id3gen.scoring.row_groups import sort_group_names
from id3gen.tables.labels import Labels
from id3gen.tables.typed_columns import MISSING_CODE

BINS_PER_LOGIT = 128
MAX_LOGIT = 30
KEYS_PER_RULESET = 5


@dataclass(frozen=True, eq=False)
class RowAttributes:
    """What is known about the rows of a batch, apart from their matches."""

    labels: Labels
    weights: NDArray[np.float64]
    group_codes: NDArray[np.int32] | None = None
    amounts: NDArray[np.float64] | None = None
    """Already multiplied by `weights`."""


class OutcomeAccumulator:
    def __init__(self, rulesets: Sequence[RuleSet], options: CountOptions) -> None:
        self._rulesets, self._options = rulesets, options
        classes = dict.fromkeys(label for ruleset in rulesets for label in ruleset.classes)
        self._code_by_label = {label: code for code, label in enumerate(classes)}
        self._outcome_sums, self._match_sums = KeyedSums(), KeyedSums()
        self._probability_sums, self._pattern_sums = KeyedSums(), KeyedSums()

    def add_outcomes(self, all_matches: Sequence[RuleMatches], rows: RowAttributes) -> None:
        """Count a batch. `all_matches` has an element per rule set."""
        keys = [
            key
            for ruleset, matches in zip(self._rulesets, all_matches, strict=True)
            for key in (*_list_rule_keys(matches), *_reduce_scores(ruleset, matches))
        ]
        self.add_reduced_outcomes(keys, rows)
        if len(all_matches) > 1 or (points := self._rulesets[0].points) is None:
            return
        [matches] = all_matches
        if points.score_count > 1:
            self._add_probabilities(matches, *self._encode_attributes(rows), rows.weights)
        if self._options.collects_patterns:
            self.add_patterns(_list_rule_keys(matches), matches.iter_group_matches(), rows)

    def add_reduced_outcomes(self, keys: Sequence[NDArray[Any]], rows: RowAttributes) -> None:
        """Count rows by `keys`, which has `KEYS_PER_RULESET` arrays per rule set.

        These are the rule index, the policy index, whether the row is not scored, its only score
        or else its predicted class index, and its margin or else 0.
        """
        values = [rows.weights] if rows.amounts is None else [rows.weights, rows.amounts]
        self._outcome_sums.add_rows([*self._encode_attributes(rows), *keys], values)

    def add_patterns(
        self,
        rule_keys: Sequence[NDArray[Any]],
        group_matches: Iterable[NDArray[Any]],
        rows: RowAttributes,
    ) -> None:
        """Count patterns. `rule_keys` are the first three keys of `add_reduced_outcomes`."""
        assert self._rulesets[0].points is not None
        narrow_matches = [
            indexes.astype(np.min_scalar_type(-len(group.rules) - 1))
            for group, indexes in zip(self._rulesets[0].points.groups, group_matches, strict=True)
        ]
        label_codes, _ = self._encode_attributes(rows)
        self._pattern_sums.add_rows([label_codes, *rule_keys, *narrow_matches], [rows.weights])

    def add_probability_sums(
        self, keys: Sequence[NDArray[Any]], sums: Sequence[NDArray[np.float64]]
    ) -> None:
        """Add the three `sums` of a `ProbabilityBin`, by group code, bin index and `is_event`."""
        self._probability_sums.add_rows(keys, sums)

    def add_probe_matches(
        self,
        probe: MatchProbe,
        group_matches: Iterable[NDArray[np.int32]],
        has_policy_match: NDArray[np.bool_],
        rows: RowAttributes,
    ) -> None:
        """Count a batch's first match in each group of `probe`."""
        attributes: list[NDArray[Any]] = [*self._encode_attributes(rows), has_policy_match]
        cell_rows, cell_codes = encode_keys(attributes)
        position, cell_count = probe.first_position, len(cell_rows)
        # A key is (rule index + 1) * cell_count + cell code, and UNCOVERED is -1.
        key_offsets = cell_codes + cell_count
        for group, indexes in zip(probe.groups, group_matches, strict=True):
            flat_keys = np.multiply(indexes, cell_count, dtype=np.intp)
            flat_keys += key_offsets
            flat_counts = np.bincount(flat_keys, rows.weights, cell_count * (len(group.rules) + 1))
            counts = flat_counts[cell_count:].reshape(len(group.rules), cell_count).T
            cells, rule_indexes = np.argwhere(counts).T
            keys = [attribute.take(cell_rows.take(cells)) for attribute in attributes]
            self._match_sums.add_rows(
                [position + rule_indexes, *keys], [counts[cells, rule_indexes]]
            )
            position += len(group.rules)

    def add_position_counts(
        self, position: int, has_policy_match: NDArray[np.bool_], rows: RowAttributes
    ) -> None:
        """Count `rows` as matches of the rule at `position` in `RuleSet.all_rules`."""
        keys = [np.full(len(rows.weights), position), *self._encode_attributes(rows)]
        self._match_sums.add_rows([*keys, has_policy_match], [rows.weights])

    def add_accumulator(self, other: OutcomeAccumulator) -> None:
        """Add the counts of `other`, whose batches must have had the same classes as these."""
        self._outcome_sums.add_sums(other._outcome_sums)
        self._match_sums.add_sums(other._match_sums)
        self._probability_sums.add_sums(other._probability_sums)
        self._pattern_sums.add_sums(other._pattern_sums)

    def build_table(
        self, messages: Iterable[str] = (), group_names: Sequence[str] = ()
    ) -> ContingencyTable:
        """Return the counts. `group_names` has the name of each group code."""
        # MISSING_CODE is -1, so it indexes the last element.
        labels: list[Label | None] = [*self._code_by_label, None]
        groups = [*group_names, None if self._options.by is None else MISSING_GROUP]
        counts: dict[OutcomeKey, float] = defaultdict(float)
        amounts: dict[OutcomeKey, float] = defaultdict(float)
        for label_code, group_code, *fields in self._outcome_sums.list_rows():
            remaining_fields = iter(fields)
            outcomes = [
                _decode_outcome(ruleset, *islice(remaining_fields, KEYS_PER_RULESET))
                for ruleset in self._rulesets
            ]
            key = OutcomeKey(tuple(outcomes), labels[label_code], groups[group_code])
            counts[key] += next(remaining_fields)
            amounts[key] += next(remaining_fields, 0.0)
        match_counts: dict[MatchKey, float] = defaultdict(float)
        for (
            position,
            label_code,
            group_code,
            has_policy_match,
            count,
        ) in self._match_sums.list_rows():
            match_key = MatchKey(position, labels[label_code], has_policy_match, groups[group_code])
            if count:
                match_counts[match_key] += count
        return ContingencyTable(
            dict(counts),
            tuple(dict.fromkeys(messages)),
            sort_group_names({key.group for key in counts if key.group is not None}),
            None if self._options.amount is None else dict(amounts),
            dict(match_counts),
            tuple(self._iter_probability_bins(groups)),
            self._build_patterns(),
        )

    def _encode_attributes(
        self, rows: RowAttributes
    ) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Return the label and group codes, which mean the same in every batch."""
        codes = [
            self._code_by_label.setdefault(label, len(self._code_by_label))
            for label in rows.labels.classes
        ]
        label_codes = np.array([*codes, MISSING_CODE], np.int32).take(rows.labels.codes)
        if rows.group_codes is None:
            return label_codes, np.full(len(label_codes), MISSING_CODE, np.int32)
        return label_codes, rows.group_codes

    def _add_probabilities(
        self,
        matches: RuleMatches,
        label_codes: NDArray[np.int32],
        group_codes: NDArray[np.int32],
        weights: NDArray[np.float64],
    ) -> None:
        ruleset = self._rulesets[0]
        assert ruleset.points is not None
        assert matches.scores is not None
        rows = np.flatnonzero((label_codes != MISSING_CODE) & ~matches.is_abstained & (weights > 0))
        scores, label_codes, weights = matches.scores[:, rows], label_codes[rows], weights[rows]
        log_probabilities = _compute_log_probabilities(ruleset.points, scores)
        if (positive_index := find_positive_index(ruleset, self._options)) is None:
            event_codes = _choose_class_indexes(ruleset.points, scores)
        else:
            event_codes = np.full(len(rows), positive_index)
        columns = np.arange(len(rows))
        probabilities = np.exp(log_probabilities[event_codes, columns])
        log_likelihoods = np.where(
            label_codes < len(scores),
            log_probabilities[np.minimum(label_codes, len(scores) - 1), columns],
            -np.inf,
        )
        with np.errstate(divide="ignore"):
            logits = np.log(probabilities) - np.log1p(-probabilities)
        bins = np.rint(logits.clip(-MAX_LOGIT, MAX_LOGIT) * BINS_PER_LOGIT).astype(np.int32)
        self.add_probability_sums(
            [group_codes[rows], bins, label_codes == event_codes],
            [weights, weights * probabilities, weights * log_likelihoods],
        )

    def _iter_probability_bins(self, groups: Sequence[str | None]) -> Iterator[ProbabilityBin]:
        for group_code, index, is_event, *sums in self._probability_sums.list_rows():
            probability = float(1 / (1 + np.exp(-index / BINS_PER_LOGIT)))
            yield ProbabilityBin._make((probability, is_event, *sums, groups[group_code]))

    def _build_patterns(self) -> MatchPatterns | None:
        if (columns := self._pattern_sums.merge_parts()) is None:
            return None
        label_codes, rule_indexes, policy_indexes, is_abstained, *group_matches = columns.keys
        return MatchPatterns(
            tuple(self._code_by_label),
            label_codes,
            rule_indexes,
            policy_indexes,
            is_abstained,
            group_matches,
            columns.sums[0],
        )


def find_positive_index(ruleset: RuleSet, options: CountOptions) -> int | None:
    """Return the index of the class whose probabilities are binned, or None for the predicted."""
    if (positive := ruleset.positive if options.positive is None else options.positive) is None:
        return None
    return ruleset.classes.index(resolve_class(positive, ruleset.classes, "--positive"))


def _compute_log_probabilities(model: PointModel, scores: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return [class, row] for a model with a score per class, as `convert_scores` defines it."""
    if model.scale.linear_total is not None:
        weights = np.where(scores.max(axis=0) > 0, scores.clip(0), 1).astype(np.float64)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(weights / weights.sum(axis=0)))
    log_weights = (scores - scores.max(axis=0)) * model.scale.slope
    log_weights += np.log(model.scale.get_base_odds(len(scores)))[:, None]
    log_weights -= np.log(np.exp(log_weights).sum(axis=0))
    return np.asarray(log_weights)


def _choose_class_indexes(model: PointModel, scores: NDArray[np.int64]) -> NDArray[np.intp]:
    return np.asarray((scores + np.array(model.class_offsets)[:, None]).argmax(axis=0))


def _list_rule_keys(matches: RuleMatches) -> list[NDArray[Any]]:
    policy_indexes = matches.policy_indexes
    if policy_indexes is None:
        policy_indexes = np.full(len(matches.rule_indexes), UNCOVERED, np.int32)
    return [matches.rule_indexes, policy_indexes, matches.is_abstained]


def _reduce_scores(ruleset: RuleSet, matches: RuleMatches) -> list[NDArray[Any]]:
    """Return the last two keys of `add_reduced_outcomes`."""
    model, zeros = ruleset.points, np.zeros(len(matches.rule_indexes), np.int8)
    if model is None or (scores := matches.scores) is None:
        return [zeros, zeros]
    values = scores[0] if model.score_count == 1 else _choose_class_indexes(model, scores)
    margins = compute_cutoff_scores(ruleset, scores) if ruleset.margin_pairs else zeros
    return [np.where(matches.is_abstained, 0, keys) for keys in (values, margins)]


def _decode_outcome(ruleset: RuleSet, *fields: int) -> Outcome:
    rule_index, policy_index, is_abstained, reduced_score, margin = fields
    scores: tuple[int, ...] = ()
    if ruleset.points is not None and not is_abstained:
        scores = _build_class_scores(ruleset, reduced_score, margin) or (reduced_score,)
    return Outcome(
        None if rule_index == UNCOVERED else rule_index,
        None if policy_index == UNCOVERED else policy_index,
        scores,
    )


def _build_class_scores(ruleset: RuleSet, class_index: int, margin: int) -> tuple[int, ...]:
    """Return a score per class that gives `class_index` and `margin`, or () for two classes."""
    assert ruleset.points is not None
    offsets = ruleset.points.class_offsets
    if not ruleset.margin_pairs:
        return tuple((index == class_index) - offset for index, offset in enumerate(offsets))
    rival_index = class_index
    if class_index == ruleset.positive_index:
        # If any class loses at this margin, so does the last one with the lowest offset.
        other_indexes = (other for other, _ in reversed(ruleset.margin_pairs))
        rival_index = min(other_indexes, key=offsets.__getitem__)
    scores = [min(margin, 0) + min(offsets) - max(offsets) - 1] * len(offsets)
    scores[ruleset.positive_index], scores[rival_index] = 0, margin
    return tuple(scores)
