"""The lookup table that has the outputs of each rule."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from id3gen.emit.code_layout import LINE_WIDTH, join_with_commas, wrap_expression
from id3gen.emit.sql.case_inputs import allocate_sql_aliases
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_constant_rows

_BARE_VALUES_DIALECTS = ("sqlite", "duckdb", "postgres", "spark", "trino")
_MAX_HINTED_RULE_COUNT = 40
"""SQLite indexes the lookup table of more rules by itself."""


class OutputLookup(NamedTuple):
    """A CTE of constants with the outputs of each rule, which the query joins as `o`.

    Its key, `out_number`, is the rule's position from 1, or 0 for no rule.
    """

    name: str
    """The name of the CTE."""
    opening: tuple[str, ...]
    """The lines of its body that precede `rows`."""
    rows: list[str]
    """One line per row, with separators."""
    closing: tuple[str, ...]
    """The lines of its body that follow `rows`."""
    join: str
    """The keywords that join the CTE."""
    column_list: tuple[str, ...]
    """The lines of its column names, if its body can be a bare VALUES of `rows`."""
    recursive: bool = False
    """Always False. A user's copy of the released template reads it."""


def build_output_lookup(
    dialect: Dialect, rule_outputs: Mapping[str, list[str]], lookup_name: str
) -> tuple[OutputLookup | None, dict[str, str]]:
    """Return the lookup table for `rule_outputs`, and the SQL that reads each output from it."""
    if not rule_outputs:
        return None, {}
    aliases = allocate_lookup_aliases(dialect, rule_outputs)
    *rule_rows, uncovered_row = zip(*rule_outputs.values(), strict=True)
    numbered_rows = [
        (str(number), *row) for number, row in [*enumerate(rule_rows, 1), (0, uncovered_row)]
    ]
    column_names = ["out_number", *aliases.values()]
    opening, row_lines, closing = format_constant_rows(dialect, column_names, numbered_rows)
    is_short = len(rule_rows) <= _MAX_HINTED_RULE_COUNT
    index_hint = dialect.lookup_index_hint.format(x="out_number") if is_short else ""
    has_bare_values = dialect.name in _BARE_VALUES_DIALECTS and not index_hint
    lookup = OutputLookup(
        name=lookup_name,
        opening=_wrap_clause(opening),
        rows=row_lines,
        closing=(*_wrap_clause(closing), *_wrap_clause(index_hint)),
        join=dialect.lookup_join,
        column_list=_wrap_clause(
            join_with_commas(column_names) if has_bare_values else "", LINE_WIDTH - 32
        ),
    )
    return lookup, {name: f"o.{alias}" for name, alias in aliases.items()}


def allocate_lookup_aliases(dialect: Dialect, output_names: Iterable[str]) -> dict[str, str]:
    """Map each output to its column in the lookup table. Later outputs change no earlier alias."""
    return allocate_sql_aliases(dialect, output_names, {"out_number"}, "out_")


def _wrap_clause(clause: str, width: int = LINE_WIDTH - 4) -> tuple[str, ...]:
    """Wrap `clause` with a hanging indent. An empty clause has no lines."""
    first_line, *continuation_lines = wrap_expression(clause, width)
    return (first_line, *(f"  {line}" for line in continuation_lines)) if clause else ()
