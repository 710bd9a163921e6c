"""Build a short ordered rule list from tree paths, and improve it by local search."""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from id3gen.learn.binning import BinMask, NodePath
from id3gen.learn.column_priors import SelectionCosts, estimate_column_weights
from id3gen.learn.column_profile import Counts
from id3gen.learn.grower import Grower
from id3gen.learn.kernels import RowIndexes, concatenate_groups
from id3gen.learn.memory_source import MemoryHistogramBuilder
from id3gen.learn.monotonic_constraints import find_first_violation
from id3gen.learn.objective import (
    COLUMN_SELECTION_FACTOR,
    THRESHOLD_SELECTION_BIAS,
    Objective,
    shrink_auc_gain,
)
from id3gen.learn.rule_candidates import (
    MiningRegion,
    iter_high_loss_regions,
    iter_initial_regions,
    mine_candidates,
)
from id3gen.learn.rule_list import CoverageIndex, RuleList
from id3gen.learn.rule_refinement import RuleRefiner
from id3gen.learn.soft_labels import create_soft_label_builder
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import HistogramBuilder
from id3gen.learn.tree_search import TreeSearchResult

_CONDITION_PENALTY_RATE = 0.15
_CHANCE_GAIN_RATE = 3.5
"""A condition is the best of many, so its penalty includes this rate x selection cost x noise."""
_SELECTION_PENALTY_RATE = 2.0
"""A category set is the best of many, so it costs this rate x ln(sets of its size) x noise."""
_INITIAL_PENALTY_FRACTION = 1 / 12
"""The initial penalty per condition, as a fraction of the loss of the empty list."""
_PENALTY_DECAY = 0.7
_CANDIDATES_PER_STEP = 3
_MAX_REFINEMENTS = 4
_REFINED_SIZE_FRACTION = 0.6
"""The approximate fraction of a candidate's size that remains after refinement."""
_MAX_MONOTONICITY_CHECKS = 40
"""Per requested candidate."""
_AUC_REWARD_RATE = 1000.0
"""Higher than a tree's, as is the penalty per condition."""
_MAX_RANKING_CANDIDATES = 32
_SOFT_CHANCE_FACTOR = 0.3
"""The chance gain of a condition on soft labels, relative to that on observed labels."""

type _CandidatePool = dict[frozenset[tuple[int, BinMask]], tuple[NodePath, RowIndexes]]
"""The path and the covered rows of each candidate, by its set of tests."""


def learn_rule_list(
    tree: TreeSearchResult, full_table_builder: HistogramBuilder, objective: Objective
) -> tuple[list[NodePath], Counts]:
    """Return the paths of the rules, with the ELSE rule last, and their full-table class counts."""
    grower = tree.grower
    assert isinstance(grower.histogram_builder, MemoryHistogramBuilder)
    paths: list[NodePath] = [{}]
    if tree.root.branches and tree.is_significant:
        coverage_index = CoverageIndex(grower.histogram_builder, grower.objective)
        refiner = RuleRefiner(objective.layout)
        search = _RuleListSearch(
            _convert_depth_limit(grower), coverage_index, refiner, _estimate_selection_costs(tree)
        )
        paths = list(search.find_rule_list(iter_initial_regions(tree.root, coverage_index)).paths)
    while True:
        counts = full_table_builder.count_first_matches(paths)
        # A list that is monotonic on a sample may violate a constraint on the full table.
        violation = _find_violation(paths, counts, objective, grower)
        if violation is None:
            return paths, counts
        earlier_index, later_index = violation
        del paths[later_index if paths[later_index] else earlier_index]


def _estimate_selection_costs(tree: TreeSearchResult) -> SelectionCosts:
    column_count = len(tree.grower.objective.layout.columns)
    if tree.grower.options.gain_ratio:  # Gain ratios cannot be compared with chance gains.
        return SelectionCosts.from_weights(np.ones(column_count))
    return SelectionCosts.from_weights(estimate_column_weights(tree.root, column_count))


def _convert_depth_limit(grower: Grower) -> Grower:
    """Replace --max-depth with --max-conditions: a path of N splits has at most N conditions."""
    options = grower.options
    limit = min(filter(None, (options.max_depth, options.max_conditions)), default=None)
    return replace(grower, options=copy.replace(options, max_depth=None, max_conditions=limit))


def _find_violation(
    paths: Sequence[NodePath], counts: Counts, objective: Objective, grower: Grower
) -> tuple[int, int] | None:
    if not grower.options.monotone:
        return None
    probabilities = objective.compute_probabilities(counts)[:, grower.positive_index].tolist()
    return find_first_violation(objective.layout, list(zip(paths, probabilities, strict=True)))


@dataclass
class _RuleListSearch:
    grower: Grower
    coverage_index: CoverageIndex
    refiner: RuleRefiner
    selection_costs: SelectionCosts
    penalty: float = math.inf
    """The current penalty per condition, on the column with the lowest selection cost."""
    noise: float = 1.0
    """The noise level of the current list."""
    chance_factor: float = 1.0
    """Scales the chance gain of a ranking rule."""

    def find_rule_list(self, initial_regions: Iterable[MiningRegion]) -> RuleList:
        """Search with a decreasing penalty, so that general rules are added before narrow ones."""
        rules, objective = RuleList.create_empty(self.coverage_index), self.coverage_index.objective
        pool = base_pool = self._build_pool(initial_regions)
        self.penalty = initial_penalty = max(
            _INITIAL_PENALTY_FRACTION * rules.total_loss, self._compute_min_penalty(rules)
        )
        while True:
            self.noise = min(self.noise, objective.estimate_noise(rules.total_loss))
            previous, rules = rules, self._add_rules(rules, pool)
            min_penalty = self._compute_min_penalty(rules)
            is_final_penalty = self.penalty < 1.03 * min_penalty
            if is_final_penalty or rules is not previous:
                rules = self._reinsert_rules(rules)
            if is_final_penalty:
                improvement = self._compute_cost(previous) - self._compute_cost(rules)
                if improvement < self.penalty / 2:
                    return self._add_ranking_rules(rules, base_pool)
            if rules is not previous:
                pool = base_pool | self._build_pool(iter_high_loss_regions(rules))
            self.penalty = min(self.penalty, max(min_penalty, _PENALTY_DECAY * self.penalty))
            total_decay = max(0.1, math.log(initial_penalty / min_penalty))
            completed_fraction = math.log(initial_penalty / self.penalty) / total_decay
            self.grower.report_progress("Compacting", min(1.0, completed_fraction))

    @property
    def column_penalty(self) -> float:
        """The penalty per unit of a tested column's excess selection cost."""
        return self.grower.options.simplicity * _CHANCE_GAIN_RATE * self.noise

    def _compute_min_penalty(self, rules: RuleList) -> float:
        objective, loss = self.coverage_index.objective, rules.total_loss
        noise = objective.estimate_noise(loss)
        chance_gain = _CHANCE_GAIN_RATE * self.selection_costs.minimum * noise
        condition_penalty = objective.compute_condition_penalty(_CONDITION_PENALTY_RATE, loss)
        return self.grower.options.simplicity * (condition_penalty + chance_gain)

    def _build_pool(self, regions: Iterable[MiningRegion]) -> _CandidatePool:
        paths = filter(self._is_allowed, mine_candidates(regions, self.coverage_index, self.grower))
        path_by_tests = {frozenset(path.items()): path for path in paths}
        return {
            tests: (path, self.coverage_index.find_covered_rows(path))
            for tests, path in path_by_tests.items()
        }

    def _is_allowed(self, path: NodePath) -> bool:
        layout = self.coverage_index.objective.layout
        max_conditions = self.grower.options.max_conditions or math.inf
        return bool(path) and all(path.values()) and layout.count_conditions(path) <= max_conditions

    def _compute_penalties(self, paths: Sequence[NodePath]) -> Float64Array:
        objective = self.coverage_index.objective
        selection_penalty = self.grower.options.simplicity * _SELECTION_PENALTY_RATE * self.noise
        return np.array(
            [
                self.penalty * objective.compute_rule_size(path)
                + selection_penalty * objective.compute_selection_bias(path)
                + self.column_penalty * self.selection_costs.sum_excesses(path)
                for path in paths
            ]
        )

    def _compute_cost(self, rules: RuleList) -> float:
        return rules.total_loss + float(self._compute_penalties(rules.paths).sum())

    def _add_rules(self, rules: RuleList, pool: _CandidatePool) -> RuleList:
        """Refine and insert the best candidates of `pool` while that reduces the cost."""
        if not pool:
            return rules
        paths, covered_rows = zip(*pool.values(), strict=True)
        rows, group_bounds = concatenate_groups(covered_rows)
        penalties = _REFINED_SIZE_FRACTION * self._compute_penalties(paths)
        while True:
            overlaps = rules.count_overlaps(rows, group_bounds)
            scores = self._score_insertions(rules, paths, overlaps, penalties, _CANDIDATES_PER_STEP)
            best_indexes = np.argsort(-scores.max(1), kind="stable")[:_CANDIDATES_PER_STEP]
            extended_lists = [
                self._enforce_max_rules(self._insert_refined(rules, paths[index]))
                for index in best_indexes
            ]
            if (best_list := self._select_lowest_cost([rules, *extended_lists])) is rules:
                return rules
            rules = best_list

    def _add_ranking_rules(self, rules: RuleList, base_pool: _CandidatePool) -> RuleList:
        """Insert rules that are worth their penalty only with the reward for the AUC they add."""
        objective = self.coverage_index.objective
        if not (reward := objective.compute_auc_reward(_AUC_REWARD_RATE, rules.total_loss)):
            return rules
        # An additive model that fits worse than the list would add rules for its own errors.
        max_log_loss = rules.total_log_loss + float(self._compute_penalties(rules.paths).sum())
        builder = self.coverage_index.histogram_builder
        if soft_builder := create_soft_label_builder(builder, self.grower, max_log_loss):
            return self._create_soft_search(soft_builder)._insert_ranking_rules(rules, {}, reward)
        return self._insert_ranking_rules(rules, base_pool, reward)

    def _create_soft_search(self, builder: MemoryHistogramBuilder) -> _RuleListSearch:
        """Return a search on the soft labels of `builder`, with lower penalties for chance."""
        class_totals = builder.count_classes(builder.all_rows)
        objective = replace(self.coverage_index.objective, class_totals=class_totals)
        chance_penalty = self.column_penalty * self.selection_costs.minimum
        return replace(
            self,
            grower=replace(self.grower, histogram_builder=builder, objective=objective),
            coverage_index=CoverageIndex(builder, objective),
            penalty=self.penalty - (1 - _SOFT_CHANCE_FACTOR) * chance_penalty,
            noise=_SOFT_CHANCE_FACTOR * self.noise,
            chance_factor=_SOFT_CHANCE_FACTOR,
        )

    def _insert_ranking_rules(
        self, observed_rules: RuleList, base_pool: _CandidatePool, reward: float
    ) -> RuleList:
        """Score insertions on this search's labels, and check --monotone on the observed labels."""
        objective, max_rules = self.coverage_index.objective, self.grower.options.max_rules
        rules = RuleList.from_paths(self.coverage_index, observed_rules.paths)
        while len(rules.paths) < (max_rules or math.inf):
            pool = base_pool | self._build_pool(iter_high_loss_regions(rules))
            auc, cost = objective.compute_auc(rules.counts), self._compute_cost(rules)
            best_lists, best_score = None, 0.0
            for rule_index, path, chance_gain in self._iter_ranking_candidates(rules, pool):
                extended = rules.insert_rule(rule_index, path)
                auc_gain = objective.compute_auc(extended.counts) - auc
                log_loss_gain = rules.total_log_loss - extended.total_log_loss
                score = cost - self._compute_cost(extended)
                score += reward * shrink_auc_gain(auc_gain, log_loss_gain, chance_gain)
                if score > best_score + 1e-6:
                    observed = observed_rules.insert_rule(rule_index, path)
                    if self._is_monotonic(observed):
                        best_lists, best_score = (extended, observed), score
            if best_lists is None:
                break
            rules, observed_rules = best_lists
        return observed_rules

    def _iter_ranking_candidates(
        self, rules: RuleList, pool: _CandidatePool
    ) -> Iterator[tuple[int, NodePath, float]]:
        """Yield the index, the path and the chance gain of each promising insertion."""
        if not pool:
            return
        objective = self.coverage_index.objective
        paths, covered_rows = zip(*pool.values(), strict=True)
        overlaps = rules.count_overlaps(*concatenate_groups(covered_rows))
        gains = rules.compute_insertion_gains(overlaps, self.grower.options.min_row_count)
        rule_indexes = gains.argmax(1)
        chance_gains = np.array(list(map(objective.compute_rule_size, paths))) * (
            THRESHOLD_SELECTION_BIAS
            + (len(objective.class_totals) - 1) / 2
            + COLUMN_SELECTION_FACTOR * self.selection_costs.minimum
        )
        excess_costs = np.array(list(map(self.selection_costs.sum_excesses, paths)))
        chance_gains += COLUMN_SELECTION_FACTOR * excess_costs
        chance_gains += list(map(objective.compute_selection_bias, paths))
        chance_gains *= self.chance_factor
        is_reaching = np.arange(len(rules.paths)) >= rule_indexes[:, None]
        # At a given loss reduction, the AUC gain grows with the row count of the new rule.
        row_counts = (overlaps.sum(2) * is_reaching).sum(1)
        priorities = np.maximum(gains.max(1) - chance_gains, 0) * row_counts
        for index in np.argsort(-priorities, kind="stable")[:_MAX_RANKING_CANDIDATES].tolist():
            if priorities[index] > 0:
                yield int(rule_indexes[index]), paths[index], chance_gains[index]

    def _reinsert_rules(self, rules: RuleList) -> RuleList:
        """Remove each rule in turn, and reinsert it refined if that reduces the cost."""
        for path in rules.paths[-2::-1]:
            other_rules = rules.remove_rule(rules.paths.index(path))
            reinserted = self._insert_refined(other_rules, path)
            rules = self._select_lowest_cost([rules, other_rules, reinserted])
        return rules

    def _enforce_max_rules(self, rules: RuleList) -> RuleList:
        if len(rules.paths) <= (self.grower.options.max_rules or math.inf):
            return rules
        shorter_lists = map(rules.remove_rule, range(len(rules.paths) - 1))
        empty_list = RuleList.create_empty(self.coverage_index)
        return self._select_lowest_cost([empty_list, *shorter_lists])

    def _select_lowest_cost(self, rule_lists: Sequence[RuleList]) -> RuleList:
        """Return the monotonic list with the lowest cost.

        `rule_lists[0]` must be monotonic, and it wins a tie.
        """
        first_cost = self._compute_cost(rule_lists[0])
        ranked_lists = sorted(
            rule_lists, key=lambda rules: round(self._compute_cost(rules) - first_cost, 5)
        )
        return next(filter(self._is_monotonic, ranked_lists))

    def _is_monotonic(self, rules: RuleList) -> bool:
        objective = rules.coverage_index.objective
        return not _find_violation(rules.paths, rules.counts, objective, self.grower)

    def _insert_refined(self, rules: RuleList, path: NodePath) -> RuleList:
        """Return `rules` with `path`, or a better variant of it, at the index of highest gain."""
        best_score, best_insertion, paths = -np.inf, None, [path]
        column_penalties = self.column_penalty * self.selection_costs.excesses
        for remaining_refinements in range(_MAX_REFINEMENTS, -1, -1):
            covered_rows = list(map(self.coverage_index.find_covered_rows, paths))
            overlaps = rules.count_overlaps(*concatenate_groups(covered_rows))
            penalties = self._compute_penalties(paths)
            scores = self._score_insertions(rules, paths, overlaps, penalties, 1)
            path_index, rule_index = divmod(int(scores.argmax()), scores.shape[1])
            if scores[path_index, rule_index] <= best_score:
                break
            best_score = scores[path_index, rule_index]
            best_insertion = rule_index, paths[path_index]
            if not remaining_refinements:
                break
            class_counts = overlaps[path_index, rule_index:].sum(0)
            variants = self.refiner.list_variants(
                rules, *best_insertion, class_counts, self.penalty, column_penalties
            )
            if not (paths := list(filter(self._is_allowed, variants))):
                break
        return rules.insert_rule(*best_insertion) if best_insertion else rules

    def _score_insertions(
        self,
        rules: RuleList,
        paths: Sequence[NodePath],
        overlaps: Counts,
        penalties: Float64Array,
        requested_count: int,
    ) -> Float64Array:
        """Return the gain minus the penalty of each insertion, as [path, rule index].

        With monotonic constraints, only the best `requested_count` paths that satisfy them get a
        finite score.
        """
        gains = rules.compute_insertion_gains(overlaps, self.grower.options.min_row_count)
        scores: Float64Array = np.round(gains - penalties[:, None], 6)
        if not self.grower.options.monotone:
            return scores
        valid_scores = np.full(scores.shape, -np.inf)
        max_check_count = _MAX_MONOTONICITY_CHECKS * requested_count
        for flat_index in np.argsort(-scores, axis=None, kind="stable")[:max_check_count]:
            path_index, rule_index = divmod(int(flat_index), scores.shape[1])
            score = scores[path_index, rule_index]
            if score == -np.inf or np.isfinite(valid_scores).any(axis=1).sum() == requested_count:
                break
            moved_counts = overlaps[path_index, rule_index:]
            earlier_counts, later_counts = rules.counts[:rule_index], rules.counts[rule_index:]
            counts = np.vstack([earlier_counts, moved_counts.sum(0), later_counts - moved_counts])
            new_paths = [*rules.paths[:rule_index], paths[path_index], *rules.paths[rule_index:]]
            if not _find_violation(new_paths, counts, self.coverage_index.objective, self.grower):
                valid_scores[path_index, rule_index] = score
        return valid_scores
