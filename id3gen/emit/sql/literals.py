"""Format values, identifiers and comments so that every dialect reads them back exactly.

The SQL may still pass through a driver's parameter substitution, Spark's variable substitution or
Jinja, so the metacharacters of those tools are escaped.
"""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from id3gen.base.errors import Id3genError
from id3gen.emit.code_layout import CLAUSE_BREAK, SOFT_BREAK, join_with_commas, remove_breaks
from id3gen.emit.sql.dialects import Dialect, EscapeUnit, StringLiteralSyntax
from id3gen.rules.columns import Column, normalize_number
from id3gen.rules.value_sets import Value

_METACHARACTER = re.compile(r"[\\%{}]|(?<!\w):(?=[\w$])|\$(?=[({])|&(?=\w)")
_REGULAR_IDENTIFIER = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_NAME_PART_PATTERN = r'"(?:[^"]|"")+"|`[^`]+`|\[[^\]]+\]|[^."`\[]+'
_MAX_TERMS_PER_GROUP = 50
_FULL_WIDTH_OFFSET = 0xFEE0
"""The distance in code points from an ASCII character to its full-width form."""


def format_string(dialect: Dialect, text: str, ascii_only: bool = False) -> str:
    """Return a string literal for `text`. With `ascii_only`, escape every non-ASCII character."""
    syntax = dialect.string_syntax
    if re.search("[\ud800-\udfff]", text) or ("\0" in text and not dialect.supports_nul_character):
        raise Id3genError(f"{dialect.name} cannot represent the text {text!r}.")
    runs = _split_escape_runs(text, "\x7f" if ascii_only else "\uffff")
    if not any(needs_escape for needs_escape, _ in runs):
        return _quote_string(syntax, text)

    def escape_run(run: str) -> list[str]:
        return _escape_characters(syntax.escape_format, syntax.escape_unit, run)

    match syntax.escape_style:
        case "hex":
            return syntax.escaped_literal.replace("{x}", "".join(escape_run(text)))
        case "function_calls":
            terms = []
            for needs_escape, run in runs:
                terms += escape_run(run) if needs_escape else [_quote_string(syntax, run)]
            return remove_breaks(format_concatenation(dialect, terms))
        case "backslash":
            body = "".join(
                "".join(escape_run(run)) if needs_escape else _quote_string(syntax, run)[1:-1]
                for needs_escape, run in runs
            )
            return syntax.escaped_literal.replace("{x}", body)


def format_exact_number(dialect: Dialect, value: float) -> str:
    """Return SQL that compares with a 64-bit float exactly as `value` does."""
    normalized_value = normalize_number(value)
    if isinstance(normalized_value, int):
        return str(normalized_value)
    if dialect.has_inexact_float_parser and may_parse_inexactly(value):
        return _format_as_arithmetic(value)
    return format_float(dialect, value)


def format_float(dialect: Dialect, value: float) -> str:
    return repr(value) if "e" in repr(value) else repr(value) + dialect.float_suffix


@lru_cache(maxsize=2**12)
def may_parse_inexactly(value: float) -> bool:
    """Return whether a parser that rounds twice, or computes in floats, can misread `value`."""
    significand, exponent = _decompose_decimal(value)
    error_in_ulps = abs(Fraction(repr(value)) - Fraction(value)) / Fraction(math.ulp(value))
    return abs(significand) > 2**53 or abs(exponent) > 22 or error_in_ulps > Fraction(255, 512)


def format_sql_value(dialect: Dialect, column: Column, value: Value | None) -> str:
    """Return a literal for `value` that is comparable with the operand of `column`."""
    match value:
        case None:
            return "NULL"
        case bool():
            return dialect.boolean_literals[value]
        case str():
            # In such a dialect, `as_text` appends the same sentinel to the operand.
            needs_sentinel = dialect.ignores_trailing_spaces and value.endswith(" ")
            return format_string(dialect, value + "\x01" if needs_sentinel else value)
        case _ if column.data_type == "date":
            return dialect.date_literal.replace("{x}", str(column.to_json_value(value)))
        case _:
            return format_exact_number(dialect, value)


def find_identifier_error(dialect: Dialect, name: str) -> str | None:
    """Return the reason why `name` cannot be an identifier in `dialect`, or None if it can."""
    if len(name.encode(errors="replace")) > dialect.max_identifier_bytes:
        return f"identifiers are limited to {dialect.max_identifier_bytes} bytes"
    line_breaks = "" if dialect.escaped_identifier else r"|[\r\n]"
    pattern = rf"{dialect.invalid_identifier_pattern}{line_breaks}|[\ud800-\udfff]|^$"
    match = re.search(pattern, name)
    return f"{match[0]!r} is not allowed at that position in an identifier" if match else None


def format_identifier(dialect: Dialect, name: str, quotes: str | None = None) -> str:
    """Return a quoted identifier for exactly `name`. `quotes` overrides the dialect's pair."""
    if error := find_identifier_error(dialect, name):
        raise Id3genError(
            f"{dialect.name} cannot use the name {name!r}: {error}. "
            "If it is an input, map it to a table column with --rename INPUT=COLUMN."
        )
    opening, closing = tuple(quotes or dialect.identifier_quotes)
    runs = _split_escape_runs(name, "\U0010ffff") if dialect.escaped_identifier else []
    if not any(needs_escape for needs_escape, _ in runs):
        return opening + name.replace(closing, closing * 2) + closing
    escape_format, unit = dialect.identifier_escape_format, dialect.string_syntax.escape_unit
    body = "".join(
        "".join(_escape_characters(escape_format, unit, run))
        if needs_escape
        else run.replace(closing, closing * 2)
        for needs_escape, run in runs
    )
    return dialect.escaped_identifier.replace("{x}", opening + body + closing)


def fold_identifier_case(dialect: Dialect, name: str) -> str:
    """Return the name under which the engine most likely stores the column or table `name`."""
    is_folded = dialect.folds_names_to_upper_case and _REGULAR_IDENTIFIER.fullmatch(name)
    return name.upper() if is_folded else name


def parse_identifier(dialect: Dialect, argument: str) -> str:
    """Return the name in a command-line `argument`, in which quotes prevent case folding."""
    if len(argument) > 2 and argument[0] + argument[-1] in ('""', "``", "[]"):
        return argument[1:-1].replace('""', '"')
    return fold_identifier_case(dialect, argument)


def parse_table_name(dialect: Dialect, table: str) -> list[str]:
    """Split `schema.table` into its names. A name that contains a dot must be quoted."""
    if not re.fullmatch(rf"(?:{_NAME_PART_PATTERN})(?:\.(?:{_NAME_PART_PATTERN}))*", table):
        raise Id3genError(
            f'{table!r} is not a valid table name. Write loans, risk.loans or risk."a.b".'
        )
    names = [parse_identifier(dialect, part) for part in re.findall(_NAME_PART_PATTERN, table)]
    return ".".join(names).split(".") if dialect.splits_quoted_table_names else names


def escape_comment(text: str) -> str:
    """Replace metacharacters, `;` and `?` in printable `text` with their full-width forms."""
    return re.sub(
        rf"{_METACHARACTER.pattern}|[;?]",
        lambda match: chr(ord(match[0]) + _FULL_WIDTH_OFFSET),
        text,
    )


def join_terms(terms: Sequence[str], operator: str, line_break: str = SOFT_BREAK) -> str:
    """Join `terms` with `operator`, in parenthesized groups if there are many.

    The groups are needed because engines limit the depth of an expression tree.
    """
    if len(terms) > _MAX_TERMS_PER_GROUP:
        groups = [
            f"({join_terms(terms[start : start + _MAX_TERMS_PER_GROUP], operator, line_break)})"
            for start in range(0, len(terms), _MAX_TERMS_PER_GROUP)
        ]
        return join_terms(groups, operator, line_break)
    return f"{line_break}{operator} ".join(terms)


def format_concatenation(dialect: Dialect, terms: Sequence[str]) -> str:
    if dialect.concatenation.isalpha():
        return f"{dialect.concatenation}({f',{CLAUSE_BREAK}'.join(terms)})"
    return join_terms(terms, dialect.concatenation, CLAUSE_BREAK)


def format_constant_rows(
    dialect: Dialect, column_names: Sequence[str], rows: Sequence[Sequence[str]]
) -> tuple[str, list[str], str]:
    """Return a query for `rows` of literals as its opening, one line per row, and its closing."""
    syntax = dialect.constant_rows_syntax
    lines = [syntax.row.replace("{x}", ", ".join(row)) for row in rows]
    if syntax.first_row:
        aliased_literals = ", ".join(
            f"{literal} AS {name}" for literal, name in zip(rows[0], column_names, strict=True)
        )
        lines[0] = syntax.first_row.replace("{x}", aliased_literals)
    aliased_columns = join_with_commas(
        f"{syntax.default_column_name.format(number)} AS {name}"
        for number, name in enumerate(column_names, 1)
    )
    return (
        syntax.opening.replace("{aliased_columns}", aliased_columns),
        [line + syntax.row_separator for line in lines[:-1]] + lines[-1:],
        syntax.closing.replace("{column_names}", join_with_commas(column_names)),
    )


def _split_escape_runs(text: str, max_character: str) -> list[tuple[bool, str]]:
    """Split `text` into runs of characters, each paired with whether it must be escaped.

    Metacharacters, unprintable characters and those above `max_character` must be escaped.
    """
    metacharacter_indexes = {match.start() for match in _METACHARACTER.finditer(text)}
    flagged_characters = (
        (
            index in metacharacter_indexes
            or character > max_character
            or not character.isprintable(),
            character,
        )
        for index, character in enumerate(text)
    )
    return [
        (needs_escape, "".join(character for _, character in run))
        for needs_escape, run in groupby(flagged_characters, itemgetter(0))
    ]


def _quote_string(syntax: StringLiteralSyntax, text: str) -> str:
    return syntax.literal_prefix + "'" + text.replace("'", syntax.escaped_quote) + "'"


def _escape_characters(escape_format: str, unit: EscapeUnit, text: str) -> list[str]:
    """Return one escape for each code point or code unit of `text`."""
    if unit == "code point":
        return [escape_format.format(ord(character)) for character in text]
    encoded, unit_size = (text.encode(), 1) if unit == "utf-8" else (text.encode("utf-16-be"), 2)
    return [
        escape_format.format(int.from_bytes(encoded[offset : offset + unit_size]))
        for offset in range(0, len(encoded), unit_size)
    ]


def _decompose_decimal(value: float) -> tuple[int, int]:
    """Return the integer significand and the base-10 exponent of `repr(value)`."""
    sign, digits, exponent = Decimal(repr(value)).as_tuple()
    return int("-" * sign + "".join(map(str, digits))), int(exponent)


def _format_as_arithmetic(value: float) -> str:
    """Format `value` as a product or quotient of numbers that every parser reads exactly."""
    significand, decimal_exponent = _decompose_decimal(value)
    if abs(significand) <= 2**53 and abs(decimal_exponent) <= 22:
        return f"({significand} {'/' if decimal_exponent < 0 else '*'} 1e{abs(decimal_exponent)})"
    mantissa, binary_exponent = math.frexp(value)
    # 2**62 is the largest power of two that fits a signed 64-bit integer.
    full_factor_count, remaining_exponent = divmod(abs(binary_exponent - 53), 62)
    factors = [2**62] * full_factor_count + [2**remaining_exponent]
    operator = " / " if binary_exponent < 53 else " * "
    return f"(1.0 * {operator.join(map(str, [int(mantissa * 2**53), *factors]))})"
