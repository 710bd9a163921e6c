"""The interface through which the learner reads a table, either in memory or in a SQL engine."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, NodePath
from id3gen.learn.column_profile import ColumnProfile, Counts
from id3gen.learn.pair_counts import BinGrouping
from id3gen.learn.tree import TreeNode
from id3gen.rules.columns import DataType
from id3gen.rules.ruleset import Condition, Label, RuleSet
from id3gen.scoring.contingency_table import ContingencyTable

TIME_BUCKET_COUNT = 1000
"""The maximum number of `TimeBuckets`, which bounds the times that an engine returns."""


class MatchPatterns(NamedTuple):
    """Class counts per pattern. The rows of a pattern match the same paths, and it may repeat."""

    matches: NDArray[np.bool_]
    """[path, pattern]."""
    counts: Counts
    """[pattern, class]."""


class AdditiveModel(NamedTuple):
    """Each output is the sum of the weights of the paths that a row matches. See `logistic_fit`."""

    paths: Sequence[NodePath]
    weights: NDArray[np.float64]
    """[path, output]."""
    output_classes: Sequence[int]


class ResidualRequest(NamedTuple):
    path: NodePath
    output_index: int


class PatternCounter(Protocol):
    def count_match_patterns(self, paths: Sequence[NodePath]) -> MatchPatterns: ...


class ResidualCounter(PatternCounter, Protocol):
    """The aggregates from which an additive model is learned."""

    def build_residual_histograms(
        self, model: AdditiveModel, requests: Sequence[ResidualRequest]
    ) -> Counts:
        """Return [request, bin, 2] histograms of the rows that match each request's path.

        With p as the probability of the output's class, a row of that class adds weight x (1 - p)
        at index 0, and another row adds weight x p at index 1. See `weights.round_residuals`.
        """


class HistogramBuilder(PatternCounter, Protocol):
    """A table binned by one layout. Counts are sums of weights from `scale_weights`."""

    @property
    def max_batch_cells(self) -> int:
        """The maximum number of histogram cells (nodes x bins x classes) to request in one call."""

    def build_histograms(
        self, nodes: Sequence[TreeNode], layout: BinLayout | None = None
    ) -> Counts:
        """Return [node, bin, class] counts of the rows that satisfy each node's path.

        `layout` is the builder's own or a result of its `select_columns`, and gives the bin axis.
        Nodes overlap only during lookahead. Unweighted counts may be int32, which is faster.
        """

    def build_path_histograms(
        self, paths: Sequence[NodePath], layout: BinLayout | None = None
    ) -> Counts:
        """Return [path, bin, class] counts for disjoint `paths` that are not nodes of a tree."""

    def count_pairs(self, groupings: Sequence[BinGrouping]) -> list[Counts]:
        """Return [group, group, class] counts for each of `groupings`, whose paths are disjoint.

        Only the blocks whose first column is not before their second column are filled.
        """

    def count_first_matches(self, paths: Sequence[NodePath]) -> Counts:
        """Return [path, class] counts, assigning each row to the first path that it satisfies."""


class Holdout(NamedTuple):
    fraction: float


class Fold(NamedTuple):
    fold_index: int
    fold_count: int


class Period(NamedTuple):
    """The times from `first` to `last`, inclusive."""

    first: float
    last: float


class TieCounts(NamedTuple):
    """Totals over the ties of each size. A tie is a maximal set of rows with identical inputs."""

    sizes: NDArray[np.float64]
    tie_counts: NDArray[np.float64]
    pure_counts: NDArray[np.float64]
    """The number of ties whose rows all have the same class."""


class GroupCounts(NamedTuple):
    column_name: str
    group_count: int
    ungrouped_row_count: int
    """The rows whose group value is missing."""


class TimeBuckets(NamedTuple):
    """Disjoint ranges of the --time column, ascending. Missing values are in none.

    A time with `n` earlier rows is in the bucket `n * TIME_BUCKET_COUNT // total_row_count`.
    """

    column_name: str
    data_type: DataType
    minimums: NDArray[np.float64]
    maximums: NDArray[np.float64]
    row_counts: NDArray[np.int64]
    written_as: tuple[str, ...] = ()


class RowSplit(NamedTuple):
    training_source: TrainingSource
    test_row_count: int
    count_test_outcomes: Callable[[RuleSet], ContingencyTable]


class RowSplitter(Protocol):
    """Splits rows by their content, so that the result does not depend on their order.

    A split is None if either side is empty. Each split may invalidate the previous one.
    """

    def count_ties(self) -> TieCounts: ...

    def count_groups(self) -> GroupCounts | None:
        """Return None if there is no --group column."""

    def count_times(self) -> TimeBuckets | None:
        """Return None if there is no --time column."""

    def split_stratified(self, test_rows: Holdout | Fold, max_copy_count: int) -> RowSplit | None:
        """Split off a systematic sample of units, sorted by class, by size, then pseudorandomly.

        A unit is a group, or else a tie of at most `max_copy_count` rows, or else one row. Groups
        that consist of the same such ties are one unit.
        """

    def split_by_time(self, period: Period) -> RowSplit | None:
        """Test on the rows in `period`, and train on those with an earlier or a missing time.

        Rows whose group has training rows are not tested.
        """


class TrainingSource(Protocol):
    """The labeled rows of a table, excluding those with weight 0."""

    target: str
    classes: tuple[Label, ...]
    """In sorted order."""
    row_count: int
    default_lookahead: int

    def profile_columns(self) -> Sequence[ColumnProfile]:
        """Return the profile of each input column, in table order."""

    def create_histogram_builder(self, layout: BinLayout) -> HistogramBuilder: ...

    def create_private_counter(self, layout: BinLayout, row_count: int) -> ResidualCounter | None:
        """Return a counter of at most `row_count` rows, which stay in the engine.

        Return None if `sample_rows` is allowed without --sample.
        """

    def sample_rows(
        self, layout: BinLayout, row_count: int, *, is_requested: bool
    ) -> TrainingSource:
        """Return about `row_count` rows in memory, selected independently of the row order.

        `is_requested` is true if the user passed --sample.
        """

    def create_splitter(self, column_names: Collection[str]) -> RowSplitter:
        """Return a splitter for which rows are identical if they are equal in `column_names`."""

    def count_matches(self, conjunctions: Sequence[Sequence[Condition]]) -> Counts:
        """Return [conjunction, class] counts by first match. The last index is for no match."""

    def select_matches(
        self, conjunctions: Sequence[Sequence[Condition]], match_index: int
    ) -> TrainingSource:
        """Return the rows that `count_matches` counts at `match_index`. There must be some.

        Their weights keep the scale of this source. Each call may invalidate the previous result.
        """

    def score_rows(self, ruleset: RuleSet) -> ContingencyTable:
        """Count the outcomes of `ruleset` on these rows."""
