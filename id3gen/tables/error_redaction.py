"""Keep identifying cell values out of the error messages of an engine.

Engines do not escape the values that they print, so a message cannot be parsed. Every span that
may be a value is tested instead.
"""

import re
from collections.abc import Iterator

from id3gen.rules.text_matching import normalize_text
from id3gen.tables.options import ReadOptions
from id3gen.tables.value_forms import is_identifying_text

REDACTED_TEXT = "(not shown)"
_OPENING_PATTERN = re.compile(r"""(?<!\w)["'`(]""")
_DELIMITER_PATTERNS = {
    "(": re.compile(r"(?P<opening>\()|\)"),
    **{mark: re.compile(rf"(?P<opening>(?<=[\s(]){mark}\b)|{mark}(?!\w)") for mark in "\"'`"},
}
_UNQUOTED_VALUE_PATTERNS = (
    re.compile(r"(?=\S)(?:[^:\n]|:(?=\S))+"),  # A line, or its part before or after a colon.
    re.compile(r"(?=\S)[^,()\n]+"),  # An item of a list.
    re.compile(r"[\w.:+-]*[\d@][\w.:@+-]*(?<![.:])"),  # A word that cannot be prose.
)


def redact_identifying_values(message: str, options: ReadOptions) -> str:
    def is_identifying(text: str) -> bool:
        # The `repr` of a message has a backslash before the closing quote.
        text = normalize_text(text.removesuffix("\\"))
        # Only its column could show that a long integer is not a phone or card number.
        return bool(re.fullmatch(r"\d{9,}", text)) or is_identifying_text(text, options)

    parts, offset = [], 0
    for opening in _OPENING_PATTERN.finditer(message):
        for stop in _iter_closing_offsets(opening):
            if stop >= offset and is_identifying(message[opening.end() : stop]):
                if opening.start() >= offset:
                    parts += [message[offset : opening.start()], REDACTED_TEXT]
                offset = stop + 1
    message = "".join(parts) + message[offset:]
    for pattern in _UNQUOTED_VALUE_PATTERNS:
        message = pattern.sub(
            lambda match: REDACTED_TEXT if is_identifying(match[0]) else match[0], message
        )
    return message


def _iter_closing_offsets(opening: re.Match[str]) -> Iterator[int]:
    """Yield each offset at which the value after the delimiter `opening` may end."""
    depth = 1
    for match in _DELIMITER_PATTERNS[opening[0]].finditer(opening.string, opening.end()):
        if not match["opening"]:
            depth -= 1
            yield match.start()
            if depth == 0 and opening[0] == "(":
                return
        elif depth > 0:
            depth += 1
        else:
            return
    if depth > 0:
        yield len(opening.string)
