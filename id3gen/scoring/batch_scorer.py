"""Convert a table's batches to a rule set's inputs, score them, and collect the warnings."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import compress, islice

import numpy as np

from id3gen.base.text_format import format_count, format_list
from id3gen.rules.columns import Column
from id3gen.rules.format_versions import compute_format_version
from id3gen.rules.ruleset import RuleSet
from id3gen.rules.stored_values import collect_known_texts
from id3gen.rules.text_matching import TextMatcher, get_binary_spellings, normalize_text
from id3gen.rules.validation import check_runnable
from id3gen.rules.value_sets import Ranges, ValueSet
from id3gen.scoring.input_messages import (
    MAX_EXAMPLE_COUNT,
    UnseenValues,
    collect_known_categories,
    describe_missing_values,
    describe_unseen_values,
)
from id3gen.scoring.padded_codes import check_leading_zeros
from id3gen.scoring.percent_scale import check_percent_scale
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches, match_rules
from id3gen.scoring.recorded_formats import (
    apply_recorded_options,
    build_reading_format,
    check_thousands_separator,
    describe_format_change,
    record_formats,
)
from id3gen.scoring.stored_columns import StoredColumnReader
from id3gen.tables.column_converter import ColumnConverter
from id3gen.tables.format_detection import FormatDetector
from id3gen.tables.rare_values import find_rare_values
from id3gen.tables.raw_column import RawColumn
from id3gen.tables.remedies import map_columns_reporting_all
from id3gen.tables.table import Table
from id3gen.tables.text_normalization import quote_for_message
from id3gen.tables.typed_columns import CategoricalColumn, NumericColumn, TypedColumn
from id3gen.tables.value_forms import is_identifying_text

_MAX_TRACKED_UNSEEN_VALUES = 10_000


class BatchScorer:
    def __init__(self, ruleset: RuleSet, table: Table, format_detector: FormatDetector) -> None:
        check_runnable(ruleset)
        self.ruleset = ruleset
        inputs = {
            table.find_column(column.name, "for the rules to test"): column
            for column in ruleset.inputs
        }
        format_detector = record_formats(
            format_detector, {table.names[index]: column for index, column in inputs.items()}
        )
        checks_padding = compute_format_version(ruleset) > 1  # Stored files keep their answers.
        self._converters = {
            index: _InputConverter(column, ruleset.tests, format_detector, checks_padding)
            for index, column in inputs.items()
        }
        # Two inputs, such as `x` and `X`, can resolve to the same table column.
        if len(self._converters) < len(ruleset.inputs):
            for column in ruleset.inputs:
                if column.name not in table.names:
                    raise table.build_missing_column_error(column.name, "for the rules to test")
        self.row_count = self.uncovered_count = self.abstained_count = 0

    @property
    def column_indexes(self) -> list[int]:
        """The table's column index for each input of the rule set."""
        return list(self._converters)

    def convert_batch(self, batch: Mapping[int, RawColumn]) -> tuple[list[TypedColumn], int]:
        """Return the rule set's inputs in `batch` as typed columns, and the row count."""
        row_count = len(next(iter(batch.values())).values)
        columns = map_columns_reporting_all(
            lambda index: self._converters[index].convert_column(batch[index]),
            self.column_indexes,
            row_count,
        )
        return columns, row_count

    def match_rules(self, batch: Mapping[int, RawColumn]) -> RuleMatches:
        columns, row_count = self.convert_batch(batch)
        matches = match_rules(self.ruleset, columns, row_count)
        self.row_count += row_count
        self.abstained_count += int(np.count_nonzero(matches.is_abstained))
        if self.ruleset.rules and not self.ruleset.points:
            is_uncovered = (matches.rule_indexes == UNCOVERED) & ~matches.is_abstained
            self.uncovered_count += int(np.count_nonzero(is_uncovered))
        for converter in self._converters.values():
            if (is_imputed := matches.imputed.get(converter.column.name)) is not None:
                converter.imputed_count += int(np.count_nonzero(is_imputed))
            if (is_abstained := matches.abstained.get(converter.column.name)) is not None:
                converter.abstained_count += int(np.count_nonzero(is_abstained))
        return matches

    def build_messages(self) -> list[str]:
        """Return the summary messages for all batches scored so far."""
        messages = [
            message
            for converter in self._converters.values()
            for message in converter.iter_messages()
        ]
        if self.abstained_count:
            messages.append(
                f"The rules abstain on {format_count(self.abstained_count, 'row')}, "
                "so there is no class."
            )
        if self.uncovered_count:
            messages.append(
                f"No rule covers {format_count(self.uncovered_count, 'row')}, so there is no class."
            )
        return messages


class _InputConverter:
    """Converts one input column in each batch, and counts its imputed and unseen values."""

    def __init__(
        self,
        column: Column,
        tests: Mapping[str, list[ValueSet]],
        format_detector: FormatDetector,
        checks_padding: bool,
    ) -> None:
        self.column = column
        self.imputed_count = self.abstained_count = 0
        self._tests = tests[column.name]
        self._format_detector = apply_recorded_options(format_detector, column)
        self._input_format = build_reading_format(column)
        self._thresholds = {
            threshold
            for test in self._tests
            if isinstance(test, Ranges)
            for threshold, _ in test.cuts
        }
        words = get_binary_spellings(self._thresholds) if column.data_type == "number" else {}
        self._spellings = {**words, **dict(column.spellings)}
        self._stored_reader = StoredColumnReader(column, self._tests, self._thresholds)
        self._conversion_messages: dict[str, None] = {}
        self._normalization_examples: dict[str, str] = {}
        self._unseen_row_counts = Counter[str]()
        self._unseen_count = 0
        self._checks_padding = checks_padding and not column.abstains_on_unseen

    def convert_column(self, raw_column: RawColumn) -> TypedColumn:
        raw_column = self._stored_reader.restore_values(raw_column)
        converter = ColumnConverter(
            raw_column, self._format_detector, self._spellings, input_format=self._input_format
        )
        name, data_type = self.column.name, self.column.data_type
        column = (
            self._convert_text(converter)
            if data_type == "text"
            else converter.convert_to(data_type)
        )
        self._conversion_messages |= dict.fromkeys(converter.messages)
        if isinstance(column, CategoricalColumn):
            return CategoricalColumn(name, column.data_type, column.codes, column.categories)
        self._conversion_messages |= dict.fromkeys(describe_format_change(converter))
        check_percent_scale(converter, column.values, self._thresholds)
        check_thousands_separator(converter, column.values, self._thresholds)
        return NumericColumn(name, column.data_type, column.values)

    @cached_property
    def _categories(self) -> frozenset[str]:
        return collect_known_categories(self.column, self._tests)

    @cached_property
    def _text_matcher(self) -> TextMatcher:
        return TextMatcher(collect_known_texts(self.column, self._tests))

    def _convert_text(self, converter: ColumnConverter) -> CategoricalColumn:
        raw_column = converter.raw_column
        categories: list[str | None] = list(raw_column.raw_texts)
        for index, raw_text in enumerate(raw_column.raw_texts):
            if raw_text not in self._categories and raw_text not in self._spellings:
                categories[index] = category = self._resolve_category(raw_text, converter)
                if category is None:
                    continue
                if category not in self._categories and category not in self._spellings:
                    self._count_unseen(category, int(raw_column.row_counts[index]))
                elif len(self._normalization_examples) < MAX_EXAMPLE_COUNT:
                    self._normalization_examples[raw_text] = category
        if self._checks_padding and self._unseen_count:
            texts = (None if text in self._spellings else text for text in categories)
            check_leading_zeros(raw_column, self._categories, texts)
        return converter.to_categorical("text", categories)

    def _count_unseen(self, category: str, row_count: int) -> None:
        self._unseen_count += row_count
        row_counts = self._unseen_row_counts
        if len(row_counts) < _MAX_TRACKED_UNSEEN_VALUES or category in row_counts:
            row_counts[category] += row_count

    def _resolve_category(self, raw_text: str, converter: ColumnConverter) -> str | None:
        """Return the category that `raw_text` denotes, or None if it is a missing value."""
        text = normalize_text(raw_text)
        is_known = text in self._categories or text in self._spellings
        if not is_known and text in converter.declared_missing_values:
            return None
        return self._text_matcher.match_text(raw_text)

    def iter_messages(self) -> Iterator[str]:
        column, name = self.column, repr(self.column.name)
        yield from self._conversion_messages
        if self._normalization_examples:
            examples = [
                f"{quote_for_message(raw_text)} as {quote_for_message(category)}"
                for raw_text, category in self._normalization_examples.items()
            ]
            yield f"In {name}, read {format_list(examples)}."
        intercepted_unseen_count = self._unseen_count if column.intercepts_unseen else 0
        missing_count = self.imputed_count + self.abstained_count - intercepted_unseen_count
        yield from describe_missing_values(column, missing_count)
        if self._unseen_count:
            texts = self._select_unseen_examples()
            has_other_values = len(texts) < len(self._unseen_row_counts)
            unseen = UnseenValues(self._unseen_count, texts, has_other_values)
            yield from describe_unseen_values(column, self._categories, unseen)

    def _select_unseen_examples(self) -> list[str]:
        """Return the first unseen values that are neither rare nor identifying."""
        row_counts, options = self._unseen_row_counts, self._format_detector.options
        distinct_count = len(self._categories) + len(row_counts)
        is_rare = find_rare_values(np.array(list(row_counts.values())), distinct_count)
        texts = compress(row_counts, (~is_rare).tolist())
        examples = (text for text in texts if not is_identifying_text(text, options))
        return list(islice(examples, MAX_EXAMPLE_COUNT))
