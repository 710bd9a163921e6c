"""Compare a file's outputs on a real table with what `predict` gives for the stored values.

The rows are streamed. DISTINCT would merge values that the table's collation does not tell apart,
which are the very values on which a file may be wrong.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from id3gen.base.progress import show_progress
from id3gen.base.text_format import format_count, format_list
from id3gen.database.connection import DatabaseError
from id3gen.rules.formatting import format_name
from id3gen.rules.ruleset import RuleSet
from id3gen.tables.error_redaction import redact_identifying_values
from id3gen.tables.options import ReadOptions
from id3gen.verification.comparison import (
    MAX_MISMATCHES_SHOWN,
    ExecutionError,
    OutputBatch,
    VerificationResult,
    compare_batches,
    transpose_columns,
)
from id3gen.verification.expected_outputs import OUTPUT_KEYS, RowOutput, compute_expected_outputs
from id3gen.verification.redaction import ExampleRedactor
from id3gen.verification.reference_reader import (
    ReadFailure,
    ReferenceReader,
    create_format_detector,
)
from id3gen.verification.stored_table import SourceColumn, StoredTable

_NO_CLASS: RowOutput = dict.fromkeys([*OUTPUT_KEYS, "class_rule"])
_MODEL_KEYS = ("class", "score", "points", "probabilities")
_DECISION_KEYS = ("action", "rule", "reason", "reason codes")


class ScoredBatch(NamedTuple):
    input_values: Sequence[Sequence[Any]]
    """For each input, the values that the driver returned for its `exact_sql`."""
    outputs: Sequence[RowOutput]


def verify_table(
    ruleset: RuleSet,
    table: StoredTable,
    sources: Mapping[str, SourceColumn],
    batches: Generator[ScoredBatch],
    reason_count: int,
    options: ReadOptions,
) -> VerificationResult:
    """Compare `batches`, which a file scored on `table`. `sources` has a column per input."""
    table_name = table.schema.source
    comparer = _BatchComparer(ruleset, table_name, sources, reason_count, options)
    try:
        with closing(batches):
            result = compare_batches(
                ruleset, comparer.iter_comparisons(batches), MAX_MISMATCHES_SHOWN
            )
    except DatabaseError as error:  # Its message is already redacted.
        return VerificationResult(failure=str(error), table_name=table_name)
    except ExecutionError as error:
        failure = redact_identifying_values(str(error), options)
        return VerificationResult(failure=failure, table_name=table_name)
    if (row_count := table.count_rows()) != result.rows:
        failure = f"it returns {format_count(result.rows, 'row')}, but the table has {row_count:,}."
        return VerificationResult(failure=failure, table_name=table_name)
    return replace(
        result,
        differences=tuple(map(comparer.redactor.redact_mismatch, result.differences)),
        table_name=table_name,
        notes=tuple(comparer.iter_notes(bool(result.differences))),
    )


class _BatchComparer:
    def __init__(
        self,
        ruleset: RuleSet,
        table_name: str,
        sources: Mapping[str, SourceColumn],
        reason_count: int,
        options: ReadOptions,
    ) -> None:
        self._ruleset, self._table_name, self._reason_count = ruleset, table_name, reason_count
        self._sources, self._options = sources, options
        self.redactor = ExampleRedactor(ruleset, options)
        self._readers: dict[str, ReferenceReader] = {}
        self._rejected_row_count = 0

    def iter_comparisons(self, batches: Iterator[ScoredBatch]) -> Iterator[OutputBatch]:
        with show_progress("Verifying") as advance_progress:
            for batch in batches:
                yield self._compare_batch(batch)
                advance_progress(len(batch.outputs))

    def iter_notes(self, has_mismatches: bool) -> Iterator[str]:
        float32_names = [name for name, source in self._sources.items() if source.is_float32]
        if has_mismatches and float32_names:
            yield (
                f"The table stores {format_list(list(map(format_name, float32_names)))} as 32-bit "
                "floats. Only SQL that is compiled with --schema reads them as predict does."
            )
        names = [name for name, reader in self._readers.items() if reader.has_rejected_values]
        if names:
            yield (
                f"In {format_count(self._rejected_row_count, 'row')}, predict rejects the value of "
                f"{format_list(list(map(format_name, names)), conjunction='or')}, "
                "so the file must give no class."
            )

    def _compare_batch(self, batch: ScoredBatch) -> OutputBatch:
        stored_values = {
            name: source.decode_values(values)
            for (name, source), values in zip(
                self._sources.items(), batch.input_values, strict=True
            )
        }
        self._readers = self._readers or self._create_readers(stored_values)
        input_values, rejected_indexes = {}, set()
        for name, values in stored_values.items():
            reader = self._readers[name]
            input_values[name] = results = reader.read_values(values)
            self.redactor.count_values(name, values)
            for index, result in enumerate(results if reader.has_rejected_values else ()):
                if result is ReadFailure.REJECTED:
                    rejected_indexes.add(index)
                    results[index] = None
        self._rejected_row_count += len(rejected_indexes)
        row_count = len(batch.outputs)
        expected_outputs = compute_expected_outputs(
            self._ruleset, transpose_columns(input_values, row_count), self._reason_count
        )
        outputs = list(batch.outputs)
        for index in rejected_indexes:  # An error, or no class, is the right answer.
            expected_outputs[index] = _NO_CLASS
            outputs[index] = self._select_rejected_outputs(outputs[index])
        return OutputBatch(transpose_columns(stored_values, row_count), expected_outputs, outputs)

    def _select_rejected_outputs(self, actual: RowOutput) -> RowOutput:
        """Return the outputs that must be empty. A policy rule may still take a rejected row."""
        is_from_policy = any(
            actual.get("rule", rule.id) == rule.id
            and actual.get("action", rule.action) == rule.action
            for rule in self._ruleset.policy
        )
        keys = _MODEL_KEYS if is_from_policy else (*_MODEL_KEYS, *_DECISION_KEYS)
        return {key: actual[key] for key in keys if key in actual}

    def _create_readers(self, samples: Mapping[str, Sequence[Any]]) -> dict[str, ReferenceReader]:
        ruleset = self._ruleset
        format_detector = create_format_detector(self._table_name, samples, self._options)
        return {
            name: ReferenceReader(ruleset, ruleset.column[name], format_detector, source.is_float32)
            for name, source in self._sources.items()
        }
