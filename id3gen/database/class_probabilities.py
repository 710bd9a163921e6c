"""SQL that reduces a score per class to the predicted class and to bins of probability."""

import math
from collections.abc import Sequence

from id3gen.database.relation import Relation
from id3gen.database.row_attributes import SqlAttributes
from id3gen.emit.sql.literals import format_float, format_string
from id3gen.rules.ruleset import PointModel, RuleSet
from id3gen.scoring.outcome_accumulator import BINS_PER_LOGIT, MAX_LOGIT

_MIN_EXPONENT = -500
"""PostgreSQL raises an error if EXP underflows."""


def build_class_index_sql(relation: Relation, model: PointModel, scores: Sequence[str]) -> str:
    """Return SQL for the index of the predicted class, which is NULL if the scores are."""
    totals = [
        f"{score} + ({offset})" for score, offset in zip(scores, model.class_offsets, strict=True)
    ]
    arms = " ".join(f"WHEN {total} THEN {index}" for index, total in enumerate(totals))
    return f"CASE {_build_maximum(relation, totals)} {arms} END"


def build_margin_sql(relation: Relation, ruleset: RuleSet, scores: Sequence[str]) -> str:
    """Return SQL for the margin of `RuleSet.margin_pairs`, or for 0 if there is none."""
    margins = [f"{scores[other]} - {scores[positive]}" for other, positive in ruleset.margin_pairs]
    return _build_maximum(relation, margins) if margins else "0"


def build_probability_query(
    relation: Relation,
    rows_sql: str,
    model: PointModel,
    scores: Sequence[str],
    attributes: SqlAttributes,
    positive_index: int | None,
) -> str:
    """Return a query for the fields of `OutcomeAccumulator.add_probability_sums`, in their order.

    The last column counts the rows whose class has no score. `rows_sql` has the `scores`.
    """
    dialect, fence = relation.dialect, relation.session.engine.optimization_fence
    class_indexes, slope = range(len(scores)), format_float(dialect, model.scale.slope)

    def select_by_index(index_sql: str, values: Sequence[str]) -> str:
        arms = " ".join(f"WHEN {index} THEN {value}" for index, value in enumerate(values))
        return f"CASE {index_sql} {arms} END"

    label_arms = " ".join(
        f"WHEN {format_string(dialect, text)} THEN {code}"
        for text, code in attributes.code_by_text.items()
    )
    event_sql = build_class_index_sql(relation, model, scores)

    def format_log_weight(score: str, odds: float) -> str:
        if model.scale.linear_total is None:
            return f"{score} * {slope} + ({format_float(dialect, math.log(odds))})"
        weight = f"{score} * {dialect.double_literal.replace('{x}', format_float(dialect, 1.0))}"
        return f"CASE WHEN {score} > 0 THEN LN({weight}) ELSE {_MIN_EXPONENT} END"

    log_weights = [
        f"{format_log_weight(score, odds)} AS l{index}"
        for index, (score, odds) in enumerate(
            zip(scores, model.scale.get_base_odds(len(scores)), strict=True)
        )
    ]
    names = [f"l{index}" for index in class_indexes]
    weights = [
        f"EXP({_build_maximum(relation, [f'{name} - m', str(_MIN_EXPONENT)])})" for name in names
    ]
    other_weights = (
        f"CASE e WHEN {index} THEN 0 ELSE {weights[index]} END" for index in class_indexes
    )
    actual_sql = f"{select_by_index('c', names)} - m"
    if model.scale.linear_total is not None:
        # A probability of 0 has no finite logarithm, like a class that has no score.
        actual_sql = f"CASE WHEN {actual_sql} > {_MIN_EXPONENT // 2} THEN {actual_sql} END"
    layers = [
        f"g, w, CASE y {label_arms} END AS c, "
        f"{event_sql if positive_index is None else positive_index} AS e, {', '.join(log_weights)}",
        f"q.*, {_build_maximum(relation, names)} AS m",
        f"g, w, c, e, {select_by_index('e', weights)} AS event_weight, "
        f"{' + '.join(other_weights)} AS other_weight, {actual_sql} AS actual",
        "g, w, CASE c WHEN e THEN 1 ELSE 0 END AS is_event, "
        "event_weight / (event_weight + other_weight) AS p, "
        "actual - LN(event_weight + other_weight) AS log_likelihood, c, "
        "LN(event_weight) - LN(other_weight) AS logit",
        f"q.*, FLOOR(CASE WHEN logit > {MAX_LOGIT} THEN {MAX_LOGIT} WHEN logit < -{MAX_LOGIT} "
        f"THEN -{MAX_LOGIT} ELSE logit END * {BINS_PER_LOGIT} + 0.5) AS bin_index",
    ]
    query = f"(SELECT * FROM {rows_sql} s WHERE {scores[0]} IS NOT NULL AND w > 0)"
    for select_list in layers:
        query = f"(SELECT {select_list} FROM {query} q{fence})"
    return (
        "SELECT g, bin_index, is_event, SUM(w) AS total, SUM(w * p) AS probability_sum, "
        "COALESCE(SUM(w * log_likelihood), 0) AS likelihood_sum, "
        "COUNT(*) - COUNT(log_likelihood) AS unscored_count "
        f"FROM {query} q WHERE c >= 0 GROUP BY g, bin_index, is_event"
    )


def _build_maximum(relation: Relation, values: Sequence[str]) -> str:
    function = "MAX" if relation.dialect.name == "sqlite" else "GREATEST"
    return f"{function}({', '.join(values)})"
