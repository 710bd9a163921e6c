"""Compute the `ValueSummary` of columns in an engine. No query here returns a value.

The arguments are those of the functions in `value_counts`.
"""

import math
from collections.abc import Mapping
from functools import reduce

from id3gen.database.engines import Engine
from id3gen.database.session import Session
from id3gen.database.sqlite_scan import fetch_encoding
from id3gen.database.value_groups import fetch_per_column
from id3gen.emit.sql.literals import format_float, format_string
from id3gen.emit.sql.text_syntax import format_trim
from id3gen.tables.arrow_arrays import MAX_EXACT_INTEGER
from id3gen.tables.value_forms import (
    MAX_MATCHED_LENGTH,
    PLACEHOLDER_NUMBERS,
    FormPatterns,
    ValueForm,
    classify_text,
)
from id3gen.tables.value_summary import (
    MAGNITUDES_PER_DIGIT,
    MAX_SPAN_PER_ROW,
    NON_UNIT_CHARACTERS,
    FormCounts,
    IntegerRange,
    ValueSummary,
    summarize_as_distinct,
)

_FIRST_ROW_COUNT = 100


def fetch_text_summaries(
    session: Session, from_sql: str, expressions: Mapping[int, str], patterns: FormPatterns
) -> dict[int, ValueSummary]:
    engine, form_sql = session.engine, build_text_form_sql(session.engine, "v", patterns)
    if engine.calls_python:  # One call into Python per value, and not one per pattern.
        # The driver cannot decode a binary id that is cast to text.
        encoding = fetch_encoding(session)
        session.register_function(
            "id3gen_form", 1, lambda data: classify_text(data.decode(encoding, "replace"), patterns)
        )
        form_sql = "id3gen_form(CAST(v AS BLOB))"
    characters = (format_string(engine.dialect, character) for character in NON_UNIT_CHARACTERS)
    return _fetch_summaries(
        session,
        from_sql,
        expressions,
        value_sql=build_matched_text_sql(engine, "v"),
        form_sql=form_sql,
        number_sql=engine.dialect.conversions.as_number.format(x="v"),
        is_text=True,
        unit_sql=reduce("REPLACE({}, {}, '')".format, characters, "v"),
    )


def build_matched_text_sql(engine: Engine, text_sql: str) -> str:
    """Return `text_sql` as the form patterns expect it: trimmed, truncated and in lower case."""
    trimmed_sql = format_trim(engine.dialect, engine.decoded_text.format(x=text_sql))
    prefix_sql = f"SUBSTR({trimmed_sql}, 1, {MAX_MATCHED_LENGTH})"
    return engine.dialect.conversions.as_lower_case.format(x=prefix_sql)


def build_text_form_sql(engine: Engine, matched_text_sql: str, patterns: FormPatterns) -> str:
    """Return SQL for the `ValueForm` of a result of `build_matched_text_sql`."""
    arms = (
        f"WHEN {engine.build_match_sql(matched_text_sql, pattern)} THEN {form}"
        for form, pattern in patterns
    )
    return f"CASE {' '.join(arms)} ELSE {ValueForm.OTHER} END"


def fetch_number_summaries(
    session: Session, from_sql: str, expressions: Mapping[int, str]
) -> dict[int, ValueSummary]:
    return _fetch_summaries(session, from_sql, expressions, "v", _build_number_form_sql("v"), "v")


def estimate_number_summaries(
    session: Session, from_sql: str, expressions: Mapping[int, str]
) -> dict[int, ValueSummary]:
    """Return `summarize_as_distinct` for the columns that have only integers and placeholders.

    Unlike the exact summary, this does not group by value.
    """
    form_sql = _build_number_form_sql("v")
    if session.engine.groups_by_sorting:
        # Most other columns have another number in their first rows, which saves grouping them.
        first_rows_sql = f"(SELECT * FROM {from_sql} t LIMIT {_FIRST_ROW_COUNT})"
        first_summaries = fetch_number_summaries(session, first_rows_sql, expressions)
        expressions = {
            index: sql
            for index, sql in expressions.items()
            if ValueForm.NUMBER not in first_summaries[index].counts_by_form
        }
    summaries = _fetch_summaries(
        session, from_sql, expressions, "v", form_sql, "v", is_distinct=False
    )
    return {
        index: summarize_as_distinct(
            summary.count_forms().row_count, summary.row_count, summary.integer_range
        )
        for index, summary in summaries.items()
        if summary.counts_by_form.keys() == {ValueForm.INTEGER}
    }


def _fetch_summaries(
    session: Session,
    from_sql: str,
    expressions: Mapping[int, str],
    value_sql: str,
    form_sql: str,
    number_sql: str,
    *,
    is_text: bool = False,
    unit_sql: str = "0",
    is_distinct: bool = True,
) -> dict[int, ValueSummary]:
    """Replace each value `v` with `value_sql`, and group the results by `form_sql`.

    Unless `is_distinct`, `distinct_count` and `max_row_count` of the results are not valid.
    """
    fence = session.engine.optimization_fence
    low_sql, high_sql, span_sql = _build_range_sql(session)

    def build_query(value_query: str, _column_count: int) -> str:
        return (
            "SELECT j, form, COUNT(*) AS distinct_count, SUM(n) AS total_count, MAX(n) AS top_count"
            f", {low_sql} AS low, {high_sql} AS high, {span_sql} AS span, "
            "CASE WHEN MIN(unit_text) < MAX(unit_text) THEN 1 ELSE 0 END AS is_mixed FROM "
            f"(SELECT j, form, n, CASE WHEN form = {ValueForm.INTEGER} THEN {number_sql} END AS x, "
            f"CASE WHEN form = {ValueForm.NUMBER_WITH_UNIT} THEN {unit_sql} END AS unit_text "
            f"FROM (SELECT j, v, n, {form_sql} AS form FROM (SELECT j, {value_sql} AS v, n "
            f"FROM ({value_query}) g{fence}) l{fence}) f) p GROUP BY j, form"
        )

    summaries = {}
    results = fetch_per_column(
        session, from_sql, expressions, build_query, is_text=is_text, is_distinct=is_distinct
    )
    for index, result in results:
        counts_by_form, integer_range = {}, IntegerRange()
        for form, *numbers in zip(*result[:-1], strict=True):
            counts_by_form[ValueForm(int(form))] = FormCounts(*map(int, numbers[:3]))
            if form == ValueForm.INTEGER:
                integer_range = IntegerRange(*map(int, numbers[3:]))
        placeholders = counts_by_form.pop(ValueForm.PLACEHOLDER, FormCounts())
        summaries[index] = ValueSummary(
            counts_by_form, placeholders.row_count, integer_range, bool(result[-1].any())
        )
    return summaries


def _build_number_form_sql(value_sql: str) -> str:
    placeholders = ", ".join(map(str, PLACEHOLDER_NUMBERS))
    min_positive = min(number for number in PLACEHOLDER_NUMBERS if number > 0)
    # The range test spares most numbers the search of the list.
    is_placeholder = (
        f"({value_sql} <= 0 OR {value_sql} >= {min_positive}) AND {value_sql} IN ({placeholders})"
    )
    return (
        f"CASE WHEN {value_sql} IS NULL OR {is_placeholder} "
        f"THEN {ValueForm.PLACEHOLDER} WHEN {value_sql} BETWEEN 1 AND {MAX_EXACT_INTEGER} "
        f"AND {value_sql} = FLOOR({value_sql}) THEN {ValueForm.INTEGER} "
        f"ELSE {ValueForm.NUMBER} END"
    )


def _build_range_sql(session: Session) -> list[str]:
    """Return each field of `IntegerRange` as an aggregate of the integers `x` and counts `n`."""
    scale = format_float(session.engine.dialect, MAGNITUDES_PER_DIGIT / math.log(10))
    # The FLOOR that SQLAlchemy registers in SQLite fails on NULL.
    minimum, maximum = (f"COALESCE({name}(x), 1)" for name in ("MIN", "MAX"))
    span, max_span = f"{maximum} - {minimum}", f"{MAX_SPAN_PER_ROW} * SUM(n)"
    return [
        *(f"FLOOR({scale} * LN({extreme} + 0.5))" for extreme in (minimum, maximum)),
        f"CASE WHEN {span} < {max_span} THEN {span} ELSE {max_span} END",
    ]
