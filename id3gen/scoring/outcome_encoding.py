"""Dictionary-encode the outcomes of a batch."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.outcomes import Outcome
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches

_MIN_DENSE_SIZE = 2**16
"""Up to this many possible keys, or one per row, a lookup table replaces sorting."""


def encode_outcomes(matches: RuleMatches) -> tuple[list[Outcome], NDArray[np.intp]]:
    """Return the distinct outcomes, and each row's index into them."""
    keys: list[NDArray[Any]] = [matches.rule_indexes]
    if matches.policy_indexes is not None:
        keys.append(matches.policy_indexes)
    if matches.scores is not None:
        keys += [matches.is_abstained, *matches.scores]
    rows, codes = encode_keys(keys)
    rule_indexes = _list_indexes(matches.rule_indexes, rows)
    policy_indexes = _list_indexes(matches.policy_indexes, rows)
    scores: list[tuple[int, ...]] = [()] * len(rows)
    if matches.scores is not None:
        pairs = zip(matches.scores.T[rows].tolist(), matches.is_abstained[rows], strict=True)
        scores = [() if is_abstained else tuple(row) for row, is_abstained in pairs]
    return list(map(Outcome, rule_indexes, policy_indexes, scores, strict=True)), codes


def compute_cutoff_scores(ruleset: RuleSet, scores: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return `RuleSet.compute_cutoff_score` for each row of [score, row] `scores`."""
    margins = [scores[other] - scores[positive] for other, positive in ruleset.margin_pairs]
    return np.asarray(reduce(np.maximum, margins or [scores[0]]))


def encode_keys(keys: Sequence[NDArray[Any]]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return a row of each distinct combination of integer `keys`, and each row's combination."""
    row_count = len(keys[0])
    codes, code_count = np.zeros(row_count, np.intp), min(row_count, 1)
    for key in keys if row_count else ():
        lowest = int(key.min())
        key_count = int(key.max()) - lowest + 1
        codes = codes * key_count + key - lowest
        if code_count * key_count <= max(row_count, _MIN_DENSE_SIZE):
            ranks = np.cumsum(np.bincount(codes) > 0)
            codes, code_count = ranks.take(codes) - 1, int(ranks[-1])
        else:
            distinct_codes, codes = np.unique(codes, return_inverse=True)
            code_count = len(distinct_codes)
    rows = np.empty(code_count, np.intp)
    rows[codes] = np.arange(row_count)
    return rows, codes


def _list_indexes(indexes: NDArray[np.int32] | None, rows: NDArray[np.intp]) -> list[int | None]:
    if indexes is None:
        return [None] * len(rows)
    return [None if index == UNCOVERED else index for index in indexes.take(rows).tolist()]
