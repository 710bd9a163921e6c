"""Operations on a set that is stored as the sorted cuts at which its membership toggles."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

type BooleanOperator = Callable[[bool, bool], bool]


def combine_cuts(
    first_cuts: Sequence[Any],
    first_initial: bool,
    second_cuts: Sequence[Any],
    second_initial: bool,
    operation: BooleanOperator,
) -> tuple[tuple[Any, ...], bool]:
    """Return the cuts and the initial membership of `operation` on two sets.

    The initial membership is that below all cuts. The longer sequence is only bisected and sliced.
    """
    if len(first_cuts) > len(second_cuts):
        return combine_cuts(
            second_cuts,
            second_initial,
            first_cuts,
            first_initial,
            lambda second, first: operation(first, second),
        )
    initial = operation(first_initial, second_initial)
    cuts: list[Any] = []
    is_in_first, start = first_initial, 0
    for cut in first_cuts:
        stop = bisect_left(second_cuts, cut, start)
        if stop > start and operation(is_in_first, True) != operation(is_in_first, False):
            cuts += second_cuts[start:stop]
        start = stop + (stop < len(second_cuts) and second_cuts[stop] == cut)
        is_in_first = not is_in_first
        is_member = operation(is_in_first, second_initial != (start % 2 == 1))
        if is_member != (initial != (len(cuts) % 2 == 1)):
            cuts.append(cut)
    if operation(is_in_first, True) != operation(is_in_first, False):
        cuts += second_cuts[start:]
    return tuple(cuts), initial


def reduce_balanced[T](operation: Callable[[T, T], T], operands: Sequence[T]) -> T:
    """Reduce one or more `operands` as a balanced tree, so that each is copied log n times."""
    if len(operands) == 1:
        return operands[0]
    middle = len(operands) // 2
    return operation(
        reduce_balanced(operation, operands[:middle]), reduce_balanced(operation, operands[middle:])
    )
