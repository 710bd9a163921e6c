"""A training table has the same metrics in any number of chunks."""

import pytest
from strategy_cases import generate_applicants

import id3gen
from id3gen.scoring import outcome_counting


@pytest.mark.parametrize("target", ["y", "grade"])
def test_chunks_add_up_to_the_whole_table(target, monkeypatch):
    frame = generate_applicants(600)[["age", "income", "debt", "job", target]]
    whole = id3gen.train(frame, target, boost=True)
    monkeypatch.setattr(outcome_counting, "_MIN_CHUNK_LENGTH", 250)
    monkeypatch.setattr(outcome_counting, "_CHUNK_ROWS_PER_RULE", 0)
    chunked = id3gen.train(frame, target, boost=True)
    assert repr(chunked) == repr(whole)
    assert chunked.summary == whole.summary
