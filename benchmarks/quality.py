"""Compare accuracy, AUC, log loss and model size with the peers' results, on five fixed folds.

The directory contains CSV tables whose last column is the target, and optionally `peers.csv`, with
the columns dataset, peer, accuracy, auc and conditions.
"""

import argparse
import hashlib
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import id3gen

FOLD_COUNT = 5
TREE_COUNT = 25
METRICS = ["accuracy", "auc", "log_loss", "conditions"]
FOREST = "random_forest"
MODES = {
    "default": ({}, "c50_tree"),
    "compact": ({"compact": True}, "c50_rules"),
    "scorecard": ({"scorecard": True}, "hist_gradient_boosting"),
    "boost": ({"boost": True}, "hist_gradient_boosting"),
    "boost-detailed": ({"boost": True, "simplicity": 0.25}, "hist_gradient_boosting"),
    "bag": ({"bag": TREE_COUNT}, FOREST),
}
"""Maps each mode to its training options and its baseline. Only `FOREST` is not in `peers.csv`."""

type FoldEvaluator = Callable[[pd.DataFrame, np.ndarray], list[float]]
"""Takes a table and whether each row is held out, and returns the `METRICS`."""


def read_table(path: Path) -> pd.DataFrame:
    """Read only empty cells as missing values, as the peers did."""
    return pd.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False)


def assign_folds(labels: list[object]) -> np.ndarray:
    """Assign each class's rows to folds round-robin, ordered by the SHA-256 of the row index."""
    assigned_counts: Counter[object] = Counter()
    folds = np.zeros(len(labels), int)
    for index in sorted(range(len(labels)), key=_hash_index):
        folds[index] = assigned_counts[labels[index]] % FOLD_COUNT
        assigned_counts[labels[index]] += 1
    return folds


def _hash_index(index: int) -> bytes:
    return hashlib.sha256(b"%d" % index).digest()


def evaluate_rules(
    options: dict[str, Any], table: pd.DataFrame, is_test: np.ndarray
) -> list[float]:
    rules = id3gen.train(table[~is_test], table.columns[-1], **options)
    evaluation = rules.evaluate(table[is_test])
    auc = evaluation.ranking.auc if len(rules.classes) == 2 else np.nan
    return [evaluation.accuracy, auc, evaluation.log_loss, rules.condition_count]


def evaluate_forest(table: pd.DataFrame, is_test: np.ndarray) -> list[float]:
    """Run scikit-learn's random forest on one-hot categories. Its size is its number of splits."""
    features, labels = pd.get_dummies(table.iloc[:, :-1]), table.iloc[:, -1]
    forest = RandomForestClassifier(TREE_COUNT, random_state=0)
    forest.fit(features[~is_test], labels[~is_test])
    auc = np.nan
    if len(forest.classes_) == 2:
        auc = roc_auc_score(labels[is_test], forest.predict_proba(features[is_test])[:, 1])
    split_count = sum(tree.get_n_leaves() - 1 for tree in forest.estimators_)
    return [forest.score(features[is_test], labels[is_test]), auc, np.nan, split_count]


def cross_validate(table: pd.DataFrame, evaluate_fold: FoldEvaluator) -> list[float]:
    """Return the mean of each of `METRICS` over the folds."""
    folds = assign_folds(table.iloc[:, -1].tolist())
    fold_metrics = [evaluate_fold(table, folds == fold) for fold in range(FOLD_COUNT)]
    return np.mean(fold_metrics, axis=0).tolist()


def average_by_peer(results: pd.DataFrame) -> pd.DataFrame:
    """Use the geometric mean for `conditions`, which spans orders of magnitude."""
    log_results = results.assign(conditions=np.log(results.conditions.clip(lower=1)))
    means = log_results.groupby("peer")[METRICS].mean()
    return means.assign(conditions=np.exp(means.conditions)).sort_values("accuracy")[::-1]


def format_metrics(metrics: pd.DataFrame) -> str:
    decimals = {column: 1 if "conditions" in column else 4 for column in metrics.columns}
    return metrics.round(decimals).to_string(na_rep="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--modes", nargs="+", choices=MODES, default=list(MODES))
    arguments = parser.parse_args()
    directory, modes = arguments.directory, {mode: MODES[mode] for mode in arguments.modes}
    paths = [path for path in sorted(directory.glob("*.csv*")) if not path.name.startswith("peers")]
    if not paths:
        parser.error(f"{directory} contains no CSV tables")
    tables = {path.name.split(".")[0]: read_table(path) for path in paths}
    evaluators: dict[str, FoldEvaluator] = {
        f"id3gen {mode}": partial(evaluate_rules, options) for mode, (options, _) in modes.items()
    }
    if "bag" in modes:
        evaluators[FOREST] = evaluate_forest
    results = pd.DataFrame(
        [
            [name, peer, *cross_validate(table, evaluate_fold)]
            for peer, evaluate_fold in evaluators.items()
            for name, table in tables.items()
        ],
        columns=["dataset", "peer", *METRICS],
    )
    if (directory / "peers.csv").exists():
        peer_results = pd.read_csv(directory / "peers.csv")
        results = pd.concat([results, peer_results[peer_results.dataset.isin(tables)]])
    for mode, (_, baseline) in modes.items():
        mode_results = results[results.peer.isin([f"id3gen {mode}", baseline])]
        metrics_by_dataset = mode_results.pivot(index="dataset", columns="peer", values=METRICS)
        print(format_metrics(metrics_by_dataset.dropna(axis=1, how="all")), end="\n\n")
    print(format_metrics(average_by_peer(results)))


if __name__ == "__main__":
    main()
