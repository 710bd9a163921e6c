"""Read the tokens of a directive: a line such as SCORE, which the grammar leaves unstructured."""

from collections.abc import Callable
from dataclasses import dataclass

from lark import Token

from id3gen.base.errors import Id3genError
from id3gen.rules.grammar import create_parse_error
from id3gen.rules.literal_parser import SourceLiteral


@dataclass
class TokenCursor:
    source: str
    tokens: list[Token]
    """The first is the directive's keyword."""
    example: str
    """A valid line, for error messages."""
    index: int = 1

    @property
    def is_at_end(self) -> bool:
        return self.index >= len(self.tokens)

    def create_error(self, expected: str) -> Id3genError:
        token = self.tokens[min(self.index, len(self.tokens) - 1)]
        actual = "the end of the line" if self.is_at_end else repr(token[:80])
        message = f"expected {expected}, but found {actual}. Example: {self.example}"
        return create_parse_error(self.source, token, message)

    def matches(self, phrase: str, offset: int = 0) -> bool:
        """Return whether the words of `phrase`, in any case, start `offset` tokens ahead."""
        words, start = phrase.lower().split(), self.index + offset
        return [token.lower() for token in self.tokens[start : start + len(words)]] == words

    def accept(self, phrase: str) -> bool:
        """Consume `phrase` if it is next, and return whether it was."""
        is_match = self.matches(phrase)
        self.index += len(phrase.split()) if is_match else 0
        return is_match

    def expect(self, phrase: str) -> None:
        if not self.accept(phrase):
            raise self.create_error(f"'{phrase}'")

    def expect_end(self) -> None:
        if not self.is_at_end:
            raise self.create_error("the end of the line")

    def read_word(self, expected: str) -> SourceLiteral:
        """Consume one word or one quoted string."""
        if self.is_at_end or self.tokens[self.index].type not in ("WORD", "STRING"):
            raise self.create_error(expected)
        self.index += 1
        return SourceLiteral.from_tokens([self.tokens[self.index - 1]], self.source)

    def read_words(self, expected: str, *terminators: str) -> SourceLiteral:
        """Consume a quoted string, or words up to punctuation or one of `terminators`."""
        start = self.index
        if (literal := self.read_word(expected)).is_quoted:
            return literal
        while not self.is_at_end and self.tokens[self.index].type == "WORD":
            if any(map(self.matches, terminators)):
                break
            self.index += 1
        return SourceLiteral.from_tokens(self.tokens[start : self.index], self.source)

    def read_number(self) -> float:
        number = self.read_word("a number").parse_number()
        if number is None:
            self.index -= 1
            raise self.create_error("a number")
        return number

    def read_integer(self) -> int:
        number = self.read_number()
        if not number.is_integer():
            self.index -= 1
            raise self.create_error("an integer")
        return int(number)

    def read_list[T](self, read_item: Callable[[], T]) -> tuple[T, ...]:
        """Consume a comma-separated list in parentheses, which may be empty."""
        self.expect("(")
        items = [] if self.matches(")") else [read_item()]
        while self.accept(","):
            items.append(read_item())
        self.expect(")")
        return tuple(items)
