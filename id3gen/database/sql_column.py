"""An input column in an engine: its SQL, its value counts and its sampled values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from id3gen.database.relation import Relation
from id3gen.database.session import decode_texts
from id3gen.database.value_counts import (
    MAX_DISTINCT_VALUES,
    ValueCounts,
    count_categories,
    count_numbers,
)
from id3gen.emit.sql.dialects import Dialect
from id3gen.learn.column_profile import ColumnProfile
from id3gen.rules.columns import DataType
from id3gen.rules.value_sets import Category
from id3gen.tables.column_converter import Spellings
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, NumericColumn, TypedColumn


@dataclass(frozen=True)
class SqlColumn:
    name: str
    data_type: DataType
    sql: str
    """A float or NULL for a number or date; otherwise the stored text, which is never NULL."""
    spellings: Spellings = ()
    category_by_text: Mapping[str, Category | None] = field(default_factory=dict)
    """The listed texts, most frequent first; None is missing. Other text is its own category."""
    identifier_kind: str | None = None
    """If set, `sql` is the constant missing value, so that no query can read the column."""
    masked_sql: str = ""
    """If the column has unlisted values: `sql`, with one placeholder in place of all of them."""
    levels: tuple[str, ...] = ()
    """All values of an ordinal column, ascending. Empty for any other column."""
    written_as: tuple[str, ...] = ()
    """The notations of a number or date column's text, if that is not plain."""
    unchecked_sql: str = ""
    """A faster `sql`, if any, that may fail on a row that was not profiled. It is only for select
    lists, because an engine may evaluate a WHERE term before the filter of the profiled rows."""

    @property
    def is_ordered(self) -> bool:
        return self.data_type in ("number", "date")

    @property
    def sample_sql(self) -> str:
        """SQL for the value in a row that leaves the engine."""
        return self.masked_sql or self.sql

    def convert_to_text(self, dialect: Dialect) -> SqlColumn:
        """Return the column, which must hold integers, with a category for each one."""
        conversions = dialect.conversions
        text_sql = conversions.as_text.format(x=conversions.as_digits.format(x=self.sql))
        return SqlColumn(self.name, "text", f"COALESCE({text_sql}, '')", self.spellings, {"": None})

    def build_profile(self, counts: ValueCounts) -> ColumnProfile:
        """Return the profile for `counts`, in which texts of the same category are merged."""
        row_counts, missing_count, numbers = counts.row_counts, counts.missing_count, counts.values
        count_by_category: dict[Category, int] = {}
        if not self.is_ordered:
            for text, count in zip(decode_texts(counts.values), row_counts.tolist(), strict=True):
                if (category := self.category_by_text.get(text, text)) is None:
                    missing_count += count
                else:
                    count_by_category[category] = count_by_category.get(category, 0) + count
            row_counts, numbers = np.array(list(count_by_category.values()), np.int64), np.empty(0)
        return ColumnProfile(
            self.name,
            self.data_type,
            row_counts,
            missing_count,
            numbers,
            tuple(count_by_category),
            self.spellings,
            counts.unlisted_value_count,
            counts.unlisted_row_count,
            self.levels,
            self.identifier_kind,
            self.written_as,
        )


def count_column_values(relation: Relation, columns: Sequence[SqlColumn]) -> list[ValueCounts]:
    """Return the value counts of each of `columns` in the rows of `relation`."""
    indexed_columns = list(enumerate(columns))
    numbers = {index: column.sql for index, column in indexed_columns if column.is_ordered}
    counts = count_numbers(relation.session, relation.from_sql, numbers)
    missing_texts = {""} | {
        text
        for column in columns
        if column.data_type == "text"
        for text, value in column.spellings
        if value is None
    }
    # A subset of a high-cardinality column may have few values, but its rare values stay rare.
    for is_masked, max_unpooled_count in ((True, 0), (False, MAX_DISTINCT_VALUES)):
        texts = {
            index: column.sql
            for index, column in indexed_columns
            if not column.is_ordered and bool(column.masked_sql) == is_masked
        }
        counts |= count_categories(
            relation.session, relation.from_sql, texts, missing_texts, max_unpooled_count
        )
    return [counts[index] for index, _ in indexed_columns]


def build_typed_column(column: SqlColumn, values: np.ndarray) -> TypedColumn:
    """Return the sampled `values` of `column`."""
    name, data_type = column.name, column.data_type
    if column.is_ordered:
        return NumericColumn(
            name, data_type, values.astype(np.float64), column.spellings, column.written_as
        )
    code_by_category: dict[Category, int] = {}
    categories = (column.category_by_text.get(text, text) for text in decode_texts(values))
    codes = [
        MISSING_CODE
        if category is None
        else code_by_category.setdefault(category, len(code_by_category))
        for category in categories
    ]
    return CategoricalColumn(
        name, data_type, np.array(codes, np.int32), tuple(code_by_category), column.spellings
    )
