"""Score the same rows with two rule sets, for the swap table of `diff`."""

import os
from pathlib import Path
from typing import Any

from id3gen.api.messages import report_messages
from id3gen.base.errors import Id3genError
from id3gen.database.options import DatabaseInput
from id3gen.evaluation.outcome_dispatch import count_outcomes
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.tables.options import ReadOptions
lazy from id3gen.analysis.reclassified_rows import has_target_column, write_reclassified_rows


def count_diff_outcomes(
    old: RuleSet,
    new: RuleSet,
    rows: Any,
    options: ReadOptions,
    *,
    weight: str | None,
    output: Path | None,
) -> ContingencyTable | None:
    """Count `rows`, unless None, under both rule sets. Write the reclassified ones to `output`."""
    is_path = isinstance(rows, str | os.PathLike)
    # A pipe can be read only once, and a database or a directory only by an engine.
    is_rereadable = os.path.isfile(rows) if is_path else not isinstance(rows, DatabaseInput | None)
    if weight is not None and rows is None:
        raise Id3genError("--weight needs --data or --db.")
    if output and not is_rereadable:
        raise Id3genError("--output needs --data, with the name of a file that exists.")
    if rows is None:
        return None
    is_labeled = has_target_column(old, rows, options) if is_rereadable else None
    counts = count_outcomes([old, new], rows, options, weight=weight, is_labeled=is_labeled)
    report_messages(counts.messages)
    if is_labeled is False:
        source = os.fspath(rows) if is_path else "The frame"
        report_messages(
            [f"{source} has no column {old.target!r}, so there are no actual outcomes."]
        )
    if output:
        report_messages(write_reclassified_rows(old, new, rows, options, output))
    return counts
