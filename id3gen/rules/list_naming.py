"""Format a rule set's conditions with a name in place of each long list of values."""

import re
from collections import Counter
from collections.abc import Sequence

from id3gen.rules.columns import Column
from id3gen.rules.formatting import (
    MAX_INLINE_VALUE_COUNT,
    abbreviate_value_list,
    format_condition,
    format_condition_with,
    format_label,
    format_value,
    format_value_list,
    has_many_values,
)
from id3gen.rules.named_lists import ListDefinition, ListExpression
from id3gen.rules.ruleset import AnyRule, Condition, RuleSet
from id3gen.rules.value_sets import Value

_MAX_PREFIX_LENGTH = 40


class ConditionFormatter:
    """Keeps the list names that were parsed, and generates others in the order of first use."""

    def __init__(self, ruleset: RuleSet) -> None:
        self.definitions = list(ruleset.lists.definitions)
        self._columns, self._expressions = ruleset.column, ruleset.lists.expressions
        self._folded_names = {definition.name.casefold() for definition in self.definitions}
        self._last_numbers = Counter[str]()
        self._generated_names: dict[tuple[str, tuple[str, ...]], str] = {}
        self._texts: dict[Condition, str] = {}
        for rule in ruleset.all_rules:
            for condition in rule.conditions:
                name, values = condition
                if (
                    has_many_values(values)
                    and condition not in self._texts
                    and (rule.id, *condition) not in self._expressions
                ):
                    text = format_condition_with(self._columns[name], values, self._define_list)
                    self._texts[condition] = text
        self._names_by_text = {item.values_text: item.name for item in self.definitions}
        self._branch_texts = self._texts | {
            Condition(name, values): self._format_expression(name, expression)
            for (_, name, values), expression in self._expressions.items()
            if name in self._columns
        }

    def format_rule(self, rule: AnyRule) -> list[str]:
        """Return the exact text of each condition of `rule`, given `definitions`."""
        return [
            self._format_expression(name, expression)
            if (expression := self._expressions.get((rule.id, name, values)))
            else self._texts.get(Condition(name, values))
            or format_condition(self._columns[name], values)
            for name, values in rule.conditions
        ]

    def format_branch(self, condition: Condition) -> str:
        """Format a `condition` that may be in no rule. A long list with no name is abbreviated."""
        if condition not in self._branch_texts:
            column, values = self._columns[condition.column], condition.values
            self._branch_texts[condition] = format_condition_with(column, values, self._find_list)
        return self._branch_texts[condition]

    def _format_expression(self, column_name: str, expression: ListExpression) -> str:
        column = self._columns[column_name]
        return "".join(
            part if isinstance(part, str) else format_condition(column, part) for part in expression
        )

    def _define_list(self, column: Column, values: Sequence[Value]) -> str:
        if len(values) <= MAX_INLINE_VALUE_COUNT:
            return format_value_list(column, values)
        texts = tuple(format_value(column, value) for value in values)
        if (column.name, texts) not in self._generated_names:
            name = self._generate_name(_derive_prefix(column.name))
            self._generated_names[column.name, texts] = name
            self.definitions.append(ListDefinition(name, texts))
        return self._generated_names[column.name, texts]

    def _generate_name(self, prefix: str) -> str:
        while True:
            self._last_numbers[prefix.casefold()] += 1
            name = f"{prefix}_{self._last_numbers[prefix.casefold()]}"
            if name.casefold() not in self._folded_names:
                return name

    def _find_list(self, column: Column, values: Sequence[Value]) -> str:
        name = self._names_by_text.get(format_value_list(column, values))
        return name or abbreviate_value_list(column, values)


def find_custom_lists(ruleset: RuleSet) -> list[ListDefinition]:
    """Return the parsed lists that the writer cannot have generated, and so a person typed."""
    prefixes = set(map(_derive_prefix, ruleset.column))
    return [
        definition
        for definition in ruleset.lists.definitions
        if definition.comments
        or len(definition.values) <= MAX_INLINE_VALUE_COUNT
        or not ((match := re.fullmatch(r"(.+)_\d+", definition.name)) and match[1] in prefixes)
    ]


def _derive_prefix(column_name: str) -> str:
    prefix = re.sub(r"\W+", "_", column_name)[:_MAX_PREFIX_LENGTH].strip("_")
    return prefix if format_label(prefix) == prefix else "list"
