"""Parse a COLUMN line."""

from dataclasses import replace
from typing import Any

from lark import Token, Tree

from id3gen.rules.columns import Column
from id3gen.rules.input_format import parse_input_format
from id3gen.rules.literal_parser import SourceLiteral, parse_literal, parse_literal_list
from id3gen.rules.validation import find_column_error
from id3gen.rules.value_sets import Value


def parse_column(
    source: str, name: SourceLiteral, type_token: Any, category_list: Any, *clauses: Any
) -> Column:
    categories = tuple(literal.text for literal in parse_literal_list(category_list, source))
    if type_token.lower() == "ordered":
        column = Column(name.text, "text", categories, is_ordinal=True)
    else:
        column = Column(name.text, type_token.lower(), tuple(dict.fromkeys(categories)))
    spellings = []
    # The values in the other clauses may be in the notations of `written as`.
    for clause in sorted(clauses, key=lambda clause: clause.data != "written_as"):
        if clause.data == "spelling":
            spellings.append(_parse_spelling(source, column, *clause.children))
        elif clause.data != "null_markers":
            column = _apply_clause(source, column, clause)
    column = replace(column, spellings=tuple(spellings))
    if any(clause.data == "null_markers" for clause in clauses):
        column = column.add_null_markers()
    if message := find_column_error(column):
        raise name.create_error(message)
    return column


def _parse_spelling(
    source: str, column: Column, text_token: Token, value_node: Any
) -> tuple[str, Value | None]:
    is_missing = not isinstance(value_node, Tree)
    value = None if is_missing else parse_literal(value_node, source).parse_value(column)
    return parse_literal(text_token, source).text, value


def _apply_clause(source: str, column: Column, clause: Any) -> Column:
    """Return `column` updated with one `clause` of its COLUMN line."""

    def parse_value(node: Any) -> Any:
        return parse_literal(node, source).parse_value(column)

    match clause.data, clause.children:
        case "codes", [code_list]:
            codes = set(map(parse_value, code_list.children))
            return replace(column, codes=tuple(sorted(codes)))
        case "written_as", tokens:
            literals = [parse_literal(token, source) for token in tokens]
            notations = (*column.written_as, *(literal.text for literal in literals))
            try:
                parse_input_format(column.data_type, notations)
            except ValueError as error:
                raise literals[0].create_error(f"column {column.name!r}: {error}.") from None
            return replace(column, written_as=notations)
        case "monotone", [direction]:
            return replace(column, monotone=direction.lower())
        case "abstains_on_missing", _:
            return replace(column, abstains_on_missing=True)
        case "abstains_on_unseen", [missing_token]:
            on_missing = column.abstains_on_missing or missing_token is not None
            return replace(column, abstains_on_missing=on_missing, abstains_on_unseen=True)
    missing_token, value_node = clause.children
    if missing_token is not None:
        column = replace(column, missing_as=parse_value(value_node))
    if clause.data == "unseen_as":
        column = replace(column, unseen_as=parse_literal(value_node, source).text)
    return column
