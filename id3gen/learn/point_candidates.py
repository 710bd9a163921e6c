"""Propose rules for an additive model, from histograms of its residuals."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import unpack_mask
from id3gen.learn.column_profile import Counts
from id3gen.learn.logistic_fit import RIDGE
from id3gen.learn.objective import ADDITIONAL_CATEGORY_SIZE
from id3gen.learn.point_rules import INTERCEPT, RulePath, RuleSpace
from id3gen.learn.split_ranking import build_branch_masks
from id3gen.learn.split_search import LEFT, RIGHT, SplitConstraints, find_best_splits
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import AdditiveModel, ResidualCounter, ResidualRequest
from id3gen.learn.weights import round_residuals

_ROUNDING_TOLERANCE = 0.2
"""A rounder threshold may cost this fraction of the penalty per condition."""
_BEAM_WIDTH = 6
_CANDIDATES_PER_LEVEL = 12
_MIN_VARIANT_COUNT = 16
_SPLITS_PER_LEVEL = 16


class _Node(NamedTuple):
    path: RulePath
    output_index: int
    histogram: Counts
    """[bin, 2], as `ResidualCounter.build_residual_histograms` returns it."""


class _Candidate(NamedTuple):
    score: float
    """The estimated reduction of the loss, minus the penalty."""
    path: RulePath
    output_index: int


class CandidateSearch:
    """Candidates for one state of the model. Their scores ignore how the other weights adapt."""

    def __init__(
        self,
        counter: ResidualCounter,
        space: RuleSpace,
        paths: Sequence[RulePath],
        weights: Float64Array,
        penalty: float,
        min_row_fraction: float,
    ) -> None:
        self._counter, self._space, self._layout = counter, space, space.layout
        self._paths, self._penalty = paths, penalty
        self._model = AdditiveModel(paths, weights, space.output_classes)
        self._min_row_fraction = min_row_fraction
        self._histograms: dict[tuple[RulePath, int], Counts] = {}

    def propose_rules(self, revised_paths: Sequence[RulePath]) -> list[RulePath]:
        """Return new rules, and variants of the current rules in `revised_paths`."""
        outputs = range(len(self._space.output_classes))
        roots = self._build_nodes([(INTERCEPT, output_index) for output_index in outputs])
        paths = self._propose_steps(roots)
        if not self._space.is_scorecard:
            paths += self._search_beam(roots) + self._propose_variants(revised_paths)
        return paths

    def _search_beam(self, beam: Sequence[_Node]) -> list[RulePath]:
        paths: list[RulePath] = []
        for _ in range(self._space.max_conditions):
            parent_scores = [
                self._score_rule(node.path, self._sum_residuals(node)) for node in beam
            ]
            candidates = self._rank_candidates(
                candidate
                for _, candidate in self._split_nodes(beam, parent_scores, _SPLITS_PER_LEVEL)
            )
            paths += [
                self._space.choose_side(path) for _, path, _ in candidates[:_CANDIDATES_PER_LEVEL]
            ]
            parents = [item[1:] for item in candidates if self._is_extensible(item.path)]
            if not (beam := self._build_nodes(parents[:_BEAM_WIDTH])):
                break
        return paths

    def _propose_variants(self, revised_paths: Sequence[RulePath]) -> list[RulePath]:
        """Return the best rules that drop, replace or add one condition of a current rule."""
        weights = self._model.weights[list(map(self._paths.index, revised_paths))]
        rules = list(zip(revised_paths, abs(weights).argmax(axis=1).tolist(), strict=True))
        relaxations = [
            (index, (parent, output_index))
            for index, (path, output_index) in enumerate(rules)
            for parent in self._list_parents(path)
        ]
        nodes = self._build_nodes([*rules, *(request for _, request in relaxations)])
        removals, rule_scores = [], []
        for node, rule_weights in zip(nodes, weights, strict=False):
            # Without the rule, each row's two residuals have a ratio that is exp(weight) higher.
            factors = np.exp(np.array([0.5, -0.5]) * rule_weights[node.output_index])
            removals.append(round_residuals(node.histogram * factors) - node.histogram)
            totals = self._sum_residuals(node) * factors
            rule_scores.append(self._score_rule(node.path, totals))
        parents = [
            node._replace(histogram=node.histogram + removals[index])
            for node, (index, _) in zip(nodes[len(rules) :], relaxations, strict=True)
        ]
        baselines = [rule_scores[index] for index, _ in relaxations]
        parent_scores = [
            self._score_rule(node.path, self._sum_residuals(node)) - baseline
            for node, baseline in zip(parents, baselines, strict=True)
        ]
        candidates = [
            _Candidate(score, node.path, node.output_index)
            for node, score in zip(parents, parent_scores, strict=True)
        ]
        count = max(_MIN_VARIANT_COUNT, len(rules))
        candidates += [
            candidate._replace(score=candidate.score - baselines[index])
            for index, candidate in self._split_nodes(parents, parent_scores, count + len(parents))
        ]
        extensible = [node for node in nodes[: len(rules)] if self._is_extensible(node.path)]
        extensions = self._split_nodes(extensible, [0.0] * len(extensible), count // 3)
        paths = (self._space.choose_side(item.path) for item in self._rank_candidates(candidates))
        new_paths = islice((path for path in paths if path not in self._paths), count)
        return [*new_paths, *(candidate.path for _, candidate in extensions)]

    def _propose_steps(self, roots: Sequence[_Node]) -> list[RulePath]:
        """Return single-column rules that divide a set of bins that the current ones do not."""
        layout, space = self._layout, self._space
        partitions = [
            space.partition_column(self._paths, index) for index in range(len(layout.columns))
        ]
        # Columns are split independently, so one node holds a set of bins from every column.
        is_member = np.zeros((max(map(len, partitions)), layout.offsets[-1], 1))
        for column_index, (bins, cells) in enumerate(zip(layout.columns, partitions, strict=True)):
            for index, cell in enumerate(cells):
                is_member[index, layout.get_slice(column_index), 0] = unpack_mask(
                    cell, bins.bin_count
                )
        nodes = [
            root._replace(histogram=root.histogram * flags) for root in roots for flags in is_member
        ]
        count = _CANDIDATES_PER_LEVEL * (2 if space.is_scorecard else 1)
        paths = []
        for node_index, column_index, sides in self._rank_splits(nodes, [0.0] * len(nodes), count):
            bins, cells = layout.columns[column_index], partitions[column_index]
            cell = cells[node_index % len(is_member)]
            histogram = nodes[node_index].histogram[layout.get_slice(column_index)]
            masks = list(build_branch_masks(bins, cell, sides, histogram))
            if ranges := masks[0] & bins.range_mask:
                masks[0] |= sum(
                    other for other in cells if 0 < other & bins.range_mask < ranges & -ranges
                )
                # The second branch is the first one's complement, or has no threshold.
                masks = [masks[0], *(mask for mask in masks if not mask & bins.range_mask)]
                masks += [masks[0] & bins.range_mask, bins.full_mask & 1 << bins.bin_count - 1]
            paths += [
                frozendict({column_index: mask}) for mask in masks if 0 < mask < bins.full_mask
            ]
        return list(map(self._space.choose_side, paths))

    def _build_nodes(self, keys: Sequence[tuple[RulePath, int]]) -> list[_Node]:
        if new_keys := [key for key in dict.fromkeys(keys) if key not in self._histograms]:
            requests = [ResidualRequest(*key) for key in new_keys]
            histograms = self._counter.build_residual_histograms(self._model, requests)
            self._histograms.update(zip(new_keys, histograms, strict=True))
        return [_Node(*key, self._histograms[key]) for key in keys]

    def _rank_splits(
        self, nodes: Sequence[_Node], node_scores: Sequence[float], count: int
    ) -> Iterator[tuple[int, int, NDArray[np.uint8]]]:
        """Yield the node index, column index and bin sides of the `count` best splits."""
        if not nodes:
            return
        space, layout = self._space, self._layout
        # Index 1 must hold the residuals of the positive class, for the monotonic constraints.
        histograms = [
            np.ascontiguousarray(node.histogram[:, ::-1])
            if space.output_classes[node.output_index] == space.positive_index
            else node.histogram
            for node in nodes
        ]
        # The information gain of weighted residuals is about half the reduction of the loss.
        category_penalty = ADDITIONAL_CATEGORY_SIZE * self._penalty / 2
        root = self._histograms[INTERCEPT, nodes[0].output_index]
        min_weight = self._min_row_fraction * float(root[layout.get_slice(0)].sum())
        constraints = SplitConstraints(
            False, category_penalty, min_weight, 1, selection_penalty=space.selection_penalty / 2
        )
        splits = find_best_splits(histograms, np.ones((len(nodes), 2)), layout, constraints)
        scores = 2 * (splits.gains - splits.penalties) + np.array(node_scores)[:, None]
        for flat_index in np.argsort(-scores.round(6), axis=None, kind="stable")[:count].tolist():
            node_index, column_index = divmod(flat_index, len(layout.columns))
            if splits.gains[node_index, column_index] > 1e-6:
                bin_slice = layout.get_slice(column_index)
                sides, histogram = (
                    splits.sides[node_index, bin_slice],
                    histograms[node_index][bin_slice],
                )
                if range_count := layout.columns[column_index].range_count:
                    _widen_cut(sides, histogram, range_count, _ROUNDING_TOLERANCE * self._penalty)
                yield node_index, column_index, sides

    def _split_nodes(
        self, nodes: Sequence[_Node], node_scores: Sequence[float], count: int
    ) -> Iterator[tuple[int, _Candidate]]:
        """Yield each branch of the `count` best splits, with the index of its node."""
        layout = self._layout
        for node_index, column_index, sides in self._rank_splits(nodes, node_scores, count):
            path, output_index, node_histogram = nodes[node_index]
            histogram = node_histogram[layout.get_slice(column_index)]
            allowed_mask = layout.get_allowed_mask(path, column_index)
            bins = layout.columns[column_index]
            for mask in build_branch_masks(bins, allowed_mask, sides, histogram):
                branch = path | {column_index: mask}
                score = self._score_rule(branch, unpack_mask(mask, len(histogram)) @ histogram)
                yield node_index, _Candidate(score, branch, output_index)

    def _rank_candidates(self, candidates: Iterable[_Candidate]) -> list[_Candidate]:
        """Return the distinct allowed rules by descending score."""
        best_by_path: dict[RulePath, _Candidate] = {}
        for candidate in sorted(candidates, key=lambda item: -round(item.score, 6)):
            best_by_path.setdefault(candidate.path, candidate)
        return [item for item in best_by_path.values() if self._space.is_rule_allowed(item.path)]

    def _sum_residuals(self, node: _Node) -> Float64Array:
        return node.histogram[self._layout.get_slice(0)].sum(axis=0)

    def _score_rule(self, path: RulePath, residual_sums: Float64Array) -> float:
        """Return the Newton gain of a weight for `path`, minus the penalty."""
        first, second = residual_sums.tolist()
        gain = (first - second) ** 2 / (first + second + 2 * RIDGE)
        return gain - self._space.compute_penalty(path, self._penalty)

    def _is_extensible(self, path: RulePath) -> bool:
        return self._space.count_conditions(path) < self._space.max_conditions

    def _list_parents(self, path: RulePath) -> Iterator[RulePath]:
        """Yield `path` without each of its conditions. Each bound of a band is one."""
        for column_index, mask in path.items():
            range_mask = self._layout.columns[column_index].range_mask
            ranges = mask & range_mask
            if ranges and not ranges & 1 and ranges <= range_mask >> 1:
                yield path | {column_index: mask | (ranges & -ranges) - 1}
                yield path | {column_index: mask | range_mask & -(1 << ranges.bit_length())}
            else:
                yield frozendict({key: path[key] for key in path if key != column_index})


def _widen_cut(
    sides: NDArray[np.uint8], histogram: Counts, range_count: int, tolerance: float
) -> None:
    """Mark the bins around the cut as empty if they can change sides at a loss below `tolerance`.

    `build_branch_masks` then chooses the roundest threshold among them.
    """
    range_sides = sides[:range_count]
    lower, upper = (range_sides == LEFT).nonzero()[0], (range_sides == RIGHT).nonzero()[0]
    if len(lower) + len(upper) < 3 or not len(lower) or not len(upper):
        return
    gradients = histogram[:, 0] - histogram[:, 1]
    curvatures = (histogram[:, 0] + histogram[:, 1]) / 2
    left, right = (gradients[bins].sum() / curvatures[bins].sum() for bins in (lower, upper))
    losses = (left - right) * (gradients - curvatures * ((left + right) / 2))
    for bins, sign in ((lower[:0:-1], 1), (upper[:-1], -1)):
        sides[bins[np.maximum.accumulate(sign * losses[bins].cumsum()) < tolerance]] = 0
