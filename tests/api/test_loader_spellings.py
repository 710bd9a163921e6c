"""Rules that are trained on a DataFrame give its predictions on the file that it came from."""

import pandas as pd
import polars as pl
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import id3gen


def write_table(directory, job_labels):
    path = directory / "jobs.csv"
    path.write_text("job,y\n" + "".join(f"{job},{y}\n" for job, y in job_labels) * 20)
    return path


@pytest.mark.filterwarnings("error::id3gen.UnseenCategoryWarning")
@pytest.mark.parametrize("options", [{}, {"scorecard": True}, {"on_unknown": "abstain"}], ids=str)
def test_file_gets_the_predictions_of_its_frame(tmp_path, options):
    job_labels = [("cook", "good"), ("clerk", "good"), ("NA", "bad"), ("null", "bad")]
    path = write_table(tmp_path, job_labels)
    rules = id3gen.loads(repr(id3gen.train(pd.read_csv(path), "y", **options)))
    assert list(rules.predict(path)) == [label for _, label in job_labels] * 20


def test_nothing_is_recorded_for_a_complete_column(tmp_path):
    path = write_table(tmp_path, [("cook", "bad"), *[("clerk", "good")] * 2])
    assert not id3gen.train(pd.read_csv(path), "y").ruleset.column["job"].spellings


def test_category_named_like_a_missing_value_stays_a_category():
    frame = pd.DataFrame({"region": ["NA", "EU", None] * 20, "y": ["good", "good", "bad"] * 20})
    assert id3gen.train(frame, "y").predict(frame).tolist() == frame.y.tolist()


@pytest.mark.filterwarnings("error::id3gen.UnseenCategoryWarning")
@pytest.mark.parametrize(("dtype", "on_unknown"), [("category", "impute"), (int, "abstain")])
def test_codes_that_lost_their_leading_zeros_match_the_file(tmp_path, dtype, on_unknown):
    job_labels = [("01651", "bad"), ("10001", "good"), ("60601", "good"), ("94110", "bad")]
    path = write_table(tmp_path, job_labels)
    frame = pd.read_csv(path).astype({"job": dtype})
    rules = id3gen.train(frame, "y", on_unknown=on_unknown)
    assert list(rules.predict(path)) == list(rules.predict(frame)) == list(frame.y)


@pytest.mark.filterwarnings("error::id3gen.UnseenCategoryWarning")
@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("job", ["01651", "01002", "02134", "94110"]),
        ("job", ["007", "000", "120", "-1"]),
        ("job", ["01", "02", "36", ""]),
        ("home_zip", ["01651", "01002", "02134", "06010"]),
    ],
)
def test_integer_categorical_matches_the_padded_codes_of_the_file(tmp_path, name, codes):
    path = write_table(tmp_path, zip(codes, ["bad", "good", "good", "bad"], strict=True))
    path.write_text(path.read_text().replace("job", name))
    frame = pd.read_csv(path).astype({name: "category"})
    assert list(id3gen.train(frame, "y").predict(path)) == list(frame.y)


@pytest.mark.filterwarnings("error::id3gen.UnseenCategoryWarning")
def test_codes_that_polars_read_as_integers_match_the_file(tmp_path):
    path = write_table(tmp_path, [("01651", "bad"), ("10001", "good"), ("60601", "good")])
    frame = pl.read_csv(path, schema_overrides={"job": pl.Int64})
    assert list(id3gen.train(frame, "y", types={"job": "text"}).predict(path)) == list(frame["y"])


def test_warning_names_the_leading_zeros_that_no_code_kept(tmp_path, caplog):
    path = write_table(tmp_path, [("01651", "bad"), ("01002", "good")])
    rules = id3gen.train(pd.read_csv(path).astype({"job": "category"}), "y")
    with pytest.warns(id3gen.UnseenCategoryWarning), caplog.at_level("INFO", "id3gen"):
        rules.predict(path)
    assert "'01651' is not '1651'. If a loader dropped the leading zeros" in caplog.text


@pytest.mark.filterwarnings("error::id3gen.UnseenCategoryWarning")
@pytest.mark.parametrize(
    ("jobs", "handle_unknown", "imputers"),
    [
        (["cook", "clerk", "NULL"], "ignore", []),
        (["cook", "clerk", "NULL"], "error", []),
        (
            ["cook", "NULL", "clerk"],
            "ignore",
            [SimpleImputer(strategy="constant", fill_value="cook")],
        ),
        (["10001", "60601", "01651"], "error", []),
    ],
)
def test_imported_model_scores_the_file_of_its_frame(tmp_path, jobs, handle_unknown, imputers):
    labels = ["good", "good", "bad"] if not imputers else ["bad", "bad", "good"]
    path = write_table(tmp_path, zip(jobs, labels, strict=True))
    frame = pd.read_csv(path)
    steps = [
        *imputers,
        OneHotEncoder(handle_unknown=handle_unknown),
        DecisionTreeClassifier(random_state=0),
    ]
    model = make_pipeline(*steps).fit(frame[["job"]], frame.y)
    assert list(id3gen.from_model(model).predict(path)) == list(frame.y)
