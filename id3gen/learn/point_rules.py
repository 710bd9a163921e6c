"""The rules of an additive model during the search: their size, and the limits that they obey."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from id3gen.learn.binning import BinLayout, BinMask, ColumnBins, NodePath, unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.logistic_fit import ZERO_INDEX, OrderConstraint
from id3gen.learn.objective import Objective
from id3gen.learn.split_search import MAX_FEW_BINS

type RulePath = frozendict[int, BinMask]
"""A hashable `NodePath`."""

INTERCEPT: RulePath = frozendict()
_BAND_WITH_CODE_CONDITIONS = 3


@dataclass(frozen=True, eq=False)
class RuleSpace:
    """The additive models that the options allow."""

    objective: Objective
    histogram: Counts
    """[bin, class], of the whole table."""
    output_classes: Sequence[int]
    positive_index: int
    is_scorecard: bool
    max_conditions: int
    max_rule_count: int
    """The limit on the lines of the model: the intercept, and each rule or scorecard bin."""
    min_row_count: float
    """Per rule or scorecard bin, in the whole table."""
    selection_penalty: float = 0.0
    """Per category that is listed from many, some of which fit the labels' noise."""

    @property
    def layout(self) -> BinLayout:
        return self.objective.layout

    @cached_property
    def compute_size(self) -> Callable[[RulePath], float]:
        return cache(self.objective.compute_rule_size)

    def compute_penalty(self, path: RulePath, condition_penalty: float) -> float:
        selected_count = sum(
            bins.count_listed_categories(mask)
            for column_index, mask in path.items()
            if (bins := self.layout.columns[column_index]).bin_count > MAX_FEW_BINS
        )
        return condition_penalty * self.compute_size(path) + self.selection_penalty * selected_count

    @cached_property
    def count_conditions(self) -> Callable[[RulePath], int]:
        return cache(self.layout.count_conditions)

    def count_classes(self, column_index: int, mask: BinMask) -> Counts:
        histogram = self.histogram[self.layout.get_slice(column_index)]
        return unpack_mask(mask, len(histogram)) @ histogram

    def count_rows(self, column_index: int, mask: BinMask) -> float:
        return float(self.count_classes(column_index, mask).sum())

    def is_rule_allowed(self, path: RulePath) -> bool:
        is_short = self.count_conditions(path) <= self.max_conditions
        return is_short and len(self._list_directions(path)) < 2

    def choose_side(self, path: RulePath) -> RulePath:
        """Replace a single test by its equivalent negation, if that is shorter or rarer."""
        if len(path) != 1:
            return path
        [(column_index, mask)] = path.items()
        bins = self.layout.columns[column_index]
        if (condition_count := bins.count_conditions(mask)) > 1 and not bins.codes:
            return path  # A band reads better than its negation.
        negation = bins.full_mask & ~mask
        excess_count = 2 * self.count_rows(column_index, mask) - self.objective.class_totals.sum()
        if (condition_count, excess_count, mask) < (bins.count_conditions(negation), 0, negation):
            return path
        return frozendict({column_index: negation})

    def is_model_allowed(self, paths: Sequence[RulePath]) -> bool:
        """Check the line count and, for a scorecard, the row count of each bin."""
        if not self.is_scorecard:
            return len(paths) <= self.max_rule_count
        cells = [
            (column_index, cell)
            for column_index in {column_index for path in paths for column_index in path}
            for cell in self.partition_column(paths, column_index)
        ]
        return len(cells) + 1 <= self.max_rule_count and (
            not self.min_row_count
            or all(self.count_rows(*cell) >= self.min_row_count for cell in cells)
        )

    def partition_column(self, paths: Iterable[NodePath], column_index: int) -> list[BinMask]:
        """Return the largest sets of bins that no single-column rule in `paths` divides."""
        bins = self.layout.columns[column_index]
        masks = [path[column_index] for path in paths if path.keys() == {column_index}]
        if self.is_scorecard and self.max_conditions < _BAND_WITH_CODE_CONDITIONS:
            masks.append((1 << len(bins.codes)) - 1 << bins.range_count)
        cells = [bins.full_mask]
        for mask in masks:
            cells = [part for cell in cells for part in (cell & mask, cell & ~mask) if part]
        return sorted(cells, key=lambda cell: cell & -cell)

    def build_constraints(self, paths: Sequence[RulePath]) -> list[OrderConstraint]:
        """Return the constraints on [path, output] weights that make each rule monotonic.

        A sum of monotonic rules is monotonic, and rounding keeps the order of two weights.
        """
        constraints: list[OrderConstraint] = []
        output_count = len(self.output_classes)
        for path_index, path in enumerate(paths if self.layout.monotonic_signs.any() else ()):
            start = path_index * output_count
            positive = start + self.positive_index if output_count > 1 else ZERO_INDEX
            constraints += [
                OrderConstraint(*(other, positive)[::direction])
                for direction in self._list_directions(path)
                for other in range(start, start + output_count)
                if other != positive
            ]
        return constraints

    def _list_directions(self, path: RulePath) -> set[int]:
        """Return 1 if the rule must not lower the positive probability, and -1 if not raise it."""
        signs, columns = self.layout.monotonic_signs, self.layout.columns
        return {
            int(signs[column_index]) * step
            for column_index, mask in path.items()
            if signs[column_index]
            for step in _list_steps(columns[column_index], mask)
        }


def _list_steps(bins: ColumnBins, mask: BinMask) -> list[int]:
    """Return 1 if `mask` starts to match at some threshold, and -1 if it stops at one."""
    below_top = bins.range_mask >> 1
    steps = ((1, ~mask & mask >> 1), (-1, mask & ~(mask >> 1)))
    return [step for step, thresholds in steps if thresholds & below_top]
