"""Choose the training and test rows of each split, and describe that choice for the summary."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count
from id3gen.evaluation.copy_detection import find_copies
from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.training_source import (
    Fold,
    Holdout,
    Period,
    RowSplit,
    TimeBuckets,
    TrainingSource,
)
from id3gen.rules.columns import Column, normalize_number
from id3gen.rules.formatting import format_name
from id3gen.tables.split_keys import SECONDS_PER_DAY


class SplitPlan:
    """The splits of `source`. Two rows are identical if they are equal in all of `profiles`."""

    def __init__(self, source: TrainingSource, profiles: Sequence[ColumnProfile]) -> None:
        self._row_count, self._profiles = source.row_count, profiles
        self._splitter = source.create_splitter({profile.name for profile in profiles})
        self._groups, self._times = self._splitter.count_groups(), self._splitter.count_times()
        self.notes: list[str] = []
        """Summary lines, which are complete once the splits have been generated."""

    @property
    def is_chronological(self) -> bool:
        return self._times is not None

    @property
    def max_fold_count(self) -> int:
        if self._times is not None:
            return len(self._times.row_counts) - 1
        if self._groups is not None:
            return self._groups.group_count + self._groups.ungrouped_row_count
        return self._row_count

    def split_holdout(self, fraction: float) -> RowSplit:
        if self._times is not None:
            splits = list(self._iter_time_splits(self._times, [1 - fraction], "a holdout"))
        else:
            splits = list(self._iter_stratified_splits([Holdout(fraction)]))
        if not splits:
            subject = f"{self._row_count} rows"
            if self._groups is not None:
                name = self._groups.column_name
                subject = f"{format_count(self._groups.group_count, 'group')} in {name!r}"
            raise Id3genError(f"--holdout {fraction} of {subject} leaves one side with none.")
        return splits[0]

    def iter_folds(self, fold_count: int) -> Iterator[RowSplit]:
        """Yield the folds that have test rows. Each may invalidate the previous one."""
        if self._times is not None:
            fractions = [(index + 1) / (fold_count + 1) for index in range(fold_count)]
            return self._iter_time_splits(self._times, fractions, f"{fold_count}-fold validation")
        if fold_count <= self.max_fold_count:
            folds = [Fold(index, fold_count) for index in range(fold_count)]
            return self._iter_stratified_splits(folds)
        if self._groups is not None:
            raise Id3genError(
                f"{fold_count}-fold cross-validation needs at least {fold_count} groups, and the "
                f"--group column {self._groups.column_name!r} has {self._groups.group_count}."
            )
        raise Id3genError(
            f"--cv {fold_count} needs as many rows, and the table has {self._row_count}."
        )

    def _iter_stratified_splits(self, selections: Sequence[Holdout | Fold]) -> Iterator[RowSplit]:
        copies = find_copies(self._splitter.count_ties(), self._profiles, self._row_count)
        if (groups := self._groups) is not None:
            note = (
                f"Rows with the same {format_name(groups.column_name)} were held out together "
                f"({format_count(groups.group_count, 'group')})."
            )
            if groups.ungrouped_row_count:
                ungrouped_rows = format_count(groups.ungrouped_row_count, "row")
                note += f" It is missing in {ungrouped_rows}, which no group contains."
            self.notes.append(note)
        if copies.row_count:
            self.notes.append(
                f"Found {format_count(copies.row_count, 'duplicate row')}. "
                f"Identical {'groups' if groups else 'rows'} were held out together."
            )
        for test_rows in selections:
            if split := self._splitter.split_stratified(test_rows, copies.max_copy_count):
                yield split

    def _iter_time_splits(
        self, times: TimeBuckets, fractions: Sequence[float], method: str
    ) -> Iterator[RowSplit]:
        """Yield a split per period. A period starts after each of `fractions` of the rows."""
        if len(times.row_counts) <= len(fractions):
            raise Id3genError(
                f"{method} by --time needs at least {len(fractions) + 1:,} periods, and "
                f"{times.column_name!r} can be split into only {len(times.row_counts):,}."
            )
        starts, test_row_count = _find_period_starts(times, fractions), 0
        for start, stop in pairwise([*starts, len(times.row_counts)]):
            period = Period(float(times.minimums[start]), float(times.maximums[stop - 1]))
            if split := self._splitter.split_by_time(period):
                test_row_count += split.test_row_count
                yield split

        name, period_text = format_name(times.column_name), _format_period(times, starts[0])
        note = f"Tested on {name} {period_text}, with rules learned from earlier rows."
        if len(starts) > 1:
            note = (
                f"Tested on {name} {period_text} in {len(starts)} periods, "
                "each with rules learned from earlier rows."
            )
        if untimed_count := self._row_count - int(times.row_counts.sum()):
            note += f" {format_count(untimed_count, 'row')} with no {name} counted as earlier."
        self.notes.append(note)
        if self._groups is None:
            return
        group_name = format_name(self._groups.column_name)
        if not test_row_count:
            raise Id3genError(
                f"--time with --group tests only new groups, and every {group_name} with {name} "
                f"{period_text} also has earlier rows. Replace --group with --ignore to test those."
            )
        if skipped_count := int(times.row_counts[starts[0] :].sum()) - test_row_count:
            self.notes.append(
                f"Not tested: {format_count(skipped_count, 'row')} whose {group_name} "
                "also has earlier rows."
            )


def _find_period_starts(times: TimeBuckets, fractions: Sequence[float]) -> list[int]:
    """Return increasing bucket indexes, each preceded by about its fraction of the rows."""
    earlier_fractions = (times.row_counts.cumsum() - times.row_counts) / times.row_counts.sum()
    starts = [0]
    for index, fraction in enumerate(fractions):
        nearest = int(np.abs(earlier_fractions - fraction).argmin())
        max_start = len(earlier_fractions) - len(fractions) + index
        starts.append(min(max(nearest, starts[-1] + 1), max_start))
    return starts[1:]


def _format_period(times: TimeBuckets, start: int) -> str:
    """Return the range from the bucket at `start` to the last one."""
    bounds = [float(times.minimums[start]), float(times.maximums[-1])]
    texts = [str(normalize_number(bound)) for bound in bounds]
    if times.data_type == "date":
        instants = [datetime(1970, 1, 1) + timedelta(seconds=bound) for bound in bounds]
        has_time_of_day = any(bound % SECONDS_PER_DAY for bound in bounds)
        texts = [str(instant if has_time_of_day else instant.date()) for instant in instants]
    column = Column(times.column_name, times.data_type, written_as=times.written_as)
    unit = SECONDS_PER_DAY if times.data_type == "date" else 1
    texts = [
        column.format_in_notation(bound / unit) or text
        for bound, text in zip(bounds, texts, strict=True)
    ]
    return texts[0] if bounds[0] == bounds[1] else f"from {texts[0]} to {texts[1]}"
