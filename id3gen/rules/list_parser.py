"""Parse the LIST lines of rule text, and resolve the names that conditions refer to."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lark import Token

from id3gen.base.errors import suggest_names
from id3gen.rules.formatting import format_label, quote_text
from id3gen.rules.grammar import create_parse_error
from id3gen.rules.literal_parser import SourceLiteral, parse_literal_list
from id3gen.rules.named_lists import ListDefinition


class ParsedList(NamedTuple):
    name: Token
    literals: list[SourceLiteral]
    comments: list[str]


@dataclass
class ListTable:
    source: str
    lists: dict[str, ParsedList] = field(default_factory=dict)
    """By case-folded name."""

    def add_line(self, statement: Any) -> None:
        name, values_node = statement.children
        if format_label(str(name)) != name:
            message = f"expected a list name such as eu_members, but found {name[:80]!r}"
            raise create_parse_error(self.source, name, message)
        if other := self.lists.get(name.casefold()):
            message = f"line {other.name.line} already defines the list {name[:80]!r}."
            raise create_parse_error(self.source, name, message)
        literals = parse_literal_list(values_node, self.source)
        self.lists[name.casefold()] = ParsedList(name, literals, [])

    def resolve_list(self, name: Token) -> ParsedList:
        if name.casefold() not in self.lists:
            hint = suggest_names(name, (str(other.name) for other in self.lists.values()))
            remedy = hint or f"Add a LIST line, or for a value, write IN ({name[:80]})."
            message = f"there is no list {name[:80]!r}. {remedy}"
            raise create_parse_error(self.source, name, message)
        return self.lists[name.casefold()]

    def attach_comments(self, comments: list[Token]) -> list[Token]:
        """Give each list the comments on and directly above its line, and return the others."""
        remaining = {comment.line: comment for comment in comments}
        for parsed in self.lists.values():
            first_line = last_line = parsed.name.line or 0
            while (comment := remaining.get(first_line - 1)) and comment.column == 1:
                first_line -= 1
            tokens = (remaining.pop(line, None) for line in range(first_line, last_line + 1))
            parsed.comments.extend(map(strip_comment, filter(None, tokens)))
        return list(remaining.values())

    def build_definitions(self) -> tuple[ListDefinition, ...]:
        return tuple(
            ListDefinition(
                str(name),
                tuple(quote_text(item.text) if item.is_quoted else item.text for item in literals),
                tuple(comments),
            )
            for name, literals, comments in self.lists.values()
        )


def strip_comment(comment: Token) -> str:
    return comment[1:].removeprefix(" ").rstrip()
