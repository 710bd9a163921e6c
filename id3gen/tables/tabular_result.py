"""Show a result as tables in a notebook, and convert those tables to data frames."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass
from html import escape
from typing import Any, ClassVar, get_args, get_type_hints

lazy import pandas as pd

from id3gen.base.errors import Id3genError, suggest_names

type Record = Mapping[str, Any]

MAX_DISPLAYED_ROW_COUNT = 60
_MAX_DISPLAYED_CELL_LENGTH = 300


class TabularResult:
    """A result with fields that are sequences of dataclass instances, each of which is a row."""

    table_paths: ClassVar[Mapping[str, str]]
    """By table name, the dotted path of the attribute that has the rows."""

    def list_summary_lines(self) -> Sequence[str]:
        """Return the text above the tables."""
        raise NotImplementedError

    def to_frame(self, table: str | None = None) -> pd.DataFrame:
        """Return `table`, by default the first of `table_paths` that has rows."""
        names = self.table_paths
        if table is None:
            table = next(filter(self._get_rows, names), next(iter(names)))
        elif table not in names:
            raise Id3genError(f"there is no table {table!r}. {suggest_names(str(table), names)}")
        if rows := self._get_rows(table):
            return pd.DataFrame(list(map(_flatten_fields, rows)))
        return pd.DataFrame(columns=[field.name for field in fields(self._get_row_type(table))])

    def _repr_html_(self) -> str:
        tables = (
            format_html_table(name, map(_flatten_fields, rows[:MAX_DISPLAYED_ROW_COUNT]), len(rows))
            for name in self.table_paths
            if (rows := self._get_rows(name))
        )
        return format_html_output(self.list_summary_lines(), tables)

    def _get_rows(self, table: str) -> Sequence[Any]:
        value: Any = self
        for name in self.table_paths[table].split("."):
            value = value and getattr(value, name)
        return value or ()

    def _get_row_type(self, table: str) -> Any:
        row_type: Any = type(self)
        for name in self.table_paths[table].split("."):
            annotation = get_type_hints(row_type)[name]
            # Both `X | None` and `tuple[X, ...]` have X first.
            row_type = (*get_args(annotation), annotation)[0]
        return row_type


def _flatten_fields(row: Any) -> Record:
    """Return the fields of `row`, with a column per nested field and per bound of an interval."""
    return dict(_iter_cells(row, ""))


def format_html_output(lines: Iterable[str], tables: Iterable[str]) -> str:
    """Return a cell's output. Its classes keep MathJax from reading `$` in the text as markup."""
    paragraphs = "".join(f"<p>{escape(line)}</p>" for line in lines)
    return f'<div class="tex2jax_ignore mathjax_ignore">{paragraphs}{"".join(tables)}</div>'


def format_html_table(title: str, records: Iterable[Record], row_count: int) -> str:
    """Return the first `records` of `row_count`, without the columns that are empty in all."""
    records = list(records)
    names = dict.fromkeys(name for record in records for name in record)
    names = {name: None for name in names if any(row.get(name) is not None for row in records)}
    if row_count > len(records):
        title += f" (the first {len(records)} of {row_count:,} rows; to_frame() has all)"
    header = "".join(f'<th scope="col">{escape(name)}</th>' for name in names)
    body = "".join(
        f"<tr>{''.join(_format_cell(record.get(name)) for name in names)}</tr>"
        for record in records
    )
    return (
        f'<table class="dataframe"><caption style="caption-side: top; text-align: left">'
        f"{escape(title)}</caption><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"
    )


def _iter_cells(row: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for field in fields(row):
        name, value = prefix + field.name, getattr(row, field.name)
        if is_dataclass(value):
            yield from _iter_cells(value, f"{name}_")
        elif name.endswith("interval"):
            yield from zip((f"{name}_low", f"{name}_high"), value or (None, None), strict=True)
        elif not isinstance(value, tuple):
            yield name, value
        elif all(isinstance(item, str) for item in value):
            yield name, (" AND " if name == "conditions" else ", ").join(value) or None
        elif not is_dataclass(value[0]):
            yield name, value[0] if len(value) == 1 else value


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"<td>{value:z,.{0 if value.is_integer() else 4}f}</td>"
    if isinstance(value, int):
        return f"<td>{value}</td>"
    if isinstance(value, Mapping):
        value = ", ".join(f"{key}: {item}" for key, item in value.items())
    text = "" if value is None else str(value)
    if len(text) > _MAX_DISPLAYED_CELL_LENGTH:
        text = text[:_MAX_DISPLAYED_CELL_LENGTH] + "…"
    return f'<td style="text-align: left">{escape(text)}</td>'
