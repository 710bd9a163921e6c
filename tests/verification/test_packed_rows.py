"""The boundary rows of a large ensemble, in which the trees share rows."""

from dataclasses import replace

import pytest
from imported_models import convert_to_categories, generate_table
from lightgbm import LGBMClassifier
from point_models import generate_bag

import id3gen
from id3gen.rules.ruleset import Condition, PointModel
from id3gen.rules.value_sets import Categories
from id3gen.verification import boundary_rows
from id3gen.verification.boundary_rows import generate_boundary_rows
from id3gen.verification.expected_outputs import compute_expected_outputs


@pytest.fixture(autouse=True)
def keep_only_packed_rows(monkeypatch):
    monkeypatch.setattr(boundary_rows, "_MAX_UNPACKED_SIZE", 0)
    monkeypatch.setattr(boundary_rows, "search_outcome_rows", lambda *_: [])


def iter_value_set_mutants(values):
    """Yield the sets with one threshold moved by one float, or one listed category removed."""
    if isinstance(values, Categories):
        yield from (replace(values, members=values.members - {item}) for item in values.members)
        return
    for index, (number, is_above) in enumerate(values.cuts):
        yield replace(
            values, cuts=(*values.cuts[:index], (number, not is_above), *values.cuts[index + 1 :])
        )


def iter_group_mutants(group):
    """Yield `group` with one condition changed in all the rules that have it."""
    for condition in dict.fromkeys(item for rule in group.rules for item in rule.conditions):
        for values in iter_value_set_mutants(condition.values):
            changes = {condition: Condition(condition.column, values)}
            rules = (
                replace(rule, conditions=tuple(changes.get(item, item) for item in rule.conditions))
                for rule in group.rules
            )
            yield replace(group, rules=tuple(rules))


def test_rows_reach_every_leaf_and_show_each_mutated_split():
    frame, labels = generate_table()
    frame = convert_to_categories(frame)[["income", "age", "job", "region"]]
    model = LGBMClassifier(n_estimators=12, num_leaves=6, min_data_per_group=5, verbose=-1)
    ruleset = id3gen.from_model(model.fit(frame, labels)).ruleset
    rows = list(generate_boundary_rows(ruleset, random_row_count=0))

    def list_matches(*groups):
        single_groups = replace(ruleset, points=PointModel(groups, class_cutoff=0))
        full_rows = compute_expected_outputs(single_groups, rows)
        return [list(output["points"] or ()) for output in full_rows]

    mutant_count = 0
    for group in ruleset.points.groups:
        matches = list_matches(group)
        assert {rule_id for [rule_id] in matches} == {rule.id for rule in group.rules}
        for mutant in iter_group_mutants(group):
            # A rule that grows is hidden by an earlier one, so it goes first.
            reversed_mutant = replace(mutant, rules=mutant.rules[::-1])
            assert list_matches(mutant) != matches or list_matches(reversed_mutant) != matches
            mutant_count += 1
    assert mutant_count > 100
    assert any(column.data_type == "text" for column in ruleset.inputs)


def test_row_count_grows_much_slower_than_the_tree_count():
    few_count, many_count = (
        len(list(generate_boundary_rows(generate_bag(tree_count, depth=4), random_row_count=0)))
        for tree_count in (10, 80)
    )
    assert many_count < 4 * few_count
