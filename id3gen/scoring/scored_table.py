"""Open a table that rule sets score, so that an error lists all of the table's problems."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from id3gen.base.errors import Id3genError
from id3gen.rules.ruleset import RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.tables.expected_columns import list_expected_columns
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.labels import match_labels
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.remedies import report_all_problems
from id3gen.tables.table import Table
from id3gen.tables.table_reader import TableInput, open_table

_TARGET_SAMPLE_SIZE = 200


@contextmanager
def open_scored_table(
    data: TableInput, options: ReadOptions, *rulesets: RuleSet, with_target: bool = False
) -> Iterator[Table]:
    expected_columns = list_expected_columns(*rulesets, with_target=with_target)
    if options.quote == "auto" and any(map(_has_single_quoted_text, rulesets)):
        options = copy.replace(options, quote="double")

    @contextmanager
    def open_checked_table(options: ReadOptions) -> Iterator[Table]:
        with open_table(data, options, expected_columns) as table:
            for ruleset in rulesets:
                _reject_shifted_columns(table, ruleset, options)
            yield table

    def convert_inputs(options: ReadOptions, _types: Mapping[str, str]) -> None:
        with open_checked_table(options) as table:
            for ruleset in rulesets:
                scorer = BatchScorer(ruleset, table, FormatDetector(options, table))
                for batch in table.iter_batches(scorer.column_indexes, "Checking"):
                    scorer.convert_batch(batch)

    with report_all_problems(data, options, convert_inputs), open_checked_table(options) as table:
        yield table


def _has_single_quoted_text(ruleset: RuleSet) -> bool:
    """Return whether training kept the single quotes around a column name or a category."""
    texts = (str(text) for column in ruleset.inputs for text in (column.name, *column.categories))
    return any(len(text) > 2 and text[0] == text[-1] == "'" for text in texts)


def _reject_shifted_columns(table: Table, ruleset: RuleSet, options: ReadOptions) -> None:
    """Raise an error if a file with no header lacks a target column that precedes an input."""
    if not table.has_generated_names or ruleset.target not in table.names:
        return
    index = table.names.index(ruleset.target)
    if all(column.name in table.names[:index] for column in ruleset.inputs):
        return
    values = next(table.read_batches([index])).columns[0][:_TARGET_SAMPLE_SIZE]
    labels = match_labels(
        RawColumn(ruleset.target, values, table.source), ruleset.classes, FormatDetector(options)
    )
    if 2 * (labels.codes >= len(ruleset.classes)).sum() > (labels.codes >= 0).sum():
        raise Id3genError(
            f"{table.source}: {ruleset.target} is the target, but it does not hold the classes. "
            "If the file lacks the target, the later columns have other numbers than in training. "
            "Name the columns with --names."
        )
