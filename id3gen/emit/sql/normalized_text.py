"""SQL that reads text as `TextMatcher` does, and a test for the text that SQL cannot normalize.

Where normalizing costs more than a membership test, a listed text is returned at once.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property

from id3gen.emit.code_layout import CLAUSE_BREAK, SOFT_BREAK
from id3gen.emit.sql.dialects import Dialect
from id3gen.emit.sql.expressions import TEXT_COLUMN, build_membership_test, format_case
from id3gen.emit.sql.literals import format_sql_value, format_string, join_terms
from id3gen.emit.sql.parsing_syntax import PARSING_SYNTAX
from id3gen.emit.sql.storage_syntax import get_storage_syntax
from id3gen.emit.sql.text_syntax import format_trim, get_text_syntax
from id3gen.emit.sql.unreadable_text import MAX_LISTED_TEXT_COUNT, UnreadableTexts
from id3gen.rules.stored_values import CategoryMatches, KnownTexts, match_all_stored_values
from id3gen.rules.text_matching import (
    BOOLEAN_WORDS,
    NO_BREAK_SPACES,
    NULL_SPELLINGS,
    NUMERAL_PATTERN,
    QUOTED_TEXT_PREFIX,
    ZERO_FRACTION_PATTERN,
    TextMatcher,
    normalize_text,
)
from id3gen.rules.value_sets import Categories

_MIN_EMPTIED_MARKER_COUNT = 4
"""Fewer null markers are listed in each condition, which takes less SQL."""


def replaces_null_text(dialect: Dialect) -> bool:
    """Return whether a text operand is empty instead of NULL, so conditions evaluate it once."""
    return dialect.name in ("sqlite", "postgres", "duckdb")


def has_numeric_codes(matches: CategoryMatches) -> bool:
    """If so, every stored number, even NaN, becomes its text without normalization."""
    return any(text[-1].isdigit() for texts in matches.values() for text in texts)


def _list_emptied_markers(known_texts: KnownTexts) -> list[str]:
    """Return the null markers that a text operand replaces with the empty string."""
    markers = [text for text in NULL_SPELLINGS if known_texts.get(text, text) is None]
    if len(markers) < _MIN_EMPTIED_MARKER_COUNT:
        return []
    return [] if has_numeric_codes(match_all_stored_values(known_texts).numbers) else markers


def build_text_domain(known_texts: KnownTexts) -> Categories | None:
    """Return `Operand.possible_values` for the operand of a `TextNormalizer`."""
    markers = frozenset(_list_emptied_markers(known_texts))
    return Categories(markers, negated=True, missing=True) if markers else None


class TextNormalizer:
    """Builds the SQL for one text input. Without a `text_sql` to compare, the column is cast."""

    def __init__(
        self, dialect: Dialect, source_sql: str, known_texts: KnownTexts, text_sql: str = ""
    ) -> None:
        self._dialect, self._syntax = dialect, get_text_syntax(dialect)
        self._matcher = TextMatcher(known_texts)
        self._unreadable = UnreadableTexts(self._matcher)
        self._markers = _list_emptied_markers(known_texts)
        self._known_texts = [text for text in known_texts if text not in self._markers]
        self._source_sql, self._has_known_type = source_sql, bool(text_sql)
        self._prefixed_sql = text_sql or self._syntax.as_prefixed_text.format(x=source_sql)
        self._text_sql = text_sql or dialect.conversions.as_text.format(x=source_sql)
        self._value_sql = source_sql if text_sql else self._text_sql
        self._characters_sql = self._syntax.as_characters.format(x=source_sql) or self._value_sql

    def build_operand(self, scalar_clauses: Sequence[tuple[str, str]] = ()) -> str:
        """Return the matched text. `scalar_clauses` convert stored booleans and numbers."""
        has_conversions = self._strips_zero_fraction or bool(self._matcher.categories_by_boolean)
        listed_texts = [text for text in self._known_texts if normalize_text(text) != text]
        text_sql, value_sql = self._text_sql, self._value_sql
        needs_cast = has_conversions or scalar_clauses or listed_texts
        if self._syntax.as_stored_text and not (needs_cast or self._has_known_type):
            value_sql = self._source_sql
            text_sql = self._syntax.as_stored_text.format(x=value_sql)
        if has_conversions or self._syntax.has_slow_trim or self._markers:
            listed_texts = self._select_listed_texts(listed_texts)
        clauses = [(self._test(text_sql, listed_texts), value_sql)] * bool(listed_texts)
        if get_storage_syntax(self._dialect).folds_type_tests:
            clauses = [*scalar_clauses, *clauses]
        else:
            clauses += scalar_clauses
        repeats_trim = self._strips_zero_fraction or (has_conversions and not self._has_known_type)
        if self._dialect.supports_correlated_from and repeats_trim:
            match_clauses, else_sql = self._build_match_clauses("trimmed")
            match_sql = format_case(match_clauses, self._replace_null(else_sql))
            match_sql = match_sql.replace(CLAUSE_BREAK, f"{CLAUSE_BREAK}  ")
            from_sql = f"FROM (SELECT {self._trimmed_sql} AS trimmed)"
            return format_case(clauses, f"(SELECT {match_sql}{CLAUSE_BREAK}  {from_sql})")
        match_clauses, else_sql = self._build_match_clauses(self._trimmed_sql)
        if self._dialect.name == "duckdb":  # Unlike COALESCE, it keeps the column's dictionary.
            return f"concat({format_case([*clauses, *match_clauses], else_sql)})"
        operand = format_case([*clauses, *match_clauses], self._replace_null(else_sql))
        # On MySQL, the explicit collation of a scalar's text would apply to the whole CASE.
        return self._syntax.as_comparable.format(x=operand) if scalar_clauses else operand

    def build_unreadable_test(self) -> str:
        """Return a test for text that only `TextMatcher` may match, or "" if there is none."""
        unreadable = self._unreadable
        if self._syntax.trim_unquotes and unreadable.are_read_as_unseen:
            return ""
        listed_texts = list(filter(unreadable.is_marked, self._known_texts))
        if unreadable.markers:  # Otherwise the test is for a prefix, which is cheap.
            listed_texts = self._select_listed_texts(listed_texts)
        terms = [self._test(self._text_sql, listed_texts, negated=True)] * bool(listed_texts)
        terms.append(self._build_marker_test(unreadable.markers))
        if resolved_texts := unreadable.resolved_texts:
            trimmed_sql = self._syntax.as_comparable.format(x=self._trimmed_sql)
            terms.append(self._test(trimmed_sql, resolved_texts, negated=True))
        return join_terms(terms, "AND")

    def _replace_null(self, text_sql: str) -> str:
        return f"COALESCE({text_sql}, '')" if replaces_null_text(self._dialect) else text_sql

    def _select_listed_texts(self, required_texts: Iterable[str]) -> list[str]:
        is_short = len(self._known_texts) <= MAX_LISTED_TEXT_COUNT
        return self._known_texts if is_short else list(required_texts)

    def _test(self, text_sql: str, texts: Sequence[str], negated: bool = False) -> str:
        return build_membership_test(self._dialect, TEXT_COLUMN, text_sql, texts, negated)

    @cached_property
    def _trimmed_sql(self) -> str:
        sql = format_trim(self._dialect, self._characters_sql)
        replacements = self._unreadable.compositions
        if any(" " in text for text in self._unreadable.normalized_texts):
            replacements = replacements | dict.fromkeys(NO_BREAK_SPACES, " ")
        for old_text, new_text in replacements.items():
            old_sql = format_string(self._dialect, old_text, ascii_only=True)
            sql = f"REPLACE({sql},{SOFT_BREAK}{old_sql}, {format_string(self._dialect, new_text)})"
        return sql

    @cached_property
    def _strips_zero_fraction(self) -> bool:
        return not self._matcher.categories_by_boolean and any(
            map(NUMERAL_PATTERN.fullmatch, self._matcher.categories)
        )

    def _build_match_clauses(self, trimmed_sql: str) -> tuple[list[tuple[str, str]], str]:
        """Return the WHEN clauses and the ELSE result that match `trimmed_sql` to a known text."""
        dialect, matcher = self._dialect, self._matcher
        as_comparable = self._syntax.as_comparable.format
        text_sql, clauses = as_comparable(x=trimmed_sql), []
        if self._markers:
            clauses.append((self._test(text_sql, self._markers), self._format_text("")))
        literals = {
            format_string(dialect, text, ascii_only=True): self._format_text(
                "" if known_text in self._markers else known_text
            )
            for text, known_text in self._unreadable.variants.items()
        }
        else_sql = text_sql
        if self._strips_zero_fraction:
            else_sql = as_comparable(x=self._syntax.without_zero_fraction.format(x=trimmed_sql))
            if texts := list(filter(ZERO_FRACTION_PATTERN.search, self._known_texts)):
                clauses.append((self._test(text_sql, texts), text_sql))
            spellings = matcher.known_texts.keys() - matcher.categories
            if texts := sorted(filter(NUMERAL_PATTERN.fullmatch, spellings)):
                clauses.append((self._test(else_sql, texts), text_sql))
        for boolean, category in matcher.categories_by_boolean.items():
            words = [word for word in BOOLEAN_WORDS if BOOLEAN_WORDS[word] == boolean]
            words = [*filter(str.isascii, words), f"{boolean:d}.0"]
            if texts := [
                text
                for text in self._known_texts
                if text.lower() in words and matcher.known_texts[text] != category
            ]:
                clauses.append((self._test(text_sql, texts), text_sql))
            lower_case_sql = as_comparable(x=f"LOWER({trimmed_sql})")
            clauses.append((self._test(lower_case_sql, words), self._format_text(category)))
        if literals:
            variant_clauses = (f"WHEN {text} THEN {result}" for text, result in literals.items())
            variant_sql = SOFT_BREAK.join([f"CASE {text_sql}", *variant_clauses])
            if clauses:
                clauses.insert(0, (f"{variant_sql} END IS NOT NULL", f"{variant_sql} END"))
            else:
                else_sql = f"{variant_sql}{SOFT_BREAK}ELSE {else_sql} END"
        return clauses, else_sql

    def _format_text(self, text: str) -> str:
        return format_sql_value(self._dialect, TEXT_COLUMN, text)

    def _build_marker_test(self, markers: Sequence[str]) -> str:
        """Return a test that the text starts with a quoted cell's prefix, or has a marker."""
        dialect, text_sql, style = self._dialect, self._characters_sql, self._syntax.pattern_style
        if self._syntax.as_prefixed_text and not markers:
            prefix = format_string(dialect, QUOTED_TEXT_PREFIX)
            return self._syntax.has_prefix.format(x=self._prefixed_sql, prefix=prefix)
        characters = "".join(marker for marker in markers if len(marker) == 1)
        patterns = [f"[{characters}]"] * bool(characters)
        patterns += [marker.replace(".", "[.]") for marker in markers if len(marker) > 1]
        if style == "regex":
            pattern = "|".join([f"^{QUOTED_TEXT_PREFIX}", *patterns])
            if dialect.name == "snowflake":  # Its patterns must match the whole text.
                return f"REGEXP_INSTR({text_sql}, {self._format_pattern(pattern)}) > 0"
            template = PARSING_SYNTAX[dialect.name].matches
            return template.format(x=text_sql, pattern=self._format_pattern(pattern))
        wildcard = "*" if style == "GLOB" else "%"
        patterns = [QUOTED_TEXT_PREFIX, *(wildcard + pattern for pattern in patterns)]
        tests = [
            f"{text_sql} {style} {self._format_pattern(pattern + wildcard)}" for pattern in patterns
        ]
        if dialect.name == "sqlite":  # TRIM cannot remove NUL.
            tests.append(f"instr({text_sql}, char(0))")
        return f"({join_terms(tests, 'OR')})"

    def _format_pattern(self, pattern: str) -> str:
        is_legible = not any(map(unicodedata.combining, pattern))
        is_legible &= unicodedata.is_normalized("NFC", pattern)
        return format_string(self._dialect, pattern, ascii_only=not is_legible)
