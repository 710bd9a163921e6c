"""Split the lines of an ARFF file into tokens, and parse its attribute declarations."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from id3gen.base.errors import Id3genError
from id3gen.tables.limits import MAX_COLUMNS, check_limit

type ArffType = Literal["numeric", "nominal", "string", "date", "relational"]
type TokenLine = tuple[int, list[str]]
"""A line number, and the tokens of that line."""

_TOKEN_PATTERN = re.compile(
    r"""[^\s,{}'"%][^\s,{}]*+|'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|%.*|[{}'"]"""
    r"|(?<![^,])(?=\s*+,)|(?<=,)(?=\s*+\Z)",
    re.ASCII,
)
"""Matches a word, a quoted text, a comment, a brace, an unclosed quote or an empty cell."""
_ESCAPE_PATTERN = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_ESCAPED_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}
_TYPES_BY_KEYWORD: dict[str, ArffType] = {
    **dict.fromkeys(["numeric", "real", "integer"], "numeric"),
    "{": "nominal",
    "string": "string",
    "date": "date",
    "relational": "relational",
}


class ArffAttribute(NamedTuple):
    name: str
    arff_type: ArffType
    parameters: list[str]
    """The values of a nominal attribute, or the format of a date."""


def split_tokens(line: str) -> list[str]:
    """Return the tokens of `line` before any comment. Commas and spaces both separate tokens."""
    tokens = _TOKEN_PATTERN.findall(line)
    return list(takewhile(lambda token: token[:1] != "%", tokens)) if "%" in line else tokens


def unquote_token(token: str) -> str:
    def decode_escape(match: re.Match[str]) -> str:
        if len(code := match[1]) == 1:
            return _ESCAPED_CHARACTERS.get(code, code)
        return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))

    is_quoted = token.startswith(("'", '"'))
    return _ESCAPE_PATTERN.sub(decode_escape, token[1:-1]) if is_quoted else token


def parse_attributes(lines: Iterator[TokenLine], source: str) -> list[ArffAttribute]:
    """Consume `lines` up to and including @data."""
    attributes: list[ArffAttribute] = []
    relation_depth = 0
    for line_number, tokens in lines:
        keyword, *arguments = list(filter(None, tokens)) or [""]
        match keyword.lower(), arguments:
            case "@data", _:
                return attributes
            case "@relation", _:
                pass
            case "@end", _ if relation_depth:
                relation_depth -= 1
            case "@attribute", [name, type_name, *parameters] if (
                arff_type := _TYPES_BY_KEYWORD.get(type_name.lower().partition("[")[0])
            ) and (arff_type != "nominal" or parameters[-1:] == ["}"]):
                values = list(map(unquote_token, parameters[: -1 if type_name == "{" else None]))
                if not relation_depth:
                    attributes.append(ArffAttribute(unquote_token(name), arff_type, values))
                    check_limit(source, len(attributes), "columns", MAX_COLUMNS)
                relation_depth += arff_type == "relational"
            case _:
                raise Id3genError(
                    f"{source}, line {line_number}: invalid ARFF header. Expected @relation, "
                    "@data, or @attribute with a name and numeric, string, date or {values}."
                )
    raise Id3genError(f"{source} is not a readable ARFF file: it has no @data line.")
