"""Imported scikit-learn models agree with scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from imported_models import (
    NUMBER_COLUMNS,
    TEXT_COLUMNS,
    assert_refused,
    assert_same_predictions,
    convert_to_categories,
    generate_table,
)
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import id3gen

pytestmark = pytest.mark.filterwarnings("ignore::id3gen.Id3genWarning")


def create_tree(**options):
    return DecisionTreeClassifier(max_depth=7, random_state=0, **options)


def create_forest(forest_type=RandomForestClassifier, **options):
    return forest_type(4, random_state=0, **options)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        create_tree(),
        create_tree(class_weight="balanced"),
        create_forest(),
        create_forest(ExtraTreesClassifier, max_depth=4),
        GradientBoostingClassifier(n_estimators=5, random_state=0),
        HistGradientBoostingClassifier(max_iter=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_numeric_inputs(model, class_count):
    frame, labels = generate_table(class_count)
    frame = frame[NUMBER_COLUMNS]
    if isinstance(model, GradientBoostingClassifier):
        frame = frame.fillna(1)
    assert_same_predictions(model.fit(frame, np.array(["a", "b", "c"])[labels]), frame)


@pytest.mark.parametrize(
    "model",
    [
        create_tree(),
        create_forest(max_depth=4),
        create_forest(ExtraTreesClassifier, max_depth=4),
        HistGradientBoostingClassifier(max_iter=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_native_categories(model):
    frame, labels = generate_table()
    frame = convert_to_categories(frame)
    model.set_params(categorical_features=["job", "region", "branch"]).fit(frame, labels)
    assert_same_predictions(model, frame, id3gen.from_model(model, frame))


@pytest.mark.parametrize(
    ("text_steps", "number_step"),
    [
        ([OneHotEncoder()], "passthrough"),
        ([OneHotEncoder(drop="first", handle_unknown="ignore")], SimpleImputer(add_indicator=True)),
        (
            [OneHotEncoder(min_frequency=0.1, handle_unknown="infrequent_if_exist")],
            SimpleImputer(strategy="median"),
        ),
        (
            [SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="if_binary")],
            MissingIndicator(),
        ),
        (
            [SimpleImputer(strategy="constant", add_indicator=True), OrdinalEncoder()],
            make_pipeline(SimpleImputer(), SimpleImputer(missing_values=0, add_indicator=True)),
        ),
        (
            [
                OrdinalEncoder(
                    handle_unknown="use_encoded_value", unknown_value=-1, max_categories=4
                )
            ],
            "passthrough",
        ),
    ],
)
def test_pipeline(text_steps, number_step):
    frame, labels = generate_table()
    transformer = make_column_transformer(
        (make_pipeline(*text_steps), TEXT_COLUMNS),
        (text_steps[-1], ["branch", "is_owner"]),
        (number_step, NUMBER_COLUMNS),
    )
    model = make_pipeline(transformer, create_forest()).fit(frame, labels)
    rules = assert_same_predictions(model, frame)
    assert {"job", "income", "branch", "is_owner"} <= set(rules.ruleset.column) <= set(frame)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "model",
    [create_forest(), HistGradientBoostingClassifier(max_iter=5)],
    ids=["forest", "boosted"],
)
def test_target_encoder(model, class_count):
    frame, labels = generate_table(class_count)
    transformer = make_column_transformer(
        (TargetEncoder(cv=StratifiedKFold(3)), [*TEXT_COLUMNS, "branch", "is_owner"]),
        ("passthrough", NUMBER_COLUMNS),
    )
    rules = assert_same_predictions(make_pipeline(transformer, model).fit(frame, labels), frame)
    assert {"job", "branch"} <= set(rules.ruleset.column)


@pytest.mark.parametrize(
    ("number_steps", "model"),
    [
        ([SimpleImputer(add_indicator=True), StandardScaler()], create_tree()),
        ([MinMaxScaler((-1, 3), clip=True), SimpleImputer()], create_forest(max_depth=4)),
        ([RobustScaler()], HistGradientBoostingClassifier(max_iter=3)),
        ([MaxAbsScaler(clip=True)], LGBMClassifier(n_estimators=3, verbose=-1)),
        ([StandardScaler(with_mean=False)], XGBClassifier(n_estimators=3)),
    ],
)
def test_scalers(number_steps, model):
    frame, labels = generate_table()
    transformer = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), TEXT_COLUMNS),
        (make_pipeline(*number_steps), [*NUMBER_COLUMNS, "is_owner"]),
        sparse_threshold=0,
    )
    pipeline = make_pipeline(transformer, StandardScaler(), model).fit(frame, labels)
    tolerance = 1e-6 if isinstance(model, XGBClassifier) else 1e-11
    rules = assert_same_predictions(pipeline, frame, id3gen.from_model(pipeline, frame), tolerance)
    assert {"income", "job", "is_owner"} <= set(rules.ruleset.column)


def test_forest_differs_only_where_rounding_breaks_a_tie():
    frame, labels = generate_table(3)
    frame = frame[NUMBER_COLUMNS]
    model = create_forest(min_samples_leaf=3).fit(frame, labels)
    rows = frame.apply(np.random.default_rng(0).choice, size=20_000)
    *_, second, first = np.sort(model.predict_proba(rows)).T
    is_different = np.asarray(id3gen.from_model(model).predict(rows)) != model.predict(rows)
    assert (first == second).any()
    assert (first - second)[is_different].max(initial=0) < 1e-15


def test_imputation_and_errors_are_declared():
    frame, labels = generate_table()
    transformer = make_column_transformer(
        (OneHotEncoder(), ["region"]),
        (SimpleImputer(strategy="constant", fill_value=7), ["income"]),
    )
    text = repr(id3gen.from_model(make_pipeline(transformer, create_tree()).fit(frame, labels)))
    assert "COLUMN income: number, missing counts as 7\n" in text
    assert "region: text (east, north, south), missing or anything else gets no class\n" in text


def test_sparse_matrix_rejects_missing_values():
    frame, labels = generate_table()
    transformer = make_column_transformer(
        (OneHotEncoder(), TEXT_COLUMNS), ("passthrough", ["age"]), sparse_threshold=1
    )
    model = make_pipeline(transformer, create_tree()).fit(frame, labels)
    assert assert_same_predictions(model, frame).ruleset.column["age"].abstains_on_missing


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    "model",
    [
        create_tree(),
        create_forest(bootstrap=False),
        GradientBoostingClassifier(n_estimators=2, init="zero", loss="exponential"),
        HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=1),
    ],
    ids=lambda model: type(model).__name__,
)
def test_tie_gives_the_source_class(model, positive):
    frame = pd.DataFrame({"x": [0.0, 0.0, 1.0, 1.0, 2.0, 2.0]})
    model.fit(frame, [0, 1, 0, 0, 1, 1])
    assert model.predict_proba(frame)[0].tolist() == [0.5, 0.5]
    assert_same_predictions(model, frame, id3gen.from_model(model, positive=positive))


def test_dummy_columns_need_no_declaration():
    frame, labels = generate_table()
    frame = pd.get_dummies(frame[["job", "is_owner"]])
    rules = id3gen.from_model(model := create_tree().fit(frame, labels))
    assert list(rules.predict(frame)) == list(model.predict(frame))


def test_fully_grown_forest_counts_votes():
    frame, labels = generate_table()
    model = create_forest().fit(frame[["age"]].assign(age=np.arange(len(frame))).to_numpy(), labels)
    rules = id3gen.from_model(model, classes=[1, 0], target="y")
    assert "TARGET y: 1, 0\nPOSITIVE 0\nCOLUMN x0: number\nSCORE out of 4\n" in repr(rules)


def test_unsupported_models_are_refused_by_name():
    frame, labels = generate_table()
    ages = frame[["age"]]
    assert_refused(make_pipeline(PolynomialFeatures(), create_tree()).fit(ages, labels), "Polyn")
    assert_refused(DecisionTreeRegressor().fit(ages, labels), "DecisionTreeRegressor")
    assert_refused(create_tree(), "not fitted")
    assert_refused({}, "dict")
    assert_refused(create_tree().fit(ages, np.c_[labels, labels]), "several targets")
    boosting = GradientBoostingClassifier(n_estimators=1, init=LogisticRegression())
    assert_refused(boosting.fit(ages, labels), "init=LogisticRegression")
    assert_refused(create_tree().fit(ages, labels), "has 1 inputs", data=frame)
    scaled_codes = make_pipeline(StandardScaler(), OrdinalEncoder(), create_tree())
    assert_refused(scaled_codes.fit(ages, labels), "'age' as categories after a scaler")
    scaled_floats = make_pipeline(MinMaxScaler(), create_tree())
    assert_refused(scaled_floats.fit(ages.astype("float32"), labels), "fitted on float32")
    scaled_floats = make_pipeline(StandardScaler(), create_tree()).fit(ages, labels)
    assert_refused(scaled_floats, "float32 column 'age'", data=ages.astype("float32"))
    texts = pd.DataFrame({"x": ["a", None, np.nan]}, dtype=object)
    assert_refused(make_pipeline(OneHotEncoder(), create_tree()).fit(texts, [0, 1, 0]), "None, NaN")
