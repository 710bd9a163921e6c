"""Every use of id3gen's private names. To benchmark another commit, adapt only this module.

The imports are lazy, so a missing name fails only the part that uses it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import id3gen
lazy from id3gen.database.connection import open_database
lazy from id3gen.emit.lowering import inline_imputation
lazy from id3gen.emit.sql.case_expression import build_case_branches, format_case_lines
lazy from id3gen.emit.sql.case_inputs import CaseInputs
lazy from id3gen.emit.sql.conditions import Operand
lazy from id3gen.emit.sql.dialects import DIALECTS_BY_ENGINE
lazy from id3gen.rules.columns import Column
lazy from id3gen.rules.ruleset import Condition
lazy from id3gen.rules.value_sets import Categories

type QueryRunner = Callable[[str], object]


def copy_rules(rules: id3gen.Rules) -> id3gen.Rules:
    """Return a copy without the rule set's cached properties."""
    return id3gen.Rules(replace(rules.ruleset))


def drop_every_hundredth_rule(rules: id3gen.Rules) -> id3gen.Rules:
    remaining_rules = tuple(rule for index, rule in enumerate(rules.ruleset.rules) if index % 100)
    return id3gen.Rules(replace(rules.ruleset, rules=remaining_rules))


def merge_trees(trees: Sequence[id3gen.Rules]) -> id3gen.Rules:
    """Select one tree per value of a `segment` column, which adds rules but no depth."""
    segments = tuple(f"s{index}" for index in range(len(trees)))
    columns = {column.name: column for tree in trees for column in tree.ruleset.columns}
    segment_column = Column(
        "segment", "text", segments, missing_as=segments[0], unseen_as=segments[0]
    )
    rules = tuple(
        replace(
            rule,
            id=f"{segment}.{rule.id}",
            conditions=(Condition("segment", Categories(frozenset([segment]))), *rule.conditions),
        )
        for segment, tree in zip(segments, trees, strict=True)
        for rule in tree.ruleset.rules
    )
    return id3gen.Rules(
        replace(trees[0].ruleset, columns=(segment_column, *columns.values()), rules=rules)
    )


def compute_tree_depth(rules: id3gen.Rules) -> int:
    depths: list[int] = []
    for step in rules.working.steps:
        depths.append(0 if step.parent is None else depths[step.parent] + 1)
    return max(depths)


@contextmanager
def open_query_runner(url: str) -> Iterator[QueryRunner]:
    """Yield a function that executes SQL at `url`, and raises `Id3genError` if it fails."""
    with open_database(url, writable=True) as database:
        yield database.execute


def list_rule_classes(rules: id3gen.Rules) -> list[object]:
    return [rule.label for rule in rules.ruleset.rules]


def build_bare_case(rules: id3gen.Rules, dialect_name: str, results: Sequence[str]) -> str:
    """Return id3gen's CASE with no input checks. `results` has one per rule, then one for none."""
    ruleset = inline_imputation(rules.ruleset)
    operands = {
        column.name: Operand(column, f'"{column.name}"', has_empty_text=False)
        for column in ruleset.inputs
    }
    dialect, inputs = DIALECTS_BY_ENGINE[dialect_name], CaseInputs(operands, [], {})
    branches = build_case_branches(rules.ruleset, ruleset, dialect, "expression", inputs, results)
    return "\n".join(format_case_lines(branches))
