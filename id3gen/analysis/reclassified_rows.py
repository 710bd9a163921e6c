"""Write the rows of a table for which two rule sets give different classes or actions."""

from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from id3gen.analysis.swap_table import make_class_key
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.scoring.output_values import OutputBuilder, OutputColumn
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches
from id3gen.scoring.scored_table import open_scored_table
from id3gen.scoring.table_writer import TableWriter
from id3gen.tables.arrow_arrays import from_numpy
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.options import ReadOptions
from id3gen.tables.table import deduplicate_names
from id3gen.tables.table_reader import TableInput


def has_target_column(ruleset: RuleSet, data: TableInput, options: ReadOptions) -> bool:
    """Return whether `data` has the target column of `ruleset`."""
    with open_scored_table(data, options, ruleset) as table:
        return table.has_column(ruleset.target)


def write_reclassified_rows(
    old: RuleSet, new: RuleSet, data: TableInput, options: ReadOptions, path: Path
) -> list[str]:
    """Write each row whose class or action changes to `path`. Return the summary lines."""
    with open_scored_table(data, options, old, new) as table, ExitStack() as stack:
        format_detector = FormatDetector(options, table)
        scorers = [BatchScorer(ruleset, table, format_detector) for ruleset in (old, new)]
        messages: dict[str, None] = {}
        write_batch = None
        for batch in table.iter_batches(range(len(table.names)), "Writing"):
            old_columns, new_columns = (
                _build_columns(scorer.ruleset, scorer.match_rules(batch)) for scorer in scorers
            )
            has_moved = _compare_columns(old_columns["prediction"], new_columns["prediction"])
            has_moved |= _compare_columns(old_columns["action"], new_columns["action"])
            columns = {
                f"{version}_{name}": OutputColumn(column.values, column.codes[has_moved])
                for version, version_columns in (("old", old_columns), ("new", new_columns))
                for name, column in version_columns.items()
                if name != "action" or column.values
            }
            if write_batch is None:
                names = deduplicate_names([*table.names, *columns])[-len(columns) :]
                writer = TableWriter(table, names, messages=messages)
                write_batch = stack.enter_context(writer.open_output(path))
            mask = from_numpy(has_moved)
            write_batch([raw.values.filter(mask) for raw in batch.values()], list(columns.values()))
    return [*messages, f"Wrote {path}"]


def _build_columns(ruleset: RuleSet, matches: RuleMatches) -> dict[str, OutputColumn]:
    """Return the class, action, scores and rule, under names that no input column changes."""
    names = allocate_output_names(replace(ruleset, columns=(), target=""))
    columns = OutputBuilder(ruleset, matches).build_columns(names)
    columns.setdefault("action", OutputColumn([], np.full_like(matches.rule_indexes, UNCOVERED)))
    kept_names = filter(None, ["prediction", "action", *names.scores, names.rule])
    return {name: columns[name] for name in kept_names}


def _compare_columns(old: OutputColumn, new: OutputColumn) -> NDArray[np.bool_]:
    """Return the mask of the rows whose values differ."""
    codes: dict[Hashable, int] = {}

    def encode_values(column: OutputColumn) -> NDArray[np.intp]:
        keys = map(make_class_key, [*column.values, None])
        return np.array([codes.setdefault(key, len(codes)) for key in keys]).take(column.codes)

    return np.not_equal(encode_values(old), encode_values(new))
