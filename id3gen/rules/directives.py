"""Parse and format the directives: the lines that format 2 adds, other than rules."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

lazy from lark import Token

from id3gen.rules.formatting import format_label, format_name, format_number, quote_text
from id3gen.rules.record_syntax import parse_distribution, parse_training_record
from id3gen.rules.ruleset import Cutoff, RuleSet
from id3gen.rules.score_scale import Calibration, ScoreScale
from id3gen.rules.training_record import Baseline, Distribution, TrainingRecord
lazy from id3gen.rules.grammar import create_parse_error
lazy from id3gen.rules.literal_parser import SourceLiteral
lazy from id3gen.rules.token_cursor import TokenCursor

# A dataclass evaluates its annotations but not their aliases, so formatting imports no parser.
type _Token = Token
type _Literal = SourceLiteral

_EXAMPLES = {
    "TRAINED": "TRAINED boost, rows 4454, options (max_conditions = 3), held-out rows (AUC 0.83)",
    "PROBABILITIES": "PROBABILITIES unsmoothed",
    "REASON": 'REASON Income: "Income too low"',
    "SCORE": "SCORE base 600 at odds 20, 20 points to double the odds",
    "GROUP": "GROUP Income",
    "END": "END GROUP",
    "PREDICT": "PREDICT bad IF SCORE < 514",
    "ACTION": "ACTION decline IF SCORE < 540",
    "BASELINE": "BASELINE COLUMN Income: cuts (100, 200), rows (40, 35, 20), missing 5",
}


@dataclass
class Directives:
    """The content of a file's directives. Class and column names are not resolved yet."""

    source: str
    keyword_tokens: dict[str, list[_Token]] = field(default_factory=dict)
    """By keyword in upper case, the first token of each such line."""
    training: TrainingRecord | None = None
    reason_texts: list[tuple[_Literal, str]] = field(default_factory=list)
    scale: ScoreScale = field(default_factory=ScoreScale)
    total_counts_node: Any = None
    group_name: str | None = None
    """The name of the GROUP that is open at the last line added."""
    predicted_class: _Literal | None = None
    class_cutoff: int | None = None
    class_offsets: list[tuple[_Literal, int]] = field(default_factory=list)
    cutoffs: list[Cutoff] = field(default_factory=list)
    baseline: Baseline = field(default_factory=Baseline)
    column_baselines: dict[str, Distribution] = field(default_factory=dict)

    def add_line(self, statement: Any) -> None:
        *tokens, counts_node = statement.children
        keyword = tokens[0].upper()
        occurrences = self.keyword_tokens.setdefault(keyword, [])
        if occurrences and keyword in ("TRAINED", "SCORE", "PREDICT"):
            message = f"line {occurrences[0].line} is already a {keyword} line."
            raise create_parse_error(self.source, tokens[0], message)
        occurrences.append(tokens[0])
        if any(token.upper() == "THEN" for token in tokens):
            message = "expected a rule that starts with IF, but found a line with only THEN."
            raise create_parse_error(self.source, tokens[0], message)
        if counts_node is not None and keyword != "SCORE":
            raise create_parse_error(self.source, tokens[0], f"{keyword} lines have no counts.")
        cursor = TokenCursor(self.source, tokens, _EXAMPLES[keyword])
        match keyword:
            case "TRAINED":
                self.training = parse_training_record(cursor)
            case "PROBABILITIES":
                cursor.expect("unsmoothed")
            case "REASON":
                name = cursor.read_words("a column name")
                cursor.expect(":")
                self.reason_texts.append((name, cursor.read_words("quoted text").text))
            case "SCORE":
                self.scale, self.total_counts_node = _parse_scale(cursor), counts_node
            case "GROUP":
                self.group_name = cursor.read_words("a group name").text
            case "END":
                cursor.expect("GROUP")
                if self.group_name is None:
                    message = "no GROUP is open here. Remove this line, or add a GROUP line above."
                    raise create_parse_error(self.source, tokens[0], message)
                self.group_name = None
            case "PREDICT":
                self._parse_prediction(cursor)
            case "ACTION":
                self.cutoffs.append(_parse_cutoff(cursor))
            case "BASELINE":
                self._parse_baseline(cursor)
        cursor.expect_end()

    def _parse_prediction(self, cursor: TokenCursor) -> None:
        if not cursor.accept("the highest score"):
            self.predicted_class = cursor.read_words("a class", "IF")
            cursor.expect("IF SCORE")
            self.class_cutoff = math.ceil(_parse_score_bound(cursor))
            return
        cursor.example = "PREDICT the highest score, plus 46 FOR bad"
        while cursor.accept(","):
            sign = -1 if cursor.accept("minus") else 1
            cursor.accept("plus")
            offset = sign * cursor.read_integer()
            cursor.expect("FOR")
            self.class_offsets.append((cursor.read_words("a class"), offset))

    def _parse_baseline(self, cursor: TokenCursor) -> None:
        if cursor.accept("SCORE"):
            self.baseline = replace(self.baseline, score=parse_distribution(cursor))
        elif cursor.accept("ACTION"):
            self.baseline = replace(self.baseline, actions=parse_distribution(cursor))
        else:
            cursor.expect("COLUMN")
            name = cursor.read_words("a column name").text
            self.column_baselines[name] = parse_distribution(cursor)


def _parse_scale(cursor: TokenCursor) -> ScoreScale:
    if cursor.accept("out of"):
        cursor.example = "SCORE out of 1000"
        scale = ScoreScale.from_total(cursor.read_integer())
    else:
        cursor.expect("base")
        scale = ScoreScale(cursor.read_integer())
        if cursor.accept("at odds"):
            scale = replace(scale, odds=cursor.read_number())
            cursor.accept(": 1")
    while cursor.accept(","):
        if scale.total is not None or cursor.matches("calibrated"):
            cursor.expect("calibrated to odds")
            is_list = cursor.matches("(")
            odds = cursor.read_list(cursor.read_number) if is_list else (cursor.read_number(),)
            cursor.expect("and")
            scale = replace(scale, calibration=Calibration(odds, cursor.read_number()))
            cursor.expect("points")
        else:
            scale = replace(scale, points_to_double=cursor.read_number())
            cursor.expect("points to double the odds")
    return scale


def _parse_score_bound(cursor: TokenCursor) -> float:
    """Return the exclusive upper bound that `< n` or `<= n` sets on an integer score."""
    if cursor.accept("<=") or cursor.accept("≤"):
        return math.floor(cursor.read_number()) + 1.0
    if not cursor.accept("<"):
        raise cursor.create_error("< or <= (start from the lowest scores)")
    return cursor.read_number()


def _parse_cutoff(cursor: TokenCursor) -> Cutoff:
    action = cursor.read_words("an action", "IF", "OTHERWISE").text
    if cursor.accept("OTHERWISE"):
        return Cutoff(action)
    if cursor.accept("IF SCORE"):
        return Cutoff(action, "score", _parse_score_bound(cursor))
    if not cursor.accept("IF PROBABILITY"):
        cursor.example += ". To test a column, write a rule: IF Age < 18 THEN ACTION decline"
        raise cursor.create_error("IF SCORE, IF PROBABILITY or OTHERWISE")
    cursor.example = "ACTION decline IF PROBABILITY >= 0.1"
    if not (cursor.accept(">=") or cursor.accept("≥")):
        raise cursor.create_error(">= (start from the highest probabilities)")
    literal = cursor.read_word("a probability")
    number = replace(literal, text=literal.text.removesuffix("%")).parse_number()
    if number is None:
        raise literal.create_error("expected a probability such as 0.1 or 10%")
    divisor = 100 if literal.text.endswith("%") else 1
    return Cutoff(action, "probability", float(Decimal(repr(number)) / divisor))


def format_scale(scale: ScoreScale) -> str:
    """Return the part of a SCORE line after the keyword, without the counts."""
    text = (
        f"base {scale.base} at odds {format_number(scale.odds)}, "
        f"{format_number(scale.points_to_double)} points to double the odds"
        if scale.total is None
        else f"out of {scale.total}"
    )
    if (calibration := scale.calibration) is None:
        return text
    odds = ", ".join(map(format_number, calibration.odds))
    odds = odds if len(calibration.odds) == 1 else f"({odds})"
    points_to_double = format_number(calibration.points_to_double)
    return f"{text}, calibrated to odds {odds} and {points_to_double} points"


def format_prediction(ruleset: RuleSet) -> str:
    """Return the part of a point model's PREDICT line after the keyword."""
    assert ruleset.points is not None
    if (cutoff := ruleset.points.class_cutoff) is not None:
        return f"{format_label(ruleset.classes[ruleset.positive_index])} IF SCORE < {cutoff}"
    offsets = (
        f", {'plus' if offset > 0 else 'minus'} {abs(offset)} FOR {format_label(label)}"
        for label, offset in zip(ruleset.classes, ruleset.points.class_offsets, strict=True)
        if offset
    )
    return "the highest score" + "".join(offsets)


def format_cutoff_test(cutoff: Cutoff) -> str:
    """Return the part of an ACTION line after the action."""
    if cutoff.measure is None:
        return "OTHERWISE"
    comparison = "SCORE <" if cutoff.measure == "score" else "PROBABILITY >="
    return f"IF {comparison} {format_number(cutoff.threshold)}"


def iter_reason_lines(ruleset: RuleSet) -> Iterator[str]:
    """Yield the part of each REASON line after the keyword."""
    return (f"{format_name(name)}: {quote_text(text)}" for name, text in ruleset.reason_texts)
