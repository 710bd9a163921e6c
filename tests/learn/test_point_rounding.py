"""The thresholds of --boost and --scorecard are round where the data allows it."""

import numpy as np
import pandas as pd
import pytest

import id3gen
from id3gen.learn import point_rounding


def list_thresholds(rules):
    return {number for values in rules.ruleset.tests["x"] for number, _ in values.cuts}


@pytest.mark.parametrize("mode", ["boost", "scorecard"])
def test_thresholds_on_a_smooth_trend_are_rounded_at_little_loss(mode, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.integers(500, 750, 6000)
    frame = pd.DataFrame({"x": x, "y": rng.logistic(size=len(x)) < (x - 625) / 50})
    rounded = id3gen.train(frame, "y", **{mode: True})
    monkeypatch.setattr(point_rounding, "_MAX_MOVED_FRACTION", 1e-9)
    exact = id3gen.train(frame, "y", **{mode: True})
    rounded_count, exact_count = (
        sum(number % 5 == 0 for number in list_thresholds(rules)) for rules in (rounded, exact)
    )
    assert rounded_count > exact_count
    assert rounded.evaluate(frame).log_loss < exact.evaluate(frame).log_loss + 0.001


def test_a_sharp_threshold_stays_where_it_is():
    x = np.arange(500, 750).repeat(8)
    assert list_thresholds(id3gen.train(pd.DataFrame({"x": x, "y": x < 601}), "y", boost=True)) == {
        601
    }
