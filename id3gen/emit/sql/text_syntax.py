"""The SQL with which each engine normalizes text, by dialect name. `{x}` is a text expression."""

from dataclasses import dataclass
from typing import Literal

from id3gen.emit.code_layout import SOFT_BREAK
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.literals import format_string
from id3gen.rules.text_matching import QUOTED_TEXT_PREFIX, WHITESPACE

_ZERO_FRACTION = "'^([-+.0-9]*[0-9])[.]0+$'"


@dataclass(frozen=True, kw_only=True)
class TextSyntax:
    as_characters: str = ""
    """A column as text that string functions accept, if it differs from `as_text`."""
    as_comparable: str = "{x}"
    """The result of such a function, as `as_text` would return it."""
    trim: str = "TRIM({x},\n{whitespace})"
    has_slow_trim: bool = False
    as_stored_text: str = ""
    """A faster `as_text`, with which a value that is not stored as text equals no text."""
    trim_unquotes: bool = False
    """Whether `trim` also removes the CSV quotes of a cell that has no other quote."""
    whitespace: str = ""
    """The argument of `trim`, if it is not `WHITESPACE` as the dialect's string literal."""
    without_zero_fraction: str = f"REGEXP_REPLACE({{x}},\n{_ZERO_FRACTION}, '$1')"
    """`1.00` as `1`, and any other text unchanged."""
    as_prefixed_text: str = ""
    """A column as the argument of `has_prefix`, if that is faster than a regular expression."""
    has_prefix: str = "starts_with({x}, {prefix})"
    pattern_style: Literal["regex", "GLOB", "LIKE"] = "regex"


_SORTED_WHITESPACE = "".join(sorted(WHITESPACE))
_CODE_POINTS = [ord(character) for character in _SORTED_WHITESPACE]
_RE2_WHITESPACE = (
    r"[\0\s\v" + "".join(f"\\x{{{number:X}}}" for number in _CODE_POINTS if number > 127) + "]"
)
_RE2_TRIM = rf'^{QUOTED_TEXT_PREFIX}\s*([^"]*?)\s*"\s*$|^\s+|\s+$'
r"""Group 1 is the content of a quoted cell. The query widens `\s` to `_RE2_WHITESPACE`."""

_SYNTAX_BY_DIALECT = {
    "sqlite": TextSyntax(
        as_characters="{x}",
        has_slow_trim=True,
        as_stored_text="+{x} COLLATE BINARY",
        # The list of characters would end at NUL.
        whitespace=f"char({', '.join(map(str, _CODE_POINTS[1:]))})",
        without_zero_fraction="CASE WHEN {x} GLOB '*0' AND RTRIM({x}, '0') GLOB '*[0-9].'\n"
        "AND {x} NOT GLOB '*[^-+.0-9]*'\n"
        "THEN RTRIM(RTRIM({x}, '0'), '.') ELSE {x} END",
        pattern_style="GLOB",
    ),
    "duckdb": TextSyntax(
        # COLLATE would evaluate the test for each row, not for each entry of the dictionary.
        as_prefixed_text="CAST({x} AS VARCHAR)",
        # TRIM would build a set of these characters for each row of an uncompressed table.
        trim="regexp_replace({x},\n{whitespace}, '\\1', 'g')",
        trim_unquotes=True,
        whitespace=rf"replace('{_RE2_TRIM}', '\s',{SOFT_BREAK}'{_RE2_WHITESPACE}')",
        without_zero_fraction=f"regexp_replace({{x}},\n{_ZERO_FRACTION}, '\\1')",
    ),
    "postgres": TextSyntax(
        trim="BTRIM({x},\n{whitespace})",
        as_prefixed_text='CAST({x} AS TEXT) COLLATE "C"',
        has_prefix="{x} LIKE {prefix} || chr(37)",  # A driver would interpret a percent sign.
        without_zero_fraction=f"REGEXP_REPLACE({{x}},\n{_ZERO_FRACTION}, E'\\\\1')",
        whitespace="E'" + "".join(f"\\u{number:04X}" for number in _CODE_POINTS[1:]) + "'",
    ),
    "mysql": TextSyntax(
        as_characters="CONVERT({x} USING utf8mb4) COLLATE utf8mb4_bin",
        as_comparable="CAST({x} AS BINARY)",
        trim="REGEXP_REPLACE({x},\n{whitespace_pattern}, '')",
        # MySQL and MariaDB write back references differently.
        without_zero_fraction=f"IF({{x}} REGEXP {_ZERO_FRACTION},\n"
        "REGEXP_REPLACE({x}, '[.]0+$', ''),\n{x})",
    ),
    "clickhouse": TextSyntax(
        trim="replaceRegexpAll({x},\n{whitespace_pattern}, '')",
        without_zero_fraction=f"replaceRegexpOne({{x}},\n{_ZERO_FRACTION}, '\\\\1')",
    ),
    "spark": TextSyntax(trim="btrim({x},\n{whitespace})"),
    "trino": TextSyntax(),
    "sqlserver": TextSyntax(
        as_characters="CAST({x} AS NVARCHAR(MAX)) COLLATE Latin1_General_BIN2",
        trim="TRIM({whitespace}\nFROM {x})",
        # Regular expressions need SQL Server 2025.
        without_zero_fraction="IIF(PATINDEX(N'0' + NCHAR(37), REVERSE({x})) = 1\n"
        "AND SUBSTRING(REVERSE({x}),\nPATINDEX(NCHAR(37) + N'[^0]' + NCHAR(37), REVERSE({x})), 2)\n"
        "LIKE N'.[0-9]'\nAND PATINDEX(NCHAR(37) + N'[^-+.0-9]' + NCHAR(37), {x}) = 0,\n"
        "LEFT({x}, LEN({x})\n- CHARINDEX(N'.', REVERSE({x}))),\n{x})",
        pattern_style="LIKE",
    ),
    "bigquery": TextSyntax(
        without_zero_fraction=f"REGEXP_REPLACE({{x}},\n{_ZERO_FRACTION}, '\\\\1')"
    ),
    "snowflake": TextSyntax(
        as_characters="COLLATE(TO_VARCHAR({x}), '')",
        without_zero_fraction=f"REGEXP_REPLACE({{x}},\n{_ZERO_FRACTION}, '\\\\1')",
    ),
    "oracle": TextSyntax(
        trim="LTRIM(RTRIM({x},\n{whitespace}),\n{whitespace})",
        without_zero_fraction=f"REGEXP_REPLACE({{x}},\n{_ZERO_FRACTION}, '\\1')",
    ),
}


def get_text_syntax(dialect: Dialect) -> TextSyntax:
    return _SYNTAX_BY_DIALECT[dialect.name]


def format_trim(dialect: Dialect, text_sql: str) -> str:
    """Return `text_sql` without leading and trailing `WHITESPACE`."""
    # `$` also matches before a final line break, which the character class has consumed by then.
    pattern = f"^[{_SORTED_WHITESPACE}]+|[{_SORTED_WHITESPACE}]+$"
    template = get_text_syntax(dialect).trim
    if "{whitespace_pattern}" in template:
        return template.format(x=text_sql, whitespace_pattern=format_string(dialect, pattern))
    whitespace = get_text_syntax(dialect).whitespace or format_string(dialect, _SORTED_WHITESPACE)
    return template.format(x=text_sql, whitespace=whitespace)
