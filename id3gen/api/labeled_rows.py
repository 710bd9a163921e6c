"""Count a table's rows for `evaluate` and `cutoff`, and compute their results."""

from dataclasses import replace
from typing import Any

from id3gen.api.messages import report_messages
from id3gen.base.errors import Id3genError
from id3gen.evaluation.cutoff_result import CutoffResult
from id3gen.evaluation.evaluator import describe_basis, evaluate_ruleset
from id3gen.evaluation.group_metrics import compare_groups, find_accept_action
from id3gen.evaluation.options import CutoffOptions, GroupOptions
from id3gen.evaluation.outcome_dispatch import count_outcomes
from id3gen.evaluation.result import Evaluation
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import check_runnable
from id3gen.scoring.contingency_table import ContingencyTable
from id3gen.tables.options import ReadOptions
lazy from id3gen.evaluation.cutoff_selection import prepare_ranking, select_cutoffs


def evaluate_rows(
    ruleset: RuleSet, rows: Any, read_options: ReadOptions, options: GroupOptions
) -> Evaluation:
    if not ruleset.classes and ruleset.target == "class":
        raise Id3genError(
            f"{ruleset.source} has only policy rules, and does not name the column with the actual "
            "classes. Add two lines such as `TARGET Status: bad, good` and `POSITIVE bad`."
        )
    accept_action = find_accept_action(ruleset, options.accept_action)
    counts = count_rows(
        ruleset, rows, read_options, weight=options.weight, by=options.by, positive=options.positive
    )
    report_messages(counts.messages)
    basis = describe_basis(ruleset, counts)
    evaluation = evaluate_ruleset(ruleset, counts, basis, options.positive)
    if options.by is None:
        return evaluation
    comparison = compare_groups(ruleset, counts, options.by, evaluation.positive, accept_action)
    return replace(evaluation, by=comparison)


def find_cutoffs(
    ruleset: RuleSet, rows: Any, read_options: ReadOptions, options: CutoffOptions
) -> tuple[CutoffResult, RuleSet | None, Evaluation | None]:
    """Return the strategy table and, if a cut-off meets the target, the rules and their metrics."""
    ruleset = prepare_ranking(ruleset, options.positive)
    counts = count_rows(ruleset, rows, read_options, weight=options.weight, amount=options.amount)
    report_messages(counts.messages)
    result, selected = select_cutoffs(ruleset, counts, options)
    return result, selected, evaluate_ruleset(selected, counts, result.basis) if selected else None


def count_rows(
    ruleset: RuleSet, rows: Any, read_options: ReadOptions, **keywords: Any
) -> ContingencyTable:
    """Count labeled `rows` under one rule set. `keywords` are `CountOptions`."""
    check_runnable(ruleset)
    return count_outcomes([ruleset], rows, read_options, **keywords)
