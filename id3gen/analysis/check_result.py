"""The result of `check`, as data, as JSON and as text. Field names are the keys of `--json`."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from id3gen.base.text_format import format_count
from id3gen.rules.formatting import format_label, format_name
from id3gen.tables.tabular_result import TabularResult

type Severity = Literal["fault", "undecided", "note"]
"""`fault` is an error, `note` a warning, and `undecided` an unfinished search for errors."""

type ExampleRow = Mapping[str, str | bool | int | float | None]
"""A JSON value for every input: None is a missing value, and a date is ISO 8601 text."""

_MAX_INPUTS_SHOWN = 6


def format_example(example: ExampleRow, decisive_inputs: Collection[str] = ()) -> str:
    """Format `example` on one line. Shorten a wide row to its `decisive_inputs`, if it has any."""
    shows_all_inputs = len(example) <= _MAX_INPUTS_SHOWN or not decisive_inputs
    return ", ".join(
        f"{format_name(name)} {'is missing' if value is None else f'= {format_label(value)}'}"
        for name, value in example.items()
        if shows_all_inputs or name in decisive_inputs
    )


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: Severity
    message: str
    rule: str | None = None
    """The rule's id, or None for a finding about the whole file."""
    line: int | None = None
    example: ExampleRow | None = None
    """None if no row can demonstrate the finding, as with stale counts."""
    decisive: tuple[str, ...] = ()
    """The inputs of `example` that the finding depends on. The others can be any regular value."""
    contrast: ExampleRow | None = None
    """For a monotonicity violation: `example` with a higher value in the constrained column."""
    column: str | None = None
    """The input whose condition the finding is about, if it is about only one."""
    location: str | None = None
    """The file with its line or, in a workbook, its cell. `check_ruleset` sets it."""


def create_limit_finding(
    search_subject: str, max_steps: int, severity: Severity = "undecided"
) -> Finding:
    message = (
        f"the search for {search_subject} reached its limit of {max_steps:,} steps, "
        "so there may be more findings. --max-steps raises the limit."
    )
    return Finding("bound", severity, message)


@dataclass(frozen=True)
class CheckResult(TabularResult):
    table_paths = frozendict(
        findings="findings",
    )

    source: str
    rules: int
    """The number of rules."""
    findings: tuple[Finding, ...]
    """Sorted by severity, errors first."""

    @property
    def passed(self) -> bool:
        return all(finding.severity == "note" for finding in self.findings)

    @property
    def complete(self) -> bool:
        """Whether every search finished within the step limit."""
        return all(finding.kind != "bound" for finding in self.findings)

    def list_summary_lines(self) -> list[str]:
        return [self.summary()]

    def to_json(self) -> dict[str, Any]:
        return {"passed": self.passed, "complete": self.complete} | asdict(self)

    def report_lines(self) -> list[str]:
        lines = []
        for finding in self.findings:
            parts = [finding.location, finding.rule, finding.severity, finding.message]
            lines.append(": ".join(filter(None, parts)))
            if finding.example:
                lines.append(f"    example: {format_example(finding.example, finding.decisive)}")
        return lines

    def summary(self) -> str:
        severities = [finding.severity for finding in self.findings]
        parts = []
        if fault_count := severities.count("fault"):
            parts.append(format_count(fault_count, "fault"))
        elif self.passed:
            parts.append("no faults")
        if note_count := severities.count("note"):
            parts.append(format_count(note_count, "note"))
        if not self.complete:
            parts.append("search incomplete")
        return f"{format_count(self.rules, 'rule')}: {', '.join(parts)}."
