"""The grammar and limits of each SQL engine, as one `Dialect` record for each.

Many fields are SQL templates, in which `{x}` is the placeholder for an expression or a literal.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.emit.sql.conversion_syntax import CONVERSIONS_BY_DIALECT, ConversionSyntax
from id3gen.rules.plan import DEFAULT_MAX_DEPTH

type EscapeUnit = Literal["code point", "utf-16", "utf-8"]


class StringLiteralSyntax(NamedTuple):
    """The syntax of string literals, and of characters that must be escaped in them."""

    escape_style: Literal["backslash", "function_calls", "hex"]
    """Escape sequences in the literal, calls concatenated with it, or the whole literal in hex."""
    escape_format: str
    """The format string for the numeric value of one `escape_unit`."""
    escape_unit: EscapeUnit = "code point"
    escaped_literal: str = "'{x}'"
    """The template of a literal that contains escapes."""
    literal_prefix: str = ""
    escaped_quote: str = "''"


class ConstantRowsSyntax(NamedTuple):
    """The syntax of a query that returns rows of literals."""

    opening: str = "SELECT * FROM (VALUES"
    """The text before the rows. `{aliased_columns}` renames each `default_column_name`."""
    row: str = "({x})"
    row_separator: str = ","
    closing: str = ") AS v ({column_names})"
    default_column_name: str = ""
    """The format string of the name that the engine gives a column, from its 1-based position."""
    first_row: str = ""
    """If set, the template of the first row, whose literals then carry the column aliases."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The syntax and limits of one engine. An empty template means that it has or needs none."""

    name: str
    sqlglot_name: str

    # Literals and expressions
    string_syntax: StringLiteralSyntax
    double_literal: str = "{x}"
    """A numeric literal as a 64-bit float."""
    float_suffix: str = "e0"
    """The suffix that makes the engine parse a fractional literal as a float, not a decimal."""
    non_finite_literals: tuple[str, str, str] | None = None
    """Infinity, negative infinity and NaN, or None if a column cannot store them."""
    date_literal: str = "DATE '{x}'"
    null_text_literal: str = "NULL"
    """NULL in a column of constants whose other rows hold text."""
    boolean_literals: tuple[str, str] = ("FALSE", "TRUE")
    concatenation: str = "||"
    """The operator, or the name of the function, that concatenates strings."""
    substring_from_third: str = "SUBSTR({x}, 3)"
    """A string without its first two characters, which removes a leading `, `."""
    greatest_function: str = "GREATEST"
    remainder: str = "MOD({x}, {divisor})"
    as_big_integer: str = "CAST({x} AS BIGINT)"
    """An integer as one that has at least 64 bits."""
    constant_rows_syntax: ConstantRowsSyntax = ConstantRowsSyntax()
    constant_input_table: str = "({x})"
    """A query of constant rows in place of the input table. Its rows are distinct."""
    list_position: str = ""
    """The position of `{x}` among `{literals}`, if that is faster than an IN list of text."""
    lookup_join: str = "LEFT JOIN"
    """The fastest join with the lookup table, in which every row has exactly one match."""
    lookup_index_hint: str = ""
    """A clause that makes the engine index a short lookup table on its key `{x}`, not scan it."""

    # Identifiers
    identifier_quotes: str = '""'
    """The opening and the closing quote character."""
    unqualified_identifier_quotes: str | None = None
    """If set, replaces `identifier_quotes` for a column that has no table qualifier."""
    escaped_identifier: str = ""
    """The template of a quoted identifier that contains escapes."""
    identifier_escape_format: str = ""
    """The format string of one escape in an identifier."""
    invalid_identifier_pattern: str = r"\x00"
    """A regular expression for what no identifier may contain."""
    splits_quoted_table_names: bool = False
    """Whether a dot separates the parts of a table name even between quotes."""
    folds_names_to_upper_case: bool = False
    """Whether the engine stores unquoted identifiers in upper case."""
    case_sensitive_names: bool = False
    """Whether letter case distinguishes quoted identifiers."""

    # Query structure
    table_alias_keyword: str = "AS "
    """The text between a table and its alias."""
    star_exclude_keyword: str | None = None
    """The keyword that excludes columns from `*`."""
    lateral_join: str | None = None
    """The keywords of a join whose subquery can refer to the row on its left."""
    subquery_fence: str = ""
    """A clause that keeps the engine from copying a subquery's expressions to each reference."""
    supports_correlated_from: bool = False
    """Whether the FROM clause of a subquery can refer to the outer row at an acceptable cost."""
    isolates_case: bool = False
    """Whether the CASE is computed behind two lateral outer joins, as PostgreSQL needs for speed.

    The first join evaluates it once, whereas the condition of a hash join is evaluated twice. The
    second hides it from the planner, which would cost every branch for every row and enable JIT.
    """
    case_part_function: str = ""
    """A function that returns its argument, which the engine compiles as a separate unit."""

    # Limits
    max_depth: int = DEFAULT_MAX_DEPTH
    """The maximum nesting of the CASE that selects the rule."""
    max_identifier_bytes: int = 128
    max_in_list_length: int = 10_000
    hashed_list: str = ""
    """The rows of `{list}`, if IN searches a list linearly but hashes a subquery."""
    max_column_count: int = 1_000
    max_query_bytes: int | None = None
    """The default limit on the size of a query."""
    max_view_bytes: int | None = None
    """The limit on the size of a view's definition, if it is lower than `max_query_bytes`."""
    max_view_name_parts: int | None = None
    """The limit on the dotted parts of a new view's name, if it is lower than a table's."""
    query_size_setting: str = ""
    """The name of the server setting that holds `max_query_bytes`."""
    long_query_suffix: str = ""
    """A clause that raises limits which only long queries reach."""

    # Value semantics
    empty_string_is_null: bool = False
    ignores_trailing_spaces: bool = False
    has_unsigned_literals: bool = False
    """Whether a sum of positive literals has a type that is incomparable with a signed one."""
    has_inexact_float_parser: bool = False
    """Whether some versions parse decimal text to the wrong float."""
    supports_nul_character: bool = True

    @property
    def conversions(self) -> ConversionSyntax:
        return CONVERSIONS_BY_DIALECT[self.name]


_UNION_ALL_ROWS = ConstantRowsSyntax(
    opening="", row="SELECT {x}", row_separator=" UNION ALL", closing="", first_row="SELECT {x}"
)
_BACKSLASH_STRINGS = StringLiteralSyntax("backslash", "\\U{:08X}", escaped_quote="\\'")


def _cast_non_finite(type_name: str) -> tuple[str, str, str]:
    infinity, negative_infinity, nan = (
        f"CAST('{text}' AS {type_name})" for text in ("inf", "-inf", "NaN")
    )
    return infinity, negative_infinity, nan


SQLITE = Dialect(
    name="sqlite",
    sqlglot_name="sqlite",
    string_syntax=StringLiteralSyntax("function_calls", "char({})"),
    float_suffix="",
    non_finite_literals=("9e999", "-9e999", "NULL"),
    date_literal="'{x}'",
    constant_rows_syntax=ConstantRowsSyntax(
        "SELECT {aliased_columns} FROM (VALUES", closing=")", default_column_name="column{}"
    ),
    lookup_join="CROSS JOIN",  # SQLite keeps its order, so the lookup table is the inner loop.
    # SQLite scans a table that it estimates to be small, and evaluates the CASE for each of its
    # rows. It estimates that GROUP BY returns 100 rows.
    lookup_index_hint="GROUP BY {x}  -- has SQLite index the rows",
    # SQLite reads a double-quoted name that matches no column as a string literal.
    unqualified_identifier_quotes="``",
    greatest_function="MAX",
    remainder="{x} - {x} / {divisor} * {divisor}",
    as_big_integer="{x}",
    subquery_fence="LIMIT -1 OFFSET 0",
    supports_correlated_from=True,
    max_depth=10,
    max_identifier_bytes=10_000,
    max_column_count=2_000,
    has_inexact_float_parser=True,
)

DUCKDB = Dialect(
    name="duckdb",
    sqlglot_name="duckdb",
    string_syntax=StringLiteralSyntax("function_calls", "chr({})"),
    non_finite_literals=_cast_non_finite("DOUBLE"),
    # DuckDB runs IN for every row, but a function once per entry of the column's dictionary.
    list_position="list_position([{literals}], {x})",
    lookup_join="JOIN",  # Only an inner join uses a perfect hash table.
    star_exclude_keyword="EXCLUDE",
    max_identifier_bytes=10_000,
    max_column_count=100_000,
    hashed_list="SELECT unnest([{list}])",
)

POSTGRES = Dialect(
    name="postgres",
    sqlglot_name="postgres",
    string_syntax=StringLiteralSyntax("backslash", "\\U{:08X}", escaped_literal="E'{x}'"),
    double_literal="CAST({x} AS DOUBLE PRECISION)",
    float_suffix="",
    non_finite_literals=_cast_non_finite("DOUBLE PRECISION"),
    escaped_identifier="U&{x}",
    case_sensitive_names=True,
    identifier_escape_format="\\+{:06X}",
    lateral_join="CROSS JOIN LATERAL",
    subquery_fence="OFFSET 0",
    isolates_case=True,
    max_identifier_bytes=63,
    max_column_count=1_600,
    supports_nul_character=False,
)

MYSQL = Dialect(
    name="mysql",
    sqlglot_name="mysql",
    string_syntax=StringLiteralSyntax("hex", "{:02X}", "utf-8", escaped_literal="_utf8mb4 x'{x}'"),
    date_literal="'{x}'",
    concatenation="CONCAT",
    as_big_integer="{x}",
    subquery_fence="LIMIT 18446744073709551615",
    constant_rows_syntax=_UNION_ALL_ROWS,
    identifier_quotes="``",
    invalid_identifier_pattern=r"[\x00\U00010000-\U0010ffff]|\s$",
    max_identifier_bytes=64,
    max_query_bytes=16 * 2**20,
    query_size_setting="max_allowed_packet",
)

CLICKHOUSE = Dialect(
    name="clickhouse",
    sqlglot_name="clickhouse",
    string_syntax=StringLiteralSyntax("backslash", "\\x{:02X}", "utf-8"),
    non_finite_literals=("inf", "-inf", "nan"),
    date_literal="'{x}'",
    constant_rows_syntax=ConstantRowsSyntax(
        "SELECT {aliased_columns} FROM values(", closing=")", default_column_name="c{}"
    ),
    escaped_identifier="{x}",
    case_sensitive_names=True,
    identifier_escape_format="\\x{:02X}",
    star_exclude_keyword="EXCEPT",
    max_identifier_bytes=10_000,
    max_column_count=10_000,
    has_unsigned_literals=True,
    max_query_bytes=2**18,
    query_size_setting="max_query_size",
    long_query_suffix="SETTINGS max_ast_elements = 10000000, "
    "max_expanded_ast_elements = 10000000\n",
)

SPARK = Dialect(
    name="spark",
    sqlglot_name="spark",
    string_syntax=_BACKSLASH_STRINGS,
    non_finite_literals=_cast_non_finite("DOUBLE"),
    identifier_quotes="``",
    invalid_identifier_pattern=r"\x00|\$\{",
    star_exclude_keyword="EXCEPT",
    max_identifier_bytes=10_000,
    max_column_count=10_000,
)

TRINO = Dialect(
    name="trino",
    sqlglot_name="trino",
    string_syntax=StringLiteralSyntax("backslash", "\\+{:06X}", escaped_literal="U&'{x}'"),
    non_finite_literals=("infinity()", "-infinity()", "nan()"),
    # Without DISTINCT, the planner copies the whole CASE into each constant row.
    constant_input_table="(SELECT DISTINCT * FROM ({x}))",
    lateral_join="CROSS JOIN LATERAL",
    case_part_function="TRY",
    max_query_bytes=1_000_000,
    query_size_setting="query.max-length",
)

SQLSERVER = Dialect(
    name="sqlserver",
    sqlglot_name="tsql",
    string_syntax=StringLiteralSyntax("function_calls", "NCHAR({})", "utf-16", literal_prefix="N"),
    date_literal="CAST('{x}' AS DATE)",
    boolean_literals=("0", "1"),
    concatenation="+",
    remainder="{x} - {x} / {divisor} * {divisor}",
    substring_from_third="SUBSTRING({x}, 3, 1000000)",
    identifier_quotes="[]",
    lateral_join="CROSS APPLY",
    # The engine allows 10 levels of CASE, and converting an input can use 4.
    max_depth=6,
    max_column_count=1_024,
    max_view_name_parts=2,
    ignores_trailing_spaces=True,
)

BIGQUERY = Dialect(
    name="bigquery",
    sqlglot_name="bigquery",
    string_syntax=_BACKSLASH_STRINGS,
    non_finite_literals=_cast_non_finite("FLOAT64"),
    null_text_literal="CAST(NULL AS STRING)",
    constant_rows_syntax=ConstantRowsSyntax(
        "SELECT * FROM UNNEST([", closing="])", first_row="STRUCT({x})"
    ),
    identifier_quotes="``",
    invalid_identifier_pattern=r"""[\x00-\x1f!"$()*,./;?@\[\\\]^`{}~]""",
    star_exclude_keyword="EXCEPT",
    splits_quoted_table_names=True,
    max_identifier_bytes=300,
    max_column_count=10_000,
    max_query_bytes=1_024_000,
    max_view_bytes=256_000,
    query_size_setting="maximum query length",
)

SNOWFLAKE = Dialect(
    name="snowflake",
    sqlglot_name="snowflake",
    string_syntax=StringLiteralSyntax("backslash", "\\u{:04X}", "utf-16"),
    double_literal="CAST({x} AS DOUBLE)",
    non_finite_literals=_cast_non_finite("DOUBLE"),
    folds_names_to_upper_case=True,
    case_sensitive_names=True,
    star_exclude_keyword="EXCLUDE",
    max_identifier_bytes=255,
)

ORACLE = Dialect(
    name="oracle",
    sqlglot_name="oracle",
    string_syntax=StringLiteralSyntax(
        "backslash", "\\{:04X}", "utf-16", escaped_literal="TO_CHAR(UNISTR('{x}'))"
    ),
    double_literal="TO_BINARY_DOUBLE({x})",
    non_finite_literals=("BINARY_DOUBLE_INFINITY", "-BINARY_DOUBLE_INFINITY", "BINARY_DOUBLE_NAN"),
    boolean_literals=("0", "1"),
    constant_rows_syntax=_UNION_ALL_ROWS._replace(
        row="SELECT {x} FROM DUAL", first_row="SELECT {x} FROM DUAL"
    ),
    invalid_identifier_pattern=r'[\x00"]',
    folds_names_to_upper_case=True,
    case_sensitive_names=True,
    as_big_integer="{x}",
    table_alias_keyword="",
    max_in_list_length=1_000,
    empty_string_is_null=True,
)

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        *(SQLITE, DUCKDB, POSTGRES, MYSQL, CLICKHOUSE, SPARK, TRINO),
        *(SQLSERVER, BIGQUERY, SNOWFLAKE, ORACLE),
    )
}
DIALECTS_BY_ENGINE = DIALECTS | {
    "postgresql": POSTGRES,
    "mariadb": MYSQL,
    "clickhousedb": CLICKHOUSE,
    "databricks": SPARK,
    "mssql": SQLSERVER,
    "athena": TRINO,
    "awsathena": TRINO,
}
"""`DIALECTS`, plus compatible engines and the engine names that SQLAlchemy uses."""


def get_dialect(name: str | None) -> Dialect:
    """Return the dialect called `name`, in any letter case, or SQLite if `name` is None."""
    key = (name or "sqlite").lower()
    if key not in DIALECTS_BY_ENGINE:
        raise Id3genError(f"there is no SQL dialect {name!r}. {suggest_names(key, DIALECTS)}")
    return DIALECTS_BY_ENGINE[key]
