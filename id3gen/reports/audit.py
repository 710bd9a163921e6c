"""What a reviewer must know before signing: how the rules were made, and what changed since."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from id3gen.base.text_format import format_count, format_list
from id3gen.reports.formatting import format_display_text
from id3gen.rules.fingerprint import compute_fingerprint
from id3gen.rules.formatting import format_label
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.record_syntax import format_option_value
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.training_record import OptionValue

_UNRECORDED_DESCRIPTION = "These rules were written, edited or recounted by hand."
_COST_OPTIONS = ("costs", "balanced")


class EditStatus(NamedTuple):
    label: str
    """A few words for a heading."""
    description: str
    is_notice: bool = True
    """Whether a reviewer could mistake these rules for the trained ones."""


@dataclass(frozen=True)
class Audit:
    ruleset: RuleSet
    fingerprint: str
    table_name: str | None
    recounted_from: RuleSet | None

    @cached_property
    def status(self) -> EditStatus:
        source, record = self.recounted_from or self.ruleset, self.ruleset.training
        if record is None and not source.as_trained:
            if source.stale_counts:
                return EditStatus("edited", "These rules were edited by hand.")
            return EditStatus(
                "written or changed by hand", _UNRECORDED_DESCRIPTION, is_notice=False
            )
        trained_fingerprint = record.fingerprint if record else self._source_fingerprint
        if self.fingerprint == trained_fingerprint:
            return EditStatus("as trained", "These rules are as trained.", is_notice=False)
        if self._source_fingerprint == trained_fingerprint:
            return EditStatus(
                self._recount_verb, f"These rules were {self._recount_verb} since training."
            )
        if self._source_fingerprint.partition("-")[0] == trained_fingerprint.partition("-")[0]:
            return EditStatus(
                "strategy edited",
                "The policy, cut-offs or declarations were edited since training. "
                "The rules that give the class were not.",
            )
        # The fingerprint covers the counts, so a saved recount looks like an edit.
        verb = "edited" if source.stale_counts else "edited or recounted"
        return EditStatus(verb, f"These rules were {verb} since training.")

    @cached_property
    def notices(self) -> list[str]:
        """The sentences that belong beside the metrics."""
        status = self.status
        edit_notice = status.description if status.is_notice else None
        return list(
            filter(
                None,
                [
                    edit_notice,
                    self._describe_recount(),
                    self._describe_costs(),
                    self._describe_cutoffs(),
                ],
            )
        )

    @cached_property
    def minority_rule_ids(self) -> list[str]:
        """The rules whose class is not the most frequent in their stored counts."""
        classes = self.ruleset.classes
        return [
            rule.id
            for rule in self.ruleset.rules
            if rule.counts and rule.counts[classes.index(rule.label)] < max(rule.counts)
        ]

    @property
    def entries(self) -> list[tuple[str, str]]:
        """The (name, value) rows of the audit record."""
        entries = [("Status", self.status.description), ("Fingerprint", self.fingerprint)]
        if record := self.ruleset.training:
            mode, rows = format_display_text(record.mode), format_count(record.row_count, "row")
            metrics = ", ".join(
                f"{format_display_text(name)} {value:g}" for name, value in record.metrics
            )
            basis = format_display_text(record.metrics_basis or "unnamed rows")
            entries += [
                ("Fingerprint as trained", format_display_text(record.fingerprint)),
                ("Training mode", f"{mode}, on {rows}"),
                ("Training options", _format_options(record.options) or "the defaults"),
                ("Training data SHA-256", format_display_text(record.data_hash)),
                ("Metrics as trained", metrics and f"{metrics}, on {basis}"),
            ]
        entries.append(("Measured table", format_display_text(self.table_name or "")))
        return [(name, value) for name, value in entries if value]

    @cached_property
    def _source_fingerprint(self) -> str:
        return compute_fingerprint(self.recounted_from) if self.recounted_from else self.fingerprint

    @property
    def _recount_verb(self) -> str:
        old_points, new_points = (
            [rule.points for rule in ruleset.points.rules] if ruleset and ruleset.points else []
            for ruleset in (self.recounted_from, self.ruleset)
        )
        return "recounted" if old_points == new_points else "refitted"

    def _describe_recount(self) -> str | None:
        if self._source_fingerprint == self.fingerprint:
            return None
        verb = self._recount_verb
        table = format_display_text(self.table_name) if self.table_name else "a table"
        parts = "points, counts" if verb == "refitted" else "counts"
        return (
            f"The {parts} and probabilities were {verb} on {table}, which replaced the fingerprint "
            f"{self._source_fingerprint} with {self.fingerprint}. This report describes only a "
            "rule file that has the new fingerprint."
        )

    def _describe_cutoffs(self) -> str | None:
        if not OutcomeResolver(self.ruleset).lacks_probabilities:
            return None
        return (
            "The cut-offs need probabilities, and the rules have no counts, so the cut-offs give "
            "no action here. Compile the rules with --data."
        )

    def _describe_costs(self) -> str | None:
        options = self.ruleset.training.options if self.ruleset.training else ()
        cost_options = _format_options(item for item in options if item[0] in _COST_OPTIONS)
        sentences = []
        if cost_options:
            sentences.append(
                f"Training with {cost_options} moved the decisions away from the most probable "
                "class. That trades accuracy for a lower cost."
            )
        if rule_ids := self.minority_rule_ids:
            cause = "" if cost_options else " Costs, an edit or a recount can cause that."
            sentences.append(
                f"In {format_list(rule_ids)}, the predicted class is not the most frequent one "
                f"among the counted rows.{cause}"
            )
        return " ".join(sentences) or None


def _format_options(options: Iterable[tuple[str, OptionValue]]) -> str:
    return ", ".join(
        f"{format_label(name)} = {format_option_value(value)}" for name, value in options
    )
