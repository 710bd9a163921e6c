"""The grammar of `.rules` text, and the messages for its syntax errors."""

from contextvars import ContextVar
from functools import cache
from typing import cast

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from id3gen.base.errors import Id3genError

_GRAMMAR = r"""
start: (_statement? _NEWLINE)*
_statement: format | fingerprint | target | positive | ordered | column | list | rule | directive

format: _FORMAT WORD
fingerprint: _FINGERPRINT WORD [_AS TRAINED]
target: _TARGET target_name [":" values]
positive: _POSITIVE value
ordered: ORDERED
column: _COLUMN name ":" DATA_TYPE ["(" values ")"] ("," clause)*
clause: MISSING _COUNTS _AS item                        -> missing_as
      | [MISSING _OR] _ANYTHING _ELSE _COUNTS _AS item  -> unseen_as
      | MISSING _GETS _NO _CLASS                        -> abstains_on_missing
      | [MISSING _OR] _ANYTHING _ELSE _GETS _NO _CLASS  -> abstains_on_unseen
      | STRING _MEANS (item | MISSING)                  -> spelling
      | _NULL _MARKERS _MEAN MISSING                    -> null_markers
      | _CODES "(" values ")"                           -> codes
      | _WRITTEN _AS _notation (_OR _notation)*         -> written_as
      | DIRECTION                                       -> monotone
_notation: STRING | NOTATION
list: _LIST WORD ":" "(" values ")"

// directives.py parses these lines. A production for each would slow every start-up.
directive: DIRECTIVE _tokens [counts]
_tokens: _tokens (WORD | STRING | SYMBOL) |

rule: [RULE_ID] antecedent outcome [_BECAUSE STRING] [counts]
antecedent: IF any_of _THEN | ELSE | ALWAYS
outcome: [result EQUALS] result ("," result)*
result: _result | _result STRING | STRING
_result: WORD | _result WORD
counts: "[" WORD _OF WORD ("," class_count)* "]"
      | "[" WORD WORD (":" class_count ("," class_count)*)? "]"  -> row_counts
class_count: (WORD | STRING) WORD

?any_of: all_of (_OR all_of)*
?all_of: term (_AND term)*
?term: "(" any_of ")"
     | name (EQUALS | COMPARE) value [COMPARE bound]  -> comparison
     | name _IS [NOT] (value | MISSING)               -> identity
     | name [NOT] _IN "(" values ")"                  -> membership
     | name [NOT] _IN WORD                            -> list_membership
     | name _BETWEEN bound _AND bound                 -> between
     | MISSING                                        -> bare_missing

values: item ("," item)*

RULE_ID.3: /\w[\w.-]*:/
EQUALS: /==?/
COMPARE: /<=|>=|<>|!=|[<>≤≥≠]/
STRING: /"(?:[^"\\\n]|\\.)*"|'(?:[^'\n]|'')*'|“[^”\n]*”|‘[^’\n]*’/
WORD: /[^\s#'‘<SEPARATORS>][^\s<SEPARATORS>]*/
CLOCK_TIME.1: /-?[0-9]+(?::[0-9][0-9]){1,2}(?:\.[0-9]+)?<END>/
GROUPED_NUMBER.1: /-?[$€£¥₹]?[0-9]{1,3}(?:,[0-9]{3})+(?:\.[0-9]+)?<END>/
DATA_TYPE.2: /(?:number|text|ordered|boolean|date)<END>/i
DIRECTION.2: /(?:increasing|decreasing)<END>/i
DIRECTIVE.2: /(?:trained|probabilities|reason|score|group|end|predict|action|baseline)<END>/i
SYMBOL.-1: /<=|>=|[(),:<>=!≤≥≠]/
NOTATION.-2: /[^\s#"“'‘,](?:\S*[^\s,])?/
COMMENT: /#[^\n]*/
LINE_CONTINUATION.4: /\n\s*+(?=(?:#[^\n]*+\s++){0,20}(?:and|or|then|because)<END>(?!:))/i
_NEWLINE: /\n\s*/
%ignore /[^\S\n]+/
%ignore COMMENT
%ignore LINE_CONTINUATION
"""
_SEPARATORS = r'()\[\],:<>=!≤≥≠"“'
# One character set with the non-ASCII separators would compile to a large table for each keyword.
_WORD_END = r'(?-i:(?=[\s()\[\],:<>=!"]|≤|≥|≠|“|\Z))'
# The same production under several names, so that each context reserves only the keywords that can
# follow it. `TARGET 1:10` is a target and a class, so a clock time is not valid everywhere.
_LITERAL_PRODUCTIONS = "".join(
    f"{name}: _{name} | {terminals}\n_{name}: WORD | _{name} WORD\n"
    for names, terminals in [
        (("name", "value", "bound"), "STRING | CLOCK_TIME | GROUPED_NUMBER"),
        (("item",), "STRING | CLOCK_TIME"),
        (("target_name",), "STRING"),
    ]
    for name in names
)
_KEYWORDS = """_FORMAT _FINGERPRINT _AS TRAINED _TARGET _POSITIVE ORDERED _COLUMN MISSING _COUNTS
    _ANYTHING _ELSE _MEANS _CODES _BECAUSE IF _THEN ELSE ALWAYS _OF _OR _AND _IS NOT _IN _BETWEEN
    _GETS _NO _CLASS _WRITTEN _LIST _NULL _MARKERS _MEAN"""

_TERMINAL_DESCRIPTIONS = {
    "WORD": "a name or value",
    "CLOCK_TIME": "a name or value",
    "GROUPED_NUMBER": "a name or value",
    "STRING": "quoted text",
    "NOTATION": "quoted text",
    "SYMBOL": "a comma",
    "RULE_ID": "a rule id such as R1:",
    "EQUALS": "=",
    "COMPARE": "a comparison such as <",
    "DATA_TYPE": "number, text, ordered, boolean or date",
    "DIRECTION": "increasing or decreasing",
    "_NEWLINE": "the end of the line",
    "LPAR": "(",
    "RPAR": ")",
    "LSQB": "[",
    "RSQB": "]",
    "COMMA": "a comma",
    "COLON": "a colon",
}
_collected_comments: ContextVar[list[Token]] = ContextVar("collected_comments")


def create_parse_error(source: str, token: Token, message: str) -> Id3genError:
    """Return an error that prefixes `message` with `source` and the line and column of `token`."""
    return Id3genError(f"{source}:{token.line}:{token.column}: {message}".rstrip())


def parse_statements(text: str, source: str) -> tuple[list[Tree[Token]], list[Token]]:
    """Return the statements and the comments of `text`, whose lines must end in a line feed."""
    comments: list[Token] = []
    _collected_comments.set(comments)
    try:
        return cast(list[Tree[Token]], _get_parser().parse(text).children), comments
    except UnexpectedToken as error:
        actual = "the end of the line" if error.token.type == "_NEWLINE" else repr(str(error.token))
        terminals = error.accepts or error.expected
        raise _convert_syntax_error(text, source, error, actual, terminals) from None
    except UnexpectedCharacters as error:
        is_quote = error.char in "\"'“‘"
        actual = "an unclosed quote" if is_quote else repr(error.char)
        raise _convert_syntax_error(text, source, error, actual, error.allowed) from None


def _convert_syntax_error(
    text: str, source: str, error: UnexpectedInput, actual: str, expected_terminals: set[str]
) -> Id3genError:
    """Return an error with the expected and `actual` input, and an excerpt with a caret."""
    line = "".join(char if char.isprintable() else " " for char in text.split("\n")[error.line - 1])
    location = f"{source}:{error.line}:{error.column}"
    if "IF" in expected_terminals:
        expected = "a rule that starts with IF or ELSE, or a header line such as COLUMN"
    else:
        descriptions = sorted(
            {_TERMINAL_DESCRIPTIONS.get(name, name.lstrip("_")) for name in expected_terminals}
        )
        expected = " or ".join(filter(None, [", ".join(descriptions[:-1]), descriptions[-1]]))
    start = max(0, error.column - 80)
    return Id3genError(
        f"{location}: expected {expected}, but found {actual[:80]}\n"
        f"    {line[start : start + 160]}\n    {' ' * (error.column - 1 - start)}^"
    )


def _collect_comment(comment: Token) -> Token:
    _collected_comments.get().append(comment)
    return comment


@cache
def _get_parser() -> Lark:
    keywords = "".join(f"{name}.2: /{name.lstrip('_')}<END>/i\n" for name in _KEYWORDS.split())
    grammar = _GRAMMAR + _LITERAL_PRODUCTIONS + keywords
    return Lark(
        grammar.replace("<END>", _WORD_END).replace("<SEPARATORS>", _SEPARATORS),
        parser="lalr",
        lexer_callbacks={"COMMENT": _collect_comment},
    )
