"""Convert text to numbers faster, once a scan has shown which texts there are."""

import json
from collections.abc import Mapping, Sequence

from id3gen.database.session import Session
from id3gen.database.sql_column import SqlColumn
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import TEXT_COLUMN, build_membership_test
from id3gen.emit.sql.field_assembly import join_clauses
from id3gen.emit.sql.literals import format_string
from id3gen.emit.sql.parsing_syntax import PARSING_SYNTAX
from id3gen.emit.sql.regex_parsing import RegexParser
from id3gen.rules.columns import Column
from id3gen.rules.input_format import NumberFormat


def build_unchecked_number(dialect: Dialect, column: SqlColumn, text_sql: str) -> str | None:
    """Return SQL for the number of `text_sql`, which must fit a notation or be a spelling.

    It omits the last notation's regular expression, which takes most of the time of parsing.
    Return None for dates and times, whose fields are extracted with more regular expressions.
    """
    input_format = Column(column.name, column.data_type, written_as=column.written_as).input_format
    if not isinstance(input_format, NumberFormat):
        return None
    syntax = PARSING_SYNTAX[dialect.name]
    parser = RegexParser(dialect, syntax, syntax.as_trimmed_text.format(x=text_sql))
    *clauses, (_, last_value_sql) = parser.list_clauses(input_format)
    spellings = ["", *dict(column.spellings)]
    is_spelling = build_membership_test(dialect, TEXT_COLUMN, text_sql, spellings)
    return join_clauses([(is_spelling, column.sql), *clauses], last_value_sql)


def build_number_lookup(
    session: Session, function_name: str, text_sql: str, number_by_text: Mapping[str, float]
) -> str | None:
    """Return SQL for the number of `text_sql`, which is NULL if `number_by_text` lacks it.

    Return None if the engine has no fast lookup. SQLite registers it as `function_name`.
    """
    engine = session.engine
    if engine.calls_python:
        session.register_function(function_name, 1, number_by_text.get)
        return f"{function_name}({text_sql})"
    if not engine.json_lookup:
        return None
    document = json.dumps(
        {text: repr(number) for text, number in number_by_text.items()},
        ensure_ascii=False,
        separators=(",", ":"),
    )
    return engine.json_lookup.format(x=text_sql, json=format_string(engine.dialect, document))


def build_index_lookup(
    session: Session, function_name: str, text_sql: str, texts: Sequence[str]
) -> str:
    """Return SQL for the 1-based index of `text_sql` in `texts`, or 0 if it is absent."""
    if len(texts) > session.engine.max_linear_search_length:
        index_by_text = {text: index for index, text in enumerate(texts, 1)}
        if lookup_sql := build_number_lookup(session, function_name, text_sql, index_by_text):
            return f"COALESCE(CAST({lookup_sql} AS INTEGER), 0)"
    return session.engine.build_text_lookup(text_sql, texts)
