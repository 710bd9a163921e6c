"""A PostgreSQL subquery that finds each input under its exact name, or else in lower case.

`CREATE TABLE loans (Salary ...)` stores the name `salary`, whereas `DataFrame.to_sql` stores
`Salary`. An unqualified name resolves in the innermost scope that has it, so nested scopes list the
alternatives. The planner reduces them to a plain column reference.
"""

from collections.abc import Iterable

from id3gen.emit.code_layout import LINE_WIDTH, join_with_commas, wrap_expression
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_identifier, format_string

SOURCE_ALIAS = "source"


def find_foldable_names(
    dialect: Dialect, names: Iterable[str], all_names: Iterable[str]
) -> list[str]:
    """Return the `names` that may be stored in lower case, and are unambiguous in `all_names`."""
    if dialect.name != "postgres":
        return []
    spellings_by_key: dict[str, set[str]] = {}
    for name in all_names:
        spellings_by_key.setdefault(name.lower(), set()).add(name)
    return [
        name for name in names if name != name.lower() and spellings_by_key[name.lower()] == {name}
    ]


def build_case_fallback_join(dialect: Dialect, names: list[str]) -> tuple[str, ...]:
    """Return the lines of a join that has the table's columns `names` under `SOURCE_ALIAS`."""
    if not names:
        return ()
    exact = [format_identifier(dialect, name) for name in names]
    lower = [format_identifier(dialect, name.lower()) for name in names]
    errors = [format_string(dialect, f"no column {name}") for name in names]

    def wrap_select_list(items: Iterable[str]) -> list[str]:
        lines = wrap_expression(f"SELECT {join_with_commas(items)}", LINE_WIDTH - 8)
        return [f"      {lines[0]}", *(f"        {line}" for line in lines[1:])]

    return (
        "-- Reads each column under this exact name, or else in lower case, or else fails.",
        "CROSS JOIN LATERAL (",
        "  SELECT found.* FROM (",
        *wrap_select_list(map("{}::text::int::text AS {}".format, errors, lower, strict=True)),
        "    ) AS absent, LATERAL (SELECT exact.* FROM (",
        *wrap_select_list(map("{} AS {}".format, lower, exact, strict=True)),
        "      FROM (SELECT t.*) AS t",
        "    ) AS lower_case, LATERAL (",
        *wrap_select_list(exact),
        "      FROM (SELECT t.*) AS t",
        "    ) AS exact) AS found",
        f") AS {SOURCE_ALIAS}",
    )
