"""Format counts, lists, percentages and tables as plain text."""

from collections.abc import Sequence

from wcwidth import wcswidth


def format_number(count: float) -> str:
    """Format a row count, or a sum of weights, which may be fractional."""
    if 0 < count < 1:
        return f"{count:.2g}"
    return f"{count:,.2f}".rstrip("0").removesuffix(".")


def format_count(count: float, noun: str) -> str:
    return f"{format_number(count)} {noun}{'' if count == 1 else 's'}"


def format_list(items: Sequence[str], max_items: int = 6, conjunction: str = "and") -> str:
    """Join `items` as `a, b and c`. Two or more items after `max_items` become `N more`."""
    if len(items) > max_items + 1:
        items = [*items[:max_items], f"{len(items) - max_items:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def format_percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def format_table(rows: Sequence[Sequence[str]], text_column_count: int = 1) -> list[str]:
    """Return a line per row. Only the first `text_column_count` columns are left-aligned."""
    widths = [max(map(wcswidth, cells)) for cells in zip(*rows, strict=True)]

    def pad_cell(column_index: int, cell: str) -> str:
        padding = " " * (widths[column_index] - wcswidth(cell))
        return cell + padding if column_index < text_column_count else padding + cell

    return [
        "  ".join(pad_cell(index, cell) for index, cell in enumerate(row)).rstrip() for row in rows
    ]
