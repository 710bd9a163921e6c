"""Count each input's missing, unseen and invalid values in an engine, and describe them.

The counts are aggregates that a caller adds to its own query, so they need no scan. Examples of
unseen values need one, and rare or identifying values stay in the engine.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, NamedTuple

from id3gen.base.text_format import format_count
from id3gen.database.relation import Relation
from id3gen.database.session import decode_texts
from id3gen.database.value_groups import iter_column_chunks
from id3gen.database.value_summaries import build_matched_text_sql, build_text_form_sql
from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, Rule, RuleSet
from id3gen.rules.value_sets import Categories
from id3gen.scoring.input_messages import (
    MAX_EXAMPLE_COUNT,
    UnseenValues,
    collect_known_categories,
    describe_missing_values,
    describe_unseen_values,
)
from id3gen.tables.options import ReadOptions
from id3gen.tables.rare_values import MAX_UNPOOLED_VALUE_COUNT, MIN_LISTED_ROW_COUNT
from id3gen.tables.value_forms import IDENTIFYING_FORMS, build_form_patterns, is_identifying_text

_MISSING, _UNSEEN, _VALID, _INVALID = "missing", "unseen", "valid", ""
_COUNTED_STATUSES = (_MISSING, _UNSEEN, _INVALID)
_INPUTS_PER_QUERY = 300
"""Each input has an aggregate per counted status, and engines limit the number of columns."""

type _StatusCounts = Sequence[tuple[int, ...]]
"""Per input, the number of rows with each of `_COUNTED_STATUSES`."""


class _ReportedInput(NamedTuple):
    column: Column
    known_categories: frozenset[str]
    status_sql: str
    """Whether the value is missing, unseen, valid or invalid."""


@dataclass(frozen=True)
class InputReport:
    relation: Relation
    options: ReadOptions
    inputs: Sequence[_ReportedInput] = ()

    @property
    def select_items(self) -> list[str]:
        """The items to select from the relation, whose alias is `t`, in a subquery."""
        return _build_select_items(self.inputs[:_INPUTS_PER_QUERY])

    @property
    def aggregates(self) -> list[str]:
        """The aggregates to select from that subquery."""
        return _build_aggregates(self.inputs[:_INPUTS_PER_QUERY])

    def complete_counts(self, aggregate_totals: Sequence[Any]) -> _StatusCounts:
        """Return the counts of all inputs, given the totals of `aggregates`."""
        totals = map(int, [*aggregate_totals, *self._fetch_remaining_totals()])
        return list(batched(totals, len(_COUNTED_STATUSES), strict=True))

    def find_fully_listed(self, counts: _StatusCounts) -> set[str]:
        """Return the names of the columns whose values are all missing or in their COLUMN line."""
        return {
            column.name
            for (column, known, _), (_, *other_counts) in zip(self.inputs, counts, strict=True)
            if column.categories and known == set(column.categories) and not any(other_counts)
        }

    def build_messages(self, counts: _StatusCounts) -> Iterator[str]:
        """Yield the messages that a file would give."""
        examples = self._fetch_examples(
            [index for index, (_, unseen_count, _) in enumerate(counts) if unseen_count]
        )
        for index, (column, known_categories, _) in enumerate(self.inputs):
            missing_count, unseen_count, invalid_count = counts[index]
            yield from describe_missing_values(column, missing_count)
            if unseen_count:
                row_counts = examples[index]
                has_other_values = sum(row_counts.values()) < unseen_count
                unseen = UnseenValues(unseen_count, list(row_counts), has_other_values)
                yield from describe_unseen_values(column, known_categories, unseen)
            if invalid_count:
                yield (
                    f"{column.name!r}: {format_count(invalid_count, 'invalid value')}, "
                    "given no class."
                )

    def _fetch_remaining_totals(self) -> Iterator[Any]:
        session, from_sql = self.relation.session, self.relation.from_sql
        for inputs in batched(self.inputs[_INPUTS_PER_QUERY:], _INPUTS_PER_QUERY, strict=False):
            yield from session.fetch_row(
                f"SELECT {', '.join(_build_aggregates(inputs))} FROM "
                f"(SELECT {', '.join(_build_select_items(inputs))} "
                f"FROM {from_sql} t{session.engine.optimization_fence}) s"
            )

    def _fetch_examples(self, input_indexes: Sequence[int]) -> dict[int, dict[str, int]]:
        """Return each input's most frequent unseen values that may be shown, with row counts."""
        relation = self.relation
        expressions = {
            index: self._build_unseen_text_sql(self.inputs[index]) for index in input_indexes
        }
        examples: dict[int, dict[str, int]] = {index: {} for index in input_indexes}
        for aliases, query in iter_column_chunks(relation.from_sql, expressions):
            offsets, values, row_counts = relation.session.fetch_columns(
                self._build_example_query(query, aliases)
            )
            indexes = list(aliases)
            for offset, text, row_count in zip(
                offsets, decode_texts(values), row_counts, strict=True
            ):
                # The engine does not apply NFC, so it may not recognize every form.
                if not is_identifying_text(text.strip(), self.options):
                    examples[indexes[int(offset)]][text] = int(row_count)
        return examples

    def _build_unseen_text_sql(self, reported_input: _ReportedInput) -> str:
        relation, dialect = self.relation, self.relation.dialect
        index = relation.table.find_column(reported_input.column.name, "for the rules to test")
        text_sql = dialect.conversions.as_text.format(
            x=dialect.conversions.as_digits.format(x=relation.format_column(index))
        )
        return f"CASE WHEN {reported_input.status_sql} = '{_UNSEEN}' THEN RTRIM({text_sql}) END"

    def _build_example_query(self, query: str, aliases: Mapping[int, str]) -> str:
        engine = self.relation.session.engine
        fence = engine.optimization_fence
        unpivot_query = engine.build_unpivot_query(query, list(aliases.values()))
        known_counts = " ".join(
            f"WHEN {offset} THEN {len(self.inputs[index].known_categories)}"
            for offset, index in enumerate(aliases)
        )
        frequent_values = (
            f"SELECT j, v, n, {build_matched_text_sql(engine, 'v')} AS matched_text "
            "FROM (SELECT j, v, n, COUNT(*) OVER (PARTITION BY j) AS unseen_count "
            f"FROM (SELECT j, v, COUNT(*) AS n FROM ({unpivot_query}) s "
            f"WHERE v IS NOT NULL GROUP BY j, v) g) c WHERE n >= {MIN_LISTED_ROW_COUNT} "
            f"OR unseen_count + CASE j {known_counts} END <= {MAX_UNPOOLED_VALUE_COUNT}{fence}"
        )
        form_sql = build_text_form_sql(engine, "matched_text", build_form_patterns(self.options))
        return (
            "SELECT j, v, n FROM (SELECT j, v, n, "
            "ROW_NUMBER() OVER (PARTITION BY j ORDER BY n DESC, v) AS frequency_rank "
            f"FROM (SELECT j, v, n, {form_sql} AS form FROM ({frequent_values}) f{fence}) l "
            f"WHERE form NOT IN ({', '.join(map(str, IDENTIFYING_FORMS))})) p "
            f"WHERE frequency_rank <= {MAX_EXAMPLE_COUNT} ORDER BY j, frequency_rank"
        )


def plan_input_report(
    rulesets: Sequence[RuleSet],
    relation: Relation,
    options: ReadOptions,
    build_rule_id_sql: Callable[[RuleSet], str],
) -> InputReport:
    """Plan a report on the inputs of `rulesets`.

    A value's status is the matching rule of a small rule set, so the report reads each value
    exactly as scoring does.
    """
    known_categories = dict.fromkeys(
        (column, collect_known_categories(column, ruleset.tests[column.name]))
        for ruleset in rulesets
        for column in ruleset.inputs
    )
    inputs = [
        _ReportedInput(column, known, build_rule_id_sql(_build_status_rules(column, known)))
        for column, known in known_categories
    ]
    return InputReport(relation, options, inputs)


def _build_status_rules(column: Column, known_categories: frozenset[str]) -> RuleSet:
    column = replace(
        column, missing_as=None, unseen_as=None, abstains_on_missing=False, abstains_on_unseen=False
    )
    values_by_status = {_MISSING: (column.domain - column.domain).with_missing(True)}
    if column.data_type == "text":
        values_by_status[_UNSEEN] = Categories(known_categories, negated=True)
    rules = [
        *(
            Rule(status, (Condition(column.name, values),), status)
            for status, values in values_by_status.items()
        ),
        Rule(_VALID, (), _VALID),
    ]
    classes = tuple(rule.label for rule in rules)
    return RuleSet(f"{column.name} status", classes, (column,), tuple(rules), ordered=True)


def _build_select_items(inputs: Sequence[_ReportedInput]) -> list[str]:
    return [f"{status_sql} AS s{index}" for index, (_, _, status_sql) in enumerate(inputs)]


def _build_aggregates(inputs: Sequence[_ReportedInput]) -> list[str]:
    return [
        f"COUNT(CASE WHEN s{index} = '{status}' THEN 1 END)"
        for index in range(len(inputs))
        for status in _COUNTED_STATUSES
    ]
