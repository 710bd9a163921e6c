"""What the studio shows and declares about one column of a table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from id3gen.base.text_format import format_count, format_list
from id3gen.rules.columns import Column
from id3gen.tables.arrow_arrays import format_cell
from id3gen.tables.rare_values import MIN_LISTED_ROW_COUNT
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, TypedColumn

MAX_CATEGORY_COUNT = 200
_MAX_CLASS_COUNT = 30
_MAX_EXAMPLE_LENGTH = 30


class ColumnSummary(NamedTuple):
    declaration: Column | None
    """None if the column cannot be read. `messages` then holds the error."""
    messages: Sequence[str]
    value_description: str = ""
    is_plausible_target: bool = False

    @property
    def data_type(self) -> str | None:
        return self.declaration.data_type if self.declaration else None


def summarize_typed_column(column: TypedColumn, messages: Sequence[str]) -> ColumnSummary:
    if isinstance(column, CategoricalColumn):
        distinct_count = len(column.categories)
    else:
        distinct_count = len(np.unique(column.values[~np.isnan(column.values)]))
    is_plausible_target = 2 <= distinct_count <= _MAX_CLASS_COUNT
    return ColumnSummary(
        _declare_column(column), messages, _describe_values(column), is_plausible_target
    )


def _declare_column(column: TypedColumn) -> Column:
    """Return a declaration with no imputation. It lists either all the categories or none."""
    if not isinstance(column, CategoricalColumn):
        return Column(
            column.name, column.data_type, spellings=column.spellings, written_as=column.written_as
        )
    # A rare value could identify a person, so it is not written into a rule file.
    row_counts = column.cell_counts
    if len(row_counts) > MAX_CATEGORY_COUNT or (row_counts < MIN_LISTED_ROW_COUNT).any():
        return Column(column.name, column.data_type)
    categories = sorted(map(str, column.categories)) if column.data_type == "text" else ()
    return Column(column.name, column.data_type, tuple(categories), spellings=column.spellings)


def _describe_values(column: TypedColumn) -> str:
    if isinstance(column, CategoricalColumn):
        missing_count = np.count_nonzero(column.codes == MISSING_CODE)
        examples = [format_cell(item)[:_MAX_EXAMPLE_LENGTH] for item in column.categories[:4]]
        parts = [format_list(examples)] if examples else []
        if len(column.categories) > len(examples):
            parts = [format_count(len(column.categories), "value")]
            if len(column.codes) >= MIN_LISTED_ROW_COUNT * len(column.categories):
                parts[0] += f", such as {format_list(examples[:3])}"
    else:
        missing_count = np.count_nonzero(np.isnan(column.values))
        finite = column.values[np.isfinite(column.values)]
        convert_value = Column("", column.data_type).to_json_value
        parts = (
            [f"{convert_value(finite.min())} to {convert_value(finite.max())}"]
            if len(finite)
            else []
        )
    if missing_count:
        parts.append(format_count(int(missing_count), "missing value"))
    return "; ".join(parts)
