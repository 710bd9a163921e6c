"""Execute a rule set's plan on typed columns, to find the first matching rule of each row."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.base.gc_control import pause_gc
from id3gen.rules.columns import Column
from id3gen.rules.plan import (
    Branch,
    Decision,
    Leaf,
    PlanNode,
    build_group_plan,
    build_plan,
    build_policy_plan,
)
from id3gen.rules.ruleset import Condition, PointGroup, RuleSet
from id3gen.rules.value_sets import Categories, Category, Ranges, ValueSet
from id3gen.scoring.branch_lookup import (
    MIN_LOOKUP_SIZE,
    NO_BRANCH,
    BranchLookup,
    group_branches,
    to_inclusive_bounds,
)
from id3gen.tables.typed_columns import CategoricalColumn, NumericColumn, TypedColumn

UNCOVERED = -1
_MIN_TABLE_RULE_COUNT = 3

type _RowSelection = NDArray[np.intp] | None
"""Row indexes, or None for all rows."""


@dataclass(frozen=True, eq=False)
class RuleMatches:
    rule_indexes: NDArray[np.int32]
    """The index of each row's first matching rule, or UNCOVERED."""
    imputed: Mapping[str, NDArray[np.bool_]]
    """A mask of the imputed rows for each input that has any."""
    abstained: Mapping[str, NDArray[np.bool_]]
    """A mask of the rows on which an input abstains, for each input that has any."""
    assumed: Mapping[str, NDArray[np.bool_]]
    """The union of `imputed` and `abstained`, in the order of the inputs."""
    is_abstained: NDArray[np.bool_]
    policy_indexes: NDArray[np.int32] | None
    """The index of each row's first matching policy rule, or UNCOVERED. None without a policy."""
    scores: NDArray[np.int64] | None
    """[score, row], arbitrary where `is_abstained`. None without a point model."""
    iter_group_matches: Callable[[], Iterator[NDArray[np.int32]]]
    """Match each point group again, and yield each row's index into its rules, or UNCOVERED."""


def match_rules(ruleset: RuleSet, columns: Iterable[TypedColumn], row_count: int) -> RuleMatches:
    """Return the first matching rule of each row in `columns`.

    As in generated code, spellings and imputation apply, and no other normalization does.
    """
    columns_by_name = {column.name: column for column in columns}
    inputs = {
        column.name: _prepare_input(column, columns_by_name[column.name])
        for column in ruleset.inputs
    }
    all_rows = np.arange(row_count)
    executors = _get_cached_executors(ruleset)
    rule_indexes = executors.rules.find_leaves(inputs, all_rows)
    imputed = {
        name: column.is_imputed for name, column in inputs.items() if column.is_imputed.any()
    }
    # The plan stops at a row's first guard, but `assumed` lists every input that abstains.
    abstained = {
        name: is_abstained
        for name, values in ruleset.guards
        if (is_abstained := inputs[name].match_rows(None, values)).any()
    }
    assumed = {
        name: inputs[name].is_imputed | abstained[name] if name in abstained else imputed[name]
        for name in inputs
        if name in imputed or name in abstained
    }
    is_abstained = reduce(np.logical_or, abstained.values(), np.zeros(row_count, bool))

    def iter_group_matches() -> Iterator[NDArray[np.int32]]:
        return (executor.find_leaves(inputs, all_rows) for executor in executors.groups)

    policy_indexes = scores = None
    if ruleset.policy:
        names = {name for rule in ruleset.policy for name, _ in rule.conditions}
        raw_inputs = {
            name: _prepare_input(ruleset.column[name].unintercepted, columns_by_name[name])
            for name in names
        }
        policy_indexes = executors.policy.find_leaves(raw_inputs, all_rows)
    if points := ruleset.points:
        scores = np.full((points.score_count, row_count), points.scale.base)
        for table, indexes in zip(executors.point_tables, iter_group_matches(), strict=True):
            scores += table.take(indexes, axis=1)
    return RuleMatches(
        rule_indexes,
        imputed,
        abstained,
        assumed,
        is_abstained,
        policy_indexes,
        scores,
        iter_group_matches,
    )


class _Executors(NamedTuple):
    rules: _PlanExecutor
    policy: _PlanExecutor
    groups: list[_GroupExecutor]
    point_tables: list[NDArray[np.int64]]
    """Per group, [score, rule], with a last entry of 0 for UNCOVERED."""


@lru_cache(maxsize=4)
@pause_gc()
def _get_cached_executors(ruleset: RuleSet) -> _Executors:
    """Return the executors of `ruleset`, whose plans are built once for all batches of a file."""
    groups = ruleset.points.groups if ruleset.points else ()
    no_points = (0,) * (ruleset.points.score_count if ruleset.points else 0)
    return _Executors(
        _PlanExecutor(build_plan(ruleset)),
        _PlanExecutor(build_policy_plan(ruleset)),
        [_create_group_executor(ruleset, group) for group in groups],
        [np.array([*(rule.points for rule in group.rules), no_points]).T for group in groups],
    )


@dataclass(frozen=True, eq=False)
class _ImputedNumericColumn:
    values: NDArray[np.float64]
    is_imputed: NDArray[np.bool_]

    def match_rows(self, row_indexes: _RowSelection, value_set: ValueSet) -> NDArray[np.bool_]:
        assert isinstance(value_set, Ranges)
        values = self.values if row_indexes is None else self.values.take(row_indexes)
        if len(value_set.cuts) >= MIN_LOOKUP_SIZE:
            segments = np.searchsorted(to_inclusive_bounds(value_set.cuts), values, "right")
            is_member = segments % 2 != value_set.unbounded_below
            return np.where(np.isnan(values), value_set.missing, is_member)
        is_match = np.full(len(values), value_set.unbounded_below)
        for threshold, is_strict in value_set.cuts:
            is_match ^= values > threshold if is_strict else values >= threshold
        # Every comparison with NaN is false, so missing values still hold the initial result.
        if value_set.missing != value_set.unbounded_below:
            is_match ^= np.isnan(values)
        return is_match

    def find_branches(
        self, row_indexes: NDArray[np.intp], lookup: BranchLookup
    ) -> NDArray[np.intp]:
        return lookup.look_up_numbers(self.values.take(row_indexes))


@dataclass(frozen=True, eq=False)
class _ImputedCategoricalColumn:
    codes: NDArray[np.int32]
    codes_by_category: dict[Category | None, int]
    is_imputed: NDArray[np.bool_]

    def match_rows(self, row_indexes: _RowSelection, value_set: ValueSet) -> NDArray[np.bool_]:
        assert isinstance(value_set, Categories)
        member_codes = [
            self.codes_by_category[category]
            for category in value_set.members
            if category in self.codes_by_category
        ]
        is_match = np.full(len(self.codes_by_category), value_set.negated)
        is_match[member_codes] = not value_set.negated
        is_match[self.codes_by_category[None]] = value_set.missing
        return is_match.take(self.codes if row_indexes is None else self.codes.take(row_indexes))

    def find_branches(
        self, row_indexes: NDArray[np.intp], lookup: BranchLookup
    ) -> NDArray[np.intp]:
        return lookup.look_up_categories(self.codes.take(row_indexes), self._categories)

    @cached_property
    def _categories(self) -> list[Category | None]:
        return list(self.codes_by_category)


type _ImputedColumn = _ImputedNumericColumn | _ImputedCategoricalColumn


def _prepare_input(column: Column, typed_column: TypedColumn) -> _ImputedColumn:
    if isinstance(typed_column, NumericColumn):
        return _impute_numbers(column, typed_column)
    return _impute_categories(column, typed_column)


def _impute_numbers(column: Column, typed_column: NumericColumn) -> _ImputedNumericColumn:
    values = typed_column.values
    if column.missing_as is None:
        return _ImputedNumericColumn(values, np.zeros(len(values), bool))
    is_missing = np.isnan(values)
    if is_missing.any():
        values = np.where(is_missing, column.missing_as, values)
    return _ImputedNumericColumn(values, is_missing)


def _impute_categories(
    column: Column, typed_column: CategoricalColumn
) -> _ImputedCategoricalColumn:
    spellings: dict[object, object] = {"": None, **dict(column.spellings)}
    known_categories = set(column.categories)
    codes_by_category: dict[Category | None, int] = {None: 0}
    codes, is_imputed = [], []
    # MISSING_CODE is -1, so it indexes the trailing None.
    for category in (*typed_column.categories, None):
        value = spellings.get(category, category)
        unseen_as = None if value in known_categories else column.unseen_as
        imputed_value = column.missing_as if value is None else unseen_as
        value = value if imputed_value is None else imputed_value
        assert isinstance(value, Category | None)
        codes.append(codes_by_category.setdefault(value, len(codes_by_category)))
        is_imputed.append(imputed_value is not None)
    return _ImputedCategoricalColumn(
        np.array(codes, np.int32).take(typed_column.codes),
        codes_by_category,
        np.array(is_imputed).take(typed_column.codes),
    )


class _PlanExecutor:
    def __init__(self, plan: Decision) -> None:
        self.plan = plan
        self._steps_by_decision_id: dict[int, list[Branch | BranchLookup]] = {}

    def find_leaves(
        self, inputs: Mapping[str, _ImputedColumn], all_rows: NDArray[np.intp]
    ) -> NDArray[np.int32]:
        rule_indexes = np.full(len(all_rows), UNCOVERED, np.int32)
        self._execute_node(self.plan, inputs, all_rows, rule_indexes)
        return rule_indexes

    def _execute_node(
        self,
        node: PlanNode,
        inputs: Mapping[str, _ImputedColumn],
        row_indexes: NDArray[np.intp],
        rule_indexes: NDArray[np.int32],
    ) -> None:
        """Set `rule_indexes` for each row in `row_indexes` that reaches a leaf of `node`."""
        if isinstance(node, Leaf):
            rule_indexes[row_indexes] = node.rule_index
        if not isinstance(node, Decision):
            return
        for step in self._get_steps(node):
            if not len(row_indexes):
                return
            if isinstance(step, BranchLookup):
                branch_indexes = inputs[step.column].find_branches(row_indexes, step)
                for index, branch_rows in _group_rows(row_indexes, branch_indexes):
                    if index != NO_BRANCH:
                        child = step.branches[index].child
                        self._execute_node(child, inputs, branch_rows, rule_indexes)
                row_indexes = row_indexes.compress(branch_indexes == NO_BRANCH)
                continue
            branch_rows = row_indexes
            if step.tests:
                first_test, *other_tests = step.tests
                is_match = inputs[first_test.column].match_rows(row_indexes, first_test.values)
                for test in other_tests:
                    is_match[is_match] = inputs[test.column].match_rows(
                        row_indexes.compress(is_match), test.values
                    )
                branch_rows = row_indexes.compress(is_match)
                row_indexes = row_indexes.compress(~is_match)
            self._execute_node(step.child, inputs, branch_rows, rule_indexes)

    def _get_steps(self, decision: Decision) -> Sequence[Branch | BranchLookup]:
        if len(decision.branches) < MIN_LOOKUP_SIZE:
            return decision.branches
        if id(decision) not in self._steps_by_decision_id:
            self._steps_by_decision_id[id(decision)] = list(group_branches(decision.branches))
        return self._steps_by_decision_id[id(decision)]


type _GroupExecutor = _PlanExecutor | _SingleColumnExecutor | _SingleRuleExecutor


def _create_group_executor(ruleset: RuleSet, group: PointGroup) -> _GroupExecutor:
    if len(group.rules) == 1:
        return _SingleRuleExecutor(group.rules[0].conditions)
    executor = _PlanExecutor(build_group_plan(ruleset, group))
    conditions = [condition for rule in group.rules for condition in rule.conditions]
    if len({name for name, _ in conditions}) != 1 or len(group.rules) < _MIN_TABLE_RULE_COUNT:
        return executor
    cuts = {cut for _, values in conditions if isinstance(values, Ranges) for cut in values.cuts}
    if len(cuts) >= MIN_LOOKUP_SIZE:
        return executor
    return _SingleColumnExecutor(executor, conditions[0].column, to_inclusive_bounds(sorted(cuts)))


class _SingleRuleExecutor(NamedTuple):
    """Tests every condition on all rows, which is faster than selecting the rows that remain."""

    conditions: Sequence[Condition]

    def find_leaves(
        self, inputs: Mapping[str, _ImputedColumn], all_rows: NDArray[np.intp]
    ) -> NDArray[np.int32]:
        is_match = np.ones(len(all_rows), bool)
        for name, values in self.conditions:
            is_match &= inputs[name].match_rows(None, values)
        return np.add(is_match, UNCOVERED, dtype=np.int32)


class _SingleColumnExecutor(NamedTuple):
    """Runs a plan on one value per category or interval, and looks each row up in the result."""

    executor: _PlanExecutor
    name: str
    bounds: NDArray[np.float64]

    def find_leaves(
        self, inputs: Mapping[str, _ImputedColumn], all_rows: NDArray[np.intp]
    ) -> NDArray[np.int32]:
        column = inputs[self.name]
        sample: _ImputedColumn
        keys: NDArray[np.integer]
        if isinstance(column, _ImputedCategoricalColumn):
            keys, sample_size = column.codes, len(column.codes_by_category)
            sample = replace(column, codes=np.arange(sample_size, dtype=np.int32))
        else:
            sample = replace(column, values=np.array([np.nan, -np.inf, *self.bounds]))
            keys, sample_size = np.zeros(len(all_rows), np.uint8), len(sample.values)
            for bound in sample.values[1:]:  # A missing value passes no comparison.
                keys += column.values >= bound
        return self.executor.find_leaves({self.name: sample}, np.arange(sample_size)).take(keys)


def _group_rows(
    row_indexes: NDArray[np.intp], keys: NDArray[np.intp]
) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Return each distinct key, with those of `row_indexes` that have it."""
    order = np.argsort(keys, kind="stable")
    distinct_keys, starts = np.unique(keys.take(order), return_index=True)
    groups = np.split(row_indexes.take(order), starts[1:])
    return zip(distinct_keys.tolist(), groups, strict=True)
