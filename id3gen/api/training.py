"""Read a table, learn rules from it, and validate them."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Unpack

from id3gen.api.config import TrainConfig, parse_train_config
from id3gen.api.deferred_evaluation import DeferredEvaluation
from id3gen.api.frame_spellings import record_frame_spellings
from id3gen.api.inputs import list_input_files, resolve_counted_input
from id3gen.api.keywords import PathArgument, TrainKeywords
from id3gen.api.messages import warn_unseen_categories
from id3gen.api.provenance import Provenance
from id3gen.api.rules import Rules
from id3gen.api.summary import MetricMessage, describe_training_rows
from id3gen.api.table_names import get_table_name
from id3gen.api.training_audit import add_audit_trail, record_metrics
from id3gen.api.training_input import TrainingInput, is_standard_input, open_training_input
from id3gen.base.option_fields import build_value_error
from id3gen.database.options import ConnectionOptions, DatabaseInput, resolve_input
from id3gen.evaluation.evaluator import describe_basis, evaluate_ruleset
from id3gen.evaluation.event_dates import describe_event_dates
from id3gen.evaluation.options import ValidationOptions
from id3gen.evaluation.result import Evaluation
from id3gen.learn.grower import ProgressCallback, ignore_progress
from id3gen.learn.learner import TrainingResult
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.policy import learn_beneath_policy
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.ruleset import RuleSet
lazy from id3gen.evaluation.baseline_update import update_action_baseline, update_score_baseline
lazy from id3gen.evaluation.cross_validation import (
    cross_validate,
    train_with_holdout,
)
lazy from id3gen.evaluation.out_of_bag import evaluate_out_of_bag
lazy from id3gen.evaluation.outcome_dispatch import count_outcomes

MIN_CROSS_VALIDATION_ROWS = 50


def train(
    data: Any = None,
    target: Hashable | None = None,
    *,
    config: PathArgument | None = None,
    progress: ProgressCallback | None = None,
    **options: Unpack[TrainKeywords],
) -> Rules:
    """Learn rules from a frame, a file or a database. The options are those of `id3gen train`.

    `data` can also be a DuckDB relation, a Spark DataFrame or, with `table` or `query`, a
    SQLAlchemy engine. `config` is a TOML file of keywords, which the arguments override.
    `progress` is called with a stage's name and its completed fraction, and may raise to cancel.
    """
    if progress is not None and not callable(progress):
        raise build_value_error("progress", "a function", progress)
    arguments = {"data": data, "target": target, "config": config}
    values = {name: value for name, value in arguments.items() if value is not None}
    return train_from_config(parse_train_config({**values, **options}), progress)


def train_from_config(config: TrainConfig, progress: ProgressCallback | None = None) -> Rules:
    data, render_defaults = resolve_counted_input(config.data, config.database)
    validation, progress = config.validation, progress or ignore_progress
    progress("Reading", 0.0)
    with open_training_input(data, config) as table:
        result, evaluation = _learn_and_validate(table, validation, progress)
        ruleset = record_frame_spellings(result.ruleset, result.inputs.profiles, data)
        ruleset = add_audit_trail(replace(result, ruleset=ruleset), table, config)
        training_evaluation = None
        # Otherwise, the rules' own counts give the metrics and complete the baseline.
        if ruleset.points or table.policy:
            ruleset, training_evaluation = _evaluate_training_rows(ruleset, result.source)
        date_messages = describe_event_dates(table.source, ruleset, validation.time is not None)
    messages = [*table.messages, *result.messages, *date_messages]
    if validation.test is not None:
        evaluation, test_messages = _evaluate_test_rows(ruleset, data, config)
        warn_unseen_categories(test_messages)
        messages += [f"In the test rows: {message}" for message in test_messages]
    if training_evaluation:
        messages += describe_training_rows(training_evaluation)
    # Bootstrap samples ignore --group, so its rows would not be out of bag together.
    if result.out_of_bag and validation.group is None:
        out_of_bag_evaluation = evaluate_out_of_bag(ruleset, result.out_of_bag)
        if evaluation or table.policy:
            messages += map(MetricMessage, out_of_bag_evaluation.format_summary())
        else:
            evaluation = out_of_bag_evaluation
    provenance = Provenance(
        input_files=list_input_files(*config.inputs),
        messages=tuple(messages),
        build_trace=result.build_trace and cache(result.build_trace),
        evaluation=evaluation,
        deferred_evaluation=None if evaluation else _defer_cross_validation(table, data, config),
        render_defaults=render_defaults,
        schema=table.schema if isinstance(data, DatabaseInput) and data.table else None,
        table_name=get_table_name(data if validation.test is None else validation.test),
    )
    return Rules(record_metrics(ruleset, evaluation), provenance)


def _learn_and_validate(
    table: TrainingInput, validation: ValidationOptions, progress: ProgressCallback
) -> tuple[TrainingResult, Evaluation | None]:
    source, options, policy = table.source, table.options, table.policy
    if holdout_fraction := validation.holdout_fraction:
        return train_with_holdout(source, options, policy, holdout_fraction, progress)
    result = learn_beneath_policy(source, options, policy, progress)
    return result, _cross_validate(table, validation.cv, progress) if validation.cv else None


def _cross_validate(
    table: TrainingInput, fold_count: int | None, progress: ProgressCallback
) -> Evaluation:
    return cross_validate(table.source, table.options, table.policy, fold_count, progress)


def _defer_cross_validation(
    table: TrainingInput, data: Any, config: TrainConfig
) -> DeferredEvaluation | None:
    def reopen_and_cross_validate(progress: ProgressCallback) -> Evaluation:
        with open_training_input(data, config) as reopened_table:
            return _cross_validate(reopened_table, None, progress)

    if table.source.row_count < MIN_CROSS_VALIDATION_ROWS:
        return None
    if isinstance(table.source, MemorySource):
        return DeferredEvaluation(partial(_cross_validate, table, None))
    return None if is_standard_input(data) else DeferredEvaluation(reopen_and_cross_validate)


def _evaluate_training_rows(ruleset: RuleSet, source: TrainingSource) -> tuple[RuleSet, Evaluation]:
    """Return `ruleset` with the baseline of its scores and actions, and its training metrics."""
    outcomes = source.score_rows(ruleset)
    ruleset = update_action_baseline(update_score_baseline(ruleset, outcomes), outcomes)
    return ruleset, evaluate_ruleset(ruleset, outcomes, "training rows")


def _evaluate_test_rows(
    ruleset: RuleSet, data: Any, config: TrainConfig
) -> tuple[Evaluation, tuple[str, ...]]:
    test_data = _resolve_test_input(data, config.validation.test)
    counts = count_outcomes([ruleset], test_data, config.read, weight=config.learn.weight)
    basis = "training rows" if describe_basis(ruleset, counts) == "training rows" else "test rows"
    return evaluate_ruleset(ruleset, counts, basis), counts.messages


def _resolve_test_input(data: Any, test: Any) -> Any:
    """If `data` is in a database, treat a `test` string that names no file as a table in it."""
    has_tables = isinstance(data, DatabaseInput) and (data.table or data.query)
    if has_tables and isinstance(test, str) and test != "-" and not Path(test).exists():
        return DatabaseInput(data.db, test)
    return resolve_input(test, ConnectionOptions())
