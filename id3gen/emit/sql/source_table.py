"""The table that a query reads: its name, its columns, and the header lines that describe them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from id3gen.base.errors import Id3genError
from id3gen.emit.code_layout import iter_summary_lines
from id3gen.emit.options import RenderOptions, SqlForm
from id3gen.emit.sql.case_inputs import InputSource
from id3gen.emit.sql.column_case import SOURCE_ALIAS, find_foldable_names
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import (
    escape_comment,
    find_identifier_error,
    fold_identifier_case,
    format_identifier,
    parse_identifier,
    parse_table_name,
)
from id3gen.emit.sql.select_list import resolve_source_names
from id3gen.emit.sql.table_schema import TableSchema, iter_header_lines
from id3gen.rules.formatting import format_name
from id3gen.rules.output_columns import is_output_name
from id3gen.rules.ruleset import RuleSet

DEFAULT_TABLE = "input_rows"


@dataclass(frozen=True)
class SourceTable:
    name_parts: list[str]
    schema: TableSchema | None
    column_names: list[str]
    """The names in `schema`."""
    source_names: dict[str, str]
    """The column that each input is read from."""
    sources: dict[str, InputSource]
    keep_names: list[str]
    reserved_names: list[str]
    """The inputs' columns and the returned ones, whose names no output may have."""
    foldable_names: list[str]
    """The columns that the query finds in either letter case."""

    def collect_used_names(self) -> set[str]:
        """Return the case-folded names that no alias may have."""
        names = (*self.reserved_names, *self.column_names, self.name_parts[-1])
        return {name.casefold() for name in names}

    def can_list_columns(self, dialect: Dialect) -> bool:
        """Return whether a select list can name every column, and still has room for aliases."""
        names = self.column_names
        return (
            0 < len(names) == len(set(map(str.casefold, names))) < dialect.max_column_count // 2
            # A driver or Jinja could interpret these characters.
            and not any(re.search(r"[%:?{}\\]", name) for name in names)
            and not any(find_identifier_error(dialect, name) for name in names)
        )


def resolve_source_table(ruleset: RuleSet, dialect: Dialect, options: RenderOptions) -> SourceTable:
    schema: TableSchema | None = options.schema
    if schema and schema.dialect_name != dialect.name:
        raise Id3genError(
            f"--schema is a {schema.dialect_name} database, but --dialect is {dialect.name}. "
            "Omit --dialect."
        )
    source_names = resolve_source_names(ruleset, dialect, options.rename, schema)
    keep_names = [parse_identifier(dialect, name) for name in options.keep]
    if schema:
        keep_names = [schema.find_column(name, "to keep").name for name in keep_names]
    keep_names = list(dict.fromkeys(keep_names))
    column_names = [column.name for column in schema.columns] if schema else []
    reserved_names = [*source_names.values(), *(keep_names or column_names)]
    foldable_names = []
    if not schema and options.form != "expression":
        unrenamed_names = [
            source_names[name] for name in source_names if name not in options.rename
        ]
        foldable_names = find_foldable_names(dialect, unrenamed_names, reserved_names)
    return SourceTable(
        name_parts=parse_table_name(dialect, options.table or DEFAULT_TABLE),
        schema=schema,
        column_names=column_names,
        source_names=source_names,
        sources=_build_input_sources(dialect, options.form, source_names, set(foldable_names)),
        keep_names=keep_names,
        reserved_names=reserved_names,
        foldable_names=foldable_names,
    )


def list_summary_lines(ruleset: RuleSet, table: SourceTable, options: RenderOptions) -> list[str]:
    """Return the header's lines, with the types of the inputs and of what renames an output."""
    rename_lines = [
        f"Renamed: {format_name(name)} is read from {format_name(source_name)}"
        for name, source_name in table.source_names.items()
        if name in options.rename
    ]
    lines = list(map(escape_comment, [*iter_summary_lines(ruleset), *rename_lines]))
    if not table.schema:
        return lines
    names = list(table.source_names.values())
    names += [
        name for name in table.reserved_names if is_output_name(name, ruleset) and name not in names
    ]
    columns_by_name = {column.name: column for column in table.schema.columns}
    return [*lines, *iter_header_lines(columns_by_name[name] for name in names)]


def format_view_name(dialect: Dialect, view: str | None, table_parts: list[str]) -> str:
    """Return the quoted `view`, or the default name for a view of the table."""
    max_parts = dialect.max_view_name_parts
    if view:
        parts = parse_table_name(dialect, view)
        if max_parts and len(parts) > max_parts:
            raise Id3genError(
                f"{dialect.name} creates a view only in the current database. "
                f"Write --view {'.'.join(parts[-max_parts:])}."
            )
    else:
        parts = [*table_parts[:-1], fold_identifier_case(dialect, f"{table_parts[-1]}_scored")]
        parts = parts[-max_parts:] if max_parts else parts
    return ".".join(format_identifier(dialect, part) for part in parts)


def _build_input_sources(
    dialect: Dialect, form: SqlForm, source_names: Mapping[str, str], foldable_names: set[str]
) -> dict[str, InputSource]:
    def format_reference(column_name: str) -> str:
        if form == "expression":
            return format_identifier(dialect, column_name, dialect.unqualified_identifier_quotes)
        qualifier = SOURCE_ALIAS if column_name in foldable_names else "t"
        return f"{qualifier}.{format_identifier(dialect, column_name)}"

    return {
        name: InputSource(source_name, format_reference(source_name))
        for name, source_name in source_names.items()
    }
