"""The outputs of a rule set that has points or policy rules."""

from collections.abc import Sequence
from functools import cached_property

from id3gen.emit.sql.blocks import format_coalesce, format_searched_case, format_simple_case
from id3gen.emit.sql.model_cases import ModelCases, list_rule_numbers
from id3gen.emit.sql.output_lookup import OutputLookup, allocate_lookup_aliases, build_output_lookup
from id3gen.emit.sql.reason_ranking import list_ranked_reasons
from id3gen.emit.sql.score_outputs import ScoreOutputs
from id3gen.emit.sql.select_list import NULL_TEXT, format_optional_texts, list_rule_literals
from id3gen.emit.sql.stages import StageBuilder
from id3gen.rules.output_columns import OutputNames
from id3gen.rules.reason_codes import build_reason_codes

_MAX_LISTED_RULE_COUNT = 8
"""The outputs of more class rules are read from a lookup table."""


class StagedOutputs:
    """Builds blocks for the outer select list, and stages the values that they refer to."""

    def __init__(self, cases: ModelCases, names: OutputNames, stages: StageBuilder) -> None:
        self._cases, self._names, self._stages = cases, names, stages
        self._ruleset, self._dialect = cases.ruleset, cases.dialect
        self._is_inline = stages.staging == "inline"
        points = cases.ruleset.points
        self._scores = ScoreOutputs(cases, points, stages) if points else None
        self._lookup_columns: dict[str, list[str]] = {}

    @cached_property
    def rule_number(self) -> str:
        sql = self._cases.format_rule_case(list_rule_numbers(self._ruleset.rules))
        return self._stages.add_value("scored", "rule", sql)

    def build_columns(self, output: str) -> dict[str, str]:
        """Return the block of each column of `output`, which is named as in --select."""
        names, scores, policy = self._names, self._scores, self._ruleset.policy
        if scores and output == "score":
            return dict(zip(names.scores, scores.list_scores(), strict=True))
        if scores and output == "probabilities":
            return dict(zip(names.probabilities, scores.list_probabilities(), strict=True))
        if output == "reason_codes":
            return dict(zip(names.reason_codes, self._list_reason_codes(), strict=True))
        rule_values = self._select_rule_values(output)
        if output == "probabilities":
            return {name: str(sql) for name, sql in rule_values.items()}
        [(name, rule_value)] = rule_values.items()
        if output == "reason":
            policy_reason = self._select_policy_value([rule.reason for rule in policy])
            return {name: self._choose_by_policy(policy_reason, rule_value)}
        if output == "prediction":
            values = [rule_value, scores.format_class() if scores else None]
        elif output == "action":
            policy_action = self._select_policy_value([rule.action for rule in policy])
            values = [policy_action, rule_value, scores.format_action() if scores else None]
        else:
            values = [self._select_policy_value([rule.id for rule in policy]), rule_value]
        return {name: format_coalesce(list(filter(None, values)) or [NULL_TEXT])}

    def build_lookup(self, name: str) -> OutputLookup | None:
        """Return the lookup table that the columns built so far refer to, if any."""
        return build_output_lookup(self._dialect, self._lookup_columns, name)[0]

    @cached_property
    def _policy_number(self) -> str:
        sql = self._cases.format_policy_case(list_rule_numbers(self._ruleset.policy))
        return self._stages.add_value("scored", "policy", sql)

    def _select_policy_value(self, texts: Sequence[str | None]) -> str | None:
        """Return the matching policy rule's item of `texts`, or None if that is always NULL."""
        if not (literals := format_optional_texts(self._dialect, texts)):
            return None
        if self._is_inline:
            return self._cases.format_policy_case([*literals, "NULL"])
        number = self._stages.export_value(self._policy_number)
        return format_simple_case(number, enumerate(literals, 1))

    def _select_rule_values(self, output: str) -> dict[str, str | None]:
        """Return each column of `output` for the matching class rule, or None if always NULL."""
        columns = list_rule_literals(self._ruleset, self._dialect, self._names, output)
        return {
            name: self._select_rule_value(name, literals) if literals else None
            for name, literals in columns.items()
        }

    def _select_rule_value(self, name: str, literals: list[str]) -> str:
        if self._is_inline:
            return self._cases.format_rule_case([*literals, "NULL"])
        number = self._stages.export_value(self.rule_number)
        if len(literals) <= _MAX_LISTED_RULE_COUNT:
            return format_simple_case(number, enumerate(literals, 1))
        self._lookup_columns[name] = [*literals, "NULL"]
        return f"o.{allocate_lookup_aliases(self._dialect, self._lookup_columns)[name]}"

    def _choose_by_policy(self, policy_value: str | None, other_value: str | None) -> str:
        if not self._ruleset.policy or not (policy_value or other_value):
            return other_value or NULL_TEXT
        test = f"{self._stages.export_value(self._policy_number)} > 0"
        return format_searched_case([(test, policy_value or "NULL")], other_value or "NULL")

    def _list_reason_codes(self) -> list[str]:
        ruleset, codes = self._ruleset, build_reason_codes(self._ruleset)
        if ruleset.points:
            references = (
                self._policy_number if ruleset.policy else "",
                self.rule_number if ruleset.rules else "",
            )
            reason_count = len(self._names.reason_codes)
            return list_ranked_reasons(self._cases, codes, self._stages, references, reason_count)
        # A policy rule's text moves each reason of the class rule down by one rank.
        rule_values = list(self._select_rule_values("reason_codes").values())
        policy_value = self._select_policy_value([codes.texts[index] for index in codes.policy])
        shifted_values = [policy_value, *rule_values[:-1]]
        return list(map(self._choose_by_policy, shifted_values, rule_values, strict=True))
