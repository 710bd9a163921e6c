"""Synthetic tables that vary the column types, the column and class counts, and the label noise."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from loan_data import TARGET, generate_loans, sample_labels, sample_zipf_column

type TableGenerator = Callable[[int, int], pd.DataFrame]
"""Takes `row_count` and `seed`."""


def generate_numeric_table(row_count: int, seed: int, column_count: int = 20) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({f"n{index}": rng.normal(size=row_count) for index in range(column_count)})
    log_odds = table.n0 + table.n1 * table.n2 - (table.n3 > 1) + np.sin(2 * table.n4) - 1
    return table.assign(**{TARGET: sample_labels(log_odds.to_numpy(), rng)})


def generate_text_table(row_count: int, seed: int) -> pd.DataFrame:
    rng, effect_rng = np.random.default_rng(seed), np.random.default_rng(0)
    samples = {
        f"t{index}": sample_zipf_column(f"t{index}", 2 + 3 * index, row_count, rng, effect_rng)
        for index in range(20)
    }
    log_odds = sum(effects for _, effects in samples.values()) - 1
    columns = {name: values for name, (values, _) in samples.items()}
    return pd.DataFrame(columns | {TARGET: sample_labels(log_odds, rng)})


def generate_fifty_class_loans(row_count: int, seed: int) -> pd.DataFrame:
    loans, rng = generate_loans(row_count, seed), np.random.default_rng(seed)
    scores = loans.age + 20 * loans.utilisation + 5 * loans.inquiries + rng.normal(0, 2, row_count)
    return loans.assign(**{TARGET: "k" + pd.qcut(scores, 50, labels=False).astype("str")})


def generate_three_class_loans(row_count: int, seed: int) -> pd.DataFrame:
    """Return loans in which a sample of the riskier "good" rows is relabelled "fair"."""
    loans, rng = generate_loans(row_count, seed), np.random.default_rng(seed)
    log_odds = loans.inquiries + 3 * loans.utilisation - loans.age / 20
    log_odds -= loans.housing == "housing_0"
    is_fair = (loans[TARGET] == "good") & (rng.logistic(size=row_count) < log_odds)
    return loans.assign(**{TARGET: loans[TARGET].mask(is_fair, "fair")})


def generate_noiseless_loans(row_count: int, seed: int) -> pd.DataFrame:
    """Return loans with deterministic labels, which trigger the search for a smaller tree."""
    loans = generate_loans(row_count, seed)
    is_overextended = (loans.utilisation + loans.debt_ratio > 0.9) & (loans.bureau_score < 700)
    is_bad = is_overextended | (loans.salary < 30_000) & (loans.late_payments > 0)
    return loans.assign(**{TARGET: np.where(is_bad, "bad", "good")})


def generate_high_cardinality_loans(row_count: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    merchants = "m" + pd.Series(rng.integers(100_000, size=row_count)).astype("str")
    return generate_loans(row_count, seed).assign(merchant=merchants)


TRAINING_TABLES: dict[str, tuple[TableGenerator, int]] = {
    "loans": (generate_loans, 1_000_000),
    "all numeric": (generate_numeric_table, 1_000_000),
    "all text": (generate_text_table, 1_000_000),
    "a 100,000-category column": (generate_high_cardinality_loans, 1_000_000),
    "500 columns": (partial(generate_numeric_table, column_count=500), 50_000),
    "50 classes": (generate_fifty_class_loans, 200_000),
    "small, loans": (generate_loans, 1000),
    "no noise": (generate_noiseless_loans, 1_000_000),
    "small, no noise": (generate_noiseless_loans, 5000),
}
"""Maps each title to its generator and row count."""
