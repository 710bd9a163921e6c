"""Split a large CASE into parts that the engine compiles separately.

Trino compiles an expression to one JVM method, whose limit of 64 KB holds about 300 rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from id3gen.emit.code_layout import CodeBranch

_MAX_PART_LENGTH = 4_000
"""The length of the conditions in one part, which estimates the size of their bytecode."""
_MAX_INLINE_LENGTH = _MAX_PART_LENGTH // 4
_CALL_LENGTH = 40


@dataclass(frozen=True)
class WrappedBranch(CodeBranch):
    function: str
    """The SQL function whose argument is the CASE of `steps`."""


def wrap_large_terms(terms: list[str], function: str) -> list[str]:
    """Return the `terms` of one expression, each in `function` if it is set and they are long."""
    if not function or sum(map(len, terms)) <= _MAX_PART_LENGTH:
        return terms
    return [f"{function}({term})" for term in terms]


def isolate_inputs(
    branches: Sequence[CodeBranch], function: str, input_length: int
) -> tuple[CodeBranch, ...]:
    """Wrap all but the first condition if the inputs' SQL has a large total `input_length`.

    The engine inlines an alias that is used once, except into the argument of `function`.
    """
    if input_length <= _MAX_PART_LENGTH:
        return tuple(branches)
    if len(branches) > 2:
        branches = [branches[0], CodeBranch((), tuple(branches[1:]), "", "")]
    return tuple(
        WrappedBranch(branch.condition, branch.steps, "", "", function) if branch.steps else branch
        for branch in branches
    )


def split_large_case(branches: Sequence[CodeBranch], function: str) -> tuple[CodeBranch, ...]:
    """Return equivalent `branches` in which large nested CASEs are arguments of `function`."""
    if _measure_length(branches) <= _MAX_PART_LENGTH:
        return tuple(branches)
    reversed_chain: list[CodeBranch] = []
    chain_length = 0
    for original in reversed(branches):
        steps = split_large_case(original.steps, function)
        if _measure_length(steps) > _MAX_INLINE_LENGTH:
            branch: CodeBranch = WrappedBranch(original.condition, steps, "", "", function)
        else:
            branch = replace(original, steps=steps)
        branch_length = _measure_length([branch])
        if chain_length + branch_length > _MAX_PART_LENGTH and len(reversed_chain) > 1:
            reversed_chain = [WrappedBranch((), tuple(reversed(reversed_chain)), "", "", function)]
            chain_length = _CALL_LENGTH
        reversed_chain.append(branch)
        chain_length += branch_length
    return tuple(reversed(reversed_chain))


def _measure_length(branches: Sequence[CodeBranch]) -> int:
    return sum(
        sum(map(len, branch.condition))
        + (_CALL_LENGTH if isinstance(branch, WrappedBranch) else _measure_length(branch.steps))
        for branch in branches
    )
