"""Convert a raw column to a given data type, for both training and scoring."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from id3gen.base.errors import Id3genError
from id3gen.base.text_format import format_count, format_list
from id3gen.rules.columns import DataType
from id3gen.rules.input_format import ClockFormat, DateFormat, InputFormat, parse_input_format
from id3gen.rules.text_matching import BOOLEAN_WORDS, MISSING_MARKERS, normalize_text
from id3gen.rules.value_sets import Category, Value
from id3gen.tables.arrow_arrays import (
    BoolArray,
    from_numpy,
    get_text_bytes,
    is_numeric,
    is_text,
)
from id3gen.tables.clock_detection import has_clock_type, infer_clock_notations, match_clock_times
from id3gen.tables.date_parser import (
    convert_timestamps_to_days,
    has_date_type,
)
from id3gen.tables.date_reading import DateReader
from id3gen.tables.format_detection import FormatDetector, FormatEvidence
from id3gen.tables.notation_inference import (
    are_plain_numbers,
    infer_number_notations,
    select_shape_examples,
)
from id3gen.tables.number_parser import DECIMAL_MARKS, extract_unit, match_numbers, parse_numbers
from id3gen.tables.percent_cells import convert_percent_cells, get_recorded_percent
from id3gen.tables.period_detection import match_periods
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.remedies import suggest_value_remedy
from id3gen.tables.text_normalization import (
    MISSING_WORDS,
    fold_text,
    quote_for_message,
)
from id3gen.tables.typed_columns import MISSING_CODE, CategoricalColumn, NumericColumn, TypedColumn
from id3gen.tables.value_forms import is_identifying_text

type Spellings = tuple[tuple[str, Value | None], ...]
"""Pairs of a raw text and the value that it is read as, or None for a missing value."""

_BOUND_PATTERN = r"^(?:[<>]=?|[≤≥]) ?(.+)$|^(.*[0-9]) ?[+]$"
"""Matches a censored number, such as <3 or 90+. One group has its limit."""
_ACCOUNTING_ZERO_PATTERN = "^[$€£¥₹] *-$|^- *[$€£¥₹]$"
_MAX_MALFORMED_FRACTION = 0.01
_DATA_TYPE_DESCRIPTIONS = {"number": "a number", "date": "a date", "boolean": "true or false"}


@dataclass(frozen=True, eq=False)
class ColumnConverter:
    """Converts one column. Intermediate results are computed on first use and cached."""

    raw_column: RawColumn
    format_detector: FormatDetector
    recorded_spellings: Mapping[str, Value | None] = field(default_factory=dict)
    """The spellings that the rule set records for this column."""
    extra_remedy: str = ""
    """One more remedy to list in the error for an invalid value."""
    input_format: InputFormat | None = None
    """The format that the rule set records for this column."""
    infers_format: bool = False
    """Whether this is a training column, whose notations are inferred."""
    accepts_stray_text: bool = False
    """Whether `_find_stray_text` applies. In a target, such text may be a class."""
    messages: list[str] = field(default_factory=list)
    units: set[str] = field(default_factory=set)
    """The currency and percent signs that the conversion found."""

    def convert_to(self, data_type: DataType) -> TypedColumn:
        match data_type:
            case "number":
                return self.convert_to_number()
            case "date":
                return self._convert_to_date()
            case "boolean":
                return self._convert_to_boolean()
            case _:
                return self._convert_to_text()

    @property
    def plain_numbers(self) -> NDArray[np.float64] | None:
        """`RawColumn.plain_numbers`, or None for text that has a decimal comma."""
        raw_column = self.raw_column
        if is_text(raw_column.decoded_values) and not self.format_detector.allows_decimal_point(
            raw_column.name
        ):
            return None
        return raw_column.plain_numbers

    @cached_property
    def number_evidence(self) -> FormatEvidence:
        return self.format_detector.collect_number_evidence(self.raw_column)

    @cached_property
    def date_evidence(self) -> FormatEvidence:
        return self.format_detector.collect_date_evidence(self.raw_column)

    @cached_property
    def clock_notations(self) -> tuple[str, ...]:
        """The notations of a training column that has more clock times than numbers."""
        raw_column, cache = self.raw_column, self.format_detector.clock_notations
        if b":" in get_text_bytes(texts := raw_column.trimmed_values) and (
            has_clock_type(raw_column.values)
            or match_clock_times(texts).sum() > self.number_evidence.is_parsable.sum()
        ):
            notations = infer_clock_notations(texts)
            # Every batch reads 12:30 as the first one did.
            if (
                notations
                and notations[0].endswith(("H:MM", "M:SS"))
                and notations[0].count(":") == 1
            ):
                return (*cache.setdefault(raw_column.name, notations[:1]), *notations[1:])
            return notations
        return ()

    @cached_property
    def declared_missing_values(self) -> frozenset[str]:
        """The empty string and the values of `--missing`."""
        markers = frozenset(map(normalize_text, self.format_detector.options.missing))
        for marker in markers:
            if re.fullmatch(r"[-+]?[0-9.]*[0-9]", marker):
                raise Id3genError(
                    f"--missing takes a word, but {marker} is a number, and generated code would "
                    "compare it as a number. Declare it as a special code, or empty those cells."
                )
        return markers | {""}

    def find_missing(self, is_candidate: BoolArray, words: Set[str] = frozenset()) -> BoolArray:
        """Return which distinct values in `is_candidate` are missing in a non-text column."""
        markers = MISSING_MARKERS | words | set(map(fold_text, self.declared_missing_values))
        texts = self.raw_column.distinct_values.filter(from_numpy(is_candidate)).to_pylist()
        is_missing = np.zeros(len(is_candidate), bool)
        is_missing[is_candidate] = [fold_text(text) in markers for text in texts]
        return is_missing

    def find_words(self, is_unparsed: BoolArray) -> BoolArray:
        """Return which values in `is_unparsed` have letters but no digit, and are not missing."""
        raw_column, options = self.raw_column, self.format_detector.options
        is_word = is_unparsed & ~self.find_missing(is_unparsed, MISSING_WORDS)
        texts = map(raw_column.get_text, np.flatnonzero(is_word).tolist())
        is_word[is_word] = [
            any(map(str.isalpha, text))
            and not any(map(str.isdigit, text))
            and not is_identifying_text(text, options)
            for text in texts
        ]
        return is_word

    def _find_stray_text(self, is_invalid: BoolArray, is_time: bool) -> BoolArray:
        """Return which values in `is_invalid` are read as missing values instead of refused.

        That is one recurring word, such as T for trace. A rare word may be a typo or a shifted
        cell, and several words may be opposites. If `is_time`, it is also a few malformed cells.
        """
        raw_column, options = self.raw_column, self.format_detector.options
        if not 0 < is_invalid.sum() <= MAX_UNPOOLED_VALUE_COUNT:
            return np.zeros_like(is_invalid)
        texts = list(map(raw_column.get_text, np.flatnonzero(is_invalid).tolist()))
        row_count = raw_column.row_counts[is_invalid].sum()
        if is_time and row_count <= _MAX_MALFORMED_FRACTION * raw_column.row_counts.sum():
            return is_invalid & (not any(is_identifying_text(text, options) for text in texts))
        is_recurring = len(set(map(str.casefold, texts))) == 1 and row_count >= MIN_LISTED_ROW_COUNT
        return self.find_words(is_invalid & is_recurring)

    def convert_to_number(self) -> NumericColumn:
        column, percent = self._parse_number_cells(), self.format_detector.options.percent
        if not self.raw_column.is_percent_formatted:
            return column
        if percent == "auto" and self.infers_format:
            self.messages.append(
                f"Read 12% as 0.12 in {column.name!r}, as the file stores it; "
                "--percent number would make it 12."
            )
        percent = get_recorded_percent(self.input_format) if percent == "auto" else percent
        return convert_percent_cells(column, self.raw_column, percent)

    def _parse_number_cells(self) -> NumericColumn:
        raw_column, options = self.raw_column, self.format_detector.options
        if isinstance(self.input_format, ClockFormat) and not is_numeric(raw_column.decoded_values):
            return self._convert_clock_times(self.input_format)
        if self.plain_numbers is not None:
            return NumericColumn(raw_column.name, "number", self.plain_numbers)
        if self.infers_format and (notations := self.clock_notations):
            self.messages.append(
                f"Read {raw_column.name!r} as times, written as {format_list(notations)}."
            )
            clock_format = parse_input_format("number", notations)
            assert isinstance(clock_format, ClockFormat)
            return replace(self._convert_clock_times(clock_format), written_as=notations)
        mark_name = self.format_detector.detect_decimal_mark(raw_column, self.number_evidence)
        values, indexes_by_unit = parse_numbers(
            raw_column.trimmed_values,
            self.number_evidence.is_parsable_by_format[mark_name],
            DECIMAL_MARKS[mark_name],
            options.unit,
            percent_as_fraction=options.percent == "fraction",
        )
        self._check_units(values, indexes_by_unit)
        recorded_mark = self.format_detector.recorded_formats.get(("decimal", raw_column.name))
        if mark_name == "comma" != recorded_mark:
            self.messages.append(f"Read {raw_column.name!r} with a decimal comma.")
        written_as = self._infer_number_notations(values, mark_name) if self.infers_format else ()
        limits = self._parse_bounds(np.isnan(values), mark_name) if self.infers_format else {}
        values[list(limits)] = list(limits.values())
        column = self._build_numeric_column(
            "number",
            values,
            self.number_evidence.find_other_formats(mark_name),
            f"does not have a decimal {mark_name}, unlike the rest of the column (see --decimal)",
        )
        bounds = {raw_column.distinct_values[code].as_py(): limits[code] for code in limits}
        spellings = tuple(sorted((dict(column.spellings) | bounds).items()))
        return replace(column, spellings=spellings, written_as=written_as)

    def _parse_bounds(self, is_unparsed: BoolArray, mark_name: str) -> dict[int, float]:
        """Return, by code, the limit of each censored number, and 0 for a spreadsheet's `$ -`.

        Return none if there are too many to list as spellings.
        """
        codes, options = np.flatnonzero(is_unparsed), self.format_detector.options
        if not 0 < len(codes) <= MAX_UNPOOLED_VALUE_COUNT:
            return {}
        texts = self.raw_column.trimmed_values.take(from_numpy(codes))
        texts = pc.replace_substring_regex(texts, _BOUND_PATTERN, r"\1\2")
        texts = pc.replace_substring_regex(texts, _ACCOUNTING_ZERO_PATTERN, "0")
        limits, _ = parse_numbers(
            texts,
            match_numbers(texts, options.unit)[mark_name],
            DECIMAL_MARKS[mark_name],
            options.unit,
            percent_as_fraction=options.percent == "fraction",
        )
        is_bound = np.isfinite(limits)
        return dict(zip(codes[is_bound].tolist(), limits[is_bound].tolist(), strict=True))

    def _infer_number_notations(
        self, values: NDArray[np.float64], mark_name: str
    ) -> tuple[str, ...]:
        examples = select_shape_examples(self.raw_column.trimmed_values, values)
        if are_plain_numbers(examples, DECIMAL_MARKS[mark_name]):
            return ()
        if not any(re.search("[0-9][.,]|[.,][0-9]", text) for text in examples):
            mark_name = self.format_detector.guess_table_mark(self.raw_column)
        return infer_number_notations(
            examples, DECIMAL_MARKS[mark_name], self.format_detector.options
        )

    def _convert_clock_times(self, clock_format: ClockFormat) -> NumericColumn:
        texts = self.raw_column.trimmed_values.to_pylist()
        seconds = np.array(list(map(clock_format.parse_text, texts)), np.float64)
        reason = "is not a time or duration like the other values"
        return self._build_numeric_column(
            "number", seconds, np.isnan(seconds), reason, is_time=True
        )

    def _check_units(
        self, values: NDArray[np.float64], indexes_by_unit: Mapping[str, list[int]]
    ) -> None:
        """Record the units, and raise an error if the column has more than one."""
        raw_column, groups = self.raw_column, dict(indexes_by_unit)
        if "%" in indexes_by_unit and self.format_detector.options.percent == "auto":
            if get_recorded_percent(self.input_format) == "auto":
                self.messages.append(
                    f"Read 12% as 12 in {raw_column.name!r}; --percent fraction would make it 0.12."
                )
            # A nonzero number without "%" may be a fraction, so it counts as another unit.
            nonzero_indexes = np.flatnonzero(np.nan_to_num(values))
            unitless_indexes = np.setdiff1d(nonzero_indexes, indexes_by_unit["%"])
            if len(unitless_indexes):
                groups[""] = unitless_indexes.tolist()
        self.units.update(indexes_by_unit)
        if len(groups) > 1:
            rarest_unit, *_, most_common_unit = sorted(
                groups, key=lambda unit: raw_column.row_counts[groups[unit]].sum()
            )
            rare_code, common_code = groups[rarest_unit][0], groups[most_common_unit][0]
            flag = "--percent number or fraction" if "%" in groups else f"--unit '{rarest_unit}'"
            raise raw_column.build_error(
                f"{quote_for_message(raw_column.get_text(rare_code))} is not in the same unit as "
                f"{quote_for_message(raw_column.get_text(common_code))}. "
                f"Convert it, or accept both with {flag}.",
                rare_code,
            ).with_remedy(**({"percent": "fraction"} if "%" in groups else {"unit": [rarest_unit]}))

    def _convert_to_date(self) -> NumericColumn:
        raw_column = self.raw_column
        if has_date_type(raw_column.decoded_values):
            days = convert_timestamps_to_days(raw_column.decoded_values)
            return NumericColumn(raw_column.name, "date", days)
        recorded_format = self.input_format if isinstance(self.input_format, DateFormat) else None
        reader = DateReader(
            raw_column, self.format_detector, recorded_format, self.infers_format, self.messages
        )
        is_date = self.date_evidence.is_parsable
        if (
            self.infers_format
            and not is_date.all()
            and match_periods(raw_column.trimmed_values).sum() > is_date.sum()
        ):
            days, written_as = reader.read_periods()
            has_other_format = np.isnan(days)
            reason = "is not a month or quarter like the other values"
        else:
            order = self.format_detector.detect_date_order(raw_column, self.date_evidence)
            days, written_as = reader.read_days(order)
            has_other_format = self.date_evidence.find_other_formats(order)
            reason = (
                f"is not in the order {order}, unlike the rest of the column (see --date-order)"
            )
        column = self._build_numeric_column("date", days, has_other_format, reason)
        return replace(column, written_as=written_as)

    def _build_numeric_column(
        self,
        data_type: DataType,
        values: NDArray[np.float64],
        has_other_format: BoolArray,
        other_format_reason: str,
        is_time: bool = False,
    ) -> NumericColumn:
        """Build the column from `values`: one per distinct value, NaN where parsing failed."""
        raw_column = self.raw_column
        is_unparsed = np.isnan(values)
        is_accepted = self.find_missing(is_unparsed, MISSING_WORDS if self.infers_format else set())
        if self.accepts_stray_text and not is_unparsed.all():
            is_accepted |= self._find_stray_text(is_unparsed & ~is_accepted, is_time)
        spellings = []
        for code in np.flatnonzero(is_unparsed if self.recorded_spellings else is_accepted):
            raw_text = raw_column.distinct_values[int(code)].as_py()
            if raw_text in self.recorded_spellings:
                recorded_value = self.recorded_spellings[raw_text]
                values[code] = np.nan if recorded_value is None else recorded_value
                is_accepted[code] = True
            elif raw_text and is_accepted[code]:
                spellings.append((raw_text, None))
        if (is_invalid := is_unparsed & ~is_accepted).any():
            first_code = raw_column.find_first_code(is_invalid)
            reason = other_format_reason if has_other_format[first_code] else None
            raise self.build_invalid_value_error(data_type, is_invalid, reason)
        row_values = np.append(values, np.nan).take(raw_column.codes)
        return NumericColumn(raw_column.name, data_type, row_values, tuple(sorted(spellings)))

    def build_invalid_value_error(
        self, data_type: DataType, is_invalid: BoolArray, reason: str | None = None
    ) -> Id3genError:
        """Return the error for the first cell whose distinct value is in `is_invalid`."""
        raw_column = self.raw_column
        code = raw_column.find_first_code(is_invalid)
        text = raw_column.get_text(code)
        reason = reason or f"is not {_DATA_TYPE_DESCRIPTIONS[data_type]}"
        if other_cell_count := raw_column.row_counts[is_invalid].sum() - 1:
            reason += f", and {format_count(other_cell_count, 'more cell')} cannot be read"
        subject, remedies, unit = quote_for_message(text), ["Correct it"], None
        if is_identifying_text(text, self.format_detector.options):
            subject = "a value that may identify someone"
            remedies.append("empty the cell")
        else:
            if data_type == "number" and (unit := extract_unit(text)):
                remedies.append(f"drop the unit with --unit {quote_for_message(unit)}")
            remedies.append(f"read it as a missing value with --missing {subject}")
        table = self.format_detector.table
        if can_skip_rows := bool(table and table.header_candidates):
            row_number = raw_column.get_row_number(raw_column.find_cell_index(code))
            remedies.append(f"skip the row with --skip-row {row_number}")
        if self.extra_remedy:
            remedies.append(self.extra_remedy)
        remedy = suggest_value_remedy(
            raw_column,
            is_invalid,
            self.format_detector.options,
            unit=unit,
            can_skip_rows=can_skip_rows,
            can_set_type=bool(self.extra_remedy),
        )
        return raw_column.build_error(
            f"{subject} {reason}. {', '.join(remedies[:-1])}, or {remedies[-1]}.",
            code,
        ).with_remedy(**remedy)

    def _convert_to_boolean(self) -> CategoricalColumn:
        raw_column = self.raw_column
        values: list[Category | None] = []
        is_invalid = ~self.find_missing(np.ones(len(raw_column.distinct_values), bool))
        text_pairs = zip(raw_column.raw_texts, raw_column.normalized_texts, strict=True)
        for code, (raw_text, text) in enumerate(text_pairs):
            value = self.recorded_spellings.get(raw_text, BOOLEAN_WORDS.get(text.casefold()))
            values.append(None if value is None else bool(value))
            is_invalid[code] &= value is None and raw_text not in self.recorded_spellings
        if is_invalid.any():
            raise self.build_invalid_value_error("boolean", is_invalid)
        spellings = [
            (raw_text, value)
            for raw_text, value in zip(raw_column.raw_texts, values, strict=True)
            if raw_text.lower() not in ("", "true", "false") and is_text(raw_column.decoded_values)
        ]
        return self.to_categorical("boolean", values, tuple(sorted(spellings)))

    def _convert_to_text(self) -> CategoricalColumn:
        raw_column = self.raw_column
        missing_markers, raw_texts = self.declared_missing_values, raw_column.raw_texts
        if self.infers_format and (table := self.format_detector.table):
            missing_markers = missing_markers.union(table.select_null_markers(raw_column))
        values = [None if text in missing_markers else text for text in raw_column.normalized_texts]
        if values == raw_texts and (
            is_text(raw_column.decoded_values) or len(set(raw_texts)) == len(raw_texts)
        ):
            # Training has already counted the cells, to recognize identifiers.
            is_counted = self.infers_format and raw_column.multiplicities is None
            counts = raw_column.row_counts.astype(np.intp) if is_counted else None
            return CategoricalColumn(
                raw_column.name, "text", raw_column.codes, tuple(raw_texts), known_counts=counts
            )
        spellings = {
            raw_text: value
            for raw_text, value in zip(raw_texts, values, strict=True)
            if raw_text and raw_text != value
        }
        return self.to_categorical("text", values, tuple(sorted(spellings.items())))

    def to_categorical(
        self, data_type: DataType, values: Sequence[Category | None], spellings: Spellings = ()
    ) -> CategoricalColumn:
        """Build the column from `values`: one category per distinct value, or None if missing."""
        category_codes: dict[Category, int] = {}
        codes = [
            MISSING_CODE if value is None else category_codes.setdefault(value, len(category_codes))
            for value in values
        ]
        row_codes = np.array([*codes, MISSING_CODE], np.int32).take(self.raw_column.codes)
        return CategoricalColumn(
            self.raw_column.name, data_type, row_codes, tuple(category_codes), spellings
        )
