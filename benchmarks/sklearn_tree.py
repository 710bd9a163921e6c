"""The scikit-learn baseline. `orbital_export.py` imports it too, so it must run on Python 3.14."""

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

TARGET = "outcome"
DEFAULT_LEAF_COUNT = 256


def find_text_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table if table[name].dtype.kind not in "if"]


def train_sklearn(
    table: pd.DataFrame, leaf_count: int = DEFAULT_LEAF_COUNT, *, use_one_hot: bool = False
) -> Pipeline:
    """Fit a tree on ordinal codes, which is fastest, or on one-hot columns for the exporters."""
    features = table.drop(columns=TARGET)
    text_columns = find_text_columns(features)
    numeric_columns = [name for name in features if name not in text_columns]
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    if use_one_hot:
        encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    preprocessor = ColumnTransformer(
        [("numeric", SimpleImputer(), numeric_columns), ("text", encoder, text_columns)]
    )
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=leaf_count, random_state=0)
    return Pipeline([("preprocessor", preprocessor), ("tree", tree)]).fit(features, table[TARGET])
