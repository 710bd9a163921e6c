"""Policies, segments and bags in an engine."""

import pytest
from loans import (
    load_loans,
    parametrize_counting_engines,
    parametrize_fast_engines,
    train_in_memory,
)

import id3gen

POLICY = r"""
IF salary IS MISSING AND job != cook THEN ACTION refer
IF job IN ("o'neil", "a\\b") AND owner = true THEN ACTION decline
IF id = 17 THEN ACTION refer
IF opened > 2021-05-01 AND (score <= 300 OR score = 850) THEN risk = bad
"""


@parametrize_counting_engines
def test_policy_and_segments_give_the_same_file_as_in_memory(engine, query_log):
    options = {"policy": POLICY, "split_first": "it's 100%", "weight": "share", "max_rules": 6}
    if engine.name == "spark":  # Each query of the search for interactions is a job.
        options["max_depth"] = 2
    rules = id3gen.train(target="risk", **load_loans(engine), **options)
    assert repr(rules) == repr(train_in_memory(**options))
    assert not any("id3gen_row_number" in sql for sql, _ in query_log)


@parametrize_fast_engines
def test_bag_needs_a_sample_and_counts_the_whole_table(engine):
    with pytest.raises(id3gen.Id3genError, match="--sample"):
        id3gen.train(target="risk", bag=2, **load_loans(engine))
    options = {"bag": 2, "max_rules": 21, "max_depth": 2, "sample": 400}
    rules = id3gen.train(target="risk", **options, **load_loans(engine))
    assert len(rules.ruleset.points.groups) == 3
    assert rules.recount(**load_loans(engine)).ruleset.points == rules.ruleset.points
