"""Hash a table's typed content from aggregates that memory and every engine compute alike."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np

from id3gen.base.thread_pool import map_parallel
from id3gen.learn.column_profile import ColumnProfile
from id3gen.learn.input_binning import BinnedInputs
from id3gen.rules.ruleset import Label
from id3gen.tables.rare_values import find_rare_values

_HASH_LENGTH = 16
_BLOCK_SIZE = 50_000
_MAX_HASHED_NUMBER_COUNT = 2000
"""More distinct numbers are first summed modulo 2**64, which is much faster than hashing them."""


def compute_data_hash(inputs: BinnedInputs, target: str, classes: Sequence[Label]) -> str:
    """Return a SHA-256 prefix of each binned column's values and of its class counts per bin."""
    digest = hashlib.sha256(json.dumps([target, classes, inputs.class_totals.tolist()]).encode())
    profiles = [bins.profile for bins in inputs.layout.columns]
    summed = [profile for profile in profiles if len(profile.numbers) > _MAX_HASHED_NUMBER_COUNT]
    work = sum(len(profile.numbers) for profile in summed)
    sums = dict(zip(summed, map_parallel(_sum_bit_patterns, summed, work), strict=True))
    for column_index, bins in enumerate(inputs.layout.columns):
        profile = bins.profile
        header = [profile.name, profile.type_name, profile.missing_count, profile.distinct_count]
        digest.update(json.dumps([*header, _list_categories(profile)]).encode())
        arrays = [bins.edges, inputs.histogram[inputs.layout.get_slice(column_index)]]
        if profile in sums:
            digest.update(b"%d" % sums[profile])
        elif len(profile.numbers):
            arrays += [profile.numbers, profile.row_counts.astype(np.float64)]
        for array in arrays:
            # Adding 0.0 normalizes -0.0.
            digest.update(np.add(array, 0.0, dtype="<f8", order="C").data)
    return digest.hexdigest()[:_HASH_LENGTH]


def _sum_bit_patterns(profile: ColumnProfile) -> int:
    """Return the sum of each row's mixed float64 bit pattern, modulo 2**64."""
    total = 0
    # Blocks keep the temporary arrays in the processor's cache.
    for start in range(0, len(profile.numbers), _BLOCK_SIZE):
        block = slice(start, start + _BLOCK_SIZE)
        bit_patterns = (profile.numbers[block] + 0.0).view(np.uint64)
        # In a plain sum, raising one value and lowering another by as much would cancel out.
        bit_patterns ^= bit_patterns >> 32
        bit_patterns *= bit_patterns
        if not profile.has_single_rows:
            bit_patterns *= profile.row_counts[block].astype(np.uint64)
        total += int(bit_patterns.sum())
    return total % 2**64


def _list_categories(profile: ColumnProfile) -> list[tuple[str, int]]:
    """Return the categories with their row counts, except rare ones, which stay in an engine."""
    if not profile.categories:
        return []
    is_rare = find_rare_values(profile.row_counts, profile.distinct_count)
    return sorted(
        (str(category), int(profile.row_counts[index]))
        for index, category in enumerate(profile.categories)
        if not is_rare[index]
    )
