"""The library's keyword arguments, for type checkers and editors.

Each TypedDict mirrors option groups, which validate the values at run time.
"""

from collections.abc import Hashable, Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict

from id3gen.database.options import CountingBackend
from id3gen.emit.options import SqlForm
from id3gen.tables.options import (
    DateOrderOption,
    DecimalMarkOption,
    EscapeOption,
    PercentOption,
    QuoteOption,
)

type PathArgument = str | PathLike[str]


class ReadKeywords(TypedDict, total=False):
    encoding: str | None
    separator: str | None
    quote: QuoteOption
    escape: EscapeOption
    sheet: str | int | None
    header_row: int | None
    no_header: bool
    names: str | Iterable[Hashable]
    row_names: bool
    skip_row: int | Iterable[int]
    keep_last_row: bool
    pad_rows: bool
    rename_duplicates: bool
    decimal: DecimalMarkOption
    percent: PercentOption
    unit: str | Iterable[str]
    date_order: DateOrderOption
    century_start: int | None
    missing: str | Iterable[str | float]


class InputKeywords(ReadKeywords, total=False):
    """The keywords that read a file, a frame or a database."""

    db: Any
    table: str | None
    query: str | None


class TrainKeywords(InputKeywords, total=False):
    classic: bool
    compact: bool
    boost: bool
    scorecard: bool
    bag: int | None
    base_score: int
    base_odds: float
    points_to_double: float
    policy: Any
    split_first: Hashable | None
    gain_ratio: bool
    ignore: str | Iterable[Hashable]
    include: str | Iterable[Hashable]
    types: Mapping[Any, str] | None
    max_rules: int | None
    max_conditions: int | None
    max_depth: int | None
    min_rows: int | str | None
    simplicity: float
    weight: Hashable | None
    balanced: bool
    costs: Mapping[Any, float] | None
    positive: Hashable | None
    monotone: Mapping[Any, str | int] | None
    codes: Mapping[Any, float | Iterable[float]] | None
    on_unknown: Literal["impute", "abstain"]
    lookahead: int | None
    sample: int | None
    cv: int | None
    holdout: float | None
    test: Any
    group: Hashable | None
    time: Hashable | None
    count_in: CountingBackend


class RenderKeywords(TypedDict, total=False):
    dialect: str | None
    table: str | None
    schema: Any
    form: SqlForm
    view: str | None
    replace_view: bool
    select: str | Iterable[str]
    reasons: int
    package: str | None
    keep: str | Iterable[str]
    rename: Mapping[str, str] | None
    fingerprint_column: bool
    max_query_bytes: int | None
    templates: PathArgument | None


class VerifyKeywords(ReadKeywords, total=False):
    db: Any
    table: str | None
    dialect: str | None
    rename: Mapping[str, str] | None
