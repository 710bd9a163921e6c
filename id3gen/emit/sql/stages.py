"""Intermediate values, such as a score, that a query computes once per row and does not return.

A stage is a select list that can refer to the values of earlier stages. The dialect and the options
decide how stages are joined, because `*` must return only the table's columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from id3gen.emit.options import RenderOptions
from id3gen.emit.sql.blocks import format_call
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.source_table import SourceTable
from id3gen.emit.sql.statement import SelectItem
from id3gen.rules.output_columns import allocate_unique_name

type Staging = Literal["cte", "lateral", "json_each", "json_table", "inline"]
"""A chain of CTEs; lateral joins; SQLite's and MySQL's substitutes for them; or no stages."""


class Stage(NamedTuple):
    name: str
    items: list[SelectItem]
    closing: tuple[str, ...]
    """The lines that end the subquery or, for `json_table`, that declare its columns."""


class _Value(NamedTuple):
    alias: str
    sql: str
    is_float: bool


def choose_staging(dialect: Dialect, options: RenderOptions, table: SourceTable) -> Staging:
    if options.form == "expression":
        return "inline"
    if dialect.lateral_join:
        return "lateral"
    knows_columns = bool(table.keep_names) or table.can_list_columns(dialect)
    # A filter on a view cannot pass the fence of a CTE, so it could use no index.
    blocks_filters = options.form == "view" and dialect.subquery_fence
    if dialect.star_exclude_keyword or (knows_columns and not blocks_filters):
        return "cte"
    substitutes: dict[str, Staging] = {"sqlite": "json_each", "mysql": "json_table"}
    return substitutes.get(dialect.name, "lateral")


@dataclass
class StageBuilder:
    dialect: Dialect
    staging: Staging
    used_names: set[str]
    _values_by_stage: dict[str, list[_Value]] = field(default_factory=dict)
    _exported_aliases: dict[str, None] = field(default_factory=dict)

    def add_value(self, stage_name: str, base_name: str, sql: str, is_float: bool = False) -> str:
        """Return a reference to the block `sql`. Stages are in the order of their first values."""
        if self.staging == "inline":
            return sql
        alias = allocate_unique_name(f"row_{base_name}", self.used_names)
        self._values_by_stage.setdefault(stage_name, []).append(_Value(alias, sql, is_float))
        return alias

    def export_value(self, reference: str) -> str:
        """Return the SQL by which the outer select list reads a result of `add_value`."""
        if self.staging != "json_each":
            return reference
        self._exported_aliases[reference] = None
        return f"json_extract(computed.value, '$.{reference}')"

    def list_aliases(self) -> list[str]:
        return [value.alias for values in self._values_by_stage.values() for value in values]

    def iter_stages(self) -> Iterator[Stage]:
        for name, values in self._values_by_stage.items():
            if self.staging != "json_table":
                yield self.create_stage(name, [build_block_item(x.sql, x.alias) for x in values])
                continue
            declarations = ",\n".join(
                f"{value.alias} {'DOUBLE' if value.is_float else 'BIGINT'} PATH '$[{index}]'"
                for index, value in enumerate(values)
            )
            items = [build_block_item(value.sql) for value in values]
            alias = allocate_unique_name(name, self.used_names)
            yield Stage(alias, items, tuple(declarations.split("\n")))

    def create_stage(self, base_name: str, items: list[SelectItem]) -> Stage:
        closing = self.dialect.subquery_fence
        if self.dialect.name == "oracle" and self.staging == "lateral":
            closing = "FROM DUAL"
        name = allocate_unique_name(base_name, self.used_names)
        return Stage(name, items, (closing,) if closing else ())

    def build_packed_item(self) -> SelectItem:
        """Return the SELECT that passes the exported values to `json_each`, as one element."""
        pairs = [f"'{alias}', {alias}" for alias in self._exported_aliases]
        return build_block_item(f"SELECT json_array({format_call('json_object', pairs)})")


def build_block_item(block: str, alias: str | None = None) -> SelectItem:
    return SelectItem(tuple(block.split("\n")), alias, "")
