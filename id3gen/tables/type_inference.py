"""Infer the data type of a training column from its cells."""

import copy
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import compress
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError, suggest_names
from id3gen.base.text_format import format_list
from id3gen.rules.columns import DataType, normalize_number
from id3gen.tables.arrow_arrays import (
    BoolArray,
    from_numpy,
    from_texts,
    get_chunks,
    get_text_bytes,
    is_numeric,
    is_text,
    match_regex,
    to_numpy,
)
from id3gen.tables.clock_detection import has_clock_type, match_clock_times
from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.column_names import may_name_codes
from id3gen.tables.date_parser import has_date_type
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.notation_inference import list_shape_examples
from id3gen.tables.number_parser import MASKED_CODE_PATTERN, extract_unit, match_numbers_with_unit
from id3gen.tables.period_detection import are_unambiguous_periods, match_periods
from id3gen.tables.rare_values import (
    MAX_UNPOOLED_VALUE_COUNT,
    MIN_LISTED_ROW_COUNT,
    find_rare_values,
)
from id3gen.tables.raw_column import LEADING_ZERO_PATTERN, RawColumn
from id3gen.tables.text_normalization import are_boolean_texts, quote_for_message, to_confusable_key
from id3gen.tables.typed_columns import CategoricalColumn, TypedColumn
from id3gen.tables.value_forms import ALPHANUMERIC_FORMS, build_form_patterns, classify_texts
from id3gen.tables.value_summary import count_units

MAX_CATEGORY_COUNT = 20
"""Numeric text with up to this many distinct values may be categorical; with more, continuous."""
_MAX_INVALID_FRACTION = 0.05


def convert_column(
    raw_column: RawColumn, format_detector: FormatDetector, data_type: str | None = None
) -> tuple[TypedColumn, list[str]]:
    """Return the result of `infer_and_convert`, plus the summary lines about spellings."""
    column, messages = infer_and_convert(raw_column, format_detector, data_type)
    return column, [*messages, *describe_spellings(column, raw_column.multiplicities)]


def infer_and_convert(
    raw_column: RawColumn,
    format_detector: FormatDetector,
    data_type: str | None,
    *,
    is_target: bool = False,
) -> tuple[TypedColumn, list[str]]:
    """Return `raw_column` as `data_type`, which is inferred if None, and its summary lines."""
    text_flag = format_type_flag(raw_column, "text")
    converter = ColumnConverter(
        raw_column,
        format_detector,
        extra_remedy=f"read the column as text with {text_flag}",
        infers_format=True,
        accepts_stray_text=not is_target,
    )
    if data_type is None:
        resolved_type = _infer_data_type(converter)
    else:
        resolved_type = parse_data_type(raw_column.name, data_type)
    # A few numbers with a unit, such as two loan terms, are categories.
    if resolved_type == ("number" if data_type else "text") and (
        units := _find_uniform_unit(converter, 1 if data_type else MAX_CATEGORY_COUNT + 1)
    ):
        options = copy.replace(
            format_detector.options, unit=[*format_detector.options.unit, *units]
        )
        converter = replace(
            converter, format_detector=replace(format_detector, options=options), messages=[]
        )
        resolved_type = "number"
    if resolved_type == "number" and (code := raw_column.large_integer_code) is not None:
        converter.messages.append(describe_precision_loss(raw_column, data_type, code))
        resolved_type = "text"
    return converter.convert_to(resolved_type), converter.messages


def describe_precision_loss(
    raw_column: RawColumn, data_type: str | None, code: int | None = None
) -> str:
    """Return the summary line for integers above 2^53, or raise if `data_type` is forced."""
    reason = "it has more digits than a 64-bit float can tell apart"
    if data_type is not None:
        raise raw_column.build_error(f"{reason}. Use {format_type_flag(raw_column, 'text')}.", code)
    return f"Read {raw_column.name!r} as text, because {reason}."


def describe_mixed_values(column_name: str, parsable_count: int, distinct_count: int) -> list[str]:
    """Return a summary line if most distinct values of a text column are numbers or dates."""
    if parsable_count <= max(MAX_CATEGORY_COUNT, distinct_count / 2):
        return []
    return [f"Read {column_name!r} as text: most values are numbers or dates, but many are not."]


def format_type_flag(raw_column: RawColumn, data_type: DataType) -> str:
    return f"--type {shlex.quote(f'{raw_column.name}={data_type}')}"


def parse_data_type(column_name: str, type_name: str) -> DataType:
    data_types: tuple[DataType, ...] = get_args(DataType)
    if type_name not in data_types:
        hint = suggest_names(str(type_name), data_types)
        raise Id3genError(f"{type_name!r} is not a valid data type for {column_name!r}. {hint}")
    return type_name


def _infer_data_type(converter: ColumnConverter) -> DataType:
    raw_column = converter.raw_column
    values = raw_column.values
    if values.type == pa.bool_():
        return "boolean"
    if is_numeric(values) or has_clock_type(values):
        return "number"
    if has_date_type(values):
        return "date"
    is_stored_as_text = is_text(values)
    numbers = converter.plain_numbers if is_stored_as_text else None
    if numbers is not None and not raw_column.has_leading_zeros:
        is_number = values.null_count < len(values) and not _are_exponent_codes(raw_column)
        return "number" if is_number else "text"
    if len(raw_column.distinct_values) <= 2 * MAX_CATEGORY_COUNT and are_boolean_texts(
        set(raw_column.normalized_texts) - converter.declared_missing_values
    ):
        return "boolean"
    text_bytes = get_text_bytes(raw_column.distinct_values)
    if not is_stored_as_text or not _contains_digit(text_bytes):
        return "text"
    if _is_mostly_parsable(converter, converter.number_evidence.is_parsable):
        is_code = _has_named_codes(converter) or _is_zero_padded_code(converter)
        is_code = (
            is_code
            or _are_exponent_codes(raw_column)
            or _are_open_intervals(raw_column)
            or _has_word_categories(converter)
        )
        return "text" if is_code else "number"
    if _is_mostly_parsable(converter, converter.date_evidence.is_parsable):
        return "date"
    texts = raw_column.trimmed_values
    if _is_mostly_parsable(converter, is_period := match_periods(texts)) and (
        are_unambiguous_periods(texts.filter(from_numpy(is_period)))
    ):
        return "date"
    if converter.clock_notations and _is_mostly_parsable(converter, match_clock_times(texts)):
        return "number"
    is_parsable = converter.number_evidence.is_parsable | converter.date_evidence.is_parsable
    converter.messages.extend(
        describe_mixed_values(raw_column.name, int(is_parsable.sum()), len(is_parsable))
    )
    return "text"


def _contains_digit(text_bytes: bytes) -> bool:
    return len(text_bytes.translate(None, b"0123456789")) < len(text_bytes)


def _is_mostly_parsable(converter: ColumnConverter, is_parsable: BoolArray) -> bool:
    """Return whether the distinct values outside `is_parsable` are input errors, not categories."""
    if not is_parsable.any():
        return False
    is_invalid = ~is_parsable & ~converter.find_missing(~is_parsable)
    row_counts = converter.raw_column.row_counts
    return are_invalid_values_errors(
        row_counts[is_parsable].sum(),
        int(is_parsable.sum()),
        row_counts[is_invalid].sum(),
        int(is_invalid.sum()),
    )


def are_invalid_values_errors(
    valid_row_count: float,
    valid_distinct_count: int,
    invalid_row_count: float,
    invalid_distinct_count: int,
) -> bool:
    """Return whether a column with these counts is numbers or dates with input errors."""
    is_rare = invalid_row_count <= _MAX_INVALID_FRACTION * (valid_row_count + invalid_row_count)
    is_continuous = valid_distinct_count > MAX_CATEGORY_COUNT >= invalid_distinct_count
    return bool(is_rare or (invalid_row_count == 1 and valid_row_count > 3) or is_continuous)


def is_zero_padding_rare(padded_row_count: float, row_count: float, distinct_count: int) -> bool:
    """Return whether too few of a column's numbers have a leading zero to show they are codes."""
    return bool(padded_row_count < row_count / 100 and distinct_count > MAX_CATEGORY_COUNT)


def _has_named_codes(converter: ColumnConverter) -> bool:
    """Return whether a column such as `zip` or `diagnosis` has a code like 98115-4820 or V58."""
    raw_column = converter.raw_column
    if not may_name_codes(raw_column.name):
        return False
    texts = raw_column.trimmed_values.filter(from_numpy(~converter.number_evidence.is_parsable))
    patterns = build_form_patterns(converter.format_detector.options)
    return bool(np.isin(classify_texts(texts, patterns), ALPHANUMERIC_FORMS).any())


def _are_open_intervals(raw_column: RawColumn) -> bool:
    """Return whether the texts are labels such as 50-, 60- and 70+, and not negative numbers."""
    texts = raw_column.trimmed_values
    return bool(
        len(texts) <= MAX_CATEGORY_COUNT
        and match_regex(texts, "^[0-9]+ ?-$").sum() > 1
        and match_regex(texts, "^[0-9]+ ?[-+]$|^[<>][0-9 =]+$|^[^0-9]*$").all()
    )


def _has_word_categories(converter: ColumnConverter) -> bool:
    """Return whether words stand beside a few repeated numbers, as in 9, 10, 11, 12 and other."""
    raw_column, is_number = converter.raw_column, converter.number_evidence.is_parsable
    row_counts = raw_column.row_counts[is_number]
    are_repeated = (
        len(row_counts) <= MAX_CATEGORY_COUNT and row_counts.mean() >= MIN_LISTED_ROW_COUNT
    )
    if not (converter.accepts_stray_text and are_repeated):
        return False
    is_word = converter.find_words(~is_number)
    if is_word.any():
        word = quote_for_message(raw_column.get_text(raw_column.find_first_code(is_word)))
        converter.messages.append(
            f"Read {raw_column.name!r} as text, because it has {word} beside a few numbers. "
            f"If that marks a missing value, pass --missing {word}."
        )
    return bool(is_word.any())


def _is_zero_padded_code(converter: ColumnConverter) -> bool:
    """Return whether leading zeros show that the numeric text is codes, like postal codes."""
    raw_column, is_number = converter.raw_column, converter.number_evidence.is_parsable
    has_leading_zero = match_regex(raw_column.trimmed_values, LEADING_ZERO_PATTERN)
    if not has_leading_zero.any():
        return False
    lengths = to_numpy(pc.utf8_length(raw_column.trimmed_values), np.int32)[is_number]
    row_counts = raw_column.row_counts
    padded_count, number_count = row_counts[has_leading_zero].sum(), row_counts[is_number].sum()
    if (
        is_zero_padding_rare(padded_count, number_count, len(lengths))
        and lengths.min() < lengths.max()
    ):
        code = raw_column.find_first_code(has_leading_zero)
        raise raw_column.build_error(
            f"{quote_for_message(raw_column.get_text(code))} has a leading zero like an "
            "identifier, but the other values look like numbers. Choose with "
            f"{format_type_flag(raw_column, 'number')} or {format_type_flag(raw_column, 'text')}.",
            code,
        ).with_remedy(types={raw_column.name: "number"})
    return True


def _are_exponent_codes(raw_column: RawColumn) -> bool:
    """Return whether texts such as 1E2 are codes. Programs write numbers as 1e+02 or 1.0E2."""
    chunk_bytes = map(get_text_bytes, get_chunks(raw_column.values))
    if not any(b"E" in text_bytes or b"e" in text_bytes for text_bytes in chunk_bytes):
        return False
    if match_regex(raw_column.values, "[0-9][.,]|[.,][0-9]|[-+][0-9]").any():
        return False
    texts = raw_column.trimmed_values
    codes = texts.filter(from_numpy(match_regex(texts, "^[0-9]+([eE][0-9]+)?$")))
    if not match_regex(codes, "[eE]").any():
        return False
    has_equal_values = len(pc.unique(pc.cast(codes, pa.float64()))) < len(codes)
    has_fixed_length = len(pc.unique(pc.utf8_length(codes))) == 1
    return bool(
        has_equal_values
        or match_regex(codes, "^(0|[0-9]{2,})E|E0").any()
        or (
            match_regex(codes, "E").any() and (has_fixed_length or len(codes) <= MAX_CATEGORY_COUNT)
        )
    )


def _find_uniform_unit(converter: ColumnConverter, min_value_count: int) -> list[str]:
    """Return the spellings of the unit that at least `min_value_count` numbers all have."""
    raw_column = converter.raw_column
    if not is_text(raw_column.values) or converter.plain_numbers is not None:
        return []
    texts = raw_column.trimmed_values
    has_unit = match_numbers_with_unit(texts)
    if has_unit.sum() < min_value_count:
        return []
    has_unit &= ~match_regex(texts, f"(?i){MASKED_CODE_PATTERN}")
    has_unit &= ~converter.number_evidence.is_parsable
    if not _is_mostly_parsable(converter, has_unit):
        return []
    examples = list_shape_examples(texts.filter(from_numpy(has_unit)))
    spellings = sorted(set(filter(None, map(extract_unit, examples))))
    has_one_power = len({unit[-1] for unit in spellings if unit[-1].isdigit()}) <= 1
    return spellings if has_one_power and count_units(from_texts(examples)) == 1 else []


def describe_spellings(
    column: TypedColumn, multiplicities: NDArray[np.float64] | None = None
) -> Iterator[str]:
    """Yield the summary lines for the merged spellings and confusable categories of `column`.

    They omit rare values. `multiplicities` is the number of rows that each cell represents.
    """
    categories = _list_frequent_categories(column, multiplicities)
    listable = set(categories) if column.spellings else ()
    descriptions = [
        f"{quote_for_message(raw_text)} as {_describe_value(value)}"
        for raw_text, value in column.spellings
        if not isinstance(value, str) or value in listable
    ]
    if descriptions:
        yield f"In {column.name!r}, read {format_list(descriptions)}."
    if len(categories) <= 10_000 and (groups := _group_confusable_categories(categories)):
        examples = [" and ".join(map(quote_for_message, group[:3])) for group in groups[:5]]
        yield (
            f"In {column.name!r}, these are separate categories but differ only in letter "
            f"case or form: {'; '.join(examples)}{'; ...' if len(groups) > 5 else ''}."
        )


def _list_frequent_categories(
    column: TypedColumn, multiplicities: NDArray[np.float64] | None
) -> list[str]:
    if not isinstance(column, CategoricalColumn) or column.data_type != "text":
        return []
    categories = column.categories
    if len(categories) <= MAX_UNPOOLED_VALUE_COUNT:
        return list(map(str, categories))
    row_counts = (
        column.cell_counts
        if multiplicities is None
        else np.bincount(column.codes + 1, multiplicities, len(categories) + 1)[1:]
    )
    is_frequent = ~find_rare_values(row_counts, len(categories))
    return list(map(str, compress(categories, is_frequent.tolist())))


def _describe_value(value: object) -> str:
    if isinstance(value, str):
        return quote_for_message(value)
    if isinstance(value, float):
        return str(normalize_number(value))
    return "a missing value" if value is None else str(value).lower()


def _group_confusable_categories(categories: Iterable[str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for category in sorted(categories):
        groups.setdefault(to_confusable_key(category), []).append(category)
    return [group for group in groups.values() if len(group) > 1]
