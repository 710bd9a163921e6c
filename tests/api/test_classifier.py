import pickle

import numpy as np
import pandas as pd
import pytest
from sample_tables import generate_noisy_loans, repeat_rows
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import id3gen
from id3gen import ID3Classifier


@parametrize_with_checks([ID3Classifier()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_accepts_text_and_missing_values_and_exposes_its_rules():
    table = generate_noisy_loans(800, 0)
    inputs = table.drop(columns="y")
    model = pickle.loads(pickle.dumps(ID3Classifier(max_rules=5).fit(inputs, table.y)))
    rules = id3gen.train(table, "y", max_rules=5)
    assert model.rules_ == rules
    assert list(model.predict(inputs)) == list(rules.predict(table))
    assert np.array_equal(model.predict_proba(inputs), rules.predict_proba(table))
    assert "y" not in inputs


def test_works_in_a_pipeline_and_a_grid_search():
    table = generate_noisy_loans(900, 1)
    pipeline = make_pipeline(FunctionTransformer(), ID3Classifier())
    search = GridSearchCV(pipeline, {"id3classifier__max_rules": [1, 8]}, scoring="roc_auc", cv=3)
    search.fit(table.drop(columns="y"), table.y)
    assert search.best_params_ == {"id3classifier__max_rules": 8}
    assert search.best_score_ > 0.65


@pytest.mark.parametrize("compact", [False, True])
def test_feature_importances_follow_the_input_order_and_sum_to_one(compact):
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.integers(0, 10, (400, 3)), columns=["noise", " minor ", "major"])
    labels = (inputs.major < 5) & (inputs[" minor "] < 9)
    for features in (inputs, inputs.to_numpy()):
        noise, minor, major = (
            ID3Classifier(compact=compact).fit(features, labels).feature_importances_
        )
        assert noise == 0 < minor <= major
        assert minor + major == pytest.approx(1)
    assert ID3Classifier(max_rules=1).fit(inputs, labels).feature_importances_.tolist() == [0] * 3
    assert not hasattr(ID3Classifier(), "feature_importances_")


@pytest.mark.parametrize("row_count", [2, 3])
def test_predict_proba_has_a_column_per_boolean_class(row_count):
    table = repeat_rows("x", (1, True), (2, False))
    model = ID3Classifier().fit(table[["x"]], table.y)
    probabilities = model.predict_proba(table[["x"]][:row_count])
    assert probabilities.shape == (row_count, 2)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == [True] * row_count


@pytest.mark.filterwarnings("ignore::id3gen.UnseenCategoryWarning")
@pytest.mark.parametrize("classes", [(False, True), (0, 1), (0.0, 1.0), ("good", "None")])
def test_abstention_is_not_cast_to_a_class(classes):
    table = repeat_rows("job", ("cook", classes[0]), ("nurse", classes[1]))
    model = ID3Classifier(on_unknown="abstain").fit(table[["job"]], np.array(table.y.tolist()))
    inputs = pd.DataFrame({"job": ["cook", "nurse", "pilot"]})
    assert model.predict(inputs).tolist() == [*classes, None]
    assert np.isnan(model.predict_proba(inputs)).tolist() == [[False] * 2] * 2 + [[True] * 2]
    assert model.predict(inputs[:2]).dtype == model.classes_.dtype


def test_ordered_categoricals_keep_their_order():
    dtype = pd.CategoricalDtype(["poor", "fair", "good", "great", "best"], ordered=True)
    table = repeat_rows("grade", ("fair", "bad"), ("good", "ok"), ("great", "ok"))
    model = ID3Classifier().fit(table[["grade"]].astype(dtype), table.y)
    inputs = pd.DataFrame({"grade": ["poor", "best"]}).astype(dtype)
    assert model.predict(inputs).tolist() == ["bad", "ok"]
