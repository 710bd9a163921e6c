"""SQL that reads a text input from a column of unknown type, which may store booleans or numbers.

A stored value's key is its text in `StoredValueMatches`: `true`, `false` or a decimal.
"""

from collections.abc import Sequence

from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import (
    format_case,
    format_membership,
)
from id3gen.emit.sql.literals import format_concatenation, format_string, join_terms
from id3gen.emit.sql.normalized_text import TextNormalizer, has_numeric_codes
from id3gen.emit.sql.storage_syntax import build_text_type_test, fill_template, get_storage_syntax
from id3gen.emit.sql.unreadable_text import UnreadableTexts
from id3gen.rules.stored_values import (
    CategoryMatches,
    KnownTexts,
    match_all_stored_values,
)
from id3gen.rules.text_matching import TextMatcher

_BIT_TEXT_BY_KEY = {"true": "\x01", "false": "\x00"}


def build_text_operand(dialect: Dialect, source_sql: str, known_texts: KnownTexts) -> str:
    """Return SQL for the column as one of `known_texts`, or else as its own text."""
    matches = _match_keys(dialect, known_texts)
    has_fractions = any("." in key for key in matches)
    type_test = _build_scalar_type_test(dialect, source_sql)
    scalar_clauses = [
        (join_terms([type_test, test], "AND"), result)
        for test, result in _build_scalar_clauses(dialect, source_sql, matches, has_fractions)
    ]
    if has_numeric_codes(matches):
        scalar_clauses.append((type_test, _build_key_text(dialect, source_sql, has_fractions)))
    return TextNormalizer(dialect, source_sql, known_texts).build_operand(scalar_clauses)


def build_unreadable_text_test(dialect: Dialect, source_sql: str, known_texts: KnownTexts) -> str:
    """Return a test for text that SQL cannot normalize, and for ambiguous booleans and numbers."""
    normalizer = TextNormalizer(dialect, source_sql, known_texts)
    type_test, text_test = (
        _build_scalar_type_test(dialect, source_sql),
        normalizer.build_unreadable_test(),
    )
    if TextMatcher(known_texts).categories_by_boolean:  # The decimal 1.00 is readable.
        has_scalar_test = get_storage_syntax(dialect).has_scalar_type
        is_text = (
            f"NOT ({type_test})" if has_scalar_test else build_text_type_test(dialect, source_sql)
        )
        text_test = join_terms([text_test, is_text], "AND")
    if not (keys := _list_ambiguous_keys(dialect, known_texts)):
        return text_test
    key_test = build_scalar_test(dialect, source_sql, keys, any("." in key for key in keys))
    tests = [*filter(None, [text_test]), join_terms([type_test, key_test], "AND")]
    return f"({join_terms(tests, 'OR')})"


def reads_unreadable_as_unseen(dialect: Dialect, known_texts: KnownTexts) -> bool:
    """Return whether every unreadable value is text whose operand is an unseen category."""
    unreadable = UnreadableTexts(TextMatcher(known_texts))
    return unreadable.are_read_as_unseen and not _list_ambiguous_keys(dialect, known_texts)


def build_scalar_test(
    dialect: Dialect, source_sql: str, keys: Sequence[str], has_fractions: bool = False
) -> str:
    """Return a test that a stored boolean or number has one of `keys`."""
    syntax = get_storage_syntax(dialect)
    if syntax.has_dynamic_types:
        return format_membership(dialect, f"+{source_sql}", keys)
    if syntax.has_binary_bits:
        keys = [_BIT_TEXT_BY_KEY.get(key, key) for key in keys]
    literals = [format_string(dialect, key) for key in keys]
    return format_membership(dialect, _build_key_text(dialect, source_sql, has_fractions), literals)


def _match_keys(dialect: Dialect, known_texts: KnownTexts) -> CategoryMatches:
    booleans, numbers = match_all_stored_values(known_texts)
    return numbers if get_storage_syntax(dialect).has_dynamic_types else booleans | numbers


def _list_ambiguous_keys(dialect: Dialect, known_texts: KnownTexts) -> list[str]:
    return [key for key, texts in _match_keys(dialect, known_texts).items() if len(texts) > 1]


def _build_scalar_clauses(
    dialect: Dialect, source_sql: str, matches: CategoryMatches, has_fractions: bool
) -> list[tuple[str, str]]:
    """Return the WHEN clauses for the keys that differ from their text.

    Codes with the same zero padding share a clause, because there may be thousands.
    """
    key_sql = _build_key_text(dialect, source_sql, has_fractions)
    has_binary_bits = get_storage_syntax(dialect).has_binary_bits
    keys_by_result: dict[str, list[str]] = {}
    for key, (text, *other_texts) in matches.items():
        if other_texts or (key == text and not (has_binary_bits and key in _BIT_TEXT_BY_KEY)):
            continue
        prefix, infix, suffix = text.rpartition(key)
        result_sql = format_string(dialect, text)
        if infix and key not in _BIT_TEXT_BY_KEY:
            terms = [prefix and format_string(dialect, prefix), key_sql]
            terms.append(suffix and format_string(dialect, suffix))
            result_sql = format_concatenation(dialect, list(filter(None, terms)))
        keys_by_result.setdefault(result_sql, []).append(key)
    return [
        (
            build_scalar_test(dialect, source_sql, keys, has_fractions),
            result_sql if len(keys) > 1 else format_string(dialect, matches[keys[0]][0]),
        )
        for result_sql, keys in keys_by_result.items()
    ]


def _build_key_text(dialect: Dialect, source_sql: str, has_fractions: bool) -> str:
    """Return SQL for a stored value's key. A fraction's key is exact only with `has_fractions`."""
    syntax = get_storage_syntax(dialect)
    key_sql = fill_template(
        dialect, syntax.scalar_text, source_sql
    ) or dialect.conversions.as_text.format(x=dialect.conversions.as_digits.format(x=source_sql))
    if not has_fractions or not syntax.trimmed_zeros:
        return key_sql
    trimmed_sql = syntax.trimmed_zeros.format(x=key_sql)
    return format_case([(f"POSITION('.' IN {key_sql}) > 0", trimmed_sql)], key_sql)


def _build_scalar_type_test(dialect: Dialect, source_sql: str) -> str:
    template = get_storage_syntax(dialect).has_scalar_type.format(x=source_sql)
    return template or f"NOT ({build_text_type_test(dialect, source_sql)})"
