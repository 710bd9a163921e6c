"""Count again the parts of a baseline: the inputs, the scores and the actions."""

from collections import defaultdict
from dataclasses import replace

from id3gen.evaluation.action_metrics import count_actions
from id3gen.evaluation.input_counts import iter_input_counts
from id3gen.evaluation.metrics import divide_into_deciles
from id3gen.evaluation.rule_counts import round_count
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.training_record import Baseline, Distribution
from id3gen.scoring.contingency_table import ContingencyTable


def update_input_baselines(ruleset: RuleSet, outcomes: ContingencyTable) -> RuleSet:
    """Store the distributions of `outcomes`, which must be counted with `counts_inputs`."""
    counts = iter_input_counts(ruleset, outcomes)
    columns = tuple((item.bins.column.name, item.distribution) for item in counts)
    return replace(ruleset, baseline=replace(ruleset.baseline or Baseline(), columns=columns))


def update_action_baseline(ruleset: RuleSet, outcomes: ContingencyTable) -> RuleSet:
    if not ruleset.actions:
        return ruleset
    rows = tuple(round_count(counts.total) for counts in count_actions(ruleset, outcomes).values())
    actions = Distribution(rows, categories=ruleset.actions)
    return replace(ruleset, baseline=replace(ruleset.baseline or Baseline(), actions=actions))


def update_score_baseline(ruleset: RuleSet, outcomes: ContingencyTable) -> RuleSet:
    """Count the scores of `outcomes` by decile, if the rules give a single score."""
    if ruleset.points is None or ruleset.points.score_count > 1:
        return ruleset
    counts_by_score: dict[int, float] = defaultdict(float)
    missing_count = 0.0
    for ((outcome,), _, _), count in outcomes.counts.items():
        if outcome.scores:
            counts_by_score[outcome.scores[0]] += count
        else:
            missing_count += count
    bands = divide_into_deciles(counts_by_score)
    score = Distribution(
        rows=tuple(round_count(sum(counts_by_score[score] for score in band)) for band in bands),
        cuts=tuple(float(band[0]) for band in bands[1:]),
        missing=round_count(missing_count),
    )
    return replace(ruleset, baseline=replace(ruleset.baseline or Baseline(), score=score))
