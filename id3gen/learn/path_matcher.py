"""Test binned rows in memory against paths that may overlap."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from id3gen.learn.binning import BinLayout, BinMask, NodePath, unpack_mask
from id3gen.learn.kernels import CellIndexes

_MAX_CACHE_BYTES = 2**25
_MAX_COMPARISONS = 4
"""A mask with more boundaries between its bins is tested through a lookup table."""


class PathMatcher:
    def __init__(self, layout: BinLayout, cells: CellIndexes, cells_per_bin: int) -> None:
        """`cells` is [column, row], and a cell's bin is its index // `cells_per_bin`."""
        self._layout, self._cells, self._cells_per_bin = layout, cells, cells_per_bin
        self._match_cached = lru_cache(_MAX_CACHE_BYTES // cells.shape[1])(self._match_test)

    def match_paths(self, paths: Sequence[NodePath]) -> NDArray[np.bool_]:
        """Return, as [path, row], whether the row satisfies the path."""
        matches = np.ones((len(paths), self._cells.shape[1]), np.bool_)
        for path_index, path in enumerate(paths):
            for test in path.items():
                matches[path_index] &= self._match_cached(*test)
        return matches

    def _match_test(self, column_index: int, mask: BinMask) -> NDArray[np.bool_]:
        cells = self._cells[column_index]
        is_member = unpack_mask(mask, self._layout.columns[column_index].bin_count)
        boundaries = np.flatnonzero(is_member[1:] != is_member[:-1]) + 1
        if len(boundaries) > _MAX_COMPARISONS:
            return is_member.repeat(self._cells_per_bin).take(cells)
        matches = np.full(len(cells), is_member[0])
        for boundary in boundaries.tolist():
            matches ^= cells >= boundary * self._cells_per_bin
        return matches
