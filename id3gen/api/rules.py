"""`Rules`, the object that `train` and `load` return. Its back ends are imported lazily."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

lazy import pandas as pd

from id3gen.api.inputs import convert_path, list_input_files, resolve_counted_input
from id3gen.api.output_methods import OutputMethods
from id3gen.api.provenance import Provenance
from id3gen.api.rule_files import parse_ruleset, read_ruleset
from id3gen.api.scoring_methods import ScoringMethods
from id3gen.base.file_io import check_outputs_are_not_inputs
from id3gen.base.option_fields import build_value_error, parse_options
from id3gen.rules.ruleset import Label, RuleSet
lazy from id3gen.analysis.check import check_ruleset
lazy from id3gen.analysis.check_result import CheckResult
lazy from id3gen.analysis.diff import diff_rulesets
lazy from id3gen.analysis.diff_result import DiffResult
lazy from id3gen.analysis.options import SearchOptions
lazy from id3gen.api.diff_rows import count_diff_outcomes
lazy from id3gen.api.formats import get_runner_factory
lazy from id3gen.api.keywords import InputKeywords, PathArgument, VerifyKeywords
lazy from id3gen.api.labeled_rows import count_rows, evaluate_rows, find_cutoffs
lazy from id3gen.api.messages import warn_unseen_categories
lazy from id3gen.api.monitoring import check_page_replaceable, monitor_rows
lazy from id3gen.api.options import SaveOptions
lazy from id3gen.api.strategy import CutoffKeywords, Strategy
lazy from id3gen.api.summary import format_summary
lazy from id3gen.database.options import ConnectionOptions, resolve_input
lazy from id3gen.evaluation.baseline_update import update_input_baselines
lazy from id3gen.evaluation.drift_result import DriftResult
lazy from id3gen.evaluation.evaluator import evaluate_ruleset
lazy from id3gen.evaluation.options import (
    CutoffOptions,
    GroupOptions,
    MonitorOptions,
    RecountOptions,
    WeightOptions,
)
lazy from id3gen.evaluation.recount import recount_rules, requires_patterns
lazy from id3gen.evaluation.result import Evaluation
lazy from id3gen.learn.point_steps import format_point_steps
lazy from id3gen.learn.trace import TrainingTrace
lazy from id3gen.learn.trace_text import format_trace
lazy from id3gen.reports.notebook import RulePlot, build_rule_frame, format_rules_html, plot_rules
lazy from id3gen.rules.fingerprint import compute_fingerprint
lazy from id3gen.rules.text_writer import format_rules
lazy from id3gen.scoring.contingency_table import ContingencyTable
lazy from id3gen.tables.options import ReadOptions
lazy from id3gen.verification.comparison import VerificationResult
lazy from id3gen.verification.file_verifier import verify_file
lazy from id3gen.verification.options import VerifyOptions


@dataclass(frozen=True, repr=False)
class Rules(ScoringMethods, OutputMethods):
    """A rule set. A method's keywords are the flags of the matching command."""

    ruleset: RuleSet
    provenance: Provenance = field(default=Provenance(), compare=False)

    def __len__(self) -> int:
        return len(self.ruleset.all_rules)

    def __repr__(self) -> str:
        return format_rules(self.ruleset)

    def _repr_html_(self) -> str:
        return format_rules_html(self.ruleset)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy or pickle only the rule set, because the provenance can hold training rows."""
        return Rules, (self.ruleset,)

    @property
    def condition_count(self) -> int:
        return self.ruleset.condition_count

    @property
    def classes(self) -> tuple[Label, ...]:
        return self.ruleset.classes

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(self.ruleset)

    @property
    def working(self) -> TrainingTrace | None:
        """The training trace, or None unless `train` returned these rules."""
        return self.provenance.build_trace() if self.provenance.build_trace else None

    @property
    def evaluation(self) -> Evaluation | None:
        """The held-out metrics that training or a report computed, or those of `recount`."""
        deferred = self.provenance.deferred_evaluation
        return deferred.result if deferred else self.provenance.evaluation

    @property
    def summary(self) -> list[str]:
        return format_summary(self.ruleset, self.provenance.messages, self.evaluation)

    def to_frame(self) -> pd.DataFrame:
        """Return a row per rule, with its conditions, outcome and counts."""
        return build_rule_frame(self.ruleset)

    def plot(self) -> RulePlot:
        """Return the tree or the points, for display in a notebook."""
        return plot_rules(self.ruleset)

    def format_steps(self) -> list[str]:
        """Return the lines that `train --steps` prints. Loaded rules have none."""
        if self.ruleset.points and self.provenance.messages and self.ruleset.as_trained:
            return list(format_point_steps(self.ruleset.points))
        return list(format_trace(self.working)) if self.working else []

    def evaluate(
        self,
        data: Any = None,
        *,
        positive: Label | None = None,
        weight: Hashable | None = None,
        by: Hashable | None = None,
        accept_action: str | None = None,
        **options: Unpack[InputKeywords],
    ) -> Evaluation:
        """Compute metrics on labelled rows, and per group of the column `by`."""
        keywords = {
            "positive": positive,
            "weight": weight,
            "by": by,
            "accept_action": accept_action,
        }
        read_options, connection, group_options = parse_options(
            {**options, **keywords}, ReadOptions, ConnectionOptions, GroupOptions
        )
        rows = resolve_input(data, connection)
        return evaluate_rows(self.ruleset, rows, read_options, group_options)

    def cutoff(self, data: Any = None, **options: Unpack[CutoffKeywords]) -> Strategy[Rules]:
        """Compute the strategy table. With a target, the result's `rules` have the cut-offs."""
        read_options, connection, cutoff_options = parse_options(
            options, ReadOptions, ConnectionOptions, CutoffOptions
        )
        rows, render_defaults = resolve_counted_input(data, connection)
        result, ruleset, evaluation = find_cutoffs(self.ruleset, rows, read_options, cutoff_options)
        provenance = replace(
            self.provenance.add_counted_input(data, rows, render_defaults), evaluation=evaluation
        )
        return Strategy(**vars(result), rules=Rules(ruleset, provenance) if ruleset else None)

    def recount(
        self,
        data: Any = None,
        *,
        weight: Hashable | None = None,
        refit: bool = False,
        baseline: bool = False,
        **options: Unpack[InputKeywords],
    ) -> Rules:
        """Return the same rules, with counts and probabilities from these labelled rows.

        With `refit`, a point model also gets the points that fit these rows. The baseline for
        `monitor` is counted again if there is one, or with `baseline`.
        """
        keywords = {**options, "weight": weight, "refit": refit, "baseline": baseline}
        read_options, connection, recount_options = parse_options(
            keywords, ReadOptions, ConnectionOptions, RecountOptions
        )
        rows, render_defaults = resolve_counted_input(data, connection)
        stored_baseline = self.ruleset.baseline
        counts_inputs = recount_options.baseline or bool(
            stored_baseline and stored_baseline.columns
        )
        counts = count_rows(
            self.ruleset,
            rows,
            read_options,
            weight=recount_options.weight,
            counts_inputs=counts_inputs,
            collects_patterns=requires_patterns(self.ruleset, recount_options.refit),
        )
        warn_unseen_categories(counts.messages)
        provenance = replace(
            self.provenance.add_counted_input(data, rows, render_defaults),
            recounted_from=self.ruleset,
        )
        ruleset = update_input_baselines(self.ruleset, counts) if counts_inputs else self.ruleset
        return build_recounted_rules(ruleset, counts, provenance, recount_options.refit)

    def monitor(
        self,
        data: Any = None,
        *,
        by: Hashable | None = None,
        max_psi: float = 0.25,
        weight: Hashable | None = None,
        output: PathArgument | None = None,
        force: bool = False,
        **options: Unpack[InputKeywords],
    ) -> DriftResult:
        """Compare rows, which need no labels, with the baseline. `output` receives a page."""
        keywords = {**options, "by": by, "max_psi": max_psi, "weight": weight, "force": force}
        read_options, connection, monitor_options, save_options = parse_options(
            keywords, ReadOptions, ConnectionOptions, MonitorOptions, SaveOptions
        )
        if page_path := None if output is None else convert_path("output", output):
            inputs = [*self.provenance.input_files, *list_input_files(data)]
            check_page_replaceable(page_path, inputs, save_options.force)
        rows = resolve_input(data, connection)
        return monitor_rows(self.ruleset, rows, read_options, monitor_options, page_path)

    def check(self, *, max_steps: int | None = None) -> CheckResult:
        """Find uncovered regions, shadowed rules, typos and monotonicity violations."""
        [options] = parse_options({"max_steps": max_steps}, SearchOptions)
        return check_ruleset(self.ruleset, options.max_steps)

    def diff(
        self,
        new: Rules,
        data: Any = None,
        *,
        weight: Hashable | None = None,
        output: PathArgument | None = None,
        max_steps: int | None = None,
        **options: Unpack[InputKeywords],
    ) -> DiffResult:
        """Find the regions that `new` predicts differently.

        With `data` or `db`, also count the rows that change class. `output` receives those rows.
        """
        if not isinstance(new, Rules):
            raise build_value_error("new", "a Rules object", new)
        keywords = {**options, "weight": weight, "max_steps": max_steps}
        read_options, connection, weight_options, search_options = parse_options(
            keywords, ReadOptions, ConnectionOptions, WeightOptions, SearchOptions
        )
        has_rows = data is not None or connection.db is not None or connection.query is not None
        output_path = None if output is None else convert_path("output", output)
        if output_path:
            inputs = [*self.provenance.input_files, *new.provenance.input_files]
            check_outputs_are_not_inputs([output_path], [*inputs, *list_input_files(data)])
        counts = count_diff_outcomes(
            self.ruleset,
            new.ruleset,
            resolve_input(data, connection) if has_rows else None,
            read_options,
            weight=weight_options.weight,
            output=output_path,
        )
        return diff_rulesets(self.ruleset, new.ruleset, counts, search_options.max_steps)

    def verify(
        self, path: PathArgument, data: Any = None, **options: Unpack[VerifyKeywords]
    ) -> VerificationResult:
        """Run the generated file `path` on boundary rows, `data` and `table`, and compare it."""
        verify_options, read_options = parse_options(options, VerifyOptions, ReadOptions)
        file_path = convert_path("path", path)
        runner_context = get_runner_factory(file_path)(self.ruleset, file_path, verify_options)
        return verify_file(self.ruleset, runner_context, data, read_options)


def build_recounted_rules(
    ruleset: RuleSet, counts: ContingencyTable, provenance: Provenance, refit: bool = False
) -> Rules:
    """Return `ruleset` with `counts`, and add their messages and metrics to `provenance`."""
    recounted, recount_messages, counts = recount_rules(ruleset, counts, refit)
    evaluation = evaluate_ruleset(recounted, counts, "rows that gave the counts")
    messages = (*counts.messages, *recount_messages)
    return Rules(recounted, replace(provenance, messages=messages, evaluation=evaluation))


def load(path: PathArgument) -> Rules:
    """Read a `.rules`, `.json` or `.xlsx` rule file."""
    file_path = convert_path("path", path)
    return Rules(read_ruleset(file_path), Provenance(list_input_files(file_path)))


def loads(text: str) -> Rules:
    """Parse rule text, or its JSON form."""
    if not isinstance(text, str):
        raise build_value_error("text", "a string", text)
    return Rules(parse_ruleset(text, "<rules>"))
