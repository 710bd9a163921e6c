"""Compare a table's rows with the baseline of a rule file."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.evaluation.action_metrics import count_actions
from id3gen.evaluation.drift_result import BinShare, DriftResult, PeriodDrift, Stability
from id3gen.evaluation.group_metrics import measure_group
from id3gen.evaluation.input_counts import InputCounts, iter_input_counts
from id3gen.evaluation.metrics import compute_psi, divide_or_none
from id3gen.evaluation.rule_counts import RuleCounts, count_rule_rows
from id3gen.rules.columns import Column
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import format_condition, format_label, format_name
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.training_record import Baseline, Distribution
from id3gen.rules.value_sets import Ranges
from id3gen.scoring.contingency_table import ContingencyTable

_SIGNIFICANCE_LEVEL = 0.001
"""Low, because a report tests many variables. The periods divide it among themselves."""
_MIN_EXPECTED_COUNT = 2


class _DriftLimits(NamedTuple):
    max_psi: float
    significance_level: float = _SIGNIFICANCE_LEVEL


def measure_drift(
    ruleset: RuleSet, outcomes: ContingencyTable, by: str | None, max_psi: float
) -> DriftResult:
    if not any(outcomes.counts.values()):
        raise Id3genError("the table has no rows to monitor.")
    overall = _measure_period(ruleset, None, outcomes, _DriftLimits(max_psi))
    if all(variable.psi is None for variable in overall.variables):
        raise Id3genError(
            f"{ruleset.source} has no baseline and no valid counts to compare with. Record them: "
            "id3gen compile RULES --data TABLE --baseline -o NEW.rules"
        )
    tables = {
        name: table
        for name, table in outcomes.split_by_group().items()
        if any(table.counts.values())
    }
    periods = tuple(
        _measure_period(
            ruleset, name, table, _DriftLimits(max_psi, _SIGNIFICANCE_LEVEL / len(tables)), by
        )
        for name, table in tables.items()
    )
    notes = []
    if _tests_by_column(ruleset, by):
        notes.append(
            f"The rules test {format_name(by or '')}, so their results differ between its values "
            "by design, and only the other inputs can drift there."
        )
    if names := [item.title for item in overall.variables if item.psi is None]:
        notes.append(
            f"The rule file has no baseline for {format_list(names)}, or an edit outdated it. "
            "`id3gen compile --data TABLE --baseline` records one."
        )
    return DriftResult(
        ruleset.target,
        compute_fingerprint(ruleset),
        ruleset.positive,
        max_psi,
        by,
        overall,
        periods,
        tuple(notes),
    )


def _measure_period(
    ruleset: RuleSet,
    name: str | None,
    outcomes: ContingencyTable,
    limits: _DriftLimits,
    by: str | None = None,
) -> PeriodDrift:
    output_limits = _DriftLimits(math.inf) if _tests_by_column(ruleset, by) else limits
    variables = [
        *_iter_output_stabilities(ruleset, outcomes, output_limits, by),
        *(
            _measure_input(counts, limits)
            for counts in iter_input_counts(ruleset, outcomes)
            # The column that defines the periods differs between them by construction.
            if not _is_by_column(counts.bins.column.name, by)
        ),
    ]
    metrics = measure_group(OutcomeResolver(ruleset), name or "", outcomes, ruleset.positive, None)
    return PeriodDrift(
        period=name,
        rows=metrics.rows,
        variables=tuple(variables),
        labeled=metrics.labeled,
        accuracy=metrics.accuracy,
        auc=metrics.auc,
        expected_rate=metrics.expected_rate if ruleset.positive is not None else None,
        actual_rate=metrics.positive_rate,
        actual_interval=metrics.positive_interval,
    )


def _is_by_column(name: str, by: str | None) -> bool:
    return by is not None and name.casefold() == by.casefold()


def _tests_by_column(ruleset: RuleSet, by: str | None) -> bool:
    return any(_is_by_column(column.name, by) for column in ruleset.inputs)


def _iter_output_stabilities(
    ruleset: RuleSet, outcomes: ContingencyTable, limits: _DriftLimits, by: str | None
) -> Iterator[Stability]:
    baseline = ruleset.baseline or Baseline()
    if ruleset.points and ruleset.points.score_count == 1:
        score = baseline.score or Distribution(())
        score_counts = [0.0] * (len(score.cuts) + 2)
        for ((outcome,), _, _), count in outcomes.counts.items():
            score_counts[bisect_right(score.cuts, outcome.scores[0]) if outcome.scores else -1] += (
                count
            )
        labels = [*_label_ranges(Column("score", "number"), score.cuts), "no score"]
        expected = [*score.rows, score.missing] if baseline.score else None
        yield _compare_counts("score", "score", labels, expected, score_counts, limits)
    if ruleset.rules or ruleset.points:
        rule_counts = [count_rule_rows(ruleset, outcomes)]
        if any(rule.counts is None for rule in ruleset.policy):
            # The policy was edited, so the stored counts may include the rows that it now takes.
            rule_counts.append(count_rule_rows(ruleset, outcomes, ignores_policy=True))
        stabilities = (_measure_rules(ruleset, item, limits, by) for item in rule_counts)
        yield min(stabilities, key=lambda item: item.psi or 0.0)
    if ruleset.actions:
        counts = [item.total for item in count_actions(ruleset, outcomes).values()]
        stored = baseline.actions
        expected = list(stored.rows) if stored and stored.categories == ruleset.actions else None
        labels = [*map(format_label, ruleset.actions), "no action"]
        yield _compare_counts("actions", "actions", labels, expected, counts, limits)


def _measure_rules(
    ruleset: RuleSet, counts: RuleCounts, limits: _DriftLimits, by: str | None
) -> Stability:
    """Compare the rows of each class rule or, in a point model, of the group that moved most.

    A group that tests the column `by` differs between the periods by construction, and is skipped.
    """
    row_counts = {
        rule.id: item.total
        for rule, item in zip(ruleset.all_rules, counts.by_position, strict=True)
    }
    if (points := ruleset.points) is None:
        labels = [*(rule.id for rule in ruleset.rules), "no rule"]
        actual = [*(row_counts[rule.id] for rule in ruleset.rules), counts.uncovered.total]
        stored = [*(sum(rule.counts or ()) for rule in ruleset.rules), 0.0]
        expected = stored if ruleset.probabilities else None
        if expected and ruleset.guards:  # The stored counts omit the rows that abstain.
            del labels[-1], actual[-1], expected[-1]
        return _compare_counts("rules", "rules", labels, expected, actual, limits)
    stabilities = []
    comparable_groups = [
        group
        for group in points.groups
        if not any(_is_by_column(name, by) for rule in group.rules for name, _ in rule.conditions)
    ]
    for group in comparable_groups or points.groups:
        labels = [rule.id for rule in group.rules]
        labels.append(f"not {labels[0]}" if len(labels) == 1 else f"no match in {group.name}")
        actual = [row_counts[rule.id] for rule in group.rules]
        stored = [sum(rule.counts or ()) for rule in group.rules]
        actual.append(max(0.0, counts.covered.total - sum(actual)))
        stored.append(max(0.0, sum(points.counts or ()) - sum(stored)))
        expected = stored if points.counts else None
        stabilities.append(_compare_counts("rules", "rules", labels, expected, actual, limits))
    return max(stabilities, key=lambda item: (item.drifted, item.psi or 0.0))


def _measure_input(counts: InputCounts, limits: _DriftLimits) -> Stability:
    (column, stored), actual = counts.bins, counts.distribution
    labels = [*map(format_label, stored.categories), "other"]
    if column.is_ordered:
        labels = _label_ranges(column, stored.cuts)
    expected = [*stored.rows, stored.missing] if stored.rows else None
    labels, actual_counts = [*labels, "missing"], [*actual.rows, actual.missing]
    unseen_count = None
    if column.intercepts_unseen:
        unseen_count = counts.unlisted_count
    elif column.data_type == "text" and stored.rows and not stored.rows[-1]:
        unseen_count = actual.rows[-1]
    # A column abstains on rare training values too, and the baseline counts those under "other".
    is_unseen_in_baseline = column.abstains_on_unseen and bool(stored.rows and stored.rows[-1])
    if unseen_count is not None and not is_unseen_in_baseline:
        actual_counts[-2] = max(0.0, actual_counts[-2] - unseen_count)
        labels, actual_counts = [*labels, "unseen"], [*actual_counts, unseen_count]
        expected = expected and [*expected, 0.0]
    stability = _compare_counts("column", column.name, labels, expected, actual_counts, limits)
    row_count = sum(actual_counts)
    return replace(
        stability,
        missing_rate=divide_or_none(actual.missing, row_count),
        baseline_missing_rate=divide_or_none(stored.missing, sum(expected or ())),
        unseen_rate=None if unseen_count is None else divide_or_none(unseen_count, row_count),
    )


def _label_ranges(column: Column, cuts: Sequence[float]) -> list[str]:
    if not cuts:
        return [f"any {format_name(column.name)}"]
    plain_column = replace(column, codes=())
    return [
        format_condition(
            plain_column,
            Ranges(tuple((cut, False) for cut in (low, high) if cut is not None), low is None),
        )
        for low, high in pairwise([None, *cuts, None])
    ]


def _compare_counts(
    kind: str,
    name: str,
    labels: Sequence[str],
    expected: Sequence[float] | None,
    actual: Sequence[float],
    limits: _DriftLimits,
) -> Stability:
    expected_total, actual_total = sum(expected or ()), sum(actual)
    expected = expected or [0.0] * len(actual)
    bins = tuple(
        BinShare(label, divide_or_none(before, expected_total), divide_or_none(after, actual_total))
        for label, before, after in zip(labels, expected, actual, strict=True)
    )
    if not expected_total or not actual_total:
        return Stability(kind, name, None, False, bins)
    psi = compute_psi(expected, actual)
    is_drifted = psi > limits.max_psi and is_significant(
        expected, actual, limits.significance_level
    )
    return Stability(kind, name, psi, is_drifted, bins)


def is_significant(
    baseline_counts: Sequence[float], counts: Sequence[float], level: float = _SIGNIFICANCE_LEVEL
) -> bool:
    """Return whether a G-test rejects that both samples have the same distribution.

    Bins that expect few rows are pooled, because they would distort the statistic.
    """
    totals = sum(baseline_counts), sum(counts)
    min_count = _MIN_EXPECTED_COUNT * sum(totals) / min(totals)
    pairs = list(zip(baseline_counts, counts, strict=True))
    large_pairs = [pair for pair in pairs if sum(pair) >= min_count]
    # Values that the baseline lacks are pooled apart, so that other bins cannot offset them.
    for is_new in (True, False):
        pool = [pair for pair in pairs if sum(pair) < min_count and (pair[0] == 0) == is_new]
        if any(pooled_pair := (sum(pair[0] for pair in pool), sum(pair[1] for pair in pool))):
            large_pairs.append(pooled_pair)
    if (degrees_of_freedom := len(large_pairs) - 1) < 1:
        return False
    statistic = 2 * sum(
        count * math.log(count * sum(totals) / (sum(pair) * total))
        for pair in large_pairs
        for count, total in zip(pair, totals, strict=True)
        if count
    )
    # The Wilson-Hilferty transformation makes the chi-squared statistic nearly normal.
    variance = 2 / (9 * degrees_of_freedom)
    normal = NormalDist(1 - variance, math.sqrt(variance))
    return math.cbrt(statistic / degrees_of_freedom) > normal.inv_cdf(1 - level)
