"""Detect the character encoding of a text file."""

lazy import chardet

# chardet has no prior for an encoding, so cp1252 can only be favored by omitting its competitors.
# On Western text, chardet prefers cp1250 for "España", cp1251 for "à risque", cp1255 for "café",
# cp1257 for "età", cp1258 for "può" and cp874 for "£30". kz1048 replaces cp1251: it encodes Russian
# and Bulgarian identically, but chardet rarely prefers it for Western text.
_CANDIDATE_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1253", "cp1254", "cp1256", "kz1048"),
    *("cp932", "cp949", "gb18030", "big5hkscs"),
)

UNDETECTED_ENCODINGS_HINT = (
    "The encoding is a guess. If characters look wrong, use --encoding, such as cp1250 (Central "
    "European), cp1251 (Cyrillic), cp1255 (Hebrew), cp1257 (Baltic) or cp874 (Thai)."
)


def detect_encoding(content: bytes) -> str:
    """Return the most likely encoding of `content`."""
    result = chardet.detect(
        content, max_bytes=len(content) + 1, include_encodings=_CANDIDATE_ENCODINGS
    )
    # chardet names no encoding for text with control characters, such as the separator \x01.
    return result["encoding"] or "utf-8"
