"""Remove the tests and branches of a plan that the table's column types make redundant."""

from collections.abc import Mapping, Sequence

from id3gen.emit.sql.conditions import Operand
from id3gen.rules.plan import Branch, BranchTest, Decision
from id3gen.rules.value_sets import Categories, Ranges


def restrict_plan(decision: Decision, operands: Mapping[str, Operand]) -> Decision:
    """Return the equivalent of `decision` for the values that `operands` can have."""
    branches: list[Branch] = []
    for branch in decision.branches:
        if (tests := restrict_tests(branch.tests, operands)) is None:
            continue
        child = branch.child
        if isinstance(child, Decision):
            child = restrict_plan(child, operands)
            if not tests:
                return Decision((*branches, *child.branches))
            if len(child.branches) == 1:
                child = child.branches[0].child
        branches.append(Branch(tests, child))
        if not tests:
            break
    return Decision(tuple(branches))


def restrict_tests(
    tests: Sequence[BranchTest], operands: Mapping[str, Operand]
) -> tuple[BranchTest, ...] | None:
    """Return the `tests` that can fail, or None if one of them cannot hold."""
    restricted_tests = []
    for test in tests:
        operand, values = operands[test.column], test.values
        if operand.column.data_type == "date" and isinstance(values, Ranges):
            # A timestamp is on a day if it is from that midnight to before the next one.
            values = values.align_to_days()
        if (domain := operand.stored_domain) is not None:
            if domain <= values:
                continue
            if not (values := values & domain):
                return None
            if isinstance(values, Categories) and values.negated:
                values |= (~domain).with_missing(False)  # NOT IN omits what cannot occur.
        restricted_tests.append(BranchTest(test.column, values, test.reachable))
    return tuple(restricted_tests)
