"""Detect a column of codes whose leading zeros a spreadsheet or a loader dropped."""

from collections.abc import Iterable, Set

from id3gen.rules.text_matching import NULL_SPELLINGS, ZERO_FRACTION_PATTERN
from id3gen.tables.raw_column import RawColumn


def check_leading_zeros(
    raw_column: RawColumn, categories: Set[str], matched_texts: Iterable[str | None]
) -> None:
    """Raise an error if `categories` have one length, and `raw_column` has one only unpadded.

    `matched_texts` has the category or the unseen text of each distinct value, or None.
    """
    codes = categories - set(NULL_SPELLINGS)
    if len(widths := set(map(len, codes))) != 1 or not all(map(str.isdigit, codes)):
        return
    digit_texts = [ZERO_FRACTION_PATTERN.sub(r"\1", text or "") for text in matched_texts]
    if any(text[:1] == "0" and text[1:].isdigit() for text in digit_texts):
        return
    [width] = widths
    for code, text in enumerate(digit_texts):
        if text.isdigit() and len(text) < width and (category := text.zfill(width)) in codes:
            raise raw_column.build_error(
                f"{text!r} seems to be the category {category!r} without its leading zeros, and "
                "no cell of the column has any. Export or load the column as text, or add this to "
                f'the COLUMN line: "{raw_column.get_text(code)}" means "{category}"',
                code,
            )
