"""An index from the values of one input to the rules that accept or reject them."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate, batched
from operator import xor

from id3gen.analysis.bit_masks import MaskUnionTree, build_mask

_MIN_BLOCK_SIZE = 4
_MIN_SHARED_CUT_COUNT = 64
_RULES_PER_BLOCK_ENTRY = 1024
"""The block size grows with the width of a rule mask, so memory is linear in the entry count."""


class InvertedRuleIndex:
    """A sorted list of entries, each a class index at which one rule starts or stops accepting.

    Rule masks are stored per block of entries only, since one per class takes quadratic memory.
    """

    def __init__(self, rule_count: int, cuts_by_rule: Mapping[int, Sequence[int]]) -> None:
        """A rule that is not in `cuts_by_rule` accepts every value."""
        rules_by_cut: dict[int, list[int]] = {}
        # Of the rules that share a long list, only the first has entries.
        groups: dict[tuple[int, ...], list[int]] = {}
        for rule_index, cuts in cuts_by_rule.items():
            if len(cuts) >= _MIN_SHARED_CUT_COUNT:
                (group := groups.setdefault(tuple(cuts), [])).append(rule_index)
                if len(group) > 1:
                    continue
            for cut in cuts:
                rules_by_cut.setdefault(cut, []).append(rule_index)
        self._groups = [(group[0], build_mask(group)) for group in groups.values() if group[1:]]
        self._cuts: list[int] = []
        self._rule_indexes: list[int] = []
        for cut, rule_indexes in sorted(rules_by_cut.items()):
            self._cuts += [cut] * len(rule_indexes)
            self._rule_indexes += rule_indexes
        self._all_rules = (1 << rule_count) - 1
        self._block_size = max(_MIN_BLOCK_SIZE, rule_count // _RULES_PER_BLOCK_ENTRY)
        blocks = list(batched(self._rule_indexes, self._block_size, strict=False))
        other_rules = self._all_rules ^ build_mask(cuts_by_rule.keys())
        self._checkpoints = list(accumulate(map(build_mask, blocks), xor, initial=other_rules))
        self._last_result = 0, other_rules
        self._block_unions = MaskUnionTree([build_mask(set(block)) for block in blocks])

    def compute_rule_masks(self, cuts: Sequence[int]) -> tuple[int, int]:
        """Return the rules that accept a class in the runs `cuts`, and those that reject one."""
        if not cuts:
            return 0, 0
        entries, size = self._rule_indexes, self._block_size
        # A rule varies if it toggles inside a run, or an odd number of times between two runs.
        varying_rules, varying_indexes = 0, set[int]()
        stop = bisect_right(self._cuts, cuts[0])
        accepting_rules = self._get_accepting_rules(stop)
        for run_start, run_stop in batched(cuts, 2, strict=True):
            start = bisect_right(self._cuts, run_start, stop)
            if start - stop > size:
                varying_rules |= self._get_accepting_rules(start) ^ accepting_rules
            elif start > stop:
                gap = entries[stop:start]
                varying_indexes.update(index for index in gap if gap.count(index) % 2)
            stop = bisect_left(self._cuts, run_stop, start)
            first_block, last_block = -(-start // size), stop // size
            if first_block < last_block:
                varying_rules |= self._block_unions.unite_slice(first_block, last_block)
                varying_indexes.update(entries[start : first_block * size])
                varying_indexes.update(entries[last_block * size : stop])
            else:
                varying_indexes.update(entries[start:stop])
        varying_rules |= build_mask(varying_indexes)
        for first_index, group_mask in self._groups:
            accepting_rules |= group_mask if accepting_rules >> first_index & 1 else 0
            varying_rules |= group_mask if varying_rules >> first_index & 1 else 0
        return accepting_rules | varying_rules, (self._all_rules ^ accepting_rules) | varying_rules

    def _get_accepting_rules(self, entry_count: int) -> int:
        """Return the mask of the rules that accept after the first `entry_count` entries."""
        block_index = round(entry_count / self._block_size)
        checkpoint = (block_index * self._block_size, self._checkpoints[block_index])
        # Queries tend to be in order, so the last result is often closer than a checkpoint.
        known_count, rule_mask = min(
            checkpoint, self._last_result, key=lambda pair: abs(pair[0] - entry_count)
        )
        start, stop = sorted((known_count, entry_count))
        if start < stop:
            rule_mask ^= build_mask(self._rule_indexes[start:stop])
        self._last_result = entry_count, rule_mask
        return rule_mask
