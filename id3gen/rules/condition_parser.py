"""Convert the IF clause of each parsed rule into one value set per column."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple
lazy from difflib import SequenceMatcher

from lark import Tree

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.rules.columns import Column, DataType
from id3gen.rules.formatting import format_name
from id3gen.rules.grammar import create_parse_error
from id3gen.rules.list_parser import ListTable
from id3gen.rules.literal_parser import SourceLiteral
from id3gen.rules.named_lists import ListExpression
from id3gen.rules.ruleset import Condition
from id3gen.rules.validation import MAX_EXPANDED_VALUES, check_expanded_values
from id3gen.rules.value_sets import (
    Categories,
    Ranges,
    ValueSet,
    intersect_value_sets,
    unite_value_sets,
)

_CANONICAL_SYMBOLS = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">="}
_REFLECTED_SYMBOLS = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ORDERING_SYMBOLS = frozenset(_REFLECTED_SYMBOLS)
_LOGICAL_NODE_TYPES = ("any_of", "all_of")
_MAX_COMPARED_NAMES = 20_000
_MIN_MISSPELLING_SIMILARITY = 0.8


class _ParsedComparison(NamedTuple):
    """`=` and `!=` take any number of `operands`. With none, they test for a missing value."""

    column_name: SourceLiteral
    symbol: str
    operands: list[SourceLiteral]
    list_name: str | None = None

    @property
    def cache_key(self) -> tuple[str | None, ...]:
        """Its length does not depend on that of a named list."""
        texts = () if self.list_name else (operand.text for operand in self.operands)
        return self.column_name.text, self.symbol, self.list_name, *texts


@dataclass
class ConditionParser:
    source: str
    columns: dict[str, Column]
    """The header's declarations. `parse_antecedents` adds the other columns, by inference."""
    list_table: ListTable
    infers_columns: bool = True
    _columns_by_folded_name: dict[str, list[Column]] = field(default_factory=dict)
    _expressions: list[Any] = field(default_factory=list)
    _condition_cache: dict[tuple[str | None, ...], Condition] = field(default_factory=dict)
    _value_sets_by_node: dict[int, dict[str, ValueSet]] = field(default_factory=dict)
    _expanded_value_count: int = 0
    _shared_value_sets: dict[ValueSet, ValueSet] = field(default_factory=dict)
    _shared_value_count: int = 0

    def parse_antecedents(self, antecedents: list[Any]) -> list[tuple[Condition, ...]]:
        """Return the conditions of each `antecedent` node. ELSE and ALWAYS have none."""
        expressions = [node.children[1] if len(node.children) > 1 else None for node in antecedents]
        self._index_columns()
        self._expressions = list(filter(None, expressions))
        if not self.columns:
            self._infer_columns()
        return [self._build_conditions(node) if node else () for node in expressions]

    def build_list_expression(self, node: Any, column_name: str) -> ListExpression | None:
        """Return the tests on a column in the expression `node`, or None if none names a list."""
        if node.data == "list_membership":
            operator = "NOT IN" if node.children[1] else "IN"
            list_name = self.list_table.resolve_list(node.children[2]).name
            return (f"{format_name(column_name)} {operator} {list_name}",)
        if node.data not in _LOGICAL_NODE_TYPES:
            return None
        children = [child for child in node.children if child.data != "bare_missing"]
        operands = [child for child in children if column_name in self._build_value_sets(child)]
        expressions = [self.build_list_expression(child, column_name) for child in operands]
        if not any(expressions):
            return None
        parts: list[str | ValueSet] = []
        for child, expression in zip(operands, expressions, strict=True):
            parts.append(" AND " if node.data == "all_of" else " OR ")
            parts += expression or [self._build_value_sets(child)[column_name]]
        suffix = " OR MISSING)" if len(children) < len(node.children) else ")"
        return tuple(parts[1:]) if node.data == "all_of" else ("(", *parts[1:], suffix)

    def _parse_literal(self, node: Any) -> SourceLiteral:
        return SourceLiteral.from_tokens(node.children, self.source)

    def _parse_term(self, term: Any) -> list[_ParsedComparison]:
        """Return the comparisons whose conjunction is `term`."""
        left, children = self._parse_literal(term.children[0]), term.children[1:]
        if term.data == "between":
            low, high = map(self._parse_literal, children)
            return [_ParsedComparison(left, ">=", [low]), _ParsedComparison(left, "<=", [high])]
        if term.data == "list_membership":
            name, literals, _ = self.list_table.resolve_list(children[1])
            return [_ParsedComparison(left, "!=" if children[0] else "=", literals, str(name))]
        if term.data != "comparison":
            not_token, operand = children
            nodes = operand.children if term.data == "membership" else [operand]
            operands = [self._parse_literal(node) for node in nodes if isinstance(node, Tree)]
            return [_ParsedComparison(left, "!=" if not_token else "=", operands)]
        symbol_token, right_node, chained_token, chained_node = children
        symbol = _CANONICAL_SYMBOLS.get(symbol_token, str(symbol_token))
        right = self._parse_literal(right_node)
        reflected = _ParsedComparison(right, _REFLECTED_SYMBOLS.get(symbol, symbol), [left])
        if chained_token is None:
            is_column_on_right = (
                not left.is_quoted
                and left.infer_data_type() in ("number", "date")
                and right.infer_data_type() == "text"
                and left.text not in self.columns
            ) or self._is_level_of(left, right)
            return [reflected if is_column_on_right else _ParsedComparison(left, symbol, [right])]
        chained_symbol = _CANONICAL_SYMBOLS.get(chained_token, str(chained_token))
        if symbol not in _ORDERING_SYMBOLS or chained_symbol[0] != symbol[0]:
            message = (
                "expected AND, or a range with both operators in one direction, as in 1 <= x < 5"
            )
            raise create_parse_error(self.source, chained_token, message)
        bound = self._parse_literal(chained_node)
        return [reflected, _ParsedComparison(right, chained_symbol, [bound])]

    def _is_level_of(self, level: SourceLiteral, column_name: SourceLiteral) -> bool:
        """Return whether `level` names no column, and is a level of the column `column_name`."""
        if not self.columns or self.find_column(level):
            return False
        column = self.find_column(column_name)
        return column is not None and level.text in column.level_indexes

    def _collect_comparisons(self, node: Any) -> list[_ParsedComparison]:
        if node.data in _LOGICAL_NODE_TYPES:
            return [
                comparison
                for child in node.children
                for comparison in self._collect_comparisons(child)
            ]
        return [] if node.data == "bare_missing" else self._parse_term(node)

    def _infer_columns(self) -> None:
        """Add each column that `_expressions` test and `columns` lacks."""
        by_column: dict[str, dict[object, _ParsedComparison]] = {}
        for expression in self._expressions:
            for comparison in self._collect_comparisons(expression):
                if self.find_column(comparison.column_name) is None:
                    folded_name = comparison.column_name.text.casefold()
                    # A named list is read once, however many rules refer to it.
                    key = id(comparison.operands)
                    by_column.setdefault(folded_name, {}).setdefault(key, comparison)
        declared_names = list(self.columns)
        for index, comparisons in enumerate(by_column.values()):
            group = list(comparisons.values())
            is_ambiguous = group[0].column_name.text.casefold() in self._columns_by_folded_name
            if is_ambiguous or index * len(declared_names) <= _MAX_COMPARED_NAMES:
                _check_spelling(group[0].column_name, declared_names)
            name, data_type = group[0].column_name.text, _infer_column_type(group)
            texts = {operand.text for comparison in group for operand in comparison.operands}
            categories = tuple(sorted(texts)) if data_type == "text" else ()
            self.columns[name] = Column(name, data_type, categories)
        self._index_columns()

    def find_column(self, name: SourceLiteral) -> Column | None:
        """Return the column that matches `name` exactly, or else the only one ignoring case."""
        if name.text in self.columns:
            return self.columns[name.text]
        matches = self._columns_by_folded_name.get(name.text.casefold(), [])
        return matches[0] if len(matches) == 1 else None

    def _index_columns(self) -> None:
        self._columns_by_folded_name = {}
        for column in self.columns.values():
            self._columns_by_folded_name.setdefault(column.name.casefold(), []).append(column)

    def _resolve_column(self, name: SourceLiteral) -> Column:
        # Inference is a second pass over all rules, so it runs only when it is needed.
        if self.infers_columns and self.find_column(name) is None:
            self._infer_columns()
        if (column := self.find_column(name)) is None:
            hint = suggest_names(name.text, self.columns)
            raise name.create_error(f"the table has no input column {name.text!r}. {hint}")
        return column

    def _build_conditions(self, expression: Any) -> tuple[Condition, ...]:
        value_sets = self._build_value_sets(expression)
        return tuple(map(Condition._make, value_sets.items()))

    def _build_value_sets(self, node: Any) -> dict[str, ValueSet]:
        """Return, by column name, the values that satisfy `node`, which rules can share."""
        if id(node) not in self._value_sets_by_node:
            value_sets = self._convert_expression(node)
            if self.list_table.lists:
                value_sets = {name: self._intern(values) for name, values in value_sets.items()}
            self._value_sets_by_node[id(node)] = value_sets
        return self._value_sets_by_node[id(node)]

    def _intern(self, values: ValueSet) -> ValueSet:
        """Share equal sets, and limit the others: each `x IN big AND x != a` copies the list."""
        if values not in self._shared_value_sets:
            self._shared_value_count += len(
                values.cuts if isinstance(values, Ranges) else values.members
            )
            if self._shared_value_count > MAX_EXPANDED_VALUES:
                raise Id3genError(
                    f"{self.source}: the conditions expand to more than {MAX_EXPANDED_VALUES:,} "
                    "values, which is the limit. Combine a LIST with fewer distinct tests."
                )
        return self._shared_value_sets.setdefault(values, values)

    def _convert_expression(self, node: Any) -> dict[str, ValueSet]:
        conjuncts: list[tuple[str, ValueSet]]
        match node.data:
            case "bare_missing":
                message = "expected a column, as in x IS MISSING"
                raise create_parse_error(self.source, node.children[0], message)
            case "any_of":
                return self._build_union(node)
            case "all_of":
                conjuncts = [
                    conjunct
                    for child in node.children
                    for conjunct in self._build_value_sets(child).items()
                ]
            case _:
                conjuncts = list(map(self._get_condition, self._parse_term(node)))
        if len(only_sets := dict(conjuncts)) == len(conjuncts):
            return only_sets
        value_sets: dict[str, list[ValueSet]] = {}
        for name, values in conjuncts:
            value_sets.setdefault(name, []).append(values)
        return {name: intersect_value_sets(operands) for name, operands in value_sets.items()}

    def _build_union(self, node: Any) -> dict[str, ValueSet]:
        """Return the value set of an `any_of` node, whose operands must test a single column."""
        column_nodes = [child for child in node.children if child.data != "bare_missing"]
        disjuncts = [self._build_value_sets(child) for child in column_nodes or node.children]
        names = list({name: None for disjunct in disjuncts for name in disjunct})
        if len(names) > 1:
            raise self._collect_comparisons(node)[-1].column_name.create_error(
                f"OR joins tests on one column, but here it joins {names[0]!r} and {names[1]!r}. "
                "Write a rule for each, or put parentheses around the tests on one column."
            )
        union = unite_value_sets([disjunct[names[0]] for disjunct in disjuncts])
        has_bare_missing = len(column_nodes) < len(node.children)
        return {names[0]: union.with_missing(union.missing or has_bare_missing)}

    def _get_condition(self, comparison: _ParsedComparison) -> Condition:
        if (key := comparison.cache_key) not in self._condition_cache:
            self._condition_cache[key] = self._convert_comparison(comparison)
        return self._condition_cache[key]

    def _convert_comparison(self, comparison: _ParsedComparison) -> Condition:
        column_name, symbol, operands, _ = comparison
        column = self._resolve_column(column_name)
        if symbol in _ORDERING_SYMBOLS:
            self._expanded_value_count += len(column.level_indexes) + len(column.codes)
            check_expanded_values(self._expanded_value_count, self.source)
        if symbol in _ORDERING_SYMBOLS and column.is_ordinal:
            return Condition(column.name, _select_levels(column, symbol, operands[0]))
        if symbol in _ORDERING_SYMBOLS and not column.is_ordered:
            raise column_name.create_error(
                f"{column.name!r} is a {column.data_type} column, so its values are not ordered. "
                f'Use =, != or IN, and quote a category such as "{symbol}30". To compare levels, '
                f"declare them as in: COLUMN {format_name(column.name)}: ordered (low, high)"
            )
        values: list[Any] = [operand.parse_value(column) for operand in operands]
        value_set: ValueSet
        if column.data_type == "date" and column.written_as:
            values = _expand_periods(column, symbol, operands, values)
        if symbol in _ORDERING_SYMBOLS:
            value_set = Ranges.from_comparison(symbol, values[0]) - Ranges.from_points(column.codes)
        else:
            value_set = (
                Ranges.from_points(values) if column.is_ordered else Categories(frozenset(values))
            )
            value_set = value_set.with_missing(not values)
            if symbol == "!=":
                value_set = (~value_set).with_missing(False)
        if isinstance(value_set, Ranges) and column.data_type == "date":
            value_set = value_set.align_to_days()
        return Condition(column.name, value_set)


def _check_spelling(name: SourceLiteral, declared_names: list[str]) -> None:
    """Raise an error if the undeclared `name` is probably a misspelling of a declared one."""
    if similar_names := [other for other in declared_names if _is_misspelling(name.text, other)]:
        raise name.create_error(
            f"the header declares no column {name.text!r}. "
            f"{suggest_names(name.text, similar_names)} "
            f"For a new column, add a line such as: COLUMN {format_name(name.text)}: number"
        )


def _is_misspelling(name: str, declared_name: str) -> bool:
    """Names with different numbers, such as PAY_2 and PAY_3, are distinct columns."""
    if re.findall(r"\d+", name) != re.findall(r"\d+", declared_name):
        return False
    actual, expected = (re.sub(r"[\s_.-]", "", text.casefold()) for text in (name, declared_name))
    similarity = SequenceMatcher(None, actual[:100], expected[:100]).ratio()
    return similarity >= _MIN_MISSPELLING_SIMILARITY or sorted(actual) == sorted(expected)


def _expand_periods(
    column: Column, symbol: str, operands: list[SourceLiteral], first_days: list[float]
) -> list[float]:
    """Return the days to compare with, given that a month or quarter stands for all its days."""
    days: list[float] = []
    for operand, first_day in zip(operands, first_days, strict=True):
        _, last_day = column.parse_in_notation(operand.text) or (first_day, first_day)
        if symbol in _ORDERING_SYMBOLS:
            return [last_day if symbol in ("<=", ">") else first_day]
        days += map(float, range(int(first_day), int(last_day) + 1))
    return days


def _select_levels(column: Column, symbol: str, bound: SourceLiteral) -> Categories:
    """Return the levels of the ordinal `column` for which `level <symbol> bound`."""
    if bound.text not in column.level_indexes:
        raise bound.create_error(
            f"the ordered column {column.name!r} has no level {bound.text[:80]!r}. "
            f"{suggest_names(bound.text, column.categories)}"
        )
    split_index = column.level_indexes[bound.text] + (symbol in ("<=", ">"))
    levels = column.categories
    return Categories(frozenset(levels[:split_index] if symbol[0] == "<" else levels[split_index:]))


def _infer_column_type(comparisons: list[_ParsedComparison]) -> DataType:
    """Return the data type of an undeclared column, given all `comparisons` on it."""
    for _, symbol, operands, _ in comparisons:
        if symbol in _ORDERING_SYMBOLS:
            return "date" if operands[0].infer_data_type(is_bound=True) == "date" else "number"
    data_types = {
        operand.infer_data_type() for comparison in comparisons for operand in comparison.operands
    }
    return data_types.pop() if len(data_types) == 1 else "text"
