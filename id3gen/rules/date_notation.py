"""The notation of a date, month or quarter, such as `DD.MM.YYYY`, `MMM-YYYY` or `YYYY-Qq`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from id3gen.rules.notation_patterns import DIGIT, NotationElement, join_patterns

DEFAULT_CENTURY_START = 1950
"""The earliest year that a two-digit year stands for."""
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTH_ABBREVIATIONS = tuple(name[:3] for name in MONTH_NAMES)
WEEKDAY_ABBREVIATIONS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
OFFSET_SUFFIX = " with offset"
SERIAL_NUMBER_NOTATION = "serial number"
SERIAL_NUMBER_EPOCH = date(1899, 12, 30)

_TIME_OF_DAY_PATTERN = (
    f"(([t:]|,? +){DIGIT}{DIGIT}?:{DIGIT}{DIGIT}[0-9.,:]* ?([ap]m)? ?(z|utc|gmt|[-+]00:?0?0?)?)?"
)
"""It has no offset from UTC, which could change the day."""
_OFFSET_TIME_ELEMENTS = tuple(
    NotationElement(token, field, pattern, pattern)
    for token, field, pattern in [
        (" ", "", "[t:, ]+"),
        ("23", "hour", f"{DIGIT}{DIGIT}?"),
        (":", "", ":"),
        ("30", "minute", DIGIT * 2),
        (" ", "", "[0-9.,:]* ?"),
        ("", "half", "[ap]?"),
        ("", "", "m? ?"),
        ("-", "offset_sign", "[-+]"),
        ("05", "offset_hour", DIGIT * 2),
        (":", "", ":?"),
        ("00", "offset_minute", f"{DIGIT}?{DIGIT}?"),
    ]
)
"""A time of day with an offset from UTC. The tokens are an example that changes the day."""
_MONTH_NAME_FIELD = ("month_name", f"({'|'.join(MONTH_ABBREVIATIONS)})[a-z]*", "[a-z]+")
_FIELDS = {
    "YYYY": ("year", DIGIT * 4, DIGIT * 4),
    "YY": ("short_year", DIGIT * 2, DIGIT * 2),
    "MMMM": _MONTH_NAME_FIELD,
    "MMM": _MONTH_NAME_FIELD,
    "MM": ("month", "0?[1-9]|1[0-2]", f"{DIGIT}+"),
    "DDD": ("weekday", f"({'|'.join(WEEKDAY_ABBREVIATIONS)})[a-z]*", "[a-z]+"),
    "DD": ("day", f"0?[1-9]|[12]{DIGIT}|3[01]", f"{DIGIT}+"),
    "th": ("ordinal", "st|nd|rd|th", "[a-z][a-z]"),
    "q": ("quarter", "[1-4]", DIGIT),
}
_NUMERIC_TOKENS = ("YYYY", "YY", "MM", "DD", "q")
_TOKEN_PATTERN = re.compile(
    rf"{'|'.join(_FIELDS)}|Q|\[[A-Za-z]+\]|[^A-Za-z0-9\[\]:\0-\x1f\ud800-\udfff]"
)
_FIELD_ROLES = {"short_year": "year", "month_name": "month"}
_VALID_ROLES = (["day", "month", "year"], ["month", "year"], ["quarter", "year"])
_MAX_NOTATION_LENGTH = 60
# From 3000, in 1908, since a smaller number is more likely a year, to 79999, in 2119.
_SERIAL_NUMBER_ELEMENT = NotationElement(
    SERIAL_NUMBER_NOTATION, "serial", f"([3-9]|[1-7]{DIGIT}){DIGIT * 3}", f"{DIGIT}+"
)


@dataclass(frozen=True)
class DateNotation:
    elements: tuple[NotationElement, ...]
    century_start: int = DEFAULT_CENTURY_START
    has_offset: bool = False
    """Whether a time with an offset from UTC follows the date, so that the day is that in UTC."""

    @property
    def text_elements(self) -> tuple[NotationElement, ...]:
        """`elements`, which are those of the date, and those of the time if it has an offset."""
        return self.elements + _OFFSET_TIME_ELEMENTS * self.has_offset

    @cached_property
    def fields(self) -> list[str]:
        return [element.field for element in self.text_elements if element.field]

    @property
    def period_months(self) -> int:
        """The number of months that one value spans, or 0 if it is a day."""
        if "quarter" in self.fields:
            return 3
        return 0 if {"day", "serial"} & set(self.fields) else 1

    @property
    def is_all_digits(self) -> bool:
        """Whether a table may store the values as numbers, as it does 20240131."""
        return all(
            element.token in (*_NUMERIC_TOKENS, SERIAL_NUMBER_NOTATION) for element in self.elements
        )

    @property
    def date_order(self) -> str | None:
        """The value of --date-order that the notation implies for a date such as 01/02/03."""
        orders = {"day month": "dmy", "month day": "mdy", "short_year month": "ymd"}
        order = orders.get(" ".join(self.fields[:2])) if not self.period_months else None
        # A dot-separated date has the day first even in a table that writes 12/31/2024.
        return None if self.elements[1:2] == (_DOT,) and order != "ymd" else order

    def build_pattern(self, names_groups: bool = False) -> str:
        """Return the unanchored pattern of the lower-case text. A time of day may follow a day."""
        pattern = join_patterns(self.text_elements, names_groups)
        if self.has_offset:
            return pattern
        if "serial" in self.fields:
            return f"{pattern}([.]{DIGIT}+)?"
        if self.is_all_digits:
            return f"{pattern}([.]0+)?"
        return pattern if self.period_months else pattern + _TIME_OF_DAY_PATTERN

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(self.build_pattern(names_groups=True))

    def parse_text(self, text: str) -> date | None:
        """Return the day or the first day of the period, or None if `text` does not fit."""
        if not (match := self._regex.fullmatch(text.lower())):
            return None
        fields = match.groupdict()
        if "serial" in fields:
            return SERIAL_NUMBER_EPOCH + timedelta(int(fields["serial"]))
        if "year" in fields:
            year = int(fields["year"])
        else:
            year = expand_year(int(fields["short_year"]), self.century_start)
        if "month_name" in fields:
            month = MONTH_ABBREVIATIONS.index(fields["month_name"][:3]) + 1
        else:
            month = int(fields["month"]) if "month" in fields else 3 * int(fields["quarter"]) - 2
        try:
            return date(year, month, int(fields.get("day", 1))) + _compute_utc_shift(fields)
        except ValueError, OverflowError:
            return None

    def format_date(self, day: date) -> str:
        """Return the text of `day`, which omits whatever the notation cannot express."""
        month_name = MONTH_NAMES[day.month - 1].title()
        is_low_ordinal = day.day % 10 in (1, 2, 3) and day.day // 10 != 1
        texts = {
            "YYYY": f"{day.year:04}",
            "YY": f"{day.year % 100:02}",
            "MMMM": month_name,
            "MMM": month_name[:3],
            "MM": f"{day.month:02}",
            "DDD": WEEKDAY_ABBREVIATIONS[day.weekday()].title(),
            "DD": f"{day.day:02}",
            "th": ("st", "nd", "rd")[day.day % 10 - 1] if is_low_ordinal else "th",
            "q": str((day.month + 2) // 3),
            SERIAL_NUMBER_NOTATION: str((day - SERIAL_NUMBER_EPOCH).days),
        }
        return "".join(
            texts.get(token, token) if field else token for token, field, _, _ in self.text_elements
        )


_DOT = NotationElement.from_literal(".")


def _compute_utc_shift(fields: Mapping[str, str]) -> timedelta:
    """Return the days from the date as written to the date in UTC."""
    if "offset_sign" not in fields:
        return timedelta()
    hour = int(fields["hour"])
    if fields["half"]:
        hour = hour % 12 + 12 * (fields["half"] == "p")
    offset = 60 * int(fields["offset_hour"]) + int(fields["offset_minute"] or 0)
    minutes = 60 * hour + int(fields["minute"]) - int(f"{fields['offset_sign']}{offset}")
    return timedelta(minutes // (24 * 60))


def expand_year(short_year: int, century_start: int) -> int:
    """Return the first year from `century_start` that ends in the two digits `short_year`."""
    return century_start + (short_year - century_start) % 100


def parse_date_notation(text: str) -> DateNotation | None:
    """Return None if `text` is not the notation of a date."""
    if text == SERIAL_NUMBER_NOTATION:
        return DateNotation((_SERIAL_NUMBER_ELEMENT,))
    layout, has_century, century_text = text.partition(" from ")
    has_offset, layout = layout.endswith(OFFSET_SUFFIX), layout.removesuffix(OFFSET_SUFFIX)
    tokens = _TOKEN_PATTERN.findall(layout)
    if "".join(tokens) != layout or len(text) > _MAX_NOTATION_LENGTH or layout != layout.strip():
        return None
    if has_century and not ("YY" in tokens and re.fullmatch("[1-8][0-9]{3}", century_text)):
        return None
    elements = tuple(_build_element(tokens, index) for index in range(len(tokens)))
    notation = DateNotation(elements, int(century_text or DEFAULT_CENTURY_START))
    roles = [_FIELD_ROLES.get(field, field) for field in notation.fields]
    if tokens[:1] == ["DDD"] and "day" in roles:
        roles.remove("weekday")
    pairs = list(zip(tokens, [*tokens[1:], ""], strict=False))
    if ("DD", "th") in pairs:
        roles.remove("ordinal")
    # A name has any length, so a letter cannot follow it.
    is_delimited = not any(
        token in ("MMM", "MMMM", "DDD") and re.match(r"MMM|DDD|Q|th|\[", next_token)
        for token, next_token in pairs
    )
    # Text such as 2024-01-02 is always ISO.
    if layout.startswith("YYYY-DD-MM"):
        return None
    if not is_delimited or sorted(roles) not in _VALID_ROLES:
        return None
    if has_offset and (notation.period_months or notation.is_all_digits):
        return None
    return replace(notation, has_offset=has_offset)


def _build_element(tokens: list[str], index: int) -> NotationElement:
    token = tokens[index]
    if token not in _FIELDS:
        return NotationElement.from_literal(token.strip("[]"))
    field, pattern, skip_pattern = _FIELDS[token]
    neighbors = [*tokens[index - 1 : index], *tokens[index + 1 : index + 2]]
    if token in ("MM", "DD") and any(neighbor in _NUMERIC_TOKENS for neighbor in neighbors):
        # Without a separator, only the width delimits the field.
        pattern, skip_pattern = pattern.replace("0?", "0"), DIGIT * 2
    return NotationElement(token, field, pattern, skip_pattern)
