"""Keep a column to one reason when a row misses a point rule on several columns.

A miss does not tell which condition failed, so its reason names them all. That joint reason takes
over the losses of those columns. The tables stay additive: a large gain cancels a reason.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

type GroupLosses = Sequence[Counter[str]]
"""The losses by text for each rule of a group, and lastly for no match."""


class JointReason(NamedTuple):
    group_index: int
    """A group of one rule."""
    text: str
    column_texts: frozenset[str]
    loss: int


def add_joint_reasons(groups: Sequence[GroupLosses], reasons: Sequence[JointReason]) -> None:
    """Update `groups` in place. Of two `reasons` on one column, a row gets the larger loss's."""
    by_text = {reason.text: reason for reason in sorted(reasons, key=lambda each: each.loss)}
    ranked = sorted(by_text.values(), key=lambda each: -each.loss)
    for reason in ranked:
        for row in (row for group in groups for row in group):
            row[reason.text] += sum(row[text] for text in reason.column_texts)
        groups[reason.group_index][-1][reason.text] += reason.loss

    def cancel_reason(row: Counter[str], text: str) -> None:
        row[text] -= sum(max(0, *(each[text] for each in group)) for group in groups)

    for index, reason in enumerate(ranked):
        matched_row, missed_row = groups[reason.group_index]
        cancel_reason(matched_row, reason.text)
        overlapping_texts = (
            other.text for other in ranked[index + 1 :] if other.column_texts & reason.column_texts
        )
        for text in (*sorted(reason.column_texts), *overlapping_texts):
            cancel_reason(missed_row, text)
