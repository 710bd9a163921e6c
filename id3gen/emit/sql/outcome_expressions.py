"""Expressions for a row's matches and scores, which the database package aggregates."""

from functools import cached_property

from id3gen.emit.lowering import inline_imputation
from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.blocks import format_searched_case, wrap_block
from id3gen.emit.sql.case_inputs import alias_case_inputs, build_case_inputs
from id3gen.emit.sql.dialects import get_dialect
from id3gen.emit.sql.model_cases import ModelCases, list_rule_numbers
from id3gen.emit.sql.source_table import resolve_source_table
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.validation import check_runnable


class OutcomeExpressions:
    """Integer expressions for a row. `options` must have the form `expression`.

    A rule's number is its index plus 1, and 0 means that no rule matches. The expressions read the
    aliases of `input_items` or, if there are none, the table's unqualified columns.
    """

    def __init__(self, ruleset: RuleSet, options: RenderOptions, alias_prefix: str | None) -> None:
        """With an `alias_prefix`, each input is converted once per row and not per condition."""
        check_runnable(ruleset)
        dialect, case_ruleset = get_dialect(options.dialect), inline_imputation(ruleset)
        table = resolve_source_table(ruleset, dialect, options)
        inputs = build_case_inputs(ruleset, case_ruleset, dialect, table.sources, table.schema)
        if alias_prefix is not None:
            inputs = alias_case_inputs(inputs, dialect, set(), True, alias_prefix)
        self.input_items = [
            f"{wrap_block(sql)} AS {alias}" for alias, sql in inputs.sql_by_alias.items()
        ]
        self._ruleset, self._cases = ruleset, ModelCases(ruleset, case_ruleset, dialect, inputs)

    @cached_property
    def rule_number(self) -> str:
        return self._cases.format_rule_case(list_rule_numbers(self._ruleset.rules))

    @cached_property
    def policy_number(self) -> str:
        return self._cases.format_policy_case(list_rule_numbers(self._ruleset.policy))

    @cached_property
    def scores(self) -> list[str]:
        """Empty without points. A score is NULL if the rules abstain or a value is invalid."""
        cases, points = self._cases, self._ruleset.points
        return [
            format_searched_case((), cases.format_score(index), cases.guards)
            for index in range(points.score_count if points else 0)
        ]

    @cached_property
    def score_presence(self) -> str:
        """A constant that is NULL where `scores` are, and that evaluates no point rule."""
        return format_searched_case((), "1", self._cases.guards)

    @cached_property
    def group_numbers(self) -> list[str]:
        """The matching rule of each point group, which is meaningless where a score is NULL."""
        return [
            self._cases.build_group_term(index, list_rule_numbers(group.rules)).sql
            for index, group in enumerate(self._cases.groups)
        ]
