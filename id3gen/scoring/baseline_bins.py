"""The bins in which each input's distribution is counted, as the groups of a point model."""

from collections.abc import Sequence
from typing import NamedTuple

from id3gen.rules.columns import Column
from id3gen.rules.ruleset import Condition, PointGroup, PointRule, RuleSet
from id3gen.rules.training_record import Distribution
from id3gen.rules.value_sets import Categories, Ranges, ValueSet

_MAX_BIN_COUNT = 10


class InputBins(NamedTuple):
    """Its group has a rule for missing values, one per cut or category, and then two more.

    Those two take the remaining listed categories and all other values. Both belong to the last
    bin of a `Distribution`.
    """

    column: Column
    layout: Distribution
    """The input's baseline or, if it has none, empty bins at the values that the rules test."""

    @property
    def rule_count(self) -> int:
        return len(self.layout.cuts or self.layout.categories) + 3

    def build_group(self, may_have_unlisted: bool = True) -> PointGroup:
        """Unless `may_have_unlisted`, omit the test for listed categories, which is slow in SQL."""
        value_sets: list[ValueSet]
        if self.column.is_ordered:
            below_cuts = (Ranges.from_comparison("<", cut) for cut in self.layout.cuts)
            value_sets = [Ranges(missing=True), *below_cuts, Ranges()]
        else:
            listed = Categories(frozenset(self.column.categories))
            singles = (Categories(frozenset([category])) for category in self.layout.categories)
            value_sets = [Categories(missing=True), *singles, listed]
        conditions = [*((Condition(self.column.name, values),) for values in value_sets), ()]
        if not may_have_unlisted:
            conditions[-2] = ()
        rules = (PointRule(f"B{index}", item, (0,)) for index, item in enumerate(conditions))
        return PointGroup(self.column.name, tuple(rules))


def list_input_bins(ruleset: RuleSet) -> list[InputBins]:
    stored = dict(ruleset.baseline.columns) if ruleset.baseline else {}
    return [
        InputBins(
            column, stored.get(column.name) or _lay_out_bins(column, ruleset.tests[column.name])
        )
        for column in ruleset.inputs
    ]


def _lay_out_bins(column: Column, value_sets: Sequence[ValueSet]) -> Distribution:
    if column.is_ordered:
        ranges = (values for values in value_sets if isinstance(values, Ranges))
        cuts = sorted({number for values in ranges for number, _ in values.cuts})
        step = len(cuts) // _MAX_BIN_COUNT + 1
        return Distribution((), cuts=tuple(cuts[step // 2 :: step]))
    sets = (values for values in value_sets if isinstance(values, Categories))
    tested = column.sort_categories({member for values in sets for member in values.members})
    members = list(dict.fromkeys([*tested, *column.categories]))
    return Distribution((), categories=tuple(members[:_MAX_BIN_COUNT]))
