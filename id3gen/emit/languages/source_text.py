"""Convert users' text to string literals, comments and identifiers of C-like languages."""

import re
import unicodedata
from collections.abc import Callable

_MAX_NAME_LENGTH = 40
_SHORT_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
# Beside the characters that need an escape everywhere: a trigraph of C, and an HTML end tag.
# One character class comes first, because `re` then scans for it several times as fast.
_STRING_SYNTAX = re.compile(r"[^ !#-;=>@-\[\]-~](?:(?<![<?])|(?<=\?\?)|(?<=<)(?=[/!]))")
# A line continuation or Java's \u, a comment delimiter, a trigraph, and tools' directives.
_COMMENT_SYNTAX = re.compile(r"[^ -~]|[\\@]|(?<=\*)/|/(?=\*)|(?<=\?)\?|<(?=[/!])|\+(?=build)")


def escape_utf16(character: str) -> str:
    digits = character.encode("utf-16-be", "surrogatepass").hex(" ", 2)
    return "".join(f"\\u{unit}" for unit in digits.split())


def escape_bytes(character: str) -> str:
    """Use octal, because a hexadecimal escape of C would include a digit that follows it."""
    return "".join(f"\\{byte:03o}" for byte in character.encode(errors="surrogatepass"))


def escape_code_point(character: str) -> str:
    is_short = character < "\ud800" or "\ue000" <= character <= "\uffff"
    return f"\\u{ord(character):04x}" if is_short else escape_bytes(character)


def format_string(text: str, escape_character: Callable[[str], str], is_ascii_only: bool) -> str:
    def escape_match(match: re.Match[str]) -> str:
        character = match[0]
        if not is_ascii_only and not character.isascii() and character.isprintable():
            return character
        return _SHORT_ESCAPES.get(character) or escape_character(character)

    return f'"{_STRING_SYNTAX.sub(escape_match, text)}"'


def escape_comment(text: str, is_ascii_only: bool) -> str:
    def escape_match(match: re.Match[str]) -> str:
        character = match[0]
        if character.isascii() or not character.isprintable():
            return f"\\x{{{ord(character):x}}}"
        return escape_utf16(character) if is_ascii_only else character

    return _COMMENT_SYNTAX.sub(escape_match, text).rstrip()


def to_snake_case(text: str) -> str:
    """Return the ASCII words of `text`, without accents. The result can be empty."""
    ascii_text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", ascii_text).lower())
    return "_".join(words)[:_MAX_NAME_LENGTH].rstrip("_")


def to_pascal_case(name: str) -> str:
    return "".join(map(str.capitalize, name.split("_")))


def to_camel_case(name: str) -> str:
    first_word, _, other_words = name.partition("_")
    return first_word + to_pascal_case(other_words)


def allocate_name(stem: str, used_keys: set[str]) -> str:
    """Return `stem`, with a numeric suffix if some case style would confuse it with a used name."""
    name, suffix = stem, 1
    while (key := name.replace("_", "")) in used_keys:
        suffix += 1
        name = f"{stem}_{suffix}"
    used_keys.add(key)
    return name
