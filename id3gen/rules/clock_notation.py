"""The notation of a time of day or a duration, such as `H:MM:SS`. Its value is in seconds."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from id3gen.rules.notation_patterns import DIGIT, NotationElement, join_patterns

FIELD_SECONDS = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}

_NOTATION_PATTERN = re.compile(r"(D days )?HH?:MM:SS|HH?:MM(:SS)?( AM)?|MM?:SS")
_SEXAGESIMAL = f"[0-5]{DIGIT}"
_COLON = NotationElement.from_literal(":")


@dataclass(frozen=True)
class ClockNotation:
    elements: tuple[NotationElement, ...]

    @cached_property
    def fields(self) -> list[str]:
        return [element.field for element in self.elements if element.field]

    def build_pattern(self, names_groups: bool = False) -> str:
        """Return the unanchored pattern of the lower-case text."""
        return join_patterns(self.elements, names_groups)

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        return re.compile(self.build_pattern(names_groups=True))

    def parse_text(self, text: str) -> float | None:
        """Return the seconds, or None if `text` does not fit.

        Generated code adds the fields in the same order, so that it rounds in the same way.
        """
        if not (match := self._regex.fullmatch(text.lower())):
            return None
        fields, seconds = match.groupdict(), 0.0
        for field, unit_seconds in FIELD_SECONDS.items():
            seconds += float(fields.get(field, 0)) * unit_seconds
        if "meridiem" in fields:
            seconds += 43_200 * ((fields["meridiem"] == "pm") - (fields["hours"] == "12"))
        return -seconds if fields.get("sign") else seconds

    def format_seconds(self, value: float) -> str:
        """Return the text of `value`, which omits whatever the notation cannot express."""
        remainder = Decimal(repr(round(abs(value), 9)))
        texts = {"sign": "-" if value < 0 else "", "meridiem": "AM" if value < 43_200 else "PM"}
        for token, field, _, _ in self.elements:
            if field in FIELD_SECONDS:
                count = int(remainder) // FIELD_SECONDS[field]
                remainder -= count * FIELD_SECONDS[field]
                if field == "hours" and "meridiem" in self.fields:
                    count = count % 12 or 12
                texts[field] = str(count).zfill(len(token))
        if remainder and "seconds" in texts:
            texts["seconds"] += f"{remainder:f}".strip("0")
        return "".join(texts[field] if field else token for token, field, _, _ in self.elements)


def parse_clock_notation(text: str) -> ClockNotation | None:
    """Return None if `text` is not the notation of a time of day or a duration."""
    if not _NOTATION_PATTERN.fullmatch(text):
        return None
    first_token, *tokens = text.removeprefix("D days ").removesuffix(" AM").split(":")
    first_field = "hours" if first_token[0] == "H" else "minutes"
    first_pattern = "0?[1-9]|1[0-2]" if text.endswith("AM") else f"{DIGIT}+"
    elements = [NotationElement(first_token, first_field, first_pattern, f"{DIGIT}+")]
    for token in tokens:
        if token == "MM":
            element = NotationElement(token, "minutes", _SEXAGESIMAL, f"{DIGIT}+")
        else:
            element = NotationElement(token, "seconds", f"{_SEXAGESIMAL}([.]{DIGIT}+)?", "[0-9.]+")
        elements += [_COLON, element]
    if text.endswith("AM"):
        space = NotationElement(" ", "", " ?", " ?")
        elements += [space, NotationElement("AM", "meridiem", "[ap]m", "[ap]m")]
    elif text.startswith("D"):
        # Python and pandas write a negative duration as negative days plus a positive time.
        days = NotationElement("D", "days", f"-?{DIGIT}+", f"-?{DIGIT}+")
        elements[:0] = [days, NotationElement(" days ", "", " days?,? [+]?", " days?,? [+]?")]
    else:
        elements.insert(0, NotationElement("", "sign", "-?", "-?"))
    return ClockNotation(tuple(elements))
