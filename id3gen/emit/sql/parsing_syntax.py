"""The SQL with which each engine parses formatted text, by dialect name.

In the templates, `{x}` is a text expression and `{pattern}` a regular expression literal.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ParsingSyntax:
    as_trimmed_text: str
    """A column of any type as case-sensitive text, without surrounding spaces."""
    matches: str = "REGEXP_LIKE({x}, {pattern})"
    extract_group: str = "regexp_extract({x}, {pattern}, 1)"
    """The only group of `{pattern}`, which is `{prefix}` and then `{field}` in parentheses."""
    as_float: str = "CAST({x} AS DOUBLE)"
    """The text of a plain number as a 64-bit float."""
    as_date: str = "TRY_CAST({x} AS DATE)"
    """Text of the form 2024-01-31 as an operand. It is NULL or an error for February 30."""
    pad_to_two_digits: str = "LPAD({x}, 2, '0')"
    """A day or a month as `as_date` needs it."""
    substring_function: str = "SUBSTR"
    add_days: str
    """The date operand `{x}` plus `{days}`, which is a whole number of any numeric type."""


_LEAP_YEAR_PATTERN = "[0-9][0-9](0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"

PARSING_SYNTAX = {
    # SQLite has no regular expressions, so `sqlite_parsing` has the rest of its SQL.
    "sqlite": ParsingSyntax(
        as_trimmed_text="trim({x})",
        add_days="date({x}, {days} || ' days')",
    ),
    "duckdb": ParsingSyntax(
        as_trimmed_text='trim(CAST({x} AS VARCHAR) COLLATE "C")',
        matches="regexp_matches({x}, {pattern})",
        pad_to_two_digits="{x}",
        add_days="{x} + CAST({days} AS INTEGER)",
    ),
    "postgres": ParsingSyntax(
        as_trimmed_text='trim(CAST({x} AS TEXT) COLLATE "C")',
        matches="{x} ~ {pattern}",
        extract_group="substring({x}, {pattern})",
        as_float="CAST({x} AS DOUBLE PRECISION)",
        as_date="CAST({x} AS DATE)",
        pad_to_two_digits="{x}",
        add_days="{x} + CAST({days} AS INTEGER)",
    ),
    "mysql": ParsingSyntax(
        as_trimmed_text="TRIM(CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin)",
        matches="{x} REGEXP {pattern}",
        # MySQL and MariaDB differ in how they refer to a group.
        extract_group="REGEXP_SUBSTR(REGEXP_REPLACE({x}, {prefix}, ''), {field})",
        as_float="({x} + 0e0)",
        as_date="LEFT(CAST({x} AS DATE), 10)",
        pad_to_two_digits="{x}",
        add_days="LEFT({x} + INTERVAL ({days}) DAY, 10)",
    ),
    "clickhouse": ParsingSyntax(
        as_trimmed_text="trimBoth(toString({x}))",
        matches="match({x}, {pattern})",
        extract_group="extract({x}, {pattern})",
        as_float="toFloat64OrNull({x})",
        # Its date types end in the year 2299.
        as_date="arrayFirstOrNull(iso -> ifNull(NOT match(iso, '-(02-29|02-3.|(0[469]|11)-31)$')\n"
        f"OR match(iso, '^({_LEAP_YEAR_PATTERN})-02-29$'), 0),\n[{{x}}])",
        add_days="toString(toDate32OrNull({x}) + toInt32({days}))",
    ),
    "spark": ParsingSyntax(
        as_trimmed_text="trim(CAST({x} AS STRING) COLLATE UTF8_BINARY)",
        matches="{x} RLIKE {pattern}",
        # Spark may evaluate a repeated subexpression outside the CASE that guards it.
        as_float="try_cast({x} AS DOUBLE)",
        add_days="date_add({x}, CAST({days} AS INT))",
    ),
    "trino": ParsingSyntax(
        as_trimmed_text="trim(CAST({x} AS VARCHAR))",
        add_days="date_add('day', CAST({days} AS INTEGER), {x})",
    ),
    # Regular expressions need SQL Server 2025.
    "sqlserver": ParsingSyntax(
        as_trimmed_text="TRIM(CONVERT(NVARCHAR(200), {x}, 121) COLLATE Latin1_General_BIN2)",
        extract_group="REGEXP_SUBSTR({x}, {pattern}, 1, 1, 'c', 1)",
        as_float="TRY_CAST({x} AS FLOAT)",
        pad_to_two_digits="RIGHT('0' + {x}, 2)",
        substring_function="SUBSTRING",
        add_days="DATEADD(day, {days}, {x})",
    ),
    "bigquery": ParsingSyntax(
        as_trimmed_text="TRIM(COLLATE(CAST({x} AS STRING), ''))",
        matches="REGEXP_CONTAINS({x}, {pattern})",
        extract_group="REGEXP_EXTRACT({x}, {pattern})",
        as_float="SAFE_CAST({x} AS FLOAT64)",
        as_date="SAFE_CAST({x} AS DATE)",
        add_days="DATE_ADD({x}, INTERVAL CAST({days} AS INT64) DAY)",
    ),
    "snowflake": ParsingSyntax(
        as_trimmed_text="TRIM(COLLATE(TO_VARCHAR({x}), ''))",
        extract_group="REGEXP_SUBSTR({x}, {pattern}, 1, 1, 'e', 1)",
        as_float="TRY_TO_DOUBLE({x})",
        as_date="TRY_TO_DATE({x}, 'YYYY-MM-DD')",
        add_days="DATEADD(day, CAST({days} AS INTEGER), {x})",
    ),
    "oracle": ParsingSyntax(
        as_trimmed_text="TRIM(TO_CHAR({x}))",
        matches="REGEXP_LIKE({x}, {pattern}, 'c')",
        extract_group="REGEXP_SUBSTR({x}, {pattern}, 1, 1, 'c', 1)",
        # Without a format model, the decimal mark is that of the session.
        as_float="TO_BINARY_DOUBLE(REPLACE({x}, '.', SUBSTR(TO_CHAR(1.5), 2, 1)))",
        as_date="TO_DATE({x}, 'YYYY-MM-DD')",
        add_days="{x} + CAST({days} AS INTEGER)",
    ),
}
