"""Format names, values and conditions in the syntax of the rule language."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from unicodedata import is_normalized

from id3gen.rules.columns import Column, normalize_number
from id3gen.rules.ruleset import Condition, Label, Rule, RuleSet
from id3gen.rules.value_sets import Categories, Interval, Ranges, Value, ValueSet

NO_CLASS = "no class"
MAX_INLINE_VALUE_COUNT = 20
"""A longer list is named in a rule file, and abbreviated in a message."""

type _ListFormatter = Callable[[Column, Sequence[Value]], str]

_ABBREVIATED_VALUE_COUNT = 5
_KEYWORDS = frozenset(
    "if then else always and or not in is between missing because true false".split()  # noqa: SIM905
)
_BARE_WORD_PATTERN = re.compile(r"[^\W\d][\w./-]*")
_BARE_NOTATION_PATTERN = re.compile(r"[\w./-]+|-?[0-9:.]+")


def quote_text(text: str) -> str:
    """Return `text` as a JSON string with unprintable characters and decomposed accents escaped."""
    quoted = "".join(
        char if char.isprintable() else json.dumps(char)[1:-1].replace("\x7f", r"\u007f")
        for char in json.dumps(text, ensure_ascii=False)
    )
    return quoted if is_normalized("NFC", quoted) else json.dumps(text)


def _is_bare_word(word: str) -> bool:
    """Return whether `word` can be written without quotes."""
    return (
        _BARE_WORD_PATTERN.fullmatch(word) is not None
        and is_normalized("NFC", word)
        and word.casefold() not in _KEYWORDS
    )


def format_name(name: str) -> str:
    return name if all(map(_is_bare_word, name.split(" "))) else quote_text(name)


def format_label(label: Label) -> str:
    if isinstance(label, str):
        return label if _is_bare_word(label) else quote_text(label)
    return json.dumps(label)


def format_number(number: float) -> str:
    return str(normalize_number(number))


def format_class(label: Label | None) -> str:
    return NO_CLASS if label is None else format_label(label)


def format_value(column: Column, value: Value) -> str:
    if text := column.format_in_notation(value):
        return text if _BARE_NOTATION_PATTERN.fullmatch(text) else quote_text(text)
    json_value = column.to_json_value(value)
    return str(json_value) if column.data_type == "date" else format_label(json_value)


def format_value_list(column: Column, values: Iterable[Value]) -> str:
    return "(" + ", ".join(format_value(column, value) for value in values) + ")"


def abbreviate_value_list(column: Column, values: Sequence[Value]) -> str:
    """Format `values` for display: `(M1, M2, M3, M4, M5, ... 570 more)`."""
    if len(values) <= MAX_INLINE_VALUE_COUNT:
        return format_value_list(column, values)
    texts = (format_value(column, value) for value in values[:_ABBREVIATED_VALUE_COUNT])
    return f"({', '.join(texts)}, ... {len(values) - _ABBREVIATED_VALUE_COUNT:,} more)"


def has_many_values(values: ValueSet) -> bool:
    """Return False if the text of `values` has no list above `MAX_INLINE_VALUE_COUNT`."""
    return (
        len(values.cuts if isinstance(values, Ranges) else values.members) > MAX_INLINE_VALUE_COUNT
    )


@lru_cache(maxsize=2**12)
def format_condition(column: Column, values: ValueSet) -> str:
    return format_condition_with(column, values, format_value_list)


@lru_cache(maxsize=2**12)
def abbreviate_condition(column: Column, values: ValueSet) -> str:
    return format_condition_with(column, values, abbreviate_value_list)


def format_condition_with(column: Column, values: ValueSet, format_list: _ListFormatter) -> str:
    """Format a condition, with the result of `format_list` after IN."""
    name = format_name(column.name)
    universal_set = ~(values - values)
    if values.with_missing(True) == universal_set:
        tautology = f"({name} IS NOT MISSING OR MISSING)"
        return tautology if values.missing else f"{name} IS NOT MISSING"
    if isinstance(values, Ranges):
        disjuncts = _format_ranges(column, values, format_list)
    else:
        disjuncts = _format_categories(column, values, format_list)
    if not disjuncts:
        contradiction = f"{name} IS MISSING AND {name} IS NOT MISSING"
        return f"{name} IS MISSING" if values.missing else contradiction
    if values.missing:
        disjuncts.append("MISSING")
    return disjuncts[0] if len(disjuncts) == 1 else "(" + " OR ".join(disjuncts) + ")"


def format_conditions(ruleset: RuleSet, conditions: Iterable[Condition]) -> list[str]:
    return [format_condition(ruleset.column[name], values) for name, values in conditions]


def describe_abstention(column: Column) -> str:
    """Return when `column` gives a row no class: `Job is missing or unseen`."""
    causes = {"missing": column.abstains_on_missing, "unseen": column.abstains_on_unseen}
    return f"{format_name(column.name)} is {' or '.join(filter(causes.get, causes))}"


def format_rule_counts(ruleset: RuleSet, rule: Rule) -> str:
    """Format the correct and total counts, then the other classes': `180 of 187, bad 7`."""
    assert rule.counts is not None
    counts = dict(zip(ruleset.classes, map(normalize_number, rule.counts), strict=True))
    correct_count = counts.pop(rule.label)
    row_count = normalize_number(round(sum(rule.counts), 6))
    other_classes = [f"{format_label(label)} {count}" for label, count in counts.items() if count]
    return ", ".join([f"{correct_count} of {row_count}", *other_classes])


def format_class_counts(ruleset: RuleSet, counts: Sequence[float]) -> str:
    """Format the total, then each count that is not 0: `773 rows: bad 429, good 344`."""
    total = format_number(round(sum(counts), 6))
    class_counts = ", ".join(
        f"{format_label(label)} {format_number(count)}"
        for label, count in zip(ruleset.classes, counts, strict=True)
        if count
    )
    return f"{total} {'row' if total == '1' else 'rows'}{class_counts and ': '}{class_counts}"


def format_points(ruleset: RuleSet, points: Sequence[int]) -> str:
    """Format a rule's points: `-48 POINTS`, or `+12 POINTS FOR bad, -3 POINTS FOR good`."""
    if not any(points):
        return "0 POINTS"
    if len(points) == 1:
        return f"{points[0]:+} POINTS"
    return ", ".join(
        f"{class_points:+} POINTS FOR {format_label(label)}"
        for label, class_points in zip(ruleset.classes, points, strict=True)
        if class_points
    )


def _format_membership(
    column: Column, values: Sequence[Value], negated: bool, format_list: _ListFormatter
) -> str:
    name = format_name(column.name)
    if len(values) == 1:
        return f"{name} {'!=' if negated else '='} {format_value(column, values[0])}"
    return f"{name} {'NOT IN' if negated else 'IN'} {format_list(column, values)}"


def _format_categories(
    column: Column, values: Categories, format_list: _ListFormatter
) -> list[str]:
    """Return the disjuncts for the non-missing part of `values`: at most one."""
    if not values.members:
        return []
    name = format_name(column.name)
    match column.find_level_bounds(values):
        case str(low), str(high):
            return [f"{format_label(low)} <= {name} <= {format_label(high)}"]
        case str(low), None:
            return [f"{name} >= {format_label(low)}"]
        case None, str(high):
            return [f"{name} <= {format_label(high)}"]
    members = column.sort_categories(values.members)
    return [_format_membership(column, members, values.negated, format_list)]


def _format_ranges(column: Column, values: Ranges, format_list: _ListFormatter) -> list[str]:
    """Return the disjuncts for the non-missing part of `values`: intervals, then points."""
    values = values.clamp_to_calendar() if column.data_type == "date" else values
    excluded = [_get_single_value(column, interval) for interval in (~values).iter_intervals()]
    if None not in excluded:
        excluded_points = [point for point in excluded if point is not None]
        return [_format_membership(column, excluded_points, True, format_list)]
    disjuncts, points = [], column.find_codes(values)
    for interval in column.exclude_codes(values).iter_intervals():
        if (point := _get_single_value(column, interval)) is not None:
            points.append(point)
        else:
            disjuncts.append(_format_interval(column, interval))
    if points:
        disjuncts.append(_format_membership(column, sorted(points), False, format_list))
    return disjuncts


def _get_single_value(column: Column, interval: Interval) -> float | None:
    """Return the only number or day in `interval`, or None if it contains more than one."""
    low, high = interval.low, interval.high
    is_single_day = column.data_type == "date" and low is not None and high == low + 1
    return low if is_single_day or interval.is_point else None


def _format_interval(column: Column, interval: Interval) -> str:
    low, high, low_included, high_included = interval
    text = format_name(column.name)
    if high is None:
        assert low is not None
        return f"{text} {'>=' if low_included else '>'} {format_value(column, low)}"
    if low is not None:
        text = f"{format_value(column, low)} {'<=' if low_included else '<'} {text}"
    return f"{text} {'<=' if high_included else '<'} {format_value(column, high)}"
