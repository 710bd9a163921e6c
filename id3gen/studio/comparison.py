"""The rows of a table whose class or action differs between two rule sets."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.analysis.swap_table import (
    ActionSwapTable,
    SwapTable,
    build_action_swap_table,
    build_swap_table,
)
from id3gen.rules.outcomes import Outcome, OutcomeResolver
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable, CountOptions
from id3gen.scoring.outcome_accumulator import OutcomeAccumulator, RowAttributes
from id3gen.scoring.outcome_encoding import encode_outcomes
from id3gen.studio.dataset import Dataset


class RowValues(NamedTuple):
    """Each row's old and new class, or action, as indexes into `values`."""

    values: list[Label | None]
    old_indexes: NDArray[np.intp]
    new_indexes: NDArray[np.intp]

    @property
    def is_changed(self) -> NDArray[np.bool_]:
        return np.not_equal(self.old_indexes, self.new_indexes)

    def get_pair(self, row_index: int) -> tuple[Label | None, Label | None]:
        return self.values[self.old_indexes[row_index]], self.values[self.new_indexes[row_index]]


@dataclass(frozen=True)
class Comparison:
    """The swap tables count rows, and not their weights."""

    counts: ContingencyTable
    labels: list[Label]
    classes: RowValues
    actions: RowValues
    class_swaps: SwapTable
    action_swaps: ActionSwapTable | None
    """None if neither rule set has an action."""
    row_indexes: NDArray[np.intp]
    """The rows whose class or action changes."""


def compare_rulesets(old: RuleSet, new: RuleSet, dataset: Dataset) -> Comparison:
    labels = list(dict.fromkeys([*old.classes, *new.classes]))
    matches = [dataset.match_original_rules(old), dataset.match_rules(new)]
    accumulator = OutcomeAccumulator([old, new], CountOptions())
    rows = RowAttributes(dataset.read_labels(new.target, labels), np.ones(dataset.row_count))
    accumulator.add_outcomes(matches, rows)
    counts, encodings = accumulator.build_table(), list(map(encode_outcomes, matches))

    def resolve_rows(resolve: Callable[[OutcomeResolver, Outcome], Label | None]) -> RowValues:
        index_by_value: dict[Label | None, int] = {}
        row_indexes = []
        for resolver, (outcomes, codes) in zip(resolvers, encodings, strict=True):
            values = (resolve(resolver, outcome) for outcome in outcomes)
            indexes = [index_by_value.setdefault(value, len(index_by_value)) for value in values]
            row_indexes.append(np.array(indexes, np.intp).take(codes))
        return RowValues(list(index_by_value), *row_indexes)

    resolvers = OutcomeResolver(old), OutcomeResolver(new)
    classes = resolve_rows(OutcomeResolver.resolve_class)
    actions = resolve_rows(OutcomeResolver.resolve_action)
    return Comparison(
        counts,
        labels,
        classes,
        actions,
        build_swap_table(old, new, counts),
        build_action_swap_table(old, new, counts) if old.actions or new.actions else None,
        np.flatnonzero(classes.is_changed | actions.is_changed),
    )
