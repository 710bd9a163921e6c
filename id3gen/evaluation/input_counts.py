"""Read each input's distribution from a contingency table that was counted with `counts_inputs`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from id3gen.evaluation.rule_counts import round_count
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_matching import NULL_LABELS
from id3gen.rules.training_record import Distribution
from id3gen.scoring.baseline_bins import InputBins, list_input_bins
from id3gen.scoring.contingency_table import ContingencyTable


class InputCounts(NamedTuple):
    bins: InputBins
    distribution: Distribution
    unlisted_count: float
    """The rows of the last bin whose value the COLUMN line does not list."""


def iter_input_counts(ruleset: RuleSet, outcomes: ContingencyTable) -> Iterator[InputCounts]:
    counts: dict[int, float] = defaultdict(float)
    for key, count in outcomes.match_counts.items():
        counts[key.position] += count
    start = len(ruleset.all_rules)
    for bins in list_input_bins(ruleset):
        stop = start + bins.rule_count
        missing, *rows, listed, unlisted = (counts[position] for position in range(start, stop))
        rows.append(listed + unlisted)
        # The training table wrote its missing values as a category such as NA.
        if (marker := bins.column.missing_as) in NULL_LABELS and not bins.layout.missing:
            rows[(*bins.layout.categories, marker).index(marker)] += missing
            missing = 0
        distribution = replace(
            bins.layout,
            rows=tuple(map(round_count, rows)),
            missing=round_count(missing),
        )
        yield InputCounts(bins, distribution, unlisted)
        start = stop
