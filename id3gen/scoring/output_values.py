"""The columns that scoring adds to a table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.output_columns import OutputNames
from id3gen.rules.reason_codes import build_reason_codes
from id3gen.rules.ruleset import Label, PolicyRule, Rule, RuleSet
from id3gen.scoring.outcome_encoding import encode_outcomes
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches
from id3gen.scoring.reason_ranking import rank_reasons


class OutputColumn(NamedTuple):
    """A dictionary-encoded column, so that each distinct value is formatted only once."""

    values: Sequence[Label | None]
    codes: NDArray[np.int32]
    """Each row's index into `values`, or -1 for a row with no output."""


class OutputBuilder:
    """Builds the output columns of one batch. Each distinct outcome is resolved once."""

    def __init__(self, ruleset: RuleSet, matches: RuleMatches) -> None:
        self._ruleset, self._matches = ruleset, matches
        self._resolver = OutcomeResolver(ruleset)
        self._outcomes, self._outcome_codes = encode_outcomes(matches)

    def build_columns(self, names: OutputNames) -> dict[str, OutputColumn]:
        ruleset, resolver = self._ruleset, self._resolver
        deciding_rules: list[PolicyRule | Rule] = [*ruleset.policy, *ruleset.rules]
        columns = {names.prediction: self.build_prediction_column()}
        if names.action is not None:
            actions = map(resolver.resolve_action, self._outcomes)
            columns[names.action] = self._encode_values(actions, ruleset.actions)
        for index, name in enumerate(names.scores):
            scores = [scores[index] if scores else None for _, _, scores in self._outcomes]
            columns[name] = self._wrap_numbers(scores, 0)
        matched_rules = list(map(resolver.get_deciding_rule, self._outcomes))
        if names.rule is not None:
            ids = (rule.id if rule else None for rule in matched_rules)
            columns[names.rule] = self._encode_values(ids, [rule.id for rule in deciding_rules])
        columns |= zip(names.probabilities, self.build_probability_columns(), strict=True)
        columns[names.assumed] = _build_assumed_column(self._matches)
        if names.reason is not None:
            reasons = (rule.reason if rule else None for rule in matched_rules)
            all_reasons = [rule.reason for rule in deciding_rules]
            columns[names.reason] = self._encode_values(reasons, all_reasons)
        if names.reason_codes:
            codes = build_reason_codes(ruleset)
            ranked = rank_reasons(codes, self._matches, len(names.reason_codes))
            for name, text_indexes in zip(names.reason_codes, ranked, strict=True):
                columns[name] = OutputColumn(codes.texts or [""], text_indexes)
        return columns

    def build_prediction_column(self) -> OutputColumn:
        labels = map(self._resolver.resolve_class, self._outcomes)
        return self._encode_values(labels, self._ruleset.classes)

    def build_probability_columns(self) -> list[OutputColumn]:
        if not self._ruleset.has_probabilities:
            return []
        probabilities = list(map(self._resolver.resolve_probabilities, self._outcomes))
        return [
            self._wrap_numbers([row[index] if row else None for row in probabilities], 0.0)
            for index in range(len(self._ruleset.classes))
        ]

    def _encode_values(
        self, values: Iterable[Label | None], dictionary: Sequence[Label | None]
    ) -> OutputColumn:
        """Encode one value per outcome by `dictionary`, so that every batch has the same type."""
        codes = {value: code for code, value in enumerate(dictionary)} | {None: UNCOVERED}
        outcome_codes = np.array([codes[value] for value in values], np.int32)
        return OutputColumn(dictionary, outcome_codes.take(self._outcome_codes))

    def _wrap_numbers(self, numbers: Sequence[float | None], zero: float) -> OutputColumn:
        """Encode one number per outcome. `zero` gives the column a type if all are None."""
        return self._encode_values(numbers, list(dict.fromkeys([zero, *filter(None, numbers)])))


def _build_assumed_column(matches: RuleMatches) -> OutputColumn:
    """Return the `assumed` column, which lists the inputs that impute or abstain in each row."""
    texts, codes = [""], np.zeros(len(matches.rule_indexes), np.int32)
    for name, is_assumed in matches.assumed.items():
        previous_codes, inverse = np.unique(codes[is_assumed], return_inverse=True)
        codes[is_assumed] = len(texts) + inverse
        texts += [f"{texts[code]}, {name}" if code else name for code in previous_codes]
    return OutputColumn(texts, codes)
