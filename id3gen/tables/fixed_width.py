"""Split aligned text by position, where a cell may be blank or contain spaces."""

import re
from collections.abc import Sequence
from itertools import pairwise

_MAX_TITLE_LINE_COUNT = 10
_MIN_LINE_COUNT = 4


def detect_cell_offsets(lines: Sequence[str]) -> tuple[int, ...]:
    """Return the offset of each cell, or () if `lines` are unaligned or every cell is one word."""
    lines = [line.rstrip() for line in lines if line.strip()]
    if any('"' in line or "\t" in line for line in lines):
        return ()
    for start in range(min(_MAX_TITLE_LINE_COUNT, len(lines) - _MIN_LINE_COUNT + 1)):
        header, *body = lines[start:]
        name_count = len(header.split())
        if name_count < 2:
            continue
        if all(len(line.split()) == name_count for line in body):
            break
        is_used = bytearray(max(map(len, lines)))
        for line in lines[start:]:
            for word in re.finditer(r"[^ ]+", line):
                is_used[word.start() : word.end()] = b"\1" * len(word[0])
        spans = [match.span() for match in re.finditer(b"\1+", is_used)]
        if len(spans) == name_count and all(header[left:right].strip() for left, right in spans):
            return (0, *(right for _, right in spans[:-1]))
    return ()


def quote_cells(line: str, cell_offsets: Sequence[int]) -> str:
    """Return `line` with each cell in quotes. If a word crosses an offset, cells are words."""
    text = line.rstrip("\r\n")
    if not text.strip() or any(text[offset : offset + 1].strip() for offset in cell_offsets[1:]):
        cells = text.split()
    else:
        cells = [text[left:right] for left, right in pairwise([*cell_offsets, len(text)])]
    quoted_cells = ('"' + cell.strip().replace('"', '""') + '"' for cell in cells if cell)
    return " ".join(quoted_cells) + line[len(text) :]
