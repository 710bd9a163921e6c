"""A training table for other libraries' models, and a comparison with their imported rules."""

import math
import warnings
from functools import cache
from itertools import accumulate

import numpy as np
import pandas as pd
import pytest

import id3gen
from id3gen.rules.value_sets import Ranges

NUMBER_COLUMNS = ["income", "age", "balance"]
TEXT_COLUMNS = ["job", "region"]
ZERO_BOUND = float(np.float32(1e-35))


@cache
def generate_table(class_count=2, row_count=400):
    """Return inputs and labels. income and job have missing values, and balance has zeros."""
    rng = np.random.default_rng(0)
    jobs = ["clerk", "cook", "élève", "pilot", "O'Hara, jr", "miner"]
    frame = pd.DataFrame(
        {
            "income": rng.lognormal(3, 1, row_count),
            "age": rng.integers(18, 70, row_count).astype(float),
            "balance": rng.normal(size=row_count).round(1) * (rng.random(row_count) < 0.6),
            "job": rng.choice(jobs, row_count, p=[0.3, 0.3, 0.2, 0.14, 0.03, 0.03]),
            "region": rng.choice(["north", "south", "east"], row_count),
            "branch": rng.choice([0, 1, 2, 35], row_count),
            "is_owner": rng.random(row_count) < 0.5,
        }
    )
    frame["income"] = frame.income.mask(rng.random(row_count) < 0.15)
    frame["job"] = frame.job.mask(rng.random(row_count) < 0.1)
    effects = [
        *(frame.income > 20, frame.income.isna(), frame.age > 40, frame.balance == 0),
        *(frame.balance > 0, frame.job.isin(jobs[1::2]), frame.job.isna(), frame.is_owner),
        *(frame.region == "south", frame.branch.isin([0, 35]), rng.random(row_count)),
    ]
    risk = np.sum(effects, axis=0)
    return frame, pd.qcut(risk, class_count, labels=False)


def list_boundary_values(ruleset, series):
    """Return the thresholds on `series`, their 64-bit and 32-bit neighbors, and extreme values."""
    if series.dtype.kind == "b":
        return []
    if series.dtype.kind not in "if":
        return [np.nan, 99 if pd.api.types.is_number(series.iloc[0]) else "unseen"]
    tests = [values for values in ruleset.tests.get(series.name, ()) if isinstance(values, Ranges)]
    numbers = {number for values in tests for number, _ in values.cuts if abs(number) < 1e38}
    numbers |= {float(np.float32(number)) for number in numbers}
    neighbors = [
        math.nextafter(number, direction) for number in numbers for direction in (-1e99, 1e99)
    ]
    return [np.nan, ZERO_BOUND, -ZERO_BOUND, -0.5, 1e30, *sorted(numbers), *neighbors]


def generate_boundary_frames(ruleset, frame):
    """Yield `frame`, and copies in which one input is missing, unseen, or near its thresholds."""
    yield frame
    for column in ruleset.inputs:
        series = frame[column.name]
        values = list_boundary_values(ruleset, series)
        for group in filter(None, [values[:1], values[1:]]):
            cells = pd.Series(group).repeat(max(4, 60 // len(group))).to_numpy()
            rows = frame.sample(len(cells), replace=True, random_state=0, ignore_index=True)
            dtype = series.dtype if pd.isna(group[0]) else series.dtype.name
            dtype = None if series.dtype.kind in "if" else dtype
            yield rows.assign(**{column.name: pd.Series(cells, dtype=dtype)})


def assert_same_predictions(model, frame, rules=None, tolerance=1e-12, predict=None):
    """Compare on boundary rows. Where the source raises an error, the rules must give no class.

    `predict` returns the source's classes and probabilities, if `model` is not an estimator.
    """
    rules = rules or id3gen.from_model(model)
    assert id3gen.loads(repr(rules)).ruleset == rules.ruleset
    predict = predict or (lambda rows: (model.predict(rows), model.predict_proba(rows)))
    frames = list(generate_boundary_frames(rules.ruleset, frame))
    scored_rows = rules.score(pd.concat(frames, ignore_index=True))
    for rows, stop in zip(frames, accumulate(map(len, frames)), strict=True):
        actual = scored_rows[stop - len(rows) : stop]
        try:
            with warnings.catch_warnings(action="ignore"):
                classes, probabilities = predict(rows)
        except ValueError:
            assert rows is not frame
            assert actual["prediction"].isna().all()
            continue
        assert actual["prediction"].tolist() == list(classes)
        actual_probabilities = actual[[f"p_{label}" for label in rules.classes]].to_numpy(float)
        np.testing.assert_allclose(actual_probabilities, probabilities, rtol=0, atol=tolerance)
    return rules


def convert_booster_output(probabilities):
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    return probabilities.argmax(axis=1), probabilities


def convert_to_categories(frame, *names):
    return frame.astype(dict.fromkeys([*TEXT_COLUMNS, *names], "category"))


def assert_refused(model, message, **options):
    with pytest.raises(id3gen.Id3genError, match=message):
        id3gen.from_model(model, **options)
