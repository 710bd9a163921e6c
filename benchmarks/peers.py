"""LightGBM and m2cgen, as their users call them. As a script: CSV to Python, through m2cgen."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn_tree import DEFAULT_LEAF_COUNT, TARGET, find_text_columns, train_sklearn
lazy import lightgbm  # The script is timed as a whole, which must exclude this import.
lazy import m2cgen

type Predictor = Callable[[dict[str, Any]], object]


def prepare_lightgbm_features(table: pd.DataFrame) -> pd.DataFrame:
    features = table.drop(columns=TARGET)
    return features.astype(dict.fromkeys(find_text_columns(features), "category"))


def train_lightgbm(
    table: pd.DataFrame, leaf_count: int = DEFAULT_LEAF_COUNT, *, is_multiclass: bool = False
) -> lightgbm.Booster:
    """Run one boosting round: one one-vs-rest tree, or one tree per class if `is_multiclass`."""
    features = prepare_lightgbm_features(table)
    parameters = {
        "objective": "binary",
        "num_leaves": leaf_count,
        "num_threads": 2,
        "verbose": -1,
        "learning_rate": 1,
    }
    labels = table[TARGET] == table[TARGET].min()
    if is_multiclass:
        labels, classes = pd.factorize(table[TARGET])
        parameters |= {"objective": "multiclass", "num_class": len(classes)}
    return lightgbm.train(parameters, lightgbm.Dataset(features, labels), 1)


def build_m2cgen_predictor(pipeline: Pipeline) -> Predictor:
    """Wrap the exported tree in the imputation and encoding that m2cgen does not export."""
    transformers = pipeline["preprocessor"].transformers_
    (_, imputer, numeric_columns), (_, encoder, text_columns) = transformers
    means = imputer.statistics_.tolist() if numeric_columns else []
    column_means = list(zip(numeric_columns, means, strict=True))
    column_indexes, feature_count = [], len(numeric_columns)
    for name, categories in zip(text_columns, encoder.categories_, strict=True):
        indexes = {category: index for index, category in enumerate(categories, feature_count)}
        column_indexes.append((name, indexes))
        feature_count += len(categories)
    namespace: dict[str, Any] = {}
    exec(m2cgen.export_to_python(pipeline["tree"]), namespace)
    score, classes = namespace["score"], list(pipeline.classes_)
    zeros = [0.0] * (feature_count - len(numeric_columns))

    def predict_row(row: dict[str, Any]) -> object:
        vector = [
            mean if (value := row[name]) is None or value != value else value
            for name, mean in column_means
        ] + zeros
        for name, index_by_category in column_indexes:
            if (index := index_by_category.get(row[name])) is not None:
                vector[index] = 1.0
        probabilities = score(vector)
        return classes[probabilities.index(max(probabilities))]

    return predict_row


def main() -> None:
    csv_path, output_path = sys.argv[1:]
    pipeline = train_sklearn(pd.read_csv(csv_path))
    Path(output_path).write_text(m2cgen.export_to_python(pipeline["tree"]))


if __name__ == "__main__":
    main()
