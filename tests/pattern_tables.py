"""Synthetic tables with patterns that greedy splits on 255 bins cannot find. The target is `y`."""

import numpy as np
import pandas as pd


def generate_uniform_columns(rng, row_count, column_count):
    values = rng.random((row_count, column_count)).round(3)
    return pd.DataFrame(values, columns=[f"x{index}" for index in range(column_count)])


def add_noisy_labels(rng, table, is_bad, noise_rate):
    is_flipped = rng.random(len(table)) < noise_rate
    return table.assign(y=np.where(is_bad ^ is_flipped, "bad", "good"))


def generate_xor_table(row_count, column_count=20, noise_rate=0.05, seed=0):
    rng = np.random.default_rng(seed)
    table = generate_uniform_columns(rng, row_count, column_count)
    return add_noisy_labels(rng, table, (table.x1 < 0.5) ^ (table.x4 < 0.5), noise_rate)


def generate_alternating_table(row_count, band_count, noise_rate=0.0, other_column_count=0):
    rng = np.random.default_rng(0)
    table = generate_uniform_columns(rng, row_count, other_column_count)
    table["code"] = rng.permutation(row_count) % band_count
    return add_noisy_labels(rng, table, table.code % 2 == 1, noise_rate)


def generate_store_table(row_count, store_count, seed=0):
    """Each store has its own risk, which its number does not predict. Some stores are missing."""
    rng = np.random.default_rng(seed)
    store_risks = np.random.default_rng(store_count).choice([0.1, 0.7], store_count)
    stores, income = rng.integers(store_count, size=row_count), rng.integers(10, 90, row_count)
    is_bad = rng.random(row_count) < store_risks[stores] + 0.2 * (income < 35)
    numbers = np.where(rng.random(row_count) < 0.03, np.nan, 1000 + 7 * stores)
    return pd.DataFrame({"store": numbers, "income": income, "y": np.where(is_bad, "bad", "good")})
