"""The rule text in the editor, its diagnostics, and its metrics on the table."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from id3gen.analysis.check_result import CheckResult
from id3gen.api.provenance import Provenance
from id3gen.api.rules import Rules, build_recounted_rules
from id3gen.base.errors import Id3genError
from id3gen.evaluation.baseline_update import update_action_baseline, update_input_baselines
from id3gen.evaluation.evaluator import describe_basis, evaluate_ruleset
from id3gen.evaluation.recount import requires_patterns
from id3gen.reports.context import ReportContext
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.text_parser import parse_rules
from id3gen.rules.validation import check_runnable
from id3gen.scoring.contingency_table import ContingencyTable, CountOptions
from id3gen.studio.comparison import Comparison, compare_rulesets
from id3gen.studio.dataset import Dataset
from id3gen.studio.editable_text import has_model_counts, has_same_model, restore_metadata
from id3gen.studio.editor_findings import adapt_findings
from id3gen.studio.rule_version import RuleVersion


class EditorError(NamedTuple):
    message: str
    line: int | None = None
    column: int | None = None


class EditorDiagnostics(NamedTuple):
    parsed: RuleSet | None
    """The rules before any recount. None if the text does not parse."""
    rules: Rules | None
    """None if there is an error."""
    counts: ContingencyTable | None = None
    """None without a table that has the target."""
    error: EditorError | None = None


@dataclass(frozen=True, eq=False)
class Draft:
    text: str
    original: RuleVersion
    table: Dataset | None
    """The loaded table, which need not have the rules' columns."""

    @property
    def is_edited(self) -> bool:
        return self.text != self.original.text

    @cached_property
    def revision(self) -> str:
        """Identifies the content, so that a request from a stale tab can be detected."""
        return hashlib.sha256((self.original.fingerprint + self.text).encode()).hexdigest()[:16]

    @cached_property
    def dataset(self) -> Dataset | None:
        """`table`, if it has all the inputs of the original rules."""
        names = [column.name for column in self.original.rules.ruleset.inputs]
        return self.table if self.table and all(map(self.table.has_column, names)) else None

    @property
    def source(self) -> str:
        return f"{self.original.stem}.rules"

    @cached_property
    def diagnostics(self) -> EditorDiagnostics:
        ruleset = None
        try:
            ruleset = restore_metadata(
                parse_rules(self.text, self.source), self.original.rules.ruleset
            )
            check_runnable(ruleset)
            if self.dataset and self.dataset.has_column(ruleset.target):
                return self._measure_rules(ruleset, self.dataset)
            if self.dataset:
                self.dataset.match_rules(ruleset)  # raises if a column is absent or unreadable
            return EditorDiagnostics(ruleset, Rules(ruleset))
        except Id3genError as error:
            message = self.table.restore_file_name(str(error)) if self.table else str(error)
            match = re.match(rf"{re.escape(self.source)}:(\d+)(?::(\d+))?", message)
            position = map(int, filter(None, match.groups() if match else ()))
            return EditorDiagnostics(ruleset, None, None, EditorError(message, *position))

    @cached_property
    def report(self) -> ReportContext | None:
        """None if the text does not parse."""
        parsed, rules, _, _ = self.diagnostics
        if rules is None:
            return ReportContext(parsed) if parsed else None
        provenance = rules.provenance
        return ReportContext(
            rules.ruleset, rules.evaluation, None, provenance.table_name, provenance.recounted_from
        )

    @cached_property
    def checked(self) -> CheckResult | None:
        report = self.report
        return adapt_findings(report.checked, report.ruleset, self.text) if report else None

    @cached_property
    def rules(self) -> Rules:
        """The rules to export. Unedited rules keep their held-out metrics and training trace."""
        if not self.is_edited:
            return self.original.rules
        if error := self.diagnostics.error:
            raise Id3genError(error.message)
        assert self.diagnostics.rules is not None
        return self.diagnostics.rules

    @property
    def is_held_out_stale(self) -> bool:
        """Whether the model differs from the one that the held-out metrics were measured on."""
        held_out, parsed = self.original.held_out, self.diagnostics.parsed
        if held_out is None or parsed is None:
            return True
        model_hashes = {
            fingerprint.partition("-")[0]
            for fingerprint in (held_out.fingerprint, compute_fingerprint(parsed))
        }
        return len(model_hashes) > 1

    def compare_with(self, old: RuleVersion) -> Comparison | None:
        """Return the rows that change from `old`, or None if there is no table to score."""
        rulesets = old.rules.ruleset, self.rules.ruleset
        if self.dataset is None or any(
            OutcomeResolver(ruleset).lacks_probabilities for ruleset in rulesets
        ):
            return None
        return compare_rulesets(*rulesets, self.dataset)

    def _measure_rules(self, ruleset: RuleSet, dataset: Dataset) -> EditorDiagnostics:
        """Evaluate `ruleset` on `dataset`, and recount it only if it has no valid probabilities.

        So an edit of the policy or the cut-offs changes no probability.
        """
        # Points give probabilities without counts, and a recount would recalibrate them.
        is_recounted = not has_model_counts(ruleset) and not (
            ruleset.points and has_same_model(ruleset, self.original.rules.ruleset)
        )
        weight = self.original.weight
        options = CountOptions(
            weight=weight if weight and dataset.has_column(weight) else None,
            counts_inputs=is_recounted and bool(ruleset.baseline and ruleset.baseline.columns),
            collects_patterns=is_recounted and requires_patterns(ruleset, refit=False),
        )
        counts = dataset.count_outcomes(ruleset, options)
        if is_recounted:
            rules = build_recounted_rules(
                update_input_baselines(ruleset, counts) if options.counts_inputs else ruleset,
                counts,
                Provenance(table_name=dataset.name, recounted_from=ruleset),
            )
        else:
            evaluation = evaluate_ruleset(ruleset, counts, describe_basis(ruleset, counts))
            rules = Rules(
                update_action_baseline(ruleset, counts),
                Provenance(
                    messages=counts.messages, evaluation=evaluation, table_name=dataset.name
                ),
            )
        return EditorDiagnostics(ruleset, rules, counts)
