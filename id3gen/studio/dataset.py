"""A table in the studio: a private copy of the file, its raw columns and their data types."""

import math
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Label, RuleSet
from id3gen.scoring.batch_scorer import BatchScorer
from id3gen.scoring.contingency_table import ContingencyTable, CountOptions
from id3gen.scoring.outcome_counting import count_batch_outcomes
from id3gen.scoring.plan_executor import RuleMatches
from id3gen.studio.column_summary import ColumnSummary, summarize_typed_column
from id3gen.tables.arrow_arrays import format_cell, from_numpy
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.labels import Labels, match_labels
from id3gen.tables.options import ReadOptions
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.remedies import report_all_problems
from id3gen.tables.table import Table
from id3gen.tables.table_reader import open_table
from id3gen.tables.type_inference import convert_column
from id3gen.tables.typed_columns import MISSING_CODE

MAX_UPLOAD_MB = 200
ROWS_PER_PAGE = 20

_EXTENSION = re.compile(r"(\.[a-z0-9]{1,8})?(\.(?:gz|bz2|xz|zstd?))?\Z", re.I | re.A)
_MAX_CELL_LENGTH = 200


class ExampleTable(NamedTuple):
    title: str
    description: str
    target: str
    mode: str


EXAMPLES = {
    "tennis": ExampleTable(
        "Tennis", "The textbook’s 14 days. Learn how ID3 works.", "Play", "classic"
    ),
    "credit_risk": ExampleTable("Credit risk", "2,000 synthetic customers.", "Class", "default"),
}


def open_example(name: str) -> IO[bytes]:
    return files("id3gen.examples").joinpath(name).joinpath(f"{name}.csv").open("rb")


class TablePage(NamedTuple):
    number: int
    page_count: int
    total_row_count: int
    rows: list[tuple[int, list[str]]]
    """Each row's index in the table, and its cells."""


class Dataset:
    """An uploaded table. `name` is for display: only its extension reaches the file system."""

    def __init__(
        self, directory: Path, name: str, content: IO[bytes], options: ReadOptions
    ) -> None:
        self.name, self.options = name, options
        self._summaries: dict[tuple[int, str | None], ColumnSummary] = {}
        self._original_matches: tuple[RuleSet, RuleMatches] | None = None
        with ExitStack() as stack:
            table_directory = stack.enter_context(
                TemporaryDirectory(dir=directory, ignore_cleanup_errors=True)
            )
            self.path = Path(table_directory, "table" + next(_EXTENSION.finditer(name))[0])
            with self.path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            try:
                with report_all_problems(self.path, options, self._check_layout):
                    self._table = stack.enter_context(open_table(self.path, options))
                    self._raw_columns = _read_all_columns(self._table)
                self.column_names = self._table.names
                self.other_sheet_names = self._table.other_sheet_names
                self.row_count = len(self._raw_columns[0].values)
            except Id3genError as error:
                raise Id3genError(self.restore_file_name(str(error))) from None
            if not self.row_count:
                raise Id3genError(f"{name} has column names but no rows.")
            self._format_detector = FormatDetector(options, self._table)
            self.close = stack.pop_all().close

    def _check_layout(self, options: ReadOptions, _types: Mapping[str, str]) -> None:
        with open_table(self.path, options) as table:
            _read_all_columns(table)

    @property
    def stem(self) -> str:
        return _EXTENSION.sub("", self.name) or "rules"

    @property
    def readable_indexes(self) -> list[int]:
        """The indexes of all columns but those whose formulas have no stored values."""
        return [index for index in self._raw_columns if index not in self._table.column_errors]

    @property
    def messages(self) -> list[str]:
        return list(map(self.restore_file_name, self._table.messages.values()))

    def restore_file_name(self, message: str) -> str:
        """Replace the private copy's path in `message` with the uploaded file's name."""
        return message.replace(str(self.path), self.name)

    def summarize_column(self, index: int, data_type: str | None) -> ColumnSummary:
        """Describe column `index`, read as `data_type`. None infers the type."""
        if (index, data_type) not in self._summaries:
            try:
                if column_error := self._table.column_errors.get(index):
                    raise Id3genError(column_error)
                column, messages = convert_column(
                    self._raw_columns[index], self._format_detector, data_type
                )
                summary = summarize_typed_column(column, messages)
            except Id3genError as error:
                summary = ColumnSummary(None, [str(error)])
            messages = list(map(self.restore_file_name, summary.messages))
            self._summaries[index, data_type] = summary._replace(messages=messages)
        return self._summaries[index, data_type]

    def list_declarations(self) -> list[Column]:
        """Return a declaration of each named column that can be read, with its inferred type."""
        summaries = (self.summarize_column(index, None) for index in self.readable_indexes)
        return [
            item.declaration for item in summaries if item.declaration and item.declaration.name
        ]

    def guess_target_index(self) -> int:
        """Return the last column that has few classes, else the last column."""
        indexes = self.readable_indexes[::-1]
        return next(
            (index for index in indexes if self.summarize_column(index, None).is_plausible_target),
            indexes[0],
        )

    def match_rules(self, ruleset: RuleSet) -> RuleMatches:
        """Return each row's matching rules and scores, as `predict` finds them."""
        return self.score_rows(ruleset)[0]

    def match_original_rules(self, ruleset: RuleSet) -> RuleMatches:
        """Like `match_rules`, but cache the last result, because every edit is compared with it."""
        cached = self._original_matches
        if cached is None or cached[0] is not ruleset:
            cached = self._original_matches = ruleset, self.match_rules(ruleset)
        return cached[1]

    def score_rows(self, ruleset: RuleSet) -> tuple[RuleMatches, list[str]]:
        """Return the matches, and the messages about imputed and unseen values."""
        scorer = BatchScorer(ruleset, self._table, self._format_detector)
        matches = scorer.match_rules(self._raw_columns)
        return matches, list(map(self.restore_file_name, scorer.build_messages()))

    def count_outcomes(self, ruleset: RuleSet, options: CountOptions) -> ContingencyTable:
        return count_batch_outcomes(
            [ruleset],
            self._table,
            lambda _: [self._raw_columns],
            self._format_detector,
            options,
            is_labeled=True,
        )

    def has_column(self, name: str) -> bool:
        return self._table.has_column(name)

    def read_labels(self, target: str, classes: Sequence[Label]) -> Labels:
        """Return each row's actual class. Without a column `target`, all rows are unlabeled."""
        if not self.has_column(target):
            return Labels((), np.full(self.row_count, MISSING_CODE, np.int32), [])
        column = self._raw_columns[self._table.find_column(target, "with the actual classes")]
        return match_labels(column, classes, self._format_detector)

    def get_page(self, number: int, row_indexes: NDArray[np.intp] | None = None) -> TablePage:
        """Return page `number`, counted from 1 and clamped, of `row_indexes` or of all rows."""
        indexes = np.arange(self.row_count) if row_indexes is None else row_indexes
        page_count = max(1, math.ceil(len(indexes) / ROWS_PER_PAGE))
        number = min(max(number, 1), page_count)
        page_indexes = indexes[(number - 1) * ROWS_PER_PAGE : number * ROWS_PER_PAGE]
        columns = [
            list(
                map(
                    _format_truncated_cell, column.values.take(from_numpy(page_indexes)).to_pylist()
                )
            )
            for column in self._raw_columns.values()
        ]
        rows = [
            (index, cells) for index, *cells in zip(page_indexes.tolist(), *columns, strict=True)
        ]
        return TablePage(number, page_count, len(indexes), rows)


def _read_all_columns(table: Table) -> dict[int, RawColumn]:
    if len(table.column_errors) < len(table.names):
        table = replace(table, column_errors={})  # `summarize_column` reports them.
    for column_name in filter(None, table.names):
        table.find_column(column_name, "")  # raises if the name is a duplicate
    return table.read_columns(range(len(table.names)))


def _format_truncated_cell(cell: object) -> str:
    text = format_cell(cell)
    return text if len(text) <= _MAX_CELL_LENGTH else text[:_MAX_CELL_LENGTH] + "…"
