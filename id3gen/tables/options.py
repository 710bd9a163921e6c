"""Options that control how a table is read."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta

from id3gen.base.option_fields import OptionGroup, describe_option

DecimalMarkOption = Literal["auto", "point", "comma"]
PercentOption = Literal["auto", "number", "fraction"]
DateOrderOption = Literal["auto", "dmy", "mdy", "ymd"]
QuoteOption = Literal["auto", "double", "single"]
EscapeOption = Literal["auto", "backslash", "none"]


class ReadOptions(OptionGroup, frozen=True, kw_only=True):
    title = "Reading"

    encoding: Annotated[
        str | None, describe_option("The text encoding. Default: detected.", "NAME")
    ] = None
    separator: Annotated[
        str | None, describe_option("The character between cells, 'tab' or 'space'.", "CHAR")
    ] = None
    quote: Annotated[QuoteOption, describe_option("The quotes around cells.")] = "auto"
    escape: Annotated[
        EscapeOption, describe_option("The escape character for a quote inside a cell.")
    ] = "auto"
    sheet: Annotated[
        str | int | None, describe_option("The sheet of a workbook, by name or number.", "NAME")
    ] = None
    header_row: Annotated[
        int | None, describe_option("The row that holds the column names.", "N")
    ] = None
    no_header: Annotated[
        bool, describe_option("The first row is data. The columns are column_1, column_2, ...")
    ] = False
    names: Annotated[
        Sequence[str],
        describe_option(
            "The column names of a file with no header, as a,b,c. Repeatable.",
            "NAMES",
            is_name=True,
        ),
    ] = ()
    row_names: Annotated[
        bool, describe_option("Each row starts with a row name that the header lacks.")
    ] = False
    skip_row: Annotated[
        Sequence[str | int],
        describe_option(
            "Skip this row of the file. Repeatable.", "N", expected="a list of row numbers"
        ),
    ] = ()
    keep_last_row: Annotated[
        bool, describe_option("Keep last rows that look like totals or notes.")
    ] = False
    pad_rows: Annotated[
        bool, describe_option("Pad rows that have too few cells with missing values.")
    ] = False
    rename_duplicates: Annotated[
        bool, describe_option("Number columns that share a name: x, x_2.")
    ] = False
    decimal: Annotated[DecimalMarkOption, describe_option("The decimal mark in numbers.")] = "auto"
    percent: Annotated[PercentOption, describe_option("Read 12% as 12 or as 0.12.")] = "auto"
    unit: Annotated[
        Sequence[str],
        describe_option("A unit to strip from numbers, such as kg. Repeatable.", "TEXT"),
    ] = ()
    date_order: Annotated[
        DateOrderOption, describe_option("The field order in a date such as 01/02/03.")
    ] = "auto"
    century_start: Annotated[
        Annotated[int, Meta(ge=1000, le=8999)] | None,
        describe_option("The earliest year that a two-digit year stands for.", "YEAR"),
    ] = None
    missing: Annotated[
        Sequence[str],
        describe_option("Text that marks a missing value. Repeatable.", "TEXT", is_name=True),
    ] = ()

    @property
    def column_names(self) -> list[str]:
        """`names`, split at commas if it has one item."""
        return self.names[0].split(",") if len(self.names) == 1 else list(self.names)

    @property
    def has_header(self) -> bool:
        """`names` implies `no_header`, unless it replaces the names in `header_row`."""
        return self.header_row is not None or not (self.no_header or self.names)
