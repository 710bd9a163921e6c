"""Small, seeded training tables."""

import numpy as np
import pandas as pd


def repeat_rows(column, *pairs, repeat_count=20):
    """Return a table with `repeat_count` rows for each (value, class) pair."""
    return pd.DataFrame(
        [pair for pair in pairs for _ in range(repeat_count)], columns=[column, "y"]
    )


def generate_noisy_loans(row_count, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.5, row_count).round(),
            "debt": rng.random(row_count).round(2),
            "age": rng.integers(18, 80, row_count),
            "job": rng.choice(list("abcdef"), row_count),
            "owner": rng.random(row_count) < 0.4,
        }
    )
    log_odds = 3 * table.debt + 1.5 * (table.income < 15000) + 1.2 * table.job.isin(["a", "d"]) - 3
    log_odds += np.sin(table.debt * 14) - table.owner + (table.age < 25)
    table["debt"] = table.debt.mask(rng.random(row_count) < 0.05)
    table["job"] = table.job.mask(rng.random(row_count) < 0.05)
    return table.assign(y=np.where(rng.logistic(size=row_count) < log_odds, "bad", "good"))


def generate_policy_table(row_count, seed, rule_count=6):
    """Return a table labeled without noise by a random tree with `rule_count` leaves."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, row_count),
            "salary": rng.integers(0, 100_000, row_count),
            "balance": rng.lognormal(8, 1, row_count).round(2),
            "ratio": rng.random(row_count).round(3),
            "married": rng.choice(["yes", "no"], row_count),
            "grade": rng.choice(list("ABCD"), row_count),
        }
    )
    leaves = [np.ones(row_count, bool)]
    while len(leaves) < rule_count:
        leaf_index = rng.integers(len(leaves))
        in_leaf, column = leaves[leaf_index], table[rng.choice(table.columns)]
        if in_leaf.mean() < 0.9 / rule_count or column[in_leaf].nunique() < 2:
            continue
        if column.name in ("married", "grade"):
            categories = sorted(column[in_leaf].unique())
            subset = rng.choice(categories, rng.integers(1, len(categories)), replace=False)
            is_match = column.isin(subset)
        else:
            is_match = column < float(f"{column[in_leaf].quantile(rng.uniform(0.25, 0.75)):.3g}")
        children = [in_leaf & is_match.to_numpy(), in_leaf & ~is_match.to_numpy()]
        leaves[leaf_index : leaf_index + 1] = children
    return table.assign(y=np.select(leaves, np.arange(rule_count) % (2 + seed % 2)))
