"""Search for the rows in which an error in one rule changes the class or the action.

In a point model, an error changes the class only where the score is near a cut-off, or where two
classes nearly tie. A policy rule hides the action of every rule below it. So each *feature* of a
row, such as a rule that fires or a boundary value, needs the row that has it and is nearest to
each side of each cut-off. Finding the nearest is NP-hard. The search is MAP-Elites (Mouret and
Clune, 2015): it keeps the best row per feature and side, and mutates those rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.rules.outcomes import OutcomeResolver
from id3gen.rules.reason_codes import build_reason_codes
from id3gen.scoring.outcome_encoding import compute_cutoff_scores
from id3gen.scoring.plan_executor import UNCOVERED, RuleMatches, match_rules
from id3gen.scoring.reason_ranking import rank_reasons
from id3gen.tables.typed_columns import NumericColumn
from id3gen.verification.boundary_values import InputValue
from id3gen.verification.expected_outputs import build_typed_column
from id3gen.verification.input_domain import InputDomain, InputTest, InputTuple
from id3gen.verification.row_encoding import encode_values

POLICY_LIST, CLASS_LIST, FIRST_GROUP_LIST = range(3)

_MAX_SEED_COUNT = 3_000
_MAX_ELITE_COUNT = 15_000
_MAX_ELITE_MATCHES = 500_000
"""The limit on elites times rule lists, because a file runs each row through every list."""
_MUTANTS_PER_RULE, _MAX_MUTANT_COUNT = 128, 8_192
_MIN_ROUND_COUNT, _MAX_ROUND_COUNT, _MAX_STALLED_ROUNDS = 2, 60, 8
_RULE_ROUND_BUDGET = 30_000
"""The limit on rules times rounds, above `_MIN_ROUND_COUNT`."""
_CROSSOVER_RATE = _SEED_DROP_RATE = 0.25
_HIDDEN_COST = 2**40
"""The cost of a row whose output comes from another rule. Every scaled distance is below it."""
_MAX_DRAWN_VALUES = 256
_NO_SEED = -1
_ANY_VALUE, _NO_VALUE = range(2)

type _Integers = NDArray[np.int64]


class SeedRow(NamedTuple):
    """A boundary row of one rule. Its mutants keep the boundary value, and pass the tests."""

    values: InputTuple
    list_index: int
    """POLICY_LIST, CLASS_LIST, or FIRST_GROUP_LIST plus the index of a point group."""
    boundary_input: int | None
    tests: Sequence[InputTest]
    """The rule's conditions."""


class _Population(NamedTuple):
    codes: _Integers
    """[row, input] indexes into each input's values."""
    seed_indexes: _Integers

    def select_rows(self, rows: NDArray[np.intp]) -> _Population:
        return _Population(self.codes[rows], self.seed_indexes[rows])

    def append_rows(self, other: _Population) -> _Population:
        return _Population(*map(np.concatenate, zip(self, other, strict=True)))


class _Objective(NamedTuple):
    """Per row, its side of a cut-off or its class, and the distance to minimize on that side."""

    sides: _Integers
    costs: _Integers


def search_outcome_rows(
    domain: InputDomain, seeds: Sequence[SeedRow], reason_count: int
) -> list[InputTuple]:
    """Return at most `_MAX_ELITE_COUNT` rows, deterministically."""
    return _OutcomeSearch(domain, seeds, reason_count).find_rows() if domain.boundaries else []


class _OutcomeSearch:
    def __init__(self, domain: InputDomain, seeds: Sequence[SeedRow], reason_count: int) -> None:
        self._ruleset, self._reason_count = domain.ruleset, reason_count
        self._resolver = OutcomeResolver(domain.ruleset)
        self._rng = np.random.default_rng(0)
        # Mutation draws from each input's first values, on which the rules do not abstain.
        rows = list({id(seed.values): seed.values for seed in seeds}.values())  # Seeds share rows.
        self._values = [
            _list_representatives(domain, index, rows) for index in range(len(domain.boundaries))
        ]
        self._drawn_counts = np.array(list(map(len, self._values)))
        seeds = self._sample_seeds(domain, seeds)
        self._seeds = _Population(self._encode_seeds(seeds), np.arange(len(seeds)))
        self._columns = [
            build_typed_column(domain.ruleset, column, encode_values(values))
            for column, values in zip(domain.ruleset.inputs, self._values, strict=True)
        ]
        self._constraints, self._is_allowed = self._tabulate_constraints(seeds)
        # The last entry of each array is for _NO_SEED.
        self._seed_lists = np.array([*(seed.list_index for seed in seeds), CLASS_LIST])
        seed_matches = self._list_matches(self._match_rows(self._seeds))
        self._seed_matches = np.append(
            seed_matches[self._seed_lists[:-1], self._seeds.seed_indexes], UNCOVERED
        )

    def find_rows(self) -> list[InputTuple]:
        rule_count = len(self._ruleset.all_rules)
        mutant_count = min(_MUTANTS_PER_RULE * rule_count, _MAX_MUTANT_COUNT)
        round_count = max(_MIN_ROUND_COUNT, min(_RULE_ROUND_BUDGET // rule_count, _MAX_ROUND_COUNT))
        random_rows = _Population(self._draw_codes(mutant_count), np.full(mutant_count, _NO_SEED))
        elites, fitness = self._select_elites(self._seeds.append_rows(random_rows))
        stalled_count = 0
        for _ in range(round_count):
            previous_fitness = fitness
            mutants = self._mutate_rows(elites, mutant_count)
            elites, fitness = self._select_elites(elites.append_rows(mutants))
            stalled_count = 0 if fitness > previous_fitness else stalled_count + 1
            if stalled_count == _MAX_STALLED_ROUNDS:
                break
        return [
            tuple(values[code] for values, code in zip(self._values, codes, strict=True))
            for codes in elites.codes.tolist()
        ]

    def _sample_seeds(self, domain: InputDomain, seeds: Sequence[SeedRow]) -> list[SeedRow]:
        """Return distinct seeds with plain values: those of the policy, then a random sample."""
        distinct_seeds = list({(*seed[:3], *seed.tests): seed for seed in seeds}.values())
        order = self._rng.permutation(len(distinct_seeds)).tolist()
        order.sort(key=lambda index: distinct_seeds[index].list_index != POLICY_LIST)
        sample = []
        for seed in map(distinct_seeds.__getitem__, order):
            pairs = zip(domain.boundaries, seed.values, strict=True)
            if all(boundaries.is_plain(value) for boundaries, value in pairs):
                sample.append(seed)
            if len(sample) == _MAX_SEED_COUNT:
                break
        return sample

    def _encode_seeds(self, seeds: Sequence[SeedRow]) -> _Integers:
        """Return the codes of `seeds`, and append their new values to each input's values."""
        codes = np.empty((len(seeds), len(self._values)), np.int64)
        for index, values in enumerate(self._values):
            code_by_value = {value: code for code, value in enumerate(values)}
            codes[:, index] = [
                code_by_value.setdefault(seed.values[index], len(code_by_value)) for seed in seeds
            ]
            values[:] = code_by_value
        return codes

    def _tabulate_constraints(
        self, seeds: Sequence[SeedRow]
    ) -> tuple[_Integers, NDArray[np.bool_]]:
        """Return [seed, input] constraints, and whether each [constraint, code] can be assigned."""
        constraints = np.full((len(seeds) + 1, len(self._values)), _ANY_VALUE)
        indexes_by_test: dict[InputTest, int] = {}
        for seed_index, seed in enumerate(seeds):
            for test in seed.tests:
                index = indexes_by_test.setdefault(test, _NO_VALUE + 1 + len(indexes_by_test))
                constraints[seed_index, test.column_index] = index
            if seed.boundary_input is not None:
                constraints[seed_index, seed.boundary_input] = _NO_VALUE
        shape = _NO_VALUE + 1 + len(indexes_by_test), max(map(len, self._values))
        is_allowed = np.zeros(shape, bool)
        is_allowed[_ANY_VALUE] = True
        for test, index in indexes_by_test.items():
            values = self._values[test.column_index][: self._drawn_counts[test.column_index]]
            is_allowed[index, : len(values)] = [test(value) for value in values]
        return constraints, is_allowed

    def _draw_codes(self, row_count: int) -> _Integers:
        return self._rng.integers(self._drawn_counts, size=(row_count, len(self._values)))

    def _mutate_rows(self, elites: _Population, row_count: int) -> _Population:
        rng, elite_count = self._rng, len(elites.codes)
        codes, seed_indexes = elites.select_rows(rng.integers(elite_count, size=row_count))
        seed_indexes[rng.random(row_count) < _SEED_DROP_RATE] = _NO_SEED
        is_crossed = rng.random((row_count, 1)) < _CROSSOVER_RATE
        new_codes = np.where(
            is_crossed, elites.codes[rng.integers(elite_count, size=row_count)], codes
        )
        mutation_rates = rng.uniform(0.5, 4, (row_count, 1)) / len(self._values)
        is_mutated = rng.random(codes.shape) < mutation_rates
        new_codes = np.where(is_mutated, self._draw_codes(row_count), new_codes)
        is_allowed = self._is_allowed[self._constraints[seed_indexes], new_codes]
        return _Population(np.where(is_allowed, new_codes, codes), seed_indexes)

    def _match_rows(self, population: _Population) -> RuleMatches:
        columns = [
            replace(column, values=column.values.take(codes))
            if isinstance(column, NumericColumn)
            else replace(column, codes=column.codes.take(codes))
            for column, codes in zip(self._columns, population.codes.T, strict=True)
        ]
        return match_rules(self._ruleset, columns, len(population.codes))

    def _list_matches(self, matches: RuleMatches) -> NDArray[np.int32]:
        """Return [list, row] indexes of the first match."""
        policy_indexes = matches.policy_indexes
        if policy_indexes is None:
            policy_indexes = np.full_like(matches.rule_indexes, UNCOVERED)
        return np.stack([policy_indexes, matches.rule_indexes, *matches.iter_group_matches()])

    def _select_elites(self, population: _Population) -> tuple[_Population, tuple[int, int]]:
        """Return the best row per feature and side, and a fitness that rises as they improve."""
        matches, row_count = self._match_rows(population), len(population.codes)
        list_matches, rows = self._list_matches(matches), np.arange(row_count)
        objectives = list(self._iter_objectives(matches, list_matches[POLICY_LIST] != UNCOVERED))
        # A row stands for its seed while it has the seed's first match.
        seed_indexes = population.seed_indexes
        is_intact = (
            list_matches[self._seed_lists[seed_indexes], rows] == self._seed_matches[seed_indexes]
        )
        features: list[NDArray[Any]] = [
            # With more classes, the last side is the runner-up, so every pair can get a tie.
            objectives[-1].sides,
            *self._rank_reasons(matches),
            np.where(is_intact, seed_indexes, _NO_SEED),
            *list_matches,
        ]
        winners = []
        for sides, costs in objectives:
            # A later row wins a tie, so that the search can cross a plateau.
            ranks = (costs + _HIDDEN_COST * matches.is_abstained) * row_count + rows[::-1]
            side_count = sides.max() + 1
            winners.append(
                [_find_minima((feature + 1) * side_count + sides, ranks) for feature in features]
            )
        best_ranks = np.concatenate([ranks for row in zip(*winners, strict=True) for ranks in row])
        best_costs, reversed_rows = np.divmod(best_ranks, row_count)
        first_indexes = np.sort(np.unique(reversed_rows, return_index=True)[1])
        elite_count = min(_MAX_ELITE_COUNT, _MAX_ELITE_MATCHES // len(list_matches))
        elite_rows = row_count - 1 - reversed_rows[first_indexes[:elite_count]]
        return population.select_rows(elite_rows), (len(best_costs), -int(best_costs.sum()))

    def _rank_reasons(self, matches: RuleMatches) -> list[NDArray[np.int32]]:
        if not self._reason_count:
            return []
        return list(rank_reasons(build_reason_codes(self._ruleset), matches, self._reason_count))

    def _iter_objectives(
        self, matches: RuleMatches, has_policy_rule: NDArray[np.bool_]
    ) -> Iterator[_Objective]:
        model, scores = self._ruleset.points, matches.scores
        action_codes = {action: code for code, action in enumerate((None, *self._ruleset.actions))}
        rule_actions = np.array([*map(action_codes.get, self._resolver.rule_actions), 0])
        actions = rule_actions.take(matches.rule_indexes)
        if self._ruleset.policy:
            yield _Objective(actions, _HIDDEN_COST * has_policy_rule)
        if model is None or scores is None:
            return
        class_costs = _HIDDEN_COST * (matches.rule_indexes != UNCOVERED)
        action_costs = _HIDDEN_COST * (has_policy_rule | (actions > 0))
        for _, cutoff in self._resolver.score_bands:
            if cutoff is not None:
                cutoff_scores = compute_cutoff_scores(self._ruleset, scores)
                yield _measure_distances(cutoff_scores, cutoff, action_costs)
        if model.class_cutoff is None:
            totals = scores + np.array(model.class_offsets)[:, np.newaxis]
            winners, runners_up = np.argsort(-totals, axis=0, kind="stable")[:2]
            rows = np.arange(len(winners))
            margins = _scale_distances(totals[winners, rows] - totals[runners_up, rows])
            yield _Objective(winners, margins + class_costs)
            yield _Objective(runners_up, margins + class_costs)
            return
        yield _measure_distances(scores[0], model.class_cutoff, class_costs)


def _list_representatives(
    domain: InputDomain, input_index: int, rows: Sequence[InputTuple]
) -> list[InputValue]:
    """Return one plain value per equivalence class of an input, among its values in `rows`."""
    boundaries = domain.boundaries[input_index]
    values = dict.fromkeys(row[input_index] for row in rows)
    values_by_class = {
        # A policy rule can tell apart the values that the model imputes.
        (mask, type(value) if isinstance(value, float | date) else value): value
        for value in filter(boundaries.is_plain, values)
        if (mask := domain.get_value_mask(input_index, value))
    }
    step = 1 + len(values_by_class) // _MAX_DRAWN_VALUES
    return list(values_by_class.values())[::step] or [domain.default_row[input_index]]


def _measure_distances(scores: _Integers, cutoff: int, extra_costs: _Integers) -> _Objective:
    is_below = scores < cutoff
    distances = np.where(is_below, cutoff - 1 - scores, scores - cutoff)
    return _Objective(is_below.astype(np.int64), _scale_distances(distances) + extra_costs)


def _scale_distances(distances: _Integers) -> _Integers:
    """Keep small distances exact and large ones in order, so that no cost overflows 64 bits."""
    return np.minimum(distances, 2**32 + (distances >> 16))


def _find_minima(keys: _Integers, values: _Integers) -> _Integers:
    """Return the least of `values` for each distinct one of the non-negative `keys`."""
    unset = np.iinfo(np.int64).max
    minima: _Integers = np.full(keys.max() + 1, unset)
    np.minimum.at(minima, keys, values)
    return minima.compress(minima != unset)
