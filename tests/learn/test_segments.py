"""`--split-first`: a model per segment."""

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans

import id3gen
from id3gen import Id3genError

TABLE = generate_noisy_loans(900, 0).assign(channel=["web", "phone", "branch"] * 300)
MODES = [{}, {"compact": True}, {"boost": True}, {"scorecard": True}, {"bag": 2, "max_rules": 40}]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("column", ["channel", "debt"])
def test_every_rule_tests_the_column_first(mode, column):
    rules = id3gen.train(TABLE, "y", split_first=column, **mode)
    all_rules = rules.ruleset.all_rules[: -1 if "compact" in mode else None]
    assert {rule.conditions[0].column for rule in all_rules} == {column}
    assert rules.check().passed
    recounted_rules = rules.recount(TABLE).ruleset.all_rules
    assert [rule.counts for rule in recounted_rules] == [
        rule.counts for rule in rules.ruleset.all_rules
    ]


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_segments_can_have_opposite_effects_or_one_class(mode):
    table = pd.DataFrame({"x": np.arange(600) % 20, "kind": np.repeat(["p", "q", "r"], 200)})
    table["y"] = np.where(table.kind == "r", False, (table.x < 10) == (table.kind == "p"))
    assert id3gen.train(table, "y", split_first="kind", **mode).evaluate(table).accuracy == 1


@pytest.mark.parametrize("mode", MODES[:4], ids=str)
@pytest.mark.parametrize(("max_rules", "max_conditions"), [(2, 3), (7, 2), (9, 1)])
def test_limits_apply_to_the_whole_model(mode, max_rules, max_conditions):
    limits = {"max_rules": max_rules, "max_conditions": max_conditions}
    rules = id3gen.train(TABLE, "y", split_first="channel", **limits, **mode)
    assert 2 <= len(rules) <= max_rules
    assert max(len(rule.conditions) for rule in rules.ruleset.all_rules) <= max_conditions


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
def test_an_unseen_value_is_scored_in_the_largest_segment(mode):
    table = TABLE[:300].assign(channel=["web", "web", "phone"] * 100)
    rules = id3gen.train(table, "y", split_first="channel", **mode)
    unseen, web = (rules.predict_proba(table.assign(channel=name)) for name in ("post", "web"))
    assert unseen.equals(web)


def test_steps_start_with_the_forced_split():
    rules = id3gen.train(TABLE, "y", split_first="channel")
    root, *steps = rules.working.steps
    assert (root.chosen, root.note, sum(root.counts)) == (
        "channel",
        "--split-first requires it",
        900,
    )
    assert [sum(step.counts) for step in steps if step.parent == 0] == [300] * 3
    leaves = [step.conditions for step in steps if step.chosen is None]
    assert len(leaves) == len(rules)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split_first": "chanel"}, "not an input column. Did you mean"),
        ({"split_first": "channel", "ignore": "channel"}, "not an input column"),
        ({"split_first": "constant"}, "two values with enough rows"),
        ({"split_first": "channel", "max_rules": 1}, "at least two rules"),
        ({"split_first": "debt", "monotone": {"debt": "up"}, "positive": "bad"}, "--monotone"),
    ],
)
def test_impossible_segmentation_is_an_error(options, message):
    with pytest.raises(Id3genError, match=message):
        id3gen.train(TABLE.assign(constant=1), "y", **options)
