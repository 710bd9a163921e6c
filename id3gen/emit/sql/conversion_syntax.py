"""The SQL that converts a column of any type to text, a number or a date, by dialect name.

In a template, `{x}` is the column.
"""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ConversionSyntax:
    as_text: str
    """A column of any type as text that compares exactly, whatever its collation."""
    as_digits: str = "{x}"
    """A column, or its digits if it holds a whole number in a type that would print `1.0`."""
    as_lower_case: str = "LOWER({x})"
    as_number: str
    """A column as a 64-bit float; NULL for NaN and the empty string."""
    is_number_present: str = ""
    """A shorter test that `as_number` is not NULL."""
    is_invalid_number: str | None
    """Holds for text that is not a number. None if the engine raises its own error."""
    as_date: str
    """A column as a value that is comparable with `date_literal`."""
    is_invalid_date: str | None
    """Holds for text that is not a date. None if the engine raises its own error."""


NUMBER_PATTERN = "^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$"
DATE_PATTERN = (
    "^[0-9][0-9][0-9][0-9]-((0[1-9]|1[0-2])-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30"
    "|(0[13578]|1[02])-31)($|[ T])"
)
_TRINO_DATE = "TRY_CAST(substr(CAST({x} AS VARCHAR), 1, 10) AS DATE)"
# Style 126 writes any date type as ISO text. A plain cast would parse text by SET DATEFORMAT.
_SQLSERVER_DATE = "TRY_CONVERT(DATE, NULLIF(CONVERT(NVARCHAR(10), {x}, 126), N''), 23)"
# A date is not converted through text, because the session sets the format of that conversion.
_SNOWFLAKE_DATE = (
    "IFF(IS_VARCHAR(TO_VARIANT({x})),\n"
    "TRY_TO_DATE(LEFT(TO_VARCHAR({x}), 10), 'YYYY-MM-DD'),\nTO_DATE({x}))"
)
# A cast would parse text by NLS_DATE_FORMAT. Type 1 is VARCHAR2, and type 96 is CHAR.
_ORACLE_DATE = (
    "CASE WHEN REGEXP_LIKE(DUMP({x}), '^Typ=(1|96) ')\n"
    "THEN CAST(SUBSTR({x}, 1, 10) AS DATE DEFAULT NULL ON CONVERSION ERROR, 'FXYYYY-MM-DD')\n"
    "ELSE TRUNC(CAST({x} AS DATE)) END"
)

CONVERSIONS_BY_DIALECT = {
    "sqlite": ConversionSyntax(
        as_text="CAST({x} AS TEXT) COLLATE BINARY",
        as_digits="CASE WHEN typeof({x}) = 'real' AND {x} = CAST({x} AS INTEGER)\n"
        "THEN CAST({x} AS INTEGER) ELSE {x} END",
        as_number="CAST(NULLIF({x}, '') AS REAL)",
        # The unary + drops the column's affinity, so the comparison does not try to convert ''.
        is_number_present="+{x} <> ''",
        is_invalid_number="{x} <> CAST({x} AS NUMERIC)",
        as_date="NULLIF(substr({x}, 1, 10), '')",
        is_invalid_date="date(substr({x}, 1, 10), '+0 days') "
        "IS NOT rtrim(substr({x}, 1, 11), ' T')",
    ),
    "duckdb": ConversionSyntax(
        as_text='CAST({x} AS VARCHAR) COLLATE "C"',
        as_digits="CASE WHEN regexp_matches(typeof({x}), '^(DOUBLE|FLOAT|DECIMAL)')\n"
        "THEN regexp_replace(CAST({x} AS VARCHAR), '[.]0+$', '')\nELSE CAST({x} AS VARCHAR) END",
        as_number="NULLIF(TRY_CAST({x} AS DOUBLE), 'NaN')",
        # A cast alone would read 1_5 as 15.
        is_invalid_number="(TRY_CAST({x} AS DOUBLE) IS NULL\n"
        "OR contains(CAST({x} AS VARCHAR), '_'))",
        as_date="TRY_CAST({x} AS DATE)",
        is_invalid_date="(TRY_CAST({x} AS DATE) IS NULL OR typeof({x}) = 'VARCHAR'\n"
        "AND substr(CAST({x} AS VARCHAR), 5, 1) <> '-')",
    ),
    "postgres": ConversionSyntax(
        as_text='CAST({x} AS TEXT) COLLATE "C"',
        as_digits="CASE WHEN CAST(pg_typeof({x}) AS TEXT) = 'numeric'\n"
        "THEN regexp_replace(CAST({x} AS TEXT) COLLATE \"C\", '[.]0+$', '')\n"
        'ELSE CAST({x} AS TEXT) COLLATE "C" END',
        as_number="NULLIF(CAST({x} AS DOUBLE PRECISION), 'NaN')",
        is_invalid_number=None,
        as_date="CAST({x} AS DATE)",
        is_invalid_date=None,
    ),
    "mysql": ConversionSyntax(
        as_text="CAST(CONVERT({x} USING utf8mb4) AS BINARY)",
        as_digits="IF(CHARSET({x}) = 'binary',\n"
        "REGEXP_REPLACE(CONVERT({x} USING utf8mb4), '[.]0+$', ''),\nCONVERT({x} USING utf8mb4))",
        as_lower_case="CAST(LOWER(CONVERT({x} USING utf8mb4)) AS BINARY)",
        # COALESCE converts an ENUM to its label. Arithmetic on the column would use its position.
        as_number="IF(LENGTH({x}), COALESCE({x}) + 0e0, NULL)",
        is_number_present="LENGTH({x}) > 0",
        is_invalid_number=f"{{x}} NOT REGEXP '{NUMBER_PATTERN}'",
        as_date="NULLIF(LEFT({x}, 10), '')",
        is_invalid_date=f"{{x}} NOT REGEXP '{DATE_PATTERN}'",
    ),
    "clickhouse": ConversionSyntax(
        as_text="toString({x})",
        # CAST rounds high-precision decimals incorrectly, so those are converted through text.
        as_number="multiIf(match(toTypeName({x}), 'Decimal'), toFloat64OrNull(toString({x})),\n"
        "isNaN(CAST({x} AS Nullable(Float64))), NULL,\nCAST({x} AS Nullable(Float64)))",
        is_invalid_number="CAST({x} AS Nullable(Float64)) IS NULL",
        as_date="nullIf(left(toString({x}), 10), '')",
        is_invalid_date=f"NOT match(toString({{x}}), '{DATE_PATTERN}')",
    ),
    "spark": ConversionSyntax(
        as_text="CAST({x} AS STRING) COLLATE UTF8_BINARY",
        as_digits="CASE WHEN typeof({x}) RLIKE '^(double|float|decimal)'\n"
        "AND try_cast({x} AS DOUBLE) = try_cast({x} AS BIGINT)\n"
        "THEN CAST(try_cast({x} AS BIGINT) AS STRING)\n"
        "ELSE CAST({x} AS STRING) COLLATE UTF8_BINARY END",
        as_number="nanvl(try_cast({x} AS DOUBLE), NULL)",
        # A cast alone would read 30D as 30, and 2024 as a date.
        is_invalid_number=f"CAST({{x}} AS STRING) COLLATE UTF8_BINARY\n"
        f"NOT RLIKE '{NUMBER_PATTERN}'",
        as_date="try_cast({x} AS DATE)",
        is_invalid_date="(try_cast({x} AS DATE) IS NULL OR length(CAST({x} AS STRING)) < 10)",
    ),
    "trino": ConversionSyntax(
        as_text="CAST({x} AS VARCHAR)",
        # A cast writes the double 10 as 1.0E1. CHAR has no direct cast to a number.
        as_digits="IF(regexp_like(typeof({x}), '^(double|real|decimal)'),\n"
        "regexp_replace(CAST(TRY_CAST(CAST({x} AS VARCHAR) AS DECIMAL(38, 18)) AS VARCHAR),\n"
        "'[.]?0+$'),\nCAST({x} AS VARCHAR))",
        as_number="IF(NOT is_nan(TRY_CAST({x} AS DOUBLE)),\nTRY_CAST({x} AS DOUBLE))",
        # A cast alone would read 30D as 30.
        is_invalid_number=f"NOT regexp_like(CAST({{x}} AS VARCHAR),\n'{NUMBER_PATTERN}')",
        as_date=_TRINO_DATE,
        is_invalid_date=f"({_TRINO_DATE} IS NULL\n"
        "OR NOT regexp_like(CAST({x} AS VARCHAR), '^....-..-..($|[ T])'))",
    ),
    "sqlserver": ConversionSyntax(
        # `=` ignores trailing spaces, so text that ends in a space gets the sentinel U+0001.
        # `format_sql_value` appends the same sentinel to literals.
        as_text="(CAST({x} AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2\n"
        "+ IIF(UNICODE(RIGHT({x}, 1)) = 32, NCHAR(1), N''))",
        # A cast rounds a FLOAT to 6 digits. Styles do not affect text, so a difference marks one.
        as_digits="IIF(CONVERT(NVARCHAR(40), {x}, 2) <> CONVERT(NVARCHAR(40), {x}, 0)\n"
        "AND TRY_CAST({x} AS FLOAT) = TRY_CAST({x} AS BIGINT),\n"
        "CAST(TRY_CAST({x} AS BIGINT) AS NVARCHAR(MAX)),\nCAST({x} AS NVARCHAR(MAX)))",
        as_number="IIF(LEN({x}) = 0, NULL, TRY_CAST({x} AS FLOAT))",
        is_invalid_number="TRY_CAST({x} AS FLOAT) IS NULL",
        as_date=_SQLSERVER_DATE,
        is_invalid_date=f"{_SQLSERVER_DATE} IS NULL",
    ),
    "bigquery": ConversionSyntax(
        as_text="COLLATE(CAST({x} AS STRING), '')",
        # BOOL has no cast to FLOAT64, so every type is cast through text, which keeps all digits.
        as_number="CASE TO_JSON_STRING({x}) WHEN 'true' THEN 1 WHEN 'false' THEN 0\n"
        "ELSE SAFE_CAST(NULLIF(LOWER(CAST({x} AS STRING)), 'nan') AS FLOAT64) END",
        is_invalid_number="TO_JSON_STRING({x}) NOT IN ('true', 'false')\n"
        "AND SAFE_CAST(CAST({x} AS STRING) AS FLOAT64) IS NULL",
        as_date="SAFE_CAST(SUBSTR(CAST({x} AS STRING), 1, 10) AS DATE)",
        is_invalid_date="SAFE_CAST(SUBSTR(CAST({x} AS STRING), 1, 10) AS DATE) IS NULL",
    ),
    "snowflake": ConversionSyntax(
        as_text="COLLATE(TO_VARCHAR({x}), 'utf8')",
        # TRY_TO_DOUBLE accepts only text, and converting a float to text would lose digits.
        as_number="IFF(TO_VARCHAR({x}) = '', NULL, NULLIF(TO_DOUBLE({x}), 'NaN'))",
        is_invalid_number=None,
        as_date=_SNOWFLAKE_DATE,
        is_invalid_date=f"{_SNOWFLAKE_DATE} IS NULL",
    ),
    "oracle": ConversionSyntax(
        as_text="TO_CHAR({x})",
        as_number="NANVL(CAST({x} AS BINARY_DOUBLE DEFAULT NULL ON CONVERSION ERROR), NULL)",
        is_invalid_number="CAST({x} AS BINARY_DOUBLE DEFAULT NULL ON CONVERSION ERROR) IS NULL",
        as_date=_ORACLE_DATE,
        is_invalid_date=f"{_ORACLE_DATE} IS NULL",
    ),
}
