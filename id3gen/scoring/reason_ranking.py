"""Rank the reason codes of each row in a batch."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.reason_codes import Loss, ReasonCodes
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches

_MAX_BLOCK_CELLS = 2**22
"""The most rows times texts that are summed at once."""


def rank_reasons(codes: ReasonCodes, matches: RuleMatches, reason_count: int) -> NDArray[np.int32]:
    """Return [rank, row] indexes into `codes.texts`, or UNCOVERED after a row's last reason."""
    row_count = len(matches.rule_indexes)
    # The last row receives the reasons past `reason_count`.
    ranked = np.full((reason_count + 1, row_count), UNCOVERED, np.int32)
    used_counts, rows = np.zeros(row_count, np.intp), np.arange(row_count)
    for text_indexes in _iter_candidates(codes, matches, reason_count):
        ranked[np.minimum(used_counts, reason_count), rows] = text_indexes
        used_counts += text_indexes != UNCOVERED
    return ranked[:reason_count]


def _iter_candidates(
    codes: ReasonCodes, matches: RuleMatches, reason_count: int
) -> Iterator[NDArray[np.int32]]:
    if matches.policy_indexes is not None:
        yield np.array([*codes.policy, UNCOVERED], np.int32).take(matches.policy_indexes)
    for rank in range(min(reason_count, max(map(len, codes.rules), default=0))):
        table = [indexes[rank] if rank < len(indexes) else UNCOVERED for indexes in codes.rules]
        yield np.array([*table, UNCOVERED], np.int32).take(matches.rule_indexes)
    if codes.groups and codes.texts:
        yield from _rank_losses(codes, matches, reason_count)


def _rank_losses(codes: ReasonCodes, matches: RuleMatches, reason_count: int) -> NDArray[np.int32]:
    row_count = len(matches.rule_indexes)
    tables = list(map(_build_loss_table, codes.groups))
    group_matches = [
        indexes.astype(np.min_scalar_type(-len(group)))
        for group, indexes in zip(codes.groups, matches.iter_group_matches(), strict=True)
    ]
    ranked = np.empty((reason_count, row_count), np.int32)
    block_size = max(1, _MAX_BLOCK_CELLS // len(codes.texts))
    for start in range(0, row_count, block_size):
        block = slice(start, start + block_size)
        rows = np.arange(len(matches.is_abstained[block]))
        sums = np.zeros((len(codes.texts), len(rows)), np.int64)
        for (text_indexes, losses), indexes in zip(tables, group_matches, strict=True):
            sums[text_indexes] += losses.take(indexes[block], axis=1)
        sums = np.ascontiguousarray(sums.T)
        for rank in range(reason_count):
            largest = sums.argmax(axis=1)
            ranked[rank, block] = np.where(sums[rows, largest] > 0, largest, UNCOVERED)
            sums[rows, largest] = 0
    ranked[:, matches.is_abstained] = UNCOVERED
    return ranked


def _build_loss_table(group: Sequence[Sequence[Loss]]) -> tuple[list[int], NDArray[np.int64]]:
    """Return the text indexes that `group` uses, and its [text, rule] losses."""
    text_indexes = sorted({loss.text_index for losses in group for loss in losses})
    positions = {text_index: position for position, text_index in enumerate(text_indexes)}
    table = np.zeros((len(text_indexes), len(group)), np.int64)
    for rule_index, losses in enumerate(group):
        for text_index, points in losses:
            table[positions[text_index], rule_index] = points
    return text_indexes, table
