"""Regular expressions for notations, in the syntax that Python and every SQL engine share.

They have no repeat counts in braces, which a SQL literal would have to escape.
"""

import re
from typing import NamedTuple

DIGIT = "[0-9]"


class NotationElement(NamedTuple):
    """A field or a literal part of a date or a clock time. It matches lower-case text."""

    token: str
    """The field as the notation writes it, such as `YYYY`, or the literal text."""
    field: str
    """The name of the field, such as `year`. Empty for a literal."""
    pattern: str
    skip_pattern: str
    """A pattern without groups that has the same extent in text that the notation matches."""

    @staticmethod
    def from_literal(text: str) -> NotationElement:
        pattern = escape_literal(text.lower())
        return NotationElement(text, "", pattern, pattern)


def escape_literal(text: str) -> str:
    """Return a pattern for exactly `text`, with brackets in place of backslashes if possible."""
    return re.sub(
        r"[.$()*+?|{}]|([\[\]\\^])",
        lambda match: f"\\{match[0]}" if match[1] else f"[{match[0]}]",
        text,
    )


def join_patterns(elements: tuple[NotationElement, ...], names_groups: bool = False) -> str:
    """Return the pattern of `elements`. With `names_groups`, each field is a named group."""
    patterns = []
    for _, field, pattern, _ in elements:
        if field and names_groups:
            patterns.append(f"(?P<{field}>{pattern})")
        else:
            has_alternatives = "|" in re.sub(r"\([^()]*\)|\[[^\]]*\]", "", pattern)
            patterns.append(f"({pattern})" if has_alternatives else pattern)
    return "".join(patterns)
