"""Move each threshold of an additive model to a rounder number, where that costs little."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from id3gen.learn.binning import ColumnBins, unpack_mask
from id3gen.learn.point_rules import RulePath, RuleSpace
from id3gen.learn.point_search import SearchResult
from id3gen.learn.split_ranking import find_roundest_cut
from id3gen.learn.thresholds import Float64Array
from id3gen.learn.training_source import AdditiveModel, ResidualCounter, ResidualRequest

_TOLERANCE = 0.5
"""A rounder threshold may raise the loss by this fraction of the penalty per condition."""
_MAX_MOVED_FRACTION = 0.015
"""Of the rows. In a small table, the loss alone allows a move that costs accuracy on new rows."""

type _Threshold = tuple[int, int]
"""A column's index, and the cut: the index of the first bin above the threshold."""


def round_thresholds(
    model: SearchResult, space: RuleSpace, counter: ResidualCounter
) -> SearchResult:
    """Return `model` with the same weights. Rules that share a threshold move together."""
    paths, tolerance = model.paths, max(_TOLERANCE * model.penalty, 1e-9)
    for (column_index, cut), losses in _estimate_move_losses(model, space, counter).items():
        bins = space.layout.columns[column_index]
        new_cut = _choose_cut(space, column_index, cut, losses / tolerance)
        new_paths = [_move_cut(path, bins, column_index, cut, new_cut) for path in paths]
        keeps_structure = len(set(new_paths)) == len(paths) and all(
            len(_list_cuts(bins, old.get(column_index, 0)))
            == len(_list_cuts(bins, new.get(column_index, 0)))
            for old, new in zip(paths, new_paths, strict=True)
        )
        if keeps_structure and space.is_model_allowed(new_paths):
            paths = new_paths
    return model._replace(paths=paths)


def _estimate_move_losses(
    model: SearchResult, space: RuleSpace, counter: ResidualCounter
) -> dict[_Threshold, Float64Array]:
    """Return, per threshold and range bin, the rise of the loss if that bin changes sides."""
    layout, outputs = space.layout, range(len(space.output_classes))
    tests = list(_iter_range_tests(model.paths, space))
    keys = [
        ResidualRequest(parent, output_index)
        for parent in dict.fromkeys(parent for *_, parent in tests)
        for output_index in outputs
    ]
    if not keys:
        return {}
    additive_model = AdditiveModel(model.paths, model.weights, space.output_classes)
    all_histograms = counter.build_residual_histograms(additive_model, keys)
    histograms = {
        (frozendict(path), output_index): histogram
        for (path, output_index), histogram in zip(keys, all_histograms, strict=True)
    }
    losses: dict[_Threshold, list[Float64Array]] = defaultdict(list)
    for path_index, column_index, parent in tests:
        bins, mask = layout.columns[column_index], model.paths[path_index][column_index]
        signs = np.where(unpack_mask(mask, bins.bin_count), -1, 1)[: bins.range_count, None]
        for output_index, weight in enumerate(model.weights[path_index]):
            residuals = histograms[parent, output_index][layout.get_slice(column_index)]
            # This has the log loss's first two derivatives, and also suits a large weight.
            factors = 2 * np.expm1(signs * weight * np.array([-0.5, 0.5]))
            for cut in _list_cuts(bins, mask):
                losses[column_index, cut].append((residuals[: len(signs)] * factors).sum(axis=1))
    return {threshold: np.sum(parts, axis=0) for threshold, parts in sorted(losses.items())}


def _iter_range_tests(
    paths: Sequence[RulePath], space: RuleSpace
) -> Iterator[tuple[int, int, RulePath]]:
    """Yield the path and column indexes of each test with a threshold, and the other tests."""
    for path_index, path in enumerate(paths):
        for column_index, mask in path.items():
            bins = space.layout.columns[column_index]
            if not bins.profile.levels and _list_cuts(bins, mask):
                others = {index: other for index, other in path.items() if index != column_index}
                yield path_index, column_index, frozendict(others)


def _list_cuts(bins: ColumnBins, mask: int) -> list[int]:
    is_member = unpack_mask(mask, bins.bin_count)[: bins.range_count]
    return [index + 1 for index in np.flatnonzero(is_member[1:] != is_member[:-1]).tolist()]


def _choose_cut(space: RuleSpace, column_index: int, cut: int, losses: Float64Array) -> int:
    """Return the roundest cut near `cut`. `losses` are in units of the tolerance."""
    bins = space.layout.columns[column_index]
    row_counts = space.histogram[space.layout.get_slice(column_index)].sum(axis=1)
    costs = np.array([losses, row_counts[: len(losses)] / row_counts.sum() / _MAX_MOVED_FRACTION])
    lower_count, upper_count = (
        int((np.maximum.accumulate(steps.cumsum(axis=1).max(axis=0).round(6)) < 1).sum())
        for steps in (costs[:, cut - 1 : 0 : -1], costs[:, cut:-1])
    )
    new_cut = find_roundest_cut(bins, 1 << cut - lower_count - 1, 1 << cut + upper_count)
    return new_cut if bins.roundness[new_cut - 1] > bins.roundness[cut - 1] else cut


def _move_cut(
    path: RulePath, bins: ColumnBins, column_index: int, cut: int, new_cut: int
) -> RulePath:
    if cut not in _list_cuts(bins, mask := path.get(column_index, 0)):
        return path
    return path | {column_index: mask ^ abs((1 << new_cut) - (1 << cut))}
