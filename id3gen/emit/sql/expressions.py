"""Format the compound SQL expressions that operands and conditions share."""

from collections.abc import Sequence

from id3gen.emit.code_layout import CLAUSE_BREAK, SOFT_BREAK, join_with_commas
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_sql_value, join_terms
from id3gen.rules.columns import Column
from id3gen.rules.value_sets import Value

TEXT_COLUMN = Column("", "text")
_MAX_UNHASHED_LIST_LENGTH = 1000
"""A subquery is evaluated for every row, and a list only for the rows that reach its test."""


def build_membership_test(
    dialect: Dialect, column: Column, operand: str, members: Sequence[Value], negated: bool = False
) -> str:
    """Return a test that `operand` is in `members`. Even if `negated`, it never holds for NULL."""
    literals = [
        format_sql_value(dialect, column, member)
        for member in members
        if member != "" or not dialect.empty_string_is_null
    ]
    return format_membership(dialect, operand, literals, negated)


def format_membership(
    dialect: Dialect, operand: str, literals: Sequence[str], negated: bool = False
) -> str:
    """Return `build_membership_test` for members that are already formatted as `literals`."""
    if not literals:
        return f"{operand} IS NOT NULL" if negated else "1 = 0"
    if len(literals) == 1:
        return f"{operand} {'<>' if negated else '='} {literals[0]}"
    operator, max_length = "NOT IN" if negated else "IN", dialect.max_in_list_length
    if dialect.hashed_list and len(literals) > _MAX_UNHASHED_LIST_LENGTH:
        subquery = dialect.hashed_list.format(list=join_with_commas(literals))
        return f"{operand} {operator} ({subquery})"
    tests = [
        f"{operand} {operator} ({join_with_commas(literals[start : start + max_length])})"
        for start in range(0, len(literals), max_length)
    ]
    return tests[0] if len(tests) == 1 else f"({join_terms(tests, 'AND' if negated else 'OR')})"


def format_case(when_clauses: Sequence[tuple[str, str]], else_result: str) -> str:
    """Return a CASE over pairs of a condition and a result, or `else_result` if there are none."""
    if not when_clauses:
        return else_result
    clauses = [f"WHEN {condition}{SOFT_BREAK}THEN {result}" for condition, result in when_clauses]
    if else_result != "NULL":
        clauses.append(f"ELSE {else_result}")
    return CLAUSE_BREAK.join(["CASE", *clauses, "END"])
