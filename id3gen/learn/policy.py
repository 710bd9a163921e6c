"""--policy: learn a model from the rows that typed rules leave, and put those rules on top."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_list
from id3gen.learn.column_declarations import update_rules
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import ProgressCallback
from id3gen.learn.learner import TrainingResult, learn_ruleset
from id3gen.learn.options import LearnOptions
from id3gen.learn.policy_columns import declare_policy_columns, declare_table_column
from id3gen.learn.training_source import TrainingSource
from id3gen.learn.weights import WEIGHT_RESOLUTION
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import check_well_formed


def learn_beneath_policy(
    source: TrainingSource,
    options: LearnOptions,
    policy: RuleSet | None,
    report_progress: ProgressCallback,
    identifier_columns: Sequence[str] | None = None,
) -> TrainingResult:
    """Like `learn_ruleset`, but with the rules of `policy` first. They count toward no limit."""
    if policy is None:
        return learn_ruleset(source, options, report_progress, identifier_columns)
    typed_rules = policy.all_rules
    conjunctions = [rule.conditions for rule in typed_rules]
    counts = source.count_matches(conjunctions or [()])[: len(conjunctions) + 1]
    if not counts[-1].any():
        raise Id3genError(f"the rules of {policy.source} take every row, so none is left to learn.")
    options = copy.replace(options, positive=policy.positive)
    profiles = source.profile_columns()
    table_columns = [
        policy.column.get(profile.name) or declare_table_column(profile, options)
        for profile in profiles
    ]
    remaining_source = (
        source.select_matches(conjunctions, len(conjunctions)) if typed_rules else source
    )
    result = learn_ruleset(
        remaining_source,
        options,
        report_progress,
        identifier_columns,
        [rule.label for rule in policy.rules],
    )

    model = _renumber_rules(result.ruleset, {rule.id for rule in typed_rules})
    model = declare_policy_columns(model, policy, table_columns)
    rule_counts = map(tuple, counts.tolist())
    ruleset = replace(
        model,
        policy=tuple(replace(rule, counts=next(rule_counts)) for rule in policy.policy),
        rules=(*(replace(rule, counts=next(rule_counts)) for rule in policy.rules), *model.rules),
        ordered=model.ordered or bool(policy.rules and model.rules),
        comments=policy.comments,
        lists=policy.lists,
        cutoffs=policy.cutoffs,
        reason_texts=tuple(pair for pair in policy.reason_texts if pair[0] in model.column),
    )
    check_well_formed(replace(ruleset, source=policy.source))
    if ruleset.points and policy.rules:
        ruleset = _recount_points(ruleset, source, counts)
    left_count = remaining_source.row_count
    messages = [f"The policy leaves {left_count:,} of {source.row_count:,} rows to learn from."]
    if empty_ids := [
        rule.id for rule, row in zip(typed_rules, counts, strict=False) if not row.any()
    ]:
        messages.append(f"No row reaches {format_list(empty_ids)}.")
    return replace(result, ruleset=ruleset, source=source, messages=(*messages, *result.messages))


def _renumber_rules(model: RuleSet, typed_ids: set[str]) -> RuleSet:
    """Number the learned rules without the ids in `typed_ids`."""
    prefix, first_number = model.all_rules[0].id[0], int(model.all_rules[0].id[1:])
    all_ids = (f"{prefix}{number}" for number in count(first_number))
    unused_ids: Iterator[str] = (rule_id for rule_id in all_ids if rule_id not in typed_ids)
    return update_rules(model, lambda _: {"id": next(unused_ids)})


def _recount_points(ruleset: RuleSet, source: TrainingSource, typed_counts: Counts) -> RuleSet:
    """Count the rows of the typed class rules in the point rules too, since they get a score."""
    assert ruleset.points is not None
    outcomes = source.score_rows(ruleset)
    counts = np.zeros((len(ruleset.all_rules), len(ruleset.classes)))
    for key, row_count in outcomes.match_counts.items():
        if not key.has_policy_match:
            counts[key.position, ruleset.classes.index(key.actual)] += row_count
    # `outcomes` has the weights as the table stores them.
    counts *= typed_counts.sum() / sum(outcomes.counts.values())
    counts = np.rint(counts * WEIGHT_RESOLUTION) / WEIGHT_RESOLUTION
    point_counts = map(tuple, counts[len(typed_counts) - 1 :].tolist())
    recounted = update_rules(replace(ruleset, rules=()), lambda _: {"counts": next(point_counts)})
    assert recounted.points is not None
    class_totals = typed_counts[len(ruleset.policy) :].sum(axis=0)
    return replace(ruleset, points=replace(recounted.points, counts=tuple(class_totals.tolist())))
