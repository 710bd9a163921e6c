"""The notation of a number, which is 1234.5 as a table writes it: `$1,234.5` or `1.234,5 €`."""

import re
from dataclasses import dataclass
from decimal import Decimal

from id3gen.rules.notation_patterns import DIGIT, escape_literal

SPACES = " \xa0\u2009\u202f"
GROUP_SEPARATORS = SPACES + "'’"
"""The thousands separators that cannot be decimal marks."""
MINUS_SIGNS = ("-", "−", "–", "'-")
"""An exporter writes the apostrophe so that a spreadsheet does not evaluate the cell."""
SCALE_EXPONENTS = {"": 0, "k": 3, "K": 3, "M": 6}
FRACTION_SUFFIX = " as a fraction"

_SEPARATOR = f"[.,{GROUP_SEPARATORS}]"
_UNIT = rf"\[.+\]|[^-−–+()\[{SPACES}](?:[^()]*?[^-(){SPACES}])??"
_NOTATION_PATTERN = re.compile(
    rf"(?P<opening>[(−–]?|'-)(?:(?P<prefix_unit>{_UNIT})(?P<prefix_space>[{SPACES}]*))??"
    rf"(?P<inner_sign>[(−]?)"
    rf"1(?:(?P<separator>{_SEPARATOR}?)234(?P<mark>[.,])5"
    rf"|(?P<lakh_separator>{_SEPARATOR})23(?P=lakh_separator)456(?P<lakh_mark>[.,])7)"
    # The k of kg is not a scale.
    rf"(?:(?P<scale_space>[{SPACES}]?)(?P<scale>[kKM])(?!\w|[%/]))?"
    rf"(?:(?P<suffix_space>[{SPACES}]*)(?P<suffix_unit>{_UNIT}))??"
    rf"(?P<closing>[-)]?)(?P<fraction>{FRACTION_SUFFIX})?"
)
_MAX_NOTATION_LENGTH = 100


@dataclass(frozen=True)
class NumberNotation:
    prefix: str
    suffix: str
    group_separator: str
    """Empty if the digits are not grouped."""
    decimal_mark: str
    has_lakh_groups: bool = False
    """Whether all groups but the last have two digits, as in India."""
    is_negative: bool = False
    """Whether `prefix` and `suffix` include a sign, as in `(1,234.5)`."""
    exponent: int = 0
    """The power of ten that `prefix` and `suffix` stand for."""
    units: tuple[str, ...] = ()
    is_fraction: bool = False
    """Whether 12% is 0.12."""

    @property
    def requires_affixes(self) -> bool:
        """Whether the value depends on `prefix` and `suffix`. Otherwise text may omit them."""
        return self.is_negative or self.exponent != 0

    @property
    def allows_exponent(self) -> bool:
        """Whether text may end in `e-5`. Removing a unit such as `e` would change its value."""
        return not self.requires_affixes and not any(
            re.fullmatch("[-+0-9eE.,]+", affix) for affix in (self.prefix, self.suffix)
        )

    @property
    def pattern(self) -> str:
        """The unanchored pattern of the text, which is case-sensitive."""
        prefix, suffix = escape_literal(self.prefix), escape_literal(self.suffix)
        mark, integer = escape_literal(self.decimal_mark), f"{DIGIT}+"
        if separator := escape_literal(self.group_separator):
            group = separator + DIGIT * 3
            groups = f"{DIGIT}?({group})+"
            if self.has_lakh_groups:
                groups = f"({separator}{DIGIT * 2})+{group}"
            integer = f"({integer}|[1-9]{DIGIT}?{groups})"
        digits = f"({integer}({mark}{DIGIT}*)?|{mark}{DIGIT}+)"
        if self.allows_exponent:
            digits += f"([eE][-+]?{DIGIT}{DIGIT}?{DIGIT}?)?"
        if self.is_negative:
            return prefix + digits + suffix
        optional = "" if self.requires_affixes else "?"
        signed_prefix = f"([-+]?({prefix}){optional}|{prefix}-)" if prefix else "[-+]?"
        return signed_prefix + digits + (suffix and f"({suffix}){optional}")

    @property
    def affixes(self) -> list[str]:
        """The non-empty prefix and suffix, the longer one first since it may contain the other."""
        return sorted(filter(None, dict.fromkeys([self.prefix, self.suffix])), key=len)[::-1]

    @property
    def replacements(self) -> dict[str, str]:
        """The substitutions, in order, that leave a plain number without sign or scale affixes."""
        replacements = dict.fromkeys(filter(None, [*self.affixes, self.group_separator]), "")
        return replacements | ({",": "."} if self.decimal_mark == "," else {})

    def parse_text(self, text: str) -> float | None:
        """Return None if `text` does not fit."""
        if not re.fullmatch(self.pattern, text):
            return None
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        number = float(f"{text}e{self.exponent}" if self.exponent else text)
        return -number if self.is_negative else number

    def format_number(self, value: float) -> str:
        """Return the text of `value`, or of its negation if the notation cannot be positive."""
        digits = f"{Decimal(repr(abs(value))).scaleb(-self.exponent).normalize():f}"
        integer, point, fraction = digits.partition(".")
        group_length = 2 if self.has_lakh_groups else 3
        group_start = rf"(?<=\d)(?=(\d{{{group_length}}})*\d{{3}}$)"
        digits = re.sub(group_start, self.group_separator, integer)
        sign = "-" if value < 0 and not self.is_negative else ""
        return f"{sign}{self.prefix}{digits}{point and self.decimal_mark}{fraction}{self.suffix}"


def parse_number_notation(text: str) -> NumberNotation | None:
    """Return None if `text` is not the notation of a number."""
    match = _NOTATION_PATTERN.fullmatch(text) if len(text) <= _MAX_NOTATION_LENGTH else None
    if not match or re.search("[\0-\x1f\ud800-\udfff]", text):
        return None
    groups = match.groupdict("")
    prefix_unit, suffix_unit = (
        re.sub(r"^\[(.+)\]$", r"\1", groups[name]) for name in ("prefix_unit", "suffix_unit")
    )
    units = tuple(filter(None, [prefix_unit, suffix_unit]))
    sign = groups["opening"] + groups["inner_sign"] + groups["closing"]
    separator = groups["separator"] + groups["lakh_separator"]
    mark = groups["mark"] + groups["lakh_mark"]
    if (
        sign not in ("", "()", *MINUS_SIGNS)
        or separator == mark
        or (groups["fraction"] and units != ("%",))
        or any(re.fullmatch(f"[-+0-9.,{GROUP_SEPARATORS}]+", unit) for unit in units)
        or suffix_unit[:1].isdigit()
        or prefix_unit[-1:].isdigit()
    ):
        return None
    scale = groups["scale_space"] + groups["scale"]
    return NumberNotation(
        prefix=groups["opening"] + prefix_unit + groups["prefix_space"] + groups["inner_sign"],
        suffix=scale + groups["suffix_space"] + suffix_unit + groups["closing"],
        group_separator=separator,
        decimal_mark=mark,
        has_lakh_groups=bool(groups["lakh_separator"]),
        is_negative=bool(sign),
        exponent=SCALE_EXPONENTS[groups["scale"]] - (2 if groups["fraction"] else 0),
        units=units,
        is_fraction=bool(groups["fraction"]),
    )


def format_example_digits(group_separator: str, decimal_mark: str, has_lakh_groups: bool) -> str:
    """Return the digits of a notation."""
    if has_lakh_groups:
        return f"1{group_separator}23{group_separator}456{decimal_mark}7"
    return f"1{group_separator}234{decimal_mark}5"
