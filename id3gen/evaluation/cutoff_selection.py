"""Choose the cut-offs that meet a target, and write them into the rule set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count, format_list, format_percent
from id3gen.evaluation.action_metrics import count_actions, iter_action_metrics
from id3gen.evaluation.baseline_update import update_action_baseline
from id3gen.evaluation.cutoff_result import CutoffResult
from id3gen.evaluation.evaluator import describe_basis, describe_unclassified_rows, pool_folds
from id3gen.evaluation.options import CutoffOptions
from id3gen.evaluation.recount import recount_rules
from id3gen.evaluation.result import Evaluation
from id3gen.evaluation.strategy_table import (
    ActionNames,
    Payoffs,
    RowRouter,
    StrategyRow,
    build_strategy_table,
    can_rank_rows,
    list_forced_rules,
)
from id3gen.learn.class_costs import build_cost_matrix
from id3gen.rules.formatting import format_label
from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.ruleset import Cutoff, Label, RuleSet, resolve_class
from id3gen.scoring.contingency_table import ContingencyTable

_TOLERANCE = 1e-12
"""Keeps a rate that equals its target from missing it by a rounding error."""
_MAX_REFER_RATE_ERROR = 0.01
_NO_POSITIVE_MESSAGE = "a cut-off needs the class to decline. Name it with --positive."


def prepare_ranking(ruleset: RuleSet, positive: Label | None) -> RuleSet:
    """Return the rules to count, or raise an error if no table could give a strategy table.

    With a score per class, the counted margin depends on `positive`, so the result has it.
    """
    if not ruleset.points and not ruleset.rules:
        raise Id3genError(
            f"{ruleset.source} has only policy rules, so there is no score to cut off. "
            "`id3gen train --policy` learns a model beneath them."
        )
    if ruleset.points is None or ruleset.points.score_count == 1:
        return ruleset
    if positive is None and ruleset.positive is None:
        raise Id3genError(_NO_POSITIVE_MESSAGE)
    if positive is None or any(column.monotone for column in ruleset.columns):
        return ruleset
    return replace(ruleset, positive=resolve_class(positive, ruleset.classes, "--positive"))


def select_cutoffs(
    ruleset: RuleSet, outcomes: ContingencyTable, options: CutoffOptions
) -> tuple[CutoffResult, RuleSet | None]:
    """Return the strategy table and, if a cut-off meets the target, the rules with cut-offs."""
    basis, notes = describe_basis(ruleset, outcomes), []
    if not ruleset.has_probabilities:
        ruleset, basis = recount_rules(ruleset, outcomes).ruleset, "training rows"
        notes.append("The rules have no counts, so their probabilities are from this table.")
    evaluation = pool_folds([(ruleset, outcomes)], basis, options.positive)
    positive = _get_positive_class(ruleset, evaluation)
    actions = ActionNames(options.accept_action, options.refer_action, options.decline_action)
    payoffs = _build_payoffs(ruleset, positive, options)
    table = build_strategy_table([(ruleset, outcomes)], positive, actions, payoffs)
    if ruleset.margin_pairs:
        label = format_label(positive)
        notes.append(f"SCORE is the highest score of the other classes, minus that of {label}.")
    notes += _describe_rows(ruleset, evaluation, outcomes)
    notes += _describe_fixed_actions(ruleset, positive, actions)
    index = _find_target_row(table, options)
    result = CutoffResult(
        basis=basis,
        rows=evaluation.rows + evaluation.unlabelled,
        positive=positive,
        measure="score" if ruleset.points else "probability",
        table=table,
        target_met=index is not None if options.has_target else None,
        notes=tuple(notes),
    )
    if index is None:
        shortfall = [_describe_unmet_target(table, positive, options)] if options.has_target else []
        return replace(result, notes=(*notes, *shortfall)), None
    refer_index = index
    if options.refer_rate is not None:
        router = RowRouter(ruleset, positive, actions)
        fixed_count = sum(
            count
            for key, count in outcomes.counts.items()
            if router.route_outcome(key.outcomes[0]) == actions.refer
        )
        goal = table[index].accept_rate + options.refer_fraction - fixed_count / result.rows
        refer_index = min(range(index, len(table)), key=lambda i: abs(table[i].accept_rate - goal))
    new_ruleset = _apply_cutoffs(ruleset, positive, actions, table[index], table[refer_index])
    result = replace(
        result,
        selected=table[index],
        cutoffs=new_ruleset.cutoffs,
        actions=tuple(iter_action_metrics(count_actions(new_ruleset, outcomes), positive)),
    )
    notes += _describe_selection(new_ruleset, outcomes, result, options)
    return replace(result, notes=tuple(notes)), update_action_baseline(new_ruleset, outcomes)


def _get_positive_class(ruleset: RuleSet, evaluation: Evaluation) -> Label:
    if (positive := evaluation.positive) is None:
        raise Id3genError(_NO_POSITIVE_MESSAGE)
    has_other_positive = ruleset.positive is not None and positive != ruleset.positive
    is_constrained = any(column.monotone for column in ruleset.columns)
    if not can_rank_rows(ruleset, positive) or (has_other_positive and is_constrained):
        raise Id3genError(
            f"{ruleset.source} was not built with {format_label(positive)} as its positive class. "
            "Train it again with that --positive."
        )
    return positive


def _build_payoffs(ruleset: RuleSet, positive: Label, options: CutoffOptions) -> Payoffs | None:
    classes = ruleset.classes
    if options.profits:
        profits = {
            resolve_class(name, classes, "--profit"): profit
            for name, profit in options.profit_numbers.items()
        }
        return Payoffs(profits, {}, is_profit=True)
    if not options.costs:
        return None
    costs, positive_index = build_cost_matrix(options.costs, classes), classes.index(positive)
    accepted_cost = float(costs[positive_index].sum()) / (len(classes) - 1)
    declined_costs = dict(zip(classes, costs[:, positive_index].tolist(), strict=True))
    return Payoffs({positive: accepted_cost}, declined_costs, is_profit=False)


def _find_target_row(table: Sequence[StrategyRow], options: CutoffOptions) -> int | None:
    indexes = range(len(table))
    if options.max_rate is not None:
        # A cut-off that adds only unlabeled rows has no evidence on their rate.
        candidates = (
            index
            for index in indexes
            if (rate := table[index].positive_rate) is not None
            and rate <= options.max_fraction + _TOLERANCE
            and (index == 0 or table[index].labeled > table[index - 1].labeled)
        )
        return max(candidates, default=None)
    if options.accept_rate is not None:
        goal = options.accept_fraction - _TOLERANCE
        return next((index for index in indexes if table[index].accept_rate >= goal), None)
    if not options.has_target:
        return None
    return min(indexes, key=lambda index: (table[index].cost or 0) - (table[index].profit or 0))


def _apply_cutoffs(
    ruleset: RuleSet,
    positive: Label,
    actions: ActionNames,
    accept_row: StrategyRow,
    refer_row: StrategyRow,
) -> RuleSet:
    """Accept as `accept_row` does, and refer the other rows that `refer_row` would accept."""
    cutoffs = []
    thresholds = {accept_row.cutoff: actions.refer, refer_row.cutoff: actions.decline}
    for threshold, action in reversed(thresholds.items()):
        if threshold is not None:
            cutoffs.append(Cutoff(action, "score" if ruleset.points else "probability", threshold))
    rule_actions = RowRouter(ruleset, positive, actions).rule_actions
    return replace(
        ruleset,
        positive=positive,
        rules=tuple(
            replace(rule, action=action)
            for rule, action in zip(ruleset.rules, rule_actions, strict=True)
        ),
        cutoffs=(*cutoffs, Cutoff(actions.accept)),
        as_trained=False,
    )


def _describe_rows(
    ruleset: RuleSet, evaluation: Evaluation, outcomes: ContingencyTable
) -> Iterator[str]:
    advice = "the rates are optimistic. Choose the cut-off on held-out or later rows."
    if evaluation.basis == "training rows":
        yield f"This table is the training data, or gave the rules their counts, so {advice}"
    elif ruleset.training and ruleset.training.row_count == evaluation.rows:
        yield f"This table has as many rows as the training data. If it is that data, {advice}"
    elif ruleset.training and ruleset.training.has_size_before_holdout(evaluation.rows):
        yield (
            "This table has about as many rows as the training and held-out rows together. "
            f"If it includes the training rows, {advice}"
        )
    if evaluation.unlabelled:
        yield (
            f"The {format_count(evaluation.unlabelled, 'unlabeled row')} count only toward the "
            "acceptance rate. They may be riskier than the labeled rows at the same cut-off."
        )
    resolver = OutcomeResolver(ruleset)
    if unclassified_count := sum(
        count
        for ((outcome,), _, _), count in outcomes.counts.items()
        if outcome.policy_index is None and resolver.resolve_class(outcome) is None
    ):
        yield (
            f"{describe_unclassified_rows(unclassified_count, bool(ruleset.guards))}. "
            "Such rows get no action, and count as not accepted."
        )


def _describe_fixed_actions(
    ruleset: RuleSet, positive: Label, actions: ActionNames
) -> Iterator[str]:
    if forced_ids := [rule.id for rule in list_forced_rules(ruleset, positive)]:
        yield (
            f"Every cut-off gives {format_label(actions.decline)} to the rows of "
            f"{format_list(forced_ids)}, whose class is {format_label(positive)} regardless of the "
            "probability. To change that, give such a rule an ACTION."
        )
    own_actions = replace(ruleset, cutoffs=()).actions
    if other_actions := [format_label(action) for action in own_actions if action not in actions]:
        yield (
            f"Rows that a rule gives {format_list(other_actions, conjunction='or')} count as not "
            "accepted. If one of these actions accepts, name it with --accept-action."
        )


def _describe_unmet_target(
    table: Sequence[StrategyRow], positive: Label, options: CutoffOptions
) -> str:
    if options.max_rate is None:
        return (
            f"No cut-off accepts {format_percent(options.accept_fraction)}: the rules' own actions "
            f"and rows with no class leave at most {format_percent(table[-1].accept_rate)}."
        )
    message = (
        f"No cut-off keeps the rate of {format_label(positive)} at or below "
        f"{100 * options.max_fraction:g}%"
    )
    if not (rows := [row for row in table if row.positive_rate is not None]):
        return f"{message}, because none accepts a labeled row."
    best_row = min(rows, key=lambda row: row.positive_rate or 0)
    return (
        f"{message}. The lowest is {format_percent(best_row.positive_rate)}, "
        f"with {format_percent(best_row.accept_rate)} accepted."
    )


def _describe_selection(
    ruleset: RuleSet, outcomes: ContingencyTable, result: CutoffResult, options: CutoffOptions
) -> Iterator[str]:
    assert result.selected is not None
    label, interval = format_label(result.positive), result.selected.interval
    if options.max_rate is not None and interval and interval[1] > options.max_fraction:
        yield (
            f"On new rows the rate of {label} may exceed the target: "
            f"its 95% interval reaches {format_percent(interval[1])}."
        )
    if options.refer_rate is not None:
        share = sum(each.share for each in result.actions if each.action == options.refer_action)
        if abs(share - options.refer_fraction) > _MAX_REFER_RATE_ERROR:
            yield (
                f"No cut-off refers {format_percent(options.refer_fraction)} of the rows. "
                f"The nearest refers {format_percent(share)}."
            )
    resolver = OutcomeResolver(ruleset)
    if accepted_count := sum(
        count
        for ((outcome,), _, _), count in outcomes.counts.items()
        if outcome.policy_index is None
        and resolver.resolve_action(outcome) == options.accept_action
        and resolver.resolve_class(outcome) == result.positive
    ):
        yield (
            f"The cut-off accepts {format_count(accepted_count, 'row')} "
            f"whose predicted class is {label}."
        )
