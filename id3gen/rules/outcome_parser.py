"""Parse what follows THEN: a class, an action, both, or points."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

from lark import Token

from id3gen.rules.grammar import create_parse_error
from id3gen.rules.literal_parser import SourceLiteral
from id3gen.rules.ruleset import Label

_POINTS_KEYWORDS = ("POINTS", "POINT")
_CAPITALIZED_OUTCOME_PATTERN = re.compile(r"ACTION .+|(?P<points>[-+−]?[\d.]+ POINTS( FOR .+)?)")


@dataclass(frozen=True)
class ParsedOutcome:
    target: SourceLiteral | None = None
    label: SourceLiteral | None = None
    action: str | None = None
    points: tuple[tuple[SourceLiteral | None, int], ...] = ()
    """Each term's class after FOR, if any, and its points."""


def has_format_2_outcomes(
    antecedents: Sequence[Any], outcomes: Sequence[Any], classes: Container[Label]
) -> bool:
    """Return whether `outcomes` are actions or points, in a file that has no other sign of it.

    Format 1 reads `action needed` and `10 points` as classes. So the keywords must be in upper
    case, and in every outcome that has no `=`. Points after ELSE imply a first-match list.
    """
    phrases = [phrase.children for outcome in outcomes for phrase in outcome.children[2:]]
    if len(phrases) > len(outcomes) or any(map(_ends_in_quoted_argument, phrases)):
        return True
    has_keyword = False
    for antecedent, outcome, tokens in zip(antecedents, outcomes, phrases, strict=True):
        if outcome.children[0] is None:
            match = _CAPITALIZED_OUTCOME_PATTERN.fullmatch(" ".join(tokens))
            if not match or match[0] in classes:
                return False
            if match["points"] and antecedent.children[0].type == "ELSE":
                return False
            has_keyword = True
    return has_keyword


def _ends_in_quoted_argument(tokens: list[Token]) -> bool:
    return len(tokens) > 1 and tokens[-1].type == "STRING"


def parse_outcome(node: Any, source: str, is_format_2: bool) -> ParsedOutcome:
    target_node, _, *phrase_nodes = node.children
    outcome = ParsedOutcome(target_node and _parse_name(target_node.children, source))
    for index, phrase_node in enumerate(phrase_nodes):
        tokens = phrase_node.children
        allows_keywords = is_format_2 and len(tokens) > 1 and (index > 0 or target_node is None)
        words = [token.upper() for token in tokens] if allows_keywords else []
        if words[:1] == ["ACTION"] and outcome.action is None:
            outcome = replace(outcome, action=_parse_name(tokens[1:], source).text)
        elif words[:1] != ["ACTION"] and any(word in _POINTS_KEYWORDS for word in words):
            outcome = replace(outcome, points=(*outcome.points, _parse_points(tokens, source)))
        elif index == 0:
            outcome = replace(outcome, label=_parse_name(tokens, source))
        else:
            raise create_parse_error(
                source,
                tokens[0],
                "expected one action after the class, as in Class = bad, ACTION decline. "
                "Quote a class that has a comma.",
            )
        if outcome.points and (outcome.label or outcome.action is not None):
            message = "a rule that adds points gives no class or action. Write two rules."
            raise create_parse_error(source, tokens[0], message)
    return outcome


def _parse_name(tokens: list[Token], source: str) -> SourceLiteral:
    if _ends_in_quoted_argument(tokens):
        message = f"expected BECAUSE or the end of the line, but found {tokens[-1][:80]}"
        raise create_parse_error(source, tokens[-1], message)
    return SourceLiteral.from_tokens(tokens, source)


def _parse_points(tokens: list[Token], source: str) -> tuple[SourceLiteral | None, int]:
    literal = SourceLiteral.from_tokens(tokens[:1], source)
    number = replace(literal, text=literal.text.replace("−", "-")).parse_number()
    has_class = len(tokens) > 3 and tokens[2].upper() == "FOR"
    if (
        number is None
        or tokens[1].upper() not in _POINTS_KEYWORDS
        or (tokens[2:] and not has_class)
    ):
        raise literal.create_error(
            "expected points, as in -48 POINTS or 12 POINTS FOR bad. If this is a class, quote it."
        )
    if not number.is_integer():
        raise literal.create_error(
            f"points must be an integer, so that all outputs agree exactly. Round {literal.text}, "
            "or multiply all points and the SCORE line by 10."
        )
    return (_parse_name(tokens[3:], source) if has_class else None), int(number)
