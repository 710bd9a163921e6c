"""Evaluate the learner on rows that it was not trained on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from id3gen.base.errors import Id3genError
from id3gen.evaluation.evaluator import evaluate_ruleset, pool_folds
from id3gen.evaluation.result import Evaluation
from id3gen.evaluation.split_plan import SplitPlan
from id3gen.learn.feature_selection import find_identifier_columns
from id3gen.learn.grower import ProgressCallback
from id3gen.learn.learner import TrainingResult
from id3gen.learn.options import LearnOptions
from id3gen.learn.policy import learn_beneath_policy
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.ruleset import RuleSet

DEFAULT_FOLD_COUNT = 5


def train_with_holdout(
    source: TrainingSource,
    options: LearnOptions,
    policy: RuleSet | None,
    fraction: float,
    progress: ProgressCallback,
) -> tuple[TrainingResult, Evaluation]:
    """Learn rules without `fraction` of the rows, and evaluate the rules on those rows."""
    plan, identifier_columns = _plan_splits(source, options)
    split = plan.split_holdout(fraction)
    result = learn_beneath_policy(
        split.training_source, options, policy, progress, identifier_columns
    )
    outcomes = split.count_test_outcomes(result.ruleset)
    evaluation = evaluate_ruleset(result.ruleset, outcomes, "held-out rows")
    return result, replace(evaluation, notes=(*plan.notes, *evaluation.notes))


def cross_validate(
    source: TrainingSource,
    options: LearnOptions,
    policy: RuleSet | None,
    fold_count: int | None,
    progress: ProgressCallback,
) -> Evaluation:
    """Return the pooled metrics of `fold_count` folds, each scored by rules learned without it.

    If `fold_count` is None, use `DEFAULT_FOLD_COUNT` folds, or one per group if there are fewer.
    """
    plan, identifier_columns = _plan_splits(source, options)
    fold_count = fold_count or max(2, min(DEFAULT_FOLD_COUNT, plan.max_fold_count))

    def report_fold(fold_index: int, _stage: str, _fraction: float) -> None:
        progress("Cross-validating", fold_index / fold_count)

    fold_results = []
    for fold_index, split in enumerate(plan.iter_folds(fold_count)):
        fold_progress = partial(report_fold, fold_index)
        result = learn_beneath_policy(
            split.training_source, options, policy, fold_progress, identifier_columns
        )
        fold_results.append((result.ruleset, split.count_test_outcomes(result.ruleset)))
    if not fold_results:
        raise Id3genError("cross-validation needs two different groups, and all are identical.")
    method = "forward-chaining" if plan.is_chronological else "cross-validation"
    evaluation = pool_folds(fold_results, f"held-out rows ({len(fold_results)}-fold {method})")
    return replace(evaluation, notes=(*plan.notes, *evaluation.notes))


def _plan_splits(source: TrainingSource, options: LearnOptions) -> tuple[SplitPlan, Sequence[str]]:
    """Return the plan and the identifier columns, which differ between the copies of a row."""
    profiles = source.profile_columns()
    identifier_columns = find_identifier_columns(profiles, options)
    input_profiles = [
        profile
        for profile in profiles
        if profile.name not in (*identifier_columns, *options.ignore)
    ]
    return SplitPlan(source, input_profiles), identifier_columns
