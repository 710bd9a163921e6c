"""The SQL that reads a value correctly in any storage type, as one record for each dialect.

In a template, `{x}` is the table column and `{text}` is the dialect's `as_text` of it.
"""

from dataclasses import dataclass

from id3gen.emit.sql.dialects import SQLSERVER, Dialect


@dataclass(frozen=True, kw_only=True)
class StorageSyntax:
    """The defaults suit standard SQL."""

    has_text_type: str
    """A test that the column stores text."""
    fast_text_test: str | None = None
    """Replaces a slow `has_text_type` where it only lets other types skip the tests for text."""
    has_scalar_type: str = ""
    """A test that the column stores booleans or numbers, if other types are read as text."""
    folds_type_tests: bool = False
    """Whether the planner evaluates those tests, so that they cost nothing per row."""
    has_numeric_text: str = ""
    """A faster test that the column stores text, which only numeric and text types allow."""
    scalar_text: str = ""
    """A boolean or number as `true`, `false` or its digits, if shorter than `as_digits`."""
    trimmed_zeros: str = "TRIM(TRAILING '0' FROM {x})"
    """The text `{x}` without trailing zeros. Empty if a decimal's text never has any."""
    has_dynamic_types: bool = False
    """Whether any column can hold any value. A boolean is then the number 1 or 0."""
    has_binary_bits: bool = False
    """Whether the text of a BIT value is the byte 0 or 1."""
    rejects_empty_text: bool = False
    """Whether casting the empty string to a number or a date is an error."""
    has_time_zone: str
    """A test that the value is a timestamp with a time zone, or text with a UTC offset."""
    utc_date: str
    """The date of such a value in UTC, as `as_date` returns dates. NULL if it is invalid."""

    # For columns of known type
    text_column: str = "{x}"
    """A column of the kind `text` without a known collation, if it needs no cast."""
    bit_column: str = "CAST({x} AS INTEGER)"
    float32_type: str = "REAL"
    kinds_with_nan: tuple[str, ...] = ("float32", "float64")
    """The storage kinds that can hold NaN, which most engines sort after every number."""
    without_nan: str = "NULLIF({x}, 'NaN')"
    is_nan: str = ""
    """A test for NaN, if it is faster than `without_nan`."""
    utc_midnight_literal: str = "TIMESTAMPTZ '{x} 00:00:00+00'"
    """The start of the ISO date `{x}` in UTC."""
    is_zero_date: str = ""
    """A test for a value of a date type that is not a date."""


_OFFSET = "':.*[-+]'"
_ZERO_FRACTION = "'[.]0+$'"

_SYNTAX_BY_DIALECT = {
    "sqlite": StorageSyntax(
        has_text_type="+{x} >= ''",  # Numbers sort before all text.
        trimmed_zeros="",
        has_dynamic_types=True,
        # The catalog has no collations.
        text_column="{x} COLLATE BINARY",
        kinds_with_nan=(),
        has_time_zone="{x} GLOB '*:*[-+]*'",
        # `date` reads only -05:00, so -05 and -0500 are rewritten.
        utc_date="COALESCE(date({x}), date({x} || ':' || '00'),\n"
        "date(substr({x}, 1, length({x}) - 2) || ':' || substr({x}, -2)))",
    ),
    "duckdb": StorageSyntax(
        has_text_type="typeof({x}) ~ 'VARCHAR|ENUM.*'",
        folds_type_tests=True,
        is_nan="isnan({x})",
        scalar_text="IF(typeof({x}) = 'BOOLEAN', {text},\n"
        f"regexp_replace({{text}}, {_ZERO_FRACTION}, ''))",
        has_time_zone="typeof({x})\n"
        "NOT IN ('DATE', 'TIMESTAMP', 'TIMESTAMP_S', 'TIMESTAMP_MS', 'TIMESTAMP_NS')\n"
        f"AND regexp_matches(CAST({{x}} AS VARCHAR), {_OFFSET})",
        # The cast rejects a space before the offset, as in Ruby's 21:10:00 -0500.
        utc_date="CAST(TRY_CAST(replace(replace(CAST({x} AS VARCHAR), ' -', '-'), ' +', '+')\n"
        "AS TIMESTAMPTZ) AT TIME ZONE 'UTC' AS DATE)",
    ),
    "postgres": StorageSyntax(
        fast_text_test="pg_typeof({x}) IN ('text'::regtype, 'varchar'::regtype, 'bpchar'::regtype)",
        # The literal takes the column's type, and the planner evaluates this once.
        has_numeric_text="COALESCE('00', {x})::text = '00'",
        scalar_text=f"regexp_replace({{text}}, {_ZERO_FRACTION}, '')",
        # COALESCE resolves a domain to its base type.
        has_text_type="CAST(pg_typeof(COALESCE({x}, NULL)) AS TEXT)\n"
        "IN ('text', 'character varying', 'character', 'citext')",
        has_scalar_type="pg_typeof(COALESCE({x}, NULL))\n"
        "= ANY (ARRAY['bool', 'bit', 'int2', 'int4', 'int8', 'numeric', 'float4',\n"
        "'float8']::regtype[])",
        rejects_empty_text=True,
        kinds_with_nan=("float32", "float64", "decimal"),
        has_time_zone="pg_typeof({x}) NOT IN ('date'::regtype, 'timestamp'::regtype)\n"
        f"AND (pg_typeof({{x}}) = 'timestamptz'::regtype OR {{text}} ~ {_OFFSET})",
        utc_date="CAST(CAST({x} AS TIMESTAMPTZ) AT TIME ZONE 'UTC' AS DATE)",
    ),
    "mysql": StorageSyntax(
        has_text_type="CHARSET({x}) <> 'binary'",
        scalar_text=f"REGEXP_REPLACE(CONVERT({{x}} USING utf8mb4), {_ZERO_FRACTION}, '')\n"
        "COLLATE utf8mb4_bin",
        has_binary_bits=True,
        text_column="",
        bit_column="{x}",
        float32_type="FLOAT",
        kinds_with_nan=(),
        is_zero_date="DAY({x}) = 0",
        has_time_zone=f"CHARSET({{x}}) <> 'binary'\n"
        f"AND CONVERT({{x}} USING utf8mb4) REGEXP {_OFFSET}",
        utc_date="LEFT(CONVERT_TZ(LEFT({x}, 16), INSERT(RPAD(REPLACE(\n"
        "REGEXP_SUBSTR(CONVERT({x} USING utf8mb4), '(?<=[0-9]|[0-9] )[-+][0-9:]+$'),\n"
        "':', ''), 5, '0'), 4, 0, ':'), '+00:00'), 10)",
    ),
    "clickhouse": StorageSyntax(
        has_text_type="match(toTypeName({x}), 'String')",
        folds_type_tests=True,
        trimmed_zeros="",
        has_time_zone=f"(match({{text}}, {_OFFSET})\nOR match(toTypeName({{x}}), 'DateTime.*'''))",
        utc_date="left(toString(if(match(toTypeName({x}), 'String'),\n"
        "parseDateTime64BestEffortOrNull({text}, 0, 'UTC'),\n"
        "CAST({x} AS Nullable(DateTime64(0, 'UTC')))), 'UTC'), 10)",
    ),
    "spark": StorageSyntax(
        has_text_type="startswith(typeof({x}), 'string')",
        has_time_zone=f"startswith(typeof({{x}}), 'string') AND {{text}} RLIKE {_OFFSET}",
        utc_date="date_from_unix_date(CAST(\n"
        "floor(unix_seconds(try_cast({x} AS TIMESTAMP)) / 86400) AS INT))",
    ),
    "trino": StorageSyntax(
        has_text_type="strpos(typeof({x}), 'char') > 0",
        trimmed_zeros="",
        without_nan="IF(NOT is_nan({x}), {x})",
        utc_midnight_literal="TIMESTAMP '{x} 00:00:00 UTC'",
        has_time_zone="regexp_like({text}, ':.*[-+A-Z]')",
        utc_date="CAST(COALESCE(TRY(from_iso8601_timestamp({text})),\n"
        "TRY_CAST({x} AS TIMESTAMP(6) WITH TIME ZONE)) AT TIME ZONE 'UTC' AS DATE)",
    ),
    "sqlserver": StorageSyntax(
        fast_text_test="",
        trimmed_zeros="",
        # SQL_VARIANT_PROPERTY would name the type, but it rejects VARCHAR(MAX).
        has_text_type="CAST({x} AS VARBINARY(MAX)) IN (\n"
        "CAST(CAST({x} AS VARCHAR(MAX)) AS VARBINARY(MAX)),\n"
        "CAST(CAST({x} AS NVARCHAR(MAX)) AS VARBINARY(MAX)))",
        scalar_text=f"ISNULL(FORMAT(TRY_CAST({SQLSERVER.conversions.as_digits} "
        "AS DECIMAL(38, 10)),\n"
        "'0.##########', 'en-US'), {x})",
        has_time_zone="DATEPART(TZOFFSET, TRY_CAST({x} AS DATETIMEOFFSET)) <> 0",
        utc_date="CAST(SWITCHOFFSET(TRY_CAST({x} AS DATETIMEOFFSET), '+00:00') AS DATE)",
    ),
    "bigquery": StorageSyntax(
        fast_text_test="",
        trimmed_zeros="",
        has_text_type="TYPEOF({x}) = 'STRING'",
        has_time_zone=f"REGEXP_CONTAINS({{text}}, {_OFFSET})",
        utc_date="DATE(SAFE_CAST({x} AS TIMESTAMP))",
    ),
    "snowflake": StorageSyntax(
        fast_text_test="",
        trimmed_zeros="RTRIM({x}, '0')",
        has_text_type="IS_VARCHAR(TO_VARIANT({x}))",
        scalar_text=f"REGEXP_REPLACE(COLLATE(TO_VARCHAR({{x}}), ''), {_ZERO_FRACTION})",
        # The session sets the format in which a timestamp is converted to and from text.
        has_time_zone="IFF(IS_VARCHAR(TO_VARIANT({x})),\n"
        f"REGEXP_INSTR(COLLATE(TO_VARCHAR({{x}}), ''), {_OFFSET}) > 0,\n"
        "IS_TIMESTAMP_TZ(TO_VARIANT({x})) OR IS_TIMESTAMP_LTZ(TO_VARIANT({x})))",
        utc_date="TO_DATE(CONVERT_TIMEZONE('UTC', IFF(IS_VARCHAR(TO_VARIANT({x})),\n"
        "TRY_TO_TIMESTAMP_TZ(TO_VARCHAR({x}), 'AUTO'), TO_TIMESTAMP_TZ({x}))))",
    ),
    "oracle": StorageSyntax(
        fast_text_test="",
        trimmed_zeros="",
        # DUMP starts with a type code: 1 and 96 are text, 181 and 231 have a time zone.
        has_text_type="REGEXP_LIKE(DUMP({x}), '^Typ=(1|96) ')",
        scalar_text="LOWER(TO_CHAR({x}))",
        has_time_zone="(REGEXP_LIKE(DUMP({x}), '^Typ=(181|231) ')\n"
        f"OR REGEXP_LIKE(DUMP({{x}}), '^Typ=(1|96) ') AND REGEXP_LIKE({{text}}, {_OFFSET}))",
        utc_date="TRUNC(CAST(SYS_EXTRACT_UTC(CASE WHEN REGEXP_LIKE(DUMP({x}), '^Typ=(1|96) ')\n"
        "THEN CAST(SUBSTR({x}, 1, 10) || SUBSTR({x}, 12, 5) || ' '\n"
        "|| REGEXP_SUBSTR({text}, '[-+][0-9:]+', 17) AS TIMESTAMP WITH TIME ZONE\n"
        "DEFAULT NULL ON CONVERSION ERROR, 'YYYY-MM-DDHH24:MI TZH:TZM')\n"
        "ELSE CAST({x} AS TIMESTAMP WITH TIME ZONE) END) AS DATE))",
    ),
}


def get_storage_syntax(dialect: Dialect) -> StorageSyntax:
    return _SYNTAX_BY_DIALECT[dialect.name]


def build_text_type_test(dialect: Dialect, source_sql: str) -> str:
    return get_storage_syntax(dialect).has_text_type.format(x=source_sql)


def fill_template(dialect: Dialect, template: str, source_sql: str) -> str:
    """Return `template` for the table column `source_sql`."""
    return template.format(x=source_sql, text=dialect.conversions.as_text.format(x=source_sql))
