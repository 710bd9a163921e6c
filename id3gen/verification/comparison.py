"""Run a generated file, and compare its outputs with those of the rules."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, islice
from numbers import Real
from threading import Event
from typing import Any, NamedTuple

from id3gen.base.gc_control import pause_gc
from id3gen.base.text_format import format_count
from id3gen.rules.columns import from_day_number
from id3gen.rules.formatting import format_label, format_name
from id3gen.rules.output_columns import allocate_output_names
from id3gen.rules.ruleset import RuleSet
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, TypedColumn
from id3gen.verification.boundary_values import InputValue, Row
from id3gen.verification.expected_outputs import OUTPUT_KEYS, RowOutput, compute_expected_outputs
from id3gen.verification.row_encoding import EncodedRows, RowTuple, transpose

type Runner = Callable[[Sequence[Row]], Sequence[RowOutput | None]]
"""Returns the output of each row, or None for a row that the engine cannot represent."""

_MAX_BATCH_MATCHES = 1_000_000
"""The most rows times point groups in a batch, because a row's output lists each group's match."""
BATCH_ROW_COUNT = 25_000
_MAX_BATCH_VALUES = 2_500_000
"""The most inputs and outputs in a batch of more than `BATCH_ROW_COUNT` rows."""
_PROBABILITY_TOLERANCE = 1e-12
MAX_MISMATCHES_SHOWN = 5
_MAX_UNREACHED_RULES_SHOWN = 20


class ExecutionError(Exception):
    """The generated file does not run. That is a failed verification, not a usage error."""


class OutputBatch(NamedTuple):
    """Rows with their outputs. Rows that share both output objects are compared once."""

    rows: Sequence[Row]
    expected: Sequence[RowOutput]
    actual: Sequence[RowOutput | None]


@dataclass(frozen=True)
class Mismatch:
    """A row whose outputs differ. `expected` and `actual` have only the keys that differ."""

    row: Mapping[str, Any]
    expected: RowOutput
    actual: RowOutput


@dataclass(frozen=True)
class VerificationResult:
    """The result on the boundary rows and `--data` or, with a `table_name`, on that table."""

    rows: int = 0
    """The number of rows that were compared."""
    compared: tuple[str, ...] = ()
    """The names of the outputs that were compared."""
    omitted: tuple[str, ...] = ()
    """The names of the outputs that the rules give, and the file does not return."""
    reached: int = 0
    """The number of rules that were a row's first match in their list or group."""
    unreached: tuple[str, ...] = ()
    """The ids of the other rules."""
    differences: tuple[Mismatch, ...] = ()
    """The rows that differ. For a table, only the first few."""
    difference_count: int = 0
    failure: str | None = None
    """The error message, if the file did not run."""
    type_differences: tuple[str, ...] = ()
    """A message for each column whose type is not the one that the file's header assumes."""
    notes: tuple[str, ...] = ()
    """Lines that do not affect `passed`, such as what was not checked."""
    table_name: str | None = None
    table_result: VerificationResult | None = None
    """The result on the rows of `--table`."""

    @property
    def passed(self) -> bool:
        has_findings = self.differences or self.type_differences or self.failure is not None
        return not has_findings and (self.table_result is None or self.table_result.passed)

    def report_lines(self) -> list[str]:
        of_table = f" of {self.table_name}" if self.table_name else ""
        if self.failure is not None:
            lines = [f"The file fails{of_table and f' on {self.table_name}'}: {self.failure}"]
        elif self.differences:
            lines = self._format_mismatches(of_table)
        else:
            lines = self._format_coverage(of_table)
        table_lines = self.table_result.report_lines() if self.table_result else []
        later_lines = [*self.notes, *table_lines]
        separator = [""] if self.differences and later_lines else []
        return [*self.type_differences, *lines, *separator, *later_lines]

    def _format_coverage(self, of_table: str) -> list[str]:
        if self.table_name and not self.rows:
            return [f"Not checked: stored values, because {self.table_name} has no rows."]
        rule_count = self.reached + len(self.unreached)
        rows = format_count(self.rows, "row") + of_table
        coverage = f"{rows}, covering {self.reached:,} of {rule_count:,} rules"
        lines = [f"Same {', '.join(self.compared) or 'outputs'} on {coverage}."]
        if self.unreached and not self.table_name:
            rule_ids = ", ".join(self.unreached[:_MAX_UNREACHED_RULES_SHOWN])
            if len(self.unreached) > _MAX_UNREACHED_RULES_SHOWN:
                rule_ids += ", ..."
            lines.append(f"No row was found that reaches {rule_ids}.")
        return lines

    def _format_mismatches(self, of_table: str) -> list[str]:
        lines = [f"{self.difference_count:,} of {self.rows:,} rows{of_table} differ. The first:"]
        for mismatch in self.differences[:MAX_MISMATCHES_SHOWN]:
            inputs = ", ".join(
                f"{format_name(name)} = {_format_value(value)}"
                for name, value in mismatch.row.items()
            )
            lines += ["", inputs or "any row"]
            for prefix, output in (("rules:", mismatch.expected), ("file:", mismatch.actual)):
                text = ", ".join(f"{key} {_format_value(value)}" for key, value in output.items())
                lines.append(f"  {prefix:6} {text}")
        return lines


@pause_gc()
def verify_runner(
    ruleset: RuleSet,
    runner: Runner,
    rows: Iterable[Row | RowTuple],
    reason_count: int = 0,
    compiles_quickly: bool = False,
    query_started: Event | None = None,
) -> VerificationResult:
    """Compare the outputs of `runner` on `rows` with those of `ruleset`.

    A runner compiles its file for each batch. Unless it `compiles_quickly`, many rules get
    larger batches. It may set `query_started` once it waits for an engine. The next batch is then
    not prepared earlier, which would only take the GIL from the runner.
    """
    group_count = len(ruleset.points.groups) if ruleset.points else 1
    scaled_size = min(30 * len(ruleset.rules), _MAX_BATCH_VALUES // (len(ruleset.inputs) + 10))
    batch_size = BATCH_ROW_COUNT if compiles_quickly else max(BATCH_ROW_COUNT, scaled_size)
    batch_size = min(batch_size, _MAX_BATCH_MATCHES // group_count)
    names = [column.name for column in ruleset.inputs]
    tuples = (row if isinstance(row, tuple) else tuple(map(row.get, names)) for row in rows)
    try:
        batches = _run_batches(ruleset, runner, tuples, reason_count, batch_size, query_started)
        return compare_batches(ruleset, batches)
    except ExecutionError as error:
        return VerificationResult(failure=str(error))


def _run_batches(
    ruleset: RuleSet,
    runner: Runner,
    rows: Iterator[RowTuple],
    reason_count: int,
    batch_size: int,
    query_started: Event | None,
) -> Iterator[OutputBatch]:
    def read_batch() -> EncodedRows:
        batch: dict[RowTuple, None] = {}
        while new_rows := list(islice(rows, batch_size - len(batch))):
            batch |= dict.fromkeys(new_rows)
        return EncodedRows(ruleset.inputs, batch)

    # The file runs in another process or in an engine, so a thread can work meanwhile.
    with ThreadPoolExecutor(1) as executor:
        batch = read_batch()
        while batch:
            with _block_executor(executor, query_started):
                expected = executor.submit(compute_expected_outputs, ruleset, batch, reason_count)
                next_batch = executor.submit(read_batch)
                outputs = runner(batch)
            yield OutputBatch(batch, expected.result(), outputs)
            del outputs, expected  # They would otherwise stay in memory during the next run.
            batch = next_batch.result()


@contextmanager
def _block_executor(executor: ThreadPoolExecutor, event: Event | None) -> Iterator[None]:
    """Keep the only thread of `executor` waiting until `event` is set or the block ends."""
    if event is None:
        yield
        return
    event.clear()
    try:
        executor.submit(event.wait)
        yield
    finally:
        event.set()


def _merge_batch_class(actual: RowOutput, expected: RowOutput) -> RowOutput:
    """Report the differing class of `predict_batch`, unless `predict` has the wrong one."""
    if "batch_class" not in actual:
        return actual
    merged = {key: value for key, value in actual.items() if key != "batch_class"}
    if actual["class"] == expected["class"]:
        merged["class"] = [actual["class"], f"predict_batch: {actual['batch_class']}"]
    return merged


def compare_outputs(
    ruleset: RuleSet,
    comparisons: Iterable[tuple[Row, RowOutput, RowOutput | None]],
    max_mismatch_count: float = math.inf,
) -> VerificationResult:
    """Like `compare_batches`, for one or more rows with their expected and actual outputs."""
    batch = OutputBatch(*zip(*comparisons, strict=True))
    return compare_batches(ruleset, [batch], max_mismatch_count)


def compare_batches(
    ruleset: RuleSet, batches: Iterable[OutputBatch], max_mismatch_count: float = math.inf
) -> VerificationResult:
    """Count the rows that differ, and keep `max_mismatch_count` with a wrong class and without."""
    returned_keys, compared_keys = set[str](), set[str]()
    class_mismatches: list[Mismatch] = []
    other_mismatches: list[Mismatch] = []
    reached_ids, row_count, difference_count = set[str | None](), 0, 0
    for batch in batches:
        row_count += len(batch.actual) - batch.actual.count(None)
        pair_ids = list(zip(map(id, batch.expected), map(id, batch.actual), strict=True))
        differences = {}
        for pair_id, index in dict(zip(pair_ids, count())).items():
            expected, output = batch.expected[index], batch.actual[index]
            if output is None:
                continue
            actual = _merge_batch_class(output, expected)
            reached_ids.update((expected["rule"], expected["class_rule"]), expected["points"] or ())
            returned_keys.update(actual)
            for key in actual.keys() - compared_keys:
                if expected.get(key) not in (None, ""):
                    compared_keys.add(key)
            if difference := _find_difference(expected, actual):
                differences[pair_id] = difference
        for index, pair_id in enumerate(pair_ids if differences else ()):
            if difference := differences.get(pair_id):
                difference_count += 1
                mismatches = class_mismatches if "class" in difference[0] else other_mismatches
                if len(mismatches) < max_mismatch_count:
                    mismatches.append(Mismatch(batch.rows[index], *difference))
        del batch  # It would otherwise stay in memory during the next run.
    return VerificationResult(
        rows=row_count,
        compared=tuple(key for key in OUTPUT_KEYS if key in compared_keys),
        omitted=tuple(key for key in _list_output_keys(ruleset) if key not in returned_keys),
        reached=len(reached_ids - {None}),
        unreached=tuple(rule.id for rule in ruleset.all_rules if rule.id not in reached_ids),
        # A wrong class is the most serious mismatch, so it is reported first.
        differences=(*class_mismatches, *other_mismatches),
        difference_count=difference_count,
    )


def _find_difference(expected: RowOutput, actual: RowOutput) -> tuple[RowOutput, RowOutput] | None:
    """Return the parts of `expected` and `actual` that differ, if there are any."""
    if actual.items() <= expected.items():  # The common case needs no loop in Python.
        return None
    actual = {
        key: value
        for key, value in actual.items()
        if value != expected.get(key)
        and not (key == "probabilities" and _are_close(expected[key], value))
    }
    if not actual:
        return None
    expected = {key: expected[key] for key in (["class"] if "error" in actual else actual)}
    if expected.get("points") and isinstance(actual.get("points"), dict):
        first, second = expected["points"], actual["points"]
        expected["points"] = {key: first[key] for key in first if first[key] != second.get(key)}
        actual["points"] = {key: second[key] for key in second if second[key] != first.get(key)}
    return expected, actual


def _list_output_keys(ruleset: RuleSet) -> list[str]:
    """Return the outputs that a file can omit although `ruleset` declares their values."""
    names = allocate_output_names(ruleset)
    is_declared = {
        "class": ruleset.rules or ruleset.points,
        "action": names.action,
        "score": names.scores,
        "rule": names.rule,
        "probabilities": names.probabilities,
        "reason": names.reason,
        "reason codes": ruleset.reason_texts,
    }
    return [key for key, value in is_declared.items() if value]


def transpose_columns(columns: Mapping[str, Sequence[Any]], row_count: int) -> list[Row]:
    return [dict(zip(columns, row, strict=True)) for row in transpose(columns.values(), row_count)]


def list_input_values(column: TypedColumn) -> list[InputValue]:
    if isinstance(column, CategoricalColumn):
        return [
            None if code == MISSING_CODE else column.categories[code]
            for code in column.codes.tolist()
        ]
    convert_number = from_day_number if column.data_type == "date" else float
    return [
        None if math.isnan(number) else convert_number(number) for number in column.values.tolist()
    ]


def _are_close(expected: Any, actual: Any) -> bool:
    """Compare lists of probabilities within `_PROBABILITY_TOLERANCE`."""
    return (
        isinstance(expected, list)
        and isinstance(actual, list)
        and len(actual) == len(expected)
        and all(
            isinstance(actual_value, Real | Decimal)
            and abs(expected_value - float(actual_value)) <= _PROBABILITY_TOLERANCE
            for expected_value, actual_value in zip(expected, actual, strict=True)
        )
    )


def _format_value(value: Any) -> str:
    if value is None:
        return "none"
    return format_label(value) if isinstance(value, str | bool) else str(value)
