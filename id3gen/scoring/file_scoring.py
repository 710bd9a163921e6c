"""Score a table in batches, and write the scored rows to files."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from id3gen.base.text_format import format_count
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.scoring.output_values import OutputBuilder, OutputColumn
from id3gen.scoring.scored_table import open_scored_table
from id3gen.scoring.table_writer import BatchWriter, TableWriter, get_table_extension
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.options import ReadOptions
from id3gen.tables.table_reader import TableInput


def score_file(
    ruleset: RuleSet,
    data: TableInput,
    outputs: Sequence[Path],
    options: ReadOptions,
    *,
    verbatim: bool = False,
    with_fingerprint: bool = False,
    reason_count: int = 0,
) -> list[str]:
    """Write the scored rows to each path in `outputs`, and return the summary lines.

    If `outputs` is empty, write CSV to standard output.
    """
    for path in outputs:
        get_table_extension(path)  # Reject an unsupported extension before reading any row.
    fingerprint = compute_fingerprint(ruleset) if with_fingerprint else None
    with open_scored_table(data, options, ruleset) as table, ExitStack() as stack:
        scorer = BatchScorer(ruleset, table, FormatDetector(options, table))
        names = allocate_output_names(ruleset, table.names, reason_count)
        writer_messages: dict[str, None] = {}
        batch_writers: list[BatchWriter] = []
        for batch in table.iter_batches(range(len(table.names)), "Scoring"):
            matches = scorer.match_rules(batch)
            output_columns = OutputBuilder(ruleset, matches).build_columns(names)
            if fingerprint is not None:
                output_columns[names.fingerprint] = OutputColumn(
                    [fingerprint], np.zeros_like(matches.rule_indexes)
                )
            if not batch_writers:
                writer = TableWriter(table, list(output_columns), verbatim, writer_messages)
                paths: Sequence[Path | None] = outputs or (None,)
                batch_writers = [stack.enter_context(writer.open_output(path)) for path in paths]
            for write_batch in batch_writers:
                write_batch(
                    [raw_column.values for raw_column in batch.values()],
                    list(output_columns.values()),
                )
    return [
        f"Scored {format_count(scorer.row_count, 'row')} "
        f"with {format_count(len(ruleset.all_rules), 'rule')}.",
        *table.messages.values(),
        *scorer.build_messages(),
        *writer_messages,
        *(f"Wrote {path}" for path in outputs),
    ]
