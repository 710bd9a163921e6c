"""Format the tests of a plan as SQL conditions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from id3gen.base.errors import Id3genError
from id3gen.emit.code_layout import join_with_commas
from id3gen.emit.predicates import Predicate, ValueSpan, build_predicate
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import build_membership_test, format_membership
from id3gen.emit.sql.literals import format_sql_value, join_terms
from id3gen.rules.columns import Column
from id3gen.rules.plan import BranchTest
from id3gen.rules.value_sets import Value, ValueSet

MAX_RANGE_COUNT = 10_000
"""With 50,000 ranges in one condition, PostgreSQL runs out of memory."""
_SEARCHED_LIST_LENGTHS = range(2, 65)
"""The lengths for which `Dialect.list_position`, a linear search, is faster than IN."""


@dataclass(frozen=True)
class Operand:
    """The SQL that the conditions on one input compare."""

    column: Column
    sql: str
    """A missing value is NULL or, if `has_empty_text`, the empty string."""
    unguarded_sql: str = ""
    """A simpler `sql`, in which a missing value may instead be greater than any other value."""
    nan_test: str = ""
    """Holds where `unguarded_sql` is NaN. If set, conditions use both, as they are faster."""
    invalid_test: str = ""
    """Holds where the value does not have the data type of `column`."""
    presence_test: str = ""
    """A shorter test that the value is not missing."""
    is_converted: bool = False
    """Whether `sql` converts the stored value, which is worth doing once per row."""
    is_nullable: bool = True
    has_empty_text: bool = True
    possible_values: ValueSet | None = None
    """The values that the storage type can hold, if it cannot hold all of them."""
    format_literals: Callable[[Value], Sequence[str]] | None = None
    """Returns the stored forms of a value, if they are not its usual literal."""

    @cached_property
    def stored_domain(self) -> ValueSet | None:
        """The values that can occur, or None if the storage type excludes none."""
        if self.is_nullable or (self.has_empty_text and self.column.data_type == "text"):
            return self.possible_values
        return (self.possible_values or self.column.domain).with_missing(False)


def format_sql_condition(
    dialect: Dialect, operands: Mapping[str, Operand], tests: Sequence[BranchTest]
) -> str:
    """Return SQL that is true where all `tests` hold.

    Elsewhere the condition is false or NULL, so it must not be negated.
    """
    conjuncts = []
    for test in tests:
        disjuncts = _format_disjuncts(dialect, operands[test.column], test) or [["1 = 0"]]
        if len(disjuncts) == 1:
            conjuncts += disjuncts[0]
            continue
        disjunction = join_terms(
            [
                f"({join_terms(terms, 'AND')})" if len(terms) > 1 else terms[0]
                for terms in disjuncts
            ],
            "OR",
        )
        conjuncts.append(f"({disjunction})" if len(tests) > 1 else disjunction)
    return join_terms(conjuncts, "AND")


def is_written_with_in(dialect: Dialect, operand: Operand, test: BranchTest) -> bool:
    """Return whether the condition for `test` has an IN list."""
    predicate = _build_operand_predicate(dialect, operand, test)
    member_lists = predicate.included_values, *(span.excluded_values for span in predicate.spans)
    conditions = (_format_members(dialect, operand, "x", members) for members in member_lists)
    return any(condition.lstrip("(").startswith("x IN ") for condition in conditions)


def _build_operand_predicate(dialect: Dialect, operand: Operand, test: BranchTest) -> Predicate:
    missing_as_empty = operand.has_empty_text and not dialect.empty_string_is_null
    return build_predicate(operand.column, test, missing_as_empty)


def _format_disjuncts(dialect: Dialect, operand: Operand, test: BranchTest) -> list[list[str]]:
    """Return `test` in disjunctive normal form: each inner list holds terms to join with AND."""
    predicate = _build_operand_predicate(dialect, operand, test)
    if len(predicate.spans) > MAX_RANGE_COUNT:
        raise Id3genError(
            f"a condition on {operand.column.name!r} has {len(predicate.spans):,} ranges; "
            f"the limit in SQL is {MAX_RANGE_COUNT:,}. Use an IN list, or a rule per range."
        )
    disjuncts = [_format_span(dialect, operand, span) for span in predicate.spans]
    if predicate.included_values:
        operand_sql = operand.unguarded_sql or operand.sql
        disjuncts.append(
            [_format_members(dialect, operand, operand_sql, predicate.included_values)]
        )
    if predicate.matches_missing and operand.is_nullable:
        if operand.nan_test:
            disjuncts += [f"{operand.unguarded_sql} IS NULL"], [operand.nan_test]
        else:
            disjuncts.append([f"{operand.sql} IS NULL"])
    return disjuncts


def _format_span(dialect: Dialect, operand: Operand, span: ValueSpan) -> list[str]:
    """Return the terms whose conjunction is `span`."""
    has_upper_bound = any(operator.startswith("<") for operator, _ in span.bounds)
    is_unguarded = operand.unguarded_sql and (has_upper_bound or operand.nan_test)
    operand_sql = operand.unguarded_sql if is_unguarded else operand.sql
    terms = [
        f"{operand_sql} {operator} {_format_bound(dialect, operand, bound)}"
        for operator, bound in span.bounds
    ]
    if span.excluded_values or not terms:
        terms.append(
            _format_members(dialect, operand, operand_sql, span.excluded_values, negated=True)
        )
    if operand.nan_test and not has_upper_bound:
        terms.append(f"NOT {operand.nan_test}")
    return terms


def _format_bound(dialect: Dialect, operand: Operand, bound: float) -> str:
    if operand.format_literals:
        return operand.format_literals(bound)[0]
    return format_sql_value(dialect, operand.column, bound)


def _format_members(
    dialect: Dialect,
    operand: Operand,
    operand_sql: str,
    members: Sequence[Value],
    negated: bool = False,
) -> str:
    if operand.format_literals:
        literals = [literal for member in members for literal in operand.format_literals(member)]
    elif operand.column.data_type == "boolean":
        literals = [format_sql_value(dialect, operand.column, member) for member in members]
    elif _is_searched_list(dialect, operand.column, members):
        items = join_with_commas(format_sql_value(dialect, operand.column, x) for x in members)
        position = dialect.list_position.format(literals=items, x=operand_sql)
        if not negated:
            return f"{position} > 0"
        null_tests = [f"{operand_sql} IS NOT NULL"] if operand.is_nullable else []
        return join_terms([f"COALESCE({position}, 0) = 0", *null_tests], "AND")
    else:
        return build_membership_test(dialect, operand.column, operand_sql, members, negated)
    if literals in (["TRUE"], ["FALSE"]):
        return f"NOT {operand_sql}" if (literals == ["TRUE"]) == negated else operand_sql
    if not negated and set(literals) == set(dialect.boolean_literals):
        return f"{operand_sql} IS NOT NULL"
    return format_membership(dialect, operand_sql, literals, negated)


def _is_searched_list(dialect: Dialect, column: Column, members: Sequence[Value]) -> bool:
    is_supported = bool(dialect.list_position) and column.data_type == "text"
    return is_supported and len(members) in _SEARCHED_LIST_LENGTHS
