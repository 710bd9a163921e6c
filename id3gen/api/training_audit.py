"""Build what a rule file records about its training: the training record and the baseline."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from id3gen.api.config import TrainConfig
from id3gen.api.training_input import TrainingInput
from id3gen.evaluation.result import Evaluation
from id3gen.learn.column_baselines import build_column_baselines
from id3gen.learn.data_hash import compute_data_hash
from id3gen.learn.feature_selection import parse_codes
from id3gen.learn.input_binning import BinnedInputs, bin_inputs
from id3gen.learn.learner import TrainingResult
from id3gen.learn.memory_source import MemorySource
from id3gen.learn.options import MODE_OPTIONS, LearnOptions
from id3gen.learn.training_source import TrainingSource
from id3gen.rules.columns import normalize_number
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.training_record import Baseline, OptionValue, TrainingRecord

_METRIC_DECIMALS = 4


def add_audit_trail(result: TrainingResult, table: TrainingInput, config: TrainConfig) -> RuleSet:
    """Return the learned rule set with its record, but no metrics, and its columns' baseline."""
    training_inputs = table_inputs = _bin_by_default(result.source, result, table)
    if result.source is not table.source:
        table_inputs = _bin_by_default(table.source, result, table)
    ruleset = result.ruleset
    record = TrainingRecord(
        config.learn.mode,
        result.source.row_count,
        compute_data_hash(table_inputs, table.source.target, table.source.classes),
        compute_fingerprint(ruleset),
        tuple(_iter_options(table, config)),
    )
    columns = build_column_baselines(training_inputs, ruleset.inputs)
    return replace(ruleset, training=record, baseline=Baseline(columns) if columns else None)


def record_metrics(ruleset: RuleSet, evaluation: Evaluation | None) -> RuleSet:
    """Add the held-out metrics of `evaluation` to the training record."""
    if evaluation is None or evaluation.basis == "training rows" or ruleset.training is None:
        return ruleset
    values = {
        "AUC": evaluation.auc,
        "accuracy": evaluation.accuracy,
        "log loss": evaluation.log_loss,
    }
    metrics = tuple(
        (name, round(value, _METRIC_DECIMALS))
        for name, value in values.items()
        if value is not None and math.isfinite(value)
    )
    record = replace(ruleset.training, metrics_basis=evaluation.basis, metrics=metrics)
    return replace(ruleset, training=record)


def _bin_by_default(
    source: TrainingSource, result: TrainingResult, table: TrainingInput
) -> BinnedInputs:
    """Return `source` in the bins of the default mode, so that no option changes the hash."""
    options = table.options
    if source is result.source and not (options.classic or options.codes or table.policy):
        return result.inputs
    default_options = LearnOptions(ignore=table.private_columns)
    return bin_inputs(source, default_options, result.inputs.identifier_columns)


def _iter_options(table: TrainingInput, config: TrainConfig) -> Iterator[tuple[str, OptionValue]]:
    """Yield the options that affect the rules. For `policy`, yield the ids of its rules."""
    options, validation = config.learn, config.validation
    values = {
        name: value
        for name, value in options.changed_options.items()
        if name == "bag" or name not in (*MODE_OPTIONS, "lookahead", "policy")
    }
    lookahead = table.source.default_lookahead if options.lookahead is None else options.lookahead
    if options.mode == "tree" and lookahead != MemorySource.default_lookahead:
        values["lookahead"] = lookahead
    if table.policy is not None:
        values["policy"] = [rule.id for rule in table.policy.all_rules]
    if validation.holdout_fraction:
        values["holdout"] = validation.holdout_fraction
    if options.costs:
        values["costs"] = {
            _format_cost_key(key): float(cost) for key, cost in options.costs.items()
        }
    if options.codes:
        values["codes"] = {name: parse_codes(name, codes) for name, codes in options.codes.items()}
    for name, value in (values | validation.split_columns).items():
        yield name, _convert_option_value(value)


def _format_cost_key(key: object) -> str:
    return ":".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _convert_option_value(value: Any) -> OptionValue:
    if isinstance(value, Mapping):
        return {key: _convert_option_value(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return list(map(_convert_option_value, value))
    option_value: OptionValue = normalize_number(value) if isinstance(value, float) else value
    return option_value
