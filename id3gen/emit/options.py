"""Options for generated files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from id3gen.base.option_fields import NonNegativeInt, OptionGroup, describe_option
from id3gen.rules.output_columns import MAX_REASON_COUNT

SqlForm = Literal["select", "expression", "view", "dbt", "flat"]


class RenderOptions(OptionGroup, frozen=True, kw_only=True):
    title = "Output"

    dialect: Annotated[
        str | None,
        describe_option(
            "The SQL dialect: sqlite (the default), duckdb, postgres, mysql, clickhouse, spark, "
            "trino (also for Athena), sqlserver, bigquery, snowflake or oracle.",
            "NAME",
        ),
    ] = None
    table: Annotated[
        str | None,
        describe_option("The table that the SQL or --db reads, as in risk.loans.", "NAME"),
    ] = None
    schema: Annotated[
        Any,
        describe_option(
            "Write plain SQL for the column types of --table in this database. Reads no rows.",
            "URL",
            expected="a database URL or a connection",
            is_secret=True,
        ),
    ] = None
    """The library replaces the URL or connection with a `TableSchema` before rendering."""
    form: Annotated[
        SqlForm,
        describe_option(
            "A query, a bare CASE, a view, a dbt model, or a query with one WHEN per rule."
        ),
    ] = "select"
    view: Annotated[
        str | None, describe_option("The view's name. Default: TABLE_scored.", "NAME")
    ] = None
    replace_view: Annotated[
        bool, describe_option("With --form view: replace an existing view.")
    ] = False
    select: Annotated[
        Sequence[str],
        describe_option(
            "SQL outputs, from: prediction, action, score, rule, probabilities, assumed, reason, "
            "fingerprint.",
            "A,B",
        ),
    ] = ()
    reasons: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_REASON_COUNT)],
        describe_option("Have generated code return each row's top K reason codes.", "K"),
    ] = 0
    package: Annotated[
        str | None,
        describe_option("The package of Java or Go, or the prefix of C's names.", "NAME"),
    ] = None
    keep: Annotated[
        Sequence[str],
        describe_option(
            "A table column that the SQL returns. Repeatable. Default: all.", "COL", is_name=True
        ),
    ] = ()
    rename: Annotated[
        Mapping[str, str],
        describe_option(
            "Read an input from a table column of another name.", "INPUT=COLUMN", is_name=True
        ),
    ] = {}
    fingerprint_column: Annotated[
        bool, describe_option("Add the rules' fingerprint to the SQL's outputs.")
    ] = False
    max_query_bytes: Annotated[
        NonNegativeInt | None,
        describe_option("The server's maximum query size. Default: the dialect's.", "N"),
    ] = None
    templates: Annotated[
        Path | None,
        describe_option(
            "A directory of templates that override the built-in ones.", "DIR", expected="a path"
        ),
    ] = None
