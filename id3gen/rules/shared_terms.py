"""Parse each distinct term of the IF clauses once. The rules of a tree repeat most of them."""

import re
from functools import cache
from typing import Any

from lark import Token, Tree

from id3gen.rules.grammar import parse_statements

_RULE_LINE_PATTERN = re.compile(r"(\w+: +)IF (.+?) THEN( +[^\s#].*)")
_STRING = r'"(?:[^"\\]|\\.)*+"'
_CHARACTER = r"""[^()"'‘“#]"""
_INNER_GROUP = rf"\((?:{_CHARACTER}|{_STRING})*+\)"
_GROUP = rf"\((?:{_CHARACTER}|{_STRING}|{_INNER_GROUP})*+\)"
# Text that closes its quotes and parentheses, and has no keyword that could extend or end a term.
_TERM_PATTERN = re.compile(
    rf"(?:(?!\b(?:and|or|then|between)\b){_CHARACTER}|{_STRING}|{_GROUP})++", re.IGNORECASE
)


def parse_with_shared_terms(text: str, source: str) -> tuple[list[Tree[Token]], list[Token]]:
    """Return what `parse_statements` does, but with wrong positions in the terms' tokens."""
    is_single_term = cache(_TERM_PATTERN.fullmatch)
    lines, terms_by_line = text.split("\n"), dict[int | None, list[str]]()
    for index, line in enumerate(lines):
        if (match := _RULE_LINE_PATTERN.fullmatch(line)) and all(
            map(is_single_term, terms := match[2].split(" AND "))
        ):
            lines[index], terms_by_line[index + 1] = f"{match[1]}ALWAYS{match[3]}", terms
    statements, comments = parse_statements("\n".join(lines), source)
    nodes = _parse_terms([term for terms in terms_by_line.values() for term in terms], source)
    antecedent: Any
    for antecedent in (item.children[1] for item in statements if item.data == "rule"):
        keyword = antecedent.children[0]
        if children := [nodes[term] for term in terms_by_line.get(keyword.line, ())]:
            expression = Tree("all_of", children) if len(children) > 1 else children[0]
            antecedent.children = [keyword.update("IF", "IF"), expression]
    return statements, comments


def _parse_terms(terms: list[str], source: str) -> dict[str, Any]:
    terms = list(dict.fromkeys(terms))
    text = "".join(f"IF {term} THEN x\n" for term in terms)
    rules: list[Any] = parse_statements(text, source)[0]
    return {term: rule.children[1].children[1] for term, rule in zip(terms, rules, strict=True)}
