"""Detect row names as R writes them: a first cell in each row that the header does not name."""

from id3gen.base.errors import Id3genError
from id3gen.rules.text_matching import normalize_text
from id3gen.tables.column_names import is_row_id_name
from id3gen.tables.header_detection import HeaderLayout
from id3gen.tables.table import deduplicate_names


def detect_row_name_column(layout: HeaderLayout, is_quoted: bool) -> str | None:
    """Return the name for the column of row names, or None if there is none.

    `is_quoted` is whether the header and the first data row both start with a quote.
    """
    if not layout.options.has_header:
        return None
    header = list(map(normalize_text, layout.header))
    column_name = deduplicate_names([*header, "row_id"])[-1]
    if layout.options.row_names:
        return column_name
    rows = [row for row in layout.body_rows if len(row) == len(header) + 1]
    first_cells = [normalize_text(row[0]) for row in rows]
    if (
        2 * len(rows) <= len(layout.body_rows)
        or not all((*header, *first_cells))
        or len(set(first_cells)) < len(first_cells)
        or 2 * sum(bool(normalize_text(row[-1])) for row in rows) <= (0 if is_quoted else len(rows))
    ):
        return None
    is_counter = first_cells == [str(number) for number in range(1, len(rows) + 1)]
    if (is_quoted or is_counter) and not is_row_id_name(header[0]):
        return column_name
    # With a first column such as `id`, row names are certain only if that column follows them.
    if is_quoted and is_counter and len({row[1] for row in rows}) == len(rows) > 2:
        return column_name
    raise Id3genError(
        f"{layout.source}, row {layout.header_index + 2}, column {len(header) + 1}: the rows have "
        "one more cell than the header. If the first cell is a row name, use --row-names. "
        "Otherwise add the missing name, or put cells that contain the separator in quotes."
    ).with_remedy(row_names=True)
