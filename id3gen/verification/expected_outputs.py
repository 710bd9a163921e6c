"""Score test rows with the plan executor, which shares no code with the code generators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from id3gen.rules.columns import Column
from id3gen.rules.outcomes import Outcome, OutcomeResolver
from id3gen.rules.reason_codes import build_reason_codes
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import list_known_texts
from id3gen.rules.text_matching import TextMatcher
from id3gen.scoring.outcome_encoding import encode_keys, encode_outcomes
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches, match_rules
from id3gen.scoring.reason_ranking import rank_reasons
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, NumericColumn, TypedColumn
from id3gen.verification.boundary_values import Row, normalize_input
from id3gen.verification.row_encoding import EncodedColumn, encode_columns

type RowOutput = dict[str, Any]
"""Any of `OUTPUT_KEYS`, or only `error`. An expected output also has `class_rule`, a rule id."""

OUTPUT_KEYS = (
    *("class", "action", "score", "points", "rule"),
    *("probabilities", "assumed", "reason", "reason codes"),
)


def compute_expected_outputs(
    ruleset: RuleSet,
    rows: Sequence[Row],
    reason_count: int = 0,
    probabilities: Sequence[Any] | None = None,
) -> list[RowOutput]:
    """Rows may share an output. `probabilities`, by rule index, overrides those of `ruleset`."""
    encoded_columns = encode_columns(ruleset.inputs, rows)
    columns = map(
        partial(build_typed_column, ruleset), ruleset.inputs, encoded_columns, strict=True
    )
    matches = match_rules(ruleset, columns, len(rows))
    outcomes, outcome_codes = encode_outcomes(matches)
    resolver = OutcomeResolver(ruleset)
    outputs = [_resolve_outcome(resolver, outcome, probabilities) for outcome in outcomes]
    indexes, codes = encode_keys([outcome_codes, *matches.assumed.values()])
    assumed_texts = [""] * len(indexes)
    for name, is_assumed in matches.assumed.items():
        for code in np.flatnonzero(is_assumed[indexes]).tolist():
            assumed_texts[code] += f", {name}" if assumed_texts[code] else name
    outputs = [
        {**outputs[code], "points": None, "assumed": assumed, "reason codes": None}
        for code, assumed in zip(outcome_codes[indexes].tolist(), assumed_texts, strict=True)
    ]
    outputs = EncodedColumn(outputs, codes).decode()
    if ruleset.points is None and not reason_count:
        return outputs
    return [
        {**output, "points": points, "reason codes": reason_codes}
        for output, points, reason_codes in zip(
            outputs,
            _list_fired_rules(ruleset, matches),
            _list_reason_codes(ruleset, matches, reason_count),
            strict=True,
        )
    ]


def _resolve_outcome(
    resolver: OutcomeResolver, outcome: Outcome, rule_probabilities: Sequence[Any] | None
) -> RowOutput:
    rule_index, _, scores = outcome
    rule = resolver.get_deciding_rule(outcome)
    probabilities = resolver.resolve_probabilities(outcome)
    if rule_probabilities and rule_index is not None and not scores:
        probabilities = rule_probabilities[rule_index]
    return {
        "class": resolver.resolve_class(outcome),
        "action": resolver.resolve_action(outcome),
        "score": pack_scores(scores),
        "rule": rule and rule.id,
        "probabilities": probabilities and list(probabilities),
        "reason": rule and rule.reason,
        "class_rule": None if rule_index is None else resolver.ruleset.rules[rule_index].id,
    }


def pack_scores(scores: Sequence[Any]) -> Any:
    """Return None for no score, the only score, or a list of several."""
    if all(score is None for score in scores):
        return None
    return scores[0] if len(scores) == 1 else list(scores)


def _list_fired_rules(ruleset: RuleSet, matches: RuleMatches) -> Sequence[dict[str, Any] | None]:
    """Return each row's point rules: by id, the points and then the reason if there is one."""
    if ruleset.points is None:
        return [None] * len(matches.rule_indexes)
    fired_rules: list[dict[str, Any]] = [{} for _ in range(len(matches.rule_indexes))]
    for group, indexes in zip(ruleset.points.groups, matches.iter_group_matches(), strict=True):
        entries = [
            (rule.id, [*rule.points, *([] if rule.reason is None else [rule.reason])])
            for rule in group.rules
        ]
        rows = np.flatnonzero((indexes != UNCOVERED) & ~matches.is_abstained)
        for row_index, rule_index in zip(rows.tolist(), indexes[rows].tolist(), strict=True):
            rule_id, entry = entries[rule_index]
            fired_rules[row_index][rule_id] = entry
    return [rules or None for rules in fired_rules]


def _list_reason_codes(
    ruleset: RuleSet, matches: RuleMatches, reason_count: int
) -> Sequence[list[str] | None]:
    if not reason_count:
        return [None] * len(matches.rule_indexes)
    codes = build_reason_codes(ruleset)
    return [
        [codes.texts[index] for index in indexes if index != UNCOVERED] or None
        for indexes in rank_reasons(codes, matches, reason_count).T.tolist()
    ]


def build_typed_column(ruleset: RuleSet, column: Column, encoded: EncodedColumn) -> TypedColumn:
    values, indexes, _ = encoded
    normalized_values: list[Any]
    if column.data_type == "text":  # `match_rules` applies the spellings of a text column.
        matcher = TextMatcher(list_known_texts(ruleset, column))
        normalized_values = [value and matcher.match_text(str(value)) for value in values]
    else:
        normalized_values = [normalize_input(column, value) for value in values]
    if column.is_ordered:
        numbers = np.array(normalized_values, np.float64)
        return NumericColumn(column.name, column.data_type, numbers[indexes])
    categories = [value for value in dict.fromkeys(normalized_values) if value is not None]
    codes_by_value = {None: MISSING_CODE} | {value: code for code, value in enumerate(categories)}
    codes = np.array([codes_by_value[value] for value in normalized_values], np.int32)[indexes]
    return CategoricalColumn(column.name, column.data_type, codes, tuple(categories))
