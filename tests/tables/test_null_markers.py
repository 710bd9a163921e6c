"""The same rows get the same answers, however a file writes its missing values."""

import csv

import pandas as pd
import polars as pl
import pytest
from generated import load_python_module

import id3gen

pytestmark = pytest.mark.filterwarnings("error::id3gen.UnseenCategoryWarning")

MARKERS = ["NA", "N/A", "NULL", "\\N", "nan", "#N/A"]
FRAME = pd.DataFrame(
    {
        "job": ["cook", "clerk", None, "cook", "nurse"] * 42,
        "debt": [1, 2, None, 4, 5, 9, 3] * 30,
        "is_owner": pd.array([True, False, None] * 70, "boolean"),
    }
)
FRAME["y"] = (
    FRAME.job.isna() | (FRAME.debt.isna() & (FRAME.job == "cook") & FRAME.is_owner.fillna(False))
).map({True: "bad", False: "good"})


def write_csv(directory, marker, frame=FRAME, quotes_text=False):
    path = directory / "export.csv"
    quoting = csv.QUOTE_NONNUMERIC if quotes_text else csv.QUOTE_MINIMAL
    text = frame.to_csv(index=False, na_rep="<null>", quoting=quoting)
    path.write_text(text.replace('"<null>"', marker).replace("<null>", marker))
    return path


@pytest.fixture(scope="module")
def rules():
    return id3gen.train(FRAME, "y")


@pytest.mark.parametrize("marker", MARKERS)
def test_export_gets_the_outputs_of_its_frame(tmp_path, rules, marker):
    path = write_csv(tmp_path, marker)
    assert len(rules.ruleset.inputs) == 3
    assert rules.score(path).equals(rules.score(FRAME))
    assert rules.evaluate(path).accuracy == 1
    assert not rules.monitor(path).drifted
    module = load_python_module(rules.ruleset)
    rows = csv.DictReader(path.read_text().splitlines())
    assert list(map(module["predict"], rows)) == list(FRAME.y)
    assert module["predict_batch"](pl.read_csv(path, infer_schema=False)) == list(FRAME.y)


def test_every_loader_trains_the_same_rules(tmp_path, rules):
    FRAME.to_parquet(tmp_path / "table.parquet")
    FRAME.to_excel(tmp_path / "table.xlsx", index=False)
    sources = [tmp_path / "table.parquet", tmp_path / "table.xlsx", write_csv(tmp_path, "")]
    for data in (*sources, pl.from_pandas(FRAME)):
        assert id3gen.train(data, "y").fingerprint == rules.fingerprint


@pytest.mark.parametrize("count_in", ["memory", "duckdb"])
@pytest.mark.parametrize(
    ("marker", "quotes_text"), [("NA", True), ("\\N", False), ("NULL", False), ("nan", False)]
)
def test_marker_of_the_file_is_missing_in_text_inputs_and_target(
    tmp_path, rules, marker, quotes_text, count_in
):
    frame = pd.concat([FRAME, FRAME[:10].assign(y=None)])
    path = write_csv(tmp_path, marker, frame, quotes_text)
    ruleset = id3gen.train(path, "y", count_in=count_in, lookahead=0).ruleset
    assert ruleset.classes == ("bad", "good")
    assert ruleset.column["job"] == rules.ruleset.column["job"]


@pytest.mark.parametrize(
    ("category", "marker", "quotes_text", "types"),
    [
        ("NA", "NA", False, {}),
        ("NA", "NA", True, {}),
        ("null", "", False, {}),
        ("NULL", "NULL", False, {"job": "text"}),
        ("NULL", "NULL", False, {"job": "ordered:NULL,clerk,cook,nurse"}),
    ],
)
def test_category_that_resembles_a_marker_stays_a_category(
    tmp_path, category, marker, quotes_text, types
):
    path = write_csv(tmp_path, marker, FRAME.fillna({"job": category}), quotes_text)
    rules = id3gen.train(path, "y", types=types)
    assert category in rules.ruleset.column["job"].categories
    assert list(rules.predict(path)) == list(FRAME.y)


def test_rules_with_a_marker_category_score_other_exports(tmp_path):
    rules = id3gen.train(write_csv(tmp_path, "NA"), "y")
    for data in (FRAME, write_csv(tmp_path, "\\N")):
        assert list(rules.predict(data)) == list(FRAME.y)
        assert not rules.monitor(data).drifted


def test_policy_that_takes_every_missing_value_takes_its_markers(tmp_path):
    (tmp_path / "policy.rules").write_text("IF job IS MISSING THEN y = bad\n")
    rules = id3gen.train(FRAME, "y", policy=tmp_path / "policy.rules")
    assert list(rules.predict(write_csv(tmp_path, "NA"))) == list(FRAME.y)


def test_generated_python_rejects_other_text_among_numbers(rules):
    with pytest.raises(ValueError, match="'debt' is a number column, but was given 'high'"):
        load_python_module(rules.ruleset)["predict"]({"job": "", "debt": "high", "is_owner": ""})


def test_generated_python_without_inputs_counts_the_rows_of_a_polars_frame():
    module = load_python_module(id3gen.loads("ALWAYS y = good").ruleset)
    assert module["predict_batch"](pl.DataFrame({"job": ["cook", "clerk"]})) == ["good"] * 2


def test_one_clause_declares_the_markers_that_are_no_category_or_spelling():
    line = 'COLUMN job: text (NA, cook), null markers mean missing, "?" means cook'
    rules = id3gen.loads(f"{line}\nIF job IS MISSING THEN y = bad\nELSE y = good")
    jobs = ["NA", "?", "NULL", "\\N", "cook"]
    assert list(rules.predict({"job": jobs})) == ["good", "good", "bad", "bad", "good"]
    # Without another feature of format 2, the markers are written out for older versions.
    assert '"NULL" means missing' in repr(rules)
    assert id3gen.loads(repr(rules)).fingerprint == rules.fingerprint


def test_trained_rules_are_written_with_the_clause(rules):
    assert "COLUMN job: text (clerk, cook, nurse), null markers mean missing," in repr(rules)
    assert id3gen.loads(repr(rules)).ruleset.columns == rules.ruleset.columns


@pytest.mark.parametrize(
    "categories", [["None"] * 30 + ["NA"] * 10, [*"abcdefghijklmnopqrstuvwxyz" * 10, "NA"]]
)
def test_null_counts_as_the_marker_category_even_if_it_is_not_frequent(categories):
    frame = pd.DataFrame({"garage": [*categories, *["attached"] * 40]})
    frame["y"] = frame.garage.isin(["None", "attached"])
    assert id3gen.train(frame, "y").ruleset.column["garage"].missing_as == "NA"


def test_quotes_around_text_with_spaces_do_not_make_a_marker_missing(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text('"sales region",y\n' + '"South America",a\nNA,b\nEurope,a\n' * 20)
    assert "NA" in id3gen.train(path, "y").ruleset.column["sales region"].categories
