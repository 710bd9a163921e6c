"""Parse a generated SQL file of any form as one SELECT, and make it read another table."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sqlglot
from sqlglot import Token, TokenType, exp
from sqlglot.optimizer.scope import traverse_scope

from id3gen.base.errors import Id3genError
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_identifier
from id3gen.verification.comparison import ExecutionError

_COMMENTS_PATTERN = r"(?:\s*--[^\n]*\n)*\s*"
_DBT_RELATION = re.compile(r"\{\{\s*(?:ref|source)\([^)]*\)\s*\}\}")
_DROP_VIEW_PATTERN = r"DROP VIEW IF EXISTS [^\n]*;\s*(?=CREATE VIEW )"

type _TextEdit = tuple[int, int, str]
"""The start and stop offsets of a span, and the text that replaces it."""
type _Keyword = tuple[int, TokenType, int]
"""The offset and type of a token, and the parenthesis depth after it."""
_KEYWORD_TYPES = {TokenType.SELECT, TokenType.FROM, TokenType.L_PAREN, TokenType.R_PAREN}


@dataclass(frozen=True)
class FileQuery:
    """A SELECT statement that reads one table, once. Edits keep the rest of its text verbatim."""

    sql: str
    dialect: Dialect
    statement: exp.Select
    table: exp.Table
    keywords: Sequence[_Keyword]
    is_expression: bool = False
    """Whether the file has only the expression that `sql` selects."""

    @cached_property
    def referenced_columns(self) -> tuple[str, ...]:
        """The columns of the table that the statement references by name."""
        names: list[str] = []
        computed_names = set[str]()
        for source in () if self.is_expression else self._sources:
            select = source.parent_select
            assert select is not None
            names += [
                self._unescape_identifier(column.this)
                for column in select.find_all(exp.Column)
                if isinstance(column.this, exp.Identifier) and column.table == source.alias
                if column.name not in computed_names
            ]
            if not select.is_star:  # Otherwise the next SELECT also sees the table's columns.
                break
            computed_names.update(item.alias for item in select.selects)
        return tuple(dict.fromkeys(names))

    def list_computed_columns(self) -> list[str]:
        """Return the result's columns that have an alias, as every output does."""
        return [
            self._unescape_identifier(item.args["alias"])
            for item in self.statement.selects
            if isinstance(item, exp.Alias)
        ]

    def replace_table(self, from_sql: str, key_name: str) -> str:
        """Return the statement on `from_sql`, which also returns that table's column `key_name`."""
        key = format_identifier(self.dialect, key_name)
        edits = [self._edit_table(from_sql)]
        for source in self._sources:
            if not source.parent_select.is_star:  # type: ignore[union-attr]
                edits.append(self._append_items(source, [f"{self._get_qualifier(source)}.{key}"]))
        return _apply_edits(self.sql, edits)

    def select_with_inputs(
        self, from_sql: str, input_templates: Sequence[str], output_names: Sequence[str]
    ) -> str:
        """Return a query on `from_sql` for each row's inputs, then its `output_names`.

        In `input_templates`, `{table}.` qualifies a column. The inputs are added to each select
        list between the table and the result, so no key is needed to pair them with the outputs.
        """
        dialect = self.dialect
        aliases = [f"id3gen_input_{index}" for index in range(len(input_templates))]
        edits = [self._edit_table(from_sql)]
        for source in self._sources:
            qualifier = self._get_qualifier(source)
            if source is self.table:
                items = [
                    f"{template.replace('{table}', qualifier, 1)} AS {alias}"
                    for template, alias in zip(input_templates, aliases, strict=True)
                ]
            elif source.parent_select.is_star:  # type: ignore[union-attr]
                continue
            else:
                items = [f"{qualifier}.{alias}" for alias in aliases]
            edits.append(self._append_items(source, items))
        # The outer query keeps the table's other columns in the engine. It goes after the CTEs,
        # which SQL Server does not allow in a subquery.
        offset = next(
            start for start, kind, depth in self.keywords if kind == TokenType.SELECT and depth == 0
        )
        columns = [*aliases, *(format_identifier(dialect, name) for name in output_names)]
        edits.append((offset, offset, f"SELECT {', '.join(columns)} FROM (\n"))
        return f"{_apply_edits(self.sql, edits)}\n) {dialect.table_alias_keyword}id3gen_result"

    def _get_qualifier(self, source: exp.Table) -> str:
        return self._get_text(source.args["alias"].this if source.alias else source.this)

    def _append_items(self, source: exp.Table, items: Sequence[str]) -> _TextEdit:
        """Return the edit that adds `items` to the select list that reads `source`."""
        offset = _find_from_keyword(self.keywords, source.parts[0].meta["start"])
        return offset, offset, "".join(f", {item}" for item in items) + "\n"

    @cached_property
    def _sources(self) -> list[exp.Table]:
        """The table, then the reference to each CTE through which its rows pass."""
        sources = []
        source: exp.Table | None = self.table
        tables = list(self.statement.find_all(exp.Table))
        while source is not None:
            sources.append(source)
            tables = [table for table in tables if table is not source]
            cte = source.find_ancestor(exp.CTE)
            source = next((table for table in tables if cte and table.name == cte.alias), None)
        return sources

    def _edit_table(self, from_sql: str) -> _TextEdit:
        table = self.table
        start, stop = table.parts[0].meta["start"], table.parts[-1].meta["end"] + 1
        if self.sql[start - 2 : start] == "U&":
            start -= 2
        if not table.alias:
            from_sql += f" {self.dialect.table_alias_keyword}{self._get_text(table.this)}"
        return start, stop, from_sql

    def _get_text(self, identifier: exp.Identifier) -> str:
        return self.sql[identifier.meta["start"] : identifier.meta["end"] + 1]

    def _unescape_identifier(self, identifier: exp.Identifier) -> str:
        start = identifier.meta.get("start", 0)
        if self.sql[start - 2 : start] != "U&":
            return identifier.name
        return re.sub(r"\\\+([0-9A-F]{6})", lambda match: chr(int(match[1], 16)), identifier.name)


@lru_cache(maxsize=1)  # Every batch of rows repeats the call.
def parse_file_query(sql: str, dialect: Dialect, expression_alias: str) -> FileQuery:
    """Convert any form of the file to a SELECT. A bare expression is named `expression_alias`."""
    if _DBT_RELATION.search(sql):
        sql = _DBT_RELATION.sub("model", sql).replace("{{ '{' }}", "{")
    preamble_pattern = rf"\A{_COMMENTS_PATTERN}(?:{_DROP_VIEW_PATTERN})?"
    sql = re.sub(rf"{preamble_pattern}|;{_COMMENTS_PATTERN}\Z", "", sql + "\n")
    statement, tokens = _parse_statement(sql, dialect)
    if isinstance(statement, exp.Create) and statement.kind == "VIEW":
        as_token = next(token for token in tokens if token.token_type == TokenType.ALIAS)
        return parse_file_query(sql[as_token.end + 1 :], dialect, expression_alias)
    is_expression = isinstance(statement, exp.Condition) and not isinstance(statement, exp.Query)
    if is_expression:
        sql = f"SELECT {sql}\nAS {expression_alias} FROM model {dialect.table_alias_keyword}t"
        statement, tokens = _parse_statement(sql, dialect)
    writing_node_types = (exp.DML, exp.DDL, exp.Into, exp.Command)
    if not isinstance(statement, exp.Select) or statement.find(*writing_node_types):
        raise Id3genError("verify runs only a query, a view or a CASE expression.")
    tables = [
        table
        for scope in traverse_scope(statement)
        for table in scope.tables
        if table.db or table.name not in scope.cte_sources
        if not _is_row_constructor(table, dialect)
    ]
    if len(tables) != 1 or not all(isinstance(part, exp.Identifier) for part in tables[0].parts):
        raise Id3genError("verify runs only a query that reads one table, once.")
    return FileQuery(sql, dialect, statement, tables[0], [*_iter_keywords(tokens)], is_expression)


def _iter_keywords(tokens: Iterable[Token]) -> Iterator[_Keyword]:
    depth = 0
    for token in tokens:
        if (kind := token.token_type) in _KEYWORD_TYPES:
            depth += (kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN)
            yield token.start, kind, depth


def _is_row_constructor(table: exp.Table, dialect: Dialect) -> bool:
    """Return whether `table` is Oracle's DUAL, or a function that returns only its arguments."""
    source = table.this
    if dialect.name == "oracle" and table.sql() == "DUAL":
        return True
    is_named = isinstance(source, exp.Anonymous) and source.name.lower() in ("values", "json_each")
    return is_named or isinstance(source, exp.JSONTable)


def _mask_syntax(sql: str, dialect: Dialect) -> str:
    """Hide the PostgreSQL syntax that sqlglot cannot parse. Offsets do not change."""
    if dialect.name != "postgres":
        return sql
    return sql.replace('U&"', '  "').replace("::regtype[]", "::regtype  ")


def _parse_statement(sql: str, dialect: Dialect) -> tuple[exp.Expr, list[Token]]:
    grammar = sqlglot.Dialect.get_or_raise(dialect.sqlglot_name)
    sql = _mask_syntax(sql, dialect)
    recursion_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(recursion_limit, 5_000))
    try:
        tokens = grammar.tokenize(sql)
        statements = grammar.parser().parse(tokens, sql)
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        reason = str(error).partition("\n")[0]
        raise ExecutionError(f"the file is not valid {dialect.name} SQL: {reason}") from None
    finally:
        sys.setrecursionlimit(recursion_limit)
    if len(statements) != 1 or statements[0] is None:
        raise Id3genError("verify runs only a file that contains one statement.")
    return statements[0], tokens


def _find_from_keyword(keywords: Sequence[_Keyword], table_offset: int) -> int:
    """Return the offset of the FROM whose clause has the table name at `table_offset`."""
    earlier_keywords = [keyword for keyword in keywords if keyword[0] < table_offset]
    *_, table_depth = earlier_keywords[-1]
    offsets = [
        start
        for start, kind, depth in earlier_keywords
        if kind == TokenType.FROM and depth == table_depth
    ]
    if not offsets:
        raise Id3genError("verify runs only a query whose FROM names the table.")
    return offsets[-1]


def _apply_edits(text: str, edits: Sequence[_TextEdit]) -> str:
    for start, stop, replacement in sorted(edits, reverse=True):
        text = text[:start] + replacement + text[stop:]
    return text
