"""SQL that matches training rows against rule conditions, with no imputation."""

from collections.abc import Sequence

from id3gen.database.sql_column import SqlColumn
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import TEXT_COLUMN, build_membership_test
from id3gen.emit.sql.literals import format_exact_number, join_terms
from id3gen.rules.ruleset import Condition
from id3gen.rules.value_sets import Categories, Ranges, ValueSet


def build_first_match_sql(
    dialect: Dialect, columns: Sequence[SqlColumn], conjunctions: Sequence[Sequence[Condition]]
) -> str:
    """Return SQL for a row's first matching index in `conjunctions`, or `len(conjunctions)`."""
    column_by_name = {column.name: column for column in columns}
    arms = []
    for index, conditions in enumerate(conjunctions):
        terms = [_build_test(dialect, column_by_name[name], values) for name, values in conditions]
        arms.append(f"WHEN {join_terms(terms, 'AND') or '1 = 1'} THEN {index}")
    return f"CASE {' '.join(arms)} ELSE {len(conjunctions)} END"


def _build_test(dialect: Dialect, column: SqlColumn, values: ValueSet) -> str:
    if isinstance(values, Ranges):
        return _build_range_test(dialect, column.sql, values)
    return _build_category_test(dialect, column, values)


def _build_range_test(dialect: Dialect, value_sql: str, values: Ranges) -> str:
    disjuncts = [f"{value_sql} IS NULL"] if values.missing else []
    for low, high, low_included, high_included in values.iter_intervals():
        bounds = ((low, ">=" if low_included else ">"), (high, "<=" if high_included else "<"))
        comparisons = [
            f"{value_sql} {operator} {format_exact_number(dialect, bound)}"
            for bound, operator in bounds
            if bound is not None
        ]
        disjuncts.append(" AND ".join(comparisons) or f"{value_sql} IS NOT NULL")
    return f"({join_terms(disjuncts, 'OR') or '1 = 0'})"


def _build_category_test(dialect: Dialect, column: SqlColumn, values: Categories) -> str:
    category_by_text = {
        "": None,
        **{member: member for member in values.members if isinstance(member, str)},
        **column.category_by_text,
    }
    # Every other text is an unlisted category, which matches only if `values` is negated.
    texts = sorted(
        text
        for text, category in category_by_text.items()
        if (category in values) != values.negated
    )
    return build_membership_test(dialect, TEXT_COLUMN, column.sql, texts, values.negated)
