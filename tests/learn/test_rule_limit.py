"""A small --max-rules is used in full, although missing values could have a third branch."""

import numpy as np
import pytest

import id3gen


@pytest.mark.parametrize("max_rules", [2, 3, 4, 5])
def test_small_limit_is_reached(max_rules):
    rng = np.random.default_rng(0)
    x, z = rng.integers(0, 100, (2, 6000)).astype(float)
    z[rng.random(6000) < 0.3] = np.nan
    risk = 0.05 + 0.6 * (x >= 50) + np.where(np.isnan(z), 0.15, 0.3 * (z >= 50))
    table = {"x": x, "z": z, "y": np.where(rng.random(6000) < risk, "bad", "good")}
    assert len(id3gen.train(table, "y", max_rules=max_rules)) == max_rules
