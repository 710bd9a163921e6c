"""Count rows by outcome and actual class, inside an engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.text_format import format_count
from id3gen.database.class_probabilities import (
    build_class_index_sql,
    build_margin_sql,
    build_probability_query,
)
from id3gen.database.input_report import InputReport, plan_input_report
from id3gen.database.relation import Relation
from id3gen.database.row_attributes import SqlAttributes, read_sql_attributes
from id3gen.database.rule_expressions import (
    build_outcome_expressions,
    build_rule_id_sql,
)
from id3gen.database.table_schema import fetch_table_schema
from id3gen.emit.sql.literals import format_identifier
from id3gen.emit.sql.outcome_expressions import OutcomeExpressions
from id3gen.emit.sql.select_list import resolve_output_names
from id3gen.rules.ruleset import PointGroup, RuleSet
from id3gen.rules.validation import find_unsatisfiable_conditions
from id3gen.scoring.contingency_table import ContingencyTable, CountOptions
from id3gen.scoring.match_probes import MatchProbe, build_match_probes
from id3gen.scoring.outcome_accumulator import (
    KEYS_PER_RULESET,
    OutcomeAccumulator,
    find_positive_index,
)
from id3gen.scoring.plan_executor import UNCOVERED
from id3gen.tables.options import ReadOptions
from id3gen.tables.text_normalization import fold_text

_RULES_PER_QUERY = 800
"""Each rule's count is an aggregate, and engines limit the number of columns."""
_MAX_ALIASED_INPUT_COUNT = 200
"""Each input then has a column in a subquery, per rule set or probe."""


def count_relation_outcomes(
    rulesets: Sequence[RuleSet],
    relation: Relation,
    options: ReadOptions,
    weight: str | None = None,
    has_target: bool | None = True,
    reports_inputs: bool = True,
    **keywords: Any,
) -> ContingencyTable:
    """Count the rows of `relation` by outcome and class. `keywords` are other `CountOptions`.

    If `has_target` is None, the target column is used only if the relation has it. With
    `reports_inputs`, the messages describe each input's missing and unseen values.
    """
    table, target, messages = relation.table, rulesets[0].target, []
    if has_target is None:
        has_target = fold_text(target) in map(fold_text, table.names)
        if not has_target:
            messages.append(
                f"{table.source} has no column {target!r}, so there are no actual outcomes."
            )
    count_options = CountOptions(weight, **keywords)
    attributes = read_sql_attributes(rulesets, relation, options, count_options, has_target)
    report = InputReport(relation, options)
    if reports_inputs:
        report = _plan_report(rulesets, relation, options)
    counter = _RelationCounter(rulesets, relation, attributes, count_options)
    messages += counter.count_outcomes(report)
    if len(rulesets) == 1:
        counter.count_details()
    group_names = attributes.groups.names if attributes.groups else ()
    return counter.accumulator.build_table(messages, group_names)


class _MatchTest(NamedTuple):
    position: int
    group_sql: str
    rule_number: int
    needs_class: bool
    """Whether only the rows that get a class are counted."""


class _RelationCounter:
    """Runs the aggregate queries, and adds their results to `accumulator`."""

    def __init__(
        self,
        rulesets: Sequence[RuleSet],
        relation: Relation,
        attributes: SqlAttributes,
        options: CountOptions,
    ) -> None:
        self.accumulator = OutcomeAccumulator(rulesets, options)
        self._rulesets, self._attributes, self._options = rulesets, attributes, options
        self._relation, self._fully_listed_names = relation, set[str]()
        self._alias_numbers, self._input_items = count(), list[str]()
        # On the other engines, the additional subquery costs about as much as it saves.
        self._aliases_inputs = (
            relation.dialect.name == "sqlite"
            and sum(len(ruleset.inputs) for ruleset in rulesets) <= _MAX_ALIASED_INPUT_COUNT
        )
        self._matches = list(map(self._build_expressions, rulesets))

    def count_outcomes(self, report: InputReport) -> list[str]:
        """Count the outcomes, and return the messages of `report` and on rows with no class."""
        items, keys = [], []
        for index, (ruleset, matches) in enumerate(zip(self._rulesets, self._matches, strict=True)):
            match_items, scores = _list_match_items(matches, f"m{index}_")
            items += match_items
            reduced_score = scores[0] if scores else "0"
            if ruleset.points and len(scores) > 1:
                reduced_score = build_class_index_sql(self._relation, ruleset.points, scores)
            keys += _list_outcome_keys(f"m{index}_", scores)
            margin = build_margin_sql(self._relation, ruleset, scores)
            keys += [f"COALESCE({reduced_score}, 0)", f"COALESCE({margin}, 0)"]
        key_columns, labels, groups, (totals, amounts, row_counts, *report_totals) = (
            self._aggregate_rows(
                items,
                keys,
                ["SUM(w)", "SUM(w * a)", "COUNT(*)", *report.aggregates],
                report.select_items,
            )
        )
        rows = self._attributes.decode_rows(labels, groups, totals)
        self.accumulator.add_reduced_outcomes(
            key_columns, replace(rows, amounts=amounts.astype(np.float64))
        )
        status_counts = report.complete_counts([column.sum() for column in report_totals])
        self._fully_listed_names = report.find_fully_listed(status_counts)
        messages = list(report.build_messages(status_counts))
        for ruleset, (rule_indexes, _, is_unscored, *_) in zip(
            self._rulesets, batched(key_columns, KEYS_PER_RULESET, strict=True), strict=True
        ):
            has_no_class = (rule_indexes == UNCOVERED) & (is_unscored == bool(ruleset.points))
            messages += _describe_unmatched_rows(ruleset, int(row_counts[has_no_class].sum()))
        return messages

    def count_details(self) -> None:
        """Count what only a single rule set has: matches, probabilities and patterns."""
        if self._options.counts_matches:
            self._count_matches()
        if (points := self._rulesets[0].points) and points.score_count > 1:
            self._count_probabilities()
        if points and self._options.collects_patterns:
            self._count_patterns()

    def _count_matches(self) -> None:
        [ruleset], [matches] = self._rulesets, self._matches
        # Computing the score in every chunk would take time quadratic in the number of rules.
        match_items = _list_index_items(matches, "m_")
        match_items += [f"{matches.score_presence} AS m_s"] if ruleset.points else []
        has_class = "m_s IS NOT NULL" if ruleset.points else f"m_r <> {UNCOVERED}"
        probes = build_match_probes(ruleset, self._options.counts_inputs, self._fully_listed_names)
        tests = [test for probe in probes for test in self._list_match_tests(probe)]
        for chunk in batched(tests, _RULES_PER_QUERY, strict=False):
            aliases = {test.group_sql: f"x{test.position}" for test in chunk}
            aggregates = [
                f"SUM(CASE WHEN {aliases[sql]} = {number} THEN w ELSE 0 END)"
                for _, sql, number, _ in chunk
            ]
            [has_policy_match, is_classified], labels, groups, totals = self._aggregate_rows(
                [*match_items, *(f"{sql} AS {alias}" for sql, alias in aliases.items())],
                [
                    f"CASE WHEN {test} THEN 1 ELSE 0 END"
                    for test in (f"m_p <> {UNCOVERED}", has_class)
                ],
                aggregates,
            )
            rows = self._attributes.decode_rows(labels, groups, totals[0])
            for test, sums in zip(chunk, totals, strict=True):
                weights = sums.astype(float) * (is_classified if test.needs_class else 1)
                self.accumulator.add_position_counts(
                    test.position, has_policy_match == 1, replace(rows, weights=weights)
                )

    def _list_match_tests(self, probe: MatchProbe) -> list[_MatchTest]:
        """Return a test per rule of `probe`, except those that no row can match."""
        assert probe.ruleset.points is not None
        unsatisfiable = {id(rule) for rule, _ in find_unsatisfiable_conditions(probe.ruleset)}
        positions = count(probe.first_position)
        numbered_groups = [
            [(next(positions), rule) for rule in group.rules] for group in probe.groups
        ]
        rules_by_position = [
            {position: rule for position, rule in group if id(rule) not in unsatisfiable}
            for group in numbered_groups
        ]
        expressions = self._matches[0]
        if not probe.is_model:
            groups = tuple(PointGroup(None, tuple(rules.values())) for rules in rules_by_position)
            ruleset = replace(probe.ruleset, points=replace(probe.ruleset.points, groups=groups))
            expressions = self._build_expressions(ruleset)
        return [
            _MatchTest(position, sql, number, not probe.is_policy)
            for rules, sql in zip(rules_by_position, expressions.group_numbers, strict=True)
            for number, position in enumerate(rules, 1)
        ]

    def _count_probabilities(self) -> None:
        [ruleset], relation, attributes = self._rulesets, self._relation, self._attributes
        assert ruleset.points is not None
        if not attributes.code_by_text:
            return
        items, scores = _list_match_items(self._matches[0], "m_")
        query = build_probability_query(
            relation,
            self._build_row_query(items),
            ruleset.points,
            scores,
            attributes,
            find_positive_index(ruleset, self._options),
        )
        groups, bins, is_event, *sums, unscored_counts = (
            column.astype(np.float64) for column in relation.session.fetch_columns(query)
        )
        sums[-1][unscored_counts > 0] = -np.inf
        self.accumulator.add_probability_sums(
            [groups.astype(np.int32), bins.astype(np.int32), is_event == 1], sums
        )

    def _count_patterns(self) -> None:
        [matches] = self._matches
        items, scores = _list_match_items(matches, "m_")
        aliases = [f"x{index}" for index in range(len(matches.group_numbers))]
        items += map(
            "COALESCE({}, 0) - 1 AS {}".format, matches.group_numbers, aliases, strict=True
        )
        (rule_indexes, policy_indexes, is_unscored, *group_matches), labels, groups, [totals] = (
            self._aggregate_rows(items, [*_list_outcome_keys("m_", scores), *aliases], ["SUM(w)"])
        )
        self.accumulator.add_patterns(
            [rule_indexes, policy_indexes, is_unscored == 1],
            group_matches,
            self._attributes.decode_rows(labels, groups, totals),
        )

    def _build_expressions(self, ruleset: RuleSet) -> OutcomeExpressions:
        prefix = f"i{next(self._alias_numbers)}_" if self._aliases_inputs else None
        expressions = build_outcome_expressions(ruleset, self._relation, prefix)
        self._input_items += expressions.input_items
        return expressions

    def _build_row_query(self, items: Sequence[str], table_items: Sequence[str] = ()) -> str:
        """Return a FROM item. `items` use outcome expressions, and `table_items` the relation."""
        relation, attributes = self._relation, self._attributes
        if not self._input_items:
            return attributes.build_row_query(relation, [*table_items, *items])
        inputs_sql = attributes.build_row_query(relation, [*table_items, *self._input_items])
        select_list = ", ".join(["i.*" if table_items else "y, w, a, g", *items])
        fence = relation.session.engine.optimization_fence
        return f"(SELECT {select_list} FROM {inputs_sql} i{fence})"

    def _aggregate_rows(
        self,
        items: Sequence[str],
        keys: Sequence[str],
        aggregates: Sequence[str],
        table_items: Sequence[str] = (),
    ) -> tuple[list[NDArray[np.int64]], NDArray[Any], NDArray[Any], list[NDArray[Any]]]:
        """Group by the integer `keys`, the label and the group, and return them and `aggregates`.

        `keys` and `aggregates` use the aliases of `items` and `table_items`.
        """
        relation, aliases = self._relation, [f"k{index}" for index in range(len(keys))]
        key_items = ", ".join(map("{} AS {}".format, keys, aliases, strict=True))
        rows_sql = self._build_row_query(items, table_items)
        group_keys = ", ".join(["y", "g", *aliases])
        totals = (f"{aggregate} AS total_{index}" for index, aggregate in enumerate(aggregates))
        labels, groups, *columns = relation.session.fetch_columns(
            f"SELECT {group_keys}, {', '.join(totals)} "
            f"FROM (SELECT s.*, {key_items} FROM {rows_sql} s) k GROUP BY {group_keys}"
        )
        key_columns = [column.astype(np.int64) for column in columns[: len(keys)]]
        return key_columns, labels, groups, columns[len(keys) :]


def _list_match_items(matches: OutcomeExpressions, prefix: str) -> tuple[list[str], list[str]]:
    """Return select items for the rule index, policy index and scores, and the scores' aliases."""
    scores = {f"{prefix}s{index}": sql for index, sql in enumerate(matches.scores)}
    score_items = (f"{sql} AS {alias}" for alias, sql in scores.items())
    return [*_list_index_items(matches, prefix), *score_items], list(scores)


def _list_index_items(matches: OutcomeExpressions, prefix: str) -> list[str]:
    numbers = {f"{prefix}r": matches.rule_number, f"{prefix}p": matches.policy_number}
    return [f"COALESCE({sql}, 0) - 1 AS {alias}" for alias, sql in numbers.items()]


def _list_outcome_keys(prefix: str, scores: Sequence[str]) -> list[str]:
    is_unscored = f"CASE WHEN {scores[0]} IS NULL THEN 1 ELSE 0 END" if scores else "0"
    return [f"{prefix}r", f"{prefix}p", is_unscored]


def summarize_scored_table(
    ruleset: RuleSet, relation: Relation, table_sql: str
) -> tuple[int, list[str]]:
    """Return the row count and the messages for `table_sql`, the scored rows of `relation`."""
    session, dialect = relation.session, relation.dialect
    # A replaced table keeps its own column types.
    schema = replace(fetch_table_schema(session, table_sql, True), rejects_incompatible_types=False)
    scored_relation = replace(relation, from_sql=table_sql, schema=schema)
    report = _plan_report([ruleset], scored_relation, ReadOptions())
    class_name = resolve_output_names(ruleset, dialect, list(relation.stored_names)).prediction
    row_items = [f"t.{format_identifier(dialect, class_name)} AS y", *report.select_items]
    aggregates = ["COUNT(*) AS n", "COUNT(y) AS matched_count", *report.aggregates]
    row_count, matched_count, *totals = session.fetch_row(
        f"SELECT {', '.join(aggregates)} FROM "
        f"(SELECT {', '.join(row_items)} FROM {table_sql} t{session.engine.optimization_fence}) s"
    )
    unmatched_messages = _describe_unmatched_rows(ruleset, row_count - matched_count)
    input_messages = report.build_messages(report.complete_counts(totals))
    return int(row_count), [*input_messages, *unmatched_messages]


def _plan_report(
    rulesets: Sequence[RuleSet], relation: Relation, options: ReadOptions
) -> InputReport:
    return plan_input_report(
        rulesets, relation, options, partial(build_rule_id_sql, relation=relation)
    )


def _describe_unmatched_rows(ruleset: RuleSet, row_count: int) -> Iterator[str]:
    if row_count and (ruleset.rules or ruleset.points):
        abstention = "the rules abstain, " if ruleset.guards else ""
        yield (
            f"{format_count(row_count, 'row')} got no class: {abstention}no rule matches, "
            "or a value has the wrong data type."
        )
