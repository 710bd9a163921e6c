"""The expressions that read an input as `predict` does: normalized text, spellings, notations."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched

from id3gen.emit.standards.canonical_text import list_clusters, list_equivalent_forms
from id3gen.emit.standards.expressions import (
    Constant,
    Definition,
    Expression,
    Field,
    NameAllocator,
    Pattern,
    build_membership,
    call,
    choose_first,
    join_operands,
    to_constant,
)
from id3gen.rules.clock_notation import FIELD_SECONDS, ClockNotation
from id3gen.rules.columns import Column
from id3gen.rules.date_notation import MONTH_ABBREVIATIONS, DateNotation, expand_year
from id3gen.rules.notation_patterns import escape_literal
from id3gen.rules.number_notation import NumberNotation
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import list_known_texts
from id3gen.rules.text_matching import (
    BOOLEAN_WORDS,
    NO_BREAK_SPACES,
    NULL_SPELLINGS,
    NUMERAL_PATTERN,
    WHITESPACE,
    ZERO_FRACTION_PATTERN,
    TextMatcher,
    normalize_text,
)

type _Case = tuple[Expression, Expression]

_SPACE = f"[{WHITESPACE}]"
_PLAIN_NUMBER = NumberNotation("", "", "", ".")
_MAX_NESTED_REPLACEMENTS = 12
# The lower-case letters that `str.casefold` changes to a letter of `BOOLEAN_WORDS`.
_CASEFOLD_CLASSES = str.maketrans(
    {"s": "[s\u017f]", "о": "[о\u1c82]", "с": "[с\u1c83]", "т": "[т\u1c84\u1c85]"}
)


def accepts_text(column: Column) -> bool:
    return column.data_type == "text" or bool(column.spellings or column.written_as)


def build_reader(
    ruleset: RuleSet, column: Column, source: Field, allocate_name: NameAllocator
) -> list[Definition]:
    """Return definitions, of which the last is the value of the text in `source`.

    The spellings of a text column are left to the conditions, as is imputation.
    """
    definitions: list[Definition] = []

    def define(suffix: str, expression: Expression) -> Field:
        definitions.append(Definition(allocate_name(suffix), "text", expression))
        return Field(definitions[-1].name)

    cases: list[_Case] = [(call("isMissing", source), None)]
    default: Expression
    if column.data_type == "text":
        matcher = TextMatcher(list_known_texts(ruleset, column))
        text = define("trimmed", choose_first(cases, _unquote_text(source)))
        for replacements in batched(
            _iter_compositions(matcher), _MAX_NESTED_REPLACEMENTS, strict=False
        ):
            text = define("composed", choose_first(cases, _replace_all(text, replacements)))
        cases += _iter_category_cases(matcher, source, text)
        default = text
    else:
        text = define("trimmed", choose_first(cases, _strip_text(source)))
        cases += _iter_spelling_cases(column, source, text)
        cases += _iter_parsing_cases(column, text)
        default = call("reject", text)
    value = choose_first(cases, default)
    return [*definitions, Definition(allocate_name("value"), column.data_type, value)]


def _replace_all(text: Expression, replacements: Iterable[tuple[str, str]]) -> Expression:
    for pattern, replacement in replacements:
        text = call("replace", text, Pattern(pattern), replacement)
    return text


def _match_whole(text: Expression, pattern: str) -> Expression:
    return call("matches", text, Pattern(f"^({pattern})$"))


def _strip_text(text: Expression) -> Expression:
    return _replace_all(text, [(f"^{_SPACE}+|{_SPACE}+$", "")])


def _unquote_text(text: Field) -> Expression:
    is_quoted = call("matches", text, Pattern(f'^ "[\\s\\S]*"{_SPACE}*$'))
    unquoted = _replace_all(text, [(f'^ "|"{_SPACE}*$', ""), ('""', '"')])
    return _strip_text(call("if", is_quoted, unquoted, text))


def _iter_compositions(matcher: TextMatcher) -> Iterator[tuple[str, str]]:
    for cluster in list_clusters(map(normalize_text, matcher.known_texts)):
        if cluster[0] == " ":
            yield f"[{NO_BREAK_SPACES}]", " "
        if forms := list_equivalent_forms(cluster):
            yield "|".join(map(escape_literal, forms)), re.sub(r"[$\\]", r"\\\g<0>", cluster)


def _iter_category_cases(matcher: TextMatcher, source: Field, text: Field) -> Iterator[_Case]:
    """Yield the cases of `TextMatcher.match_text` whose result is not `text`."""
    known_texts = list(matcher.known_texts)
    if verbatim_texts := [known for known in known_texts if normalize_text(known) != known]:
        yield build_membership(source, verbatim_texts, False), source
    yield call("equal", text, ""), None
    for variant, category in matcher.categories_by_normalized_text.items():
        yield call("equal", text, variant), category
    numerals = sorted(filter(NUMERAL_PATTERN.fullmatch, matcher.categories))
    shadowing_texts = [
        known for known in known_texts if known and _could_be_rewritten(matcher, known)
    ]
    if shadowing_texts:
        yield build_membership(text, shadowing_texts, False), text
    if numerals:
        integer_text = _replace_all(text, [(ZERO_FRACTION_PATTERN.pattern, "$1")])
        yield build_membership(integer_text, numerals, False), integer_text
    for boolean, category in matcher.categories_by_boolean.items():
        yield _match_boolean_word(text, boolean), category


def _could_be_rewritten(matcher: TextMatcher, text: str) -> bool:
    is_spelling = matcher.known_texts[text] != text
    return bool(
        ZERO_FRACTION_PATTERN.match(text) or (is_spelling and matcher.categories_by_boolean)
    )


def _match_boolean_word(text: Field, boolean: bool) -> Expression:
    words = "|".join(word for word, value in BOOLEAN_WORDS.items() if value == boolean)
    pattern = re.sub("[01]", r"\g<0>([.]0+)?", words).translate(_CASEFOLD_CLASSES)
    return _match_whole(call("lowercase", text), pattern)


def _iter_spelling_cases(column: Column, source: Field, text: Field) -> Iterator[_Case]:
    spellings: dict[tuple[bool, Constant], list[str]] = {}
    for spelling, value in (dict.fromkeys(("", *NULL_SPELLINGS)) | dict(column.spellings)).items():
        is_stripped = spelling == spelling.strip(WHITESPACE)
        spellings.setdefault((is_stripped, to_constant(column, value)), []).append(spelling)
    for is_stripped, constant in sorted(spellings, key=lambda key: key[0]):
        texts = spellings[is_stripped, constant]
        yield build_membership(text if is_stripped else source, texts, False), constant


def _iter_parsing_cases(column: Column, text: Field) -> Iterator[_Case]:
    for notation in column.input_format.notations if column.input_format else ():
        match notation:
            case NumberNotation():
                yield _parse_number(notation, text)
            case DateNotation():
                yield _parse_date(notation, call("lowercase", text))
            case ClockNotation():
                yield _parse_clock(notation, call("lowercase", text))
    if column.data_type == "boolean":
        yield from ((_match_boolean_word(text, value), value) for value in (True, False))
    elif column.data_type == "date":
        yield _match_whole(text, "[0-9]{4}-[0-9]{2}-[0-9]{2}"), call("toDate", text)
    elif not column.written_as:
        yield _parse_number(_PLAIN_NUMBER, text)


def _parse_number(notation: NumberNotation, text: Field) -> _Case:
    replacements = [(escape_literal(old), new) for old, new in notation.replacements.items()]
    parts = [
        "-" * notation.is_negative,
        _replace_all(text, replacements),
        f"e{notation.exponent}" if notation.exponent else "",
    ]
    number_text = join_operands("concat", [part for part in parts if part != ""])
    return _match_whole(text, notation.pattern), call("toNumber", number_text)


def _number_groups(notation: DateNotation | ClockNotation) -> tuple[str, dict[str, str]]:
    """Return the anchored pattern without group names, and each field's backreference."""
    pattern = f"^{notation.build_pattern(names_groups=True)}$"
    references = {name: f"${index}" for name, index in re.compile(pattern).groupindex.items()}
    return re.sub(r"\(\?P<\w+>", "(", pattern), references


def _parse_date(notation: DateNotation, text: Expression) -> _Case:
    """Rewrite `text` as an ISO date."""
    pattern, fields = _number_groups(notation)
    year = fields.get("year") or f"y{fields['short_year']}"
    month = fields.get("month") or fields.get("month_name") or f"q{fields['quarter']}"
    replacements = [(pattern, f"{year}-{month}-{fields.get('day', '01')}")]
    if "short_year" in fields:
        years = [f"{expand_year(digits, notation.century_start):04}" for digits in range(100)]
        for century in sorted({year[:2] for year in years}):
            digits = "|".join(year[2:] for year in years if year[:2] == century)
            replacements.append((f"^y({digits})", f"{century}$1"))
    if "month_name" in fields:
        names = enumerate(MONTH_ABBREVIATIONS, 1)
        replacements += [(f"-{name}[a-z]*", f"-{number}") for number, name in names]
    if "quarter" in fields:
        replacements += [(f"q{quarter}", str(3 * quarter - 2)) for quarter in range(1, 5)]
    replacements += [("-([0-9])-", "-0$1-"), ("-([0-9])$", "-0$1")]
    return call("matches", text, Pattern(pattern)), call("toDate", _replace_all(text, replacements))


def _parse_clock(notation: ClockNotation, text: Expression) -> _Case:
    pattern, references = _number_groups(notation)
    fields = {name: _replace_all(text, [(pattern, group)]) for name, group in references.items()}
    seconds: Expression = 0
    for name, unit_seconds in FIELD_SECONDS.items():
        if name in fields:
            seconds = call("+", seconds, call("*", call("toNumber", fields[name]), unit_seconds))
    if "meridiem" in fields:
        afternoon = call("if", call("equal", fields["meridiem"], "pm"), 43_200, 0)
        twelfth_hour = call("if", call("equal", fields["hours"], "12"), 43_200, 0)
        seconds = call("+", seconds, call("-", afternoon, twelfth_hour))
    if "sign" in fields:
        seconds = call("*", seconds, call("if", call("equal", fields["sign"], "-"), -1, 1))
    return call("matches", text, Pattern(pattern)), seconds
