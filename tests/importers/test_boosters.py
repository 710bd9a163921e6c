"""Imported LightGBM and XGBoost models agree with those libraries."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from imported_models import (
    NUMBER_COLUMNS,
    TEXT_COLUMNS,
    assert_refused,
    assert_same_predictions,
    convert_booster_output,
    convert_to_categories,
    generate_table,
)
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")
FLOAT32_TOLERANCE = 5e-7


def create_lightgbm(**options):
    defaults = {
        "n_estimators": 6,
        "min_child_samples": 5,
        "min_data_per_group": 5,
        "num_leaves": 12,
    }
    return lightgbm.LGBMClassifier(verbose=-1, n_jobs=1, **defaults | options)


def create_xgboost(model_type=xgboost.XGBClassifier, **options):
    defaults = {"n_estimators": 6, "max_depth": 4, "enable_categorical": True}
    return model_type(n_jobs=1, **defaults | options)


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {"sigmoid": 0.7}),
        (3, {}),
        (2, {"zero_as_missing": True, "objective": "cross_entropy"}),
        (2, {"use_missing": False, "boosting_type": "dart"}),
        (3, {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
        (2, {"min_child_samples": 1000}),
    ],
)
def test_lightgbm_object_and_files(tmp_path, class_count, options):
    frame, labels = generate_table(class_count)
    frame = convert_to_categories(frame, "branch").astype({"is_owner": float})
    model = create_lightgbm(**options).fit(frame, labels)
    rules = assert_same_predictions(model, frame)
    model.booster_.save_model(tmp_path / "model.txt")
    (tmp_path / "model.json").write_text(json.dumps(model.booster_.dump_model()))
    for source in (model.booster_, tmp_path / "model.txt", tmp_path / "model.json"):
        assert id3gen.from_model(source) == rules


def test_lightgbm_category_codes_are_truncated():
    frame, labels = generate_table()
    frame = frame[["branch", "age"]]
    model = create_lightgbm().fit(frame, labels, categorical_feature=["branch"])
    assert_same_predictions(model, frame)


def test_lightgbm_ordered_categories_and_names_with_spaces():
    frame, labels = generate_table()
    frame = frame[["income", "job", "is_owner"]].rename(columns={"income": "net income"})
    frame["job"] = pd.Categorical(frame.job, ordered=True)
    model = create_lightgbm().fit(frame, labels)
    assert_refused(model, "--category-column")
    assert_same_predictions(model, frame, id3gen.from_model(model, frame))
    frame = frame.drop(columns="is_owner").rename(columns={"net income": "income"})
    assert_same_predictions(model.fit(frame, labels), frame)


def test_lightgbm_stops_at_best_iteration():
    frame, labels = generate_table()
    frame = frame[NUMBER_COLUMNS]
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 0.8, "num_threads": 1},
        lightgbm.Dataset(frame[:200], labels[:200]),
        valid_sets=[lightgbm.Dataset(frame[200:], labels[200:])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_same_predictions(
        booster, frame, predict=lambda rows: convert_booster_output(booster.predict(rows))
    )


@pytest.mark.parametrize(
    ("class_count", "options"),
    [
        (2, {}),
        (3, {"max_cat_to_onehot": 10}),
        (3, {"objective": "multi:softmax", "num_parallel_tree": 2, "n_estimators": 2}),
        (2, {"rate_drop": 0.5}),
        (2, {"model_type": xgboost.XGBRFClassifier}),
    ],
)
def test_xgboost_object_and_file(tmp_path, class_count, options):
    frame, labels = generate_table(class_count)
    frame = convert_to_categories(frame, "branch")
    model = create_xgboost(**options).fit(frame, labels)
    rules = assert_same_predictions(model, frame, tolerance=FLOAT32_TOLERANCE)
    model.save_model(tmp_path / "model.json")
    for source in (model.get_booster(), tmp_path / "model.json"):
        assert id3gen.from_model(source) == rules


def test_xgboost_file_with_signed_category_bytes(tmp_path):
    frame = pd.DataFrame({"age": np.arange(40.0), "city": pd.Categorical(["Köln", "Bonn"] * 20)})
    model = create_xgboost().fit(frame, frame.city == "Köln")
    document = json.loads(model.get_booster().save_raw("json"))
    for encoding in document["learner"]["gradient_booster"]["model"]["cats"]["enc"]:
        encoding["values"] = np.array(encoding.pop("utf8_bytes"), np.uint8).view(np.int8).tolist()
    (tmp_path / "model.json").write_text(json.dumps(document))
    rules = id3gen.from_model(tmp_path / "model.json")
    assert "Köln" in str(rules)
    assert_same_predictions(model, frame, rules, FLOAT32_TOLERANCE)


def test_xgboost_missing_parameter_and_category_codes():
    frame, labels = generate_table()
    frame = frame[["balance", "branch"]]
    model = create_xgboost(missing=0.1, feature_types=["q", "c"]).fit(frame.to_numpy(), labels)
    rules = id3gen.from_model(model, columns=frame.columns)
    assert "no category names for 'branch'" in rules.summary[1]

    def predict_array(rows):
        return model.predict(rows.to_numpy()), model.predict_proba(rows.to_numpy())

    assert_same_predictions(model, frame, rules, FLOAT32_TOLERANCE, predict_array)


def test_xgboost_wrapper_stops_at_best_iteration_and_booster_does_not(tmp_path):
    frame, labels = generate_table(3)
    frame = frame[NUMBER_COLUMNS]
    model = create_xgboost(early_stopping_rounds=1, learning_rate=0.9, num_parallel_tree=2)
    model.fit(frame[:200], labels[:200], eval_set=[(frame[200:], labels[200:])], verbose=False)
    rules = assert_same_predictions(model, frame, tolerance=FLOAT32_TOLERANCE)
    model.save_model(tmp_path / "model.json")
    assert id3gen.from_model(tmp_path / "model.json") == rules
    booster = model.get_booster()
    booster_rules = assert_same_predictions(
        booster,
        frame,
        tolerance=FLOAT32_TOLERANCE,
        predict=lambda rows: convert_booster_output(booster.predict(xgboost.DMatrix(rows))),
    )
    assert len(booster_rules) > len(rules)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
@pytest.mark.parametrize("create_model", [create_lightgbm, create_xgboost])
def test_pipeline_with_dense_and_sparse_output(create_model, sparse_threshold):
    frame, labels = generate_table()
    transformer = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), TEXT_COLUMNS),
        ("passthrough", NUMBER_COLUMNS),
        sparse_threshold=sparse_threshold,
    )
    model = make_pipeline(transformer, create_model()).fit(frame, labels)
    assert_same_predictions(model, frame, tolerance=FLOAT32_TOLERANCE)


def test_unsupported_models_are_refused_by_name():
    frame, labels = generate_table(3)
    ages = frame[["age"]]
    assert_refused(create_lightgbm(objective="multiclassova").fit(ages, labels), "multiclassova")
    assert_refused(create_lightgbm(linear_tree=True).fit(ages, labels), "linear_tree")
    regressor = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1, n_jobs=1).fit(ages, labels)
    assert_refused(regressor, "LGBMRegressor")
    assert_refused(regressor.booster_, "'regression'")
    assert_refused(create_xgboost(objective="binary:hinge").fit(ages, labels > 0), "binary:hinge")
    assert_refused(create_xgboost(booster="gblinear", max_depth=None).fit(ages, labels), "gblinear")
    model = create_xgboost(multi_strategy="multi_output_tree")
    assert_refused(model.fit(ages, labels), "multi_output_tree")
    assert_refused(create_xgboost().fit(ages, np.c_[labels > 0, labels > 1]), "several targets")
