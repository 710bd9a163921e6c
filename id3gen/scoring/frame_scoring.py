"""Score a whole table into a pandas object, for the library."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
lazy import pandas as pd

from id3gen.base.errors import Id3genError
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.scoring.output_values import (
    OutputBuilder,
    OutputColumn,
)
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches
from id3gen.scoring.scored_table import open_scored_table
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.frame_reader import is_pandas
from id3gen.tables.options import ReadOptions
from id3gen.tables.table_reader import TableInput
from id3gen.tables.typed_columns import TypedColumn

type MessageCallback = Callable[[Sequence[str]], None]
"""Receives the summary messages about how the table was read and scored."""


def score_frame(
    ruleset: RuleSet,
    data: TableInput,
    options: ReadOptions,
    *,
    with_fingerprint: bool = False,
    reason_count: int = 0,
    on_messages: MessageCallback | None = None,
) -> pd.DataFrame:
    """Return only the output columns, with the index of `data`."""
    matches, input_names = _match_table_rows(ruleset, data, options, on_messages)
    names = allocate_output_names(ruleset, input_names, reason_count)
    columns = OutputBuilder(ruleset, matches).build_columns(names)
    if with_fingerprint:
        codes = np.zeros_like(matches.rule_indexes)
        columns[names.fingerprint] = OutputColumn([compute_fingerprint(ruleset)], codes)
    return _build_frame(list(columns), list(columns.values()), data)


def predict_classes(
    ruleset: RuleSet,
    data: TableInput,
    options: ReadOptions,
    *,
    on_messages: MessageCallback | None = None,
) -> pd.Series[Any]:
    matches, _ = _match_table_rows(ruleset, data, options, on_messages)
    column = OutputBuilder(ruleset, matches).build_prediction_column()
    return _build_frame(["prediction"], [column], data)["prediction"]


def predict_probabilities(
    ruleset: RuleSet,
    data: TableInput,
    options: ReadOptions,
    *,
    on_messages: MessageCallback | None = None,
) -> pd.DataFrame:
    if not ruleset.has_probabilities:
        raise Id3genError(
            f"{ruleset.source} has no class counts, so it gives no probabilities. "
            "Count them on a labelled table: id3gen compile RULES --data TABLE -o NEW.rules"
        )
    matches, _ = _match_table_rows(ruleset, data, options, on_messages)
    columns = OutputBuilder(ruleset, matches).build_probability_columns()
    return _build_frame(ruleset.classes, columns, data)


def iter_input_batches(
    ruleset: RuleSet, data: TableInput, options: ReadOptions
) -> Iterator[tuple[list[TypedColumn], int]]:
    """Yield each batch's typed input columns and row count, the arguments of `match_rules`."""
    with open_scored_table(data, options, ruleset) as table:
        scorer = BatchScorer(ruleset, table, FormatDetector(options, table))
        yield from map(scorer.convert_batch, table.iter_batches(scorer.column_indexes, "Reading"))


def _match_table_rows(
    ruleset: RuleSet, data: TableInput, options: ReadOptions, on_messages: MessageCallback | None
) -> tuple[RuleMatches, Sequence[str]]:
    """Return each row's matching rule, and the table's column names."""
    with open_scored_table(data, options, ruleset) as table:
        scorer = BatchScorer(ruleset, table, FormatDetector(options, table))
        matches = scorer.match_rules(table.read_columns(scorer.column_indexes))
    if on_messages:
        on_messages([*table.messages.values(), *scorer.build_messages()])
    return matches, table.names


def _build_frame(
    names: Sequence[Any], columns: Sequence[OutputColumn], data: TableInput
) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_expand_column, columns))), copy=False)
    frame.columns = pd.Index(names)
    if is_pandas(data):
        frame.index = data.index
    return frame


def _expand_column(column: OutputColumn) -> pd.Series[Any]:
    """Give an uncovered row None, or NaN among floats, so that integers never become floats."""
    values, value_types = list(column.values), set(map(type, column.values))
    if (column.codes == UNCOVERED).any():
        values.append(None)
    can_infer_dtype = value_types == {float} or (len(value_types) == 1 and None not in values)
    distinct_values = pd.Series(values, dtype=None if can_infer_dtype else object)
    return pd.Series(
        distinct_values.array.take(column.codes), dtype=distinct_values.dtype, copy=False
    )
