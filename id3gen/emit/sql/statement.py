"""The parts that every SQL statement has: its header, table and select items, and size limits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.emit.code_layout import LINE_WIDTH, join_with_commas, wrap_expression
from id3gen.emit.options import RenderOptions, SqlForm
from id3gen.emit.sql.dialects import Dialect, get_dialect
from id3gen.emit.sql.literals import format_identifier, parse_table_name
from id3gen.emit.sql.select_list import select_outputs
from id3gen.emit.sql.source_table import (
    DEFAULT_TABLE,
    SourceTable,
    format_view_name,
    list_summary_lines,
)
from id3gen.emit.sql.views import format_view_opening
from id3gen.rules.ruleset import RuleSet

_LONG_QUERY_LENGTH = 80_000
_LINE_PATTERN = re.compile(
    r"""^ *((?:[^'"`\n]|'(?:\\.|[^'\\\n])*'|"[^"\n]*"|`[^`\n]*`)*?)(?:  -- .*)?$""", re.M
)
"""Matches a line of SQL. Group 1 is the line without its indentation and trailing comment."""
# Placeholders for the `{{` and `}}` that dbt must evaluate. `finalize_sql` escapes all others.
_DBT_OPEN_MARKER = "\0<"
_DBT_CLOSE_MARKER = "\0>"


class SelectItem(NamedTuple):
    """An entry of a select list."""

    lines: tuple[str, ...]
    """The expression, wrapped into lines. If empty, it is the CASE in `SqlStatement.steps`."""
    alias: str | None
    """The identifier after AS, or None for no alias."""
    hanging_indent: str = "  "
    """The indentation to add to every line but the first."""


@dataclass(frozen=True)
class StatementFrame:
    """The fields that the `sql` variable of rules.sql.j2 has for every rule set."""

    dialect: str
    """The name of the dialect, such as `postgres`."""
    form: SqlForm
    """The value of --form."""
    outputs: list[str]
    """The selected outputs, as --select names them."""
    summary: list[str]
    """Lines that list the target, classes, inputs and column types, escaped for a comment."""
    view: str
    """The quoted name of the view that the `view` form creates."""
    view_opening: str
    """The SQL before the view's query."""
    table: str
    """The quoted name of the input table or, in the `dbt` form, its `ref` or `source` call."""
    table_alias: str
    """The text before a table alias: `AS ` with its space, or empty on Oracle."""


def build_statement_frame(
    ruleset: RuleSet, dialect: Dialect, options: RenderOptions, table: SourceTable
) -> StatementFrame:
    if options.view and options.form != "view":
        raise Id3genError("--view sets the name of a view, so it requires --form view.")
    view_sql = format_view_name(dialect, options.view, table.name_parts)
    return StatementFrame(
        dialect=dialect.name,
        form=options.form,
        outputs=select_outputs(ruleset, options),
        summary=list_summary_lines(ruleset, table, options),
        view=view_sql,
        view_opening=format_view_opening(dialect, view_sql, options),
        table=(
            _format_dbt_relation(options)
            if options.form == "dbt"
            else ".".join(format_identifier(dialect, part) for part in table.name_parts)
        ),
        table_alias=dialect.table_alias_keyword,
    )


def list_kept_columns(
    dialect: Dialect, table: SourceTable, hidden_aliases: Sequence[str] = ()
) -> list[str]:
    """Return the select items for the columns of `table`, from a `t` that adds `hidden_aliases`."""
    if table.keep_names:
        return [f"t.{format_identifier(dialect, name)}" for name in table.keep_names]
    if not hidden_aliases:
        return ["t.*"]
    if dialect.star_exclude_keyword:
        return [f"t.* {dialect.star_exclude_keyword} ({join_with_commas(hidden_aliases)})"]
    return [
        join_with_commas(f"t.{format_identifier(dialect, name)}" for name in table.column_names)
    ]


def build_select_item(expression: str, alias: str | None = None) -> SelectItem:
    lines = wrap_expression(expression, LINE_WIDTH - 12)
    if lines[0] == "CASE" and lines[-1] == "END":
        return SelectItem(("CASE", *(f"  {line}" for line in lines[1:-1]), "END"), alias, "")
    return SelectItem(lines, alias)


def check_column_count(dialect: Dialect, column_count: int) -> None:
    if column_count > dialect.max_column_count:
        raise Id3genError(
            f"this SQL needs {column_count:,} columns, but {dialect.name} allows "
            f"{dialect.max_column_count:,}. Use --form expression, or --select fewer outputs."
        )


def finalize_sql(sql: str, options: RenderOptions) -> str:
    """Escape rendered `sql` for dbt's Jinja if needed, and fit it to the query size limit.

    SQL over the limit loses its indentation and trailing comments, and is an error if still over.
    """
    dialect = get_dialect(options.dialect)
    if options.form == "dbt":
        sql = re.sub(r"\{(?=[{%#])", "{{ '{' }}", sql)
        sql = sql.replace(_DBT_OPEN_MARKER, "{{").replace(_DBT_CLOSE_MARKER, "}}")
    if len(sql) > _LONG_QUERY_LENGTH and options.form != "expression":
        sql += dialect.long_query_suffix
    max_view_bytes = dialect.max_view_bytes if options.form == "view" else None
    max_bytes = options.max_query_bytes or max_view_bytes or dialect.max_query_bytes
    if max_bytes is None or len(sql.encode()) <= max_bytes:
        return sql
    sql = _LINE_PATTERN.sub(r"\1", sql)
    if (byte_count := len(sql.encode())) > max_bytes:
        raise Id3genError(
            f"this SQL is {byte_count:,} bytes long, but the limit for {dialect.name} is "
            f"{max_bytes:,} ({dialect.query_size_setting or '--max-query-bytes'}). Select fewer "
            "outputs, as with --select prediction, or raise the server's limit and pass it as "
            "--max-query-bytes."
        )
    return sql


def _format_dbt_relation(options: RenderOptions) -> str:
    """Return a `ref` call if `options.table` is MODEL, or a `source` call for SOURCE.TABLE."""
    parts = parse_table_name(get_dialect(None), options.table or DEFAULT_TABLE)
    if len(parts) > 2 or not all(re.fullmatch(r"[\w .-]+", part) for part in parts):
        raise Id3genError("for a dbt model, --table must be MODEL or SOURCE.TABLE.")
    function = "source" if len(parts) == 2 else "ref"
    return f"{_DBT_OPEN_MARKER} {function}({', '.join(map(repr, parts))}) {_DBT_CLOSE_MARKER}"
