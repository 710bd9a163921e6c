"""Synthetic loans: 12 numeric and 8 text columns, missing values, and about 23% bad outcomes."""

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

TARGET = "outcome"
CATEGORY_COUNTS = {
    "married": 2,
    "housing": 4,
    "channel": 5,
    "grade": 7,
    "employment": 9,
    "purpose": 14,
    "region": 50,
    "branch": 200,
}
NULLABLE_COLUMNS = ("salary", "tenure", "bureau_score", "employment")


def generate_loans(row_count: int, seed: int, effect_seed: int = 0) -> pd.DataFrame:
    """Return a table whose rows depend on `seed`, and its category effects on `effect_seed`."""
    rng, effect_rng = np.random.default_rng([seed, 1]), np.random.default_rng([effect_seed, 2])
    loans = pd.DataFrame(
        {
            "salary": rng.lognormal(10.6, 0.6, row_count).round(),
            "balance": rng.lognormal(8.2, 1.3, row_count).round(2),
            "amount": rng.lognormal(9.2, 0.8, row_count) // 25 * 25,
            "age": rng.integers(18, 80, row_count),
            "tenure": rng.exponential(6, row_count).round(1),
            "utilisation": rng.beta(2, 3, row_count).round(4),
            "debt_ratio": rng.gamma(3, 0.1, row_count),
            "bureau_score": rng.normal(690, 60, row_count).round(),
            "inquiries": rng.poisson(1.2, row_count),
            "late_payments": rng.poisson(0.4, row_count),
            "open_accounts": rng.poisson(8, row_count),
            "term": rng.choice([12, 24, 36, 48, 60], row_count),
        }
    )
    log_odds = 0.7 * loans.late_payments - (loans.bureau_score - 690) / 55 - 2.6
    log_odds += 1.4 * (loans.salary < 20_000) + 1.1 * ((loans.balance < 5_000) & (loans.age < 25))
    log_odds += 2.0 * loans.utilisation * (loans.debt_ratio > 0.35)
    for name, category_count in CATEGORY_COUNTS.items():
        loans[name], effects = sample_zipf_column(name, category_count, row_count, rng, effect_rng)
        log_odds += effects
    for name in NULLABLE_COLUMNS:
        loans[name] = loans[name].mask(rng.random(row_count) < 0.05)
    loans[TARGET] = sample_labels(log_odds.to_numpy(), rng)
    return loans


def sample_zipf_column(
    name: str,
    category_count: int,
    row_count: int,
    rng: np.random.Generator,
    effect_rng: np.random.Generator,
) -> tuple[ExtensionArray, np.ndarray]:
    """Return text whose k-th category has weight 1/k, and each row's effect on the log odds."""
    probabilities = 1 / np.arange(1, category_count + 1)
    probabilities /= probabilities.sum()
    codes = rng.choice(category_count, row_count, p=probabilities)
    effects = effect_rng.normal(0, 0.35, category_count)
    categories = pd.array([f"{name}_{index}" for index in range(category_count)], dtype="str")
    return categories.take(codes), (effects - effects @ probabilities)[codes]


def sample_labels(log_odds: np.ndarray, rng: np.random.Generator) -> ExtensionArray:
    is_bad = rng.logistic(size=len(log_odds)) < log_odds
    return pd.array(["good", "bad"], dtype="str").take(is_bad.astype(np.intp))
